"""Joining, splitting, repeating and padding arrays."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from tracefuse._errors import located
from tracefuse._numpy.mapping import (
    array_result,
    as_array,
    axes,
    dense,
    handle,
    handles,
    lengths,
    maps,
    member,
    one_axis,
    require_cast,
    result,
    sequence,
    takes_any_out,
)
from tracefuse._tracer import TypeTracer, is_single, to_length, to_position, to_size


def _converted(arrays: Any, dtype: Any, casting: Any) -> Any:
    if dtype is None and casting == "same_kind":
        return arrays
    arrays = [as_array(each) for each in arrays]
    dtype = np.result_type(*arrays) if dtype is None else dtype
    for each in arrays:
        require_cast(each.dtype, dtype, casting)
    return [each.astype(dtype) for each in arrays]


@maps(np.concatenate)
@takes_any_out("same_kind")
def concatenate(
    arrays: Any, /, axis: Any = 0, out: Any = None, *, dtype: Any = None, casting: Any = "same_kind"
) -> Any:
    return result(dense.concat(handles(_converted(arrays, dtype, casting)), one_axis(axis)))


@maps(np.stack)
@takes_any_out("same_kind")
def stack(arrays: Any, axis: Any = 0, out: Any = None, *, dtype: Any = None, casting: Any = "same_kind") -> Any:
    return result(dense.stack(handles(_converted(arrays, dtype, casting)), operator.index(axis)))


def _stacker(widen: Callable[[Any], Any], axis: int) -> Callable[..., Any]:
    def mapped(tup: Any, *, dtype: Any = None, casting: Any = "same_kind") -> Any:
        arrays = [widen(as_array(each)) for each in tup]
        return concatenate(arrays, min(axis, arrays[0].ndim - 1) if arrays else 0, dtype=dtype, casting=casting)

    return mapped


maps(np.vstack)(_stacker(np.atleast_2d, 0))
maps(np.hstack)(_stacker(np.atleast_1d, 1))
maps(np.dstack)(_stacker(np.atleast_3d, 2))
maps(np.column_stack)(_stacker(lambda x: np.atleast_2d(x).T if x.ndim < 2 else x, 1))


@maps(np.append)
def append(arr: object, values: object, axis: Any = None) -> Any:
    return concatenate([as_array(arr), as_array(values)], axis)


@maps(np.unstack)
def unstack(x: Any, /, *, axis: Any = 0) -> tuple[Any, ...]:
    if x.ndim == 0:
        raise ValueError(located("unstack", "needs an array, not a single number"))
    return tuple(np.moveaxis(x, axis, 0))


def _split(array: Any, parts: Any, axis: Any, *, equal: bool) -> list[Any]:
    if is_single(parts):
        return [
            array_result(each)
            for each in dense.split(handle(array), operator.index(parts), operator.index(axis), equal)
        ]
    before = [slice(None)] * normalize_axis_index(operator.index(axis), handle(array).ndim)
    return [as_array(array)[(*before, slice(*bounds))] for bounds in itertools.pairwise([None, *parts, None])]


@maps(np.split)
def split(ary: object, indices_or_sections: Any, axis: Any = 0) -> list[Any]:
    return _split(ary, indices_or_sections, axis, equal=True)


@maps(np.array_split)
def array_split(ary: object, indices_or_sections: Any, axis: Any = 0) -> list[Any]:
    return _split(ary, indices_or_sections, axis, equal=False)


def _splitter(least: int, axis: int) -> Callable[..., Any]:
    def mapped(ary: object, indices_or_sections: Any) -> list[Any]:
        if handle(ary).ndim < least:
            raise ValueError(located("split", f"needs {least} dimensions at least"))
        return split(ary, indices_or_sections, min(axis, handle(ary).ndim - 1))

    return mapped


maps(np.vsplit)(_splitter(2, 0))
maps(np.hsplit)(_splitter(1, 1))
maps(np.dsplit)(_splitter(3, 2))


@maps(np.roll)
def roll(a: object, shift: Any, axis: Any = None) -> Any:
    rolled, shifts = handle(a), sequence(shift)
    chosen: list[Any] = (
        [None] if axis is None else list(normalize_axis_tuple(axes(axis) or [], rolled.ndim, allow_duplicate=True))
    )
    shifts, chosen = (
        shifts * len(chosen) if len(shifts) == 1 else shifts,
        chosen * len(shifts) if len(chosen) == 1 else chosen,
    )
    for distance, each in zip(shifts, chosen, strict=True):
        size = distance._size() if isinstance(distance, TypeTracer) else None
        if size is None and to_position(distance) != operator.index(distance):
            distance = operator.index(distance) % max(operator.index(np.size(as_array(a), each)), 1)
        rolled = dense.roll(rolled, to_size(distance), each)
    return array_result(dense.copy(rolled) if not chosen else rolled)


@maps(np.tile)
def tile(A: object, reps: Any) -> Any:
    return array_result(dense.tile(handle(A), lengths(reps)))


@maps(np.repeat)
def repeat(a: object, repeats: Any, axis: Any = None) -> Any:
    return result(
        dense.repeat(handle(a), to_length(repeats) if is_single(repeats) else handle(repeats), one_axis(axis))
    )


def _pairs(given: Any, ndim: int) -> list[Any]:
    """What goes before and after each axis."""
    rows = sequence(given)
    if all(is_single(each) for each in rows):
        rows = [rows]
    pairs = [each * 2 if len(each) == 1 else each for each in map(sequence, rows * ndim if len(rows) == 1 else rows)]
    if len(pairs) != ndim or any(len(each) != 2 for each in pairs):
        raise ValueError(located("pad", f"needs one or two numbers for all {ndim} axes, or for each"))
    return pairs


@maps(np.pad)
def pad(array: object, pad_width: Any, mode: Any = "constant", *, constant_values: Any = None) -> Any:
    x = handle(array)
    if isinstance(pad_width, dict):
        by_axis = {normalize_axis_index(axis, x.ndim): _pairs(each, 1)[0] for axis, each in pad_width.items()}
        pad_width = [by_axis.get(axis, (0, 0)) for axis in range(x.ndim)]
    widths = [tuple(lengths(each)) for each in _pairs(pad_width, x.ndim)]
    values = [] if constant_values is None else [tuple(handles(each)) for each in _pairs(constant_values, x.ndim)]
    return array_result(dense.pad(x, widths, member(dense.PadMode, "mode", mode), values))
