"""Recording one call of a custom op."""

from __future__ import annotations

from typing import Any

import numpy as np

from tracefuse import _core, _parameters
from tracefuse._errors import located, unsupported
from tracefuse._foreign import adopt
from tracefuse._items import map_items
from tracefuse._tracer import TypeTracer, active, to_handle, wrap
from tracefuse._versions import leaves_of

# Where NumPy and SciPy take an array to write.
_OUTPUT_PARAMETERS = ("out", "output")
_PYTHON_NUMBERS = (bool, int, float)


def record(
    op: str,
    type_rule: Any,
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
    named: dict[str, Any],
    dispatched: list[Any] | None,
) -> Any:
    """`named` has the arguments by their parameters' names. `dispatched` are those that choose the back end, or all."""
    recording, name = active(), op.partition("#")[0]
    for parameter in _OUTPUT_PARAMETERS:
        if any(isinstance(each, TypeTracer | np.ndarray) for each in leaves_of(named.get(parameter))):
            raise unsupported(f"{name} with an array as {parameter}=", "assign its result instead")
    operands: list[_core.Tracer] = []
    ignored: list[int] = []

    def as_operand(given: Any) -> dict[str, int] | None:
        value = adopt(given)
        if not isinstance(value, TypeTracer | np.ndarray | np.generic):
            return None
        handle = to_handle(recording, value)
        if handle.kind == _core.Kind.awkward:
            raise unsupported(f"{name} of the Awkward array {handle.type}", "give it ak.to_numpy(ak.flatten(x))")
        if dispatched is not None and not any(given is each for each in dispatched):
            ignored.append(len(operands))
        operands.append(handle)
        is_scalar = value._is_scalar if isinstance(value, TypeTracer) else isinstance(value, np.generic)
        return {"number" if handle.kind == _core.Kind.python else "scalar" if is_scalar else "array": len(operands) - 1}

    parameters = _parameters.encode(args, kwargs, as_operand)
    if not operands:
        raise unsupported(f"{name} with no array among its arguments")
    try:
        templates = recording.shadows.of_library(type_rule)(*args, **kwargs)
    except Exception as error:
        error.add_note(f"in the type rule of {name}, which gets the op's own arguments")
        raise
    types = [_type_of(each, name) for each in leaves_of(templates)]
    results = iter(_core.record_call(op, operands, parameters, types, ignored))

    def result_like(template: Any) -> Any:
        if template is None:
            return None
        handle = next(results)
        return wrap(recording, _core.as_python_scalar(handle) if _is_python_number(template) else handle)

    return map_items(templates, result_like, copies=True)


def _is_python_number(template: Any) -> bool:
    if isinstance(template, TypeTracer):
        return template._handle.kind == _core.Kind.python
    return type(template) in _PYTHON_NUMBERS


def _type_of(template: Any, name: str) -> _core.Type:
    if isinstance(template, _core.Type):
        return template
    if isinstance(template, TypeTracer):
        return template.type
    if isinstance(template, np.ndarray | np.generic) or type(template) in _PYTHON_NUMBERS:
        return _core.Type(" * ".join([*map(str, np.shape(template)), np.asarray(template).dtype.name]))
    problem = f"the type rule gives a {type(template).__name__}; give an array like each result, such as np.empty's"
    raise TypeError(located(name, problem))
