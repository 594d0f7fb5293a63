"""Java stacks, with the class files as the truth. JAVA_HOME chooses another JDK."""

import collections
import os
import re
import shutil
import subprocess
from pathlib import Path
from typing import Iterator, Sequence

from benchlib import PMCPROF, ROOT, Row, build_workload, info, measure

JDK = Path(os.environ.get("JAVA_HOME") or Path(shutil.which("javac") or "").resolve().parents[1])
SOURCE = ROOT / "tests" / "workloads" / "KnownCalls.java"
METHOD = re.compile(r"([a-z]\w*(\.\w+)*\.)?[A-Z][\w$]*\.[\w$<>]+")
Stacks = dict[tuple[str, ...], int]


def record(log: Path, command: Sequence[object], rate: int = 4999) -> float:
    """Returns the recorder's own CPU time."""
    return measure([PMCPROF, "record", "-e", "cpu-clock", "-F", rate, "-o", log, "--", *command],
                   log.with_suffix(".out")).own_cpu_s


def read_stacks(log: Path) -> Stacks:
    text = subprocess.check_output([PMCPROF, "report", log, "--format", "folded", "--weight",
                                    "samples", "--runtime-frames"], text=True)
    return {tuple(frames.split(";")[1:]): int(count)
            for frames, count in (line.rsplit(" ", 1) for line in text.splitlines())}


def read_calls(classes: Path, names: set[str]) -> dict[str, set[str]]:
    """The names that each method's bytecodes invoke. With "*", it may call any method."""
    listing = subprocess.run([JDK / "bin" / "javap", "-p", "-c", "-cp", classes, *sorted(names)],
                             capture_output=True, text=True, errors="replace").stdout
    calls: dict[str, set[str]] = collections.defaultdict(set)
    holder = method = ""
    for line in listing.splitlines():
        if found := re.match(r"(?:\w+ )*(?:class|interface) ([\w.$]+)", line):
            holder = found[1]
        elif found := re.match(r"  (?:\S.*?)??([\w.$]+)\(", line):
            method = f"{holder}.{'<init>' if found[1] == holder else found[1]}"
        elif line == "  static {};":
            method = f"{holder}.<clinit>"
        elif re.search(r": invokedynamic|// Method java/lang/invoke/\w*Handle\.", line):
            calls[method].add("*")
        elif found := re.search(r": invoke.*Method (?:\S+\.)?\"?([\w$<>]+)\"?:", line):
            calls[method].add(found[1])
        elif re.match(r" +\d+: ", line):
            calls[method].add("")
    return calls


def false_samples(stacks: Stacks, classes: Path) -> int:
    """Those in which one method follows another whose bytecodes never invoke that name."""
    calls = read_calls(classes, {frame.rsplit(".", 1)[0] for stack in stacks for frame in stack
                                 if METHOD.fullmatch(frame) and "$$Lambda" not in frame})
    return sum(count for stack, count in stacks.items() if any(
        caller in calls and METHOD.fullmatch(callee)
        and not calls[caller] & {"*", callee.rsplit(".", 1)[1]}
        for caller, callee in zip(stack, stack[1:])))


def stack_rows(name: str, log: Path, classes: Path) -> Iterator[Row]:
    stacks = read_stacks(log)
    total = sum(stacks.values())
    unnamed = sum(count for stack, count in stacks.items()
                  if any(frame.startswith(("[java]", "[jit", "[unknown")) for frame in stack))
    yield Row(f"{name}: whole and named, at least",
              info(log)["whole_stacks"] - 100 * unnamed / total, unit="%", at_least=99)
    yield Row(f"{name}: with a false call, of {total}",
              100 * false_samples(stacks, classes) / total, unit="%", at_most=0.1)


def share_error(log: Path) -> float:
    true = dict(map(str.split, log.with_suffix(".out").read_text().splitlines()))
    stacks = read_stacks(log)
    light, heavy = (sum(count for stack, count in stacks.items() if f"KnownCalls.{name}" in stack)
                    for name in ("light", "heavy"))
    return 100 * abs(light / (light + heavy) - int(true["light"]) / sum(map(int, true.values())))


def rows(folder: Path) -> Iterator[Row]:
    log, classes = folder / "log", folder / "classes"
    subprocess.run([JDK / "bin" / "javac", "-d", classes, SOURCE], check=True)
    library = build_workload(folder, "known_calls_jni.c", "-shared", "-fPIC", f"-I{JDK}/include",
                             f"-I{JDK}/include/linux")
    java = [JDK / "bin" / "java", "-cp", classes, f"-Dlibrary={library}", "KnownCalls"]
    for case in ("shares", "bursts"):
        record(log, [*java, 5000, case])
        yield Row(f"{case}: error of the share", share_error(log), unit="pts", at_most=2)
    record(log, [*java, 1500, "shares", "small", "jni", "reuse", "deoptimise"])
    yield from stack_rows("known calls", log, classes)

    sources = [folder / f"Copy{number}.java" for number in range(150)]
    for path in sources:
        path.write_text(SOURCE.read_text().replace("KnownCalls", path.stem))
    cpu_s = record(log, [JDK / "bin" / "javac", "-d", folder / "copies", *sources], 1000)
    yield from stack_rows("javac", log, classes)
    yield Row("javac: recorder CPU a sample at 1 kHz", 1e6 * cpu_s / info(log)["samples"],
              unit="us")
    cpu_s = record(log, [*java, 10000, "small"], 1000)
    yield Row("steady program: recorder CPU a sample at 1 kHz", 1e6 * cpu_s / info(log)["samples"],
              unit="us")
