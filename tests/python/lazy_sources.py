"""Sources that show what is read of them."""

import numpy as np
import pytest

import tracefuse

SUPPORTS = ["basic", "outer_1vector", "outer", "vectorized"]


def outer(array, key):
    for axis, each in reversed(list(enumerate(key))):
        array = array[(*[slice(None)] * axis, each)]
    return array


class Watched(tracefuse.BackendArray):
    """Notes its reads, and takes only the keys that it declares."""

    def __init__(self, array, support="basic", chunks=None):
        self.array, self.shape, self.dtype = array, array.shape, array.dtype
        self.support, self.chunks = support, chunks
        self.keys, self.items = [], 0

    def read(self, key):
        assert len(key) == self.array.ndim
        arrays = [each for each in key if not isinstance(each, slice)]
        assert len(arrays) <= {"basic": 0, "outer_1vector": 1}.get(self.support, len(key))
        for each, size in zip(key, self.shape, strict=True):
            positions = np.arange(each.start, each.stop, each.step) if isinstance(each, slice) else each
            assert 0 <= positions.min() <= positions.max() < size
            assert self.support == "vectorized" or (np.diff(positions) > 0).all()
        read = np.array(self.array[key] if self.support == "vectorized" else outer(self.array, key))
        self.keys.append(key)
        self.items += read.size
        return read


def copy_with_only(columns, source, target):
    """A Parquet file in which the bytes of every other column are destroyed."""
    pq = pytest.importorskip("pyarrow.parquet")
    content, metadata = bytearray(source.read_bytes()), pq.read_metadata(source)
    for group in map(metadata.row_group, range(metadata.num_row_groups)):
        for column in map(group.column, range(group.num_columns)):
            if ".".join(column.path_in_schema.split(".")[::3]) not in columns:
                start = column.dictionary_page_offset or column.data_page_offset
                content[start : start + column.total_compressed_size] = b"\xff" * column.total_compressed_size
    target.write_bytes(content)
