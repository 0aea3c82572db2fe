"""Awkward's layouts as types and buffers, and back. Awkward is imported only by the user, or for a result."""

from __future__ import annotations

import functools
import importlib
import re
from collections.abc import Iterator, Set
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tracefuse import _core
from tracefuse._dtypes import DTYPE_NAMES
from tracefuse._handles import Handles

parse_type = functools.lru_cache(maxsize=256)(_core.Type)


@functools.lru_cache(maxsize=4096)
def _quote(text: str) -> str:
    return '"' + re.sub(r'["\\\x00-\x1f]', lambda match: f"\\x{ord(match[0]):02x}", text) + '"'


def _is_opaque(layout: Any) -> bool:
    parameters = layout.parameters
    if parameters and (parameters.get("__array__") is not None or parameters.get("__list__") is not None):
        return True
    return bool(layout.dtype not in DTYPE_NAMES if layout.is_numpy else layout.is_union)


def item_type(layout: Any) -> str:
    """The text of the type of one item. Lists of no known type hold float64."""
    if _is_opaque(layout):
        return f"opaque[{_quote(str(layout.form.type))}]"
    if layout.is_numpy:
        name = DTYPE_NAMES[layout.dtype]
        return name if layout.data.ndim == 1 else "".join(f"{size} * " for size in layout.inner_shape) + name
    if layout.is_unknown:
        return "float64"
    if layout.is_record:
        labels = [""] * len(layout.contents) if layout.is_tuple else [f"{_quote(name)}: " for name in layout.fields]
        inside = ", ".join(label + item_type(content) for label, content in zip(labels, layout.contents, strict=True))
        if name := layout.parameter("__record__"):
            return f"{_quote(name)}[{inside}]"
        return f"({inside})" if layout.is_tuple else f"{{{inside}}}"
    if layout.is_list:
        return f"{layout.size if layout.is_regular else 'var'} * {item_type(layout.content)}"
    return f"option[{item_type(layout.content)}]" if layout.is_option else item_type(layout.content)


def has_opaque(item: _core.Type) -> bool:
    return item._form == "opaque" or any(map(has_opaque, item._contents))


class IndirectError(Exception):
    """A column that is needed lies beneath an index, or starts and stops."""


def _is_indirect(layout: Any) -> bool:
    return bool(layout.is_indexed or type(layout).__name__ == "ListArray")


def _count_parts(layout: Any) -> int:
    if _is_opaque(layout) or layout.is_numpy or layout.is_unknown:
        return 1
    if layout.is_record:
        return sum(map(_count_parts, layout.contents))
    return _count_parts(layout.content) + int(layout.is_option or (layout.is_list and not layout.is_regular))


def present(layout: Any) -> NDArray[Any]:
    is_usable = type(layout).__name__ == "ByteMaskedArray" and layout.valid_when
    return np.asarray(layout.mask.data).view(bool) if is_usable else np.asarray(layout.mask_as_bool(valid_when=True))


def buffers(layout: Any, name: str, needed: Set[str] | None, handles: Handles) -> Iterator[NDArray[Any] | None]:
    """One buffer for each number, opaque item, `var` and option, or None where its dotted name is not needed."""
    if needed is not None and name not in needed:
        yield from [None] * _count_parts(layout)
    elif _is_opaque(layout):
        yield handles.of(layout)
    elif layout.is_numpy or layout.is_unknown:
        yield np.asarray(layout.data).reshape(-1) if layout.is_numpy else np.empty(0)
    elif layout.is_record:
        for field, content in zip(layout.fields, layout.contents, strict=True):
            yield from buffers(content, f"{name}.{field}", needed, handles)
    elif _is_indirect(layout):
        raise IndirectError
    else:
        if not layout.is_regular:
            yield present(layout) if layout.is_option else np.asarray(layout.offsets.data)
        yield from buffers(layout.content, name, needed, handles)


def split(ak: Any, layout: Any) -> list[Any]:
    """The pieces that `with_layouts` takes: each index, or starts and stops, stands in place of its content."""
    pieces = [None]

    def direct(node: Any) -> Any:
        if _is_opaque(node) or node.is_numpy or node.is_unknown:
            return node
        if node.is_record:
            return node.copy(contents=[direct(each) for each in node.contents])
        if not _is_indirect(node):
            return node.copy(content=direct(node.content))
        pieces.append(direct(node.content))
        kind = "ranges" if node.is_list else "option" if node.is_option else "index"
        positions = [
            ak.contents.NumpyArray(each.data) for each in ((node.starts, node.stops) if node.is_list else (node.index,))
        ]
        return ak.contents.RecordArray(
            positions, None, node.length, parameters={"__record__": f"\1{kind} {len(pieces) - 1}"}
        )

    pieces[0] = direct(layout)
    return pieces


def _build(ak: Any, item: _core.Type, length: int, parts: Iterator[NDArray[Any]], handles: Handles) -> Any:
    form, contents = item._form, item._contents
    if form == "number":
        return ak.contents.NumpyArray(next(parts))
    if form == "opaque":
        return handles.items(ak, item._name, next(parts))
    if form == "regular":
        return ak.contents.RegularArray(
            _build(ak, contents[0], length * item._size, parts, handles), item._size, length
        )
    if form == "var":
        offsets = next(parts)
        return ak.contents.ListOffsetArray(
            ak.index.Index(offsets), _build(ak, contents[0], int(offsets[-1]), parts, handles)
        )
    if form == "option":
        mask = ak.index.Index8(next(parts).view(np.int8))
        return ak.contents.ByteMaskedArray.simplified(
            mask, _build(ak, contents[0], length, parts, handles), valid_when=True
        )
    fields = [_build(ak, content, length, parts, handles) for content in contents]
    names = item._fields if item._fields or not fields else None
    return ak.contents.RecordArray(fields, names, length, parameters={"__record__": item._name} if item._name else None)


def to_awkward(array_type: _core.Type, parts: list[NDArray[Any]], behavior: Any, handles: Handles) -> Any:
    if array_type._form == "option":
        is_present, value = parts
        return value[()] if is_present else None
    ak = importlib.import_module("awkward")
    return ak.Array(_build(ak, array_type._contents[0], array_type._size, iter(parts), handles), behavior=behavior)
