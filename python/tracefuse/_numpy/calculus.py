"""Differences, integrals, interpolation and filters."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from tracefuse._errors import located
from tracefuse._numpy.mapping import as_array, axes, dense, handle, maps, optional, result


@maps(np.diff)
def diff(a: object, n: Any = 1, axis: Any = -1, prepend: Any = None, append: Any = None) -> Any:
    x = as_array(a)
    if n == 0:
        return x
    if (prepend is not None or append is not None) and x.ndim > 0:
        shape = list(np.shape(x))
        shape[normalize_axis_index(operator.index(axis), x.ndim)] = 1
        parts = [as_array(each) for each in (prepend, x, append) if each is not None]
        x = np.concatenate([np.broadcast_to(each, shape) if each.ndim == 0 else each for each in parts], axis)
    return result(dense.diff(x._handle, operator.index(n), operator.index(axis)))


@maps(np.gradient)
def gradient(f: object, *varargs: object, axis: Any = None, edge_order: Any = 1) -> Any:
    x = handle(f)
    chosen = range(x.ndim) if axis is None else normalize_axis_tuple(axes(axis) or [], x.ndim)
    spacings = [handle(each) for each in varargs or (1.0,)]
    if len(spacings) == 1 and spacings[0].ndim == 0:
        spacings *= len(chosen)
    # Only here does NumPy take booleans, since it weighs them and subtracts none.
    if x.dtype == "bool" and edge_order == 2 and all(each.ndim > 0 for each in spacings):
        x = handle(as_array(f).astype(float))
    if len(spacings) != len(chosen):
        raise TypeError(located("gradient", "takes one spacing, or one for each axis"))
    slopes = tuple(
        result(dense.gradient(x, *each, operator.index(edge_order))) for each in zip(chosen, spacings, strict=True)
    )
    return slopes[0] if len(slopes) == 1 else slopes


@maps(np.trapezoid)
def trapezoid(y: object, x: object = None, dx: object = 1.0, axis: Any = -1) -> Any:
    return result(dense.trapezoid(handle(y), handle(dx if x is None else x), operator.index(axis)))


@maps(np.interp)
def interp(x: object, xp: object, fp: object, left: object = None, right: object = None) -> Any:
    return result(dense.interp(handle(x), handle(xp), handle(fp), optional(left), optional(right)))


@maps(np.polyval)
def polyval(p: object, x: object) -> Any:
    return result(dense.polyval(handle(p), handle(x)))


def _overlap(mode: Any) -> Any:
    if mode not in dense.Overlap.__members__:
        raise ValueError(located("mode", f"is 'full', 'same' or 'valid', not {mode!r}"))
    return dense.Overlap[mode]


@maps(np.convolve)
def convolve(a: object, v: object, mode: Any = "full") -> Any:
    return result(dense.convolve(handle(a), handle(v), _overlap(mode)))


@maps(np.correlate)
def correlate(a: object, v: object, mode: Any = "valid") -> Any:
    return result(dense.correlate(handle(a), handle(v), _overlap(mode)))
