"""What a function has changed in lists, dicts, sets, objects, classes and closures, so that a call can do the same."""

from __future__ import annotations

import types
from collections import deque
from collections.abc import Iterator
from typing import Any, TypeAlias

from tracefuse._user_code import attributes_of, set_attribute

# The container, a key, and a list of the new value. That list is empty for a deletion.
Edit: TypeAlias = tuple[Any, Any, list[Any]]


def state_of(container: Any) -> dict[Any, Any]:
    if isinstance(container, dict):
        return dict(container)
    if isinstance(container, list | deque):
        return dict(enumerate(container))
    if isinstance(container, set):
        return dict.fromkeys(container)
    if isinstance(container, types.CellType):
        try:
            return {None: container.cell_contents}
        except ValueError:
            return {}
    return dict(vars(container)) if isinstance(container, type) else attributes_of(container)


def between(target: Any, before: dict[Any, Any], container: Any) -> Iterator[Edit]:
    """The edits that do to `target` what was done to `container` since it had the state `before`."""
    after = state_of(container)
    changed = [key for key, value in after.items() if key not in before or before[key] is not value]
    # From the end, so that a list's other items stay where they are.
    yield from ((target, key, []) for key in reversed(before) if key not in after)
    yield from ((target, key, [after[key]]) for key in changed)


def apply(container: Any, key: Any, value: list[Any]) -> None:
    if isinstance(container, set):
        (container.add if value else container.discard)(key)
    elif isinstance(container, list):
        container[key : key + 1] = value
    elif isinstance(container, deque) and key == len(container):
        container.extend(value)
    elif isinstance(container, dict | deque):
        if value:
            container[key] = value[0]
        elif isinstance(container, deque) or key in container:
            del container[key]
    elif not value:
        delattr(container, "cell_contents" if key is None else key)
    elif isinstance(container, type | types.CellType):
        setattr(container, "cell_contents" if key is None else key, value[0])
    else:
        set_attribute(container, key, value[0])
