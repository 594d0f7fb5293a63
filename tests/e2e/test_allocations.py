"""Fails each allocation of a command in turn. It must say so, or give its usual result.

tests/support/failing_allocations.c does the failing. A sanitized run is slower and takes every
fifth allocation; ALLOCATION_STEP=1 takes all.
"""

import collections
import itertools
import os
import re
import shutil
import subprocess

import pytest

from harness import BUILD, IS_SANITIZED, pmcprof, record, run, scratch, workload

STEP = int(os.environ.get("ALLOCATION_STEP", 5 if IS_SANITIZED else 1))
SAMPLE = "-e cpu-clock:u -F 10000"

# LOG is a recording, WORK a short command, PID a sleeping process, and `out` a file to write.
ANALYSES = [
    "report LOG",
    "report LOG --format callgraph --focus outer --hide medium",
    "report LOG --json --by line",
    "report LOG --format folded",
    "info LOG --json",
    "diff LOG LOG",
    "annotate LOG --function heavy",
    *(f"export LOG --to {name} -o out"
      for name in ("pprof", "firefox", "callgrind", "jsonl", "flamegraph")),
    "list software",
]
# Their output differs from run to run, so only the status and the messages are judged.
MEASUREMENTS = [
    "stat --json -e faults,task-clock --per thread -- WORK",
    "stat -e faults --tree -p PID -- true",
    f"record {SAMPLE} -o out -- WORK",
    "backtrace -n 1 -p PID",
    "top --batch --speed max LOG",
    "sysroot LOG -o out",
    "pmcstat -p page-faults WORK",
    "pmcstat -R LOG -G out",
]
# DYNAMIC is a short command that calls malloc, and HEAP its recording.
EXTENDED = [
    "record --heap -o out -- DYNAMIC",
    "report HEAP -e heap-live --by time",
    "export LOG --to llvm -o out",
    "export LOG --to bolt -o out",
]


@pytest.fixture(scope="module")
def words():
    # Static programs spare each run the reading of libc's debug information.
    program = workload("shares.c", "-static")
    dynamic, heap = [workload("heap.c", "-O1"), "relatives"], scratch() / "allocations-heap.pmc"
    pmcprof("record", "--heap", "-o", heap, "--", *dynamic)
    with subprocess.Popen([workload("faults.c", "-static"), "crowd", "1"], stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE) as sleeper:
        assert sleeper.stdout.readline()
        yield {"LOG": [record(scratch() / "allocations.pmc", program, 10)],
               "WORK": [workload("loop.c", "-static"), 2_000_000], "PID": [sleeper.pid],
               "DYNAMIC": dynamic, "HEAP": [heap]}
        sleeper.kill()


def attempt(command, number, folder):
    """The result of one run, with the file `out`, and the address of the call that failed."""
    out, place = folder / "out", folder / "place"
    place.unlink(missing_ok=True)
    shutil.rmtree(out) if out.is_dir() else out.unlink(missing_ok=True)
    result = run(*command, status=None, cwd=folder, timeout=60, text=False, env={
        **os.environ, "FAIL_ALLOCATION": str(number), "FAIL_ALLOCATION_LOG": str(place)})
    result.stderr = result.stderr.decode(errors="replace")
    result.output = result.stdout, out.is_file() and out.read_bytes()
    return result, place.exists() and place.read_text().strip()


def fault_of(result, usual, is_repeatable):
    if result.returncode not in (0, 1) or "Sanitizer" in result.stderr:
        return f"status {result.returncode}"
    if re.search("memory", result.stderr, re.I):
        return None
    if result.returncode:
        return f"a wrong cause: {result.stderr.strip()[:200]}"
    return "another result, in silence" if is_repeatable and result.output != usual.output else None


@pytest.mark.parametrize("line", ANALYSES + MEASUREMENTS + [
    pytest.param(line, marks=pytest.mark.extended) for line in EXTENDED])
def test_a_failed_allocation_is_reported_or_harmless(line, words, tmp_path):
    name = "pmcstat" if line.startswith("pmcstat") else "pmcprof"
    program = BUILD / "tests" / f"failing-{name}"
    if "--heap" in line:  # the library is sought beside the program
        program = shutil.copy(program, tmp_path)
        shutil.copy(BUILD / "libpmcprof-heap.so", tmp_path)
    command = [program, *itertools.chain.from_iterable(
        words.get(word, [word]) for word in line.removeprefix("pmcstat").split())]
    usual, _ = attempt(command, 0, tmp_path)
    assert usual.returncode == 0, usual.stderr
    faults, refusals = collections.defaultdict(list), 0
    for number in itertools.count(1, STEP):
        result, address = attempt(command, number, tmp_path)
        if not address:
            break
        refusals += result.returncode == 1
        if fault := fault_of(result, usual, line in ANALYSES):
            place = run("addr2line", "-pfse", program, address).stdout.strip()
            faults[f"{fault}, at {place}"].append(number)
    assert refusals, "no allocation was made to fail"
    assert not faults, "\n".join(f"FAIL_ALLOCATION={numbers}: {fault}"
                                 for fault, numbers in faults.items())
