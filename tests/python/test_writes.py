"""Writes to arguments, their cost, and arguments that share memory. test_numpy_functions.py has the kinds of write."""

import mmap
import pickle

import numpy as np
import pytest
from oracle import assert_same, counting, expression

import tracefuse


def shift_and_add(a, b):
    a += b
    a[0] = b[-1]
    return a, b * 1


def both_ways(function, make, backend, **options):
    ours, theirs = make(), make()
    assert_same(tracefuse.jit(function, backend=backend, **options)(*ours), function(*theirs))
    assert_same(ours, theirs)


@pytest.mark.parametrize("partial", [False, True])
@pytest.mark.parametrize(
    "views",
    [
        lambda x: (x, x),
        lambda x: (x[1:], x[:-1]),
        lambda x: (x[::-1], x),
        lambda x: (x[:, 0], x[:, 1]),
        lambda x: (x[0, :4], x[:, 0]),
        lambda x: (x[:, 1:], x[:, :1]),
    ],
)
def test_arguments_that_overlap_see_each_others_writes(backend, views, partial):
    both_ways(shift_and_add, lambda: views(np.arange(20.0).reshape(4, 5).copy()), backend, partial=partial)


def test_overlap_is_a_guard():
    compiled, x = tracefuse.jit(shift_and_add), np.arange(5.0)
    for _ in range(2):
        with counting() as added:
            compiled(x, x.copy())
            compiled(x, x)
    assert added["traces"] == 0
    program = tracefuse.compile(tracefuse.trace(shift_and_add, x, x))
    before = x.copy()
    with pytest.raises(tracefuse.GuardError, match="writes argument a, which shares memory with b"):
        program(x[1:], x[:-1])
    square = np.ones((3, 3))
    with pytest.raises(tracefuse.GuardError, match="pass a copy"):
        compiled(square, square.T)
    assert_same(x, before)


def test_a_written_argument_is_returned_as_itself_by_a_pickled_program_too(backend):
    program = tracefuse.compile(tracefuse.trace(shift_and_add, "n * float64", "n * float64"), backend)
    assert [str(each) for each in program.graph.output_types] == ["n * float64"]
    a, b = np.arange(4.0), np.ones(4)
    assert pickle.loads(pickle.dumps(program))(a, b)[0] is a
    assert a.tolist() == [1, 2, 3, 4]


def test_two_arguments_are_swapped(backend):
    def swap(a, b):
        a[:], b[:] = b.copy(), a.copy()

    both_ways(swap, lambda: (np.arange(40_000.0), -np.arange(40_000.0)), backend)


def test_a_read_only_argument_is_refused_before_any_write():
    a, b = np.ones(3), np.broadcast_to(1.0, 3)
    with pytest.raises(ValueError, match="writes its argument a, which is read-only"):
        tracefuse.jit(shift_and_add)(b, a)
    with pytest.raises(ValueError, match="destination is read-only"):
        tracefuse.jit(lambda x: np.broadcast_to(x, (2, 3)).fill(0))(a)


def test_an_update_of_a_slice_costs_the_slice():
    def update_rows(a):
        row = a[0].copy()
        a[0] = a[1]
        a[1] = row
        a[2, 1:-1] *= 2

    # No memory could hold a copy of this array, of which only the first pages are ever touched.
    memory = mmap.mmap(-1, 2**42, mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | 0x4000)  # MAP_NORESERVE
    a = np.frombuffer(memory, np.int64).reshape(-1, 4)
    a[:3] = np.arange(12).reshape(3, 4)
    tracefuse.jit(update_rows)(a)
    assert a[:3].tolist() == [[4, 5, 6, 7], [0, 1, 2, 3], [8, 18, 20, 11]]


def test_a_write_through_a_reshape_follows_the_layout_or_is_refused():
    def through_reshape(a):
        a.reshape(-1)[1] = -1

    compiled = tracefuse.jit(through_reshape)
    both_ways(through_reshape, lambda: (np.ones((3, 2)),), None)
    compiled(np.ones((3, 2)))
    columns = np.ones((3, 2), order="F")
    with pytest.raises(tracefuse.UnsupportedError, match="only the memory layout would tell"):
        compiled(columns)
    assert (columns == 1).all()


def test_a_thousand_steps_share_their_kernels(compiler):
    def integrate(history, rate):
        for step in range(1, 1000):
            history[step] = history[step - 1] * rate + np.roll(history[step - 1], 1) * (0.001 * step)

    def make():
        return np.eye(1000, 5), 0.25

    with counting() as added:
        both_ways(integrate, make, compiler)
    assert added["kernel_compiles"] + added["disk_cache_hits"] <= 12


def test_an_argument_on_a_gpu_is_written_there(only_gpu):
    a, b = tracefuse.to_device((np.arange(4.0), np.ones(4)))
    with counting() as added:
        assert tracefuse.jit(shift_and_add)(a, b)[0] is a
    assert added["transfers"] == 0
    assert tracefuse.to_host(a).tolist() == [1, 2, 3, 4]


STATEMENTS = [
    "{0}[1:] = {1}[:-1]",
    "{0}[1:-1, 1:-1] += {1}[2:, 1:-1] - {2}[1:-1, :-2]",
    "{0}[0] = {1}[-1]",
    "{0}[:, -1] = {1}[1].copy()",  # NumPy reads a 1-d source of another stride while it writes it
    "{0}[::2] -= {1}[::2]",
    "{0}[{1} > {2}] = 7",
    "m = {1} % 3 == 0; {0}[m] = {2}[m] // 2",
    "{0}[i] = {1}[i[::-1]]",
    "{0}[i, i] += 1",
    "{0} += {1}.T",
    "{0} %= 11",
    "{0} = {1}.copy()",
    "{0} = {1}[::-1]",
    "{0} = {1}.T",
    "{0} = np.roll({1}, 1, 0) - {2}",
    "{0}[2, 1] = {1}.sum() % 5",
    "kept.append({0}[1].copy())",
    "kept.append({0} - {1})",
    "kept.append({0}[i].sum(axis=0))",
]


def test_random_sequences_of_writes(backend):
    side, programs = {"reference": (6, 200), "cpu": (150, 40), "cuda": (6, 4)}[backend]
    for seed in range(programs):
        rng = np.random.default_rng(seed)
        lines = [rng.choice(STATEMENTS).format(*rng.choice(["a", "b", "c"], 3)) for _ in range(rng.integers(2, 12))]
        scope = {"np": np}
        exec(f"def f(a, b, i):\n c = a * b; kept = []; {'; '.join(lines)}\n return a + 0, c + 0, kept", scope)
        arrays = [*rng.integers(-9, 9, (2, side, side)), rng.integers(0, side, 9)]
        try:
            both_ways(scope["f"], lambda arrays=arrays: [each.copy() for each in arrays], backend)
        except AssertionError as error:
            error.add_note("\n".join(lines))
            raise


def test_slices_of_a_reshaped_array_are_followed(backend):
    def slices():
        whole = np.arange(24.0).reshape(4, 6)
        return whole[1:, :4], whole[:-1, 2:]

    both_ways(shift_and_add, slices, backend)


@pytest.mark.parametrize(
    "text",
    [
        *("np.cumsum(x, 1, out=o)", "np.add.accumulate(x, 1, out=o)", "np.cumulative_sum(x, axis=1, out=o)"),
        *("np.mean(x, 1, out=o[:, 0])", "np.max(x, 0, out=o[0])", "np.clip(x, 0.1, np.float64(5), out=o)"),
        "np.concatenate([x[:1], x[1:]], out=o.astype(int), casting='unsafe')",
        "np.power(2, e := x.astype(int) - 2, out=o, where=(e >= 0) & (e < 9))",
    ],
)
def test_a_wider_out_is_computed_as_numpy_does(backend, text):
    both_ways(
        expression(text, "x", "o"), lambda: (np.float32([[2**24, 1, 1, 1], [0, 3, 0, 5]]), np.zeros((2, 4))), backend
    )
