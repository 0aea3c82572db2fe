"""The nplikes of this process: finding the installed ones, and telling them Python's classes without an import."""

from __future__ import annotations

import abc
import importlib.util
import os
import sys
import threading
import warnings
from collections.abc import Callable, Hashable, Iterable, Mapping
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any

from tracefuse import _core, _versions
from tracefuse._errors import BackendWarning, user_line
from tracefuse._foreign import ForeignArray

ENTRY_POINT_GROUP = "tracefuse.backends"
# A trace makes classes of its own, which a cache must not keep for ever.
MOST_CACHED_TYPES = 1024

_NO_DEFAULT: Any = object()
# A registration replaces this dict, so that a lookup which began earlier fills only the old one.
_owners: dict[type, _core.Nplike] = {}
_makers: dict[str, Callable[[Any], Any]] = {}
_discovery = threading.Lock()
_is_discovered = False


def _forget_owners() -> None:
    global _owners
    _owners = {}


def _warn(message: str) -> None:
    warnings.warn_explicit(message, BackendWarning, *user_line())


_search_path_warnings = _core.open_registry(_versions.load, _warn, _forget_owners)


def discover() -> None:
    """Reads the manifests of the installed packages, once."""
    global _is_discovered
    if _is_discovered:
        return
    with _discovery:
        found = [] if _is_discovered else [*_search_path_warnings, *_add_entry_points()]
        _is_discovered = True
    for message in found:
        _warn(message)


def _may_have_entry_points() -> bool:
    """False if all packages are in plain folders, and none names our group."""
    if any(hasattr(each, "find_distributions") for each in sys.meta_path if each is not PathFinder):
        return True
    for folder in sys.path:
        try:
            names = os.listdir(folder or ".")
        except FileNotFoundError:
            continue
        except (OSError, TypeError):
            return True
        for name in names:
            if name[-5:].lower() == "-info" and os.access(path := f"{folder or '.'}/{name}/entry_points.txt", os.R_OK):
                with open(path, "rb", buffering=0) as file:
                    if ENTRY_POINT_GROUP.encode() in file.read():
                        return True
    return False


def _add_entry_points() -> list[str]:
    if not _may_have_entry_points():
        return []
    import importlib.metadata  # takes longer than compiling most programs

    found, entries = [], set()
    for package in importlib.metadata.distributions():
        # Only a file that names our group is parsed, so that another package's broken one is no concern of ours.
        try:
            if ENTRY_POINT_GROUP in (package.read_text("entry_points.txt") or ""):
                entries |= {(each.name, each.value) for each in package.entry_points.select(group=ENTRY_POINT_GROUP)}
        except (OSError, TypeError, ValueError) as error:
            found.append(f"the entry points of {package.name} are skipped: {error}")
    for name, value in sorted(entries):
        try:
            found += _core.add_manifests([str(_manifest_of(value))])
        except (ImportError, TypeError, ValueError) as error:
            found.append(f"the back end of the entry point {name} is skipped: {error}")
    return found


def _manifest_of(entry: str) -> Path:
    """`package.folder:file.toml`. Only the outermost package is looked for, since that imports nothing."""
    module, _, file = entry.partition(":")
    package, *folders = module.strip().split(".")
    spec = importlib.util.find_spec(package)
    if spec is None or not spec.submodule_search_locations or not file:
        raise ValueError(f"{entry} does not name a file in an installed package, as in package:backend.toml")
    paths = [Path(root, *folders, file.strip()) for root in spec.submodule_search_locations]
    return next((each for each in paths if each.is_file()), paths[0])


def name_of(thing: Any) -> str:
    return f"{thing.__module__}:{thing.__qualname__}"


def _loaded_class(name: str) -> type | None:
    """Past any `__getattr__`, by which a package may import its parts."""
    module, _, path = name.partition(":")
    found: Any = sys.modules.get(module)
    for part in path.split("."):
        found = getattr(found, "__dict__", {}).get(part)
    return found if isinstance(found, type) else None


def describe(kind: type, more_types: Iterable[str] = ()) -> _core.ArrayType:
    """By where its bases are defined, and by the names that back ends have for them, which may be public aliases."""
    discover()
    distances = {name_of(base): steps for steps, base in reversed(list(enumerate(kind.__mro__)))}
    for name in {*_core.named_classes(), *(each.lstrip("~@") for each in more_types)}:
        base = _loaded_class(name)
        if base in kind.__mro__:
            distances[name] = kind.__mro__.index(base)
        elif base is not None and _is_subclass(kind, base):
            # Any other abstract base is narrower than ours.
            distances[name] = _core.ArrayType.abstract + (base is ForeignArray)
    return _core.ArrayType(name_of(kind), distances)


def _is_subclass(kind: type, base: type) -> bool:
    try:
        return issubclass(kind, base)
    except TypeError:  # a protocol that cannot be checked
        return False


def state() -> Hashable:
    """Changes whenever a class may match other back ends than it did."""
    return _core.generation(), abc.get_cache_token(), len(sys.modules)


def owner(kind: type) -> _core.Nplike | None:
    discover()
    owners = _owners
    if (found := owners.get(kind) or _core.owner(describe(kind))) is not None:
        if len(owners) >= MOST_CACHED_TYPES:
            owners.clear()
        owners[kind] = found
    return found


def nplike_of(array: object, default: Any = _NO_DEFAULT) -> Any:
    """The nplike that owns a raw array's type. For anything else it gives `default`, or raises TypeError."""
    try:
        return _owners[type(array)]
    except KeyError:
        found = owner(type(array))
    if found is not None or default is not _NO_DEFAULT:
        return found or default
    raise TypeError(
        f"no nplike takes arrays of type {name_of(type(array))}; add one with register_nplike, "
        "or use backend_of for a container"
    )


def nplikes() -> list[_core.Nplike]:
    """All that are registered, the built-in ones first. None of them is loaded for this."""
    discover()
    return _core.nplikes()


def maker_of(nplike: _core.Nplike) -> Callable[[Any], Any] | None:
    """What makes one of its arrays from a DLPack array, if it says."""
    if nplike.name not in _makers and nplike._from_dlpack:
        maker = _versions.load(nplike._from_dlpack)
        if isinstance(maker, str):
            raise ValueError(f"the from_dlpack of the back end {nplike.name} cannot be loaded: {maker}")
        _makers[nplike.name] = maker.function
    return _makers.get(nplike.name)


def as_strings(given: Any) -> list[str]:
    """One name or class, or several."""
    items: list[Any] = list(given) if isinstance(given, Iterable) and not isinstance(given, str | type) else [given]
    for each in items:
        if not isinstance(each, str | type | _core.Nplike):
            raise TypeError(f"a type or a back end is given by its name, or as itself, and not as {each!r}")
    return [name_of(each) if isinstance(each, type) else getattr(each, "name", each) for each in items]


def register_nplike(
    name: str | os.PathLike[str],
    /,
    primary_types: Iterable[str | type] | str | type = (),
    *,
    secondary_types: Iterable[str | type] | str | type = (),
    before: Iterable[str] | str = (),
    after: Iterable[str] | str = (),
    opt_in: bool = False,
    devices: Iterable[str] | str = "host",
    index_nplike: str = "",
    from_dlpack: Callable[[Any], Any] | str = "",
    immutable: bool = False,
    offers: Mapping[Any, Callable[..., Any] | str] | None = None,
) -> _core.Nplike:
    """Adds a back end, by the keys of a manifest or by the path of one. Later calls of any program may use it.

    A class may stand for its type string, a function for its `module:qualname`, and a custom op for itself.
    """
    discover()
    if not isinstance(name, str) or name.endswith(".toml"):
        try:
            return _core.add_manifest(os.fspath(name))
        except ValueError as error:
            raise ValueError(f"{name}: {error}") from None
    by_name: dict[str, object] = {}
    of_one_op: dict[str, object] = {}
    for op, given in (offers or {}).items():
        version = given if isinstance(given, str) else _versions.Version(given)
        if hasattr(op, "_op") and not isinstance(version, str):
            of_one_op[op._op] = version
        elif isinstance(key := getattr(op, "name", op), str):
            by_name[key] = version
        else:
            raise TypeError(f"{op!r} cannot be offered; give an op's name, a custom op or a dispatchable function")
    nplike = _core.add_nplike(
        name,
        *map(as_strings, (primary_types, secondary_types, before, after)),
        bool(opt_in),
        as_strings(devices),
        index_nplike,
        from_dlpack if isinstance(from_dlpack, str) else "",
        bool(immutable),
        by_name,
    )
    for op, implemented in of_one_op.items():
        _core.implement(op, name, implemented)
    if callable(from_dlpack):
        _makers[name] = from_dlpack
    return nplike
