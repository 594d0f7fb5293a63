"""The recorder on a simulated machine with 192 CPUs, whose rings replay Python's samples."""

import importlib
import re
import statistics
import subprocess
import sys
from pathlib import Path
from typing import Any, Iterator

from benchlib import PMCPROF, ROOT, Row, info, measure, python, typical

CPUS = 192
# Python works for long enough to give the samples, and then leaves both real CPUs to the recorder.
COMMAND = [*python()[:2], python()[2] + "print(flush=True)\nsys.stdin.read()\n", "1.1"]
KEPT_SAMPLES = 900
REAL_SAMPLES = 1100


def test_module(name: str) -> Any:
    sys.path.append(str(ROOT / "tests" / "e2e"))
    return importlib.import_module(name)


def start_up_rows(folder: Path) -> Iterator[Row]:
    machine = test_module("machines").Machine("guest", cpus=CPUS)

    def command(program: str, *target: str) -> list[str]:
        words = machine.command(program, "record", "-q", "-e", "cpu-clock", "-o", folder / "log",
                                "--", *target)
        return [str(word) for word in words]

    maps = subprocess.check_output(command(PMCPROF, "sh", "-c", "cat /proc/$PPID/maps"), text=True)
    rings = re.findall(r"^(\w+)-(\w+) .*\[perf_event\]$", maps, re.M)
    yield Row(f"{CPUS} CPUs: rings for recording a command",
              sum(int(end, 16) - int(start, 16) for start, end in rings) / 2**20, unit="MiB",
              at_most=64)
    yield Row(f"{CPUS} CPUs: wall time of recording true, with the simulator's",
              typical(lambda: measure(command(PMCPROF, "true")), 7).wall_s, unit="s", at_most=0.1)


def steady_rows(log: Path, walker: str) -> Iterator[Row]:
    replayed = test_module("replay").replay(log, COMMAND, "--walker", walker, cpus=CPUS,
                                            kept=KEPT_SAMPLES, ticks=3000)
    offered = replayed.written + replayed.overflowed
    name = f"{CPUS} CPUs at 999 Hz, --walker {walker}"
    yield Row(f"{name}: samples a second", offered / replayed.wall_s / 1000, unit="k")
    if walker == "kernel":
        yield Row(f"{name}: walked there", 100 * info(log)["walked_in_kernel"] /
                  info(log)["samples"], unit="%", at_least=90)
    yield Row(f"{name}: lost", 100 * (replayed.overflowed + info(log)["lost"]) / offered, unit="%",
              at_most=0)
    yield Row(f"{name}: CPU of the recorder", sum(replayed.seconds.values()) / replayed.wall_s,
              unit="cores", at_most=1 if walker == "kernel" else None)


def samples_per_ms(log: Path, threads: int) -> float:
    """By the CPU time of the sampler's thread, which takes every sample and bounds the rate.

    The samples come in bursts, so that replaying and draining leave two CPUs free to unwind."""
    replayed = test_module("replay").replay(
        log, COMMAND, "--walker", "copy", "--ring-size", "2M", cpus=CPUS, kept=KEPT_SAMPLES,
        hz=300, burst=16, ticks=40, threads=threads)
    return float((info(log)["samples"] - REAL_SAMPLES) / replayed.seconds["pmcprof-unwind"] / 1000)


def rows(folder: Path) -> Iterator[Row]:
    yield from start_up_rows(folder)
    for walker in "kernel", "copy":
        yield from steady_rows(folder / "log", walker)
    turns = [[samples_per_ms(folder / "log", threads) for threads in (2, 1)] for _ in range(3)]
    two, one = (statistics.median(rates) for rates in zip(*turns))
    yield Row("copies unwound a second on two threads, and on one", two, one, "k", at_least=1.7)
