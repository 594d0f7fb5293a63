"""Walking stacks in the kernel, beside perf and beside the copy."""

import contextlib
import statistics
import subprocess
from pathlib import Path
from typing import Iterator

from benchlib import (PMCPROF, Row, build_workload, compiler, info, measure, perf_samples, python,
                      typical)

CLOCK = ["-e", "cpu-clock"]
RATE = [*CLOCK, "-F", "2000"]
TURNS = 40


def compiler_rows(folder: Path) -> Iterator[Row]:
    log = folder / "log"
    ours = typical(lambda: measure([PMCPROF, "record", *RATE, "-o", log, "--", *compiler()]))
    theirs = typical(lambda: measure(["perf", "record", "-g", *RATE, "-o", folder / "data", "--",
                                      *compiler()]))
    summary = info(log)
    yield Row("compiler: CPU of record, perf -g", ours.own_cpu_s, theirs.own_cpu_s, "s",
              at_most=1 / 2)
    yield Row("compiler: whole stacks", summary["whole_stacks"], unit="%", at_least=99.9)
    yield Row("compiler: samples that fall back to a copy",
              100 - 100 * summary["walked_in_kernel"] / summary["samples"], unit="%", at_most=5)


def further_sample_row(folder: Path) -> Row:
    """The difference between a short run and a long one leaves out all that is done only once."""
    out = folder / "out"

    def cost_us(recorder: list[str]) -> float:
        points = []
        for seconds in (2, 8):
            cost = typical(lambda: measure([*recorder, *RATE, "-o", out, "--", *python(seconds)]))
            samples = perf_samples(out) if recorder[0] == "perf" else info(out)["samples"]
            points.append((cost.own_cpu_s, samples))
        return float(1e6 * (points[1][0] - points[0][0]) / (points[1][1] - points[0][1]))

    return Row("python: CPU for each further sample, perf dwarf", cost_us([PMCPROF, "record"]),
               cost_us(["perf", "record", "--call-graph", "dwarf"]), "us", at_most=1 / 5)


def interruptions_us(folder: Path, recorders: dict[str, tuple[list[str], str]]) -> dict[str, float]:
    """How much longer than under the first recorder the workload finds its interruptions.

    All of them take short turns, so that a drifting machine slows each alike.
    """
    def turn_us(worker: "subprocess.Popen[bytes]") -> float:
        assert worker.stdin and worker.stdout
        worker.stdin.write(b"\n")
        return float(worker.stdout.readline()) / 1000

    with contextlib.ExitStack() as stack:
        workers = [stack.enter_context(subprocess.Popen(
            [*recorder, "-q", *CLOCK, "-F", "10000", "-o", str(folder / f"out{number}"), "--",
             program], bufsize=0, stdin=subprocess.PIPE, stdout=subprocess.PIPE))
            for number, (recorder, program) in enumerate(recorders.values())]
        rounds = [[turn_us(worker) for worker in workers] for _ in range(TURNS)]
    return {name: statistics.median(times[number] - (times[0] if number else 0) for times in rounds)
            for number, name in enumerate(recorders)}


def interruption_rows(folder: Path) -> Iterator[Row]:
    """perf -g and --unwind fp need a workload with frame pointers, and the others do not."""
    (folder / "fp").mkdir()
    plain = build_workload(folder, "interruptions.c", "-fomit-frame-pointer")
    chained = build_workload(folder / "fp", "interruptions.c", "-fno-omit-frame-pointer")
    us = interruptions_us(folder, {
        "bare": ([PMCPROF, "record", "--unwind", "none"], plain),
        "kernel": ([PMCPROF, "record", "--walker", "kernel"], plain),
        "kernel fp": ([PMCPROF, "record", "--walker", "kernel"], chained),
        "copy": ([PMCPROF, "record", "--walker", "copy"], plain),
        "fp": ([PMCPROF, "record", "--unwind", "fp"], chained),
        "perf -g": (["perf", "record", "-g"], chained),
        "perf dwarf": (["perf", "record", "--call-graph", "dwarf"], plain),
    })
    yield Row("interruption by the bare timer", us["bare"], unit="us")
    for name, what in ("kernel", "--walker kernel"), ("kernel fp", "the same with frame pointers"):
        yield Row(f"above that, 30 frames: {what}", us[name], unit="us", at_most=3)
        yield Row(f"above that, 30 frames: {what}, perf -g", us[name], us["perf -g"], "us",
                  at_most=1.5)
    yield Row("above that, 30 frames: --walker copy, perf dwarf", us["copy"], us["perf dwarf"],
              "us")
    yield Row("above that, 30 frames: --unwind fp, perf -g", us["fp"], us["perf -g"], "us")
    yield Row("the whole interruption: --walker kernel, perf -g", us["bare"] + us["kernel"],
              us["bare"] + us["perf -g"], "us")


def deep_stack_row(folder: Path) -> Row:
    log = folder / "log"
    measure([PMCPROF, "record", *RATE, "-o", log, "--", build_workload(folder, "deep_stack.c"), 450,
             8000])
    lines = subprocess.check_output([PMCPROF, "report", log, "--no-inline", "--format", "folded",
                                     "--weight", "samples"], text=True).splitlines()
    in_leaves = right = 0
    for line in lines:
        stack, samples = line.rsplit(" ", 1)
        for name in ("first", "second"):
            in_leaves += int(samples) * (f";{name}_leaf" in stack)
            right += int(samples) * (f";main;{name}_caller{';descend' * 450};{name}_leaf" in stack)
    return Row("stacks of 450 KB with the right callers", 100 * right / in_leaves, unit="%",
               at_least=99)


def rows(folder: Path) -> Iterator[Row]:
    yield from interruption_rows(folder)
    yield deep_stack_row(folder)
    yield from compiler_rows(folder)
    yield further_sample_row(folder)
