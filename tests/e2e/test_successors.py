"""A listener and more than one recorder: who is taken, and what each of them reports."""

import contextlib
import re
import signal
import socket
import threading

import pytest

from harness import free_port, info, pmcprof, shares_a_cpu, wait_until, workload
from links import connect, listening, reset, watched

pytestmark = shares_a_cpu

SAMPLING = ["-e", "cpu-clock", "-F", 2000]


@contextlib.contextmanager
def serving(handle):
    """Yields a port whose connections go to handle, one after the other."""
    def serve():
        with contextlib.suppress(OSError):
            while True:
                near = server.accept()[0]
                with near, contextlib.suppress(OSError):
                    handle(near)

    with socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=serve, daemon=True).start()
        try:
            yield server.getsockname()[1]
        finally:
            server.shutdown(socket.SHUT_RDWR)


def refuse_like_a_tunnel(near, answer=b""):
    """As ssh does: an ordinary close of one side, and of the other once more bytes come."""
    near.recv(1 << 16)
    near.sendall(answer)
    near.shutdown(socket.SHUT_WR)
    near.recv(1 << 16)


def refuse_with_a_reset(near):
    near.recv(1 << 16)
    reset(near)


def test_refused_recorders_report_nothing_as_delivered():
    port = free_port()
    with contextlib.ExitStack() as stack:
        top = stack.enter_context(listening("top", f":{port}"))
        stack.enter_context(watched("record", *SAMPLING, "-o", f":{port}", "--", "sleep", 100))
        top.await_message("receiving from")
        ports = [port, *(stack.enter_context(serving(refuse))
                         for refuse in (refuse_like_a_tunnel, refuse_with_a_reset))]
        recorders = [stack.enter_context(watched("record", *SAMPLING, "-o", f"127.0.0.1:{each}",
                                                 "--", workload("shares.c"), 30)) for each in ports]
        for recorder in recorders:
            assert re.search(r": 0 samples, [1-9]\d* lost", recorder.finish(status=1).stderr)
            assert recorder.stderr.count("\n") < 16
        assert "refused this recording" in recorders[0].stderr


@pytest.mark.parametrize("death", [signal.SIGKILL, signal.SIGSTOP], ids=["closed", "silent"])
def test_top_takes_the_successor_of_a_dead_recorder(tmp_path, death):
    port = free_port()
    with listening("top", f":{port}", "-I", 0.1, "--save", tmp_path / "log") as top:
        with watched("record", *SAMPLING, "-o", f":{port}", "--", "sleep", 20) as first:
            wait_until(lambda: "live" in top.stdout, "the first recorder")
            first.process.send_signal(death)
            wait_until(lambda: "no recorder since" in top.stdout, "top to notice")
            second = pmcprof("record", *SAMPLING, "-o", f":{port}", "--", workload("shares.c"), 100)
            top.finish()
        assert "takes the place" in top.stderr and "heavy" in top.stdout
    sent = int(re.search(r"(\d+) samples, 0 lost", second.stderr)[1])
    assert 100 < sent <= info(tmp_path / "log")["samples"] <= sent + 20


def test_replaced_recording_cannot_come_back(tmp_path):
    starts = []
    for name in "ab":
        pmcprof("record", *SAMPLING, "-o", tmp_path / name, "--", "true")
        starts.append((tmp_path / name).read_bytes()[:-1])
    port = free_port()
    with listening("top", f":{port}") as top:
        for times, start in enumerate(starts, 1):
            with connect(port) as link:
                link.sendall(start)
            top.await_message("lost the recorder", times)
        with connect(port) as link:
            link.sendall(starts[0])
            assert b"refused" in link.recv(100)
