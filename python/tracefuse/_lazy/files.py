"""What the readers of all formats share."""

from __future__ import annotations

import importlib
import os
from typing import Any, NamedTuple


def need(module: str, purpose: str) -> Any:
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        package = module.partition(".")[0].replace("_", "-")
        raise ModuleNotFoundError(f"{purpose} needs {package}; install it with `pip install {package}`") from error


class File(NamedTuple):
    """A path, and what stood there when it was opened. Another machine that shares the file sees the same."""

    path: str
    size: int
    modified: int

    @staticmethod
    def at(path: str) -> File:
        status = os.stat(path)
        return File(os.path.abspath(path), status.st_size, status.st_mtime_ns)

    def checked_path(self) -> str:
        if File.at(self.path) != self:
            raise ValueError(f"{self.path}: it has changed since it was opened; open it again")
        return self.path
