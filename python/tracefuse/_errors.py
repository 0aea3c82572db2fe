"""The errors of tracefuse, and the user's line that they name."""

import inspect

from numpy.exceptions import AxisError


class UnsupportedError(TypeError):
    """Valid array code that tracefuse does not compile."""


class GuardError(ValueError):
    """A program was called with a value other than the one that its trace depends on."""


class InternalError(RuntimeError):
    """A fault in tracefuse, not in its caller."""


# In the order of the C++ ErrorKind.
BY_KIND = (
    TypeError,
    ValueError,
    IndexError,
    AxisError,
    OverflowError,
    MemoryError,
    UnsupportedError,
    GuardError,
    InternalError,
)

_LIBRARIES = frozenset({"tracefuse", "numpy", "awkward"})


def is_library(module: object) -> bool:
    return str(module).partition(".")[0] in _LIBRARIES


def user_line() -> tuple[str, int]:
    """The innermost call outside tracefuse and the array libraries."""
    frame = inspect.currentframe()
    while frame is not None and is_library(frame.f_globals.get("__name__")):
        frame = frame.f_back
    if frame is None:
        return "", 0
    return frame.f_code.co_filename.encode(errors="replace").decode(), frame.f_lineno


def located(what: str, problem: str) -> str:
    file, line = user_line()
    return f"{file}:{line}: {what}: {problem}"


def unsupported(what: str, way_out: str = "do this step outside the compiled function") -> UnsupportedError:
    return UnsupportedError(located(what, f"is not compiled; {way_out}"))
