"""pmcstat's flags, and its outputs from logs."""

import re
import shutil

import pytest

from export_logs import HOSTILE_AS_TEXT, assert_printable, hostile_log, known_log
from harness import PMCSTAT, ROOT, info, needs, record, run, shares_a_cpu, shares_log, workload
from readers import assert_shares_of_workload, callgrind_shares, gprof_flat, pmcstat
from synthetic import Log
from terminal import terminal

pytestmark = shares_a_cpu


def statistics(text):
    rows = text.split("CONVERSION STATISTICS:\n")[1].splitlines()
    assert all(re.fullmatch(r" #.{39} \d+", row) for row in rows), rows
    return {row[1:41].rstrip(): int(row[42:]) for row in rows}


def test_the_call_graph_matches_the_layout_to_the_column(tmp_path):
    pmcstat("-R", known_log(), "-G", tmp_path / "graph", "-z", 3)
    assert (tmp_path / "graph").read_text() == """\
@ cpu-clock [100 samples]

50.00%  [50]       heavy @ /nonexistent/demo
 100.0%  [50]        outer
  100.0%  [50]         main

20.00%  [20]       copy @ /nonexistent/libc.so.6
 100.0%  [20]        outer @ /nonexistent/demo
  100.0%  [20]         main

20.00%  [20]       walk @ /nonexistent/demo
 100.0%  [20]        visit
  100.0%  [20]         walk

10.00%  [10]       light @ /nonexistent/demo

@ page-faults [3 samples]

100.0%  [3]        copy @ /nonexistent/libc.so.6
 100.0%  [3]         outer @ /nonexistent/demo
  100.0%  [3]          main

"""


def test_callers_are_heaviest_first_and_columns_hold_at_the_extremes(tmp_path):
    log = Log().add("lib!rare leaf", 1).add("often leaf", 99999).write(tmp_path / "log")
    assert pmcstat("-q", "-R", log, "-G-").stdout.splitlines()[2:] == [
        "100.0%  [100000]   leaf @ /nonexistent/demo",
        " 100.0%  [99999]     often",
        " 00.00%  [1]         rare @ /nonexistent/lib",
        ""]


def test_the_call_graph_is_16_deep_by_default(tmp_path):
    log = Log().add([f"f{i}" for i in range(40)]).write(tmp_path / "log")
    assert pmcstat("-q", "-R", log, "-G-").stdout.count("[1] ") == 16


@pytest.mark.parametrize("flags, first_root", [
    (["-I"], "30.00%  [30]       heavy+0x0 @"),
    (["-A"], "30.00%  [30]       0x10200 @"),
    (["-i", 11], "100.0%  [20]       walk @"),
    (["-c", "1"], "50.00%  [20]       copy @"),
    (["-c", "1", "-c", " * "], "50.00%  [50]       heavy @"),
    (["-c", "0 1"], "50.00%  [50]       heavy @"),
])
def test_flags_choose_the_samples_and_their_names(flags, first_root):
    assert pmcstat("-R", known_log(), "-G-", *flags).stdout.splitlines()[2].startswith(first_root)


def test_statistics_follow_a_conversion_with_zeroes_only_when_verbose(tmp_path):
    log = Log().add("main", 5).add(["main", 0x999], 2).add("?main leaf", 3).write(tmp_path / "log")
    expected = {"#exec handling errors": 1, "#samples/total": 10, "#samples/unknown-object": 2,
                "#callchain/dubious-frames": 3}
    for output in ("-G", "-F", "-m", "-a"):
        assert statistics(pmcstat("-R", log, output, "/dev/null").stdout) == expected
    assert statistics(pmcstat("-v", "-R", log, "-G/dev/null").stdout) == {
        "#exec/elf": 0, "#exec/unknown": 0, "#samples/unclaimed": 0, "#samples/unknown-function": 0,
        **expected}
    assert pmcstat("-q", "-R", log, "-G/dev/null").stdout == ""


def test_sampled_addresses_span_segments_and_admit_what_is_unknown(tmp_path):
    log = Log().add("main leaf+4", 2).end_segment().add(["main", 0x999]).write(tmp_path / "log")
    text = pmcstat("-R", log, "-m-").stdout
    assert text.startswith("0x10104 leaf 0x10100 0x10200\n" * 2 + "0x999 <unknown> 0x999 0x999\n")
    assert statistics(text)["#samples/total"] == 3
    assert pmcstat("-q", "-R", log, "-a-").stdout == (
        "0x10104 leaf ??:0\n0x10000 main ??:0\n--\n" * 2 +
        "0x999 <unknown> ??:0\n0x10000 main ??:0\n--\n")


def test_sampled_addresses_agree_with_the_symbol_table():
    start, size = re.search(r"(\w+) (\w+) t heavy", run("nm", "-S",
                            workload("shares.c")).stdout).groups()
    start, end = int(start, 16), int(start, 16) + int(size, 16)
    rows = [line.split(" ")
            for line in pmcstat("-q", "-R", shares_log(), "-m-").stdout.splitlines()]
    heavy = [[int(row[i], 16) for i in (0, 2, 3)] for row in rows if row[1] == "heavy"]
    assert len(rows) == info(shares_log())["samples"] and len(heavy) > len(rows) / 2
    assert all(start <= pc < end and bounds == [start, end] for pc, *bounds in heavy)


def test_a_root_gives_the_names_and_lines_of_a_stripped_program(tmp_path):
    program = tmp_path / "shares"
    run("strip", workload("shares.c"), "-o", program)
    log = record(tmp_path / "log", program, 100)
    copy = tmp_path / "root" / program.relative_to("/")
    copy.parent.mkdir(parents=True)
    shutil.copy(workload("shares.c"), copy)
    assert " heavy " not in pmcstat("-R", log, "-a-").stdout
    text = pmcstat("-R", log, "-r", tmp_path / "root", "-a-").stdout
    assert re.search(r"^0x\w+ heavy \S*shares.c:11\n0x\w+ outer \S*shares.c:26\n0x\w+ main ", text,
                     re.M)
    assert text.count("--\n") == info(log)["samples"]
    assert statistics(text)["#exec/elf"] == 1, "the host's C library and loader are not used"


@needs("gprof", "callgrind_annotate")
def test_gprof_and_callgrind_annotate_show_the_known_shares(tmp_path):
    pmcstat("-R", shares_log(), "-g", "-D", tmp_path / "gmon", "-M", tmp_path / "map", "-F",
            tmp_path / "tree")
    rows = gprof_flat(workload("shares.c"), tmp_path / "gmon" / "cpu-clock" / "shares.gmon")
    assert_shares_of_workload({name: percent for name, (percent, _) in rows.items()})
    assert_shares_of_workload(callgrind_shares(tmp_path / "tree"))
    assert callgrind_shares(tmp_path / "tree", inclusive=True)["outer"] == pytest.approx(90, abs=6)
    lines = (tmp_path / "tree").read_text().splitlines()
    assert {"version: 1", "positions: instr line", "events: cpu-clock",
            f"summary: {info(shares_log())['samples']}"} <= set(lines)
    assert f' "{workload("shares.c")}" => "shares.gmon" cpu-clock/' in (tmp_path /
                                                                        "map").read_text()


def test_the_map_tells_clashing_files_apart(tmp_path):
    log = Log(events=("cycles", "faults")).add("a/lib!f", 3).add("b/lib!f", 2)
    log.add("a/lib!f", event=1)
    assert pmcstat("-q", "-R", log.write(tmp_path / "log"), "-g", "-M-", cwd=tmp_path).stdout == (
        'MAP:\n "/nonexistent/a/lib" => "lib.gmon" cycles/3 faults/1\n'
        ' "/nonexistent/b/lib" => "lib~001.gmon" cycles/2\n')
    assert {str(path.relative_to(tmp_path)) for path in tmp_path.rglob("*.gmon")} == {
        "cycles/lib.gmon", "cycles/lib~001.gmon", "faults/lib.gmon"}


def test_a_log_alone_is_printed_as_text(tmp_path):
    log = Log().add("main leaf+4", cpu=1).lose(lost=7).write(tmp_path / "log")
    assert pmcstat("-R-", input=log.read_bytes(), text=False).stdout.decode() == """\
initlog   0x1 "x86_64" "host" "demo"
allocate  0x0 "cpu-clock" 0
object    "/nonexistent/demo" -
callchain 10 0x0 1 2 u
...       0x10104 leaf @ demo
...       0x10000 main @ demo
drop      7
closelog
"""


@pytest.mark.parametrize("flags", [[], ["-G-"], ["-F-"], ["-a-"], ["-m-"], ["-g", "-M-"], ["-T"]])
def test_hostile_names_stay_text(tmp_path, flags):
    text = pmcstat("-R", hostile_log(), *flags, cwd=tmp_path).stdout
    assert_printable(text)
    assert HOSTILE_AS_TEXT[5] in text


def test_top_without_a_terminal_prints_its_layout_and_then_statistics():
    text = pmcstat("-R", known_log(), "-T", "-f", "threshold=15").stdout
    assert "%SAMP IMAGE      FUNCTION             CALLERS\n" in text
    assert " 50.0 demo       heavy                outer\n" in text and "light" not in text
    assert statistics(text)["#samples/total"] == 103


@needs("tmux")
def test_top_stays_on_a_finished_file_and_prints_statistics_on_leaving():
    with terminal(PMCSTAT, "-R", known_log(), "-T", "-w", 0.1) as window:
        window.sees(r"^PMC: \[cpu-clock\] Samples: 100 ")
        window.press("p")
        window.sees(r"^PMC: \[page-faults\] Samples: 3 ")
        window.press("q")
        assert window.status() == 0
        window.sees(r"^ #samples/total +103$")


def test_a_kernel_folder_lies_under_the_root(tmp_path):
    (tmp_path / "boot").mkdir()
    pmcstat("-R", known_log(), "-r", tmp_path, "-k", "/boot", "-G-")
    assert f"{tmp_path}/usr" in pmcstat("-R", known_log(), "-r",
                                        tmp_path, "-k", "/usr", "-G-", status=1).stderr


@pytest.mark.parametrize("flag", ["-o", "-G", "-F", "-m", "-a"])
def test_a_recording_is_never_overwritten(tmp_path, flag):
    log = shutil.copy(known_log(), tmp_path / "log")
    assert "is a recording" in pmcstat("-R", log, flag, log, status=1).stderr
    assert log.read_bytes() == known_log().read_bytes()


@pytest.mark.parametrize("flag", ["-o", "-G", "-F", "-m", "-a"])
def test_a_failed_write_is_an_error(flag):
    assert "cannot write" in pmcstat("-R", known_log(), flag, "/dev/full", status=1).stderr


@pytest.mark.parametrize("flags, words", [
    ("", "name an event"),
    ("-x", "unknown flag -x"),
    ("--verbose", "unknown flag '--verbose'"),
    ("-P", "-P needs an argument"),
    ("-R a -O b", "-R cannot be used with -O"),
    ("-R a -R b", "only once"),
    ("-R a true", "with a command"),
    ("-R a -P cycles", "-R cannot be used with -P"),
    ("-R a -l 1", "-R cannot be used with -l"),
    ("-R a -m b -G c", "-m cannot be used with -G"),
    ("-R a -G b -F b", "both write to 'b'"),
    ("-R a -D b", "-D needs -g"),
    ("-R a -T -A -I", "-A cannot be used with -I"),
    ("-R a -T -f colour=1", "threshold"),
    ("-R a -G b -z 0", "-z"),
    ("-R a -c x", "-c"),
    ("-P cpu-clock -O a", "needs a command or -t"),
    ("-P cpu-clock -O a -T true", "-O cannot be used with -T"),
    ("-P cpu-clock -O - -o - true", "both write"),
    ("-P cpu-clock -m a true", "-m needs -R"),
    ("-P cpu-clock -p cpu-clock true", "needs -O"),
    ("-C -P cpu-clock true", "-C needs -p or -s"),
    ("-n 0 -P cpu-clock true", "-n"),
    ("-n 5 -p cpu-clock true", "-n needs -P or -S"),
    ("-c 0 -p cpu-clock true", "-c needs -S, -s or -R"),
    ("-w 0 -p cpu-clock true", "above 0"),
    ("-p cpu-clock -G a true", "-G needs -P, -S or -R"),
    ("-p cpu-clock,cycles true", "a flag of its own"),
    ("-p cpu-clock -t (", "no regular expression"),
    ("-L -T", "-T cannot be used with -L"),
])
def test_wrong_usage_is_refused_before_anything_is_written(tmp_path, flags, words):
    assert words in pmcstat(*flags.split(), status=2, cwd=tmp_path).stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("flags, words", [
    ("-g -e", "-e is not needed"),
    ("-z 3", "-z has no effect without -G"),
    ("-G- -w 1", "-w has no effect"),
    ("-G- -f threshold=1", "-f has no effect without -T"),
    ("-F- -A", "-A has no effect"),
    ("-M map", "-M has no effect without -g"),
    ("-U", "-U has no effect"),
])
def test_a_flag_without_effect_says_so(tmp_path, flags, words):
    assert words in pmcstat("-R", known_log(), *flags.split(), cwd=tmp_path).stderr


def test_events_are_listed_and_described_under_both_names():
    assert {"\tcpu-clock", "\tinstructions",
            "\tdc-misses"} <= set(pmcstat("-L").stdout.splitlines())
    described = pmcstat("-u", "-p", "Branch-Mispredicts").stdout
    assert "branch-mispredicts:\tthe same as branch-misses\n" in described
    assert "no event" in pmcstat("-u", "nonesuch", status=1).stderr


def test_help_and_the_manual_have_every_flag_of_freebsd():
    letters = set("ACDEFGILMNOPRSTUWacdefgiklmnopqrstuvwz") | {"h"}
    assert set(re.findall(r"^  -(\w) ", pmcstat("--help").stdout, re.M)) == letters
    assert set(re.findall(r"^\.It Fl (\w)\b", (ROOT / "man" / "pmcstat.1").read_text(),
                          re.M)) == letters
