"""Python's frames: how true and whole they are, and the recorder's CPU beside py-spy's."""

import collections
import json
import re
import shutil
import subprocess
from pathlib import Path
from typing import Iterator

from benchlib import PMCPROF, ROOT, Row, build_workload, info, measure

PYTHON = "/usr/bin/python3"
SCRIPT = ROOT / "tests" / "workloads" / "python_stacks.py"
SPY = ROOT / "build-conda" / "py-spy" / "bin" / "py-spy"
SECONDS = 8
Stacks = dict[tuple[str, ...], int]
Call = tuple[str, str]

# A real application: pycodestyle checks the standard library, for this much CPU time. With a
# second argument it checks each file once, and writes there every call that it makes.
APPLICATION = """
import json, os, sys, time, types
calls = set()
def note(frame, event, argument):
    if event == "call" and frame.f_back:
        calls.add((frame.f_back.f_code.co_qualname, frame.f_code.co_qualname))
    # The call that makes a generator has no event, but shows in what its caller returns.
    if event == "return" and isinstance(argument, types.GeneratorType):
        calls.add((frame.f_code.co_qualname, argument.gi_code.co_qualname))
if sys.argv[2:]:
    sys.setprofile(note)
import pycodestyle
files = [os.path.join(os.path.dirname(os.__file__), name) for name in ("argparse.py", "typing.py")]
while True:
    pycodestyle.StyleGuide(quiet=True).check_files(files)
    if time.process_time() > float(sys.argv[1]):
        break
sys.setprofile(None)
if sys.argv[2:]:
    with open(sys.argv[2], "w") as out:
        json.dump(list(calls), out)
"""


def record(log: Path, rate_hz: int, *command: object) -> list[object]:
    return [PMCPROF, "record", "-e", "cpu-clock", "-F", rate_hz, "-o", log, "--", *command]


def stacks_of(log: Path, *flags: str) -> Stacks:
    text = subprocess.check_output([PMCPROF, "report", str(log), "--format", "folded", "--weight",
                                    "samples", *flags], text=True, stderr=subprocess.DEVNULL)
    lines = (line.rsplit(" ", 1) for line in text.splitlines())
    return {tuple(frames.split(";")[1:]): int(count) for frames, count in lines}


def python_stacks(log: Path) -> Stacks:
    """Without native frames."""
    native = "@kernel", "@*.so*", "@python3*", "@?vdso?", "@python_library"
    return stacks_of(log, *(word for pattern in native for word in ("--hide", pattern)))


def percent(stacks: Stacks, chosen: list[tuple[str, ...]]) -> float:
    return 100 * sum(stacks[stack] for stack in chosen) / sum(stacks.values())


def whole_and_named(log: Path) -> float:
    """Of all samples, also those before Python's first frame and after its last."""
    stacks = stacks_of(log)
    return percent(stacks, [stack for stack in stacks
                            if stack[0] == "_start" and "<module>" in stack
                            and not any(frame.startswith("[python]") for frame in stack)])


def false_calls(log: Path, main: str, calls: set[Call]) -> float:
    """The percentage of the stacks under `main` that have a call which is not among these."""
    stacks = {stack: count for stack, count in python_stacks(log).items() if main in stack}
    return percent(stacks, [stack for stack in stacks
                            if not calls.issuperset(zip(stack[stack.index(main):],
                                                        stack[stack.index(main) + 1:]))])


def known_program(folder: Path, scene: str, *arguments: str) -> Iterator[Row]:
    log, output = folder / "log", folder / "spent"
    measure(record(log, 4999, PYTHON, SCRIPT, scene, SECONDS / 2, *arguments), output)
    spent = json.loads(output.read_text())
    found: collections.Counter[str] = collections.Counter()
    for stack, count in python_stacks(log).items():
        if "spin" in stack:
            found[stack[stack.index("spin") - 1].removeprefix("Box.")] += count
    yield Row(f"Python, {scene}: the largest error of a share",
              max(abs(100 * found[name] / found.total() - 100 * seconds / sum(spent.values()))
                  for name, seconds in spent.items()), unit="points", at_most=2)
    yield Row(f"Python, {scene}: stacks whole and named", whole_and_named(log), unit="%",
              at_least=99)


def spy_cpu_us(folder: Path, command: list[object], *flags: str) -> float:
    """py-spy's CPU time for each sample that it writes."""
    output = folder / "spy"
    with subprocess.Popen([str(word) for word in command], stdout=subprocess.DEVNULL) as target:
        cost = measure([SPY, "record", "--rate", 1000, "--format", "raw", "--output", output,
                        "--duration", SECONDS // 2, *flags, "--pid", target.pid])
        target.kill()
    samples = sum(map(int, re.findall(r" (\d+)$", output.read_text(), re.MULTILINE)))
    return cost.own_cpu_s / samples * 1e6


def rows(folder: Path) -> Iterator[Row]:
    library = build_workload(folder, "python_library.c", "-shared", "-fPIC")
    yield from known_program(folder, "mixed", library)
    yield from known_program(folder, "bursts")

    log, calls = folder / "log", folder / "calls"
    measure([PYTHON, "-c", APPLICATION, 0, calls])
    cost = measure(record(log, 1000, PYTHON, "-c", APPLICATION, SECONDS))
    ours_us = cost.own_cpu_s / info(log)["samples"] * 1e6
    yield Row("Python, pycodestyle: stacks whole and named", whole_and_named(log), unit="%",
              at_least=99)
    yield Row("Python, pycodestyle: stacks with a call that never happened",
              false_calls(log, "StyleGuide.check_files",
                          {(caller, callee) for caller, callee in json.loads(calls.read_text())}),
              unit="%", at_most=0.1)
    if not SPY.exists() and shutil.which("micromamba"):
        measure(["micromamba", "create", "--yes", "--prefix", SPY.parents[1], "--channel",
                 "conda-forge", "py-spy"])
    if not SPY.exists():
        yield Row("Python, pycodestyle: recorder CPU a sample (no micromamba)", ours_us,
                  unit="us")
        return
    endless: list[object] = [PYTHON, "-c", APPLICATION, 3600]
    yield Row("Python, pycodestyle: recorder CPU a sample, against py-spy", ours_us,
              spy_cpu_us(folder, endless), "us", at_most=1 / 10)
    yield Row("  against py-spy --native", ours_us, spy_cpu_us(folder, endless, "--native"), "us",
              at_most=1 / 25)
