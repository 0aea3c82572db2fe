"""The kind of array that a caller passed, which results come back as."""

from __future__ import annotations

import contextlib
import functools
import sys
from collections.abc import Callable, Container, Hashable, Iterator, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from tracefuse import _core, _registry
from tracefuse._device_array import DeviceArray
from tracefuse._versions import AS_CALLERS

# By the id of each view of another library's array: the view, and that array.
Originals: TypeAlias = dict[int, tuple[Any, Any]]


class _Kind(NamedTuple):
    nplike: _core.Nplike
    described: _core.ArrayType


def _package_of(kind: type) -> str:
    return str(kind.__module__).partition(".")[0]


@functools.lru_cache(_registry.MOST_CACHED_TYPES)
def _prevailing(classes: tuple[type, ...], state: Hashable) -> _Kind | None:
    """NumPy's arrays go with any kind. `state` only keeps the cache current."""
    owned = {kind: nplike for kind in classes if (nplike := _registry.owner(kind)) is not None}
    if not owned:
        return None
    nplike, _ = _core.backend([_registry.describe(kind) for kind in owned])
    own = [kind for kind in owned if owned[kind] == nplike]
    if nplike.name == "dlpack" and len(set(map(_package_of, own))) > 1:
        names = " and ".join(map(_registry.name_of, own))
        raise ValueError(f"the arrays are {names}, so the results have no one kind; convert them to one kind")
    return _Kind(nplike, _registry.describe(own[0]))


def _side(array: Any) -> str:
    return "cuda" if type(array) is DeviceArray else "host"


def _find_maker(nplike: _core.Nplike, example: Any) -> Callable[[Any], Any] | None:
    if (declared := _registry.maker_of(nplike)) is not None:
        return declared
    namespace = example.__array_namespace__() if hasattr(example, "__array_namespace__") else None
    package = sys.modules.get(_package_of(type(example))) if nplike.name == "dlpack" else None
    makers = (getattr(each, "from_dlpack", None) for each in (namespace, type(example), package))
    return next((each for each in makers if each is not None and each is not np.from_dlpack), None)


def maker_for(example: Any) -> Callable[[Any], Any] | None:
    """What makes an array of this one's kind from ours."""
    nplike = _registry.owner(type(example))
    return None if nplike is None else _find_maker(nplike, example)


class Callers:
    """The other libraries' arrays that one call is given, or captures."""

    __slots__ = ("_derived", "_examples", "_kind", "_make", "_originals")

    def __init__(self, originals: Originals, derived: Container[int] = ()) -> None:
        """`derived` has the ids of arrays that earlier programs of this call computed from them."""
        self._derived = derived
        self._originals = originals
        classes: Any = tuple(dict.fromkeys(type(original) for _, original in originals.values()))
        self._kind = _prevailing(classes, _registry.state())
        # One of the prevailing kind on the host, and one on a GPU, where there are any.
        self._examples = {
            _side(view): original
            for view, original in reversed(originals.values())
            if self._kind is not None and _registry.owner(type(original)) == self._kind.nplike
        }
        self._make = self._kind and _find_maker(self._kind.nplike, next(iter(self._examples.values())))

    def is_theirs(self, view: Any) -> bool:
        """Whether it stands for an array of the prevailing kind."""
        return self._kind is not None and (id(view) in self._derived or self._owner(view) == self._kind.nplike)

    def is_immutable(self, view: Any) -> bool:
        return (nplike := self._owner(view)) is not None and nplike._is_immutable

    def _owner(self, view: Any) -> _core.Nplike | None:
        return _registry.owner(type(self.original(view)))

    @contextlib.contextmanager
    def dispatching(self, context: _core.DispatchContext, inputs: Sequence[Any]) -> Iterator[_core.DispatchContext]:
        """For one call of a program: lets the back ends of their kind match its nodes."""
        if self._kind is not None and self._make is not None:
            positions = [position for position, each in enumerate(inputs) if self.is_theirs(each)]
            context = context.for_callers(self._kind.described, sorted(self._examples), positions)
        token = AS_CALLERS.set(self.convert)
        try:
            yield context
        finally:
            AS_CALLERS.reset(token)

    def original(self, view: Any) -> Any:
        return self._originals.get(id(view), (view, view))[1]

    def as_result(self, array: Any, arguments: Sequence[Any]) -> Any:
        """An argument that is passed through is the caller's own, of whatever kind."""
        return self.original(array) if any(array is each for each in arguments) else self.convert(array)

    def convert(self, array: Any) -> Any:
        """A dense array of ours as theirs, with no copy, if it is where they have one too. All else stays."""
        if id(array) in self._originals:
            return self.original(array)
        on_host = type(array) is np.ndarray or isinstance(array, np.number | np.bool_)
        is_dense = on_host or (type(array) is DeviceArray and array._handle.kind == _core.Kind.numpy)
        if not is_dense or self._make is None or _side(array) not in self._examples:
            return array
        if not on_host:
            return self._make(array)
        # Few libraries take a read-only array, or one with strides of any sign.
        made = self._make(np.require(array, array.dtype.newbyteorder("="), ["C", "A", "W"]))
        _refuse_wrapping(array, made)
        device = getattr(self._examples["host"], "device", None)
        is_elsewhere = getattr(made, "device", device) != device and hasattr(made, "to_device")
        return made.to_device(device) if is_elsewhere else made


def _refuse_wrapping(array: Any, made: Any) -> None:
    """JAX narrows 64 bits to 32, unless it is told not to."""
    dtype = getattr(made, "dtype", None)
    if (
        array.dtype.kind in "iu"
        and isinstance(dtype, np.dtype)
        and dtype != array.dtype
        and (array.astype(dtype) != array).any()
    ):
        raise OverflowError(
            f"a result of {array.dtype} does not fit the {dtype} that {_package_of(type(made))} makes of it"
        )
