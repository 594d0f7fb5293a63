"""`pmcprof record` on each kind of target that is a process of ours."""

import json
import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from harness import (AS_NOBODY, PMCPROF, ROOT, Steal, flat, flat_rows, folded, info, needs_root,
                     pmcprof, record, recording, run, running, scratch, shares_a_cpu, shares_log,
                     wait_until, workload)

PARANOID = int(Path("/proc/sys/kernel/perf_event_paranoid").read_text())
needs_paranoid_2 = pytest.mark.skipif(PARANOID != 2, reason="needs kernel.perf_event_paranoid 2")
CLOCK = ("-e", "cpu-clock", "-F", 2000)


def check_shares(log):
    rows = flat(log)
    for name, share in {"heavy": 60, "medium": 30, "light": 10, "outer": 90, "main": 100}.items():
        assert rows[name]["total"] == pytest.approx(share, abs=4), name


def as_nobody(*limits):
    """A command that runs a copy of pmcprof unprivileged, and a log that it may write."""
    folder = scratch() / "nobody"
    folder.mkdir(exist_ok=True)
    folder.chmod(0o777)
    return ["prlimit", *limits, *AS_NOBODY, shutil.copy(PMCPROF, folder)], folder / "log"


def test_command_gives_the_known_shares_with_whole_stacks():
    check_shares(shares_log())
    summary = info(shares_log())
    assert summary["complete"] and summary["lost"] == 0 and summary["whole_stacks"] > 99
    assert summary["samples"] == pytest.approx(2000, rel=0.15)


@shares_a_cpu
def test_default_event_is_cycles_or_one_line_says_why_not(tmp_path):
    result = pmcprof("record", "--", workload("shares.c"), 100, cwd=tmp_path)
    (event,) = info(tmp_path / "profile.pmc")["events"]
    assert event["name"] in ("cycles", "cpu-clock")
    assert result.stderr.count("sampling cpu-clock") == (event["name"] == "cpu-clock")
    assert f"{event['samples']} samples, 0 lost" in result.stderr and "% whole" in result.stderr


def test_named_event_is_never_swapped(tmp_path):
    result = pmcprof("record", "-e", "cycles", "--", "touch", "ran", cwd=tmp_path, status=None)
    if result.returncode == 0:
        assert [event["name"] for event in info(tmp_path / "profile.pmc")["events"]] == ["cycles"]
    else:
        assert result.returncode == 1 and "cycles" in result.stderr
        assert not list(tmp_path.iterdir())


@shares_a_cpu
def test_period_is_exact_and_events_are_kept_apart(tmp_path):
    script = "bytearray(64 << 20).replace(b'\\0', b'1')"
    pmcprof("record", "-e", "page-faults", "-e", "minor-faults/period=50/", "-c", 100, "-o",
            tmp_path / "log", "--", "/usr/bin/python3", "-c", script)
    faults, minor = (event["samples"] for event in info(tmp_path / "log")["events"])
    assert faults > 5 and minor == pytest.approx(2 * faults, abs=6)


@shares_a_cpu
def test_group_is_read_with_its_leader_in_children_too(tmp_path):
    steal = Steal()
    pmcprof("record", "-e", "{cpu-clock,task-clock}", "-o", tmp_path / "log", "--", "sh", "-c",
            '"$0" 500; true', workload("shares.c"))
    assert flat(tmp_path / "log", "--event", "task-clock")["heavy"]["total"] == pytest.approx(
        60, abs=6 + steal.points(500))


@pytest.mark.parametrize("script, status", [("exit 7", 7), ("kill -9 $$", 137)])
def test_status_is_the_commands(tmp_path, script, status):
    record(tmp_path / "log", "sh", "-c", script, status=status)
    assert info(tmp_path / "log")["complete"]


def test_missing_command_leaves_the_old_log_alone(tmp_path):
    (tmp_path / "log").write_text("precious")
    result = pmcprof("record", "-o", tmp_path / "log", "--", "no-such-program", status=127)
    assert "no-such-program" in result.stderr and (tmp_path / "log").read_text() == "precious"


def test_log_is_private_and_the_old_one_is_kept(tmp_path):
    (tmp_path / "log").write_text("earlier")
    assert record(tmp_path / "log", "true").stat().st_mode & 0o777 == 0o600
    assert (tmp_path / "log.old").read_text() == "earlier"


def test_log_on_stdout_is_not_mixed_with_the_commands_output():
    result = pmcprof("record", *CLOCK, "-o", "-", "--", "echo", "hello", text=False)
    assert b"hello" in result.stderr
    assert json.loads(pmcprof("info", "-", "--json", input=result.stdout, text=False).stdout)[
        "complete"]


@pytest.mark.parametrize("arguments, words", [
    ((), "command"),
    (("-F", "10", "-c", "10", "true"), "-F and -c"),
    (("-F", "fast", "true"), "not a whole number"),
    (("--unwind", "dwarf", "true"), "auto, fp, none"),
    (("--stack-size", "1M", "true"), "64K"),
    (("--frequenc", "9", "true"), "unknown flag"),
])
def test_wrong_usage_is_explained(tmp_path, arguments, words):
    assert words in pmcprof("record", *arguments, status=2, cwd=tmp_path).stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
@shares_a_cpu
def test_signal_ends_the_log_cleanly_and_spares_the_process(tmp_path, number):
    with running(workload("shares.c"), 60000) as target:
        with recording(tmp_path / "log", "-p", target.pid) as recorder:
            recorder.send_signal(number)
            assert recorder.wait(30) == 0
        assert target.poll() is None
    assert info(tmp_path / "log")["complete"] and info(tmp_path / "log")["whole_stacks"] > 99


def test_threads_born_around_the_attach_are_sampled_once(tmp_path):
    with running(workload("crowd.c"), "churn", stdout=subprocess.DEVNULL) as target:
        pmcprof("record", *CLOCK, "-p", target.pid, "-d", 1.5, "-o", tmp_path / "log")
    counts = sorted(row["samples"] for row in flat_rows(tmp_path / "log", "--by", "thread")
                    if "born" in row["name"])
    # 20 ms at 2 kHz.
    assert len(counts) >= 3 and counts[len(counts) // 2] > 30 and counts[-1] < 64


@shares_a_cpu
def test_only_the_chosen_thread_is_sampled(tmp_path):
    with running(workload("crowd.c"), "pair", stdout=subprocess.PIPE) as target:
        tid = int(target.stdout.readline())
        name = Path(f"/proc/{tid}/comm").read_text().strip()
        pmcprof("record", *CLOCK, "-t", tid, "-d", "300ms", "-o", tmp_path / "log")
    assert {stack[0] for stack in folded(tmp_path / "log")} == {name}
    assert flat(tmp_path / "log")["work"]["total"] > 95


@shares_a_cpu
def test_process_whose_main_thread_has_exited_is_resolved(tmp_path):
    with running(workload("crowd.c"), "orphan", stdout=subprocess.PIPE) as target:
        wait_until(lambda: not Path(f"/proc/{target.pid}/maps").read_text(), "main thread's end")
        pmcprof("record", *CLOCK, "-p", target.pid, "-d", 0.3, "-o", tmp_path / "log")
    assert flat(tmp_path / "log")["work"]["total"] > 95


@needs_root
@shares_a_cpu
def test_kernel_frames_sit_on_top_of_user_frames(tmp_path):
    log = record(tmp_path / "log", "dd", "if=/dev/zero", "of=/dev/null", "bs=1M", "count=4000")
    stacks = folded(log, "--no-inline")
    stack = max(stacks, key=stacks.get)
    libc = max(i for i, name in enumerate(stack) if name in ("read", "__read", "__libc_read"))
    assert "__libc_start_main" in stack[:libc] and "vfs_read" in stack[libc:]


@needs_root
@needs_paranoid_2
@pytest.mark.parametrize("locked_bytes", [8 << 20, 65536, 0])
@shares_a_cpu
def test_unprivileged_user_gets_whole_stacks(locked_bytes):
    command, log = as_nobody(f"--memlock={locked_bytes}")
    result = run(*command, "record", "-F", 1000, "-o", log, "--", workload("shares.c"), 600)
    assert "user space only" in result.stderr
    check_shares(log)
    assert info(log)["whole_stacks"] > 99


@needs_root
@needs_paranoid_2
def test_off_cpu_names_the_privilege_that_it_lacks():
    command, log = as_nobody()
    assert "CAP_PERFMON" in run(*command, "record", "--off-cpu", "-o", log, "true", status=1).stderr


def weight_under(log, event, function):
    text = pmcprof("report", log, "--event", event, "--format", "folded").stdout
    return sum(int(line.rsplit(" ", 1)[1]) for line in text.splitlines() if f";{function}" in line)


@needs_root
@shares_a_cpu
def test_wall_time_is_work_plus_sleep(tmp_path):
    steal = Steal()
    result = pmcprof("record", "--off-cpu", "-o", tmp_path / "log", "--", workload("waits.c"), 25)
    slept_ms = float(result.stdout.split()[1])
    assert slept_ms >= 750
    sleeping_ns = weight_under(tmp_path / "log", "wall", "sleeping")
    assert sleeping_ns / 1e6 == pytest.approx(slept_ms, abs=0.1 * slept_ms + steal.ms())
    # On a busy machine the work also waits for a CPU.
    working_ns = {event: weight_under(tmp_path / "log", event, "working")
                  for event in ("cpu-clock", "off-cpu", "run-queue", "wall")}
    assert working_ns["cpu-clock"] / 1e6 == pytest.approx(250, rel=0.2)
    assert 2 * working_ns["wall"] == sum(working_ns.values())


@needs_root
@pytest.mark.parametrize("build", [(), ("-O0", "-fno-omit-frame-pointer")])
def test_wait_that_spans_the_recording_counts(tmp_path, build):
    with running(workload("waits.c", *build), 9999, stdout=subprocess.PIPE) as target:
        target.stdout.readline()
        wait_until(lambda: any("pause" in (task / "wchan").read_text() for task in
                               Path(f"/proc/{target.pid}/task").iterdir()), "the thread to block")
        steal = Steal()
        pmcprof("record", "--off-cpu", "-p", target.pid, "-d", 0.7, "-o", tmp_path / "log")
    assert weight_under(tmp_path / "log", "off-cpu", "stuck_thread;stuck;") == pytest.approx(
        info(tmp_path / "log")["duration_ns"], rel=0.02 + steal.ms() / 700)


@shares_a_cpu
def test_log_still_reads_after_its_program_is_deleted(tmp_path):
    program = shutil.copy(workload("shares.c"), tmp_path)
    log = record(tmp_path / "log", program, 500)
    os.unlink(program)
    check_shares(log)


@shares_a_cpu
def test_program_rewritten_in_place_gets_each_builds_own_names(tmp_path):
    builds = [workload("shares.c", "-Wl,--build-id=none", f"-Dheavy={name}", optimisation)
              for name, optimisation in (("first_heavy", "-O2"), ("later_heavy", "-O1"))]
    script = 'cat "$1" > p; chmod +x p; ./p 300; sleep 0.3; cat "$2" > p; ./p 600'
    rows = flat(record(tmp_path / "log", "sh", "-c", script, "sh", *builds, cwd=tmp_path))
    assert rows["first_heavy"]["total"] == pytest.approx(20, abs=5)
    assert rows["later_heavy"]["total"] == pytest.approx(40, abs=5)


def test_log_of_format_version_1_reads_whole(tmp_path):
    log = ROOT / "tests" / "log" / "version-1.pmc"
    summary = info(log)
    assert summary["complete"] and summary["arch"] == "x86_64"
    assert pmcprof("report", log, "--format", "folded", "--sysroot", tmp_path).stdout == (
        log.with_suffix(".folded").read_text())


@pytest.mark.parametrize("flags", [(), ("--no-command-lines",)])
def test_arguments_reach_the_log_unless_they_are_left_out(tmp_path, flags):
    log = record(tmp_path / "log", workload("shares.c"), 200, "--password=hunter2", flags=flags)
    texts = [pmcprof(*words, log, "--json").stdout for words in (["info"],
                                                                 ["report", "--by", "process"])]
    assert [("hunter2" in text) for text in texts] == [not flags] * 2
