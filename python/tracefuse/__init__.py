"""Trace NumPy and Awkward code into a typed graph, and compile it into fused, parallel loops."""

from tracefuse._core import Type
from tracefuse._errors import GuardError, InternalError, UnsupportedError
from tracefuse._jit import Jitted, jit
from tracefuse._program import Graph, Program, compile, parse, stats
from tracefuse._trace import trace
from tracefuse._tracer import TypeTracer

__all__ = [
    "Graph",
    "GuardError",
    "InternalError",
    "Jitted",
    "Program",
    "Type",
    "TypeTracer",
    "UnsupportedError",
    "compile",
    "jit",
    "parse",
    "stats",
    "trace",
]
