"""Partial compilation. The function runs on every call, and what it records is run whenever Python needs data."""

from __future__ import annotations

import dataclasses
import functools
import re
import threading
import weakref
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from tracefuse import _core, _nesting
from tracefuse._arguments import behaviors_of, from_core, signature_of, to_core
from tracefuse._behaviors import Behaviors
from tracefuse._callers import Callers, Originals
from tracefuse._dense_tracer import DenseTracer
from tracefuse._device_array import DeviceArray
from tracefuse._errors import UnsupportedError, forgive, located, unsupported, user_source
from tracefuse._handles import Handles
from tracefuse._items import map_items
from tracefuse._program import Graph, Options, Program, apply_field_edits
from tracefuse._recording import Recording, is_holdable
from tracefuse._tracer import ACTIVE, Step, TypeTracer, tracers_in, wrap

# The oldest go first. Their kernels stay in the kernel cache.
_MOST_PIECES = 1024
# A loop counter beyond these is an input, so that each trip records the same graph.
_CONSTANT_INTEGERS = range(-2, 3)


class Pieces:
    """The programs of one function's pieces, by their IR text."""

    def __init__(self, options: Options) -> None:
        self.options = options
        self._programs: dict[str, Program] = {}
        self._lock = threading.Lock()

    def program(self, graph: Graph) -> Program:
        text = str(graph)
        with self._lock:
            program = self._programs.pop(text, None) or Program(graph, *self.options, lazily=True)
            self._programs[text] = program
            if len(self._programs) > _MOST_PIECES:
                del self._programs[next(iter(self._programs))]
        return program._with_behaviors_of(graph)


@dataclasses.dataclass
class Break:
    """How often a step ran eagerly, and the last program that ran before it."""

    count: int = 0
    program: Program | None = None


class Breaks(dict[str, Break]):
    """By their line and reason. The end of the function has none."""

    def explain(self) -> str:
        lines = []
        for reason, record in self.items():
            lines += [record.program.explain()] if record.program is not None else []
            lines += [f"break ({record.count}x) at {reason}\n"] if reason else []
        return "".join(lines)


class PartialRecording(Recording):
    """Each array is an input of the pieces that use it."""

    is_partial = True

    def __init__(self, pieces: Pieces) -> None:
        super().__init__((), ())
        self.breaks = Breaks()
        # Other libraries' arrays among the arguments, and what the pieces have computed from any.
        self.originals: Originals = {}
        self._derived: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()
        self._pieces = pieces
        self._depth = 0
        self._behaviors_seen: list[Any] = []
        self.behaviors = Behaviors(self._behaviors_seen)
        # Those that are in the current graph.
        self._tracers: list[weakref.ref[TypeTracer]] = []
        self._maybe_copies: weakref.WeakValueDictionary[int, TypeTracer] = weakref.WeakValueDictionary()
        # For each input that is a NumPy array, by its variable.
        self._arrays: dict[int, tuple[Any, _core.Tracer]] = {}
        self._awkward_inputs: list[TypeTracer] = []
        # Arrays that something from an eager step still views, and may read or write at any time.
        self._loans: weakref.WeakSet[_Loan] = weakref.WeakSet()

    def made(self, tracer: TypeTracer) -> None:
        if tracer._node is not None:
            self._tracers.append(weakref.ref(tracer))
            if tracer._node.may_be_copy:
                self._maybe_copies[id(tracer)] = tracer

    def _unsure_views(self) -> list[TypeTracer]:
        """Reshapes that NumPy may have copied. They cannot be taken again from a base that has been written since."""
        return [tracer for tracer in self._maybe_copies.values() if tracer._view is not None]

    def run(self, step: Step) -> Any:
        # A step inside another holds handles, which would not outlive a break.
        if self._depth > 0:
            return step.traced(*step.args, **step.kwargs)
        token = ACTIVE.set(self)
        self._depth += 1
        earlier, reason = len(self._tracers), None
        try:
            result = step.traced(*step.args, **step.kwargs)
        except Exception as refusal:
            # The traceback keeps the step's own tracers alive, which may belong to a loop that was never closed.
            self._tracers[earlier:] = [each for each in self._tracers[earlier:] if _outlives_graph(each())]
            if not isinstance(refusal, UnsupportedError) or not step.can_run_eagerly:
                raise
            forgive(refusal)
            reason = re.sub(
                r"this needs a value that depends on array data.*", "needs array data", str(refusal).partition("; ")[0]
            )
        else:
            _note_views(step, result)
        finally:
            self._depth -= 1
            ACTIVE.reset(token)
        if reason is not None:
            return self.run_eagerly(step, reason)
        if any(self._sharing(loan.owner) for loan in self._loans):
            self.flush(located("array", "is also in the hands of an object from an eager step"))
        return result

    def run_eagerly(self, step: Step, reason: str) -> Any:
        if self._depth > 0:
            raise UnsupportedError(f"{reason}, and cannot run eagerly inside a compiled loop or branch")
        self.flush(reason)
        operands: dict[int, TypeTracer] = {}
        loans: dict[int, Any] = {}

        def concrete(item: Any) -> Any:
            if not isinstance(item, TypeTracer):
                return item
            value = loans[id(item)] if id(item) in loans else self._on_host(item)
            if type(value) is np.ndarray and id(item) not in loans:
                value = loans[id(item)] = np.asarray(loan := _Loan(value, value))
                self._loans.add(loan)
            if isinstance(item, DenseTracer) and not item._is_scalar:
                operands[id(value)] = item
            return value

        def traced(item: Any) -> Any:
            if id(item) in operands or not is_holdable(item):
                return operands.get(id(item), item)
            # A tracer follows the view, which need not keep the loan.
            base: Any = item.base if type(item) is np.ndarray else None
            lent = [each.base.owner for each in loans.values() if each is base]
            return self.hold(np.asarray(_Loan(item, lent)) if lent else item)

        result = self.eagerly(step.eager, *map_items((step.args, step.kwargs), concrete))
        return result if step.escapes else map_items(result, traced)

    def flush(self, reason: str) -> None:
        """Runs the graph so far. Each tracer still in use then holds its value, or is a view of one that does."""
        live = [tracer for each in self._tracers if (tracer := each()) is not None]
        outputs = [each for each in live if each._held is None and each._view is None]
        edits = [(each._held, *edit) for each in self._awkward_inputs for edit in each._edits]  # type: ignore[attr-defined]
        handles = [each._handle for each in (*outputs, *(value for _, _, value in edits if value is not None))]
        returns = "list", None, (_nesting.LEAF,) * len(handles)
        graph = self.core.finish(handles, ("", "", ()), ("", "", ()))
        examples, self.examples = self.examples, []
        self.core = _core.Trace([], user_source)
        unsure = self._unsure_views()
        self._maybe_copies.clear()
        self._tracers, self._awkward_inputs, self._arrays, self._swapped = [], [], {}, {}
        record = self.breaks.setdefault(reason, Break())
        record.count += 1
        results: Iterator[Any] = iter(())
        if handles or graph.written_inputs:
            record.program = self._pieces.program(Graph(graph, returns, self.behaviors))
            results = iter(self._run_piece(record.program, examples))
        for each in outputs:
            value = next(results)
            each._held = (
                _Missing
                if value is None
                else np.asarray(value)
                if isinstance(value, np.generic) and not each._is_scalar
                else value
            )
        apply_field_edits([(array, path, None if value is None else next(results)) for array, path, value in edits])
        for each in unsure:
            if not self._is_on_gpu(each):
                each._held, each._view = self.concrete(each), None
        for each in live:
            each._detach()

    def callers(self) -> Callers | None:
        originals = self.originals | self.shadows.foreign_originals()
        return Callers(originals, self._derived) if originals else None

    def _run_piece(self, program: Program, inputs: list[Any]) -> list[Any]:
        callers = self.callers()
        # A custom op's body runs outside the trace.
        options = {"raises": True, "callers": callers, "converts": False}
        results: list[Any] = self.eagerly(program._run, (inputs, list(map(signature_of, inputs))), options)
        if callers is not None and any(map(callers.is_theirs, inputs)):
            self._derived.update({id(each): each for each in results if type(each) in (np.ndarray, DeviceArray)})
        return results

    def concrete(self, tracer: TypeTracer) -> Any:
        """After a flush."""
        if tracer._view is None:
            return None if tracer._held is _Missing else tracer._held
        step, position = tracer._view
        args, kwargs = map_items(
            (step.args, step.kwargs), lambda item: self._on_host(item) if isinstance(item, TypeTracer) else item
        )
        result = self.eagerly(step.eager, args, kwargs)
        return result if position is None else result[position]

    def result(self, tracer: TypeTracer) -> Any:
        """After the last flush. A view of an array on a GPU is computed there."""
        if tracer._view is None or not self._is_on_gpu(tracer):
            return self.concrete(tracer)
        copied = wrap(self, _core.dense.copy(tracer._handle))
        self.flush("")
        return copied._held

    def _is_on_gpu(self, tracer: TypeTracer) -> bool:
        if tracer._view is None:
            return type(tracer._held) is DeviceArray
        return any(map(self._is_on_gpu, tracers_in(tracer._view[0].args)))

    def _on_host(self, tracer: TypeTracer) -> Any:
        value = self.concrete(tracer)
        if type(value) is not DeviceArray:
            return value
        if not self._pieces.options.allow_transfers:
            raise ValueError(
                located("break", f"transfers are not allowed, and this step needs {value.type} on the host")
            )
        value = from_core(
            _core.move_array(value._handle, _core.Device("host")), lambda: self.behaviors.current, Handles()
        )
        # A write to the copy would be lost.
        if isinstance(value, np.ndarray):
            value.flags.writeable = False
        return value

    def hold(self, value: Any) -> Any:
        if type(value) is np.ndarray or type(value) is np.memmap:
            tracer: TypeTracer = DenseTracer(self, None)
        else:
            tracer = wrap(self, self._add_input(value))
            tracer._is_scalar = False
            self._awkward_inputs += [tracer] * tracer._is_awkward
        tracer._held = value
        return tracer

    capture = hold

    def lift(self, tracer: TypeTracer) -> _core.Tracer:
        if tracer._view is not None:
            step, position = tracer._view
            view = self.run(step)
            tracer._node = (view if position is None else view[position])._handle
        elif tracer._held is _Missing:
            raise TypeError(located("operand", "is None, because it reduces an empty array"))
        else:
            tracer._node = self._add_input(tracer._held)
            self._awkward_inputs += [tracer] * tracer._is_awkward
        self.made(tracer)
        return tracer._node

    def _add_input(self, value: Any) -> _core.Tracer:
        is_array = isinstance(value, np.ndarray)
        if is_array and any(handle.is_written for handle in self._sharing(value)):
            raise unsupported("reading an array that shares memory with one just written")
        self._behaviors_seen += [
            each for each in behaviors_of([value]) if not any(each is seen for seen in self._behaviors_seen)
        ]
        self.examples.append(value)
        handle = self.core.add_input(
            f"in{len(self.examples)}", to_core(value, signature_of(value), "", frozenset(), Handles())
        )
        if is_array:
            self._arrays[handle.variable] = value, handle
            self.note_byte_order(handle, value)
        return handle

    def _sharing(self, value: Any) -> list[_core.Tracer]:
        return [handle for other, handle in self._arrays.values() if _core.may_overlap(value, other)]

    def constant(self, array: Any) -> _core.Tracer:
        # Its owner may change it before the graph runs.
        return _core.astype(self._add_input(array.copy("K")), array.dtype.name)

    def number(self, value: Any) -> _core.Tracer:
        is_constant = type(value) is bool or (
            type(value) is int and (value in _CONSTANT_INTEGERS or abs(value) >= 2**63)
        )
        return self.core.constant(value) if is_constant else self._add_input(value)

    def written(self, tracer: TypeTracer) -> _core.Tracer:
        handle = tracer._handle
        if any(each._handle.variable == handle.variable for each in self._unsure_views()):
            raise unsupported("writing an array while a reshape of it, which may be a copy, is in use")
        if handle.variable in self._arrays:
            array = self._arrays[handle.variable][0]
            if not array.flags.writeable or len(self._sharing(array)) > 1:
                raise unsupported("writing an array that is read-only, or that shares memory with another in use")
        return handle

    def can_tell(self, tracer: TypeTracer) -> bool:
        return (tracer._held is not None and tracer._is_scalar) or _core.has_example_value(tracer._handle)

    def value_of(self, tracer: TypeTracer, purpose: str) -> Any:
        if tracer._is_scalar and isinstance(tracer._held, int | float | complex | np.generic):
            return tracer._held.item() if isinstance(tracer._held, np.generic) else tracer._held
        if _core.has_example_value(tracer._handle):
            return _core.example_value(tracer._handle)
        need: Callable[[Any], Any] = lambda value: value.item() if isinstance(value, np.generic) else value  # noqa: E731
        return (
            self.run_eagerly(Step(need, need, (tracer,), {}, escapes=True), located(purpose, "needs array data"))
            if self._depth == 0
            else _core.guarded_value(tracer._handle, purpose)
        )

    def flush_for(self, what: str) -> None:
        self.run_eagerly(Step(tuple, tuple, (), {}), located(what, "ends a program"))

    def impure(self, what: str, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if self._depth == 0 and not tracers_in((args, kwargs)):
            # It reads nothing that is pending, so the graph can go on.
            self.breaks.setdefault(located(what, "is not compiled"), Break()).count += 1
            return map_items(
                self.eagerly(function, args, kwargs), lambda item: self.hold(item) if is_holdable(item) else item
            )
        return self.run_eagerly(Step(function, function, args, kwargs), located(what, "is not compiled"))


class _Missing:
    """Held in place of None, which a reduction of an empty Awkward array gives."""


class _Loan:
    """The base of an array that views another, and so lives for as long as any view of that array does."""

    def __init__(self, array: Any, owner: Any) -> None:
        self.__array_interface__, self.owner = array.__array_interface__, owner


def _outlives_graph(tracer: TypeTracer | None) -> bool:
    return tracer is not None and (tracer._held is not None or tracer._view is not None)


def _as_now(view: _core.Tracer, operand: Any) -> Any:
    """The caller may change a list of axes afterwards, or an array of no dimensions that was a bound."""
    is_bound = isinstance(operand, DenseTracer) and operand.ndim == 0 and operand._handle.variable != view.variable
    return operand._wrap(_core.dense.copy(operand._handle)) if is_bound and not operand._is_scalar else operand


def _note_views(step: Step, result: Any) -> None:
    """A view is not computed at a break: it is taken again from its base."""
    results = list(enumerate(result)) if isinstance(result, tuple | list) else [(None, result)]
    operands = tracers_in((step.args, step.kwargs))
    variables = {each._node.variable for each in operands if each._node is not None}
    for position, each in results:
        is_new = isinstance(each, DenseTracer) and not any(each is operand for operand in operands)
        if is_new and each._node is not None and each._node.variable in variables:
            args, kwargs = map_items((step.args, step.kwargs), functools.partial(_as_now, each._node), copies=True)
            each._view = step._replace(args=args, kwargs=kwargs), position
