"""What the end-to-end tests share: the programs under test, workloads, and readers of output."""

import atexit
import collections
import contextlib
import functools
import json
import math
import os
import re
import shutil
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("PMCPROF_BUILD", ROOT / "build")).resolve()
PMCPROF = BUILD / "pmcprof"
PMCSTAT = BUILD / "pmcstat"
WORKLOADS = ROOT / "tests" / "workloads"
SHARED = ROOT.parent / "shared"
IS_SANITIZED = PMCPROF.exists() and bool(re.search(b"__[at]san_init", PMCPROF.read_bytes()))
LINUX = tuple(map(int, re.findall(r"\d+", os.uname().release)[:2]))
CPUS = sorted(os.sched_getaffinity(0))
WORKER = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw"))
# All rings of one user share kernel.perf_event_mlock_kb, so each of pytest's workers has its own.
AS_NOBODY = ["setpriv", f"--reuid={65533 - WORKER}", "--regid=65534", "--clear-groups"]

# A privileged recorder may sample whole CPUs to catch short threads. Tests do so in guests only.
os.environ["PMCPROF_PER_THREAD"] = "1"

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
not_sanitized = pytest.mark.skipif(IS_SANITIZED, reason="runs with the plain build only")
shares_a_cpu = pytest.mark.usefixtures("one_cpu")


def needs(*programs):
    missing = [name for name in programs if not shutil.which(name)]
    return pytest.mark.skipif(bool(missing), reason=f"needs {', '.join(missing)}")


def run(*command, status=0, **options):
    """Runs a command to its end and checks its status, unless that is None."""
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "timeout": 120, **options}
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    if options.setdefault("text", True):
        options.setdefault("errors", "backslashreplace")
    result = subprocess.run([str(word) for word in command], **options)
    assert status in (None, result.returncode), f"status {result.returncode}: {result.stderr}"
    return result


def pmcprof(*arguments, **options):
    return run(PMCPROF, *arguments, **options)


@contextlib.contextmanager
def running(*command, **options):
    """A process that is killed, if need be, on leaving the block."""
    options.setdefault("stdin", subprocess.DEVNULL)
    with subprocess.Popen([str(word) for word in command], **options) as process:
        try:
            yield process
        finally:
            process.kill()


def wait_until(condition, what, seconds=30):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"waited in vain for {what}"
        time.sleep(0.02)
    return result


def free_port():
    """A loopback port that the kernel gives to nobody else until the tests end.

    It stays bound but does not listen, so a server that sets SO_REUSEADDR can take it, and until
    then a connection is refused.
    """
    holder = socket.socket()
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    holder.bind(("127.0.0.1", 0))
    atexit.register(holder.close)
    return holder.getsockname()[1]


def share_tolerance(percent, samples):
    """Points by which a share may be off: five standard errors, or one run in a million."""
    return 5 * math.sqrt(percent * (100 - percent) / samples)


class Steal:
    """The time that a hypervisor has taken from this machine's CPUs since this was made.

    A clock event counts that time, but gives no samples for it, so it rightly lowers the coverage.
    """

    def __init__(self):
        self.start_ms = self.total_ms()

    @staticmethod
    def total_ms():
        return 1000 * int(Path("/proc/stat").read_text().split()[8]) / os.sysconf("SC_CLK_TCK")

    def ms(self):
        return self.total_ms() - self.start_ms

    def spared(self, work_ms):
        """The least part of the time of this much work that was not stolen."""
        return work_ms / (work_ms + self.ms())

    def points(self, work_ms):
        """How far a share of the time of this much work may have moved."""
        return 100 * (1 - self.spared(work_ms))


@contextlib.contextmanager
def on_one_cpu():
    """What is started inside shares one CPU, which is another for each of pytest's workers.

    A hypervisor may stall one CPU for longer than a ring lasts. If the recorder is on that one and
    its workload runs on, samples are rightly lost. On one CPU they stall together. Tests of races
    between the two must not use this.
    """
    before = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {CPUS[WORKER % len(CPUS)]})
    try:
        yield
    finally:
        os.sched_setaffinity(0, before)


@functools.cache
def scratch():
    """A folder for the whole run, which every user can read."""
    folder = Path(tempfile.mkdtemp(prefix="pmcprof-tests-"))
    folder.chmod(0o755)
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder


@functools.cache
def workload(source, *flags, compiler="gcc"):
    """Compiles tests/workloads/SOURCE, without frame pointers unless flags say otherwise."""
    folder = Path(tempfile.mkdtemp(dir=scratch()))
    folder.chmod(0o755)
    program = folder / Path(source).stem
    run(compiler, "-O2", "-g", "-D_GNU_SOURCE", "-fomit-frame-pointer", "-pthread",
        WORKLOADS / source, *flags, "-o", program)
    return program


def record(log, *command, flags=(), **options):
    """Samples a command with cpu-clock at 2 kHz, and returns the log's path."""
    pmcprof("record", "-e", "cpu-clock", "-F", 2000, *flags, "-o", log, "--", *command, **options)
    return log


@functools.cache
@on_one_cpu()
def shares_log():
    """A recording of workloads/shares.c that tests may read but not change."""
    return record(scratch() / "shares.pmc", workload("shares.c"), 1000)


def info(log):
    return json.loads(pmcprof("info", log, "--json").stdout)


def flat_rows(*arguments):
    return json.loads(pmcprof("report", *arguments, "--json").stdout)["rows"]


def flat(*arguments):
    """The rows of `report --json` by name; of rows that share a name, the heaviest."""
    return {row["name"]: row for row in reversed(flat_rows(*arguments))}


def parse_folded(text):
    stacks = collections.Counter()
    for line in text.splitlines():
        frames, weight = line.rsplit(" ", 1)
        stacks[tuple(frames.split(";"))] += int(weight)
    return stacks


def folded(*arguments):
    """Samples by (thread, root, ..., leaf)."""
    return parse_folded(
        pmcprof("report", *arguments, "--format", "folded", "--weight", "samples").stdout)


@contextlib.contextmanager
def recording(log, *arguments):
    """A running recorder whose log has its first samples."""
    def has_samples():
        result = pmcprof("info", log, "--json", status=None)
        return result.returncode == 0 and json.loads(result.stdout)["samples"]

    with running(PMCPROF, "record", "-e", "cpu-clock", "-F", 2000, "-o", log,
                 *arguments) as recorder:
        wait_until(has_samples, "the first samples")
        yield recorder
