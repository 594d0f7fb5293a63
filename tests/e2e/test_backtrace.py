"""pmcprof backtrace, on threads that stay in known places."""

import collections
import contextlib
import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from harness import (AS_NOBODY, PMCPROF, WORKLOADS, flat, folded, info, needs, needs_root,
                     parse_folded, pmcprof, run, running, wait_until, workload)

# With frame pointers, a waiting thread must be stopped to be unwound; without, it need not.
BUILDS = pytest.mark.parametrize("flags", [(), ("-O0", "-fno-omit-frame-pointer")],
                                 ids=["optimised", "frame pointers"])
BUSY = {"spinner", "busy_poller", "signal_taker", "breeder"}
Counts = collections.namedtuple("Counts", "harms timeouts signals turns")


def thread_states(pid):
    states = []
    for stat in Path(f"/proc/{pid}/task").glob("*/stat"):
        with contextlib.suppress(OSError):
            name, rest = stat.read_text(errors="replace").split("(", 1)[1].rsplit(") ", 1)
            states.append((name, rest[0]))
    return states


def is_traced(pid):
    return any("TracerPid:\t0\n" not in status.read_text()
               for status in Path(f"/proc/{pid}/task").glob("*/status"))


def is_settled(pid):
    return all(state != "R" or name in BUSY for name, state in thread_states(pid))


@contextlib.contextmanager
def stuck(*roles, flags=(), program=None):
    with running(program or workload("stuck.c", *flags), *roles, stdin=subprocess.PIPE,
                 stdout=subprocess.PIPE, text=True, bufsize=1) as target:
        assert target.stdout.readline() == "ready\n"
        for _ in range(3):
            wait_until(lambda: is_settled(target.pid), "the threads to block")
        yield target


def counts(target):
    target.stdin.write("\n")
    return Counts(*map(int, target.stdout.readline().split()))


def backtrace(target, *flags, **options):
    return pmcprof("backtrace", "-p", target.pid, "-n", 1, *flags, **options)


def await_first_stop(tool):
    """Each stop is made by a child, whose reads are then added to its parent's."""
    whole, own = Path(f"/proc/{tool.pid}/io"), Path(f"/proc/{tool.pid}/task/{tool.pid}/io")
    wait_until(lambda: int(whole.read_text().split()[1]) > int(own.read_text().split()[1]),
               "a thread to be stopped")


def stacks(target, *flags):
    """By thread name, the names of its most frequent stack, root first."""
    found = parse_folded(backtrace(target, "--format", "folded", *flags).stdout)
    return {stack[0]: stack[1:] for stack, _ in reversed(found.most_common())}


def test_blocks_merge_threads_and_give_states_files_and_lines():
    source = (WORKLOADS / "stuck.c").read_text().splitlines()
    line = next(number for number, text in enumerate(source, 1) if "the deadlock" in text)
    with stuck("sleeper", "sleeper", "sleeper", "left", "right", "spinner") as target:
        blocks = backtrace(target, "-n", 4, "-i", "1ms").stdout.split("\n\n")
    assert re.match(r"Backtrace 1: 12 of 28 \(42.9%\)\n  threads: sleeper \(\d+ \d+ \d+\)\n"
                    r"  state: sleeping\n  #0 ", blocks[0])
    assert sum(bool(re.search(rf"cross at \S*stuck.c:{line} ", block)) for block in blocks) == 2
    assert all("state: running" in block for block in blocks if "threads: spinner" in block)
    seen = [int(block.split()[2]) for block in blocks]
    assert seen == sorted(seen, reverse=True) and sum(seen) == 28


def gdb_frames(pid):
    """By thread name, (function, line) for each frame in the workload's own source."""
    text = run("gdb", "-nx", "-batch", "-iex", "set debuginfod enabled off", "-ex", "set width 0",
               "-ex", "thread apply all bt", "-p", pid).stdout
    return {name: re.findall(r"^#\d+ +(?:\S+ in )?(\w+) \(.* at \S*stuck.c:(\d+)$", frames, re.M)
            for name, frames in re.findall(r'^Thread \d+ .*"(\w+)"\):\n((?:#.*\n)+)', text, re.M)}


@BUILDS
@needs("gdb", "eu-stack")
def test_the_frames_are_those_of_gdb_and_eu_stack(flags):
    with stuck("sleeper", "left", "right", "deep", "interrupted", flags=flags) as target:
        text = backtrace(target, "--depth", 200).stdout + "\n"
        physical = stacks(target, "--depth", 200, "--no-inline")
        theirs = run("eu-stack", "-p", target.pid).stdout
        from_gdb = gdb_frames(target.pid)
    ours = {name: re.findall(r"#\d+ +(\w+)\S* at \S*stuck.c:(\d+) ", frames)
            for name, frames in re.findall(r"threads: (\w+) .*\n.*\n((?:  .*\n)+)", text)}
    assert ours == from_gdb and len(ours["deep"]) > 100 and "guessed" not in text
    assert sorted(map(len, physical.values())) == sorted(
        block.count("\n#") for block in theirs.split("\nTID")[1:])


def test_log_feeds_report_diff_and_export_with_whole_stacks(tmp_path):
    log = tmp_path / "log"
    with stuck("deep", "sleeper", "sleeper") as target:
        result = backtrace(target, "-n", 5, "-i", "1ms", "-o", log)
        printed = parse_folded(
            backtrace(target, "-n", 5, "-i", "1ms", "--format", "folded", "--depth", 500).stdout)
    assert result.stdout == "" and "20 stacks" in result.stderr
    assert folded(log) == printed
    assert (info(log)["whole_stacks"], info(log)["complete"]) == (100, True)
    assert flat(log)["sleeper"]["total"] == 50
    assert "dive" in pmcprof("export", log, "--to", "jsonl").stdout
    pmcprof("diff", log, log)


def test_depth_keeps_the_innermost_frames():
    with stuck("deep") as target:
        assert stacks(target)["deep"][:-2] == ("dive",) * 30
        assert len(stacks(target, "--depth", 5)["deep"]) == 5
        assert "beyond --depth" in backtrace(target).stdout


@BUILDS
def test_no_system_call_fails_ends_early_or_waits_for_ever(flags):
    with stuck("poller", "signal_waiter", "writer", "spinner", flags=flags) as target:
        found = stacks(target)
        assert found["poller"][2:4] == ("play", "poller")
        # The writer may not be stopped, so its frame pointer has to be guessed.
        assert found["writer"][2:4] == ("play [guessed]" if flags else "play", "writer")
        with running(PMCPROF, "backtrace", "-p", target.pid, "-n", "1G", "-i", "2ms",
                     stdout=subprocess.PIPE, text=True) as tool:
            await_first_stop(tool)
            goal = counts(target).timeouts + 3
            wait_until(lambda: counts(target).timeouts >= goal, "epoll_wait to time out")
            tool.send_signal(signal.SIGINT)
            assert " writer " in tool.stdout.read() and tool.wait() == 0
        assert counts(target).harms == 0


def test_signals_are_not_lost():
    with stuck("signal_taker") as target, \
            running(PMCPROF, "backtrace", "-p", target.pid, "-n", "1G", "-i", 0) as tool:
        await_first_stop(tool)
        for sent in range(100, 3001, 100):
            for _ in range(100):
                target.send_signal(signal.SIGRTMIN)
            wait_until(lambda: counts(target).signals == sent, "every signal")


@pytest.mark.skipif(os.uname().machine != "x86_64", reason="a running thread may see EINTR")
def test_a_kill_at_any_moment_harms_nothing():
    with stuck("busy_poller", "spinner", flags=("-O0", "-fno-omit-frame-pointer")) as target:
        for _ in range(15):
            with running(PMCPROF, "backtrace", "-p", target.pid, "-n", "1G", "-i", 0) as tool:
                await_first_stop(tool)
            wait_until(lambda: not is_traced(target.pid), "the last tracer to let go")
        wait_until(lambda: all(state not in "tT" for _, state in thread_states(target.pid)),
                   "every thread to run on")
        before = counts(target)
        wait_until(lambda: counts(target).turns > before.turns, "work")
        assert counts(target).harms == 0


@BUILDS
def test_an_uninterruptible_thread_is_shown_without_a_wait(flags):
    with stuck("vforker", flags=flags) as target:
        wait_until(lambda: ("vforker", "D") in thread_states(target.pid), "the vfork")
        assert re.search(r"threads: vforker.*\n  state: uninterruptible\n  #0 .*clone",
                         backtrace(target, timeout=20).stdout)


@BUILDS
def test_a_stopped_process_stays_stopped_and_can_go_on(flags):
    with stuck("spinner", flags=flags) as target:
        wait_until(lambda: counts(target).turns, "work")
        target.send_signal(signal.SIGSTOP)

        def is_stopped():
            return all(state == "T" for _, state in thread_states(target.pid))

        wait_until(is_stopped, "the stop")
        assert re.search(r"state: stopped\n  #0 +spinner", backtrace(target).stdout)
        wait_until(is_stopped, "the stop to hold")
        target.send_signal(signal.SIGCONT)
        assert counts(target).harms == 0


@needs("strace")
def test_a_traced_process_shows_its_waiting_threads_and_names_the_tracer():
    with stuck("sleeper", "spinner") as target, \
            running("strace", "-f", "-qq", "-o", os.devnull, "-p", target.pid) as tracer:
        wait_until(lambda: all(f"\nTracerPid:\t{tracer.pid}\n" in status.read_text()
                               for status in Path(f"/proc/{target.pid}/task").glob("*/status")),
                   "strace")
        wait_until(lambda: f"process {tracer.pid} is tracing" in backtrace(target).stderr, "a word")
        wait_until(lambda: "rest" in stacks(target).get("sleeper", ()), "the sleeper")


def test_a_main_thread_that_has_exited_is_left_out():
    with stuck("sleeper", "answer") as target:
        wait_until(lambda: ("stuck", "Z") in thread_states(target.pid), "the exit")
        found = stacks(target)
    assert set(found) == {"sleeper", "answer"} and "rest" in found["sleeper"]


def test_threads_may_come_and_go():
    with stuck("breeder", "breeder") as target:
        assert "breeder" in stacks(target, "-n", 200, "-i", 0)["breeder"]
        assert counts(target).harms == 0


def test_the_end_of_the_target_ends_the_snapshots():
    with stuck("spinner") as target, \
            running(PMCPROF, "backtrace", "-p", target.pid, "-i", "1h", stdout=subprocess.PIPE,
                    stderr=subprocess.PIPE, text=True) as tool:
        await_first_stop(tool)
        target.kill()
        output, messages = tool.communicate(timeout=30)
    assert "Backtrace 1" in output and "after 1 of 50" in messages


@needs("objcopy")
def test_a_stripped_program_reads_against_a_sysroot(tmp_path):
    stripped = tmp_path / "stuck"
    inside = tmp_path / "root" / stripped.relative_to("/")
    inside.parent.mkdir(parents=True)
    shutil.copy(workload("stuck.c"), inside)
    run("objcopy", "--strip-all", inside, stripped)
    with stuck("sleeper", program=stripped) as target:
        assert stacks(target)["sleeper"][-2].startswith("stuck+0x")
        assert stacks(target, "--sysroot", tmp_path / "root")["sleeper"][-2] == "rest"


def test_a_deleted_program_keeps_its_names(tmp_path):
    copy = shutil.copy(workload("stuck.c"), tmp_path)
    with stuck("sleeper", program=copy) as target:
        os.unlink(copy)
        assert "rest" in stacks(target)["sleeper"]


def test_hostile_names_stay_text():
    with stuck("hostile") as target:
        assert r"a\x3bb\x0a\x1b[2J\xff" in stacks(target)
        assert r"threads: a;b\x0a\x1b[2J\xff (" in backtrace(target).stdout


@needs_root
def test_the_process_of_another_user_is_refused_with_the_cure():
    with stuck("sleeper") as target:
        result = run(*AS_NOBODY, PMCPROF, "backtrace", "-p", target.pid, status=1)
    assert "run it as root" in result.stderr


def test_wrong_use_is_explained():
    assert "-p PID" in pmcprof("backtrace", status=2).stderr
    assert "folded" in pmcprof("backtrace", "--format", "xml", status=2).stderr
    assert "-o" in pmcprof("backtrace", "-p", 1, "--format", "text", "-o", "x", status=2).stderr
    assert "4194304" in pmcprof("backtrace", "-p", 4194304, status=1).stderr
