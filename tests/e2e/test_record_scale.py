"""`pmcprof record` on machines with many CPUs, and with several unwinding threads."""

import os
import re
import subprocess

import pytest

import stack_cases
from harness import PMCPROF, folded, info, not_sanitized, pmcprof, running, workload
from machines import Machine
from replay import replay

FAST = ["--walker", "copy", "-e", "cpu-clock", "-F", 4000]
NO_FRAME_POINTERS = "-fomit-frame-pointer"


def with_threads(count):
    return {**os.environ, "PMCPROF_UNWIND_THREADS": str(count)}


def ring_mib(maps):
    ranges = re.findall(r"^(\w+)-(\w+) .*\[perf_event\]$", maps, re.M)
    return sum(int(end, 16) - int(start, 16) for start, end in ranges) / 2**20


def rings_of(machine, log, *flags):
    return ring_mib(machine.pmcprof("record", *flags, "-o", log, "--", "sh", "-c",
                                    "cat /proc/$PPID/maps").stdout)


def confine(machine, cpus):
    machine.write("proc/self/cpuset", "/confined")
    machine.write("sys/fs/cgroup/confined/cpuset.cpus.effective", cpus)


@pytest.mark.parametrize("case", ["in_recursion", "in_handler", "in_child"])
def test_stacks_are_true_on_several_threads(tmp_path, case):
    pmcprof("record", *FAST, "-o", tmp_path / "log", "--", workload("stacks.c", NO_FRAME_POINTERS),
            case, 200, env=with_threads(3))
    stack_cases.check(case, folded(tmp_path / "log"))


def test_a_bad_number_of_threads_is_told(tmp_path):
    result = pmcprof("record", "-o", tmp_path / "log", "true", env=with_threads("many"))
    assert "PMCPROF_UNWIND_THREADS, which must be a number from 1 to 8" in result.stderr


@not_sanitized
def test_rings_of_192_cpus_are_small_unless_asked(tmp_path):
    machine = Machine("guest", cpus=192)
    assert 48 <= rings_of(machine, tmp_path / "log") <= 60
    assert {call.sample_stack_user for call in machine.opened()} <= {0, 36 << 10}
    if os.geteuid() == 0:
        assert rings_of(machine, tmp_path / "log", "--ring-size", "512K") > 96


@not_sanitized
def test_cpus_outside_the_cpuset_get_no_event(tmp_path):
    machine = Machine("guest", cpus=192)
    confine(machine, "0-3")
    machine.pmcprof("record", "-o", tmp_path / "log", "true")
    assert {call.cpu for call in machine.opened()} == {-1, 0, 1, 2, 3}


@not_sanitized
def test_a_target_that_leaves_its_cpuset_is_followed(tmp_path):
    machine = Machine("guest")
    confine(machine, "0")
    script = 'taskset -pc 1 $$; read line; exec "$0" in_recursion 200'
    command = machine.command("taskset", "-c", 0, PMCPROF, "record", "-o", tmp_path / "log", "--",
                              "sh", "-c", script, workload("stacks.c", NO_FRAME_POINTERS))
    with running(*command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL,
                 stderr=subprocess.PIPE, text=True) as recorder:
        assert any("following 1 more CPU from now on" in line for line in recorder.stderr)
        recorder.communicate("\n")
    stacks = folded(tmp_path / "log")
    assert sum(count for stack, count in stacks.items() if stack.count("recurse") == 300) > 100


@not_sanitized
def test_every_sample_of_many_busy_cpus_is_written_or_counted(tmp_path):
    script = '"$0" in_recursion 400; echo; read line; true'
    replayed = replay(tmp_path / "log", ["sh", "-c", script, workload("stacks.c")],
                      "--walker", "copy", cpus=48, kept=50, ticks=100, threads=2)
    summary = info(tmp_path / "log")
    # If the machine stalls, the samples that are due come at once, and only a ringful fits.
    assert replayed.written + replayed.overflowed == 46 * 100 and replayed.written > 46 * 5
    # The rest are the real ones, of 400 ms.
    assert 50 <= summary["samples"] + summary["lost"] - replayed.written <= 600
