"""How the CF conventions pack numbers."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from tracefuse._lazy.array import LazyArray


def _unpacked_dtype(stored: np.dtype[Any], scale: Any, offset: Any) -> np.dtype[Any]:
    """As xarray chooses it."""
    kinds = {np.asarray(each).dtype for each in (scale, offset) if each is not None}
    if not kinds:
        return np.dtype(np.float32 if stored.itemsize <= (4 if stored.kind == "f" else 2) else np.float64)
    is_narrow = scale is not None and kinds == {np.dtype(np.float32)}
    is_int32 = offset is not None and stored.kind in "iu" and stored.itemsize == 4
    return np.dtype(np.float32 if is_narrow and not is_int32 else np.float64)


def packing_of(dtype: Any, attributes: Mapping[str, Any]) -> tuple[Any, ...]:
    """What the CF conventions' attributes say: the dtype to read the bits as, and the arguments of `unpack`."""
    stored = meant = np.dtype(np.dtype(dtype).name)
    if stored.kind in "iu" and (sign := {"true": "u", "false": "i"}.get(str(attributes.get("_Unsigned")).lower())):
        meant = np.dtype(f"{sign}{stored.itemsize}")
    scale, offset = attributes.get("scale_factor"), attributes.get("add_offset")
    fills = [np.ravel(attributes[name]) for name in ("_FillValue", "missing_value") if name in attributes]
    missing = [
        (each.astype(meant) if each.dtype == stored else each).item()
        for fill in fills
        if fill.dtype.kind in "iuf"
        for each in fill[fill == fill]
    ]
    if stored.kind not in "iuf" or (scale is None and offset is None and not missing):
        return meant.name, None
    numbers = [None if each is None else float(np.ravel(each)[0]) for each in (scale, offset)]
    return meant.name, (*numbers, missing, _unpacked_dtype(meant, scale, offset).name)


def unpacked(array: LazyArray, packing: tuple[Any, ...]) -> LazyArray:
    meant, arguments = packing
    if meant != array.dtype.name:
        array = array.map(lambda x: x.astype(meant))
    return array if arguments is None else array._then("unpack", *arguments)
