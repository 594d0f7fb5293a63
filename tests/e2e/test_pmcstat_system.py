"""pmcstat's system-wide counters, on the emulated PMU of an arm64 guest, read on this machine."""

import re

import pytest

from guest import CROSS, boot, cross_workload, make_tree, needs_guest, stripped
from harness import flat, not_sanitized
from readers import assert_shares_of_workload, count_rows, gprof_flat, graph_roots, pmcstat

pytestmark = [needs_guest, not_sanitized]


def boot_with_shares(steps, **options):
    return boot(steps, files={"bin/shares": stripped(cross_workload("shares.c"))}, **options)


@pytest.fixture(scope="module")
def system_log():
    """On one CPU, where the emulated counts are exact."""
    steps = {"sample": "pmcstat -n 200000 -Sunhalted-cycles -O all.log shares 100"}
    return boot_with_shares(steps).file("sample", "all.log")


@pytest.fixture(scope="module")
def results():
    return boot_with_shares({
        "cpus": "pmcstat -n 1000000 -c 0 -S cpu-clock -c 1 -S cycles -s cpu-clock -c '*' "
                "-O cpus.log -s instructions -p instructions taskset 2 shares 100",
        "timed": "pmcstat -l 0.3 -w 0.1 -s cpu-clock",
        "offline": "pmcstat -c 7 -s cycles true",
    }, cpus=2)


@pytest.fixture
def root(tmp_path):
    return make_tree(tmp_path / "root", {"bin/shares": cross_workload("shares.c")})


def test_the_system_is_sampled_under_a_freebsd_alias(system_log, root):
    graph = pmcstat("-R", system_log, "-r", root, "-G-").stdout
    assert graph.startswith("@ unhalted-cycles [")
    assert_shares_of_workload(graph_roots(graph), least_sum=20)
    assert re.search(r"heavy @ /bin/shares\n 100.0%  \[\d+\] +outer\n", graph)


def test_gprof_reads_the_profile_of_another_architecture(system_log, root, tmp_path):
    pmcstat("-R", system_log, "-r", root, "-g", "-D", tmp_path)
    rows = gprof_flat(root / "bin" / "shares", tmp_path / "unhalted-cycles" / "shares.gmon", CROSS)
    assert_shares_of_workload({name: percent for name, (percent, _) in rows.items()})


def test_cpus_apply_to_the_counters_after_them(results):
    log = results.file("cpus", "cpus.log")
    assert set(flat(log, "-e", "cycles", "--by", "cpu")) == {"1"}
    assert "1" not in flat(log, "-e", "cpu-clock", "--by", "cpu")
    titles, rows = count_rows(results.stderr("cpus"))
    assert titles == ["s/01/cpu-clock", "s/00/instructions", "s/01/instructions", "p/instructions"]
    _, _, on_its_cpu, in_the_process = map(sum, zip(*rows))
    assert on_its_cpu > in_the_process / 2 > 1e6


def test_the_system_is_counted_at_intervals_without_a_command(results):
    titles, rows = count_rows(results.stderr("timed"))
    assert titles == ["s/00/cpu-clock", "s/01/cpu-clock"] and 2 <= len(rows) <= 4
    # A busy host can make the end late, but never early.
    first, second = map(sum, zip(*rows))
    assert min(first, second) > 2.9e8 and first == pytest.approx(second, rel=0.5)


def test_a_cpu_that_does_not_exist_is_named(results):
    assert "CPU 7" in results.text("offline.stderr") and results.text("offline.status") != "0\n"
