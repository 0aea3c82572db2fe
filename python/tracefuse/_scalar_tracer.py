"""Python's ints and floats as run-time arguments.

Their arithmetic is recorded in 64 bits. Where Python would differ (a huge integer, a zero divisor), a guard
sends the call to a trace in which Python itself does that step. If array data or a loop decide, the call raises.
"""

from __future__ import annotations

import math
import operator
import sys
from typing import TYPE_CHECKING, Any

import numpy as np

from tracefuse import _core
from tracefuse._tracer import OPERATORS, TypeTracer, apply_ufunc, size_to_number
from tracefuse._user_code import is_library

if TYPE_CHECKING:
    from tracefuse._recording import Recording

_COMPARISONS = frozenset({"equal", "not_equal", "less", "less_equal", "greater", "greater_equal"})
_DIVISIONS = frozenset({"divide", "floor_divide", "remainder"})
_RECORDED = _DIVISIONS | {"add", "subtract", "multiply", "power", "negative", "positive", "absolute"}
# Below this an integer is exact as a float too.
_LARGEST_INTEGER = 2**53
# Below this, an integer fits in 64 bits in spite of the rounding of its estimate.
_LARGEST_ESTIMATE = 2.0**63 - 2.0**16


class _OnTheClassAlone:
    """NumPy finds its protocols on the class. xarray asks the instance, and must take it for a number."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, instance: object, owner: type) -> Any:
        if instance is not None:
            raise AttributeError(self._name)
        return getattr(TypeTracer, self._name)


class ScalarTracer(TypeTracer, kind=_core.Kind.python):
    __slots__ = ("_expression",)
    __array_function__ = _OnTheClassAlone()
    __array_ufunc__ = _OnTheClassAlone()

    def __init__(self, trace: Recording, handle: _core.Tracer) -> None:
        super().__init__(trace, handle)
        self._expression: _core.Size | None = None

    @property  # type: ignore[misc]
    def __class__(self) -> Any:
        """Makes `isinstance(n, int)` take the branch that it takes eagerly."""
        return {"float64": float, "complex128": complex, "bool": bool}.get(self._handle.dtype, int)

    def _size(self) -> _core.Size | None:
        return self._expression

    def _detach(self) -> None:
        super()._detach()
        self._expression = None

    def _as_complex(self, imaginary: TypeTracer) -> TypeTracer:
        return self._wrap(_core.dense.complex(self._handle, imaginary._handle))

    def _operate(self, name: str, *operands: Any) -> Any:
        if any(
            isinstance(each, TypeTracer | np.ndarray | np.generic)
            for each in operands
            if type(each) is not ScalarTracer
        ):
            return apply_ufunc(name, operands)
        if all(isinstance(each, bool) for each in operands) and name in ("bitwise_and", "bitwise_or", "bitwise_xor"):
            return _decided(apply_ufunc(name, operands))
        if any(isinstance(each, complex) for each in operands):
            if name in ("add", "subtract", "multiply", "negative") and all(map(_is_ordinary_number, operands)):
                return self._wrap(_core.as_python_scalar(apply_ufunc(name, operands)._handle))
        elif all(_is_ordinary_number(each) for each in operands):
            if (size := _size_arithmetic(name, operands)) is not None:
                return size_to_number(self, size)
            if name in _COMPARISONS:
                return _decided(apply_ufunc(name, operands))
            if name in _RECORDED and _agrees_with_python(name, operands):
                return self._wrap(_checked(name, operands, _core.as_python_scalar(apply_ufunc(name, operands)._handle)))
        elif name in ("equal", "not_equal") and any(each is None or isinstance(each, str) for each in operands):
            return name == "not_equal"
        return OPERATORS[name](*(each._value(name) if type(each) is ScalarTracer else each for each in operands))

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(self.__class__, name):
            raise AttributeError(f"'{self.__class__.__name__}' object has no attribute '{name}'")
        if name in ("real", "imag") and isinstance(self, complex):
            return self._wrap(getattr(_core.dense, name)(self._handle))
        return getattr(self._value(name), name)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        return np.asarray(self._value("asarray"), dtype)

    def __pow__(self, exponent: Any, modulus: Any = None) -> Any:
        if modulus is None:
            return super().__pow__(exponent)  # type: ignore[misc]
        return pow(*map(operator.index, (self, exponent, modulus)))

    def __copy__(self) -> Any:
        return self

    def __deepcopy__(self, memo: object) -> Any:
        return self

    def __hash__(self) -> int:
        return hash(self._value("hash"))

    def __repr__(self) -> str:
        # Awkward describes its arguments in case it fails, which is no reason for a guard.
        if is_library(sys._getframe(1).f_globals.get("__name__")) or not self._trace.can_tell(self):
            return f"<TypeTracer {self.type}>"
        return repr(self._value("repr"))

    def __str__(self) -> str:
        return str(self._value("str"))

    def __format__(self, specification: str) -> str:
        return format(self._value("format"), specification)

    def __round__(self, digits: int | None = None) -> Any:
        return round(self._value("round"), digits)

    def __floor__(self) -> Any:
        return math.floor(self._value("floor"))

    def __ceil__(self) -> Any:
        return math.ceil(self._value("ceil"))

    def __trunc__(self) -> Any:
        return math.trunc(self._value("trunc"))


def _is_ordinary_number(value: Any) -> bool:
    if type(value) is ScalarTracer:
        return not isinstance(value, bool)
    return type(value) in (float, complex) or (type(value) in (int, bool) and abs(value) < _LARGEST_INTEGER)


def _size_arithmetic(name: str, operands: tuple[Any, ...]) -> _core.Size | None:
    """Sums, products and quotients of sizes are sizes, so that slices and reshapes by them need no guard."""
    sizes = [
        _core.Size(each) if type(each) is int else each._size() if type(each) is ScalarTracer else None
        for each in operands
    ]
    if any(size is None for size in sizes):
        return None
    if name == "negative":
        name, sizes = "subtract", [_core.Size(0), *sizes]
    is_safe_quotient = name == "floor_divide" and type(operands[1]) is int and operands[1] > 0
    is_small = all(type(each) is not int or abs(each) < 2**20 for each in operands)
    may_be_vast = name == "multiply" and all(type(each) is not int or abs(each) > 2**10 for each in operands)
    if may_be_vast and not _agrees_with_python(name, operands):
        return None
    return (
        OPERATORS[name](*sizes) if is_small and (is_safe_quotient or name in ("add", "subtract", "multiply")) else None
    )


def _decided(condition: TypeTracer) -> Any:
    """A guarded bool where the example tells, and otherwise the traced condition."""
    if _core.has_example_value(condition._handle):
        return condition._value("comparison")
    return condition._wrap(_core.as_python_scalar(condition._handle))


def _holds(name: str, *operands: object) -> bool:
    return _decided(apply_ufunc(name, operands)) is not False


def _as_floats(operands: tuple[Any, ...]) -> tuple[Any, ...]:
    return tuple(
        apply_ufunc("multiply", (each, 1.0)) if type(each) is ScalarTracer else float(each) for each in operands
    )


def _checked(name: str, operands: tuple[Any, ...], number: _core.Tracer) -> _core.Tracer:
    """Raises in the call where Python would differ, for operands that no guard can look at."""
    left, right = operands[0], operands[-1]
    holds: Any
    if _core.has_example_value(number):
        return number
    if name in _DIVISIONS:
        if type(right) is not ScalarTracer:
            return number
        holds, problem = apply_ufunc("not_equal", (right, 0)), "divides a Python number by zero"
    elif all(isinstance(each, int) for each in operands):
        holds = np.absolute(apply_ufunc(name, _as_floats(operands))) < _LARGEST_ESTIMATE
        problem = "makes a Python int of more than 64 bits; use a float, or np.int64 for one that wraps"
    elif name == "power" and not (type(right) is int and right >= 0):
        is_complex = np.logical_and(left < 0, right % 1 != 0)
        holds = np.logical_not(np.logical_or(is_complex, np.logical_and(left == 0, right < 0)))
        problem = "raises a Python number to a power that is complex or infinite; use np.power"
    else:
        return number
    return _core.checked_number(number, holds._handle, problem) if isinstance(holds, TypeTracer) else number


def _agrees_with_python(name: str, operands: tuple[Any, ...]) -> bool:
    left, right = operands[0], operands[-1]
    is_integer = all(isinstance(each, int) for each in operands)
    if name in _DIVISIONS and not (_holds("not_equal", right, 0) if type(right) is ScalarTracer else right != 0):
        return False
    if name == "power" and not (type(right) is int and right >= 0):
        is_positive = _holds("greater", left, 0) if type(left) is ScalarTracer else left > 0
        return is_positive and not is_integer
    if not is_integer:
        return True
    as_floats = _as_floats(operands)
    extremes = (
        [each for each in as_floats if isinstance(each, TypeTracer)]
        if name in _DIVISIONS
        else [apply_ufunc(name, as_floats)]
    )
    return all(_holds("less", apply_ufunc("absolute", (each,)), _LARGEST_INTEGER) for each in extremes)
