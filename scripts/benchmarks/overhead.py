"""What sampling costs the workload in each mode, and what a stack costs the recorder."""

import statistics
import subprocess
from pathlib import Path
from typing import Iterator

from benchlib import PMCPROF, Row, build_workload, info, measure, typical

MODES: dict[str, list[str]] = {"none": [], "fp": ["-g"], "auto": ["--call-graph", "dwarf"]}
NO_RULES = ["-fno-asynchronous-unwind-tables", "-fno-unwind-tables"]
WAYS = {
    "cached rules": ["-fomit-frame-pointer"],
    "frame pointers": [*NO_RULES, "-fno-omit-frame-pointer"],
    "scanning": [*NO_RULES, "-fomit-frame-pointer"],
}
# For each line that it reads, it does the same piece of work and prints how long that took.
WORKER = ["env", "PYTHONHASHSEED=0", "/usr/bin/python3", "-c",
          "import argparse, ast, inspect, sys, timeit\n"
          "source = inspect.getsource(argparse)\n"
          "piece = lambda: compile(ast.unparse(ast.parse(source)), 'argparse', 'exec')\n"
          "for _ in sys.stdin: print(timeit.timeit(piece, number=1), flush=True)\n"]
TURNS = 100


def start_worker(prefix: list[str]) -> "subprocess.Popen[bytes]":
    return subprocess.Popen([*prefix, *WORKER], bufsize=0, stdin=subprocess.PIPE,
                            stdout=subprocess.PIPE)


def piece_s(worker: "subprocess.Popen[bytes]") -> float:
    assert worker.stdin and worker.stdout
    worker.stdin.write(b"\n")
    return float(worker.stdout.readline())


def slowdown_rows(folder: Path) -> Iterator[Row]:
    """A profiled worker and a free one take short turns, so a drifting machine slows both."""
    def percent(recorder: list[str]) -> float:
        command = [*recorder, "-q", "-e", "cpu-clock", "-F", "2000", "-o", str(folder / "out")]
        with start_worker([*command, "--"]) as profiled, start_worker([]) as free:
            return 100 * statistics.median(piece_s(profiled) / piece_s(free) for _ in range(TURNS))

    for mode, perf_flags in MODES.items():
        yield Row(f"python's time, --unwind {mode}, perf record {' '.join(perf_flags)}",
                  percent([PMCPROF, "record", "--unwind", mode]),
                  percent(["perf", "record", *perf_flags]), "%")


def cost_rows(folder: Path) -> Iterator[Row]:
    log = folder / "log"
    for way, flags in WAYS.items():
        program = build_workload(folder, "stacks.c", *flags)
        plain, unwound = (
            typical(lambda: measure([PMCPROF, "record", "-e", "cpu-clock:u", "-F", "2000",
                                     "--unwind", mode, "-o", log, "--", program, "in_recursion",
                                     "1000"]))
            for mode in ("none", "auto"))
        yield Row(f"recorder's CPU for a stack of 300 frames, by {way}",
                  1e6 * (unwound.own_cpu_s - plain.own_cpu_s) / info(log)["samples"], unit="us")


def rows(folder: Path) -> Iterator[Row]:
    yield from slowdown_rows(folder)
    yield from cost_rows(folder)
