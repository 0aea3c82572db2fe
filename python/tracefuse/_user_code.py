"""Which modules, functions and classes are the user's own, and so are followed while tracing."""

from __future__ import annotations

import abc
import dataclasses
import functools
import sys
import types
import typing
from collections.abc import Callable, Iterator
from typing import Any

_LIBRARIES = frozenset({"tracefuse", "numpy", "awkward", "vector", "xarray"})
# Installed packages count once they have a function under jit.
_packages: set[str] = set()
_PLAIN_BASES = (object, abc.ABC, typing.Generic)
_ARRAY_PROTOCOLS = ("__array__", "__array_ufunc__", "__array_function__", "__dlpack__", "__cuda_array_interface__")


class _ClassTest(typing.Protocol):
    """A cached function, whose own type mypy does not let take classes."""

    def __call__(self, kind: type, /) -> bool: ...
    def cache_clear(self) -> None: ...


def _cached(test: Callable[[type], bool]) -> _ClassTest:
    return typing.cast(_ClassTest, functools.lru_cache(4096)(test))


def is_library(module: object) -> bool:
    return str(module).partition(".")[0] in _LIBRARIES


def is_standard(module: object) -> bool:
    return str(module).partition(".")[0] in sys.stdlib_module_names


def is_of_pandas(value: object) -> bool:
    """Whether it is one of its modules, classes, functions, objects or methods."""
    value = value.__self__ if type(value) is types.MethodType else value
    is_named = isinstance(value, type | types.FunctionType) or type(value).__name__.startswith("cython_function")
    module = value.__name__ if type(value) is types.ModuleType else (value if is_named else type(value)).__module__
    return str(module).partition(".")[0] == "pandas"


def may_be_users(module: object) -> bool:
    """Whether it is the user's own, or an installed package that tracefuse does not know."""
    return not is_library(module) and not is_standard(module)


def adopt_package_of(function: object) -> None:
    module = getattr(function, "__module__", None)
    if may_be_users(module) and not is_users(module):
        _packages.add(str(module).partition(".")[0])
        is_plain_class.cache_clear()
        is_structure.cache_clear()


def is_users(module: object) -> bool:
    if not may_be_users(module):
        return False
    file = getattr(sys.modules.get(str(module)), "__file__", None) or ""
    return str(module).partition(".")[0] in _packages or not ("site-packages" in file or "dist-packages" in file)


@_cached
def is_plain_class(kind: type) -> bool:
    """Whether it is the user's, and can be made again with no effect elsewhere."""
    own = [each for each in kind.__mro__ if each not in _PLAIN_BASES]
    return (
        bool(own)
        and type(kind) in (type, abc.ABCMeta)
        and all(is_users(each.__module__) and "__init_subclass__" not in vars(each) for each in own)
        and not hasattr(kind, "__del__")
    )


@_cached
def is_structure(kind: type) -> bool:
    """Whether its instances are taken apart into their attributes."""
    if any(hasattr(kind, name) for name in _ARRAY_PROTOCOLS):
        return False
    return kind is types.SimpleNamespace or dataclasses.is_dataclass(kind) or is_plain_class(kind)


def names_in(code: types.CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from names_in(constant)


def unbound(function: Any) -> tuple[Any, tuple[Any, ...]]:
    """A function and its first arguments. The object of a user's method is an argument like any other."""
    if isinstance(function, types.MethodType) and is_structure(type(function.__self__)):
        return function.__func__, (function.__self__,)
    return function, ()


def attributes_of(value: Any) -> dict[str, Any]:
    slots = {
        name: stored
        for each in type(value).__mro__
        for name, member in vars(each).items()
        if isinstance(member, types.MemberDescriptorType) and not name.startswith("__")
        for stored in _stored(value, name)
    }
    return slots | next(iter(_stored(value, "__dict__")), {})


def _stored(owner: Any, name: str) -> list[Any]:
    """The attribute, if there is one, past the class's own ways of finding it."""
    try:
        return [object.__getattribute__(owner, name)]
    except AttributeError:
        return []


def set_attribute(owner: Any, name: str, value: object) -> None:
    """As it is stored: past properties, and past a frozen dataclass's refusal."""
    if isinstance(getattr(type(owner), name, None), types.MemberDescriptorType):
        object.__setattr__(owner, name, value)
    else:
        object.__getattribute__(owner, "__dict__")[name] = value


def with_attributes(kind: type, attributes: dict[str, Any]) -> Any:
    made = types.SimpleNamespace() if kind is types.SimpleNamespace else object.__new__(kind)
    for name, value in attributes.items():
        set_attribute(made, name, value)
    return made
