"""Writes docs/ops.md from the op table. A test keeps it current, and an op with no meaning here stops it."""

import re
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
TABLE = ROOT / "ir/include/tracefuse/ir/op.h"
PAGE = ROOT / "docs/ops.md"

HEAD = """\
# Ops

The primitives of [the graph](ir.md). `scripts/op_table.py` writes this page from `ir/include/tracefuse/ir/op.h`.
An op's type rule is in `ir/src/type_rules.cpp`. Where the operands do not determine a result (a cast's dtype, a
reshape's shape), the node's own type does. Costs are in vector additions, and steer fusion. `R` is `sum`, `prod`,
`min`, `max`, `nanmin`, `nanmax`, `argmin` or `argmax`.

| Op | Type rule | Dtypes | Properties | Cost | Meaning |
|---|---|---|---|--:|---|
"""
AS_IN_NUMPY = """add subtract multiply negative absolute minimum maximum fmin fmax bitwise_and bitwise_or bitwise_xor
invert left_shift right_shift equal not_equal less less_equal sqrt floor ceil trunc rint copysign power""".split()
# Each op as the IR text writes it, and what it means.
MEANINGS = """
input: A buffer of an argument
constant: One value, or a table
size: A size, as an int64
transfer(x) to cuda:0: The same value on another device. A traced one is the function's own `to_device` or `to_host`;
  `dump("placed")` shows all that happen.
copy(x): The same items, in a buffer of their own
cast(x): NumPy's `astype`
reinterpret(x): A float's bits as a signed integer, or the other way
real(z): The real part. All arithmetic is on the parts, as that of float16 is on float32.
imag(z): The imaginary part
complex(re, im): The number with those parts
where(condition, a, b): `a` where the condition holds, and otherwise `b`
check(x, ok, rows): `x`, or the stated error where `ok` is false. It names the lowest such entry of `rows`, an index
  that may be left out.
fma(a, b, c): `a * b + c`, rounded once
divide(a, b): On integers it truncates, and gives 0 for a zero divisor.
fmod(a, b): The remainder of `divide`, with the sign of `a`
broadcast(x): Repeats it along axes of size 1, and along new ones before them
transpose(x): Reorders its `axes`
slice(x): By `starts` and `steps`. Bounds that are not provable are checked before it runs.
reshape(x): In row-major order. A total that is not provable is checked before it runs.
conform(x): The same array under sizes that must turn out equal
restride(x): Each axis of `x` is at a sum of the result's positions, by `weights`, as in a diagonal or sliding windows.
update(base, values, ...): `base` with a window replaced, given by `starts` and `steps`, or with the places that an
  index names. The last write to a place wins.
matmul(a, b): Products of two stacks of matrices
call "name"(x...) -> [types]: A [custom op](custom_ops.md), or an op that a plug-in has taken. `with "text"` gives its
  parameters. `ignored` lists the operands whose types do not choose the back end. With `if %N` it runs only where that
  is true, and otherwise gives zeros. Only `result` reads it.
carried(initial, enters): A value of a loop's state, at the start of a trip. `number` names the loop and the value.
loop(goes_on, carried..., next...): Repeats all that depends on its carried values
branch(predicate, if_true..., if_false...): Computes what only one arm needs only if that arm is picked
result(owner): One value of a loop, a branch or a call
reduce.R(x): Along `axes`. No items give the identity, or -1.
positions: The index 0, 1, 2, ...
arange: The numbers 0, 1, 2, ...
as_index(x): Numbers as an index, with none for those out of bounds
gather(x, index): The rows of `x` at an index
search(table, x): How many entries of a sorted table come before each value, with NaN last
reduce_at.R(x, index): Combines each item into the place that its index names, as a histogram does
offsets(raw): An argument's lists, checked and counted from zero
regular: Lists of one `size`
lists(counts): Lists of those lengths
filter(mask): A list of one item where the mask holds, and an empty one elsewhere
nest(outer, inner): For each outer row, the items of its inner lists. With a filter inside, the filtered lists.
slice_lists(axis, rows, first, count): Clamped ranges of the lists at `rows`
combinations(axis): `choose=[n, replacement]` items of each list
parents(axis): The row of each item. For a filter, the rows that pass.
sliced_items(sliced, axis, rows, first): The index of the items of a `slice_lists`
members(combinations, axis): The index of one `member` of each combination
match_lists(a, b): Raises the stated error unless the lengths agree, and gives the index of `b`'s item for each of `a`'s
sort_lists(axis, keys): The index that sorts each list stably by integer keys
scan_lists.R(axis, x): Each list's running reduction
reduce_lists.R(x, axis): For each list. `argmin` and `argmax` follow Awkward's rule for NaN.
counts(axis): Each list's length
local_index(axis, parents): Each item's position in its list
pick(axis, rows, positions): The index of one item of each list at `rows`, or none if it has no such item
"""


def rows(header):
    entries = [line.split(": ", 1) for line in MEANINGS.replace("\n  ", " ").strip().splitlines()]
    meanings = {re.match(r"\w+", form)[0]: (form, meaning) for form, meaning in entries}
    for row in re.findall(r"^  X\((.*)\)", header, re.MULTILINE):
        name, rule, dtypes, properties, cost = (each.strip() for each in row.split(","))
        if name in AS_IN_NUMPY:
            form, meaning = name, "As in NumPy"
        else:
            form, meaning = (name, "As in C") if "libm" in properties else meanings[name]
        properties = properties.replace(" | ", ", ").replace("none", "")
        yield f"| `{form}` | {rule} | {dtypes} | {properties} | {cost} | {meaning} |\n"


def page():
    header = TABLE.read_text()
    properties = re.findall(r"^/// (.*)\nconstexpr unsigned (\w+) =", header, re.MULTILINE)
    key = "".join(f"| {name} | {meaning} |\n" for meaning, name in properties)
    return f"{HEAD}{''.join(rows(header))}\n| Property | Meaning |\n|---|---|\n{key}"


if __name__ == "__main__":
    PAGE.write_text(page())
