"""Calling a ufunc with NumPy's options, and its other methods."""

from __future__ import annotations

import functools
import operator
from typing import Any

import numpy as np

from tracefuse import _core
from tracefuse._dtypes import dtype_name, optional_dtype
from tracefuse._errors import located, unsupported
from tracefuse._numpy.mapping import as_array, axes, dense, handle, optional, require_cast, result, wide_enough
from tracefuse._tracer import (
    NUMPY_FUNCTIONS,
    UFUNC_METHODS,
    TypeTracer,
    apply_ufunc,
    call_mapped,
    ufunc_name,
    write_out,
)

UNSET: Any = object()


def _in_loop_dtypes(ufunc: np.ufunc, inputs: tuple[Any, ...], dtype: Any, casting: Any) -> tuple[Any, ...]:
    """NumPy's own choice of the dtypes to compute in."""
    given = [handle(each) for each in inputs]
    weak = {"int64": int, "float64": float, "complex128": complex}
    kinds = [
        weak.get(each.dtype, np.dtype(each.dtype)) if each.kind is _core.Kind.python else np.dtype(each.dtype)
        for each in given
    ]
    signature = (*[None] * ufunc.nin, *[None if dtype is None else np.dtype(dtype)] * ufunc.nout)
    chosen = ufunc.resolve_dtypes((*kinds, *[None] * ufunc.nout), signature=signature, casting=casting)
    return tuple(result(_core.astype(each, dtype_name(own))) for each, own in zip(given, chosen, strict=False))


def _call(
    ufunc: np.ufunc,
    /,
    *operands: Any,
    out: Any = None,
    where: Any = True,
    dtype: Any = None,
    casting: Any = "same_kind",
    **options: Any,
) -> Any:
    inputs, outs = operands[: ufunc.nin], operands[ufunc.nin :] or (out if type(out) is tuple else (out,) * ufunc.nout)
    for name, default in [("order", "K"), ("subok", True)]:
        if options.get(name) == default:
            del options[name]
    if dtype is not None or casting != "same_kind":
        inputs = _in_loop_dtypes(ufunc, inputs, dtype, casting)
    if ufunc is np.power and where is not True and np.ndim(inputs[1]) > 0:
        inputs = inputs[0], np.where(where, inputs[1], np.ones_like(inputs[1]))  # what is masked off must not raise
    if options:
        results = [
            call_mapped(f"{ufunc.__name__} with {', '.join(options)}=", NUMPY_FUNCTIONS.get(ufunc), inputs, options)
        ]
    elif ufunc is np.divmod:
        results = [apply_ufunc(name, inputs) for name in ("floor_divide", "remainder")]
    else:
        results = [apply_ufunc(ufunc.__name__, inputs, ufunc)]
    written = [_store(each, target, where, casting) for each, target in zip(results, outs, strict=True)]
    return written[0] if ufunc.nout == 1 else tuple(written)


def _store(value: Any, out: Any, where: Any, casting: Any) -> Any:
    if where is not True:
        if as_array(where).dtype != bool:
            raise TypeError(located("where", "must be an array of booleans"))
        if out is None or not isinstance(out, TypeTracer):
            # NumPy leaves the other items as they happen to be.
            value = np.where(where, value, np.zeros((), value.dtype))[()]
        else:
            require_cast(value.dtype, out.dtype, casting)  # type: ignore[attr-defined]
            value, casting = np.where(where, value.astype(out.dtype), out), "no"  # type: ignore[attr-defined]
    return value if out is None or out is Ellipsis else write_out(out, value, casting)


def _only(out: Any) -> Any:
    return out[0] if type(out) is tuple else out


def _reduce(
    ufunc: np.ufunc,
    /,
    array: Any,
    axis: Any = 0,
    dtype: Any = None,
    out: Any = None,
    keepdims: Any = False,
    initial: Any = UNSET,
    where: Any = True,
) -> Any:
    name, x, out = ufunc_name(ufunc), as_array(array), _only(out)
    if initial is UNSET or initial is None:
        has_own = name in ("add", "multiply", "logical_and", "logical_or")
        initial = None if has_own or ufunc.identity is None else np.asarray(ufunc.identity)
    dtype = wide_enough(x, dtype, out)
    chosen = None if x.ndim == 0 and axis in (0, -1) else axes(axis)
    mask = None if where is True else handle(where)
    reduced = result(
        dense.ufunc_reduce(name, x._handle, chosen, bool(keepdims), optional_dtype(dtype), mask, optional(initial))
    )
    return reduced if out is None else write_out(out, reduced)


def _accumulate(ufunc: np.ufunc, /, array: Any, axis: Any = 0, dtype: Any = None, out: Any = None) -> Any:
    x, out = as_array(array), _only(out)
    if x.ndim == 0:
        raise TypeError(located("accumulate", "needs an array, not a single number"))
    name, dtype = ufunc_name(ufunc), wide_enough(x, dtype, out)
    running = result(dense.ufunc_accumulate(name, x._handle, operator.index(axis), optional_dtype(dtype)))
    return running if out is None else write_out(out, running)


def _outer(ufunc: np.ufunc, /, a: Any, b: Any, **options: Any) -> Any:
    if not options and ufunc.nout == 1:
        return result(dense.ufunc_outer(ufunc_name(ufunc), handle(a), handle(b)))
    return _call(ufunc, as_array(a)[(..., *[None] * as_array(b).ndim)], as_array(b), **options)


def _at(ufunc: np.ufunc, /, a: Any, indices: Any, b: Any = None) -> None:
    if not isinstance(a, TypeTracer) or ufunc.nin != 2:
        raise unsupported(f"{ufunc.__name__}.at of these operands")
    keys, values = a._to_keys(indices), handle(b)  # type: ignore[attr-defined]
    a._trace.written(a).ufunc_at(ufunc_name(ufunc), keys, values)


def _refuse(method: str, ufunc: np.ufunc, /, *args: Any, **kwargs: Any) -> None:
    raise unsupported(f"{ufunc.__name__}.{method}")


UFUNC_METHODS.update(
    __call__=_call,
    reduce=_reduce,
    accumulate=_accumulate,
    outer=_outer,
    at=_at,
    reduceat=functools.partial(_refuse, "reduceat"),
)
