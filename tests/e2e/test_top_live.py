"""pmcprof top on programs that run: its own targets, a socket, a growing log and ssh."""

import fcntl
import json
import os
import re
import shlex
import shutil
import socket
import subprocess
from pathlib import Path

import pytest

from harness import (AS_NOBODY, PMCPROF, Steal, flat, free_port, info, needs, needs_root,
                     not_sanitized, pmcprof, record, run, running, scratch, share_tolerance,
                     shares_a_cpu, wait_until, workload)
from links import sshd
from servers import needs_packages
from synthetic import large_log
from terminal import terminal
from test_top import rows, top

pytestmark = [needs("tmux"), shares_a_cpu]
SAMPLING = ["-e", "cpu-clock", "-F", "2000"]
FOR_LONG = 600000


def total(text):
    return int(re.search(r"in all: ([\d,]+) samples", text)[1].replace(",", ""))


def is_gone(pid):
    return run("cat", f"/proc/{pid}/stat", status=None).stdout.split()[2:3] in ([], ["Z"])


def test_plain_text_of_a_command_gives_its_shares_output_and_status(tmp_path):
    script = f"{workload('shares.c')} 600; echo said; exit 7"
    result = pmcprof("top", *SAMPLING, "-I100ms", "--save", tmp_path / "log", "--", "sh", "-c",
                     script, status=7)
    last = rows(result.stdout.split("\n\n")[-2])
    assert last["heavy"][0] == pytest.approx(flat(tmp_path / "log")["heavy"]["self"], abs=0.006)
    assert last["heavy"][0] == pytest.approx(
        60, abs=3 + share_tolerance(60, total(result.stderr)))
    assert "said\n" in result.stderr and "said" not in result.stdout.replace(script, "")
    assert total(result.stderr) == info(tmp_path / "log")["samples"]


def test_a_reader_that_has_stalled_does_not_keep_it_from_ending(tmp_path):
    script = f"{workload('shares.c')} 300; touch {tmp_path}/ran; exec sleep 600"
    reader, writer = os.pipe()
    os.write(writer, bytes(fcntl.fcntl(writer, fcntl.F_GETPIPE_SZ)))
    with running(PMCPROF, "top", *SAMPLING, "-I20ms", "--", "sh", "-c", script, stdout=writer,
                 stderr=subprocess.PIPE, text=True) as process:
        wait_until((tmp_path / "ran").exists, "the command's first part")
        process.terminate()
        assert "in all: " in process.communicate(timeout=60)[1]
    os.close(reader)
    os.close(writer)


def test_sampling_flags_reach_the_recorder(tmp_path):
    result = pmcprof("top", "--batch", "-epage-faults", "--period=1", "--UNWIND", "none", "--save",
                     tmp_path / "log", "--", "echo", "--save", "-e")
    assert [event["name"].split(":")[0] for event in info(tmp_path / "log")["events"]] == [
        "page-faults"]
    assert "no stacks" in result.stdout and "--save -e\n" in result.stderr


def test_recorder_gets_the_flags_that_were_given_and_no_other(tmp_path):
    (tmp_path / "ssh").write_text(f'#!/bin/sh\nprintf %s "$4" > {tmp_path}/line\n')
    (tmp_path / "ssh").chmod(0o755)

    def passed(*flags):
        pmcprof("top", "--ssh", "mock", "--sort", "total", "--hide", "x", *flags, status=1,
                env={**os.environ, "PATH": f"{tmp_path}:{os.environ['PATH']}"})
        # They follow the script that finds or uploads the recorder.
        words = shlex.split((tmp_path / "line").read_text())
        return words[words.index("record"):]

    usual = ["record", "--until-stdin-closes", "-o", "-", "--quiet"]
    newer = ["--name=db", "--tree", "--delay=1s", "--paused", "--control=orders",
             f"--event-tables={tmp_path}", "--no-command-lines"]
    assert passed("-p", 1) == [*usual, "--pid=1"]
    assert passed(*newer) == usual + newer


@needs_root
@not_sanitized
def test_header_shows_coverage_and_that_the_kernel_was_left_out():
    if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) != 2:
        pytest.skip("needs kernel.perf_event_paranoid 2")
    program = shutil.copy(PMCPROF, scratch() / "pmcprof-for-top")
    steal = Steal()
    result = run(*AS_NOBODY, program, "top", *SAMPLING, "--", workload("shares.c"), 300)
    last = result.stdout.split("\n\n")[-2]
    assert int(re.search(r"(\d+)% coverage", last)[1]) > 50 * steal.spared(300)
    assert "user space only" in last and "user space only" in result.stderr


def test_recorder_that_cannot_start_says_why_and_gives_the_status():
    with top("--", "no-such-program") as window:
        assert window.status() == 127
        window.sees("no-such-program")


def test_duration_leaves_a_running_process_alone():
    with running(workload("shares.c"), FOR_LONG) as process:
        with top(*SAMPLING, "-p", process.pid, "-d", "500ms") as window:
            assert window.status() == 0
            assert total(window.screen()) > 0
        assert process.poll() is None


def test_output_is_held_back_and_the_last_screen_stays():
    script = rf"printf '\033[2J\033[31mfirst\nsecond\n'; {workload('shares.c')} 200; exit 3"
    with top(*SAMPLING, "--", "sh", "-c", script) as window:
        window.sees(r"ended .*, status 3\n(.|\n)*heavy +shares +outer")
        window.sees("o output:")
        window.press("o")
        window.sees("^first\nsecond$")
        window.press("q")
        assert window.status() == 3
        window.sees("^first\nsecond$")


def test_leaving_ends_the_command_and_counts_every_sample(tmp_path):
    script = f"echo $$ > {tmp_path}/pid; exec {workload('shares.c')} {FOR_LONG}"
    with top(*SAMPLING, "--save", tmp_path / "log", "--", "sh", "-c", script) as window:
        window.sees(r"live(.|\n)*heavy")
        window.press("r", "Space")
        window.sees("paused")
        window.press("q")
        window.status()
        saved = info(tmp_path / "log")
        assert saved["complete"] and total(window.screen()) == saved["samples"]
    assert is_gone(int((tmp_path / "pid").read_text()))


def test_listener_waits_and_then_shows_a_recorder():
    address = f":{free_port()}"
    with top(address) as window:
        window.sees(f"waiting for a recorder to write to {address}")
        record(address, workload("shares.c"), 300)
        window.sees(r"ended(.|\n)*heavy")


def test_log_that_is_being_written_is_followed(tmp_path):
    log = tmp_path / "log"
    with running(PMCPROF, "record", *SAMPLING, "-o", log, "--", workload("shares.c"),
                 FOR_LONG) as recorder:
        try:
            wait_until(lambda: log.exists() and log.stat().st_size, "the log")
            with top(log) as window:
                window.sees(r"live(.|\n)*heavy")
                recorder.terminate()
                recorder.wait(60)
                window.sees(f"ended(.|\n)*: {info(log)['samples']:,} shown")
        finally:
            recorder.terminate()
            recorder.wait(60)


@needs("ssh", "ssh-keygen", "busybox")
@needs_packages
def test_ssh_shows_a_remote_command_and_leaving_ends_it(tmp_path):
    script = f"echo $$ > {tmp_path}/pid; exec {workload('shares.c')} {FOR_LONG}"
    with sshd(tmp_path) as environment:
        with terminal("env", f"PATH={environment['PATH']}", PMCPROF, "top", "--ssh", "plain",
                      "--remote-program", PMCPROF, *SAMPLING, "--", "sh", "-c", script) as window:
            window.sees(r"pmcprof top  plain: (.|\n)*heavy")
            window.press("q")
            window.status()
        wait_until(lambda: is_gone(int((tmp_path / "pid").read_text())), "the command to end")


def test_inlined_functions_are_rows_and_annotate_opens(tmp_path):
    log = record(tmp_path / "log", workload("inlined_loop.c"))
    assert "innermost" not in pmcprof("top", log, "--speed", "max", "--no-inline").stdout
    with top(log, "--speed", "max") as window:
        window.sees(r"innermost +inlined_loop +middle$")
        window.press("a")
        window.sees(r"BURN_MS\(200\);")
        window.sees(r"^ +\d+\.\d+% .* (sub|add|jne|b\.ne|cmp)[lqs]?\b")
        window.press("BSpace")
        window.sees("CALLERS")


@needs("strip")
def test_keys_answer_while_the_search_for_a_debug_file_hangs(tmp_path):
    run("strip", workload("shares.c"), "-o", tmp_path / "stripped")
    log = record(tmp_path / "log", tmp_path / "stripped", 100)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        silent.settimeout(30)
        with terminal("env", "no_proxy=*", f"DEBUGINFOD_CACHE_PATH={tmp_path}/cache",
                      f"DEBUGINFOD_URLS=http://127.0.0.1:{silent.getsockname()[1]}", PMCPROF, "top",
                      log, "--speed", "max") as window, silent.accept()[0]:
            window.sees(r"\d samples(.|\n)*reading symbols")
            window.press("?", "Space")
            window.sees(r"paused(.|\n)*working(.|\n)*KEYS")


@not_sanitized
def test_memory_does_not_grow_when_a_steady_log_goes_on(tmp_path):
    def peak_kib(samples):
        with top(large_log(tmp_path / "log", samples, 100), "--speed", "max") as window:
            window.sees(r"ended(.|\n)*SELF")
            return int(re.search(r"VmHWM:\s*(\d+)",
                                 Path(f"/proc/{window.pid()}/status").read_text())[1])

    assert peak_kib(1_000_000) < peak_kib(100_000) * 1.1 + 1024


@not_sanitized
def test_threads_keep_their_shares_when_their_stacks_are_too_many(tmp_path):
    log = large_log(tmp_path / "log", 400_000, 20_000)
    text = pmcprof("top", log, "--speed", "max", "--by", "thread").stdout
    assert text.count("[stack not kept]") == 30
    assert [float(own) for own in re.findall(r"^ +([\d.]+)%", text, re.MULTILINE)] == pytest.approx(
        [row["self"] for row in json.loads(pmcprof("report", log, "--by", "thread",
                                                   "--json").stdout)["rows"][:30]], abs=0.006)
    assert "not kept" not in pmcprof("top", log, "--speed", "max").stdout
