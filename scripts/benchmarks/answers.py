"""On which line of its output pmcprof gives the answer, on Debian's redis: see pmcprof-guide(7)."""

import contextlib
import os
import subprocess
import time
from pathlib import Path
from typing import Iterator

from benchlib import PMCPROF, ROOT, Row

SCREEN_LINES = 24
PACKAGES = ("redis-server", "redis-tools", "libjemalloc2", "liblzf1")


class Redis:
    def __init__(self, folder: Path) -> None:
        arch = subprocess.check_output(["dpkg", "--print-architecture"], text=True).strip()
        subprocess.run([ROOT / "scripts" / "fetch-packages", arch, *PACKAGES], check=True)
        self.root = ROOT / f"build-{arch}-packages" / "root" / "usr"
        self.socket = str(folder / "redis.socket")
        libraries = ":".join(map(str, self.root.glob("lib/*-linux-gnu")))
        self.environment = {**os.environ, "LD_LIBRARY_PATH": libraries}

    @contextlib.contextmanager
    def running(self, program: str, *arguments: str) -> Iterator["subprocess.Popen[bytes]"]:
        with subprocess.Popen([self.root / "bin" / program, *arguments], env=self.environment,
                              stdout=subprocess.DEVNULL) as process:
            try:
                yield process
            finally:
                process.terminate()

    def ask(self, *words: str) -> str:
        return subprocess.run([self.root / "bin" / "redis-cli", "-s", self.socket, *words],
                              env=self.environment, capture_output=True, text=True).stdout

    def wait_for(self, answer: str, *words: str) -> None:
        deadline = time.monotonic() + 30
        while answer not in self.ask(*words):
            assert time.monotonic() < deadline, f"redis never said {answer}"
            time.sleep(0.1)


def record(pid: int, seconds: int, log: Path, *flags: str) -> "subprocess.Popen[bytes]":
    return subprocess.Popen([PMCPROF, "record", "-p", str(pid), "-d", str(seconds), "-o", log,
                             *flags], stderr=subprocess.DEVNULL)


def line_of(question: str, answer: str, *arguments: object) -> Row:
    lines = subprocess.check_output([PMCPROF, *map(str, arguments)], text=True,
                                    stderr=subprocess.DEVNULL).splitlines()
    found = [number for number, line in enumerate(lines, 1) if answer in line]
    return Row(f"{question}: line of {answer}", found[0] if found else float("inf"),
               at_most=SCREEN_LINES)


def rows(folder: Path) -> Iterator[Row]:
    redis = Redis(folder)
    before, after, minute = folder / "before.pmc", folder / "after.pmc", folder / "minute.pmc"
    load = ("redis-benchmark", "-s", redis.socket, "-n", "2000000000", "-r", "500000", "-q")
    with redis.running("redis-server", "--port", "0", "--unixsocket", redis.socket, "--save", "",
                       "--dir", str(folder), "--enable-debug-command", "yes") as server:
        redis.wait_for("PONG", "ping")
        redis.ask("debug", "populate", "500000")
        with redis.running(*load, "-t", "set"):
            record(server.pid, 10, before).wait()
            redis.ask("config", "set", "appendonly", "yes")
            redis.wait_for("aof_rewrite_in_progress:0", "info", "persistence")
            record(server.pid, 10, after).wait()
        redis.ask("config", "set", "appendonly", "no")
        with redis.running(*load, "-t", "get"), record(server.pid, 60, minute, "--off-cpu"):
            time.sleep(20)
            redis.ask("keys", "no such key*")
            time.sleep(20)
            redis.ask("debug", "sleep", "0.1")
    for function in ("feedAppendOnlyFile", "flushAppendOnlyFile"):
        yield line_of("diff for appendonly", function, "diff", before, after)
    yield line_of("one KEYS in a minute, --by time", "keysCommand",
                  "report", minute, "--by", "time")
    yield line_of("a sleep of 100 ms in a minute, --waits", "debugCommand",
                  "report", minute, "--waits")
