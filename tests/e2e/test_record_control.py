"""Recording one phase of a run: --delay, --paused, --control and the user signals."""

import contextlib
import signal
import subprocess

import pytest

from harness import (PMCPROF, Steal, flat, info, needs_root, pmcprof, recording, running,
                     shares_a_cpu, wait_until, workload)

pytestmark = shares_a_cpu


class Controlled:
    """A recorder of `rhythms phases` that takes orders."""

    def __init__(self, recorder, pipe):
        self.recorder, self.pipe = recorder, pipe

    def order(self, text):
        """Returns, once the order has been carried out, what the recorder said about it."""
        self.pipe.write_text(f"{text}\nsnapshot\n")
        said = ""
        while "so far" not in (line := self.recorder.stderr.readline()):
            assert line, f"the recorder has ended: {said}"
            said += line
        return said

    def phase(self, letter):
        print(letter, file=self.recorder.stdin, flush=True)
        assert self.recorder.stdout.readline() == "done\n"


@contextlib.contextmanager
def controlled(log, *flags):
    pipe = log.with_name("orders")
    with running(PMCPROF, "record", "-e", "cpu-clock", "--control", pipe, *flags, "-o", log, "--",
                 workload("rhythms.c"), "phases", stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                 stderr=subprocess.PIPE, text=True) as recorder:
        wait_until(pipe.exists, "the pipe")
        yield Controlled(recorder, pipe)
        recorder.communicate(timeout=60)
        assert recorder.returncode == 0 and not pipe.exists()


def phases(log, *flags):
    return {name for name in flat(log, *flags) if name.startswith("phase_")}


def test_only_the_phase_between_resume_and_pause_is_sampled(tmp_path):
    with controlled(tmp_path / "log", "--paused") as session:
        session.phase("a")
        steal = Steal()
        session.order(" Resume\r")
        session.phase("b")
        session.order("pause")
        session.phase("c")
    assert phases(tmp_path / "log") == {"phase_b"}
    assert info(tmp_path / "log")["events"][0]["coverage"] > 80 * steal.spared(200)


@needs_root
def test_waits_count_only_while_sampling(tmp_path):
    with controlled(tmp_path / "log", "--paused", "--off-cpu") as session:
        session.phase("a")
        session.order("resume")
        session.phase("b")
    assert phases(tmp_path / "log", "--event", "wall") == {"phase_b"}


def test_reset_discards_what_came_before(tmp_path):
    with controlled(tmp_path / "log") as session:
        session.phase("a")
        session.order("reset")
        session.phase("b")
    assert phases(tmp_path / "log") == {"phase_b"}
    summary = info(tmp_path / "log")
    assert summary["complete"] and summary["lost"] == 0 and summary["samples"] < 300


def test_snapshot_makes_all_so_far_readable_and_a_wrong_order_is_told(tmp_path):
    with controlled(tmp_path / "log") as session:
        session.phase("a")
        assert "'stop' is no order" in session.order("stop")
        wait_until(lambda: phases(tmp_path / "log") == {"phase_a"}, "the block to be written")


def test_delay_leaves_out_the_start_and_the_duration_follows_it(tmp_path):
    pmcprof("record", "-e", "cpu-clock", "--delay", "300ms", "-d", "400ms", "-o", tmp_path / "log",
            "--", workload("shares.c"), 60000)
    assert info(tmp_path / "log")["duration_ns"] >= 700e6
    assert "main" in flat(tmp_path / "log")
    early = pmcprof("report", tmp_path / "log", "--until", "290ms", status=None)
    assert "heavy" not in early.stdout


def test_a_run_that_ends_within_the_delay_says_so(tmp_path):
    assert "still paused" in pmcprof("record", "--delay", 60, "-o", tmp_path / "log", "true").stderr


@pytest.mark.parametrize("flags, words", [
    (("--paused",), "--control"),
    (("--paused", "--delay", "1", "--control", "p"), "one of them"),
    (("--control", "-"), "standard input"),
    (("-g",), "always recorded"),
    (("--call-graph", "dwarf"), "always recorded"),
    (("--call-graph=dwarf,8192",), "always recorded"),
])
def test_flags_that_cannot_work_say_what_to_do(tmp_path, flags, words):
    assert words in pmcprof("record", *flags, "--", "true", status=2, cwd=tmp_path).stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("number", [signal.SIGUSR1, signal.SIGUSR2])
def test_user_signals_do_not_end_the_recording(tmp_path, number):
    with running(workload("shares.c"), 60000) as target:
        with recording(tmp_path / "log", "-p", target.pid) as recorder:
            recorder.send_signal(number)
            before = info(tmp_path / "log")["samples"]
            wait_until(lambda: info(tmp_path / "log")["samples"] > before + 1000, "more samples")
            recorder.terminate()
            assert recorder.wait(30) == 0
    assert info(tmp_path / "log")["complete"]


def test_a_parent_without_samples_points_to_its_children(tmp_path):
    script = '"$0" 60000 & echo ready; read end; kill $!'
    with running("sh", "-c", script, workload("shares.c"), stdin=subprocess.PIPE,
                 stdout=subprocess.PIPE) as shell:
        shell.stdout.readline()
        wait_until(lambda: "pipe" in open(f"/proc/{shell.pid}/wchan").read(), "the shell to wait")
        alone = pmcprof("record", "-p", shell.pid, "-d", "100ms", "-o", tmp_path / "log")
        pmcprof("record", "-p", shell.pid, "--tree", "-d", "500ms", "-o", tmp_path / "log")
        shell.communicate(b"\n")
    assert "--tree" in alone.stderr and "raise -F" not in alone.stderr
    assert "main" in flat(tmp_path / "log")
