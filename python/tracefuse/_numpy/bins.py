"""The signatures of NumPy's histograms and table lookups."""

from __future__ import annotations

from typing import Any

import numpy as np

from tracefuse import _core
from tracefuse._errors import located, unsupported
from tracefuse._numpy.mapping import maps
from tracefuse._tracer import TypeTracer, first_tracer, is_single, to_handle, to_size


def _handle(member: TypeTracer, value: object) -> _core.Tracer:
    return _core.to_numpy(to_handle(member._trace, value))


def _optional(member: TypeTracer, value: object) -> _core.Tracer | None:
    return None if value is None else _handle(member, value)


def _bins(member: TypeTracer, bins: Any, limits: Any) -> object:
    if isinstance(bins, str):
        raise unsupported(f"bins={bins!r}", "give their number or their edges")
    if not is_single(bins):
        return _handle(member, bins)
    if limits is None:
        return to_size(bins), None
    low, high = limits
    return to_size(bins), (to_handle(member._trace, low), to_handle(member._trace, high))


def _histogram(values: list[Any], bins: list[tuple[Any, Any]], weights: Any, density: Any) -> tuple[TypeTracer, ...]:
    member = first_tracer([*values, weights, *(each for each, _ in bins)])
    operands = [_handle(member, each) for each in values]
    binnings = [_bins(member, *each) for each in bins]
    return tuple(map(member._wrap, _core.histogram(operands, binnings, _optional(member, weights), bool(density))))


@maps(np.histogram)
def histogram(
    a: object, bins: Any = 10, range: Any = None, density: Any = None, weights: Any = None
) -> tuple[TypeTracer, ...]:
    return _histogram([a], [(bins, range)], weights, density)


@maps(np.histogram2d)
def histogram2d(
    x: object, y: object, bins: Any = 10, range: Any = None, density: Any = None, weights: Any = None
) -> tuple[TypeTracer, ...]:
    both = bins if not is_single(bins) and len(bins) == 2 else (bins, bins)
    return _histogram([x, y], list(zip(both, (None, None) if range is None else range, strict=True)), weights, density)


@maps(np.bincount)
def bincount(x: object, /, weights: Any = None, minlength: Any = 0) -> TypeTracer:
    member = first_tracer([x, weights])
    return member._wrap(_core.bincount(_handle(member, x), _optional(member, weights), to_size(minlength)))


@maps(np.searchsorted)
def searchsorted(a: object, v: object, side: str = "left", sorter: Any = None) -> TypeTracer:
    a = a if sorter is None else np.take(first_tracer([a]), sorter)
    if side not in ("left", "right"):
        raise ValueError(located("searchsorted", f"side is 'left' or 'right', not {side!r}"))
    member = first_tracer([a, v])
    return member._wrap(_core.searchsorted(_handle(member, a), _handle(member, v), side == "right"))


@maps(np.digitize)
def digitize(x: object, bins: object, right: Any = False) -> TypeTracer:
    member = first_tracer([x, bins])
    return member._wrap(_core.digitize(_handle(member, x), _handle(member, bins), bool(right)))
