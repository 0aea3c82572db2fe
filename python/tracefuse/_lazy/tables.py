"""Sources of Awkward's kind, which read some columns of a range of rows."""

from __future__ import annotations

import abc
import functools
import itertools
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from tracefuse import _core
from tracefuse._awkward_layouts import item_type, parse_type, present
from tracefuse._handles import Handles
from tracefuse._lazy.files import need
from tracefuse._lazy.sources import Source

# The field names that lead to a column.
Column: TypeAlias = tuple[str, ...]


class Table(Source):
    # Whether several threads may each read whole pieces.
    reads_pieces_at_once = False

    def __init__(self, item: str, piece_ends: Sequence[int]) -> None:
        self.item = item
        self.piece_ends = list(piece_ends)

    @abc.abstractmethod
    def read_rows(self, first: int, end: int, columns: list[Column]) -> Any:
        """A layout with at least these columns. Its options may differ from the type's where no item is None."""

    def bytes_per_row(self, column: Column) -> float | None:
        return None

    def _open(self, handles: Handles) -> _core.Source:
        array_type = parse_type(f"awkward {self.piece_ends[-1] if self.piece_ends else 0} * {self.item}")
        sizes = [self.bytes_per_row(column) if is_leaf else 8.0 for column, is_leaf in _parts_of(self.item)]
        known = [] if None in sizes else sizes
        return _core.python_source(
            functools.partial(self._serve, handles), array_type, 0, [self.piece_ends], known, self.reads_pieces_at_once
        )

    def _serve(self, handles: Handles, key: tuple[slice], has_points: bool, parts: list[bool]) -> object:
        item, rows = parse_type(self.item), key[0]
        if rows.start == rows.stop:
            return item, 0, list(empty_buffers(item))
        length, buffers = self._read_parts(rows, parts)
        for position, each in enumerate(buffers):
            if type(each) is _Opaque:
                again = functools.partial(self._read_opaque, rows, list(parts), position)
                buffers[position] = handles.of(each.layout, each.description, again)
        return item, length, buffers

    def _read_parts(self, rows: slice, parts: list[bool]) -> tuple[int, list[Any]]:
        layout = self.read_rows(rows.start, rows.stop, columns_for(self.item, parts))
        return layout.length, list(_Buffers().of(parse_type(self.item), layout, parts))

    def _read_opaque(self, rows: slice, parts: list[bool], position: int) -> Any:
        return self._read_parts(rows, parts)[1][position].layout


def item_of_form(form: Any) -> str:
    return item_type(form.length_zero_array())


def fields_of(record: _core.Type) -> Iterator[tuple[str, _core.Type]]:
    contents = record._contents
    return zip(record._fields or map(str, range(len(contents))), contents, strict=True)


def _walk(item: _core.Type, column: Column) -> Iterator[tuple[Column, bool]]:
    if item._form == "record":
        for name, content in fields_of(item):
            yield from _walk(content, (*column, name))
        return
    if item._form != "regular":
        yield column, not item._contents
    for content in item._contents:
        yield from _walk(content, column)


@functools.lru_cache(256)
def _parts_of(item: str) -> list[tuple[Column, bool]]:
    """For each buffer: its column, and whether it holds items, and not offsets or a mask."""
    return list(_walk(parse_type(item), ()))


def first_column(item: str, outer: Column = ()) -> Column:
    """Of those inside `outer`."""
    return next((each for each, is_leaf in _parts_of(item) if is_leaf and each[: len(outer)] == outer), outer)


def columns_for(item: str, parts: list[bool]) -> list[Column]:
    """Lists and options are stored with their items, so they need some column that is inside them."""
    wanted = [each for each, is_wanted in zip(_parts_of(item), parts, strict=True) if is_wanted]
    columns = [column for column, is_leaf in wanted if is_leaf]
    for outer, is_leaf in reversed(wanted):
        if not is_leaf and not any(column[: len(outer)] == outer for column in columns):
            columns.append(first_column(item, outer))
    return columns


def columns_that_tell_none(item: str, read: list[Column]) -> list[Column]:
    """Those to read besides. In Arrow, a row of a table is None where all fields are, or one that has no option is."""
    row = parse_type(item)
    if row._form != "option" or row._contents[0]._form != "record":
        return []
    fields, have = dict(fields_of(row._contents[0])), {column[0] for column in read if column}
    never_none = [name for name, content in fields.items() if content._form not in ("option", "opaque")]
    if have.intersection(never_none):
        return []
    return [first_column(item, (name,)) for name in never_none[:1] or fields if name not in have]


def empty_buffers(item: _core.Type) -> Iterator[NDArray[Any]]:
    """Those of an array with no items."""
    if item._form == "var":
        yield np.zeros(1, np.int64)
    elif item._form not in ("regular", "record"):
        yield np.zeros(0, {"option": "bool", "opaque": "int64"}.get(item._form) or item._dtype)
    for content in item._contents:
        yield from empty_buffers(content)


def _beneath_option(layout: Any) -> Any:
    """With an item for each None too."""
    if layout.content.is_unknown:
        return need("awkward", "a table").contents.NumpyArray(np.zeros(layout.length))
    return (layout.to_ByteMaskedArray(True) if layout.is_indexed else layout).content[: layout.length]


def _is_alike(item: _core.Type, layout: Any) -> bool:
    """At the outermost level, and but for the size of regular lists."""
    if item._form == "number":
        return bool(
            layout.is_unknown or (layout.is_numpy and not layout.inner_shape and layout.dtype.name == item._dtype)
        )
    return bool(
        layout.is_record if item._form == "record" else layout.is_list or (layout.is_numpy and layout.inner_shape)
    )


def _unlike(item: _core.Type, layout: Any) -> ValueError:
    return ValueError(f"a part of a source has a column of {layout.form.type}, where its type says {item}")


class _Opaque(NamedTuple):
    layout: Any
    description: str


_Part: TypeAlias = NDArray[Any] | _Opaque | None


class _Buffers:
    """The wanted buffers of a type, from a layout of any form that holds them."""

    def __init__(self, is_masked: bool = False) -> None:
        # Beneath a None, a file may hold None where the type has no option.
        self._is_masked = is_masked

    def of(self, item: _core.Type, layout: Any, parts: list[bool]) -> Iterator[_Part]:
        if not any(parts):
            yield from [None] * len(parts)
            return
        form, mask = item._form, None
        # The type of a categorical column includes its option.
        if layout.is_option and layout.parameter("__array__") is None:
            is_wanted = parts[0] if form == "option" else not self._is_masked
            mask = present(layout) if is_wanted and type(layout).__name__ != "UnmaskedArray" else None
            layout = _beneath_option(layout)
        if form == "option":
            yield np.ones(layout.length, bool) if mask is None and parts[0] else mask
            yield from _Buffers(is_masked=True).of(item._contents[0], layout, parts[1:])
        elif mask is not None and not mask.all():
            raise ValueError(f"a source has None in a column of {item}, which cannot hold it")
        elif form == "opaque":
            yield _Opaque(layout, item._name)
        else:
            yield from self._of_direct(item, layout.project() if layout.is_indexed else layout, parts)

    def _of_direct(self, item: _core.Type, layout: Any, parts: list[bool]) -> Iterator[_Part]:
        if not _is_alike(item, layout):
            raise _unlike(item, layout)
        if item._form == "number":
            yield np.zeros(0, item._dtype) if layout.is_unknown else np.asarray(layout.data)
        elif item._form == "regular":
            regular = layout.to_RegularArray()
            if layout.length > 0 and regular.size != item._size:
                raise _unlike(item, layout)
            yield from self.of(item._contents[0], regular.content, parts)
        elif item._form == "var":
            lists = layout if type(layout).__name__ == "ListOffsetArray" else layout.to_ListOffsetArray64()
            yield np.asarray(lists.offsets.data) if parts[0] else None
            yield from self.of(item._contents[0], lists.content, parts[1:])
        else:
            # The slots of a tuple that were read are numbered anew.
            slots = itertools.count() if layout.is_tuple and len(layout.contents) < len(item._contents) else None
            start = 0
            for name, content in fields_of(item):
                own = parts[start : (start := start + content._parts)]
                yield from self.of(content, layout.content(next(slots) if slots else name) if any(own) else None, own)
