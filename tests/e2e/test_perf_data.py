"""perf.data as a source: built files with known contents, fresh recordings, and public ones."""

import csv
import json
import struct

import pytest

import perf_data as built
from harness import (SHARED, Steal, flat, flat_rows, folded, info, needs, not_sanitized, pmcprof,
                     run, share_tolerance, shares_a_cpu, workload)

pytestmark = shares_a_cpu

PUBLIC = SHARED / "perf-data"
INDEX = PUBLIC / "index.tsv"
PUBLIC_ROWS = list(csv.DictReader(INDEX.read_text().splitlines(), delimiter="\t")) \
    if INDEX.exists() else [pytest.param({"file": "none"}, marks=pytest.mark.skip(
        reason=f"needs the public recordings in {PUBLIC}"))]
START = [built.comm(7, "app"), built.mmap(7, 0x1000, "/first")]
THREE = [*START, *(built.sample(7, 0x1010, time) for time in (10, 20, 30))]


@pytest.fixture
def save(tmp_path):
    def write(data):
        (tmp_path / "perf.data").write_bytes(data)
        return tmp_path / "perf.data"
    return write


def by_object(*arguments):
    rows = flat(*arguments, "--by", "object")
    return {name: row["samples"] for name, row in rows.items() if row["samples"]}


@pytest.mark.parametrize("row", PUBLIC_ROWS, ids=lambda row: row["file"])
def test_public_recording_gives_its_count_and_top_object(row):
    summary = info(PUBLIC / row["file"])
    assert (summary["samples"], summary["arch"]) == (int(row["samples"]), row["arch"])
    if row["top_object"] != "-":
        objects = by_object(PUBLIC / row["file"])
        assert objects[row["top_object"]] == int(row["top_object_samples"]) == max(objects.values())


@pytest.mark.parametrize("layout", [built.file_layout, built.pipe_layout])
def test_either_layout_reads_from_a_file_and_from_a_pipe(save, layout):
    summary = info(save(layout(THREE)))
    assert (summary["samples"], summary["complete"]) == (3, True)
    assert summary["events"][0]["name"] == "cpu-clock"
    piped = json.loads(pmcprof("info", "-", "--json", input=layout(THREE), text=False).stdout)
    assert (piped["samples"], piped["complete"]) == (3, True)


def test_sample_is_named_by_the_mapping_of_its_time_even_from_a_later_round(save):
    records = [*START, built.sample(7, 0x1010, 10), built.sample(7, 0x1010, 30), built.ROUND,
               built.mmap(7, 0x1000, "/second", time=20), built.sample(7, 0x1010, 15), built.ROUND]
    assert by_object(save(built.file_layout(records))) == {"first": 2, "second": 1}


def test_kernel_addresses_count_from_the_anchor_and_from_their_module(save):
    text, module = 0xffffffff81000000, 0xffffffffa0000000
    records = [built.mmap(-1, text, "[kernel.kallsyms]_text", offset=text),
               built.mmap(-1, module, "[ext4]"), *START,
               built.sample(7, text + 0x10, 1, mode=built.KERNEL),
               built.sample(7, module + 0x20, 2, mode=built.KERNEL)]
    assert folded(save(built.file_layout(records))) == {
        ("app", "[kernel.kallsyms]+0x10"): 1, ("app", "[ext4]+0x20"): 1}


def test_events_are_told_apart_and_a_sample_of_none_is_counted_as_lost(save):
    records = [*THREE, built.sample(7, 0x1010, 40, event_id=2), built.sample(7, 0, 50, event_id=9)]
    summary = info(save(built.file_layout(records, [built.attr(0), built.attr(2)])))
    assert [(event["name"], event["samples"]) for event in summary["events"]] == [
        ("cpu-clock", 3), ("page-faults", 1)]
    assert summary["lost"] == 1


@pytest.mark.parametrize("names", [("cpu_core/cycles/", "cpu_atom/cycles/"), None])
def test_cycles_of_two_kinds_of_core_are_one_event_and_each_can_be_chosen(save, names):
    records = [built.event_name(n + 1, name) for n, name in enumerate(names or ())]
    records += [*THREE, built.sample(7, 0x1020, 40, event_id=2)]
    path = save(built.pipe_layout(records, [built.hardware_attr(pmu=pmu) for pmu in (4, 8)]))
    assert by_object(path) == by_object(path, "--event", "cycles") == {"first": 4}
    assert by_object(path, "--event", names[1] if names else "cpu_type8/cycles/") == {"first": 1}


TEXT = 0xffffffff81000000
WITH_KERNEL = [built.mmap(-1, TEXT, "[kernel.kallsyms]_text", offset=TEXT), *START]


def offsets(path):
    """Samples by stack, with each frame's offset in place of its name."""
    return {tuple(int(name.split("+")[1], 16) for name in stack[1:]): count
            for stack, count in folded(path).items()}


def test_lbr_call_stacks_give_the_callers_and_are_not_called_whole(save):
    calls = built.branches((0x1200, 0x1008), (0x1300, 0x1180))
    in_kernel = built.chain(built.IN_KERNEL, TEXT + 0x40, TEXT + 0x50)
    records = [*WITH_KERNEL, built.sample(7, 0x1010, 1, more=built.chain() + calls),
               built.sample(7, TEXT + 0x40, 2, mode=built.KERNEL, more=in_kernel + calls)]
    fields, user_call_stack = built.FIELDS | built.CALLCHAIN | built.BRANCH_STACK, 1 | 1 << 11
    path = save(built.pipe_layout(records, [built.hardware_attr(fields, 0, user_call_stack)]))
    assert offsets(path) == {(0x301, 0x201, 0x10): 1, (0x301, 0x201, 0x8, 0x50, 0x40): 1}
    assert info(path)["whole_stacks"] == 0

    any_branch = 1 << 3
    path = save(built.pipe_layout(records, [built.hardware_attr(fields, 0, any_branch)]))
    assert offsets(path) == {(0x10,): 1, (0x50, 0x40): 1}


def test_deferred_call_chain_completes_its_samples_and_one_that_is_lost_leaves_them_cut(save):
    def in_kernel(address, time, cookie):
        return built.sample(7, TEXT + address, time, mode=built.KERNEL, more=built.chain(
            built.IN_KERNEL, TEXT + address, built.USER_DEFERRED, cookie))

    records = [*WITH_KERNEL, in_kernel(0x10, 1, 71), in_kernel(0x20, 2, 71),
               built.deferred_chain(7, 3, 71, 0x1100, 0x1200),
               built.sample(7, 0x1030, 4, more=built.chain(built.USER_DEFERRED, 72)),
               built.deferred_chain(7, 5, 72, 0x1030, 0x1300),
               in_kernel(0x40, 6, 73), built.deferred_chain(7, 7, 99, 0x1400),
               in_kernel(0x50, 8, 74)]
    path = save(built.pipe_layout(records, [built.attr(fields=built.FIELDS | built.CALLCHAIN)]))
    assert offsets(path) == {(0x200, 0x100, 0x10): 1, (0x200, 0x100, 0x20): 1, (0x300, 0x30): 1,
                             (0x40,): 1, (0x50,): 1}
    ends = info(path)["stack_ends"]
    assert (ends["whole"], ends["frame_pointer"], ends["cut"]) == (0, 3, 2)


def test_losses_that_perf_reports_twice_count_once(save):
    records = [*THREE, built.lost(5, 25), built.final_losses(7)]
    assert info(save(built.file_layout(records)))["lost"] == 7


def test_hardware_trace_is_skipped_with_a_note(save):
    path = save(built.pipe_layout([built.trace(built.sample(7, 0, 1) * 5000), *THREE]))
    assert info(path)["samples"] == 3
    assert "hardware trace" in pmcprof("report", path).stderr


def test_unfinished_cut_and_damaged_files_read_as_far_as_they_go(save):
    for data, samples in [(built.file_layout(THREE, is_finished=False), 3),
                          (built.file_layout(THREE)[:-40], 2),
                          (built.pipe_layout(THREE)[:-1], 2),
                          (built.pipe_layout([*THREE, bytes(8), *THREE]), 3)]:
        summary = info(save(data))
        assert (summary["samples"], summary["complete"]) == (samples, False)


@pytest.mark.parametrize("data, words", [
    (b"2ELIFREP" + bytes(200), "big-endian"),
    (b"PERFFILE" + bytes(200), "first perf.data format"),
    (built.file_layout(THREE)[:60], "header is cut"),
    (built.pipe_layout([], attrs=[]), "no events"),
    (built.pipe_layout([], attrs=[built.attr()] * 257), "more than 256 events"),
    (b"PERFILE2" + struct.pack("<QQQQ", 104, 80, 104, 1 << 40) + bytes(200), "larger than 64 MiB"),
], ids=lambda value: value if isinstance(value, str) else "")
def test_file_that_cannot_be_read_is_refused_with_its_cause(save, data, words):
    assert words in pmcprof("report", save(data), status=1).stderr


def perf_record(path, *flags, program):
    run("perf", "record", "-q", "-N", "--no-bpf-event", "-F", 2000, *flags, "-o", path, "--",
        program, 300)
    return path


def perf_count(path):
    return len(run("perf", "script", "-i", path, "-G", "-F", "period").stdout.split())


@needs("perf")
@pytest.mark.parametrize("flags", [["--call-graph", "dwarf"], ["--call-graph", "dwarf", "-z"]],
                         ids=["plain", "zstd"])
def test_stack_copies_unwind_to_the_entry(tmp_path, flags):
    path = perf_record(tmp_path / "perf.data", "-e", "cpu-clock", *flags,
                       program=workload("shares.c"))
    stacks = folded(path)
    heavy = {stack: count for stack, count in stacks.items() if stack[-1] == "heavy"}
    assert sum(stacks.values()) == perf_count(path)
    # Up to 5% go to starting and ending the program.
    assert 100 * sum(heavy.values()) / sum(stacks.values()) == pytest.approx(
        60, abs=5 + share_tolerance(60, sum(stacks.values())))
    assert {(stack[1], *stack[-3:]) for stack in heavy} == {("_start", "main", "outer", "heavy")}


@needs("perf")
def test_call_chains_and_group_reads_are_kept(tmp_path):
    steal = Steal()
    path = perf_record(tmp_path / "perf.data", "-e", "{cpu-clock,task-clock}:uS", "-g",
                       program=workload("shares.c", "-fno-omit-frame-pointer"))
    assert info(path)["samples"] == perf_count(path)
    assert flat_rows(path, "--by", "process")[0]["command_line"].endswith("/shares 300")
    for event in ("cpu-clock", "task-clock"):
        assert flat(path, "--event", event)["outer"]["total"] == pytest.approx(
            90, abs=10 + steal.points(300))


@needs("perf")
@not_sanitized
def test_rebuilt_program_lends_neither_names_nor_rules_but_a_sysroot_does(tmp_path):
    program, original = tmp_path / "shares", workload("shares.c")
    run("cp", original, program)
    path = perf_record(tmp_path / "perf.data", "-e", "cpu-clock:u", "--call-graph", "dwarf",
                       program=program)
    run("cp", workload("shares.c", "-O1"), program)
    assert "heavy" not in flat(path)
    run("install", "-D", original, f"{tmp_path}/sysroot{program}")
    assert flat(path, "--sysroot", tmp_path / "sysroot")["main"]["total"] > 90


def test_saved_copy_of_a_perf_data_file_is_a_log(save, tmp_path):
    pmcprof("top", save(built.file_layout(THREE)), "--speed", "max", "--save", tmp_path / "log")
    assert b"PERFILE2" not in (tmp_path / "log").read_bytes()
    assert by_object(tmp_path / "log") == {"first": 3}
