"""partial=True, and verify."""

import awkward as ak
import numpy as np
import pytest
import scipy.ndimage
from oracle import assert_same, counting

import tracefuse

X = np.array([[4.0, 1.0, 0.5], [1.0, 3.0, 0.25], [0.5, 0.25, 2.0]])


def branching(x):
    mask = x > 2
    return x[mask] / float(x.max()) if mask.any() else None


def solving(x):
    return np.linalg.solve(x * 2, x[0]) + np.linalg.eigh(x).eigenvalues * x[1]


def filtering(x):
    return scipy.ndimage.median_filter(x - 1, 2) * x


def views_across_breaks(x):
    inner, total = x[1:].T, 0.0
    while x.max() > 1:
        inner *= 0.5
        x[0] = inner[:, 0]
        total += inner.sum().item()
    return inner, total


def eager_steps_that_write(x):
    doubled = x * 2
    before = doubled + 1
    np.put(doubled, 0, -1)
    doubled.flat[1] = -2
    x.partition(1)
    return before, doubled + x, x.tolist()


def looping_over_data(x):
    return [x[:count].sum() * number for number, count in enumerate(x[0].astype(int))], f"{x.mean():.2f}"


def with_lists(x):
    lists = ak.unflatten(x.ravel(), [2, 0, 7])
    longest = int(ak.max(ak.num(lists)))
    return ak.pad_none(lists, longest), ak.to_list(lists * 2), ak.max(lists[1:2], axis=None)


def with_a_compiled_loop(x):
    return tracefuse.fori_loop(0, int(x[0, 0]), lambda i, y: y * 0.5 + i, x)


@pytest.mark.parametrize(
    "function",
    [
        branching,
        solving,
        filtering,
        views_across_breaks,
        eager_steps_that_write,
        looping_over_data,
        with_lists,
        with_a_compiled_loop,
    ],
)
def test_breaks_give_eagers_results_and_compile_nothing_again(backend, function):
    compiled = tracefuse.jit(function, backend=backend, partial=True)
    for _ in range(2):
        ours, theirs = X.copy(), X.copy()
        with counting() as added:
            assert_same(compiled(ours), function(theirs), ulps=4)
        assert_same(ours, theirs)
    assert added["compiles"] == added["kernel_compiles"] == added["disk_cache_hits"] == 0


def test_explain_lists_every_break_with_its_line():
    def function(x):
        while x.max() > 1:
            x = x / 2
        return abs(np.fft.fft(x))

    compiled, line = tracefuse.jit(function, partial=True), function.__code__.co_firstlineno
    compiled(X)
    breaks = [text.replace(__file__, "") for text in compiled.explain().splitlines() if text.startswith("break")]
    assert breaks == [
        f"break (3x) at :{line + 1}: bool: needs array data",
        f"break (1x) at :{line + 3}: numpy.fft.fft: is not compiled",
    ]
    with pytest.raises(tracefuse.UnsupportedError, match=r"depends on array data.*jit\(partial=True\)"):
        tracefuse.jit(function)(X)


def test_numbers_that_change_on_each_trip_do_not_compile_again():
    def function(x):
        step = 0
        while x.sum() < 1e6:
            step += 1
            x = x * (1 + 0.01 * step) + step / float(x.max())
        return x

    with counting() as added:
        assert_same(tracefuse.jit(function, partial=True)(X), function(X))
    assert added["compiles"] <= 6


def test_print_shows_the_data_on_every_call(capsys):
    compiled = tracefuse.jit(lambda x: print(x[0] * 2, f"{x.max()}"), partial=True)
    compiled(X)
    compiled(X + 1)
    assert capsys.readouterr().out == "[8. 2. 1.] 4.0\n[10.  4.  3.] 5.0\n"


def test_writes_before_an_error_stay_done():
    def function(x):
        x += 1
        raise KeyError(x.max().item())

    x = X.copy()
    with pytest.raises(KeyError, match="5"):
        tracefuse.jit(function, partial=True)(x)
    assert_same(x, X + 1)


def test_on_a_gpu_only_what_python_needs_comes_to_the_host(only_gpu):
    x = tracefuse.to_device(X)
    with counting() as added:
        result = tracefuse.jit(lambda x: (x * 2)[1:] if x.max() > 1 else x, partial=True)(x)
    assert added["transfers"] == 1
    assert_same(tracefuse.to_host(result), X[1:] * 2)
    with pytest.raises(ValueError, match="transfers are not allowed"):
        tracefuse.jit(lambda x: float(x.max()), partial=True, allow_transfers=False)(x)


def test_verify_reports_rounding_and_leaves_the_arguments_alone():
    def function(x, lists):
        x *= 2
        return {"total": x.sum(), "lists": ak.zip({"a": lists * 2})}

    x = np.array([1e8, 3, -1e8, 4], np.float32)
    report = tracefuse.verify(function, x, lists=ak.Array([[1.5, None], []]))
    assert report.differences == ("result.total differs by 7.5e-01 of its largest value, in over half its digits",)
    assert x[1] == 3
    # NumPy loses the 6 beside 2e8, and gives 8 for 14. A float32 near 8 has 2**20 places in each unit.
    assert (report.worst_ulp, report.worst_place) == (6 * 2**20, "result.total")
    assert report.speedup == report.eager_seconds / report.compiled_seconds
    assert "times as fast as eager" in str(report)


def test_verify_reports_differences():
    def function(x):
        is_traced = isinstance(x, tracefuse.TypeTracer)
        x[0] += is_traced
        return x.astype(int) + is_traced, x.astype("f4" if is_traced else "f8"), x[1] * (np.nan if is_traced else 1)

    report = tracefuse.verify(function, np.arange(3))
    assert not report
    assert report.differences == (
        "result.0 differs in 3 of 3 items: at [0] it is 2, and eagerly 0",
        "result.1 is float32 of shape (3,), and eagerly float64 of shape (3,)",
        "result.2 is float64 of shape (), and eagerly int64 of shape ()",
        "argument.0 differs in 1 of 3 items: at [0] it is 1, and eagerly 0",
    )


def written_through_an_iterator(x):
    y = x * 1
    flat = y.flat
    z = y + 1
    flat[0] = 99
    return y, z


def read_through_an_iterator(x):
    y = x[0] * 1
    for (position,), item in np.ndenumerate(y):
        y[position + 1 :] += item
    return y


def read_through_a_masked_array(x):
    y = x * 1
    seen = np.ma.array(y).data[1:]
    y += 1
    return seen.sum()


def a_bound_that_changes_afterwards(x):
    first = np.array(1)
    rows = x[first:]
    first += 1
    return rows


@pytest.mark.parametrize(
    "function",
    [
        written_through_an_iterator,
        read_through_an_iterator,
        read_through_a_masked_array,
        a_bound_that_changes_afterwards,
    ],
)
def test_pending_work_keeps_its_order_with_what_python_does(function):
    assert_same(tracefuse.jit(function, partial=True)(X), function(X))


def test_an_array_that_an_eager_step_has_let_go_of_breaks_no_more():
    def relax(x):
        u = x * 1
        u.flat[0] = u.flags.c_contiguous
        turned = np.rot90(u)
        for _ in range(5):
            u[1:] += u[:-1]
        return u, turned * 1

    compiled = tracefuse.jit(relax, partial=True)
    assert_same(compiled(X), relax(X))
    assert "in the hands of" not in compiled.explain()
