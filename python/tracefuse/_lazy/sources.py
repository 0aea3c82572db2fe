"""What lazy arrays read from."""

from __future__ import annotations

import abc
import itertools
import operator
from collections.abc import Callable, Sequence
from typing import Any, Literal, TypeAlias, get_args

import numpy as np

from tracefuse import _core
from tracefuse._callers import maker_for
from tracefuse._device_array import DeviceArray
from tracefuse._dtypes import DTYPE_NAMES, USE_A_NUMBER, dense_type
from tracefuse._errors import UnsupportedError
from tracefuse._foreign import adopt
from tracefuse._handles import Handles
from tracefuse._lazy.files import File

Support: TypeAlias = Literal["basic", "outer_1vector", "outer", "vectorized"]
Key: TypeAlias = tuple[Any, ...]


class Source(abc.ABC):
    """It pickles as the way to open it."""

    # Makes the source's own kind of array from ours. Only a read shows what that is.
    _make: Callable[[Any], Any] | None = None
    _gives_device_arrays = False

    @abc.abstractmethod
    def _open(self, handles: Handles) -> _core.Source:
        """What cannot be computed on is numbered in `handles`."""


class BackendArray(Source):
    """The base class of a dense source. Give it `shape`, `dtype` and `read`, and pass it to `tracefuse.lazy`."""

    shape: tuple[int, ...]
    dtype: Any
    support: Support = "basic"
    """The keys that `read` takes: slices only; also one array of positions; one for each axis; or NumPy's."""
    device: str = "host"
    """Where `read` gives its arrays, if that is known before the first."""
    chunks: Sequence[int | Sequence[int]] | None = None
    """For each axis, the size of its stored pieces or that of each one. Streams are cut between them."""

    @abc.abstractmethod
    def read(self, key: Key) -> Any:
        """The items at a key with an entry for each axis, as NumPy's array or any that `jit` takes.

        Slices go forward, and arrays of positions ascend, each along its own axis. For a "vectorized" source the key
        means what it does to NumPy instead. One call of a program reads on any thread, but on one at a time.
        What it gives may still be in use during the next read.
        """

    def _open(self, handles: Handles) -> _core.Source:
        if self.support not in get_args(Support):
            raise ValueError(f"a source's support is one of {', '.join(get_args(Support))}, not {self.support!r}")
        if np.dtype(self.dtype) not in DTYPE_NAMES:
            raise UnsupportedError(f"a source has the dtype {self.dtype}; {USE_A_NUMBER}")
        shape = tuple(map(operator.index, self.shape))
        ends = [_piece_ends(pieces, size) for pieces, size in zip(self.chunks or (), shape, strict=False)]
        array_type = dense_type(shape, self.dtype, self.device)
        return _core.python_source(self._serve, array_type, get_args(Support).index(self.support), ends, [], False)

    def _serve(self, key: Key, has_points: bool, parts: list[bool]) -> object:
        if self.support == "vectorized":
            key = _as_numpy_key(key, has_points)
        read = self.read(key)
        if isinstance(read, np.ma.MaskedArray):
            raise UnsupportedError("a source gave a masked array, whose mask would be lost; fill it in first")
        view = adopt(read)
        if view is not read:
            self._make, self._gives_device_arrays = maker_for(read), type(view) is DeviceArray
        if type(view) is DeviceArray:
            view._follow_producer()
            return view._handle
        if (array := np.asarray(view)).dtype not in DTYPE_NAMES:
            raise TypeError(f"a source of {self.dtype} gave a {type(read).__name__} of {array.dtype}")
        return array


def _piece_ends(pieces: int | Sequence[int], size: int) -> list[int]:
    if isinstance(pieces, int | np.integer):
        return [*range(pieces, size, pieces), size] if 0 < pieces < size else []
    return list(itertools.accumulate(pieces))


def _as_numpy_key(key: Key, has_points: bool) -> Key:
    """Arrays that broadcast to the shape which C++ expects."""
    if sum(type(each) is not slice for each in key) < 2:
        return key
    numbers = iter(range(has_points, len(key) + 1))
    axes = [0 if has_points and type(each) is not slice else next(numbers) for each in key]
    positions = [np.arange(each.start, each.stop, each.step) if type(each) is slice else each for each in key]
    return tuple(each.reshape(-1, *[1] * (max(axes) - axis)) for each, axis in zip(positions, axes, strict=True))


class Sliceable(BackendArray):
    """Any object with `shape`, `dtype` and slicing."""

    def __init__(self, array: Any, support: Support = "basic") -> None:
        self._array = array
        self.shape, self.dtype, self.support = array.shape, array.dtype, support
        if not isinstance(self.dtype, np.dtype):
            # PyTorch's dtypes are its own, with NumPy's names.
            self.dtype = np.dtype(self.dtype if isinstance(self.dtype, type) else str(self.dtype).rpartition(".")[2])
        chunks = getattr(array, "chunks", None)
        self.chunks = chunks if isinstance(chunks, tuple) else None

    def read(self, key: Key) -> Any:
        return self._array[key[0] if len(key) == 1 else key]


class Npy(Source):
    def __init__(self, file: File, member: str | None, field: tuple[str, ...] = ()) -> None:
        self._location = file, member, field
        self._source = _core.npy_source(file.checked_path(), member, field)

    def _open(self, handles: Handles) -> _core.Source:
        return self._source

    def __reduce__(self) -> tuple[Any, ...]:
        return Npy, self._location


class Concatenated(Source):
    """Files, one after another along the first axis."""

    def __init__(self, sources: Sequence[Source], names: Sequence[str]) -> None:
        self._sources = sources
        types = [_core.LazyArray(each._open(Handles())).type for each in sources]
        for name, own in zip(names, types, strict=True):
            if not own._shape:
                raise TypeError(f"{name} holds a single number, which has no axis to be joined along")
            if own._contents != types[0]._contents:
                raise TypeError(f"{name} holds {own}, which cannot follow the {types[0]} of {names[0]}")

    def _open(self, handles: Handles) -> _core.Source:
        return _core.concatenate_sources([each._open(handles) for each in self._sources])
