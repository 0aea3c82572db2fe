"""What a trace assumed of globals, closure variables and defaults, so that a change to one causes a new trace."""

from __future__ import annotations

import array
import builtins
import functools
import types
from collections import ChainMap, UserDict, UserList, deque
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from tracefuse._arguments import is_awkward
from tracefuse._dtypes import DTYPE_NAMES
from tracefuse._foreign import views_the_same
from tracefuse._proxies import POLYNOMIALS
from tracefuse._user_code import attributes_of, is_library, is_of_pandas, may_be_users, names_in
from tracefuse._xarray import is_labelled, state_of, take_apart

if TYPE_CHECKING:
    from tracefuse._recording import Recording

_MISSING = object()
# Code that names one of these may read any attribute.
_READ_ANY = frozenset({"__dict__", "vars", "getattr", "asdict", "astuple", "attrgetter"})
# Libraries' objects with a state that users change.
_STATEFUL = (ChainMap, UserDict, UserList, np.vectorize, *POLYNOMIALS)
_MAPPINGS = (dict, types.MappingProxyType)
_DICT_VIEWS: tuple[type, ...] = type({}.keys()), type({}.values()), type({}.items())


def _cell_contents(cell: types.CellType) -> object:
    try:
        return cell.cell_contents
    except ValueError:
        return _MISSING


def _look_up(namespace: Callable[[], Any], name: str) -> object:
    return namespace().get(name, _MISSING)


def _items(container: Any) -> list[object]:
    return [*container, *container.values()] if isinstance(container, _MAPPINGS) else list(container)


class Captures:
    """Follows the names that a function and its helpers use, into containers, arrays, objects and modules."""

    def __init__(self, recording: Recording, *roots: object) -> None:
        self.checks: list[Callable[[], object]] = list(recording.conditions)
        self._pending: list[object] = []
        self._seen: dict[tuple[int, bool], object] = {}
        # Any name in the code may be an attribute of any object that it reaches.
        self._names = {"__call__", "__wrapped__", *recording.shadows.attributes_read}
        self._namespaces: list[tuple[Callable[[], Any], set[str], bool]] = []
        # Whether only copies lead to the current value. An array that they alone reach is an input of the program.
        self._through_copies = True
        self._globals: set[tuple[int, str]] = set()
        self._modules: list[dict[str, Any]] = []
        shadows = recording.shadows
        self._copied = {id(real): real for real, _ in shadows.copies() if id(real) not in shadows.arguments}
        self._shared = {
            position: real
            for real, _ in shadows.copies()
            if (position := shadows.arguments.get(id(real))) in shadows.shared_arguments
        }
        for names, name in shadows.globals_read():
            self._watch_global(names, name)
        # No name shows that an operator or a constructor is called.
        for real in self._copied.values():
            if type(real) is types.CellType:
                self._watch(functools.partial(_cell_contents, real))
        queue = [(root, True) for root in (*roots, *self._pending)]
        while queue:
            while queue:
                value, self._through_copies = queue.pop()
                self._pending = []
                self._follow(value, recording)
                queue += [(each, self._through_copies) for each in self._pending]
            for namespace, watched, through_copies in self._namespaces:
                self._pending = []
                wanted = self._names
                if not wanted.isdisjoint(_READ_ANY) and "__spec__" not in namespace():
                    wanted = wanted | {name for name in namespace() if name[:2] != "__"}
                for name in (wanted & namespace().keys()) - watched:
                    watched.add(name)
                    self._watch(functools.partial(_look_up, namespace, name))
                queue += [(each, through_copies) for each in self._pending]
        if not self._names.isdisjoint(("getattr", "hasattr")):
            for names in self._modules:
                self._watch(names.__len__)

    def unchanged(self) -> bool:
        return all(check() for check in self.checks)

    def fit(self, containers: list[Any]) -> bool:
        """Whether the same lists, dicts and objects among these arguments are captured too, as when it was traced."""
        return not containers or all(
            self._shared.get(position, each) is each and id(each) not in self._copied
            for position, each in enumerate(containers)
        )

    def _watch_global(self, names: dict[str, Any], name: str) -> None:
        if (id(names), name) in self._globals:
            self._pending.append(names.get(name))
        else:
            self._globals.add((id(names), name))
            self._watch(functools.partial(names.get, name, _MISSING))

    def _watch(self, read: Callable[[], object]) -> None:
        value = read()
        if type(value) in (int, float, complex, str):
            # By text, which tells 1 from 1.0 and 0.0 from -0.0.
            self.checks.append(lambda: (now := read()) is value or repr(now) == repr(value))
        else:
            self.checks.append(lambda: read() is value)
            self._pending.append(value)

    def _follow(self, value: Any, recording: Recording) -> None:
        is_argument = self._through_copies and id(value) in recording.shadows.arguments
        if is_argument or (id(value), self._through_copies) in self._seen:
            return
        self._seen[id(value), self._through_copies] = value
        kind = type(value)
        is_input = self._through_copies and kind in (np.ndarray, np.memmap) and value.dtype in DTYPE_NAMES
        self._through_copies = self._through_copies and recording.shadows.has(value)
        if issubclass(kind, np.ndarray):
            form = value.shape, value.dtype, value.flags.writeable
            self.checks.append(lambda: (value.shape, value.dtype, value.flags.writeable) == form)
            if not is_input or id(value) in recording.frozen:
                contents = value.tobytes()
                self.checks.append(lambda: value.tobytes() == contents)
            self._pending += list(value.flat) if value.dtype == object else []
        elif id(value) in recording.shadows.foreign:
            view = recording.shadows.foreign[id(value)][0]
            # Another library may give its array other memory.
            self.checks.append(lambda: views_the_same(value, view))
            self._pending.append(view)
        elif kind in (array.array, bytearray, np.void):
            read = value.tobytes if kind is np.void else functools.partial(bytes, value)
            items = read()
            self.checks.append(lambda: read() == items)
        elif is_of_pandas(kind) and hasattr(kind, "equals"):
            self.checks.append(functools.partial(value.equals, value.copy()))
        elif kind in _DICT_VIEWS:
            self._pending.append(value.mapping)
        elif is_awkward(value):
            layout = value.layout
            self.checks.append(lambda: value.layout is layout)
        elif is_labelled(value):
            # xarray's own code reads it, so the trace holds its numbers.
            state = state_of(value)
            self.checks.append(lambda: state_of(value) == state)
            self._pending += take_apart(value)[1].values()
        elif issubclass(kind, (tuple, list, set, frozenset, deque, *_MAPPINGS)):
            before = _items(value)
            if not issubclass(kind, tuple):
                self.checks.append(lambda: list(map(id, _items(value))) == list(map(id, before)))
            self._pending += [*before, kind]
        elif issubclass(kind, _STATEFUL):
            self._pending += [vars(value), kind]
        elif kind is types.BuiltinMethodType:
            self._pending.append(value.__self__)
        elif kind is functools.partial:
            self._pending += [value.func, value.args, value.keywords]
        elif kind is types.MethodType:
            self._pending += [value.__func__, value.__self__]
        elif kind is property:
            self._pending.append(value.fget)
        elif kind is types.FunctionType:
            self._follow_function(value)
        else:
            self._follow_attributes(value)

    def _follow_function(self, function: types.FunctionType) -> None:
        if not may_be_users(function.__globals__.get("__name__")):
            return
        code, real = function.__code__, function.__globals__.keys()
        names = set(names_in(code))
        self._names |= names
        # Reloading a module in a notebook replaces the code, and a new global may hide a builtin.
        used_builtins = (names & vars(builtins).keys()) - real
        self.checks.append(lambda: function.__code__ is code and real.isdisjoint(used_builtins))
        for name in names & real:
            self._watch_global(function.__globals__, name)
        for cell in function.__closure__ or ():
            self._watch(functools.partial(_cell_contents, cell))
        for name in ("__defaults__", "__kwdefaults__"):
            if getattr(function, name) is not None:
                self._watch(functools.partial(getattr, function, name))
        self._namespaces.append((lambda: vars(function), set(), self._through_copies))

    def _follow_attributes(self, value: Any) -> None:
        kind = type(value)
        if kind is types.ModuleType and not may_be_users(value.__name__):
            return
        if issubclass(kind, type):
            if not may_be_users(value.__module__):
                return
            self._pending += value.__bases__
        elif kind in (staticmethod, classmethod):
            self._pending.append(value.__func__)
        elif is_library(kind.__module__):
            own = getattr(value, "__dict__", {})
            # The body of a custom op runs on each call, so only its type rule can outdate a trace.
            self._pending.append(own.get("_type_rule") or own.get("__wrapped__"))
            return
        self._pending.append(kind)
        has_slots = not issubclass(kind, type) and hasattr(kind, "__slots__") and may_be_users(kind.__module__)
        own = getattr(value, "__dict__", {})
        self._namespaces.append(
            (functools.partial(attributes_of, value) if has_slots else lambda: own, set(), self._through_copies)
        )
        # A new attribute may hide one of a class, or be one that `getattr` missed.
        if kind is types.SimpleNamespace or issubclass(kind, type) or may_be_users(kind.__module__):
            keys = set(own)
            self.checks.append(lambda: type(value) is kind and getattr(value, "__dict__", own).keys() == keys)
        elif kind is types.ModuleType:
            self._modules.append(own)
