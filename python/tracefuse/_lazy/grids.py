"""Variables of Zarr, HDF5, netCDF and xarray, and how they are packed."""

from __future__ import annotations

import functools
import os
import threading
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from tracefuse._dtypes import DTYPE_NAMES
from tracefuse._lazy.array import LazyArray
from tracefuse._lazy.sources import BackendArray, Key, Sliceable
from tracefuse._lazy.tables import File, need

# netCDF's library is not thread-safe, and Python's lock is released inside it.
_NETCDF_LOCK = threading.RLock()


class Zarr(Sliceable):
    def __init__(self, array: Any) -> None:
        super().__init__(array, "outer")
        self.attributes = dict(array.attrs)

    def read(self, key: Key) -> Any:
        return self._array[key] if all(type(each) is slice for each in key) else self._array.oindex[key]


class Hdf5(Sliceable):
    def __init__(self, dataset: Any) -> None:
        super().__init__(dataset, "outer_1vector")
        self.attributes = dataset.attrs


class Netcdf(Sliceable):
    """Gives the numbers as they are stored."""

    def __init__(self, variable: Any) -> None:
        with _NETCDF_LOCK:
            super().__init__(variable, "outer")
            self.attributes = {name: variable.getncattr(name) for name in variable.ncattrs()}
            self.chunks = chunks if isinstance(chunks := variable.chunking(), list) else None

    def read(self, key: Key) -> Any:
        variable = self._array
        with _NETCDF_LOCK:
            masks, scales = variable.mask, variable.scale
            variable.set_auto_maskandscale(False)
            try:
                return variable[key or ...]
            finally:
                variable.set_auto_mask(masks)
                variable.set_auto_scale(scales)


class XarrayVariable(Sliceable):
    """One that xarray has opened and not loaded. xarray reads and decodes each part."""

    def __init__(self, variable: Any) -> None:
        super().__init__(variable, "outer")
        preferred = variable.encoding.get("preferred_chunks") or {}
        if variable.encoding.get("original_shape", variable.shape) == variable.shape:
            self.chunks = [preferred.get(name, 0) for name in variable.dims]

    def read(self, key: Key) -> Any:
        return self._array[key].data


def _netcdf_variables(group: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    yield from ((prefix + name, variable) for name, variable in group.variables.items())
    for name, inner in group.groups.items():
        yield from _netcdf_variables(inner, f"{prefix}{name}/")


class _Closing(dict[str, Any]):
    """Variables, which keep their netCDF file open. It is closed under the lock."""

    def __init__(self, path: str) -> None:
        with _NETCDF_LOCK:
            self._dataset = need("netCDF4", "reading netCDF").Dataset(path)
            super().__init__(_netcdf_variables(self._dataset))

    def __del__(self) -> None:
        with _NETCDF_LOCK:
            if hasattr(self, "_dataset"):
                self._dataset.close()


def _hdf5_variables(path: str) -> dict[str, Any]:
    h5py = need("h5py", "reading HDF5")
    found: dict[str, Any] = {}
    h5py.File(path, "r").visititems(lambda name, each: found.update({name: each} if hasattr(each, "dtype") else {}))
    return found


def _zarr_variables(path: str) -> dict[str, Any]:
    opened = need("zarr", "reading Zarr").open(path, mode="r")
    if hasattr(opened, "dtype"):
        return {"": opened}
    return {name: each for name, each in opened.members(max_depth=None) if hasattr(each, "dtype")}


FORMATS: dict[str, tuple[Callable[[str], dict[str, Any]], Callable[[Any], Any]]] = {
    "netcdf": (_Closing, Netcdf),
    "hdf5": (_hdf5_variables, Hdf5),
    "zarr": (_zarr_variables, Zarr),
}


class Container:
    """A file or a store of variables. Each process opens it once."""

    def __init__(self, path: str, kind: str) -> None:
        self.path, self.kind = os.path.abspath(path), kind
        self._file = None if kind == "zarr" else File(path)

    @functools.cached_property
    def variables(self) -> dict[str, Any]:
        return FORMATS[self.kind][0](self.path)

    def numeric_names(self) -> list[str]:
        return [
            name
            for name, each in self.variables.items()
            if isinstance(each.dtype, np.dtype) and each.dtype in DTYPE_NAMES
        ]

    def check(self) -> None:
        if self._file is not None:
            self._file.checked_path()

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "variables"}


class Stored(BackendArray):
    """A variable of a container, by name."""

    def __init__(self, container: Container, name: str) -> None:
        if name not in container.variables:
            raise ValueError(f"{container.path}: it has no variable '{name}', only: {', '.join(container.variables)}")
        self._container, self._name = container, name
        own = self._variable
        self.shape, self.dtype, self.support, self.chunks = own.shape, own.dtype, own.support, own.chunks

    @functools.cached_property
    def _variable(self) -> Any:
        return FORMATS[self._container.kind][1](self._container.variables[self._name])

    @property
    def attributes(self) -> Any:
        return self._variable.attributes

    def read(self, key: Key) -> Any:
        self._container.check()
        return self._variable.read(key)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_variable"}


def _unpacked_dtype(stored: np.dtype[Any], scale: Any, offset: Any) -> np.dtype[Any]:
    """As xarray chooses it."""
    kinds = {np.asarray(each).dtype for each in (scale, offset) if each is not None}
    if not kinds:
        return np.dtype(np.float32 if stored.itemsize <= (4 if stored.kind == "f" else 2) else np.float64)
    is_narrow = scale is not None and kinds == {np.dtype(np.float32)}
    is_int32 = offset is not None and stored.kind in "iu" and stored.itemsize == 4
    return np.dtype(np.float32 if is_narrow and not is_int32 else np.float64)


def packing_of(dtype: Any, attributes: Mapping[str, Any]) -> tuple[Any, ...]:
    """What the CF conventions' attributes say: the dtype to read the bits as, and the arguments of `unpack`."""
    stored = meant = np.dtype(np.dtype(dtype).name)
    if stored.kind in "iu" and (sign := {"true": "u", "false": "i"}.get(str(attributes.get("_Unsigned")).lower())):
        meant = np.dtype(f"{sign}{stored.itemsize}")
    scale, offset = attributes.get("scale_factor"), attributes.get("add_offset")
    fills = [np.ravel(attributes[name]) for name in ("_FillValue", "missing_value") if name in attributes]
    missing = [
        (each.astype(meant) if each.dtype == stored else each).item()
        for fill in fills
        if fill.dtype.kind in "iuf"
        for each in fill[fill == fill]
    ]
    if stored.kind not in "iuf" or (scale is None and offset is None and not missing):
        return meant.name, None
    numbers = [None if each is None else float(np.ravel(each)[0]) for each in (scale, offset)]
    return meant.name, (*numbers, missing, _unpacked_dtype(meant, scale, offset).name)


def unpacked(array: LazyArray, packing: tuple[Any, ...]) -> LazyArray:
    meant, arguments = packing
    if meant != array.dtype.name:
        array = array.map(lambda x: x.astype(meant))
    return array if arguments is None else array._then("unpack", *arguments)
