"""Awkward's signatures, mapped to the C++ tracer. Each function here has the name of the one that it stands for."""

from __future__ import annotations

import builtins
import operator
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from tracefuse import _core
from tracefuse._awkward_tracer import to_path
from tracefuse._dtypes import dtype_name
from tracefuse._errors import located, unsupported
from tracefuse._tracer import AWKWARD_FUNCTIONS, TypeTracer, first_tracer, is_single, to_size, wrap

_Function = TypeVar("_Function", bound=Callable[..., Any])


def _compiled(function: _Function) -> _Function:
    AWKWARD_FUNCTIONS[function.__name__] = function
    return function


def as_awkward(member: TypeTracer) -> TypeTracer:
    return member if member._is_awkward else member._wrap(_core.as_awkward(member._handle))


def handles(*values: object) -> tuple[TypeTracer, list[_core.Tracer]]:
    """A tracer among the values, and the handle of each under Awkward's rules."""
    member = as_awkward(first_tracer(values))
    return member, [_core.as_awkward(member._operand(each)) for each in values]


def _call(function: Callable[..., _core.Tracer], arrays: tuple[object, ...], *options: object) -> TypeTracer:
    member, operands = handles(*arrays)
    return wrap(member._trace, function(*operands, *options))


def optional_axis(axis: Any) -> int | None:
    if isinstance(axis, str):
        raise unsupported("a named axis", "give its number")
    return None if axis is None else operator.index(axis)


def _axis(axis: Any) -> int:
    if (number := optional_axis(axis)) is None:
        raise TypeError(located("axis", "must be an integer here, not None"))
    return number


def _named(arrays: Any) -> tuple[list[str], list[Any]]:
    if isinstance(arrays, TypeTracer):
        raise unsupported("taking the rows of one array as several arrays", "pass a list of arrays")
    return (list(arrays), list(arrays.values())) if isinstance(arrays, Mapping) else ([], list(arrays))


# Lists


@_compiled
def num(array: object, axis: Any = 1) -> TypeTracer:
    counts = _call(_core.num, (array,), _axis(axis))
    counts._is_scalar = False  # the number of rows is an array of no dimensions
    return counts


@_compiled
def local_index(array: object, axis: Any = -1) -> TypeTracer:
    return _call(_core.local_index, (array,), _axis(axis))


@_compiled
def run_lengths(array: object) -> TypeTracer:
    return _call(_core.run_lengths, (array,))


@_compiled
def flatten(array: object, axis: Any = 1) -> TypeTracer:
    return _call(_core.flatten, (array,), optional_axis(axis))


@_compiled
def ravel(array: object) -> TypeTracer:
    return _call(_core.ravel, (array,))


@_compiled
def unflatten(array: object, counts: Any, axis: Any = 0) -> TypeTracer:
    if is_single(counts):
        return _call(_core.unflatten, (array,), to_size(counts), _axis(axis))
    return _call(_core.unflatten, (array, counts), _axis(axis))


@_compiled
def concatenate(arrays: Any, axis: Any = 0) -> TypeTracer:
    if isinstance(arrays, TypeTracer) and _axis(axis) == 0:
        return flatten(arrays)
    # An empty list has no type of its own to merge.
    member, operands = handles(
        *(each for each in _named(arrays)[1] if not (type(each) is list and not each and axis == 0))
    )
    return member._wrap(_core.concatenate(operands, _axis(axis)))


@_compiled
def broadcast_arrays(*arrays: object, depth_limit: Any = None) -> list[TypeTracer]:
    member, operands = handles(*arrays)
    return [member._wrap(each) for each in _core.broadcast_arrays(operands, optional_axis(depth_limit))]


@_compiled
def to_regular(array: object, axis: Any = 1) -> TypeTracer:
    return _call(_core.to_regular, (array,), optional_axis(axis))


@_compiled
def from_regular(array: object, axis: Any = 1) -> TypeTracer:
    return _call(_core.from_regular, (array,), optional_axis(axis))


@_compiled
def to_numpy(array: TypeTracer, *, allow_missing: bool = True) -> TypeTracer:
    # NumPy's own array goes by way of a layout too, and so may come back as a view.
    return array._wrap(_core.to_numpy(_core.as_awkward(array._handle) if array._handle.ndim else array._handle))


@_compiled
def to_packed(array: object) -> TypeTracer:
    return _call(_core.as_awkward, (array,))


@_compiled
def backend(*arrays: object) -> str:
    return "cpu"


@_compiled
def copy(array: object) -> TypeTracer:
    packed = to_packed(array)
    return packed._wrap(_core.dense.copy(packed._handle))


AWKWARD_FUNCTIONS.update(materialize=to_packed)


# Records


@_compiled
def fields(array: TypeTracer) -> list[str]:
    return array._handle.fields


@_compiled
def zip(arrays: Any, depth_limit: Any = None, *, with_name: str | None = None) -> TypeTracer:
    names, values = _named(arrays)
    member, operands = handles(*values)
    return member._wrap(_core.zip(operands, names, optional_axis(depth_limit), with_name or ""))


@_compiled
def unzip(array: TypeTracer, *, how: type = tuple) -> Any:
    columns = [array._wrap(field) for field in _core.unzip(array._handle)]
    return dict(builtins.zip(fields(array), columns, strict=True)) if how is dict else how(columns)


@_compiled
def with_field(array: object, what: object, where: Any = None) -> TypeTracer:
    return _call(_core.with_field, (array, what), [] if where is None else to_path(where))


@_compiled
def without_field(array: object, where: Any) -> TypeTracer:
    return _call(_core.without_field, (array,), to_path(where))


@_compiled
def with_name(array: object, name: str | None) -> TypeTracer:
    return _call(_core.with_name, (array,), name or "")


def _combinations(of_positions: bool) -> Callable[..., TypeTracer]:
    def mapped(
        array: TypeTracer,
        n: Any,
        *,
        replacement: Any = False,
        axis: Any = 1,
        fields: Any = None,
        with_name: str | None = None,
    ) -> TypeTracer:
        options = bool(replacement), _axis(axis), list(fields or ()), with_name or ""
        return array._wrap(_core.combinations(of_positions, array._handle, operator.index(n), *options))

    return mapped


def _cartesian(of_positions: bool) -> Callable[..., TypeTracer]:
    def mapped(arrays: Any, axis: Any = 1, *, nested: Any = None, with_name: str | None = None) -> TypeTracer:
        names, values = _named(arrays)
        member, operands = handles(*values)
        if nested is None or isinstance(nested, bool):
            positions = list(range(len(values) - 1 if nested else 0))
        else:
            positions = [(names or range(len(values))).index(each) for each in nested]
        return member._wrap(_core.cartesian(of_positions, operands, _axis(axis), positions, names, with_name or ""))

    return mapped


AWKWARD_FUNCTIONS.update(
    combinations=_combinations(False),
    argcombinations=_combinations(True),
    cartesian=_cartesian(False),
    argcartesian=_cartesian(True),
)


# Missing values


@_compiled
def mask(array: object, mask: object, *, valid_when: Any = True) -> TypeTracer:
    return _call(_core.mask, (array, mask), bool(valid_when))


@_compiled
def is_none(array: object, axis: Any = 0) -> TypeTracer:
    return _call(_core.is_none, (array,), _axis(axis))


@_compiled
def fill_none(array: object, value: object, axis: Any = -1) -> TypeTracer:
    return _call(_core.fill_none, (array, value), optional_axis(axis))


@_compiled
def drop_none(array: object, axis: Any = None) -> TypeTracer:
    return _call(_core.drop_none, (array,), optional_axis(axis))


@_compiled
def nan_to_none(array: object) -> TypeTracer:
    return _call(_core.nan_to_none, (array,))


@_compiled
def pad_none(array: object, target: Any, axis: Any = 1, *, clip: Any = False) -> TypeTracer:
    return _call(_core.pad_none, (array,), to_size(target), _axis(axis), bool(clip))


@_compiled
def firsts(array: object, axis: Any = 1) -> TypeTracer:
    return _call(_core.firsts, (array,), _axis(axis))


@_compiled
def singletons(array: object, axis: Any = 0) -> TypeTracer:
    return _call(_core.singletons, (array,), _axis(axis))


# Numbers


@_compiled
def where(condition: object, *choices: object) -> TypeTracer:
    if len(choices) != 2:
        raise unsupported("ak.where with only a condition", "index with the boolean mask itself")
    member, operands = handles(condition, *choices)
    return member._wrap(_core.where(list(operands)))


@_compiled
def values_astype(array: object, to: Any) -> TypeTracer:
    return _call(_core.astype, (array,), dtype_name(to))


@_compiled
def full_like(array: TypeTracer, fill_value: object, *, dtype: Any = None) -> TypeTracer:
    member, (model, value) = handles(array, fill_value)
    if value.ndim > 0:
        raise unsupported("filling an Awkward array with an array", "use ak.broadcast_arrays")
    return member._wrap(_core.full_like(model, value, None if dtype is None else dtype_name(dtype)))


@_compiled
def zeros_like(array: TypeTracer, *, dtype: Any = None) -> TypeTracer:
    return full_like(array, 0, dtype=dtype)


@_compiled
def ones_like(array: TypeTracer, *, dtype: Any = None) -> TypeTracer:
    return full_like(array, 1, dtype=dtype)


@_compiled
def nan_to_num(array: object, copy: bool = True, nan: Any = 0.0, posinf: Any = None, neginf: Any = None) -> TypeTracer:
    member, (x, instead) = handles(array, nan)
    above, below = (None if each is None else member._operand(each) for each in (posinf, neginf))
    return member._wrap(_core.nan_to_num(x, instead, above, below))


@_compiled
def isclose(a: object, b: object, rtol: Any = 1e-05, atol: Any = 1e-08, equal_nan: Any = False) -> TypeTracer:
    return _call(_core.isclose, (a, b, rtol, atol), bool(equal_nan))


@_compiled
def round(val: object, decimals: Any = 0) -> TypeTracer:
    return _call(_core.round, (val,), operator.index(decimals))


@_compiled
def softmax(x: object, axis: Any = -1, *, keepdims: Any = False, mask_identity: Any = False) -> TypeTracer:
    return _call(_core.softmax, (x,), _axis(axis), bool(keepdims), bool(mask_identity))


@_compiled
def sort(array: object, axis: Any = -1, *, ascending: Any = True, stable: bool = True) -> TypeTracer:
    return _call(_core.sort, (array,), _axis(axis), bool(ascending))


@_compiled
def argsort(array: object, axis: Any = -1, *, ascending: Any = True, stable: bool = True) -> TypeTracer:
    return _call(_core.argsort, (array,), _axis(axis), bool(ascending))
