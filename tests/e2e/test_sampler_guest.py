"""What needs a PMU or arm64: the first samples of frequency mode, and stacks beyond the copy."""

import functools
import re

import pytest

import guest
from harness import folded, info, not_sanitized

pytestmark = [guest.needs_guest, not_sanitized]

RECORD = "PMCPROF_PER_THREAD=1 pmcprof record"


@functools.cache
def results():
    return guest.boot({
        "short": f"{RECORD} -o short.pmc -- crowd threads 1 2",
        "threads": f"{RECORD} -o threads.pmc -- crowd threads 8 3",
        "births": f"{RECORD} -e cycles -c 15013 -o births.pmc -- crowd threads 100 0",
        "joined": f"{RECORD} --walker copy -o joined.pmc -- beyond_copy two_callers 150 80",
        "chain": f"{RECORD} --walker copy -o chain.pmc -- beyond_copy brief_calls 30",
    }, {f"bin/{name}": guest.cross_workload(f"{name}.c", "-fno-omit-frame-pointer")
        for name in ("crowd", "beyond_copy")})


def stacks(step):
    return folded(results().file(step, f"{step}.pmc"), "--no-inline")


@pytest.mark.parametrize("step", ["short", "threads"])
def test_samples_of_period_1_do_not_spoil_the_summary(step):
    assert float(re.search(r"([\d.]+)% whole", results().stderr(step))[1]) >= 99
    assert info(results().file(step, f"{step}.pmc"))["whole_stacks"] >= 99


def test_new_thread_that_is_still_in_the_kernel_has_no_invented_root():
    first = [stack for stack in stacks("births") if "schedule_tail" in stack]
    assert first
    assert all(re.fullmatch("_*clone3?|thread_start", stack[1]) and stack[2] == "ret_from_fork"
               for stack in first), first


def test_watchpoints_join_stacks_on_arm64():
    joined = {(stack[stack.index("two_callers") + 1], leaf) for stack in stacks("joined")
              for leaf in ("first_leaf", "second_leaf") if leaf in stack and "two_callers" in stack}
    assert joined == {("first_caller", "first_leaf"), ("second_caller", "second_leaf")}
    assert info(results().file("joined", "joined.pmc"))["joined"] > 50


def test_frame_pointers_go_on_beyond_the_copy_on_arm64():
    hot = {stack: count for stack, count in stacks("chain").items() if stack[-1] == "hot"}
    right = sum(count for stack, count in hot.items()
                if stack[-4:] == ("main", "brief_calls", "brief_large_frame", "hot"))
    assert right > 0.9 * sum(hot.values()) > 0, hot
