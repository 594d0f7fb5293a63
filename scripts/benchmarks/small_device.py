"""The static recorder on an arm64 guest of 64 MB and 250 MIPS, attached to a busy process.

The guest's time is its count of instructions, so the figures do not depend on this machine.
"""

import json
from pathlib import Path
from typing import Iterator

from benchlib import Row, info
from benchmarks.many_cpus import test_module

SECONDS = 4
STEPS = {
    "idle": "stall_meter 1 sleep 100",
    "record": f"stall_meter {SECONDS} pmcprof record -p PID -o record.pmc",
    "pmcstat": f"stall_meter {SECONDS} pmcstat -S cycles -O pmcstat.pmc",
}


def rows(folder: Path) -> Iterator[Row]:
    guest = test_module("guest")
    for arch in ("arm64", "armhf"):
        yield Row(f"size of the {arch} recorder", guest.static_recorder(arch).stat().st_size / 1e6,
                  unit="MB", at_most=2)
    meter = guest.cross_workload("stall_meter.c")
    results = guest.boot(STEPS, {"bin/stall_meter": meter}, **guest.SMALL_DEVICE)
    idle, record, pmcstat = (json.loads(results.stdout(step)) for step in STEPS)
    log = info(results.file("record", "record.pmc"))
    yield Row("record -p: longest stall of the target while attaching", record["attach_stall_ms"],
              unit="ms", at_most=10)
    yield Row("record -p: longest stall afterwards", record["later_stall_ms"], unit="ms",
              at_most=10)
    yield Row("record -p: CPU to attach, and for the first 2 s", record["attach_cpu_ms"], unit="ms")
    yield Row("record -p: CPU of the recorder", record["cpu_percent"], unit="%", at_most=2)
    yield Row("record -p: time taken from the target, with the kernel's part",
              record["stalled_percent"] - idle["stalled_percent"], unit="%", at_most=2)
    yield Row("record -p: peak memory, with the rings", record["peak_bytes"] / 1e6, unit="MB",
              at_most=6)
    yield Row("record -p: samples a second", log["samples"] / (log["duration_ns"] / 1e9))
    yield Row("record -p: whole stacks", log["whole_stacks"], unit="%", at_least=99)
    yield Row("record -p: lost", log["lost"], at_most=0)
    log = info(results.file("pmcstat", "pmcstat.pmc"))
    yield Row("pmcstat -S cycles: time taken from a busy process",
              pmcstat["stalled_percent"] - idle["stalled_percent"], unit="%", at_most=5)
    yield Row("pmcstat -S cycles: longest stall",
              max(pmcstat["attach_stall_ms"], pmcstat["later_stall_ms"]), unit="ms")
    yield Row("pmcstat -S cycles: peak memory", pmcstat["peak_bytes"] / 1e6, unit="MB")
    yield Row("pmcstat -S cycles: lost", log["lost"], at_most=0)
