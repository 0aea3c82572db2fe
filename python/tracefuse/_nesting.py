"""Arguments and results nested in tuples, lists, dicts, objects, structured arrays and xarray's objects.

A tree is (tag, detail, children). The IR text holds the same tree with each detail written as text. In results,
"argument" and "container" name by position what the caller passed, "result" an array that is there twice, and "edited"
pairs a result with the function's changes.
"""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterator, Mapping
from typing import Any, TypeAlias

import numpy as np

from tracefuse import _edits, _xarray
from tracefuse._structured import Structured, fields_of, from_fields, is_structured
from tracefuse._user_code import attributes_of, is_structure, with_attributes

Tree: TypeAlias = tuple[str, Any, tuple[Any, ...]]

LEAF: Tree = ("array", None, ())
_KEYED = ("dict", "object", "structured", "xarray")
_BY_POSITION = ("argument", "container", "result")
_MUTABLE = ("list", "dict", "object")
_LOOSELY_EQUAL = (float, complex, np.inexact, tuple, frozenset, range)


class Identity:
    """A static value that is equal only to itself."""

    def __init__(self, value: object) -> None:
        self.value = value

    def __eq__(self, other: object) -> bool:
        return type(other) is Identity and other.value is self.value

    def __hash__(self) -> int:
        return id(self.value)

    def __repr__(self) -> str:
        return repr(self.value)


def flatten(
    value: Any,
    classify: Callable[[Any], Tree],
    known: dict[int, Tree] | None = None,
    attribute: Callable[[Any], Tree] | None = None,
    containers: list[Any] | None = None,
) -> Tree:
    """The hashable shape of `value`.

    `classify` gives the tree of all that is not a container, and `attribute`, if given, of such a thing in an object.
    `known` has trees by `id`, which stand for values of any kind. `containers`, which needs `known`, collects the
    lists, dicts and objects; one that is met again is then static.
    """
    kind = type(value)
    if known and id(value) in known:
        return known[id(value)]
    if kind is np.ndarray and value.dtype.names is None:
        return classify(value)
    if containers is not None and known is not None and (kind is list or kind is dict or is_structure(kind)):
        containers.append(value)
        known[id(value)] = static(Identity(value))
    if kind is tuple or kind is list:
        return kind.__name__, None, tuple([flatten(item, classify, known, attribute, containers) for item in value])
    if kind is dict:
        return "dict", None, _keyed(value, classify, known, attribute, containers)
    if issubclass(kind, tuple) and hasattr(kind, "_fields"):
        return "tuple", kind, tuple([flatten(item, classify, known, attribute, containers) for item in value])
    if is_structure(kind):
        if containers is None:  # an attribute may lead back to the object
            known = {**(known or {}), id(value): static(Identity(value))}
        return "object", kind, _keyed(attributes_of(value), attribute or classify, known, attribute, containers)
    if is_structured(value):
        form = Structured(value.dtype, value.ndim, isinstance(value, np.recarray))
        return "structured", form, _keyed(fields_of(value), classify, known, attribute)
    if _xarray.is_labelled(value):
        labels, data = _xarray.take_apart(value)
        return "xarray", labels, _keyed(data, classify, known, attribute)
    return classify(value)


def _keyed(items: Mapping[Any, Any], *options: Any) -> tuple[Tree, ...]:
    return tuple([("key", exactly(key), (flatten(item, *options),)) for key, item in items.items()])


def exactly(value: object) -> tuple[type, Any, str | None]:
    """The detail of a key or a static value. It tells True from 1, -0.0 from 0.0, and range(0) from range(5, 5)."""
    kind = type(value)
    return kind, value, repr(value) if issubclass(kind, _LOOSELY_EQUAL) else None


def static(value: object) -> Tree:
    return "static", exactly(value), ()


def _as_it_is(value: Any) -> Any:
    return value


def unflatten(
    tree: Tree,
    leaves: Iterator[Any],
    convert: Callable[[Any], Any] = _as_it_is,
    given: Callable[[str, int], Any] | None = None,
    empty: Iterator[Any] | None = None,
    labelled: list[Any] | None = None,
) -> Any:
    """`convert` is applied to static values, keys and classes. `given` finds what a tree names by position.

    `empty` has the lists, dicts and objects to fill, in the order in which `flatten` collected theirs. `labelled`
    collects xarray's objects.
    """
    tag, detail, children = tree
    if tag == "array":
        return next(leaves)
    if tag == "static":
        return convert(detail[1].value if detail[0] is Identity else detail[1])
    if given is not None and tag in _BY_POSITION:
        return given(tag, detail)
    made = next(empty) if empty is not None and tag in _MUTABLE else None
    if tag in _KEYED:
        named = {
            convert(key[1]): unflatten(item, leaves, convert, given, empty, labelled) for _, key, (item,) in children
        }
        if tag == "structured":
            return from_fields(detail, named)
        if tag == "xarray":
            made = detail.around(named)
            if labelled is not None:
                labelled.append(made)
            return made
        if made is None:
            return named if tag == "dict" else with_attributes(convert(detail), named)
        for key, item in named.items():
            _edits.apply(made, key, [item])
        return made
    items = [unflatten(child, leaves, convert, given, empty, labelled) for child in children]
    if tag == "complex":
        return items[0]._as_complex(items[1]) if hasattr(items[0], "_as_complex") else complex(*items)
    if tag == "list":
        made = [] if made is None else made
        made.extend(items)
        return made
    return tuple(items) if detail is None else detail(*items)


def map_leaves(value: Any, change: Callable[[Any], Any]) -> Any:
    """The same containers around what `change` makes of all else."""
    changed: list[Any] = []

    def classify(leaf: Any) -> Tree:
        changed.append(change(leaf))
        return LEAF

    return unflatten(flatten(value, classify), iter(changed))


def walk(tree: Tree) -> Iterator[Tree]:
    yield tree
    for child in tree[2]:
        yield from walk(child)


def are_labelled(tree: Tree, is_inside: bool = False) -> Iterator[bool]:
    """For each leaf, whether it is in one of xarray's objects."""
    if tree[0] == "array":
        yield is_inside
    for child in tree[2]:
        yield from are_labelled(child, is_inside or tree[0] == "xarray")


def leaf_names(tree: Tree, name: str) -> Iterator[str]:
    tag, _, children = tree
    if tag == "array":
        yield name
    for position, child in enumerate(children):
        if child[0] == "key":
            yield from leaf_names(child[2][0], f"{name}.{child[1][1]}")
        else:
            yield from leaf_names(child, f"{name}.{position}")


def to_text(tree: Tree) -> Tree:
    tag, detail, children = tree
    text = ""
    if tag in ("key", "static"):
        text = repr(detail[1])
    elif tag == "object":
        text = detail.__qualname__
    elif tag == "structured":
        text = f"({np.dtype((np.void, detail.dtype))}, {detail.ndim}, {detail.has_attributes})"
    elif tag in ("parameter", "xarray", *_BY_POSITION):
        text = str(detail)
    return tag, text, tuple(to_text(child) for child in children)


def from_text(tree: Tree) -> Tree:
    """Only literals are read back: text is never run."""
    tag, text, children = tree
    detail: Any = None
    if tag in ("key", "static", "object", "structured", *_BY_POSITION):
        try:
            detail = ast.literal_eval(text)
        except (ValueError, SyntaxError):
            raise ValueError(f"the program returns {text}, which cannot be restored from IR text") from None
    elif tag == "xarray":
        detail = _xarray.Labels.parse(text)
    elif tag not in ("array", "tuple", "list", "dict", "edited", "complex"):
        raise ValueError(f"the IR text nests its results in '{tag}', which is not known")
    if tag in ("key", "static"):
        detail = exactly(detail)
    elif tag == "structured":
        detail = Structured(np.dtype(detail[0]), *detail[1:])
    return tag, detail, tuple(from_text(child) for child in children)


def _parts(expected: Tree, value: Any, name: str) -> Iterator[tuple[Tree, Any, str]]:
    """The items of a container, each with its tree in text form and its name."""
    tag, text, children = expected
    if tag in _KEYED:
        items = value if tag == "dict" and type(value) is dict else None
        if tag == "object" and is_structure(type(value)):
            items = attributes_of(value)
        elif tag == "structured" and is_structured(value):
            items = fields_of(value)
        elif tag == "xarray":
            labels, items = _xarray.take_apart(value) if _xarray.is_labelled(value) else (None, None)
            if repr(labels) != text:
                raise ValueError(f"argument {name} must have the labels that xarray's had when the program was traced")
        by_text = {repr(key): item for key, item in (items or {}).items()}
        if items is None or by_text.keys() != {child[1] for child in children}:
            what = {"dict": "a dict with the keys", "object": "an object with", "structured": "an array with"}[tag]
            raise TypeError(f"argument {name} must be {what} {', '.join(child[1] for child in children)}")
        return ((child, by_text[key], f"{name}[{key}]") for _, key, (child,) in children)
    if tag == "complex" and isinstance(value, int | float | complex):
        value = float(value.real), float(value.imag)
    if not isinstance(value, tuple | list) or len(value) != len(children):
        raise TypeError(f"argument {name} must be a {tag} of {len(children)} items")
    return ((child, value[position], f"{name}[{position}]") for position, child in enumerate(children))


def match(expected: Tree, value: Any, name: str) -> Iterator[Any]:
    """The leaves of `value`, which must be nested as a tree in text form says."""
    tag, text, _ = expected
    if tag == "array":
        yield value
    elif tag != "static":
        for part in _parts(expected, value, name):
            yield from match(*part)
    elif repr(value) != text:
        raise ValueError(f"argument {name} was {text} when the program was traced, and is now {value!r}")


def containers(expected: Tree, value: Any) -> Iterator[Any]:
    """The lists, dicts and objects in `value`, in the order of a tree in text form."""
    if expected[0] in _MUTABLE:
        yield value
    if expected[0] in (*_MUTABLE, "tuple"):
        for tree, item, _ in _parts(expected, value, ""):
            yield from containers(tree, item)
