"""Stacks of known shape come out right, however the program was built."""

import platform
import re
import shutil

import pytest

import stack_cases
from harness import (WORKLOADS, flat, folded, info, needs, not_sanitized, pmcprof, record, run,
                     share_tolerance, shares_a_cpu, workload)

pytestmark = pytest.mark.skipif(platform.machine() not in ("x86_64", "aarch64"),
                                reason="only x86-64 and arm64 are unwound")

NO_TABLES = ("-fno-asynchronous-unwind-tables", "-fno-unwind-tables")
FRAME_POINTERS = ("-fno-omit-frame-pointer", "-mno-omit-leaf-frame-pointer")
BUILDS = {
    "static": ("-static",),
    "fixed": ("-no-pie",),
    "no_header": ("-Wl,--no-eh-frame-hdr",),
    "debug_frame": NO_TABLES,
    "compressed_debug_frame": (*NO_TABLES, "-gz"),
    "frame_pointers": FRAME_POINTERS,
    "lld": ("-fuse-ld=lld",),
    "mold": ("-fuse-ld=mold",),
}


def record_case(tmp_path, case, *build, flags=(), length_ms=150, **options):
    """From copies; test_walker.py has the same cases for the walk in the kernel."""
    program = workload("stacks.c", *build, **options)
    return record(tmp_path / "log", program, case, length_ms, flags=("--walker", "copy", *flags))


def lines(log):
    return {";".join(stack[1:]): count for stack, count in folded(log, "--no-inline").items()}


@pytest.mark.parametrize("case", stack_cases.CASES)
@shares_a_cpu
def test_stack_is_right_without_frame_pointers(tmp_path, case):
    log = record_case(tmp_path, case, length_ms=200)
    stack_cases.check(case, folded(log, "--no-inline"))
    assert info(log)["whole_stacks"] > 97


@pytest.mark.parametrize("case", ["in_prologues", "in_stubs", "in_handler"])
@pytest.mark.parametrize("build", BUILDS)
@shares_a_cpu
def test_stack_is_right_in_every_build(tmp_path, build, case):
    if build in ("lld", "mold") and not shutil.which(f"ld.{build}"):
        pytest.skip(f"needs {build}")
    log = record_case(tmp_path, case, *BUILDS[build], length_ms=100)
    stack_cases.check(case, folded(log, "--no-inline"))


@needs("clang")
@pytest.mark.parametrize("case", ["in_prologues", "in_realigned"])
@shares_a_cpu
def test_stack_is_right_from_clang(tmp_path, case):
    stack_cases.check(case, folded(record_case(tmp_path, case, compiler="clang"), "--no-inline"))


@shares_a_cpu
def test_stack_is_right_inside_lazy_binding(tmp_path):
    program = workload("stacks.c", "-Wl,-z,lazy")
    log = record(tmp_path / "log", "env", "LD_BIND_NOT=1", program, "in_stubs", 200)
    below = sum(n for line, n in lines(log).items() if re.match(r"_start;.*;main;in_stubs;", line))
    assert below > 0.93 * info(log)["samples"]


@pytest.mark.parametrize("case", ["in_prologues", "in_realigned", "ends_in_call", "in_handler"])
@pytest.mark.parametrize("flags", [(), FRAME_POINTERS], ids=["plain", "frame_pointers"])
@shares_a_cpu
def test_code_without_rules_is_unwound_from_its_instructions(tmp_path, flags, case):
    log = record_case(tmp_path, case, *NO_TABLES, "-g0", *flags, length_ms=100)
    stack_cases.check(case, folded(log, "--no-inline"))


@shares_a_cpu
def test_rules_come_from_a_separate_debug_file(tmp_path):
    """Nothing but the table says that this function, which plainly returns, is a root."""
    (tmp_path / "root.s").write_text("""
        .cfi_sections .debug_frame
        .globl main; .type main, %function
        main: .cfi_startproc; .cfi_undefined RETURN_COLUMN; BODY; ret; .cfi_endproc
        .size main, . - main
        .section .note.GNU-stack, "", %progbits
        """.replace("RETURN_COLUMN", "rip" if platform.machine() == "x86_64" else "x30").replace(
        "BODY", "mov $300000000, %eax; 1: dec %eax; jnz 1b" if platform.machine() == "x86_64"
        else "mov w0, 0x10000000; 1: subs w0, w0, 1; b.ne 1b"))
    run("sh", "-ec", "gcc -g root.s -o root; objcopy --only-keep-debug root root.debug; "
        "strip -g root; objcopy --add-gnu-debuglink=root.debug root", cwd=tmp_path)
    stacks = lines(record(tmp_path / "log", tmp_path / "root"))
    assert max(stacks, key=stacks.get) == "main"
    assert info(tmp_path / "log")["whole_stacks"] > 90


@needs("go")
@not_sanitized
def test_go_stacks_are_whole_without_symbols_or_dwarf(tmp_path):
    run("go", "build", "-ldflags=-s -w", "-o", tmp_path / "go", WORKLOADS / "goroutines.go")
    stacks = lines(record(tmp_path / "log", tmp_path / "go"))
    start = r"runtime\.goexit;(main\.main\.\w+;)?main\.worker;"
    for leaf, shape in (("main.hot", r"main\.hot"), ("clock_gettime", r"time\.Now;time\.now;")):
        shown = {line: count for line, count in stacks.items()
                 if leaf in line and "runtime.nanotime" not in line}
        right = sum(count for line, count in shown.items() if re.match(start + shape, line))
        assert right > 0.95 * sum(shown.values()) > 10, shown


@shares_a_cpu
def test_library_that_replaces_another_at_its_address_gets_its_own_names(tmp_path):
    first, second = (workload("plugin.c", "-shared", "-fPIC", f"-DWORK={name}")
                     for name in ("first_work", "other_work"))
    result = pmcprof("record", "-e", "cpu-clock", "-F", 2000, "-o", tmp_path / "log", "--",
                     workload("plugin_host.c"), first, 100, second, 300)
    assert len(set(result.stdout.split())) == 1
    rows = flat(tmp_path / "log")
    tolerance = share_tolerance(25, info(tmp_path / "log")["samples"])
    assert rows["first_work"]["total"] == pytest.approx(25, abs=tolerance)
    assert rows["other_work"]["total"] == pytest.approx(75, abs=tolerance)


def test_processes_that_live_for_milliseconds_have_whole_stacks(tmp_path):
    script = 'for i in $(seq 100); do "$0" in_recursion 2; done'
    log = record(tmp_path / "log", "sh", "-c", script, workload("stacks.c"))
    burning = {line: count for line, count in lines(log).items() if ";burn" in f";{line}"}
    assert sum(burning.values()) > 200
    assert all(re.fullmatch(stack_cases.CASES["in_recursion"][1], line) for line in burning)


@shares_a_cpu
def test_fp_mode_follows_frame_pointers_and_none_keeps_one_address(tmp_path):
    log = record_case(tmp_path, "ends_in_call", *FRAME_POINTERS, "-O0", flags=("--unwind", "fp"))
    assert re.search(";main;ends_in_call;never_returns;burn$", max(lines(log), key=lines(log).get))
    assert info(log)["stack_ends"]["frame_pointer"] > 0.9 * info(log)["samples"]

    log = record_case(tmp_path, "ends_in_call", flags=("--unwind", "none"))
    assert not any(";" in line for line in lines(log))
    assert flat(log)["burn"]["self"] > 80


@needs("gdb")
@pytest.mark.parametrize("case", ["in_callback", "in_recursion", "in_thread", "ends_in_call"])
def test_frames_are_those_that_gdb_finds(tmp_path, case):
    program = workload("stacks.c", "-static", "-g0")
    shown = run("gdb", "-nx", "-batch", "-ex", "set backtrace past-main on", "-ex", "break burn",
                "-ex", "run", "-ex", "backtrace", "--args", program, case, 1).stdout
    theirs = re.findall(r"^#\d+ +0x\w+ in (\S+)", shown, re.MULTILINE)[::-1]
    stacks = lines(record(tmp_path / "log", program, case, 100))
    ours = max(stacks, key=stacks.get).split(";")

    # Of a function's several names, the two may choose differently.
    symbols = [row.split() for row in run("nm", "--defined-only", program).stdout.splitlines()]
    addresses = {name.split(".")[0]: address for address, _, name in symbols}
    ours, theirs = ([addresses[name.split(".")[0]] for name in names] for names in (ours, theirs))
    assert len(theirs) > 3
    assert ours == theirs
