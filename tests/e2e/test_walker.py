"""Stacks that are walked in the kernel are those of the copy, and go on beyond it."""

import platform
import re
import shutil

import pytest

import stack_cases
from harness import (AS_NOBODY, PMCPROF, WORKLOADS, Steal, folded, info, needs, needs_root,
                     not_sanitized, pmcprof, record, run, running, scratch, shares_a_cpu,
                     wait_until, workload)
from symbol_tools import needs_namespaces
from test_beyond_copy import ending_in
from test_unwind import BUILDS
from walkers import HAS_BPF, deep_stack_shares, needs_kernel_walker, walked_share

KERNEL = ("--walker", "kernel")


@needs_kernel_walker
@pytest.mark.parametrize("case", stack_cases.CASES)
def test_stack_is_right(tmp_path, case):
    log = record(tmp_path / "log", workload("stacks.c"), case, 200, flags=KERNEL)
    stack_cases.check(case, folded(log, "--no-inline"))
    assert info(log)["whole_stacks"] > 97
    # That frame's rule is an expression, which only the copy's walk evaluates.
    assert case == "in_realigned" or walked_share(log) > 0.1


@needs_kernel_walker
@not_sanitized
@pytest.mark.parametrize("build", ["static", "no_header", "debug_frame", "frame_pointers"])
def test_stack_is_right_in_other_builds(tmp_path, build):
    log = record(tmp_path / "log", workload("stacks.c", *BUILDS[build]), "in_prologues", 200,
                 flags=KERNEL)
    stack_cases.check("in_prologues", folded(log, "--no-inline"))
    assert walked_share(log) > 0.1


@needs_kernel_walker
@pytest.mark.parametrize("depth, frame_bytes", [(450, 1024), (3, 300_000), (3000, 32)])
def test_stack_beyond_the_copy_has_its_own_callers(tmp_path, depth, frame_bytes):
    log = record(tmp_path / "log", workload("deep_stack.c", f"-DFRAME_BYTES={frame_bytes}"), depth,
                 500, flags=(*KERNEL, "-F", 500))
    # A call that was stalled lasts long enough to be joined, which is not the kernel's walk.
    assert deep_stack_shares(log, depth)[0] > 0.6 + info(log)["joined"] / info(log)["samples"]


@needs_kernel_walker
def test_stack_beyond_the_logs_depth_is_cut(tmp_path):
    log = record(tmp_path / "log", workload("deep_stack.c", "-DFRAME_BYTES=32"), 9000, 300,
                 flags=(*KERNEL, "-F", 500))
    assert deep_stack_shares(log, 9000) == (0, 1)
    assert 1 + 3000 < max(map(len, folded(log, "--no-inline"))) <= 1 + 8192


@needs_kernel_walker
def test_stack_goes_from_a_signal_stack_to_the_interrupted_one(tmp_path):
    log = record(tmp_path / "log", workload("beyond_copy.c"), "on_signal_stack", 300, flags=KERNEL)
    hot = ending_in(log, "hot")
    whole = rf"{stack_cases.START};on_signal_stack;interrupted;[^;]+;handler;hot"
    assert all(re.fullmatch(rf"{whole}|(interrupted;)?[^;]+;handler;hot", line) for line in hot)
    assert sum(n for line, n in hot.items() if re.fullmatch(whole, line)) > 0.3 * sum(hot.values())


@needs_kernel_walker
@pytest.mark.parametrize("way, build_id", [("dlopen", "sha1"), ("dlopen", "none"), ("pid", "none"),
                                           ("exec", "none")])
def test_code_that_replaces_other_code_never_gets_its_rules(tmp_path, way, build_id):
    kind = ("-no-pie",) if way == "exec" else ("-shared", "-fPIC")
    large, small = (workload("replaced_code.c", *kind, f"-DFRAME_BYTES={size}",
                             f"-Wl,--build-id={build_id}") for size in (80, 16))
    command = [large, way, 150, small] if way == "exec" else \
        [workload("replaced_code.c", "-DFRAME_BYTES=16"), way, 150, large, small]
    log = tmp_path / "log"
    result = pmcprof("record", "-e", "cpu-clock", "-F", 2000, *KERNEL, "-o", log, "--", *command)
    assert len(set(result.stdout.split())) == 1

    lines = {";".join(stack[1:]): n for stack, n in folded(log, "--no-inline").items()
             if stack[-1] == "work"}
    cut = lines.pop("work", 0)
    assert [line for line in lines
            if not re.fullmatch(rf"{stack_cases.START};repeat(;descend){{20}};work", line)] == []
    # Only a library without a build id goes unnoticed until the recorder has seen its mapping.
    assert cut == 0 or (way, build_id) == ("dlopen", "none")
    assert sum(lines.values()) > 200 and walked_share(log) > 0.2


@needs_kernel_walker
@shares_a_cpu
def test_no_sample_of_a_young_process_is_dropped(tmp_path):
    script = 'for i in $(seq 30); do "$0" in_recursion 10; done'
    log = record(tmp_path / "log", "sh", "-c", script, workload("stacks.c"), flags=KERNEL)
    burning = {";".join(stack[1:]): n for stack, n in folded(log, "--no-inline").items()
               if "burn" in stack}
    assert all(re.fullmatch(stack_cases.CASES["in_recursion"][1], line) for line in burning)
    assert sum(burning.values()) > 0.8 * 30 * 10 * 2
    assert info(log)["lost"] == 0


@needs_kernel_walker
@shares_a_cpu
def test_auto_goes_over_to_the_kernel_in_a_running_process_and_covers_it(tmp_path):
    log = tmp_path / "log"

    def has_walked():
        return pmcprof("info", log, status=None).returncode == 0 and \
            info(log)["walked_in_kernel"] > 500

    steal = Steal()
    with running(workload("stacks.c"), "in_thread", 100_000) as process, \
            running(PMCPROF, "record", "-e", "cpu-clock", "-F", 2000, "-o", log, "-p",
                    process.pid) as recorder:
        wait_until(has_walked, "samples that were walked in the kernel")
        recorder.terminate()
        recorder.wait()
    stack_cases.check("in_thread", folded(log, "--no-inline"))
    assert info(log)["walker"] == "kernel"
    assert 85 * steal.spared(info(log)["samples"] / 2) < info(log)["events"][0]["coverage"] <= 100
    assert re.search(r"Walker: +kernel, for [\d,]+ of [\d,]+ samples", pmcprof("info", log).stdout)


@needs_kernel_walker
def test_samples_in_the_kernel_and_waits_have_both_kinds_of_frames(tmp_path):
    program = "import os, time\nfor _ in range(700): time.sleep(0.001); os.urandom(200000)"
    log = record(tmp_path / "log", "/usr/bin/python3", "-S", "-c", program,
                 flags=(*KERNEL, "--off-cpu"))
    for event, call in (("off-cpu", "sys_clock_nanosleep"), ("cpu-clock", "sys_getrandom")):
        lines = {";".join(stack[1:]): n for stack, n in folded(log, "-e", event).items()}
        calls = {line: n for line, n in lines.items() if call in line}
        assert sum(calls.values()) > 0.5 * sum(lines.values())
        assert all(re.match(r"_start;.*;Py_BytesMain;", line) for line in calls)
    assert walked_share(log) > 0.6


@needs_kernel_walker
def test_samples_that_find_the_ring_full_are_counted_once(tmp_path):
    # The workload stops the recorder, which is its parent, for the second half of its run.
    script = '"$0" 450 300 && kill -STOP $PPID && "$0" 450 300; kill -CONT $PPID'
    steal = Steal()
    log = record(tmp_path / "log", "sh", "-c", script, workload("deep_stack.c"),
                 flags=(*KERNEL, "--ring-size", "256K"))
    summary = info(log)
    due = summary["samples"] / (summary["events"][0]["coverage"] / 100)
    assert summary["lost"] > 300
    assert summary["samples"] + summary["lost"] == pytest.approx(
        due, abs=0.15 * due + 2 * steal.ms())


@needs_kernel_walker
def test_group_goes_by_the_copy_beside_an_event_that_is_walked(tmp_path):
    log = tmp_path / "log"
    pmcprof("record", *KERNEL, "-e", "{task-clock,page-faults}", "-e", "cpu-clock", "-F", 1000,
            "-o", log, "--", workload("stacks.c"), "ends_in_call", 300)
    alone = next(event for event in info(log)["events"] if event["name"] == "cpu-clock")
    assert 0 < info(log)["walked_in_kernel"] <= alone["samples"]
    for event in ("task-clock", "cpu-clock"):
        stack_cases.check("ends_in_call", folded(log, "--no-inline", "-e", event))


@needs_kernel_walker
@needs("go")
@not_sanitized
def test_go_is_taught_address_by_address(tmp_path):
    run("go", "build", "-o", tmp_path / "go", WORKLOADS / "goroutines.go")
    log = record(tmp_path / "log", tmp_path / "go", flags=KERNEL)
    hot = [";".join(stack[1:]) for stack in folded(log, "--no-inline") if stack[-1] == "main.hot"]
    assert hot and walked_share(log) > 0.1
    assert all(re.fullmatch(r"runtime\.goexit[^;]*;(main\.main\.\w+;)?main\.worker;main\.hot", line)
               for line in hot)


def test_copy_walks_nothing_in_the_kernel(tmp_path):
    log = record(tmp_path / "log", workload("stacks.c"), "ends_in_call", 150,
                 flags=("--walker", "copy"))
    assert (info(log)["walker"], info(log)["walked_in_kernel"]) == ("copy", 0)


@needs_root
def test_without_privileges_auto_copies_and_kernel_says_why_it_cannot():
    folder = scratch() / "walker"
    folder.mkdir(exist_ok=True)
    folder.chmod(0o777)
    command = [*AS_NOBODY, shutil.copy(PMCPROF, folder), "record", "-e", "cpu-clock", "-o",
               folder / "log"]
    result = run(*command, *KERNEL, "true", status=None)
    if "perf_event_paranoid" in result.stderr:
        pytest.skip("users may not sample here")
    assert result.returncode != 0 and "cannot walk stacks in the kernel" in result.stderr
    assert ("CAP_BPF" if HAS_BPF else "built without BPF") in result.stderr

    run(*command, workload("stacks.c"), "ends_in_call", 150)
    stack_cases.check("ends_in_call", folded(folder / "log", "--no-inline"))
    assert info(folder / "log")["walker"] == "copy"


@needs_kernel_walker
@needs_namespaces
def test_without_btf_auto_copies_and_kernel_says_why_it_cannot(tmp_path):
    command = ["unshare", "-m", "sh", "-c", 'mount -t tmpfs none /sys/kernel/btf && exec "$@"',
               "sh", PMCPROF, "record", "-e", "cpu-clock", "-o", tmp_path / "log"]
    assert "CONFIG_DEBUG_INFO_BTF" in run(*command, *KERNEL, "true", status=1).stderr
    run(*command, workload("stacks.c"), "ends_in_call", 150)
    stack_cases.check("ends_in_call", folded(tmp_path / "log", "--no-inline"))
    assert info(tmp_path / "log")["walker"] == "copy"


@needs_kernel_walker
@pytest.mark.parametrize("walker", ["kernel", "copy"])
def test_top_takes_the_choice_of_walker(tmp_path, walker):
    log = tmp_path / "log"
    pmcprof("top", "-e", "cpu-clock", "--walker", walker, "--save", log, "--", workload("stacks.c"),
            "ends_in_call", 200)
    stack_cases.check("ends_in_call", folded(log, "--no-inline"))
    assert (walked_share(log) > 0) == (walker == "kernel")


@pytest.mark.parametrize("flags", [("--unwind", "fp"), ("-e", "{cpu-clock,page-faults}")])
def test_kernel_with_nothing_to_walk_is_refused(tmp_path, flags):
    result = pmcprof("record", *KERNEL, *flags, "-o", tmp_path / "log", "true", status=2)
    assert "--walker kernel has nothing to walk" in result.stderr


@needs_kernel_walker
@pytest.mark.extended
@pytest.mark.skipif(platform.machine() != "x86_64", reason="its code is for x86-64")
def test_rules_that_outgrow_the_tables_make_room_for_later_code(tmp_path):
    """Each byte of `crowd` has a rule of its own: twice as many as the tables hold."""
    (tmp_path / "crowd.s").write_text("""
        .globl crowd; .type crowd, @function
        crowd: .rept 8192; .cfi_startproc; .rept 128
        push %rax; .cfi_def_cfa_offset 16; pop %rax; .cfi_def_cfa_offset 8
        .endr; .cfi_endproc; .endr
        .cfi_startproc; ret; .cfi_endproc; .size crowd, . - crowd
        .section .note.GNU-stack, "", @progbits
        """)
    (tmp_path / "main.c").write_text(
        "#include <time.h>\nvoid crowd(void);\n"
        "int main(void) { while (clock() < CLOCKS_PER_SEC / 2) crowd(); }")
    run("gcc", "main.c", "crowd.s", "-o", "crowd", cwd=tmp_path)
    log = record(tmp_path / "log", "sh", "-c", '"$0"; sleep 2; "$1" in_recursion 1500',
                 tmp_path / "crowd", workload("stacks.c"), flags=KERNEL)
    crowded = [";".join(stack[1:]) for stack in folded(log, "--no-inline") if stack[-1] == "crowd"]
    assert crowded and all(re.fullmatch(f"{stack_cases.START};crowd", line) for line in crowded)
    stack_cases.check("in_recursion", folded(log, "--no-inline", "--process", "stacks"))
    assert walked_share(log) > 0.6


@needs_kernel_walker
@pytest.mark.extended
def test_process_with_more_libraries_than_its_table_holds_gets_no_false_caller(tmp_path):
    library = workload("replaced_code.c", "-shared", "-fPIC", "-DFRAME_BYTES=16")
    copies = [shutil.copy(library, tmp_path / f"copy{number}.so") for number in range(150)]
    program = ("import ctypes, sys\nfor library in [*map(ctypes.CDLL, sys.argv[1:])] * 2:\n"
               "    for _ in range(10): library.work()")
    log = record(tmp_path / "log", "/usr/bin/python3", "-c", program, *copies, flags=KERNEL)
    lines = ending_in(log, "work")
    whole = {line: n for line, n in lines.items() if line != "work"}
    assert all(re.match(r"_start;.*;Py_BytesMain;", line) for line in whole)
    assert sum(whole.values()) > 0.95 * sum(lines.values())
