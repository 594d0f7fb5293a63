"""pmcprof sysroot: what it copies is enough, and lands only where it should."""

import shutil

import pytest

from harness import (PMCPROF, WORKLOADS, flat, folded, needs, pmcprof, record, run, shares_a_cpu,
                     workload)
from symbol_tools import copy, inside, nameless_log, offset_of

pytestmark = shares_a_cpu


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("layout", ["whole", "debug link", "no build id", "split",
                                    pytest.param("dwz", marks=needs("dwz"))])
def test_copy_reads_as_the_originals_did(tmp_path, layout):
    built = tmp_path / "built"
    built.mkdir()
    flags = {"split": ["-gsplit-dwarf"], "no build id": ["-Wl,--build-id=none"]}.get(layout, [])
    run("gcc", "-O2", "-g", *flags, WORKLOADS / "inlined.c", "-o", "program", cwd=built)
    if layout in ("debug link", "no build id"):
        run("objcopy", "--only-keep-debug", "program", "program.debug", cwd=built)
        run("objcopy", "--strip-all", "--add-gnu-debuglink=program.debug", "program", cwd=built)
    if layout == "dwz":
        run("dwz", "-rm", "shared", "program", copy(built / "program", built / "twin"), cwd=built)
    log = record(tmp_path / "log", built / "program", 100)
    expected = folded(log)
    result = pmcprof("sysroot", log, "-o", tmp_path / "new/root")
    shutil.rmtree(built)
    assert result.stdout == "" and "copied" in result.stderr
    assert any("middle" in stack for stack in expected)
    assert folded(log, "--sysroot", tmp_path / "new/root") == expected
    assert inside(tmp_path / "new/root", built / "program").is_file()


def test_one_sysroot_holds_two_builds_of_one_path(tmp_path):
    logs = {}
    for source, name in (("inlined.c", "host"), ("shares.c", "heavy")):
        program = copy(workload(source), tmp_path / "program")
        logs[name] = nameless_log(tmp_path / name, "file", program, program,
                                  offset_of(program, name))
        pmcprof("sysroot", logs[name], "-o", tmp_path / "root")
    for name, log in logs.items():
        result = pmcprof("report", log, "--sysroot", tmp_path / "root")
        assert name in result.stdout and result.stderr == ""


@pytest.mark.parametrize("way_out", ["dots", "linked folder", "linked file"])
def test_nothing_is_written_outside_the_folder(tmp_path, way_out):
    program = copy(workload("inlined.c"), tmp_path / "bin/program")
    outside = tmp_path / "outside"
    copy(workload("shares.c"), outside / "program")
    path = f"/{'../' * 20}{program}" if way_out == "dots" else program
    place = inside(tmp_path / "root", program.parent if way_out == "linked folder" else program)
    if way_out != "dots":
        place.parent.mkdir(parents=True)
        place.symlink_to(outside if way_out == "linked folder" else outside / "program")
    before = files_in(outside), program.stat().st_ino
    log = nameless_log(tmp_path / "log", "file", path, program, offset_of(program, "host"))
    pmcprof("sysroot", log, "-o", tmp_path / "root")
    assert (files_in(outside), program.stat().st_ino) == before
    assert "host" in flat(log, "--sysroot", tmp_path / "root")


def test_file_of_another_build_is_named_and_not_copied(tmp_path):
    program = copy(workload("shares.c"), tmp_path / "program")
    log = nameless_log(tmp_path / "log", "file", program, workload("inlined.c"), 16)
    assert f"no file of the recorded build for {program}" in pmcprof(
        "sysroot", log, "-o", tmp_path / "root").stderr
    assert files_in(tmp_path / "root") == {}


def test_failed_copy_is_an_error_and_leaves_no_part_behind(tmp_path):
    program = workload("inlined.c")
    log = nameless_log(tmp_path / "log", "file", program, program, 16)
    result = run("prlimit", "--fsize=4096", PMCPROF, "sysroot", log, "-o", tmp_path / "root",
                 status=1)
    assert "incomplete" in result.stderr and files_in(tmp_path / "root") == {}
    assert "-o DIR" in pmcprof("sysroot", log, status=2).stderr
