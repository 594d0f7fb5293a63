"""pmcstat -T: FreeBSD's layout and keys."""

import os
import re

import pytest

from harness import PMCSTAT, needs, run, shares_a_cpu, workload
from synthetic import Log
from terminal import terminal

pytestmark = [needs("tmux"), shares_a_cpu]


@pytest.fixture(scope="module")
def log(tmp_path_factory):
    made = Log(events=("cycles", "instructions"))
    made.add("main outer heavy+16", 300).add("main outer heavy+32", 150).add("main other heavy", 50)
    made.add("main outer a_long_library.so!a_function_with_a_long_name", 277, cpu=1)
    made.add(["main", 0x42], 20).add("main slight", 3).add("main second", 200, event=1)
    return made.write(tmp_path_factory.mktemp("pmcstat") / "log")


def test_plain_text_has_the_layout_to_the_column(log):
    assert run(PMCSTAT, "-R", log, "-T").stdout.splitlines()[:7] == [
        "PMC: [cycles] Samples: 800 (80.0%) , 20 unresolved",
        "",
        "%SAMP IMAGE      FUNCTION             CALLERS",
        " 62.5 demo       heavy                outer:56.2 other:6.2",
        " 34.6 a_long_lib a_function_with_a_lo outer",
        "  2.5 demo       demo+0x42            main",
        "---",
    ]


def test_keys_change_names_views_and_counters(log):
    with terminal(PMCSTAT, "-R", log, "-T") as window:
        window.sees(" 62.5 demo       heavy ")
        window.press("I")
        window.sees(r" 37.5 demo       heavy\+0x10 +outer$")
        window.press("A")
        window.sees(r" 37.5 demo       0x[0-9a-f]+10 +outer$")
        window.press("A", "I", "n")
        window.sees(r"^%SAMP CALLTREE\n 56.2 main@demo outer heavy\(56.2%\)$")
        window.press("f")
        window.sees(r"^ 34.6 \. \. a_function_with_a_long_name@a_long_library.so\(34.6%\)$")
        window.press("n", "m")
        window.sees(r"^PMC: cycles.0 Samples: 523 \(52.3%\)")
        window.press("p")
        window.sees(r"^PMC: cycles.1 Samples: 277 ")
        window.press("m", "p")
        window.sees(r"^PMC: \[instructions\] Samples: 200 \(20.0%\)(.|\n)*100.0 demo +second")
        window.press("q")
        assert window.status() == 0
        window.sees(r"#samples/total +1000$")


def test_deltas_accumulation_and_pause_leave_the_statistics_whole(tmp_path):
    made = Log().add("main first", 30, seconds=1).end_segment()
    made.add("main second", 70, seconds=2).end_segment().add("main third", 5, seconds=3)
    data = made.write(tmp_path / "log").read_bytes()
    first, second, _ = made.block_ends
    os.mkfifo(tmp_path / "pipe")
    with terminal(PMCSTAT, "-R", "-", "-T", "-w", "0.1", feed=["cat", tmp_path / "pipe"]) as window:
        with open(tmp_path / "pipe", "wb", buffering=0) as pipe:
            pipe.write(data[:first])
            window.sees("Samples: 30 ")
            pipe.write(data[first:second])
            window.sees(r"Samples: 70 (.|\n)*100.0 demo +second")
            window.press("C-a")
            window.sees(r"Samples: 100 (.|\n)* 30.0 demo +first")
            window.press("Space", "C-d")
            window.sees("Samples: 70 ")
            pipe.write(data[second:])
            window.press("Space")
            window.sees("Samples: 5 ")
            window.press("q")
        assert window.status() == 0
        window.sees(r"#samples/total +105$")


def test_live_deltas_add_up_to_the_statistics():
    result = run(PMCSTAT, "-n", 500000, "-P", "cpu-clock", "-T", "-w", "0.2", workload("shares.c"),
                 800)
    deltas = [int(count) for count in re.findall(r"Samples: (\d+)", result.stdout)]
    assert len(deltas) > 1 and "heavy" in result.stdout
    assert sum(deltas) == int(re.search(r"#samples/total +(\d+)", result.stdout + result.stderr)[1])


def test_q_ends_a_live_run():
    with terminal(PMCSTAT, "-n", 500000, "-P", "cpu-clock", "-T", workload("shares.c"),
                  600000) as window:
        window.sees("shares     heavy")
        window.press("q")
        window.status()
        window.sees(r"#samples/total +[1-9]")
