"""Logs that the tests of export and of pmcstat share."""

import functools

from harness import scratch
from synthetic import Log

MS = 1000000
HOSTILE = [
    "</script><img src=x onerror=\"document.title='broken'\">",
    "<!--<script>",
    "line\nfn=(1) forged\r\n0x1 1 999999",
    "\x1b[2J\x1b]0;title\x07",
    "semi;colon \"quoted\" back\\slash '); DROP TABLE profiles; --",
    "bad\udcff\udcc0byte",
    "(1)",
    "na\u00efve\u202e",
]
HOSTILE_AS_TEXT = [
    HOSTILE[0], HOSTILE[1], r"line\x0afn=(1) forged\x0d\x0a0x1 1 999999",
    r"\x1b[2J\x1b]0;title\x07", HOSTILE[4], r"bad\xff\xc0byte", "(1)", "na\u00efve\\xe2\\x80\\xae",
]
# By function: the percentages of self and total in known_log.
KNOWN_SHARES = {"heavy": (50, 50), "copy": (20, 20), "walk": (20, 20), "visit": (0, 20),
                "light": (10, 10), "outer": (0, 70), "main": (0, 90)}


@functools.cache
def known_log():
    """100 samples of 1 ms, with recursion, a library, two threads and a cut stack."""
    worker = (10, 11, "worker", "demo")
    log = Log(events=("cpu-clock", "page-faults"))
    log.add("main outer+4 heavy", 30, MS, seconds=1)
    log.add("main outer+4 heavy+8", 20, MS, seconds=2)
    log.add("main outer+8 libc.so.6!copy", 20, MS, seconds=3, cpu=1)
    log.add("main+4 walk visit walk visit walk+4", 20, MS, seconds=12, thread=worker, cpu=1)
    log.add("light", 10, MS, seconds=25, end="cut")
    log.add("main outer+8 libc.so.6!copy", 3, 7, event="page-faults", seconds=3)
    return log.write(scratch() / "known.pmc")


@functools.cache
def hostile_log():
    """A sample for each hostile name, which is that of its function, object and thread too."""
    log = Log(events=(HOSTILE[2] + " clock",), host=HOSTILE[4], command=HOSTILE[0])
    for number, name in enumerate(HOSTILE):
        log.add(["main", (name, name)], period=MS, thread=(number + 1, number + 1, name, name))
    return log.write(scratch() / "hostile.pmc")


@functools.cache
def waiting_log():
    """A second of a server: it runs 200 ms, waits 600 ms in two pieces, and is queued 200 ms."""
    server, helper = (10, 10, "server", "server", "server --port 1"), (10, 11, "helper", "server")
    log = Log(events=("cpu-clock", "off-cpu", "run-queue"))
    for tick in range(1, 201):
        log.add("main work", 1, MS, seconds=tick / 1000, thread=server)
    log.add("main help", 1, MS, seconds=0.1, thread=helper)
    for start, length in ((0.2, 500), (0.7, 100)):
        log.add("main lock_row libc.so.6!read", 1, length * MS, "off-cpu", server, seconds=start)
    log.add("main preempted", 1, 200 * MS, "run-queue", server, seconds=0.8)
    return log.write(scratch() / "waiting.pmc")


@functools.cache
def guessed_log():
    """Only `proved` and `leaf` are known to be on the stack: `main` was reached through a guess."""
    log = Log().add("main ?stale proved leaf", 10, MS, end="guessed")
    return log.write(scratch() / "guessed.pmc")


def assert_printable(text):
    assert not [letter for letter in text if letter not in "\n\t" and not letter.isprintable()]
