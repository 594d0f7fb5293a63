"""How many stacks are false: programs are single-stepped, with a shadow stack as the truth."""

import itertools
import json
import shutil
import subprocess
from pathlib import Path
from typing import Iterator, Sequence

from benchlib import BUILD, ROOT, Row

STEPS = 400_000
CHOICES = (("gcc", "clang"), ("glibc", "musl"), ("tables", "bare"), ("fp", "nofp"))
SOURCE = str(ROOT / "lib" / "unwind" / "derive.c")
PROGRAMS: dict[str, list[str]] = {
    "bash": ["-c", "f() { echo $(($1 * 2)); }; for ((i = 0; i < 99; i++)); do f $i; done"],
    "gzip": ["-c", SOURCE],
    "perl": ["-e", "my %h; $h{$_ % 7} .= sprintf('%x', $_) for 1..999; print sort values %h"],
    "python3": ["-S", "-c", "pass"],
    "sed": ["-E", "s/[a-z]+_(rule|entry)/<&>/g", SOURCE],
}


def step(name: str, command: Sequence[object]) -> Iterator[Row]:
    stepper = BUILD / "tests" / "unwind" / "unwind_single_step"
    counts = json.loads(subprocess.check_output([str(word) for word in (stepper, STEPS, *command)],
                                                stderr=subprocess.DEVNULL))
    yield Row(f"{name}: whole", 100 * counts["whole"] / counts["steps"], unit="%", at_least=98)
    yield Row(f"{name}: false", 100 * counts["false"] / counts["steps"], unit="%", at_most=0.1)
    yield Row(f"{name}: false and whole, of {counts['steps']}", counts["false_whole"], at_most=0)


def rows(folder: Path) -> Iterator[Row]:
    program = folder / "program"
    for words in itertools.product(*CHOICES):
        # Only in a static program can glibc itself lose its tables.
        linking = "static" if {"glibc", "bare"} <= set(words) else "dynamic"
        subprocess.run([ROOT / "tests" / "unwind" / "compile-frames", program, linking, *words],
                       check=True)
        yield from step(" ".join(words), [program, 3])
    for name, arguments in PROGRAMS.items():
        path = shutil.which(name, path="/usr/bin:/bin") or name
        yield from step(name, [path, *arguments])
        subprocess.run(["objcopy", "-R", ".eh_frame", "-R", ".eh_frame_hdr", path, program],
                       check=True, stderr=subprocess.DEVNULL)
        yield from step(f"{name} without tables", [program, *arguments])
