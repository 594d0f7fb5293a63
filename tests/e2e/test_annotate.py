"""pmcprof annotate, against a workload with known shares and against objdump."""

import functools
import platform
import re

import pytest

from harness import (PMCPROF, WORKLOADS, flat, needs, not_sanitized, pmcprof, record, run, scratch,
                     share_tolerance, shares_a_cpu, workload)
from symbol_tools import copy, functions_of, inside, nameless_log, offset_of, stripped_recording
from synthetic import Log
from terminal import terminal

pytestmark = shares_a_cpu


@functools.cache
def inlined_log():
    return record(scratch() / "annotate.pmc", workload("inlined.c"), 400)


def annotate(*arguments, **options):
    return pmcprof("annotate", *arguments, **options).stdout


def instructions(text):
    """The share and text of each instruction, by address."""
    rows = re.findall(r"^ *(?:([\d.]+)%)? +([0-9a-f]+):(?:  (.*))?$", text, re.M)
    return {int(address, 16): (float(share or 0), code) for share, address, code in rows}


def objdump_addresses(program, function, objdump="objdump"):
    listing = run(objdump, f"--disassemble={function}", "--no-show-raw-insn", program).stdout
    return [int(address, 16) for address in re.findall(r"^ +(\w+):\t", listing, re.M)]


def test_shares_fall_on_the_lines_that_spend_them():
    text = annotate(inlined_log(), "--function", "host")
    shares = {name: float(share) for share, name in
              re.findall(r"([\d.]+)%  inlined\.c:\d+ .*the (\w+) line", text)}
    slack = share_tolerance(75, flat(inlined_log())["hot"]["samples"] / 0.75)
    assert shares == pytest.approx({"hot": 75, "cool": 25}, abs=slack)
    assert re.search(r"\d+ \| {9}BURN_MS\(75\)", text) and "inlined.c, inlined hot" in text
    rows = instructions(text)
    assert list(rows) == objdump_addresses(workload("inlined.c"), "host")
    assert sum(share for share, _ in rows.values()) == pytest.approx(100, abs=0.2)
    assert "<clock_gettime@plt>" in text


def test_inlined_function_shows_only_its_own_instructions():
    text = annotate(inlined_log(), "--function", "cool")
    assert "the cool line" in text and "the hot line" not in text and "host in inlined" in text


def test_most_sampled_function_is_the_default():
    assert annotate(inlined_log()) == annotate(inlined_log(), "--function", " HOT ")


def test_unknown_function_gets_suggestions():
    result = pmcprof("annotate", inlined_log(), "--function", "middl", status=1)
    assert "'middl'" in result.stderr and "middle" in result.stderr and result.stdout == ""
    assert "hot; cool" in pmcprof("annotate", inlined_log(), "-f", "zebra", status=1).stderr


@needs("g++")
@pytest.mark.parametrize("name", ["shapes::Grid<int>::relax", "Grid::relax", "relax",
                                  "_ZN6shapes4GridIiE5relaxElPKc"])
def test_cplusplus_function_is_found_as_users_type_it(tmp_path, name):
    program = workload("mangled.cc", compiler="g++")
    log = nameless_log(tmp_path / "log", "file", program, program,
                       offset_of(program, "_ZN6shapes4GridIiE5relaxElPKc"))
    assert "shapes::Grid<int>::relax in mangled" in annotate(log, "--function", name)


@needs("aarch64-linux-gnu-gcc")
def test_another_architecture_is_disassembled(tmp_path):
    program = workload("inlined.c", compiler="aarch64-linux-gnu-gcc")
    log = nameless_log(tmp_path / "log", "file", program, program, offset_of(program, "host") + 8)
    text = annotate(log, "--function", "host")
    rows = instructions(text)
    assert list(rows) == objdump_addresses(program, "host", "aarch64-linux-gnu-objdump")
    assert rows[functions_of(program)["host"][0] + 8][0] == 100
    assert re.search(r"bl +#0x\w+ <clock_gettime@plt>", text)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="x86-64 code")
def test_an_instruction_that_capstone_lacks_leaves_the_rest_in_step(tmp_path):
    (tmp_path / "wide.s").write_text(""".globl main; .type main, @function
        main: vpcmpb $0, (%rdi), %ymm16, %k0; kmovd %k0, %eax; incl %eax; ret
        .size main, . - main; .section .note.GNU-stack, "", @progbits\n""")
    program = tmp_path / "wide"
    run("gcc", tmp_path / "wide.s", "-o", program)
    log = nameless_log(tmp_path / "log", "file", program, program, offset_of(program, "main"))
    assert list(instructions(annotate(log))) == objdump_addresses(program, "main")


def test_sources_that_a_sysroot_lacks_are_found_at_their_own_path_or_by_a_map(tmp_path):
    full, stripped, log = stripped_recording()
    copy(full, inside(tmp_path, stripped))
    flags = [log, "--function", "hot", "--sysroot", tmp_path]
    assert "the hot line" in annotate(*flags)
    source = (WORKLOADS / "inlined.c").read_text().replace("the hot line", "moved \x1b[31m")
    (tmp_path / "inlined.c").write_bytes(source.replace("\n", "\r\n").encode())
    text = annotate(*flags, "--source-map", "/nowhere=/x",
                    "--source-map", f"{WORKLOADS}/={tmp_path}")
    assert "/* moved \\x1b[31m */\n" in text
    assert "OLD=NEW" in pmcprof("annotate", *flags, "--source-map", "/src", status=2).stderr


def test_sampled_addresses_are_shown_when_the_code_is_gone(tmp_path):
    text = annotate(inlined_log(), "--function", "host", "--sysroot", tmp_path)
    rows = instructions(text)
    assert "only the sampled addresses" in text
    assert set(rows) <= set(objdump_addresses(workload("inlined.c"), "host"))
    assert sum(share for share, _ in rows.values()) == pytest.approx(100, abs=0.2)


@functools.cache
def library_log():
    return record(scratch() / "annotate-library.pmc", workload("library_calls.cc", compiler="g++"))


@needs("g++")
def test_a_function_of_library_code_shows_its_own_lines_with_what_they_cause():
    text, rows = annotate(library_log(), "--function", "crunch"), flat(library_log())
    lines = re.findall(r"([\d.]+)%  library_calls.cc:\d+ .*the (\w+) line\n.*%  (\w+ [\w:]+)", text)
    assert [(line, cause.removesuffix("_r")) for _, line, cause in lines] == [
        ("inlining", "inlines std::accumulate"), ("calling", "calls qsort")]
    accumulate = next(row for name, row in rows.items() if name.startswith("std::accumulate"))
    assert float(lines[0][0]) == pytest.approx(100 * accumulate["total"] / rows["crunch"]["total"],
                                               abs=1)
    assert "stl_numeric.h" not in text and re.search(r"%.*: .* ; std::accumulate", text)


@needs("g++")
def test_a_function_that_only_calls_others_has_lines_too():
    text = annotate(library_log(), "--function", "main")
    assert re.search(r"library_calls.cc:\d+  crunch\(\);\n +[\d.]+%  calls crunch\n", text)


def test_hidden_inlined_functions_leave_their_samples_on_the_calling_line():
    text = annotate(inlined_log(), "-f", "ho?t", "--hide", "hot", "--ignore", "cool")
    assert text.startswith("host: ") and "the hot line" not in text
    assert float(re.search(r"heaviest lines:\n *([\d.]+)%  inlined.c:\d+  hot\(", text)[1]) > 90


def test_an_unproved_caller_is_not_annotated(tmp_path):
    log = Log().add("?stale leaf", 9, end="guessed").add("stale leaf").write(tmp_path / "log")
    assert "10.00% with its calls" in annotate(log, "--function", "stale")


def test_a_function_without_a_name_is_disassembled(tmp_path):
    program = workload("inlined.c")
    run("strip", "-R", ".note.gnu.build-id", "-o", tmp_path / "bare", program)
    text = annotate(record(tmp_path / "log", tmp_path / "bare", 100))
    assert text.startswith(f"bare+{offset_of(program, 'host'):#x}: ")
    assert list(instructions(text)) == objdump_addresses(program, "host")


@needs("node")
@not_sanitized
def test_jit_code_has_the_lines_of_its_jitdump(tmp_path):
    (tmp_path / "hot.js").write_text("""function spin(x) {
        for (let i = 0; i < 1e5; i++) x = (x * 31 + (x >> 3)) | 0; // the hot line
        return x;
    }
    while (process.cpuUsage().user < 4e5) spin(1);
    // Without this, node 20 sometimes writes freed memory as the file's name in its jitdump.
    //# sourceURL=""" + str(tmp_path / "hot.js"))
    log = record(tmp_path / "log", "node", "--perf-prof", "--no-turbo-inlining", "hot.js",
                 flags=["--unwind", "fp"], cwd=tmp_path)
    assert re.search(r"heaviest lines:\n.*hot.js:2 .* the hot line",
                     annotate(log, "--function", "JS:[*]spin*"))


@needs("tmux")
def test_a_terminal_gets_the_pager_and_short_names(tmp_path):
    name = "space::Box<" + ", ".join(["std::vector<int>"] * 30) + ">::work"
    log = Log()
    for offset in range(60):
        log.add([f"{name}+{offset}"])
    with terminal("env", "PAGER=sed -n 1,9s/^/paged/p; sleep 60", PMCPROF, "annotate",
                  log.write(tmp_path / "log"), width=100, height=40) as screen:
        screen.sees(r"paged100.00%  space::Box<\S*\.\.\.\S*>::work in demo")
