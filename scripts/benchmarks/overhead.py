"""What sampling costs the workload in each mode, and what a stack costs the recorder."""

import subprocess
from pathlib import Path
from typing import Iterator

from benchlib import PMCPROF, ROOT, Row, info, least, measure

MODES: dict[str, list[str]] = {"none": [], "fp": ["-g"], "auto": ["--call-graph", "dwarf"]}
NO_RULES = ["-fno-asynchronous-unwind-tables", "-fno-unwind-tables"]
WAYS = {
    "cached rules": ["-fomit-frame-pointer"],
    "frame pointers": [*NO_RULES, "-fno-omit-frame-pointer"],
    "scanning": [*NO_RULES, "-fomit-frame-pointer"],
}
# Work that times itself, so that the profiler's start and end are left out. Each piece spans dozens
# of samples, so the quickest piece has paid for its samples and for nothing else.
WORK = ("import argparse, ast, inspect, timeit\n"
        "source = inspect.getsource(argparse)\n"
        "piece = lambda: compile(ast.unparse(ast.parse(source)), 'argparse', 'exec')\n"
        "print(min(timeit.repeat(piece, number=1, repeat=25)))\n")


def work_s(prefix: list[str]) -> float:
    return float(subprocess.check_output([*prefix, "/usr/bin/python3", "-c", WORK],
                                         stderr=subprocess.DEVNULL))


def slowdown_rows(folder: Path) -> Iterator[Row]:
    flags = ["record", "-e", "cpu-clock", "-F", "2000", "-o", str(folder / "out")]
    prefixes: dict[tuple[str, str], list[str]] = {("", ""): []}
    for mode, perf_flags in MODES.items():
        prefixes["pmcprof", mode] = [PMCPROF, *flags, "--unwind", mode, "--"]
        prefixes["perf", mode] = ["perf", *flags, *perf_flags, "--"]
    # Taking turns keeps a drifting machine from favouring any of them.
    rounds = [{key: work_s(prefix) for key, prefix in prefixes.items()} for _ in range(7)]
    for mode, perf_flags in MODES.items():
        ours, theirs, alone = (min(each[key] for each in rounds)
                               for key in (("pmcprof", mode), ("perf", mode), ("", "")))
        yield Row(f"python's time, --unwind {mode}, perf record {' '.join(perf_flags)}",
                  100 * ours / alone, 100 * theirs / alone, "%")


def cost_rows(folder: Path) -> Iterator[Row]:
    program, log = folder / "stacks", folder / "log"
    for way, flags in WAYS.items():
        subprocess.run(["gcc", "-O2", "-D_GNU_SOURCE", *flags, "-o", program,
                        ROOT / "tests" / "workloads" / "stacks.c"], check=True)
        plain, unwound = (
            least(lambda: measure([PMCPROF, "record", "-e", "cpu-clock:u", "-F", "2000", "--unwind",
                                   mode, "-o", log, "--", program, "in_recursion", "1000"]))
            for mode in ("none", "auto"))
        yield Row(f"recorder's CPU for a stack of 300 frames, by {way}",
                  1e6 * (unwound.own_cpu_s - plain.own_cpu_s) / info(log)["samples"], unit="us")


def rows(folder: Path) -> Iterator[Row]:
    yield from slowdown_rows(folder)
    yield from cost_rows(folder)
