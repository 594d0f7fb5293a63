"""The static recorder on Linux 5.10, which lacks inherit_thread and PERF_FORMAT_LOST."""

import json

import pytest

import guest
from harness import flat, folded, info, not_sanitized, share_tolerance

pytestmark = [not_sanitized, guest.needs_guest]

LOOP = 20_000_000
SHARES = {"heavy": 60, "medium": 30, "light": 10}
# Starts `faults crowd`, whose three threads take 100 faults each once $RELEASE has run.
CROWD = "mkfifo in out; faults crowd 3 <in >out & exec 3>in 4<out; rm in out; read line <&4\n"
RELEASE = "sh -c 'echo >&3; read line <&4'"

STEPS = {
    "version": "uname -r",
    "stat": f"pmcprof stat --json -e '{{instructions,cycles}}:u' -- loop {LOOP}",
    "threads": "pmcprof stat --json --per thread -e page-faults -- faults",
    "attach": f"{CROWD}pmcprof stat --json -e page-faults --name faults -- {RELEASE}",
    "system": f"pmcprof stat --json -a -e instructions:u -- loop {LOOP}",
    "orphan": "pmcprof stat -- sh -c 'sleep 1 &'",
    "pmcstat": "pmcstat -C -p page-faults faults",
    "children": "pmcstat -C -d -p page-faults faults",
    "hardware": f"pmcstat -C -p instructions sh -c 'loop {LOOP}; exec loop {LOOP}'",
    "process": f"{CROWD}(sleep 0.2; {RELEASE}; kill $!) &\npmcstat -C -p page-faults -t faults",
    "record": "pmcprof record -e cycles:u -c 200000 -o record.pmc -- shares 100",
    "default": "pmcprof record -o default.pmc -- shares 50",
    "waits": "pmcprof record --off-cpu -o waits.pmc -- sleep 0.1",
    "all": "pmcprof record -a -e cycles:u -c 200000 -o all.pmc -- shares 100",
    "sample": "pmcstat -n 200000 -P cycles -O sample.pmc shares 100",
}


@pytest.fixture(scope="module")
def old():
    programs = {f"bin/{name}": guest.cross_workload(f"{name}.c")
                for name in ("loop", "faults", "shares")}
    results = guest.boot(STEPS, {path: guest.stripped(file) for path, file in programs.items()},
                         linux="5.10")
    assert results.stdout("version").startswith("5.10.")
    results.sysroot = guest.make_tree(results.folder / "root", programs)
    return results


def counters(results, step):
    return json.loads(results.stdout(step))["counters"]


def pmcstat_total(results, step):
    return int(results.stderr(step).split()[-1])


def test_stat_counts_commands_processes_and_the_system(old):
    for step in ("stat", "system"):
        assert counters(old, step)[0]["value"] == pytest.approx(LOOP, rel=0.01)
    assert 300 <= counters(old, "attach")[0]["value"] < 350


def test_stat_gives_each_thread_its_exact_count(old):
    threads = {row["thread"]: row["value"] for row in counters(old, "threads")}
    assert threads == pytest.approx({"faults": 40, "small": 1040, "large": 3040, "child": 2040},
                                    abs=40)


def test_children_that_stay_are_noticed(old):
    assert "left children running" in old.stderr("orphan")


def test_pmcstat_counts_threads_and_leaves_out_children(old):
    assert 4000 <= pmcstat_total(old, "pmcstat") < 4200
    assert 6000 <= pmcstat_total(old, "children") < 6200
    assert LOOP <= pmcstat_total(old, "hardware") < 1.2 * LOOP
    assert 300 <= pmcstat_total(old, "process") < 350


@pytest.mark.parametrize("step", ["record", "all", "sample"])
def test_a_recording_has_the_known_shares_under_a_sysroot(old, step):
    log = old.file(step, f"{step}.pmc")
    stacks = {stack: count for stack, count in folded(log, "--sysroot", old.sysroot).items()
              if SHARES.keys() & stack}
    total = sum(stacks.values())
    assert info(log)["complete"] and total > 300
    assert {stack[1] for stack in stacks} == {"_start"}
    for name, share in SHARES.items():
        assert 100 * sum(count for stack, count in stacks.items() if name in stack) / total == \
            pytest.approx(share, abs=share_tolerance(share, total))


def test_the_default_event_and_waits_are_recorded(old):
    log = old.file("default", "default.pmc")
    assert "heavy" in flat(log, "--event", "cycles", "--sysroot", old.sysroot)
    assert "do_nanosleep" in flat(old.file("waits", "waits.pmc"), "--event", "off-cpu")
