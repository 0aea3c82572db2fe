"""Graphs, and the programs compiled from them."""

from __future__ import annotations

import functools
import os
import sys
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from tracefuse import _core, _edits, _nesting, _registry
from tracefuse._arguments import (
    PartitionedError,
    adopt_into,
    behaviors_of,
    from_core,
    is_awkward,
    signature_of,
    to_core,
)
from tracefuse._awkward_layouts import IndirectError, item_type, parse_type, split
from tracefuse._backend_scope import CURRENT
from tracefuse._behaviors import Behaviors
from tracefuse._callers import Callers, Originals
from tracefuse._device_array import DeviceArray
from tracefuse._errors import GuardError, UnsupportedError
from tracefuse._foreign import note_write, views_the_same
from tracefuse._handles import Handles
from tracefuse._lazy import dask_calls
from tracefuse._lazy.array import LazyArray
from tracefuse._pictures import Pictured
from tracefuse._profile import Profile

# The custom ops that are defined in Python, by the names that graphs call them by.
OPS: dict[str, Any] = {}

_MOST_ADAPTED = 64
_USUAL_TUNING = _core.Tuning()


class Options(NamedTuple):
    backend: str | None
    fast_math: bool
    allow_transfers: bool


class Graph(Pictured):
    """A traced computation. `str` gives its IR text, which `parse` reads back."""

    def __init__(
        self, handle: _core.Graph, returns: _nesting.Tree | None = None, behaviors: Behaviors | None = None
    ) -> None:
        self._handle = handle
        self._traced_returns = returns
        self._behaviors = behaviors or Behaviors()

    @property
    def input_types(self) -> list[_core.Type]:
        """One for each array or run-time scalar that it takes."""
        return self._handle.input_types

    @property
    def output_types(self) -> list[_core.Type]:
        """One for each array or scalar that it returns."""
        return self._handle.output_types

    def needed_columns(self) -> list[str]:
        """The sorted, dotted names of the input columns that the results depend on."""
        return self._handle.needed_columns()

    def __str__(self) -> str:
        return self._handle.text()

    def __repr__(self) -> str:
        inputs, outputs = (", ".join(map(str, types)) for types in (self.input_types, self.output_types))
        return f"<Graph ({inputs}) -> ({outputs})>"

    def __reduce__(self) -> tuple[Any, ...]:
        ops = {name: OPS[name] for name in self._handle.callees if name in OPS}
        return (_parse_beside, (str(self), ops)) if ops else (parse, (str(self),))

    def _pictured(self) -> _core.Graph:
        return self._handle

    @functools.cached_property
    def _returns(self) -> _nesting.Tree:
        if self._traced_returns is not None:
            return self._traced_returns
        if self._handle.returns[0]:
            return _nesting.from_text(self._handle.returns)
        count = len(self.output_types)
        return _nesting.LEAF if count == 1 else ("tuple", None, (_nesting.LEAF,) * count)

    @functools.cached_property
    def _parameters(self) -> dict[str, _nesting.Tree]:
        if self._handle.arguments[0]:
            return {name: children[0] for _, name, children in self._handle.arguments[2]}
        return dict.fromkeys(self._handle.input_names, _nesting.LEAF)


class Program(Pictured):
    """A compiled graph. Call it like the function that was traced, with arrays of any length."""

    def __init__(
        self,
        graph: Graph,
        backend: str | None,
        fast_math: bool,
        allow_transfers: bool,
        *,
        lazily: bool,
        _tuning: _core.Tuning = _USUAL_TUNING,
    ) -> None:
        self._graph = graph
        self._options = backend, fast_math, allow_transfers
        self._tuning = _tuning
        _registry.discover()
        self._handle = _core.compile(
            graph._handle, backend, bool(fast_math), bool(allow_transfers), lazily, CURRENT.get().context, _tuning
        )
        self._names = graph._handle.input_names
        self._written = graph._handle.written_inputs
        # The same program for arguments of other layouts, and the one that ran last.
        self._adapted: dict[Hashable, Program] = {}
        self._last = self._handle
        columns = [column.split(".") for column in graph.needed_columns()]
        self._needed = {".".join(column[: end + 1]) for column in columns for end in range(len(column))}

    @property
    def graph(self) -> Graph:
        """The graph that it was compiled from."""
        return self._graph

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        parameters = self._graph._parameters
        given = dict(zip(parameters, args, strict=False)) | kwargs
        if len(args) + len(kwargs) != len(parameters) or given.keys() != parameters.keys():
            raise TypeError(f"the program takes the arguments ({', '.join(parameters)})")
        originals: Originals = {}
        leaves = [
            adopt_into(originals, leaf)
            for name, tree in parameters.items()
            for leaf in _nesting.match(tree, given[name], name)
        ]
        signatures = [signature_of(leaf) for leaf in leaves]
        for name, leaf, signature in zip(self._names, leaves, signatures, strict=True):
            if signature is None and not isinstance(leaf, int):
                raise TypeError(f"argument {name} must be an array or a number, not {leaf!r}")
        values, callers = [given[name] for name in parameters], Callers(originals) if originals else None
        return self._run(leaves, signatures, raises=True, given=(values, leaves), callers=callers)

    def dump(self, stage: str = "graph") -> str:
        """The code last run, at a stage: "graph", "passes", "placed", "loops", "llvm", "asm", "cuda" or "ptx"."""
        return self._last.dump(stage)

    def explain(self) -> str:
        """Where each node runs and why, and how nodes were fused."""
        return self._last.explain()

    def report(self, path: str | os.PathLike[str], profile: Profile | None = None) -> None:
        """Writes one HTML page with the graph and each node's code, and the kernels' times from a `profile`."""
        self._last.report(os.fspath(path), None if profile is None else profile._started())

    def _pictured(self) -> _core.Program:
        return self._last

    def __reduce__(self) -> tuple[Any, ...]:
        return compile, (self._graph, *self._options)

    def _with_behaviors_of(self, graph: Graph) -> Program:
        """The same compiled code, for a graph of the same text. The text does not hold behaviours."""
        twin = object.__new__(Program)
        vars(twin).update(vars(self), _graph=graph)
        return twin

    def _run(
        self,
        leaves: Sequence[Any],
        signatures: Sequence[object],
        *,
        raises: bool,
        given: tuple[Sequence[Any], Sequence[Any]] = ((), ()),
        callers: Callers | None = None,
        converts: bool = True,
    ) -> Any:
        """Gives NotImplemented where a guard is false, unless it `raises`. `given` is (arguments, their leaves).

        The results are of the callers' kind if it `converts` them.
        """
        for position in self._written:
            _prepare_write(leaves[position], self._names[position], callers)
        behaviors = self._graph._behaviors
        if behaviors.found and not behaviors.hold_for(behaviors_of(leaves)):
            if raises:
                raise GuardError("a behaviour has changed since the program was traced; trace it again, or use jit")
            return NotImplemented
        program, pieces, handles = self, leaves, Handles()
        try:
            arguments = self._arguments(leaves, signatures, handles)
        except (IndirectError, PartitionedError):
            arguments = None
        if arguments is None:
            if any(type(leaf) is LazyArray and leaf._is_partitioned for leaf in leaves):
                return self._submit(leaves, given, raises=raises)
            program, pieces = self._adapt(leaves)
            arguments = program._arguments(pieces, [signature_of(each) for each in pieces], handles := Handles())
        self._last = program._handle
        if callers is None:
            outputs = program._handle.call(arguments, raises, CURRENT.get().context)
        else:
            with callers.dispatching(CURRENT.get().context, pieces) as context:
                outputs = program._handle.call(arguments, raises, context)
        if outputs is None:
            return NotImplemented
        for leaf in leaves:
            if type(leaf) is DeviceArray:
                leaf._return_to_producer()
        results = [from_core(each, lambda: behaviors.for_results(behaviors_of(leaves)), handles) for each in outputs]
        if callers is not None and converts:
            results = [callers.as_result(each, leaves) for each in results]
            given = given[0], list(map(callers.original, given[1]))
        if self._graph._returns == _nesting.LEAF:
            return results[0]
        return self._assemble(results, *given)

    def _submit(self, leaves: Sequence[Any], given: tuple[Sequence[Any], Sequence[Any]], *, raises: bool) -> Any:
        self._last = self._handle
        behavior = self._graph._behaviors.for_results(behaviors_of(leaves))
        collections = dask_calls.submit(self, leaves, behavior, raises=raises)
        return NotImplemented if collections is None else self._assemble(collections, *given)

    def _assemble(self, results: list[Any], arguments: Sequence[Any], leaves: Sequence[Any]) -> Any:
        """Nests the results, and does to the caller's objects what the function did to their copies."""
        containers: list[Any] = []

        def find(tag: str, position: int) -> Any:
            if tag == "result":
                return results[position]
            if tag == "container" and not containers:
                for tree, value in zip(self._graph._parameters.values(), arguments, strict=True):
                    containers.extend(_nesting.containers(tree, value))
            return (containers if tag == "container" else leaves)[position]

        result = _nesting.unflatten(self._graph._returns, iter(results), given=find)
        if self._graph._returns[0] != "edited":
            return result
        result, fields, *changes = result
        for position, _, value in fields:
            if sum(leaf is leaves[position] for leaf in leaves) > 1 or DeviceArray in (
                type(leaves[position]),
                type(value),
            ):
                raise UnsupportedError(
                    "assigning a field of an argument that is passed twice, or on a GPU, is not compiled; "
                    "use ak.with_field"
                )
        apply_field_edits([(leaves[position], path, value) for position, path, value in fields])
        for change in changes[0] if changes else ():
            _edits.apply(*change)
        return result

    def _arguments(self, leaves: Sequence[Any], signatures: Sequence[object], handles: Handles) -> list[object]:
        return [
            leaf if type(leaf) is np.ndarray else to_core(leaf, signature, name, self._needed, handles)
            for leaf, signature, name in zip(leaves, signatures, self._names, strict=True)
        ]

    def _adapt(self, leaves: Sequence[Any]) -> tuple[Program, list[Any]]:
        """A program that follows the arguments' own indices, and its arguments."""
        ak = sys.modules["awkward"]
        groups = [
            [ak.Array(each) for each in split(ak, leaf.layout)] if is_awkward(leaf) else [leaf] for leaf in leaves
        ]
        key = tuple(tuple(item_type(each.layout) for each in group) if len(group) > 1 else () for group in groups)
        if (program := self._adapted.get(key)) is None:
            if len(self._adapted) >= _MOST_ADAPTED:
                self._adapted.clear()
            graph = _core.with_layouts(self._graph._handle, [[parse_type(text) for text in group] for group in key])
            program = self._adapted[key] = Program(Graph(graph), *self._options, lazily=True, _tuning=self._tuning)
        return program, [each for group in groups for each in group]


def apply_field_edits(edits: list[tuple[Any, tuple[str, ...], Any]]) -> None:
    for array, path, value in edits:
        if value is None:
            del array[path]
        else:
            array[path] = value


def _prepare_write(array: Any, name: str, callers: Callers | None) -> None:
    if type(array) is LazyArray:
        raise ValueError(f"the function writes its argument {name}, which is lazy; work on a copy of it")
    if callers is not None and callers.is_immutable(array):
        is_writable = False
    elif type(array) is DeviceArray:
        is_writable = not array._handle.is_read_only
    else:
        is_writable = isinstance(array, np.ndarray) and array.flags.writeable
    if not is_writable:
        raise ValueError(f"the function writes its argument {name}, which is read-only")
    if callers is not None and (original := callers.original(array)) is not array:
        if type(array) is np.ndarray and not views_the_same(original, array):
            raise ValueError(f"the function writes its argument {name}, which gives only a copy through DLPack")
        note_write(original)


def compile(graph: Graph, backend: str | None = None, fast_math: bool = False, allow_transfers: bool = True) -> Program:
    """Compiles a graph, with the options of `jit`. It needs no GPU until it is called."""
    if not isinstance(graph, Graph):
        raise TypeError(f"compile takes a Graph from trace or parse, not a {type(graph).__name__}")
    return Program(graph, backend, fast_math, allow_transfers, lazily=False)


def _parsed(text: str) -> _core.Graph:
    """The compiler only carries the nesting, so it is checked here."""
    handle = _core.parse(text)
    named, count = sum(tag == "array" for tag, _, _ in _nesting.walk(handle.returns)), len(handle.output_types)
    if handle.returns[0] and named != count:
        raise ValueError(f"the IR text has {count} outputs, but its `returns` line nests {named}")
    return handle


def parse(text: str) -> Graph:
    """Reads IR text. Raises ValueError with the line and column of a mistake."""
    return Graph(_parsed(text))


def _parse_beside(text: str, ops: dict[str, Any]) -> Graph:
    """Pickles name this. Reading one imports the graph's custom `ops`, whose names may have other numbers here."""
    return Graph(_parsed(text).with_callees({name: op._op for name, op in ops.items()}))


def stats() -> dict[str, int]:
    """Counts of this process's work so far: traces, compiles, kernel launches and more."""
    return _core.stats()
