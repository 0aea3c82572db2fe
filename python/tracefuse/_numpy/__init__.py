"""NumPy's signatures, mapped to the C++ tracer. Each module registers its functions when it is imported."""

from tracefuse._numpy import (  # noqa: F401
    bins,
    calculus,
    creation,
    elementwise,
    joining,
    linalg,
    on_awkward,
    reducers,
    searching,
    shapes,
    ufuncs,
)
