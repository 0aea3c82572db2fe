"""Reading a lazy array, and writing one to a file."""

from __future__ import annotations

import os
from typing import Any

import numpy as np

from tracefuse import _core
from tracefuse._arguments import is_awkward, signature_of, to_core
from tracefuse._device_array import DeviceArray
from tracefuse._errors import UnsupportedError
from tracefuse._foreign import adopt
from tracefuse._handles import Handles
from tracefuse._lazy.array import LazyArray, LazyRecords
from tracefuse._transfers import to_host


def get_duck_array(array: Any) -> Any:
    """Reads a lazy array, as its source's own kind of array and on its device. Anything else stays as it is."""
    if type(array) is not LazyArray:
        return array._read() if type(array) is LazyRecords else array
    read, make = array._read(), array._source._make
    if make is None or (type(read) is DeviceArray) != array._source._gives_device_arrays:
        return read
    return make(read if type(read) is DeviceArray else np.require(read, read.dtype.newbyteorder("="), ["C", "A", "W"]))


def to_numpy(array: Any) -> Any:
    """A lazy array, or any other, as NumPy's. What is on a GPU is copied to the host."""
    array = adopt(array._read() if type(array) in (LazyArray, LazyRecords) else array)
    array = to_host(array) if type(array) is DeviceArray else array
    return array.to_numpy() if is_awkward(array) else np.asarray(array)


def save_npy(path: str | os.PathLike[str], array: Any) -> None:
    """Writes a dense array, and a lazy one a chunk at a time. A file is replaced only once the new one is complete."""
    if type(array) is LazyRecords:
        raise UnsupportedError(f"records of {array.dtype} are not written; save each field")
    array = adopt(array)
    if type(array) not in (LazyArray, DeviceArray) and not is_awkward(array):
        array = np.asanyarray(array)
    if is_awkward(array):
        raise TypeError(f"an .npy file holds a dense array, not {array.type}")
    _core.save_npy(
        path, array._handle if type(array) is LazyArray else to_core(array, signature_of(array), "", None, Handles())
    )
