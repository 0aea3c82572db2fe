"""What all tracers share: operators, and NumPy's and Awkward's protocols."""

from __future__ import annotations

import contextvars
import functools
import inspect
import operator
import sys
import traceback
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, TypeVar

import numpy as np

from tracefuse import _core
from tracefuse._dtypes import dtype_name
from tracefuse._errors import located, unsupported
from tracefuse._user_code import is_library

if TYPE_CHECKING:
    from tracefuse._recording import Recording

_Method = TypeVar("_Method", bound=Callable[..., Any])

# Filled by the modules that map each library's signatures.
NUMPY_FUNCTIONS: dict[object, Callable[..., Any]] = {}
UFUNC_METHODS: dict[str, Callable[..., Any]] = {}
AWKWARD_FUNCTIONS: dict[str, Callable[..., Any]] = {}
# NumPy's functions that mean something else once an argument is an Awkward array.
NUMPY_ON_AWKWARD: dict[object, Callable[..., Any]] = {}

# The recording whose function is running in this thread.
ACTIVE: contextvars.ContextVar[Recording | None] = contextvars.ContextVar("recording", default=None)

_UFUNC_NAMES = frozenset(_core.ufunc_names())
_XARRAY_ESCAPES = ("DataArray.values", "DataArray.to_numpy")
# No array is this long, and sums of such bounds cannot overflow.
_FARTHEST_POSITION = 2**60


class Step(NamedTuple):
    """One call by the user, with a way to record it and a way to run it."""

    traced: Callable[..., Any]
    eager: Callable[..., Any]
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    # Whether the caller needs a real array, and not a tracer of it.
    escapes: bool = False
    # Not where it calls the user's functions, which may hold tracers.
    can_run_eagerly: bool = True


def steps(eager: Callable[..., Any], *, escapes: bool = False) -> Callable[[_Method], _Method]:
    """Makes a tracer's method a step, which `eager` does on real arrays where the method refuses."""

    def decorate(method: _Method) -> _Method:
        @functools.wraps(method)
        def run(self: TypeTracer, /, *args: Any, **kwargs: Any) -> Any:
            return self._trace.run(Step(method, eager, (self, *args), kwargs, escapes))

        return run  # type: ignore[return-value]

    return decorate


class TypeTracer:
    """An array with a type and no data. What is done to it is recorded in its trace."""

    __slots__ = ("__weakref__", "_held", "_is_scalar", "_node", "_trace", "_view")
    _is_awkward: ClassVar[bool] = False
    _by_kind: ClassVar[dict[_core.Kind, Callable[[Recording, Any], TypeTracer]]] = {}

    def __init__(self, trace: Recording, handle: _core.Tracer | None) -> None:
        self._trace = trace
        # With none, it enters the graph when it is used: as the value that it holds, or as a view of another.
        self._node = handle
        self._held: Any = None
        self._view: tuple[Step, int | None] | None = None
        # As opposed to an array, which may have no dimensions too, but can be written to.
        self._is_scalar = handle is not None and handle.ndim == 0
        trace.made(self)

    def __init_subclass__(cls, kind: _core.Kind | None = None) -> None:
        if kind is not None:
            TypeTracer._by_kind[kind] = cls._make

    @classmethod
    def _make(cls, trace: Recording, handle: _core.Tracer) -> TypeTracer:
        return cls(trace, handle)

    @property
    def _handle(self) -> _core.Tracer:
        return self._node or self._trace.lift(self)

    def _detach(self) -> None:
        """Forgets all that belongs to a graph which has been run."""
        self._node = None

    @property
    def type(self) -> _core.Type:
        return self._handle.type

    def __repr__(self) -> str:
        return self._text(repr)

    def __str__(self) -> str:
        return self._text(str)

    def _text(self, convert: Callable[[Any], str]) -> str:
        # Awkward describes its arguments in case it fails, which is no reason to compute them.
        if self._trace.is_partial and not is_library(sys._getframe(2).f_globals.get("__name__")):
            return str(self._trace.run(Step(refusing(convert.__name__, NEEDS_DATA), convert, (self,), {})))
        return f"<TypeTracer {self.type}>"

    @steps(format)
    def __format__(self, specification: str) -> str:
        if specification or self._trace.is_partial:
            return format(self._value("format"), specification)
        return str(self)

    def _wrap(self, handle: _core.Tracer) -> TypeTracer:
        return wrap(self._trace, handle)

    def _wrap_array(self, handle: _core.Tracer) -> TypeTracer:
        array = wrap(self._trace, handle)
        array._is_scalar = False
        return array

    def _operand(self, value: object) -> _core.Tracer:
        """The handle of a value that is used with this one."""
        return to_handle(self._trace, value)

    def _overloaded(self, ufunc: np.ufunc, operands: tuple[object, ...]) -> Any:
        """What a behaviour of this array makes of a ufunc, or None."""
        return None

    def _value(self, purpose: str) -> Any:
        return self._trace.value_of(self, purpose)

    def _size(self) -> _core.Size | None:
        """The expression of sizes that this number is, if it is one."""
        return None

    def _operate(self, name: str, *operands: object) -> Any:
        """An operator, where the ufunc of that name is not all there is to it."""
        return apply_ufunc(name, operands)

    def _length(self, axis: int) -> Any:
        return size_to_number(self, self._handle.shape[axis])

    @steps(bool)
    def __bool__(self) -> bool:
        return bool(self._value("bool"))

    @steps(int)
    def __int__(self) -> int:
        return int(self._value("int"))

    @steps(float)
    def __float__(self) -> float:
        return float(self._value("float"))

    @steps(complex)
    def __complex__(self) -> complex:
        return complex(self._value("complex"))

    @steps(operator.index)
    def __index__(self) -> int:
        return operator.index(self._value("index"))

    @steps(lambda x, dtype=None, copy=None: np.array(x, dtype, copy=copy), escapes=True)
    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        way_out = "do this step outside the compiled function"
        if any(frame.f_code.co_qualname in _XARRAY_ESCAPES for frame, _ in traceback.walk_stack(None)):
            way_out = "in place of xarray's `.values` and `.to_numpy()`, write `.data`"
        raise unsupported("handing a traced array to code that needs its data", way_out)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: object, **options: object) -> Any:
        return self._trace.run(ufunc_step(ufunc, method, inputs, options))

    def __array_function__(self, function: Any, types: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        return self._trace.run(numpy_step(function, args, kwargs))

    def __awkward_function__(self, function: Any, arrays: object, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        return self._trace.run(Step(functools.partial(_call_awkward, self._trace, function), function, args, kwargs))

    @steps(divmod)
    def __divmod__(self, other: object) -> Any:
        return self._operate("floor_divide", self, other), self._operate("remainder", self, other)

    @steps(lambda x, other: divmod(other, x))
    def __rdivmod__(self, other: object) -> Any:
        return self._operate("floor_divide", other, self), self._operate("remainder", other, self)

    __hash__: Any = None


NEEDS_DATA = "it needs array data"


def refusing(what: str, *way_out: str) -> Callable[..., Any]:
    def refuse(*args: object, **kwargs: object) -> Any:
        raise unsupported(what, *way_out)

    return refuse


def ufunc_step(ufunc: np.ufunc, method: str, inputs: tuple[Any, ...], options: dict[str, Any]) -> Step:
    return Step(functools.partial(UFUNC_METHODS[method], ufunc), getattr(ufunc, method), inputs, options)


def numpy_step(function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Step:
    def traced(*args: Any, **kwargs: Any) -> Any:
        # What Awkward reduces to a number that may be None is NumPy's number in eager code.
        has_awkward = any(each._is_awkward and each._handle.ndim > 0 for each in tracers_in((args, kwargs)))
        mapped = (NUMPY_ON_AWKWARD.get(function) if has_awkward else None) or NUMPY_FUNCTIONS.get(function)
        return call_mapped(f"{function.__module__}.{function.__name__}", mapped, args, kwargs)

    return Step(traced, function, args, kwargs)


def _call_awkward(trace: Recording, function: Any, /, *args: Any, **kwargs: Any) -> Any:
    name = ("str." if ".str." in function.__module__ else "") + function.__name__
    # An option that is not compiled may still be given its default.
    defaults = _signature(function).parameters
    given = {key: value for key, value in kwargs.items() if key not in defaults or value is not defaults[key].default}
    if (behavior := given.pop("behavior", None)) is not None:
        trace.behaviors.add(behavior)
    return call_mapped(f"ak.{name}", AWKWARD_FUNCTIONS.get(name), args, given)


def _define_operators() -> None:
    def method(name: str, eager: Callable[..., Any], *, reflected: bool = False) -> Callable[..., Any]:
        @steps((lambda x, other: eager(other, x)) if reflected else eager)
        def operate(self: TypeTracer, *other: object) -> Any:
            return self._operate(name, *other, self) if reflected else self._operate(name, self, *other)

        return operate

    def in_place(name: str, eager: Callable[..., Any]) -> Callable[..., Any]:
        @steps(eager)
        def operate(self: TypeTracer, other: object) -> Any:
            # A scalar is immutable, so `total += x` only rebinds the name.
            if self._is_scalar:
                return self._operate(name, self, other)
            if self._is_awkward:
                raise unsupported("an operator in place on an Awkward array", "write `x = x + y`")
            return write_out(self, self._operate(name, self, other), "same_kind")

        return operate

    for special, name in [
        ("add", "add"),
        ("sub", "subtract"),
        ("mul", "multiply"),
        ("matmul", "matmul"),
        ("truediv", "divide"),
        ("floordiv", "floor_divide"),
        ("mod", "remainder"),
        ("pow", "power"),
        ("and", "bitwise_and"),
        ("or", "bitwise_or"),
        ("xor", "bitwise_xor"),
        ("lshift", "left_shift"),
        ("rshift", "right_shift"),
    ]:
        OPERATORS[name] = getattr(operator, f"__{special}__")
        setattr(TypeTracer, f"__{special}__", method(name, OPERATORS[name]))
        setattr(TypeTracer, f"__r{special}__", method(name, OPERATORS[name], reflected=True))
        setattr(TypeTracer, f"__i{special}__", in_place(name, getattr(operator, f"__i{special}__")))
    for special, name in [
        ("eq", "equal"),
        ("ne", "not_equal"),
        ("lt", "less"),
        ("le", "less_equal"),
        ("gt", "greater"),
        ("ge", "greater_equal"),
        ("neg", "negative"),
        ("pos", "positive"),
        ("abs", "absolute"),
        ("invert", "invert"),
    ]:
        OPERATORS[name] = getattr(operator, f"__{special}__")
        setattr(TypeTracer, f"__{special}__", method(name, OPERATORS[name]))


# Python's operator for each ufunc that has one.
OPERATORS: dict[str, Callable[..., Any]] = {}
_define_operators()


def wrap(trace: Recording, handle: _core.Tracer) -> TypeTracer:
    return TypeTracer._by_kind[handle.kind](trace, handle)


def size_to_number(member: TypeTracer, size: _core.Size) -> Any:
    """A Python integer if the size is constant, and otherwise a traced one."""
    if size.constant is not None:
        return size.constant
    number: Any = member._wrap(_core.size_as_scalar(size, member._handle))
    number._expression = size
    return member._trace.given(number)


def to_size(number: Any) -> _core.Size:
    """Keeps a size symbolic, and guards the value of any other traced integer."""
    size = number._size() if isinstance(number, TypeTracer) else None
    return size or _core.Size(to_position(number))


def to_length(number: Any) -> _core.Size:
    """As `to_size`, for one that is not negative, and that array data may therefore decide."""
    if isinstance(number, TypeTracer) and not number._size() and not number._trace.can_tell(number):
        return _core.dense.as_size(number._handle)  # type: ignore[no-any-return]
    return to_size(number)


def to_position(number: Any) -> int:
    return max(-_FARTHEST_POSITION, min(operator.index(number), _FARTHEST_POSITION))


def is_single(value: object) -> bool:
    """Whether it is one number, where an array of them could stand too."""
    return value._handle.ndim == 0 if isinstance(value, TypeTracer) else not hasattr(value, "__len__")


def tracers_in(value: Any) -> list[TypeTracer]:
    """Through tuples, lists, dicts and slices."""
    if isinstance(value, TypeTracer):
        return [value]
    if type(value) is slice:
        value = value.start, value.stop, value.step
    elif type(value) is dict:
        value = tuple(value.values())
    return [each for item in value for each in tracers_in(item)] if isinstance(value, tuple | list) else []


def active() -> Recording:
    recording = ACTIVE.get()
    if recording is None:
        raise ValueError(
            "a tracer is used outside the trace that made it; return it from the traced function, or pass it as an "
            "argument"
        )
    return recording


def first_tracer(values: Sequence[object]) -> TypeTracer:
    """An Awkward one if there is any, since then Awkward's rules apply to the others. With none, the first value."""
    tracers = [value for value in values if isinstance(value, TypeTracer)]
    if not tracers:
        return wrap(active(), to_handle(active(), values[0]))
    return next((each for each in tracers if each._is_awkward), tracers[0])


def to_handle(trace: Recording, value: object) -> _core.Tracer:
    """A tracer's handle, or else a constant with the value's contents."""
    if isinstance(value, TypeTracer):
        return value._handle
    if type(value) in (bool, int, float):
        return trace.number(value)
    if type(value) is complex:
        return _core.dense.complex(trace.number(value.real), trace.number(value.imag))  # type: ignore[no-any-return]
    if value is None or isinstance(value, str):
        raise unsupported(f"{value!r} as an operand")
    if isinstance(value, list | tuple) and tracers_in(value):
        return _core.dense.stack([_core.to_numpy(to_handle(trace, item)) for item in value], 0)  # type: ignore[no-any-return]
    if type(value) not in (np.ndarray, np.memmap, range) and not isinstance(
        value, np.generic | int | float | list | tuple
    ):
        raise unsupported(
            f"a value of type {type(value).__name__} that is not an argument", "pass an array as an argument"
        )
    array = np.asarray(value)
    dtype_name(array.dtype)
    return trace.constant(array)


def to_operands(member: TypeTracer, values: Iterable[Any]) -> list[Any]:
    """Python's numbers stay weak. One beyond 64 bits is still a float beside floats."""
    operands: list[Any] = []
    for value in values:
        if (
            type(value) is int
            and not -(2**63) <= value < 2**64
            and member._handle.dtype.startswith(("float", "complex"))
        ):
            value = float(value)
        operands.append(member._operand(value))
    return operands


def ufunc_name(ufunc: np.ufunc) -> str:
    """Refuses one that is not compiled, such as another package's of the same name."""
    name = ufunc.__name__
    owner = np if hasattr(np, name) else sys.modules.get("scipy.special")
    if name not in _UFUNC_NAMES or getattr(owner, name, None) is not ufunc:
        raise unsupported(name)
    return name


def apply_ufunc(name: str, values: tuple[object, ...], ufunc: np.ufunc | None = None) -> TypeTracer:
    ufunc = ufunc or getattr(np, name)
    for value in values:
        if isinstance(value, TypeTracer) and (result := value._overloaded(ufunc, values)) is not None:
            return first_tracer([result])
    if ufunc in NUMPY_FUNCTIONS:
        return NUMPY_FUNCTIONS[ufunc](*values)  # type: ignore[no-any-return]
    member = first_tracer(values)
    operands = to_operands(member, values)
    # Some exponents have formulas of their own, and so stay constants.
    if name == "power" and type(values[1]) in (int, float) and values[1] in (-1, 0.5, 2, 3, 4):
        operands[1] = member._trace.core.constant(values[1])
    return member._wrap(_core.ufunc(ufunc_name(ufunc), operands))


def write_out(out: Any, result: TypeTracer, casting: Any = "unsafe") -> TypeTracer:
    """Writes a result where `out=` says."""
    if not isinstance(out, TypeTracer):
        raise unsupported("writing into an array that the trace does not know", "pass that array as an argument")
    if out._is_scalar or out._is_awkward:
        raise TypeError(located("out", "must be a NumPy array"))
    source, target = result._handle, out._handle
    if not np.can_cast(source.dtype, target.dtype, casting):
        raise TypeError(located("out", f"cannot cast {source.dtype} to {target.dtype} with the rule {casting!r}"))
    if source.ndim > target.ndim:
        raise ValueError(located("out", f"{out.type} cannot hold {result.type}"))
    out._trace.written(out).assign([], source)
    return out


_signature = functools.cache(inspect.signature)


def call_mapped(name: str, mapped: Callable[..., Any] | None, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    if mapped is None:
        raise unsupported(name)
    try:
        given = _signature(mapped).bind(*args, **kwargs).arguments
    except TypeError as error:
        raise unsupported(f"{name} with these arguments ({error})") from None
    result = mapped(*args, **kwargs)
    if (out := given.get("out")) is None:
        return result
    casting = getattr(mapped, "out_casting", None)
    if casting is None and isinstance(out, TypeTracer):
        own, wanted = np.dtype(result._handle.dtype), np.dtype(out._handle.dtype)
        # NumPy computes in another way for an `out` that is wider, or of another kind.
        if wanted.kind not in (own.kind, "f") or not np.can_cast(wanted, own):
            raise unsupported(f"{name} of {own} with an out of {wanted}", "assign the result instead")
    return write_out(out, result, given.get("casting", casting or "unsafe"))


def refuse_options(name: str, **options: object) -> None:
    """Raises for each option that is not None."""
    for option, value in options.items():
        if value is not None:
            raise unsupported(f"{name} with {option}=", "leave that option out")
