"""How the cost of a report grows with its samples, on generated logs of 200,000 distinct stacks."""

import subprocess
from pathlib import Path
from typing import Iterator

from benchlib import BUILD, PMCPROF, Cost, Row, least, measure

STACKS = 200_000
VIEWS: dict[str, list[str]] = {
    "flat": [],
    "call graph": ["--format", "callgraph"],
    "callers": ["--callers"],
    "folded": ["--format", "folded"],
    "by thread": ["--by", "thread"],
}


def generate(folder: Path, samples: int) -> Path:
    path = folder / f"{samples}.pmc"
    with open(path, "wb") as log:
        subprocess.run([BUILD / "tests" / "profile" / "large_log", str(samples), str(STACKS)],
                       stdout=log, check=True)
    return path


def report(log: Path, flags: list[str]) -> Cost:
    return least(lambda: measure([PMCPROF, "report", log, *flags]))


def rows(folder: Path) -> Iterator[Row]:
    small, large = generate(folder, 1_000_000), generate(folder, 10_000_000)
    for view, flags in VIEWS.items():
        one, ten = report(small, flags), report(large, flags)
        yield Row(f"{view}: CPU of ten million samples, against one million",
                  ten.cpu_s, one.cpu_s, "s", at_most=11)
        yield Row(f"{view}: memory of ten million samples", ten.peak_mib, unit="MiB", at_most=200)
