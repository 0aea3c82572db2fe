"""Running a Python function on tracers."""

from __future__ import annotations

import functools
import inspect
import random
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

# `_numpy` and `_scalar_tracer` register functions, and a class of tracers.
from tracefuse import _core, _edits, _nesting, _numpy, _overlap, _scalar_tracer, _xarray  # noqa: F401
from tracefuse._arguments import Arguments
from tracefuse._awkward_tracer import AwkwardTracer
from tracefuse._dense_tracer import DenseTracer
from tracefuse._device_array import DeviceArray
from tracefuse._dtypes import dense_type
from tracefuse._errors import UnsupportedError, is_ours, refusals_cannot_be_caught, unsupported, user_line_of, warn
from tracefuse._lazy.array import LazyArray
from tracefuse._partial import PartialRecording
from tracefuse._program import Graph
from tracefuse._recording import Recording, is_holdable
from tracefuse._tracer import ACTIVE, TypeTracer, to_handle, wrap
from tracefuse._user_code import adopt_package_of


def trace(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Graph:
    """Records `function` with no data. Each argument is a type, such as "n * var * float32", or an example.

    Since a string is read as a type, fix a string argument with `functools.partial`.
    """
    adopt_package_of(function)
    arguments = Arguments((*args, *kwargs.values()), strings_are_types=True)
    graph, recording = record(function, arguments, list(kwargs), {}, is_closed=True)
    if next(recording.shadows.changes(), None) is not None:
        warn("trace", "the function assigns to global or captured state, which a graph does not do; use jit")
    return graph


def _names(function: Callable[..., Any], count: int, keywords: list[str]) -> list[str]:
    try:
        parameters = list(inspect.signature(function).parameters.values())
    except (TypeError, ValueError):
        parameters = []
    names = [each.name for each in parameters if each.kind in (each.POSITIONAL_ONLY, each.POSITIONAL_OR_KEYWORD)]
    return [*(names[at] if at < len(names) else f"arg{at}" for at in range(count - len(keywords))), *keywords]


class _Run:
    """One run of a copy of the function, on copies of its arguments."""

    def __init__(self, recording: Recording, arguments: Arguments, leaves: list[Any]) -> None:
        self._recording = recording
        self.containers = recording.shadows.of_arguments(arguments.containers)
        remaining, empty = iter(leaves), iter(self.containers)
        labelled: list[Any] = []
        self._values = [
            _nesting.unflatten(tree, remaining, recording.shadows.of, empty=empty, labelled=labelled)
            for tree in arguments.trees
        ]
        self._labelled = [(each, _xarray.state_of(each)) for each in labelled]
        self._before = [_edits.state_of(each) for each in self.containers]

    def call(self, function: Callable[..., Any], keywords: list[str]) -> Any:
        split = len(self._values) - len(keywords)
        token = ACTIVE.set(self._recording)
        try:
            with refusals_cannot_be_caught():
                return self._recording.shadows.entry(function)(
                    *self._values[:split], **dict(zip(keywords, self._values[split:], strict=True))
                )
        finally:
            ACTIVE.reset(token)

    def changes(self) -> Iterator[_edits.Edit]:
        if any(_xarray.state_of(each) != before for each, before in self._labelled):
            raise unsupported(
                "changing the variables, coordinates or attributes of an xarray argument",
                "return a new object, as from `assign`",
            )
        for container, before in zip(self.containers, self._before, strict=True):
            yield from _edits.between(container, before, container)


def _flatten_result(
    recording: Recording, value: Any, known: dict[int, _nesting.Tree], classify: Callable[[Any], _nesting.Tree]
) -> _nesting.Tree:
    """With the user's own classes and objects in place of their copies, and with plain keys."""
    captured = {id(copy): _nesting.static(_nesting.Identity(real)) for real, copy in recording.shadows.copies()}

    def plain(key: Any) -> Any:
        if isinstance(key, TypeTracer):
            return key._value("key")
        if type(key) in (tuple, frozenset):
            return type(key)(map(plain, key))
        if isinstance(key, tuple) and hasattr(key, "_fields"):
            return recording.shadows.original(type(key))(*map(plain, key))
        return recording.shadows.original(key)

    def restored(tree: _nesting.Tree) -> _nesting.Tree:
        tag, detail, children = tree
        if tag == "key":
            detail = _nesting.exactly(plain(detail[1]))
        return tag, recording.shadows.original(detail) if tag == "object" else detail, tuple(map(restored, children))

    if recording.is_closed:
        captured = {}
    return restored(_nesting.flatten(value, classify, captured | known))


def _random_states() -> tuple[Any, ...]:
    _, key, *rest = np.random.get_state()  # noqa: NPY002
    return key.tobytes(), rest, random.getstate()  # type: ignore[attr-defined]


def record(
    function: Callable[..., Any],
    arguments: Arguments,
    keywords: list[str],
    views: _overlap.Views,
    *,
    is_closed: bool = False,
    uses_gpu: bool = False,
) -> tuple[Graph, Recording]:
    """Code in C may reject or mistake a traced number without asking for its value. It then gets real ones."""
    names = _names(function, len(arguments.trees), keywords)
    start = functools.partial(_start, names, arguments, is_closed=is_closed, embeds=is_closed or uses_gpu)
    recording, place, rejection = start(), None, ""
    try:
        graph = _record(recording, function, arguments, names, keywords, views)
        if not (recording.has_traced_numbers and recording.shadows.has_pandas):
            return graph, recording
    except Exception as error:
        may_be_from_number = recording.has_traced_numbers and (recording.shadows.has_pandas or not is_ours(error))
        if not may_be_from_number or recording.shadows.has_iterator():
            raise
        place, rejection = user_line_of(error), f"{type(error).__name__}: {error}"
    if recording.shadows.has_iterator():
        raise unsupported("using pandas and a captured iterator in one function", "make the iterator a list")
    recording = start()
    recording.gives_real_numbers = True
    graph = _record(recording, function, arguments, names, keywords, views)
    if rejection and not recording.shadows.has_pandas:
        warn(
            "jit",
            f"this line does not take a traced number ({rejection}), so the function is traced again whenever any "
            "number or size changes; write int(n) or float(x) there",
            place,
        )
    return graph, recording


def _start(names: list[str], arguments: Arguments, *, is_closed: bool, embeds: bool) -> Recording:
    leaf_names = [
        leaf for name, tree in zip(names, arguments.trees, strict=True) for leaf in _nesting.leaf_names(tree, name)
    ]
    # xarray needs real sizes, and its coordinates fix them anyway.
    is_labelled = [each for tree in arguments.trees for each in _nesting.are_labelled(tree)]
    examples = [
        dense_type(each.shape, each.dtype, each.device if type(each) in (LazyArray, DeviceArray) else "host")
        if labelled
        else each
        for each, labelled in zip(arguments.leaves, is_labelled, strict=True)
    ]
    return Recording(leaf_names, examples, is_closed=is_closed, embeds=embeds)


def _record(
    recording: Recording,
    function: Callable[..., Any],
    arguments: Arguments,
    names: list[str],
    keywords: list[str],
    views: _overlap.Views,
) -> Graph:
    inputs = [wrap(recording, handle) for handle in recording.core.inputs]
    for tracer, example in zip(inputs, arguments.leaves, strict=True):
        tracer._is_scalar = tracer._is_scalar and not isinstance(example, np.ndarray | DeviceArray | LazyArray)
        recording.note_byte_order(tracer._handle, example)
    tracers = [
        _overlap.take(inputs[views[at][0]], views[at][1]) if at in views else each for at, each in enumerate(inputs)
    ]

    run = _Run(recording, arguments, [recording.given(each) if each._is_scalar else each for each in tracers])
    states = _random_states()
    try:
        result = run.call(function, keywords)
    finally:
        recording.shadows.refuse_untraced_writes()
    recording.refuse_stale_reads(inputs)
    if _random_states() != states:
        warn(
            "random numbers",
            "were drawn while the function was traced, and are the same on each call; use partial=True",
        )

    outputs: list[_core.Tracer] = []
    arrays: dict[int, int] = {}

    def classify(value: Any) -> _nesting.Tree:
        if isinstance(value, DenseTracer) and not value._is_scalar:
            if id(value) in arrays:
                return "result", arrays[id(value)], ()
            others = [*(outputs[at] for at in arrays.values()), *(each._handle for each in inputs if each is not value)]
            if not is_returned and any(value._handle.variable == each.variable for each in others):
                warn("jit", "the function stores an array and a view of it, which will not share their memory")
            arrays[id(value)] = len(outputs)
        if isinstance(value, TypeTracer | np.ndarray | np.generic | float | complex):
            outputs.append(to_handle(recording, value))
            return _nesting.LEAF
        if value is None or isinstance(value, int | str | bytes | np.dtype | type):
            return _nesting.static(recording.shadows.original(value))
        if is_returned and not callable(value):
            raise UnsupportedError(
                f"the function returns an untraced {type(value).__name__}; return arrays computed from its arguments, "
                "numbers, strings or None, or tuples, lists, dicts and objects of your own classes that hold them"
            )
        if isinstance(value, type(record)) and value.__closure__:
            raise UnsupportedError("the function keeps or returns a closure, which would hold tracers")
        return _nesting.static(_nesting.Identity(value))

    known: dict[int, _nesting.Tree] = {id(each): ("container", at, ()) for at, each in enumerate(run.containers)}
    known |= {
        id(each): ("argument", at, ()) for at, each in enumerate(tracers) if each._handle.is_written or at in views
    }
    is_returned = True
    returns = _flatten_result(recording, result, known, classify)
    fields = [(at, *edit) for at, each in enumerate(tracers) if isinstance(each, AwkwardTracer) for edit in each._edits]
    changes = list(run.changes())
    if not recording.is_closed:
        known |= {id(real): _nesting.static(_nesting.Identity(real)) for real, _, _ in recording.shadows.changes()}
        changes += recording.shadows.changes()
    is_returned = False
    if fields or changes:
        returns = (
            "edited",
            None,
            (returns, *(_flatten_result(recording, each, known, classify) for each in (fields, changes))),
        )
    call = "call", None, tuple(("parameter", name, (tree,)) for name, tree in zip(names, arguments.trees, strict=True))
    handle = recording.core.finish(outputs, _nesting.to_text(call), _nesting.to_text(returns))
    return Graph(handle, returns, recording.behaviors)


def run_partially(
    function: Callable[..., Any], values: tuple[Any, ...], keywords: list[str], recording: PartialRecording
) -> Any:
    arguments = Arguments(values)
    if LazyArray in map(type, arguments.leaves):
        raise UnsupportedError("a function with partial=True takes no lazy array; read it with get_duck_array")
    recording.originals = arguments.originals
    run = _Run(
        recording,
        arguments,
        [recording.shadows.of(each) if is_holdable(each) else each for each in arguments.leaves],
    )

    def settled(value: Any) -> Any:
        leaves: list[Any] = []
        callers = recording.callers()

        def classify(leaf: Any) -> _nesting.Tree:
            leaf = recording.result(leaf) if isinstance(leaf, TypeTracer) else leaf
            leaves.append(leaf if callers is None else callers.as_result(leaf, arguments.leaves))
            return _nesting.LEAF

        known = {
            id(copy): _nesting.static(_nesting.Identity(real))
            for copy, real in zip(run.containers, arguments.containers, strict=True)
        }
        known |= {id(real): _nesting.static(_nesting.Identity(real)) for real, _, _ in recording.shadows.changes()}
        return _nesting.unflatten(_flatten_result(recording, value, known, classify), iter(leaves))

    try:
        result = run.call(function, keywords)
    finally:
        # What the function did before an error stays done, as it would eagerly.
        recording.flush("")
        for change in settled([*run.changes(), *recording.shadows.changes()]):
            _edits.apply(*change)
    return settled(result)
