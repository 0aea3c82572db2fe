"""Variables of Zarr, HDF5, netCDF and xarray."""

from __future__ import annotations

import base64
import contextlib
import functools
import importlib.util
import os
import sys
import threading
import weakref
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from tracefuse._dtypes import DTYPE_NAMES
from tracefuse._lazy.files import File, need
from tracefuse._lazy.sources import BackendArray, Key, Sliceable

ZARR_MARKS = ("zarr.json", ".zarray", ".zgroup")

_netcdf_lock = threading.Lock()
# A finalizer cannot wait for a lock that its own thread may hold, so the next user of the library closes these.
_abandoned: list[Any] = []


@contextlib.contextmanager
def _netcdf_locked(*, waits: bool = True) -> Iterator[None]:
    """netCDF's library is not thread-safe, and Python's lock is released inside it. xarray uses it too."""
    theirs = getattr(sys.modules.get("xarray.backends.locks"), "NETCDFC_LOCK", None)
    with contextlib.ExitStack() as held:
        for lock in filter(None, (_netcdf_lock, theirs)):
            if not lock.acquire(waits):
                break
            held.callback(lock.release)
        else:
            while _abandoned:
                _abandoned.pop().close()
        yield


def _abandon(dataset: Any) -> None:
    _abandoned.append(dataset)
    with _netcdf_locked(waits=False):
        pass


class Zarr(Sliceable):
    def __init__(self, array: Any) -> None:
        super().__init__(array, "outer")
        self.attributes = dict(array.attrs)
        # Where xarray keeps the fill value in each version of the format.
        if array.metadata.zarr_format == 2 and array.metadata.fill_value is not None:
            self.attributes.setdefault("_FillValue", array.metadata.fill_value)
        elif self.dtype.kind == "f" and isinstance(text := self.attributes.get("_FillValue"), str):
            self.attributes["_FillValue"] = np.frombuffer(base64.b64decode(text), "<f8")

    def read(self, key: Key) -> Any:
        return self._array[key] if all(type(each) is slice for each in key) else self._array.oindex[key]


class Hdf5(Sliceable):
    def __init__(self, dataset: Any) -> None:
        super().__init__(dataset, "outer_1vector")
        self.attributes = dataset.attrs

    def __reduce__(self) -> tuple[Any, ...]:
        """h5py's objects do not pickle."""
        return Stored, (Container(self._array.file.filename, "hdf5"), self._array.name.lstrip("/"))


class Netcdf(Sliceable):
    """Gives the numbers as they are stored."""

    is_packed_by_default = True

    def __init__(self, variable: Any) -> None:
        with _netcdf_locked():
            super().__init__(variable, "outer")
            self.attributes = {name: variable.getncattr(name) for name in variable.ncattrs()}
            self.chunks = chunks if isinstance(chunks := variable.chunking(), list) else None

    def read(self, key: Key) -> Any:
        variable = self._array
        with _netcdf_locked():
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


class _Variables(dict[str, Any]):
    """A netCDF file stays open as long as these live."""

    def __init__(self, path: str) -> None:
        netcdf = need("netCDF4", "reading netCDF")
        with _netcdf_locked():
            dataset = netcdf.Dataset(path)
            super().__init__(_netcdf_variables(dataset))
        weakref.finalize(self, _abandon, dataset)


def _hdf5_variables(path: str) -> dict[str, Any]:
    h5py = need("h5py", "reading HDF5")
    file, names = h5py.File(path, "r"), list[str]()
    file.visit_links(names.append)
    found = {name: file.get(name) for name in names}
    return {name: each for name, each in found.items() if isinstance(each, h5py.Dataset) and each.shape is not None}


def is_netcdf4(path: str) -> bool:
    """Of an HDF5 file. netCDF's library is the one that is left to try where there is no h5py."""
    if importlib.util.find_spec("h5py") is None:
        return True
    with need("h5py", "reading HDF5").File(path, "r") as file:
        return "_NCProperties" in file.attrs or "_nc3_strict" in file.attrs


def _zarr_variables(path: str) -> dict[str, Any]:
    opened = need("zarr", "reading Zarr").open(path, mode="r")
    if hasattr(opened, "dtype"):
        return {"": opened}
    return {name: each for name, each in opened.members(max_depth=None) if hasattr(each, "dtype")}


FORMATS: dict[str, tuple[Callable[[str], dict[str, Any]], Callable[[Any], Any]]] = {
    "netcdf": (_Variables, Netcdf),
    "hdf5": (_hdf5_variables, Hdf5),
    "zarr": (_zarr_variables, Zarr),
}


class Container:
    """A file or a store of variables. Each process opens it once."""

    def __init__(self, path: str, kind: str) -> None:
        self.path, self.kind = os.path.abspath(path), kind
        marks = (os.path.join(path, name) for name in ZARR_MARKS)
        self._file = File.at(next(filter(os.path.exists, marks)) if kind == "zarr" else path)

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
        self.is_packed_by_default = container.kind == "netcdf"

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
