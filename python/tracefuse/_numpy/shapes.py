"""Shapes, and views that only rearrange an array."""

from __future__ import annotations

import math
import operator
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from tracefuse import _core
from tracefuse._errors import located, unsupported
from tracefuse._numpy.mapping import array_result, as_array, dense, handle, lengths, maps, sequence
from tracefuse._numpy.mapping import axes as _axes
from tracefuse._tracer import TypeTracer, to_size


@maps(np.shape)
def shape(a: object) -> tuple[Any, ...]:
    x = as_array(a)
    if x._handle.ndim != len(x._handle.shape):
        raise ValueError(located("shape", f"{x.type} is not rectangular; use ak.num"))
    return tuple(x._length(axis) for axis in range(x._handle.ndim))


@maps(np.ndim)
def ndim(a: object) -> int:
    return handle(a).ndim


@maps(np.size)
def size(a: object, axis: Any = None) -> Any:
    return math.prod(shape(a)) if axis is None else math.prod(shape(a)[each] for each in sequence(axis))


@maps(np.reshape)
def reshape(a: object, /, shape: Any, order: Any = "C", *, copy: bool | None = None) -> Any:
    sizes = [to_size(each) for each in sequence(shape)]
    if order == "F":
        made = _core.transpose(_core.reshape(_core.transpose(handle(a), None), sizes[::-1]), None)
    elif order == "C" or (ndim(a) < 2 and len(sizes) < 2):
        made = _core.reshape(handle(a), sizes)
    else:
        raise unsupported(f"order={order!r}, which depends on the memory layout,", "use 'C' or 'F'")
    return array_result(dense.copy(made) if copy else made)


@maps(np.ravel)
def ravel(a: object, order: Any = "C") -> Any:
    if order == "F":
        return ravel(transpose(a))
    # Unlike a reshape, it copies even one axis unless that is contiguous.
    return reshape(array_result(dense.contiguous(handle(a))), size(a), order)


@maps(np.transpose)
def transpose(a: object, axes: Any = None) -> Any:
    return array_result(_core.transpose(handle(a), _axes(axes)))


@maps(np.matrix_transpose, np.linalg.matrix_transpose)
def matrix_transpose(x: object, /) -> Any:
    if ndim(x) < 2:
        raise ValueError(located("matrix_transpose", "needs two dimensions at least"))
    return swapaxes(x, -1, -2)


@maps(np.swapaxes)
def swapaxes(a: object, axis1: Any, axis2: Any) -> Any:
    order = list(range(ndim(a)))
    first, second = (normalize_axis_index(operator.index(axis), len(order)) for axis in (axis1, axis2))
    order[first], order[second] = second, first
    return transpose(a, order)


@maps(np.moveaxis)
def moveaxis(a: object, source: Any, destination: Any) -> Any:
    sources, destinations = (normalize_axis_tuple(_axes(each) or [], ndim(a)) for each in (source, destination))
    order = [axis for axis in range(ndim(a)) if axis not in sources]
    for to, axis in sorted(zip(destinations, sources, strict=True)):
        order.insert(to, axis)
    return transpose(a, order)


@maps(np.expand_dims)
def expand_dims(a: object, axis: Any) -> Any:
    given = _axes(axis) or []
    rank = ndim(a) + len(given)
    added = normalize_axis_tuple(given, rank)
    return as_array(a)[(*(None if each in added else slice(None) for each in range(rank)), ...)]


@maps(np.squeeze)
def squeeze(a: object, axis: Any = None) -> Any:
    sizes = shape(a)
    chosen = range(len(sizes)) if axis is None else normalize_axis_tuple(_axes(axis) or [], len(sizes))
    is_one = {each: sizes[each] == 1 for each in chosen}
    dropped = [each for each, one in is_one.items() if (one._value("squeeze") if isinstance(one, TypeTracer) else one)]
    if axis is not None and len(dropped) != len(chosen):
        raise ValueError(located("squeeze", f"an axis of {handle(a).type} whose size is not 1 cannot be removed"))
    return reshape(a, [length for each, length in enumerate(sizes) if each not in dropped])


@maps(np.flip)
def flip(m: object, axis: Any = None) -> Any:
    chosen = range(ndim(m)) if axis is None else normalize_axis_tuple(_axes(axis) or [], ndim(m))
    return as_array(m)[tuple(slice(None, None, -1 if each in chosen else 1) for each in range(ndim(m)))]


@maps(np.flipud)
def flipud(m: object) -> Any:
    return flip(m, 0)


@maps(np.fliplr)
def fliplr(m: object) -> Any:
    return flip(m, 1)


@maps(np.broadcast_to)
def broadcast_to(array: object, shape: Any, subok: Any = False) -> Any:
    return array_result(_core.broadcast_to(handle(array), lengths(shape)))


@maps(np.broadcast_arrays)
def broadcast_arrays(*args: object, subok: Any = False) -> tuple[Any, ...]:
    arrays = [as_array(each) for each in args]
    common = as_array(sum(each.astype(bool) for each in arrays))._handle.shape
    return tuple(
        each if each._handle.shape == common else array_result(_core.broadcast_to(each._handle, common))
        for each in arrays
    )


def _map_at_least(function: Any, *keys: tuple[Any, ...]) -> None:
    """`keys` has the subscript for each number of dimensions that is too small."""

    @maps(function)
    def at_least(*arys: object) -> Any:
        arrays = tuple(each[keys[each.ndim]] if each.ndim < len(keys) else each for each in map(as_array, arys))
        return arrays[0] if len(arrays) == 1 else arrays


_map_at_least(np.atleast_1d, (None,))
_map_at_least(np.atleast_2d, (None, None), (None,))
_map_at_least(np.atleast_3d, (None, None, None), (None, ..., None), (..., None))


@maps(np.diagonal)
def diagonal(a: object, offset: Any = 0, axis1: Any = 0, axis2: Any = 1) -> Any:
    return array_result(dense.diagonal(handle(a), *map(operator.index, (offset, axis1, axis2))))


@maps(np.lib.stride_tricks.sliding_window_view)
def sliding_window_view(x: object, window_shape: Any, axis: Any = None) -> Any:
    windows, view = lengths(window_shape), handle(x)
    chosen = (
        range(view.ndim) if axis is None else normalize_axis_tuple(_axes(axis) or [], view.ndim, allow_duplicate=True)
    )
    if len(windows) != len(chosen):
        raise ValueError(located("sliding_window_view", "needs a window for each axis"))
    for window, each in zip(windows, chosen, strict=True):
        view = dense.sliding_window_view(view, window, each)
    return array_result(view)
