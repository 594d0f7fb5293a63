"""Inlined frames and source lines from the same perf.data, beside `perf report`.

perf takes minutes over these, so it runs once. The debug files of libc and Python must be there.
"""

import subprocess
from pathlib import Path
from typing import Iterator

from benchlib import PMCPROF, Row, compiler, measure, python, typical

# What is measured, on which stacks, our flags, perf's flags, and the target.
CASES = [
    ("with inlines", "dwarf", ["--format", "callgraph"], ["--inline"], 1 / 30),
    ("by line", "fp", ["--by", "line"], ["--sort", "srcline"], 1 / 10),
]


def rows(folder: Path) -> Iterator[Row]:
    data = folder / "perf.data"
    for name, command in (("Python", python()), ("compiler", compiler())):
        for what, mode, our_flags, peer_flags, bound in CASES:
            subprocess.run(["perf", "record", "-q", "-e", "cpu-clock", "-F", "2000", "--call-graph",
                            mode, "-o", str(data), "--", *command], check=True)
            ours = typical(lambda: measure([PMCPROF, "report", data, *our_flags]))
            peer = measure(["perf", "report", "-i", data, "--stdio", *peer_flags])
            yield Row(f"perf.data, {name}, {mode}: report CPU {what}", ours.cpu_s, peer.cpu_s, "s",
                      at_most=bound)
