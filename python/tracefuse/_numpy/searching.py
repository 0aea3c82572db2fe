"""Sorting, picking and finding items."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from tracefuse import _core
from tracefuse._errors import located, unsupported
from tracefuse._numpy.mapping import (
    array_result,
    as_array,
    dense,
    handle,
    handles,
    maps,
    one_axis,
    result,
    takes_any_out,
)


def _sorter(function: Callable[..., _core.Tracer]) -> Callable[..., Any]:
    def mapped(a: object, axis: Any = -1, kind: Any = None, *, stable: Any = None, descending: Any = False) -> Any:
        x = np.ravel(as_array(a)) if axis is None else a
        return result(function(handle(x), -1 if axis is None else operator.index(axis), not descending))

    return mapped


maps(np.sort)(_sorter(_core.sort))
maps(np.argsort)(_sorter(_core.argsort))


@maps(np.lexsort)
def lexsort(keys: Any, axis: Any = -1) -> Any:
    columns = handles(keys)
    if columns and all(each.ndim == 0 for each in columns) and axis in (0, -1):
        return np.intp(0)
    return result(dense.lexsort(columns, operator.index(axis)))


@maps(np.take)
@takes_any_out("unsafe")
def take(a: object, indices: object, axis: Any = None, out: Any = None, mode: Any = "raise") -> Any:
    x, positions = as_array(a), as_array(indices)
    if type(indices) is list and not indices:
        positions = positions.astype(int)
    if mode not in ("raise", "wrap", "clip"):
        raise ValueError(located("take", f"mode is 'raise', 'wrap' or 'clip', not {mode!r}"))
    if mode != "raise":
        length, positions = np.size(x, axis if x.ndim else None), positions.astype(int, casting="same_kind")
        positions = positions % length if mode == "wrap" else np.clip(positions, 0, length - 1)
    return result(dense.take(x._handle, positions._handle, one_axis(axis)))


@maps(np.take_along_axis)
def take_along_axis(arr: object, indices: object, axis: Any = -1) -> Any:
    return result(dense.take_along_axis(handle(arr), handle(indices), one_axis(axis)))


@maps(np.nonzero)
def nonzero(a: object) -> tuple[Any, ...]:
    return tuple(map(result, dense.nonzero(handle(a))))


@maps(np.flatnonzero)
def flatnonzero(a: object) -> Any:
    return nonzero(np.ravel(as_array(a)))[0]


@maps(np.argwhere)
def argwhere(a: object) -> Any:
    if handle(a).ndim == 0:
        raise unsupported("argwhere of a single number")
    return np.stack(nonzero(a), axis=1)


@maps(np.isin)
def isin(
    element: object, test_elements: object, assume_unique: Any = False, invert: Any = False, *, kind: Any = None
) -> Any:
    found = array_result(dense.isin(handle(element), handle(test_elements)))
    return ~found if invert else found


@maps(np.unique)
def unique(
    ar: object,
    return_index: Any = False,
    return_inverse: Any = False,
    return_counts: Any = False,
    axis: Any = None,
    *,
    equal_nan: Any = True,
    sorted: Any = True,
) -> Any:
    found = map(array_result, dense.unique(handle(ar), one_axis(axis), bool(equal_nan)))
    wanted = [
        each
        for each, is_wanted in zip(found, (True, return_index, return_inverse, return_counts), strict=True)
        if is_wanted
    ]
    return wanted[0] if len(wanted) == 1 else tuple(wanted)


def _map_unique(function: Any, *options: bool) -> None:
    """The Array API's forms, with NumPy's own named tuples."""
    named = type(function([0]))

    @maps(function)
    def mapped(x: object, /) -> Any:
        found = unique(x, *options, equal_nan=False)
        return named(*found) if options else found


_map_unique(np.unique_values)
_map_unique(np.unique_counts, False, False, True)
_map_unique(np.unique_inverse, False, True)
_map_unique(np.unique_all, True, True, True)
