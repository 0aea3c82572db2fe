"""`tracefuse.lazy`: which source a path or an object is."""

from __future__ import annotations

import ast
import errno
import glob
import os
import pathlib
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from tracefuse import _core
from tracefuse._arguments import is_awkward
from tracefuse._dtypes import DTYPE_NAMES
from tracefuse._errors import UnsupportedError
from tracefuse._lazy import grids
from tracefuse._lazy.array import LazyArray, LazyRecords
from tracefuse._lazy.arrow import Ipc, Parquet
from tracefuse._lazy.files import File
from tracefuse._lazy.packing import packing_of, unpacked
from tracefuse._lazy.root import Root
from tracefuse._lazy.sources import Concatenated, Npy, Sliceable, Source

_MAGIC = {
    b"\x93NUMPY": "npy",
    b"PK": "npz",
    b"PAR1": "parquet",
    b"ARROW1": "ipc",
    b"\xff\xff\xff\xff": "ipc",
    b"root": "root",
    b"CDF": "netcdf",
    b"\x89HDF": "hdf5",
}
# For a file that starts with none of those, so that its own library says what is wrong.
_SUFFIXES = {".npy": "npy", ".npz": "npz", ".parquet": "parquet", ".h5": "hdf5", ".hdf5": "hdf5", ".mat": "hdf5"}
_NETCDF_SUFFIXES = (".nc", ".nc4", ".cdf", ".netcdf")
_BY_PACKAGE: dict[str, Callable[[Any], Source]] = {
    "zarr": grids.Zarr,
    # A view from `astype` has no attributes or file.
    "h5py": lambda array: grids.Hdf5(array) if hasattr(array, "attrs") else Sliceable(array),
    "netCDF4": grids.Netcdf,
    "uproot": Root,
    "xarray": lambda array: grids.XarrayVariable(getattr(array, "variable", array)),
}


class _Options(NamedTuple):
    device: str | None
    chunk_bytes: int | None
    unpack: bool | None

    def array_of(self, sources: Sequence[Any], names: Sequence[str] = ("",)) -> LazyArray:
        array = LazyArray(sources[0] if len(sources) == 1 else Concatenated(sources, names))
        if self.unpack and not hasattr(sources[0], "attributes"):
            raise ValueError("only a variable of netCDF, HDF5 or Zarr has attributes that say how to unpack it")
        if getattr(sources[0], "is_packed_by_default", False) if self.unpack is None else self.unpack:
            packings = [packing_of(each.dtype, each.attributes) for each in sources]
            if other := [name for name, each in zip(names, packings, strict=True) if each != packings[0]]:
                raise UnsupportedError(f"{other[0]} is packed otherwise than {names[0]}; open them one by one")
            array = unpacked(array, packings[0])
        return self.applied_to(array)

    def applied_to(self, array: LazyArray) -> LazyArray:
        if self.device is not None:
            array = array._then("on", self.device)
        return array if self.chunk_bytes is None else array._then("in_chunks_of", int(self.chunk_bytes))


def lazy(
    source: Any,
    name: str | None = None,
    *,
    device: str | None = None,
    chunk_bytes: int | None = None,
    unpack: bool | None = None,
) -> Any:
    """A `LazyArray` over a file or a sliceable array. Only metadata is read.

    A path may be a glob, a list of files or a folder of Parquet files, which are joined along the first axis. `name`
    picks an array of an archive, a variable or a tree; a file of several arrays otherwise gives a dict of them.
    `device` reads it to a GPU. Compiled functions stream it `chunk_bytes` at a time. `unpack` applies a variable's
    scale, offset and fill value, by default for netCDF alone.
    """
    options = _Options(device, chunk_bytes, unpack)
    if isinstance(source, str | os.PathLike) or (isinstance(source, list | tuple) and source):
        paths = [path for each in (source if isinstance(source, list | tuple) else [source]) for path in _files(each)]
        return _open_files(paths, name, options)
    if name is not None:
        raise TypeError(f"a name picks an array of a file, and this is a {type(source).__name__}")
    if type(source) is LazyArray and not unpack:
        return options.applied_to(source)
    return options.array_of([_source_of(source)])


def _source_of(source: Any) -> Source:
    package = type(source).__module__.partition(".")[0]
    if isinstance(source, Source):
        return source
    if (package in ("dask", "dask_awkward", "pyarrow") and hasattr(source, "__len__")) or is_awkward(source):
        raise TypeError(f"pass this {type(source).__name__} to a compiled function as it is")
    is_sliceable = all(hasattr(source, each) for each in ("shape", "dtype", "__getitem__"))
    if not is_sliceable and not (package == "uproot" and hasattr(source, "arrays")):
        raise TypeError(f"lazy takes a path, or an object with shape, dtype and slicing, not a {type(source).__name__}")
    return _BY_PACKAGE.get(package, Sliceable)(source)


def _files(given: Any) -> list[str]:
    if not isinstance(given, str | os.PathLike):
        raise TypeError(f"lazy takes a list of paths, not one of {type(given).__name__}")
    path = os.path.expanduser(given)
    if "://" in path and not os.path.exists(path):
        raise UnsupportedError(
            f"{path}: only local paths are opened; open it with its own library, and pass that object"
        )
    if not os.path.exists(path):
        if not (matches := sorted(glob.glob(path, recursive=True))):
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), path)
        return matches
    if not os.path.isdir(path) or _is_zarr(path):
        return [path]
    found = [
        str(each)
        for each in pathlib.Path(path).rglob("*")
        if each.suffix.lower() in (".parquet", ".parq", ".pq")
        and each.is_file()
        and not any(part.startswith((".", "_")) for part in each.relative_to(path).parts)
    ]
    if not found:
        raise ValueError(f"{path}: the folder is not a Zarr store, and has no Parquet files")
    return sorted(found)


def _is_zarr(path: str) -> bool:
    return any(os.path.exists(os.path.join(path, each)) for each in grids.ZARR_MARKS)


def _format_of(path: str) -> str:
    if _is_zarr(path):
        return "zarr"
    with open(path, "rb") as file:
        start = file.read(8)
    suffix = os.path.splitext(path)[1].lower()
    found = next((name for magic, name in _MAGIC.items() if start.startswith(magic)), _SUFFIXES.get(suffix))
    if found is None:
        raise ValueError(f"{path}: it is not a file of NumPy, Parquet, Arrow, ROOT, netCDF or HDF5")
    return "netcdf" if found == "hdf5" and (suffix in _NETCDF_SUFFIXES or grids.is_netcdf4(path)) else found


def _open_files(paths: list[str], name: str | None, options: _Options) -> Any:
    kind = _format_of(paths[0])
    if other := [path for path in paths[1:] if _format_of(path) != kind]:
        raise ValueError(f"{other[0]} is not of the same format as {paths[0]}")
    if name is not None and kind in ("npy", "parquet", "ipc"):
        raise ValueError(f"{paths[0]} holds one array, so it takes no name; index the lazy array with a field's")
    if kind == "parquet":
        first = Parquet(paths[0])
        return options.array_of([first, *(Parquet(path, first) for path in paths[1:])], paths)
    if kind in ("ipc", "root"):
        return options.array_of([Ipc(path) if kind == "ipc" else Root(path, name) for path in paths], paths)
    if kind == "npy" or (kind == "npz" and name is not None):
        return _open_npy(paths, name, options)
    if kind == "npz":
        return _each_array(paths[0], _core.npz_members(paths[0]), lambda member: _open_npy(paths, member, options))
    containers = [grids.Container(path, kind) for path in paths]

    def variable(own: str) -> LazyArray:
        return options.array_of([grids.Stored(each, own) for each in containers], paths)

    if name is not None or "" in containers[0].variables:
        return variable((name or "").lstrip("/"))
    if len(paths) > 1:
        # Their coordinates, for one, are the same in each file and must not be joined.
        raise ValueError(f"name the variable to join across the files: {', '.join(containers[0].numeric_names())}")
    return _each_array(paths[0], containers[0].numeric_names(), variable)


def _each_array(path: str, names: list[str], open_one: Callable[[str], Any]) -> dict[str, Any]:
    """Those that hold numbers. Asking for another by name says why not."""
    arrays, refusals = {}, []
    for name in names:
        try:
            arrays[name] = open_one(name)
        except UnsupportedError as refusal:
            refusals.append(refusal)
    if not arrays:
        raise refusals[0] if refusals else ValueError(f"{path}: it holds no array of numbers")
    return arrays


def _open_npy(paths: list[str], member: str | None, options: _Options) -> Any:
    def open_field(dtype: np.dtype[Any] | None, field: tuple[str, ...]) -> Any:
        if dtype is None or dtype.names is None:
            return options.array_of([Npy(File.at(path), member, field) for path in paths], paths)
        usable = [name for name in dtype.names if dtype[name].base in DTYPE_NAMES or dtype[name].base.names]
        if not usable:
            raise UnsupportedError(f"{paths[0]}: it holds records of {dtype}, with no numbers")
        fields = {name: open_field(dtype[name].base, (*field, name)) for name in usable}
        shape = fields[usable[0]].shape
        return LazyRecords(dtype, shape[: len(shape) - dtype[usable[0]].ndim], fields)

    header = _core.structured_npy_header(paths[0], member)
    if header is None:
        return open_field(None, ())
    # Only the dtype is read here. Python 2 wrote sizes as `2L`, which is no longer a literal.
    description = ast.literal_eval(header[header.index("[") : header.rindex("]") + 1])
    return open_field(np.lib.format.descr_to_dtype(description), ())
