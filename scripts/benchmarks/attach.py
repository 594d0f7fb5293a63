"""stat -p on chains of short threads, under load: every attach must be exact, or say how far off.

ATTACHES sets their number, 1,000 by default.
"""

import contextlib
import itertools
import json
import os
import re
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Iterator

from benchlib import PMCPROF, Row, build_workload

CHAINS = 8
FAULTS = 2000  # that each chain takes at its end
PAUSES_US = (0, 50, 300, 2000)
SPLITS: tuple[list[str], ...] = ([], [], ["--per", "cpu"])


@dataclass
class Attach:
    missed_chains: int  # below 0: counted twice
    warned_threads: int
    coverage: float
    seconds: float


def attach(program: str, pause_us: int, flags: list[str]) -> Attach:
    pipe = subprocess.PIPE
    with subprocess.Popen([program, str(CHAINS), str(pause_us)], stdin=pipe, stdout=pipe) as target:
        assert target.stdin and target.stdout and target.stdout.readline()
        start = time.perf_counter()
        # The command starts when counting has.
        with subprocess.Popen([PMCPROF, "stat", "--json", "-e", "page-faults", *flags,
                               "-p", str(target.pid), "--", "sh", "-c", "echo begun; exec cat"],
                              stdin=pipe, stdout=pipe, stderr=pipe, text=True) as stat:
            assert stat.stdout and stat.stderr
            messages = "".join(itertools.takewhile(lambda line: line != "begun\n", stat.stderr))
            seconds = time.perf_counter() - start
            target.stdin.close()
            counters = json.loads(stat.stdout.read())["counters"]
    faults = sum(counter["value"] for counter in counters)
    return Attach(CHAINS - round(faults / FAULTS),
                  sum(map(int, re.findall(r"(\d+) of \d+ threads", messages))),
                  min(counter["coverage"] for counter in counters), seconds)


def rows(folder: Path) -> Iterator[Row]:
    program = build_workload(folder, "thread_chains.c")
    count = int(os.environ.get("ATTACHES", 1000))
    with contextlib.ExitStack() as stack:
        for _ in range(2 * len(os.sched_getaffinity(0))):
            load = stack.enter_context(subprocess.Popen(["sh", "-c", "while :; do :; done"]))
            stack.callback(load.kill)
        attaches = [attach(program, pause_us, flags) for _, pause_us, flags
                    in zip(range(count), itertools.cycle(PAUSES_US), itertools.cycle(SPLITS))]
    wrong = [one for one in attaches if one.missed_chains]
    yield Row(f"of {count} loaded attaches: exact", count - len(wrong))
    yield Row("with a warning", sum(one.warned_threads > 0 for one in attaches))
    yield Row("that counted a chain twice", sum(one.missed_chains < 0 for one in wrong), at_most=0)
    yield Row("that missed more chains than they warned of",
              sum(one.missed_chains > one.warned_threads for one in wrong), at_most=0)
    yield Row("that missed a chain at coverage 100",
              sum(one.coverage == 100 for one in wrong), at_most=0)
    times_ms = sorted(1e3 * one.seconds for one in attaches)
    yield Row("time to attach, median", times_ms[count // 2], unit="ms")
    yield Row("time to attach, longest", times_ms[-1], unit="ms")
