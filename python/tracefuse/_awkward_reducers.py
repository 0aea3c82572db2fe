"""The signatures of Awkward's reducers, and the behaviours that overload them."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from tracefuse import _core
from tracefuse._awkward_functions import handles, optional_axis
from tracefuse._errors import unsupported
from tracefuse._overloads import reduce_by_overload
from tracefuse._tracer import AWKWARD_FUNCTIONS, TypeTracer


def reduce(
    name: str,
    array: object,
    axis: Any,
    keepdims: Any,
    mask_identity: Any = None,
    *,
    weight: Any = None,
    ddof: Any = 0,
    initial: Any = None,
) -> TypeTracer:
    member, (x, *weights) = handles(array) if weight is None else handles(array, weight)
    number = optional_axis(axis)
    masks = None if mask_identity is None else bool(mask_identity)
    if isinstance(initial, TypeTracer) or hasattr(initial, "dtype"):
        initial = initial._value("initial") if isinstance(initial, TypeTracer) else initial.item()
    if isinstance(initial, float) and math.isnan(initial):
        raise unsupported(f"ak.{name} with an initial NaN")
    overloaded = reduce_by_overload(name, member._wrap(x), number, bool(keepdims), masks)
    if overloaded is not None:
        return overloaded
    axes = None if number is None else [number]
    return member._wrap(
        _core.reduce(name, x, axes, bool(keepdims), masks, float(ddof), None, next(iter(weights), None), initial, None)
    )


def _plain(name: str) -> Callable[..., TypeTracer]:
    def mapped(array: object, axis: Any = None, *, keepdims: Any = False, mask_identity: Any = None) -> TypeTracer:
        return reduce(name, array, axis, keepdims, mask_identity)

    return mapped


def _extreme(name: str) -> Callable[..., TypeTracer]:
    def mapped(
        array: object, axis: Any = None, *, keepdims: Any = False, initial: Any = None, mask_identity: Any = None
    ) -> TypeTracer:
        return reduce(name, array, axis, keepdims, mask_identity, initial=initial)

    return mapped


def _mean(name: str) -> Callable[..., TypeTracer]:
    def mapped(
        x: object, weight: Any = None, axis: Any = None, *, keepdims: Any = False, mask_identity: Any = None
    ) -> TypeTracer:
        return reduce(
            name, x, axis, keepdims, name == "nanmean" if mask_identity is None else mask_identity, weight=weight
        )

    return mapped


def _spread(name: str) -> Callable[..., TypeTracer]:
    def mapped(
        x: object,
        weight: Any = None,
        ddof: Any = 0,
        axis: Any = None,
        *,
        keepdims: Any = False,
        mask_identity: Any = None,
    ) -> TypeTracer:
        masks = name.startswith("nan") if mask_identity is None else mask_identity
        return reduce(name, x, axis, keepdims, masks, weight=weight, ddof=ddof)

    return mapped


for _make, _names in [
    (_plain, "sum prod argmin argmax nansum nanprod nanargmin nanargmax any all count count_nonzero ptp"),
    (_extreme, "min max nanmin nanmax"),
    (_mean, "mean nanmean"),
    (_spread, "var std nanvar nanstd"),
]:
    AWKWARD_FUNCTIONS.update({name: _make(name) for name in _names.split()})
