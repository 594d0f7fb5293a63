"""pmcprof top beside `perf top -g` on the same process, and how soon it answers."""

import contextlib
import os
import pty
import re
import select
import subprocess
import termios
import time
from pathlib import Path
from typing import Iterator, Optional, Sequence

from benchlib import BUILD, PMCPROF, Row, measure, python

WATCH_S = 15
SAMPLING = ["-e", "cpu-clock", "-F", "2000"]


class Screen:
    """The far side of a program's terminal."""

    def __init__(self, descriptor: int, pid: int) -> None:
        self.descriptor = descriptor
        self.pid = pid

    def read(self, seconds: float, until: bytes = b"") -> float:
        """Takes output for this long, or until it matches; returns the time that took."""
        start, seen = time.perf_counter(), b""
        while not (until and re.search(until, seen)):
            left = start + seconds - time.perf_counter()
            if left <= 0 and until:
                raise SystemExit(f"top never showed {until!r}")
            if left <= 0:
                break
            if select.select([self.descriptor], [], [], left)[0]:
                seen += os.read(self.descriptor, 65536)
        return time.perf_counter() - start

    def slowest_answer_ms(self, presses: int) -> float:
        answers = []
        for press in range(presses):
            os.write(self.descriptor, b"?")
            answers.append(self.read(30, rb"flame" if press % 2 else rb"KEYS"))
            self.read(0.05)
        return max(answers) * 1000

    def cost(self) -> tuple[float, float]:
        """CPU seconds and peak MiB so far, with the children's."""
        children = Path(f"/proc/{self.pid}/task/{self.pid}/children").read_text().split()
        pids = [self.pid, *map(int, children)]
        peaks = [line.split()[1] for pid in pids
                 for line in Path(f"/proc/{pid}/status").read_text().splitlines()
                 if line.startswith("VmHWM:")]
        return (sum(time.clock_gettime((~pid << 3) | 2) for pid in pids),
                sum(map(int, peaks)) / 1024)


@contextlib.contextmanager
def started(command: Sequence[str], terminal: Optional[int] = None) -> Iterator[int]:
    environment = {**os.environ, "TERM": "xterm-256color", "LC_ALL": "C.UTF-8",
                   "DEBUGINFOD_URLS": ""}
    with subprocess.Popen(command, env=environment, stdin=terminal, stdout=terminal,
                          stderr=terminal) as process:
        try:
            yield process.pid
        finally:
            process.kill()


@contextlib.contextmanager
def on_terminal(command: Sequence[str]) -> Iterator[Screen]:
    near, far = pty.openpty()
    termios.tcsetwinsize(far, (40, 120))
    try:
        with started(command, terminal=far) as pid:
            yield Screen(near, pid)
    finally:
        os.close(near)
        os.close(far)


def large_log(path: Path, *arguments: int) -> Path:
    with open(path, "wb") as log:
        subprocess.run([BUILD / "tests" / "profile" / "large_log", *map(str, arguments)],
                       stdout=log, check=True)
    return path


def rows_of_memory(folder: Path) -> Iterator[Row]:
    """200,000 stacks that share nearly no frames, and as many that share nearly all."""
    for shape, nodes in (((400_000, 200_000, 45), 8_600_201), ((1_000_000, 200_000), 200_000)):
        log = large_log(folder / "stacks.pmc", *shape)
        yield Row(f"top: memory of 200,000 stacks with {nodes:,} nodes",
                  measure([PMCPROF, "top", log, "--speed", "max"]).peak_mib, unit="MiB",
                  at_most=round(32 + 16 * nodes / 2**20, 1))


def rows(folder: Path) -> Iterator[Row]:
    with started(python(600)) as pid:
        target = [*SAMPLING, "-p", str(pid)]
        with on_terminal(["perf", "top", "-g", *target]) as screen:
            screen.read(WATCH_S - screen.read(WATCH_S, rb"_PyEval"))
            peer_cpu_s, peer_mib = screen.cost()
        with on_terminal([PMCPROF, "top", *target]) as screen:
            first_s = screen.read(WATCH_S, rb"ast\.py")
            screen.read(WATCH_S - first_s)
            cpu_s, mib = screen.cost()
        yield Row("top: CPU, its recorder's included, beside perf top -g", cpu_s, peer_cpu_s, "s",
                  at_most=0.5)
        yield Row("top: memory, its recorder's and the rings included", mib, peer_mib, "MiB",
                  at_most=0.5)
        yield Row("top: time to the first rows", first_s, unit="s", at_most=1)

        with on_terminal([PMCPROF, "top", "-e", "cpu-clock", "-F", "20000", "-p",
                          str(pid)]) as screen:
            screen.read(30, rb"quit")
            yield Row("top: slowest key while debug files load, at 20 kHz",
                      screen.slowest_answer_ms(60), unit="ms", at_most=100)

    yield from rows_of_memory(folder)
    log = large_log(folder / "large.pmc", 10_000_000, 100_000)
    with on_terminal([PMCPROF, "top", str(log), "--speed", "max"]) as screen:
        screen.read(30, rb"quit")
        yield Row("top: slowest key while ten million samples pour in",
                  screen.slowest_answer_ms(100), unit="ms", at_most=100)
