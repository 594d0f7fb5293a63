"""backtrace beside gdb and eu-stack, and calls beside bpftrace."""

import subprocess
from pathlib import Path
from typing import Iterator

from benchlib import PMCPROF, RUNS, Row, build_workload, measure, typical

CALLS = 30000
SHAPES = {
    "pushing_leaf": "a leaf that begins with a push",
    "plain_leaf": "a leaf that does not",
    "caller": "a caller of a leaf",
    "library_caller": "a caller of a library",
}


def backtrace_rows(folder: Path) -> Iterator[Row]:
    roles = ["left", "right", "poller", "writer", "spinner"] + ["sleeper"] * 94
    with subprocess.Popen([build_workload(folder, "stuck.c", "-g"), *roles], stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE) as target:
        assert target.stdout
        target.stdout.readline()

        def wall_ms(*command: object) -> float:
            return 1000 * typical(lambda: measure([*command, "-p", target.pid])).wall_s

        ours = wall_ms(PMCPROF, "backtrace", "-n", 1)
        gdb = wall_ms("gdb", "-nx", "-batch", "-iex", "set debuginfod enabled off",
                      "-ex", "thread apply all bt")
        yield Row("backtrace of 100 threads, beside gdb", ours, gdb, "ms", at_most=1 / 10)
        yield Row("backtrace of 100 threads, beside eu-stack -s -i", ours,
                  wall_ms("eu-stack", "-s", "-i"), "ms", at_most=1)
        yield Row("backtrace without lines or inlines, beside eu-stack",
                  wall_ms(PMCPROF, "backtrace", "-n", 1, "--format", "folded", "--no-inline"),
                  wall_ms("eu-stack"), "ms", at_most=1)


def cost_ns(folder: Path, command: list[str]) -> float:
    """The least time for a call, as the traced program measured it."""
    costs = []
    for _ in range(RUNS):
        measure(command, stdout=folder / "cost")
        costs += [float(line.split()[1]) for line in (folder / "cost").read_text().splitlines()
                  if line.startswith("cost ")]
    return min(costs)


def calls_rows(folder: Path) -> Iterator[Row]:
    program = build_workload(folder, "call_cost.c", "-g")
    for name, shape in SHAPES.items():
        command = [program, name, str(CALLS)]
        script = (f"uprobe:{program}:{name} {{ @calls = count(); @start[tid] = nsecs; }}"
                  f"uretprobe:{program}:{name} /@start[tid]/ "
                  "{ @time = sum(nsecs - @start[tid]); delete(@start[tid]); }")
        yield Row(f"calls: cost on {shape}, beside bpftrace",
                  cost_ns(folder, [PMCPROF, "calls", "-f", name, "--", *command]),
                  cost_ns(folder, ["bpftrace", "-e", script, "-c", " ".join(command)]),
                  "ns", at_most=1)


def rows(folder: Path) -> Iterator[Row]:
    yield from backtrace_rows(folder)
    yield from calls_rows(folder)
