"""Branch records and data addresses: against perf on real recordings, and against known runs."""

import collections
import json
import os
import re
import signal
import struct
import subprocess

import pytest

import perf_data as built
import stepped
from harness import (PMCPROF, SHARED, flat, flat_rows, folded, info, needs, pmcprof, run, running,
                     shares_a_cpu, shares_log, wait_until, workload)
from machines import DEVICES, Machine

pytestmark = shares_a_cpu

RECORDINGS = SHARED / "perf-data"
WITH_BRANCHES = ["autofdo-kernel", "autofdo-lbr", "quipper-branch-4.14",
                 "quipper-branch-stack-hw-index", "quipper-branch-stack-spec",
                 "quipper-callgraph-and-branch-3.4", "quipper-raw-callgraph-branch-3.4"]
ADDRESS, BRANCH_STACK, WEIGHT, DATA_SOURCE = 1 << 3, 1 << 11, 1 << 14, 1 << 15

needs_recordings = pytest.mark.skipif(not RECORDINGS.exists(), reason="needs ../shared/perf-data")


@needs("perf")
@needs_recordings
@pytest.mark.parametrize("name", WITH_BRANCHES)
def test_branch_counts_equal_perfs(name):
    """Mappings are aligned to pages, so the low bits of an address are the same in its file.
    The kernel's offsets count from the symbol that its mapping names."""
    path = RECORDINGS / f"{name}.data"
    script = run("perf", "script", "-f", "-F", "brstack", "--no-itrace", "--show-mmap-events",
                 "-i", path).stdout
    anchor = re.search(r"@ (\w+)\]: x \[kernel", script)
    theirs, ours = collections.Counter(), collections.Counter()
    for source, target, flag in re.findall(r"(0x[0-9a-f]+)/(0x[0-9a-f]+)/([MP-])", script):
        for kind in ["branches"] + ["mispredicted"] * (flag == "M"):
            theirs[(low_bits(source), low_bits(target)), kind] += 1
    rows = flat_rows(path, "--by", "branch")
    for row in rows:
        ends = tuple(low_bits(row[end], anchor[1] if "[kernel" in row[place]["object"] else "0")
                     for end, place in [("from", "source"), ("to", "target")])
        for kind in ("branches", "mispredicted"):
            ours[ends, kind] += row[kind]
    assert theirs and +ours == theirs


def low_bits(address, base="0"):
    return (int(address, 16) + int(base, 16)) & 0xfff


@needs("clang", "objdump")
@stepped.needs_stepping
class TestSteppedRun:
    def test_a_row_is_a_pair_of_addresses_with_its_lines(self):
        taken = stepped.taken_branches()
        repeated = taken[stepped.DEPTH - 1:-1:stepped.DEPTH - 1]
        rows = flat_rows(stepped.recording(), "--by", "branch")
        assert {(int(row["from"], 16), int(row["to"], 16)): row["branches"]
                for row in rows} == collections.Counter(taken + repeated)
        [missed] = [row for row in rows if row["mispredicted"]]
        assert missed["source"]["line"] == stepped.line_of("once a call")
        assert missed["target"]["function"] == "rare"

    def test_the_table_names_source_lines(self):
        text = pmcprof("report", stepped.recording(), "--by", "branch").stdout
        assert re.search(rf"100.00% +stepped_loops +stepped_loops.c:"
                         rf"{stepped.line_of('once a call')} \(inner\) -> .* \(rare\)", text)

    def test_filters_choose_the_samples(self):
        def total(*flags):
            return sum(row["branches"] for row in
                       flat_rows(stepped.recording(), "--by", "branch", *flags))
        assert 0 < total("--focus", "inner") == total() - total("--ignore", "inner") < total()

    def test_annotate_has_trip_counts_for_loops_only(self):
        text = pmcprof("annotate", stepped.recording(), "-f", "inner").stdout
        assert re.findall(r"loop of (\S+) trips|loop never", text) == ["10.0"]
        assert re.search(r"call.*<rare> +; taken (\d+), mispredicted \1\n", text)
        assert "(10.0%)" in text or "(90.0%)" in text


@needs("perf")
@needs_recordings
def test_levels_and_latencies_equal_perf_mem():
    path = RECORDINGS / "quipper-weight-struct.data"
    table = run("perf", "mem", "-f", "-i", path, "report", "--stdio", "--sort", "mem", "-n").stdout
    theirs = {f"{level} hit": (int(samples), pytest.approx(float(share), abs=0.01))
              for share, samples, level in re.findall(r"^ +(\S+)% +(\d+) +(\w+)", table, re.M)}
    assert len(theirs) == 4
    assert {row["name"]: (row["samples"], row["latency_share"])
            for row in flat_rows(path, "--by", "level")} == theirs
    assert flat(path, "--by", "data")["[kernel]"]["samples"] == 8


def check_pages(log, mapped, *flags):
    pages = {name: row["samples"] for name, row in flat(log, "--by", "data", *flags).items()}
    assert (pages["big_table"], pages["small_table"], pages[str(mapped)]) == (400, 100, 60)
    for name, touched in {"[heap]": 300, "[anon]": 200, "[stack]": 150}.items():
        assert touched - 3 <= pages[name] <= touched + 25, pages


# The faults come in one burst, so the ring must hold them all, however late the recorder runs.
FAULTS = ("--data", "-e", "page-faults:u", "-c", 1, "--stack-size", "4K", "--ring-size", "16M")


def test_page_faults_name_variables_and_mappings(tmp_path):
    log, mapped = tmp_path / "log", tmp_path / "mapped"
    pmcprof("record", *FAULTS, "-o", log, "--", workload("touch_pages.c"), mapped)
    check_pages(log, mapped)
    assert set(flat(log, "--by", "data", "--focus", "touch_tables")) == {"big_table", "small_table"}
    # The weight and the data source follow the stack copy, which must still be read rightly.
    assert sum(count for stack, count in folded(log).items()
               if stack[1] == "_start" and stack[-3:] == ("main", "touch_tables", "touch")) == 500
    assert "no cache levels" in pmcprof("report", log, "--by", "level", status=1).stderr


def test_an_attach_names_earlier_mappings_and_a_stripped_program_is_named_later(tmp_path):
    log, mapped, start = tmp_path / "log", tmp_path / "mapped", tmp_path / "start"
    program, stripped = workload("touch_pages.c"), tmp_path / "stripped"
    run("strip", "-o", stripped, program)
    with running(stripped, mapped, start, stdout=subprocess.PIPE) as target:
        target.stdout.readline()
        with running(PMCPROF, "record", *FAULTS, "-o", log, "-p", target.pid,
                     stderr=subprocess.PIPE) as recorder:
            wait_until(lambda: log.exists() and log.stat().st_size, "the recorder to start")
            recorder.send_signal(signal.SIGUSR1)  # which it answers once it samples
            assert any(b"samples so far" in line for line in recorder.stderr)
            # The target is gone, and /proc with it, before the recorder sees its first sample.
            recorder.send_signal(signal.SIGSTOP)
            os.waitid(os.P_PID, recorder.pid, os.WSTOPPED)
            start.touch()
            assert target.wait(60) == 0
            recorder.send_signal(signal.SIGCONT)
            assert recorder.wait(60) == 0
    assert flat(log, "--by", "data")[str(stripped)]["samples"] >= 500
    check_pages(log, mapped, "--symbols", program.parent)


def test_samples_that_await_their_call_chain_keep_their_attributes(tmp_path):
    def sample(time, cookie, address, *branches):
        more = built.chain(built.USER_DEFERRED, cookie) + built.branches(*branches)
        body = struct.pack("<QQiiQQQQ", 1, 0x1010, 7, 7, time, address, 0, 1000)
        return built.record(9, body + more, built.USER)

    exec_record = built.record(3, built.comm(7, "next", 6)[8:], 1 << 13)
    fields = built.FIELDS | built.CALLCHAIN | BRANCH_STACK | ADDRESS
    path = tmp_path / "perf.data"
    path.write_bytes(built.pipe_layout(
        [built.mmap(7, 0x1000, "/code"), built.mmap(7, 0x5000, "/table"),
         sample(1, 71, 0x5008, (0x1001, 0x1002)),
         sample(2, 71, 0x1008, (0x1003, 0x1004), (0x1001, 0x1002)),
         built.deferred_chain(7, 3, 71, 0x1010, 0x1200),
         sample(4, 72, 0x5010, (0x1005, 0x1006)), exec_record],
        [built.hardware_attr(fields, branch_type=8)]))
    assert {(low_bits(row["from"]), low_bits(row["to"])): row["branches"]
            for row in flat_rows(path, "--by", "branch")} == {(1, 2): 2, (3, 4): 1, (5, 6): 1}
    assert {name: row["samples"] for name, row in flat(path, "--by", "data").items()} == {
        "/table": 2, "/code": 1}


@pytest.mark.parametrize("key, flag", [("branch", "--branches"), ("data", "--data"),
                                       ("level", "--data")])
def test_a_log_without_them_says_how_to_record(key, flag):
    assert f"record with {flag}" in pmcprof("report", shares_log(), "--by", key, status=1).stderr


def record_on(machine, log, *flags, **options):
    return machine.pmcprof("record", *flags, "-o", log, "--", workload("shares.c"), 50, **options)


@pytest.mark.parametrize("name, wanted", [
    ("intel-server", {("cpu", 0x1cd, 30, 3, True)}),
    ("intel-hybrid", {("cpu_core", 0x1cd, 30, 3, True), ("cpu_atom", 0x5d0, 30, 3, False)}),
    ("amd-zen4", {("ibs_op", 1 << 19, 0, 0, False)})])
def test_data_samples_the_processors_event_for_loads(name, wanted, tmp_path):
    machine, fields = Machine(name), ADDRESS | WEIGHT | DATA_SOURCE
    record_on(machine, tmp_path / "log", "--data")
    assert {(call.pmu, call.config, call.config1, call.precise_ip, call.group_fd >= 0)
            for call in machine.opened() if call.sample_type & fields == fields} == wanted
    assert info(tmp_path / "log")["samples"] > 10


def test_branches_are_asked_of_the_cycles_counter(tmp_path):
    machine = Machine("intel-server")
    record_on(machine, tmp_path / "log", "--branches", "--unwind", "none")
    assert {(call.type, call.config) for call in machine.opened()
            if call.sample_type & BRANCH_STACK} == {(0, 0)}
    assert json.loads(pmcprof("info", tmp_path / "log", "--json").stdout)["samples"] > 10


@pytest.mark.parametrize("flag, has_pmu, cause, cure", [
    ("--branches", True, "gives no branch records", "-e branch-misses"),
    ("--branches", False, "no PMU", "annotate"),
    ("--data", True, "neither Intel's PEBS nor AMD's IBS", "-e page-faults"),
    ("--data", False, "no PMU", "-e page-faults"),
    ("--topdown", False, "no PMU", "annotate")])
def test_a_machine_without_the_hardware_gets_the_cause_and_another_way(flag, has_pmu, cause, cure,
                                                                       tmp_path):
    machine = Machine("guest")
    if not has_pmu:
        (machine.root / "sys/devices/cpu").unlink()
        run("rm", "-r", machine.root / DEVICES / "cpu")
    result = record_on(machine, tmp_path / "log", flag, status=None)
    assert result.returncode and cause in result.stderr and cure in result.stderr, result.stderr
