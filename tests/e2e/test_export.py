"""Each export, as its real reader sees it."""

import collections
import functools
import json
import os
import re
import shutil
import stat

import pytest

from export_logs import (HOSTILE_AS_TEXT, KNOWN_SHARES, MS, assert_printable, guessed_log,
                         hostile_log, known_log, waiting_log)
from harness import (PMCPROF, flat, needs, not_sanitized, pmcprof, record, run, running, scratch,
                     share_tolerance, shares_a_cpu, shares_log, wait_until, workload)
from readers import (assert_shares_of_workload, callgrind_shares, gprof_flat, gprof_totals,
                     pmcstat)
from synthetic import Log

pytestmark = shares_a_cpu

FORMATS = ["pprof", "firefox", "flamegraph", "callgrind", "gmon", "jsonl"]


def export(folder, kind, *arguments):
    pmcprof("export", *arguments, "--to", kind, "-o", folder / kind)
    return folder / kind


@pytest.fixture(scope="module")
def inlined_log():
    return record(scratch() / "export-inlined.pmc", workload("inlined_loop.c"))


def pprof(path, *flags):
    return run("go", "tool", "pprof", *flags, path,
               env={**os.environ, "HOME": str(path.parent)}).stdout


def pprof_top(path, *flags):
    text = pprof(path, "-top", "-nodefraction=0", *flags)
    rows = re.findall(r"^ *\S+ +([\d.]+)% +\S+% +\S+ +([\d.]+)% +(.*)$", text, re.M)
    return {name: (float(own), float(total)) for own, total, name in rows}


@needs("go")
def test_pprof_shows_known_shares_of_each_event(tmp_path):
    path = export(tmp_path, "pprof", known_log())
    assert pprof_top(path) == {**KNOWN_SHARES, "[stack cut]": (0, 10)}
    assert pprof_top(path, "-sample_index=page-faults")["copy"] == (100, 100)
    assert "of 21 total" in pprof(path, "-top", "-sample_index=page-faults")
    assert "of 100ms total" in pprof(path, "-top")


@needs("go")
def test_pprof_can_choose_a_thread(tmp_path):
    path = export(tmp_path, "pprof", known_log())
    assert set(pprof_top(path, "-tagfocus=thread=worker")) == {"main", "walk", "visit"}


@needs("go")
def test_pprof_of_a_real_program_has_its_shares_and_its_name(tmp_path):
    path = export(tmp_path, "pprof", shares_log())
    assert_shares_of_workload({name: total for name, (_, total) in pprof_top(path).items()},
                              samples=2000)
    assert "File: shares\n" in pprof(path, "-top")


@needs("go")
def test_pprof_has_inlined_functions_and_lines(tmp_path, inlined_log):
    rows = pprof_top(export(tmp_path, "pprof", inlined_log), "-lines")
    assert re.fullmatch(r"innermost .*inlined_loop.c:8 \(inline\)", max(rows, key=rows.get))


@needs("go")
def test_pprof_shows_hostile_names_as_text(tmp_path):
    path = export(tmp_path, "pprof", hostile_log())
    text = pprof(path, "-raw")
    assert_printable(text)
    assert all(name in text for name in HOSTILE_AS_TEXT)


@needs("callgrind_annotate")
def test_callgrind_counts_a_recursive_sample_once(tmp_path):
    path = export(tmp_path, "callgrind", known_log())
    assert callgrind_shares(path) == {name: own for name, (own, _) in KNOWN_SHARES.items() if own}
    assert callgrind_shares(path, inclusive=True) == {
        "[stack cut]": 10, **{name: total for name, (_, total) in KNOWN_SHARES.items()}}
    assert "events: cpu-clock page-faults\nsummary: 100000000 21\n" in path.read_text()


@needs("callgrind_annotate")
def test_callgrind_puts_the_cost_on_its_source_line(tmp_path, inlined_log):
    text = run("callgrind_annotate", export(tmp_path, "callgrind", inlined_log),
               cwd=tmp_path).stdout
    assert float(re.search(r"\( *([\d.]+)%\)\s+BURN_MS\(200\)", text)[1]) > 80


@needs("callgrind_annotate")
def test_callgrind_shows_hostile_names_as_text(tmp_path):
    path = export(tmp_path, "callgrind", hostile_log())
    assert_printable(path.read_text())
    assert callgrind_shares(path) == {name: 12.5 for name in HOSTILE_AS_TEXT}


@needs("gprof")
def test_gprof_shows_the_shares_the_seconds_and_the_calls(tmp_path):
    gmon = export(tmp_path, "gmon", shares_log()) / "cpu-clock" / "shares.gmon"
    rows = gprof_flat(workload("shares.c"), gmon)
    assert_shares_of_workload({name: percent for name, (percent, _) in rows.items()},
                              samples=2000)
    assert rows["heavy"][1] == pytest.approx(flat(shares_log())["heavy"]["samples"] / 2000,
                                             abs=0.02)
    assert gprof_totals(workload("shares.c"), gmon)["outer"] == pytest.approx(
        90, abs=share_tolerance(90, 2000))


@needs("gprof")
def test_gprof_counts_do_not_overflow(tmp_path):
    program = workload("shares.c")
    symbols = {name: int(address, 16) for address, _, name in
               map(str.split, run("nm", "--defined-only", program).stdout.splitlines())}
    log = Log(events=("cycles",)).add([symbols["heavy"] + 4],
                                      150000).add([symbols["light"] + 4], 50000)
    gmon = export(tmp_path, "gmon", log.write(tmp_path / "log")) / "cycles" / "demo.gmon"
    assert gprof_flat(program, gmon) == {"heavy": (75, 150000), "light": (25, 50000)}


def test_names_in_a_log_never_choose_a_gmon_path(tmp_path):
    log = Log(events=("../../up", "..", "/"))
    for event in range(3):
        for path in ("..", "a/lib.so", "b/lib.so", "-rf\n", "x" * 1000, "folder/"):
            log.add([(path, "f")], event=event)
    (tmp_path / "in").mkdir()
    folder = export(tmp_path / "in", "gmon", log.write(tmp_path / "log"))
    files = {path for path in tmp_path.rglob("*") if path.is_file()} - {tmp_path / "log"}
    assert len(files) == 18 and {path.parent.parent for path in files} == {folder}
    assert {"lib.so.gmon", "lib.so~001.gmon", "_rf_.gmon"} <= {path.name for path in files}


def test_gmon_does_not_write_through_a_link(tmp_path):
    (tmp_path / "gmon" / "cpu-clock").mkdir(parents=True)
    (tmp_path / "victim").write_text("kept")
    (tmp_path / "gmon" / "cpu-clock" / "demo.gmon").symlink_to(tmp_path / "victim")
    folder = export(tmp_path, "gmon", known_log())
    assert (tmp_path / "victim").read_text() == "kept"
    assert stat.S_ISREG((folder / "cpu-clock" / "demo.gmon").lstat().st_mode)


def firefox_samples(path):
    """(thread, time, weight, stack) of each sample, after a check of the tables' shapes."""
    profile = json.loads(path.read_text())
    shared = profile["shared"]
    tables = [table for table in shared.values() if isinstance(table, dict)]
    for table in tables + [thread["samples"] for thread in profile["threads"]]:
        assert {len(column) for column in table.values() if isinstance(column, list)} == {
            table["length"]}

    def names(stack):
        if stack is None:
            return ()
        prefix = shared["stackTable"]["prefix"][stack]
        assert prefix is None or prefix < stack
        function = shared["frameTable"]["func"][shared["stackTable"]["frame"][stack]]
        return (*names(prefix), shared["stringArray"][shared["funcTable"]["name"][function]])

    columns = ("time", "weight", "stack")
    return [(thread["name"], time, weight, names(stack)) for thread in profile["threads"]
            for time, weight, stack in zip(*map(thread["samples"].get, columns))]


def test_firefox_keeps_threads_times_and_stacks(tmp_path):
    assert collections.Counter(firefox_samples(export(tmp_path, "firefox", known_log()))) == {
        ("demo", 1000, 1, ("main", "outer", "heavy")): 30,
        ("demo", 2000, 1, ("main", "outer", "heavy")): 20,
        ("demo", 3000, 1, ("main", "outer", "copy")): 20,
        ("worker", 12000, 1, ("main", "walk", "visit", "walk", "visit", "walk")): 20,
        ("demo", 25000, 1, ("[stack cut]", "light")): 10,
    }


def test_firefox_sorts_samples_and_keeps_a_renamed_thread_whole(tmp_path):
    log = Log().add("b", seconds=2, thread=(1, 1, "sh", "sh"))
    log.add("a", seconds=1, thread=(1, 1, "cc", "cc"))
    samples = firefox_samples(export(tmp_path, "firefox", log.write(tmp_path / "log")))
    assert [(thread, stack) for thread, _, _, stack in samples] == [("cc", ("a",)), ("cc", ("b",))]


def test_firefox_shows_hostile_names_as_text(tmp_path):
    samples = firefox_samples(export(tmp_path, "firefox", hostile_log()))
    assert [(thread, stack[-1]) for thread, _, _, stack in samples] == [(n, n)
                                                                        for n in HOSTILE_AS_TEXT]


@needs("profiler-cli")
@not_sanitized
def test_the_firefox_profiler_itself_shows_the_known_shares(tmp_path):
    environment = {**os.environ, "PROFILER_CLI_SESSION_DIR": str(scratch() / "firefox")}

    def ask(*arguments, **options):
        return run("profiler-cli", *arguments, "--session", "test", env=environment, **options)

    # Its own `load` gives this daemon only half a second to start.
    with running("profiler-cli", "--daemon", export(tmp_path, "firefox", shares_log()),
                 "--session", "test", env=environment):
        # A client that comes sooner takes the daemon for dead, and removes its socket.
        wait_until((scratch() / "firefox" / "current.txt").exists, "the daemon")
        wait_until(lambda: ask("thread", "select", "t-0", status=None).returncode == 0, "loading")
        functions = json.loads(ask("thread", "functions", "--json").stdout)["functions"]
    assert_shares_of_workload({row["name"]: row["totalPercentage"] for row in functions},
                              samples=2000)


def jsonl(*arguments):
    return [json.loads(line)
            for line in pmcprof("export", *arguments, "--to", "jsonl").stdout.splitlines()]


def test_jsonl_has_a_row_for_each_event_slice_and_stack():
    def row(time, samples, stack, thread="demo", event="cpu-clock", period=MS, unit="ns"):
        return {"host": "host", "event": event, "time": time, "samples": samples,
                "weight": samples * period, "unit": unit, "thread": thread, "stack": stack.split()}

    assert sorted(jsonl(known_log()), key=lambda row: (row["event"], row["time"])) == [
        row(0, 50, "main outer heavy"), row(0, 20, "main outer copy"),
        row(10, 20, "main walk visit walk visit walk", "worker"), row(20, 10, "light"),
        row(0, 3, "main outer copy", event="page-faults", period=7, unit="events")]


def test_jsonl_takes_a_slice_a_host_and_filters():
    rows = jsonl(known_log(), "--slice", "2s", "--host", "web7", "-e", "cpu-clock", "--until", 3)
    assert [(row["host"], row["time"], row["samples"])
            for row in rows] == [("web7", 0, 30), ("web7", 2, 20)]


def test_a_slice_that_spans_segments_is_one_row(tmp_path):
    log = Log().add("main a", seconds=1).end_segment()
    log.add("main b", seconds=2).add("main a", seconds=3)
    log.end_segment().add("main a", seconds=60).end_segment().add("main a", seconds=61)
    rows = jsonl(log.write(tmp_path / "log"))
    assert [(row["time"], row["stack"][-1], row["samples"]) for row in rows] == [
        (0, "a", 2), (0, "b", 1), (60, "a", 2)]


def totals(folder, kind, *arguments):
    """By function, its total percentage as the format's reader sees it."""
    path = export(folder, kind, *arguments)
    if kind == "pprof":
        return {name: total for name, (_, total) in pprof_top(path).items()}
    if kind == "callgrind":
        return callgrind_shares(path, inclusive=True)
    samples = ([(weight, stack) for _, _, weight, stack in firefox_samples(path)]
               if kind == "firefox" else
               [(row["weight"], row["stack"]) for row in map(json.loads, path.open())])
    whole = sum(weight for weight, _ in samples)
    return {name: round(100 * sum(weight for weight, stack in samples if name in stack) / whole, 2)
            for _, names in samples for name in names}


EACH_READER = pytest.mark.parametrize("kind", [
    pytest.param("pprof", marks=needs("go")),
    pytest.param("callgrind", marks=needs("callgrind_annotate")), "firefox", "jsonl"])


@EACH_READER
def test_an_unproved_caller_is_marked(tmp_path, kind):
    assert set(totals(tmp_path, kind, guessed_log())) == {
        "main [guessed]", "stale [guessed]", "proved", "leaf"}


def test_pmcstat_layouts_end_a_stack_before_an_unproved_caller():
    for flags in ([], ["-G", "-"], ["-G", "-", "-A"], ["-a", "-"]):
        text = pmcstat("-R", guessed_log(), "-z", 8, *flags).stdout
        assert not re.search("main|stale", text)
        assert "proved" in text or text.count("[10]") == 2


@needs("gprof")
def test_gmon_has_no_arc_from_an_unproved_caller(tmp_path):
    program = workload("shares.c")
    symbols = {name: int(address, 16) + 4 for address, _, name in
               map(str.split, run("nm", "--defined-only", program).stdout.splitlines())}
    log = Log().add([symbols["outer"], symbols["heavy"]], 10, MS)
    log.add([symbols["outer"], symbols["medium"], "?stale", symbols["light"]], 10, MS,
            end="guessed")
    gmon = export(tmp_path, "gmon", log.write(tmp_path / "log")) / "cpu-clock" / "demo.gmon"
    assert gprof_totals(program, gmon) == {"outer": 50, "heavy": 50, "light": 50}


@EACH_READER
def test_stacks_can_be_focused_ignored_and_hidden(tmp_path, kind):
    assert totals(tmp_path, kind, known_log(), "-e", "cpu-clock", "--focus", "MA*", "--ignore",
                  "walk", "--hide", "@libc*", "--hide", "main") == {"outer": 100, "heavy": 71.43}


@EACH_READER
def test_wall_time_has_both_kinds_of_waiting(tmp_path, kind):
    assert totals(tmp_path, kind, waiting_log(), "-e", "wall", "--thread", "server") == {
        "main": 100, "work": 20, "lock_row": 60, "read": 60, "preempted": 20}


@functools.cache
def stripped_log():
    program = scratch() / "export-stripped"
    run("strip", "-R", ".note.gnu.build-id", "-o", program, workload("shares.c"))
    return record(scratch() / "export-stripped.pmc", program, 200)


@EACH_READER
def test_a_function_without_a_name_is_one_function(tmp_path, kind):
    start = int(re.search(r"(\w+) . heavy$", run("nm", workload("shares.c")).stdout, re.M)[1], 16)
    name = f"export-stripped+{start:#x}"
    assert totals(tmp_path, kind, stripped_log())[name] == pytest.approx(
        flat(stripped_log())[name]["total"], abs=0.06)


@needs("go")
def test_pprof_labels_samples_with_their_command_line(tmp_path):
    path = export(tmp_path, "pprof", waiting_log())
    assert "server --port 1" in pprof(path, "-tags")


def test_firefox_lists_command_lines_and_draws_no_wait_as_busy(tmp_path):
    profile = json.loads(export(tmp_path, "firefox", waiting_log(), "-e", "wall").read_text())
    assert profile["meta"]["extra"][0]["entries"] == [
        {"label": "10", "format": "string", "value": "server --port 1"}]
    assert sum(profile["threads"][0]["samples"]["threadCPUDelta"]) == 200 * MS


@needs("callgrind_annotate")
def test_both_kinds_of_core_are_one_event(tmp_path):
    log = Log(events=("cpu_core/cycles/", "cpu_atom/cycles/")).add("a", 3).add("b", event=1)
    assert totals(tmp_path, "callgrind", log.write(tmp_path / "log")) == {"a": 75, "b": 25}


@pytest.mark.parametrize("kind", FORMATS)
def test_a_recording_is_never_overwritten(tmp_path, kind):
    log = shutil.copy(known_log(), tmp_path / "log")
    assert pmcprof("export", known_log(), "--to", kind, "-o", log, status=1).stderr
    assert log.read_bytes() == known_log().read_bytes()


@pytest.mark.parametrize("kind", sorted(set(FORMATS) - {"gmon"}))
def test_a_failed_write_is_an_error(kind):
    assert "No space" in pmcprof("export", known_log(), "--to", kind, "-o", "/dev/full",
                                 status=1).stderr


@pytest.mark.parametrize("kind", sorted(set(FORMATS) - {"gmon"}))
def test_a_missing_source_leaves_the_old_export_alone(tmp_path, kind):
    (tmp_path / "old").write_text("kept")
    pmcprof("export", tmp_path / "missing", "--to", kind, "-o", tmp_path / "old", status=1)
    assert (tmp_path / "old").read_text() == "kept"


@pytest.mark.parametrize("kind", FORMATS)
def test_a_log_without_samples_says_so(tmp_path, kind):
    result = pmcprof("export", Log().write(tmp_path / "log"), "--to", kind, "-o", tmp_path / "out",
                     status=int(kind == "firefox"))
    assert "no samples" in result.stderr


@pytest.mark.parametrize("kind", FORMATS)
def test_the_deepest_stack_is_exported(tmp_path, kind):
    log = Log().add(["a", "b"] * 4096).write(tmp_path / "log")
    run("prlimit", "--stack=262144", PMCPROF, "export", log, "--to", kind, "-o", tmp_path / "out")
    assert (tmp_path / "out").stat().st_size


def test_a_flame_graph_under_another_suffix_gets_a_notice(tmp_path):
    for name, has_notice in (("graph.svg", True), ("graph.HTML", False)):
        result = pmcprof("export", known_log(), "--to", "flamegraph", "-o", tmp_path / name)
        assert ("end in .html" in result.stderr) == has_notice


@pytest.mark.parametrize("flags, words", [
    ([], "add --to"),
    (["--to", "svg"], "flamegraph"),
    (["--to", "gmon"], "name a folder"),
    (["--to", "pprof", "--slice", "1"], "jsonl only"),
    (["--to", "jsonl", "--slice", "500ms"], "whole number of seconds"),
])
def test_wrong_usage_names_the_cure(flags, words):
    assert words in pmcprof("export", known_log(), *flags, status=2).stderr
