"""Stacks of 32-bit ARM, i386, RISC-V and big-endian programs, with glibc and with musl."""

import functools
import json
import platform
import re
import subprocess
import tempfile
from pathlib import Path

import pytest

import cross
import guest
from cross import ARM64, ARMHF, I386, RISCV64, S390X
from device_stacks import check_device_stacks
from harness import (BUILD, folded, info, needs, not_sanitized, pmcprof, record, run, running,
                     scratch, shares_a_cpu, workload)

TOOLS = BUILD / "tests" / "unwind"
runs_i386 = [I386.needs_compiler,
             pytest.mark.skipif(platform.machine() != "x86_64", reason="needs an x86-64 machine")]
extended = pytest.mark.extended


def marked(marks, *values):
    return pytest.param(*values, marks=marks,
                        id=" ".join(getattr(value, "name", value) for value in values))


def test_a_computed_goto_is_not_taken_for_a_tail_call(tmp_path):
    run("strip", "-o", tmp_path / "app", workload("interpreter.c", *cross.NO_TABLES))
    log = record(tmp_path / "log", tmp_path / "app", 100)
    for stack in folded(log):
        assert not (stack[-1].startswith("app+") and any(
            name.startswith("clock") and "[guessed]" not in name for name in stack)), stack


def listing(machine, program):
    """Lines for unwind_compare_rules."""
    text = run(machine.triplet + "-objdump", "-d", "-j", ".text", "--insn-width=16", program).stdout
    lines = []
    for address, code in re.findall(r"^ *(\w+):\t([0-9a-f ]+)\t[^.]", text, re.MULTILINE):
        is_thumb = machine is ARMHF and len(code.split()[0]) == 4
        lines.append(f"{int(address, 16) | is_thumb:x} {len(code.replace(' ', '')) // 2:x}\n")
    return "".join(lines)


@not_sanitized
@pytest.mark.parametrize("machine, words", [
    marked(ARMHF.needs_compiler, ARMHF, "glibc static thumb tables"),
    marked([ARMHF.needs_compiler, extended], ARMHF, "musl static arm debug_frame"),
    marked([I386.needs_compiler, extended,
            pytest.mark.xfail(strict=True, reason="1.2% of the derived rules differ on i386")],
           I386, "glibc static tables"),
    marked([RISCV64.needs_compiler, extended], RISCV64, "glibc static tables")])
def test_derived_rules_are_those_that_the_compiler_wrote(machine, words):
    program = cross.build(machine, "frames.c", words)
    result = run(TOOLS / "unwind_compare_rules", program, 3, input=listing(machine, program))
    counts = json.loads(result.stdout)
    print(counts)
    assert counts["instructions"] > 10_000 and counts["rules"] > 100
    assert counts["wrong_lengths"] == 0, result.stderr
    assert counts["wrong_states"] < 0.002 * counts["instructions"], result.stderr
    assert counts["same"] > 0.85 * counts["rules"], counts
    assert counts["different"] < 0.005 * counts["rules"], result.stderr


def check_steps(output, faults, excused=0):
    counts = json.loads(output)
    print(counts)
    assert counts["steps"] > 10_000
    assert counts["false_unmarked"] == counts["false_whole"] <= excused, faults
    assert counts["whole"] > 0.99 * counts["steps"], faults


@not_sanitized
@pytest.mark.parametrize("words", [
    marked(runs_i386, "musl dynamic bare"),
    *(marked([*runs_i386, extended], words) for words in (
        "musl static bare fp", "glibc static bare -Os", "glibc static debug_frame"))])
def test_i386_stack_after_every_instruction_is_true(words):
    result = run(TOOLS / "unwind_single_step", 100_000, cross.build(I386, "frames.c", words), 1)
    # glibc's table calls two instructions a root which are a subroutine of _start.
    check_steps(result.stdout, result.stderr, excused=2 * ("glibc" in words))


@pytest.mark.parametrize("words", [
    marked(runs_i386, "glibc dynamic tables"),
    marked([*runs_i386, not_sanitized], "musl static bare"),
    *(marked([*runs_i386, extended], words) for words in (
        "musl dynamic bare fp", "glibc static debug_frame"))])
@shares_a_cpu
def test_i386_programs_have_whole_stacks(tmp_path, words):
    check_device_stacks(record(tmp_path / "log", cross.build(I386, "device.c", words), 500))


@pytest.mark.parametrize("words", [marked([*runs_i386, needs("perf")], "musl static bare")])
@shares_a_cpu
def test_perf_data_of_an_i386_program_unwinds(tmp_path, words):
    run("perf", "record", "-N", "-e", "cpu-clock:u", "-F", 2000, "--call-graph", "dwarf,4096", "-o",
        tmp_path / "perf.data", cross.build(I386, "device.c", words), 400)
    # The file does not hold the 32-bit vdso, through which every system call goes.
    check_device_stacks(tmp_path / "perf.data", without_vdso=True)


@pytest.mark.parametrize("words", [marked(runs_i386, "glibc dynamic tables")])
def test_a_sleeping_i386_program_has_its_waits_and_no_backtrace(tmp_path, words):
    with running(cross.build(I386, "waits.c", words), 1000, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        pmcprof("record", "-e", "cpu-clock", "--off-cpu", "-p", process.pid, "-d", "300ms", "-o",
                tmp_path / "log")
        refusal = pmcprof("backtrace", "-p", process.pid, status=1).stderr
    assert "32-bit" in refusal
    stacks = folded(tmp_path / "log", "-e", "off-cpu")
    assert any(stack[1] == "_start" and "sleeping" in stack for stack in stacks), stacks
    assert any(("stuck_thread", "stuck", "pause") == stack[3:6] for stack in stacks), stacks


GUEST_BUILDS = {
    "armhf": ["glibc dynamic thumb tables", "glibc static arm tables", "glibc static thumb bare",
              "glibc dynamic thumb debug_frame", "glibc dynamic arm bare fp",
              "glibc static thumb bare fp -O0", "musl static thumb bare", "musl dynamic arm bare"],
    "riscv64": ["glibc dynamic tables", "glibc static bare", "glibc dynamic debug_frame fp",
                "musl static bare", "musl dynamic bare"],
    "arm64": ["musl static bare", "musl dynamic bare"],
}
GUEST_CASES = [(kernel, machine, words)
               for kernel, machine in [(ARM64, ARMHF), (ARM64, ARM64), (ARMHF, ARMHF),
                                       (RISCV64, RISCV64)]
               for words in GUEST_BUILDS[machine.name]]
RECORD = "pmcprof record -e cpu-clock -F 4000 -o $STEP.pmc"


def step_name(machine, words):
    return "_".join([machine.name, *words.split()]).replace("-", "")


@functools.cache
def guest_run(kernel):
    """The results of all cases on a kernel, and the sysroot."""
    steps, files = {}, {}
    for machine, words in (case[1:] for case in GUEST_CASES if case[0] is kernel):
        name = step_name(machine, words)
        files[f"bin/{name}"] = cross.build(machine, "device.c", words)
        steps[name] = f"{RECORD} -- {name} 200"
        if "dynamic" in words:
            files = {**cross.shared_libraries(machine), **files}
    first = next(iter(steps))
    steps["waits"] = f"{RECORD} --off-cpu -- {first} 20"
    sysroot = guest.make_tree(Path(tempfile.mkdtemp(dir=scratch())), files)
    if kernel is ARM64:
        return guest.boot(steps, files), sysroot
    return cross.boot(kernel, steps, files), sysroot


def needs_kernel(kernel):
    program = kernel.qemu.split()[0] if kernel.qemu else "qemu-system-aarch64"
    return [extended, kernel.needs_compiler, needs(program, "cpio")]


@pytest.mark.parametrize("kernel, machine, words", [
    marked([*needs_kernel(case[0]), case[1].needs_compiler], *case) for case in GUEST_CASES])
def test_programs_in_guests_have_whole_stacks(kernel, machine, words):
    results, sysroot = guest_run(kernel)
    name = step_name(machine, words)
    check_device_stacks(results.file(name, name + ".pmc"), "--sysroot", sysroot)


@pytest.mark.parametrize("kernel", [marked(needs_kernel(kernel), kernel)
                                    for kernel in (ARM64, ARMHF, RISCV64)])
def test_waits_in_guests_have_whole_stacks(kernel):
    results, sysroot = guest_run(kernel)
    stacks = folded(results.file("waits", "waits.pmc"), "--sysroot", sysroot, "-e", "off-cpu")
    assert any("worker" in stack and "usleep" in stack for stack in stacks), stacks
    assert any("main" in stack for stack in stacks), stacks


@pytest.mark.parametrize("words, instruction", [
    marked(needs_kernel(ARMHF), "glibc dynamic thumb tables", "eor.w"),
    marked(needs_kernel(ARMHF), "glibc static arm tables", "eor ")])
def test_annotate_reads_thumb_and_arm_code(words, instruction):
    results, sysroot = guest_run(ARMHF)
    name = step_name(ARMHF, words)
    text = pmcprof("annotate", results.file(name, name + ".pmc"), "--sysroot", sysroot,
                   "--function", "checksum").stdout
    assert instruction in text and re.search(r"bx +lr", text) and ".byte" not in text, text


@pytest.mark.parametrize("machine", [marked(needs_kernel(S390X), S390X)])
def test_big_endian_recorder_gives_profiles_and_frame_pointer_stacks(machine):
    program = cross.build(machine, "device.c", "glibc static -mbackchain")
    files = {"bin/device": program}
    results = cross.boot(machine, {"big": f"{RECORD} -- device 200",
                                   "stat": "pmcprof stat -e page-faults -- device 1"}, files)
    sysroot = guest.make_tree(Path(tempfile.mkdtemp(dir=scratch())), files)
    log = results.file("big", "big.pmc")
    stacks = folded(log, "--sysroot", sysroot)
    leaves = sum(samples for stack, samples in stacks.items() if stack[-1] == "checksum")
    assert info(log)["arch"] == "s390x"
    assert leaves > 0.5 * sum(stacks.values()) > 200, stacks
    assert any("main run_loop receive parse_frame" in " ".join(stack) for stack in stacks), stacks
    assert re.search(r"[1-9]\d* +page-faults", results.stderr("stat") + results.stdout("stat"))
