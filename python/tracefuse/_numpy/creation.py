"""New arrays, and conversions to arrays."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from tracefuse import _core
from tracefuse._dtypes import dtype_name, optional_dtype
from tracefuse._errors import located, unsupported
from tracefuse._numpy.mapping import array_result, as_array, dense, handle, handles, lengths, maps, result
from tracefuse._proxies import CREATORS
from tracefuse._tracer import TypeTracer, active, to_length, to_size

CREATORS.update((np.zeros, np.ones, np.empty), (np.full, np.eye, np.identity, np.arange, np.linspace))


def _anchor() -> _core.Tracer:
    """Names the trace."""
    return active().core.constant(0)


def _require_host(device: Any) -> None:
    if device not in (None, "cpu"):
        raise ValueError(located("device", f"only 'cpu' is allowed, not {device!r}"))


def _ordered(made: _core.Tracer, order: Any) -> Any:
    """A copy that a reshape would view, or would not, as NumPy's in that order."""
    if order == "C":
        return array_result(dense.copy(made))
    if order == "F":
        return array_result(_core.transpose(dense.copy(_core.transpose(made, None)), None))
    return array_result(_core.astype(made, made.dtype))


@maps(np.full)
def full(shape: Any, fill_value: object, dtype: Any = None, order: Any = "C", *, device: Any = None) -> Any:
    _require_host(device)
    return _ordered(dense.full(_anchor(), lengths(shape), handle(fill_value), optional_dtype(dtype)), order)


@maps(np.full_like)
def full_like(
    a: object,
    fill_value: object,
    dtype: Any = None,
    order: Any = "K",
    subok: Any = True,
    shape: Any = None,
    *,
    device: Any = None,
) -> Any:
    _require_host(device)
    name = handle(a).dtype if dtype is None else dtype_name(dtype)
    if shape is not None:
        return full(shape, fill_value, name, "F" if order == "F" else "C")
    return _ordered(_core.full_like(handle(a), handle(fill_value), name), order)


def _filled(value: bool) -> Callable[..., Any]:
    def mapped(shape: Any, dtype: Any = None, order: Any = "C", *, device: Any = None) -> Any:
        return full(shape, value, float if dtype is None else dtype, order, device=device)

    return mapped


def _filled_like(value: bool) -> Callable[..., Any]:
    def mapped(
        a: object, /, dtype: Any = None, order: Any = "K", subok: Any = True, shape: Any = None, *, device: Any = None
    ) -> Any:
        return full_like(a, value, dtype, order, subok, shape, device=device)

    return mapped


maps(np.zeros, np.empty)(_filled(False))
maps(np.ones)(_filled(True))
maps(np.zeros_like, np.empty_like)(_filled_like(False))
maps(np.ones_like)(_filled_like(True))


@maps(np.copy)
def copy(a: object, order: Any = "K", subok: Any = False) -> Any:
    return _ordered(handle(a), order)


@maps(np.array)
def array(
    object: Any, dtype: Any = None, *, copy: bool | None = True, order: Any = "K", subok: Any = False, ndmin: Any = 0
) -> Any:
    is_array = isinstance(object, TypeTracer) and not object._is_scalar
    made = handle(object)
    if made.kind is _core.Kind.awkward:
        object = array_result(made := _core.to_numpy(made))
    name = made.dtype if dtype is None else dtype_name(dtype)
    may_share = is_array and not copy and (dtype is None or np.dtype(dtype) == object.dtype)
    if may_share and order in ("C", "F") and made.ndim > 0:
        # It is a copy or not, as a reshape is.
        turn = (lambda x: x) if order == "C" else (lambda x: _core.transpose(x, None))
        converted = array_result(turn(dense.contiguous(turn(made))))
    elif may_share:
        converted = object
    elif copy is False:
        raise ValueError(located("asarray", "cannot avoid a copy here"))
    else:
        converted = _ordered(_core.astype(made, name), order)
    return converted[(*[None] * (ndmin - converted.ndim), ...)] if ndmin > converted.ndim else converted


@maps(np.asarray, np.asanyarray)
def asarray(a: object, dtype: Any = None, order: Any = None, *, device: Any = None, copy: bool | None = None) -> Any:
    _require_host(device)
    return array(a, dtype, copy=copy, order=order)


@maps(np.ascontiguousarray)
def ascontiguousarray(a: object, dtype: Any = None) -> Any:
    return array(a, dtype, copy=None, order="C", ndmin=1)


@maps(np.from_dlpack)
def from_dlpack(x: object, /, *, device: Any = None, copy: bool | None = None) -> Any:
    return asarray(x, device=device, copy=copy)


@maps(np.arange)
def arange(start: Any = None, stop: Any = None, step: Any = None, dtype: Any = None, *, device: Any = None) -> Any:
    _require_host(device)
    start, stop = (0, start) if stop is None else (0 if start is None else start, stop)
    step = 1 if step is None else step
    if stop is None or np.result_type(start, stop, step).kind == "c":
        raise unsupported("arange of these bounds")
    if step == 0:
        raise ZeroDivisionError(located("arange", "the step is zero"))
    if np.result_type(start, stop, step).kind == "f":
        count = to_size(max(math.ceil(float((stop - start) / step)), 0))
    elif all(not isinstance(each, TypeTracer) or each._size() or each._trace.can_tell(each) for each in (start, stop)):
        stride = operator.index(step)
        if any(isinstance(each, TypeTracer) and each._size() for each in (start, stop)):
            span = (to_size(stop) - to_size(start)) * _core.Size(1 if stride > 0 else -1)
            count = _core.Size.max((span + _core.Size(abs(stride) - 1)) // _core.Size(abs(stride)), _core.Size(0))
        else:  # bounds such as timestamps are larger than any size
            count = to_size(max(-((operator.index(start) - operator.index(stop)) // stride), 0))
    else:
        count = to_length(np.maximum(-((start - stop) // step), 0))
    name = (
        np.result_type(np.int64, *(np.dtype(handle(each).dtype) for each in (start, stop, step))).name
        if dtype is None
        else dtype_name(dtype)
    )
    return result(dense.arange(_anchor(), count, handle(start), handle(step), name))


@maps(np.linspace)
def linspace(
    start: object,
    stop: object,
    num: Any = 50,
    endpoint: Any = True,
    retstep: Any = False,
    dtype: Any = None,
    axis: Any = 0,
    *,
    device: Any = None,
) -> Any:
    _require_host(device)
    samples, step = map(result, dense.linspace(_anchor(), handle(start), handle(stop), to_length(num), bool(endpoint)))
    samples = samples if axis == 0 else np.moveaxis(samples, 0, axis)
    if dtype is not None:
        samples = (np.floor(samples) if np.dtype(dtype).kind in "iu" else samples).astype(dtype)
    return (samples, step) if retstep else samples


@maps(np.eye)
def eye(N: Any, M: Any = None, k: Any = 0, dtype: Any = float, order: Any = "C", *, device: Any = None) -> Any:
    _require_host(device)
    name = dtype_name(float if dtype is None else dtype)
    return _ordered(dense.eye(_anchor(), *lengths((N, N if M is None else M)), handle(k), name), order)


@maps(np.identity)
def identity(n: Any, dtype: Any = None) -> Any:
    return eye(n, dtype=dtype)


@maps(np.tril)
def tril(m: object, k: Any = 0) -> Any:
    return result(dense.tril(handle(m), handle(k)))


@maps(np.triu)
def triu(m: object, k: Any = 0) -> Any:
    return result(dense.triu(handle(m), handle(k)))


@maps(np.diag)
def diag(v: object, k: Any = 0) -> Any:
    return result(dense.diag(handle(v), operator.index(k)))


@maps(np.meshgrid)
def meshgrid(*xi: object, copy: Any = True, sparse: Any = False, indexing: Any = "xy") -> tuple[Any, ...]:
    if indexing not in ("xy", "ij"):
        raise ValueError(located("meshgrid", f"indexing is 'xy' or 'ij', not {indexing!r}"))
    grids = tuple(map(result, dense.meshgrid(handles(xi), indexing == "xy", bool(sparse))))
    if copy:
        return grids
    axes = [1, 0, *range(2, len(xi))] if indexing == "xy" and len(xi) > 1 else range(len(xi))
    return tuple(
        np.broadcast_to(as_array(x).reshape(-1, *[1] * (len(xi) - 1 - axis)), grid.shape)
        for x, axis, grid in zip(xi, axes, grids, strict=True)
    )
