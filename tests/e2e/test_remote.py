"""Logs over TCP: listeners, strangers, broken links, stalled readers and the collector."""

import contextlib
import json
import os
import re
import resource
import signal
import socket
import subprocess
import threading

import pytest

from harness import (flat, free_port, info, not_sanitized, pmcprof, record, shares_a_cpu,
                     shares_log, workload)
from links import connect, is_open, listening, relay, reset, watched

pytestmark = shares_a_cpu

SAMPLING = ["-e", "cpu-clock", "-F", 2000]


def has_ipv6():
    with contextlib.suppress(OSError), socket.create_server(("::1", 0), family=socket.AF_INET6):
        return True
    return False


def samples_in(summary):
    return int(re.search(r"([\d,]+) samples", summary).group(1).replace(",", ""))


def send(port, data):
    with connect(port) as link:
        link.sendall(data)
        link.shutdown(socket.SHUT_WR)
        assert link.recv(1) == b""


def is_refused(port, data):
    with connect(port) as link:
        try:
            link.sendall(data)
            link.recv(1)
        except ConnectionError:
            return True
    return False


@pytest.mark.parametrize("host", [
    "", "localhost", pytest.param("[::1]", marks=pytest.mark.skipif(not has_ipv6(),
                                                                    reason="needs IPv6"))])
def test_report_gets_every_sample_of_a_recorder(host):
    address = f"{host}:{free_port()}"
    with listening("report", address, "--json") as report:
        recorder = pmcprof("record", *SAMPLING, "-o", address, "--", workload("shares.c"), 100)
        profile = json.loads(report.finish().stdout)
    assert profile["samples"] == samples_in(recorder.stderr) > 100
    assert profile["rows"][0]["name"] == "heavy"


def test_listener_binds_only_its_address():
    port = free_port()
    with listening("info", f":{port}"):
        assert is_open(port)
        with pytest.raises(ConnectionRefusedError):
            connect(port, "127.0.0.2")
        assert "choose another port" in pmcprof("info", f":{port}", status=1).stderr


def test_strangers_neither_end_nor_block_a_listener():
    port, log = free_port(), shares_log()
    with listening("info", f":{port}", "--json") as listener, contextlib.ExitStack() as silent:
        for _ in range(600):
            silent.enter_context(connect(port))
        silent.enter_context(connect(port)).sendall(log.read_bytes()[:10])
        assert is_refused(port, b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n")
        send(port, log.read_bytes())
        assert json.loads(listener.finish().stdout) == info(log)
        assert "ignored a connection from 127.0.0.1" in listener.stderr


def test_plain_copy_of_the_stream_is_a_log(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
        with watched("record", *SAMPLING, "-o", f":{port}", "--", workload("shares.c"), 100) as it:
            with server.accept()[0] as link:
                link.shutdown(socket.SHUT_WR)  # as a netcat does when its stdin ends
                (tmp_path / "log").write_bytes(link.makefile("rb").read())
            summary = it.finish().stderr
    assert info(tmp_path / "log")["complete"]
    assert info(tmp_path / "log")["samples"] == samples_in(summary)


def test_recorder_that_cannot_connect_runs_nothing(tmp_path):
    result = pmcprof("record", *SAMPLING, "-o", f":{free_port()}", "--", "touch", tmp_path / "ran",
                     status=1)
    assert "Connection refused" in result.stderr and "start a listener" in result.stderr
    assert not (tmp_path / "ran").exists()


def test_link_cut_twice_loses_no_sample():
    port = free_port()
    with listening("info", f":{port}", "--json") as listener, relay(port, [700, 1500]) as near:
        with watched("record", *SAMPLING, "-o", f"127.0.0.1:{near}", "--", workload("shares.c"),
                     60000) as recorder:
            listener.await_message("is back", times=2)
            recorder.process.send_signal(signal.SIGINT)
            recorder.process.wait(60)
            received = json.loads(listener.finish().stdout)
            assert recorder.stderr.count("lost the link") == 2
            assert received["complete"]
            assert received["samples"] == samples_in(recorder.stderr) > 0


def test_each_end_gives_up_on_a_peer_that_died_and_says_what_is_missing(tmp_path):
    port, whole = free_port(), shares_log().read_bytes()
    os.mkfifo(tmp_path / "go")
    script = f"cat {tmp_path}/go; {workload('shares.c')} 100"
    with listening("info", f":{port}", "--json") as listener:
        with connect(port) as link:
            link.sendall(whole[:-1])
        with socket.create_server(("127.0.0.1", 0)) as server:
            with watched("record", *SAMPLING, "-o", f"127.0.0.1:{server.getsockname()[1]}", "--",
                         "sh", "-c", script) as recorder:
                link = server.accept()[0]
                server.close()
                link.recv(1)
                reset(link)
                (tmp_path / "go").write_text("")
                assert re.search(r"the last [1-9][\d,]* samples never arrived",
                                 recorder.finish(1).stderr)
        received = json.loads(listener.finish().stdout)
        assert "waiting 5 s" in listener.stderr
    assert not received["complete"]
    assert 0 < received["samples"] <= info(shares_log())["samples"]


def test_ctrl_c_on_a_listening_report_reports_what_came():
    port = free_port()
    with listening("report", f":{port}") as report, connect(port) as link:
        link.sendall(shares_log().read_bytes()[:-1])
        report.await_message("receiving from")
        report.process.send_signal(signal.SIGINT)
        assert "heavy" in report.finish().stdout
    with listening("report", f":{port}") as report:
        report.process.send_signal(signal.SIGINT)
        assert "no log arrived" in report.finish(1).stderr


@not_sanitized
def test_stalled_reader_holds_up_nothing_and_every_sample_is_accounted_for(tmp_path):
    program = workload("random_stacks.c", "-fno-omit-frame-pointer", "-O1")
    stop, log = tmp_path / "stop", tmp_path / "log"
    with watched("record", "-e", "page-faults:u", "-c", 1, "--unwind", "fp", "-o", "-", "--",
                 program, stop, stdout=subprocess.PIPE) as recorder:
        try:
            recorder.await_message("samples are dropped")
        finally:
            stop.touch()
        recorder.await_message("faults")
        log.write_bytes(recorder.process.stdout.read())
        summary = recorder.finish().stderr
    received, taken = info(log), int(re.search(r"took (\d+)", summary).group(1))
    assert log.stat().st_size < 12 << 20
    assert received["samples"] == samples_in(summary)
    assert received["dropped"] > 0 and f"{received['dropped']:,}" in summary
    start_up_faults = received["samples"] + received["lost"] - taken  # "lost" holds "dropped"
    assert 0 <= start_up_faults < 200


def test_second_ctrl_c_leaves_a_stalled_reader():
    read_end, write_end = os.pipe2(os.O_NONBLOCK)
    with open(read_end), open(write_end, "wb") as pipe:
        os.write(write_end, bytes(1 << 20))
        os.set_blocking(write_end, True)
        with watched("record", *SAMPLING, "-o", "-", "--", "sh", "-c",
                     "echo running; exec sleep 60", stdout=pipe) as recorder:
            recorder.await_message("running")
            recorder.process.send_signal(signal.SIGINT)
            recorder.await_message("Ctrl-C gives up")
            recorder.process.send_signal(signal.SIGINT)
            recorder.await_message("gave up on stdout")
            assert recorder.process.wait(60) != 0


def test_collector_keeps_a_private_log_for_each_recorder(tmp_path):
    port, folder, summaries = free_port(), tmp_path / "new" / "logs", []

    def run_recorder():
        summaries.append(pmcprof("record", *SAMPLING, "-o", f":{port}", "--",
                                 workload("shares.c"), 100).stderr)

    workload("shares.c")
    with listening("collect", f"127.0.0.1:{port}", "-o", folder) as collector:
        threads = [threading.Thread(target=run_recorder) for _ in range(5)]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
        collector.process.terminate()
        assert "collected 5 logs" in collector.finish().stderr
    logs = list(folder.iterdir())
    assert sorted(info(log)["samples"] for log in logs) == sorted(map(samples_in, summaries))
    for log in logs:
        assert re.fullmatch(r"\d{8}-\d{6}-127\.0\.0\.1-\d\.pmc", log.name)
        assert log.stat().st_mode & 0o777 == 0o600
    assert flat(*logs)["heavy"]["samples"] == sum(flat(log)["heavy"]["samples"] for log in logs)


def test_collector_writes_a_recording_once_however_often_it_is_sent(tmp_path):
    port, whole = free_port(), shares_log().read_bytes()
    with listening("collect", f":{port}", "-o", tmp_path) as collector:
        with connect(port) as link:
            link.sendall(whole[:-1])
        collector.await_message("lost the recorder")
        send(port, whole)
        send(port, whole)
    assert [log.read_bytes() for log in tmp_path.iterdir()] == [whole]


def test_collector_refuses_recorders_past_its_limit_until_one_leaves(tmp_path):
    port, most = free_port(), 8
    logs = [record(tmp_path / f"{n}.pmc", "true").read_bytes() for n in range(most + 1)]

    def limit_files():
        resource.setrlimit(resource.RLIMIT_NOFILE, (4 * most, 4 * most))

    with listening("collect", f":{port}", "-o", tmp_path / "logs",
                   preexec_fn=limit_files) as collector, contextlib.ExitStack() as stack:
        links = [stack.enter_context(connect(port)) for _ in range(most)]
        for link, log in zip(links, logs):
            link.sendall(log)
        collector.await_message("receiving from", times=most)
        assert is_refused(port, logs[most])
        collector.await_message(f"{most} recorders are connected")
        links[0].shutdown(socket.SHUT_WR)
        assert links[0].recv(1) == b""
        send(port, logs[most])
    assert sorted(log.read_bytes() for log in (tmp_path / "logs").iterdir()) == sorted(logs)


def test_collector_stops_with_a_cure_when_a_log_cannot_grow(tmp_path):
    port, whole = free_port(), shares_log().read_bytes()

    def limit_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (len(whole) - 1,) * 2)

    with listening("collect", f":{port}", "-o", tmp_path, preexec_fn=limit_size) as collector:
        assert is_refused(port, whole)
        assert "ulimit -f" in collector.finish(1).stderr
    assert info(next(tmp_path.iterdir()))["samples"] > 0


def test_collect_names_what_its_command_line_lacks(tmp_path):
    assert "HOST:PORT" in pmcprof("collect", "9000", "-o", tmp_path, status=2).stderr
    assert "-o DIR" in pmcprof("collect", ":9000", status=2).stderr
