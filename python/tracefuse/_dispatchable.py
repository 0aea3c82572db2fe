"""Functions that back ends may supply versions of. With a type rule, one is a custom op: a node of a traced graph."""

from __future__ import annotations

import functools
import inspect
import sys
import types
from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import Any, Generic, ParamSpec, TypeVar

import numpy as np

from tracefuse import _core, _parameters, _registry
from tracefuse._backend_scope import CURRENT, OUTERMOST
from tracefuse._errors import UnsupportedError, WillNotHandle, located, unsupported
from tracefuse._foreign import adopt
from tracefuse._jit import Jitted
from tracefuse._program import IMPORTABLE_OPS
from tracefuse._recording import map_items
from tracefuse._tracer import ACTIVE, Step, TypeTracer, active, to_handle, wrap
from tracefuse._versions import Version, answer_of, leaves_of

_Parameters = ParamSpec("_Parameters")
_Result = TypeVar("_Result")
_Function = TypeVar("_Function", bound=Callable[..., Any])

_ANY_TYPE = "@builtins:object"
_NO_ARRAYS = (bool, int, float, complex, str, bytes, types.NoneType, np.generic)
_Picker = Callable[[tuple[Any, ...], dict[str, Any]], Any]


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
        if name is None and not hasattr(function, "__qualname__"):
            raise TypeError(f"a {type(function).__name__} has no name of its own; give the op one with name=")
        functools.update_wrapper(self, function, updated=())
        self.name = name or _registry.name_of(function)
        """What a manifest offers it by."""
        self._function = function
        self._signature = _signature_of(function)
        self._pickers = [_picker(function, each) for each in parameters]
        self._body_types = [_ANY_TYPE] if types is None else _registry.as_strings(types)
        self._type_rule = type_rule
        self._op = _core.define_op(self.name, body)
        self._rankings: dict[Hashable, _core.Ranking] = {}
        self._pinned: dict[str, Jitted[..., Any]] = {}
        IMPORTABLE_OPS[self._op] = self._if_importable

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
        elif self._type_rule is None:
            result = recording.shadows.of_library(self._function)(*args, **kwargs)
        else:
            result = recording.run(Step(self._record, self._dispatch, args, kwargs))
        return result

    def __get__(self, instance: object, owner: object = None) -> Any:
        return self if instance is None else types.MethodType(self, instance)

    def __reduce__(self) -> str:
        return getattr(self, "__qualname__", self.name)

    def __repr__(self) -> str:
        return f"<Dispatchable {self.name}>"

    def _if_importable(self) -> object:
        module = sys.modules.get(self.__module__)
        return self if getattr(module, getattr(self, "__qualname__", ""), None) is self else None

    def _dispatch(self, /, *args: Any, **kwargs: Any) -> Any:
        scope = CURRENT.get()
        values = [pick(args, kwargs) for pick in self._pickers] if self._pickers else (*args, *kwargs.values())
        classes = tuple(dict.fromkeys(_classes_in(values)))
        key = classes, scope.key, _registry.state()
        if (ranking := self._rankings.get(key)) is None:
            if len(self._rankings) >= _registry.MOST_CACHED_TYPES:
                self._rankings.clear()
            ranking = self._rankings[key] = _core.Ranking(
                self._op, self._body_types, self._describe(classes), scope.context
            )
        answer: Any = None

        def attempt(backend: str, version: Version | None) -> str | None:
            nonlocal answer
            function = version.function if version is not None else functools.partial(self._run_native, backend)
            answer = answer_of(function, *args, **kwargs)
            return answer.reason if isinstance(answer, WillNotHandle) else None

        ranking.dispatch(attempt, scope.context)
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
        recording = active()
        operands: list[_core.Tracer] = []

        def as_operand(value: Any) -> dict[str, int] | None:
            value = adopt(value)
            if not isinstance(value, TypeTracer | np.ndarray | np.generic):
                return None
            operands.append(to_handle(recording, value))
            is_scalar = value._is_scalar if isinstance(value, TypeTracer) else isinstance(value, np.generic)
            tag = "number" if operands[-1].kind == _core.Kind.python else "scalar" if is_scalar else "array"
            return {tag: len(operands) - 1}

        # The operands then have one order, however the call is written.
        if self._signature is not None:
            try:
                bound = self._signature.bind(*args, **kwargs)
            except TypeError as error:
                raise TypeError(located(self.name, str(error))) from None
            args, kwargs = bound.args, bound.kwargs
        parameters = _parameters.encode(args, kwargs, as_operand)
        if not operands:
            raise unsupported(f"{self.name} with no array among its arguments")
        templates = recording.shadows.of_library(self._type_rule)(*args, **kwargs)
        result_types = [self._type_of(each) for each in leaves_of(templates)]
        results = iter(_core.record_call(self._op, operands, parameters, result_types))
        return map_items(templates, lambda each: each if each is None else wrap(recording, next(results)), copies=True)

    def _type_of(self, template: Any) -> _core.Type:
        if isinstance(template, _core.Type):
            return template
        if isinstance(template, TypeTracer):
            return template.type
        if isinstance(template, np.ndarray | np.generic):
            return _core.Type(" * ".join([*map(str, template.shape), template.dtype.name]))
        problem = f"the type rule gives a {type(template).__name__}; give an array like each result, such as np.empty's"
        raise TypeError(located(self.name, problem))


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
