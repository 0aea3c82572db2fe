"""The errors of tracefuse, and the user's line that they name."""

import contextlib
import contextvars
import inspect
import linecache
import traceback
import types
import warnings
from collections.abc import Iterable, Iterator

from numpy.exceptions import AxisError

from tracefuse._user_code import is_users

_LONGEST_SOURCE = 200
_refusals: contextvars.ContextVar[list[Exception] | None] = contextvars.ContextVar("refusals", default=None)


class UnsupportedError(TypeError):
    """Valid array code that tracefuse does not compile."""

    def __init__(self, *args: object) -> None:
        super().__init__(*args)
        if (refusals := _refusals.get()) is not None:
            refusals.append(self)


class GuardError(ValueError):
    """A program was called with a value other than the one that its trace depends on."""


class DeviceError(RuntimeError):
    """A GPU, its driver or its compiler is missing, or failed."""


class InternalError(RuntimeError):
    """A fault in tracefuse, not in its caller."""


class TraceWarning(UserWarning):
    """A traced function does something that happens only while it is traced, or that has it traced on each call."""


class BackendWarning(UserWarning):
    """A back end is broken, duplicate or incompatible, and is skipped."""


class WillNotHandle(Exception):
    """A back end returns or raises this to decline a call. The next one is then asked."""

    def __init__(self, reason: str) -> None:
        super().__init__(reason)
        self.reason = str(reason)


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
    DeviceError,
    InternalError,
)


@contextlib.contextmanager
def refusals_cannot_be_caught() -> Iterator[None]:
    """A function that catches a refusal takes a path that it would not take eagerly, so the refusal is raised again."""
    refusals: list[Exception] = []
    token = _refusals.set(refusals)
    try:
        yield
    finally:
        _refusals.reset(token)
    if refusals:
        raise refusals[0]


def forgive(refusal: Exception) -> None:
    """For one that tracefuse itself has found a way around."""
    if (refusals := _refusals.get()) is not None and refusal in refusals:
        refusals.remove(refusal)


def is_ours(error: Exception) -> bool:
    *_, (frame, _) = traceback.walk_tb(error.__traceback__)
    return str(frame.f_globals.get("__name__")).startswith("tracefuse.")


def _first_users(calls: Iterable[tuple[types.FrameType, int]]) -> tuple[str, int]:
    for frame, line in calls:
        if is_users(frame.f_globals.get("__name__")):
            return frame.f_code.co_filename.encode(errors="replace").decode(), line
    return "", 0


def user_line() -> tuple[str, int]:
    """The innermost call in the user's own code."""
    return _first_users(traceback.walk_stack(inspect.currentframe()))


def user_line_of(error: Exception) -> tuple[str, int]:
    return _first_users(reversed([*traceback.walk_tb(error.__traceback__)]))


def user_source() -> tuple[str, int, str]:
    """As `user_line`, and the text of that line."""
    file, line = user_line()
    return file, line, linecache.getline(file, line).strip()[:_LONGEST_SOURCE].encode(errors="replace").decode()


def located(what: str, problem: str) -> str:
    file, line = user_line()
    return f"{file}:{line}: {what}: {problem}"


def unsupported(what: str, way_out: str = "do this step outside the compiled function") -> UnsupportedError:
    return UnsupportedError(located(what, f"is not compiled; {way_out}"))


def warn(what: str, problem: str, place: tuple[str, int] | None = None) -> None:
    warnings.warn_explicit(f"{what}: {problem}", TraceWarning, *(place or user_line()))
