"""What the mapped functions share. One that has `out` only declares it: `call_mapped` writes it."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from tracefuse import _core
from tracefuse._errors import located, unsupported
from tracefuse._tracer import NUMPY_FUNCTIONS, TypeTracer, active, to_handle, to_length, wrap

_Function = TypeVar("_Function", bound=Callable[..., Any])

dense = _core.dense


def maps(*originals: object) -> Callable[[_Function], _Function]:
    def register(function: _Function) -> _Function:
        NUMPY_FUNCTIONS.update(dict.fromkeys(originals, function))
        return function

    return register


def takes_any_out(casting: str) -> Callable[[_Function], _Function]:
    """For a function that gives NumPy's result whatever the dtype of `out`, but for a cast by this rule."""

    def mark(function: _Function) -> _Function:
        vars(function)["out_casting"] = casting
        return function

    return mark


def handle(value: object) -> _core.Tracer:
    return to_handle(active(), value)


def optional(value: object) -> _core.Tracer | None:
    return None if value is None else handle(value)


def handles(arrays: Any) -> list[_core.Tracer]:
    """Of a sequence of arrays, or of an array's rows."""
    if not isinstance(arrays, TypeTracer) and len(arrays) == 0:
        raise ValueError(located("arrays", "one at least is needed"))
    return [handle(each) for each in arrays]


def result(made: _core.Tracer) -> Any:
    """A scalar if it has no dimensions, as most functions give."""
    return wrap(active(), made)


def array_result(made: _core.Tracer) -> Any:
    tracer = wrap(active(), made)
    tracer._is_scalar = False
    return tracer


def as_array(value: Any) -> Any:
    """A tracer of an array, which is the value itself if it is one."""
    if isinstance(value, TypeTracer) and value._handle.kind is not _core.Kind.python:
        return value
    return array_result(_core.to_numpy(handle(value)))


def as_target(value: Any) -> Any:
    if not isinstance(value, TypeTracer):
        raise unsupported("writing into an array that the trace does not know", "pass that array as an argument")
    return value


def sequence(value: Any) -> list[Any]:
    """One number, or several."""
    if isinstance(value, TypeTracer):
        return list(value) if value._handle.ndim > 0 else [value]  # type: ignore[call-overload]
    return list(value) if isinstance(value, tuple | list | range) or np.ndim(value) > 0 else [value]


def axes(axis: Any) -> list[int] | None:
    return None if axis is None else [operator.index(each) for each in sequence(axis)]


def one_axis(axis: Any) -> int | None:
    return None if axis is None else operator.index(axis)


def lengths(shape: Any) -> list[_core.Size]:
    return [to_length(each) for each in sequence(shape)]


def member(kind: Any, option: str, name: Any) -> Any:
    """Of one of the C++ enumerations."""
    if not isinstance(name, str) or name not in kind.__members__:
        raise unsupported(f"{option}={name!r}", f"use one of {', '.join(kind.__members__)}")
    return kind[name]


def wide_enough(array: object, dtype: Any, out: Any) -> Any:
    """The dtype that a reduction is asked for, by `dtype` or by an `out` that makes it inexact."""
    if dtype is not None or not isinstance(out, TypeTracer):
        return dtype
    common = np.result_type(handle(array).dtype, out._handle.dtype)
    return common if common.kind in "fc" else None


def require_cast(source: Any, target: Any, casting: Any) -> None:
    if not np.can_cast(source, target, casting):
        raise TypeError(located("casting", f"cannot cast {source} to {np.dtype(target)} with the rule {casting!r}"))
