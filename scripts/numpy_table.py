"""Writes docs/numpy_functions.md from the functions that NumPy has and those that tracefuse maps."""

import inspect
from pathlib import Path

import numpy as np
import scipy.special

from tracefuse import UnsupportedError
from tracefuse._dense_tracer import DenseTracer
from tracefuse._tracer import NUMPY_FUNCTIONS, ufunc_name

PAGE = Path(__file__).resolve().parents[1] / "docs" / "numpy_functions.md"
MODULES = {
    "np": np,
    "np.linalg": np.linalg,
    "np.lib.stride_tricks": np.lib.stride_tricks,
    "scipy.special": scipy.special,
}
PAGE_TEXT = """# NumPy's functions

What compiles of NumPy {version}. `scripts/numpy_table.py` writes this page from the code. All else is refused, or runs
eagerly under [`partial=True`](numpy.md#partial-compilation). [NumPy](numpy.md#limits) has the limits of each.

## Ufuncs

The elementwise ones take `out`, `where` and `dtype`, and have the methods `reduce`, `accumulate`, `outer` and `at`.

{ufuncs}

## Functions

| Function | Options that are refused |
|---|---|
{functions}

## Attributes and methods of arrays

{members}

## Functions of arrays that are refused

{refused}
"""


def public_callables():
    for prefix, module in MODULES.items():
        # Importing numexpr adds names to NumPy.
        names = set(np.__all__) if module is np else dir(module)
        for name in sorted(name for name in names if not name.startswith("_")):
            if callable(function := getattr(module, name)) and not isinstance(function, type):
                yield f"{prefix}.{name}", function


def is_compiled(function):
    if function in NUMPY_FUNCTIONS or not isinstance(function, np.ufunc):
        return function in NUMPY_FUNCTIONS
    try:
        return bool(ufunc_name(function))
    except UnsupportedError:
        return False


def refused_functions():
    """Those that NumPy hands to the type of their arguments."""
    return [
        (name, function)
        for name, function in public_callables()
        if name.startswith("np.") and isinstance(function, np.ufunc | type(np.sum)) and not is_compiled(function)
    ]


def refused_options(function):
    taken = inspect.signature(NUMPY_FUNCTIONS[function]).parameters
    if any(each.kind is each.VAR_KEYWORD for each in taken.values()):
        return []
    given = inspect.signature(function).parameters.values()
    return [
        each.name
        for each in given
        if each.default is not each.empty and each.kind is not each.POSITIONAL_ONLY and each.name not in taken
    ]


def listed(names):
    return ", ".join(f"`{name}`" for name in names)


def page():
    compiled = [(name, function) for name, function in public_callables() if is_compiled(function)]
    return PAGE_TEXT.format(
        version=np.__version__,
        ufuncs=listed(name for name, function in compiled if isinstance(function, np.ufunc)),
        functions="\n".join(
            f"| `{name}` | {listed(refused_options(function))} |"
            for name, function in compiled
            if not isinstance(function, np.ufunc)
        ),
        members=listed(name for name in dir(np.ndarray) if not name.startswith("_") and hasattr(DenseTracer, name)),
        refused=listed(name for name, _ in refused_functions()),
    )


if __name__ == "__main__":
    PAGE.write_text(page())
