"""xarray's DataArray and Dataset. Their numbers are arrays of the program, and all else is fixed in its trace.

The function is traced on xarray's own objects around tracers, so xarray's rules for dimensions, alignment and
attributes apply unchanged.
"""

from __future__ import annotations

import ast
import copy
import hashlib
import importlib
import pickle
import sys
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from tracefuse._dtypes import DTYPE_NAMES
from tracefuse._errors import unsupported
from tracefuse._items import map_items
from tracefuse._lazy.array import LazyArray
from tracefuse._lazy.grids import XarrayVariable

# The key of a DataArray's own numbers.
_DATA = "values"
_MOST_BYTES_IN_TEXT = 1 << 20
_LITERALS = (bool, int, str, bytes, type(None))


def is_labelled(value: object) -> bool:
    xr = sys.modules.get("xarray")
    return xr is not None and issubclass(type(value), xr.DataArray | xr.Dataset)


def _encode(value: Any) -> tuple[Any, ...]:
    """As a literal that can be hashed, and is equal only for equal values."""
    kind = type(value)
    if kind in _LITERALS:
        return "literal", kind.__name__, value
    if _is_tracer(value) or (is_labelled(value) and any(map(_is_tracer, take_apart(value)[1].values()))):
        raise unsupported("a traced value among xarray's attributes", "make it a coordinate, or set it afterwards")
    if isinstance(value, np.ndarray | np.generic) and value.dtype.kind not in "OTV":
        if value.nbytes > _MOST_BYTES_IN_TEXT:
            return "other", f"an array of {value.dtype} with the shape {value.shape}", _digest(value.tobytes())
        return "array" if isinstance(value, np.ndarray) else "scalar", value.dtype.str, value.shape, value.tobytes()
    if isinstance(value, np.ndarray):
        return "objects", value.shape, _encode(value.ravel().tolist())
    if kind is float:
        return "float", value.hex()
    if kind is dict:
        return "dict", _encode(list(value.items()))
    if kind in (list, tuple):
        return kind.__name__, *map(_encode, value)
    try:
        return "other", f"a {kind.__name__}", _digest(pickle.dumps(value))
    except (pickle.PicklingError, TypeError, AttributeError):
        return "other", f"a {kind.__name__}", id(value)


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def _decode(code: tuple[Any, ...]) -> Any:
    tag, *rest = code
    if tag == "literal":
        return rest[1]
    if tag in ("array", "scalar"):
        array = np.ndarray(rest[1], rest[0], bytearray(rest[2]))
        return array if tag == "array" else array[()]
    if tag == "objects":
        return np.fromiter(_decode(rest[1]), object).reshape(rest[0])
    if tag == "float":
        return float.fromhex(rest[0])
    if tag == "dict":
        return dict(_decode(rest[0]))
    if tag in ("list", "tuple"):
        return (list if tag == "list" else tuple)(map(_decode, rest))
    raise ValueError(f"the program returns {rest[0]} among xarray's labels, which cannot be restored from IR text")


class Labels:
    """All of an object but the data that a program takes or gives."""

    def __init__(self, form: dict[str, Any], coordinates: Any = None) -> None:
        self._form = form
        # A Dataset of those that are fixed, which keeps their indexes.
        self._coordinates = coordinates
        self._code = _encode(form)
        self._hash = hash(self._code)

    def __eq__(self, other: object) -> bool:
        return type(other) is Labels and other._code == self._code

    def __hash__(self) -> int:
        return self._hash

    def __repr__(self) -> str:
        return repr(self._code)

    @staticmethod
    def parse(text: str) -> Labels:
        return Labels(_decode(ast.literal_eval(text)))

    def around(self, data: dict[str, Any]) -> Any:
        xr, form = importlib.import_module("xarray"), copy.deepcopy(self._form)
        variables: dict[Any, Any] = {}
        coordinates: dict[Any, Any] = {}
        for name, is_coordinate, dims, _, attrs, fixed in form["variables"]:
            key = _key(name, is_coordinate)
            variable = xr.Variable(dims, _as_array(data[key]) if key in data else fixed, attrs)
            (coordinates if is_coordinate else variables)[name] = variable
        if self._coordinates is not None:
            computed = {name: each for name, each in coordinates.items() if name not in self._coordinates}
            coordinates = self._coordinates.copy(deep=True).load().coords.assign(computed)
        if form["is_dataset"]:
            return xr.Dataset(variables, coordinates, form["attrs"])
        return xr.DataArray(variables[_DATA], coordinates, name=form["name"], attrs=form["attrs"])


def _key(name: object, is_coordinate: bool) -> str:
    return f"coords.{name}" if is_coordinate else str(name)


def _is_tracer(data: object) -> bool:
    return hasattr(type(data), "_trace")


def _with_values(label: Any) -> Any:
    """Guards the numbers in it that need no array data."""

    def value(each: Any) -> Any:
        is_known = _is_tracer(each) and each._is_scalar and each._trace.can_tell(each)
        return each._trace.concrete(each) if is_known else each

    return map_items(label, value)


def _as_array(data: Any) -> Any:
    if _is_tracer(data):
        data._is_scalar = False
    return np.asarray(data) if type(data) in (bool, int, float, complex) else data


def _data_of(variable: Any) -> Any:
    is_unread = type(variable._data).__module__.startswith("xarray") and not variable._in_memory
    return LazyArray(XarrayVariable(variable)) if is_unread else variable.data


def take_apart(value: Any) -> tuple[Labels, dict[str, Any]]:
    """Its labels, and its data by key. Coordinates are labels unless the function has computed them."""
    is_dataset = hasattr(type(value), "data_vars")
    own = {name: each.variable for name, each in value.data_vars.items()} if is_dataset else {_DATA: value.variable}
    data, described, computed = {}, [], []
    for is_coordinate, variables in ((False, own), (True, value.coords.variables)):
        for name, variable in variables.items():
            is_data = _is_tracer(variable._data) or (not is_coordinate and variable.dtype in DTYPE_NAMES)
            if is_data:
                data[_key(name, is_coordinate)] = _data_of(variable)
                computed += [name] * is_coordinate
            attrs = dict(variable.attrs) if is_coordinate else _with_values(dict(variable.attrs)) if is_dataset else {}
            shape = tuple(map(_size, variable.shape))
            described.append((name, is_coordinate, variable.dims, shape, attrs, None if is_data else variable.values))
    form = {
        "is_dataset": is_dataset,
        "name": None if is_dataset else _with_values(value.name),
        "attrs": _with_values(dict(value.attrs)),
        "variables": described,
        "indexes": list(_unusual_indexes(value)),
    }
    return Labels(form, value.coords.to_dataset().drop_vars(computed)), data


class _Index(NamedTuple):
    """What NumPy's values of a coordinate do not tell, such as a time zone."""

    name: Any
    description: Any


def _unusual_indexes(value: Any) -> Iterator[_Index]:
    plain = sys.modules["xarray"].indexes.PandasIndex
    for name, variable in value.coords.variables.items():
        index = value.xindexes.get(name)
        is_usual = type(index) is plain if variable.dims == (name,) else index is None
        if not is_usual or not isinstance(variable.dtype, np.dtype):
            yield _Index(name, (variable.dtype, type(index) if isinstance(index, plain) else index))


def _size(size: Any) -> int | None:
    return size if isinstance(size, int) and not _is_tracer(size) else None


def state_of(value: Any) -> object:
    """Equal as long as it has the same labels, and the same arrays inside."""
    labels, data = take_apart(value)
    return labels, [id(each) for each in data.values() if type(each) is not LazyArray]
