"""The forms that escape NumPy's protocols, captured state, side effects, and objects as arguments."""

import copy
import dataclasses
import functools
import random
import threading
import time
import types

import awkward as ak
import numpy as np
import pytest
from numpy import zeros
from oracle import assert_same, counting, expression

import tracefuse

X = np.array([2, 0, 1, 2])
TABLE = np.array([10.0, 20.0, 30.0])
LISTS = ak.Array([[1, 2], [], [3], [4]])
CALLS = 0


def helper(x):
    out = zeros(np.asarray(x).shape)
    out[:] = TABLE[x]
    return out


class Base:
    def look_up(self, x):
        return helper(x) * np.float32(self.scale)


class Model(Base):
    __slots__ = ("log", "scale")

    def __init__(self):
        self.scale, self.log = 2, threading.Lock()

    @property
    def weights(self):
        return np.array([self.scale, 1, 1])

    def look_up(self, x):
        import numpy

        return super().look_up(x) + numpy.asarray(self.weights)[x]


MODEL = Model()


@pytest.mark.parametrize(
    "function",
    [
        helper,
        lambda x: MODEL.look_up(x),
        MODEL.look_up,
        lambda x: Model().look_up(x),
        lambda x: [each(x) for each in {"a": functools.partial(helper)}.values()],
        lambda x: (np.float32(x), np.int8(x[0]), np.take(TABLE, x), np.array([5, 6, 7])[x], np.sqrt([x[0], x[2]])),
        lambda x: [x[i] * len(x) for i in range(x.shape[0])],
        lambda x: (x.dtype.type is np.int64, isinstance(x[0], np.int64), np.issubdtype(x.dtype, np.integer)),
        lambda x: (len(x[x > 0]), np.zeros(len(x[x > 0])), x.reshape(np.prod(x.shape) // 2, 2)),
        lambda x: np.linalg.inv(np.diag(TABLE))[x] if TABLE[0] > 5 else None,
        lambda x: np.mgrid[0:3, 0:2][0][x] * np.random.default_rng(7).normal(size=2),
        lambda x: (
            LISTS + x,
            LISTS[x],
            ak.Array({"a": x, "b": LISTS}),
            ak.from_numpy(x),
            ak.unflatten(np.arange(5), x),
        ),
    ],
)
def test_forms_that_escape_the_protocols(same, function):
    same(function, X)


def test_len_and_shapes_need_no_new_trace():
    compiled = tracefuse.jit(lambda x: np.zeros(x.shape) + np.arange(len(x)) / len(x))
    with counting() as added:
        for length in range(2, 9):
            assert_same(compiled(np.ones(length)), np.arange(length) / length)
    assert added["traces"] == 1


def test_a_captured_array_is_read_and_written_where_it_is():
    table, totals = np.arange(3.0), np.zeros(4)

    @tracefuse.jit
    def accumulate(x):
        totals[:] += table[x]

    with counting() as added:
        accumulate(X)
        table *= 10
        accumulate(X)
    assert totals.tolist() == [22, 0, 11, 22]
    assert added["traces"] == 1


def test_captured_values_that_python_has_used_are_checked(monkeypatch):
    limits = np.array([1, 3])
    unwrapped = functools.lru_cache(0)(lambda: TABLE.sum())

    def function(x):
        return (x[: limits[0]] if limits.sum() > 3 else x) * unwrapped() * MODEL.scale + TABLE[0]

    compiled = tracefuse.jit(function)
    monkeypatch.setitem(globals(), "TABLE", TABLE.copy())
    for change in [
        lambda: None,
        lambda: limits.fill(2),
        lambda: limits.fill(0),
        lambda: TABLE.fill(1),
        lambda: monkeypatch.setattr(MODEL, "scale", 5),
    ]:
        change()
        assert_same(compiled(X), function(X))


def test_changes_to_captured_state_happen_on_every_call(monkeypatch):
    monkeypatch.setitem(globals(), "CALLS", 0)
    history, last = [], None

    @tracefuse.jit
    def record(x):
        global CALLS
        nonlocal last
        CALLS += 1
        last = x * CALLS
        history.append(x.sum())

    with pytest.warns(tracefuse.TraceWarning, match="each call traces it again"):
        [record(X + call) for call in range(4)]
    assert (CALLS, history, last.tolist()) == (4, [5, 9, 13, 17], [20, 12, 16, 20])


GENERATOR = np.random.default_rng(0)


@pytest.mark.parametrize(
    "text", ["np.random.rand()", "np.random.default_rng().normal(size=4)", "generator.normal()", "random.random()"]
)
def test_a_random_draw_is_refused_or_drawn_each_time(text):
    function = expression(f"x + {text}", "x")
    function.__globals__.update(generator=GENERATOR, random=random)
    with pytest.raises(tracefuse.UnsupportedError, match=r"random\.\w+: would be drawn once.*partial=True"):
        tracefuse.jit(function)(X)
    compiled = tracefuse.jit(function, partial=True)
    assert (compiled(X) != compiled(X)).all()


@pytest.mark.parametrize(
    ("function", "what"),
    [
        (lambda x: print("once"), "print: happens only while"),
        (lambda x: x * time.time(), "time.time: happens only while"),
        (lambda x: x * functools.cache(random.random)(), "random numbers: were drawn"),
    ],
)
def test_a_side_effect_is_warned_of(function, what):
    with pytest.warns(tracefuse.TraceWarning, match=what):
        tracefuse.jit(function)(X)


def test_other_threads_see_the_real_numpy_during_a_trace():
    seen = []
    look = functools.partial(lambda: seen.append(type(helper(X))))
    thread = threading.Thread(target=look)
    tracefuse.jit(lambda x: (helper(x), thread.start(), thread.join())[0])(X)
    assert seen == [np.ndarray]


@dataclasses.dataclass(frozen=True)
class Summary:
    mean: float
    label: str


@dataclasses.dataclass(slots=True)
class Simulation:
    u: np.ndarray
    options: dict
    time: float = 0.0

    def advance(self, dt):
        self.u[0] += dt
        self.u = self.u * self.options["inner"].rate
        self.time += dt
        self.options["last"] = self.u.max()
        return self, Summary(self.u.mean(), "after")


@pytest.mark.parametrize("partial", [False, True])
def test_a_method_updates_its_object(backend, partial):
    ours = Simulation(np.ones(3), {"inner": types.SimpleNamespace(rate=0.5)})
    theirs, compiled = copy.deepcopy(ours), tracefuse.jit(Simulation.advance, backend=backend, partial=partial)
    first = ours.u
    for call in range(4):
        with counting() as added:
            (itself, summary), (_, expected) = compiled(ours, call + 0.5), theirs.advance(call + 0.5)
        assert itself is ours
        assert summary == expected
        assert_same((ours.u, ours.time, ours.options["last"]), (theirs.u, theirs.time, theirs.options["last"]))
    assert first[0] == 1.5
    assert added["compiles"] == 0


def test_jit_decorates_a_method():
    class Scaler:
        factor = 3

        @tracefuse.jit
        def apply(self, x):
            return np.asarray(x) * self.factor

    scaler = Scaler()
    assert_same(scaler.apply(X), X * 3)
    Scaler.factor = 4
    assert_same(scaler.apply(X), X * 4)


@pytest.mark.parametrize("kind", [np.ndarray, np.recarray])
def test_structured_arrays(backend, kind):
    def function(bodies):
        bodies["position"] += bodies["mass"][:, None]
        heavy = bodies[bodies["mass"] > 1]
        return heavy[["mass", "id"]], len(heavy), bodies.id if kind is np.recarray else bodies[0]["id"]

    dtype = [("id", "i1"), ("mass", "f8"), ("name", "U3"), ("position", "f4", 2)]
    ours = np.array([(1, 0.5, "a", (0, 1)), (2, 2.5, "b", (2, 3))], dtype).view(kind)
    theirs = ours.copy()
    (got, *rest), (expected, *others) = tracefuse.jit(function, backend=backend)(ours), function(theirs)
    assert (got.dtype, got.tolist()) == (expected.dtype, expected.tolist())
    assert_same(rest, others)
    assert ours.tobytes() == theirs.tobytes()


class Metres(np.ndarray):
    pass


@pytest.mark.parametrize("array", [np.ma.array([1.0, 2.0], mask=[0, 1]), np.ones(2).view(Metres)])
def test_a_subclass_is_refused_wherever_it_comes_from(array):
    for function, args in [
        (lambda x: x * 2, [array]),
        (lambda x: x * array, [np.ones(2)]),
        (lambda x, held: np.asarray(x) * held.array, [np.ones(2), types.SimpleNamespace(array=array)]),
    ]:
        with pytest.raises(tracefuse.UnsupportedError):
            tracefuse.jit(function)(*args)


def test_a_complex_scalar_is_a_run_time_argument():
    compiled = tracefuse.jit(lambda z, c: (z * z + c, c * 2, c.real))
    z = np.ones(3, np.complex64)
    with counting() as added:
        for c in (1j, 0.5 - 2j):
            assert_same(compiled(z, c), (z * z + c, c * 2, c.real))
    assert added["traces"] == 1
