"""Python's stacks under simulated skid. The truth is the walk of the same moment without skid."""

import importlib.util
import platform
import subprocess
from pathlib import Path
from typing import Iterator

from benchlib import BUILD, PMCPROF, ROOT, Row, info, python

SAMPLES = 3000
WARM_MS = 500
WAYS = {"late": "perf, interrupt's registers", "own": "perf, record's registers",
        "late-chain": ":p, interrupt's registers", "own-chain": ":p, record's registers"}


def rows(folder: Path) -> Iterator[Row]:
    spec = importlib.util.spec_from_file_location("judge", ROOT / "tests" / "e2e" / "skid.py")
    if platform.machine() != "x86_64" or not spec or not spec.loader:
        return
    skid = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(skid)
    simulator = "tests/sampler/skid_simulator"
    subprocess.run(["ninja", "--quiet", "-C", BUILD, simulator], check=True)
    subprocess.run([str(BUILD / simulator), str(folder), str(SAMPLES), str(WARM_MS), *python(600)],
                   check=True)
    truth = skid.stacks(PMCPROF, folder / "plain-0")
    for steps in skid.SKIDS:
        yield Row(f"skid {steps}, default event: whole",
                  info(folder / f"plain-{steps}")["whole_stacks"], unit="%", at_least=99)
        later = skid.stacks(PMCPROF, folder / f"plain-{steps}")
        for variant, words in WAYS.items():
            counts = skid.judge(skid.stacks(PMCPROF, folder / f"{variant}-{steps}"), truth, later)
            name = f"skid {steps}, {words}"
            yield Row(f"{name}: right guess", 100 * counts["right guess"] / SAMPLES, unit="%")
            yield Row(f"{name}: wrong guess", 100 * counts["wrong guess"] / SAMPLES, unit="%")
            yield Row(f"{name}: wrong, unmarked",
                      counts["wrong"] + counts["right later"] + counts["wrong leaf"], at_most=0)
