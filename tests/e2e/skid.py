"""Compares the stacks that come of tests/sampler/skid_simulator.c's files with the true ones."""

import collections
import os
import subprocess
from pathlib import Path
from typing import Union

SKIDS = (10, 30, 100)
PRECISE = ("late", "own", "late-chain", "own-chain", "fp")
MARK = " [guessed]"
Stacks = dict[str, tuple[str, ...]]


def stacks(pmcprof: Union[str, Path], data: Path) -> Stacks:
    """By sample, its functions from the root to the leaf."""
    text = subprocess.run([pmcprof, "report", data, "--format", "folded", "--no-inline"],
                          check=True, capture_output=True, text=True,
                          env={**os.environ, "DEBUGINFOD_URLS": ""}).stdout
    lines = (line.rsplit(" ", 1)[0].split(";") for line in text.splitlines())
    return {frames[0]: tuple(frames[1:]) for frames in lines}


def judge(found: Stacks, at_event: Stacks, at_interrupt: Stacks) -> collections.Counter[str]:
    """Counts the samples by what they show. A stack is right if it is an inner part of the truth.

    An unmarked stack may also be that of the interrupt, if that came in the same function. No
    sample can tell the two apart, and it is the stack that an imprecise event would have had.
    """
    counts: collections.Counter[str] = collections.Counter()
    for sample, truth in at_event.items():
        shown = found[sample]
        bare = tuple(name.removesuffix(MARK) for name in shown)
        is_right = bare == truth[-len(bare):]
        if bare[-1] != truth[-1]:
            counts["wrong leaf"] += 1
        elif len(bare) == 1 < len(truth):
            counts["no callers"] += 1
        elif bare != shown:
            counts["right guess" if is_right else "wrong guess"] += 1
        elif is_right:
            counts["right"] += 1
        else:
            counts["right later" if bare == at_interrupt[sample][-len(bare):] else "wrong"] += 1
    return counts
