"""Stacks that the kernel's copy does not hold: completed on proof, and cut otherwise."""

import collections
import os
import platform
import re

import pytest

from harness import WORKLOADS, folded, info, needs, record, run, scratch, shares_a_cpu, workload

pytestmark = pytest.mark.skipif(platform.machine() not in ("x86_64", "aarch64"),
                                reason="only x86-64 and arm64 are unwound")

FRAME_POINTERS = ("-fno-omit-frame-pointer", "-mno-omit-leaf-frame-pointer")
START = r"_start(;[^;]+){1,3};main"
THREAD = r"[^;]+;start_thread"


def ending_in(log, leaf):
    """Samples by their stack as far as the leaf, for those that have it."""
    lines = collections.Counter()
    for stack, samples in folded(log, "--no-inline").items():
        if leaf in stack:
            lines[";".join(stack[1:stack.index(leaf) + 1])] += samples
    assert sum(lines.values()) > 50
    return lines


def share(lines, pattern):
    return sum(n for line, n in lines.items() if re.fullmatch(pattern, line)) / sum(lines.values())


def record_case(tmp_path, *arguments, build=()):
    return record(tmp_path / "log", workload("beyond_copy.c", *build), *arguments,
                  flags=("--walker", "copy"))


@pytest.mark.parametrize("turn_ms", [1, 5, 30])
def test_one_recursion_under_two_callers_never_gets_the_other(tmp_path, turn_ms):
    log = record_case(tmp_path, "two_callers", 300, turn_ms)
    for name in ("first", "second"):
        right = rf"({START};two_callers;{name}_caller;(descend;){{101}}|(descend;)+){name}_leaf"
        assert share(ending_in(log, f"{name}_leaf"), right) == 1


def test_lasting_calls_are_joined_each_to_its_own_caller(tmp_path):
    log = record_case(tmp_path, "two_callers", 700, 400)
    for name in ("first", "second"):
        lines = ending_in(log, f"{name}_leaf")
        whole = rf"{START};two_callers;{name}_caller;(descend;){{101}}{name}_leaf"
        assert share(lines, whole) > 0.3
        assert share(lines, rf"{whole}|(descend;)+{name}_leaf") == 1
    assert info(log)["joined"] > 0.3 * info(log)["samples"]


@pytest.mark.parametrize("case, root", [("large_frame", START),
                                        ("large_in_thread", f"{THREAD};large_thread_main")])
def test_callers_of_a_lasting_large_frame_are_found_without_frame_pointers(tmp_path, case, root):
    lines = ending_in(record_case(tmp_path, case, 400), "hot")
    assert share(lines, f"{root};large_frame;hot") > 0.6
    assert share(lines, f"({root};)?large_frame;hot") == 1


def test_coroutine_is_not_joined_as_another_thread_may_resume_it(tmp_path):
    log = record_case(tmp_path, "in_coroutine", 150)
    assert share(ending_in(log, "hot"), "large_frame;hot") == 1 and info(log)["joined"] == 0


def test_frame_pointers_go_on_beyond_the_copy(tmp_path):
    lines = ending_in(record_case(tmp_path, "brief_calls", 100, build=FRAME_POINTERS), "hot")
    assert share(lines, ".*;main;brief_calls;brief_large_frame;hot") > 0.95


def test_frame_pointers_stop_at_a_function_that_sets_none(tmp_path):
    lines = ending_in(record_case(tmp_path, "mixed", 100, build=FRAME_POINTERS), "hot")
    known = "without_pointer;brief_calls;brief_large_frame;hot"
    assert share(lines, known) > 0.95
    assert not any("main" in line for line in lines)


def test_frame_pointers_lead_from_a_signal_stack_to_the_interrupted_one(tmp_path):
    lines = ending_in(record_case(tmp_path, "on_signal_stack", 100, build=FRAME_POINTERS), "hot")
    assert share(lines, ".*;main;on_signal_stack;interrupted;[^;]+;handler;hot") > 0.95


@shares_a_cpu
def test_pages_that_were_never_touched_end_only_the_first_copies(tmp_path):
    lines = ending_in(record_case(tmp_path, "untouched", 400), "hot")
    whole = f"{THREAD};thread_main;with_unused_buffer;hot"
    assert share(lines, whole) > 0.7
    assert share(lines, f"{whole}|with_unused_buffer;hot") == 1


@needs("go")
def test_work_on_gos_system_stack_keeps_the_callers_of_its_goroutine(tmp_path):
    run("go", "build", "-o", tmp_path / "program", WORKLOADS / "system_stack.go",
        env={"GOCACHE": str(scratch() / "go"), **os.environ})
    lines = ending_in(record(tmp_path / "log", tmp_path / "program"), "runtime.callers.func1")
    assert share(lines, r".*;main\.main;main\.outer;runtime\.callers;runtime\.systemstack[^;]*;"
                        r"runtime\.callers\.func1") > 0.95
