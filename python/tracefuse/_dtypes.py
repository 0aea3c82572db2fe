"""The dtypes that compile."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from tracefuse import _core
from tracefuse._errors import unsupported

DTYPES = frozenset(
    {"bool", "float16", "float32", "float64", "complex64", "complex128"}
    | {f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)}
)
# Far quicker than `dtype.name`.
DTYPE_NAMES = {np.dtype(name).newbyteorder(order): name for name in DTYPES for order in ("<", ">")}
USE_A_NUMBER = "use bool, an integer, or a float or a complex number of up to double precision"


def dtype_name(dtype: Any) -> str:
    name: str = np.dtype(dtype).name
    if name not in DTYPES:
        raise unsupported(f"the dtype {name}", USE_A_NUMBER)
    return name


def optional_dtype(dtype: Any) -> str | None:
    return None if dtype is None else dtype_name(dtype)


def dense_type(shape: Sequence[int], dtype: Any, device: str = "host") -> _core.Type:
    text = " * ".join([*map(str, shape), np.dtype(dtype).name])
    return _core.Type(text if device == "host" else f"{text} on {_core.Device(device)}")
