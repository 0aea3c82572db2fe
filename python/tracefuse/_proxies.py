"""What the traced copy of a function sees in place of NumPy, Awkward and sources of random numbers."""

from __future__ import annotations

import array
import dis
import functools
import itertools
import mmap
import random
import sys
import types
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from tracefuse._arguments import is_awkward
from tracefuse._device_array import DeviceArray
from tracefuse._dtypes import DTYPE_NAMES
from tracefuse._errors import UnsupportedError, forgive, located, unsupported, warn
from tracefuse._foreign import adopt
from tracefuse._items import map_items
from tracefuse._structured import StructuredTracer
from tracefuse._tracer import NUMPY_FUNCTIONS, Step, TypeTracer, numpy_step, refusing, tracers_in, ufunc_step
from tracefuse._user_code import is_standard, is_users, may_be_users

if TYPE_CHECKING:
    from tracefuse._recording import Recording
    from tracefuse._shadows import Shadows

# These need no data, and so are recorded even where no argument is a tracer.
CREATORS: set[object] = set()

_GENERATORS = (np.random.Generator, np.random.RandomState, random.Random)
_RANDOM_MODULES = frozenset({"random", "secrets", "numpy.random"})
_CLOCK_MODULES = frozenset({"time"})
_BUFFERS = (np.ndarray, array.array, bytearray, memoryview, mmap.mmap)
POLYNOMIALS = (np.poly1d, *np.polynomial.Polynomial.__bases__)
_GRIDS = (np.mgrid, np.ogrid, np.r_, np.c_)
ONLY_ONCE = "happens only while the function is traced, and not on each call; jit(partial=True) does it each time"


def _module_of(value: Any) -> str:
    if isinstance(value, np.ufunc):
        return "numpy"
    owner = getattr(value, "__self__", None)
    if isinstance(owner, _GENERATORS):
        return "numpy.random"
    module = str(getattr(value, "__module__", None) or "builtins")
    return "numpy.random" if module.startswith("numpy.random") else module.partition(".")[0]


def _traces_itself(value: Any) -> bool:
    """A jit function or a dispatchable one, which bears the module of the function that it wraps."""
    return type(value).__module__ in ("tracefuse._jit", "tracefuse._dispatchable")


def is_intercepted(value: Any, recording: Recording) -> bool:
    """Whether it is a function or a class that tracers do not reach by a protocol alone."""
    if not callable(value) or isinstance(value, TypeTracer) or _traces_itself(value):
        return False
    module = _module_of(value)
    if isinstance(value, type) and module != "numpy.random":
        return issubclass(value, np.generic) or value is getattr(sys.modules.get("awkward"), "Array", None)
    if isinstance(value, POLYNOMIALS):
        return False
    is_foreign = may_be_users(module) and not is_users(getattr(value, "__module__", None))
    return module in ("numpy", "awkward", *_RANDOM_MODULES, *_CLOCK_MODULES) or (is_foreign and recording.is_partial)


@functools.lru_cache(4096)
def _called_offsets(code: types.CodeType) -> frozenset[int]:
    """The instructions whose expression starts where a call does."""
    starts = [position and (position[0], position[2]) for position in code.co_positions()]
    calls = {starts[each.offset // 2] for each in dis.get_instructions(code) if each.opname.startswith("CALL")}
    return frozenset(offset for offset, start in zip(itertools.count(0, 2), starts) if start in calls)


def where_called(value: Any, proxy: Any) -> Any:
    """The proxy only where the user's code calls it, so that `dtype is np.float32` stays true."""
    frame = sys._getframe(2)
    return proxy if frame.f_lasti in _called_offsets(frame.f_code) else value


class Intercepted:
    __slots__ = ("_real", "_recording")

    def __init__(self, real: Any, recording: Recording) -> None:
        self._real, self._recording = real, recording

    def __getattr__(self, name: str) -> Any:
        member = getattr(self._real, name)
        if isinstance(self._real, np.ufunc) and name in ("reduce", "accumulate", "outer", "at"):
            return lambda *args, **kwargs: _call_ufunc(self._recording, self._real, name, args, kwargs)
        return member

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        real, recording, module = self._real, self._recording, _module_of(self._real)
        if module in _RANDOM_MODULES:
            return _call_random(recording, real, args, kwargs)
        if module in _CLOCK_MODULES:
            return once(recording, f"time.{real.__name__}", real)(*args, **kwargs)
        if isinstance(real, np.ufunc):
            return _call_ufunc(recording, real, "__call__", args, kwargs)
        if module == "numpy":
            return _call_numpy(recording, real, args, kwargs)
        if module == "awkward":
            return _call_awkward(recording, real, args, kwargs)
        return recording.impure(f"{module}.{getattr(real, '__name__', 'call')}", real, args, kwargs)


def _held(recording: Recording, result: Any) -> Any:
    """What a call with no tracer has made, as tracers that can be indexed by others and written."""
    if type(result) is np.ndarray:
        return recording.hold(result) if result.dtype in DTYPE_NAMES else result
    if type(result) in (tuple, list) and any(type(each) is np.ndarray for each in result):
        return type(result)(_held(recording, each) for each in result)
    return recording.hold(result) if not isinstance(result, TypeTracer) and is_awkward(result) else result


def _call_ufunc(
    recording: Recording, ufunc: np.ufunc, method: str, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> Any:
    if not tracers_in((args, kwargs)):
        result = getattr(ufunc, method)(*args, **kwargs)
        return result if "out" in kwargs or len(args) > ufunc.nin else _held(recording, result)
    if any(isinstance(each, TypeTracer) for each in args):
        return getattr(ufunc, method)(*args, **kwargs)
    return recording.run(ufunc_step(ufunc, method, args, kwargs))


def _call_numpy(recording: Recording, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    is_traced = bool(tracers_in((args, kwargs)))
    if isinstance(function, type) and is_traced:

        def cast(x: Any) -> Any:
            return NUMPY_FUNCTIONS[np.asarray](x, function)[()]

        traced = cast if len(args) == 1 and not kwargs else refusing(f"numpy.{function.__name__} with these arguments")
        return recording.run(Step(traced, function, args, kwargs))
    if args and type(args[0]) is StructuredTracer and function in (np.asarray, np.asanyarray):
        return args[0]._as_array(*args[1:], **kwargs)
    if is_traced or function in CREATORS:
        return recording.run(numpy_step(function, args, kwargs))
    result = function(*args, **kwargs)
    # An array that the trace does not know stays so, since the result may be a view of it.
    is_alias = type(result) is np.ndarray and any(
        type(each) in _BUFFERS and np.may_share_memory(each, result) for each in args
    )
    return result if is_alias else _held(recording, result)


def _call_awkward(recording: Recording, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    ak = sys.modules["awkward"]
    if not tracers_in((args, kwargs)):
        return _held(recording, function(*args, **kwargs))
    if function is not ak.Array and function is not ak.from_numpy:
        return function(*args, **kwargs)

    def convert(data: Any, *, with_name: str | None = None, behavior: Any = None, **options: Any) -> Any:
        if options or type(data) in (list, tuple):
            raise unsupported(
                f"ak.{function.__name__} of traced arrays with these arguments", "use ak.zip or ak.concatenate"
            )
        made = (
            ak.zip(data, depth_limit=1, behavior=behavior)
            if type(data) is dict
            else ak.to_packed(data, behavior=behavior)
        )
        return made if with_name is None else ak.with_name(made, with_name)

    return recording.run(Step(convert, function, args, kwargs))


def _call_random(recording: Recording, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    name = getattr(function, "__name__", "")
    if not isinstance(function, type) and name != "default_rng":
        return recording.impure(f"random.{name}", function, args, kwargs)
    args, kwargs = map_items((args, kwargs), lambda each: each._value("seed") if isinstance(each, TypeTracer) else each)
    seed = next(iter((*args, *kwargs.values())), None)
    if isinstance(seed, _Generator):
        return seed
    made = function(*args, **kwargs)
    if isinstance(made, _GENERATORS):
        # With a seed of its own, it gives the same numbers on every call.
        return _Generator(made, recording, is_repeatable=seed is not None)
    return made if seed is not None else recording.impure(f"random.{name}", lambda: made, (), {})


class _Generator:
    def __init__(self, real: Any, recording: Recording, *, is_repeatable: bool) -> None:
        self._real, self._recording, self._is_repeatable = real, recording, is_repeatable

    @property  # type: ignore[misc]
    def __class__(self) -> Any:
        return type(self._real)

    def __getattr__(self, name: str) -> Any:
        member = getattr(self._real, name)
        if not callable(member):
            return member if self._is_repeatable else self._recording.shadows.of(member)

        def draw(*args: Any, **kwargs: Any) -> Any:
            recording = self._recording
            if self._is_repeatable and not recording.is_partial and recording.open_bodies == 0:
                return recording.run(Step(refusing(f"random.{name}"), member, args, kwargs))
            return recording.impure(f"random.{name}", member, args, kwargs)

        return draw


class _Module:
    def __init__(self, real: types.ModuleType, shadows: Shadows) -> None:
        vars(self).update(_real=real, _shadows=shadows)

    @property  # type: ignore[misc]
    def __class__(self) -> Any:
        return types.ModuleType

    def __getattr__(self, name: str) -> Any:
        value, shadows = getattr(self._real, name), self._shadows
        if is_intercepted(value, shadows.recording):
            return where_called(value, Intercepted(value, shadows.recording))
        if is_users(self._real.__name__):
            return shadows.globals_of(vars(self._real))[name]
        return (
            shadows.of(value)
            if isinstance(value, types.ModuleType | type(np.r_) | type(np.c_) | type(np.mgrid) | type(np.ogrid))
            else value
        )

    def __setattr__(self, name: str, value: object) -> None:
        self._shadows.globals_of(vars(self._real))[name] = value


class _Grid:
    def __init__(self, real: Any, recording: Recording) -> None:
        self._real, self._recording = real, recording

    def __getitem__(self, key: Any) -> Any:
        def traced(key: Any) -> Any:
            parts = key if type(key) is tuple else (key,)
            if self._real not in (np.r_, np.c_) or any(isinstance(each, slice | str) for each in parts):
                raise unsupported("a grid of traced bounds", "use np.arange or np.linspace")
            return NUMPY_FUNCTIONS[np.hstack if self._real is np.r_ else np.column_stack](parts)

        if not tracers_in(key):
            return _held(self._recording, self._real[key])
        return self._recording.run(Step(traced, self._real.__getitem__, (key,), {}))


def stand_in(value: Any, shadows: Shadows) -> Any:
    """For an array, a module or a generator. None for anything else."""
    recording = shadows.recording
    if isinstance(value, TypeTracer):
        return None
    if isinstance(value, types.ModuleType):
        name = value.__name__
        is_followed = name in (*_RANDOM_MODULES, *_CLOCK_MODULES) or not (
            is_standard(name) or name.startswith("tracefuse")
        )
        return _Module(value, shadows) if is_followed else None
    if isinstance(value, _GENERATORS):
        return _Generator(value, recording, is_repeatable=False)
    if any(value is each for each in _GRIDS):
        return _Grid(value, recording)
    if type(value) in (np.ndarray, np.memmap):
        return recording.capture(value) if value.dtype in DTYPE_NAMES else None
    if _traces_itself(value):
        return value
    if not recording.is_closed and (is_awkward(value) or type(value) is DeviceArray):
        return recording.capture(value)
    return _foreign_stand_in(value, shadows)


def _foreign_stand_in(value: Any, shadows: Shadows) -> Any:
    try:
        view = adopt(value)
    except UnsupportedError as refusal:  # only its use as an operand is refused
        forgive(refusal)
        return None
    if view is value or (shadows.recording.is_closed and type(view) is DeviceArray):
        return None
    shadows.foreign[id(value)] = view, value
    return shadows.of(view)


def once(recording: Recording, what: str, function: Callable[..., Any]) -> Callable[..., Any]:
    def call(*args: Any, **kwargs: Any) -> Any:
        if not recording.is_partial:
            warn(what, ONLY_ONCE)
        elif tracers_in((args, kwargs)):
            return recording.run_eagerly(Step(function, function, args, kwargs), located(what, "needs array data"))  # type: ignore[attr-defined]
        return function(*args, **kwargs)

    return call
