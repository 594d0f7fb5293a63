"""The unwinder against two truths: a shadow stack, and the tables that compilers wrote."""

import json
import platform
import re
import shutil

import pytest

from harness import BUILD, ROOT, needs, not_sanitized, run, workload

pytestmark = pytest.mark.skipif(platform.machine() not in ("x86_64", "aarch64"),
                                reason="only x86-64 and arm64 are unwound")

TOOLS = BUILD / "tests" / "unwind"


def single_step(*command):
    result = run(TOOLS / "unwind_single_step", 200_000, *command)
    return json.loads(result.stdout), result.stderr


# Each pair of choices occurs. `scripts/bench stacks` runs all of them, and larger programs.
@pytest.mark.parametrize("build", [
    "gcc musl dynamic bare nofp",
    pytest.param("gcc musl static tables fp", marks=not_sanitized),
    pytest.param("gcc glibc static bare fp -Os", marks=not_sanitized),
    pytest.param("clang glibc static tables nofp", marks=not_sanitized),
    pytest.param("clang musl static bare fp -fstack-clash-protection", marks=not_sanitized)])
def test_stack_after_every_instruction_is_true(tmp_path, build):
    for word, program in ("clang", "clang"), ("musl", "musl-gcc"):
        if word in build and not shutil.which(program):
            pytest.skip(f"needs {program}")
    run(ROOT / "tests" / "unwind" / "compile-frames", tmp_path / "frames", *build.split())
    counts, faults = single_step(tmp_path / "frames", 1)
    assert counts["steps"] > 10_000
    assert counts["false_unmarked"] == counts["false_whole"] == 0, faults
    assert counts["false"] < 0.001 * counts["steps"], faults
    assert counts["whole"] > 0.99 * counts["steps"], faults


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the assembly is x86-64's")
def test_handwritten_and_generated_code_is_unwound_at_every_instruction():
    counts, faults = single_step(workload("handwritten.c", "-static"))
    # In the probing loop, a branch and the stack pointer alone do not tell how far it has come.
    assert counts["false"] == 0, faults
    assert counts["steps"] - counts["whole"] <= 15, faults


@pytest.mark.parametrize("prefix", [
    pytest.param("", marks=needs("objdump")),
    pytest.param("aarch64-linux-gnu-", marks=needs("aarch64-linux-gnu-gcc"))])
def test_derived_rules_are_those_that_the_compiler_wrote(prefix):
    program = workload("frames.c", "-static", compiler=prefix + "gcc")
    listing = run(prefix + "objdump", "-d", "-j", ".text", "--insn-width=16", program).stdout
    lengths = "".join(f"{address} {len(code.replace(' ', '')) // 2:x}\n" for address, code
                      in re.findall(r"^ *(\w+):\t([0-9a-f ]+)\t", listing, re.MULTILINE))
    result = run(TOOLS / "unwind_compare_rules", program, 7, input=lengths)
    counts = json.loads(result.stdout)
    assert counts["instructions"] > 50_000
    assert counts["wrong_lengths"] == 0, result.stderr
    assert counts["same"] > 0.93 * counts["rules"]
    # Some of glibc's own tables for assembly are wrong. A walk checks each derived rule again.
    assert counts["different"] < 0.003 * counts["rules"], result.stderr
