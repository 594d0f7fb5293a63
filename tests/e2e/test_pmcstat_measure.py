"""pmcstat on live processes."""

import os
import re
import shutil
import signal
import subprocess

import pytest

from harness import (AS_NOBODY, PMCSTAT, Steal, flat, folded, free_port, info, needs, needs_root,
                     pmcprof, run, running, scratch, shares_a_cpu, wait_until, workload)
from readers import assert_shares_of_workload, count_rows, graph_roots, pmcstat
from terminal import terminal

pytestmark = shares_a_cpu

SAMPLE = ["-n", 500000, "-P", "cpu-clock"]


def in_a_child(milliseconds):
    return ["sh", "-c", f"{workload('shares.c')} {milliseconds}; true"]


def is_listening(port):
    with open("/proc/net/tcp") as sockets:
        return f":{port:04X} 00000000:0000 0A" in sockets.read()


def test_a_sampled_command_reads_in_both_programs(tmp_path):
    result = pmcstat("-n500000", "-Pcpu-clock", f"-O{tmp_path}/log", workload("shares.c"), 500)
    assert result.stdout == "" and info(tmp_path / "log")["complete"]
    assert_shares_of_workload({name: row["total"] for name, row in flat(tmp_path / "log").items()})
    graph = pmcstat("-R", tmp_path / "log", "-G-").stdout
    assert_shares_of_workload(graph_roots(graph))
    assert re.search(r"heavy @ \S+/shares\n 100.0%  \[\d+\] +outer\n  100.0%  \[\d+\] +main\n",
                     graph)


def test_sampling_toggles_apply_only_to_the_counters_after_them(tmp_path):
    log = tmp_path / "log"
    pmcstat("-n", 1000000, "-P", "CLOCK.HARD", "-d", "-P", "cpu-clock", "-N", "-n", 4000000,
            "-P", "task-clock", "-O", log, *in_a_child(300))
    samples = {event["name"]: event["samples"] for event in info(log)["events"]}
    assert "heavy" not in flat(log, "-e", "CLOCK.HARD")
    assert 3 < samples["cpu-clock"] / samples["task-clock"] < 5
    assert any(stack[-3:] == ("main", "outer", "heavy") for stack in folded(log, "-e", "cpu-clock"))
    assert ("shares", "heavy") in folded(log, "-e", "task-clock", "--no-inline")
    assert {len(stack) for stack in folded(log, "-e", "task-clock", "--no-inline")} == {2}


def test_the_default_period_of_a_software_event_is_65536(tmp_path):
    assert 'allocate  0x0 "page-faults" 65536\n' in pmcstat("-P", "page-faults", "true").stderr


def test_counting_toggles_apply_only_to_the_counters_after_them():
    steal = Steal()
    result = pmcstat("-w", 0.05, "-p", "cpu-clock", "-d", "-p", "task-clock", "-C", "-p",
                     "task-clock", *in_a_child(300))
    titles, rows = count_rows(result.stderr)
    alone, deltas, cumulative = zip(*rows)
    assert titles == ["p/cpu-clock", "p/task-clock", "p/task-clock"] and len(rows) > 2
    assert sum(alone) < sum(deltas) / 2 + 1e6 * steal.ms() and sum(deltas) > 290e6
    assert list(cumulative) == sorted(cumulative)
    assert cumulative[-1] == pytest.approx(sum(deltas), rel=0.02)


def test_counts_have_freebsds_columns_and_go_where_asked(tmp_path):
    result = pmcstat("-p", "dummy", "-p", "alignment-faults", "-o", tmp_path / "counts", "echo",
                     "hello")
    assert result.stdout == "hello\n"
    assert (tmp_path / "counts").read_text() == ("#         p/dummy p/alignment-faults \n"
                                                 "                0                  0 \n")


@needs_root
def test_qualifiers_split_a_count_between_user_and_kernel():
    _, [[both, user, kernel]] = count_rows(pmcstat(
        "-w", 100, "-p", "PAGE_FAULT.ALL", "-p", "page-faults, USR", "-p", "page-faults,os",
        "dd", "if=/dev/zero", "of=/dev/null", "bs=1M", "count=1", "status=none").stderr)
    assert user and kernel and both == user + kernel


def test_counting_mixes_with_sampling_and_is_logged(tmp_path):
    result = pmcstat("-w", 100, "-p", "task-clock", *SAMPLE, "-O", tmp_path / "log",
                     workload("shares.c"), 200)
    _, [[nanoseconds]] = count_rows(result.stderr)
    assert nanoseconds > 190e6 and flat(tmp_path / "log")["heavy"]["total"] > 40
    assert f"readval   task-clock 0 {nanoseconds}\n" in pmcstat("-R", tmp_path / "log").stdout


def test_each_exit_logs_that_process_s_count(tmp_path):
    script = f"{workload('shares.c')} 200 & echo $!; wait"
    result = pmcstat("-d", "-E", "-p", "task-clock", "-O", tmp_path / "log", "sh", "-c", script)
    exits = dict(re.findall(r"^exitval   task-clock (\d+) (\d+)",
                            pmcstat("-R", tmp_path / "log").stdout, re.M))
    assert len(exits) == 2 and max(exits, key=lambda pid: int(exits[pid])) == result.stdout.strip()
    assert int(exits[result.stdout.strip()]) > 190e6


@needs_root
def test_each_context_switch_is_printed_without_a_log():
    script = "import time\nfor _ in range(20): time.sleep(0.002)"
    text = pmcstat("-w", 100, "-W", "-p", "page-faults", "/usr/bin/python3", "-c", script).stderr
    values = [int(value) for value in re.findall(r"^cswval    page-faults \d+ (\d+)", text, re.M)]
    _, [[total]] = count_rows(text)
    assert len(values) >= 20 and total / 2 < sum(values) <= total


@needs_root
def test_user_chains_lie_under_kernel_samples_only_when_asked(tmp_path):
    def has_both(*flags):
        text = pmcstat(*flags, "-n", 200000, "-P", "cpu-clock,os", "-G-", "-z", 99, "dd",
                       "if=/dev/zero", "of=/dev/null", "bs=64k", "count=20000").stderr
        assert "@ [kernel.kallsyms]" in text
        return "libc.so" in text

    assert has_both("-U") and not has_both()


def test_a_call_graph_needs_no_log(tmp_path):
    result = pmcstat(*SAMPLE, "-G", tmp_path / "graph", workload("shares.c"), 300)
    assert_shares_of_workload(graph_roots((tmp_path / "graph").read_text()))
    assert "#samples/total" in result.stderr


def test_processes_are_found_by_id_and_by_name(tmp_path):
    name = f"pmcstat{os.getpid()}"
    with running(shutil.copy(workload("shares.c"), tmp_path / name), 60000) as process:
        for spec in (process.pid, f"^{name}$"):
            pmcstat(*SAMPLE, "-t", spec, "-l", 0.3, "-O", tmp_path / "log")
            assert {stack[0] for stack in folded(tmp_path / "log")} == {name}
        assert process.poll() is None
    assert "no process" in pmcstat(*SAMPLE, "-t", f"^{name}$", "-O", tmp_path / "log",
                                   status=1).stderr


def test_the_status_is_the_command_s(tmp_path):
    pmcstat("-p", "task-clock", "sh", "-c", "exit 7", status=7)
    pmcstat(*SAMPLE, "-G/dev/null", "sh", "-c", "exit 7", status=7)
    pmcstat("-p", "task-clock", tmp_path / "missing", status=127)
    pmcstat("-p", "task-clock", "-l", 0.05, "sleep", 60)


def test_a_command_does_not_run_when_its_log_cannot_be_written(tmp_path):
    result = pmcstat(*SAMPLE, "-O", tmp_path / "missing" / "log", "touch", tmp_path / "ran",
                     status=1)
    assert "cannot write the log" in result.stderr and not (tmp_path / "ran").exists()


def test_a_log_of_counts_alone_is_no_profile(tmp_path):
    pmcstat("-p", "task-clock", "-O", tmp_path / "log", "true")
    assert "no sampled event" in pmcstat("-R", tmp_path / "log", "-G-", status=1).stderr
    assert "no sampled event" in pmcprof("export", tmp_path / "log", "--to", "callgrind",
                                         status=1).stderr


@needs_root
def test_an_unprivileged_user_can_count_and_sample():
    text = run(*AS_NOBODY, shutil.copy(PMCSTAT, scratch()), "-p", "task-clock", *SAMPLE, "-G-",
               workload("shares.c"), 300).stderr
    assert count_rows(text)[0] == ["p/task-clock"]
    assert_shares_of_workload(graph_roots(text))


def test_a_toggle_after_its_counter_says_that_it_has_no_effect():
    assert "-d has no effect" in pmcstat("-p", "task-clock", "-d", "true").stderr


def test_a_log_on_stdout_is_kept_apart_from_the_command_s_output(tmp_path):
    result = pmcstat(*SAMPLE, "-O-", "echo", "hello", text=False)
    assert b"hello" in result.stderr
    assert pmcstat("-R-", input=result.stdout, text=False).stdout.endswith(b"closelog\n")


def test_an_interrupt_still_writes_the_graph(tmp_path):
    script = f"{workload('shares.c')} 100; echo ready; exec sleep 60"
    with running(PMCSTAT, "-d", *SAMPLE, "-G", tmp_path / "graph", "sh", "-c", script,
                 stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.readline()
        process.send_signal(signal.SIGINT)
        assert b"cut short" not in process.communicate(timeout=30)[1]
    assert "heavy" in graph_roots((tmp_path / "graph").read_text())


def test_top_listens_for_a_recorder_and_names_it_from_a_root(tmp_path):
    program, port = tmp_path / "shares", free_port()
    run("strip", workload("shares.c"), "-o", program)
    copy = tmp_path / "root" / program.relative_to("/")
    copy.parent.mkdir(parents=True)
    shutil.copy(workload("shares.c"), copy)
    with running(PMCSTAT, "-R", f"127.0.0.1:{port}", "-T", "-w", 0.1, "-r", tmp_path / "root",
                 stdout=subprocess.PIPE, text=True) as top:
        wait_until(lambda: is_listening(port), "the listener")
        sent = pmcstat("-v", *SAMPLE, "-O", f"127.0.0.1:{port}", program, 400).stderr
        text = top.communicate(timeout=30)[0]
    assert re.search(r"^ +[\d.]+ shares     heavy                outer$", text, re.M)
    total = re.search(r"([\d,]+) samples", sent)[1].replace(",", "")
    assert re.search(rf"^ #samples/total +{total}$", text, re.M)


@needs("tmux")
def test_leaving_a_live_top_ends_the_command():
    with terminal(PMCSTAT, *SAMPLE, "-T", "-w", 0.2, workload("shares.c"), 600000) as window:
        window.sees(r"^ *[\d.]+ shares +heavy +outer")
        window.press("q")
        assert window.status() == 0
        window.sees(r"^ #samples/total +[1-9]")
