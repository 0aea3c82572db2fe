"""What the NumPy examples share: their command line, the comparison with eager, and the picture."""

import argparse

import tracefuse


def main(description, function, make_arguments, draw=None, **options):
    """`draw` gets matplotlib's axes, the arguments after the call, and its result."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--size", type=float, default=1.0, help="scales the problem")
    parser.add_argument("--backend", help="cpu, cuda or reference")
    if draw:
        parser.add_argument("--picture", help="a PNG file to write")
    given = parser.parse_args()

    compiled, arguments = tracefuse.jit(function, backend=given.backend, **options), make_arguments(given.size)
    print(tracefuse.verify(compiled, *arguments))
    if draw and given.picture:
        from matplotlib.figure import Figure

        figure = Figure(figsize=(6, 5), layout="constrained")
        draw(figure.subplots(), arguments, compiled(*arguments))
        figure.savefig(given.picture)
        print(f"wrote {given.picture}")
