"""A call as a graph of Dask's tasks: one for each partition of each pass, and a tree that merges their results."""

from __future__ import annotations

import collections
import copy
import functools
import importlib
import math
import threading
import uuid
from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from tracefuse import _core
from tracefuse._arguments import from_core, is_awkward, signature_of, to_core
from tracefuse._awkward_layouts import has_opaque, parse_type, to_awkward
from tracefuse._device_array import DeviceArray
from tracefuse._errors import UnsupportedError
from tracefuse._handles import Handles
from tracefuse._lazy.array import LazyArray
from tracefuse._lazy.dask_arrays import Blocked
from tracefuse._lazy.files import need
from tracefuse._lazy.tables import empty_buffers

if TYPE_CHECKING:
    from tracefuse._program import Program

# Arrays by slot, in the form that C++ gives them.
Values: TypeAlias = dict[int, Any]
# By the position of an argument.
Pieces: TypeAlias = dict[int, list[tuple[Any, Any]]]

_MERGED_AT_ONCE = 8
_MOST_PROGRAMS = 64
_programs: collections.OrderedDict[Hashable, Program] = collections.OrderedDict()
_programs_lock = threading.Lock()


class _Job:
    """What each task of a call needs. The program travels as IR text."""

    def __init__(self, program: Program, leaves: Sequence[Any], behavior: Any) -> None:
        self._graph, self._options, self._behavior = program.graph, program._options, behavior
        # Dask runs it later, and the caller's arrays may have changed by then.
        self._leaves = list(map(_snapshot, leaves))
        self._program: Program | None = program

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_program": None}

    def _compiled(self) -> Program:
        """A process keeps it for later calls too, so it compiles once."""
        if self._program is None:
            key = str(self._graph), self._options
            with _programs_lock:
                if key not in _programs:
                    make = importlib.import_module("tracefuse._program").Program
                    _programs[key] = make(self._graph, *self._options, lazily=True)
                _programs.move_to_end(key)
                self._program = _programs[key]
                if len(_programs) > _MOST_PROGRAMS:
                    _programs.popitem(last=False)
        return self._program

    def open(self, pieces: Pieces | None = None, handles: Handles | None = None, *, raises: bool = True) -> Any:
        handles = handles or Handles()
        arguments: list[object] = []
        for position, leaf in enumerate(self._leaves):
            if type(leaf) is not LazyArray:
                arguments.append(to_core(leaf, signature_of(leaf), "", None, handles))
            elif pieces and position in pieces:
                arguments.append(LazyArray(leaf._source.with_pieces(pieces[position]))._bound(handles))  # type: ignore[attr-defined]
            else:
                arguments.append(leaf._bound(handles))
        partitioned = [at for at, leaf in enumerate(self._leaves) if type(leaf) is LazyArray and leaf._is_partitioned]
        return _core.Stream.open(self._compiled()._handle, arguments, raises, partitioned)

    def result(self, value: Any, handles: Handles) -> Any:
        return value if type(value) is np.ndarray else from_core(value, lambda: self._behavior, handles)

    def pieces_for(self, regions: list[tuple[int, tuple[slice, ...], list[bool]]]) -> Pieces:
        pieces: Pieces = {}
        for position, box, parts in regions:
            if isinstance(source := self._leaves[position]._source, Blocked):
                pieces.setdefault(position, []).extend(source.pieces_for(box, parts))
        return pieces


def _snapshot(leaf: Any) -> Any:
    if type(leaf) is DeviceArray or (type(leaf) is LazyArray and leaf.device != "host"):
        raise UnsupportedError("a call that Dask runs takes no array on a GPU; pin it with backend='cuda' instead")
    if type(leaf) is LazyArray:
        return leaf._then()
    if is_awkward(leaf):
        return copy.deepcopy(importlib.import_module("awkward").to_packed(leaf))
    return np.array(leaf) if isinstance(leaf, np.ndarray) else leaf


def _start(job: _Job, pieces: Pieces) -> Any:
    return job.open(pieces).start()


def _run_rows(job: _Job, number: int, known: Values, first: int, end: int, pieces: Pieces) -> Any:
    """What is to be merged, and then each result for these rows."""
    stream = job.open(pieces, handles := Handles())
    values = stream.run_rows(number, known, first, end)
    rows = [job.result(values.pop(slot), handles) for _, slot, _, _ in stream.row_results(number)]
    return values, *rows


def _merge(job: _Job, number: int, *partials: Values) -> Any:
    return job.open().merge(number, partials)


def _conclude(job: _Job, number: int, known: Values, merged: Values) -> Any:
    return job.open().conclude(number, known, merged)


def _finish(job: _Job, known: Values) -> Any:
    return {position: job.result(value, Handles()) for position, value in job.open().finish(known).items()}


def _collection(pieces: list[Any], array_type: _core.Type, behavior: Any, axis: int = 0, lengths: Any = None) -> Any:
    """`lengths` has that of each piece along `axis`, or None for one that data decide."""
    if array_type._form == "option":
        return pieces[0]
    if array_type._kind is _core.Kind.awkward:
        dak, item = need("dask_awkward", "a result of Awkward's kind"), array_type._contents[0]
        empty = to_awkward(parse_type(f"awkward 0 * {item}"), list(empty_buffers(item)), behavior, Handles())
        divisions = None if lengths is None or None in lengths else tuple(map(int, np.cumsum([0, *lengths])))
        meta = type(empty)(empty.layout.to_typetracer(forget_length=True), behavior=behavior)
        return dak.from_delayed(pieces, meta, behavior=behavior, divisions=divisions)
    da = need("dask.array", "a partitioned call")
    arrays = []
    for position, piece in enumerate(pieces):
        shape = list(array_type._shape)
        if lengths is not None:
            shape[axis] = lengths[position]
        arrays.append(da.from_delayed(piece, [math.nan if each is None else each for each in shape], array_type._dtype))
    return arrays[0] if len(arrays) == 1 else da.concatenate(arrays, axis, allow_unknown_chunksizes=True)


def _refuse_what_is_not_local(program: Program, stream: Any) -> None:
    if program._written:
        raise UnsupportedError("a call that Dask runs cannot write its arguments; return the new values")
    if stream.obstacles:
        raise UnsupportedError(
            f"the function cannot run partition by partition: {'; '.join(stream.obstacles)}. "
            "Return what that step needs, and do it once Dask has computed that"
        )
    # Only the task that has read opaque items can resolve them.
    by_row = {each[0] for number in range(stream.passes) for each in stream.row_results(number)}
    for position, each in enumerate(stream.result_types):
        if has_opaque(each) and (position not in by_row or stream.passes > 1 or stream.regions_of_start()):
            raise UnsupportedError(f"this call cannot return {each} through Dask; pick the fields that are numbers")


def submit(program: Program, leaves: Sequence[Any], behavior: Any, *, raises: bool) -> list[Any] | None:
    """A collection of Dask for each result. None where a guard is false, unless it `raises`."""
    delayed = need("dask", "a partitioned call").delayed
    local = _Job(program, leaves, behavior)
    if (stream := local.open(raises=raises)) is None:
        return None
    _refuse_what_is_not_local(program, stream)
    job = delayed(local, name=f"tracefuse-job-{uuid.uuid4().hex}", traverse=False)
    task = functools.partial(delayed, pure=False)
    types, results = stream.result_types, {}

    known = task(_start)(job, local.pieces_for(stream.regions_of_start()))
    for number in range(stream.passes):
        ends = stream.partition_ends(number)
        spans = list(zip([0, *ends], ends, strict=False))
        partials = [
            task(_run_rows)(job, number, known, *span, local.pieces_for(stream.regions_of_rows(number, *span)))
            for span in spans
        ]
        for item, (position, _, axis, scale) in enumerate(stream.row_results(number), 1):
            lengths = [None if scale is None else scale * (end - first) for first, end in spans]
            results[position] = _collection([each[item] for each in partials], types[position], behavior, axis, lengths)
        partials = [each[0] for each in partials]
        while len(partials) > 1:
            groups = [partials[at : at + _MERGED_AT_ONCE] for at in range(0, len(partials), _MERGED_AT_ONCE)]
            partials = [task(_merge)(job, number, *group) for group in groups]
        known = task(_conclude)(job, number, known, partials[0])
    last = task(_finish)(job, known)
    return [
        results[position] if position in results else _collection([last[position]], each, behavior)
        for position, each in enumerate(types)
    ]
