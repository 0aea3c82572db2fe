"""Strings and other opaque items, which programs move as numbers."""

from __future__ import annotations

import threading
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

# Past this, a chunk of a file is dropped, and read again if a result has some of its items.
MOST_KEPT_BYTES = 64 << 20
# Several threads may read a lazy array for one call.
_NUMBERING = threading.Lock()


class _Source(NamedTuple):
    first: int
    end: int
    layout: Callable[[], Any]


class Handles:
    """Numbers the items of one call, from 1. A program may put 0 beneath a None."""

    def __init__(self) -> None:
        self._sources: dict[str, list[_Source]] = {}
        self._kept_bytes = 0

    def of(self, layout: Any, description: str | None = None, again: Callable[[], Any] | None = None) -> NDArray[Any]:
        with _NUMBERING:
            sources = self._sources.setdefault(description or str(layout.form.type), [])
            first = sources[-1].end if sources else 1
            self._kept_bytes += layout.nbytes if again else 0
            read = again if again and self._kept_bytes > MOST_KEPT_BYTES else lambda: layout
            sources.append(_Source(first, first + layout.length, read))
        return np.arange(first, first + layout.length)

    def items(self, ak: Any, description: str, handles: NDArray[Any]) -> Any:
        sources = self._sources.get(description, [])  # none for a lazy array with no rows
        highest = handles.max(initial=0)
        if highest == 0:
            form = sources[0].layout().form if sources else _form_of(ak, description)
            return ak.Array(form.length_one_array())[handles].layout
        handles = np.where(handles == 0, highest, handles)
        ends = np.array([each.end for each in sources])
        if (source := sources[np.searchsorted(ends, highest, "right")]).first <= handles.min():
            return ak.Array(source.layout())[handles - source.first].layout
        order = np.argsort(handles, kind="stable")
        groups = np.split(handles[order], np.searchsorted(handles[order], ends[:-1]))
        pieces = [
            ak.copy(ak.to_packed(ak.Array(source.layout())[own - source.first])).layout  # a view would hold the chunk
            for source, own in zip(sources, groups, strict=True)
            if len(own)
        ]
        return _joined(ak, pieces)[np.argsort(order, kind="stable")].layout


def _form_of(ak: Any, description: str) -> Any:
    form = ak.forms.from_type(ak.types.from_datashape(description, highlevel=False))
    if form.is_option and form.content.is_indexed:  # one node holds both the option and the categories
        return form.copy(content=form.content.content, parameters=form.content.parameters)
    return form


def _joined(ak: Any, pieces: list[Any]) -> Any:
    if pieces[0].parameter("__array__") != "categorical":
        return ak.concatenate(pieces, mergebool=False)
    # Awkward does not join these.
    categories = ak.concatenate([each.content for each in pieces])
    _, first, numbers = np.unique(list(map(repr, categories.to_list())), return_index=True, return_inverse=True)
    index, start = [], 0
    for each in pieces:
        own = np.append(numbers[start : (start := start + each.content.length)], -1)
        index.append(own[np.maximum(each.index.data.astype(np.int64), -1)])
    content = ak.to_packed(categories[first], highlevel=False)
    return ak.Array(pieces[0].copy(index=ak.index.Index64(np.concatenate(index)), content=content))
