"""One minute out of a day of split logs at 1 kHz, beside that minute in a log of its own."""

import shutil
import subprocess
from pathlib import Path
from typing import Iterator

from benchlib import BUILD, PMCPROF, Row, measure, typical

DAY_S = 86400
HZ = 1000
RUNS = 15
# Segments begin on the minute, so this window is the worst: it needs almost two of them decoded.
FROM_S = 13 * 3600 + 59


def write(folder: Path, from_s: int, until_s: int, split: str) -> Path:
    subprocess.run([BUILD / "tests" / "source" / "write_folder", folder, str(from_s), str(until_s),
                    split, str(HZ)], check=True)
    return folder


def rows(folder: Path) -> Iterator[Row]:
    minute = write(folder / "minute", 0, 60, "1h")
    window = ["--from", FROM_S, "--until", FROM_S + 60]
    for split in ("1m", "10m", "1h"):
        day = write(folder / "day", 0, DAY_S, split)
        ours = typical(lambda: measure([PMCPROF, "report", day, *window]), RUNS)
        alone = typical(lambda: measure([PMCPROF, "report", minute]), RUNS)
        yield Row(f"report a minute of a day, --split {split}, against that minute alone",
                  ours.cpu_s * 1000, alone.cpu_s * 1000, "ms", at_most=2)
        shutil.rmtree(day)
