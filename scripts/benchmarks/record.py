"""Recording and reporting beside perf, on real programs at 2 kHz for about four seconds each."""

import os
import shutil
from pathlib import Path
from typing import Iterator

from benchlib import (AS_NOBODY, PMCPROF, Cost, Row, compiler, info, measure, perf_samples,
                      python, threaded, typical)

RATE = ["-e", "cpu-clock", "-F", "2000"]
OUR_REPORT = [PMCPROF, "report", "--no-inline", "--format", "callgraph"]
PERF_REPORT = ["perf", "report", "--no-inline", "--stdio", "-i"]


def perf_record(data: Path, command: list[str], *flags: str) -> Cost:
    return typical(lambda: measure(["perf", "record", *RATE, *flags, "-o", data, "--", *command]))


def perf_bytes_per_sample(data: Path) -> float:
    return data.stat().st_size / perf_samples(data)


def workload_rows(name: str, command: list[str], folder: Path) -> Iterator[Row]:
    log, data = folder / "log", folder / "perf.data"
    ours = typical(lambda: measure([PMCPROF, "record", *RATE, "-o", log, "--", *command]))
    our_report = typical(lambda: measure([*OUR_REPORT, log]), runs=5)
    our_bytes = log.stat().st_size / info(log)["samples"]

    theirs = perf_record(data, command, "--call-graph", "dwarf")
    report = typical(lambda: measure([*PERF_REPORT, data]))
    yield Row(f"{name}: log size a sample, perf dwarf", our_bytes, perf_bytes_per_sample(data), "B",
              at_most=1 / 300)
    yield Row(f"{name}: CPU of record, perf dwarf", ours.own_cpu_s, theirs.own_cpu_s, "s",
              at_most=1 / 2)
    yield Row(f"{name}: CPU of record and report, perf dwarf", ours.own_cpu_s + our_report.cpu_s,
              theirs.own_cpu_s + report.cpu_s, "s", at_most=1 / 5)
    yield Row(f"{name}: CPU of a call graph, perf dwarf", our_report.cpu_s, report.cpu_s, "s",
              at_most=1 / 20)

    measure(["perf", "record", *RATE, "--call-graph", "dwarf", "-z", "-o", data, "--", *command])
    yield Row(f"{name}: log size a sample, perf dwarf -z", our_bytes, perf_bytes_per_sample(data),
              "B", at_most=1 / 20)
    # Without frame pointers perf's stacks are then a frame or two, but it is perf at its cheapest.
    theirs = perf_record(data, command, "-g")
    yield Row(f"{name}: CPU of record, perf -g", ours.own_cpu_s, theirs.own_cpu_s, "s")
    by_copy = typical(lambda: measure([PMCPROF, "record", "--walker", "copy", *RATE,
                                       "-o", folder / "copied", "--", *command]))
    yield Row(f"{name}: CPU of record --walker copy, perf -g", by_copy.own_cpu_s, theirs.own_cpu_s,
              "s", at_most=1 if name == "compiler" else None)
    yield Row(f"{name}: CPU of a call graph, perf -g", our_report.cpu_s,
              typical(lambda: measure([*PERF_REPORT, data])).cpu_s, "s", at_most=1 / 3)


def wholeness_rows(who: str, program: list[str], log: Path) -> Iterator[Row]:
    measure([*program, "record", *RATE, "-o", log, "--", *compiler()])
    summary = info(log)
    yield Row(f"compiler: whole stacks, {who}", summary["whole_stacks"], unit="%", at_least=99)
    yield Row(f"compiler: lost samples, {who}",
              100 * summary["lost"] / (summary["samples"] + summary["lost"]), unit="%", at_most=0.1)


def start_up_row(who: str, prefix: list[str], program: str, folder: Path, bound: float) -> Row:
    """At 2 kHz most runs have a sample in the kernel, whose functions must then be named."""
    ours, theirs = (
        typical(lambda: measure([*prefix, tool, "record", *RATE, "-o", folder / who, "true"]), 15)
        for tool in (program, "perf"))
    return Row(f"wall time of recording true, {who}", ours.wall_s, theirs.wall_s, "s",
               at_most=bound)


def rows(folder: Path) -> Iterator[Row]:
    os.chmod(folder, 0o777)
    copy = shutil.copy(PMCPROF, folder)
    yield from wholeness_rows("root", [copy], folder / "root.pmc")
    yield from wholeness_rows("unprivileged", [*AS_NOBODY, copy], folder / "user.pmc")
    yield from wholeness_rows("64 KiB to lock", ["prlimit", "--memlock=65536", *AS_NOBODY, copy],
                              folder / "user.pmc")
    yield start_up_row("root", [], copy, folder, 1 / 50)
    yield start_up_row("unprivileged", AS_NOBODY, copy, folder, 1 / 3)
    for name, command in ("compiler", compiler()), ("python", python()), ("xz", threaded()):
        yield from workload_rows(name, command, folder)
