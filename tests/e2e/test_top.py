"""pmcprof top on logs with known answers: as plain text, and on the screen of a real terminal."""

import os
import re
import signal
import subprocess

import pytest

from harness import (IS_SANITIZED, PMCPROF, flat, flat_rows, needs, pmcprof, run, running,
                     share_tolerance, wait_until)
from synthetic import Log
from terminal import terminal

pytestmark = needs("tmux")
WORKER = (10, 11, "worker", "demo")
ROW = r"^ *([\d.]+)%[━╸= -]* ([\d.]+)%  (\S+)"


def rows(text):
    """(self, total) by name, in order."""
    return {name: (float(own), float(total))
            for own, total, name in re.findall(ROW, text, re.MULTILINE)}


@pytest.fixture(scope="module")
def log(tmp_path_factory):
    """Lasts 1,000 s: `early` at 50 s, `heavy` and `copy` at 550 s, and the rest at the end."""
    made = Log(events=("cpu-clock", "page-faults"))
    made.add("main early", 100, seconds=50)
    made.add("main outer heavy", 450, seconds=550).add("main other heavy", 50, seconds=550)
    made.add("main outer libc.so!copy", 250, seconds=550, thread=WORKER, cpu=1).end_segment()
    made.add("main late", 130, seconds=1000).add(["main", 0x42], 20, seconds=1000, end="cut")
    made.add("main toucher", 7, event=1, seconds=1000).lose(lost=3)
    return made.write(tmp_path_factory.mktemp("top") / "log")


def top(*arguments, **options):
    return terminal(PMCPROF, "top", *arguments, **options)


@pytest.fixture
def ended(log):
    with top(log, "--speed", "max") as window:
        window.sees(r"ended(.|\n)*heavy")
        yield window


def sees_rows(window, *names):
    window.await_screen(lambda text: list(rows(text)) == list(names), names)


def test_last_screen_equals_report(log):
    result = pmcprof("top", log, "--speed", 2000, "-I", "50ms")
    screens = result.stdout.split("\n\n")
    assert len(screens) > 2
    assert rows(screens[-2]) == {name: pytest.approx((row["self"], row["total"]), abs=0.006)
                                 for name, row in flat(log).items()}
    assert "\x1b" not in result.stdout
    assert "in all: 1,007 samples in 1000.00 s, 3 lost, 20 unresolved, 98.0% whole" in result.stderr


def test_plain_text_groups_and_shows_recent_samples(log):
    by_object = rows(pmcprof("top", log, "--speed", "MAX", "--by", "Object").stdout)
    assert by_object == {"demo": (75, 100), "libc.so": (25, 25)}
    recent = rows(pmcprof("top", log, "--speed", "max", "--recent").stdout)
    assert list(recent) == ["late", "demo+0x42", "main"]


def test_plain_text_that_is_left_early_ends_with_a_screen(log):
    result = pmcprof("top", log, "-I", "1h", "-d", "1s")
    assert result.stdout.count("pmcprof top") == 1 and "cut short" not in result.stderr


@pytest.mark.parametrize("flags", [
    ["--focus", "OUTER"], ["--ignore", "@libc*"], ["--hide", "heavy", "--hide", "o*"],
    ["--sort", "total"], ["--by", "command"], ["-e", "page-faults"]])
def test_flags_of_report_give_the_same_rows(log, flags):
    shown, expected = rows(pmcprof("top", log, "--speed", "max", *flags).stdout), flat(log, *flags)
    assert shown == {name.split()[0]: pytest.approx((row["self"], row["total"]), abs=0.006)
                     for name, row in expected.items()}
    assert next(iter(shown)) == flat_rows(log, *flags)[0]["name"].split()[0]


def test_function_opens_its_callers_and_callees(log):
    text = pmcprof("top", log, "--speed", "max", "--function", "out*").stdout
    assert re.search(r"^ outer  demo .* total 70.00%\n.*\n called by +100.0% .* main .*\n"
                     r" calls +64.3% .* heavy", text, re.MULTILINE)


@pytest.mark.parametrize("flag", ["--function", "--focus", "--hide"])
def test_pattern_that_matches_nothing_says_so_with_the_nearest_names(log, flag):
    result = pmcprof("top", log, "--speed", "max", flag, "haevy")
    for text in (result.stdout, result.stderr):
        assert re.search(f"{flag} 'haevy' matches no function.*heavy", text)


def test_table_of_waits_charges_the_function_that_waited(tmp_path):
    made = Log(events=("cpu-clock", "off-cpu")).add("main work", period=250)
    made.add("main lock_row libc.so.6!pthread_cond_wait libc.so.6!__futex_abstimed_wait_common",
             period=750, event=1).write(tmp_path / "log")
    for event, share in (("off-cpu", 100), ("wall", 75)):
        shown = rows(pmcprof("top", tmp_path / "log", "--speed", "max", "-e", event).stdout)
        assert next(iter(shown.items())) == ("lock_row", (share, share))


def test_guessed_callers_are_marked_however_narrow_the_screen(tmp_path):
    made = Log().add("main ?a_caller_with_quite_a_long_name leaf", 5, end="guessed")
    with top(made.write(tmp_path / "log"), "--speed", "max") as window:
        window.sees(r"%  a_caller_with_quite_a_long_name \[guessed\] +demo +main \[guessed\]")
        window.resize(36, 20)
        window.sees(r"%  \?a_")


def test_long_names_keep_the_columns_of_plain_text(tmp_path):
    name = "outer::Container<" + "std::pair<int, long>, " * 40 + "int>::insert"
    Log().add([("demo", name)], 2).add("short").write(tmp_path / "log")
    lines = pmcprof("top", tmp_path / "log", "--speed", "max").stdout.splitlines()[3:6]
    assert "Container<...>::insert" in lines[1]
    assert lines[0].index("OBJECT") == lines[1].index("demo") == lines[2].index("demo")


def test_range_of_the_chart_confines_every_view(ended):
    ended.press("v")
    sees_rows(ended, "late", "demo+0x42", "main")
    ended.press("Home", "Right")
    ended.sees(r"from 25.00s until 50.00s: 100 shown")
    ended.press(*"+" * 20)
    ended.sees(": 850 shown")
    ended.press("Right", "Enter", "g")
    ended.sees(r"750 shown(.|\n)*66.67% .* demo(.|\n)*33.33% .* libc.so")
    ended.press("Escape")
    ended.sees("accumulated: 1,000 shown")


def test_range_of_a_long_run_is_an_estimate_and_says_so(tmp_path):
    made = Log().add("main first", 100_000, seconds=1)
    made.add("main heavy", 60_000, seconds=100).add("main light", 40_000, seconds=100)
    with top(made.write(tmp_path / "log"), "--speed", "max") as window:
        window.sees(r"ended(.|\n)*first")
        window.press("v")
        window.sees("estimated from 1 in 4")
        shown = rows(window.screen())
    assert "first" not in shown
    assert shown["heavy"][0] == pytest.approx(60, abs=share_tolerance(60, 25_000))


def test_recordings_of_a_folder_are_played_one_after_the_other(tmp_path):
    Log().add("first", seconds=30).write(tmp_path / "a.pmc")
    Log().add("second", seconds=20).write(tmp_path / "b.pmc")
    text = pmcprof("top", tmp_path, "--speed", "max", "--recent").stdout
    assert "ended 50.0s" in text and list(rows(text)) == ["second"]


def test_cut_log_is_shown_with_a_warning(log, tmp_path):
    cut = tmp_path / "cut"
    cut.write_bytes(log.read_bytes()[:-10])
    os.utime(cut, (0, 0))
    result = pmcprof("top", cut, "--speed", "max")
    assert "heavy" in rows(result.stdout) and "late" not in rows(result.stdout)
    assert "cut short" in result.stderr


def test_closed_pipe_is_quiet_and_failed_write_is_an_error(log):
    with running(PMCPROF, "top", log, "--speed", "max", stdout=subprocess.PIPE,
                 stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert process.stderr.read() == b""
    with open("/dev/full", "w") as full:
        assert "No space" in pmcprof("top", log, "--speed", "max", stdout=full, status=1).stderr


@pytest.mark.parametrize("arguments, words", [
    (["--speed", "0"], "neither a number above zero nor max"),
    (["--by", "line"], "function"),
    (["log", "-p", "1"], "not both"),
    (["make", "all"], "unexpected argument"),
    (["log", "-F", "99"], "needs a TARGET"),
    (["--ssh", "host"], "needs a TARGET"),
    (["--speed", "2", "--", "true"], "--speed is for a log"),
    (["--remote-program", "x", "--", "true"], "goes with --ssh"),
])
def test_wrong_usage_names_the_cause(arguments, words):
    assert words in pmcprof("top", *arguments, status=2).stderr


def test_errors_are_left_on_a_restored_terminal(log):
    with top(__file__) as window:
        assert window.status() == 1
        window.sees("is not a pmcprof log")
    with terminal("env", "TERM=dumb", PMCPROF, "top", log) as window:
        assert window.status() == 1
        window.sees("cannot draw on a terminal of type 'dumb'")


def test_header_and_rows_hold_the_known_figures(ended):
    ended.sees(r"cpu-clock  1,000 samples  \d+/s  3 lost  20 unresolved  98.0% whole stacks")
    ended.sees(r"1,000 shown .*▇")
    ended.sees(r"50.00% ━+ +50.00%  heavy +demo +outer 90%, other 10%$")
    ended.sees(r"25.00%  copy +libc.so +outer$")
    ended.press("?")
    for words in ("callers and callees", "flame view", "search", "next event", "reset", "quit"):
        ended.sees(words)
    ended.press("Escape")
    ended.sees("heavy")
    ended.press("s")
    ended.await_screen(lambda text: list(rows(text))[:2] == ["main", "outer"], "totals first")
    ended.press("e")
    sees_rows(ended, "toucher", "main")
    ended.sees("page-faults  7 samples")
    ended.press("q")
    assert ended.status() == 0
    ended.sees("in all: 1,007 samples")


def test_enter_walks_callers_and_callees(ended):
    ended.press("Enter")
    ended.sees(r"heavy  demo  self 50.00%  total 50.00%\n.*\n called by +90.0% .* 45.00%  outer")
    ended.press("Enter")
    ended.sees(r"called by +100.0% .* main .*\n calls +64.3% .* heavy .*\n +35.7% .* copy  libc")
    ended.press("End", "Enter")
    ended.sees("^ copy  libc.so  self 25.00%")
    ended.press("BSpace", "BSpace", "BSpace", "Down", "j", "Enter")
    ended.sees("^ late  demo  self 13.00%")


def test_flame_boxes_are_as_wide_as_their_shares(ended):
    ended.press("f")
    boxes = ended.sees(r"^outer +late +early +other")[0]
    assert (boxes.index("late"), boxes.index("early")) == (round(120 * 0.7), round(120 * 0.83))
    ended.press("Down", "Right")
    ended.sees("total 13.00%  self 13.00%  late")
    ended.press("Left", "Enter")
    assert ended.sees(r"^outer\n(heavy +)copy")[1] == "heavy".ljust(round(120 * 45 / 70))
    ended.press("c")
    ended.sees("^ outer  demo  self 0.00%  total 70.00%")


def test_search_keeps_matching_names_and_objects(ended):
    ended.type("/ HEAq")
    ended.sees("no name contains")
    ended.press("BSpace", "Enter")
    sees_rows(ended, "heavy")
    ended.type("/libc \n")
    sees_rows(ended, "copy")
    ended.press("Escape")
    ended.sees("late")


def test_groups_cycle_and_enter_confines_the_view(ended):
    ended.press("g")
    ended.sees(r"75.00% .* 100.00%  demo +heavy 67%, late 17%")
    ended.press("g")
    ended.sees(r"25.00%  worker.* copy$")
    ended.press("Down", "Enter")
    ended.sees("by function in thread worker.*: 250 shown")
    sees_rows(ended, "copy", "main", "outer")
    ended.press("BSpace", "g")
    ended.sees(r"PROCESS(.|\n)* 100.00%  demo")
    ended.press("g")
    ended.sees(r"CPU +HOTTEST.*\n +75.00%.*\n +25.00%")
    ended.press("g")
    ended.sees(r"COMMAND +HOTTEST.*\n +100.00%.* demo")


def test_replay_seeks_resets_and_keeps_its_totals(log):
    with top(log) as window:
        window.sees(r"replay \d.*of 0:16:40  x1$(.|\n)* 0 shown")
        window.press("Space", "Right")
        window.sees(r"paused 0:01:4\d")
        sees_rows(window, "early", "main")
        window.press(*"]]]]]")
        window.sees("850 shown")
        window.press("Left")
        window.sees("100 shown")
        window.press("r")
        window.sees(": 0 shown")
        window.press("]")
        sees_rows(window, "heavy", "copy", "main", "outer", "other")
        window.press("{", "Space", *"+" * 10)
        window.sees(r"ended 0:16:40(.|\n)*1,000 shown")
        assert rows(window.screen())["heavy"] == (50, 50)
        window.press("m")
        window.sees("last 5 s: 150 shown")
        window.press("q")
        assert window.status() == 0
        window.sees("in all: 1,007 samples")


def test_pause_on_a_pipe_loses_nothing_and_keys_come_from_the_terminal(tmp_path):
    made = Log().add("main first", 30, seconds=1).end_segment().add("main second", 70, seconds=2)
    data = made.write(tmp_path / "log").read_bytes()
    os.mkfifo(tmp_path / "pipe")
    with top("-", "--save", tmp_path / "copy", feed=["cat", tmp_path / "pipe"]) as window:
        with open(tmp_path / "pipe", "wb", buffering=0) as pipe:
            pipe.write(data[:made.block_ends[0]])
            sees_rows(window, "first", "main")
            window.press("Space")
            window.sees("paused")
            window.press("g")
            window.sees("OBJECT +HOTTEST")
            pipe.write(data[made.block_ends[0]:])
        window.sees(r"100 samples(.|\n)* 30 shown")
        window.press("G", "Space")
        sees_rows(window, "second", "first", "main")
        window.press("q")
        assert window.status() == 0
    assert (tmp_path / "copy").read_bytes() == data


def test_group_has_a_column_for_each_event_and_the_ratio(tmp_path):
    made = Log(events=[("cycles", "instructions")])
    made.add("main quick", period=300).add("main quick", period=900, event=1)
    made.add("main slow", period=700).add("main slow", period=350, event=1)
    with top(made.write(tmp_path / "log"), "--speed", "max") as window:
        window.sees(r"cycles +instructions +\S.* FUNCTION")
        window.sees(r"70.00% +700 +350 +0.50  slow.*\n.* 300 +900 +3.00  quick")


def test_names_stay_text_and_wide_ones_keep_the_columns(tmp_path):
    made = Log(command="a\x1b]0;title\x07b")
    made.add([("demo", "日本語の関数")], 5).add([("demo", "evil\x1b[2J\n\udcff")], 4)
    made.add([("demo", "長" * 100)], 3).add("plain", 2).write(tmp_path / "log")
    with top("log", "--speed", "max", cwd=tmp_path) as window:
        text = window.sees(r"(.|\n)*plain.*")[0]
        assert r"evil\x1b[2J\x0a\xff" in text and r"a\x1b]0;title\x07b" in text and "長...長" in text
        starts = {sum(2 if character > "\u3000" else 1 for character in line[:line.index("demo")])
                  for line in text.splitlines() if "demo" in line}
        assert len(starts) == 1
    with terminal("env", "LC_ALL=C", "NO_COLOR=1", PMCPROF, "top", tmp_path / "log") as window:
        window.sees(r"=+ .* \?{6} +demo")
        assert window.screen().isascii() and not re.search(r"\x1b\[3[0-8]", window.screen("-e"))


def test_every_view_survives_any_size(ended):
    for width, height in [(1, 1), (7, 3), (30, 6), (300, 2), (40, 12)]:
        ended.resize(width, height)
        ended.press("Enter", "a", "f", "Down", "Enter", "o", "?", "End", *["BSpace"] * 6)
    ended.sees(r"^ +50.00% +50.00%  heavy")
    ended.resize(150, 40)
    ended.sees(r"^ pmcprof top.{120,}ended(.|\n)*heavy +demo +outer 90%")
    assert "quit" in ended.screen().splitlines()[39]


@pytest.mark.parametrize("name", ["INT", "TERM", "HUP", "QUIT", "USR1", "SEGV", "ABRT"])
def test_terminal_is_restored_after_a_signal(ended, name):
    if name == "SEGV" and IS_SANITIZED:
        pytest.skip("the sanitizer takes this signal")
    number = signal.Signals["SIG" + name]
    assert ended.state("alternate_on") == "1"
    os.kill(ended.pid(), number)
    if name in ("INT", "TERM", "HUP"):
        assert ended.status() == 0
        ended.sees("in all: 1,007 samples")
    else:
        assert ended.status() == 128 + number


def test_suspending_gives_the_terminal_back_until_top_goes_on(ended):
    pid = ended.pid()
    os.kill(pid, signal.SIGTSTP)
    wait_until(lambda: run("cat", f"/proc/{pid}/stat").stdout.split()[2] == "T", "top to stop")
    ended.sees_no("heavy")
    os.kill(pid, signal.SIGCONT)
    ended.sees("heavy")
    ended.press("Down", "Enter")
    ended.sees("^ copy  libc.so  self")


def test_top_ends_when_its_terminal_does(log):
    with top(log) as window:
        window.sees("replay")
        pid = window.pid()
    wait_until(lambda: run("cat", f"/proc/{pid}/stat", status=None).stdout.split()[2:3]
               in ([], ["Z"]), "top to end")
