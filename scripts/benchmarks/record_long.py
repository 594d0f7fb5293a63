"""The recorder over minutes, and at 10 kHz on every core. Takes about ten minutes."""

import os
import re
import subprocess
import time
from pathlib import Path
from typing import Iterator

from benchlib import (PMCPROF, Row, build_workload, compiler, info, measure, perf_samples, python,
                      resident_mib)

RATE = ["-e", "cpu-clock", "-F", "2000"]


def memory_rows(name: str, command: list[str], log: Path, spans_s: list[int]) -> Iterator[Row]:
    """Each span is ten times the one before it."""
    start = time.monotonic()
    peaks = dict.fromkeys(spans_s, 0.0)
    with subprocess.Popen([PMCPROF, "record", *RATE, "-q", "-d", str(spans_s[-1]), "-o", log, "--",
                           *command]) as recorder:
        while recorder.poll() is None:
            now = resident_mib(recorder.pid)
            for span_s in spans_s:
                if time.monotonic() < start + span_s:
                    peaks[span_s] = max(peaks[span_s], now)
            time.sleep(0.1)
    yield Row(f"{name}: recorder's memory over {spans_s[-1]} s", peaks[spans_s[-1]], unit="MiB",
              at_most=64)
    for short, long in zip(spans_s, spans_s[1:]):
        yield Row(f"{name}: over {long} s, beside that over the first {short} s", peaks[long],
                  peaks[short], "MiB", at_most=1.25)


def crowd_row(folder: Path) -> Row:
    log, data = folder / "log", folder / "perf.data"
    command = ["--", build_workload(folder, "crowd.c"), "threads", 2000, 10]
    measure([PMCPROF, "record", *RATE, "-o", log, *command])
    measure(["perf", "record", *RATE, "--call-graph", "dwarf", "-o", data, *command])
    return Row("2,000 busy threads: samples kept of about 40,000, perf dwarf", info(log)["samples"],
               perf_samples(data))


def rows(folder: Path) -> Iterator[Row]:
    log, data = folder / "log", folder / "perf.data"
    yield crowd_row(folder)
    yield from memory_rows("compiler", compiler(999), log, [4, 40, 400])
    yield from memory_rows("python", python(99), log, [4, 40])

    minute = ["sh", "-c", 'timeout 60 "$@"; true', "sh", *compiler(99)]
    ours = measure([PMCPROF, "record", *RATE, "-o", log, "--", *minute])
    theirs = measure(["perf", "record", *RATE, "--call-graph", "dwarf", "-o", data, "--", *minute])
    data.unlink()
    yield Row("compiler: CPU of record over a minute, perf dwarf", ours.own_cpu_s, theirs.own_cpu_s,
              "s", at_most=1)

    every_core = f'for core in $(seq {os.cpu_count()}); do "$@" & done; wait'
    summary = subprocess.run([PMCPROF, "record", "-e", "cpu-clock", "-F", "10000", "-o", str(log),
                              "--", "sh", "-c", every_core, "sh", *compiler()],
                             check=True, stderr=subprocess.PIPE, text=True).stderr
    found = re.search(r"([\d,]+) samples were lost within the kernel", summary)
    withheld = int(found.group(1).replace(",", "")) if found else 0
    yield Row("a compiler on every core at 10 kHz: samples", info(log)["samples"])
    yield Row("the same: lost in the rings or after", info(log)["lost"] - withheld, at_most=0)
    yield Row("the same: lost within the kernel, as for perf", withheld)
    yield Row("the same: whole stacks", info(log)["whole_stacks"], unit="%", at_least=99)
