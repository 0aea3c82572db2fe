"""Writes valid inputs for a fuzzer to start from: seeds.py TARGET FOLDER."""

import io
import json
import re
import sys
from pathlib import Path

import numpy as np
from random_programs import draw_program

import tracefuse

REPOSITORY = Path(__file__).parents[2]
ARRAYS = [
    np.arange(6.0).reshape(2, 3),
    np.arange(24, dtype=">i2").reshape(2, 3, 4).T,
    np.complex64(1),
    np.zeros((0, 2), bool),
    np.zeros(2, [("a", "f4", (2,)), ("\u03c0\n", [(("title", "c"), "u1"), ("d", "U2")])]),
]


def graphs():
    for seed in range(600):
        program = draw_program(seed)
        try:
            if len(program.steps) < 4:
                yield tracefuse.trace(program.function(), *program.fresh_arguments())
        except tracefuse.UnsupportedError:
            continue
    yield tracefuse.trace(lambda x: tracefuse.fori_loop(0, 3, lambda i, y: y * i + x, x), "n * float32")
    yield tracefuse.trace(lambda x: tracefuse.cond(x.sum() > 0, np.sqrt, np.negative, x), "n * float32")


def ir():
    # Without origins, most changes of a byte change the program.
    return [re.sub(r" +(#|@).*|\n *(arguments|returns) =.*", "", str(graph)) for graph in graphs()]


def types():
    return [*{str(each) for graph in graphs() for each in graph.output_types}, "python int8", "n * bool on cuda:1"]


def expressions():
    functions = re.findall(r"`(\w+)\(", (REPOSITORY / "docs/expressions.md").read_text())
    functions += re.findall(r"`(?:np\.|ak\.)?(\w+)`", (REPOSITORY / "docs/numpy_functions.md").read_text())
    functions += re.findall(r"`(?:np\.|ak\.)?(\w+)`", (REPOSITORY / "docs/awkward_functions.md").read_text())
    calls = [
        f"{name}({operands})" for name in set(functions) for operands in ("m", "a, 1", "[x, i], axis=0", "x, x, 2")
    ]
    return [*calls, "d = x - 1e3; d[b], m[..., None, ::-2].T @ z", "e[e.pt > s]['q'], zip({'u': a, 'v': -a ** 2})"]


def saved(save, *arrays, **options):
    save(content := io.BytesIO(), *arrays, **options)
    return content.getvalue()


def npy():
    return [saved(np.lib.format.write_array, np.asarray(each), version=(3, 0)) for each in ARRAYS] + [
        saved(np.save, each) for each in ARRAYS[:-1]
    ]


def npz():
    return [saved(save, each, ARRAYS[0]) for each in ARRAYS[:-1] for save in (np.savez, np.savez_compressed)]


def json_texts():
    rows = [[{"a": 1, "b": [1.5, 2]}, {"b": [float("nan"), -3e9], "a": None}], []]
    return [json.dumps(rows), "\n".join(map(json.dumps, rows)), "\ufeff[true, null]", '[{"s": "\\u00e9"}, {}]', "7"]


def layouts():
    return [
        bytes([program]) + np.random.default_rng(program).integers(0, 240, 60, np.uint8).tobytes()
        for program in range(32)
    ]


if __name__ == "__main__":
    target, folder = sys.argv[1:]
    for number, seed in enumerate((globals() | {"json": json_texts})[target]()):
        Path(folder, f"seed-{number}").write_bytes(seed if isinstance(seed, bytes) else seed.encode())
