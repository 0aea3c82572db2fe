"""Seeded programs of NumPy's and Awkward's functions: dense, ragged and mixed, with shared values and writes.

Each step is run eagerly as it is drawn. It is kept only if its result has one right answer, so that rounding never
decides a comparison, a mask or a tie. What is inexact is only returned.
"""

import math
import re
from typing import NamedTuple

import awkward as ak
import numpy as np
import random_numpy
from oracle import eagerly
from random_awkward import Draw, is_avoided, is_odd

MOST_STEPS = 40
MOST_BYTES = 40_000
FILE = "<program>"
NAME = re.compile(r"\b[av]\d+\b")

INEXACT = re.compile(r"\.(exp|log1p|sin|tanh|cbrt|arctan|hypot|(nan)?(var|std))\(|ak\.(nan)?mean")
SUMS = re.compile(r"sum\(|mean\(|var\(|std\(|trace\(|weights=|add\.at")
PRODUCTS = re.compile(r"@|einsum|convolve")


class Program(NamedTuple):
    """Arguments are named a0, a1, and results v0, v1. A step that does not start with its result's name writes."""

    arguments: dict
    steps: list
    outputs: list

    def source(self):
        lines = [f"def program({', '.join(self.arguments)}):", *self.steps, f"return [{', '.join(self.outputs)}]"]
        return "\n    ".join(lines)

    def function(self):
        names = {"np": np, "ak": ak, "__name__": "program"}
        exec(compile(self.source(), FILE, "exec"), names)
        return names["program"]

    def fresh_arguments(self):
        return random_numpy.same_memory_forms(list(self.arguments.values()))

    def lengths(self):
        """Of each argument that has rows."""
        return {name: len(each) for name, each in self.arguments.items() if getattr(each, "ndim", 0)}

    def cut(self, rows, kept):
        """With the slice `kept` of each argument that has that many `rows`."""
        cut = {name: self.arguments[name][kept] for name, length in self.lengths().items() if length == rows}
        return self._replace(arguments=self.arguments | cut)


def result_of(step):
    return (match := re.match(r"(v\d+) = ", step)) and match[1]


def operands_of(step):
    return NAME.findall(step)[bool(result_of(step)) :]


def numbers_in(value):
    if not isinstance(value, ak.Array):
        return np.asarray(value).ravel()
    return np.zeros(0) if value.fields else ak.to_numpy(ak.drop_none(ak.ravel(value)))


def in_units(value):
    """The finite magnitudes, as multiples of the largest power of two up to 1 that divides them all."""
    numbers = np.abs(numbers_in(value).astype(float))
    numbers = numbers[np.isfinite(numbers)]
    return next((numbers * 2**k for k in range(12) if not np.any(numbers * 2**k % 1)), np.array([np.inf]))


def has_one_answer(step, operands):
    """Whether any order of operations gives the same, and the sign of a zero does not show."""
    lengths = {len(each) if getattr(each, "ndim", 0) else None for each in operands}
    if isinstance(operands[0], ak.Array) and len(lengths) > 1 and (0 in lengths or "cartesian" in step):
        return False  # Awkward now and then takes these, and as a rule refuses them
    if (
        re.search(r"\[[av]\d+ > ", step)
        and len({np.shape(each) for each in operands if isinstance(each, np.ndarray)}) > 1
    ):
        return all(getattr(each, "size", 1) for each in operands)  # NumPy takes an empty mask of any shape
    if "1:]" in step and "ak.where" in step and lengths == {1}:
        return False  # a length of 1 that only the data tell does not broadcast
    if "clip=False" in step and numbers_in(operands[0]).size == 0:
        return False  # Awkward's type then depends on memory that it never wrote
    if "mode='wrap'" in step and operands[0].size == 0:
        return False  # NumPy can loop without end, as it takes multiples of 0 from a position
    if "weights=" in step and 0 in (numbers_in(each).size for each in operands):
        return False  # NumPy ignores the weights of no items, and their dtype
    if SUMS.search(step) or PRODUCTS.search(step) or "prod(" in step:
        dtypes = [numbers_in(each).dtype for each in operands]
        if all(each.kind != "f" for each in dtypes) and not re.search("mean|var|std|weights", step):
            return True
        exact = 2.0 ** min([np.finfo(each).nmant for each in dtypes if each.kind == "f"], default=52)
        units = [in_units(each) for each in operands]
        if "prod(" in step:
            return np.prod(units[0][units[0] > 0]) < exact and units[0].size < 12
        if re.search(r"var\(|std\(", step):
            return units[0].max(initial=0) <= 8
        return math.prod(max(each.sum(), 1) for each in units) * (64 if "weight=" in step else 1) < exact
    if re.search(r"/ [av]\d", step):
        return numbers_in(operands[-1]).dtype.kind != "f" or np.all(numbers_in(operands[-1]) != 0)
    return True


def owner_of(array):
    while isinstance(array.base, np.ndarray):
        array = array.base
    return id(array)


class EagerRun:
    """The values of a program, a step at a time."""

    def __init__(self, program):
        self.values = dict(zip(program.arguments, program.fresh_arguments(), strict=True))
        self.inexact = set()
        # Memory that may be an Awkward argument's, which has no fresh copies.
        self._borrowed = set()

    def take(self, step):
        """False, with nothing changed, if eager refuses the step or it has no one answer."""
        try:
            return eagerly(self._take, step)
        except Exception:
            return False

    def _take(self, step):
        operands = [self.values[name] for name in operands_of(step)]
        dense = [each for each in operands if isinstance(each, np.ndarray)]
        if self.inexact.intersection(operands_of(step)) or not has_one_answer(step, operands):
            return False
        if not (name := result_of(step)):
            return self._write(step, operands[0], dense)
        result = eval(step.partition(" = ")[2], {"np": np, "ak": ak}, self.values)
        if not isinstance(result, np.ndarray | np.generic | ak.Array) or result.nbytes > MOST_BYTES or is_odd(result):
            return False
        if isinstance(result, np.ma.MaskedArray) or (
            not isinstance(result, ak.Array) and result.dtype.kind not in "biuf"
        ):
            return False
        if isinstance(result, np.ndarray) and any(isinstance(each, ak.Array) for each in operands):
            self._borrowed.add(owner_of(result))
        self.values[name] = result
        if INEXACT.search(step):
            self.inexact.add(name)
        return True

    def _write(self, step, target, dense):
        # For some dtypes this is a loop with a trip for each item, which is slow under guard pages.
        if "add.at" in step and math.prod(each.size for each in dense) > MOST_BYTES:
            return False
        if not isinstance(target, np.ndarray) or owner_of(target) in self._borrowed or not target.flags.writeable:
            return False
        # NumPy reads what it has just written, where two vectors overlap.
        if " = " in step and any(np.may_share_memory(target, each) and each is not target for each in dense):
            return False
        # The first try is on a copy, since a write that raises may have begun.
        for written in (target.copy(), target):
            exec(step, {"np": np, "ak": ak}, self.values | {operands_of(step)[0]: written})
        return True


def could_be_drawn(program):
    """Whether eager takes each step, and is not known to get it wrong, on the arguments that it has now."""
    run = EagerRun(program)
    for step in program.steps:
        for name in operands_of(step):
            as_drawn = NAME.sub("y", re.sub(rf"\b{name}\b", "x", step))
            if isinstance(run.values[name], ak.Array) and is_avoided(as_drawn, run.values[name]):
                return False
        if not run.take(step):
            return False
    return True


class ProgramDraw(Draw):
    def __init__(self, seed):
        super().__init__(seed)
        self.rows = self.one_of(0, 1, 2, 3, 5, 8, 16, 17, 33, 70, 300)
        self.sides = [self.one_of(1, 2, 3, 4, 7, 18, 35) for _ in range(2)]

    def counts(self, length):
        """A few lists are long enough for each of the methods that long lists get."""
        counts = super().counts(length)
        if length and self.chance(0.3):
            counts[self.random.integers(length, size=2)] = self.one_of(13, 17, 33, 40, 200 if length < 40 else 9)
        return counts

    def dense_argument(self, dtype):
        n, (m, k) = self.rows, self.sides
        shape = self.one_of((n,), (n,), (n,), (n, m), (n, m), (n, m), (m,), (m, k), (n, 1), (min(n, 9), m, k), ())
        dtype = dtype if self.chance(0.6) else self.one_of(*random_numpy.DTYPES, "float16")
        edges = self.one_of(None, None, "some", "all")
        return self.one_of(*random_numpy.FORMS)(random_numpy.values(self.random, dtype, shape, edges))

    def arguments(self, kind):
        dtype = self.one_of("float64", "float32", "int64", "int32")
        dense = [self.dense_argument(dtype) for _ in range(self.one_of(1, 2, 3))] if kind != "ragged" else []
        ragged = [self.array(min(self.rows, 70)) for _ in range(self.one_of(1, 2))] if kind != "dense" else []
        numbers = [self.one_of(2, -1, 0.5, 0.0)] if self.chance(0.2) else []
        return {f"a{number}": each for number, each in enumerate(dense + ragged + numbers)}

    def dense_key(self, x):
        keys = [
            self.one_of(":", self.range(), self.range(), 0, -1, "None") for _ in range(self.one_of(1, max(x.ndim, 1)))
        ]
        return ", ".join(map(str, keys))

    def dense_step(self, x):
        """An expression of `x`, and perhaps of other values `y` and `z`."""
        pick = self.one_of
        axis = pick(*range(-1, x.ndim))
        axes = pick(axis, axis, axis, None, (0, -1))
        other = pick("y", "y", "y", 0, 1, -1, 2, 3, 0.5, -0.0)
        number = pick(0, 1, 2, 3, -1)
        small = "np.clip(np.nan_to_num(y), 0, 9).astype(np.int64)"
        elementwise = [
            *(f"x {pick('+', '-', '*', '+', '-', '*', '/', '//', '%')} {other}" for _ in range(4)),
            f"{other} - x",
            f"x {pick('<', '<=', '==', '!=', '>', '>=')} {other}",
            f"x {pick('&', '|', '^', '<<', '>>')} {other}",
            f"np.{pick('minimum', 'maximum', 'fmin', 'fmax', 'logical_and', 'logical_xor')}(x, {other})",
            f"np.{pick('abs', 'negative', 'sign', 'square', 'sqrt', 'floor', 'rint', 'isnan', 'invert')}(x)",
            f"np.{pick('exp', 'log1p', 'sin', 'tanh', 'cbrt', 'arctan')}(x)",
            f"np.where(x > {number}, {other}, {pick('x', 'z', 1)})",
            f"np.clip(x, -1, {pick(2, 5)})",
            f"x.astype('{pick('float32', 'float64', 'float16', 'bool')}')",
            f"np.clip(np.nan_to_num(x), 0, 100).astype('{pick('int8', 'uint16', 'int32', 'int64', 'uint64')}')",
        ]
        views = [
            *(f"x[{self.dense_key(x)}]" for _ in range(3)),
            "x.T",
            f"np.moveaxis(x, {axis}, 0)",
            f"x.reshape({pick('-1', '-1, 1', '1, -1', '2, -1', '-1, 3', 'x.shape[::-1]')})",
            f"np.flip(x, {axis})",
            "np.broadcast_to(x, (2, *x.shape))",
            "np.diagonal(x)",
            f"np.lib.stride_tricks.sliding_window_view(x, 2, {axis})",
            "x.copy()",
            "np.zeros_like(x)",
            "np.arange(x.shape[0])",
        ]
        moves = [
            f"np.{pick('concatenate', 'stack')}([x, {pick('x', 'y', 'y')}], axis={axis})",
            f"np.roll(x, {number}, {axis})",
            f"np.repeat(x, 2, {axis})",
            f"np.tile(x, {pick(2, (2, 1))})",
            f"np.pad(x, {pick(1, (0, 2))}, '{pick('constant', 'edge', 'wrap', 'reflect')}')",
            f"np.diff(x, axis={axis})",
            "np.triu(x)",
            f"x[{pick('x', 'y')} > {number}]",
            f"x[{small} % x.shape[0]]",
            f"np.take(x, {small}, {axis}, mode='{pick('clip', 'wrap')}')",
            f"np.take_along_axis(x, np.argsort(y, {axis}, stable=True), {axis})",
            f"np.sort(x, {axis})",
            f"np.argsort(x, {axis}, stable=True)",
            "np.flatnonzero(x)",
            "np.unique(x)",
            "np.searchsorted(np.sort(x), y)",
        ]
        keep = pick("", ", keepdims=True")
        reductions = [
            *(f"np.{pick('sum', 'sum', 'min', 'max', 'any', 'all', 'mean')}(x, axis={axes}{keep})" for _ in range(4)),
            f"np.{pick('argmin', 'argmax', 'nansum', 'nanmax', 'prod', 'var', 'count_nonzero')}(x, axis={axis}{keep})",
            f"np.cumsum(x, {axis})",
            f"np.maximum.accumulate(x, {axis})",
            f"x @ {pick('y', 'y.T', 'x.T')}",
            f"np.bincount({small}{pick('', ', weights=x')}, minlength={pick(0, 12)})",
            "np.histogram(x, 4, (-2, 2))[0]",
        ]
        return pick(*pick(elementwise, elementwise, elementwise, views, views, moves, reductions, reductions))

    def write(self, x):
        """A statement that changes `x`."""
        pick, key = self.one_of, self.dense_key(x)
        other = pick("(y > 0)", "np.clip(np.nan_to_num(y), 0, 9)", 1, 2)
        return pick(
            f"x[{key}] = {other}",
            f"x[{key}] = x[{self.dense_key(x)}] * 1",
            f"x[{key}] {pick('+=', '-=', '*=')} {pick('y', other)}",
            f"x[...] {pick('+=', '-=', '*=')} {pick('y', 'x', 'x[::-1]', 'x.T', 2)}",
            "x[1:] += x[:-1]",
            f"x[{pick('x', 'y')} > 1] = {pick(0, 3)}",
            f"x[np.argsort(y, stable=True)] = {pick(other, 'x * 1')}",
            "np.add.at(x, np.clip(np.nan_to_num(y), 0, 1).astype(np.int64), 1)",
        )

    def crossing_step(self, x):
        """From one library to the other."""
        if isinstance(x, ak.Array):
            return self.one_of("ak.to_numpy(x)", "ak.to_numpy(ak.num(x))", "ak.to_numpy(ak.flatten(x, None))")
        return self.one_of("ak.from_numpy(x)", "ak.unflatten(x, ak.num(y))", "ak.from_regular(ak.from_numpy(x))")

    def statement(self, run, kind):
        usable = [name for name in run.values if name not in run.inexact]
        # Late values make programs deep, and early ones are shared.
        names = {letter: self.one_of(*usable[-self.one_of(1, 2, 4, 99) :]) for letter in "xyz"}
        x, y, result = run.values[names["x"]], run.values[names["y"]], f"v{len(run.values)} = "
        if isinstance(x, int | float):
            return None
        if kind == "mixed" and self.chance(0.15):
            text = result + self.crossing_step(x)
        elif isinstance(x, ak.Array):
            text = result + self.step(x)
            if is_avoided(text, x) or (re.search(r"\by\b", text) and isinstance(y, ak.Array) and is_avoided(text, y)):
                return None
        elif any(isinstance(run.values[each], ak.Array) for each in names.values()):
            return None
        else:
            text = self.write(x) if self.chance(0.12) else result + self.dense_step(x)
        return re.sub(r"(?<!')\b[xyz]\b", lambda letter: names[letter[0]], text)


def draw_program(seed):
    draw = ProgramDraw(seed)
    kind = ("dense", "ragged", "mixed")[seed % 3]
    program = Program(draw.arguments(kind), [], [])
    # Most faults show in few steps, which are quick, so short programs are drawn more often.
    run, wanted = EagerRun(program), round(2 * (MOST_STEPS / 2) ** draw.random.random() ** 2)
    for _ in range(8 * wanted):
        if len(program.steps) < wanted and (step := draw.statement(run, kind)) and run.take(step):
            program.steps.append(step)
    used = {name for step in program.steps for name in operands_of(step)}
    results = filter(None, map(result_of, program.steps))
    program.outputs.extend(name for name in results if draw.chance(0.1 if name in used else 0.9))
    return program
