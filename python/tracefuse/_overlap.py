"""Arguments that share memory with one that is written. A trace takes them as views of one array."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any, TypeAlias

import numpy as np

from tracefuse import _core

# By the position of a leaf: that of the leaf which is replaced by their common base, and the subscript of that base.
Views: TypeAlias = dict[int, tuple[int, tuple[Any, ...]]]


def _is_same_view(a: Any, b: Any) -> bool:
    return (
        bool(a.__array_interface__["data"][0] == b.__array_interface__["data"][0])
        and (a.shape, a.dtype) == (b.shape, b.dtype)
        and all(size == 1 or x == y for size, x, y in zip(a.shape, a.strides, b.strides, strict=True))
    )


def _subscript(base: Any, view: Any) -> tuple[Any, ...] | None:
    """Positions and (start, stop, step) triples that take `view` from a contiguous base, if there are any."""
    offset = view.__array_interface__["data"][0] - base.__array_interface__["data"][0]
    if not base.flags.c_contiguous or not 0 <= offset < base.nbytes:
        return None
    key: list[Any] = [int(position) for position in np.unravel_index(offset // base.itemsize, base.shape)]
    axis = 0
    for size, stride in zip(view.shape, view.strides, strict=True):
        while axis < base.ndim and size > 1 and stride % base.strides[axis] != 0:
            axis += 1
        if axis == base.ndim:
            return None
        step = stride // base.strides[axis] if size > 1 else 1
        stop = key[axis] + size * step
        key[axis] = key[axis], None if stop < 0 else stop, step or 1
        axis += 1
    return tuple(key) if _is_same_view(take(base, key), view) else None


def _bases(view: Any) -> Iterator[Any]:
    """NumPy names only the owner of the memory, which may have been reshaped before it was sliced."""
    owner = view.base if isinstance(view.base, np.ndarray) else view
    yield owner
    strides = [*map(abs, view.strides[:-1]), owner.itemsize]
    if owner.flags.c_contiguous and all(b > 0 and a % b == 0 for a, b in pairwise([owner.nbytes, *strides])):
        yield owner.reshape([a // b for a, b in pairwise([owner.nbytes, *strides])])


def take(base: Any, key: Sequence[Any]) -> Any:
    return base[(*(slice(*item) if type(item) is tuple else item for item in key), ...)] if key else base


def find_views(leaves: Sequence[Any], written: Sequence[int]) -> tuple[list[Any], Views]:
    """The leaves with each such group replaced by its base. A group that is no set of slices stays as it is."""
    leaves, views = list(leaves), Views()
    for first in written:
        if first in views or first >= len(leaves) or not isinstance(target := leaves[first], np.ndarray):
            continue
        group = [first]
        for member in group:
            group += [
                position
                for position, each in enumerate(leaves)
                if position not in group and isinstance(each, np.ndarray) and _core.may_overlap(leaves[member], each)
            ]
        base, keys = target, [()] * len(group)
        if not all(_is_same_view(target, leaves[member]) for member in group):
            for base in _bases(target):
                if None not in (keys := [_subscript(base, leaves[member]) for member in group]):  # type: ignore[misc]
                    break
        if len(group) > 1 and None not in keys:
            for member, key in zip(group, keys, strict=True):
                views[member], leaves[member] = (first, key), 0
            leaves[first] = base
    return leaves, views
