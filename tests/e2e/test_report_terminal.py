"""The pager, and names that are shortened to fit a terminal."""

import concurrent.futures
import contextlib
import fcntl
import os
import struct
import termios

import pytest

from harness import pmcprof
from synthetic import Log

TEMPLATE = ("std::_Hashtable<int, std::pair<int const, std::vector<long, std::allocator<long>>>, "
            "std::allocator<std::pair<int const, long>>>::_M_rehash")


def on_terminal(*arguments, pager="", columns=80, status=0):
    """What a terminal of 24 rows gets from stdout and stderr."""
    def read_all(screen):
        text = b""
        with contextlib.suppress(OSError):
            while chunk := os.read(screen, 65536):
                text += chunk
        return text.decode().replace("\r\n", "\n")

    screen, terminal = os.openpty()
    fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", 24, columns, 0, 0))
    environment = {name: value for name, value in os.environ.items() if "PAGER" not in name}
    with open(screen, "rb"), concurrent.futures.ThreadPoolExecutor() as pool:
        text = pool.submit(read_all, screen)
        with open(terminal, "wb"):
            pmcprof(*arguments, stdout=terminal, stderr=terminal, status=status,
                    env={**environment, "PAGER": pager})
        return text.result()


def many_rows(path, count):
    log = Log().lose(lost=3)
    for rank in range(count):
        log.add(f"row{rank}", period=count - rank)
    return log.write(path)


@pytest.mark.parametrize("command", ["report", "diff"])
def test_long_output_goes_through_the_pager_with_its_warnings_on_top(tmp_path, command):
    sources = [many_rows(tmp_path / "log", 30)] * (2 if command == "diff" else 1)
    lines = on_terminal(command, *sources, pager="sed 's/^/paged /'").splitlines()
    assert all(line.startswith("paged ") for line in lines)
    assert "lost 3 samples" in lines[0] and sum(" row" in line for line in lines) == 30


def test_pager_is_not_run_for_short_output_or_a_pipe_or_when_refused(tmp_path):
    long, short = many_rows(tmp_path / "long", 30), many_rows(tmp_path / "short", 5)
    assert "row4" in on_terminal("report", short, pager="true")
    assert "row29" in on_terminal("report", long, "--no-pager", pager="true")
    assert "row29" in on_terminal("report", long, pager="")
    assert "row29" in pmcprof("report", long, env={**os.environ, "PAGER": "true"}).stdout


def test_leaving_the_pager_early_is_no_failure(tmp_path):
    assert len(on_terminal("report", many_rows(tmp_path / "log", 5000),
                           pager="head -n 3").splitlines()) == 3


@pytest.mark.parametrize("name, shown", [
    (TEMPLATE, "std::_Hashtable<...>::_M_rehash"),
    ("std::vector<Point<float, Traits<3, long long>>>::at", "std::vector<Point<...>>::at"),
    ("company::product::storage::engine::Table::scan", "...storage::engine::Table::scan"),
    ("Matrix<double, Rows<128>, Columns<128>>::operator<<", "Matrix<...>::operator<<"),
    ("a_very_long_name_" + "x" * 80 + "_that_ends_here", "a_very_long...xxxxxxxx_that_ends_here"),
])
def test_long_name_is_shortened_where_it_says_least(tmp_path, name, shown):
    log = Log().add([name]).write(tmp_path / "log")
    assert on_terminal("report", log, columns=83).splitlines()[-1].endswith(f"  {shown}")
    assert pmcprof("report", log).stdout.endswith(f"  {name}\n")


@pytest.mark.parametrize("flags", [
    "report", "report --format callgraph", "report --callers", "report --by time", "diff",
    "report --function *rehash", "report --waits", "report --by process", "report --by address"])
def test_no_row_is_wider_than_the_terminal(tmp_path, flags):
    log = Log(events=("cpu-clock", "off-cpu"), started=1e9)
    thread = (10, 10, "demo", "demo", "/usr/bin/demo " + "-Wlong-flag " * 20 + "/src/wanted.cc")
    for name in ("f" * 3000, "é" * 200, "\x01" * 100, "<" * 200, "a::" * 200):
        for event in (0, 1):
            log.add([("lib" + "long" * 30 + ".so", name), TEMPLATE], event=event, thread=thread)
    command, *rest = flags.split()
    sources = [log.write(tmp_path / "log")] * (2 if command == "diff" else 1)
    rows = on_terminal(command, *sources, *rest).split("\n\n", 1)[1].splitlines()
    assert len(rows) > 1 and max(map(len, rows)) <= 80
    assert "process" not in rest or rows[-1].endswith("(demo wanted.cc)")
