"""What the recorder knows of threads and processes: their time, command lines, starts and ends."""

import contextlib
import os
import shutil
from pathlib import Path

import pytest

from harness import needs_root, pmcprof, recording, running, wait_until, workload


def milliseconds_under(log, event, function):
    text = pmcprof("report", log, "--event", event, "--format", "folded").stdout
    return sum(int(line.rsplit(" ", 1)[1]) for line in text.splitlines()
               if f";{function}" in line) / 1e6


@needs_root
def test_wall_time_adds_up_when_threads_compete_for_a_cpu(tmp_path):
    log = tmp_path / "log"
    elapsed_ms = float(pmcprof("record", "--off-cpu", "-o", log, "--", workload("contended.c"), 6,
                               800).stdout)
    assert milliseconds_under(log, "wall", "contend") == pytest.approx(elapsed_ms, rel=0.02)
    assert milliseconds_under(log, "run-queue", "contend") > 0.8 * elapsed_ms
    assert milliseconds_under(log, "off-cpu", "contend") < 0.02 * elapsed_ms


def open_files(pid):
    found = set()
    for link in Path(f"/proc/{pid}/fd").iterdir():
        with contextlib.suppress(OSError):
            found.add(os.readlink(link))
    return found


def test_file_is_let_go_when_its_last_process_ends(tmp_path):
    program = shutil.copy(workload("shares.c"), tmp_path)
    with running(program, 60000) as target, running("sleep", 60) as other, \
            recording(tmp_path / "log", "-p", f"{target.pid},{other.pid}") as recorder:
        assert program in open_files(recorder.pid)
        target.kill()
        wait_until(lambda: program not in open_files(recorder.pid), "the file to be closed")
        assert recorder.poll() is None
