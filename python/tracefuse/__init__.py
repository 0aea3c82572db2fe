"""Trace NumPy and Awkward code into a typed graph, and compile it into fused, parallel loops."""

from tracefuse import _core, cuda
from tracefuse._backend_of import Backend, backend_of
from tracefuse._backend_scope import BackendScope
from tracefuse._control import cond, fori_loop, while_loop
from tracefuse._core import Decision, KernelTiming, Nplike, Outcome, Type
from tracefuse._device_array import DeviceArray
from tracefuse._dispatchable import Dispatchable, custom_op, dispatchable
from tracefuse._errors import (
    BackendWarning,
    DeviceError,
    GuardError,
    InternalError,
    TraceWarning,
    UnsupportedError,
    WillNotHandle,
)
from tracefuse._jit import Jitted, jit
from tracefuse._lazy.array import LazyArray
from tracefuse._lazy.opening import lazy
from tracefuse._lazy.reading import get_duck_array, save_npy, to_numpy
from tracefuse._lazy.sources import BackendArray
from tracefuse._profile import Profile
from tracefuse._program import Graph, Program, compile, parse, stats
from tracefuse._registry import nplike_of, nplikes, register_nplike
from tracefuse._trace import trace
from tracefuse._tracer import TypeTracer
from tracefuse._transfers import to_device, to_host
from tracefuse._verify import Verification, verify

__version__: str = _core.version

__all__ = [
    "Backend",
    "BackendArray",
    "BackendScope",
    "BackendWarning",
    "Decision",
    "DeviceArray",
    "DeviceError",
    "Dispatchable",
    "Graph",
    "GuardError",
    "InternalError",
    "Jitted",
    "KernelTiming",
    "LazyArray",
    "Nplike",
    "Outcome",
    "Profile",
    "Program",
    "TraceWarning",
    "Type",
    "TypeTracer",
    "UnsupportedError",
    "Verification",
    "WillNotHandle",
    "backend_of",
    "compile",
    "cond",
    "cuda",
    "custom_op",
    "dispatchable",
    "fori_loop",
    "get_duck_array",
    "jit",
    "lazy",
    "nplike_of",
    "nplikes",
    "parse",
    "register_nplike",
    "save_npy",
    "stats",
    "to_device",
    "to_host",
    "to_numpy",
    "trace",
    "verify",
    "while_loop",
]
