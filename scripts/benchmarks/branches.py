"""`report --by branch` beside `perf report -b`, on a recording from real hardware."""

import statistics
from pathlib import Path
from typing import Iterator, Sequence

from benchlib import PMCPROF, ROOT, Row, measure

RECORDING = ROOT.parent / "shared" / "perf-data" / "autofdo-lbr.data"
TURNS = 21


def cpu_in_turns(*commands: Sequence[object]) -> list[float]:
    """The median CPU of each. They take turns, so that a change of load reaches them alike."""
    turns = [[measure(command).cpu_s for command in commands] for _ in range(TURNS)]
    return [statistics.median(times) for times in zip(*turns)]


def rows(folder: Path) -> Iterator[Row]:
    if not RECORDING.exists():
        print(f"skipped: needs {RECORDING}")
        return
    ours, peer = cpu_in_turns([PMCPROF, "report", RECORDING, "--by", "branch"],
                              ["perf", "report", "-f", "-b", "--stdio", "-i", RECORDING])
    yield Row("147,712 branch records: report CPU", ours, peer, "s", at_most=1 / 10)
