"""Exports beside `perf script`, the first step of perf's own, and how they scale."""

import subprocess
from pathlib import Path
from typing import Iterator

from benchlib import PMCPROF, Cost, Row, compiler, measure, typical
from benchmarks.scale import generate

FORMATS = ["pprof", "firefox", "flamegraph", "callgrind", "gmon", "jsonl"]


def export(source: Path, kind: str, *flags: str) -> Cost:
    path = source.with_suffix(f".{kind}")
    return typical(lambda: measure([PMCPROF, "export", source, "--to", kind, "-o", path, *flags]))


def rows(folder: Path) -> Iterator[Row]:
    data = folder / "perf.data"
    subprocess.run(["perf", "record", "-q", "-e", "cpu-clock", "-F", "2000",
                   "--call-graph", "dwarf", "-o", data, "--", *compiler()], check=True)
    script = typical(lambda: measure(["perf", "script", "--no-inline", "-i", data]))
    for kind in FORMATS:
        yield Row(f"{kind}: CPU from a perf.data, against perf script",
                  export(data, kind, "--no-inline").cpu_s, script.cpu_s, "s")
    small, large = generate(folder, 200_000), generate(folder, 2_000_000)
    for kind in ("flamegraph", "callgrind", "jsonl"):
        one, ten = export(small, kind), export(large, kind)
        yield Row(f"{kind}: CPU of ten times the samples", ten.cpu_s, one.cpu_s, "s", at_most=11)
        yield Row(f"{kind}: memory of two million samples", ten.peak_mib, unit="MiB", at_most=200)
