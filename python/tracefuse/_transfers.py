"""Moving arrays between the host and a GPU, at once or as a step of a traced function."""

from __future__ import annotations

from typing import Any

from tracefuse import _core, _nesting
from tracefuse._arguments import behaviors_of, from_core, is_awkward, refuse_opaque, signature_of, to_core
from tracefuse._awkward_layouts import IndirectError, parse_type
from tracefuse._behaviors import merged
from tracefuse._device_array import DeviceArray
from tracefuse._foreign import adopt
from tracefuse._handles import Handles
from tracefuse._jit import is_disabled, jit
from tracefuse._lazy.array import LazyArray
from tracefuse._tracer import TypeTracer

_packed = jit(lambda x: x, backend="cpu")


def to_device(x: Any, device: str = "cuda") -> Any:
    """An array on `device`, such as "cuda:1". It is copied unless it is there; containers are taken apart.

    In a traced function, what is computed from the result runs there.
    """
    if not isinstance(device, str):
        raise TypeError(f'a device is named by a string such as "cuda:0", not by {device!r}')
    return x if is_disabled() else _move_all(x, _core.Device(device))


def to_host(x: Any) -> Any:
    """An array on the host, as NumPy's or Awkward's. In a traced function, what is computed from it runs there."""
    return _move_all(x, _core.Device("host"))


def _move_all(x: Any, device: _core.Device) -> Any:
    return _nesting.map_leaves(x, lambda leaf: _move(leaf, device))


def _move(x: Any, device: _core.Device) -> Any:
    if isinstance(x, TypeTracer):
        if x._handle.kind == _core.Kind.python:
            return x
        moved = x._wrap(_core.move_tracer(x._handle, device))
        moved._is_scalar = x._is_scalar
        return moved
    if type(x) is LazyArray:
        return _move(x._read(), device) if device.ordinal < 0 else x._then("on", str(device))
    x = adopt(x)
    if (x.device if type(x) is DeviceArray else "host") == str(device):
        return x
    signature: Any = signature_of(x)
    if signature is None or type(x) in (int, float):
        return x
    if is_awkward(x):
        refuse_opaque(parse_type(signature[0]))
    try:
        array = to_core(x, signature, "", None, Handles())
    except IndirectError:
        return _move(_packed(x), device)
    return from_core(_core.move_array(array, device), lambda: merged(behaviors_of([x])), Handles())
