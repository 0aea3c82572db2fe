"""The arguments of a custom op as JSON text, in which each array is the position of an operand."""

from __future__ import annotations

import json
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tracefuse._errors import unsupported

OperandTag = Callable[[Any], dict[str, int] | None]
_NUMBER_CLASSES = {kind.__name__: kind for kind in (bool, int, float, complex)}


def encode(args: Sequence[Any], kwargs: dict[str, Any], operand: OperandTag) -> str:
    """`operand` gives {"array": 0}, {"scalar": 0} or {"number": 0} for what is one, and otherwise None."""

    def item(value: Any) -> Any:
        kind = type(value)
        if value is None or kind in (bool, int, float, str, np.str_):
            return value
        if (tagged := operand(value)) is not None:
            return tagged
        if kind is tuple:
            return list(map(item, value))
        if kind is list:
            return {"list": list(map(item, value))}
        if kind is dict:
            return {"dict": list(map(item, value.items()))}
        if kind is slice:
            return {"slice": item((value.start, value.stop, value.step))}
        if kind is complex:
            return {"complex": [value.real, value.imag]}
        if issubclass(kind, np.dtype) and value == np.dtype(value.str):
            return {"dtype": value.str}
        if kind is type and (value in _NUMBER_CLASSES.values() or issubclass(value, np.number | np.bool_)):
            return {"class": value.__name__ if value.__module__ == "builtins" else np.dtype(value).str}
        raise unsupported(f"a {kind.__name__} as an argument of a custom op", "bind it in the op's own function")

    return json.dumps({"args": list(map(item, args)), "kwargs": {key: item(each) for key, each in kwargs.items()}})


def decode(text: str, count: int, operand: Callable[[str, int], Any]) -> tuple[list[Any], dict[str, Any]]:
    """With no text, as for a built-in op, the arguments are the `count` operands."""
    if not text:
        return [operand("array", position) for position in range(count)], {}

    def item(value: Any) -> Any:
        if type(value) is list:
            return tuple(map(item, value))
        if type(value) is not dict:
            return value
        ((tag, detail),) = value.items()
        match tag:
            case "list":
                return list(item(detail))
            case "dict":
                return dict(item(detail))
            case "slice":
                return slice(*item(detail))
            case "complex":
                return complex(*detail)
            case "dtype":
                return np.dtype(detail)
            case "class":
                return _NUMBER_CLASSES.get(detail) or np.dtype(detail).type
        return operand(tag, detail)

    call = json.loads(text)
    return list(map(item, call["args"])), {key: item(each) for key, each in call["kwargs"].items()}
