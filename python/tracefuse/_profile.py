"""Timings of kernels."""

from __future__ import annotations

from typing import Self

from tracefuse import _core


class Profile:
    """In a `with` block, times the kernels of all threads. `str` gives a table."""

    def __init__(self) -> None:
        self._handle: _core.Profile | None = None

    def __enter__(self) -> Self:
        self._handle = _core.Profile()
        return self

    def __exit__(self, *error: object) -> None:
        self._started().stop()

    @property
    def timings(self) -> list[_core.KernelTiming]:
        """One for each kernel, the longest first."""
        return self._started().timings()

    def __str__(self) -> str:
        return self._started().text()

    def _started(self) -> _core.Profile:
        if self._handle is None:
            raise ValueError("the profile has not been started; use it in a `with` block")
        return self._handle
