"""Reports on the same perf.data, beside `perf report`. Neither side resolves inlined frames."""

import subprocess
from pathlib import Path
from typing import Iterator

from benchlib import PMCPROF, Row, compiler, measure, python, typical

MODES = {"fp": 1 / 3, "dwarf": 1 / 5}


def rows(folder: Path) -> Iterator[Row]:
    data = folder / "perf.data"
    for name, command in (("compiler", compiler()), ("Python", python())):
        for mode, bound in MODES.items():
            subprocess.run(["perf", "record", "-q", "-e", "cpu-clock", "-F", "2000", "--call-graph",
                            mode, "-o", str(data), "--", *command], check=True)
            ours = typical(lambda: measure(
                [PMCPROF, "report", data, "--no-inline", "--format", "callgraph"]))
            peer = typical(lambda: measure(
                ["perf", "report", "-i", data, "--no-inline", "--stdio"]))
            yield Row(f"perf.data, {name}, {mode}: report CPU", ours.cpu_s, peer.cpu_s, "s",
                      at_most=bound)
            yield Row(f"perf.data, {name}, {mode}: report memory", ours.peak_mib, peer.peak_mib,
                      "MiB", at_most=1)
