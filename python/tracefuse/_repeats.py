"""Small calls that come again, which skip all that their arguments' form has already decided."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

import numpy as np

from tracefuse import _core, _nesting
from tracefuse._backend_scope import CURRENT, Scope
from tracefuse._captures import Captures
from tracefuse._program import Program

_MOST_FORMS = 1024


class Repeat(NamedTuple):
    """A prepared call, and what it assumes besides the form. `captured` arrays follow the arguments."""

    run: Callable[[tuple[Any, ...]], tuple[Any, ...] | None]
    explain: Callable[[], str]
    program: Program
    scope: Scope
    checks: list[Callable[[], object]]
    captured: tuple[Any, ...]
    returns_tuple: bool


class Repeats:
    def __init__(self) -> None:
        self.by_form: OrderedDict[Hashable, Repeat] = OrderedDict()
        # Preparing costs as much as a call, so a form must come twice. Its last program is not asked again.
        self._seen: dict[Hashable, Program | None] = {}

    def note(
        self,
        form: Hashable,
        values: tuple[Any, ...],
        leaves: list[Any],
        program: Program,
        captures: Captures,
        captured: list[Any],
    ) -> None:
        """After a call that went the usual way."""
        if form not in self._seen:
            if len(self._seen) >= _MOST_FORMS:
                self._seen.clear()
            self._seen[form] = None
            return
        if self._seen.get(form) is program and form not in self.by_form:
            return
        self._seen[form] = program
        self.by_form.pop(form, None)
        returns = program._graph._returns
        returns_tuple = returns == ("tuple", None, (_nesting.LEAF,) * len(returns[2]))
        if not (returns_tuple or returns == _nesting.LEAF) or program._graph._behaviors.found:
            return
        scope = CURRENT.get()
        arrays = [np.asarray(leaf) if isinstance(leaf, np.generic) else leaf for leaf in leaves]
        if (prepared := _core.prepare(program._handle, (*values, *captured), arrays, scope.context)) is not None:
            if len(self.by_form) >= _MOST_FORMS:
                self.by_form.popitem(last=False)
            self.by_form[form] = Repeat(
                prepared.run, prepared.explain, program, scope, captures.checks, tuple(captured), returns_tuple
            )
