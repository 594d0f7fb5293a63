"""Generated code has the name that it had at the sample's time, or none."""

import collections
import os
import re
from pathlib import Path

import pytest

from harness import (flat, flat_rows, folded, info, needs, needs_root, not_sanitized, pmcprof, run,
                     workload)
from symbol_tools import needs_namespaces

NAMES = ("First", "Second")


def runtime():
    return workload("jit_runtime.c", "-fno-omit-frame-pointer")


def record_jit(folder, *command):
    """The log. The map is deleted, so the names are the log's own."""
    log = folder / "log"
    result = pmcprof("record", "-e", "cpu-clock", "-F", 2000, "--unwind", "fp", "-o", log, "--",
                     *command, cwd=folder)
    Path(result.stdout.strip()).unlink(missing_ok=True)
    return log


def verdicts(*sources):
    """Samples in generated code by (the right name, the name shown or None)."""
    counts = collections.Counter()
    for (*_, caller, leaf), samples in folded(*sources, "--no-inline").items():
        if caller.startswith("with_") and (leaf in NAMES or leaf.startswith("[jit")):
            counts[caller.removeprefix("with_"), leaf if leaf in NAMES else None] += samples
    assert not counts["First", "Second"] and not counts["Second", "First"], counts
    return counts


def named_share(counts, name):
    return counts[name, name] / (counts[name, name] + counts[name, None])


def test_reused_address_has_the_name_of_its_time(tmp_path):
    log = record_jit(tmp_path, runtime(), "reuse")
    counts = verdicts(log)
    # What ran before the recorder had first looked at the map may stay without a name.
    assert counts["First", "First"] and counts["Second", "Second"]
    assert [row["name"] for row in flat_rows(log)].count("First") == 1


def test_snapshots_name_what_they_agree_on(tmp_path):
    counts = verdicts(record_jit(tmp_path, runtime(), "snapshots"))
    assert counts["Second", "Second"] > 100


def test_child_has_the_names_from_before_its_fork(tmp_path):
    assert verdicts(record_jit(tmp_path, runtime(), "inherit"))["First", "First"] > 300


@pytest.mark.parametrize("scenario", ["shared-file", "private-file"])
def test_code_in_a_mapped_file_is_named(tmp_path, scenario):
    assert named_share(verdicts(record_jit(tmp_path, runtime(), scenario)), "First") == 1


def test_jitdump_gives_exact_times_and_lines(tmp_path):
    log = record_jit(tmp_path, runtime(), "dump")
    next(tmp_path.glob("jit-*.dump")).unlink()
    counts = verdicts(log)
    assert named_share(counts, "First") == named_share(counts, "Second") == 1
    lines = flat(log, "--by", "line")
    assert lines["script.js:11"]["self"] > 25 and lines["script.js:22"]["self"] > 25


def test_name_is_taken_back_when_a_buffered_jitdump_corrects_it(tmp_path):
    counts = verdicts(record_jit(tmp_path, runtime(), "dump-late"))
    assert counts["Second", "Second"] + counts["Second", None] > 100


@needs("perf")
@pytest.mark.parametrize("clock, share", [(["-k", "1"], 1), ([], 0)])
def test_jitdump_names_perf_data_that_is_on_its_clock(tmp_path, clock, share):
    run("perf", "record", "-N", "-q", "-e", "cpu-clock", "-g", *clock, "-o", "perf.data", "--",
        runtime(), "dump", cwd=tmp_path)
    assert named_share(verdicts(tmp_path / "perf.data"), "Second") == share


@needs("node")
def test_javascript_lines_come_from_the_jitdump(tmp_path):
    (tmp_path / "hot.js").write_text(
        "function hot(x) {\n"
        "  for (let i = 0; i < 100000; i++) x = (x * 31 + (x >> 3)) | 0;\n"
        "  return x;\n"
        "}\n"
        "for (let s = 1, i = 0; i < 1500; i++) s = hot(s + i);\n")
    # For a script name that was joined from parts, node 20 may write freed memory to the dump.
    start = "vm.runInThisContext(fs.readFileSync('hot.js', 'utf8'), 'hot.js')"
    log = tmp_path / "log"
    pmcprof("record", "-e", "cpu-clock", "--unwind", "fp", "-o", log, "--", "node", "--perf-prof",
            "--no-turbo-inlining", "-e", start, cwd=tmp_path)
    assert re.search(r"\Whot\b", flat_rows(log)[0]["name"])
    assert flat_rows(log, "--by", "line")[0]["name"].endswith("hot.js:2")


@not_sanitized
def test_huge_map_costs_no_samples(tmp_path):
    with open(tmp_path / "prepared", "w") as prepared:
        for block in range(1, 100):
            prepared.writelines(f"{block:x}{line:04x}00 80 {'f' * 70}\n" for line in range(8000))
    log = record_jit(tmp_path, runtime(), "symlink", 600)
    assert named_share(verdicts(log), "First") == 1 and not info(log)["lost"]


@needs_root
@pytest.mark.parametrize("scenario", ["link", "symlink"])
def test_map_of_another_user_is_ignored(tmp_path, scenario):
    if scenario == "link" and os.stat("/tmp").st_dev != tmp_path.stat().st_dev:
        pytest.skip("needs a scratch folder on the file system of /tmp")
    (tmp_path / "prepared").touch()
    os.chown(tmp_path / "prepared", 4242, 4242)
    assert named_share(verdicts(record_jit(tmp_path, runtime(), scenario)), "First") == 0


@needs_namespaces
def test_link_to_a_map_is_resolved_in_the_root_of_its_process(tmp_path):
    (tmp_path / "box").mkdir()
    (tmp_path / "box/prepared").write_text("0 7fffffffffff Second\n")
    script = 'mount -t tmpfs none box && cd box && : >prepared && exec "$0" symlink 600'
    log = record_jit(tmp_path, "unshare", "-m", "sh", "-c", script, runtime())
    assert named_share(verdicts(log), "First") == 1
