"""Runs a program eagerly and in every way that tracefuse can, and compares the results."""

import os
import re
from typing import NamedTuple

import awkward as ak
import numpy as np
from oracle import assert_same, eagerly, guard_pages, tuned
from random_awkward import is_from_one_item, plain
from random_programs import FILE, INEXACT, EagerRun, could_be_drawn, operands_of, result_of

import tracefuse

INEXACT_ULPS = 64


class Mismatch(NamedTuple):
    way: str
    problem: str


class Refusal(NamedTuple):
    step: int


def ways(seed, backends):
    """Each is a name, a back end and its tuning. Those that differ only in threads must give the same bits."""
    common = {"processor": ("", "", "", "haswell", "x86-64")[seed % 5] if os.uname().machine == "x86_64" else ""}
    tiny = {"block_work": (5, 60)[seed % 2], "streamed_bytes": 0} | ({"longest_made_list": 6} if seed % 8 == 3 else {})
    tiny |= {"counted_bytes": 100 * (seed % 2)} if seed % 3 == 0 else {}
    every = [
        ("reference", "reference", {"optimises": False}),
        ("reference, after the passes", "reference", {}),
        ("cpu", "cpu", common),
        ("cpu, tiny blocks", "cpu", common | tiny),
        ("cpu, tiny blocks, one thread", "cpu", common | tiny | {"most_threads": 1}),
        # It has many kernels, so it takes the longest.
        *([("cpu, unfused", "cpu", {"fuses": False} | (tiny if seed % 8 == 0 else {}))] if seed % 4 == 0 else []),
        ("cuda", "cuda", tiny if seed % 4 < 2 else {}),
    ]
    return [each for each in every if each[1] in backends]


def columns_of(layout, at):
    """The lengths, the presence and the numbers of the items `at`, whatever the layout. Far quicker than `to_list`."""
    if layout.is_numpy and layout.data.ndim > 1:
        layout = layout.to_RegularArray()
    if layout.is_numpy or layout.is_unknown:
        return [layout.data[at]] if layout.is_numpy else []
    if layout.is_record:
        return [column for field in layout.contents for column in columns_of(field, at)]
    if layout.is_option:
        index = (layout := layout.to_IndexedOptionArray64()).index.data[at]
        return [index >= 0, *columns_of(layout.content, index[index >= 0])]
    if layout.is_indexed:
        return columns_of(layout.content, layout.index.data[at])
    starts, stops = (each.data[at].astype(int) for each in (layout.starts, layout.stops))
    counts = stops - starts
    return [counts, *columns_of(layout.content, np.repeat(stops - np.cumsum(counts), counts) + np.arange(counts.sum()))]


class Value(NamedTuple):
    original: object
    type: str
    columns: list

    @staticmethod
    def of(value):
        if isinstance(value, ak.Array):
            assert ak.validity_error(value) == ""
            return Value(value, str(value.type), columns_of(value.layout, np.arange(len(value))))
        if isinstance(value, np.ndarray | np.generic):
            return Value(value, "NumPy's", [np.asarray(value, value.dtype.name)])
        return Value(value, type(value).__name__, [value])

    def assert_equals(self, expected, ulps):
        assert self.type == expected.type
        for own, other in zip(self.columns, expected.columns, strict=True):
            if not isinstance(own, np.ndarray) or bits_of(own) != bits_of(other):
                assert_same(own, other, ulps)


def bits_of(column):
    return (column.dtype, column.shape, column.tobytes()) if isinstance(column, np.ndarray) else column


def outcome_of(function, program):
    """The results, then the arguments as the call leaves them."""
    arguments = program.fresh_arguments()
    results = eagerly(function, *arguments)
    return [Value.of(each) for each in results + [each for each in arguments if isinstance(each, np.ndarray)]]


def assert_outcome(program, got, expected):
    inexact = {result_of(step) for step in program.steps if INEXACT.search(step)}
    for position, (own, eagers) in enumerate(zip(got, expected, strict=True)):
        name = program.outputs[position] if position < len(program.outputs) else "a written argument"
        try:
            own.assert_equals(eagers, INEXACT_ULPS if name in inexact else 0)
        except AssertionError as error:
            raise AssertionError(f"{name} is {own.original!r}, not {eagers.original!r}: {error}") from None


def resized(program):
    """The program on fewer rows, wherever eager takes all its steps and agrees with itself."""
    rows = max(program.lengths().values(), default=0)
    for kept in sorted({rows - 1, 2, 0} & {*range(rows)}):
        other = program.cut(rows, slice(kept))
        if could_be_drawn(other) and first_step_that_depends_on_layout(other) is None:
            yield other


def compare_sizes(program, function):
    """One jit function must trace again wherever its first trace does not hold."""
    compiled = tracefuse.jit(function, backend="reference")
    for each in [*resized(program), program]:
        assert_outcome(each, outcome_of(compiled, each), outcome_of(function, each))


def compare(program, seed, backends):
    """None if all agree."""
    function = program.function()
    expected, way = outcome_of(function, program), "tracing"
    try:
        graph = tracefuse.parse(str(tracefuse.trace(function, *program.fresh_arguments())))
        bits = {}
        for way, backend, tuning in ways(seed, backends):
            compiled = tuned(graph, backend, **tuning)
            # Each tiny block maps its own pages, which is slow.
            is_guarded = "tiny" not in way or ("one thread" in way and seed % 11 < 3)
            with guard_pages("none" if not is_guarded else "before" if seed % 7 < 2 else "after"):
                got = outcome_of(compiled, program)
            assert_outcome(program, got, expected)
            if "tiny blocks" in way:
                own = [bits_of(column) for value in got for column in value.columns]
                assert bits.setdefault("any threads", own) == own, "the bits depend on the threads"
        if "reference" in backends and seed % 2:
            way = "jit, at other sizes"
            compare_sizes(program, function)
    except Exception as error:
        line = re.search(rf"{FILE}:(\d+)", str(error))
        if line and (isinstance(error, tracefuse.UnsupportedError) or is_from_one_item(error, program.steps)):
            return Refusal(int(line[1]) - 2)
        return Mismatch(way, f"{type(error).__name__}: {error}"[:1500])
    return None


def repaired(program):
    """Without the steps that eager no longer takes, and what then has no use."""
    run = EagerRun(program)
    steps = [step for step in program.steps if run.take(step)]
    outputs = [name for name in program.outputs if name in run.values]
    used = {*outputs, *(name for step in steps for name in operands_of(step))}
    return program._replace(
        arguments={name: each for name, each in program.arguments.items() if name in used}, steps=steps, outputs=outputs
    )


def without_step(program, position):
    return program._replace(steps=program.steps[:position] + program.steps[position + 1 :])


def verdict(program, seed, backends):
    """The program without the steps that tracefuse refuses or eager is unsteady on, and its mismatch if it has one."""
    while (found := compare(program, seed, backends)) is not None:
        step = found.step if isinstance(found, Refusal) else first_step_that_depends_on_layout(program)
        if step is None:
            return program, found
        if step >= len(program.steps):
            return program, Mismatch("tracing", "a result was refused")
        program = repaired(without_step(program, step))
    return program, None


def first_step_that_depends_on_layout(program):
    """Where eager itself gives another answer for the same Awkward arrays in their simplest layout."""
    run = EagerRun(program)
    for position, step in enumerate(program.steps):
        operands = {name: run.values[name] for name in operands_of(step)}
        if run.take(step) and any(isinstance(each, ak.Array) for each in operands.values()):
            try:
                simplest = {name: plain(each) for name, each in operands.items()}
                other = eagerly(eval, step.partition(" = ")[2], {"np": np, "ak": ak}, simplest)
                Value.of(other).assert_equals(Value.of(run.values[result_of(step)]), INEXACT_ULPS)
            except Exception:
                return position
    return None
