"""Parquet and Arrow IPC files, through pyarrow."""

from __future__ import annotations

import bisect
import itertools
import threading
from collections.abc import Iterator
from typing import Any

from tracefuse._awkward_layouts import item_type
from tracefuse._errors import UnsupportedError
from tracefuse._lazy.files import File, need
from tracefuse._lazy.tables import Column, Table, columns_that_tell_none

# A row group that is too large for one chunk is decoded in batches.
_BATCH_ROWS = 1 << 15
# With none, all of a column's compressed bytes would be held beside its numbers.
_BUFFER_BYTES = 1 << 20


def _is_sliced(array: Any) -> bool:
    array = getattr(array, "storage", array)
    if array.offset != 0:
        return True
    if hasattr(array, "field") and hasattr(array, "flatten"):
        return any(_is_sliced(array.field(position)) for position in range(array.type.num_fields))
    if hasattr(array, "dictionary"):
        return _is_sliced(array.dictionary)
    return hasattr(array, "values") and _is_sliced(array.values)


def _for_awkward(column: Any) -> Any:
    """Awkward takes no narrow dictionary indices, and misplaces the nulls of a slice that starts past row 0."""
    pa = need("pyarrow", "Arrow")
    if pa.types.is_dictionary(column.type) and column.type.index_type.bit_width < 32:
        column = column.cast(pa.dictionary(pa.int32(), column.type.value_type))
    chunks = getattr(column, "chunks", [column])
    if not any(map(_is_sliced, chunks)):
        return column
    joined = pa.concat_arrays(chunks)
    if pa.types.is_dictionary(joined.type):
        return pa.DictionaryArray.from_arrays(joined.indices, pa.concat_arrays([joined.dictionary]))
    return joined


def _table_for_awkward(table: Any) -> Any:
    for position, column in enumerate(table.columns):
        if (changed := _for_awkward(column)) is not column:
            table = table.set_column(position, table.schema.field(position).with_type(changed.type), changed)
    return table


def from_arrow(value: Any) -> Any:
    """An argument, with no copy. Plain numbers with no nulls are NumPy's, and all else is Awkward's."""
    pa = need("pyarrow", "Arrow")
    is_column = isinstance(value, pa.Array | pa.ChunkedArray)
    if not is_column and not isinstance(value, pa.RecordBatch | pa.Table):
        return value
    if is_column and value.null_count == 0 and (pa.types.is_integer(value.type) or pa.types.is_floating(value.type)):
        return value.to_numpy()
    ak = need("awkward", "an Arrow array with lists, fields or nulls")
    return ak.from_arrow(_for_awkward(value) if is_column else _table_for_awkward(value))


def to_layout(table: Any) -> Any:
    """As `ak.from_parquet` reads a table, with the types that Awkward noted in it when it wrote the file."""
    ak = need("awkward", "reading Arrow's tables")
    table = _table_for_awkward(table)
    if any(key.startswith(b"awkward") for key in table.schema.metadata or ()):
        table = need("awkward._connect.pyarrow", "this file").convert_native_arrow_table_to_awkward(table)
    return ak.from_arrow(table, highlevel=False)


def _empty_array(kind: Any) -> Any:
    """`nulls` crashes on a union of extension types, at any depth."""
    pa = need("pyarrow", "Arrow")
    if isinstance(kind, pa.BaseExtensionType):
        return pa.ExtensionArray.from_storage(kind, _empty_array(kind.storage_type))
    if kind.num_fields == 0:
        return pa.nulls(0, kind)
    children = [_empty_array(kind.field(position).type) for position in range(kind.num_fields)]
    return pa.Array.from_buffers(kind, 0, [None, *[pa.py_buffer(bytes(8))] * (kind.num_buffers - 1)], children=children)


def _empty_layout(schema: Any) -> Any:
    # `empty_table` would import pandas, which takes longer than most queries.
    pa = need("pyarrow", "Arrow")
    return to_layout(pa.Table.from_arrays([_empty_array(field.type) for field in schema], schema=schema))


class _Schema:
    """A column that Awkward cannot hold is opaque, and is refused only when it is read."""

    def __init__(self, arrow: Any) -> None:
        pa = need("pyarrow", "Arrow")
        self.arrow = usable = arrow
        self._refused: dict[str, str] = {}
        if not self._is_usable(arrow):
            for position, field in enumerate(arrow):
                if not self._is_usable(pa.schema([field])):
                    self._refused[field.name] = str(field.type)
                    usable = usable.set(position, pa.field(field.name, pa.binary(), nullable=False))
        self.item = item_type(_empty_layout(usable))

    @staticmethod
    def _is_usable(schema: Any) -> bool:
        try:
            _empty_layout(schema)
        except (TypeError, ValueError, KeyError, AssertionError, NotImplementedError, AttributeError):
            return False
        return True

    def to_read(self, file: File, columns: list[Column]) -> list[Column]:
        for name in self._refused.keys() & {column[0] for column in columns if column}:
            raise UnsupportedError(
                f"{file.path}: the column {name} is {self._refused[name]}, which Awkward cannot hold; pick other fields"
            )
        return columns if self.arrow.names == [""] else columns + columns_that_tell_none(self.item, columns)


def _leaves(kind: Any, column: Column) -> Iterator[Column]:
    """One for each of Parquet's columns."""
    pa = need("pyarrow", "reading Parquet")
    kind = getattr(kind, "storage_type", kind)
    if kind.num_fields == 0:
        yield column
    for position in range(kind.num_fields):
        field = kind.field(position)
        yield from _leaves(field.type, (*column, field.name) if pa.types.is_struct(kind) else column)


def _starts_with(leaf: Column, column: Column) -> bool:
    """Awkward stores an array that is not a table as a column with no name."""
    return column in (leaf[: len(column)], leaf[1 : len(column) + 1] if leaf[0] == "" else None)


class _Cursor:
    """A place inside a row group."""

    def __init__(self, file: Any, group: int, position: int, paths: list[str]) -> None:
        self.key = group, paths
        self.position = position
        self._batches = file.iter_batches(_BATCH_ROWS, [group], paths)
        self._rest: Any = None

    def take(self, first: int, end: int) -> list[Any]:
        taken = []
        while self.position < end:
            batch = self._rest or next(self._batches)
            count = min(len(batch), end - self.position)
            if self.position + count > first:
                taken.append(batch[max(first - self.position, 0) : count])
            self._rest, self.position = batch[count:], self.position + count
        return taken


class Parquet(Table):
    reads_pieces_at_once = True

    def __init__(self, path: str, like: Parquet | None = None) -> None:
        """Files of one schema have one type, so it is taken from the one that this is `like`."""
        self._file = File.at(path)
        self._forget()
        file = self._parquet_file()
        arrow = file.schema_arrow
        is_alike = like is not None and like._schema.arrow.equals(arrow, check_metadata=True)
        self._schema: _Schema = like._schema if like is not None and is_alike else _Schema(arrow)
        groups = [file.metadata.row_group(number) for number in range(file.num_row_groups)]
        super().__init__(self._schema.item, list(itertools.accumulate(group.num_rows for group in groups)))
        self._leaves = [leaf for field in arrow for leaf in _leaves(field.type, (field.name,))]
        self._paths = [file.schema.column(number).path for number in range(len(self._leaves))]
        self._bytes: dict[Column, float] = {}
        for group in groups[:1]:
            for number, leaf in enumerate(self._leaves):
                stored = group.column(number)
                width = 8 if stored.physical_type in ("INT64", "DOUBLE") else 4
                size = max(stored.num_values * width, stored.total_uncompressed_size) / max(group.num_rows, 1)
                self._bytes[leaf[1:] if leaf[0] == "" else leaf] = size

    def _forget(self) -> None:
        self._metadata: Any = None
        self._cursor: _Cursor | None = None
        self._lock = threading.Lock()

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in ("_metadata", "_cursor", "_lock")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._forget()

    def _parquet_file(self) -> Any:
        pq = need("pyarrow.parquet", "reading Parquet")
        try:
            file = pq.ParquetFile(
                self._file.checked_path(), metadata=self._metadata, buffer_size=_BUFFER_BYTES, pre_buffer=False
            )
        except need("pyarrow", "reading Parquet").ArrowInvalid as error:
            raise ValueError(f"{self._file.path}: {error}") from None
        self._metadata = file.metadata
        return file

    def bytes_per_row(self, column: Column) -> float:
        return self._bytes.get(column, 64)

    def read_rows(self, first: int, end: int, columns: list[Column]) -> Any:
        pa = need("pyarrow", "reading Parquet")
        columns = self._schema.to_read(self._file, columns)
        paths = [
            path
            for path, leaf in zip(self._paths, self._leaves, strict=True)
            if any(_starts_with(leaf, column) for column in columns)
        ]
        starts = [0, *self.piece_ends]
        groups = range(bisect.bisect_right(starts, first) - 1, bisect.bisect_left(starts, end))
        if (starts[groups[0]], starts[groups[-1] + 1]) == (first, end):
            return to_layout(self._parquet_file().read_row_groups(groups, paths))
        self._file.checked_path()  # the cursor may be from an earlier call
        with self._lock:
            cursor, self._cursor = self._cursor, None
        batches = []
        for group in groups:
            if cursor is None or cursor.key != (group, paths) or cursor.position > first:
                cursor = _Cursor(self._parquet_file(), group, starts[group], paths)
            batches += cursor.take(first, min(end, starts[group + 1]))
        self._cursor = None if end in starts else cursor
        return to_layout(pa.Table.from_batches(batches).replace_schema_metadata(self._schema.arrow.metadata))


class Ipc(Table):
    """Mapped, so that only the pages of the columns in use are read."""

    def __init__(self, path: str) -> None:
        self._file = File.at(path)
        self._schema = _Schema(self._reader().schema)
        lengths = [len(batch) for batch in self._batches([0] if self._schema.arrow.names else [])]
        super().__init__(self._schema.item, list(itertools.accumulate(lengths)))

    def _reader(self, fields: list[int] | None = None) -> Any:
        pa = need("pyarrow", "reading Arrow's files")
        mapped = pa.memory_map(self._file.checked_path())
        is_file = mapped.read_at(6, 0) == b"ARROW1"
        mapped.seek(0)
        try:
            return (pa.ipc.open_file if is_file else pa.ipc.open_stream)(
                mapped, options=pa.ipc.IpcReadOptions(included_fields=fields)
            )
        except pa.ArrowInvalid as error:
            raise ValueError(f"{self._file.path}: {error}") from None

    def _batches(self, fields: list[int], first: int = 0, end: int | None = None) -> Iterator[Any]:
        reader = self._reader(fields)
        if hasattr(reader, "get_batch"):
            return map(reader.get_batch, range(reader.num_record_batches)[first:end])
        return itertools.islice(reader, first, end)

    def read_rows(self, first: int, end: int, columns: list[Column]) -> Any:
        names = {column[0] for column in self._schema.to_read(self._file, columns) if column}
        fields = [number for number, name in enumerate(self._schema.arrow.names) if name in names or name == ""]
        starts = [0, *self.piece_ends]
        lowest = bisect.bisect_right(starts, first) - 1
        batches = list(self._batches(fields, lowest, bisect.bisect_left(starts, end)))
        table = need("pyarrow", "reading Arrow's files").Table.from_batches(batches)
        return to_layout(table[first - starts[lowest] : end - starts[lowest]])
