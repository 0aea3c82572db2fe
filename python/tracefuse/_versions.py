"""A Python function as one back end's version of an op, called from a compiled program."""

from __future__ import annotations

import contextvars
import pkgutil
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from tracefuse import _core, _parameters
from tracefuse._device_array import DeviceArray
from tracefuse._errors import WillNotHandle
from tracefuse._foreign import adopt
from tracefuse._items import map_items

# While a program runs on another library's arrays: what makes one of those from one of ours.
AS_CALLERS: contextvars.ContextVar[Callable[[Any], Any]] = contextvars.ContextVar("as_callers")


class OperandType(NamedTuple):
    """What placement knows of an array. A size is None if only a call will tell."""

    shape: tuple[int | None, ...]
    dtype: np.dtype[Any]

    @property
    def ndim(self) -> int:
        return len(self.shape)


def answer_of(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """A refusal that is raised counts as returned, and so does the one of Python's protocols."""
    try:
        answer = function(*args, **kwargs)
    except WillNotHandle as refusal:
        return refusal
    return WillNotHandle("it returns NotImplemented") if answer is NotImplemented else answer


def leaves_of(result: Any) -> Iterator[Any]:
    if isinstance(result, tuple | list):
        for item in result:
            yield from leaves_of(item)
    elif result is not None:
        yield result


class Version:
    """Towards C++, a refusal is its reason."""

    def __init__(self, function: Callable[..., Any]) -> None:
        if not callable(function):
            raise TypeError(f"a back end's version of an op is a function, not a {type(function).__name__}")
        self.function = function
        self.can_decline_early = hasattr(function, "accepts")

    def accepts(self, operands: list[tuple[list[int], str]], parameters: str) -> str | None:
        def operand(tag: str, position: int) -> OperandType:
            shape, dtype = operands[position]
            return OperandType(tuple(None if size < 0 else size for size in shape), np.dtype(dtype))

        return self._ask(*_parameters.decode(parameters, len(operands), operand))

    def call_eagerly(self, /, *args: Any, **kwargs: Any) -> Any:
        if self.can_decline_early and (reason := self._ask(*map_items((args, kwargs), _described))) is not None:
            return WillNotHandle(reason)
        return self.function(*args, **kwargs)

    def _ask(self, args: Any, kwargs: dict[str, Any]) -> str | None:
        answer = answer_of(self.function.accepts, *args, **kwargs)  # type: ignore[attr-defined]
        if answer is None or answer is True:
            return None
        return answer.reason if isinstance(answer, WillNotHandle) else f"its `accepts` gives {answer!r}"

    def run(self, operands: list[Any], parameters: str, is_callers: list[bool], place: str) -> list[Any] | str:
        def operand(tag: str, position: int) -> Any:
            value = operands[position]
            if tag != "array":
                value = _core.move_array(value, _core.Device("host"))[()]
                return value.item() if tag == "number" else value
            value = value if type(value) is np.ndarray else DeviceArray(value)
            if is_callers[position]:
                return AS_CALLERS.get()(value)
            if type(value) is np.ndarray:
                value.flags.writeable = False
            return value

        args, kwargs = _parameters.decode(parameters, len(operands), operand)
        try:
            answer = answer_of(self.function, *args, **kwargs)
        except Exception as error:
            error.add_note(f"in the custom op at {place}")
            raise
        if isinstance(answer, WillNotHandle):
            return answer.reason
        return [_to_core(each, place) for each in leaves_of(answer)]


def _described(value: Any) -> Any:
    view = adopt(value)
    return OperandType(view.shape, view.dtype) if isinstance(view, np.ndarray | DeviceArray) else value


def _to_core(result: Any, place: str) -> Any:
    result = adopt(result)
    if type(result) is DeviceArray and result._handle.kind == _core.Kind.numpy:
        result._follow_producer()
        return result._handle
    if type(result) is np.ndarray or isinstance(result, np.generic | int | float | complex):
        return np.asarray(result)
    raise TypeError(
        f"{place}: a result is a {type(result).__name__}; return dense arrays and numbers, or a tuple of them"
    )


def load(target: str) -> Version | str:
    """Imports `module:qualname`. Whatever goes wrong in a plug-in is its own fault, and is given as text."""
    try:
        return Version(pkgutil.resolve_name(target))
    except (Exception, SystemExit) as error:
        return f"{target}: {type(error).__name__}: {error}"
