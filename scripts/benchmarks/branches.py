"""`report --by branch` beside `perf report -b`, on a recording from real hardware."""

from pathlib import Path
from typing import Iterator

from benchlib import PMCPROF, ROOT, Row, measure, typical

RECORDING = ROOT.parent / "shared" / "perf-data" / "autofdo-lbr.data"


def rows(folder: Path) -> Iterator[Row]:
    if not RECORDING.exists():
        print(f"skipped: needs {RECORDING}")
        return
    ours = typical(lambda: measure([PMCPROF, "report", RECORDING, "--by", "branch"]))
    peer = typical(lambda: measure(["perf", "report", "-f", "-b", "--stdio", "-i", RECORDING]))
    yield Row("147,712 branch records: report CPU", ours.cpu_s, peer.cpu_s, "s", at_most=1 / 10)
