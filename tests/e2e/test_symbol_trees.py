"""--symbols: names and unwind rules from any tree of builds, and the warnings without them."""

import functools
import json
import shutil

import pytest

from devices import device_program, true_percent
from harness import flat, needs, pmcprof, run, scratch, shares_a_cpu

pytestmark = shares_a_cpu

NO_ID = "-Wl,--build-id=none"


def record(log, stripped, *flags):
    return pmcprof("record", "-e", "cpu-clock", "-F", 2000, "-o", log, *flags, "--", stripped,
                   100).stderr


@functools.cache
def recording(*flags):
    """A log that was made with no rules at hand, and its summary."""
    log = scratch() / f"interpreter{len(flags)}.pmc"
    return log, record(log, device_program(*flags)[1])


def place(source, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(source, path)
    return path


def renamed(tree, full, stripped):
    return place(full, tree / "out" / "firmware-main.elf")


def buildroot(tree, full, stripped):
    place(stripped, tree / "target" / "app")
    place(device_program("-O1")[0], tree / "build" / "app")
    run("strip", "-g", "-o", tree / "app", full)
    return place(full, tree / "build" / "app-1.0" / "src" / "app")


def yocto(tree, full, stripped):
    debug = place(full, tree / "usr" / "bin" / ".debug" / "app")
    run("objcopy", "--only-keep-debug", debug)
    return debug


def linked(tree, full, stripped):
    debug = yocto(tree, full, stripped)
    run("objcopy", f"--add-gnu-debuglink={debug}", stripped, tree / "app")
    return debug


@pytest.mark.parametrize("layout, flags", [(renamed, []), (renamed, [NO_ID]), (buildroot, []),
                                           (buildroot, [NO_ID]), (yocto, []), (linked, [NO_ID])])
def test_symbols_are_found_in_any_layout(tmp_path, layout, flags):
    (tmp_path / "empty").mkdir()
    wanted = layout(tmp_path / "tree", *device_program(*flags))
    (tmp_path / "tree" / "loop").symlink_to(tmp_path)
    arguments = [recording(*flags)[0], "--sysroot", tmp_path / "empty",
                 "--symbols", tmp_path / "empty", "--symbols", f"{tmp_path}/tree/"]
    assert flat(*arguments)["interpret"]["self"] > 80
    result = pmcprof("info", *arguments, "--json")
    [app] = [it for it in json.loads(result.stdout)["objects"] if it["path"].endswith("/app")]
    assert app["symbols"] == str(wanted) and not app["stripped"]
    assert "app" not in result.stderr
    assert f"symbols: {wanted}\n" in pmcprof("info", *arguments).stdout


def test_another_build_is_not_taken_and_the_object_is_named(tmp_path):
    place(device_program("-O1")[0], tmp_path / "app")
    result = pmcprof("report", recording()[0], "--symbols", tmp_path)
    assert "interpret" not in result.stdout
    assert "no symbols were found for app" in result.stderr
    absent = pmcprof("report", recording()[0], "--symbols", tmp_path / "absent", status=1)
    assert "cannot look for symbols" in absent.stderr


def test_summary_names_what_lacks_rules_and_the_cure():
    log, summary = recording()
    assert "lacked unwind rules in app: record with --symbols DIR" in summary
    assert true_percent(log, "--symbols", device_program()[0].parent) < 50


@pytest.mark.parametrize("layout, flags", [(yocto, []), (buildroot, [NO_ID]), (linked, [NO_ID])])
def test_recorder_takes_rules_from_a_tree(tmp_path, layout, flags):
    full, stripped = device_program(*flags)
    layout(tmp_path / "tree", full, stripped)
    assert "lacked" not in record(tmp_path / "log", stripped, "--symbols", tmp_path / "tree")
    assert true_percent(tmp_path / "log", "--symbols", full.parent) >= 99


@needs("perf")
def test_perf_data_is_unwound_with_a_tree(tmp_path):
    full, stripped = device_program()
    run("perf", "record", "-q", "-N", "-e", "cpu-clock", "-F", 2000, "--call-graph", "dwarf", "-o",
        tmp_path / "data", "--", stripped, 100)
    assert true_percent(tmp_path / "data", "--symbols", full.parent) >= 99
