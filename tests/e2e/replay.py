"""Records a simulated machine whose CPUs are all busy; tests/machines/replay/rings.c says how."""

import functools
import os
import subprocess
import tempfile
import types
from pathlib import Path

from harness import PMCPROF, run, scratch
from machines import FOLDER, Machine


@functools.cache
def library():
    path = scratch() / "replay.so"
    # glibc 2.36 declares the argument of poll as write-only, which upsets -Wall.
    run("gcc", "-O2", "-g", "-Werror", "-D_GNU_SOURCE", "-U_FORTIFY_SOURCE", "-shared",
        "-fPIC", "-fvisibility=hidden", "-pthread", FOLDER / "replay" / "rings.c", "-ldl",
        "-o", path)
    return path


def thread_seconds(pid):
    """The CPU time of the threads of each name."""
    seconds = {}
    for task in Path(f"/proc/{pid}/task").iterdir():
        name = (task / "comm").read_text().strip()
        run_ns = int((task / "schedstat").read_text().split()[0])
        seconds[name] = seconds.get(name, 0) + run_ns / 1e9
    return seconds


def replay(log, command, *flags, cpus=192, kept=500, hz=999, burst=1, ticks=1000, threads=None):
    """The command works for more than `kept` samples, prints a line and waits for its stdin to
    end. The result's `seconds` are each thread's CPU time since that line."""
    machine = Machine("guest", cpus=cpus)
    result = Path(tempfile.mkdtemp(dir=scratch())) / "result"
    os.mkfifo(result)
    machine.environment["LD_PRELOAD"] = f"{library()} {machine.environment['LD_PRELOAD']}"
    machine.environment["REPLAY"] = f"{kept} {hz} {burst} {ticks} {result}"
    if threads:
        machine.environment["PMCPROF_UNWIND_THREADS"] = threads
    words = machine.command(PMCPROF, "record", "-q", "-e", "cpu-clock", "-F", 999, *flags,
                            "-o", log, "--", *command)
    with subprocess.Popen(list(map(str, words)), stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE) as recorder:
        assert recorder.stdout.readline()
        before = thread_seconds(recorder.pid)
        written, overflowed, wall_s = result.read_text().split()
        after = thread_seconds(recorder.pid)
    assert recorder.returncode == 0
    return types.SimpleNamespace(
        written=int(written), overflowed=int(overflowed), wall_s=float(wall_s),
        seconds={name: after[name] - before.get(name, 0) for name in after if name != "replay"})
