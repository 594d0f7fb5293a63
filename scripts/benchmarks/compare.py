"""False alarms and found regressions of `compare`, and hyperfine's on the same trials.

As many trials run at once as there are CPUs, so they load the machine for each other. hyperfine
follows each with as many runs, and at least its own ten. It gives no verdict, so two are read from
its results: whether the ratio that it prints is further from 1 than the ± beside it, and Welch's
t-test of its times.
"""

import json
import math
import os
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Iterator

from benchlib import PMCPROF, Row, build_workload

TRIALS = int(os.environ.get("COMPARE_TRIALS", 100))
HARD_TRIALS = int(os.environ.get("COMPARE_HARD_TRIALS", 10))  # each may take minutes
ROUNDS = 60  # about as many milliseconds
REGRESSION_SECONDS = 60
SELF_SECONDS = 10  # a program against itself may take all of it
WELCH_CRITICAL = 2.1  # 5%, two-sided, with ten runs a side


@dataclass
class Trial:
    result: Any
    seconds: float
    diff_claims: bool  # `diff` of two of BEFORE's runs has a change without a ~
    printed: int  # hyperfine's verdicts: 1 is slower, -1 faster and 0 the same
    welch: int


def output(*command: object) -> str:
    return subprocess.run([str(word) for word in command], check=True, capture_output=True,
                          text=True).stdout


def sign_beyond(value: float, bound: float) -> int:
    return (value > bound) - (value < -bound)


def hyperfine(commands: list[str], runs: int, path: Path) -> tuple[int, int]:
    output("hyperfine", "-N", "--warmup", 1, "--runs", runs, "--export-json", path, *commands)
    before, after = json.loads(path.read_text())["results"]
    ratio = after["mean"] / before["mean"]
    spread = ratio * math.hypot(*(side["stddev"] / side["mean"] for side in (before, after)))
    error = math.hypot(before["stddev"], after["stddev"]) / math.sqrt(runs)
    return (sign_beyond(ratio - 1, spread),
            sign_beyond(after["mean"] - before["mean"], WELCH_CRITICAL * error))


def trial(commands: list[str], most_seconds: int) -> Trial:
    with tempfile.TemporaryDirectory(prefix="pmcprof-bench-") as name:
        folder = Path(name)
        start = time.monotonic()
        result = json.loads(output(PMCPROF, "compare", "--json", "-d", most_seconds, "-o", folder,
                                   *commands))
        seconds = time.monotonic() - start
        first, *_, last = sorted((folder / "before").iterdir())
        changes = json.loads(output(PMCPROF, "diff", "--json", first, last))["rows"]
        claims = not all(row["share_is_noise"] and row["weight_is_noise"] for row in changes)
        print(".", end="", file=sys.stderr, flush=True)
        return Trial(result, seconds, claims,
                     *hyperfine(commands, max(result["runs"], 10), folder / "hyperfine.json"))


def trials(count: int, commands: list[str], most_seconds: int) -> list[Trial]:
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        done = list(pool.map(lambda _: trial(commands, most_seconds), range(count)))
    print(file=sys.stderr)
    return done


def percent(flags: list[bool]) -> float:
    return 100 * sum(flags) / len(flags)


def shared_rows(done: list[Trial], truth: float) -> Iterator[Row]:
    yield Row("  intervals that hold the true change", percent(
        [one.result["interval"][0] <= truth <= one.result["interval"][1] for one in done]),
        unit="%")
    yield Row("  trials that shared one CPU",
              percent([one.result["runs_on_one_cpu"] > 0 for one in done]), unit="%")
    yield Row("  median time", statistics.median(one.seconds for one in done), unit="s")
    yield Row("  longest time", max(one.seconds for one in done), unit="s")
    yield Row("  load average", os.getloadavg()[1])


def self_rows(title: str, done: list[Trial]) -> Iterator[Row]:
    yield Row(f"{title} against itself: false alarms in {len(done)} trials", percent(
        [one.result["verdict"] != "same" or bool(one.result["functions"]) for one in done]),
        unit="%", at_most=5)
    yield Row("  hyperfine, by its ±", percent([one.printed != 0 for one in done]), unit="%")
    yield Row("  hyperfine, by Welch's test", percent([one.welch != 0 for one in done]), unit="%")
    yield Row("  diff of two single logs", percent([one.diff_claims for one in done]), unit="%")
    yield from shared_rows(done, 0)


def regression_rows(title: str, done: list[Trial]) -> Iterator[Row]:
    names = [[function["name"] for function in one.result["functions"]] for one in done]
    yield Row(f"{title}, 3% slower: found and named in {len(done)} trials", percent(
        [one.result["verdict"] == "slower" and named[:1] == ["checksum"]
         for one, named in zip(done, names)]), unit="%", at_least=90)
    yield Row("  another function named too",
              percent([bool(set(named) - {"checksum"}) for named in names]), unit="%")
    for sign, word in (1, "slower"), (-1, "faster"):
        yield Row(f"  hyperfine, by its ±: {word}",
                  percent([one.printed == sign for one in done]), unit="%")
        yield Row(f"  hyperfine, by Welch's test: {word}",
                  percent([one.welch == sign for one in done]), unit="%")
    yield Row("  median estimate",
              statistics.median(one.result["change_percent"] for one in done), unit="%")
    yield from shared_rows(done, 3)


def rows(folder: Path) -> Iterator[Row]:
    for title, threads, bits, count in (("one thread", 1, 12, TRIALS),
                                        ("two threads", 2, 12, HARD_TRIALS),
                                        ("a table that fills the cache", 1, 16, HARD_TRIALS)):
        commands = []
        for extra in 0, 3:
            (place := folder / f"{threads}-{bits}-{extra}").mkdir()
            program = build_workload(place, "regression.c", f"-DEXTRA_PERCENT={extra}",
                                     f"-DTABLE_BITS={bits}")
            commands.append(f"{program} {ROUNDS} {threads}")
        yield from regression_rows(title, trials(count, commands, REGRESSION_SECONDS))
        yield from self_rows(title, trials(count, commands[:1] * 2, SELF_SECONDS))
