"""A trace in progress, and the concrete values that enter it."""

from __future__ import annotations

import functools
import weakref
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tracefuse import _core
from tracefuse._arguments import behaviors_of, from_core, is_awkward, signature_of, to_core
from tracefuse._backend_scope import OUTERMOST
from tracefuse._behaviors import Behaviors
from tracefuse._dense_tracer import DenseTracer
from tracefuse._device_array import DeviceArray
from tracefuse._dtypes import DTYPE_NAMES, dense_type
from tracefuse._errors import UnsupportedError, forgive, located, unsupported, user_source
from tracefuse._handles import Handles
from tracefuse._items import map_items
from tracefuse._lazy.array import LazyArray
from tracefuse._shadows import Shadows
from tracefuse._tracer import ACTIVE, Step, TypeTracer, tracers_in, wrap

# A larger array is not copied into the graph, where each pass would copy it again.
_LARGEST_TABLE = 4096
_TO_PARTIAL = "; or let jit(partial=True) run this step eagerly"


def is_holdable(value: Any) -> bool:
    """Whether it is an array that a tracer can stand for."""
    kind = type(value)
    if kind is np.ndarray or kind is np.memmap:
        return value.dtype in DTYPE_NAMES
    return kind is DeviceArray or (not isinstance(value, TypeTracer) and is_awkward(value))


class Recording:
    """What is not compiled can run only on values that do not depend on the arguments' data."""

    is_partial = False

    def __init__(
        self, names: Sequence[str], examples: Sequence[Any], *, is_closed: bool = False, embeds: bool = False
    ) -> None:
        """A closed graph has no inputs but its arguments. One that `embeds` has NumPy's other arrays as constants."""
        self.is_closed = is_closed
        self._embeds = embeds
        self.examples = list(examples)
        self.core = _core.Trace(
            [(name, _as_input(each)) for name, each in zip(names, examples, strict=True)], user_source
        )
        self.behaviors = Behaviors(behaviors_of(examples))
        # Each is a copy of a user's class, which may change before the next trace.
        self.tracer_classes: dict[type, type[TypeTracer]] = {}
        self.shadows = Shadows(self)
        self.parameters = len(examples)
        self.has_traced_numbers = False
        self.gives_real_numbers = False
        # How many bodies of loops and branches are being traced.
        self.open_bodies = 0
        # The captured arrays whose contents the trace depends on.
        self.frozen: dict[int, Any] = {}
        # What else must stay true for the trace to hold.
        self.conditions: list[Callable[[], bool]] = []
        self._captured: dict[int, TypeTracer] = {}
        # By their variables, which each handle keeps alive.
        self._swapped: dict[int, _core.Tracer] = {}
        # Arrays that an eager step has seen a copy of, each with something that views that copy.
        self._snapshots: list[tuple[TypeTracer, weakref.ref[Any]]] = []
        # For the variable of each such view, its handle and those arrays.
        self._eager_views: dict[int, tuple[_core.Tracer, list[TypeTracer]]] = {}

    def made(self, tracer: TypeTracer) -> None:
        """Called for each new tracer."""
        if self._eager_views and tracer._node is not None and (view := self._eager_views.get(tracer._node.variable)):
            self._snapshots += [(base, weakref.ref(tracer)) for base in view[1]]

    def given(self, number: TypeTracer) -> Any:
        """What the function gets for a size or a scalar argument."""
        if not self.can_tell(number):
            return number
        if self.gives_real_numbers or self.shadows.has_pandas:
            return self.value_of(number, "value")
        self.has_traced_numbers = True
        return number

    def run(self, step: Step) -> Any:
        token = ACTIVE.set(self)
        try:
            return step.traced(*step.args, **step.kwargs)
        except UnsupportedError as refusal:
            if not step.can_run_eagerly:
                raise
            operands = tracers_in((step.args, step.kwargs))
            if not all(map(self.can_tell, operands)):
                if not str(refusal).endswith(_TO_PARTIAL):
                    refusal.args = (f"{refusal}{_TO_PARTIAL}",)
                raise
            forgive(refusal)
            return self._fold(step, operands)
        finally:
            ACTIVE.reset(token)

    def _fold(self, step: Step, operands: list[TypeTracer]) -> Any:
        """Runs a step now, on copies, since none of its operands depends on the arguments' data."""
        before = {id(each): self.concrete(each) for each in operands}
        copies = {key: _stand_in(value) if type(value) is np.ndarray else value for key, value in before.items()}
        args, kwargs = map_items((step.args, step.kwargs), lambda item: copies.get(id(item), item))
        result = self.eagerly(step.eager, args, kwargs)
        arrays = {id(copies[id(each)]): each for each in operands if type(copies[id(each)]) is np.ndarray}
        for each in arrays.values():
            if copies[id(each)].tobytes() != before[id(each)].tobytes():
                self.written(each).assign([], self.constant(copies[id(each)]))
            # A later write through what the step gave would be lost.
            copies[id(each)].flags.writeable = False
        self._snapshots = [each for each in self._snapshots if each[1]() is not None]
        self._snapshots += [(each, weakref.ref(copies[id(each)])) for each in arrays.values()]

        def hold(item: Any) -> Any:
            if id(item) in arrays or not is_holdable(item):
                return arrays.get(id(item), item)
            bases = [each for each in arrays.values() if _shares_memory(item, copies[id(each)])]
            if not bases:
                return self.hold(item)
            view: Any = np.broadcast_to(self.hold(item), item.shape)
            self._eager_views[view._handle.variable] = view._handle, bases
            self.made(view)
            return view

        return result if step.escapes else map_items(result, hold)

    @staticmethod
    def eagerly(function: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        token = ACTIVE.set(None)
        try:
            return function(*args, **kwargs)
        finally:
            ACTIVE.reset(token)

    def hold(self, value: Any) -> Any:
        """A tracer of an array that the function has made from no argument."""
        if type(value) is not np.ndarray and type(value) is not np.memmap:
            if self.is_closed:
                return value
            tracer = wrap(self, self._add_input(value))
        else:
            tracer = DenseTracer(self, None)
        tracer._held = value
        return tracer

    def capture(self, value: Any) -> Any:
        """A tracer of an array that outlives the call."""
        tracer = self.hold(value)
        if isinstance(tracer, TypeTracer):
            self._captured[id(tracer)] = tracer
        return tracer

    def lift(self, tracer: TypeTracer) -> _core.Tracer:
        value = tracer._held
        if id(tracer) not in self._captured:
            tracer._node = self.constant(value)
        elif self._embeds:
            self.frozen[id(value)] = value
            tracer._node = self.core.constant(value)
        else:
            tracer._node = self._add_input(value)
        if not value.flags.writeable:
            tracer._node = _core.broadcast_to(tracer._node, tracer._node.shape)
        self.note_byte_order(tracer._node, value)
        return tracer._node

    def note_byte_order(self, handle: _core.Tracer, array: Any) -> None:
        if _is_swapped(array):
            self._swapped[handle.variable] = handle

    def is_swapped(self, tracer: TypeTracer) -> bool:
        """Whether it views an array of the caller's in the other byte order, which a cast to its own dtype copies."""
        if tracer._held is not None:
            return _is_swapped(tracer._held)
        return bool(self._swapped) and tracer._handle.variable in self._swapped

    def _add_input(self, value: Any) -> _core.Tracer:
        """An array's sizes are constants, which each call checks."""
        for behavior in behaviors_of([value]):
            self.behaviors.add(behavior)
        self.examples.append(value)
        name = f"captured{len(self.examples) - self.parameters}"
        if (
            isinstance(value, np.ndarray)
            and value.ndim > 0
            and value.flags.c_contiguous
            and value.size <= _LARGEST_TABLE
        ):
            return self.core.add_input(name, dense_type(value.shape, value.dtype))
        return self.core.add_input(name, _as_input(value))

    def constant(self, array: Any) -> _core.Tracer:
        if self._embeds or array.size <= _LARGEST_TABLE:
            return self.core.constant(array)
        handle = _core.reshape(self._add_input(array.copy()), [_core.Size(size) for size in array.shape])
        return (
            _core.dense.copy(handle)
            if array.flags.c_contiguous
            else _core.transpose(_core.dense.copy(_core.transpose(handle, None)), None)
        )

    def number(self, value: Any) -> _core.Tracer:
        return self.core.constant(value)

    def written(self, tracer: TypeTracer) -> _core.Tracer:
        """The handle of a tracer that is about to be written."""
        handle = tracer._handle
        if any(copy() is not None and each._handle.variable == handle.variable for each, copy in self._snapshots):
            raise unsupported("writing an array after an eager step has taken a view of it", "give that step a copy")
        if self._embeds and any(
            each._node and each._node.variable == handle.variable for each in self._captured.values()
        ):
            raise unsupported("writing a global or captured array, under trace or on a GPU,", "pass it as an argument")
        return handle

    def refuse_stale_reads(self, inputs: Sequence[TypeTracer]) -> None:
        """Python read a captured array as it was before the call, so no other view of its memory may be written."""
        read = [*self.frozen.values(), *self.shadows.passed_arrays()]
        arrays = [*zip(inputs, self.examples, strict=False), *((each, each._held) for each in self._captured.values())]
        for tracer, array in arrays:
            is_written = tracer._node is not None and tracer._node.is_written
            if is_written and any(_shares_memory(array, each) for each in read if each is not tracer._held):
                raise unsupported(
                    "writing an array that shares memory with a captured one whose data Python reads",
                    "copy one of them",
                )

    def can_tell(self, tracer: TypeTracer) -> bool:
        """Whether its value follows from constants, captured arrays and the example's sizes and scalars."""
        if tracer._trace is not self:
            return False
        if self._is_as_held(tracer) or _core.has_example_value(tracer._handle):
            return True
        # What Awkward does eagerly depends on a layout, which a traced array does not have.
        sources = None if tracer._is_awkward else tracer._handle.sources
        return sources is not None and all(
            position >= self.parameters and not is_awkward(self.examples[position]) for position in sources
        )

    @staticmethod
    def _is_as_held(tracer: TypeTracer) -> bool:
        is_changed = tracer._node is not None and (tracer._node.is_written or getattr(tracer, "_edits", None))
        return tracer._held is not None and not is_changed

    def concrete(self, tracer: TypeTracer) -> Any:
        """The value of a tracer that `can_tell` allows. The trace is then valid only while it stays so."""
        if self._is_as_held(tracer):
            if id(tracer) in self._captured:
                self.frozen[id(tracer._held)] = tracer._held
            return tracer._held
        handle = tracer._handle
        if _core.has_example_value(handle):
            value = _core.guarded_value(handle, "value")
        else:
            graph, positions = handle.graph_so_far()
            examples = [self.examples[position] for position in positions]
            # An argument among them is a single number, which has a guard.
            self.frozen |= {id(self.examples[at]): self.examples[at] for at in positions if at >= self.parameters}
            arguments = [to_core(each, signature_of(each), "", None, Handles()) for each in examples]
            program = _core.compile(graph, "reference", False, True, True, OUTERMOST.context, _core.Tuning())
            outputs = self.eagerly(program.call, (arguments, True, OUTERMOST.context), {})
            value = from_core(outputs[0], functools.partial(self.behaviors.for_results, ()), Handles())
        if handle.kind is not _core.Kind.numpy:
            return value
        array = np.asarray(value, handle.dtype)
        return array[()] if tracer._is_scalar else array

    def value_of(self, tracer: TypeTracer, purpose: str) -> Any:
        """A Python number for a single one, and otherwise an array."""
        if not self.can_tell(tracer):
            return _core.guarded_value(tracer._handle, purpose)
        value = self.concrete(tracer)
        return value.item() if isinstance(value, np.ndarray | np.generic) and value.ndim == 0 else value

    def flush_for(self, what: str) -> None:
        """For what must happen between two programs."""
        raise unsupported(f"{what} inside a traced function", f"put it around the call{_TO_PARTIAL}")

    def impure(self, what: str, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """A call whose result would be the same on every later call of the program."""
        raise UnsupportedError(
            located(what, f"would be drawn once, while tracing; pass the numbers as an argument{_TO_PARTIAL}")
        )


def _stand_in(array: Any) -> Any:
    """With the same strides, which a step may depend on. One with gaps cannot be copied so, and is read-only."""
    return array.copy("K") if array.flags.forc else np.broadcast_to(array, array.shape)


def _shares_memory(a: Any, b: Any) -> bool:
    return all(issubclass(type(each), np.ndarray) for each in (a, b)) and bool(np.may_share_memory(a, b))


def _is_swapped(value: Any) -> bool:
    return isinstance(value, np.ndarray) and not value.dtype.isnative


def _as_input(example: Any) -> object:
    if isinstance(example, _core.Type):
        return example
    if type(example) is LazyArray:
        return example._handle
    return to_core(example, signature_of(example), "", frozenset(), Handles())
