"""The versions that the manifest names. tracefuse imports this module when a call first matches."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from pixels import Image
from tracefuse import WillNotHandle


def _padded(values: np.ndarray, widths: object, mode: str) -> np.ndarray:
    if mode != "reflect":
        raise WillNotHandle(f"it reflects at the edges, and has no mode {mode!r}")
    return np.pad(values, widths, "symmetric")


def gaussian_filter(image: Image, sigma: float, mode: str = "reflect") -> Image:
    values = image.values
    if values.dtype.kind != "f" or sigma <= 0:
        raise WillNotHandle("it blurs only floats, by a positive sigma")
    radius = int(4 * sigma + 0.5)
    weights = np.exp(-0.5 * (np.arange(-radius, radius + 1) / sigma) ** 2)
    for axis in range(values.ndim):
        padded = _padded(values, [(radius, radius) if each == axis else (0, 0) for each in range(values.ndim)], mode)
        values = sliding_window_view(padded, len(weights), axis) @ (weights / weights.sum())
    return Image(values.astype(image.values.dtype))


def median_filter(image: Image, size: int, mode: str = "reflect") -> Image:
    values = image.values
    if size % 2 == 0:
        raise WillNotHandle(f"a window of {size} has no centre")
    windows = sliding_window_view(_padded(values, size // 2, mode), (size,) * values.ndim).reshape(*values.shape, -1)
    middle = windows.shape[-1] // 2
    return Image(np.partition(windows, middle)[..., middle].copy())


def _has_two_dimensions(image: np.ndarray, size: object, mode: str = "reflect") -> WillNotHandle | None:
    return None if image.ndim == 2 else WillNotHandle(f"an image has 2 dimensions, not {image.ndim}")


# It sees only shapes and dtypes, so it can decline already when a program is placed.
median_filter.accepts = _has_two_dimensions
