"""A recording is never lost or misread, whatever happens to the recorder or its target."""

import re
import signal
import subprocess
import time

import pytest

from harness import (LINUX, PMCPROF, Steal, flat, flat_rows, folded, info, needs_root,
                     not_sanitized, pmcprof, record, recording, run, running, wait_until, workload)


def test_killed_recorder_leaves_all_but_the_last_second(tmp_path):
    with running(workload("shares.c"), 60000) as target:
        with recording(tmp_path / "log", "-p", target.pid) as recorder:
            wait_until(lambda: info(tmp_path / "log")["duration_ns"] > 2e9, "two seconds of log")
            before = info(tmp_path / "log")
            recorder.kill()
    summary = info(tmp_path / "log")
    assert not summary["complete"] and summary["samples"] >= before["samples"] > 0
    # A kill loses the open block, so blocks must come more often than once a second.
    assert (tmp_path / "log").read_bytes().count(b"\x89PMC") > summary["duration_ns"] / 1e9 + 1
    result = pmcprof("report", tmp_path / "log")
    assert "heavy" in result.stdout and result.stderr


def test_size_limit_is_an_error_and_the_command_runs_to_its_end(tmp_path):
    result = run("prlimit", "--fsize=3000", PMCPROF, "record", "-F", 2000, "--segment", 0.2, "-o",
                 "log", "--", "sh", "-c", '"$0" 2000; touch ended', workload("shares.c"),
                 cwd=tmp_path, status=1)
    assert "too large" in result.stderr and (tmp_path / "ended").exists()
    assert info(tmp_path / "log")["samples"] > 0 and not info(tmp_path / "log")["complete"]


def test_full_disk_is_an_error_and_the_command_runs_to_its_end(tmp_path):
    result = pmcprof("record", "-o", "/dev/full", "--", "sh", "-c", "sleep 0.3; touch ended",
                     cwd=tmp_path, status=1)
    assert "No space left" in result.stderr and (tmp_path / "ended").exists()


def test_samples_that_miss_the_ring_are_counted(tmp_path):
    script = 'kill -STOP $PPID; "$0" 500; kill -CONT $PPID; "$0" 100'
    log = record(tmp_path / "log", "sh", "-c", script, workload("shares.c"),
                 flags=("--ring-size", "1M"))
    summary = info(log)
    assert summary["lost"] > 500
    assert summary["samples"] + summary["lost"] == pytest.approx(1200, rel=0.15)


@pytest.mark.parametrize("afterwards", ['"$0" 100', "true"])
def test_a_full_ring_is_named_as_the_cause_of_its_losses(tmp_path, afterwards):
    script = f'kill -STOP $PPID; "$0" 300; kill -CONT $PPID; {afterwards}'
    result = pmcprof("record", "--ring-size", "1M", "-e", "cpu-clock", "-o", tmp_path / "log", "--",
                     "sh", "-c", script, workload("shares.c"))
    assert "raise --ring-size" in result.stderr and "within the kernel" not in result.stderr


def test_segments_after_damage_are_recovered(tmp_path):
    log = record(tmp_path / "log", workload("shares.c"), 1000, flags=("--segment", "200ms"))
    whole, stacks = info(log), folded(log)
    damaged = bytearray(log.read_bytes())
    damaged[len(damaged) // 3] ^= 1
    log.write_bytes(damaged)
    summary = info(log)
    assert not summary["complete"] and summary["samples"] > whole["samples"] / 2
    assert summary["samples"] + summary["missing"] == whole["samples"]
    assert not folded(log) - stacks


@not_sanitized
def test_ten_thousand_short_processes(tmp_path):
    program, steal = workload("crowd.c", "-static"), Steal()
    log = record(tmp_path / "log", program, "processes", 10000)
    summary = info(log)
    # While the recorder's CPU is stolen, the other takes two samples a millisecond.
    assert summary["complete"] and summary["lost"] <= summary["samples"] / 100 + 2 * steal.ms()
    assert flat(log, "--by", "object").get("[unknown]", {"total": 0})["total"] < 1


def test_thousands_of_threads(tmp_path):
    log = record(tmp_path / "log", workload("crowd.c"), "threads", 2000, 1)
    assert len(flat_rows(log, "--by", "thread")) > 1500 and flat(log)["work"]["total"] > 75


@needs_root
def test_attaching_to_thousands_of_threads_raises_the_descriptor_limit(tmp_path):
    script = ("import threading, time\nthreading.stack_size(1 << 18)\n"
              "for _ in range(2000): threading.Thread(target=time.sleep, args=(99,)).start()\n"
              "print(flush=True)\nwhile True: pass")
    with running("/usr/bin/python3", "-c", script, stdout=subprocess.PIPE) as target:
        target.stdout.readline()
        run("prlimit", "--nofile=1024:", PMCPROF, "record", "-p", target.pid, "-d", 0.3, "-o",
            tmp_path / "log")
    assert info(tmp_path / "log")["samples"] > 10


@pytest.mark.parametrize("events", ["page-faults", pytest.param(
    "{page-faults,minor-faults}",
    marks=pytest.mark.skipif(LINUX < (6, 12), reason="a sampled group cannot be inherited"))])
@pytest.mark.parametrize("pause_us", [0, 50])
def test_chains_of_short_threads_are_all_sampled_or_the_gap_is_sized(tmp_path, pause_us, events):
    with running(workload("thread_chains.c"), 8, pause_us, stdin=subprocess.PIPE,
                 stdout=subprocess.PIPE) as target:
        assert target.stdout.readline()
        # A thread that is in clone() when the events are enabled gets them 10 ms later.
        ending = f"sleep 0.3; echo >/proc/{target.pid}/fd/0; exec sleep 100"
        result = pmcprof("record", "-e", events, "-c", 100, "--unwind", "fp", "-o",
                         tmp_path / "log", "-p", target.pid, "--", "sh", "-c", ending)
    samples = flat(tmp_path / "log", "--no-inline", "-e", "page-faults")["run_link"]["samples"]
    warned = sum(map(int, re.findall(r"(\d+) of \d+ threads", result.stderr)))
    # The last thread of a chain takes 2000 faults, and one sample fewer if it changes its CPU.
    assert 8 - warned <= round(samples / 19.5) <= 8, result.stderr


def test_target_that_dies_during_the_attach_is_a_log_or_a_message(tmp_path):
    for delay_ms in range(0, 24, 2):
        log = tmp_path / f"log{delay_ms}"
        with running(workload("crowd.c"), "threads", 50, 5000) as target:
            with running(PMCPROF, "record", "-p", target.pid, "-o", log, stderr=subprocess.PIPE,
                         text=True) as recorder:
                time.sleep(delay_ms / 1000)
                target.kill()
                target.wait()
                message = recorder.communicate(timeout=30)[1]
        if recorder.returncode == 0:
            assert info(log)["complete"]
        else:
            assert recorder.returncode == 1 and str(target.pid) in message, message


def test_library_truncated_while_it_is_mapped_harms_only_its_names(tmp_path):
    library = tmp_path / "library.so"
    library.write_bytes(workload("plugin.c", "-shared", "-fPIC").read_bytes())
    with running(workload("plugin_host.c"), library, 60000, stdout=subprocess.DEVNULL) as target:
        with recording(tmp_path / "log", "-p", target.pid) as recorder:
            library.write_bytes(b"")
            assert target.wait(30) == -signal.SIGBUS
            wait_until(lambda: recorder.poll() is not None, "the recorder to end with its target")
            assert recorder.returncode == 0
    assert info(tmp_path / "log")["complete"] and flat(tmp_path / "log")["work"]["total"] > 50
