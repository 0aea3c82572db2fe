"""What a function may be called with, and how each value reaches C++."""

from __future__ import annotations

import enum
import functools
import sys
import types
from collections.abc import Callable, Hashable, Iterable, Set
from typing import Any

import numpy as np

from tracefuse import _awkward_layouts as layouts
from tracefuse import _core, _nesting
from tracefuse._callers import Originals
from tracefuse._device_array import DeviceArray
from tracefuse._dtypes import DTYPE_NAMES, USE_A_NUMBER
from tracefuse._errors import UnsupportedError
from tracefuse._foreign import adopt
from tracefuse._handles import Handles
from tracefuse._lazy.array import LazyArray
from tracefuse._lazy.arrow import from_arrow
from tracefuse._lazy.dask_arrays import as_lazy
from tracefuse._tracer import TypeTracer

_STATIC = (
    bool,
    int,
    str,
    bytes,
    types.NoneType,
    types.EllipsisType,
    type,
    np.dtype,
    enum.Enum,
    np.ufunc,
    type(np.sum),
    types.FunctionType,
    types.BuiltinFunctionType,
    types.MethodType,
    types.ModuleType,
    functools.partial,
    np.random.Generator,
    np.random.RandomState,
    range,
    slice,
)


def is_awkward(value: object) -> bool:
    ak = sys.modules.get("awkward")
    return ak is not None and isinstance(value, ak.Array)


def signature_of(value: Any) -> Hashable | None:
    """What a trace assumes of a run-time argument. None for a static one, which is fixed in the trace."""
    kind = type(value)
    if kind is np.ndarray or kind is np.memmap or (isinstance(value, np.generic) and not isinstance(value, str)):
        name = DTYPE_NAMES.get(value.dtype)
        if name is None:
            raise UnsupportedError(f"an argument has the dtype {value.dtype}; {USE_A_NUMBER}")
        shape = value.shape
        return (
            name,
            value.dtype.isnative,
            kind is np.ndarray or kind is np.memmap,
            tuple([size == 1 for size in shape]) if 1 in shape else len(shape),
        )
    if kind is float or (kind is int and -(2**63) <= value < 2**63):
        return kind.__name__
    if kind is DeviceArray:
        return DeviceArray._signature(value)
    if kind is LazyArray:
        return LazyArray._signature(value)
    if is_awkward(value):
        if value.layout.backend.name != "cpu":
            raise UnsupportedError(
                f"an argument is an Awkward array on the {value.layout.backend.name} backend; "
                "move it with tracefuse.to_device(ak.to_backend(x, 'cpu'))"
            )
        return layouts.item_type(value.layout), len(value) == 1
    if isinstance(value, _STATIC) or (callable(value) and hasattr(value, "__wrapped__")):
        return None
    if isinstance(value, np.ndarray):
        raise UnsupportedError(
            f"an argument is a {kind.__name__}, whose meaning would be lost; pass plain NumPy arrays"
        )
    raise UnsupportedError(
        f"an argument is a {kind.__name__}; pass NumPy, Awkward or DLPack arrays, numbers, strings or None, "
        "or tuples, lists, dicts and objects of your own classes that hold them"
    )


_BY_PACKAGE = {"dask": as_lazy, "dask_awkward": as_lazy, "pyarrow": from_arrow}


def adopt_into(originals: Originals, value: Any) -> Any:
    if (convert := _BY_PACKAGE.get(type(value).__module__.partition(".")[0])) is not None:
        value = convert(value)
    if (view := adopt(value)) is not value:
        originals[id(view)] = view, value
    return view


class Arguments:
    """The arguments of one call, taken apart."""

    __slots__ = ("containers", "leaves", "originals", "signatures", "statics", "strings_are_types", "trees")

    def __init__(self, values: tuple[Any, ...], *, strings_are_types: bool = False) -> None:
        self.leaves: list[Any] = []
        self.signatures: list[Hashable] = []
        self.statics: list[Any] = []
        self.containers: list[Any] = []
        self.originals: Originals = {}
        self.strings_are_types = strings_are_types
        self.trees = _nesting.flatten(values, self._classify, {}, self._classify_attribute, self.containers)[2]

    def _classify(self, value: Any) -> _nesting.Tree:
        if type(value) is not np.ndarray:
            if type(value) is complex:
                return "complex", None, (self._classify(value.real), self._classify(value.imag))
            if self.strings_are_types and isinstance(value, str | _core.Type):
                self.leaves.append(_core.Type(value) if isinstance(value, str) else value)
                self.signatures.append(None)
                return _nesting.LEAF
            if isinstance(value, TypeTracer):
                raise ValueError("an argument is a tracer, used outside the trace that made it")
            value = adopt_into(self.originals, value)
        if (signature := signature_of(value)) is None:
            self.statics.append(value)
            return _nesting.static(_nesting.Identity(value) if type(value) is slice else value)
        self.leaves.append(value)
        self.signatures.append(signature)
        return _nesting.LEAF

    def _classify_attribute(self, value: Any) -> _nesting.Tree:
        """An object may hold anything. What cannot be an argument is followed as a captured value is."""
        if isinstance(value, str):
            return _nesting.static(value)
        try:
            return self._classify(value)
        except UnsupportedError:
            self.statics.append(value)
            return _nesting.static(_nesting.Identity(value))


class PartitionedError(Exception):
    """An argument is for Dask to run on."""


def to_core(value: Any, signature: Any, name: str, needed: Set[str] | None, handles: Handles) -> object:
    """The form that the C++ module views, with only the `needed` columns of an Awkward array; None means all."""
    if type(value) is DeviceArray:
        DeviceArray._follow_producer(value)
        return value._handle
    if type(value) is LazyArray:
        if value._is_partitioned:
            raise PartitionedError
        return value._bound(handles)
    if is_awkward(value):
        return layouts.parse_type(signature[0]), len(value), list(layouts.buffers(value.layout, name, needed, handles))
    return np.asarray(value) if isinstance(value, np.generic) else value


def behaviors_of(arguments: Iterable[Any]) -> list[Any]:
    """The distinct ones, which results carry on."""
    found = [
        each._behavior if type(each) is DeviceArray else each.behavior if is_awkward(each) else None
        for each in arguments
    ]
    return list({id(each): each for each in found if each is not None}.values())


def from_core(output: Any, behavior: Callable[[], Any], handles: Handles) -> Any:
    if type(output) is np.ndarray:
        return output[()] if output.ndim == 0 else output
    if type(output) is tuple:
        return layouts.to_awkward(output[0], output[1], behavior(), handles)
    if type(output) is not _core.Array:
        return output
    refuse_opaque(output.type)
    return DeviceArray(output, behavior())


def refuse_opaque(item: _core.Type) -> None:
    if item._form == "opaque":
        raise UnsupportedError(f"a GPU cannot hold {item}; pick the fields that are numbers")
    for content in item._contents:
        refuse_opaque(content)
