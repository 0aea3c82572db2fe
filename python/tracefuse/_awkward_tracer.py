"""Tracers that stand for Awkward's arrays."""

from __future__ import annotations

import operator
import sys
from typing import TYPE_CHECKING, Any, ClassVar, NoReturn

import numpy as np

from tracefuse import _core
from tracefuse._array_tracer import ArrayTracer
from tracefuse._behavior_classes import tracer_class
from tracefuse._behaviors import Behavior
from tracefuse._dense_tracer import missing_attribute
from tracefuse._errors import located, unsupported
from tracefuse._overloads import apply_overload
from tracefuse._tracer import TypeTracer, steps, to_handle

if TYPE_CHECKING:
    from tracefuse._recording import Recording


def _refuse_layout() -> NoReturn:
    raise unsupported(
        "reading a traced array's layout, or mixing it into an untraced Awkward array",
        "pass Awkward arrays as arguments",
    )


class _Layout:
    """All that can be told of a traced array's layout."""

    def __init__(self, handle: _core.Tracer) -> None:
        self.purelist_depth = handle.ndim
        self._record_name = handle.record_name

    def purelist_parameter(self, name: str) -> str | None:
        return self._record_name or None if name == "__record__" else _refuse_layout()

    def __getattr__(self, name: str) -> NoReturn:
        _refuse_layout()


class _Mask:
    def __init__(self, array: AwkwardTracer) -> None:
        self._array = array

    def __getitem__(self, condition: object) -> TypeTracer:
        return sys.modules["awkward"].mask(self._array, condition)  # type: ignore[no-any-return]


def to_path(where: Any) -> list[str]:
    path = [where] if isinstance(where, str) else where
    if not isinstance(path, tuple | list) or not all(isinstance(name, str) for name in path):
        raise TypeError(located("field", f"is named by a string, or a sequence of them, not by {where!r}"))
    return list(path)


def _constant(trace: Recording, layout: Any) -> _core.Tracer:
    """Python's nested lists, which Awkward has read."""
    if layout.is_numpy or layout.is_unknown:
        return _core.as_awkward(to_handle(trace, layout.data if layout.is_numpy else np.zeros(0, int)))
    if layout.is_option:
        positions = _core.mask(to_handle(trace, layout.index.data), to_handle(trace, layout.index.data >= 0), True)
        return _constant(trace, layout.content).index([positions])
    if layout.is_list and not layout.parameters:
        return _core.unflatten(_constant(trace, layout.content), to_handle(trace, np.diff(layout.offsets.data)), 0)
    raise unsupported(f"a list of {layout.form.type} that is not an argument", "pass it as an Awkward array")


class AwkwardTracer(ArrayTracer, kind=_core.Kind.awkward):
    __slots__ = ("_edits",)
    _is_awkward = True
    _eager_class: ClassVar[type | None] = None

    def __init__(self, trace: Recording, handle: _core.Tracer) -> None:
        ArrayTracer.__init__(self, trace, handle)
        # Each field that was assigned, with its value, or deleted.
        self._edits: list[tuple[tuple[str, ...], TypeTracer | None]] = []

    def _detach(self) -> None:
        super()._detach()
        self._edits.clear()

    @classmethod
    def _make(cls, trace: Recording, handle: _core.Tracer) -> TypeTracer:
        eager = trace.behaviors.get(("*", name)) if (name := handle.record_name) else None
        if not (isinstance(eager, type) and issubclass(eager, sys.modules["awkward"].Array)):
            return AwkwardTracer(trace, handle)
        if eager not in trace.tracer_classes:
            trace.tracer_classes[eager] = tracer_class(AwkwardTracer, eager)
        return trace.tracer_classes[eager](trace, handle)

    @property  # type: ignore[misc]
    def __class__(self) -> Any:
        """Makes `isinstance(x, ak.Array)` take the branch that it takes eagerly."""
        if self._handle.ndim == 0:
            return np.dtype(self._handle.dtype).type
        return self._eager_class or getattr(sys.modules.get("awkward"), "Array", AwkwardTracer)

    @property
    def ndim(self) -> int:
        item = self._handle.type
        while item._form in ("regular", "var", "option"):
            item = item._contents[0]
        if item._form == "opaque" and "*" in item._name:
            raise unsupported(f"ndim of {item._name}, whose lists are hidden,")
        return self._handle.ndim

    @property
    def fields(self) -> list[str]:
        return self._handle.fields

    @property
    def behavior(self) -> Behavior | None:
        return self._trace.behaviors.current

    @property
    def mask(self) -> _Mask:
        return _Mask(self)

    @property
    def layout(self) -> _Layout:
        return _Layout(self._handle)

    _layout = _behavior = _attrs = property(lambda _: _refuse_layout())

    def __awkward_function__(self, function: Any, arrays: object, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        # Behaviours find the name of their records this way.
        if function.__name__ == "to_layout" and self._handle.record_name and not kwargs:
            return self.layout
        return ArrayTracer.__awkward_function__(self, function, arrays, args, kwargs)

    def _repr(self, width: int) -> str:
        """How Awkward names an argument in its errors."""
        return repr(self)[:width]

    @steps(lambda x, *args, **kwargs: x.to_numpy(*args, **kwargs))
    def to_numpy(self, allow_missing: bool = True) -> TypeTracer:
        return self._wrap(_core.to_numpy(self._handle))

    @steps(operator.setitem)
    def __setitem__(self, key: object, value: object) -> None:
        path, handle = to_path(key), self._operand(value)
        self._node = _core.with_field(self._handle, handle, path)
        self._edits.append((tuple(path), self._wrap(handle)))

    def __delitem__(self, key: object) -> None:
        path = to_path(key)
        self._node = _core.without_field(self._handle, path)
        self._edits.append((tuple(path), None))

    def __getattr__(self, name: str) -> TypeTracer:
        if name.startswith("__") or name in (*TypeTracer.__slots__, *AwkwardTracer.__slots__):
            raise AttributeError(name)
        if hasattr(type(self), name):
            # A property of a behaviour raised AttributeError, which is what the user needs to see.
            return getattr(type(self), name).__get__(self)  # type: ignore[no-any-return]
        if hasattr(self.__class__, name):
            return missing_attribute(self, "ak.Array", name)  # type: ignore[no-any-return]
        if name in self.fields:
            return self[name]
        raise AttributeError(located("getattr", f"{self.type} has no field or behaviour '{name}'"))

    def __setattr__(self, name: str, value: object) -> None:
        if not name.startswith("_") and not hasattr(type(self), name):
            raise AttributeError(located("setattr", f"as in Awkward, '{name}' cannot be set; use x['{name}'] = ..."))
        object.__setattr__(self, name, value)

    def _to_key(self, item: Any) -> object:
        is_fields = type(item) is list and item and all(type(name) is str for name in item)
        return item if is_fields else ArrayTracer._to_key(self, item)

    def _operand(self, value: object) -> _core.Tracer:
        if type(value) is not list or "awkward" not in sys.modules:
            return to_handle(self._trace, value)
        return _constant(self._trace, sys.modules["awkward"].from_iter(value, highlevel=False))

    def _overloaded(self, ufunc: np.ufunc, operands: tuple[object, ...]) -> Any:
        return apply_overload(self, ufunc, operands) if self._handle.record_name else None
