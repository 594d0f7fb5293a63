"""pmcprof calls, on functions whose calls, time, memory and page faults are known."""

import contextlib
import json
import mmap
import os
import pty
import select
import shutil
import signal
import struct
import subprocess
import termios
import time
from pathlib import Path

import pytest

from harness import (AS_NOBODY, PMCPROF, WORKLOADS, needs, needs_root, not_sanitized, pmcprof, run,
                     running, wait_until, workload)

MS = 1_000_000
THREADS = 4
HAS_BPF = PMCPROF.exists() and b"built without BPF" not in PMCPROF.read_bytes()
PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}

pytestmark = [needs_root, pytest.mark.skipif(not HAS_BPF, reason="built without BPF")]


def program(*flags, **options):
    return workload("calls.c", *flags, **options)


def by_name(snapshot):
    return {row["name"]: row for row in snapshot["functions"]}


def wanted(patterns):
    return [word for pattern in patterns.split() for word in ("-f", pattern)]


def trace(patterns, *arguments, **options):
    """The totals' rows, by name, and the messages."""
    result = pmcprof("calls", "--json", *wanted(patterns), *arguments, **options)
    return by_name(json.loads(result.stdout.splitlines()[-1])), result.stderr


def counts(rows, key="calls"):
    return {name: row[key] for name, row in rows.items()}


def tell(process, line):
    process.stdin.write(line + "\n")
    return process.stdout.readline()


@contextlib.contextmanager
def started(*command, **options):
    with running(*command, **PIPES, **options) as process:
        assert process.stdout.readline() == "ready\n"
        yield process


@contextlib.contextmanager
def attached(*arguments):
    """A trace of tick, which takes orders on its standard input and has begun."""
    with running(PMCPROF, "calls", "-f", "tick", "--json", "--control", "-", *arguments,
                 **PIPES) as tracer:
        order(tracer, "snapshot")
        yield tracer


def order(tracer, word):
    return json.loads(tell(tracer, word))


def calls_in(snapshot):
    return sum(row["calls"] for row in snapshot["functions"])


@pytest.mark.parametrize("flags, compiler", [
    ((), "gcc"), (("-O0",), "gcc"), (("-static",), "gcc"), (("-no-pie", "-DDARING"), "gcc"),
    pytest.param((), "clang", marks=needs("clang"))])
def test_counts_are_exact(flags, compiler):
    rows, messages = trace("tick never_*", "--", program(*flags, compiler=compiler), "count", 1234)
    assert counts(rows) == {"tick": 1234, "never_called": 0}
    assert rows["tick"]["nanoseconds"] > 0 and rows["tick"]["cut_calls"] == 0
    assert "the probes add" in messages


def test_time_is_split_into_own_and_total_and_follows_tail_calls():
    start_ns = time.monotonic_ns()
    rows, messages = trace("outer inner jumps_*", "--", program(), "times")
    taken_ns = time.monotonic_ns() - start_ns
    total, own = counts(rows, "nanoseconds"), counts(rows, "own_nanoseconds")
    least_ms = {"outer": 30, "inner": 40, "jumps_to_inner": 20, "jumps_away": 10,
                "jumps_to_library": 10}
    assert all(total[name] >= ms * MS for name, ms in least_ms.items()), total
    assert own["outer"] >= 10 * MS and sum(own.values()) <= taken_ns
    callers = ("outer", "jumps_to_inner")
    assert sum(total[name] - own[name] for name in callers) == total["inner"]
    assert {name for name, row in rows.items() if row["cut_calls"]} == {"jumps_through_pointer"}
    assert "cut short" in messages


def test_recursion_is_counted_each_time_and_timed_once():
    rows, messages = trace("descend p[io]ng is_even is_odd count_down", "--", program(),
                           "recursion", 50)
    assert counts(rows) == {"descend": 1001, "ping": 51, "pong": 50, "is_even": 501,
                            "is_odd": 500, "count_down": 2}
    total, own = counts(rows, "nanoseconds"), counts(rows, "own_nanoseconds")
    assert total["descend"] == own["descend"] >= 30 * MS
    assert total["ping"] == own["ping"] + own["pong"] >= 30 * MS
    assert total["is_even"] == own["is_even"] + own["is_odd"]
    assert "calls whose" not in messages


def test_calls_too_deep_to_time_are_counted_and_reported():
    rows, messages = trace("p[io]ng", "--", program(), "recursion", 500)
    assert counts(rows) == {"ping": 501, "pong": 500}
    assert rows["ping"]["nanoseconds"] >= 30 * MS and "traced calls deep" in messages


@pytest.mark.parametrize("flags", [(), ("-static",)])
def test_bytes_go_once_to_the_innermost_function(flags):
    rows, _ = trace("allocates*", "--memory", "--", program(*flags), "memory", 10)
    assert counts(rows, "bytes") == {"allocates": 40 * 3071, "allocates_inner": 40 * 400300}


def test_events_are_exact_on_new_threads():
    result = pmcprof("calls", "-f", "touches", "-f", "tick", "-e", "page-faults,task-clock",
                     "--per", "thread", "--json", "--", program(), "faults")
    rows = [row for row in json.loads(result.stdout)["functions"] if row["name"] == "touches"]
    assert len({row["thread"] for row in rows}) == THREADS
    assert sorted(row["counters"][0]["value"] for row in rows) == [10, 20, 30, 40]
    assert all(row["counters"][1]["value"] > 0 for row in rows)


def test_longjmp_ends_the_calls_that_it_leaves():
    rows, _ = trace("lands calls_leaper leaps tick", "--", program(), "longjmp")
    total, own = counts(rows, "nanoseconds"), counts(rows, "own_nanoseconds")
    assert set(counts(rows).values()) == {3} and not any(counts(rows, "cut_calls").values())
    assert total["leaps"] == own["leaps"] >= 15 * MS and own["lands"] >= 60 * MS


@needs("g++")
def test_exceptions_and_backtraces_pass_through_traced_functions():
    shop = workload("calls_throw.cpp", compiler="g++")
    rows, messages = trace("shop::* _ZN4shop5orderEi", "--", shop)
    assert run(shop).stdout in messages
    assert counts(rows) == {"shop::attempt": 100, "shop::order": 100, "shop::price": 150,
                            "shop::Guard::~Guard": 100}
    assert rows["shop::attempt"]["own_nanoseconds"] >= 100 * MS
    assert not any(counts(rows, "cut_calls").values())


def test_coroutines_and_signal_stacks_survive():
    rows, _ = trace("yields is_interrupted tick", "--", program("-DDARING"), "stacks", 100)
    assert counts(rows) == {"yields": 200, "is_interrupted": 100, "tick": 100}


@not_sanitized
def test_a_real_program_is_unharmed_by_probes_on_all_of_its_functions():
    command = ["/usr/bin/python3", "-I", "-S", "-c", "print(sorted({'b': 1, 'a': 2}))"]
    rows, messages = trace("PyDict_* PyList_* PyImport_* Py_*", "--", *command)
    assert "['a', 'b']\n" in messages and rows["Py_BytesMain"]["calls"] == 1


def test_children_run_on_and_are_said_not_to_be_counted():
    rows, messages = trace("forks tick", "--", program(), "fork", 100)
    assert counts(rows) == {"forks": 1, "tick": THREADS * 100}
    assert "not counted" in messages


def test_libraries_are_traced_from_the_start_and_when_loaded_later():
    plugin = program("-shared", "-fPIC")
    rows, _ = trace("tick dlopen", "--object", plugin, "--object", "libc", "--",
                    program("-DDARING"), "plugin", 77, env={**os.environ, "PLUGIN": str(plugin)})
    assert counts(rows) == {"tick": 77, "dlopen": 1}


def test_a_function_with_several_names_is_counted_once_under_the_best():
    rows, _ = trace("*nanosleep", "--object", "libc", "--", program(), "longjmp")
    assert counts(rows) == {"nanosleep": 6, "clock_nanosleep": 6}


def test_our_own_exec_is_not_counted():
    rows, _ = trace("execv* getpid", "--", program(), "count")
    assert not any(counts(rows).values())


def test_orders_pause_resume_and_reset():
    with started(program(), "serve", 100) as target, attached("-p", target.pid) as tracer:
        tell(target, "")
        paused = order(tracer, "pause")
        tell(target, "")
        assert paused["paused"] and calls_in(paused) == 500
        assert order(tracer, " Snapshot \r")["functions"] == paused["functions"]
        order(tracer, "\nnonsense\nresume")
        tell(target, "")
        tracer.send_signal(signal.SIGUSR1)
        assert calls_in(json.loads(tracer.stdout.readline())) == 1000
        assert by_name(order(tracer, "reset"))["tick"]["nanoseconds"] == 0
        tell(target, "")
        last = order(tracer, "quit")
        assert last["final"] and calls_in(last) == 500 and tracer.wait() == 0
        assert tell(target, "") == "done\n"


def test_a_named_pipe_takes_orders_from_one_writer_after_another(tmp_path):
    pipe = tmp_path / "orders"
    with running(PMCPROF, "calls", "-f", "tick", "--json", "--control", pipe, "--", "sleep", 0,
                 stderr=subprocess.DEVNULL) as refused:
        assert refused.wait() == 1 and not pipe.exists()
    with started(program(), "serve") as target, \
            running(PMCPROF, "calls", "-f", "tick", "--json", "--control", pipe, "-p", target.pid,
                    stdout=subprocess.PIPE) as tracer:
        wait_until(pipe.exists, "the pipe")
        for word, is_paused in (("pause", True), ("resume", False), ("quit", False)):
            pipe.write_text(word + "\n")
            assert json.loads(tracer.stdout.readline())["paused"] == is_paused
        assert tracer.wait() == 0 and not pipe.exists()


def test_keys_give_orders_and_the_terminal_is_restored():
    keyboard, terminal = pty.openpty()
    modes = termios.tcgetattr(terminal)
    with started(program(), "serve") as target, \
            running("setsid", "--ctty", PMCPROF, "calls", "-f", "tick", "-p", target.pid,
                    stdin=terminal, stdout=subprocess.PIPE, text=True) as tracer:
        wait_until(lambda: termios.tcgetattr(terminal) != modes, "keys to be taken")
        os.write(keyboard, b"p")
        assert tracer.stdout.readline().endswith(", paused\n")
        os.write(keyboard, b"rq")
        assert "Totals after" in tracer.stdout.read() and tracer.wait() == 0
    assert termios.tcgetattr(terminal) == modes


@pytest.mark.parametrize("flags", [(), ("--per", "thread")])
def test_snapshots_lie_between_the_true_counts_while_threads_come_and_go(tmp_path, flags):
    (tmp_path / "truth").write_bytes(bytes(24))
    with open(tmp_path / "truth", "r+b") as file, mmap.mmap(file.fileno(), 0) as truth, \
            started(program("-O0"), "churn", 500, cwd=tmp_path) as target, \
            attached("-p", target.pid, *flags) as tracer:
        numbers = memoryview(truth).cast("q")
        target.stdin.write("\n")
        last = 0
        while last < 40000:
            finished = numbers[1]
            seen = calls_in(order(tracer, "snapshot"))
            assert max(last, finished) <= seen <= numbers[0]
            last = seen
        numbers[2] = 1
        assert target.wait() == 0
        assert calls_in(json.loads(tracer.stdout.readline())) == numbers[0]
        numbers.release()


def test_intervals_give_growing_snapshots_and_then_the_totals():
    result = pmcprof("calls", "-f", "inner", "-I", "5ms", "--json", "--", program(), "times")
    lines = [json.loads(line) for line in result.stdout.splitlines()]
    seen = [calls_in(line) for line in lines]
    assert seen == sorted(seen) and seen[-1] == 2
    assert [line["final"] for line in lines] == [False] * (len(lines) - 1) + [True]


def test_only_the_chosen_threads_and_processes_count():
    with started(program(), "serve", 100) as target, started(program(), "serve", 7) as other, \
            started(program(), "serve", 1000) as bystander, \
            attached("-t", target.pid) as one, attached("-p", f"{target.pid},{other.pid}") as both:
        for process in (target, other, bystander):
            tell(process, "")
        assert calls_in(order(one, "quit")) == 100
        assert calls_in(order(both, "quit")) == 535


def test_a_deleted_program_whose_main_thread_has_exited_is_traced(tmp_path):
    copy = shutil.copy(program(), tmp_path)
    with started(copy, "headless", 100) as target:
        os.unlink(copy)
        wait_until(lambda: "\nState:\tZ" in Path(f"/proc/{target.pid}/status").read_text(), "exit")
        with attached("-p", target.pid, "-e", "task-clock") as tracer:
            tell(target, "")
            totals = order(tracer, "quit")
    assert calls_in(totals) == 500 and totals["functions"][0]["counters"][0]["value"] > 0


def code_of(pid):
    start, end = next(line.split()[0] for line in Path(f"/proc/{pid}/maps").read_text().splitlines()
                      if " r-xp " in line).split("-")
    with open(f"/proc/{pid}/mem", "rb") as memory:
        return os.pread(memory.fileno(), int(end, 16) - int(start, 16), int(start, 16))


@not_sanitized
def test_a_kill_at_any_moment_leaves_no_probe_and_the_program_running(tmp_path):
    (tmp_path / "truth").write_bytes(bytes(24))
    with started(program(), "churn", 500, cwd=tmp_path) as target:
        code = code_of(target.pid)
        target.stdin.write("\n")
        for seconds in (0.01, 0.05, 0.1, None):
            with running(PMCPROF, "calls", "-f", "tick", "-f", "churn", "-I", "1ms", "-p",
                         target.pid, stdout=subprocess.PIPE) as tracer:
                select.select([tracer.stdout], [], [], seconds)
                assert seconds or code_of(target.pid) != code
            wait_until(lambda: code_of(target.pid) == code, "the probes to go")
        with open(tmp_path / "truth", "r+b") as truth:
            os.pwrite(truth.fileno(), struct.pack("q", 1), 16)
        assert target.wait() == 0


def test_hostile_names_stay_text():
    arguments = ["calls", "-f", "evil*", "--per", "thread"]
    command = ["--", program("-DHOSTILE"), "hostile"]
    table = pmcprof(*arguments, *command, text=False).stdout.decode()
    assert len(table.splitlines()) == 2 and "\033" not in table and r"evil\x1b[2J" in table
    row, = json.loads(pmcprof(*arguments, "--json", *command).stdout)["functions"]
    assert (row["name"], row["thread_name"]) == ("evil\033[2J;<b>\\xff", "a\nb\033[31m\\xff")


def test_the_status_is_the_commands_and_a_failed_write_is_an_error():
    pmcprof("calls", "-f", "tick", "--", program(), "no such scene", status=3)
    pmcprof("calls", "-f", "tick", "--", "/no/such/program", status=127)
    result = pmcprof("calls", "-f", "tick", "-o", "/dev/full", "--", program(), "count", status=1)
    assert "No space left" in result.stderr


@pytest.mark.parametrize("arguments, status, words", [
    (["-f", "no_such_*"], 1, "no function matches 'no_such_*'"),
    (["-f", "strlen", "--object", "libc"], 1, "IFUNC"),
    (["-f", "tick", "--object", "libnone"], 1, "no object named"),
    (["-f", "tick", "--control", "/dev/null"], 1, "not a named pipe"),
    (["-f", "tick", "-a"], 2, "with -p"),
    (["-f", "tick", "-e", "cs,faults,task-clock,cpu-clock,migrations"], 2, "at most 4"),
    ([], 2, "-f PATTERN")])
def test_a_refusal_names_its_cause_and_the_command_never_runs(arguments, status, words):
    result = pmcprof("calls", *arguments, "--", program(), "serve", status=status)
    assert words in result.stderr and not result.stdout


def test_a_script_is_refused_with_the_cure(tmp_path):
    script = tmp_path / "script"
    script.write_text("#!/bin/sh\n")
    script.chmod(0o755)
    assert "its interpreter" in pmcprof("calls", "-f", "main", "--", script, status=1).stderr


def test_other_users_are_told_which_privilege_they_lack():
    result = run(*AS_NOBODY, PMCPROF, "calls", "-f", "tick", "--", "true", status=1)
    assert "CAP_SYS_ADMIN" in result.stderr


@needs("go")
@not_sanitized
def test_go_is_refused_by_name(tmp_path):
    run("go", "build", "-o", tmp_path / "go", WORKLOADS / "calls_goroutines.go",
        env={**os.environ, "GOCACHE": str(tmp_path / "cache"), "GOPATH": str(tmp_path / "path")})
    assert "Go program" in pmcprof("calls", "-f", "main.work", "--", tmp_path / "go",
                                   status=1).stderr
