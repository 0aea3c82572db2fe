"""The lazy array that users hold."""

from __future__ import annotations

import functools
import importlib
import math
import operator
from collections.abc import Callable, Hashable, Iterator
from typing import Any, NoReturn, TypeAlias

import numpy as np

from tracefuse import _core
from tracefuse._awkward_layouts import has_opaque, to_awkward
from tracefuse._backend_scope import CURRENT
from tracefuse._device_array import DeviceArray
from tracefuse._errors import UnsupportedError
from tracefuse._handles import Handles
from tracefuse._lazy.sources import Sliceable, Source

# The name of a method of the C++ class, and its arguments.
Step: TypeAlias = tuple[str, tuple[Any, ...]]

# In the order of the C++ Indexing.
_NUMPY, _OUTER, _VECTORIZED = range(3)
_FARTHEST = 2**62


class LazyArray:
    """An array that is read only when, and only as far as, it is needed. Make one with `tracefuse.lazy`.

    Indexing it reads nothing. A compiled function that is given it reads what its results depend on.
    """

    __slots__ = ("__weakref__", "_handle", "_has_opaque", "_is_partitioned", "_source", "_steps")

    def __init__(self, source: Source, steps: tuple[Step, ...] = (), is_partitioned: bool = False) -> None:
        if not isinstance(source, Source):
            raise TypeError("make a LazyArray with tracefuse.lazy")
        self._source, self._steps, self._is_partitioned = source, steps, is_partitioned
        self._handle = self._replay(Handles())
        self._has_opaque = has_opaque(self._handle.type)

    @property
    def type(self) -> _core.Type:
        return self._handle.type

    @property
    def shape(self) -> tuple[int, ...]:
        """The leading regular dimensions."""
        return tuple(size or 0 for size in self.type._shape)

    @property
    def dtype(self) -> np.dtype[Any]:
        if self._is_awkward:
            raise AttributeError("dtype")  # Python goes on to __getattr__, since a field may have this name
        return np.dtype(self.type._dtype)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def device(self) -> str:
        return self.type.device

    @property
    def fields(self) -> list[str]:
        """The field names of its outermost records."""
        item = self.type
        while item._form in ("regular", "var", "option"):
            item = item._contents[0]
        return item._fields or [str(position) for position in range(len(item._contents))]

    @property
    def oindex(self) -> _Indexer:
        """`x.oindex[rows, columns]` takes each array of positions along its own axis."""
        return _Indexer(self, _OUTER)

    @property
    def vindex(self) -> _Indexer:
        """As `x[...]`, but the axes that arrays of positions make always come first."""
        return _Indexer(self, _VECTORIZED)

    @property
    def T(self) -> LazyArray:
        return self.transpose()

    def transpose(self, *axes: Any) -> LazyArray:
        order = axes[0] if len(axes) == 1 and not isinstance(axes[0], int | np.integer) else axes or None
        return self._then("transpose", None if order is None else list(map(operator.index, order)))

    def map(self, function: Callable[[Any], Any]) -> LazyArray:
        """Applies an elementwise function to a dense array. Keys pass beneath it, and it fuses into programs."""
        if self._is_awkward:
            raise TypeError(f"only a dense lazy array maps its numbers, not {self.type}")
        graph = importlib.import_module("tracefuse._trace").trace(function, f"n * {self.dtype.name}")
        return self._then("map_numbers", graph)

    def cached(self) -> LazyArray:
        """Keeps what its first use reads, all at once. What is indexed from it after that is served from memory."""
        if self._has_opaque:
            raise UnsupportedError(f"{self.type} cannot be cached; pick the fields that are numbers")
        return self._then("cached")

    def partitioned(self) -> LazyArray:
        """The same array, for Dask: a compiled function that is given it returns Dask's collections."""
        other = self._then()
        other._is_partitioned = True
        return other

    def __getitem__(self, key: Any) -> LazyArray:
        names = key if type(key) in (list, tuple) else [key]
        if not names or not all(isinstance(name, str) for name in names):
            return _Indexer(self, _NUMPY)[key]
        if type(key) is tuple:
            return functools.reduce(operator.getitem, key, self)
        if missing := [name for name in names if name not in self.fields]:
            raise IndexError(f"{self!r} has no field '{missing[0]}'")
        return self._then("pick_fields", list(key)) if type(key) is list else self._then("pick_field", key)

    def __getattr__(self, name: str) -> LazyArray:
        if name.startswith("_") or name not in self.fields:
            if name == "dtype":
                raise AttributeError(f"{self.type} has no one dtype")
            raise AttributeError(f"a lazy array has no attribute or field '{name}'; compute on it under jit")
        return self[name]

    def __setitem__(self, key: Any, value: Any) -> None:
        """Reads all of it, and writes into that copy. The source never changes."""
        if self._is_awkward:
            raise TypeError(f"{self.type} cannot be written")
        copy = np.array(self)
        copy[key] = value
        self._source, self._steps = Sliceable(copy), ()
        self._handle = self._replay(Handles())

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("a single number has no length")
        return self.shape[0]

    def __repr__(self) -> str:
        text = str(self.type)
        return f"<LazyArray {text if len(text) <= 200 else text[:197] + '...'}>"

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        return np.array(self._read(), dtype, copy=copy or None)

    def _refuse(self, *args: object) -> NoReturn:
        raise TypeError("a lazy array has no data yet; compute on it under jit, or read it with get_duck_array")

    def __iter__(self) -> Iterator[Any]:
        self._refuse()

    __bool__ = __eq__ = _refuse
    __hash__: Any = None

    def __reduce__(self) -> tuple[Any, ...]:
        return LazyArray, (self._source, self._steps, self._is_partitioned)

    @property
    def _is_awkward(self) -> bool:
        return self.type._kind is _core.Kind.awkward

    def _signature(self) -> Hashable:
        """What a trace assumes of it."""
        if self._is_awkward:
            return self.type._contents[0], len(self) == 1, self.device
        return self.type._dtype, tuple(size == 1 for size in self.shape), self.device

    def _bound(self, handles: Handles) -> _core.LazyArray:
        """For one call, whose results find their opaque items in `handles`."""
        return self._replay(handles) if self._has_opaque else self._handle

    def _read(self) -> Any:
        handles = Handles()
        read = self._bound(handles).read(CURRENT.get().context)
        if type(read) is tuple:
            return to_awkward(read[0], read[1], None, handles)
        return DeviceArray(read) if type(read) is _core.Array else read

    def _replay(self, handles: Handles) -> _core.LazyArray:
        handle = _core.LazyArray(self._source._open(handles))
        for step in self._steps:
            handle = _apply(handle, step)
        return handle

    def _then(self, name: str | None = None, *args: Any) -> LazyArray:
        other = object.__new__(LazyArray)
        other._source, other._is_partitioned = self._source, self._is_partitioned
        other._steps = self._steps if name is None else (*self._steps, (name, args))
        other._handle = self._handle if name is None else _apply(self._handle, (name, args))
        other._has_opaque = self._has_opaque and has_opaque(other._handle.type)
        return other


class _Indexer:
    def __init__(self, array: LazyArray, indexing: int) -> None:
        self._array, self._indexing = array, indexing

    def __getitem__(self, key: Any) -> LazyArray:
        return self._array._then("index", list(map(_own_key, key if type(key) is tuple else (key,))), self._indexing)


def _clamped(number: Any) -> int:
    return max(-_FARTHEST, min(operator.index(number), _FARTHEST))


def _own_key(item: Any) -> Any:
    """A copy, since the caller's array may change before it is used."""
    if item is None or item is ...:
        return item
    if type(item) is slice:
        return slice(*(each if each is None else _clamped(each) for each in (item.start, item.stop, item.step)))
    if isinstance(item, int | np.integer) and not isinstance(item, bool):
        return _clamped(item)
    array = np.array(item)
    if array.size == 0 and not isinstance(item, np.ndarray):
        return array.astype(np.int64)
    if array.dtype.kind not in "biu":
        raise IndexError(
            f"a lazy array takes integers, slices, None, ... and arrays of integers or booleans, not {item!r}"
        )
    return np.minimum(array, _FARTHEST) if array.dtype == np.uint64 else array


def _core_key(item: Any) -> Any:
    if type(item) is not slice:
        return item
    start, stop = (None if each is None else _core.Size(each) for each in (item.start, item.stop))
    return _core.Slice(start, stop, 1 if item.step is None else item.step)


def _apply(handle: _core.LazyArray, step: Step) -> _core.LazyArray:
    name, args = step
    if name == "index":
        return handle.index(list(map(_core_key, args[0])), args[1])
    if name == "on":
        return handle.on(_core.Device(args[0]))
    if name == "map_numbers":
        return handle.map_numbers(args[0]._handle)
    result: _core.LazyArray = getattr(handle, name)(*args)
    return result


class LazyRecords:
    """A structured array in a file, as a lazy array for each field."""

    __slots__ = ("_fields", "dtype", "shape")

    def __init__(self, dtype: np.dtype[Any], shape: tuple[int, ...], fields: dict[str, Any]) -> None:
        self.dtype, self.shape, self._fields = dtype, shape, fields

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def __len__(self) -> int:
        return self.shape[0]

    def __repr__(self) -> str:
        return f"<LazyRecords {self.shape} {self.dtype}>"

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, str):
            self._need(key)
            return self._fields[key]
        items = key if type(key) is tuple else (key,)
        # A field may have axes of its own, which the key does not reach.
        fields = {name: each[(*items, *[slice(None)] * (each.ndim - self.ndim))] for name, each in self._fields.items()}
        name, picked = next(iter(fields.items()))
        return LazyRecords(self.dtype, picked.shape[: picked.ndim - self._fields[name].ndim + self.ndim], fields)

    def _need(self, name: str) -> None:
        if name not in self._fields:
            raise UnsupportedError(f"the field {name} holds {self.dtype[name]}, not numbers")

    def _read(self) -> Any:
        records = np.zeros(self.shape, self.dtype)
        for name in self.dtype.names or ():
            self._need(name)
            records[name] = self._fields[name]._read()
        return records


def loaded(value: Any) -> Any:
    """With each lazy array read, through tuples, lists and dicts. One that holds none stays the same object."""
    kind = type(value)
    if kind is LazyArray or kind is LazyRecords:
        return value._read()
    if kind not in (tuple, list, dict):
        return value
    before = list(value.values() if kind is dict else value)
    after = list(map(loaded, before))
    if all(map(operator.is_, before, after)):
        return value
    return dict(zip(value, after, strict=True)) if kind is dict else kind(after)
