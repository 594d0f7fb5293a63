"""report --symbols on a build tree of 100,000 files, beside `find`, which only lists them."""

import itertools
import os
import shutil
import subprocess
from pathlib import Path
from typing import Iterator

from benchlib import PMCPROF, Row, build_workload, measure, typical

FILES = 100_000
# One in five has a name that a program could have, and one in a hundred is a program.
ENDINGS = (".c", ".o", ".h", ".cmd", "")


def rows(folder: Path) -> Iterator[Row]:
    tree = folder / "tree"
    other = build_workload(folder, "loop.c")
    for number, ending in zip(range(FILES), itertools.cycle(ENDINGS)):
        path = tree / f"package{number // 100}" / f"file{number}{ending}"
        path.parent.mkdir(parents=True, exist_ok=True)
        if number % 100 == 99:
            os.link(other, path)
        else:
            path.write_text("text")
    program = build_workload(folder, "shares.c", "-g")
    subprocess.run(["strip", "-o", folder / "app", program], check=True)
    shutil.move(program, tree / "package999" / "renamed")
    measure([PMCPROF, "record", "-o", folder / "log", "--", folder / "app", 200])
    report = [PMCPROF, "report", folder / "log", "--symbols", tree]
    ours = typical(lambda: measure(report, folder / "report"))
    assert "heavy" in (folder / "report").read_text()
    peer = typical(lambda: measure(["find", tree, "-size", "+1k"]))
    yield Row("a renamed build among 100,000 files: CPU, beside find -size", ours.cpu_s, peer.cpu_s,
              "s", at_most=2)
    yield Row("peak memory", ours.peak_mib, unit="MiB")
