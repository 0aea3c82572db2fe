"""The mass spectrum of opposite-charge muon pairs, from an ordinary Awkward function compiled by tracefuse."""

import argparse
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path

import awkward as ak
import numpy as np
from matplotlib.figure import Figure

import tracefuse

MUON_FIELDS = ("pt", "eta", "phi", "charge")
GENERATED_TYPE = "n * {muons: var * {pt: float32, eta: float32, phi: float32, charge: int32}}"
# In GeV.
RESONANCES = {"J/psi": 3.097, "Upsilon": 9.46, "Z": 91.19}
LOWEST_MASS, HIGHEST_MASS = 0.25, 300


def pair_masses(events: ak.Array) -> ak.Array:
    a, b = ak.unzip(ak.combinations(events.muons, 2))
    mass = np.sqrt(2 * a.pt * b.pt * (np.cosh(a.eta - b.eta) - np.cos(a.phi - b.phi)))
    return mass[a.charge != b.charge]


def generate_events(count: int = 100_000) -> ak.Array:
    """Unrelated muons, of which the first two in some events come from a resonance."""
    random = np.random.default_rng(0)
    counts = random.poisson(2.4, count)
    total = counts.sum()
    pt, eta = 3 + random.exponential(8, total), random.uniform(-2.4, 2.4, total)
    phi, charge = random.uniform(-np.pi, np.pi, total), random.choice(np.array([-1, 1], np.int32), total)

    first = (np.cumsum(counts) - counts)[(counts >= 2) & (random.random(count) < 0.3)]
    second = first + 1
    mass = random.choice(list(RESONANCES.values()), len(first), p=[0.45, 0.1, 0.45]) * random.normal(
        1, 0.02, len(first)
    )
    opening = np.cosh(eta[first] - eta[second]) - np.cos(phi[first] - phi[second])
    pt[first] = pt[second] = mass / np.sqrt(2 * opening)
    charge[second] = -charge[first]

    muons = dict(zip(MUON_FIELDS, [*(column.astype(np.float32) for column in (pt, eta, phi)), charge], strict=True))
    return ak.zip({"muons": ak.unflatten(ak.zip(muons), counts)}, depth_limit=1)


def type_in_file(path: Path) -> str:
    """Reads the file's metadata only."""
    form = ak.metadata_from_parquet(path)["form"]
    columns = [f"muons.{field}" for field in MUON_FIELDS]
    if missing := [column for column in columns if column not in form.columns()]:
        raise ValueError(f"it lacks the columns {', '.join(missing)}")
    return f"n * {form.select_columns('muons').type}"


def median_milliseconds(call: Callable[[], object]) -> float:
    times = []
    for _ in range(7):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return 1e3 * statistics.median(times)


def flat(masses: ak.Array) -> np.ndarray:
    return ak.to_numpy(ak.flatten(masses, axis=None))


def tally(masses: np.ndarray) -> str:
    near_z = np.count_nonzero((masses > 60) & (masses < 120))
    return f"{len(masses):,} opposite-charge pairs, {near_z:,} between 60 and 120 GeV"


def print_spectrum(masses: np.ndarray) -> None:
    counts, edges = np.histogram(masses, np.geomspace(LOWEST_MASS, HIGHEST_MASS, 41))
    print(f"{'GeV':>7} {'pairs':>8}")
    for count, low, high in zip(counts, edges, edges[1:], strict=False):
        names = [name for name, mass in RESONANCES.items() if low <= mass < high]
        print(f"{low:7.2f} {count:8,}", "#" * round(54 * count / max(counts.max(), 1)), *names)


def draw_spectrum(masses: np.ndarray, title: str, path: Path) -> None:
    counts, edges = np.histogram(masses, np.geomspace(LOWEST_MASS, HIGHEST_MASS, 301))
    figure = Figure(figsize=(9, 5), layout="constrained")
    axes = figure.subplots()
    axes.stairs(counts, edges, fill=True)
    axes.set(xscale="log", xlim=(LOWEST_MASS, HIGHEST_MASS), ylim=(0.8, 3 * max(counts.max(), 1)), yscale="log")
    axes.set(title=title, xlabel="mass of the muon pair (GeV)", ylabel="pairs per bin")
    for name, mass in RESONANCES.items():
        nearest = np.searchsorted(edges, mass)
        peak = max(counts[nearest - 3 : nearest + 2].max(), 1)
        axes.annotate(name, (mass, peak), xytext=(0, 5), textcoords="offset points", ha="center")
    figure.savefig(path, dpi=120)


def analyse(file: Path | None, events_type: str, picture: Path) -> None:
    graph = tracefuse.trace(pair_masses, events_type)
    print("== Types, inferred before any data is read")
    print(f"events:  {graph.input_types[0]}\nmasses:  {graph.output_types[0]}")
    print(f"columns: {', '.join(graph.needed_columns())}")
    print(f"\n== IR\n{graph}")

    start = time.perf_counter()
    program = tracefuse.compile(graph, backend="cpu")
    compile_time = 1e3 * (time.perf_counter() - start)

    events = ak.from_parquet(file, columns="muons") if file else generate_events()
    source = f"{len(events):,} events of {file.name}" if file else f"{len(events):,} generated events"
    masses = flat(program(events))
    print(f"== Mass spectrum of {source}")
    print_spectrum(masses)
    draw_spectrum(masses, f"Opposite-charge muon pairs in {source}", picture)
    print(f"The picture is in {picture}\n")

    compiled, eager = median_milliseconds(lambda: program(events)), median_milliseconds(lambda: pair_masses(events))
    print(f"tracefuse:     {compiled:6.1f} ms  {tally(masses)}")
    print(f"eager Awkward: {eager:6.1f} ms  {tally(flat(pair_masses(events)))}")
    print(f"Eager takes {eager / compiled:.1f} times as long. Compiling took {compile_time:.0f} ms, once.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", nargs="?", type=Path, help="Parquet events with muons.pt, .eta, .phi and .charge")
    parser.add_argument("--picture", type=Path, default=Path("dimuon.png"), help="where to draw the spectrum")
    args = parser.parse_args()
    if not args.picture.parent.is_dir():
        sys.exit(f"cannot write {args.picture}: there is no such folder")
    if args.file is None:
        print("No file was given, so the events are generated, not real. Pass a Parquet file to analyse real ones.\n")
    elif not args.file.exists():
        sys.exit(f"cannot analyse {args.file}: there is no such file")
    try:
        events_type = type_in_file(args.file) if args.file else GENERATED_TYPE
    except (OSError, ValueError) as error:
        sys.exit(f"cannot analyse {args.file}: {str(error).splitlines()[0]}")
    analyse(args.file, events_type, args.picture)


if __name__ == "__main__":
    main()
