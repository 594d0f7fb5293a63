"""What report, info and diff make of bad input, hostile names and failing output."""

import ctypes
import json
import os
import random
import resource
import signal
import struct
import unicodedata

import pytest

from harness import PMCPROF, flat, folded, info, not_sanitized, pmcprof
from synthetic import Log, large_log

COMMANDS = ["report", "info", "diff"]
VIEWS = [
    "report", "report --by object", "report --by line", "report --by thread", "report --by process",
    "report --format callgraph", "report --callers --by thread", "report --callers --by process",
    "report --format folded", "info", "diff"]
HOSTILE = "a\nFORGED;b\x1b[2J\r\t\u202e<script>\"%n\udcff"
DEEPEST_STACK = 8192


def on(view, log):
    """The arguments that show a log in a view."""
    return [*view.split(), *[log] * (2 if view.startswith("diff") else 1)]


def limit(kind, most):
    return lambda: resource.setrlimit(kind, (most, most))


@pytest.fixture
def small(tmp_path):
    return Log().add("main work", 10).write(tmp_path / "small")


@pytest.fixture
def hostile(tmp_path):
    log = Log([(HOSTILE, HOSTILE + "2")], host=HOSTILE, command=HOSTILE).lose(1)
    for event in 0, 1:
        log.add([(HOSTILE, 0x44), (HOSTILE, HOSTILE)], event=event, thread=(1, 1, HOSTILE, HOSTILE))
    return log.write(tmp_path / "\x1b[2J\nFORGED")


def assert_is_text(output):
    for line in output.decode().split("\n"):
        assert not line.startswith("FORGED")
        assert not [mark for mark in line if unicodedata.category(mark) in ("Cc", "Cf")]


@pytest.mark.parametrize("view", VIEWS)
def test_hostile_names_stay_text(hostile, view):
    result = pmcprof(*on(view, hostile), text=False)
    assert b"a\\x0aFORGED" in result.stdout and b"lost 1 sample" in result.stderr
    assert_is_text(result.stdout + result.stderr)


@pytest.mark.parametrize("view", [view for view in VIEWS if "folded" not in view])
def test_hostile_names_survive_json(hostile, view):
    output = pmcprof(*on(view, hostile), "--json", text=False).stdout
    assert_is_text(output)
    assert json.dumps(HOSTILE.replace("\udcff", "\\xff")) in json.dumps(json.loads(output))


def test_hostile_names_add_no_frames_and_no_lines(hostile):
    assert [len(stack) for stack in folded(hostile)] == [3]
    assert_is_text(pmcprof("report", hostile, "-e", "absent", status=1, text=False).stderr)
    assert "<script>\"%n" not in pmcprof("diff", hostile, hostile, "--flamegraph", "-").stdout


def with_version(log, version):
    head = log[:4] + struct.pack("<H", version) + log[6:24]
    checksum = ctypes.CDLL("libxxhash.so.0").XXH32(head, ctypes.c_size_t(len(head)), 0)
    return head + struct.pack("<i", checksum) + log[28:]


@pytest.mark.parametrize("command", COMMANDS)
def test_each_kind_of_wrong_input_has_its_own_message(small, tmp_path, command):
    (tmp_path / "nothing").touch()
    (tmp_path / "text").write_text("Shall we profile?\n" * 10)
    (tmp_path / "future").write_bytes(with_version(small.read_bytes(), 99))
    for source, cause in [("nothing", "is empty"), (".", "is a folder"), ("absent", "No such file"),
                          ("text", "not a pmcprof log"), (PMCPROF, "not a pmcprof log"),
                          ("future", "version 99, which is newer")]:
        result = pmcprof(*on(command, tmp_path / source), status=1)
        assert cause in result.stderr and not result.stdout


def three_segments(path):
    log = Log().add("first", 1).end_segment().add("second", 20).end_segment().add("third", 300)
    return log.write(path).read_bytes(), log.block_ends


def test_cut_log_reads_up_to_its_last_whole_block(tmp_path):
    path = tmp_path / "log"
    whole, ends = three_segments(path)
    for size in ends[1], ends[1] + 1, ends[2] - 1:
        path.write_bytes(whole[:size])
        assert "cut short" in pmcprof("report", path).stderr
        assert set(flat(path)) == {"first", "second"} and not info(path)["complete"]


def test_segments_after_damage_are_read_and_the_loss_is_counted(tmp_path):
    path = tmp_path / "log"
    whole, ends = three_segments(path)
    path.write_bytes(whole[:ends[1] - 1] + bytes([whole[ends[1] - 1] ^ 1]) + whole[ends[1]:])
    for command in COMMANDS:
        warnings = pmcprof(*on(command, path)).stderr
        assert "damaged" in warnings and "missing 20 samples" in warnings
    assert set(flat(path)) == {"first", "third"}
    assert [info(path)[key] for key in ("samples", "missing", "lost", "complete")] == [
        301, 20, 20, False]


def test_changed_byte_never_changes_the_profile_in_silence(tmp_path):
    path = tmp_path / "log"
    whole, _ = three_segments(path)
    truth = set(pmcprof("report", path, "--format", "folded").stdout.splitlines())
    draw = random.Random(8)
    for place in draw.sample(range(len(whole)), 60):
        changed = bytearray(whole)
        changed[place] ^= draw.randrange(1, 256)
        path.write_bytes(changed)
        result = pmcprof("report", path, "--format", "folded")
        assert set(result.stdout.splitlines()) < truth and result.stderr


@pytest.mark.parametrize("events", [[], ["cpu-clock"]])
def test_log_without_samples_gives_an_empty_profile(tmp_path, events):
    log = Log(events).write(tmp_path / "log")
    for view in VIEWS[:-1]:
        assert "nan" not in pmcprof(*on(view, log)).stdout
    assert flat(log) == {} and info(log)["samples"] == 0 and info(log)["complete"]


def test_events_past_the_limit_are_refused(tmp_path):
    logs = [Log([f"{side}{number}" for number in range(200)]).add("f").write(tmp_path / side)
            for side in "ab"]
    assert "more than 256 different events" in pmcprof("report", *logs, status=1).stderr


@pytest.mark.parametrize("ignores_signal", [False, True])
@pytest.mark.parametrize("view", ["report", "report -f folded", "report --json", "diff", "info"])
def test_closed_pipe_is_quiet(tmp_path, view, ignores_signal):
    log = large_log(tmp_path / "log", 2000, 2000)
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "wb") as pipe:
        result = pmcprof(*on(view, log), stdout=pipe, status=None,
                         restore_signals=not ignores_signal)
    assert (result.returncode, result.stderr) == (0 if ignores_signal else -signal.SIGPIPE, "")


@pytest.mark.parametrize("view", VIEWS + ["report --json", "diff --flamegraph /dev/full"])
def test_failed_write_is_an_error(small, view):
    with open("/dev/full", "wb") as full:
        assert "No space left" in pmcprof(*on(view, small), stdout=full, status=1).stderr


def test_file_size_limit_is_an_error(tmp_path):
    log = large_log(tmp_path / "log", 2000, 2000)
    with open(tmp_path / "out", "wb") as out:
        result = pmcprof("report", log, stdout=out, status=1,
                         preexec_fn=limit(resource.RLIMIT_FSIZE, 10000))
    assert "File too large" in result.stderr


def test_deepest_stack_needs_little_stack_and_lines_stay_short(tmp_path):
    chain = [f"f{depth}" for depth in range(DEEPEST_STACK)]
    log = Log().add(chain).add(["even", "odd"] * (DEEPEST_STACK // 2))
    for depth in range(1, 200):
        log.add([*chain[:depth], "fork"])
    path = log.write(tmp_path / "log")
    small_stack = limit(resource.RLIMIT_STACK, 256 << 10)
    for view in "report", "report --format callgraph", "report --callers", "diff":
        result = pmcprof(*on(view, path), "--threshold", 0, preexec_fn=small_stack)
        lines = result.stdout.splitlines()
        assert any(line.endswith(f" {chain[-1]}") for line in lines)
        assert max(map(len, lines)) < 200
    assert chain[-1] in pmcprof(*on("diff --flamegraph -", path), preexec_fn=small_stack).stdout
    assert folded(path)[("demo", *chain)] == 1


@not_sanitized
@pytest.mark.parametrize("view", ["report", "report --by thread", "report --format folded"])
def test_memory_follows_stacks_and_not_samples(tmp_path, view):
    log = large_log(tmp_path / "log", "2M", 1000)
    assert pmcprof(*on(view, log), preexec_fn=limit(resource.RLIMIT_DATA, 24 << 20)).stdout


@not_sanitized
@pytest.mark.parametrize("view", ["report --json", "report --callers", "report --format folded",
                                  "diff --flamegraph -"])
def test_running_out_of_memory_is_an_error_and_never_a_smaller_profile(tmp_path, view):
    log = large_log(tmp_path / "log", 30000, 30000)
    whole = pmcprof(*on(view, log)).stdout
    statuses = set()
    for most_mib in [*range(4, 14), 64]:
        result = pmcprof(*on(view, log), status=None,
                         preexec_fn=limit(resource.RLIMIT_DATA, most_mib << 20))
        assert "out of memory" in result.stderr if result.returncode else result.stdout == whole
        statuses.add(result.returncode)
    assert statuses == {0, 1}
