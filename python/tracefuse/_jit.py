"""The decorator that traces and compiles a function when it is called."""

from __future__ import annotations

import contextlib
import contextvars
import functools
import threading
import types
from collections.abc import Callable, Hashable, Iterator
from typing import Any, Generic, NamedTuple, ParamSpec, TypeVar, overload

from tracefuse import _core, _nesting, _overlap
from tracefuse._arguments import Arguments, signature_of
from tracefuse._backend_scope import CURRENT
from tracefuse._callers import Callers, Originals
from tracefuse._captures import Captures
from tracefuse._device_array import DeviceArray
from tracefuse._errors import warn
from tracefuse._lazy.array import LazyArray, loaded
from tracefuse._partial import PartialRecording, Pieces
from tracefuse._program import Options, Program
from tracefuse._repeats import Repeats
from tracefuse._trace import record, run_partially
from tracefuse._tracer import ACTIVE
from tracefuse._user_code import adopt_package_of, unbound

_Parameters = ParamSpec("_Parameters")
_Result = TypeVar("_Result")

# The oldest traces go first. Their kernels stay in the kernel cache.
_MOST_SIGNATURES = 256
_MOST_TRACES_PER_SIGNATURE = 64
# A cache that the function fills has settled by then.
_MOST_OWN_CHANGES = 3


_is_eager = contextvars.ContextVar("is_eager", default=False)


@contextlib.contextmanager
def eager_only() -> Iterator[None]:
    token = _is_eager.set(True)
    try:
        yield
    finally:
        _is_eager.reset(token)


def is_disabled() -> bool:
    return _is_eager.get() or _core.is_disabled_by_environment()


class _Traced(NamedTuple):
    """A program, what it assumes of the function's surroundings, and the captured arrays that follow its arguments."""

    program: Program
    captures: Captures
    arrays: list[Any]
    signatures: list[Hashable]
    originals: Originals


class _Call(Arguments):
    __slots__ = ("form", "given", "keywords", "views")

    def __init__(self, values: tuple[Any, ...], keywords: tuple[str, ...], form: Hashable) -> None:
        Arguments.__init__(self, values)
        self.given = values, self.leaves
        self.keywords = keywords
        self.form = form
        self.views: _overlap.Views = {}

    def key(self) -> Hashable:
        return self.trees, self.keywords, tuple(self.signatures), tuple(self.views.items())

    def share_memory(self, traced: _Traced) -> bool:
        """Takes arguments that overlap one which is written as views of their base. False if there are none."""
        leaves, views = _overlap.find_views(self.leaves, traced.program._written) if not self.views else ([], {})
        if views:
            self.leaves, self.views, self.signatures = leaves, views, [signature_of(each) for each in leaves]
        return bool(views)


class Jitted(Generic[_Parameters, _Result]):
    """A function that `jit` compiles: once for each kind of arguments, whatever their lengths and scalar values."""

    def __init__(
        self,
        function: Callable[_Parameters, _Result],
        backend: str | None,
        fast_math: bool,
        allow_transfers: bool = True,
        partial: bool = False,
    ) -> None:
        if not callable(function):
            raise TypeError(f"jit takes a function, not a {type(function).__name__}; give its options by keyword")
        functools.update_wrapper(self, function, updated=())
        adopt_package_of(function)
        self._function = function
        self._traced_function, self._first = unbound(function)
        self._options = Options(backend, fast_math, allow_transfers)
        self._pieces = Pieces(self._options) if partial else None
        self._lock = threading.RLock()
        self._traces: dict[Hashable, tuple[_Traced, ...]] = {}
        self._repeats = Repeats()
        self._explain: Callable[[], str] | None = None
        self._program: Program | None = None
        self._own_changes = 0

    def __call__(self, *args: _Parameters.args, **kwargs: _Parameters.kwargs) -> _Result:
        result: _Result
        if (recording := ACTIVE.get()) is not None:
            result = recording.shadows.entry(self._function)(*args, **kwargs)
        elif is_disabled():
            args, kwargs = loaded((args, kwargs))
            result = self._function(*args, **kwargs)
        elif self._pieces is not None:
            partial = PartialRecording(self._pieces)
            self._explain = partial.breaks.explain
            result = run_partially(
                self._traced_function, (*self._first, *args, *kwargs.values()), list(kwargs), partial
            )
        else:
            result = self._run_compiled(args, kwargs)
        return result

    def explain(self) -> str:
        """For the last call: where each node ran and why, how nodes were fused, and with `partial` each break."""
        if self._explain is None:
            raise ValueError("the function has not been called yet, so there is nothing to explain")
        return self._explain()

    @property
    def program(self) -> Program:
        """The program of the last call, for its `graph`, `dump` and `report`."""
        if self._pieces is not None:
            raise ValueError("with partial=True a call runs several programs; explain() describes them")
        if self._program is None:
            raise ValueError("the function has not been called yet, so it has no program")
        return self._program

    def __get__(self, instance: object, owner: object = None) -> Any:
        return self if instance is None else types.MethodType(self, instance)

    def __reduce__(self) -> Any:
        """By name where the decorator replaced the function, and otherwise as the function and its options."""
        name = getattr(self, "__qualname__", "")
        if getattr(self._function, "__globals__", {}).get(name) is self:
            return name
        return Jitted, (self._function, *self._options, self._pieces is not None)

    def _run_compiled(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        values = (*self._first, *args, *kwargs.values()) if kwargs else self._first + args
        form: Hashable = _core.form_of(values)
        if kwargs and form is not None:
            form = form, *kwargs
        # Written out, since each call of a helper would add a tenth to the time.
        if (repeat := self._repeats.by_form.get(form)) is not None:
            run, explain, program, scope, checks, captured, returns_tuple = repeat
            for check in checks:
                if not check():
                    break
            else:
                if scope is CURRENT.get() and (results := run(values + captured)) is not None:
                    self._explain, self._program = explain, program
                    return results if returns_tuple else results[0]
        return self._call(_Call(values, tuple(kwargs), form))

    def _call(self, call: _Call) -> Any:
        tried = self._traces.get(key := call.key(), ())
        if (result := self._run_first(tried, call)) is not NotImplemented:
            return result
        if any(call.share_memory(each) for each in tried):
            return self._call(call)
        with self._lock:
            # Another thread may have traced this case meanwhile.
            others = tuple(each for each in self._traces.get(key, ()) if not any(each is old for old in tried))
            if (result := self._run_first(others, call)) is not NotImplemented:
                return result
            traced = self._trace(call)
        if call.share_memory(traced):
            return self._call(call)
        result = self._run(traced, call, raises=True)
        self._own_changes = 0 if traced.captures.unchanged() else self._own_changes + 1
        if self._own_changes == _MOST_OWN_CHANGES:
            warn(
                getattr(self, "__name__", "jit"),
                "changes global or captured state that it depends on, so each call traces it again",
            )
        return result

    def _run_first(self, candidates: tuple[_Traced, ...], call: _Call) -> Any:
        """The result of the first whose assumptions hold, or NotImplemented."""
        for traced in candidates:
            holds = traced.captures.fit(call.containers) and traced.captures.unchanged()
            if holds and (result := self._run(traced, call, raises=False)) is not NotImplemented:
                return result
        return NotImplemented

    def _run(self, traced: _Traced, call: _Call, *, raises: bool) -> Any:
        self._explain, self._program = traced.program.explain, traced.program
        leaves, signatures = call.leaves + traced.arrays, call.signatures + traced.signatures
        callers = Callers(call.originals | traced.originals) if call.originals or traced.originals else None
        result = traced.program._run(leaves, signatures, raises=raises, given=call.given, callers=callers)
        if call.form is not None and callers is None and result is not NotImplemented:
            self._repeats.note(call.form, call.given[0], leaves, traced.program, traced.captures, traced.arrays)
        return result

    def _trace(self, call: _Call) -> _Traced:
        # On a GPU a constant is uploaded once, where an input would be uploaded for each call.
        uses_gpu = str(self._options.backend).startswith("cuda") or any(
            type(each) is DeviceArray or (type(each) is LazyArray and each.device != "host") for each in call.leaves
        )
        graph, recording = record(self._traced_function, call, list(call.keywords), call.views, uses_gpu=uses_gpu)
        classes = [
            detail for tree in call.trees for tag, detail, _ in _nesting.walk(tree) if tag in ("object", "tuple")
        ]
        captures = Captures(recording, self._traced_function, *call.statics, *classes, *graph._behaviors.found.values())
        arrays = recording.examples[recording.parameters :]
        foreign = recording.shadows.foreign_originals()
        traced = _Traced(
            Program(graph, *self._options, lazily=True),
            captures,
            arrays,
            [signature_of(each) for each in arrays],
            {id(each): foreign[id(each)] for each in arrays if id(each) in foreign},
        )
        key = call.key()
        if key not in self._traces and len(self._traces) >= _MOST_SIGNATURES:
            del self._traces[next(iter(self._traces))]
        earlier = [each for each in self._traces.get(key, ()) if each.captures.unchanged()]
        self._traces[key] = (traced, *earlier)[:_MOST_TRACES_PER_SIGNATURE]
        return traced


@overload
def jit(
    function: Callable[_Parameters, _Result],
    /,
    *,
    backend: str | None = None,
    fast_math: bool = False,
    partial: bool = False,
    allow_transfers: bool = True,
) -> Jitted[_Parameters, _Result]: ...
@overload
def jit(
    *, backend: str | None = None, fast_math: bool = False, partial: bool = False, allow_transfers: bool = True
) -> Callable[[Callable[_Parameters, _Result]], Jitted[_Parameters, _Result]]: ...
def jit(
    function: Any = None,
    /,
    *,
    backend: str | None = None,
    fast_math: bool = False,
    partial: bool = False,
    allow_transfers: bool = True,
) -> Any:
    """Compiles an unmodified NumPy or Awkward function on its first call.

    Each step runs where its operands are, unless `backend` pins them all to "cpu", "cuda", one GPU such as "cuda:1",
    or "reference". Without `allow_transfers`, a copy between devices that the function does not ask for is an error.
    `fast_math` allows fused multiply-add, and division by way of a reciprocal, which change the last bits of results.
    With `partial`, a step that needs array data or is not compiled runs eagerly, between compiled pieces.
    """
    if function is None:
        return functools.partial(
            jit, backend=backend, fast_math=fast_math, partial=partial, allow_transfers=allow_transfers
        )
    return Jitted(function, backend, fast_math, allow_transfers, partial)
