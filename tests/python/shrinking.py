"""Makes a failing program as small as it can be, and prints it."""

import re

import awkward as ak
import numpy as np
from differential import repaired, without_step
from random_programs import EagerRun, operands_of, result_of


def smaller_programs(program):
    if len(program.outputs) > 1:
        yield from (program._replace(outputs=[name]) for name in program.outputs)
    results = {result_of(step): position for position, step in enumerate(program.steps) if result_of(step)}
    yield from (program._replace(outputs=[name]) for name in results if name not in program.outputs)
    yield from (without_step(program, position) for position in reversed(range(len(program.steps))))
    run = EagerRun(program)
    for position, step in enumerate(program.steps):
        if run.take(step) and (name := result_of(step)) and name not in program.outputs:
            value = run.values[name] if isinstance(run.values[name], ak.Array) else run.values[name].copy()
            yield without_step(program, position)._replace(arguments=program.arguments | {name: value})
            others = [re.sub(rf"\b{name}\b", operands_of(step)[0], later) for later in program.steps[position + 1 :]]
            yield program._replace(steps=program.steps[:position] + others)
    for rows in {*program.lengths().values()} - {0, 1}:
        for kept in (slice(rows // 2), slice(rows // 2, None), slice(-1), slice(1, None)):
            yield program.cut(rows, kept)


def size_of(program):
    return len(program.steps), len(program.outputs), sum(program.lengths().values())


def shrunk(program, fails):
    """A program that still `fails`, and that no single change makes smaller."""
    while True:
        for candidate in smaller_programs(program):
            smaller = without_dead_steps(repaired(candidate))
            if size_of(smaller) < size_of(program) and fails(smaller):
                program = smaller
                break
        else:
            return program


def without_dead_steps(program):
    live, steps = set(program.outputs), []
    for step in reversed(program.steps):
        if result_of(step) in live or not result_of(step):
            live.update(operands_of(step))
            steps.insert(0, step)
    return program._replace(
        steps=steps, arguments={name: each for name, each in program.arguments.items() if name in live}
    )


def describe(program, mismatch):
    def text_of(value):
        if isinstance(value, ak.Array):
            return f"{value.type} = {value.to_list()}"
        return f"{value!r}, strides {value.strides}" if isinstance(value, np.ndarray) else repr(value)

    arguments = "".join(f"{name}: {text_of(value)[:600]}\n" for name, value in program.arguments.items())
    return f"{program.source()}\n{arguments}{mismatch.way}: {mismatch.problem}"
