"""Changing the items of a call's arguments, which may be nested."""

from typing import Any


def map_items(value: Any, change: Any, *, copies: bool = False) -> Any:
    """Through tuples, lists, dicts and slices. Unless it `copies`, they are kept where nothing in them changes."""
    kind: Any = type(value)
    if kind is slice:
        return slice(*map_items((value.start, value.stop, value.step), change))
    if not (kind is dict or kind is list or issubclass(kind, tuple)):
        return change(value)
    before = list(value.values() if kind is dict else value)
    items = [map_items(item, change, copies=copies) for item in before]
    if not copies and all(new is old for new, old in zip(items, before, strict=True)):
        return value
    if kind is dict:
        return dict(zip(value, items, strict=True))
    return kind(*items) if hasattr(kind, "_fields") else kind(items)
