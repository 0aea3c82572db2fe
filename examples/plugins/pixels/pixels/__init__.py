"""An array type of its own, as a GPU or imaging library would have."""

from typing import Any

import numpy as np


class Image:
    """Views the memory of any DLPack array on the host."""

    def __init__(self, array: Any) -> None:
        self.values = np.from_dlpack(array)

    def __dlpack__(self, **options: Any) -> Any:
        return self.values.__dlpack__(**options)

    def __dlpack_device__(self) -> tuple[int, int]:
        return self.values.__dlpack_device__()

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self.values, dtype, copy=copy)
