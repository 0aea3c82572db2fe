"""Functions of each item that are not ufuncs, and questions about dtypes."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

from tracefuse import _core
from tracefuse._dtypes import dtype_name
from tracefuse._errors import located, unsupported
from tracefuse._numpy.mapping import (
    array_result,
    as_array,
    as_target,
    dense,
    handle,
    handles,
    maps,
    require_cast,
    result,
    takes_any_out,
)
from tracefuse._tracer import TypeTracer, apply_ufunc, first_tracer, refuse_options, to_operands


@maps(np.where)
def where(condition: object, /, *choices: object) -> Any:
    if not choices:
        return np.nonzero(as_array(condition))
    if len(choices) != 2:
        raise ValueError(located("where", "takes both choices, or neither"))
    member = first_tracer([*choices, condition])
    return member._wrap_array(_core.where(to_operands(member, [condition, *choices])))


@maps(np.select)
def select(condlist: Any, choicelist: Any, default: object = 0) -> Any:
    return array_result(dense.select(handles(condlist), handles(choicelist), handle(default)))


@maps(np.clip)
@takes_any_out("same_kind")
def clip(a: object, a_min: Any = None, a_max: Any = None, out: Any = None, *, min: Any = None, max: Any = None) -> Any:
    array = clipped = as_array(a)
    low, high = min if a_min is None else a_min, max if a_max is None else a_max
    if isinstance(low, float) and not isinstance(high, int | None):
        # A weak bound is rounded to the dtype of all three.
        clipped = astype(array, apply_ufunc("minimum", (array, high))._handle.dtype, copy=False)
    for name, bound in [("maximum", low), ("minimum", high)]:
        if bound is not None and not _is_beyond_dtype(array, bound, name):
            clipped = apply_ufunc(name, (clipped, bound))
    return astype(array, array._handle.dtype) if clipped is array else clipped


def _is_beyond_dtype(array: TypeTracer, bound: Any, name: str) -> bool:
    """NumPy ignores a Python integer that no item of the dtype could pass."""
    if "int" not in array._handle.dtype or not isinstance(bound, int):
        return False
    limits = np.iinfo(array._handle.dtype)
    return (bound <= limits.min if name == "maximum" else bound >= limits.max) is True


@maps(np.round, np.around)
def round(a: object, decimals: Any = 0, out: Any = None) -> Any:
    return result(_core.round(handle(a), operator.index(decimals)))


@maps(np.nan_to_num)
def nan_to_num(x: object, copy: bool = True, nan: Any = 0.0, posinf: Any = None, neginf: Any = None) -> Any:
    array = as_array(x)
    above, below = (None if each is None else array._operand(each) for each in (posinf, neginf))
    finite = result(_core.nan_to_num(array._handle, array._operand(nan), above, below))
    if copy or array._is_scalar:
        return finite
    refuse_options("nan_to_num of an Awkward array", copy=copy if array._is_awkward else None)
    array[...] = finite
    return array


@maps(np.isclose)
def isclose(a: object, b: object, rtol: Any = 1e-05, atol: Any = 1e-08, equal_nan: Any = False) -> Any:
    member = first_tracer([a, b, rtol, atol])
    first, second, relative, absolute = map(member._operand, (a, b, rtol, atol))
    return result(_core.isclose(first, second, relative, absolute, bool(equal_nan)))


def _python_bool(value: Any) -> Any:
    return result(_core.as_python_scalar(value._handle))


@maps(np.allclose)
def allclose(a: object, b: object, rtol: Any = 1e-05, atol: Any = 1e-08, equal_nan: Any = False) -> Any:
    return _python_bool(np.all(isclose(a, b, rtol, atol, equal_nan)))


@maps(np.array_equal)
def array_equal(a1: object, a2: object, equal_nan: Any = False) -> Any:
    a, b = as_array(a1), as_array(a2)
    if np.shape(a) != np.shape(b):
        return False
    return _python_bool(np.all((a == b) | (np.isnan(a) & np.isnan(b)) if equal_nan else a == b))


@maps(np.astype)
def astype(
    x: Any,
    dtype: Any,
    order: Any = "K",
    casting: Any = "unsafe",
    subok: Any = True,
    copy: Any = True,
    *,
    device: Any = None,
) -> Any:
    name = dtype_name(dtype)
    require_cast(x._handle.dtype, name, casting)
    refuse_options("astype", order=None if order == "K" else order)
    if not copy and not x._is_awkward and np.dtype(dtype) == x.dtype:
        return x
    return (result if x._is_scalar else array_result)(_core.astype(x._handle, name))


@maps(np.real)
def real(val: object) -> Any:
    array = as_array(val)
    return (result if array._is_scalar else array_result)(dense.real(array._handle)) if iscomplexobj(array) else array


@maps(np.imag)
def imag(val: object) -> Any:
    array = as_array(val)
    part = dense.imag(array._handle)
    if array._is_scalar:
        return result(part)
    # That of a real array cannot be written.
    return array_result(part if iscomplexobj(array) else _core.broadcast_to(part, part.shape))


@maps(np.angle)
def angle(z: object, deg: Any = False) -> Any:
    radians = result(dense.angle(handle(z)))
    return radians * (180 / np.pi) if deg else radians


@maps(np.iscomplexobj)
def iscomplexobj(x: object) -> bool:
    return handle(x).dtype.startswith("complex")


@maps(np.isrealobj)
def isrealobj(x: object) -> bool:
    return not iscomplexobj(x)


def _dtype_or_scalar(value: Any) -> Any:
    if not isinstance(value, TypeTracer):
        return value
    dtype = np.dtype(value._handle.dtype)
    return dtype.type(0).item() if value._handle.kind is _core.Kind.python else dtype


@maps(np.result_type)
def result_type(*arrays_and_dtypes: Any) -> np.dtype[Any]:
    return np.result_type(*map(_dtype_or_scalar, arrays_and_dtypes))


@maps(np.can_cast)
def can_cast(from_: Any, to: Any, casting: Any = "safe") -> bool:
    return np.can_cast(_dtype_or_scalar(from_), to, casting)


@maps(np.isscalar)
def isscalar(element: Any) -> bool:
    return isinstance(element, TypeTracer) and element._is_scalar


@maps(np.copyto)
def copyto(dst: Any, src: object, casting: Any = "same_kind", where: Any = True) -> None:
    source = handle(src)
    require_cast(
        np.result_type(_dtype_or_scalar(result(source)), dst.dtype)
        if source.kind is _core.Kind.python
        else source.dtype,
        dst.dtype,
        casting,
    )
    as_target(dst)[...] = src if where is True else np.where(where, result(_core.astype(source, dst.dtype.name)), dst)


@maps(np.fill_diagonal)
def fill_diagonal(a: Any, val: Any) -> None:
    if a.ndim != 2 or np.ndim(val) != 0:
        raise unsupported("fill_diagonal of these operands", "assign `a[i, i]` with `i = np.arange(n)`")
    positions = result(dense.arange(handle(0), _core.Size.min(*handle(a).shape), handle(0), handle(1), None))
    as_target(a)[positions, positions] = val
