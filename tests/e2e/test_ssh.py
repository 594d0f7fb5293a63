"""Recording through a real sshd, which the tests start on loopback with keys of their own."""

import json
import os
import pty
import select
import signal
from pathlib import Path

import pytest

from harness import (PMCPROF, flat, free_port, info, needs, pmcprof, running, share_tolerance,
                     shares_a_cpu, wait_until, workload)
from links import is_open, listening, sshd, watched
from servers import needs_packages

pytestmark = [needs("ssh", "ssh-keygen", "busybox"), needs_packages, shares_a_cpu]


@pytest.fixture(scope="module")
def env(tmp_path_factory):
    with sshd(tmp_path_factory.mktemp("sshd")) as environment:
        yield environment


def record_on(host, log, *command, program=PMCPROF):
    return ["record", "--ssh", host, "--remote-program", program, "-e", "cpu-clock", "-o", log,
            "--", *command]


def is_gone(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rsplit(") ", 1)[1].startswith("Z")
    except OSError:
        return True


def test_remote_log_arrives_whole_with_the_commands_output_and_status(env, tmp_path):
    script = f"{workload('shares.c')} 200; echo said; exit 7"
    result = pmcprof(*record_on("plain", tmp_path / "log", "sh", "-c", script), env=env, status=7)
    assert "said\n" in result.stderr
    assert info(tmp_path / "log")["complete"]
    assert flat(tmp_path / "log")["heavy"]["self"] == pytest.approx(
        60, abs=share_tolerance(60, info(tmp_path / "log")["samples"]))


@pytest.mark.parametrize("host", ["plain", "busybox"])
def test_arguments_arrive_exactly_as_typed(env, tmp_path, host):
    words = ["", "two  words", "it's", '"$HOME"', "`id`;$(id)", "a\\'b\\", "*", "~", "!!", "a\nb",
             "żółć", "-o", "--ssh"]
    script = f'printf "%s\\0" "$@" > {tmp_path}/words'
    pmcprof(*record_on(host, tmp_path / "log", "sh", "-c", script, "sh", *words), env=env)
    assert (tmp_path / "words").read_text().split("\0")[:-1] == words
    assert info(tmp_path / "log")["complete"]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_leaving_ends_the_remote_recorder_and_its_command(env, tmp_path, number):
    log = tmp_path / "log"
    with watched(*record_on("plain", log, "sh", "-c", "echo pids $$ $PPID; exec sleep 100"),
                 env=env, start_new_session=True) as local:
        local.await_message("pids")
        wait_until(lambda: log.stat().st_size, "the first block")
        pids = local.stderr.split("pids")[1].split()[:2]
        if number == signal.SIGINT:
            os.killpg(local.process.pid, number)  # as a terminal does: ssh gets it too
        else:
            local.process.send_signal(number)
        local.process.wait(60)
        wait_until(lambda: all(map(is_gone, pids)), "the remote processes to end")
    assert info(log)["complete"] == (number == signal.SIGINT)


def test_ssh_can_ask_for_a_passphrase_on_the_terminal(env, tmp_path):
    master, terminal = pty.openpty()
    with open(master, "r+b", buffering=0) as screen, open(terminal) as keys:
        with running("setsid", "--ctty", "--wait", PMCPROF,
                     *record_on("locked", tmp_path / "log", "true"), env=env, stdin=keys) as local:
            shown = b""
            while b"passphrase" not in shown:
                assert select.select([screen], [], [], 30)[0], shown
                shown += screen.read(1000)
            screen.write(b"sesame\n")
            assert local.wait(60) == 0
    assert info(tmp_path / "log")["complete"]


def test_failures_name_their_cure_and_keep_the_old_log(env, tmp_path):
    log = tmp_path / "log"
    log.write_text("old")
    option = pmcprof(*record_on("-V", log, "true"), env=env, status=2)
    assert "is not the name of a host" in option.stderr
    keyless = pmcprof(*record_on("keyless", log, "true"), env=env, status=1)
    assert "Permission denied" in keyless.stderr and "ssh keyless true" in keyless.stderr
    absent = pmcprof(*record_on("plain", log, "true", program="/absent"), env=env,
                     status=127)
    assert "leave out --remote-program" in absent.stderr
    assert log.read_text() == "old"


def test_tunnel_carries_a_log_and_an_empty_one_is_noticed(env, tmp_path):
    near, far = free_port(), free_port()
    recorder = ["record", "-e", "cpu-clock", "-o", f":{far}", "--", "touch", tmp_path / "ran"]
    with running("ssh", "-q", "-N", "-R", f"127.0.0.1:{far}:127.0.0.1:{near}", "plain", env=env):
        wait_until(lambda: is_open(far), "the tunnel")
        wait_until(lambda: "hung up at once" in pmcprof(*recorder[:-2], "true", status=None).stderr,
                   "a verdict in time")
        with listening("info", f":{near}", "--json") as listener:
            pmcprof(*recorder)
            assert json.loads(listener.finish().stdout)["complete"]
    assert (tmp_path / "ran").exists()


def test_top_shows_a_remote_profile_and_saves_it(env, tmp_path):
    result = pmcprof("top", "--ssh", "plain", "--remote-program", PMCPROF, "-e", "cpu-clock",
                     "--save", tmp_path / "log", "--", workload("shares.c"), 200, env=env)
    assert "heavy" in result.stdout
    assert info(tmp_path / "log")["complete"]
