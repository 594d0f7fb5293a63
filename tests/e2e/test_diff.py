"""diff, on logs whose changes are known."""

import collections
import json
import random
import shutil

import pytest

from harness import pmcprof, record, shares_a_cpu, workload
from synthetic import Log

pytestmark = shares_a_cpu


def write(path, stacks, **options):
    log = Log(**options)
    for stack, count in stacks.items():
        log.add(stack, count)
    return log.write(path)


def changes(*arguments):
    return json.loads(pmcprof("diff", *arguments, "--json").stdout)["rows"]


@pytest.fixture
def builds(tmp_path):
    """The functions lie at other offsets of a file with another name."""
    return (write(tmp_path / "before", {"main parse": 600, "main steady": 300, "main gone": 100},
                  program="app-1"),
            write(tmp_path / "after", {"main new": 200, "main steady": 305, "main parse": 1495},
                  program="app-2"))


def test_functions_are_matched_by_name_across_builds(builds):
    rows = {row["name"]: row for row in changes(*builds)}
    assert {name: (row["share_change"], row["weight_change"]) for name, row in rows.items()} == {
        "parse": (14.75, 895000), "steady": (-14.75, 5000), "new": (10, 200000),
        "gone": (-10, -100000), "main": (0, 0)}
    assert list(rows) == ["parse", "steady", "new", "gone", "main"]
    assert rows["parse"]["before"] == {"samples": 600, "weight": 600000, "self": 60, "total": 60}


def test_share_and_weight_are_judged_apart(builds):
    output = pmcprof("diff", *builds).stdout
    lines = {line.split()[-1]: line for line in output.splitlines() if line}
    assert lines["steady"].split()[:9] == [
        "30.00%", "15.25%", "-14.75%", "300.00", "us", "305.00", "us", "+5.00", "us~"]
    assert "~" not in lines["parse"]


def test_two_runs_of_one_program_differ_only_by_noise(tmp_path):
    draw = random.Random(1)
    names = [f"f{rank}" for rank in range(40)]
    weights = [1 / (rank + 1) for rank in range(40)]
    runs = [write(tmp_path / name, collections.Counter(draw.choices(names, weights, k=5000)))
            for name in ("first", "second")]
    rows = changes(*runs)
    assert any(row["share_change"] for row in rows)
    assert all(row["share_is_noise"] and row["weight_is_noise"] for row in rows)


def test_noise_ends_at_three_standard_deviations(tmp_path):
    before = write(tmp_path / "before", {"within": 100, "beyond": 100, "steady": 100000})
    after = write(tmp_path / "after", {"within": 147, "beyond": 148, "steady": 100000})
    assert {row["name"]: row["weight_is_noise"] for row in changes(before, after)} == {
        "within": True, "beyond": False, "steady": True}


def test_a_machine_that_is_slower_for_one_run_is_no_change(tmp_path):
    """Each of these changes is more than five standard deviations of sampling noise."""
    before = write(tmp_path / "before", {"memory": 10000, "compute": 10000, "grown": 1000})
    after = write(tmp_path / "after", {"memory": 12900, "compute": 10800, "grown": 2000})
    assert {row["name"]: (row["weight_is_noise"], row["share_is_noise"])
            for row in changes(before, after)} == {
        "memory": (True, True), "compute": (True, True), "grown": (False, False)}
    assert "cannot prove a change: `pmcprof compare`" in pmcprof("diff", before, after).stdout


@pytest.mark.parametrize("factor, is_noise", [(2, True), (3, False)])
def test_all_weights_may_double_with_the_machines_speed(tmp_path, factor, is_noise):
    before = write(tmp_path / "before", {"first": 1000, "second": 500})
    after = write(tmp_path / "after", {"first": 1000 * factor, "second": 500 * factor})
    assert [row["weight_is_noise"] for row in changes(before, after)] == [is_noise] * 2


def test_namesakes_are_matched_by_their_objects(tmp_path):
    before = write(tmp_path / "before", {"a.so!init": 30, "b.so!init": 10})
    after = write(tmp_path / "after", {"b.so!init": 30, "a.so!init": 10})
    assert {row["object"]: row["share_change"] for row in changes(before, after)} == {
        "a.so": -50, "b.so": 50}


def test_threshold_and_grouping_apply(builds):
    assert [row["name"] for row in changes(*builds, "--threshold", 50)] == ["parse"]
    assert [(row["name"], row["weight_change"]) for row in changes(*builds, "--by", "thread")] == [
        ("demo", 1000000)]


def test_only_the_same_event_is_compared(tmp_path):
    clock, user, cycles = (write(tmp_path / name, {"f": 1}, events=[name])
                           for name in ("cpu-clock", "cpu-clock:u", "cycles"))
    assert "comparing cpu-clock:u with cpu-clock" in pmcprof("diff", user, clock).stderr
    assert "comparing cpu-clock with cpu-clock:u" in pmcprof("diff", clock, user).stderr
    assert "no event 'cpu-clock'" in pmcprof("diff", clock, cycles, status=1).stderr


def test_empty_side_and_absent_side_are_refused(builds, tmp_path):
    empty = write(tmp_path / "empty", {})
    assert "nothing of cpu-clock to compare" in pmcprof("diff", builds[0], empty, status=1).stderr
    assert "BEFORE and AFTER" in pmcprof("diff", builds[0], status=2).stderr


def test_flame_graph_holds_both_sides_and_never_replaces_a_log(builds, tmp_path):
    page = tmp_path / "change.html"
    assert "steady" in pmcprof("diff", *builds, "--flamegraph", page).stdout
    assert all(page.read_text().count(f'"{name}"') == 1 for name in ("gone", "new", "steady"))
    assert pmcprof("diff", *builds, "--flamegraph", "-").stdout == page.read_text()
    kept = builds[1].read_bytes()
    assert "being read" in pmcprof("diff", *builds, "--flamegraph", builds[1], status=2).stderr
    assert builds[1].read_bytes() == kept


def test_rebuild_does_not_move_work_into_inlined_functions(tmp_path):
    program, logs = tmp_path / "program", []
    for level in "-O1", "-O2":
        shutil.copy(workload("inlined_loop.c", level), program)
        logs.append(record(tmp_path / f"log{level}", program))
    assert "neither side shows inlined functions" in pmcprof("diff", *logs).stderr
    rows = {row["name"]: row for row in changes(*logs)}
    assert "innermost" not in rows
    assert rows["host"]["before"]["self"] > 80 and rows["host"]["after"]["self"] > 80
    assert "innermost" in [row["name"] for row in changes(logs[1], logs[1])]


@pytest.fixture
def feature(tmp_path):
    """Two new callers whose work is spread thinly, one of them over a long chain."""
    common = {f"main serve step{rank}": 100 for rank in range(40)}
    chain = " ".join(f"link{depth}" for depth in range(12))
    added = {**{f"main serve journal {chain} libc.so.6!copy{rank}": 20 for rank in range(20)},
             **{f"main tidy flush libc.so.6!write{rank}": 5 for rank in range(20)}}
    return write(tmp_path / "before", common), write(tmp_path / "after", {**common, **added})


def test_new_callers_are_on_the_first_screen(feature):
    for flags in ([], ["--sort", "total"]):
        first = pmcprof("diff", *feature, *flags).stdout.split("\n\n")[1]
        assert {"journal", "flush"} <= {line.split()[-1] for line in first.splitlines()}


def test_totals_are_compared_and_can_set_the_order(feature):
    first = changes(*feature, "--sort", "total")[0]
    assert (first["name"], first["weight_change"], first["total_weight_change"]) == (
        "journal", 0, 400000)
    assert first["total_share_change"] == pytest.approx(100 * 400 / 4500)
    assert first["share_is_noise"] and not first["total_share_is_noise"]


def test_function_and_focus_may_be_on_one_side_only(feature):
    result = json.loads(pmcprof("diff", *feature, "--function", "flush", "--json").stdout)
    assert [(row["name"], row["total_weight_change"]) for row in result["callers"]] == [
        ("tidy", 100000)]
    assert len(result["callees"]) == 20
    assert changes(*feature, "--focus", "flush")[0]["weight_change"] == 5000
    assert "flush" in pmcprof("diff", *feature, "--function", "flsh", status=1).stderr
    assert "either" in pmcprof("diff", *feature, "--focus", "flsh", status=1).stderr
