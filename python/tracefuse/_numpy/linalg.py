"""Products and norms."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

from tracefuse._errors import located, unsupported
from tracefuse._numpy.mapping import (
    array_result,
    as_array,
    dense,
    handle,
    handles,
    maps,
    require_cast,
    result,
    takes_any_out,
)
from tracefuse._numpy.mapping import axes as _axes
from tracefuse._tracer import is_single


@maps(np.matmul, np.linalg.matmul)
def matmul(x1: object, x2: object, /) -> Any:
    return result(dense.matmul(handle(x1), handle(x2)))


@maps(np.dot)
def dot(a: object, b: object, out: Any = None) -> Any:
    return result(dense.dot(handle(a), handle(b)))


@maps(np.vdot)
def vdot(a: object, b: object, /) -> Any:
    return vecdot(np.ravel(as_array(a)), np.ravel(as_array(b)))


@maps(np.vecdot, np.linalg.vecdot)
def vecdot(x1: object, x2: object, /, *, axis: Any = -1) -> Any:
    return result(dense.vecdot(handle(x1), handle(x2), operator.index(axis)))


@maps(np.inner)
def inner(a: object, b: object, /) -> Any:
    return dot(a, b) if 0 in (handle(a).ndim, handle(b).ndim) else tensordot(a, b, (-1, -1))[()]


@maps(np.outer, np.linalg.outer)
@takes_any_out("same_kind")
def outer(a: object, b: object, out: Any = None) -> Any:
    return result(dense.outer(handle(a), handle(b)))


@maps(np.tensordot, np.linalg.tensordot)
def tensordot(a: object, b: object, axes: Any = 2) -> Any:
    left, right = (range(-operator.index(axes), 0), range(axes)) if is_single(axes) else axes
    return array_result(dense.tensordot(handle(a), handle(b), _axes(left), _axes(right)))


@maps(np.einsum)
def einsum(
    subscripts: Any,
    /,
    *operands: object,
    out: Any = None,
    dtype: Any = None,
    casting: Any = "safe",
    optimize: Any = False,
) -> Any:
    if not isinstance(subscripts, str):
        raise unsupported("einsum with lists of axes", "write the subscripts as a string")
    arrays = [as_array(each) for each in operands]
    for each in arrays if dtype is not None else ():
        require_cast(each.dtype, dtype, casting)
    return result(
        dense.einsum(
            subscripts, handles([each if dtype is None else each.astype(dtype, copy=False) for each in arrays])
        )
    )


@maps(np.cross, np.linalg.cross)
def cross(a: object, b: object, *, axis: Any = -1) -> Any:
    vectors = [handle(np.moveaxis(as_array(each), axis, -1)) for each in (a, b)]
    if any(each.shape[-1].constant == 2 for each in vectors):
        raise unsupported("cross of vectors of two items")
    return np.moveaxis(result(dense.cross(*vectors)), -1, axis)


@maps(np.trace)
def trace(a: object, offset: Any = 0, axis1: Any = 0, axis2: Any = 1, dtype: Any = None, out: Any = None) -> Any:
    if dtype is not None:
        return np.sum(np.diagonal(as_array(a), offset, axis1, axis2), -1, dtype)
    return result(dense.matrix_trace(handle(a), *map(operator.index, (offset, axis1, axis2))))


@maps(np.linalg.vector_norm)
def vector_norm(x: object, /, *, axis: Any = None, keepdims: Any = False, ord: Any = 2) -> Any:
    if isinstance(ord, str):
        raise ValueError(located("norm", f"vectors have no norm of order {ord!r}"))
    return result(dense.vector_norm(handle(x), float(ord), _axes(axis), bool(keepdims)))


@maps(np.linalg.matrix_norm)
def matrix_norm(x: object, /, *, keepdims: Any = False, ord: Any = "fro") -> Any:
    return norm(x, ord, (-2, -1), keepdims)


@maps(np.linalg.norm)
def norm(x: object, ord: Any = None, axis: Any = None, keepdims: Any = False) -> Any:
    chosen = list(range(handle(x).ndim)) if axis is None else _axes(axis) or []
    if (ord is None and (axis is None or len(chosen) < 3)) or (ord in ("fro", "f") and len(chosen) == 2):
        return vector_norm(x, axis=axis, keepdims=keepdims)
    if len(chosen) == 1:
        return vector_norm(x, axis=axis, keepdims=keepdims, ord=ord)
    if len(chosen) != 2:
        raise ValueError(located("norm", "is of one axis or two"))
    if ord == "nuc":
        raise unsupported("the nuclear norm")
    return result(dense.matrix_norm(handle(x), float(ord), *chosen, bool(keepdims)))
