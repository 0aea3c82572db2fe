"""Other libraries' arrays, viewed through DLPack or the CUDA Array Interface."""

from __future__ import annotations

import abc
import sys
from typing import Any

import numpy as np

from tracefuse import _core
from tracefuse._device_array import DLPACK_CUDA, DeviceArray
from tracefuse._dtypes import DTYPES, USE_A_NUMBER
from tracefuse._errors import UnsupportedError

# DLPack's numbers for ordinary and for pinned memory; for a GPU's own, and for managed memory.
_DLPACK_ON_HOST = (1, 3)
_DLPACK_ON_GPU = (DLPACK_CUDA, 13)
_NEVER_FOREIGN = frozenset({np.ndarray, DeviceArray, int, float, bool, str})


class ForeignArray(abc.ABC):  # noqa: B024
    """Any class with one of the protocols, but for those that are arguments in their own right."""

    @classmethod
    def __subclasshook__(cls, kind: type) -> bool:
        return _may_be_foreign(kind) and (_has_dlpack(kind) or hasattr(kind, "__cuda_array_interface__"))


def _may_be_foreign(kind: type) -> bool:
    package = str(kind.__module__).partition(".")[0]
    return package not in ("builtins", "awkward", "tracefuse") and not issubclass(kind, np.ndarray | type)


def _has_dlpack(kind: type) -> bool:
    return hasattr(kind, "__dlpack__") and hasattr(kind, "__dlpack_device__")


def adopt(value: Any) -> Any:
    """Another library's array as a NumPy array or a DeviceArray that views it. Anything else stays as it is."""
    kind = type(value)
    if kind in _NEVER_FOREIGN or not _may_be_foreign(kind):
        return value
    # DLPack comes first, since some libraries leave the stream out of the other protocol.
    if _has_dlpack(kind):
        return _view(value)
    try:
        interface = getattr(value, "__cuda_array_interface__", None)
    except KeyError:  # a dict whose items are its attributes
        return value
    return value if interface is None else _from_interface(interface, value)


def note_write(array: Any) -> None:
    """PyTorch must know, so that it refuses a gradient which needs the old numbers."""
    torch = sys.modules.get("torch")
    if torch is not None and isinstance(array, torch.Tensor):
        torch.autograd.graph.increment_version(array)


def views_the_same(value: Any, view: Any) -> bool:
    """Whether `adopt` would still give the memory that it gave as `view`."""
    try:
        return _place_of(adopt(value)) == _place_of(view)
    except UnsupportedError:
        return False


def _place_of(view: Any) -> object:
    if type(view) is DeviceArray:
        return view._handle.address, view._handle.strides, view.type
    return view.__array_interface__


def _view(value: Any) -> Any:
    try:
        # PyTorch exports the stored numbers of a view that negates them.
        if hasattr(value, "resolve_neg") and value.is_neg():
            raise BufferError("it is a view that negates its numbers; call resolve_neg() first")
        memory, ordinal = value.__dlpack_device__()
        if memory in _DLPACK_ON_HOST:
            return np.from_dlpack(value)
        if memory not in _DLPACK_ON_GPU:
            raise BufferError(f"it is on DLPack's device {memory!r}, which is neither the host nor a CUDA GPU")
    except (BufferError, RuntimeError, TypeError, ValueError) as error:
        raise _refusal(value, error) from error
    try:
        return _from_dlpack(value, _core.Device(f"cuda:{ordinal}"))
    except BufferError as error:
        raise _refusal(value, error) from error


def _refusal(value: Any, error: Exception) -> UnsupportedError:
    dtype = f" of {value.dtype}" if hasattr(value, "dtype") else ""
    return UnsupportedError(f"a {type(value).__name__}{dtype} cannot be viewed through DLPack: {error}")


def _from_dlpack(value: Any, device: _core.Device) -> DeviceArray:
    stream = _core.stream(device)
    try:
        capsule = value.__dlpack__(stream=stream, max_version=(1, 0))
    except TypeError:  # a producer from before DLPack 1.0
        capsule = value.__dlpack__(stream=stream)
    return DeviceArray(_core.from_dlpack(capsule))


def _from_interface(interface: dict[str, Any], lender: object) -> DeviceArray:
    dtype, stream = np.dtype(interface["typestr"]), interface.get("stream")
    if dtype.name not in DTYPES or not dtype.isnative:
        raise UnsupportedError(f"an argument has the dtype {dtype}; {USE_A_NUMBER}")
    if interface.get("mask") is not None:
        raise UnsupportedError("an argument on the GPU has a mask, whose meaning would be lost")
    if stream == 0:
        raise ValueError("0 is not a stream in the CUDA Array Interface; the legacy default stream is 1")
    address, read_only = interface["data"]
    handle = _core.from_pointer(
        address or 0, dtype.name, interface["shape"], interface.get("strides"), lender, bool(read_only)
    )
    # An empty array has no address to tell whose stream this is, and nothing to wait for.
    return DeviceArray(handle, producer=None if 0 in interface["shape"] else stream)
