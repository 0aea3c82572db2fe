"""The globals, closure variables and defaults that a trace froze, so that a change to one causes a new trace."""

from __future__ import annotations

import functools
import inspect
import types
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from tracefuse._errors import is_library

_MISSING = object()
_DEEPEST_CONTAINER = 8


def _names(code: types.CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _names(constant)


def _cell_contents(cell: types.CellType) -> object:
    try:
        return cell.cell_contents
    except ValueError:
        return _MISSING


class Captures:
    """Follows the names that a function and its helpers use, into tuples, lists, dicts and arrays."""

    def __init__(self, *roots: object) -> None:
        self._checks: list[Callable[[], bool]] = []
        self._seen: dict[int, object] = {}
        for root in roots:
            self._follow(root, 0)

    def unchanged(self) -> bool:
        return all(check() for check in self._checks)

    def _watch(self, read: Callable[[], object]) -> None:
        value = read()
        if type(value) in (int, float, str):
            # By text, which tells 1 from 1.0 and 0.0 from -0.0.
            self._checks.append(lambda: (now := read()) is value or repr(now) == repr(value))
        else:
            self._checks.append(lambda: read() is value)
            self._follow(value, 0)

    def _follow(self, value: Any, depth: int) -> None:
        if id(value) in self._seen or depth > _DEEPEST_CONTAINER:
            return
        self._seen[id(value)] = value
        kind = type(value)
        if kind is np.ndarray and not value.dtype.hasobject:
            form, contents = (value.shape, value.dtype), value.tobytes()
            self._checks.append(lambda: (value.shape, value.dtype) == form and value.tobytes() == contents)
        elif kind in (tuple, list, dict):
            self._follow_container(value, depth)
        elif kind is functools.partial:
            self._follow((value.func, value.args, value.keywords), depth)
        elif kind is types.FunctionType and not is_library(value.__globals__.get("__name__")):
            self._follow_function(value)
        elif (wrapped := inspect.getattr_static(value, "__wrapped__", None)) is not None:
            self._follow(wrapped, depth)

    def _follow_container(self, container: Any, depth: int) -> None:
        def items() -> list[object]:
            return [*container, *container.values()] if type(container) is dict else list(container)

        before = items()
        if type(container) is not tuple:
            self._checks.append(lambda: list(map(id, items())) == list(map(id, before)))
        for item in before:
            self._follow(item, depth + 1)

    def _follow_function(self, function: types.FunctionType) -> None:
        for name in set(_names(function.__code__)) & function.__globals__.keys():
            self._watch(functools.partial(function.__globals__.get, name, _MISSING))
        for cell in function.__closure__ or ():
            self._watch(functools.partial(_cell_contents, cell))
        self._follow((function.__defaults__, function.__kwdefaults__), 0)
