"""What tracers of NumPy's and Awkward's arrays share: lengths and subscripts."""

from __future__ import annotations

import operator
from collections.abc import Iterator
from typing import Any

import numpy as np

from tracefuse import _core
from tracefuse._errors import located, unsupported
from tracefuse._tracer import TypeTracer, steps, to_position, to_size

# Each row of a Python loop adds its own nodes to the graph.
_MOST_ITERATED_ROWS = 1024


class ArrayTracer(TypeTracer):
    __slots__ = ()

    @steps(len)
    def _count_rows(self) -> Any:
        """As `len`, which the user's code has in its place: the result may stay traced."""
        if self._handle.ndim == 0:
            raise TypeError(located("len", "a single number has no length"))
        return self._length(0)

    def __len__(self) -> int:
        return int(self._count_rows())

    def __iter__(self) -> Iterator[TypeTracer]:
        rows = len(self)
        if rows > _MOST_ITERATED_ROWS and not self._trace.is_partial:
            raise unsupported(f"a Python loop over {rows} rows", "use an operation on the whole array")
        return (self[row] for row in range(rows))

    @steps(operator.getitem)
    def __getitem__(self, key: object) -> TypeTracer:
        items = key if type(key) is tuple else (key,)
        picked = self._handle.index(self._to_keys(key))
        if not self._is_awkward and any(isinstance(item, np.ndarray) and item.ndim == 0 for item in items):
            picked = _core.dense.copy(picked)  # an array as a subscript never gives a view
        return self._wrap_array(picked) if any(item is Ellipsis for item in items) else self._wrap(picked)

    @steps(round)
    def __round__(self, digits: int | None = None) -> Any:
        return round(self._value("round")) if digits is None else self._wrap(_core.round(self._handle, digits))

    def _to_keys(self, key: object) -> list[object]:
        return [self._to_key(item) for item in (key if type(key) is tuple else (key,))]

    def _to_key(self, item: Any) -> object:
        if isinstance(item, TypeTracer):
            handle = item._handle
            # A position that comes from array data stays in the graph.
            is_known = item._size() is not None or _core.has_example_value(handle)
            is_position = handle.ndim == 0 and "int" in handle.dtype and is_known
            return to_size(item) if is_position else item._handle
        if item is None or item is Ellipsis or isinstance(item, str):
            return item
        if isinstance(item, slice):
            start, stop = (None if bound is None else to_size(bound) for bound in (item.start, item.stop))
            return _core.Slice(start, stop, 1 if item.step is None else to_position(item.step))
        if isinstance(item, int | np.integer) and not isinstance(item, bool):
            return to_size(item)
        return self._operand(np.zeros(0, int) if type(item) is list and not item else item)
