"""How the cost of a report grows with its samples and its stacks, on generated logs."""

import subprocess
from pathlib import Path
from typing import Iterator

from benchlib import BUILD, PMCPROF, Cost, Row, measure, typical

STACKS = 200_000
DEPTH = 45
VIEWS: dict[str, list[str]] = {
    "flat": [],
    "call graph": ["--format", "callgraph"],
    "callers": ["--callers"],
    "folded": ["--format", "folded"],
    "by thread": ["--by", "thread"],
}


def generate(folder: Path, samples: int, *depth: int) -> Path:
    path = folder / f"{samples}.pmc"
    with open(path, "wb") as log:
        subprocess.run([BUILD / "tests" / "profile" / "large_log",
                        *map(str, (samples, STACKS, *depth))], stdout=log, check=True)
    return path


def report(log: Path, flags: list[str]) -> Cost:
    return typical(lambda: measure([PMCPROF, "report", log, *flags]))


def rows_of_samples(folder: Path) -> Iterator[Row]:
    """These stacks are the 200,000 nodes of one call tree, so they share nearly all frames."""
    small, large = generate(folder, 1_000_000), generate(folder, 10_000_000)
    for view, flags in VIEWS.items():
        one, ten = report(small, flags), report(large, flags)
        yield Row(f"{view}: CPU of ten million samples, against one million",
                  ten.cpu_s, one.cpu_s, "s", at_most=11)
        yield Row(f"{view}: memory of ten million samples on 200,000 nodes", ten.peak_mib,
                  unit="MiB", at_most=200)


def rows_of_nodes(folder: Path) -> Iterator[Row]:
    """These stacks share only their first two frames, which is the worst case for memory."""
    log = generate(folder, 2 * STACKS, DEPTH)
    nodes = 1 + STACKS // 1000 + STACKS * (DEPTH - 2)
    what = f"{STACKS:,} stacks of {DEPTH} frames ({nodes:,} nodes)"
    flat = report(log, [])
    yield Row(f"flat: memory of {what}", flat.peak_mib, unit="MiB",
              at_most=round(32 + 16 * nodes / 2**20))
    yield Row(f"flat: CPU of {what}", flat.cpu_s, unit="s")
    yield Row(f"call graph: memory of {what}", report(log, VIEWS["call graph"]).peak_mib,
              unit="MiB")


def rows(folder: Path) -> Iterator[Row]:
    yield from rows_of_samples(folder)
    yield from rows_of_nodes(folder)
