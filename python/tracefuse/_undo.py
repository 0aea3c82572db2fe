"""Seeing and undoing a change to a captured object that a trace has no copy of."""

from __future__ import annotations

import array
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from tracefuse._user_code import is_of_pandas
from tracefuse._xarray import is_labelled, take_apart

# If the object has changed, it says what was done and a way out.
Undo: TypeAlias = Callable[[], tuple[str, str] | None]

_AS_ARGUMENT = "pass it as an argument"
_DRAWN = "drawing from a global or captured source of random numbers", "pass the numbers as an argument"


def _for_items(value: Any, before: Any, what: str) -> Undo:
    def undo() -> tuple[str, str] | None:
        is_array = isinstance(value, np.ndarray)
        if (value.tobytes() == before.tobytes()) if is_array else (bytes(value) == bytes(before)):
            return None
        value[... if is_array else slice(None)] = before
        return f"writing a global or captured {what}", _AS_ARGUMENT

    return undo


def _for_generator(value: Any) -> Undo:
    before = value.state

    def undo() -> tuple[str, str] | None:
        if repr(value.state) == repr(before):
            return None
        value.state = before
        return _DRAWN

    return undo


def _for_table(value: Any) -> Undo:
    before = value.copy()

    def undo() -> tuple[str, str] | None:
        if value.equals(before):
            return None
        value.__setstate__(before.__getstate__())
        return f"writing a global or captured {type(value).__name__}", "change a copy of it"

    return undo


def undo_for(value: Any) -> Undo | None:
    """None if no change can be seen."""
    if isinstance(value, np.ndarray) and value.flags.writeable:
        return _for_items(value, value.copy(), f"array of {value.dtype}")
    if type(value) in (array.array, bytearray):
        return _for_items(value, value[:], type(value).__name__)
    if is_of_pandas(value) and hasattr(type(value), "iloc"):
        return _for_table(value)
    if is_labelled(value):
        undos = [undo for each in take_apart(value)[1].values() if (undo := undo_for(each))]
        return lambda: next(filter(None, [undo() for undo in undos]), None)
    if isinstance(value, np.random.BitGenerator):
        return _for_generator(value)
    if isinstance(value, np.random.SeedSequence):
        spawned = value.n_children_spawned
        return lambda: _DRAWN if value.n_children_spawned != spawned else None
    return None
