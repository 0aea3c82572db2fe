"""Trace NumPy and Awkward code into a typed graph, and compile it into fused, parallel loops."""

from tracefuse import cuda
from tracefuse._control import cond, fori_loop, while_loop
from tracefuse._core import Type
from tracefuse._device_array import DeviceArray
from tracefuse._errors import DeviceError, GuardError, InternalError, TraceWarning, UnsupportedError
from tracefuse._jit import Jitted, jit
from tracefuse._program import Graph, Program, compile, parse, stats
from tracefuse._trace import trace
from tracefuse._tracer import TypeTracer
from tracefuse._transfers import to_device, to_host
from tracefuse._verify import Verification, verify

__all__ = [
    "DeviceArray",
    "DeviceError",
    "Graph",
    "GuardError",
    "InternalError",
    "Jitted",
    "Program",
    "TraceWarning",
    "Type",
    "TypeTracer",
    "UnsupportedError",
    "Verification",
    "compile",
    "cond",
    "cuda",
    "fori_loop",
    "jit",
    "parse",
    "stats",
    "to_device",
    "to_host",
    "trace",
    "verify",
    "while_loop",
]
