"""Filters by stack, a function's neighbours, commands, addresses and coverage, on known logs."""

import collections
import json
import random

import pytest

from harness import flat, folded, info, pmcprof
from synthetic import Log


@pytest.fixture(scope="module")
def log(tmp_path_factory):
    return (Log()
            .add("main serve parse_line libc.so.6!memcpy", 40)
            .add("main serve parse_line", 10)
            .add("main serve reply libc.so.6!write", 30)
            .add("main load parse_line parse_word parse_line", 15)
            .add("libc.so.6!idle", 5)
            .write(tmp_path_factory.mktemp("questions") / "known.pmc"))


def report(*arguments):
    return json.loads(pmcprof("report", *arguments, "--json").stdout)


def stacks(*arguments):
    return {" ".join(stack[1:]): count for stack, count in folded(*arguments).items()}


def test_sort_total_puts_the_callers_first(log):
    assert [row["name"] for row in report(log, "--sort", "total")["rows"]][:4] == [
        "main", "serve", "parse_line", "memcpy"]


@pytest.mark.parametrize("flags, expected", [
    (["--focus", " PARSE_W* "], {"main load parse_line parse_word parse_line": 15}),
    (["--focus", "reply", "--focus", "idle"], {"main serve reply write": 30, "idle": 5}),
    (["--focus", "serve", "--ignore", "@libc*"], {"main serve parse_line": 10}),
    (["--focus", "memcpy", "--hide", "memcpy"], {"main serve parse_line": 40}),
    (["--hide", "parse_*", "--hide", "@LIBC.so.6"],
     {"main serve": 50, "main serve reply": 30, "main load": 15, "[hidden]": 5}),
])
def test_patterns_choose_and_shorten_stacks(log, flags, expected):
    assert stacks(log, *flags) == expected


def test_focus_says_how_much_it_kept_and_applies_to_every_grouping(log):
    assert "30 pass the filters (30.00% of the weight)" in pmcprof(
        "report", log, "--focus", "reply").stdout
    assert flat(log, "--by", "thread", "--focus", "reply")["demo"]["samples"] == 30
    assert flat(log, "--by", "object", "--hide", "memcpy")["libc.so.6"]["samples"] == 35
    assert flat(log, "--by", "object", "--hide", "@libc*")["[hidden]"]["samples"] == 5


def test_name_with_wildcard_characters_matches_itself(tmp_path):
    log = Log().add(["main", "Grid::operator[]"], 3).add("main other").write(tmp_path / "log")
    assert stacks(log, "--focus", "grid::operator[]") == {"main Grid::operator[]": 3}


def test_name_that_follows_its_samples_in_the_log_is_matched(tmp_path):
    log = Log().add([0x10000], 7).add([0x44], 1)
    log.words += ["flush", 0]
    log.frame("late")
    path = log.write(tmp_path / "log")
    assert stacks(path, "--focus", "late") == {"late": 7}
    rows = pmcprof("export", path, "--to", "jsonl", "--focus", "late").stdout.splitlines()
    assert [json.loads(row)["samples"] for row in rows] == [7]


@pytest.mark.parametrize("flag, pattern, nearest", [
    ("--focus", "parse", "parse_line, parse_word"), ("--ignore", "pasre_line", "parse_line"),
    ("--hide", "@libc", "libc.so.6"), ("--process", "deno", "demo"), ("--thread", "dem", "demo"),
    ("--focus", "zzzzzz", "whole name")])
def test_pattern_that_matches_nothing_says_so_with_the_nearest_names(log, flag, pattern, nearest):
    line = pmcprof("report", log, flag, pattern).stderr.splitlines()[0]
    assert f"{flag} '{pattern}' matches no" in line and nearest in line


def test_function_has_its_direct_callers_and_callees(log):
    result = report(log, "--function", "parse_line")
    assert {key: [(row["name"], row["total"]) for row in result[key]]
            for key in ("rows", "callers", "callees")} == {
        "rows": [("parse_line", 65)],
        "callers": [("serve", 50), ("parse_word", 15), ("load", 15)],
        "callees": [("memcpy", 40), ("parse_word", 15)]}
    text = pmcprof("report", log, "--function", "parse_line").stdout
    assert text.index("Callers") < text.index("serve") < text.index("Callees") < text.index("memc")
    assert "parse_line" in pmcprof("report", log, "--function", "parseline", status=1).stderr


@pytest.mark.parametrize("seed", range(3))
def test_filters_and_neighbours_agree_with_a_plain_count(tmp_path, seed):
    draw = random.Random(seed)
    samples = [([draw.choice("abcdef") for _ in range(draw.randint(1, 12))], draw.randint(1, 5))
               for _ in range(300)]
    log = Log()
    for stack, count in samples:
        log.add(stack, count)
    path = log.write(tmp_path / "log")
    kept, callers = collections.Counter(), collections.Counter()
    for stack, count in samples:
        if "a" in stack and "b" not in stack:
            kept[" ".join(name for name in stack if name not in "cd")] += count
        for caller in {caller for caller, callee in zip(stack, stack[1:]) if callee == "a"} - {"a"}:
            callers[caller] += count
    assert stacks(path, "--focus", "a", "--ignore", "b", "--hide", "[cd]") == kept
    everything = sum(count for _, count in samples)
    assert {row["name"]: round(row["total"] * everything / 100)
            for row in report(path, "--function", "a")["callers"]} == callers


def test_commands_sum_processes_and_processes_show_their_command_lines(tmp_path):
    log = Log().add("main", 1, thread=(9, 9, "make", "make"))
    for pid in (10, 11, 12):
        log.add("main", pid, thread=(pid, pid, "cc1", "cc1", f"/usr/lib/cc1 -O2 file{pid}.c"))
    path = log.write(tmp_path / "log")
    assert [(row["name"], row["samples"], row["processes"])
            for row in report(path, "--by", "command")["rows"]] == [("cc1", 33, 3), ("make", 1, 1)]
    assert report(path, "--by", "process")["rows"][0]["command_line"] == "/usr/lib/cc1 -O2 file12.c"
    assert "12  cc1 (/usr/lib/cc1 -O2 file12.c)" in pmcprof("report", path, "--by=process").stdout


def test_nameless_function_is_one_row_and_its_addresses_are_several(tmp_path):
    log = Log().add(["main", 0x510], 2).add(["main", 0x520], 3).add("main named+8", 5)
    log.words += ["symbol", 0, 0x500, 0x100, ""]
    path = log.write(tmp_path / "log")
    assert flat(path)["demo+0x500"]["self"] == 50
    assert ("demo", "main", "demo+0x500") in folded(path)
    assert {name: (row["self"], row["function"])
            for name, row in flat(path, "--by", "address").items() if row["self"]} == {
        "demo+0x510": (20, "demo+0x500"), "demo+0x520": (30, "demo+0x500"),
        "demo+0x10108": (50, "named")}


@pytest.mark.parametrize("nameless, is_told", [(5, False), (6, True)])
def test_over_five_percent_without_a_name_get_one_line(tmp_path, nameless, is_told):
    log = (Log().add("main", 100 - nameless).add([("libx.so", 0x40)], nameless)
           .write(tmp_path / "log"))
    for command in (["report", log], ["info", log], ["diff", log, log]):
        lines = [line for line in pmcprof(*command).stderr.splitlines() if "no name" in line]
        assert len(lines) == is_told
        assert all("6% of the samples" in line and "libx.so" in line for line in lines)


def test_coverage_is_shown_and_a_low_one_has_its_cause(tmp_path):
    log = (Log(events=("cycles", "instructions")).add("main", 100).add("main", 50, event=1)
           .count("cycles", 100000, 100000, 1000, 1000)
           .count("instructions", 50000, 50000, 1000, 500).write(tmp_path / "log"))
    assert [event["coverage"] for event in info(log)["events"]] == [100, 50]
    assert report(log)["coverage"] == 100 and report(log, "-e", "instructions")["coverage"] == 50
    for command in (["report", log], ["info", log], ["diff", log, log, "-e", "instructions"]):
        result = pmcprof(*command)
        assert "coverage 50.0%" in result.stdout
        assert "instructions has a coverage of 50.0%" in result.stderr
        assert "multiplexing" in result.stderr and "cycles" not in result.stderr


def test_tiny_first_periods_do_not_spoil_the_share_of_whole_stacks(tmp_path):
    log = (Log(events=("cycles",)).add("clone", 11, period=1, end="no rule")
           .add("main", 9, period=1000000).write(tmp_path / "log"))
    assert report(log)["whole_stacks"] > 99.99 and info(log)["whole_stacks"] > 99.99
    assert info(log)["stack_ends"]["no_rule"] == 11


@pytest.mark.parametrize("core, atom, common", [
    ("cpu_core/cycles/", "cpu_atom/cycles/", "cycles"),
    ("cpu_core/cycles/P", "cpu_atom/cycles/P", "cycles:P"),
    ("cpu_core/cycles:Pu/", "cpu_atom/cycles:Pu/", "cycles:Pu"),
    ("armv8_cortex_a72/cycles/", "armv8_cortex_a53/cycles/", "cycles")])
def test_event_of_two_kinds_of_core_is_one_and_each_can_be_chosen(tmp_path, core, atom, common):
    log = (Log(events=(atom, core, "cpu_core/slots/")).add("main small", 1, event=atom)
           .add("main big", 3, event=core).add("main", 9, event=2).write(tmp_path / "log"))
    for flags in ([], ["-e", "Cycles"]):
        assert (report(log, *flags)["event"], report(log, *flags)["samples"]) == (common, 4)
    assert report(log, "-e", core)["samples"] == 3 and report(log, "-e", "slots")["samples"] == 9
    assert json.loads(pmcprof("diff", log, log, "--json").stdout)["after"]["samples"] == 4


def test_kernel_that_was_left_out_for_lack_of_privilege_is_told(tmp_path):
    user = Log(kernel_denied=True).add("main", 2).write(tmp_path / "user")
    full = Log().add("main", 1000).write(tmp_path / "full")
    result = pmcprof("report", user)
    assert "user space only" in result.stdout and "not allowed to sample the ker" in result.stderr
    assert report(user)["kernel_denied"] and not report(full)["kernel_denied"]
    assert f"{user} has user space only, but {full} has" in pmcprof("diff", full, user).stderr
    assert "like a change" not in pmcprof("diff", full, user, "--ignore", "@kernel").stderr


def test_blocks_that_two_logs_share_count_once(tmp_path):
    log = Log().add("first", 10).end_segment().add("second", 20).end_segment().add("third", 30)
    whole = log.write(tmp_path / "whole").read_bytes()
    (tmp_path / "a.pmc").write_bytes(whole[:log.block_ends[1]])
    (tmp_path / "b.pmc").write_bytes(whole[log.block_ends[0]:])
    for order in ("ab", "ba"):
        paths = [tmp_path / f"{name}.pmc" for name in order]
        assert stacks(*paths) == {"first": 10, "second": 20, "third": 30}
        assert report(*paths)["complete"] and report(*paths)["lost"] == 0


@pytest.mark.parametrize("flags, cause", [
    ("--function main --callers", "--focus"), ("--by time --waits", "one view"),
    ("--function main --by thread", "--by thread"), ("--slice 1s", "--by time"),
    ("--sort name", "total"), ("-g", "--format callgraph"), ("--stdio", "always text"),
    ("--children", "--sort total")])
def test_wrong_usage_and_habits_from_perf_say_what_to_do(log, flags, cause):
    assert cause in pmcprof("report", log, *flags.split(), status=2).stderr
