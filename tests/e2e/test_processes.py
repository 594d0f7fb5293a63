"""What the recorder knows of threads and processes: their time, command lines, starts and ends."""

import contextlib
import os
import shutil
from pathlib import Path

import pytest

from harness import (Steal, flat_rows, folded, info, needs_root, pmcprof, record, recording,
                     running, wait_until, workload)


def milliseconds_under(log, event, function):
    text = pmcprof("report", log, "--event", event, "--format", "folded").stdout
    return sum(int(line.rsplit(" ", 1)[1]) for line in text.splitlines()
               if f";{function}" in line) / 1e6


@needs_root
def test_wall_time_adds_up_when_threads_compete_for_a_cpu(tmp_path):
    log, steal = tmp_path / "log", Steal()
    elapsed_ms = float(pmcprof("record", "--off-cpu", "-o", log, "--", workload("contended.c"), 6,
                               800).stdout)
    assert milliseconds_under(log, "wall", "contend") == pytest.approx(
        elapsed_ms, abs=0.02 * elapsed_ms + steal.ms())
    assert milliseconds_under(log, "run-queue", "contend") > 0.8 * (elapsed_ms - steal.ms())
    assert milliseconds_under(log, "off-cpu", "contend") < 0.02 * elapsed_ms
    assert ("contended", "[not yet run]") in folded(log, "--event", "run-queue")


def command_lines(log):
    return {row.get("command_line") for row in flat_rows(log, "--by", "process")}


def test_each_process_has_its_own_command_line(tmp_path):
    program = workload("shares.c")
    script = '"$0" 150 first; exec "$0" 151 "and second"'
    log = record(tmp_path / "log", "sh", "-c", script, program)
    assert {f"{program} 150 first", f"{program} 151 and second"} <= command_lines(log)


def test_title_that_a_forked_child_sets_is_its_command_line(tmp_path):
    script = 'if (fork) { wait } else { $0 = "server: checkpointer"; 1 while times < 0.4 }'
    assert "server: checkpointer" in command_lines(record(tmp_path / "log", "perl", "-e", script))


def test_command_lines_can_be_left_out(tmp_path):
    log = record(tmp_path / "log", "sh", "-c", '"$0" 100 "$((6 * 7))x"', workload("shares.c"),
                 flags=["--no-command-lines"])
    assert info(log)["samples"] and not any(command_lines(log))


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
