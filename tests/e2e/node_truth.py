"""What tests/workloads/known_calls.js can do, worked out from its source."""

import collections
import re
from pathlib import Path
from typing import Iterable, Mapping

Stack = tuple[str, ...]

SOURCE = (Path(__file__).resolve().parents[1] / "workloads" / "known_calls.js").read_text()
BODIES = {match[1]: match for match in re.finditer(r"^function\*? (\w+)\(.*\n(?:.*\n)*?}", SOURCE,
                                                   re.M)}
TASKS = {name for name in BODIES if name.startswith("task")} | {"nap"}
CALLS = {(caller, callee) for caller, body in BODIES.items() for callee in BODIES
         if re.search(rf"\b{callee}\b", body[0].partition("\n")[2])}
CALLS -= {("taskGarbage", "spin")}
CALLS |= {("runTasks", task) for task in TASKS} | {("taskGarbage", "youngClosure"),
                                                   ("youngClosure", "spin")}
MADE = re.compile(r"(via|outer|inner)(\d+)")
UNNAMED = re.compile(r"\[(node|jit|unknown)")


def line_of(function: str, text: str) -> int:
    return SOURCE.count("\n", 0, SOURCE.index(text, BODIES[function].start())) + 1


def is_possible(caller: str, callee: str) -> bool:
    above, below = MADE.fullmatch(caller), MADE.fullmatch(callee)
    if not above or not below:
        return caller == "taskChurn" and below[1] == "via" if below else (caller, callee) in CALLS
    return (above[1], below[1], int(above[2])) in (("via", "outer", int(below[2]) % 4),
                                                   ("outer", "inner", int(below[2])))


def is_whole_and_named(stack: Stack) -> bool:
    """Of folded stacks, one that lacks its root has a mark in its place."""
    return not stack[1].startswith("[") and not any(
        UNNAMED.match(name) or name.endswith("[guessed]") for name in stack)


class NodeStacks:
    """The folded stacks of a recording that are in the program's loop."""

    def __init__(self, folded: Mapping[Stack, int]):
        self.all = folded
        self.stacks = {stack: samples for stack, samples in folded.items()
                       if any(name.removesuffix(" [guessed]") in BODIES for name in stack)}
        self.total = sum(self.stacks.values())

    def named_percent(self) -> float:
        return 100 * sum(samples for stack, samples in self.stacks.items()
                         if is_whole_and_named(stack)) / self.total

    def false_calls(self) -> dict[tuple[str, str], int]:
        """Samples by their first such call. A frame without a name may be any function."""
        found: dict[tuple[str, str], int] = collections.Counter()
        for stack, samples in self.all.items():
            names = [name for name in stack if name in BODIES or name == "youngClosure"
                     or MADE.fullmatch(name) or UNNAMED.match(name) or name.endswith("[guessed]")]
            for call in zip(names, names[1:]):
                if not any("[" in name for name in call) and not is_possible(*call):
                    found[call] += samples
                    break
        return found

    def with_chain(self, chain: Iterable[str]) -> int:
        """The samples that have these frames in this order, with any others between them."""
        def has_chain(names: Iterable[str]) -> bool:
            return all(name in names for name in chain)
        return sum(samples for stack, samples in self.stacks.items() if has_chain(iter(stack)))

    def task_percents(self, tasks: Iterable[str]) -> dict[str, float]:
        samples = {task: self.with_chain([task]) for task in tasks}
        return {task: 100 * count / sum(samples.values()) for task, count in samples.items()}

    def names_matching(self, pattern: str) -> set[str]:
        return {name for stack in self.stacks for name in stack if re.fullmatch(pattern, name)}
