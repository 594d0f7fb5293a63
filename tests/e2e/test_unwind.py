"""Stacks of known shape come out right, however the program was built."""

import platform
import re
import shutil

import pytest

import stack_cases
from harness import flat, folded, info, needs, pmcprof, record, run, workload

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
    program = workload("stacks.c", *build, **options)
    return record(tmp_path / "log", program, case, length_ms, flags=flags)


def lines(log):
    return {";".join(stack[1:]): count for stack, count in folded(log, "--no-inline").items()}


@pytest.mark.parametrize("case", stack_cases.CASES)
def test_stack_is_right_without_frame_pointers(tmp_path, case):
    log = record_case(tmp_path, case, length_ms=600 if case == "beyond_copy" else 200)
    stack_cases.check(case, folded(log, "--no-inline"))
    assert info(log)["whole_stacks"] > (70 if case == "beyond_copy" else 97)


@pytest.mark.parametrize("case", ["in_prologues", "in_stubs", "in_handler"])
@pytest.mark.parametrize("build", BUILDS)
def test_stack_is_right_in_every_build(tmp_path, build, case):
    if build in ("lld", "mold") and not shutil.which(f"ld.{build}"):
        pytest.skip(f"needs {build}")
    log = record_case(tmp_path, case, *BUILDS[build], length_ms=100)
    stack_cases.check(case, folded(log, "--no-inline"))


@needs("clang")
@pytest.mark.parametrize("case", ["in_prologues", "in_realigned"])
def test_stack_is_right_from_clang(tmp_path, case):
    stack_cases.check(case, folded(record_case(tmp_path, case, compiler="clang"), "--no-inline"))


def test_stack_is_right_inside_lazy_binding(tmp_path):
    program = workload("stacks.c", "-Wl,-z,lazy")
    log = record(tmp_path / "log", "env", "LD_BIND_NOT=1", program, "in_stubs", 200)
    below = sum(n for line, n in lines(log).items() if re.match(r"_start;.*;main;in_stubs;", line))
    assert below > 0.93 * info(log)["samples"]


@pytest.mark.parametrize("case", ["in_prologues", "in_recursion", "in_callback"])
def test_frame_pointers_serve_where_there_are_no_rules(tmp_path, case):
    log = record_case(tmp_path, case, *NO_TABLES, "-g0", *FRAME_POINTERS)
    shape = stack_cases.CASES[case][1]
    right = sum(count for line, count in lines(log).items() if re.fullmatch(shape, line))
    shown = sum(n for line, n in lines(log).items() if re.search(stack_cases.CASES[case][0], line))
    assert right > 0.95 * shown > 0


def test_scanned_frames_are_marked_as_guesses(tmp_path):
    log = record_case(tmp_path, "ends_in_call", *NO_TABLES, "-g0")
    summary = info(log)
    assert summary["stack_ends"]["guessed"] > 0.9 * summary["samples"]
    assert flat(log)["never_returns"]["total"] > 90


def test_stack_deeper_than_the_copy_is_joined(tmp_path):
    log = record_case(tmp_path, "beyond_copy", length_ms=600)
    summary = info(log)
    assert summary["joined"] > 0.5 * summary["samples"]
    assert any(line.count("descend") == 200 and line.startswith("_start") for line in lines(log))


def test_stack_is_not_joined_to_a_caller_that_has_returned(tmp_path):
    log = record_case(tmp_path, "under_twins", length_ms=600)
    # first_twin works for 21 ms and its last rounds, at 2 samples a millisecond.
    assert flat(log, "--weight", "samples")["first_twin"]["total"] < 20
    assert info(log)["stack_ends"]["cut"] + info(log)["joined"] > 0.7 * info(log)["samples"]


def test_handler_on_its_own_stack_is_cut_after_the_interrupted_function(tmp_path):
    log = record_case(tmp_path, "on_signal_stack")
    for line in lines(log):
        assert "burn" not in line or re.fullmatch(r"[^;]+;[^;]+;handler;burn.*", line), line
    assert info(log)["stack_ends"]["cut"] > 0.9 * info(log)["samples"]


def test_library_that_replaces_another_at_its_address_gets_its_own_names(tmp_path):
    first, second = (workload("plugin.c", "-shared", "-fPIC", f"-DWORK={name}")
                     for name in ("first_work", "other_work"))
    result = pmcprof("record", "-e", "cpu-clock", "-F", 2000, "-o", tmp_path / "log", "--",
                     workload("plugin_host.c"), first, 100, second, 300)
    assert len(set(result.stdout.split())) == 1
    rows = flat(tmp_path / "log")
    assert rows["first_work"]["total"] == pytest.approx(25, abs=6)
    assert rows["other_work"]["total"] == pytest.approx(75, abs=6)


def test_processes_that_live_for_milliseconds_have_whole_stacks(tmp_path):
    script = 'for i in $(seq 100); do "$0" in_recursion 2; done'
    log = record(tmp_path / "log", "sh", "-c", script, workload("stacks.c"))
    burning = {line: count for line, count in lines(log).items() if ";burn" in f";{line}"}
    assert sum(burning.values()) > 200
    assert all(re.fullmatch(stack_cases.CASES["in_recursion"][1], line) for line in burning)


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
