"""report and info, on logs whose answers are known."""

import collections
import json
import random
import re

import pytest

from harness import flat, folded, info, pmcprof, record, shares_a_cpu, shares_log, workload
from synthetic import STACK_ENDS, Log

pytestmark = shares_a_cpu

WORKER = (10, 11, "worker", "demo")
OTHER = (20, 20, "other", "other")


@pytest.fixture
def log(tmp_path):
    return (Log()
            .add("main outer heavy", 60, seconds=1)
            .add("main outer medium", 30, thread=WORKER, cpu=1, seconds=2)
            .add("main light libc.so!copy", 10, thread=OTHER, cpu=1, seconds=3)
            .write(tmp_path / "known.pmc"))


def report(*arguments):
    return json.loads(pmcprof("report", *arguments, "--json").stdout)


def shares(*arguments):
    return {name: (row["self"], row["total"]) for name, row in flat(*arguments).items()}


def graph(*arguments):
    """The nodes of a call graph by their path."""
    path, nodes = [], {}
    for node in report(*arguments, "--format", "callgraph")["nodes"]:
        path[node["depth"]:] = [node["name"]]
        nodes[" ".join(path)] = node
    return nodes


def totals(*arguments):
    return {path: node["total"] for path, node in graph(*arguments).items()}


def table(*arguments):
    """The lines of a text report that follow its overview and titles."""
    return pmcprof("report", *arguments).stdout.split("\n\n")[1].splitlines()[1:]


def test_flat_profile_has_self_and_total_heaviest_first(log):
    result = report(log)
    assert (result["event"], result["samples"]) == ("cpu-clock", 100)
    assert [[row[key] for key in ("name", "object", "samples", "self", "total")]
            for row in result["rows"]] == [
        ["heavy", "demo", 60, 60, 60], ["medium", "demo", 30, 30, 30],
        ["copy", "libc.so", 10, 10, 10], ["main", "demo", 0, 0, 100],
        ["outer", "demo", 0, 0, 90], ["light", "demo", 0, 0, 10]]
    assert table(log)[0].split() == ["60.00%", "60.00%", "60", "60.00", "us", "demo", "heavy"]


def test_source_is_the_default_file_or_stdin(log, tmp_path):
    expected = pmcprof("report", log).stdout
    with open(log, "rb") as stream:
        assert pmcprof("report", "-", stdin=stream).stdout == expected
    log.rename(tmp_path / "profile.pmc")
    assert pmcprof("report", cwd=tmp_path).stdout == expected


def test_call_graph_is_drawn_top_down(log):
    assert table(log, "--format", "callgraph") == [
        "100.00%    0.00%  demo     main",
        " 90.00%    0.00%  demo     |- outer",
        " 60.00%   60.00%  demo     |  |- heavy",
        " 30.00%   30.00%  demo     |  `- medium",
        " 10.00%    0.00%  demo     `- light",
        " 10.00%   10.00%  libc.so     copy"]


def test_callers_run_from_the_sampled_function_to_the_root(tmp_path):
    log = Log().add("main a leaf", 3).add("main b leaf", 1).write(tmp_path / "log")
    assert totals(log, "--callers") == {
        "leaf": 100, "leaf a": 75, "leaf a main": 75, "leaf b": 25, "leaf b main": 25}


def test_threshold_hides_what_is_lighter(log):
    assert list(totals(log, "--threshold", "30%")) == [
        "main", "main outer", "main outer heavy", "main outer medium"]
    assert list(totals(log, "--callers", "--threshold", 31)) == [
        "heavy", "heavy outer", "heavy outer main"]
    assert set(flat(log, "--threshold", 61)) == {"main", "outer"}


def test_recursion_counts_once(tmp_path):
    log = (Log().add("main" + " dive" * 300, 1).add("main even odd even odd even", 1)
           .write(tmp_path / "log"))
    assert shares(log) == {"main": (0, 100), "dive": (50, 50), "even": (50, 50), "odd": (0, 50)}
    assert graph(log)["main dive"]["recursive"] and graph(log)["main dive"]["self"] == 50
    assert ("demo", "main", *["dive"] * 300) in folded(log)


def test_stacks_that_fall_short_and_guesses_are_marked(tmp_path):
    log = (Log().add("main work", 4).add("deep work", 3, end="cut")
           .add("jit work", 2, end="no rule").add("main ?found work", 1, end="guessed")
           .write(tmp_path / "log"))
    assert totals(log)["[stack cut] deep work"] == 30
    assert totals(log, "--callers")["work jit [no unwind rule]"] == 20
    text = pmcprof("report", log, "--format", "callgraph").stdout
    assert "found [guessed]" in text
    assert "40.00% whole, 1 guessed, 3 cut, 2 without an unwind rule" in text
    assert set(folded(log)) == {("demo", "main", "work"), ("demo", "deep", "work"),
                                ("demo", "jit", "work"),
                                ("demo", "main [guessed]", "found [guessed]", "work")}
    assert {name: row["total"] for name, row in flat(log).items()} == {
        "work": 100, "main": 40, "deep": 30, "jit": 20, "main [guessed]": 10, "found [guessed]": 10}


def test_unresolved_samples_are_counted_and_keep_their_address(tmp_path):
    log = Log().add(["main", 0x44], 3).add([0x88, "named"], 1).write(tmp_path / "log")
    assert flat(log)["demo+0x44"]["self"] == 75
    assert report(log)["unresolved"] == info(log)["unresolved"] == 3
    assert "3 unresolved" in pmcprof("report", log).stdout


def test_namesakes_in_two_objects_stay_apart_but_fold_into_one_line(tmp_path):
    log = Log().add("main a.so!init", 3).add("main b.so!init", 1).write(tmp_path / "log")
    assert [(row["object"], row["self"]) for row in report(log)["rows"]
            if row["name"] == "init"] == [("a.so", 75), ("b.so", 25)]
    assert pmcprof("report", log, "--format", "folded").stdout == "demo;main;init 4000\n"


@pytest.mark.parametrize("key, expected", [
    ("object", {"demo": (90, 100), "libc.so": (10, 10)}),
    ("thread", {"demo": (60, 60), "worker": (30, 30), "other": (10, 10)}),
    ("Process", {"demo": (90, 90), "other": (10, 10)}),
    ("CPU", {"0": (60, 60), "1": (40, 40)})])
def test_rows_are_grouped_by_the_key(log, key, expected):
    assert shares(log, "--by", key) == expected


def test_threads_of_one_name_have_a_row_each(tmp_path):
    log = (Log().add("f", 3, thread=WORKER).add("f", 1, thread=(10, 12, "worker", "demo"))
           .write(tmp_path / "log"))
    assert [(row["tid"], row["self"]) for row in report(log, "--by", "thread")["rows"]] == [
        (11, 75), (12, 25)]
    assert pmcprof("report", log, "--format", "folded").stdout == "worker;f 4000\n"


def test_grouping_puts_a_level_above_the_stacks(log):
    assert totals(log, "--by", "thread")["worker main outer medium"] == 30
    assert totals(log, "--by", "cpu", "--callers")["1 copy light main"] == 10
    assert totals(log, "--by", "object") == {"demo": 100, "demo libc.so": 10}
    assert folded(log, "--by", "process")["demo", "main", "outer", "medium"] == 30


@pytest.mark.parametrize("flags, expected", [
    ("--pid 10", "heavy medium"), ("-p 20,99", "copy"), ("--tid 11", "medium"),
    ("--cpu 1-3", "medium copy"), ("--process OTHER", "copy"), ("--thread w*", "medium"),
    ("--thread demo --thread other", "heavy copy"), ("--from 2s", "medium copy"),
    ("--to 2", "heavy"), ("--from 1500ms --until 2.5", "medium"), ("--pid 10 --cpu 1", "medium")])
def test_filters_keep_only_their_samples(log, flags, expected):
    assert [stack[-1] for stack in folded(log, *flags.split())] == expected.split()


def test_process_is_found_by_the_name_that_the_kernel_cut(tmp_path):
    name = "a-rather-long-program"
    log = Log().add("f", thread=(1, 1, "t", name[:15])).add("g").write(tmp_path / "log")
    assert list(flat(log, "--process", name)) == ["f"]


def test_filter_that_nothing_passes_says_so(log):
    result = pmcprof("report", log, "--pid", 1, "--json")
    assert "passes the filters" in result.stderr and json.loads(result.stdout)["rows"] == []
    assert totals(log, "--pid", 1, "--callers") == {}


def test_shares_follow_events_unless_samples_are_asked_for(tmp_path):
    log = Log().add("rare", 1, period=9000).add("often", 3, period=1000).write(tmp_path / "log")
    assert flat(log)["rare"]["self"] == 75
    assert flat(log, "--weight", "samples")["rare"]["self"] == 25


def test_event_is_chosen_in_any_case_and_without_modifiers(tmp_path):
    log = (Log(["idle", "page-faults:u", "cpu-clock:u", "sched:sched_switch"])
           .add("touch", event=1).add("spin", event=2).write(tmp_path / "log"))
    assert report(log)["event"] == "page-faults:u"
    assert list(flat(log, "--event", " CPU-Clock ")) == ["spin"]
    for absent in "cycles", "sched", "cpu-clock:k":
        message = pmcprof("report", log, "-e", absent, status=1).stderr
        assert f"no event '{absent}'" in message and "idle, page-faults:u, cpu-clock:u" in message


def test_ambiguous_event_is_refused_and_a_repeated_one_is_not_summed(tmp_path):
    log = (Log(["cycles:u", "cycles:k", "faults", "faults"]).add("f", event=2).add("f", event=3)
           .write(tmp_path / "log"))
    assert "more than one" in pmcprof("report", log, "-e", "cycles", status=1).stderr
    assert report(log, "-e", "faults")["samples"] == report(log, "-e", "faults#2")["samples"] == 1


@pytest.mark.parametrize("clock", ["cpu-clock", "task-clock:u"])
def test_wall_time_adds_waiting_to_cpu_time(tmp_path, clock):
    log = (Log([clock, "off-cpu"]).add("main work", 25, period=1000)
           .add("main nap", 1, period=75000, event="off-cpu").write(tmp_path / "log"))
    assert shares(log, "--event", "wall") == {"nap": (75, 75), "work": (25, 25), "main": (0, 100)}


@pytest.mark.parametrize("events, lacking", [
    (["cpu-clock"], "no off-cpu"), (["cycles", "off-cpu"], "no cpu-clock or task-clock")])
def test_wall_time_says_what_it_lacks(tmp_path, events, lacking):
    log = Log(events).add("f").write(tmp_path / "log")
    message = pmcprof("report", log, "--event", "wall", status=1).stderr
    assert lacking in message and "--off-cpu" in message


def group_log(path):
    log = Log([("cycles", "instructions", "cache-misses")])
    for name, counts in {"fast": (1000, 3000, 0), "slow": (3000, 1500, 30)}.items():
        for event, count in enumerate(counts):
            log.add(["main", name], period=count, event=event)
    return log.write(path)


def test_group_has_a_column_for_each_event_and_ratios(tmp_path):
    log = group_log(tmp_path / "log")
    rows = flat(log)
    assert rows["slow"]["events"] == {"cycles": 3000, "instructions": 1500, "cache-misses": 30}
    assert [rows[name]["ratios"]["instructions_per_cycle"] for name in rows] == [None, 3, 0.5]
    assert table(log)[0].split()[3:7] == ["3,000", "1,500", "30", "0.50"]


def test_ratios_come_only_from_events_that_ran_together(tmp_path):
    apart = Log(["cycles", "instructions"]).add("slow").add("slow", event=1).write(tmp_path / "a")
    assert "ratios" not in flat(apart)["slow"]
    merged = flat(group_log(tmp_path / "group"), apart)
    assert "instructions_per_cycle" not in merged["slow"].get("ratios", {})


def test_logs_merge_by_the_names_of_their_events(tmp_path):
    first = Log(["cpu-clock", "faults"], host="a").add("main f", 3).write(tmp_path / "first")
    second = (Log(["faults", "cpu-clock"], host="b").add("g", 5).add("main f", 1, event=1)
              .write(tmp_path / "second"))
    assert folded(first, second) == {("demo", "main", "f"): 4}
    assert [(row["host"], row["samples"])
            for row in report(first, second, "--by", "process")["rows"]] == [("a", 3), ("b", 1)]
    third = Log(["cycles"]).add("h").write(tmp_path / "third")
    assert "1 of the 2 recordings did not sample" in pmcprof("report", first, third).stderr


@pytest.mark.parametrize("seed", range(4))
def test_every_view_agrees_with_a_plain_count(tmp_path, seed):
    draw = random.Random(seed)
    log, stacks = Log(), collections.Counter()
    for _ in range(300):
        stack = tuple(draw.choices("abcde", k=draw.randint(1, 9)))
        thread, count = draw.choice([WORKER, OTHER]), draw.randint(1, 9)
        log.add([f"{name}+{draw.randrange(3)}" for name in stack], count, thread=thread)
        stacks[(thread[2], *stack)] += count
        if draw.random() < 0.02:
            log.end_segment()
    path = log.write(tmp_path / "log")
    down, up, within = (collections.Counter() for _ in range(3))
    for (_, *stack), count in stacks.items():
        share = 100 * count / stacks.total()
        calls = [name for name, caller in zip(stack, [None, *stack]) if name != caller]
        within.update(dict.fromkeys(stack, share))
        for length in range(1, len(calls) + 1):
            down[" ".join(calls[:length])] += share
            up[" ".join(calls[::-1][:length])] += share
    assert folded(path) == stacks
    assert {name: row["total"] for name, row in flat(path).items()} == pytest.approx(within)
    for flags, expected in ([], down), (["--callers"], up):
        for least in 0, 0.777:
            assert totals(path, *flags, "--threshold", least) == pytest.approx(
                {key: share for key, share in expected.items() if share >= least})


def test_info_accounts_for_every_sample(tmp_path):
    log = Log(["cpu-clock", "faults"]).lose(lost=5, dropped=2, throttled=1, joined=3)
    log.add("f", 15, seconds=2).add("g", 5, event=1, end="cut", thread=WORKER)
    path = log.write(tmp_path / "log")
    facts = info(path)
    expected = {"samples": 20, "lost": 7, "dropped": 2, "missing": 0, "throttled": 1, "joined": 3,
                "complete": True, "arch": "x86_64", "whole_stacks": 75, "duration_ns": 2e9,
                "size_bytes": path.stat().st_size, "processes": 1, "threads": 2}
    assert {key: facts[key] for key in expected} == expected
    assert list(facts["stack_ends"].values()) == [15, 0, 5] + [0] * (len(STACK_ENDS) - 3)
    assert [(event["name"], event["samples"]) for event in facts["events"]] == [
        ("cpu-clock", 15), ("faults", 5)]
    assert re.search(r"Lost: +7 \(5 while recording, 2 dropped", pmcprof("info", path).stdout)
    result = pmcprof("report", path)
    assert "7 lost" in result.stdout
    for warning in "lost 5 samples", "dropped 2 samples", "throttled sampling 1 time;":
        assert warning in result.stderr


@pytest.mark.parametrize("flags, cause", [
    ("--format tree", "callgraph"), ("--by file", "function"), ("--threshold 101", "100%"),
    ("--format folded --json", "JSON"), ("--format flat --callers", "--format callgraph"),
    ("--format folded --threshold 1", "every sample"), ("--from 2 --to 1", "ends before")])
def test_wrong_usage_names_its_cause(log, flags, cause):
    assert cause in pmcprof("report", log, *flags.split(), status=2).stderr


def test_recorded_program_shows_its_known_shares():
    rows = flat(shares_log())
    assert [rows[name]["total"] for name in ("heavy", "medium", "light", "outer")] == (
        pytest.approx([60, 30, 10, 90], abs=5))
    assert any(path.endswith("main outer heavy") and share > 50
               for path, share in totals(shares_log()).items())


def test_inlined_functions_are_frames_and_lines_are_rows(tmp_path):
    log = record(tmp_path / "log", workload("inlined_loop.c"))
    assert folded(log).most_common(1)[0][0][-4:] == ("main", "host", "middle", "innermost")
    assert folded(log, "--no-inline").most_common(1)[0][0][-2:] == ("main", "host")
    assert folded(log, "--focus", "middle", "--hide", "innermost", "--hide", "host"
                  ).most_common(1)[0][0][-2:] == ("main", "middle")
    assert re.search(r"innermost \[inlined\]$",
                     pmcprof("report", log, "--format", "callgraph").stdout, re.M)
    lines = report(log, "--by", "line")["rows"]
    assert (lines[0]["name"], lines[0]["function"]) == ("inlined_loop.c:8", "innermost")
    assert lines[0]["self"] > 80 and flat(log, "--by", "line")["inlined_loop.c:13"]["total"] > 80


def test_line_that_two_functions_share_names_neither(tmp_path):
    log = record(tmp_path / "log", workload("shared_line.c"))
    heaviest = report(log, "--by", "line")["rows"][0]
    assert heaviest["name"] == "shared_line.c:11" and "function" not in heaviest
    assert "shared_line.c:11\n" in pmcprof("report", log, "--by", "line", "--callers").stdout
