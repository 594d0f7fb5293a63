"""calls and backtrace on arm64, on Debian's own kernel and with an emulated PMU."""

import json

import pytest

from guest import CROSS, boot, cross_workload, needs_guest, shared_libraries, static_recorder
from harness import ROOT, needs, not_sanitized, parse_folded, run, workload

pytestmark = [needs_guest, needs("clang"), not_sanitized]

CALLS = "pmcprof-whole calls --json"
STEPS = {
    "times": f"{CALLS} -f outer -f inner -f 'jumps_*' -- dynamic times",
    "recursion": f"{CALLS} -f descend -f 'p[io]ng' -f is_odd -f count_down -- calls recursion 50",
    "memory": f"{CALLS} -f 'allocates*' --memory -- dynamic memory 10",
    "longjmp": f"{CALLS} -f lands -f leaps -f tick -- calls longjmp",
    "fork": f"{CALLS} -f tick -- dynamic fork 100",
    "events": f"{CALLS} -f touches -f tick -e page-faults,instructions:u --per thread "
              "-- calls faults",
    "backtrace": """
        mkfifo input output
        stuck poller signal_waiter left right interrupted <input >output &
        exec 3>input 4<output
        read ready <&4
        until [ $(grep -l 'State:.S' /proc/$!/task/*/status | wc -l) = 6 ] &&
            echo >&3 && read harms before rest <&4 && [ $before -gt 0 ]; do :; done
        pmcprof-whole backtrace -p $! -n 10 --format folded
        echo >&3
        read harms after rest <&4
        echo $harms $((after - before)) >&2
        rm input output""",
}


def whole_program():
    """All of pmcprof for arm64, unoptimised so that it builds quickly."""
    static = static_recorder().parents[1]
    run(ROOT / "scripts" / "fetch-packages", "arm64", "libbpf-dev", "libcapstone-dev",
        "libdebuginfod-dev", "libdeflate-dev", "libdwarf-dev", "libiberty-dev", "liblzma-dev",
        "libncurses-dev", timeout=900)
    if not (static / "whole" / "build.ninja").exists():
        run("meson", "setup", static / "whole", ROOT, "--cross-file", static / "machine.ini",
            "--buildtype=plain", "-Dbpf=enabled", "-Dtests=disabled")
    run("ninja", "-C", static / "whole", "pmcprof", timeout=900)
    return static / "whole" / "pmcprof"


@pytest.fixture(scope="module")
def results():
    return boot(STEPS, files={
        "bin/pmcprof-whole": whole_program(),
        "bin/calls": cross_workload("calls.c"),
        "bin/dynamic": workload("calls.c", compiler=CROSS + "gcc"),
        "bin/stuck": cross_workload("stuck.c"),
        **shared_libraries()})


def column(results, step, key):
    return {row["name"]: row[key] for row in json.loads(results.stdout(step))["functions"]}


def test_calls_are_exact_on_every_thread(results):
    assert column(results, "recursion", "calls") == {"descend": 1001, "ping": 51, "pong": 50,
                                                     "is_odd": 500, "count_down": 2}
    assert not any(column(results, "recursion", "cut_calls").values())
    assert column(results, "fork", "calls") == {"tick": 400}


def test_times_follow_tail_calls_and_longjmp(results):
    def in_tens_of_ms(step, key):
        return {name: ns // 10_000_000 for name, ns in column(results, step, key).items()}

    assert in_tens_of_ms("times", "nanoseconds") == {
        "outer": 3, "inner": 4, "jumps_to_inner": 2, "jumps_away": 1, "jumps_to_library": 1,
        "jumps_through_pointer": 0}
    assert in_tens_of_ms("longjmp", "own_nanoseconds") == {"lands": 6, "leaps": 1, "tick": 0}


def test_bytes_are_exact(results):
    assert column(results, "memory", "bytes") == {"allocates": 40 * 3071,
                                                  "allocates_inner": 40 * 400300}


def test_a_hardware_counter_is_exact(results):
    faults, instructions = zip(*sorted(
        [counter["value"] for counter in row["counters"]]
        for row in json.loads(results.stdout("events"))["functions"] if row["name"] == "touches"))
    assert faults == (10, 20, 30, 40)
    steps = {after - before for before, after in zip(instructions, instructions[1:])}
    assert len(steps) == 1 and 30 <= steps.pop() <= 100, instructions


def test_backtraces_are_whole_and_harm_nothing(results):
    stacks = {stack[0]: stack for stack in parse_folded(results.stdout("backtrace"))}
    for name in ("poller", "signal_waiter", "left", "right", "interrupted"):
        assert stacks[name][2:5] == ("start_thread", "play", name)
    harms, timeouts = map(int, results.stderr("backtrace").split())
    assert harms == 0 and timeouts >= 3
