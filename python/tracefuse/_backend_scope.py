"""The user's say in which back end is asked, for one thread or task."""

from __future__ import annotations

import contextvars
from collections.abc import Hashable, Iterable
from typing import NamedTuple, Self

from tracefuse import _core, _registry


class Scope(NamedTuple):
    context: _core.DispatchContext
    # Equal for scopes that give the same order.
    key: Hashable = None
    outer: Scope | None = None


OUTERMOST = Scope(_core.DispatchContext.of_environment())
CURRENT = contextvars.ContextVar("backend_scope", default=OUTERMOST)


class BackendScope:
    """In a `with` block, says which back ends are asked for eager calls and for the nodes of programs alike.

    Those in `prioritize` come first, even if they are opt-in, and those in `block` are skipped. With `fallback=False`,
    only prioritized ones are asked where one of them offers the op, and otherwise only the first. Scopes nest, and an
    inner one comes first. With `trace`, it keeps `decisions`.
    """

    def __init__(
        self,
        prioritize: Iterable[str] | str = (),
        *,
        block: Iterable[str] | str = (),
        fallback: bool | None = None,
        trace: bool = False,
    ) -> None:
        self._preferences = (
            tuple(_registry.as_strings(prioritize)),
            tuple(_registry.as_strings(block)),
            None if fallback is None else bool(fallback),
        )
        self._log = _core.DecisionLog() if trace else None

    def __enter__(self) -> Self:
        _registry.discover()
        outer = CURRENT.get()
        CURRENT.set(Scope(outer.context.nested(*self._preferences, self._log), (self._preferences, outer.key), outer))
        return self

    def __exit__(self, *error: object) -> None:
        CURRENT.set(CURRENT.get().outer or OUTERMOST)

    @property
    def decisions(self) -> list[_core.Decision]:
        """For each call of a dispatchable function, a custom op or an op that a plug-in offers: every candidate."""
        if self._log is None:
            raise ValueError("this scope keeps no decisions; make it with trace=True")
        return self._log.decisions()
