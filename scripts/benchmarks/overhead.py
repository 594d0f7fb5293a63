"""What the walk of a stack copy costs the recorder. The suite `walker` has the workload's side."""

from pathlib import Path
from typing import Iterator

from benchlib import PMCPROF, Row, build_workload, info, measure, typical

NO_RULES = ["-fno-asynchronous-unwind-tables", "-fno-unwind-tables"]
WAYS = {
    "cached rules": ["-fomit-frame-pointer"],
    "frame pointers": [*NO_RULES, "-fno-omit-frame-pointer"],
    "scanning": [*NO_RULES, "-fomit-frame-pointer"],
}


def rows(folder: Path) -> Iterator[Row]:
    log = folder / "log"
    for way, flags in WAYS.items():
        program = build_workload(folder, "stacks.c", *flags)
        plain, unwound = (
            typical(lambda: measure([PMCPROF, "record", "-e", "cpu-clock:u", "-F", "2000",
                                     "--unwind", mode, "--walker", "copy", "-o", log, "--",
                                     program, "in_recursion", "1000"]))
            for mode in ("none", "auto"))
        yield Row(f"recorder's CPU for a stack of 300 frames, by {way}",
                  1e6 * (unwound.own_cpu_s - plain.own_cpu_s) / info(log)["samples"], unit="us")
