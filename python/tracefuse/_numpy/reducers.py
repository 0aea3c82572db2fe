"""Reducers, running results and statistics."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from tracefuse import _core
from tracefuse._dtypes import optional_dtype
from tracefuse._errors import located, unsupported
from tracefuse._numpy.mapping import (
    as_array,
    axes,
    dense,
    handle,
    maps,
    member,
    one_axis,
    optional,
    result,
    takes_any_out,
    wide_enough,
)
from tracefuse._tracer import AWKWARD_FUNCTIONS

_COMBINED_BY = {"sum": np.add, "min": np.minimum, "max": np.maximum}


def reduce(
    name: str,
    array: object,
    axis: Any,
    keepdims: Any,
    *,
    ddof: Any = 0,
    dtype: Any = None,
    initial: Any = None,
    where: Any = True,
) -> Any:
    x = as_array(array)
    if x._handle.record_name and dtype is None:
        return AWKWARD_FUNCTIONS[name](x, axis=axis, keepdims=keepdims)
    plain = name.removeprefix("nan")
    if plain.startswith("arg"):
        axis = one_axis(axis)
    # Where there can be no NaN, NumPy calls the plain function, which is stricter.
    called = name if x._handle.dtype.startswith(("float", "complex")) else plain
    if x.ndim == 0 and axis in (0, -1) and called not in ("mean", "var", "std"):
        axis = None
    if initial is not None and plain == "prod":
        factors = np.where(np.isnan(x), 1, x) if called == "nanprod" else x
        return np.multiply.reduce(factors, axis, dtype, keepdims=keepdims, initial=initial, where=where)
    neutral = None
    if initial is not None and plain in ("min", "max"):
        neutral = _extreme(np.dtype(x._handle.dtype), lowest=plain == "max")
    mask = None if where is True else handle(where)
    reduced = result(
        _core.reduce(
            name, x._handle, axes(axis), bool(keepdims), None, float(ddof), optional_dtype(dtype), None, neutral, mask
        )
    )
    return (
        reduced
        if initial is None
        else _COMBINED_BY[plain](result(_core.astype(handle(initial), reduced._handle.dtype)), reduced)
    )


def _extreme(dtype: np.dtype[Any], *, lowest: bool) -> Any:
    if dtype.kind in "iu":
        return np.iinfo(dtype).min if lowest else np.iinfo(dtype).max
    return not lowest if dtype.kind == "b" else -math.inf if lowest else math.inf


def _total(name: str) -> Callable[..., Any]:
    @takes_any_out("unsafe")
    def mapped(
        a: object,
        axis: Any = None,
        dtype: Any = None,
        out: Any = None,
        keepdims: Any = False,
        initial: Any = None,
        where: Any = True,
    ) -> Any:
        return reduce(name, a, axis, keepdims, dtype=wide_enough(a, dtype, out), initial=initial, where=where)

    return mapped


def _mean(name: str) -> Callable[..., Any]:
    def mapped(
        a: object, axis: Any = None, dtype: Any = None, out: Any = None, keepdims: Any = False, *, where: Any = True
    ) -> Any:
        return reduce(name, a, axis, keepdims, dtype=wide_enough(a, dtype, out), where=where)

    return mapped


def _spread(name: str) -> Callable[..., Any]:
    def mapped(
        a: object,
        axis: Any = None,
        dtype: Any = None,
        out: Any = None,
        ddof: Any = 0,
        keepdims: Any = False,
        *,
        where: Any = True,
        correction: Any = None,
    ) -> Any:
        if correction is not None and ddof != 0:
            raise ValueError(located(name, "takes ddof or correction, not both"))
        if dtype is not None and (np.dtype(dtype).kind == "c") != np.iscomplexobj(as_array(a)):
            raise unsupported(f"{name} with a dtype between real and complex", "leave the dtype out")
        return reduce(
            name, a, axis, keepdims, ddof=ddof if correction is None else correction, dtype=dtype, where=where
        )

    return mapped


def _extremum(name: str) -> Callable[..., Any]:
    @takes_any_out("unsafe")
    def mapped(
        a: object, axis: Any = None, out: Any = None, keepdims: Any = False, initial: Any = None, where: Any = True
    ) -> Any:
        return reduce(name.removeprefix("a"), a, axis, keepdims, initial=initial, where=where)

    return mapped


def _logical(name: str) -> Callable[..., Any]:
    @takes_any_out("unsafe")
    def mapped(a: object, axis: Any = None, out: Any = None, keepdims: Any = False, *, where: Any = True) -> Any:
        return reduce(name, a, axis, keepdims, where=where)

    return mapped


def _plain(name: str) -> Callable[..., Any]:
    def mapped(a: object, axis: Any = None, out: Any = None, keepdims: Any = False) -> Any:
        return reduce(name, a, axis, keepdims)

    return mapped


def _running(name: str) -> Callable[..., Any]:
    ufunc = np.add if name.endswith("sum") else np.multiply

    @takes_any_out("unsafe")
    def mapped(a: object, axis: Any = None, dtype: Any = None, out: Any = None) -> Any:
        x, dtype = as_array(a), wide_enough(a, dtype, out)
        if x._is_awkward and name == "cumsum" and dtype is None:
            return result(_core.cumsum(x._handle, one_axis(axis)))
        if name.startswith("nan") and np.dtype(x._handle.dtype).kind in "fc":
            x = np.where(np.isnan(x), ufunc.identity, x)
        return result(dense.ufunc_accumulate(ufunc.__name__, x._handle, one_axis(axis), optional_dtype(dtype)))

    return mapped


def _cumulative(name: str) -> Callable[..., Any]:
    @takes_any_out("unsafe")
    def mapped(
        x: object, /, *, axis: Any = None, dtype: Any = None, out: Any = None, include_initial: Any = False
    ) -> Any:
        if axis is None and as_array(x).ndim > 1:
            raise ValueError(located(name, "needs an axis for an array of several dimensions"))
        running = _running(name)(x, axis, dtype, out)
        if not include_initial:
            return running
        widths = [(0, 0)] * running.ndim
        widths[axis or 0] = 1, 0
        return np.pad(running, widths, constant_values=0 if name.endswith("sum") else 1)

    return mapped


def _median(name: str) -> Callable[..., Any]:
    def mapped(
        a: object, axis: Any = None, out: Any = None, overwrite_input: Any = False, keepdims: Any = False
    ) -> Any:
        return result(dense.median(handle(a), axes(axis), bool(keepdims), name.startswith("nan")))

    return mapped


def _quantile(name: str) -> Callable[..., Any]:
    def mapped(
        a: object,
        q: Any,
        axis: Any = None,
        out: Any = None,
        overwrite_input: Any = False,
        method: Any = "linear",
        keepdims: Any = False,
    ) -> Any:
        levels = handle(q)
        if name.endswith("percentile"):
            fraction = _core.ufunc("divide", [levels, 100])
            levels = _core.as_python_scalar(fraction) if levels.kind is _core.Kind.python else fraction
        rule = member(dense.QuantileMethod, "method", method)
        return result(dense.quantile(handle(a), levels, axes(axis), bool(keepdims), name.startswith("nan"), rule))

    return mapped


for _make, _names in [
    (_total, "sum prod nansum nanprod"),
    (_mean, "mean nanmean"),
    (_spread, "var std nanvar nanstd"),
    (_extremum, "min max amin amax nanmin nanmax"),
    (_logical, "any all"),
    (_plain, "argmin argmax nanargmin nanargmax count_nonzero ptp"),
    (_running, "cumsum cumprod nancumsum nancumprod"),
    (_cumulative, "cumulative_sum cumulative_prod"),
    (_median, "median nanmedian"),
    (_quantile, "quantile percentile nanquantile nanpercentile"),
]:
    for _name in _names.split():
        maps(getattr(np, _name))(_make(_name))


@maps(np.average)
def average(a: object, axis: Any = None, weights: Any = None, returned: Any = False, *, keepdims: Any = False) -> Any:
    if weights is None and not returned:
        return reduce("mean", a, axis, keepdims)
    if weights is None:
        mean = reduce("mean", a, axis, keepdims)
        return mean, reduce("count", a, axis, keepdims).astype(mean.dtype)
    x, shares, chosen = as_array(a), as_array(weights), axes(axis)
    if chosen and len(chosen) == shares.ndim == x.ndim:
        order = np.argsort(normalize_axis_tuple(chosen, x.ndim)).tolist()
        if order != sorted(order) and x.shape != shares.shape:  # only then do the weights follow the axes
            shares = shares.transpose(order)
    mean, total = map(result, dense.average(handle(x), handle(shares), chosen, bool(keepdims)))
    return (mean, total) if returned else mean


def _variables(x: object, y: object, rowvar: Any) -> _core.Tracer:
    arrays = [as_array(each) for each in (x, y) if each is not None]
    if any(each.ndim > 2 for each in arrays):
        raise ValueError(located("cov", "takes one or two dimensions"))
    rows = [np.atleast_2d(each) if rowvar or each.ndim < 2 else each.T for each in arrays]
    return handle(rows[0] if y is None else np.concatenate(rows))


@maps(np.cov)
def cov(
    m: object,
    y: object = None,
    rowvar: Any = True,
    bias: Any = False,
    ddof: Any = None,
    fweights: Any = None,
    aweights: Any = None,
) -> Any:
    lost = (0 if bias else 1) if ddof is None else operator.index(ddof)
    return result(dense.cov(_variables(m, y, rowvar), lost, optional(fweights), optional(aweights)))


@maps(np.corrcoef)
def corrcoef(x: object, y: object = None, rowvar: Any = True) -> Any:
    return result(dense.corrcoef(_variables(x, y, rowvar)))
