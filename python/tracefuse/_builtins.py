"""What the traced copy of a function sees in place of some builtins."""

from __future__ import annotations

import builtins
import dis
import sys
from typing import TYPE_CHECKING, Any

from tracefuse._array_tracer import ArrayTracer
from tracefuse._errors import warn
from tracefuse._proxies import ONLY_ONCE, once
from tracefuse._structured import StructuredTracer
from tracefuse._tracer import TypeTracer

if TYPE_CHECKING:
    from tracefuse._shadows import Shadows


class CalledType:
    """`type` where it is called. It gives the class that a tracer stands for."""

    def __getattribute__(self, name: str) -> Any:
        return getattr(type, name)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        match args:
            case [TypeTracer() | StructuredTracer() as tracer]:
                return tracer.__class__
            case [name, bases, dict() as members]:
                args = name, bases, {"__module__": sys._getframe(1).f_globals.get("__name__")} | members
        return type(*args, **kwargs)


def builtins_for(shadows: Shadows) -> dict[str, Any]:
    def length(value: Any, /) -> Any:
        if type(value) is StructuredTracer:
            return value.shape[0]
        return value._count_rows() if isinstance(value, ArrayTracer) else len(value)

    def is_instance(value: object, kinds: Any, /) -> bool:
        """An object may come from code that was not copied."""
        return isinstance(value, (kinds, shadows.original(kinds)))

    def load(name: str, *args: Any, **kwargs: Any) -> Any:
        module = builtins.__import__(name, *args, **kwargs)
        return (
            shadows.of(module)
            if sys._getframe(1).f_code.co_code[sys._getframe(1).f_lasti] == dis.opmap["IMPORT_NAME"]
            else module
        )

    def advance(iterator: Any, /, *default: Any) -> Any:
        if shadows.is_passed(iterator) and not shadows.recording.is_partial:
            warn("next", ONLY_ONCE)
        return next(iterator, *default)

    effects = {name: once(shadows.recording, name, getattr(builtins, name)) for name in ("print", "input", "open")}
    return effects | {"len": length, "isinstance": is_instance, "next": advance, "__import__": load}
