"""Small calls that come again take a short way, which must change nothing but their time."""

import threading

import numpy as np
import pytest
from oracle import assert_same, counting, expression

import tracefuse

OFFSET = 1.0
TABLE = np.arange(6.0)


@pytest.fixture
def usual_calls(monkeypatch):
    """A list that grows with each call that goes the usual way."""
    calls, run = [], tracefuse.Program._run
    monkeypatch.setattr(tracefuse.Program, "_run", lambda *args, **kwargs: calls.append(1) or run(*args, **kwargs))
    return calls


def warmed(function, *args, **kwargs):
    compiled = tracefuse.jit(function)
    for _ in range(2):
        compiled(*args, **kwargs)
    return compiled


LAYOUTS = {
    "row-major": lambda x: x,
    "column-major": np.asfortranarray,
    "reversed": lambda x: x[::-1, ::2],
    "broadcast": lambda x: np.broadcast_to(x[0], x.shape),
    "empty": lambda x: x[:0],
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("dtype", ["int8", "int64", "float32", "complex128"])
@pytest.mark.parametrize(
    "text",
    [
        "x * k - x",
        "np.sum(x) + k",
        "(x - np.sum(x, axis=0) * k, np.sum(x, axis=1))",
        "(x + k).reshape(-1)",
        "x[:, :2] * np.array([2, 3], x.dtype) + k",
    ],
)
def test_new_values_give_new_results(text, dtype, layout, usual_calls):
    function, rng = expression(text, "x", "k"), np.random.default_rng(0)
    compiled = tracefuse.jit(function)
    calls = [(LAYOUTS[layout](rng.integers(-3, 4, (5, 6)).astype(dtype)), k) for k in range(5)]
    results = [compiled(*call) for call in calls]
    assert len(usual_calls) == 2
    for result, call in zip(results, calls, strict=True):
        assert_same(result, function(*call))


def test_each_kind_of_argument_keeps_its_meaning(usual_calls):
    def function(x, scale, mode=None, flip=False):
        return (x[::-1] if flip else x) * scale + {None: 0, "a": 1, "b": 2}[mode]

    compiled, x = tracefuse.jit(function), np.arange(4, dtype=np.float32)
    scales = [2, 2.5, np.float64(3), np.float32(4), np.int8(5), np.array(6.0), np.complex64(1j), np.True_]
    keywords = [{}, {"mode": "a"}, {"mode": "b"}, {"flip": True}, {"flip": False}, {"flip": None, "mode": None}]
    for _ in range(4):
        usual_calls.clear()
        for scale in scales:
            for given in keywords:
                assert_same(compiled(x, scale, **given), function(x, scale, **given))
    assert not usual_calls


@pytest.mark.parametrize(
    ("text", "second"),
    [
        ("x if k > 0 else -x", [1, 1, 1, -1]),
        ("x ** k", [2, 2, 2, 3]),
        ("np.zeros(k) + x[0]", [2, 2, 2, 3]),
        ("x[x > k]", [0, 0, 0, 2]),
        ("np.sum(x[x > k])", [0, 0, 0, 2]),
        ("x + k", [1, 1, 1, 2**62]),
        ("{'sum': x + k}['sum'], len(x)", [1, 1, 1, 2]),
    ],
)
def test_what_depends_on_values_is_not_assumed(text, second):
    function, x = expression(f"({text})", "x", "k"), np.arange(5.0)
    compiled = tracefuse.jit(function)
    for k in second:
        assert_same(compiled(x, k), function(x, k))


def test_results_share_no_memory_that_they_did_not():
    x = np.arange(5.0)
    assert warmed(lambda x: x, x)(x) is x
    assert not np.shares_memory(*warmed(lambda x: (x + 1, x + 1), x)(x))


def test_an_error_in_the_data_is_raised(usual_calls):
    x = np.arange(5.0)
    compiled = warmed(lambda x, at: x[at], x, np.array([1, 2]))
    with pytest.raises(IndexError):
        compiled(x, np.array([1, 7]))
    usual_calls.clear()
    assert_same(compiled(x, np.array([4, 0])), np.array([4.0, 0.0]))
    assert not usual_calls


def test_changes_to_the_surroundings_take_effect(monkeypatch, usual_calls):
    def function(x):
        return x * TABLE + OFFSET

    monkeypatch.setitem(globals(), "TABLE", np.arange(6.0))
    x = np.ones(6)
    compiled = warmed(function, x)
    TABLE[2] = 10
    assert_same(compiled(x), function(x))
    assert len(usual_calls) == 2
    for name, value in {"OFFSET": 5.0, "TABLE": np.arange(12.0)[::2]}.items():
        monkeypatch.setitem(globals(), name, value)
        for _ in range(3):
            assert_same(compiled(x), function(x))


def test_new_defaults_take_effect():
    def function(x, offset=2, *, scale=1):
        return x * scale + offset

    x = np.ones(3)
    compiled = warmed(function, x)
    for name, value in {"__defaults__": (10,), "__kwdefaults__": {"scale": 3}}.items():
        setattr(function, name, value)
        assert_same(compiled(x), function(x))


def test_forms_that_come_once_leave_the_others_prepared(usual_calls):
    compiled = warmed(np.negative, np.ones(2))
    for length in range(3, 1500):
        compiled(np.ones(length))
    usual_calls.clear()
    assert_same(compiled(np.ones(2)), -np.ones(2))
    assert not usual_calls


def test_scopes_the_registry_and_the_environment_keep_their_say(monkeypatch, usual_calls):
    x = np.ones(3)
    compiled = warmed(np.negative, x)
    with counting() as added:
        compiled(x)
    assert (added["kernel_launches"], len(usual_calls)) == (1, 2)
    with tracefuse.BackendScope("reference"), counting() as added:
        compiled(x)
    assert added["kernel_launches"] == 0
    assert "reference" in compiled.explain()
    for _ in range(3):
        compiled(x)
    assert "cpu: " in compiled.explain()

    usual_calls.clear()
    tracefuse.register_nplike("after_a_repeat", "after_a_repeat:Array")
    compiled(x)
    assert usual_calls
    monkeypatch.setenv("TRACEFUSE_DISABLE", "1")
    with counting() as added:
        compiled(x)
    assert added["kernel_launches"] == 0


def test_threads_share_a_function_over_many_lengths():
    compiled, wrong = tracefuse.jit(lambda x: x * 2 - np.sum(x)), []

    def call_all():
        for length in [*range(2, 1200), *range(2, 40)]:
            x = np.arange(length)
            if not all(np.array_equal(compiled(x), x * 2 - np.sum(x)) for _ in range(3)):
                wrong.append(length)

    threads = [threading.Thread(target=call_all) for _ in range(3)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert not wrong
