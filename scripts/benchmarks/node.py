"""JavaScript frames: a program whose calls and times are known, and ESLint against V8's own tools.

For ESLint, the true calls are those that `node --trace` prints, and the true shares those of
`node --cpu-prof` in the same run. That samples the clock's time, so it needs a quiet machine.
ESLint comes from `scripts/test lint`. PMCPROF_NODE names another node than the PATH's.
"""

import collections
import json
import os
import re
import runpy
import subprocess
from pathlib import Path
from typing import Iterator, Sequence

from benchlib import PMCPROF, ROOT, Row, build_workload, info, measure, perf_samples

NODE = os.environ.get("PMCPROF_NODE", "node")
WORKLOADS = ROOT / "tests" / "workloads"
TRUTH = runpy.run_path(str(ROOT / "tests" / "e2e" / "node_truth.py"))
LINT = [WORKLOADS / "lint.js", WORKLOADS / "known_calls.js"]
RECORD = ["record", "-e", "cpu-clock", "-F", "1000", "-o"]
Stack = tuple[str, ...]


def folded(log: Path) -> dict[Stack, int]:
    text = subprocess.check_output([PMCPROF, "report", log, "--format", "folded", "--weight",
                                    "samples"], text=True)
    return {tuple(line.rpartition(" ")[0].split(";")): int(line.rpartition(" ")[2])
            for line in text.splitlines()}


def known_calls(folder: Path) -> Iterator[Row]:
    log, times = folder / "log", folder / "times"
    addon = build_workload(folder, "node_addon.c", "-shared", "-fPIC")
    for mode in ("phases", "bursts", "churn"):
        measure([PMCPROF, *RECORD, log, "--", NODE, "--expose-gc", WORKLOADS / "known_calls.js",
                 addon, mode, 8000], stdout=times)
        stacks = TRUTH["NodeStacks"](folded(log))
        spent = {task: ms for task, ms in json.loads(times.read_text()).items() if task != "nap"}
        yield Row(f"{mode}: whole and named", stacks.named_percent(), unit="%", at_least=99)
        yield Row(f"{mode}: with a false call",
                  100 * sum(stacks.false_calls().values()) / stacks.total, unit="%", at_most=0.1)
        if len(spent) > 1:
            yield Row(f"{mode}: largest error of a share",
                      max(abs(percent - 100 * spent[task] / sum(spent.values()))
                          for task, percent in stacks.task_percents(spent).items()), at_most=2)


def plain(name: str) -> str:
    return "" if name.startswith("(anonymous") else name


def traced_calls() -> set[tuple[str, str]]:
    """Each line has a depth, in which builtins count too. A generator is printed only once."""
    calls = set()
    running: list[tuple[int, str]] = []
    with subprocess.Popen([NODE, "--trace", *LINT, "3"], stdout=subprocess.PIPE, text=True,
                          errors="replace") as process:
        assert process.stdout
        for line in process.stdout:
            if not (match := re.match(r" *(\d+): +\.* *(?:}|(?:new )?[~^+*]'?(.*?)\+\d+)", line)):
                continue
            while running and running[-1][0] >= int(match[1]):
                running.pop()
            if match[2] is not None:
                calls.add((running[-1][1] if running else "", match[2]))
                running.append((int(match[1]), match[2]))
    return calls


def split_names(log: Path) -> tuple[set[str], set[str]]:
    """Those of JavaScript functions, and the others. A few, such as read, are in both."""
    names: dict[bool, set[str]] = {True: set(), False: set()}
    for row in json.loads(subprocess.check_output([PMCPROF, "report", log, "--json"]))["rows"]:
        names[bool(re.search(r"^node:|\.[cm]?js$", row.get("path", "")))].add(row["name"])
    return names[True], names[False]


def profiled_totals(profile: Path) -> dict[str, float]:
    """By name, as percentages of lintRounds. V8 gives its collections no callers."""
    data = json.loads(profile.read_text())
    nodes = {node["id"]: node for node in data["nodes"]}
    hits = collections.Counter(data["samples"])
    totals: dict[str, int] = collections.Counter()
    pending: list[tuple[int, frozenset[str]]] = [(data["nodes"][0]["id"], frozenset())]
    while pending:
        number, names = pending.pop()
        names |= {nodes[number]["callFrame"]["functionName"]}
        for name in names if "lintRounds" in names else ():
            totals[name] += hits[number]
        pending += [(child, names) for child in nodes[number].get("children", [])]
    return {name: 100 * count / totals["lintRounds"] for name, count in totals.items()}


def share_error(stacks: dict[Stack, int], truth: dict[str, float], names: set[str]) -> float:
    linting = [(set(stack), samples) for stack, samples in stacks.items() if "lintRounds" in stack
               and not any("CollectGarbage" in name for name in stack)]
    total = sum(samples for _, samples in linting)
    return max(abs(percent - 100 * sum(count for stack, count in linting if name in stack) / total)
               for name, percent in truth.items() if name in names and percent > 1)


def application(folder: Path) -> Iterator[Row]:
    log = folder / "log"
    # Two profiles differ by chance, by about half a point at this rate.
    measure([PMCPROF, "record", "-e", "cpu-clock", "-F", 4000, "-o", log, "--", NODE, "--cpu-prof",
             "--cpu-prof-interval", 250, "--cpu-prof-dir", folder, "--cpu-prof-name", "profile",
             *LINT, 2000])
    stacks, calls = folded(log), traced_calls()
    names, native_names = split_names(log)
    total = sum(stacks.values())
    yield Row("ESLint: whole and named", 100 * sum(
        samples for stack, samples in stacks.items() if TRUTH["is_whole_and_named"](stack)) / total,
        unit="%", at_least=99)

    def has_false_call(stack: Stack) -> bool:
        chain = ["[either]" if name in native_names else plain(name)
                 for name in stack[stack.index("lintRounds"):] if name in names or "[" in name]
        return any(call not in calls and "[" not in "".join(call) for call in zip(chain, chain[1:]))

    linting = {stack: samples for stack, samples in stacks.items() if "lintRounds" in stack}
    yield Row("ESLint: with a false call", 100 * sum(
        samples for stack, samples in linting.items() if has_false_call(stack))
        / sum(linting.values()), unit="%", at_most=0.1)
    yield Row("ESLint: largest difference from V8's shares",
              share_error(stacks, profiled_totals(folder / "profile"), names - native_names),
              at_most=2)


def cost(folder: Path, name: str, arguments: Sequence[object]) -> Row:
    log, data = folder / "log", folder / "perf.data"
    ours = measure([PMCPROF, *RECORD, log, "--", NODE, *arguments])
    peer = measure(["perf", *RECORD, data, "-q", "--call-graph", "dwarf", "--", NODE, *arguments])
    return Row(f"{name}: recorder CPU a sample, beside perf with dwarf",
               1e6 * ours.own_cpu_s / info(log)["samples"],
               1e6 * peer.own_cpu_s / perf_samples(data), "µs")


def rows(folder: Path) -> Iterator[Row]:
    os.environ["NODE_PATH"] = str(ROOT / "build-node" / "node_modules")
    yield from known_calls(folder)
    yield from application(folder)
    yield cost(folder, "phases",
               [WORKLOADS / "known_calls.js", folder / "node_addon", "phases", 4000])
    yield cost(folder, "ESLint", [*LINT, 500])
