"""Copies of the user's functions, classes and objects, in which captured arrays are tracers and NumPy is a proxy.

NumPy's protocols miss `np.asarray(x)`, `np.zeros(x.shape)` and `table[x]`. Tracing copies catches these, and leaves the
originals as they are for other threads. What the function changes in a copy is noted, and done to the original later.
"""

from __future__ import annotations

import builtins
import collections
import functools
import inspect
import types
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from tracefuse import _builtins, _edits, _proxies
from tracefuse._errors import unsupported
from tracefuse._tracer import TypeTracer
from tracefuse._undo import Undo, undo_for
from tracefuse._user_code import (
    attributes_of,
    is_of_pandas,
    is_plain_class,
    is_structure,
    is_users,
    may_be_users,
    names_in,
    set_attribute,
    with_attributes,
)

if TYPE_CHECKING:
    from tracefuse._recording import Recording

_ATOMS = frozenset({bool, int, float, complex, str, bytes, types.NoneType})
_STANDARD_CONTAINERS = frozenset(
    {list, dict, set, collections.deque, collections.defaultdict, collections.OrderedDict, collections.Counter}
)
_CACHED_FUNCTION = type(functools.cache(len))
_OF_THE_CLASS_ITSELF = frozenset({"__dict__", "__weakref__", "__slots__", "__abstractmethods__", "_abc_impl"})


class _Globals(dict[str, Any]):
    """Filled as names are read."""

    def __init__(self, shadows: Shadows, real: dict[str, Any]) -> None:
        super().__init__(
            {
                name: real[name]
                for name in ("__name__", "__package__", "__file__", "__spec__", "__loader__")
                if name in real
            }
        )
        self["__builtins__"] = shadows.builtins
        self._shadows, self._real = shadows, real
        self.as_read = dict(self)

    def __missing__(self, name: str) -> Any:
        if name == "type" and name not in self._real:
            return _proxies.where_called(type, _builtins.CalledType())
        value = self._real[name]
        if _proxies.is_intercepted(value, self._shadows.recording):
            return _proxies.where_called(value, _proxies.Intercepted(value, self._shadows.recording))
        self[name] = self.as_read[name] = self._shadows.of(value)
        return self[name]

    def __contains__(self, name: object) -> bool:
        return super().__contains__(name) or (name in self._real and name not in self.as_read)

    def get(self, name: str, default: Any = None) -> Any:
        return self[name] if name in self else default  # noqa: SIM401


class Shadows:
    def __init__(self, recording: Recording) -> None:
        self.recording = recording
        # By id. Both hold on to the object, so that its id is not used again.
        self._made: dict[int, tuple[Any, Any]] = {}
        self._originals: dict[int, Any] = {}
        self._watched: list[tuple[Any, Any, dict[Any, Any]]] = []
        self._globals: dict[int, _Globals] = {}
        # The containers among the arguments, and the positions of those that captured state leads to as well.
        self.arguments: dict[int, int] = {}
        self.shared_arguments: set[int] = set()
        self.attributes_read: set[str] = set()
        # By the id of another library's array that is captured: our view of it, and the array.
        self.foreign: dict[int, tuple[Any, Any]] = {}
        # What has no copy, by id, with a way to undo a change if one can be seen.
        self._passed: dict[int, tuple[Any, Undo | None]] = {}
        # Its C code takes a traced number for some other object, and says nothing.
        self.has_pandas = False

    @functools.cached_property
    def builtins(self) -> dict[str, Any]:
        return vars(builtins) | _builtins.builtins_for(self)

    def has(self, value: object) -> bool:
        """Whether the traced code reached it only through a copy."""
        return id(value) in self._made

    def original(self, value: Any) -> Any:
        return self._originals.get(id(value), value)

    def is_passed(self, value: object) -> bool:
        """Whether it is captured, and the traced code has the original."""
        return id(value) in self._passed

    def passed_arrays(self) -> list[Any]:
        return [value for value, _ in self._passed.values() if isinstance(value, np.ndarray)]

    def has_iterator(self) -> bool:
        """A captured one, which the traced code may have used up."""
        return any(hasattr(type(value), "__next__") for value, _ in self._passed.values())

    def copies(self) -> Iterator[tuple[Any, Any]]:
        return ((real, shadow) for real, shadow in self._made.values() if real is not shadow)

    def foreign_originals(self) -> dict[int, tuple[Any, Any]]:
        """`foreign`, by the id of the view."""
        return {id(pair[0]): pair for pair in self.foreign.values()}

    def globals_read(self) -> Iterator[tuple[dict[str, Any], str]]:
        return ((each._real, name) for each in self._globals.values() for name in each.as_read if name[:2] != "__")

    def of_arguments(self, containers: list[Any]) -> list[Any]:
        """Empty copies, to be filled. Any other way to one of these containers then leads to its copy."""
        self.arguments = {id(real): position for position, real in enumerate(containers)}
        return [self._note(real, self._empty(real)) for real in containers]

    def refuse_untraced_writes(self) -> None:
        """A change to what no tracer stands for would not be made again. It is undone."""
        if refusals := [refusal for _, undo in self._passed.values() if undo and (refusal := undo())]:
            raise unsupported(*refusals[0])

    def changes(self) -> Iterator[_edits.Edit]:
        for real, shadow, before in self._watched:
            yield from _edits.between(real, before, shadow)
        for each in self._globals.values():
            yield from _edits.between(each._real, each.as_read, dict(each))

    def of(self, value: Any) -> Any:
        kind = type(value)
        if kind in _ATOMS or id(value) in self._originals:
            return value
        if id(value) in self._made:
            if id(value) in self.arguments:
                self.shared_arguments.add(self.arguments[id(value)])
            return self._made[id(value)][1]
        self.has_pandas |= is_of_pandas(value)
        if kind is types.FunctionType:
            return self._function(value) if is_users(value.__globals__.get("__name__")) else value
        if kind in _STANDARD_CONTAINERS or kind is types.CellType or is_structure(kind):
            return self._container(value)
        if isinstance(value, type):
            return self._class(value) if is_plain_class(value) else value
        if (made := self._immutable(value)) is not None:
            return self._note(value, made)
        if id(value) not in self._passed and not issubclass(kind, TypeTracer):
            self._passed[id(value)] = value, None if self.recording.is_partial else undo_for(value)
        return value

    def entry(self, function: Any) -> Any:
        """What is called in place of the traced function, which may be one of NumPy's own."""
        is_proxied = _proxies.is_intercepted(function, self.recording)
        return _proxies.Intercepted(function, self.recording) if is_proxied else self.of(function)

    def of_library(self, function: Any) -> Any:
        """As `entry`, but a copy even of an installed package's function."""
        if type(function) is not types.FunctionType or not may_be_users(function.__globals__.get("__name__")):
            return self.entry(function)
        return self._made[id(function)][1] if self.has(function) else self._function(function)

    def globals_of(self, real: dict[str, Any]) -> _Globals:
        if id(real) not in self._globals:
            self._globals[id(real)] = _Globals(self, real)
        return self._globals[id(real)]

    def _note(self, real: Any, shadow: Any) -> Any:
        self._made[id(real)] = real, shadow
        if shadow is not real:
            self._originals[id(shadow)] = real
        return shadow

    def _immutable(self, value: Any) -> Any:
        """None for what is not followed."""
        kind = type(value)
        if kind is tuple or (issubclass(kind, tuple) and hasattr(kind, "_make")):
            items = [self.of(item) for item in value]
            if all(new is old for new, old in zip(items, value, strict=True)):
                return value
            return tuple(items) if kind is tuple else kind._make(items)
        if kind is frozenset:
            return frozenset(map(self.of, value))
        if kind is types.MethodType and is_structure(type(value.__self__)):
            return types.MethodType(self.of(value.__func__), self.of(value.__self__))
        if kind in (types.MethodType, types.BuiltinMethodType) and not isinstance(value.__self__, types.ModuleType):
            owner = self.of(value.__self__)
            return None if owner is value.__self__ else getattr(owner, value.__name__)
        if kind is _CACHED_FUNCTION and is_users(value.__module__):
            # The user's cache must not keep tracers.
            return functools.lru_cache(None, typed=True)(self.of(value.__wrapped__))
        if kind is functools.partial:
            return functools.partial(self.of(value.func), *self.of(value.args), **self.of(value.keywords))
        if kind is staticmethod or kind is classmethod:
            return kind(self.of(value.__func__))
        if kind is property:
            return property(self.of(value.fget), self.of(value.fset), self.of(value.fdel))
        return _proxies.stand_in(value, self)

    def _empty(self, real: Any) -> Any:
        kind = type(real)
        if kind is collections.deque:
            return kind(maxlen=real.maxlen)
        if kind is collections.defaultdict:
            return kind(self.of(real.default_factory))
        return with_attributes(self.of(kind), {}) if is_structure(kind) else kind()

    def _container(self, real: Any) -> Any:
        kind = type(real)
        shadow = self._note(real, self._empty(real))
        if kind is list or kind is collections.deque:
            shadow.extend(map(self.of, real))
        elif kind is set:
            shadow.update(map(self.of, real))
        elif issubclass(kind, dict):
            for key, item in real.items():
                shadow[self.of(key)] = self.of(item)
        elif kind is types.CellType:
            for item in _edits.state_of(real).values():
                shadow.cell_contents = self.of(item)
        else:
            for name, item in attributes_of(real).items():
                set_attribute(shadow, name, self.of(item))
        self._watched.append((real, shadow, _edits.state_of(shadow)))
        return shadow

    def _function(self, real: types.FunctionType) -> types.FunctionType:
        if isinstance(real.__globals__, _Globals):
            return real
        names = self.globals_of(real.__globals__)
        self.has_pandas |= any(is_of_pandas(real.__globals__.get(name)) for name in names_in(real.__code__))
        cells = tuple(map(self.of, real.__closure__ or ()))
        # A cell may have led back to the function.
        if id(real) in self._made:
            return self._made[id(real)][1]  # type: ignore[no-any-return]
        shadow: types.FunctionType = self._note(
            real, types.FunctionType(real.__code__, names, real.__name__, None, cells or None)
        )
        shadow.__defaults__, shadow.__kwdefaults__ = self.of(real.__defaults__), self.of(real.__kwdefaults__)
        shadow.__qualname__, shadow.__dict__ = real.__qualname__, self.of(real.__dict__)
        # The body of a class reads globals without asking for missing ones.
        for name in _names_in_class_bodies(real.__code__) & real.__globals__.keys() - names.keys():
            names[name] = names.as_read[name] = self.of(real.__globals__[name])
        return shadow

    def _class(self, real: type) -> type:
        bases = tuple(map(self.of, real.__bases__))
        if id(real) in self._made:
            return self._made[id(real)][1]  # type: ignore[no-any-return]
        first = {name: vars(real)[name] for name in ("__module__", "__orig_bases__", "__doc__") if name in vars(real)}
        shadow: type = self._note(real, type(real)(real.__name__, bases, first | {"__qualname__": real.__qualname__}))
        for name, member in vars(real).items():
            if (
                name not in _OF_THE_CLASS_ITSELF
                and name not in first
                and type(member) is not types.MemberDescriptorType
            ):
                setattr(shadow, name, member if name.startswith(("__dataclass", "__annotations")) else self.of(member))
        if not self.recording.is_partial:
            self._note_reads(shadow)
        self._watched.append((real, shadow, _edits.state_of(shadow)))
        return shadow

    def _note_reads(self, shadow: Any) -> None:
        """Names in the code do not show what operators, `getattr` or `asdict` read."""
        find, read = shadow.__getattribute__, self.attributes_read

        def find_and_note(instance: object, name: str) -> Any:
            read.add(name)
            return find(instance, name)

        shadow.__getattribute__ = find_and_note


def _names_in_class_bodies(code: types.CodeType) -> set[str]:
    names = set() if code.co_flags & inspect.CO_OPTIMIZED else set(code.co_names)
    return names.union(*(_names_in_class_bodies(each) for each in code.co_consts if isinstance(each, types.CodeType)))
