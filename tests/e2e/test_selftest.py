"""pmcprof selftest passes on machines that work, and fails on those that lie."""

import platform
import re
import shutil

import pytest

from harness import PMCPROF, needs, not_sanitized, run, scratch
from machines import MACHINES, Machine

ROUNDS = 300_000_000
QUICK = ["selftest", "-d", "100ms"]

pytestmark = pytest.mark.skipif(platform.machine() not in ("x86_64", "aarch64"),
                                reason="the counted loop is written for x86-64 and arm64")


@pytest.fixture(autouse=True)
def logs_in_tmp_path(tmp_path, monkeypatch):
    scratch()  # which must not be made there
    monkeypatch.setenv("TMPDIR", str(tmp_path))


def loop_counts(instructions=2 * ROUNDS + 900_000, branches=ROUNDS + 200_000):
    """What a PMU would count for the loop and the program's start, by generic and Arm's codes."""
    return {(0, 1): instructions, (8, 0x08): instructions, (9, 0x08): instructions,
            (0, 4): branches, (8, 0x21): branches, (9, 0x21): branches}


def checks(text, outcome):
    return re.findall(rf"^  {outcome} +(\S.*?)  ", text, re.MULTILINE)


@not_sanitized
@pytest.mark.parametrize("name", MACHINES)
def test_it_passes_on_a_machine_that_works(name):
    text = Machine(name, counts=loop_counts()).pmcprof(*QUICK, status=None).stdout
    kinds = 2 if name in ("intel-hybrid", "arm-big-little") else 1
    assert checks(text, "FAILED") == [], text
    assert checks(text, "skipped") == (["sample precisely"] if name == "guest" else [])
    assert len(checks(text, "ok")) == 1 + 7 * kinds - (name == "guest")


def test_wrong_counts_and_stacks_fail_with_what_a_report_needs(tmp_path):
    machine = Machine("guest", registers="wrong", counts=loop_counts(instructions=1.1 * 2 * ROUNDS))
    text = machine.pmcprof(*QUICK, status=1).stdout
    assert checks(text, "FAILED") == ["count instructions", "sample the default event",
                                      "sample at a fixed period"]
    assert "2.2000 a round of a loop that has 2" in text
    assert "PMU cpu: type 4, CPUs all, processor GenuineIntel-6-55-4" in text
    assert "stat --json -e instructions:u" in text and "stat --json -e branches" not in text
    folder, = tmp_path.iterdir()
    assert f"the logs in {folder}" in text and len(list(folder.iterdir())) == 2


@not_sanitized
def test_interrupts_that_never_come_fail():
    machine = Machine("guest", interrupts="lost", counts=loop_counts())
    text = machine.pmcprof(*QUICK, status=1).stdout
    assert re.search(r"FAILED +sample the default event +cycles: only 0 samples", text)


@needs("strip")
def test_without_a_pmu_a_stripped_program_says_what_it_could_not_check(tmp_path):
    machine = Machine("guest")
    shutil.rmtree(machine.root / "sys/bus/event_source/devices/cpu")
    run("strip", PMCPROF, "-o", tmp_path / "pmcprof")
    text = machine.run(tmp_path / "pmcprof", "selftest", "-d", "300ms").stdout
    assert checks(text, "ok") == ["count page-faults", "sample the default event"]
    assert len(checks(text, "skipped")) == 6 and "says nothing about hardware counters" in text
    assert [path.name for path in tmp_path.iterdir()] == ["pmcprof"]


def test_a_machine_that_forbids_all_events_is_no_bug():
    result = Machine("guest", paranoid=3, capability="none").pmcprof("selftest", status=1)
    assert "nothing can be checked" in result.stderr and "paranoid is 3" in result.stderr
    assert result.stdout == ""
