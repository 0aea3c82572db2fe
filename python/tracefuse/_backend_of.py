"""The back end that several arrays, and containers of them, have in common."""

from __future__ import annotations

import sys
from collections.abc import Iterable
from typing import Any, NamedTuple

from tracefuse import _core, _registry
from tracefuse._structured import StructuredTracer, fields_of
from tracefuse._user_code import attributes_of, is_structure

_NO_DEFAULT: Any = object()
# What the buffers are in each of Awkward's back ends.
_AWKWARD_BUFFERS = {
    "cpu": "numpy:ndarray",
    "cuda": "cupy:ndarray",
    "jax": "jax:Array",
    "typetracer": "tracefuse:TypeTracer",
}


class Backend(NamedTuple):
    """The nplike of an array's values, and that of its offsets and indices."""

    nplike: _core.Nplike
    index_nplike: _core.Nplike

    @property
    def name(self) -> str:
        return self.nplike.name


def _awkward_backend(value: Any) -> str | None:
    if (ak := sys.modules.get("awkward")) is None:
        return None
    layout = value.layout if issubclass(type(value), ak.Array | ak.Record) else value
    return layout.backend.name if issubclass(type(layout), ak.contents.Content | ak.record.Record) else None


def _items_of(value: Any) -> Iterable[Any] | None:
    """None for what is no container. A class that a back end owns is an array, however plain it looks."""
    kind = type(value)
    if issubclass(kind, tuple | list | dict):
        return value.values() if issubclass(kind, dict) else value  # type: ignore[no-any-return]
    if kind is StructuredTracer:
        return fields_of(value).values()
    return attributes_of(value).values() if is_structure(kind) and _registry.owner(kind) is None else None


def backend_of(*objects: object, default: Any = _NO_DEFAULT) -> Any:
    """The `Backend` of the arrays among the arguments, in Awkward's arrays and in containers.

    A tracer wins over all others, and what is no array is ignored. It raises ValueError if no array's back end takes
    the others. With no array at all it gives `default`, or raises ValueError.
    """
    _registry.discover()
    types: dict[type | str, _core.ArrayType] = {}
    ignored: set[type] = set()
    pending: list[Any] = list(objects)
    seen: dict[int, object] = {}
    while pending:
        kind = type(value := pending.pop())
        if kind in types or kind in ignored or id(value) in seen:
            continue
        if (backend := _awkward_backend(value)) is not None:
            name = _AWKWARD_BUFFERS[backend]
            types[name] = _core.ArrayType(name, {name: 0})
        elif (items := _items_of(value)) is not None:
            seen[id(value)] = value
            pending += items
        elif _registry.owner(kind) is not None:
            types[kind] = _registry.describe(kind)
        else:
            ignored.add(kind)
    if not types and default is not _NO_DEFAULT:
        return default
    return Backend(*_core.backend(list(types.values())))
