"""Running a function both eagerly and compiled, on the user's own data."""

from __future__ import annotations

import copy
import dataclasses
import math
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np

from tracefuse import _nesting, cuda
from tracefuse._arguments import is_awkward
from tracefuse._device_array import DeviceArray
from tracefuse._foreign import adopt
from tracefuse._jit import Jitted, eager_only, jit
from tracefuse._transfers import to_device, to_host
from tracefuse._user_code import unbound

_TIMED_RUNS = 3
# After this many seconds of timing, one run is enough.
_PATIENCE = 1.0


@dataclasses.dataclass(frozen=True)
class Verification:
    """What `verify` found. It is true if all that differs is the rounding of floats."""

    differences: tuple[str, ...]
    """Each difference in structure, type, integers, booleans, NaN or infinities, or in half the digits of floats."""
    worst_ulp: float
    """The largest error of a finite float, in units in the last place of eager's value."""
    worst_place: str
    worst_relative_error: float
    """The largest error over the largest magnitude in its array. Unlike ULP, it stays small where a sum cancels."""
    eager_seconds: float
    compiled_seconds: float
    first_call_seconds: float

    @property
    def speedup(self) -> float:
        return self.eager_seconds / self.compiled_seconds

    def __bool__(self) -> bool:
        return not self.differences

    def __str__(self) -> str:
        lines = list(self.differences) or ["types, shapes, integers and booleans are equal"]
        if self.worst_ulp > 0:
            lines += [
                f"floats differ by up to {self.worst_ulp:.3g} ULP, at {self.worst_place}",
                f"relative to the largest value in their array, by up to {self.worst_relative_error:.1e}",
            ]
        elif not self.differences:
            lines.append("floats are equal")
        lines.append(
            f"{self.speedup:.2f} times as fast as eager: {self.compiled_seconds * 1e3:.3g} ms against "
            f"{self.eager_seconds * 1e3:.3g} ms, after a first call of {self.first_call_seconds * 1e3:.3g} ms"
        )
        return "\n".join(lines)


class _Comparison:
    def __init__(self) -> None:
        self.differences: list[str] = []
        self.worst = 0.0, ""
        self.relative = 0.0

    def add(self, name: str, got: Any, expected: Any) -> None:
        sides: list[list[Any]] = [[], []]

        def collect(side: int) -> Callable[[Any], _nesting.Tree]:
            return lambda leaf: sides[side].append(leaf) or _nesting.LEAF  # type: ignore[func-returns-value]

        tree = _nesting.flatten(got, collect(0))
        if tree != _nesting.flatten(expected, collect(1)):
            self.differences.append(f"{name} is not nested as eager's is")
            return
        for place, ours, theirs in zip(_nesting.leaf_names(tree, name), *sides, strict=True):
            self._add_leaf(place, to_host(ours) if hasattr(ours, "__dlpack__") else ours, theirs)

    def _add_leaf(self, name: str, got: Any, expected: Any) -> None:
        if is_awkward(got) and is_awkward(expected):
            self._add_lists(name, got, expected)
        elif isinstance(expected, np.ndarray | np.generic | int | float | complex) and not is_awkward(got):
            self._add_numbers(name, np.asarray(got), np.asarray(expected))
        elif type(got) is not type(expected) or (isinstance(expected, str | bytes) and got != expected):
            self.differences.append(f"{name} is {got!r}, and eagerly {expected!r}")

    def _add_lists(self, name: str, got: Any, expected: Any) -> None:
        ak = sys.modules["awkward"]
        if str(got.type) != str(expected.type):
            self.differences.append(f"{name} is {got.type}, and eagerly {expected.type}")
        elif expected.fields:
            for field in expected.fields:
                self._add_lists(f"{name}.{field}", got[field], expected[field])
        elif not ak.array_equal(ak.zeros_like(got), ak.zeros_like(expected), same_content_types=False):
            self.differences.append(f"{name} has other lists, or None in other places")
        else:
            self._add_numbers(
                f"ak.flatten({name}, axis=None)",
                *(ak.to_numpy(ak.flatten(each, axis=None)) for each in (got, expected)),
            )

    def _add_numbers(self, name: str, got: Any, expected: Any) -> None:
        if (got.shape, got.dtype.name) != (expected.shape, expected.dtype.name):
            self.differences.append(
                f"{name} is {got.dtype} of shape {got.shape}, and eagerly {expected.dtype} of shape {expected.shape}"
            )
            return
        differs = got != expected
        if expected.dtype.kind in "fc":
            is_finite = np.isfinite(got) & np.isfinite(expected)
            differs &= ~is_finite & ~(np.isnan(got) & np.isnan(expected))
            self._add_errors(name, np.where(is_finite, got, 0), np.where(is_finite, expected, 0))
        if differs.any():
            first = np.unravel_index(np.argmax(differs), got.shape)
            self.differences.append(
                f"{name} differs in {np.count_nonzero(differs)} of {got.size} items: "
                f"at {list(map(int, first))} it is {got[first]}, and eagerly {expected[first]}"
            )

    def _add_errors(self, name: str, got: Any, expected: Any) -> None:
        errors = np.abs(got.astype(np.promote_types(got.dtype, np.float64)) - expected)
        if not errors.any():
            return
        ulps = errors / np.spacing(np.abs(expected))
        place = list(map(int, np.unravel_index(np.argmax(ulps), got.shape)))
        self.worst = max(self.worst, (float(ulps.max()), f"{name}{place or ''}"))
        relative = float(errors.max() / np.abs(expected).max())
        self.relative = max(self.relative, relative)
        if relative > math.sqrt(np.finfo(expected.dtype).eps):
            self.differences.append(f"{name} differs by {relative:.1e} of its largest value, in over half its digits")


def _copied(values: Any, *, on_host: bool) -> Any:
    """Arrays that are passed twice stay one."""
    memo: dict[int, Any] = {}

    def copy_other_array(leaf: Any) -> None:
        view = adopt(leaf)
        if type(view) is DeviceArray:
            memo[id(leaf)] = to_host(view) if on_host else to_device(to_host(view), view.device)
        elif view is not leaf:
            memo[id(leaf)] = view.copy("K")

    _nesting.map_leaves(values, copy_other_array)
    return copy.deepcopy(values, memo)


def _timed(function: Callable[..., Any], values: tuple[Any, Any], *, on_host: bool) -> tuple[float, Any, Any]:
    args, kwargs = _copied(values, on_host=on_host)
    start = time.perf_counter()
    result = function(*args, **kwargs)
    _nesting.map_leaves(result, lambda leaf: cuda.synchronize(leaf.device) if type(leaf) is DeviceArray else None)
    return time.perf_counter() - start, result, (*args, *kwargs.values())


def _best_seconds(function: Callable[..., Any], values: tuple[Any, Any], *, on_host: bool) -> float:
    best, spent = math.inf, 0.0
    for _ in range(_TIMED_RUNS):
        seconds = _timed(function, values, on_host=on_host)[0]
        best, spent = min(best, seconds), spent + seconds
        if spent > _PATIENCE:
            break
    return best


def verify(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Verification:
    """Runs a function eagerly and compiled, on copies of the arguments, and compares results and written arguments.

    A function under `jit` keeps its options. Each side runs a few times, for its timing. A method's object is copied
    too, but global and captured state is not.
    """
    function, first = unbound(function)
    args = *first, *args
    compiled = function if isinstance(function, Jitted) else jit(function)
    plain, values = compiled._traced_function, ((*compiled._first, *args), kwargs)
    if compiled._first:
        compiled = copy.copy(compiled)
        compiled._first = ()
    with eager_only():
        _, expected, expected_arguments = _timed(plain, values, on_host=True)
        eager_seconds = _best_seconds(plain, values, on_host=True)
    first_call, got, got_arguments = _timed(compiled, values, on_host=False)
    comparison = _Comparison()
    with np.errstate(all="ignore"):
        comparison.add("result", got, expected)
        comparison.add("argument", got_arguments, expected_arguments)
    compiled_seconds = _best_seconds(compiled, values, on_host=False)
    return Verification(
        tuple(comparison.differences),
        *comparison.worst,
        comparison.relative,
        eager_seconds,
        compiled_seconds,
        first_call,
    )
