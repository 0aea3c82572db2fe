"""NumPy's functions, where an argument is an Awkward array."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from tracefuse import _awkward_functions as ak
from tracefuse._awkward_reducers import reduce
from tracefuse._errors import unsupported
from tracefuse._tracer import NUMPY_FUNCTIONS, NUMPY_ON_AWKWARD, TypeTracer, call_mapped, refuse_options


def _as_numpy(value: Any, *, fills: bool) -> Any:
    if not isinstance(value, TypeTracer) or not value._is_awkward:
        return value
    if fills:
        dtype = np.dtype(value._handle.dtype)
        filler = np.nan if dtype.kind == "f" else False if dtype.kind == "b" else np.iinfo(dtype).max
        value = ak.fill_none(value, dtype.type(filler), axis=-1)
    return ak.to_numpy(value)


def _through_numpy(function: Any, *, fills: bool) -> Callable[..., Any]:
    """Awkward runs what it does not know on NumPy arrays, and wraps the results.

    A function that `fills` ignores NumPy's mask, and so sees the number that Awkward puts in the place of None.
    """

    def mapped(*args: Any, **kwargs: Any) -> Any:
        arrays = tuple(_as_numpy(value, fills=fills) for value in args)
        options = {name: _as_numpy(value, fills=fills) for name, value in kwargs.items()}
        result = call_mapped(function.__name__, NUMPY_FUNCTIONS[function], arrays, options)
        return tuple(map(ak.as_awkward, result)) if type(result) is tuple else ak.as_awkward(result)

    return mapped


def _reducer(name: str) -> Callable[..., TypeTracer]:
    def mapped(a: object, axis: Any = None, *, keepdims: Any = False, **options: Any) -> TypeTracer:
        ddof = options.pop("ddof", 0) if name in ("nanvar", "nanstd") else 0
        refuse_options(name, **options)
        return reduce(name, a, axis, keepdims, name in ("nanmean", "nanvar", "nanstd") or None, ddof=ddof)

    return mapped


def _sorter(function: Callable[..., TypeTracer]) -> Callable[..., TypeTracer]:
    def mapped(a: object, axis: Any = -1, kind: str | None = None, *, stable: bool | None = None) -> TypeTracer:
        return function(a, axis)

    return mapped


def _ravel(a: object, order: str = "C") -> TypeTracer:
    if order != "C":
        raise unsupported(f"ravel with order={order!r}")
    return ak.ravel(a)


NUMPY_ON_AWKWARD.update(
    {
        each: _through_numpy(each, fills=each is not np.take)
        for each in (np.histogram, np.histogram2d, np.bincount, np.searchsorted, np.digitize, np.take)
    }
)
NUMPY_ON_AWKWARD.update(
    {
        getattr(np, name): _reducer(name)
        for name in "ptp nansum nanprod nanmin nanmax nanargmin nanargmax nanmean nanvar nanstd".split()
    }
)
NUMPY_ON_AWKWARD.update(
    {
        np.concatenate: ak.concatenate,
        np.broadcast_arrays: ak.broadcast_arrays,
        np.ravel: _ravel,
        np.copy: ak.to_packed,
        np.where: ak.where,
        np.sort: _sorter(ak.sort),
        np.argsort: _sorter(ak.argsort),
        np.full_like: lambda a, fill_value, dtype=None: ak.full_like(a, fill_value, dtype=dtype),
        np.zeros_like: lambda a, dtype=None: ak.full_like(a, 0, dtype=dtype),
        np.ones_like: lambda a, dtype=None: ak.full_like(a, 1, dtype=dtype),
    }
)
