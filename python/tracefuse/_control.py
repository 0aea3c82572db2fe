"""Branches and loops that array data decide. Outside a trace they are plain Python."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import numpy as np

from tracefuse import _core, _edits, _nesting
from tracefuse._errors import located, unsupported
from tracefuse._tracer import ACTIVE, Step, TypeTracer, active, to_handle, wrap
from tracefuse._user_code import is_structure

_State = TypeVar("_State")


class _Packing:
    """Between nested values and the flat lists of the C++ tracer. The first value that is packed gives the nesting."""

    def __init__(self, what: str) -> None:
        self._what = what
        self._tree: _nesting.Tree | None = None

    def pack(self, value: Any) -> list[_core.Tracer]:
        handles: list[_core.Tracer] = []

        def classify(leaf: Any) -> _nesting.Tree:
            if leaf is None or isinstance(leaf, str):
                return _nesting.static(leaf)
            handles.append(to_handle(active(), leaf))
            return _nesting.LEAF

        tree = _nesting.flatten(value, classify)
        if self._tree not in (None, tree):
            raise TypeError(located(self._what, "the values are not nested in the same way each time"))
        self._tree = tree
        return handles

    def unpack(self, handles: list[_core.Tracer]) -> Any:
        leaves: Iterator[TypeTracer] = (wrap(active(), handle) for handle in handles)
        return _nesting.unflatten(self._tree or _nesting.LEAF, leaves)


def _own(state: _State) -> _State:
    """The body may write its state, which must not show in the caller's arrays."""
    copied: _State = _nesting.map_leaves(state, lambda leaf: leaf.copy() if isinstance(leaf, np.ndarray) else leaf)
    return copied


def _python_state(function: Any) -> list[Any]:
    """What the function's closure holds, one level deep, and what has been assigned to captured state."""
    found = [item for _, _, value in active().shadows.changes() for item in value]
    for cell in getattr(function, "__closure__", None) or ():
        for value in _edits.state_of(cell).values():
            is_container = type(value) in (list, dict) or is_structure(type(value))
            found += [value, *(_edits.state_of(value).values() if is_container else ())]
    return found


def _trace_body(function: Callable[..., Any], *args: Any) -> Any:
    """It runs once, however often the program runs it, so it may not change what Python sees."""
    recording, before = active(), _python_state(function)
    recording.open_bodies += 1
    try:
        result = function(*args)
    finally:
        recording.open_bodies -= 1
    if list(map(id, _python_state(function))) != list(map(id, before)):
        raise unsupported("a change to Python's state in the body of a loop or a branch", "return the new value")
    return result


def _run(traced: Callable[..., Any], eager: Callable[..., Any], *args: Any) -> Any:
    recording = ACTIVE.get()
    return eager(*args) if recording is None else recording.run(Step(traced, eager, args, {}, can_run_eagerly=False))


def cond(predicate: Any, if_true: Callable[..., _State], if_false: Callable[..., _State], /, *operands: Any) -> _State:
    """`if_true(*operands)` if the predicate holds, and otherwise `if_false(*operands)`. Only that one is computed.

    Both are traced, and must give arrays of the same types.
    """

    def eager(predicate: Any, operands: tuple[Any, ...]) -> Any:
        return _own((if_true if predicate else if_false)(*_own(operands)))

    def traced(predicate: Any, operands: tuple[Any, ...]) -> Any:
        if not isinstance(predicate, TypeTracer):
            return eager(predicate, operands)
        results = _Packing("cond")
        arms = [lambda arm=arm: results.pack(_trace_body(arm, *_own(operands))) for arm in (if_true, if_false)]
        return results.unpack(_core.cond(predicate._handle, *arms))

    return _run(traced, eager, predicate, operands)  # type: ignore[no-any-return]


def while_loop(goes_on: Callable[[_State], Any], body: Callable[[_State], _State], initial: _State, /) -> _State:
    """Replaces the state with `body(state)` for as long as `goes_on(state)` holds. Its types cannot change."""

    def eager(state: Any) -> Any:
        state = _own(state)
        while goes_on(state):
            state = _own(body(state))
        return state

    def traced(initial: Any) -> Any:
        state = _Packing("while_loop")
        return state.unpack(
            _core.while_loop(
                lambda now: to_handle(active(), _trace_body(goes_on, state.unpack(now))),
                lambda now: state.pack(_trace_body(body, state.unpack(now))),
                state.pack(initial),
            )
        )

    return _run(traced, eager, initial)  # type: ignore[no-any-return]


def fori_loop(lower: Any, upper: Any, body: Callable[[Any, _State], _State], initial: _State, /) -> _State:
    """Replaces the state with `body(i, state)` for each `i` in `range(lower, upper)`. The body is traced only once."""

    def eager(lower: Any, upper: Any, state: Any) -> Any:
        state = _own(state)
        for number in range(operator.index(lower), operator.index(upper)):
            state = _own(body(number, state))
        return state

    def traced(lower: Any, upper: Any, initial: Any) -> Any:
        state, recording = _Packing("fori_loop"), active()
        return state.unpack(
            _core.fori_loop(
                to_handle(recording, lower),
                to_handle(recording, upper),
                lambda number, now: state.pack(_trace_body(body, wrap(recording, number), state.unpack(now))),
                state.pack(initial),
            )
        )

    return _run(traced, eager, lower, upper, initial)  # type: ignore[no-any-return]
