"""Tracers that stand for Awkward's arrays, and Awkward's signatures mapped to the C++ tracer."""

from __future__ import annotations

import operator
import sys
from collections.abc import Callable, Mapping
from typing import Any, NoReturn

import numpy as np

from tracefuse import _core
from tracefuse._array_tracer import ArrayTracer
from tracefuse._dense_tracer import missing_attribute
from tracefuse._errors import located, unsupported
from tracefuse._numpy_functions import reduce
from tracefuse._tracer import (
    AWKWARD_FUNCTIONS,
    TypeTracer,
    dtype_name,
    first_tracer,
    refuse_options,
    to_handle,
    to_operands,
)


class AwkwardTracer(ArrayTracer, kind=_core.Kind.awkward):
    __slots__ = ()

    @property  # type: ignore[misc]
    def __class__(self) -> Any:
        """Makes `isinstance(x, ak.Array)` take the branch that it takes eagerly."""
        if self.ndim == 0:
            return np.dtype(self._handle.dtype).type
        return getattr(sys.modules.get("awkward"), "Array", AwkwardTracer)

    @property
    def ndim(self) -> int:
        return self._handle.ndim

    @property
    def fields(self) -> list[str]:
        return self._handle.fields

    @property
    def layout(self) -> NoReturn:
        raise unsupported(
            "reading a traced array's layout, or mixing it into an untraced Awkward array",
            "pass all Awkward arrays as arguments",
        )

    _layout = _behavior = _attrs = layout

    def __getitem__(self, key: Any) -> TypeTracer:
        if type(key) is list and key and all(type(name) is str for name in key):
            raise unsupported("picking several fields at once", "use ak.zip on the single fields")
        return super().__getitem__(key)

    def __getattr__(self, name: str) -> TypeTracer:
        if name.startswith("__") or name in TypeTracer.__slots__:
            raise AttributeError(name)
        if name in self.fields:
            return self[name]
        if hasattr(self.__class__, name):
            raise missing_attribute("ak.Array", name)
        raise AttributeError(located("getattr", f"{self.type} has no field '{name}', and behaviours are not traced"))


def _as_awkward(member: TypeTracer, value: object) -> TypeTracer:
    return member._wrap(_core.as_awkward(to_handle(member._trace, value)))


def _reducer(name: str) -> Callable[..., TypeTracer]:
    def plain(array: TypeTracer, axis: Any = None, *, keepdims: Any = False, mask_identity: Any = None) -> TypeTracer:
        return reduce(name, _as_awkward(array, array), axis, keepdims, mask_identity=mask_identity)

    def mean(
        x: Any, weight: Any = None, axis: Any = None, *, keepdims: Any = False, mask_identity: Any = False
    ) -> TypeTracer:
        return spread(x, weight, 0, axis, keepdims=keepdims, mask_identity=mask_identity)

    def spread(
        x: Any,
        weight: Any = None,
        ddof: Any = 0,
        axis: Any = None,
        *,
        keepdims: Any = False,
        mask_identity: Any = False,
    ) -> TypeTracer:
        refuse_options(f"ak.{name}", weight=weight)
        return reduce(name, _as_awkward(x, x), axis, keepdims, mask_identity=mask_identity, ddof=ddof)

    special: dict[str, Callable[..., TypeTracer]] = {"mean": mean, "var": spread, "std": spread}
    return special.get(name, plain)


def _where(condition: object, *choices: object, mergebool: bool = True) -> TypeTracer:
    if len(choices) != 2 or not mergebool:
        raise unsupported(
            "ak.where with only a condition, or with mergebool=False", "index with the boolean mask itself"
        )
    member = first_tracer([*choices, condition])
    return member._wrap(_core.where([_as_awkward(member, each)._handle for each in (condition, *choices)]))


def _num(array: TypeTracer, axis: Any = 1) -> TypeTracer:
    return array._wrap(_core.num(array._handle, operator.index(axis)))


def _flatten(array: TypeTracer, axis: Any = 1) -> TypeTracer:
    return array._wrap(_core.flatten(array._handle, None if axis is None else operator.index(axis)))


def _zip(arrays: Any, depth_limit: Any = None, *, with_name: str | None = None) -> TypeTracer:
    fields = list(arrays) if isinstance(arrays, Mapping) else []
    values = list(arrays.values() if isinstance(arrays, Mapping) else arrays)
    member = first_tracer(values)
    limit = None if depth_limit is None else operator.index(depth_limit)
    return member._wrap(_core.zip(to_operands(member, values), fields, limit, with_name or ""))


def _unzip(array: TypeTracer) -> tuple[TypeTracer, ...]:
    return tuple(array._wrap(field) for field in _core.unzip(array._handle))


def _combinations(
    array: TypeTracer,
    n: Any,
    *,
    replacement: Any = False,
    axis: Any = 1,
    fields: Any = None,
    with_name: str | None = None,
) -> TypeTracer:
    options = bool(replacement), operator.index(axis), list(fields or ()), with_name or ""
    return array._wrap(_core.combinations(array._handle, operator.index(n), *options))


def _values_astype(array: TypeTracer, to: Any) -> TypeTracer:
    return array._wrap(_core.astype(_as_awkward(array, array)._handle, dtype_name(to)))


def _fields(array: TypeTracer) -> list[str]:
    return array._handle.fields


_REDUCERS = "sum prod min max argmin argmax any all count count_nonzero mean var std"
AWKWARD_FUNCTIONS.update(
    {name: _reducer(name) for name in _REDUCERS.split()},
    where=_where,
    num=_num,
    flatten=_flatten,
    zip=_zip,
    unzip=_unzip,
    combinations=_combinations,
    values_astype=_values_astype,
    fields=_fields,
)
