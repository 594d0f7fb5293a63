"""What the benchmarks share: workloads, measuring a command, and the table of ratios."""

import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Callable, Iterable, Optional, Sequence

ROOT = Path(__file__).resolve().parents[1]
BUILD = Path(os.environ.get("PMCPROF_BUILD", ROOT / "build")).resolve()
PMCPROF = str(BUILD / "pmcprof")
AS_NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
RUNS = 3

# A benchmark samples only what it starts, like the peers that it is compared with.
os.environ["PMCPROF_PER_THREAD"] = "1"


@dataclass
class Cost:
    wall_s: float
    cpu_s: float  # with the children that it waited for
    own_cpu_s: float  # without them
    peak_mib: float


def measure(command: Sequence[object], stdout: Optional[Path] = None) -> Cost:
    """Runs a command once. It must succeed."""
    with tempfile.TemporaryFile() as errors, open(stdout or os.devnull, "wb") as output:
        start = time.perf_counter()
        process = subprocess.Popen([str(word) for word in command], stdin=subprocess.DEVNULL,
                                   stdout=output, stderr=errors)
        # Until it is reaped, a process's clock still tells the time of all of its threads.
        clock = (~process.pid << 3) | 2
        os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
        wall_s = time.perf_counter() - start
        own_cpu_s = time.clock_gettime(clock)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode != 0:
            errors.seek(0)
            sys.exit(f"{command} failed:\n{errors.read().decode(errors='replace')}")
    return Cost(wall_s, usage.ru_utime + usage.ru_stime, own_cpu_s, usage.ru_maxrss / 1024)


def typical(attempt: Callable[[], Cost], runs: int = RUNS) -> Cost:
    """The median of each figure over several runs."""
    costs = [attempt() for _ in range(runs)]
    return Cost(*(statistics.median(values)
                  for values in zip(*(vars(cost).values() for cost in costs))))


def cpu_side_by_side(commands: Sequence[Sequence[object]]) -> list[float]:
    """The CPU time of each. They share one CPU, so changes in its speed reach them all alike."""
    pinned = ["taskset", "-c", max(os.sched_getaffinity(0))]
    with ThreadPoolExecutor(len(commands)) as pool:
        return list(pool.map(lambda command: measure([*pinned, *command]).cpu_s, commands))


def resident_mib(pid: int) -> float:
    """All that a process has in memory, but for the kernel's rings."""
    smaps = Path(f"/proc/{pid}/smaps").read_text()
    regions = re.findall(r"^[0-9a-f]+-[0-9a-f]+ (.*?)$.*?^Rss: +(\d+)", smaps, re.M | re.S)
    return sum(int(size) for name, size in regions if "[perf_event]" not in name) / 1024


def info(log: Path) -> Any:
    return json.loads(subprocess.check_output([PMCPROF, "info", str(log), "--json"]))


def perf_samples(data: Path) -> int:
    return subprocess.check_output(["perf", "script", "-G", "-F", "tid", "-i", data],
                                   stderr=subprocess.DEVNULL).count(b"\n")


def build_workload(folder: Path, source: str, *flags: str) -> str:
    """Compiles a file of tests/workloads, and returns the program's path."""
    program = str(folder / Path(source).stem)
    subprocess.run(["gcc", "-O2", "-D_GNU_SOURCE", "-pthread", *flags, "-o", program,
                    ROOT / "tests" / "workloads" / source], check=True)
    return program


def compiler(rounds: int = 1) -> list[str]:
    """gcc, which has no frame pointers, compiling some 40 small files of ours: 4 s a round."""
    sources = [str(path) for layer in ("base", "log", "unwind", "space")
               for path in sorted((ROOT / "lib" / layer).glob("*.c")) if path.stat().st_size < 6000]
    script = 'n=$1; shift; while [ $((n -= 1)) -ge 0 ]; do for f; do ' \
        'gcc -O2 -g -D_GNU_SOURCE -I"$0" -S "$f" -o /dev/null || exit; done; done'
    return ["sh", "-c", script, str(ROOT / "lib"), str(rounds), *sources]


def python(seconds: float = 4) -> list[str]:
    """Python parsing, compiling and printing a module of its own library."""
    script = ("import argparse, ast, inspect, sys, time\n"
              "source = inspect.getsource(argparse)\n"
              "while time.process_time() < float(sys.argv[1]):\n"
              "    compile(ast.unparse(ast.parse(source)), 'argparse', 'exec')\n")
    return ["/usr/bin/python3", "-c", script, str(seconds)]


def threaded(seconds: float = 4) -> list[str]:
    """xz compressing programs on two threads, for this much CPU time in all."""
    script = 'while cat /usr/bin/python3; do :; done | timeout "$0" xz -T2 -3 >/dev/null; true'
    return ["sh", "-c", script, str(seconds / 2)]


@dataclass
class Row:
    """One figure. With a peer, the bound is on ours / peer; without, on ours."""
    measure: str
    ours: float
    peer: Optional[float] = None
    unit: str = ""
    at_most: Optional[float] = None
    at_least: Optional[float] = None


def show_ratio(ratio: float) -> str:
    return f"1/{1 / ratio:.1f}" if 0 < ratio < 0.9 else f"{ratio:.2f}"


def show_number(number: float) -> str:
    return f"{number:g}"


def print_rows(rows: Iterable[Row]) -> int:
    """Prints each row as it comes, and returns how many missed their target."""
    missed = 0
    for row in rows:
        value = row.ours / row.peer if row.peer else row.ours
        show = show_ratio if row.peer else show_number
        verdict = ""
        if row.at_most is not None:
            verdict = f"<= {show(row.at_most):<8} {'ok' if value <= row.at_most else 'MISSED'}"
        if row.at_least is not None:
            verdict = f">= {show(row.at_least):<8} {'ok' if value >= row.at_least else 'MISSED'}"
        missed += verdict.endswith("MISSED")
        peer, ratio = (f"{row.peer:.4g}", show_ratio(value)) if row.peer else ("", "")
        print(f"{row.measure:<62} {row.ours:>9.4g} {peer:>9} {row.unit:<5} {ratio:>8}  {verdict}",
              flush=True)
    return missed
