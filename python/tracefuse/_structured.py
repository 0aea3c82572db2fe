"""NumPy's structured arrays, which a trace holds as one array for each field."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from tracefuse._dtypes import DTYPE_NAMES
from tracefuse._errors import unsupported
from tracefuse._lazy.array import LazyRecords


class Structured(NamedTuple):
    dtype: np.dtype[Any]
    ndim: int
    has_attributes: bool


def is_structured(value: Any) -> bool:
    kind = type(value)
    return kind in (StructuredTracer, LazyRecords) or (
        kind in (np.ndarray, np.recarray, np.memmap) and value.dtype.names is not None
    )


def fields_of(value: Any) -> dict[str, Any]:
    """Those that can be computed on."""
    if type(value) in (StructuredTracer, LazyRecords):
        return dict(value._fields)
    plain = value.view(np.ndarray)
    return {
        name: plain[name] for name in plain.dtype.names if plain[name].dtype in DTYPE_NAMES or plain[name].dtype.names
    }


def from_fields(form: Structured, fields: dict[str, Any]) -> Any:
    if not all(issubclass(type(field), np.ndarray | np.generic) for field in fields.values()):
        return StructuredTracer(form, fields)
    if len(fields) != len(form.dtype.names or ()):
        raise unsupported(f"returning records of {form.dtype}", "return the fields that are numbers")
    array = np.zeros(next(iter(fields.values())).shape[: form.ndim], form.dtype)
    for name, field in fields.items():
        array[name] = field
    return (array.view(np.recarray) if form.has_attributes else array)[()]


class StructuredTracer:
    __slots__ = ("_fields", "_form")
    _fields: dict[str, Any]
    _form: Structured

    def __init__(self, form: Structured, fields: dict[str, Any]) -> None:
        object.__setattr__(self, "_form", form)
        object.__setattr__(self, "_fields", fields)

    @property  # type: ignore[misc]
    def __class__(self) -> Any:
        return np.recarray if self._form.has_attributes else np.ndarray

    @property
    def dtype(self) -> np.dtype[Any]:
        return self._form.dtype

    @property
    def ndim(self) -> int:
        return self._form.ndim

    @property
    def shape(self) -> tuple[Any, ...]:
        return tuple(next(iter(self._fields.values())).shape[: self.ndim])

    @property
    def size(self) -> Any:
        return self._field(next(iter(self._fields))).reshape(*self.shape, -1)[..., 0].size

    def __len__(self) -> int:
        return len(next(iter(self._fields.values())))

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, str):
            field = self._field(key)
            return field[()] if field.ndim == 0 else field
        if type(key) is list and key and all(type(name) is str for name in key):
            return StructuredTracer(
                self._form._replace(dtype=self.dtype[key]), {name: self._field(name) for name in key}
            )
        picked = {name: field[self._key_for(field, key)] for name, field in self._fields.items()}
        name = next(iter(picked))
        return StructuredTracer(
            self._form._replace(ndim=self.ndim + picked[name].ndim - self._fields[name].ndim), picked
        )

    def __setitem__(self, key: Any, value: Any) -> None:
        if isinstance(key, str):
            self._field(key)[...] = value
            return
        if (
            type(value) is not StructuredTracer
            or value.dtype != self.dtype
            or len(self._fields) != len(self.dtype.names or ())
        ):
            raise unsupported("assigning these whole records", "assign each field")
        for name, field in self._fields.items():
            field[self._key_for(field, key)] = value[name]

    def __getattr__(self, name: str) -> Any:
        if self._form.has_attributes and name in (self.dtype.names or ()):
            return self[name]
        if not name.startswith("_") and hasattr(np.ndarray, name):
            raise unsupported(f"{name} of a structured array", "use its fields")
        raise AttributeError(f"a structured array has no attribute '{name}'")

    def __setattr__(self, name: str, value: object) -> None:
        if not self._form.has_attributes:
            raise AttributeError(f"a structured array has no attribute '{name}'")
        self[name] = value

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        raise unsupported("a whole structured array as an operand", "use its fields")

    def __eq__(self, other: object) -> Any:
        raise unsupported("comparing whole records", "compare their fields")

    __hash__: Any = None

    def copy(self) -> StructuredTracer:
        return StructuredTracer(self._form, {name: field.copy() for name, field in self._fields.items()})

    def _as_array(self, dtype: Any = None, order: Any = None, *, copy: bool | None = None) -> StructuredTracer:
        if dtype is not None and dtype != self.dtype:
            raise unsupported(f"converting records to {np.dtype(dtype)}", "convert their fields")
        return self.copy() if copy else self

    def _field(self, name: str) -> Any:
        if name not in (self.dtype.names or ()):
            raise ValueError(f"no field of name {name}")
        if name not in self._fields:
            raise unsupported(f"the field {name} of dtype {self.dtype[name]}")
        return self._fields[name]

    def _key_for(self, field: Any, key: Any) -> tuple[Any, ...]:
        """A field may have axes of its own, which the key does not reach."""
        items = key if type(key) is tuple else (key,)
        # One record is a view, which an ellipsis makes of a single number too.
        ellipsis = () if any(item is Ellipsis for item in items) else (...,)
        return (*items, *ellipsis, *[slice(None)] * (field.ndim - self.ndim))
