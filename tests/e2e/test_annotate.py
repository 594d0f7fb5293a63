"""pmcprof annotate, against a workload with known shares and against objdump."""

import functools
import re

import pytest

from harness import WORKLOADS, needs, pmcprof, record, run, scratch, workload
from symbol_tools import copy, functions_of, inside, nameless_log, offset_of, stripped_recording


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
    assert shares == {"hot": pytest.approx(75, abs=10), "cool": pytest.approx(25, abs=10)}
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


def test_source_map_finds_sources_that_a_sysroot_lacks(tmp_path):
    full, stripped, log = stripped_recording()
    copy(full, inside(tmp_path, stripped))
    flags = [log, "--function", "hot", "--sysroot", tmp_path]
    assert "the hot line" not in annotate(*flags) and "--source-map" in annotate(*flags)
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
