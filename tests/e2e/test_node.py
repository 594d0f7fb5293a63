"""JavaScript frames of node, against a program whose calls and times are known."""

import collections
import functools
import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from conda import fetch
from harness import (AS_NOBODY, PMCPROF, WORKLOADS, flat, flat_rows, folded, info, needs_root,
                     not_sanitized, pmcprof, record, recording, run, running, scratch,
                     share_tolerance, shares_a_cpu, wait_until, workload)
from node_truth import NodeStacks, line_of

KNOWN_VERSIONS = ("10.2", "11.3", "14.6")
TIERS = {
    "interpreter": ["--no-sparkplug", "--no-opt", "--no-maglev"],
    "baseline": ["--always-sparkplug", "--sparkplug", "--no-opt", "--no-maglev"],
    "maglev": ["--maglev", "--no-turbofan"],
    "own trampolines": ["--interpreted-frames-native-stack", "--no-opt", "--no-sparkplug"],
}


def v8_version(node):
    return ".".join(run(node, "-p", "process.versions.v8").stdout.split(".")[:2])


@functools.cache
def find_node(release):
    if release != "installed":
        return fetch(f"nodejs={release}") / "bin" / "node"
    if not (node := shutil.which("node")):
        pytest.skip("needs node")
    if v8_version(node) not in KNOWN_VERSIONS:
        pytest.skip(f"pmcprof does not know V8 {v8_version(node)}")
    return Path(node).resolve()


@pytest.fixture(params=["installed", *(pytest.param(release, marks=pytest.mark.extended)
                                       for release in ("18", "20", "26"))])
def node(request):
    return find_node(request.param)


@functools.cache
def script():
    """A copy that every user can read."""
    return Path(shutil.copy(WORKLOADS / "known_calls.js", scratch()))


def command(node, mode, milliseconds, *flags):
    addon = workload("node_addon.c", "-shared", "-fPIC")
    return [node, *flags, script(), addon, mode, milliseconds]


@functools.cache
def recorded(node, mode, milliseconds, *flags, ours=()):
    """The log, and the CPU time that each task took."""
    log = scratch() / f"node-{hash((node, mode, flags, ours))}.pmc"
    result = pmcprof("record", "-e", "cpu-clock", "-F", 2000, *ours, "-o", log, "--",
                     *command(node, mode, milliseconds, *flags))
    return log, json.loads(result.stdout)


def stacks_of(log, *flags):
    return NodeStacks(folded(log, *flags))


def assert_true_and_named(stacks):
    assert stacks.total > 300
    assert not stacks.false_calls()
    assert stacks.named_percent() >= 99 - share_tolerance(99, stacks.total)


def assert_shares(stacks, spent_ms):
    for task, percent in stacks.task_percents(spent_ms).items():
        expected = 100 * spent_ms[task] / sum(spent_ms.values())
        assert abs(percent - expected) <= share_tolerance(expected, stacks.total), task


def test_stacks_are_true_and_have_the_right_shares(node):
    log, spent_ms = recorded(node, "phases", 800)
    assert_true_and_named(stacks_of(log))
    assert_shares(stacks_of(log), spent_ms)


def test_all_kinds_of_frames_come_in_their_order(node):
    log, _ = recorded(node, "phases", 800)
    stacks = stacks_of(log)
    in_kernel = " vfs_read" if info(log)["events"][0]["kernel"] else ""
    for chain in ("taskInlined smallOuter smallInner",
                  "taskRecursive" + " descend" * 21 + " spin",
                  "taskGarbage youngClosure spin",
                  "taskSorted Builtins_ArrayPrototypeSort byRemainder spin",
                  "taskNative call_from_c calledBack spin",
                  "taskGenerator produce spin",
                  "taskRegExp RegExp",
                  "taskKernel readFileSync" + in_kernel):
        assert stacks.with_chain(chain.split()), chain


def assert_lines(log):
    """Each function spends its time, or waits for its callee, on one line."""
    rows = flat_rows(log, "--by", "line")
    for function, text in (("spin", "sum * 31"), ("taskRecursive", "descend(20)"),
                           ("smallOuter", "smallInner(x) %"), ("calledBack", "spin(30000)"),
                           ("produce", "yield"), ("descend", "descend(depth - 1)")):
        totals = {row["line"]: row["total"] for row in rows
                  if row.get("function") == function and row.get("file") == str(script())}
        wanted = totals.pop(line_of(function, text))
        assert all(total <= wanted * (1.1 if function == "descend" else 0.5)
                   for total in totals.values()), (function, wanted, totals)


def test_frames_have_their_lines(node):
    assert_lines(recorded(node, "phases", 800)[0])


@not_sanitized
@pytest.mark.parametrize("tier", TIERS)
def test_each_tier_alone(node, tier):
    if tier == "maglev" and v8_version(node) != "14.6":
        pytest.skip("this node is built without Maglev")
    # Node 18 does not know of Maglev at all.
    flags = [flag for flag in TIERS[tier] if "maglev" not in flag or v8_version(node) != "10.2"]
    log, spent_ms = recorded(node, "phases", 500, *flags)
    assert_true_and_named(stacks_of(log))
    assert_shares(stacks_of(log), spent_ms)
    assert stacks_of(log).with_chain(["taskInlined", "smallOuter", "smallInner"])
    by_line = {(row.get("function"), row.get("line")) for row in flat_rows(log, "--by", "line")}
    assert ("descend", line_of("descend", "descend(depth - 1)")) in by_line
    assert ("descend", line_of("descend", "spin(")) in by_line


@not_sanitized
@pytest.mark.parametrize("flags", [(), ("--stress-compaction",)])
def test_freed_and_moved_code_never_lends_its_name(node, flags):
    stacks = stacks_of(recorded(node, "churn", 700, "--expose-gc", *flags)[0])
    assert not stacks.false_calls()
    assert len(stacks.names_matching(r"inner\d+")) > 10


def test_closure_that_has_moved_does_not_hide_its_frame(node, tmp_path):
    log = record(tmp_path / "log", node, "--no-turbo-inlining", "--max-semi-space-size=1",
                 WORKLOADS / "young_callers.js")
    callers = collections.Counter()
    for stack, samples in folded(log).items():
        if "callee" in stack:
            callers[stack[stack.index("callee") - 1]] += samples
    assert callers["caller"] > 20 and not callers["outer"], callers


@not_sanitized
def test_bursts_between_sleeps(node):
    log, spent_ms = recorded(node, "bursts", 500)
    assert_true_and_named(stacks_of(log))
    assert_shares(stacks_of(log), {task: spent_ms[task] for task in spent_ms if task != "nap"})


@needs_root
@not_sanitized
def test_sleeps_have_their_callers(node):
    log, _ = recorded(node, "bursts", 200, ours=("--off-cpu",))
    stacks = stacks_of(log, "-e", "off-cpu")
    assert not stacks.false_calls()
    assert stacks.with_chain(["runTasks", "nap"]) > 100


def voluntary_switches(pid):
    status = Path(f"/proc/{pid}/task/{pid}/status").read_text()
    return int(re.search(r"^voluntary_ctxt_switches:\s*(\d+)", status, re.M)[1])


@not_sanitized
def test_a_running_process_is_named_and_never_stopped(node, tmp_path):
    (tmp_path / "busy.mjs").write_text(
        "function größe𝒳(x) { for (let i = 0; i < 1e5; i++) x = (x * 31) % 65521; return x; }\r\n"
        "\r\n"
        "for (let i = 0; i < 300; i++) größe𝒳(i);\u2028console.log();\n"
        "for (;;) größe𝒳(1);\n")
    path = (tmp_path / "busy.mjs").rename(tmp_path / "a b.mjs")
    # Without other threads, nothing but a stop makes this one give up its CPU.
    with running(node, "--single-threaded", path, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        with recording(tmp_path / "log", "-p", process.pid) as recorder:
            before = voluntary_switches(process.pid)
            wait_until(lambda: info(tmp_path / "log")["samples"] > 500, "more samples")
            assert voluntary_switches(process.pid) == before
            recorder.terminate()
            recorder.wait()
    assert flat(tmp_path / "log")["größe𝒳"]["path"] == str(path)
    assert flat(tmp_path / "log")["größe𝒳"]["total"] > 90
    assert flat(tmp_path / "log", "--by", "line")["a b.mjs:5"]["total"] > 90


@not_sanitized
def test_worker_threads_have_heaps_of_their_own(node, tmp_path):
    log = record(tmp_path / "log", node, "-e", """
        for (const name of ['inFirst', 'inSecond'])
          new (require('worker_threads').Worker)(
            `function ${name}(x) { for (let i = 0; i < 1e5; i++) x = x * 31 % 65521; return x; }
             for (let i = 0; i < 300; i++) ${name}(i);`, { eval: true });""")
    totals = collections.Counter()
    for stack, samples in folded(log).items():
        totals[tuple(name for name in stack if name in ("inFirst", "inSecond"))] += samples
    assert totals.keys() == {(), ("inFirst",), ("inSecond",)}
    assert min(totals.values()) > 50


@needs_root
@not_sanitized
def test_needs_no_privilege(node):
    folder = scratch() / f"nobody-{v8_version(node)}-{hash(node)}"
    folder.mkdir(mode=0o777)
    folder.chmod(0o777)
    program = shutil.copy(PMCPROF, folder)
    if run(*AS_NOBODY, node, "-v", status=None).returncode:
        pytest.skip("only its owner can run this node")
    run(*AS_NOBODY, program, "record", "-e", "cpu-clock", "-F", 2000, "-o", folder / "log", "--",
        *command(node, "phases", 400))
    assert_true_and_named(stacks_of(folder / "log"))


@not_sanitized
def test_a_version_that_is_not_known_is_said_to_be_so(tmp_path):
    (tmp_path / "other.c").write_text("""
        #include <time.h>
        int v8dbg_HeapObjectTag = 1;
        int _ZN2v88internal7Version6major_E = 99, _ZN2v88internal7Version6minor_E = 1;
        int main(void) { while (clock() < CLOCKS_PER_SEC / 10) continue; }""")
    run("gcc", "-O2", "-rdynamic", tmp_path / "other.c", "-o", tmp_path / "other")
    result = pmcprof("record", "-e", "cpu-clock", "-o", tmp_path / "log", "--", tmp_path / "other")
    assert "V8 99.1 is not a version that pmcprof knows" in result.stderr
    assert flat(tmp_path / "log")["main"]["total"] > 50


@not_sanitized
@shares_a_cpu
@pytest.mark.parametrize("compiler", ["Function", "Maglev"])
def test_code_that_is_thrown_away_keeps_its_inlined_callers(node, compiler, tmp_path):
    if compiler == "Maglev" and v8_version(node) != "14.6":
        pytest.skip("this node is built without Maglev")
    log = record(tmp_path / "log", node, "--allow-natives-syntax", "-e", """
        function callee(rounds) {
          if (rounds) %DeoptimizeFunction(outer);
          for (let i = 0, x = 1; i < rounds; i++) x = x * 31 % 65521;
        }
        function other() {}
        function first(rounds) { callee(rounds); }
        function second() { other(); }
        function outer(rounds) { first(rounds); second(); }
        for (const f of [callee, other]) %NeverOptimizeFunction(f);
        for (const f of [outer, first, second]) %PrepareFunctionForOptimization(f);
        outer(0); outer(0);
        %OptimizeCOMPILEROnNextCall(outer);
        outer(0); outer(5e6);
        // Names are read from the living process.
        setTimeout(other, 300);""".replace("COMPILER", compiler))
    callers = collections.Counter()
    for stack, samples in folded(log).items():
        names = [name for name in stack if name in ("outer", "first", "second", "callee")]
        if "callee" in names and not stack[1].startswith("["):
            callers[" ".join(names)] += samples
    assert callers["outer first callee"] > 50 and len(callers) == 1, callers
