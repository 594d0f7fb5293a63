"""The recorder left running: an hour of a busy server's short processes, in a few minutes."""

import os
import subprocess
import time
from pathlib import Path
from typing import Iterator

from benchlib import PMCPROF, Row, build_workload, resident_mib

PROCESSES_AN_HOUR = int(os.environ.get("CHURN_PROCESSES", 180_000))  # fifty a second
STEPS = 100
# The hour passes about twenty times as fast, and so do its segments of two minutes.
FLAGS = ["-q", "-e", "cpu-clock", "-F", "10000", "--segment", "6s"]
# The recorder keeps what belongs to a process for up to this long after its end.
SETTLE_S = 1.5


def rows(folder: Path) -> Iterator[Row]:
    command = [build_workload(folder, "churn.c"), str(PROCESSES_AN_HOUR // STEPS), str(folder)]
    memory: list[float] = []
    descriptors: list[float] = []
    with subprocess.Popen([PMCPROF, "record", *FLAGS, "-o", folder / "log", "--", *command],
                          bufsize=0, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as recorder:
        assert recorder.stdin and recorder.stdout
        for steps in STEPS // 10, STEPS - STEPS // 10:
            for _ in range(steps):
                recorder.stdin.write(b"\n")
                assert recorder.stdout.readline() == b"done\n"
            time.sleep(SETTLE_S)
            memory.append(resident_mib(recorder.pid))
            descriptors.append(len(os.listdir(f"/proc/{recorder.pid}/fd")))
    for what, (early, late), unit in ("memory", memory, "MiB"), ("descriptors", descriptors, ""):
        yield Row(f"{what} after {PROCESSES_AN_HOUR:,} processes, and after a tenth", late, early,
                  unit, at_most=1.1)
