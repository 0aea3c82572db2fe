"""Tracers that stand for NumPy's arrays and scalars."""

from __future__ import annotations

import operator
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from tracefuse import _core
from tracefuse._array_tracer import ArrayTracer
from tracefuse._errors import UnsupportedError, located, unsupported
from tracefuse._tracer import NUMPY_FUNCTIONS, Step, TypeTracer, apply_ufunc, call_mapped, steps

# Each takes what NumPy's function of that name takes.
METHODS = """all any argmax argmin argsort astype clip cumprod cumsum diagonal dot max mean min nonzero prod ravel
repeat round searchsorted squeeze std sum swapaxes take trace var""".split()


class MissingAttributeError(UnsupportedError, AttributeError):
    """An attribute that the eager array has. `hasattr` sees it as absent."""


def missing_attribute(tracer: TypeTracer, owner: str, name: str) -> Any:
    """An attribute of the eager array that is not compiled, as a step."""

    def refuse(*args: object, **kwargs: object) -> Any:
        problem = "is not compiled; do this step outside the compiled function"
        raise MissingAttributeError(located(f"{owner}.{name}", problem))

    if not callable(getattr(tracer.__class__, name, None)):
        return tracer._trace.run(Step(refuse, operator.attrgetter(name), (tracer,), {}))
    return lambda *args, **kwargs: tracer._trace.run(Step(refuse, _eager_method(name), (tracer, *args), kwargs))


def _is_asked_by_xarray() -> bool:
    return "xarray" in sys.modules and str(sys._getframe(2).f_globals.get("__name__")).startswith("xarray.")


def _as_outer(key: tuple[Any, ...], shape: tuple[int, ...]) -> tuple[Any, ...]:
    """NumPy's subscript that takes each of the key's items along an axis of its own."""
    items = [np.arange(size)[item] if type(item) is slice else item for item, size in zip(key, shape, strict=True)]
    later = [sum(np.ndim(each) for each in items[axis + 1 :]) for axis in range(len(items))]
    return tuple(
        item.reshape(-1, *[1] * count) if np.ndim(item) else item for item, count in zip(items, later, strict=True)
    )


def _eager_method(name: str) -> Callable[..., Any]:
    return lambda x, /, *args, **kwargs: getattr(x, name)(*args, **kwargs)


def _part(name: str) -> property:
    """`real` or `imag`, which can be assigned."""

    @steps(lambda x, value: setattr(x, name, value))
    def assign(self: DenseTracer, value: object) -> None:
        if name == "imag" and self.dtype.kind != "c":
            raise TypeError(located("imag", "a real array has no imaginary part to set"))
        getattr(self, name)[...] = value

    return property(getattr(np, name), assign)


class DenseTracer(ArrayTracer, kind=_core.Kind.numpy):
    __slots__ = ()

    @property  # type: ignore[misc]
    def __class__(self) -> Any:
        """Makes `isinstance(x, np.ndarray)` take the branch that it takes eagerly.

        xarray is told the truth, since it would convert an array of NumPy's and keeps any other.
        """
        if _is_asked_by_xarray():
            return type(self)
        return self.dtype.type if self._is_scalar else np.ndarray

    @property
    def dtype(self) -> np.dtype[Any]:
        native = np.dtype(self._held.dtype.name if self._held is not None else self._handle.dtype)
        return native.newbyteorder() if self._trace.is_swapped(self) else native

    @property
    def ndim(self) -> int:
        return len(self._held.shape) if self._held is not None else self._handle.ndim

    def _set_shape(self, shape: object) -> None:
        raise unsupported("assigning to shape", "write `x = x.reshape(...)`")

    shape = property(np.shape, _set_shape)
    size = property(np.size)
    real = _part("real")
    imag = _part("imag")
    T = property(np.transpose)
    mT = property(np.matrix_transpose)
    itemsize = property(lambda self: self.dtype.itemsize)
    nbytes = property(lambda self: self.size * self.itemsize)
    # What NumPy's arrays say. Placement decides where a traced one is.
    device = "cpu"

    def __array_namespace__(self, /, *, api_version: str | None = None) -> Any:
        return self._trace.shadows.of(np.empty(0).__array_namespace__(api_version=api_version))  # type: ignore[arg-type]

    def to_device(self, device: Any, /, *, stream: Any = None) -> TypeTracer:
        np.empty(0).to_device(device, stream=stream)
        return self

    def reshape(self, *shape: Any, **options: Any) -> Any:
        return np.reshape(self, shape[0] if len(shape) == 1 else shape, **options)

    def transpose(self, *axes: Any) -> Any:
        return np.transpose(self, axes[0] if len(axes) == 1 else axes or None)

    def flatten(self, order: Any = "C") -> Any:
        return np.copy(np.ravel(self, order))

    def copy(self, order: Any = "C") -> Any:
        return self if self._is_scalar else np.copy(self, order)

    def __copy__(self) -> Any:
        return self.copy("K")

    def __deepcopy__(self, memo: object) -> Any:
        return self.copy("K")

    def conjugate(self) -> Any:
        return np.conjugate(self) if self.dtype.kind == "c" else self

    conj = conjugate

    def fill(self, value: object) -> None:
        self[...] = value

    def sort(self, axis: Any = -1, *args: Any, **kwargs: Any) -> None:
        self[...] = np.sort(self, operator.index(axis), *args, **kwargs)

    @steps(_eager_method("item"))
    def item(self, *position: Any) -> Any:
        return self._value("item").item(*position) if self.ndim > 0 or position else self._value("item")

    def __getitem__(self, key: object) -> TypeTracer:
        # xarray asks only NumPy's own arrays for a view of no dimensions in place of a scalar.
        if type(key) is tuple and not any(item is Ellipsis for item in key) and _is_asked_by_xarray():
            key = (*key, ...)
        return super().__getitem__(key)

    def __setitem__(self, key: Any, value: object) -> None:
        # xarray passes its outer subscripts on as they are to an array that is not NumPy's.
        is_outer = sys._getframe(1).f_code.co_name == "_oindex_set" and _is_asked_by_xarray()
        self._assign(_as_outer(key, self.shape) if is_outer else key, value)

    @steps(operator.setitem)
    def _assign(self, key: object, value: object) -> None:
        if self._is_scalar:
            raise TypeError(located("setitem", "a NumPy scalar does not support item assignment"))
        keys, values = self._to_keys(key), self._operand(value)
        self._trace.written(self).assign(keys, values)

    @steps(operator.contains)
    def __contains__(self, value: object) -> bool:
        return bool(np.any(self == value))

    def _operate(self, name: str, *operands: Any) -> Any:
        if name in ("equal", "not_equal") and any(each is None for each in operands):
            return np.full_like(self, name == "not_equal", bool)
        if name == "multiply" and self._is_scalar and self.dtype.kind in "iu":
            for each in operands:
                if isinstance(each, list | tuple):
                    return each * operator.index(self)
        # For arrays, NumPy's `**` takes this shortcut, which changes the dtype of booleans.
        is_bool_power = name == "power" and operands[0] is self and not self._is_scalar and self.dtype == bool
        if is_bool_power and isinstance(operands[1], int) and operands[1] == 2:
            return apply_ufunc("square", (self,))
        return apply_ufunc(name, operands)

    def __getattr__(self, name: str) -> Any:
        if not name.startswith("_") and hasattr(np.ndarray, name):
            return missing_attribute(self, "ndarray", name)
        raise AttributeError(f"a traced NumPy array has no attribute '{name}'")


def _method(name: str) -> Callable[..., Any]:
    @steps(_eager_method(name))
    def method(self: DenseTracer, *args: Any, **kwargs: Any) -> Any:
        return call_mapped(f"ndarray.{name}", NUMPY_FUNCTIONS[getattr(np, name)], (self, *args), kwargs)

    return method


for _name in METHODS:
    setattr(DenseTracer, _name, _method(_name))
