"""record --heap: what it adds to a malloc and free, beside heaptrack, and how right it is."""

import json
import statistics
import subprocess
from pathlib import Path
from typing import Any, Iterator, Sequence

from benchlib import PMCPROF, RUNS, Row, build_workload, compiler, cpu_side_by_side, measure

PAIRS = 100_000_000
HEAPTRACK_PAIRS = 2_000_000
TRIALS = 20
SHARES = {"small_half": 50, "medium_third": 30, "large_fifth": 20}
LEAK_BYTES = 20_000_000


def added_ns(prefix: Sequence[object], command: Sequence[object], pairs: int) -> float:
    """The median CPU time that a profiler adds to each pair, its own processes included."""
    runs = [cpu_side_by_side([[*prefix, *command], command]) for _ in range(RUNS)]
    return statistics.median(profiled - bare for profiled, bare in runs) * 1e9 / pairs


def report(log: Path, *flags: str) -> Any:
    return json.loads(subprocess.check_output(
        [PMCPROF, "report", str(log), "--json", "--hide", "wrapper", *flags]))["rows"]


def rows(folder: Path) -> Iterator[Row]:
    program, log = build_workload(folder, "heap.c", "-O1"), folder / "heap.pmc"
    ours = [PMCPROF, "record", "--heap", "-o", log, "--"]
    heaptrack = ["heaptrack", "-o", folder / "heaptrack"]

    for largest in 256, 16384:
        what = f"a malloc of up to {largest:,} bytes and a free"
        added = added_ns(ours, [program, "pairs", PAIRS, largest], PAIRS)
        peer = added_ns(heaptrack, [program, "pairs", HEAPTRACK_PAIRS, largest], HEAPTRACK_PAIRS)
        yield Row(f"added to {what}", added, unit="ns", at_most=10)
        yield Row("  beside heaptrack", added, peer, "ns", at_most=1 / 30)
    profiled_s, bare_s = cpu_side_by_side([[*ours, *compiler()], compiler()])
    yield Row("CPU time of gcc, beside no profiler", profiled_s, bare_s, "s")

    errors, leaks, firsts = [], [], 0
    for _ in range(TRIALS):
        measure([*ours, program, "shares", 1000])
        errors += [abs(row["total"] - SHARES[row["name"]])
                   for row in report(log) if row["name"] in SHARES]
        measure([*ours, program, "leaks"])
        first = report(log, "--event", "heap-live")[0]
        firsts += first["name"] == "leak"
        leaks.append(abs(first["weight"] / LEAK_BYTES - 1) * 100)
    yield Row(f"largest error in a site's share, in {TRIALS} runs", max(errors), unit="pts",
              at_most=3)
    yield Row(f"a leak of 20 MB is first beside 1 GB of churn, of {TRIALS} runs", firsts,
              at_least=TRIALS)
    yield Row("  median error in its size", statistics.median(leaks), unit="%")
