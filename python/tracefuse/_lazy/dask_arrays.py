"""Dask's collections as sources. A task reads them from the blocks that it is given."""

from __future__ import annotations

import bisect
import copy
import functools
import itertools
import math
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from tracefuse._awkward_layouts import item_type
from tracefuse._lazy.array import LazyArray
from tracefuse._lazy.files import need
from tracefuse._lazy.sources import BackendArray, Key
from tracefuse._lazy.tables import Column, Table, columns_for, columns_that_tell_none, first_column

_READERS = ("from-awkward-", "from-delayed-", "from-parquet-", "from-uproot-")


class Blocked:
    """It pickles without the collection, whose graph Dask ships itself."""

    _collection: Any
    # Where each piece lies, and its data.
    _pieces: Sequence[tuple[Any, Any]] = ()

    def pieces_for(self, box: Key, parts: list[bool]) -> list[tuple[Any, Any]]:
        """Those that a region touches, with `Delayed` data."""
        raise NotImplementedError

    def with_pieces(self, pieces: Sequence[tuple[Any, Any]]) -> Self:
        given = copy.copy(self)
        given._pieces = pieces
        return given

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in ("_collection", "_delayed")}


def _touched(starts: Sequence[int], span: slice) -> range:
    return range(bisect.bisect_right(starts, span.start) - 1, bisect.bisect_left(starts, span.stop))


class DaskArray(Blocked, BackendArray):
    def __init__(self, array: Any) -> None:
        if any(map(math.isnan, array.shape)):
            raise ValueError("the sizes of a dask array's chunks are unknown; call its compute_chunk_sizes() first")
        self._collection = array
        self.shape, self.dtype, self.chunks = array.shape, array.dtype, array.chunks

    @functools.cached_property
    def _delayed(self) -> Any:
        # Dask's optimiser puts keys in place of blocks that have been persisted.
        return self._collection.to_delayed(optimize_graph=False)

    def pieces_for(self, box: Key, parts: list[bool]) -> list[tuple[Any, Any]]:
        starts = [[0, *itertools.accumulate(sizes)] for sizes in self._collection.chunks]
        return [
            ([(own[at], own[at + 1]) for own, at in zip(starts, block, strict=True)], self._delayed[block])
            for block in itertools.product(*map(_touched, starts, box))
        ]

    def read(self, key: Key) -> Any:
        wanted = [range(each.start, each.stop, each.step or 1) for each in key]
        shape = tuple(map(len, wanted))
        result = None
        for bounds, block in self._pieces:
            if np.shape(block) != (declared := tuple(end - start for start, end in bounds)):
                raise ValueError(
                    f"a block of a dask array has the shape {np.shape(block)}, and its chunks say {declared}"
                )
            if isinstance(block, np.ma.MaskedArray):
                return block
            spans, inside = [], []
            for positions, (start, end) in zip(wanted, bounds, strict=True):
                spans.append(slice(bisect.bisect_left(positions, start), bisect.bisect_left(positions, end)))
                own = positions[spans[-1]]
                inside.append(slice(own[0] - start, own[-1] - start + 1, own.step) if own else slice(0))
            part = block[tuple(inside)] if inside else block
            if np.shape(part) == shape or part.dtype != self.dtype:  # the reader names a wrong dtype
                return part
            result = np.empty(shape, self.dtype) if result is None else result
            result[tuple(spans)] = part
        return result


def _only(layout: Any, columns: list[Column]) -> Any:
    if () in columns or layout.is_numpy or layout.is_unknown:
        return layout
    if not layout.is_record:
        return layout.copy(content=_only(layout.content, columns))
    names = list(dict.fromkeys(column[0] for column in columns))
    contents = [_only(layout.content(name), [each[1:] for each in columns if each[0] == name]) for name in names]
    return layout.copy(contents=contents, fields=names)


def _project(array: Any, columns: list[Column]) -> Any:
    """dask-awkward sees which buffers this passes on, and reads no others."""
    return type(array)(_only(array.layout, columns))


def _partitions(array: Any, columns: list[Column]) -> Any:
    return array.map_partitions(functools.partial(_project, columns=columns)).to_delayed()


def _partition_ends(array: Any, item: str) -> list[int]:
    """dask-awkward keeps stale divisions through ops such as `drop_none`, and counts no rows in some tables."""
    if array.name.startswith(_READERS) and array.known_divisions and array.divisions[-1] > 0:
        return list(map(int, array.divisions[1:]))
    dask = need("dask", "dask-awkward")
    return list(itertools.accumulate(dask.compute(*map(dask.delayed(len), _partitions(array, [first_column(item)])))))


class DaskAwkward(Blocked, Table):
    def __init__(self, array: Any) -> None:
        item = item_type(array.form.length_zero_array())
        super().__init__(item, _partition_ends(array, item))
        self._collection = array
        self._delayed: dict[tuple[bool, ...], Any] = {}

    def pieces_for(self, box: Key, parts: list[bool]) -> list[tuple[Any, Any]]:
        if not any(parts):
            return []
        if tuple(parts) not in self._delayed:
            columns = columns_for(self.item, parts)
            columns += columns_that_tell_none(self.item, columns)
            self._delayed[tuple(parts)] = _partitions(self._collection, columns)
        starts, pieces = [0, *self.piece_ends], self._delayed[tuple(parts)]
        return [((starts[number], starts[number + 1]), pieces[number]) for number in _touched(starts, box[0])]

    def read_rows(self, first: int, end: int, columns: list[Column]) -> Any:
        found = []
        for (start, stop), piece in self._pieces:
            if len(piece) != stop - start:
                raise ValueError(
                    f"a partition of a dask-awkward array has {len(piece)} rows, and its divisions say {stop - start}"
                )
            if start < end:
                found.append(piece[max(first - start, 0) : end - start])
        return (found[0] if len(found) == 1 else need("awkward", "dask-awkward").concatenate(found)).layout


def as_lazy(collection: Any) -> Any:
    """Anything but an array of Dask stays as it is."""
    if type(collection).__name__ != "Array":
        return collection
    return LazyArray(DaskArray(collection) if hasattr(collection, "chunks") else DaskAwkward(collection), (), True)
