"""stat on simulated machines, where every hardware event occurs once a nanosecond."""

import json
import subprocess

import pytest

from harness import PMCPROF, Steal, workload
from machines import Machine

SIX = "{r1,r2,r3,r4,r5,r6}"


def stat(machine, *arguments):
    result = machine.pmcprof("stat", "--json", *arguments)
    output = json.loads(result.stdout)
    return output["counters"], result.stderr, output["seconds"]


def work_on(cpu):
    return f"taskset -c {cpu} {workload('shares.c')} 30"


@pytest.mark.parametrize("target", [("true",), ("-a", "-d", "10ms")])
def test_a_group_that_never_gets_its_counters_is_told_as_that(target):
    counters, messages, _ = stat(Machine("amd-zen4", nmi_watchdog=1), "-e", f"{SIX},r7", *target)
    assert [counter["status"] for counter in counters] == ["not counted"] * 6 + ["counted"]
    assert messages.count("\n") == 1
    assert "the group of r1" in messages and "kernel.nmi_watchdog" in messages


def test_the_same_group_counts_without_the_watchdog():
    counters, messages, _ = stat(Machine("amd-zen4"), "-e", SIX, "true")
    assert ([counter["coverage"] for counter in counters], messages) == ([100] * 6, "")


def test_an_event_of_one_kind_of_core_counts_there_and_is_not_scaled():
    steal = Steal()
    (both, one), _, _ = stat(Machine("intel-hybrid"), "-e", "cycles,L1-dcache-load-misses", "--",
                             "sh", "-c", f"{work_on(0)}; {work_on(1)}; true")
    assert both["coverage"] == 100 and 50 - abs(one["coverage"] - 50) > 20 * steal.spared(200)
    assert 100 * one["value"] / both["value"] == pytest.approx(one["coverage"], abs=1)


def test_the_cpus_that_lack_an_event_lower_its_coverage():
    steal = Steal()
    (counter,), _, _ = stat(Machine("intel-hybrid", cpus=4), "-e", "L1-dcache-load-misses",
                            "-a", "-d", "300ms")
    assert counter["coverage"] == pytest.approx(50, abs=50 - 45 * steal.spared(300))


def test_a_target_on_the_other_kind_of_core_is_explained():
    result = Machine("intel-hybrid").run("taskset", "-c", 1, PMCPROF, "stat", "-e",
                                         "L1-dcache-load-misses", "true")
    assert "<not counted>" in result.stdout and "only one kind of core" in result.stderr


@pytest.mark.parametrize("name", ["intel-server", "intel-hybrid"])
@pytest.mark.parametrize("events", ["{slots,topdown-retiring}", "topdown-retiring"])
def test_a_top_down_metric_counts_under_slots(name, events):
    result = Machine(name).run("taskset", "-c", 0, PMCPROF, "stat", "--json", "-e", events, "true")
    slots, retiring = json.loads(result.stdout)["counters"]
    assert (slots["event"], retiring["event"]) == ("slots", "topdown-retiring")
    assert 0 < retiring["value"] < slots["value"]


def test_a_package_is_counted_once_and_in_its_unit():
    machine = Machine("intel-server", cpus=8, packages=2)
    steal = Steal()
    (energy,), _, seconds = stat(machine, "-e", "power/energy-pkg/", "-a", "-d", "300ms")
    assert (energy["unit"], energy["coverage"]) == ("Joules", 100)
    assert [call.cpu for call in machine.opened()] == [0, 4]
    assert energy["value"] / seconds == pytest.approx(2 * 50, rel=0.2 + steal.ms() / 300)
    assert "use -a" in stat(machine, "-e", "power/energy-pkg/", "-C", 1, "-d", "1ms")[1]


def test_a_cpu_that_comes_online_gets_a_row():
    machine = Machine("amd-zen4", cpus=4, online="0-2")
    with machine.running(PMCPROF, "stat", "--json", "-a", "--per", "cpu", "-e", "cycles",
                         "-I", "20ms", stdout=subprocess.PIPE, stderr=subprocess.PIPE,
                         text=True) as process:
        rows = (json.loads(line)["counters"] for line in process.stdout)
        assert len(next(rows)) == 3
        machine.set(online="0-3")
        assert next(counters for counters in rows if len(counters) == 4)[3]["cpu"] == 3
        assert "CPU 3 came online" in process.stderr.readline()
