"""stat beside perf stat: start-up, agreement, and attaching to many threads."""

import json
import subprocess
from pathlib import Path
from typing import Iterator

from benchlib import PMCPROF, Row, build_workload, measure, typical

THREADS = 2000


def rows(folder: Path) -> Iterator[Row]:
    ours = typical(lambda: measure([PMCPROF, "stat", "--", "true"]), runs=30)
    peer = typical(lambda: measure(["perf", "stat", "--", "true"]), runs=30)
    yield Row("stat -- true, wall time", 1e3 * ours.wall_s, 1e3 * peer.wall_s, "ms", at_most=1 / 2)

    faults = build_workload(folder, "faults.c")
    counts = folder / "counts"
    measure([PMCPROF, "stat", "--json", "-o", counts, "-e", "page-faults", "--", faults])
    our_count = json.loads(counts.read_text())["counters"][0]["value"]
    measure(["perf", "stat", "-x,", "-o", counts, "-e", "page-faults", "--", faults])
    peer_count = int(counts.read_text().splitlines()[-1].split(",")[0])
    yield Row("page faults, difference from perf stat", 100 * abs(our_count / peer_count - 1),
              unit="%", at_most=1)

    with subprocess.Popen([faults, "crowd", str(THREADS)], stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE) as crowd:
        assert crowd.stdout and crowd.stdout.readline()
        flags = ["-e", "task-clock,page-faults", "-p", crowd.pid, "--", "true"]
        splits: dict[str, tuple[list[str], list[str]]] = {
            "total": ([], []), "per thread": (["--per", "thread"], ["--per-thread"])}
        for name, (our_flags, peer_flags) in splits.items():
            ours = typical(lambda: measure([PMCPROF, "stat", *our_flags, *flags]))
            peer = typical(lambda: measure(["perf", "stat", *peer_flags, *flags]))
            yield Row(f"stat on {THREADS} threads, {name}, wall time", 1e3 * ours.wall_s,
                      1e3 * peer.wall_s, "ms")
