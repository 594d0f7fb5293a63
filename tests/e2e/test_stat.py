"""stat and list, and the targets that every measuring command shares."""

import contextlib
import csv
import functools
import io
import json
import os
import pty
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from harness import (AS_NOBODY, LINUX, PMCPROF, Steal, needs, needs_root, pmcprof, run, running,
                     scratch, wait_until, workload)

PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
HAS_PMU = any(Path("/sys/bus/event_source/devices").glob("*/events/cpu[-_]cycles"))
PARANOIA = int(Path("/proc/sys/kernel/perf_event_paranoid").read_text())

needs_exit_reports = pytest.mark.skipif(
    (5, 13) <= LINUX < (6, 19),
    reason="this kernel may not report a thread's counts at its exit")


def intervals(text):
    return [json.loads(line)["counters"] for line in text.splitlines()]


def stat(*arguments, **options):
    counters, = intervals(pmcprof("stat", "--json", *arguments, **options).stdout)
    return counters


def by_thread(counters):
    return {counter["thread"]: counter["value"] for counter in counters}


def about(faults):
    """A thread takes a few faults beyond those of its pages."""
    return pytest.approx(faults + 40, abs=40)


def tell(process, answer=None):
    process.stdin.write("x")
    process.stdin.flush()
    assert answer is None or process.stdout.readline() == answer + "\n"


@contextlib.contextmanager
def waiting(*arguments):
    with running(workload("faults.c"), *arguments, **PIPES) as process:
        assert process.stdout.readline() == "ready\n"
        yield process


class Counters(list):
    pid = None


@contextlib.contextmanager
def counting(*arguments, prefix=()):
    """Counts faults during the block. The list that it yields then holds the counters."""
    counters = Counters()
    # The command only sets how long, and tells that counting has begun.
    with running(*prefix, PMCPROF, "stat", "--json", "-e", "page-faults", *arguments,
                 "--", "sh", "-c", "echo begun; cat", stderr=subprocess.PIPE, **PIPES) as process:
        assert process.stderr.readline() == "begun\n"
        counters.pid = process.pid
        yield counters
        output, errors = process.communicate(timeout=60)
        assert (process.returncode, errors) == (0, "")
        counters += sum(intervals(output), [])


def is_asleep(pid):
    return all(") S " in path.read_text() for path in Path(f"/proc/{pid}/task").glob("*/stat"))


@functools.cache
def public_pmcprof():
    return shutil.copy(PMCPROF, scratch())


@needs("perf")
def test_counts_agree_with_perf():
    ours, = stat("-e", "page-faults", "--", workload("faults.c"))
    peer = run("perf", "stat", "-x,", "-e", "page-faults", workload("faults.c")).stderr
    assert ours["value"] == pytest.approx(int(peer.split(",")[0]), rel=0.01)
    assert ours["coverage"] == 100


@needs_exit_reports
@pytest.mark.parametrize("flags", [(), ("-I", 100)])
def test_each_thread_and_child_of_a_command_has_its_own_count(flags):
    counters = stat("-e", "faults", "--per", "thread", *flags, "--", workload("faults.c"))
    threads = by_thread(counters)
    assert threads.pop("faults") < 200
    assert threads == {"small": about(1000), "large": about(3000), "child": about(2000)}


def test_each_of_many_short_processes_has_a_row():
    result = pmcprof("stat", "--json", "-e", "faults", "--per", "thread", "--",
                     "sh", "-c", "for i in $(seq 500); do /bin/true; done")
    names = [counter["thread"] for counter in intervals(result.stdout)[0]]
    assert (names.count("true"), result.stderr) == (500, "")


def test_per_cpu_counts_lie_where_the_command_ran():
    cpu = max(os.sched_getaffinity(0))
    counters = stat("-e", "faults", "--per", "cpu", "--", workload("faults.c"),
                    preexec_fn=lambda: os.sched_setaffinity(0, {cpu}))
    assert {counter["cpu"]: counter["value"] for counter in counters if counter["value"]} == {
        cpu: pytest.approx(6100, abs=100)}


@needs_exit_reports
def test_attaching_covers_threads_that_exist_exit_and_stay():
    with waiting("later") as target:
        with counting("-p", target.pid, "--per", "thread") as counters:
            tell(target)
            wait_until(lambda: "lasting" in run("sh", "-c", f"cat /proc/{target.pid}/task/*/comm",
                                                status=None).stdout, "the last thread")
            # The start of a living thread is not covered until it has counters of its own.
            wait_until(lambda: is_asleep(counters.pid), "stat to hear of it")
            tell(target, "done")
    threads = by_thread(counters)
    assert threads.pop("faults") < 100
    assert threads == {"early": about(1000), "brief": about(2000), "lasting": about(3000)}


@pytest.mark.parametrize("per", [(), ("--per", "thread")])
def test_threads_born_during_the_attach_are_counted_once(per):
    with waiting("births", 600) as target, \
            running(PMCPROF, "stat", "--json", "-I", "100ms", "-e", "faults,minor-faults", *per,
                    "-p", target.pid, stderr=subprocess.PIPE, **PIPES) as process:
        assert target.stdout.readline() == "born\n"
        wait_until(lambda: is_asleep(target.pid), "the last thread to settle")
        # The births take faults too, so skip to an interval that began after them.
        os.set_blocking(process.stdout.fileno(), False)
        process.stdout.buffer.read()
        os.set_blocking(process.stdout.fileno(), True)
        for _ in range(3):
            process.stdout.readline()
        tell(target, "done")
        process.terminate()
        later = sum(intervals(process.stdout.read()), [])
        assert process.stderr.read() == ""
    for event in ("faults", "minor-faults"):
        assert sum(row["value"] for row in later if row["event"] == event) == about(60000)


@pytest.mark.parametrize("per", [(), ("--per", "thread")])
def test_attaching_to_2000_threads_raises_the_descriptor_limit(per):
    with waiting("crowd", 2000) as target:
        with counting("-p", target.pid, *per, prefix=["prlimit", "--nofile=256:"]) as counters:
            tell(target, "done")
    assert len(counters) == (2001 if per else 1)
    assert sum(counter["value"] for counter in counters) == pytest.approx(200000, rel=0.02)


def test_the_descriptor_limit_is_explained():
    with waiting("crowd", 100) as target:
        result = run("prlimit", "--nofile=64", PMCPROF, "stat", "-p", target.pid, status=1)
    assert "limit of 64 open files" in result.stderr and "ulimit" in result.stderr


@pytest.mark.parametrize("pause_us", [0, 300])
@pytest.mark.parametrize("flags", [(), ("-e", "{task-clock,minor-faults}")])
def test_chains_of_short_threads_are_all_reached_or_the_gap_is_sized(pause_us, flags):
    with running(workload("thread_chains.c"), 8, pause_us, **PIPES) as target:
        assert target.stdout.readline()
        # The command ends the chains, and then waits for the process to exit.
        result = pmcprof("stat", "--json", "-e", "faults", *flags, "-p", target.pid, "--", "sh",
                         "-c", f"echo >/proc/{target.pid}/fd/0; exec sleep 100")
    faults = intervals(result.stdout)[0][0]
    warned = sum(map(int, re.findall(r"(\d+) of \d+ threads", result.stderr)))
    assert 8 - warned <= round(faults["value"] / 2000) <= 8
    assert (faults["coverage"] < 100) == ("up to" in result.stderr)


def test_an_attach_without_room_for_its_markers_says_what_it_may_miss():
    # A thread takes one descriptor, or at least three with its markers. What is left over is for
    # the chains, whose threads pile up by the dozen when they have to wait for a CPU to exit.
    with waiting("crowd", 300) as crowd, \
            running(workload("thread_chains.c"), 8, 0, **PIPES) as chains:
        assert chains.stdout.readline()
        ending = (f"echo >/proc/{chains.pid}/fd/0; "
                  f"until grep -q ') Z ' /proc/{chains.pid}/stat; do sleep 0.01; done")
        result = run("prlimit", "--nofile=900", PMCPROF, "stat", "--json", "-e", "faults",
                     "-p", f"{crowd.pid},{chains.pid}", "--", "sh", "-c", ending)
    faults, = intervals(result.stdout)[0]
    warned = sum(map(int, re.findall(r"(\d+) of \d+ threads", result.stderr)))
    assert 8 - warned <= round(faults["value"] / 2000) <= 8, result.stderr
    # On a machine so busy that the chains stand still, no thread is born and no marker is needed.
    gap = re.search(r"up to (\d+) of (\d+) threads.*ulimit -Hn", result.stderr)
    missed = int(gap[1]) / int(gap[2]) if gap else 0
    assert faults["coverage"] == pytest.approx(100 - 100 * missed), result.stderr


def test_new_threads_beyond_the_descriptor_limit_do_not_end_the_count():
    limit = 56 + 4 * os.cpu_count()
    with running("prlimit", f"--nofile={limit}", PMCPROF, "stat", "--json", "-I", "1h",
                 "-e", "faults", "--per", "thread", "--", workload("faults.c"), "crowd", limit,
                 stderr=subprocess.PIPE, **PIPES) as process:
        assert {process.stderr.readline().split(",")[0] for _ in range(2)} == {
            "ready\n", f"pmcprof: the limit of {limit} open files is reached"}
        output, _ = process.communicate("x", timeout=60)
    rows = [row for row in intervals(output)[0] if row["thread"] == "crowd"]
    assert process.returncode == 0 and len(rows) == limit
    assert all(row["status"] == "not counted" or row["value"] == about(100) for row in rows)


@pytest.mark.parametrize("per", [(), ("--per", "thread"), ("--per", "cpu")])
def test_any_descriptor_limit_gives_the_count_or_its_cure(per):
    outcomes = set()
    for limit in [*range(8, 24), 64 + 4 * os.cpu_count()]:
        result = run("prlimit", f"--nofile={limit}", PMCPROF, "stat", "--json", "-e", "faults",
                     *per, "--", "true", status=None)
        outcomes.add(result.returncode)
        if result.returncode:
            assert re.search("open files", result.stderr), (limit, result.stderr)
        else:
            assert sum(row["value"] for row in intervals(result.stdout)[0]) > 10
    assert outcomes == {0, 1}


@contextlib.contextmanager
def family(name):
    """A shell called NAME, with a grandchild `faults` that takes 100 faults when told."""
    shell = shutil.copy("/bin/sh", scratch() / name)
    with running(shell, "-c", """sh -c '"$0" crowd 1; true' "$0"; true""", workload("faults.c"),
                 **PIPES) as process:
        assert process.stdout.readline() == "ready\n"
        yield process
        process.stdin.close()
        process.wait(30)


@pytest.mark.parametrize("typed", ["{}", " {} ", "{}*", "?{}"])
def test_processes_are_found_by_name_and_with_their_descendants(typed):
    name = f"p{os.getpid()}-with-a-long-name"
    pattern = typed.format(name[1:] if "?" in typed else name.upper())
    with family(name) as target:
        with counting("--name", pattern) as alone, counting("--name", pattern, "--tree") as tree:
            tell(target, "done")
    assert [alone[0]["value"], tree[0]["value"]] == [0, about(100)]


def test_a_tree_leaves_out_pmcprof_itself():
    script = '"$0" stat --json --per thread -e faults --tree -p $$ -- true; true'
    counters, = intervals(run("sh", "-c", script, PMCPROF).stdout)
    assert [counter["thread"] for counter in counters] == ["sh"]


def test_names_that_match_nothing_are_explained():
    name = f"q{os.getpid()}"
    with family(name + "-part"):
        assert f"'{name}-part'" in pmcprof("stat", "--name", name, status=1).stderr
    assert "without its folder" in pmcprof("stat", "--name", "/bin/none", status=1).stderr
    assert "needs the name" in pmcprof("stat", "--name", " ", status=2).stderr
    assert "with -p or --name" in pmcprof("stat", "--tree", "true", status=2).stderr


def test_a_process_that_has_exited_does_not_end_the_attach_to_the_others():
    with running("true") as zombie, running("cat", **PIPES) as target:
        os.waitid(os.P_PID, zombie.pid, os.WEXITED | os.WNOWAIT)
        result = pmcprof("stat", "-p", f"{zombie.pid},{target.pid},4194304", "-d", "1ms")
    assert result.stdout.endswith(f"elapsed: process {target.pid}\n")
    assert f"process {zombie.pid} has already exited, and 1 more" in result.stderr


def test_children_that_outlive_the_command_are_reported():
    reading, writing = os.pipe()
    with open(reading) as stdin, open(writing, "w"):
        result = pmcprof("stat", "--", "sh", "-c", "exec 3<&0; setsid cat <&3 >/dev/null 2>&1 &",
                         stdin=stdin)
    assert "sh has ended but left children running" in result.stderr
    assert pmcprof("stat", "--", "sh", "-c", "true & wait").stderr == ""


def test_a_single_thread_is_counted_alone():
    with waiting("crowd", 3) as target:
        tid = max(set(map(int, os.listdir(f"/proc/{target.pid}/task"))) - {target.pid})
        with counting("-t", tid) as counters:
            tell(target, "done")
    assert [counter["value"] for counter in counters] == [about(100)]


def test_a_process_whose_main_thread_has_exited_is_counted():
    with waiting("headless") as target:
        wait_until(lambda: ") Z " in Path(f"/proc/{target.pid}/stat").read_text(), "its exit")
        with counting("-p", target.pid) as counters:
            tell(target, "done")
    assert [counter["value"] for counter in counters] == [about(1000)]


@pytest.mark.parametrize("flag", ["-p", "-t"])
@pytest.mark.parametrize("has_pidfd", [True, False])
def test_counting_ends_with_the_target(flag, has_pidfd):
    prefix = () if has_pidfd else (workload("sandbox.c"), "pidfd")
    with running("cat", **PIPES) as target, \
            running(*prefix, PMCPROF, "stat", "--json", "-I", "10ms", flag, target.pid,
                    **PIPES) as process:
        assert process.stdout.readline()
        target.stdin.close()
        process.stdout.read()
        assert process.wait(30) == 0
    run(*prefix, PMCPROF, "stat", "--", "sh", "-c", "sleep 0.05; exit 7", status=7)


def test_a_target_that_dies_during_the_attach_is_no_crash():
    for delay in range(0, 60, 10):
        with waiting("crowd", 500) as target, \
                running("sh", "-c", f"sleep {delay / 1000}; kill {target.pid}"):
            result = pmcprof("stat", "--per", "thread", "-p", target.pid, status=None)
        assert result.returncode == 0 or re.search("exited|went away", result.stderr), result.stderr


def test_missing_and_dead_targets_are_explained():
    with running("true") as zombie, waiting("crowd", 1) as target:
        os.waitid(os.P_PID, zombie.pid, os.WEXITED | os.WNOWAIT)
        assert "already exited" in pmcprof("stat", "-p", zombie.pid, status=1).stderr
        tid, = set(map(int, os.listdir(f"/proc/{target.pid}/task"))) - {target.pid}
        assert f"-p {target.pid}" in pmcprof("stat", "-p", tid, status=1).stderr
    assert "no process 4194304" in pmcprof("stat", "-p", 4194304, status=1).stderr
    assert "nothing to measure" in pmcprof("stat", status=2).stderr
    assert "more than one kind" in pmcprof("stat", "-p", 1, "-t", 1, status=2).stderr


def test_a_command_that_cannot_run_leaves_the_output_alone(tmp_path):
    output, plain, script = tmp_path / "counts", tmp_path / "plain", tmp_path / "script"
    output.write_text("kept")
    plain.write_text("")
    script.write_text("#!/bin/sh\r\n")
    script.chmod(0o755)
    for command, status, words in [("no-such-command", 127, "PATH"), (plain, 126, "chmod"),
                                   (tmp_path, 126, "directory"), (script, 127, "CRLF")]:
        assert words in pmcprof("stat", "-o", output, "--", command, status=status).stderr
    assert output.read_text() == "kept"


def test_the_command_inherits_nothing_of_ours():
    probe = ["sh", "-c", "ulimit -n; grep -E 'SigBlk|SigIgn' /proc/self/status; ls /proc/self/fd"]
    limited = ["prlimit", "--nofile=200:"]
    assert run(*limited, PMCPROF, "stat", "-o", os.devnull, "--", *probe).stdout == \
        run(*limited, *probe).stdout


def test_the_status_is_the_commands():
    pmcprof("stat", "--", "sh", "-c", "exit 3", status=3)
    pmcprof("stat", "--", "sh", "-c", "kill -KILL $$", status=137)
    assert "task-clock" in pmcprof("stat", "-d", "50ms", "--", "sleep", 100).stdout


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGALRM, signal.SIGRTMIN])
def test_a_signal_ends_the_command_and_prints_the_counts(number):
    with running(PMCPROF, "stat", "--", "sh", "-c", "echo up; exec sleep 100", **PIPES) as process:
        assert process.stdout.readline() == "up\n"
        process.send_signal(signal.SIGUSR1)  # which is ignored
        process.send_signal(number)
        assert "task-clock" in process.stdout.read()
        assert process.wait(30) == 128 + signal.SIGTERM


def test_ctrl_c_on_a_terminal_reaches_the_command_once():
    script = ("import signal, sys\n"
              "ending = [signal.SIGINT, signal.SIGTERM]\n"
              "signal.pthread_sigmask(signal.SIG_BLOCK, ending)\n"
              "print('up', flush=True)\n"
              "signal.sigwait([signal.SIGINT])\n"
              "sys.exit(1 if signal.sigtimedwait(ending, 0.3) else 5)\n")
    keyboard, terminal = pty.openpty()
    with running("setsid", "--ctty", PMCPROF, "stat", "--", sys.executable, "-c", script,
                 **{**PIPES, "stdin": terminal}) as process:
        assert process.stdout.readline() == "up\n"
        os.write(keyboard, b"\x03")
        assert "task-clock" in process.stdout.read()
        assert process.wait(30) == 5
    os.close(keyboard)
    os.close(terminal)


def test_intervals_add_up_to_the_total():
    result = pmcprof("stat", "--json", "-I", "2ms", "-e", "faults", "--",
                     "sh", "-c", '"$0"; sleep 0.3', workload("faults.c"))
    values = [counters[0]["value"] for counters in intervals(result.stdout)]
    assert len(values) > 2 and sum(values) == pytest.approx(6250, abs=200)


def test_rotation_scales_each_event_and_an_idle_thread_stalls_nothing():
    steal = Steal()
    counters = stat("--rotate", "--slice", "10ms", "-e", ",".join(["task-clock"] * 6), "--",
                    "sh", "-c", 'sleep 100 & "$0" 600; kill $!; wait', workload("shares.c"))
    busy = [counter for counter in counters if counter["thread"] == "shares"]
    assert sum(counter["coverage"] for counter in busy) == pytest.approx(
        200, abs=10 + 2 * steal.points(500))
    assert all(counter["coverage"] < 90 for counter in busy)
    assert [counter["value"] for counter in busy] == [pytest.approx(busy[0]["value"], rel=0.02)] * 6
    assert busy[0]["value"] > 550e6


def test_an_event_whose_turn_never_came_is_not_zero():
    first, second = stat("--rotate", 1, "--slice", "1h", "-e", "faults,faults", "--", "true")
    assert first["value"] > 0
    assert (second["value"], second["status"], second["coverage"]) == (None, "not counted", 0)


@pytest.mark.skipif(HAS_PMU, reason="this machine has a PMU")
def test_an_unsupported_event_is_not_zero():
    cycles, faults = stat("-e", "{cycles,faults}", "--", "true")
    assert (cycles["value"], cycles["status"]) == (None, "not supported") and faults["value"] > 0
    assert "<not supported>  cycles" in pmcprof("stat", "true").stdout
    assert "no PMU" in pmcprof("list").stderr


def test_thread_names_stay_text():
    command = ["--per", "thread", "-e", "faults", "--",
               "sh", "-c", r"""printf '=a,"b\n\033[1m\377' >/proc/self/comm"""]
    assert r'=a,"b\x0a' in pmcprof("stat", *command).stdout
    assert stat(*command)[0]["thread"] == '=a,"b\n\033[1m\\xff'
    row, = csv.DictReader(io.StringIO(pmcprof("stat", "--csv", *command).stdout))
    assert row["thread"] == r"\x3da,\x22b\x0a\x1b[1m\xff"
    assert row["event"] == "faults" and int(row["value"]) > 0


def test_a_failed_write_is_an_error():
    assert "No space" in pmcprof("stat", "-o", "/dev/full", "true", status=1).stderr


@needs_root
@pytest.mark.skipif(PARANOIA != 2, reason="needs kernel.perf_event_paranoid=2")
def test_an_unprivileged_user_counts_user_space_and_is_told_the_rest():
    nobody = [*AS_NOBODY, "prlimit", "--memlock=65536", public_pmcprof(), "stat"]
    result = run(*nobody, "--json", "--per", "thread", "--", workload("faults.c"))
    first = {counter["event"]: counter for counter in reversed(intervals(result.stdout)[0])}
    assert first["page-faults"]["user_only"] and first["page-faults"]["value"] > 0
    assert first["context-switches"]["status"] == "not permitted"
    assert "perf_event_paranoid is 2" in result.stderr
    with running("cat", **PIPES) as ours:
        assert "another user" in run(*nobody, "-p", ours.pid, status=1).stderr


def test_a_sandbox_is_named_as_the_cause():
    result = run(workload("sandbox.c"), "perf", PMCPROF, "stat", "true", status=1)
    assert "seccomp" in result.stderr and "PERFMON" in result.stderr


def listed(*arguments, **options):
    events = json.loads(pmcprof("list", "--json", *arguments, **options).stdout)["events"]
    return {event["name"]: event for event in events}


def test_every_listed_software_event_can_be_named():
    names = list(listed("software").keys() & listed("*").keys())
    assert {"cpu-clock", "page-faults"} <= set(names)
    assert [counter["event"] for counter in stat("-e", ",".join(names).upper(), "true")] == names


def test_list_filters_by_part_and_by_glob():
    assert {"page-faults", "minor-faults"} <= listed(" FAULTS ").keys()
    assert listed("m??or-*").keys() == {"minor-faults", "major-faults"}
    assert "task-clock" in pmcprof("list", "task-clok").stderr


@pytest.mark.skipif(os.uname().machine != "x86_64", reason="libpfm4 has these tables on x86 only")
def test_list_shows_another_processors_table():
    event = listed("--pmu", "SKL", "mem_load_retired.l3")["MEM_LOAD_RETIRED"]
    assert "L3_MISS" in [mask["name"] for mask in event["masks"]] and event["description"]
    assert "amd64_fam19h_zen4" in listed("--pmu", "list")
    assert "amd64_fam19h_zen4" in pmcprof("list", "--pmu", "amd64_fam19_zen4", status=2).stderr
