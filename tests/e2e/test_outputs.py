"""No output can hang or kill a recorder or a collector, and no lost log counts as a success."""

import contextlib
import os
import signal
import socket
import subprocess

import pytest

from harness import (PMCPROF, free_port, info, pmcprof, record, run, running, shares_a_cpu,
                     shares_log, wait_until)
from links import is_open, listening, watched
from test_remote import send

pytestmark = shares_a_cpu

RECORD = ["record", "-e", "cpu-clock"]
WAITS = ["--", "sh", "-c", "echo running >&2; exec sleep 600"]


@contextlib.contextmanager
def full_pipe():
    """The write end of a pipe that is full, and that nobody reads."""
    read_end, write_end = os.pipe2(os.O_NONBLOCK)
    with open(read_end), open(write_end, "wb") as pipe:
        os.write(write_end, bytes(1 << 20))
        os.set_blocking(write_end, True)
        yield pipe


@contextlib.contextmanager
def closed_pipe():
    read_end, write_end = os.pipe()
    os.close(read_end)
    with open(write_end, "wb") as pipe:
        yield pipe


@pytest.mark.parametrize("sink, redirection", [
    ("-", ">&-"), ("-", "<&- >&-"), ("-", "1</dev/null"), ("/dev/stdout", ">&-")])
def test_closed_stdout_is_an_error_and_runs_nothing(tmp_path, sink, redirection):
    result = run("sh", "-c", f'exec "$0" record -o {sink} -- touch ran {redirection}', PMCPROF,
                 cwd=tmp_path, status=1)
    assert "cannot write the log" in result.stderr and not (tmp_path / "ran").exists()


@pytest.mark.parametrize("arguments", [("stat", "-e", "nonsense", "true"), ("stat", "true"),
                                       ("record", "true"), ("report", "absent")])
def test_nothing_can_land_inside_a_line_of_stderr(tmp_path, arguments):
    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    with ours:
        with theirs:
            pmcprof(*arguments, stderr=theirs, stdout=theirs, cwd=tmp_path, status=None)
        writes = list(iter(lambda: ours.recv(1 << 16), b""))
    assert writes and all(written.endswith(b"\n") for written in writes), writes


def test_messages_for_a_closed_stderr_stay_out_of_the_log(tmp_path):
    run("sh", "-c", 'exec "$0" record -o log -- true <&- >&- 2>&-', PMCPROF, cwd=tmp_path)
    assert info(tmp_path / "log")["complete"]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_signal_ends_the_wait_for_a_reader_of_a_fifo(tmp_path, number):
    os.mkfifo(tmp_path / "fifo")
    with watched(*RECORD, "-o", "fifo", "--", "touch", "ran", cwd=tmp_path) as recorder:
        recorder.await_message("waiting for a reader")
        recorder.process.send_signal(number)
        assert "before fifo had a reader" in recorder.finish(1).stderr
    assert not (tmp_path / "ran").exists()


def test_reader_of_a_fifo_may_come_late(tmp_path):
    os.mkfifo(tmp_path / "fifo")
    with watched(*RECORD, "-o", tmp_path / "fifo", "--", "true") as recorder:
        recorder.await_message("waiting for a reader")
        assert info(tmp_path / "fifo")["complete"]
        recorder.finish()


def test_one_signal_leaves_a_reader_that_takes_nothing():
    with full_pipe() as pipe, watched(*RECORD, "-o", "-", *WAITS, stdout=pipe) as recorder:
        recorder.await_message("running")
        recorder.process.terminate()
        assert recorder.process.wait(60) != 0 and "gave up on stdout" in recorder.stderr


def test_signal_ends_a_connect_that_gets_no_answer():
    with socket.create_server(("127.0.0.1", 0), backlog=0) as server:
        address = server.getsockname()
        with socket.create_connection(address), \
                watched(*RECORD, "-o", f"127.0.0.1:{address[1]}", "--", "true") as recorder:
            syn_sent = f"0100007F:{address[1]:04X} 02"
            wait_until(lambda: syn_sent in open("/proc/net/tcp").read(), "the connect")
            recorder.process.terminate()
            assert "interrupted while connecting" in recorder.finish(1).stderr


@pytest.mark.parametrize("pipe", [full_pipe, closed_pipe])
def test_recorder_outlives_a_stderr_that_takes_nothing(tmp_path, pipe):
    log = tmp_path / "log"
    with pipe() as stderr, running("sleep", 600) as target, \
            running(PMCPROF, *RECORD, "-o", log, "-p", target.pid, stderr=stderr) as recorder:
        wait_until(lambda: log.exists() and log.stat().st_size, "the log")
        recorder.terminate()
        assert recorder.wait(60) == 0
    assert info(log)["complete"]


@pytest.mark.parametrize("pipe", [full_pipe, closed_pipe])
def test_collector_outlives_a_stderr_that_takes_nothing(tmp_path, pipe):
    port = free_port()
    with pipe() as stderr, \
            running(PMCPROF, "collect", f":{port}", "-o", tmp_path, stderr=stderr) as collector:
        wait_until(lambda: is_open(port), "the collector")
        send(port, shares_log().read_bytes())
        collector.terminate()
        assert collector.wait(60) == 0
    assert info(tmp_path)["samples"] == info(shares_log())["samples"]


def test_of_recorders_on_one_path_only_one_runs_and_its_log_is_there(tmp_path):
    log = record(tmp_path / "log", "true")
    older = log.read_bytes()
    with contextlib.ExitStack() as stack:
        recorders = [stack.enter_context(watched(*RECORD, "-o", log, "--", "sh", "-c",
                                                 f"read word; exit 0 # {n}",
                                                 stdin=subprocess.PIPE)) for n in range(8)]
        wait_until(lambda: sum(it.process.poll() is None for it in recorders) <= 1, "refusals")
        [winner] = [it for it in recorders if it.process.poll() is None]
        winner.process.stdin.close()
        winner.finish()
        assert all("another recorder" in it.finish(1).stderr for it in recorders if it != winner)
    assert f"# {recorders.index(winner)}" in pmcprof("info", log).stdout
    assert info(log)["complete"] and (tmp_path / "log.old").read_bytes() == older


@pytest.mark.parametrize("harm, words", [
    ("rm log", "was deleted"), ("touch new; mv new log", "was deleted"),
    (": > log", "was truncated")])
def test_log_that_is_gone_at_the_end_is_a_failure(tmp_path, harm, words):
    script = f"until test -s log; do sleep 0.01; done; {harm}"
    assert words in pmcprof(*RECORD, "-o", "log", "--", "sh", "-c", script, cwd=tmp_path,
                            status=1).stderr


def test_collector_fails_if_a_log_was_deleted_while_it_was_open(tmp_path):
    port = free_port()
    with listening("collect", f":{port}", "-o", tmp_path) as collector:
        with socket.create_connection(("127.0.0.1", port)) as link:
            link.sendall(shares_log().read_bytes()[:-1])
            collector.await_message("receiving from")
            next(tmp_path.iterdir()).unlink()
        collector.process.terminate()
        assert "collected 0 logs" in collector.finish(1).stderr
