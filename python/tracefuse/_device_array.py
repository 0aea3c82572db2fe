"""Arrays on a GPU, and their exchange with other libraries through DLPack and the CUDA Array Interface."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any, NoReturn

import numpy as np

from tracefuse import _core

DLPACK_CUDA = 2
# Both protocols use the driver's handle for the legacy default stream.
_LEGACY_STREAM = 1
_NO_ORDERING = -1


class DeviceArray:
    """A dense or ragged array on a GPU. Compiled functions take and return it, and `to_host` copies it back.

    A dense one goes to CuPy, PyTorch or JAX with no copy, through their `from_dlpack` or `asarray`.
    """

    __slots__ = ("__weakref__", "_behavior", "_handle", "_is_lent", "_producer")

    def __init__(self, handle: _core.Array, behavior: Any = None, producer: int | None = None) -> None:
        if not isinstance(handle, _core.Array):
            raise TypeError("make a DeviceArray with tracefuse.to_device")
        self._handle = handle
        self._behavior = behavior
        self._is_lent = False
        # The stream on which another library works on this memory.
        self._producer = producer

    @property
    def type(self) -> _core.Type:
        return self._handle.type

    @property
    def device(self) -> str:
        return str(self._handle.device)

    @property
    def shape(self) -> tuple[int, ...]:
        """The leading regular dimensions."""
        return tuple(self._handle.shape)

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype(self._handle.dtype)

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("a single number has no length")
        return self.shape[0]

    def __repr__(self) -> str:
        return f"<DeviceArray {self.type}>"

    def _refuse(self, *args: object, **options: object) -> NoReturn:
        raise TypeError(f"the host cannot read {self.type}; copy it with tracefuse.to_host")

    __array__ = __bool__ = __float__ = __int__ = __iter__ = __getitem__ = __eq__ = __reduce__ = _refuse
    __hash__: Any = None

    def __dlpack_device__(self) -> tuple[int, int]:
        return DLPACK_CUDA, self._handle.device.ordinal

    def __dlpack__(self, *, stream: int | None = None, **options: Any) -> Any:
        if self._handle.kind != _core.Kind.numpy:
            raise BufferError(f"DLPack holds dense arrays only, not {self.type}")
        if stream is not None and (stream == 0 or stream < _NO_ORDERING):
            raise ValueError(f"{stream} is not a stream in DLPack; the legacy default stream is 1")
        device = self._handle.device
        is_ordered = stream in (None, _LEGACY_STREAM, _core.stream(device))
        if stream != _NO_ORDERING:
            self._follow_producer()
            _core.run_before(stream or _LEGACY_STREAM, device)
        return (self._handle if is_ordered else self._handle.lent()).to_dlpack().__dlpack__(**options)

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        handle = self._handle
        if handle.kind != _core.Kind.numpy:
            raise AttributeError(f"the CUDA Array Interface holds dense arrays only, not {self.type}")
        self._follow_producer()
        # The consumer may work on any stream, and keeps this object alive until it has queued that work.
        if not self._is_lent:
            self._handle, self._is_lent = handle.lent(), True
        return {
            "version": 3,
            "shape": self.shape,
            "typestr": self.dtype.str,
            "data": (0 if 0 in self.shape else handle.address, handle.is_read_only),
            "strides": None if handle.is_contiguous else tuple(handle.strides),
            "stream": _core.stream(handle.device),
        }

    def _signature(self) -> Hashable:
        """What a trace assumes of it."""
        ones = tuple(size == 1 for size in self._handle.shape)
        if self._handle.kind == _core.Kind.numpy:
            return self._handle.dtype, ones, self.device
        return self.type._contents[0], ones[:1], self.device

    def _follow_producer(self) -> None:
        """Keeps our reads behind the lender's writes so far."""
        if self._producer is not None:
            _core.run_after(self._producer, self._handle.device)

    def _return_to_producer(self) -> None:
        """Keeps the lender's later writes behind our reads."""
        if self._producer is not None:
            _core.run_before(self._producer, self._handle.device)
