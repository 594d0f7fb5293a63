"""--split and --keep, folders as sources, and collectors that are restarted."""

import configparser
import os
import re
import shlex
import signal
import time

import pytest

from harness import (BUILD, PMCPROF, ROOT, flat, folded, free_port, info, needs, pmcprof, record,
                     run, running, shares_a_cpu, wait_until, workload)
from links import listening, watched
from terminal import terminal
from test_remote import samples_in, send

pytestmark = shares_a_cpu

SAMPLING = ["-e", "cpu-clock", "-F", 500]
UNIT = ROOT / "scripts" / "systemd" / "pmcprof.service"


def parts(folder):
    return sorted(folder.glob("*Z-*.pmc"), key=lambda path: path.name.split("-")[-2:])


def number(path):
    return int(path.stem.split("-")[-1])


def await_part(folder, least, others=()):
    wait_until(lambda: any(number(part) >= least for part in parts(folder) if part not in others),
               f"part {least}")


@pytest.fixture
def idle():
    with running("sleep", 600) as process:
        yield process.pid


@pytest.fixture(scope="module")
def hour(tmp_path_factory):
    """From midnight UTC on 2026-01-01, at 10 Hz, in a part for each minute."""
    folder = tmp_path_factory.mktemp("continuous") / "hour"
    run(BUILD / "tests" / "source" / "write_folder", folder, 0, "1h", "1m", 10)
    return folder


def test_parts_read_alone_and_add_up_to_the_recording(tmp_path):
    folder = tmp_path / "new" / "logs"
    summary = pmcprof("record", *SAMPLING, "--split", "300ms", "-o", folder, "--",
                      workload("shares.c"), 1000).stderr
    each = [info(part) for part in parts(folder)]
    assert len(each) >= 2 and all(part["complete"] and not part["missing"] for part in each)
    assert sum(part["samples"] for part in each) == info(folder)["samples"] == samples_in(summary)
    assert sum(part["duration_ns"] for part in each) == pytest.approx(
        info(folder)["duration_ns"], abs=1000 * len(each))
    assert folded(folder) == folded(*reversed(parts(folder))) == folded(folder, parts(folder)[0])
    assert any("heavy" in flat(part) for part in parts(folder)[1:])
    assert {part.stat().st_mode & 0o777 for part in folder.iterdir()} == {0o600}
    assert "cut short" not in pmcprof("report", folder).stderr


def test_keep_deletes_its_own_logs_after_a_kill_and_nothing_else(tmp_path, idle):
    flags = [*SAMPLING, "--split", "100ms", "-o", tmp_path, "-p", idle]
    others = [record(tmp_path / "mine.pmc", "true"), tmp_path / "notes.txt"]
    others[1].write_text("notes")
    for path in others:
        os.utime(path, (0, 0))
    with watched("record", *flags, "--keep", "1h") as killed:
        await_part(tmp_path, 3)
        assert "a folder of its own" in pmcprof("record", *flags, status=1).stderr
        killed.process.kill()
    left = parts(tmp_path)
    assert number(left[0]) == 1 and "cut short" in pmcprof("report", tmp_path).stderr
    with watched("record", *flags, "--keep", "300ms") as recorder:
        wait_until(lambda: not set(left) & set(parts(tmp_path)), "the first run's logs to go")
        wait_until(lambda: min(map(number, parts(tmp_path)), default=0) > 1, "its own to go")
        recorder.process.terminate()
        recorder.finish()
    numbers = list(map(number, parts(tmp_path)))
    assert numbers == list(range(numbers[0], numbers[-1] + 1))
    assert all(path.exists() for path in others) and info(tmp_path)["complete"]


def test_keep_holds_a_folder_under_its_size(tmp_path):
    run(BUILD / "tests" / "source" / "write_folder", tmp_path, 0, "20s", "1s", 10)
    assert sum(part.stat().st_size for part in parts(tmp_path)) > 24 << 10
    record(tmp_path, "true", flags=("--keep", "12K"))
    assert 6 << 10 < sum(part.stat().st_size for part in parts(tmp_path)) <= 12 << 10


@pytest.mark.parametrize("value, words", [
    ("10m", "of the last 10m"), (" 10 M ", "the newest 10.0 MiB"), ("1.5gb", "the newest 1.5 GiB"),
    ("7D", "of the last 7d"), ("2 Hours", "of the last 2h"), ("10Min", "of the last 10m")])
def test_keep_says_what_it_understood(tmp_path, value, words):
    assert words in pmcprof("record", "--keep", value, "-o", tmp_path, "--", "true").stderr


@pytest.mark.parametrize("flags, words", [
    (["--keep", "5", "-o", "logs"], "with a unit"),
    (["--keep", "0s", "-o", "logs"], "with a unit"),
    (["--split", "1ms", "-o", "logs"], "at least 100ms"),
    (["--split", "1m", "-o", "-"], "write a folder"),
    (["--keep", "1h", "-o", ":9"], "pmcprof collect"),
    (["--split", "1m"], "-o"),
])
def test_wrong_rotation_is_refused_before_anything_runs(tmp_path, flags, words):
    assert words in pmcprof("record", *flags, "--", "touch", "ran", cwd=tmp_path, status=2).stderr
    assert not list(tmp_path.iterdir())


def test_window_of_a_folder_reads_no_part_outside_it(hour, tmp_path):
    expected = folded(hour, "--from", "30m", "--until", "31m")
    assert sum(expected.values()) == 600 and expected == folded(parts(hour)[30])
    for index, part in enumerate(parts(hour)):
        data = part.read_bytes()
        is_needed = index in (0, 29, 30, 31, 59)
        (tmp_path / part.name).write_bytes(data if is_needed else data[:200] + bytes(999))
    for window in (["30m", "31m"], ["00:30", "00:31"]):
        result = pmcprof("report", tmp_path, "--from", window[0], "--until", window[1],
                         env={**os.environ, "TZ": "UTC"})
        assert "Samples: 600 " in result.stdout
        assert not re.search("damaged|missing", result.stderr)
    assert "damaged" in pmcprof("report", tmp_path).stderr


def test_folder_without_logs_is_an_error(tmp_path):
    (tmp_path / "notes.txt").write_text("")
    assert "holds no log" in pmcprof("report", tmp_path, status=1).stderr


@pytest.mark.parametrize("flags", [[], ["--split", "400ms"]])
def test_overlap_after_a_collector_restarts_counts_once(tmp_path, flags):
    address = f"127.0.0.1:{free_port()}"
    collect = ["collect", address, "-o", tmp_path, *flags]

    def has_samples():
        return re.search(r'"samples": [1-9]', pmcprof("info", tmp_path, "--json",
                                                      status=None).stdout)

    with listening(*collect) as first:
        with watched("record", *SAMPLING, "--segment", "200ms", "-o", address, "--",
                     workload("shares.c"), 60000) as recorder:
            wait_until(has_samples, "the first samples")
            first.process.kill()
            first.process.wait()
            with listening(*collect) as second:
                second.await_message("receiving from")
                recorder.process.send_signal(signal.SIGINT)
                recorder.process.wait(60)
            total = samples_in(recorder.stderr)
    logs = list(tmp_path.iterdir())
    assert sum(info(log)["samples"] for log in logs) > total
    assert sum(folded(*logs).values()) == info(tmp_path)["samples"] == total
    assert info(tmp_path)["complete"]


def test_collector_splits_and_deletes_only_its_own(hour, tmp_path):
    port = free_port()
    foreign = tmp_path / parts(hour)[0].name
    foreign.write_bytes(parts(hour)[0].read_bytes())
    with listening("collect", f":{port}", "-o", tmp_path, "--split", "1m", "--keep", "100K"):
        send(port, b"".join(part.read_bytes() for part in parts(hour)))
    own = [part for part in parts(tmp_path) if part != foreign]
    assert foreign.exists() and 50 << 10 < sum(part.stat().st_size for part in own) <= 100 << 10
    assert folded(*own) == folded(*parts(hour)[-len(own):])
    with listening("collect", f":{port}", "-o", tmp_path, "--keep", "200ms"):
        wait_until(lambda: parts(tmp_path) == [foreign], "an idle collector to delete old logs")


def test_log_from_ssh_is_split_here(tmp_path):
    (tmp_path / "ssh").write_text('#!/bin/sh\nexec sh -c "$4"\n')
    (tmp_path / "ssh").chmod(0o755)
    summary = pmcprof("record", "--ssh", "mock", "--remote-program", PMCPROF, *SAMPLING, "--split",
                      "200ms", "-o", tmp_path / "logs", "--", workload("shares.c"), 1000,
                      env={**os.environ, "PATH": f"{tmp_path}:{os.environ['PATH']}"}).stderr
    each = [info(part) for part in parts(tmp_path / "logs")]
    assert len(each) >= 2 and sum(part["samples"] for part in each) == samples_in(summary)


def test_reset_empties_the_folder_of_this_recording(tmp_path, idle):
    folder, control = tmp_path / "logs", tmp_path / "control"
    os.mkfifo(control)
    with watched("record", *SAMPLING, "--split", "100ms", "--control", control, "-o", folder,
                 "-p", idle) as recorder:
        await_part(folder, 3)
        before, reset_ns = parts(folder), time.monotonic_ns()
        control.write_text("reset\n")
        wait_until(lambda: not set(before) & set(parts(folder)), "the earlier parts to go")
        recorder.process.terminate()
        recorder.finish()
    assert info(folder)["complete"]
    assert info(folder)["duration_ns"] < time.monotonic_ns() - reset_ns + 200e6


@needs("tmux")
def test_top_follows_a_recorder_from_part_to_part(tmp_path):
    with watched("record", *SAMPLING, "--split", "200ms", "-o", tmp_path, "--",
                 workload("shares.c"), 60000) as recorder:
        try:
            await_part(tmp_path, 2)
            with terminal(PMCPROF, "top", tmp_path) as window:
                window.sees(r"live(.|\n)*heavy")
                await_part(tmp_path, number(parts(tmp_path)[-1]) + 2)
                recorder.process.terminate()
                recorder.process.wait(60)
                window.sees(f"ended(.|\n)*: {info(tmp_path)['samples']:,} shown")
        finally:
            recorder.process.terminate()
            recorder.process.wait(60)


@needs("systemd-analyze")
def test_example_unit_is_valid(tmp_path):
    unit = tmp_path / UNIT.name
    unit.write_text(UNIT.read_text().replace("ExecStart=pmcprof", f"ExecStart={PMCPROF}"))
    assert unit.name not in run("systemd-analyze", "verify", "--man=no", unit).stderr


def test_command_of_the_example_unit_runs(tmp_path):
    unit = configparser.ConfigParser()
    unit.read_string(UNIT.read_text().replace("\\\n", ""))
    words = shlex.split(unit["Service"]["ExecStart"].replace("/var/log/pmcprof", str(tmp_path)))
    words.remove("--all-cpus")
    pmcprof(*words[1:], "--", "true")
    assert info(tmp_path)["complete"]
