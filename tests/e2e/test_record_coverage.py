"""What `pmcprof record` misses of an event is measured, shown, and where possible avoided."""

import re
import subprocess
from pathlib import Path

import pytest

import guest
from harness import (PMCPROF, Steal, flat, flat_rows, info, needs, needs_root, not_sanitized,
                     pmcprof, record, run, share_tolerance, shares_a_cpu, wait_until, workload)
from machines import Machine
from test_record import as_nobody, needs_paranoid_2

pytestmark = shares_a_cpu


def coverage(log):
    return {event["name"]: event["coverage"] for event in info(log)["events"]}


def test_an_ordinary_run_is_covered(tmp_path):
    program, steal = workload("shares.c"), Steal()
    assert coverage(record(tmp_path / "log", program, 500))["cpu-clock"] > 85 * steal.spared(500)


@pytest.mark.parametrize("event", ["cpu-clock", "{cpu-clock,page-faults}"])
def test_short_threads_are_told_with_their_cure(tmp_path, event):
    result = pmcprof("record", "-e", event, "-F", 500, "-o", tmp_path / "log", "--",
                     workload("rhythms.c"), "short", 600, 500)
    (clock, *_) = info(tmp_path / "log")["events"]
    # 300 ms are 150 samples.
    assert clock["coverage"] < 50
    assert clock["coverage"] <= 100 * (clock["samples"] + 1) / 150 * 1.05
    assert re.search(r"cpu-clock covers \d+%.*: threads .* -a", result.stderr)


@needs_root
@needs_paranoid_2
def test_time_in_the_kernel_that_may_not_be_sampled_is_told():
    command, log = as_nobody()
    result = run(*command, "record", "-e", "cpu-clock", "-o", log, "--", "dd", "if=/dev/zero",
                 "of=/dev/null", "bs=1M", "count=6000")
    assert coverage(log)["cpu-clock"] < 30
    assert "spent in the kernel" in result.stderr


def test_a_program_in_step_with_the_frequency_gets_its_true_shares(tmp_path):
    pmcprof("record", "-e", "cpu-clock", "-F", 999, "-o", tmp_path / "log", "--",
            workload("rhythms.c"), "lockstep", 999, 1000)
    rows = flat(tmp_path / "log")
    for name in ("first_half", "second_half"):
        assert rows[name]["total"] == pytest.approx(50, abs=share_tolerance(50, 1000))


def test_multiplexed_events_show_their_share_of_the_counters(tmp_path):
    # Timers stand in for the counters. Those that fire in a row make the kernel pause all timers.
    events = ",".join(f"r{number:x}/period={1_700_000 + 61_007 * number}/"
                      for number in range(1, 13))
    steal = Steal()
    result = Machine("amd-zen4").pmcprof("record", "-e", events, "--unwind", "none", "-o",
                                         tmp_path / "log", "--", workload("shares.c"), 500)
    # The simulator makes up for a stalled turn, so its events lose that time twice.
    slack = 50 - 38 * steal.spared(500) ** 2
    assert list(coverage(tmp_path / "log").values()) == pytest.approx([50] * 12, abs=slack)
    assert result.stderr.count("multiplexing") == 1 and re.search(r"r1\S* covers", result.stderr)


def test_a_group_that_never_gets_its_counters_is_told_as_that(tmp_path):
    result = Machine("amd-zen4", nmi_watchdog=1).pmcprof(
        "record", "-e", "{r1,r2,r3,r4,r5,r6}", "-o", tmp_path / "log", "--",
        workload("shares.c"), 100)
    assert set(coverage(tmp_path / "log").values()) == {0}
    assert "NMI watchdog" in result.stderr and "ran too little" not in result.stderr


def test_an_event_of_one_kind_of_core_shows_the_time_on_the_other(tmp_path):
    script = 'taskset -c 0 "$0" 300; taskset -c 1 "$0" 300'
    steal = Steal()
    result = Machine("intel-hybrid").pmcprof(
        "record", "-e", "L1-dcache-load-misses", "-o", tmp_path / "log", "--", "sh", "-c", script,
        workload("shares.c"))
    assert coverage(tmp_path / "log")["L1-dcache-load-misses"] == pytest.approx(
        50, abs=50 - 38 * steal.spared(600))
    assert "one kind of core" in result.stderr


def test_default_falls_back_where_cycles_count_but_cannot_sample(tmp_path):
    result = Machine("guest", interrupts="none").pmcprof(
        "record", "-o", tmp_path / "log", "--", workload("shares.c"), 100)
    assert "sampling cpu-clock" in result.stderr and "heavy" in flat(tmp_path / "log")


def record_around(machine, log, flags, change, then):
    """Records a shell that runs the script `then` once change() has happened."""
    with machine.running(PMCPROF, "record", *flags, "-o", log, "--", "sh", "-c",
                         f"echo ready; read go; {then}", workload("shares.c"),
                         stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                         stderr=open(log.with_suffix(".err"), "w"), text=True) as recorder:
        recorder.stdout.readline()
        change()
        recorder.communicate("go\n", timeout=60)
        assert recorder.returncode == 0, log.with_suffix(".err").read_text()


def test_a_lowered_sample_rate_does_not_end_a_group_recording(tmp_path):
    machine = Machine("intel-server", kernel="5.10")
    record_around(machine, tmp_path / "log", ("-e", "{cycles,instructions}", "-F", 2000),
                  lambda: machine.set(max_sample_rate=1000), '"$0" 400; true')
    assert flat(tmp_path / "log", "--event", "instructions")["heavy"]["total"] > 40


def test_a_cpu_that_comes_online_is_sampled(tmp_path):
    machine = Machine("intel-server", online="0")

    def plug():
        machine.set(online="0-1")
        wait_until(lambda: "CPU 1 came online" in (tmp_path / "log.err").read_text(), "the CPU")

    record_around(machine, tmp_path / "log", (), plug, 'taskset -c 1 "$0" 400')
    assert flat(tmp_path / "log")["heavy"]["total"] > 40
    assert max(flat_rows(tmp_path / "log", "--by", "cpu"),
               key=lambda row: row["samples"])["name"].endswith("1")


@needs_root
@needs("unshare")
@pytest.mark.skipif(not Path("/proc/self/timens_offsets").exists(), reason="needs time namespaces")
@pytest.mark.parametrize("offset_s", [100000, -20])
def test_a_recorder_in_a_time_namespace_keeps_its_names_and_times(tmp_path, offset_s):
    run("unshare", "--time", "--fork", f"--monotonic={offset_s}", PMCPROF, "record", "-e",
        "cpu-clock", "-o", tmp_path / "log", "--", workload("shares.c"), 300)
    summary = info(tmp_path / "log")
    assert 0.3e9 <= summary["duration_ns"] < 15e9 and summary["whole_stacks"] > 98
    # The first 50 ms cannot hold all 300 ms of work, and the rest cannot be empty.
    assert "light" in flat(tmp_path / "log", "--from", "50ms")
    assert "heavy" in flat(tmp_path / "log")


@not_sanitized
@guest.needs_guest
class TestWithPrivilegesInAGuest:
    @pytest.fixture(scope="class")
    def results(self):
        short = "-e cpu-clock -- rhythms short 800 400"
        return guest.boot({
            "wide": f"shares 200 & pmcprof record -o wide.pmc {short}; wait",
            "narrow": f"pmcprof record --per-thread -o narrow.pmc {short}",
        }, {f"bin/{name}": guest.cross_workload(f"{name}.c") for name in ("rhythms", "shares")})

    def test_short_threads_are_caught_on_whole_cpus(self, results):
        log = results.file("wide", "wide.pmc")
        assert "on whole CPUs" in results.stderr("wide")
        assert coverage(log)["cpu-clock"] > 75
        assert flat(log)["short_life"]["total"] > 50

    def test_other_processes_stay_out_of_the_log(self, results):
        log = results.file("wide", "wide.pmc")
        assert all("rhythms" in row["name"] for row in flat_rows(log, "--by", "process"))

    def test_per_thread_keeps_to_the_threads(self, results):
        assert "whole CPUs, and" not in results.stderr("narrow")
        assert coverage(results.file("narrow", "narrow.pmc"))["cpu-clock"] < 60
