"""The in-kernel walker on arm64 and Debian's own kernel, with an emulated PMU and whole CPUs."""

import pytest

import stack_cases
from guest import CROSS, boot, cross_workload, needs_guest, shared_libraries
from harness import folded, info, needs, not_sanitized, workload
from test_guest import NOTICED, ONLINE, UNPLUG
from test_probes_guest import whole_program
from walkers import deep_stack_shares, walked_share

pytestmark = [pytest.mark.extended, needs_guest, needs("clang"), not_sanitized]

RECORD = "pmcprof-whole record --walker kernel -o $STEP.pmc"
PLACES = {
    "whole_cpus": f"{RECORD} -a -- stacks ends_in_call 300",
    "signed": f"{RECORD} -- signed in_recursion 300",
    "deep": f"{RECORD} -- deep_stack 450 500",
    "waits": f"{RECORD} --off-cpu -F 20 -- waits 30",
}


def boot_with_walker(steps, **options):
    return boot(steps, **options, files={
        "bin/pmcprof-whole": whole_program(),
        "bin/stacks": workload("stacks.c", compiler=CROSS + "gcc"),
        "bin/signed": cross_workload("stacks.c", "-mbranch-protection=standard"),
        "bin/waits": cross_workload("waits.c"),
        "bin/deep_stack": cross_workload("deep_stack.c"),
        **shared_libraries()})


@pytest.fixture(scope="module")
def results():
    steps = {case: f"{RECORD} -- stacks {case} 300" for case in stack_cases.CASES}
    return boot_with_walker({**steps, **PLACES}, cpu="max,pauth-impdef=on")


def log_of(results, step):
    return results.file(step, f"{step}.pmc")


@pytest.mark.parametrize("case", stack_cases.CASES)
def test_stack_is_right(results, case):
    stack_cases.check(case, folded(log_of(results, case), "--no-inline"))
    assert walked_share(log_of(results, case)) > 0.2


def test_return_addresses_lose_their_signatures(results):
    stack_cases.check("in_recursion", folded(log_of(results, "signed"), "--no-inline"))
    assert walked_share(log_of(results, "signed")) > 0.5


def test_whole_cpus_are_walked(results):
    log = log_of(results, "whole_cpus")
    stack_cases.check("ends_in_call", folded(log, "--no-inline", "--process", "stacks"))
    assert walked_share(log) > 0.5


def test_stack_beyond_the_copy_has_its_own_callers(results):
    assert deep_stack_shares(log_of(results, "deep"), 450)[0] > 0.8


def test_waits_are_walked(results):
    log = log_of(results, "waits")
    sleeps = [stack for stack in folded(log, "-e", "off-cpu") if "do_nanosleep" in stack]
    assert sleeps and all(stack[1] == "_start" and "main" in stack for stack in sleeps)
    # More than all the samples of time on the CPU.
    assert info(log)["walked_in_kernel"] > info(log)["events"][0]["samples"]


def test_cpu_that_arrives_or_returns_is_walked():
    work = "taskset 2 stacks ends_in_call 1000"
    record = f"{RECORD} -e cpu-clock -F 200"
    steps = {"returns": f"{record} -- sh -c '{UNPLUG}; {ONLINE}; sleep 1; {work}'",
             "whole_cpus": f"{record} -a -- sh -c '{UNPLUG}; {NOTICED}; {work}'",
             "arrives": f"{UNPLUG}; {record} -- sh -c '{ONLINE}; sleep 1; {work}'"}
    results = boot_with_walker(steps, cpus=2, counts_instructions=False)
    for step in steps:
        log = log_of(results, step)
        stacks = folded(log, "--no-inline", "--cpu", 1, "--focus", "ends_in_call")
        stack_cases.check("ends_in_call", stacks)
        assert stacks.total() > 100 and info(log)["lost"] == 0
        assert info(log)["walked_in_kernel"] > stacks.total() / 2
