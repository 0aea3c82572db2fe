"""The user's say in which back end is asked, for one thread or task."""

from __future__ import annotations

import contextvars
import functools
from collections.abc import Hashable, Iterable
from typing import NamedTuple, Self

from tracefuse import _core, _registry
from tracefuse._tracer import ACTIVE


class Scope(NamedTuple):
    context: _core.DispatchContext
    # Equal for scopes that give the same order.
    key: Hashable = None
    entered: tuple[BackendScope, ...] = ()

    def inside(self, inner: BackendScope) -> Scope:
        context = self.context.nested(*inner._preferences, inner._log)
        return Scope(context, (inner._preferences, self.key), (*self.entered, inner))


OUTERMOST = Scope(_core.DispatchContext.of_environment())
CURRENT = contextvars.ContextVar("backend_scope", default=OUTERMOST)


def _run_what_is_traced() -> None:
    """A program runs under one order, so a scope can only begin or end between two programs."""
    if (recording := ACTIVE.get()) is not None:
        recording.flush_for("BackendScope")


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
        _run_what_is_traced()
        CURRENT.set(CURRENT.get().inside(self))
        return self

    def __exit__(self, *error: object) -> None:
        try:
            _run_what_is_traced()
        finally:
            # A generator may leave its scope while a later one is open.
            others = list(reversed(CURRENT.get().entered))
            if self in others:
                others.remove(self)
            CURRENT.set(functools.reduce(Scope.inside, reversed(others), OUTERMOST))

    @property
    def decisions(self) -> list[_core.Decision]:
        """For each call of a dispatchable function, a custom op or an op that a plug-in offers: every candidate."""
        if self._log is None:
            raise ValueError("this scope keeps no decisions; make it with trace=True")
        return self._log.decisions()
