"""Windows of time, slices and single waits."""

import calendar
import json
import os

import pytest

from harness import flat, pmcprof, record, shares_a_cpu, workload
from synthetic import Log

pytestmark = shares_a_cpu

MS = 1_000_000
EVENTS = ("cpu-clock", "off-cpu", "run-queue")
STARTED = calendar.timegm((2025, 3, 9, 22, 59, 0))  # 23:59 in the zone below
ZONE = {**os.environ, "TZ": "CET-1"}
IDLER = (10, 11, "idler", "demo")


def report(*arguments):
    return json.loads(pmcprof("report", *arguments, "--json", env=ZONE).stdout)


def wait(log, stack, seconds, length_ms, event="off-cpu", **options):
    return log.add(stack, period=length_ms * MS, seconds=seconds, event=event, **options)


@pytest.fixture(scope="module")
def midnight(tmp_path_factory):
    """A sample in each second of the two minutes around midnight."""
    log = Log(started=STARTED)
    for second in range(120):
        log.add(f"s{second}", seconds=second + 0.5)
    return log.reach(120).write(tmp_path_factory.mktemp("time") / "midnight.pmc")


@pytest.mark.parametrize("start, end, first, count", [
    ("23:59:10", "23:59:20", 10, 10),
    ("23:59:50", "0:00:10", 50, 20),
    (" 11:59:50 PM ", "12:00:05am", 50, 15),
    ("23:00", "00:00", 0, 60),
    ("00:00:30", None, 90, 30),
    (None, "00:00:00.75", 0, 61),
    ("2025-03-09 23:59:30", "2025/03/10", 30, 30),
    ("2025-03-09T22:59:30Z", "2025-03-10t01:00:00+02:00", 30, 30),
    ("22:59:30 UTC", "23:00 utc", 30, 30),
    ("09 Mar 2025 23:59:30.000", "Mon Mar 10 00:00:10 CET 2025", 30, 40),
    ("March 9, 2025 at 11:59:30 pm", f"@{STARTED + 45}", 30, 15),
    ("10s", "00:00", 10, 50),
    ("36500 days ago", "now", 0, 120),
])
def test_clock_times_choose_the_window(midnight, start, end, first, count):
    flags = [*(["--from", start] if start else []), *(["--until", end] if end else [])]
    assert {row["name"] for row in report(midnight, *flags)["rows"]} == {
        f"s{second}" for second in range(first, first + count)}


@pytest.mark.parametrize("text", ["01/02/2025", "25:00", "12:60", "2025-02-30", "13pm", "monday",
                                  "14:32 XYZ", "noonish", "1:2", "today 2025-01-01", ""])
def test_time_that_is_wrong_or_ambiguous_is_refused(midnight, text):
    assert "14:32" in pmcprof("report", midnight, "--from", text, status=2, env=ZONE).stderr


def test_window_is_repeated_with_its_day_and_one_outside_the_log_says_what_was_recorded(midnight):
    assert "from 2025-03-10 00:00:30.000" in pmcprof("report", midnight, "--from", "0:00:30",
                                                     env=ZONE).stdout
    for start in ("00:10", "10m"):
        assert "from 2025-03-09 23:59:00.000 to 2025-03-10 00:01:00.000" in pmcprof(
            "report", midnight, "--from", start, env=ZONE).stderr
    assert "ends before" in pmcprof("report", midnight, "--from", "14:10", "--until", "14:00",
                                    status=2).stderr


def test_time_of_day_is_taken_on_the_latest_day_of_the_logs(tmp_path):
    logs = [Log(started=STARTED + day * 86400).add(f"day{day}", seconds=5).reach(60)
            .write(tmp_path / f"{day}.pmc") for day in range(3)]
    assert [row["name"] for row in report(*logs, "--from", "23:59")["rows"]] == ["day2"]


@pytest.mark.parametrize("start, end, expected_ms", [
    ("1.25", "1.5", 250), ("0.5", "1.1", 100), ("1.9", "5", 100), ("2", "3", 0), ("0", "1", 0)])
def test_waits_are_cut_at_the_window(tmp_path, start, end, expected_ms):
    log = wait(Log(events=EVENTS), "main nap", 1, 1000).reach(5).write(tmp_path / "log")
    assert report(log, "-e", "off-cpu", "--from", start, "--until", end)["weight"] == (
        expected_ms * MS)


def test_wall_time_includes_the_run_queue(tmp_path):
    log = Log(events=EVENTS).add("main work", 100, period=MS)
    wait(wait(log, "main nap", 1, 600), "main work", 2, 300, event="run-queue")
    result = report(log.write(tmp_path / "log"), "-e", "wall")
    assert result["weight"] == 1000 * MS
    assert [(row["name"], row["self"]) for row in result["rows"][:2]] == [("nap", 60), ("work", 40)]


@pytest.mark.parametrize("stack, charged, call", [
    ("main lock_row libc.so.6!pthread_mutex_lock libc.so.6!futex_wait", "lock_row",
     "pthread_mutex_lock"),
    (["main", "LockAcquire", 0x44, "ProcSleep", "WaitLatch", "libc.so.6!epoll_wait"],
     "LockAcquire", "epoll_wait"),
    (["main", 0x44, "libc.so.6!read"], "demo+0x44", "read"),
    ("main take_job std::condition_variable::wait __futex", "take_job",
     "std::condition_variable::wait"),
    ("cond_wait libc.so.6!syscall", "cond_wait", "syscall"),
])
def test_wait_is_charged_to_the_frame_that_says_what_for(tmp_path, stack, charged, call):
    log = wait(Log(events=EVENTS).add(stack), stack, 0, 5).write(tmp_path / "log")
    first = report(log, "-e", "off-cpu")["rows"][0]
    assert (first["name"], first["self"], first["waits_in"]) == (charged, 100, call)
    assert report(log)["rows"][0]["name"] != charged


def test_real_waits_are_charged_to_the_program_and_listed(tmp_path):
    log = record(tmp_path / "log", workload("waits.c"), 5, flags=["--off-cpu"])
    rows = flat(log, "-e", "off-cpu")
    assert rows["sleeping"]["samples"] >= 5 and rows["stuck"]["self"] > 0
    assert not [name for name, row in rows.items() if "schedule" in name and row["self"]]
    kernel = {row["name"] for row in rows.values() if row["object"].startswith("[kernel")}
    assert not kernel & set(flat(log, "-e", "off-cpu", "--hide", "@kernel"))
    naps = [row for row in report(log, "--waits", "-e", "off-cpu")["rows"]
            if row["name"] == "sleeping"]
    assert len(naps) == 5 and all(row["weight"] > 29 * MS for row in naps)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """A minute with a stall of 100 ms on the CPU at 23 s, and one off it at 41.95 s."""
    log = Log(events=EVENTS, started=STARTED)
    for tick in range(6000):
        seconds = tick / 100
        if 2310 <= tick < 2320:
            log.add("main serve scan_keys compare", 10, period=MS, seconds=seconds)
        elif tick == 4195:
            wait(log, "main serve sync_disk libc.so.6!fsync", seconds, 50)
        elif tick == 4200:
            wait(log, "main serve sync_disk libc.so.6!fsync", seconds, 50)
        elif not 4195 < tick < 4205:
            log.add("main serve get", 5, period=MS, seconds=seconds)
            wait(log, "main next_request libc.so.6!epoll_wait", seconds + 0.005, 5)
        if tick % 50 == 0:
            wait(log, "thread take_job libc.so.6!pause", seconds, 500, thread=IDLER)
    return log.reach(60).write(tmp_path_factory.mktemp("time") / "server.pmc")


def test_slices_add_up_and_a_stall_on_the_cpu_stands_out(server):
    result = report(server, "--by", "time")
    assert result["slice_ns"] == 1000 * MS and len(result["rows"]) == 60
    assert sum(row["weight"] for row in result["rows"]) == result["weight"]
    assert [(row["start_ns"], row["peak"]["weight"]) for row in result["rows"] if "peak" in row
            ] == [(23000 * MS, 100 * MS)]
    assert result["rows"][23]["start_unix_ns"] == (STARTED + 23) * 10**9
    assert [row["name"] for row in result["rows"][23]["functions"]] == ["get", "compare"]
    assert result["gap"]["start_ns"] == 41940 * MS and result["gap"]["length_ns"] == 110 * MS
    lines = pmcprof("report", server, "--by", "time", env=ZONE).stdout.splitlines()
    assert any(line.startswith("Peak at 23s: 100.00 ms") for line in lines[:10])
    assert next(line for line in lines if line.startswith("  23s")).split()[1:5] == [
        "23:59:23", "550.00", "ms", "#" * 20]


def test_wait_is_shared_among_the_slices_that_it_crosses(server):
    result = report(server, "--by", "time", "-e", "off-cpu", "--focus", "sync_disk",
                    "--slice", "40ms", "--from", "41.9", "--until", "42.1")
    assert [(row["name"], row["weight"] // MS) for row in result["rows"] if row["weight"]] == [
        ("41.92s", 10), ("41.96s", 40), ("42.00s", 40), ("42.04s", 10)]
    assert "longer --slice" in pmcprof("report", server, "--by", "time", "--slice", "1us",
                                       status=1).stderr


def test_slices_of_several_recordings_follow_the_clock(tmp_path):
    logs = [Log(started=STARTED + shift).add(name, seconds=0.5).reach(1).write(tmp_path / name)
            for name, shift in (("late", 3), ("early", 0))]
    rows = report(*logs, "--by", "time", "--slice", "1s")["rows"]
    assert [(row["start_ns"] // 10**9, [each["name"] for each in row["functions"]])
            for row in rows] == [(0, ["early"]), (1, []), (2, []), (3, ["late"])]


def test_longest_wait_is_joined_from_its_pieces_and_comes_before_idle_threads(server):
    rows = report(server, "--waits")["rows"]
    assert {key: rows[0][key] for key in ("start_ns", "weight", "stack", "waits_in")} == {
        "start_ns": 41950 * MS, "weight": 100 * MS, "waits_in": "fsync",
        "stack": ["main", "serve", "sync_disk", "fsync"]}
    assert [row["name"] for row in rows] == ["sync_disk", *["next_request"] * 5, "take_job"]
    assert rows[-1]["throughout"] and rows[-1]["weight"] == 60000 * MS
    assert len(report(server, "--waits", "--focus", "next_request")["rows"]) == 20
    text = pmcprof("report", server, "--waits", env=ZONE).stdout
    assert "100.00 ms    41.950s  23:59:41.950" in text and "<- serve <- main" in text


def test_waits_need_a_log_that_has_them(midnight, server):
    assert "--off-cpu" in pmcprof("report", midnight, "--waits", status=1).stderr
    assert "run-queue" in pmcprof("report", server, "--waits", "-e", "cpu-clock", status=2).stderr
