"""Python's state around a compiled function: objects reached by several ways, and changes between calls.

Each scenario gets a decorator, and gives what it has seen. It runs once with a decorator that does nothing.
"""

import array
import collections
import dataclasses
import functools
import io
import itertools
import math
import types
import warnings
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from oracle import assert_same

import tracefuse

X = np.arange(4.0)
GAIN = 1.0


class Solver:
    def __init__(self):
        self.u, self.t = np.ones(2), 0.0
        self.flux, self.source = self.upwind, lambda: self.t

    def upwind(self):
        return self.u

    def step(self):
        self.u, self.t = self.u + 1, self.t + 1
        self.u = self.u + self.flux() + self.source()
        return self.u


class Scaling:
    def __init__(self, scale=2.0):
        self.scale, self.layers = scale * GAIN, [1.0]

    def __matmul__(self, x):
        return self.scale * x

    def __iter__(self):
        return iter(self.layers)


class Point(NamedTuple):
    x: float

    def gained(self):
        return self.x * GAIN


@dataclasses.dataclass
class Settings:
    alpha: float = 1.0


class Options(dict):
    __getattr__ = dict.__getitem__


def an_object_that_holds_its_own_methods(jit):
    step, first, second = jit(Solver.step), Solver(), Solver()
    return [step(each) is each.u for each in (first, first, second)], first.u, second.u


def a_member_of_two_arguments(jit):
    def bump(a, b):
        a.grid.u = a.grid.u + 1
        return b.grid.u * 1

    bump, (one, other) = jit(bump), (types.SimpleNamespace(u=X + start) for start in (0, 10))
    holders = [types.SimpleNamespace(grid=grid) for grid in (one, one, other)]
    return [bump(holders[0], each) for each in (holders[1], holders[2], holders[1])]


def an_argument_that_is_captured_too(jit):
    def bump(state):
        state.u = state.u + 1
        return captured.u * 1

    bump, captured, other = jit(bump), types.SimpleNamespace(u=X), types.SimpleNamespace(u=X)
    return [bump(each) for each in (other, captured, other, captured)]


def reads_that_no_name_shows(jit):
    operator, settings, plain = Scaling(), Settings(), types.SimpleNamespace(rate=1.0)
    functions = [
        lambda x: operator @ x,
        lambda x: x * sum(operator),
        lambda x: x * dataclasses.asdict(settings)["alpha"],
        lambda x: x * vars(plain)["rate"],
        lambda x: x * getattr(plain, "rate", 0.0),
        lambda x: Scaling() @ x,
        lambda x: x * Point(2.0).gained(),
    ]
    functions = [jit(each) for each in functions]
    before = [each(X) for each in functions]
    operator.scale = settings.alpha = plain.rate = 5.0
    operator.layers.append(2.0)
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(globals(), "GAIN", 3.0)
        return before, [each(X) for each in functions]


def containers_of_the_standard_library(jit):
    recent, counts, log = collections.deque([1.0], 2), collections.Counter(), []
    groups, weights = collections.defaultdict(list), collections.OrderedDict(w=np.ones(4))
    note = log.append

    def step(x):
        recent.append(x.sum() + recent[-1])
        counts["n"] += 1
        groups["all"].append(x + 1)
        weights["w"] -= x
        note(x.max())
        step.calls += 1

    step.calls, compiled = 0, jit(step)
    for _ in range(3):
        compiled(X)
    return list(recent), counts["n"], groups["all"], weights["w"], log, step.calls


def objects_as_keys(jit):
    body, options = Scaling(), Options(scale=2.0)
    masses, fixed = {body: 2.0}, {body}
    return jit(lambda x: (x * masses.get(body, 1.0) * options.scale, body in fixed))(X)


def a_cached_helper(jit):
    wavenumbers = functools.cache(lambda n: np.arange(n) * 2.0)
    scale = jit(lambda x: x * wavenumbers(len(x)))
    return scale(X), scale(X.astype("float32")), wavenumbers(4)


def a_polynomial_that_changes(jit):
    polynomial = np.poly1d([1.0, 2.0])
    scale = jit(lambda x: polynomial(x) * polynomial(2.0))
    before = scale(X)
    polynomial[0] = 7
    return before, scale(X)


def a_closure_of_an_operator(jit):
    class Vector:
        def __neg__(self):
            return self.values * factor

    negate, vector, factor = jit(lambda v: -v), Vector(), 1.0
    vector.values = X
    before = negate(vector)
    factor = 2.0
    return before, negate(vector)


def attributes_that_were_missing(jit):
    class Derived(Settings):
        pass

    plain, module, own = types.SimpleNamespace(), types.ModuleType("options"), Scaling()
    functions = [jit(lambda x, each=each: x * getattr(each, "alpha", 2.0)) for each in (plain, module, own, Derived)]
    before = [each(X) for each in functions]
    del own.layers
    plain.alpha = module.alpha = own.alpha = Derived.alpha = 5.0
    return before, [each(X) for each in functions]


def containers_that_have_no_copy(jit):
    inner, table, record = {"k": 1.0}, pd.DataFrame({"k": [1.0]}), np.ones(1, [("k", float), ("at", "M8[s]")])[0]
    wrapped, values, objects = collections.UserDict(inner), inner.values(), np.array([inner])
    mappings = collections.ChainMap(inner), types.MappingProxyType(inner), wrapped, record
    functions = [
        *(lambda x, each=each: x * each["k"] for each in mappings),
        lambda x: x * sum(values),
        lambda x: x * objects[0]["k"],
        lambda x: x * table["k"].iloc[0],
    ]
    functions = [jit(each) for each in functions]
    before = [each(X) for each in functions]
    inner["k"] = wrapped["k"] = record["k"] = table.loc[0, "k"] = 5.0
    return before, [each(X) for each in functions]


def code_that_is_reloaded_and_a_builtin_that_is_hidden(jit):
    def helper(x):
        return x * pow(2, 2) * globals().get("GAIN", 7.0)

    compiled = jit(lambda x: helper(x) + 1)
    seen = [compiled(X)]
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(globals(), "pow", min)
        seen.append(compiled(X))
    helper.__code__ = (lambda x: -x).__code__
    return seen, compiled(X)


def a_buffer_that_is_filled_again(jit):
    def total(x):
        raw, stream = bytearray(4), io.BytesIO(bytes(range(8)))
        chunk = np.frombuffer(raw, np.uint8)
        while stream.readinto(raw):
            x = x + chunk
        return x

    return jit(total)(X)


def one_array_returned_twice(jit):
    first, second = jit(lambda x: (x + 1,) * 2)(X)
    return first is second


SCENARIOS = [
    an_object_that_holds_its_own_methods,
    a_member_of_two_arguments,
    an_argument_that_is_captured_too,
    reads_that_no_name_shows,
    containers_of_the_standard_library,
    objects_as_keys,
    a_cached_helper,
    a_polynomial_that_changes,
    a_closure_of_an_operator,
    attributes_that_were_missing,
    containers_that_have_no_copy,
    code_that_is_reloaded_and_a_builtin_that_is_hidden,
    a_buffer_that_is_filled_again,
    one_array_returned_twice,
]


@pytest.mark.parametrize("partial", [False, True])
@pytest.mark.parametrize("scenario", SCENARIOS)
def test_state_is_as_after_eager_calls(scenario, partial):
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*each call traces it again")
        got = scenario(tracefuse.jit(partial=partial))
    assert_same(got, scenario(lambda function: function))


def test_sizes_outlive_a_break():
    def scaled(a):
        n, m = a.shape
        return a * np.fft.fftfreq(n)[:, None] / math.sqrt(n * m) + np.ones(m), np.zeros(n), n * m

    a = np.ones((6, 5))
    assert_same(tracefuse.jit(scaled, partial=True)(a), scaled(a))


def test_a_view_keeps_its_axes_across_a_break():
    def turned(a):
        axes = [1, 0]
        view = a.transpose(axes)
        axes.reverse()
        return view * float(a.sum())

    assert_same(tracefuse.jit(turned, partial=True)(np.ones((2, 3))), turned(np.ones((2, 3))))


@pytest.mark.parametrize(
    ("captured", "key"),
    [
        (np.zeros(2, [("x", int), ("name", "U3")]), "x"),
        (xr.DataArray(np.zeros(2, int)), 0),
        (pd.Series([0.0, 0.0]), 0),
        (pd.DataFrame({"x": [0, 0]}), "x"),
        (array.array("i", [0]), 0),
        (bytearray(1), 0),
    ],
)
def test_a_write_that_no_tracer_sees_is_undone_and_refused(captured, key):
    def move():
        captured[key] += 1

    with pytest.raises(tracefuse.UnsupportedError, match="writing a global or captured"):
        tracefuse.jit(move)()
    assert not np.any(captured[key])


def test_a_write_beneath_what_python_reads_is_refused():
    whole, records = np.zeros(4), np.zeros(2, [("k", float)])
    part, field = whole[:2], records["k"]

    def by_list():
        part[...] = 1
        return whole.tolist()

    def by_records():
        field[...] = 1
        return records["k"] * 1

    for function in by_list, by_records:
        with pytest.raises(tracefuse.UnsupportedError, match="shares memory with a captured one"):
            tracefuse.jit(function)()


def test_a_generator_repeats_only_if_the_function_seeds_it():
    bits, sequence, rng = np.random.PCG64(0), np.random.SeedSequence(0), np.random.default_rng(0)
    for seed in (lambda: bits), (lambda: sequence.spawn(1)[0]), (lambda: rng.bit_generator):
        with pytest.raises(tracefuse.UnsupportedError, match="captured source of random numbers"):
            tracefuse.jit(lambda x, seed=seed: x + np.random.default_rng(seed()).random())(X)
    assert bits.state == rng.bit_generator.state == np.random.PCG64(0).state

    def seeded(x, seed):
        return x + np.random.default_rng(seed=seed).random() + np.random.default_rng(sequence).random()

    assert_same([tracefuse.jit(seeded)(X, seed) for seed in (1, 2)], [seeded(X, seed) for seed in (1, 2)])


@pytest.mark.parametrize("partial", [False, True])
def test_a_body_cannot_draw_or_change_pythons_state(partial):
    def drawing(x):
        rng = np.random.default_rng(0)
        return tracefuse.fori_loop(0, 3, lambda _, total: total + rng.normal(size=4), x)

    def counting(x):
        seen = {"trips": 0}
        return tracefuse.fori_loop(0, 3, lambda _, total: seen.update(trips=seen["trips"] + 1) or total, x)

    for function, cause in [(drawing, "random.normal"), (counting, "a change to Python's state")]:
        with pytest.raises(tracefuse.UnsupportedError, match=cause):
            tracefuse.jit(function, partial=partial)(X)


@pytest.mark.parametrize("bind", [lambda method: method, lambda method: functools.partial(method, 0, 1)])
def test_a_generators_method_is_a_draw(bind):
    draw = bind(np.random.default_rng(0).normal)
    with pytest.raises(tracefuse.UnsupportedError, match="would be drawn once"):
        tracefuse.jit(lambda x: x + draw())(X)


def test_what_would_happen_only_once_is_warned_of():
    counter = itertools.count()
    with pytest.warns(tracefuse.TraceWarning, match="next"):
        tracefuse.jit(lambda x: x + next(counter))(X)

    def keep(state):
        state.u = state.u + 1
        state.inner = state.u[1:-1]

    with pytest.warns(tracefuse.TraceWarning, match="will not share their memory"):
        tracefuse.jit(keep)(types.SimpleNamespace(u=X))


def test_verify_leaves_a_methods_object_and_knows_rounding_from_error():
    state = Scaling()
    state.grow = types.MethodType(lambda self, x: setattr(self, "scale", self.scale + x), state)
    assert tracefuse.verify(state.grow, X)
    assert tracefuse.verify(tracefuse.jit(state.grow), X)
    assert state.scale == 2.0
    assert not tracefuse.verify(lambda x: x + isinstance(x, tracefuse.TypeTracer), X)
