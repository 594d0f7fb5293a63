"""compare, on commands whose difference is known and large.

How often it errs on small differences is a matter of many trials: see compare/verdict_test.c, which
simulates them, and `scripts/bench compare`.
"""

import json
import os
import shlex
import signal
import subprocess

import pytest

from harness import (PMCPROF, flat, free_port, needs, needs_root, not_sanitized, pmcprof, run,
                     running, wait_until, workload)
from machines import Machine
from terminal import terminal
from test_record import as_nobody

needs_two_cpus = pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two CPUs")


def work(extra_percent=0, threads=1):
    return f"{workload('regression.c', f'-DEXTRA_PERCENT={extra_percent}')} 20 {threads}"


def compare(folder, *arguments, **options):
    return json.loads(pmcprof("compare", "--json", *arguments, cwd=folder, **options).stdout)


def test_a_regression_is_found_named_and_fails_the_job(tmp_path):
    result = compare(tmp_path, "--fail-above", 10, work(), work(200), status=3)
    low, high = result["interval"]
    assert result["verdict"] == "slower" and result["is_clear"]
    assert 10 < low <= result["change_percent"] <= high
    first = result["functions"][0]
    assert (first["name"], first["object"]) == ("checksum", "regression")
    assert first["after"] > 4 * first["before"] and first["change_percent"] > 80

    before, after = (tmp_path / result["logs"][side] for side in ("before", "after"))
    assert len(list(before.iterdir())) == len(list(after.iterdir())) == result["runs"]
    assert flat(after)["checksum"]["self"] > 2 * flat(before)["checksum"]["self"]
    changes = json.loads(pmcprof("diff", "--json", before, after).stdout)["rows"]
    assert changes[0]["name"] == "checksum"


def test_an_improvement_is_told_in_words_and_passes(tmp_path):
    text = pmcprof("compare", "--fail-above", 0, work(200), work(), cwd=tmp_path).stdout
    assert text.startswith("AFTER is faster: -") and "checksum" in text


def test_a_slowdown_below_the_limit_passes(tmp_path):
    assert compare(tmp_path, "--fail-above", 5000, work(), work(200))["verdict"] == "slower"


def test_a_longer_sleep_is_slower_and_points_to_the_waits(tmp_path):
    text = pmcprof("compare", "sleep 0.01", "sleep 0.15", cwd=tmp_path).stdout
    assert text.startswith("AFTER is slower") and "--off-cpu" in text
    assert "one after the other" in text


@needs_two_cpus
def test_work_that_is_no_longer_parallel_is_slower(tmp_path):
    program = workload("regression.c", "-DEXTRA_PERCENT=0")
    result = compare(tmp_path, f"{program} 100 2", f"{program} 100 1")
    assert (result["verdict"], result["runs_on_one_cpu"]) == ("slower", 0)


def test_commands_that_write_files_run_alone_and_each_run_is_whole(tmp_path):
    def command(side):
        return f"echo {side} >>began; mkdir lock && sleep 0.01 && rmdir lock && echo {side} >>ended"

    result = compare(tmp_path, "-d", "300ms", command("a"), command("b"))
    began = (tmp_path / "began").read_text().split()
    assert began == (tmp_path / "ended").read_text().split()
    assert began.count("a") == began.count("b") == result["runs"] + 1, "one is the warm-up"
    assert result["runs_on_one_cpu"] == 0


def test_commands_may_listen_on_the_same_port(tmp_path):
    script = f"import socket; socket.create_server(('127.0.0.1', {free_port()})); sum(range(99999))"
    command = shlex.join(["/usr/bin/python3", "-IS", "-c", script])
    assert compare(tmp_path, "-d", "1ms", command, command)["runs_on_one_cpu"] == 0


def test_in_turn_keeps_even_pure_computations_apart(tmp_path):
    result = compare(tmp_path, "--in-turn", "-d", "1ms", work(), work())
    assert (result["runs"], result["runs_on_one_cpu"], result["is_clear"]) == (3, 0, False)
    assert list(result["measures"]) == ["time", "elapsed", "cpu"]


@not_sanitized
def test_instructions_are_counted_where_there_is_a_pmu(tmp_path):
    result = json.loads(Machine("amd-zen4").pmcprof("compare", "--json", work(), work(200),
                                                    cwd=tmp_path).stdout)
    instructions = result["measures"]["instructions"]
    assert result["event"] == "cycles" and instructions["after"] > 1.5 * instructions["before"]


@pytest.mark.parametrize("failing, output, status", [
    ("echo said; echo complained >&2; exit 7", "said\ncomplained\n", 7),
    ("no-such-program", "not found", 127),
    ("echo . >>runs; test $(wc -l <runs) -lt 3 || { echo third; exit 5; }", "third\n", 5)])
def test_a_command_that_fails_ends_it_with_its_output(tmp_path, failing, output, status):
    result = pmcprof("compare", "echo quiet", failing, status=1, cwd=tmp_path)
    assert output in result.stderr and f"AFTER failed with status {status}" in result.stderr
    assert "quiet" not in result.stderr and not result.stdout


def test_only_its_own_earlier_logs_are_deleted(tmp_path):
    folder = tmp_path / "kept" / "before"
    folder.mkdir(parents=True)
    for name in "compare-run-000900.pmc", "mine.pmc":
        (folder / name).write_text("old")
    compare(tmp_path, "-o", "kept", "-d", "1ms", "true", "true")
    assert sorted(path.name for path in folder.iterdir()) == [
        *(f"compare-run-00000{number}.pmc" for number in (1, 2, 3)), "mine.pmc"]


def test_an_interrupt_gives_the_verdict_so_far_and_a_second_run_is_refused(tmp_path):
    # The fifth pair never ends, and no answer is clear before the sixth.
    command = "echo . >>runs; test $(wc -l <runs) -le 10 || { touch stuck; exec sleep 600; }"
    with running(PMCPROF, "compare", "--json", command, command, cwd=tmp_path,
                 stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        wait_until((tmp_path / "stuck").exists, "the fifth pair")
        assert "its own -o" in pmcprof("compare", "true", "true", status=1, cwd=tmp_path).stderr
        process.send_signal(signal.SIGINT)
        result = json.loads(process.communicate(timeout=60)[0])
    assert (process.returncode, result["runs"], result["is_clear"]) == (130, 4, False)
    assert len(list((tmp_path / "compare.pmc" / "after").iterdir())) == 4


@needs("tmux")
def test_a_terminal_shows_progress_until_the_result_replaces_it(tmp_path):
    command = "echo . >>runs; test $(wc -l <runs) -le 10 || until test -e go; do sleep 0.02; done"
    with terminal(PMCPROF, "compare", command, command, cwd=tmp_path) as window:
        window.sees(r"^\d pairs? after \d+ s")
        wait_until(lambda: (tmp_path / "runs").read_text().count(".") > 10, "the fifth pair")
        window.press("C-c")
        assert window.status() == 130
        assert "4 pairs of runs" in window.screen() and " after 0 s" not in window.screen()


@needs_root
@not_sanitized
def test_it_needs_no_privilege():
    command, log = as_nobody()
    result = json.loads(run(*command, "compare", "--json", work(), work(200),
                            cwd=log.parent).stdout)
    assert (result["verdict"], result["functions"][0]["name"]) == ("slower", "checksum")


@pytest.mark.parametrize("arguments, message", [
    (["./old", "input", "./new", "input"], "quote each"),
    (["true"], "two commands are needed"),
    (["true", " "], "the second command is empty"),
    (["--fail-above", "much", "true", "true"], "--fail-above")])
def test_bad_usage_is_explained(tmp_path, arguments, message):
    assert message in pmcprof("compare", *arguments, status=2, cwd=tmp_path).stderr
    assert not list(tmp_path.iterdir())
