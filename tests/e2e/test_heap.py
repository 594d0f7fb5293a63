"""record --heap, against programs whose allocations are known."""

import collections
import contextlib
import functools
import gzip
import json
import math
import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from harness import (AS_NOBODY, BUILD, PMCPROF, ROOT, WORKLOADS, flat, flat_rows, info, needs,
                     needs_root, not_sanitized, parse_folded, pmcprof, run, running, scratch,
                     share_tolerance, wait_until, workload)

sys.path.append(str(ROOT / "scripts"))
from devtools import chromium  # noqa: E402

LARGE = 8 << 20
MB = 1000 * 1000
LIVE = ("--event", "heap-live")
RELATIVES = ["by_malloc", "by_calloc", "by_realloc", "by_reallocarray", "by_memalign",
             "by_aligned_alloc", "by_posix_memalign", "by_valloc"]
NEWS = ["by_new", "by_new_array", "by_new_nothrow", "by_new_aligned", "by_new_aligned_array"]


def allocator(library):
    is_there = any(Path("/usr/lib").glob(f"*/{library}"))
    return pytest.param([f"-l:{library}"], id=library,
                        marks=pytest.mark.skipif(not is_there, reason=f"needs {library}"))


ALLOCATORS = [pytest.param([], id="glibc"), allocator("libjemalloc.so.2"),
              allocator("libtcmalloc_minimal.so.4")]


def program(*flags):
    return workload("heap.c", "-O1", *flags)


def record(folder, *command, flags=(), **options):
    log = folder / "heap.pmc"
    pmcprof("record", "--heap", *flags, "-o", log, "--", *command, **options)
    return log


@functools.cache
def shared_log(case):
    log = scratch() / f"heap-{case}.pmc"
    pmcprof("record", "--heap", "-o", log, "--", program(), case)
    return log


def stacks(*arguments):
    return parse_folded(pmcprof("report", *arguments, "--format", "folded").stdout)


def blocks(*arguments):
    """By the function that allocated: its bytes in units of LARGE, without the small ones."""
    sums = collections.Counter()
    for stack, weight in stacks(*arguments).items():
        if weight >= LARGE:
            sums[stack[-1]] += weight / LARGE
    return dict(sums)


def report(*arguments):
    return json.loads(pmcprof("report", *arguments, "--json").stdout)


def assert_near(weight, truth, samples):
    assert abs(weight - truth) <= 5 * truth / math.sqrt(samples)


@pytest.mark.parametrize("flags", [(), ("--heap-interval", "100K")], ids=["growing", "fixed"])
def test_sites_get_their_shares_whatever_their_sizes(tmp_path, flags):
    log = record(tmp_path, program(), "shares", 600, flags=flags)
    whole, rows = report(log), flat(log, "--hide", "wrapper", "--hide", "spend")
    # Where the interval has grown, the later samples weigh more.
    samples = whole["samples"] / 2
    assert (whole["event"], whole["unit"], whole["lost"]) == ("heap-allocated", "bytes", 0)
    assert whole["whole_stacks"] == whole["coverage"] == 100 and samples > 2000
    assert_near(whole["weight"], 600 * MB, samples)
    for name, share in {"small_half": 50, "medium_third": 30, "large_fifth": 20}.items():
        assert abs(rows[name]["self"] - share) < share_tolerance(share, samples)
    assert not stacks(log, *LIVE)


def test_a_leak_is_all_that_is_live_beside_churn_through_the_same_wrapper():
    log = shared_log("leaks")
    [(stack, weight)] = stacks(log, *LIVE).items()
    assert stack[-4:] == ("main", "leaks", "leak", "wrapper")
    assert_near(weight, 20 * MB, 40)
    assert flat(log)["churn"]["total"] > 95


def test_the_interval_grows_in_a_program_that_allocates_quickly(tmp_path):
    whole = report(record(tmp_path, program(), "pairs", 300_000, 120_000))
    assert_near(whole["weight"], 300_000 * 60_008, 2000)
    assert whole["samples"] < 100_000, "at the first interval there would be 160,000"


@pytest.mark.parametrize("linked", ALLOCATORS)
def test_each_relative_of_malloc_counts_once(tmp_path, linked):
    log = record(tmp_path, program(*linked), "relatives")
    kept = {"growth": 2, "before_failed_growth": 1}
    freed = {"before_growth": 1, "freed_after_failed_growth": 1, "before_shrinking_to_nothing": 1}
    assert blocks(log) == {**dict.fromkeys(RELATIVES, 2), **kept, **freed}
    assert blocks(log, *LIVE) == {**dict.fromkeys(RELATIVES, 1), **kept}


def check_news(log):
    assert blocks(log) == dict.fromkeys(NEWS, 2)
    assert blocks(log, *LIVE) == dict.fromkeys(NEWS, 1)


@pytest.mark.parametrize("linked", ALLOCATORS)
def test_each_operator_new_counts_once_and_still_throws(tmp_path, linked):
    check_news(record(tmp_path, workload("heap_new.cc", "-O1", *linked, compiler="g++")))


def test_a_c_program_can_load_a_plugin_in_c_plus_plus(tmp_path):
    plugin = workload("heap_new.cc", "-O1", "-shared", "-fPIC", compiler="g++")
    check_news(record(tmp_path, program(), "plugin", plugin))


@needs("rustc")
def test_rust_is_seen(tmp_path):
    run("rustc", "-O", WORKLOADS / "heap.rs", "-o", tmp_path / "rust")
    log = record(tmp_path, tmp_path / "rust")
    assert flat(log)["heap::dropped"]["total"] > 60
    live = flat(log, *LIVE)
    assert live["heap::leaked"]["total"] > 90 and "heap::dropped" not in live


def test_another_thread_may_free(tmp_path):
    log = record(tmp_path, program(), "threads")
    assert blocks(log) == {"handed_over": 800, "kept": 4}
    assert blocks(log, *LIVE) == {"kept": 4}
    assert sum(row["weight"] >= LARGE for row in flat_rows(log, *LIVE, "--by", "thread")) == 4


def test_a_child_has_its_own_blocks_and_exec_frees_them(tmp_path):
    log = record(tmp_path, program(), "forks", program(), "threads")
    assert blocks(log)["before_exec"] == 1
    assert blocks(log, *LIVE) == {"in_parent": 1, "in_child": 1, "kept": 4}
    assert info(log)["unseen_heaps"] == 0


def test_stacks_are_whole_when_deep_in_a_handler_and_in_a_coroutine():
    log = shared_log("stacks")
    by_leaf = {stack[-1]: stack for stack in stacks(log)}
    assert by_leaf["kept"].count("descend") == 201 and "main" in by_leaf["kept"]
    assert by_leaf["by_calloc"][-2] == "handler" and "main" in by_leaf["by_calloc"]
    assert by_leaf["by_malloc"][-2] == "coroutine"
    assert info(log)["whole_stacks"] == 100
    assert not [item for item in info(log)["objects"] if "libpmcprof" in item["path"]]


def levels(log):
    """Each level that live memory has at the end of a slice, with the end of its first slice."""
    table = report(log, *LIVE, "--by", "time", "--slice", "1ms")
    found = []
    for row in table["rows"]:
        if not found or found[-1][0] != row["weight"] // LARGE:
            found.append((row["weight"] // LARGE, f"{row['start_ns'] + table['slice_ns']}ns"))
    return found


def test_until_shows_what_was_live_then():
    log = shared_log("peak")
    (_, before), (_, peak), (_, after), *_ = found = levels(log)
    assert [level for level, _ in found] == [1, 11, 1, 0]
    assert blocks(log, *LIVE, "--until", peak) == {"kept": 1, "at_peak": 10}
    assert blocks(log, *LIVE, "--from", before, "--until", peak) == {"at_peak": 10}
    assert blocks(log, *LIVE, "--until", after) == blocks(log, *LIVE) == {"kept": 1}
    table = pmcprof("report", log, *LIVE, "--by", "time").stdout
    assert "at_peak" in blocks(log, *LIVE, "--until", re.search(r"--until (\S+)", table)[1])


def test_what_a_child_leaves_is_a_leak_but_not_live_after_its_exit(tmp_path):
    log = record(tmp_path, program(), "exits")
    found = levels(log)
    assert [level for level, _ in found] == [1, 0, 1, 0]
    assert blocks(log, *LIVE, "--until", found[2][1]) == {"kept": 1}
    assert blocks(log, *LIVE) == {"in_child": 1, "kept": 1}


def test_a_free_finds_its_block_in_an_earlier_segment(tmp_path):
    log = record(tmp_path, program(), "peak", flags=["--segment", "1ms"])
    assert blocks(log, *LIVE) == blocks(log, *LIVE, "--focus", "peak") == {"kept": 1}
    lines = pmcprof("export", log, "--to", "jsonl", "--event", "heap-live").stdout.splitlines()
    assert [(row["stack"][-1], row["weight"], row["unit"]) for row in map(json.loads, lines)
            if row["weight"] >= LARGE] == [("kept", LARGE, "bytes")]


def test_another_event_is_sampled_beside_the_heap(tmp_path):
    log = record(tmp_path, program(), "leaks", flags=["-e", "cpu-clock"])
    facts = info(log)
    samples = {event["name"]: event["samples"] for event in facts["events"]}
    assert list(samples) == ["cpu-clock", "heap-allocated", "heap-live"] and all(samples.values())
    assert facts["samples"] == sum(facts["stack_ends"].values())


def test_diff_compares_live_memory():
    text = pmcprof("diff", shared_log("peak"), shared_log("leaks"), *LIVE).stdout
    assert "wrapper" in text and "8.0 MiB" in text and "at_peak" not in text


def test_top_shows_what_is_live():
    last = pmcprof("top", "--batch", "-e", "heap-live", "--", program(), "peak").stdout
    last = last[last.rindex("pmcprof top"):]
    assert re.search(r"8\.0 MiB +kept", last) and "at_peak" not in last
    text = pmcprof("top", "--batch", "--speed", "max", shared_log("peak")).stdout
    assert re.search(r"80\.0 MiB +at_peak", text)


@needs("go")
def test_pprof_gets_its_usual_sample_types(tmp_path):
    def total(*flags):
        text = run("go", "tool", "pprof", "-top", "-focus=^leak$", *flags, tmp_path / "pb.gz",
                   env={**os.environ, "PPROF_TMPDIR": str(tmp_path)}).stdout
        return float(re.search(r"accounting for ([\d.]+)", text)[1])

    log = shared_log("leaks")
    pmcprof("export", log, "--to", "pprof", "-o", tmp_path / "pb.gz")
    [weight] = stacks(log, *LIVE).values()
    for kind in "alloc", "inuse":
        assert total(f"-{kind}_space", "-unit=B") == weight
        assert abs(total(f"-{kind}_objects") - weight / 1000) < 2
    assert b"heap-" not in gzip.decompress((tmp_path / "pb.gz").read_bytes()).split(b"leaks")[0]


def test_firefox_weighs_in_bytes():
    profile = json.loads(pmcprof("export", shared_log("peak"), "--to", "firefox", *LIVE).stdout)
    [samples] = [thread["samples"] for thread in profile["threads"]]
    assert samples["weightType"] == "bytes" and max(samples["weight"]) == LARGE


@needs("chromium")
def test_the_page_shows_live_memory_and_selects_its_peak(tmp_path):
    pmcprof("export", shared_log("peak"), "--to", "flamegraph", "-o", tmp_path / "page.html")
    with chromium(tmp_path) as page:
        page.open(tmp_path / "page.html")
        assert page.text("states") == "live memory, at most 88.0 MiB"
        heights = page.evaluate("""{
            const plot = document.getElementById('overview'), { width, height } = plot;
            const { data } = plot.getContext('2d').getImageData(0, 0, width, height);
            const heights = Array(width).fill(0);
            for (let i = 0; i < width * height; i++) heights[i % width] += data[4 * i + 3] / 255;
            heights.map(filled => Math.round(11 * filled / height)) }""")
        assert heights[1] == heights[-3] == 1 and max(heights) == 11
        page.press("#peak")
        assert page.text("amount").endswith("88.0 MiB")
        axis = page.rectangle("#overview")
        page.drag(axis["x"] + axis["width"] / 2, axis["x"] + axis["width"] - 3, axis["y"] + 5)
        assert page.text("amount").endswith(" 8.0 MiB")
        assert not page.seen("Runtime.exceptionThrown")


def test_the_program_sees_no_change_in_errno_signals_or_descriptors(tmp_path):
    recorded = pmcprof("record", "--heap", "-o", tmp_path / "log", "--", program(), "state")
    assert recorded.stdout == run(program(), "state").stdout
    assert blocks(tmp_path / "log") == {"by_malloc": 1}


@not_sanitized
@pytest.mark.parametrize("linked", ALLOCATORS[1:2])
def test_a_preloaded_allocator_stays_in_use(tmp_path, linked):
    environment = {**os.environ, "LD_PRELOAD": linked[0].removeprefix("-l:")}
    result = pmcprof("record", "--heap", "-o", tmp_path / "log", "--", "env",
                     "MALLOC_CONF=stats_print:true", program(), "stacks", env=environment)
    assert int(re.search(r"Allocated: (\d+)", result.stderr)[1]) >= 3 * LARGE
    assert sum(blocks(tmp_path / "log").values()) == 3


@needs_root
@not_sanitized
def test_it_needs_no_privilege():
    folder = scratch() / "heap-nobody"
    folder.mkdir()
    folder.chmod(0o777)
    for name in "pmcprof", "libpmcprof-heap.so":
        shutil.copy(BUILD / name, folder)
    run(*AS_NOBODY, folder / "pmcprof", "record", "--heap", "--", program(), "threads", cwd=folder)
    assert blocks(folder / "profile.pmc", *LIVE) == {"kept": 4}


@contextlib.contextmanager
def stepping(log, *wrapper):
    """A recorder whose log has the 20,000 blocks that the workload is about to free."""
    with running(PMCPROF, "record", "--heap-interval", "1", "-o", log, "--", *wrapper, program(),
                 "steps", stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE,
                 text=True, bufsize=1) as recorder:
        assert recorder.stdout.readline() == "allocated\n"
        wait_until(lambda: info(log)["samples"] + info(log)["lost"] >= 20000, "the samples")
        yield recorder


def test_the_program_and_its_children_run_on_if_the_recorder_is_killed(tmp_path):
    wrapper = "sh", "-c", '"$0" "$1" && "$0" threads && echo done'
    with stepping(tmp_path / "log", *wrapper) as recorder:
        recorder.kill()
        recorder.wait()
        assert recorder.communicate("\n") == ("freed\ndone\n", "")


def test_lost_samples_and_frees_are_counted_and_warned_of(tmp_path):
    log = tmp_path / "log"
    with stepping(log) as recorder:
        recorder.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, recorder.pid, os.WSTOPPED)
        recorder.stdin.write("\n")
        assert recorder.stdout.readline() == "freed\n"
        recorder.send_signal(signal.SIGCONT)
        summary = recorder.communicate()[1]
    facts = info(log)
    false_leaks = flat(log, *LIVE)["wrapper"]["samples"]
    assert false_leaks == facts["lost_frees"] > 3000 and facts["lost"] > 3000
    assert facts["events"][0]["coverage"] < 90
    assert f"{false_leaks:,} frees were lost" in summary
    assert f"lost {false_leaks:,} frees" in pmcprof("report", log, *LIVE).stderr


def test_a_damaged_log_warns_that_frees_may_be_missing(tmp_path):
    data = bytearray(shared_log("peak").read_bytes())
    data[-1] ^= 1
    (tmp_path / "log").write_bytes(data)
    assert "no leak" in pmcprof("report", tmp_path / "log", *LIVE).stderr


@functools.cache
def go_program():
    folder = scratch() / "heap-go"
    folder.mkdir()
    (folder / "main.go").write_text("package main\nfunc main() {}\n")
    run("go", "build", "-buildmode=pie", "-ldflags=-linkmode=external", "-o", "go", "main.go",
        cwd=folder)
    return folder / "go"


@pytest.mark.parametrize("make, advice", [
    pytest.param(lambda: program("-static"), "statically", id="static"),
    pytest.param(lambda: program("-static-pie"), "statically", id="static-pie"),
    pytest.param(go_program, "runtime/pprof", id="go", marks=needs("go"))])
def test_a_program_that_cannot_be_seen_is_refused_with_advice(tmp_path, make, advice):
    result = pmcprof("record", "--heap", "--", make(), "state", status=1, cwd=tmp_path)
    assert advice in result.stderr and "page-faults" in result.stderr
    assert not result.stdout and not list(tmp_path.iterdir())


@pytest.mark.parametrize("make, cause", [
    pytest.param(lambda: [program("-static")], "heap: it did not load", id="static"),
    pytest.param(lambda: ["-i", program()], "heap: it did not load", id="no-environment"),
    pytest.param(lambda: [program("-DOWN_MALLOC")], "heap: it has a malloc", id="own-malloc"),
    pytest.param(lambda: [go_program()], "go: Go does not", id="go", marks=needs("go"))])
def test_a_child_that_cannot_be_seen_is_reported(tmp_path, make, cause):
    log = tmp_path / "log"
    summary = pmcprof("record", "--heap", "-o", log, "--", "env", *make(), "state").stderr
    assert f"allocations are missing for {cause}" in summary
    assert "allocations of 1 program are missing" in pmcprof("report", log).stderr


@pytest.mark.parametrize("arguments, message", [
    (["--heap", "-p", os.getpid()], "cannot enter a running process"),
    (["--heap-interval", "2G", "--", "true"], "at most 1G"),
    (["--heap-interval", "0", "--", "true"], "--heap-interval")])
def test_bad_usage_is_explained(tmp_path, arguments, message):
    assert message in pmcprof("record", *arguments, status=2, cwd=tmp_path).stderr
