"""Seeded random Awkward arrays in random physical layouts, and random steps to take on them."""

import re

import awkward as ak
import numpy as np
from awkward import contents, index

DTYPES = ["bool", "int8", "int32", "int64", "int64", "uint16", "uint64", "float32", "float64", "float64"]
REDUCERS = """sum prod min max argmin argmax any all count count_nonzero ptp mean var std
    nansum nanprod nanmin nanmax nanargmin nanargmax nanmean nanvar""".split()

# Steps that are not drawn on arrays of some types, since docs/numerics.md lists a difference or eager is at fault.
# Each is a pattern for the step, and one for the type.
AVOIDED = [
    (r"ak.where\(x > 1", r"option\["),  # eager makes lists of None, or reads under the None
    (r"sort\(", r"\* .*\* option\["),  # eager moves inner lists that are None
    (r"argsort\(x, (0|-[34])|argsort\(x, 1", r"(\* .*){3}"),  # eager's positions skip empty lists
    (r"drop_none\(x, -?\d", r"\*.*\*.*(\?|option)"),  # eager also drops below the axis
    (r":\]|::", r"([{(]|Thing).*\*.*\*"),  # eager applies all ranges beneath a record to one dimension
    (r"(\.|:), None", r"([{(]|Thing).*\*"),  # and it adds a new axis beneath a record outside the fields' lists
    (r"flatten\(x, -?\d", r"\?[{(].*\*"),  # eager drops the option of records around the lists, or fails on it
    (r"ravel", r"\?(\w*[\[{(])"),  # eager keeps records that may be None
    (
        r"drop_none\(x, -2|keepdims=True|weight=|with_field|\.\.\.|\[0, None\]",
        r"^0 \*",
    ),  # eager's types go wrong with no rows
    (r"drop_none\(x, -2|\.\.\., \[", r"^\d+ \* [^*]*$"),  # eager miscounts the one dimension
    (r"combinations", r"[{\[(].*\*"),  # eager drops the names of records around the lists
    (r"flatten|broadcast_arrays", "Thing"),  # eager drops the name of records, or gives it to an option
    (r"max\(.*axis=(0|None|-1), mask_identity=False", "bool"),  # eager's maximum of no booleans is True
    (r"clip=False", r"option\["),  # eager's type depends on the lengths
    (r"to_regular\(.*None\)", "string"),  # eager makes the strings regular
    (r"pad_none\(x, \d, (0|-\d), clip=False", ""),  # eager's type depends on the length
    (r"pad_none\(x, \d, -", r"[{(].*\*"),  # eager pads the rows of a field that has no lists
    (r"fill_none\(x, \[\]|concatenate\(.*[1-9]\)", r"option\[.*(\d \* |Thing)"),  # eager loses sizes and names
    (
        r"with_field|mask|zip|where|x\[(-1 - )?ak.local|concatenate",
        r"\* (option\[)?\d+ \*",
    ),  # eager may refuse regular lists
    (r"\[0, None\].*[\d\]]\]$|\[0, None\], -?\d|\d, .*\[0, None\]|\], .*\[0, None\]", ""),  # eager refuses the mix
]


def is_avoided(step, x):
    return any(re.search(text, step) and re.search(kind, str(x.type)) for text, kind in AVOIDED)


def is_from_one_item(error, steps):
    """docs/numerics.md lists that a length of 1 which only the data tell does not broadcast."""
    # The message counts the items of all the lists that to_regular has measured.
    counts = r"\d+ and \d+" if any("to_regular" in step for step in steps) else r"1 and \d+|\d+ and 1"
    pattern = rf"equally long, but have ({counts}) |cannot broadcast k\d* \* \w+ to \w+$"
    return isinstance(error, ValueError) and bool(re.search(pattern, str(error)))


def is_odd(result):
    """Eager is unreliable on these, and the last three are not compiled."""
    return isinstance(result, ak.Array) and bool(
        ak.validity_error(result) or re.search(r"\b0 \*|union|unknown|\(\)|\{\}|\[\]", str(result.type.content))
    )


class Draw:
    def __init__(self, seed):
        self.random = np.random.default_rng(seed)

    def one_of(self, *choices):
        return choices[self.random.integers(len(choices))]

    def chance(self, probability=0.5):
        return bool(self.random.random() < probability)

    # A form is ("leaf", dtype), ("string",), ("var", form), ("regular", size, form), ("option", form)
    # or ("record", fields).

    def form(self, depth, may_be_none=True):
        if may_be_none and self.chance(0.2):
            return "option", self.form(depth, may_be_none=False)
        if depth > 0:
            return (
                ("var", self.form(depth - 1))
                if self.chance(0.8)
                else ("regular", self.one_of(1, 2, 3), self.form(depth - 1))
            )
        if self.chance(0.2):
            other = ("string",) if self.chance(0.3) else self.form(self.one_of(0, 0, 1))
            return "record", {"a": self.form(0), "b": other}
        return "leaf", self.one_of(*DTYPES)

    def numbers(self, dtype, length):
        values = self.random.integers(-3 if dtype[0] in "if" else 0, 2 if dtype == "bool" else 5, 2 * length).astype(
            dtype
        )
        if dtype.startswith("float") and self.chance(0.3):
            values[self.random.random(2 * length) < 0.2] = np.nan
        return contents.NumpyArray(self.one_of(values[:length], values[:length], values[::2]))

    def index(self, values, *dtypes):
        return index.Index(np.asarray(values).astype(self.one_of(*dtypes)))

    def counts(self, length):
        return self.random.integers(0, self.one_of(3, 5), length) + self.one_of(0, 0, 1)

    def lists(self, inner, length):
        counts = self.counts(length)
        if self.chance(0.7):
            offsets = np.cumsum([self.one_of(0, 0, 2), *counts])
            return contents.ListOffsetArray(
                self.index(offsets, "i8", "i8", "i4", "u4"), self.layout(inner, offsets[-1] + self.one_of(0, 1))
            )
        starts = self.random.integers(0, 8, length)
        dtype = self.one_of("i8", "i4")
        ends = self.index(starts, dtype), self.index(starts + counts, dtype)
        return contents.ListArray(*ends, self.layout(inner, max(13, 8 + counts.max(initial=0))))

    def option(self, inner, length):
        present, valid_when, kind = (
            self.random.random(length) < 0.7,
            self.chance(),
            self.one_of("index", "bytes", "bits", "all"),
        )
        content = self.layout(inner, length + (kind == "index"), may_be_indexed=False)
        if kind == "index":
            positions = np.where(present, self.random.integers(0, length + 1, length), -1)
            return contents.IndexedOptionArray(self.index(positions, "i8", "i4"), content)
        if kind == "bytes":
            return contents.ByteMaskedArray(self.index(present == valid_when, "i1"), content, valid_when)
        if kind == "all":
            return contents.UnmaskedArray(content)
        order = self.one_of("little", "big")
        bits = np.packbits(present == valid_when, bitorder=order)
        return contents.BitMaskedArray(index.IndexU8(bits), content, valid_when, length, order == "little")

    def layout(self, form, length, may_be_indexed=True):
        length = int(length)
        if may_be_indexed and form[0] != "option" and self.chance(0.12):
            positions = self.random.integers(0, length + 2, length)
            return contents.IndexedArray(
                self.index(positions, "i8", "u4"), self.layout(form, length + 2, may_be_indexed=False)
            )
        match form:
            case "leaf", dtype:
                return self.numbers(dtype, length)
            case "var", inner:
                return self.lists(inner, length)
            case "regular", size, inner:
                return contents.RegularArray(self.layout(inner, length * size), size, length)
            case "option", inner:
                return self.option(inner, length)
            case "record", fields:
                return contents.RecordArray(
                    [self.layout(each, length + self.one_of(0, 1)) for each in fields.values()], list(fields), length
                )
        return ak.to_layout(["a", *(f"s{each}" for each in range(length))])[1:]

    def array(self, length):
        return ak.Array(self.layout(self.form(self.one_of(0, 1, 1, 1, 2, 2, 3)), length))

    def range(self):
        start, stop = (self.one_of("", "", 0, 1, 2, -1, -2, 9) for _ in range(2))
        return f"{start}:{stop}:{self.one_of('', '', '', 2, -1, -2)}"

    def key(self):
        return self.one_of(
            ":", self.range(), self.range(), self.one_of(0, 0, -1, 1), "None", "...", "[0, -1]", "[0, None]"
        )

    def step(self, x):
        """The text of an expression of `x`, the result so far, and of `y`, an argument as long as the first."""
        axis = self.one_of(*range(x.ndim), -1, min(1, x.ndim - 1), self.one_of(-2, x.ndim, -1, -1))
        any_axis = self.one_of(axis, axis, None)
        other = self.one_of("x", "x", "y", "x[::-1]", "x[..., 1:]")
        on_any = [
            f"x[{', '.join(str(self.key()) for _ in range(self.one_of(1, 2, x.ndim)))}]",
            f"x[:, {self.key()}]",
            f"ak.num(x, {axis})",
            f"ak.flatten(x, {any_axis})",
            "ak.ravel(x)",
            f"ak.unflatten(ak.flatten(x), {self.one_of('ak.num(x)', 'ak.num(x)[::-1]', 2)})",
            f"ak.local_index(x, {axis})",
            f"ak.zip({{'a': x, 'b': {other}}}, depth_limit={self.one_of(None, 1, 2)})",
            f"ak.zip((x, ak.local_index(x, {axis})))",
            f"ak.concatenate([x, {other}], {axis})",
            f"ak.zip(ak.broadcast_arrays(x, {self.one_of('y', 'ak.num(x)', 1.5)}), depth_limit=1)",
            f"ak.{self.one_of('', 'arg')}combinations(x[:6], {self.one_of(1, 2, 3)}, "
            f"axis={axis}, replacement={self.chance(0.2)})",
            f"ak.{self.one_of('', 'arg')}cartesian([x, {other}], {axis}, nested={self.chance()})",
            f"ak.firsts(x, {axis})",
            f"ak.singletons(x, {axis})",
            f"ak.pad_none(x, {self.one_of(0, 1, 2, 3)}, {axis}, clip={self.chance()})",
            f"ak.to_regular({self.one_of('x', 'ak.from_regular(ak.pad_none(x, 2, clip=True))')}, {any_axis})",
            f"ak.from_regular(x, {any_axis})",
            f"ak.is_none(x, {axis})",
            f"ak.fill_none(x, {self.one_of(7, 0.5, True, [], [1, 2])}, {any_axis})",
            f"ak.drop_none(x, {any_axis})",
            f"x.mask[ak.local_index(x, {axis}) != 1]",
            f"x[ak.local_index(x, {axis}) % 2 == 0]",
            f"x[-1 - ak.local_index(x, {axis})]",
            f"ak.where(ak.local_index(x, 0) % 2 == 0, x, {other})",
            f"ak.values_astype(x, '{self.one_of('float32', 'float64', 'bool')}')",
            f"ak.{self.one_of('zeros_like', 'nan_to_num', 'nan_to_none')}(x)",
        ]
        field = self.one_of(*x.fields, *x.fields, *x.fields, "c")
        on_records = [
            f"x[{field!r}]",
            f"x[{field!r}]",
            f"x[[{field!r}]]",
            f"ak.with_field(x, {self.one_of('y', 2, 'ak.local_index(x, 0)')}, {field!r})",
            f"ak.without_field(x, {field!r})",
            "ak.with_name(x, 'Thing')",
        ]
        options = self.one_of("", "", ", keepdims=True", f", mask_identity={self.chance()}")
        on_numbers = [
            *(f"ak.{self.one_of(*REDUCERS)}(x, axis={any_axis}{options})" for _ in range(4)),
            f"ak.{self.one_of('mean', 'var')}(x, weight=ak.local_index(x) + 1, axis={any_axis})",
            f"ak.{self.one_of('', 'arg')}sort(x, {axis}, ascending={self.chance()})",
            "x[ak.argsort(x)]",
            "x[ak.argmax(x, axis=-1, keepdims=True)]",
            "x[x > 0]",
            "x.mask[x != 1]",
            f"ak.where(x > 1, x, {self.one_of(0, 0.5, 'x * 2')})",
            f"x * {self.one_of(2, 'y', 'x', 'ak.num(x)')}",
            "ak.run_lengths(x)",
        ]
        return self.one_of(*(on_any if self.chance(0.55) else on_records if x.fields else on_numbers))


def plain(array):
    """The same type and values, in the simplest layout."""

    def rebuilt(layout):
        if layout.parameter("__array__") or layout.is_unknown or layout.is_union:
            return layout
        if layout.is_numpy:
            return layout if layout.data.ndim == 1 else rebuilt(layout.to_RegularArray())
        if layout.is_record:
            return layout.copy(contents=[rebuilt(each) for each in layout.contents])
        if layout.is_option:
            layout = layout.to_IndexedOptionArray64()
            present = layout.index.data >= 0
            positions = np.where(present, np.cumsum(present) - 1, -1)
            return contents.IndexedOptionArray(
                index.Index64(positions), rebuilt(ak.to_packed(layout.project(), highlevel=False))
            )
        return layout.copy(content=rebuilt(layout.content))

    return ak.Array(rebuilt(ak.to_packed(array).layout)) if isinstance(array, ak.Array) else array
