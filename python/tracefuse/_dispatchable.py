"""Functions that back ends may supply versions of. With a type rule, one is a custom op: a node of a traced graph."""

from __future__ import annotations

import dis
import functools
import inspect
import itertools
import os
import pickle
import pkgutil
import sys
import traceback
import types
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import Any, Generic, ParamSpec, TypeVar

import numpy as np

from tracefuse import _core, _registry
from tracefuse._backend_scope import CURRENT, OUTERMOST
from tracefuse._errors import UnsupportedError, WillNotHandle, located
from tracefuse._jit import Jitted
from tracefuse._op_calls import record
from tracefuse._program import OPS
from tracefuse._tracer import ACTIVE, Step, refusing
from tracefuse._versions import Version, answer_of, leaves_of

_Parameters = ParamSpec("_Parameters")
_Result = TypeVar("_Result")
_Function = TypeVar("_Function", bound=Callable[..., Any])

_NO_EFFECTS = "a custom op can only return its results"
_NO_ARRAYS = (bool, int, float, complex, str, bytes, types.NoneType, np.generic)
_Picker = Callable[[tuple[Any, ...], dict[str, Any]], Any]


def _calling_modules() -> list[str]:
    return list(
        dict.fromkeys(str(frame.f_globals.get("__name__")) for frame, _ in traceback.walk_stack(sys._getframe()))
    )


def _is_statement(frame: types.FrameType) -> bool:
    """Whether the call that a frame is in drops its result, and so can be made only for an effect."""
    names = (dis.opname[each] for each in frame.f_code.co_code[frame.f_lasti :: 2])
    # Python 3.11 may make the call from the PRECALL before it.
    _, following = itertools.islice((name for name in names if name not in ("PRECALL", "CACHE")), 2)
    return following == "POP_TOP"


def _signature_of(function: Callable[..., Any]) -> inspect.Signature | None:
    try:
        return inspect.signature(function)
    except (TypeError, ValueError):
        return None


def _picker(function: Callable[..., Any], name: str) -> _Picker:
    """What finds one parameter's value among the arguments of a call, or None."""
    signature = _signature_of(function)
    parameters = dict(signature.parameters) if signature is not None else {}
    if name not in parameters:
        raise TypeError(f"cannot dispatch on {name!r}: the function's parameters are ({', '.join(parameters)})")
    position, kind = list(parameters).index(name), parameters[name].kind
    if kind is inspect.Parameter.VAR_POSITIONAL:
        return lambda args, kwargs: args[position:]
    if kind is inspect.Parameter.VAR_KEYWORD:
        return lambda args, kwargs: [value for key, value in kwargs.items() if key not in parameters]
    if kind is inspect.Parameter.KEYWORD_ONLY:
        return lambda args, kwargs: kwargs.get(name)
    return lambda args, kwargs: args[position] if position < len(args) else kwargs.get(name)


def _classes_in(values: Iterable[Any]) -> Iterator[type]:
    for value in values:
        if type(value) is list or type(value) is tuple:
            yield from _classes_in(value)
        elif not issubclass(type(value), _NO_ARRAYS):
            yield type(value)


class Dispatchable(Generic[_Parameters, _Result]):
    """A function whose calls go to the first back end that matches their arrays, and does not decline."""

    def __init__(
        self,
        function: Callable[_Parameters, _Result],
        parameters: Iterable[str],
        name: str | None,
        types: Iterable[str | type] | None,
        type_rule: Callable[..., Any] | None,
    ) -> None:
        body = Version(function)
        if type_rule is not None and not callable(type_rule):
            raise TypeError(f"a type rule is a function of the op's arguments, not a {type(type_rule).__name__}")
        if name is None and not hasattr(function, "__name__"):
            raise TypeError(f"a {type(function).__name__} has no name of its own; give the op one with name=")
        functools.update_wrapper(self, function, updated=())
        self.name = name or (
            _registry.name_of(function) if hasattr(function, "__qualname__") else f"ufunc:{function.__name__}"
        )
        """What a manifest offers it by."""
        self._function = function
        self._signature = _signature_of(function)
        self._pickers = [_picker(function, each) for each in parameters]
        self._body_types = [] if types is None else _registry.as_strings(types)
        self._type_rule = type_rule
        self._op = _core.define_op(self.name, body, self._body_types)
        self._rankings: dict[Hashable, _core.Ranking] = {}
        self._pinned: dict[str, Jitted[..., Any]] = {}
        self._defining_modules = _calling_modules()
        self._token = os.urandom(16)
        OPS[self._op] = self

    def implement(self, backend: str) -> Callable[[_Function], _Function]:
        """A decorator that makes a function the version of one back end, such as "cuda" or "torch"."""
        if not isinstance(backend, str):
            raise TypeError(f'implement takes the name of a back end, such as "cuda", not a {type(backend).__name__}')

        def register(function: _Function) -> _Function:
            _registry.discover()
            _core.implement(self._op, backend, Version(function))
            return function

        return register

    def __call__(self, *args: _Parameters.args, **kwargs: _Parameters.kwargs) -> _Result:
        result: _Result
        if (recording := ACTIVE.get()) is None:
            result = self._dispatch(*args, **kwargs)
        elif self._type_rule is not None:
            traced = (
                refusing(f"{self.name} as a statement", _NO_EFFECTS)
                if _is_statement(sys._getframe(1))
                else self._record
            )
            result = recording.run(Step(traced, self._dispatch, args, kwargs))
        elif self._ranking(()).allows_body:
            recording.conditions.append(lambda: self._ranking(()).allows_body)
            result = recording.shadows.of_library(self._function)(*args, **kwargs)
        else:
            refuse = refusing(f"{self.name}, where a scope rules out its body", "give it a type rule")
            result = recording.run(Step(refuse, self._dispatch, args, kwargs))
        return result

    def __get__(self, instance: object, owner: object = None) -> Any:
        return self if instance is None else types.MethodType(self, instance)

    def __reduce__(self) -> tuple[Any, ...]:
        """By the global that holds it, which need not have the name or the module of its function."""
        for module in self._defining_modules:
            for name, value in list(getattr(sys.modules.get(module), "__dict__", {}).items()):
                if value is self:
                    return pkgutil.resolve_name, (f"{module}:{name}",)
        return _find_local, (self._op, self._token)

    def __repr__(self) -> str:
        return f"<Dispatchable {self.name}>"

    def _ranking(self, classes: tuple[type, ...]) -> _core.Ranking:
        scope = CURRENT.get()
        key = classes, scope.key, _registry.state()
        if (ranking := self._rankings.get(key)) is None:
            if len(self._rankings) >= _registry.MOST_CACHED_TYPES:
                self._rankings.clear()
            ranking = self._rankings[key] = _core.Ranking(self._op, self._describe(classes), scope.context)
        return ranking

    def _dispatched(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Sequence[Any]:
        return [pick(args, kwargs) for pick in self._pickers] if self._pickers else (*args, *kwargs.values())

    def _dispatch(self, /, *args: Any, **kwargs: Any) -> Any:
        answer: Any = None

        def attempt(backend: str, version: Version | None) -> str | None:
            nonlocal answer
            function = version.call_eagerly if version is not None else functools.partial(self._run_native, backend)
            answer = answer_of(function, *args, **kwargs)
            return answer.reason if isinstance(answer, WillNotHandle) else None

        classes = tuple(dict.fromkeys(_classes_in(self._dispatched(args, kwargs))))
        self._ranking(classes).dispatch(attempt, CURRENT.get().context)
        return answer

    def _describe(self, classes: Iterable[type]) -> list[_core.ArrayType]:
        """Lists and numbers alone count as NumPy's. With no parameters named, so does whatever is no array."""
        arrays = [
            kind
            for kind in classes
            if self._pickers or (hasattr(kind, "__array__") and not issubclass(kind, type)) or _registry.owner(kind)
        ]
        return [_registry.describe(kind, self._body_types) for kind in arrays or [np.ndarray]]

    def _run_native(self, backend: str, /, *args: Any, **kwargs: Any) -> Any:
        """A version in C or C++ runs as a program of this one node."""
        if self._type_rule is None:
            return WillNotHandle("its version is native code, which needs a function with a type rule")
        if backend not in self._pinned:
            self._pinned[backend] = Jitted(functools.partial(self), backend, fast_math=False)
        token = CURRENT.set(OUTERMOST)
        try:
            return self._pinned[backend]._run_compiled(args, kwargs)
        except UnsupportedError as refusal:
            return WillNotHandle(str(refusal))
        finally:
            CURRENT.reset(token)

    def _record(self, /, *args: Any, **kwargs: Any) -> Any:
        named = kwargs
        if self._signature is not None:
            try:
                bound = self._signature.bind(*args, **kwargs)
            except TypeError as error:
                raise TypeError(located(self.name, str(error))) from None
            # The operands then have one order, however the call is written.
            args, kwargs, named = bound.args, bound.kwargs, bound.arguments | bound.kwargs
        dispatched = list(leaves_of(list(self._dispatched(args, kwargs)))) if self._pickers else None
        return record(self._op, self._type_rule, args, kwargs, named, dispatched)


def _find_local(op: str, token: bytes) -> Dispatchable[..., Any]:
    """Pickles name this. Only the process that defined the op, and those forked from it, can have it."""
    found: Dispatchable[..., Any] | None = OPS.get(op)
    if found is None or found._token != token:
        raise pickle.UnpicklingError(f"{op} was defined in another process; make it a global of a module")
    return found


def dispatchable(
    *parameters: str,
    name: str | None = None,
    types: Iterable[str | type] | None = None,
    type_rule: Callable[..., Any] | None = None,
) -> Callable[[Callable[_Parameters, _Result]], Dispatchable[_Parameters, _Result]]:
    """A decorator that lets back ends supply their own versions of a function, chosen by the named parameters' types.

    The function's own body is the version of "cpu". It takes `types`, by default any. A trace goes through the body,
    unless a `type_rule` makes the function a custom op. `name` is by default `module:qualname`.
    """
    if not parameters or not all(isinstance(each, str) for each in parameters):
        raise TypeError('dispatchable takes the names of the parameters to dispatch on, as in @dispatchable("image")')
    return lambda function: Dispatchable(function, parameters, name, types, type_rule)


def custom_op(
    type_rule: Callable[..., Any], /, *, name: str | None = None
) -> Callable[[Callable[_Parameters, _Result]], Dispatchable[_Parameters, _Result]]:
    """A decorator that makes a function one node of a traced graph, which the program calls on real arrays.

    `type_rule` takes the same arguments while tracing, and returns an array like the result, or a tuple of them. The
    function must have no side effects, since equal calls are merged and unused ones dropped.
    """
    return lambda function: Dispatchable(function, (), name, None, type_rule)
