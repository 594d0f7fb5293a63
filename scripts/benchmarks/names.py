"""A huge JIT map beside `perf report`, and the recorder's growth as ever new programs run."""

import os
import shutil
import subprocess
import time
from pathlib import Path
from typing import Iterator

from benchlib import PMCPROF, Row, build_workload, info, measure, resident_mib

MAP_LINES = 2_000_000
PROGRAMS = 3000


def huge_map(folder: Path) -> Iterator[Row]:
    runtime = build_workload(folder, "jit_runtime.c")
    command = ["--", "sh", "-c", 'cd "${0%/*}" && exec "$0" symlink 3000', runtime]
    log, data, printed = folder / "log", folder / "perf.data", folder / "printed"
    with open(folder / "prepared", "w") as prepared:
        prepared.writelines(f"{0x100 * line:x} 80 JS:*function{line} /srv/app/module.js:1:1\n"
                            for line in range(1, MAP_LINES))
    sampling = ["record", "-q", "-e", "cpu-clock", "-F", "4000", "-o"]
    ours = measure([PMCPROF, *sampling, log, *command], printed).own_cpu_s
    Path(printed.read_text().strip()).unlink()
    ours += measure([PMCPROF, "report", log]).cpu_s
    peer = measure(["perf", *sampling, data, "-N", *command], printed).own_cpu_s
    peer += measure(["perf", "report", "-i", data, "--stdio"]).cpu_s
    Path(printed.read_text().strip()).unlink()
    yield Row("JIT map of 2,000,000 lines: CPU to record and report", ours, peer, "s", at_most=1)
    yield Row("JIT map of 2,000,000 lines: samples lost at 4 kHz", info(log)["lost"], at_most=0)


def new_programs(folder: Path) -> Iterator[Row]:
    """Each program is a file of its own, which is deleted once it has run."""
    script = 'while read path; do "$path" 1; echo; done'
    original = build_workload(folder, "shares.c")
    sizes = []
    with subprocess.Popen([PMCPROF, "record", "-q", "-e", "cpu-clock", "-o", folder / "log", "--",
                           "sh", "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          text=True) as recorder:
        assert recorder.stdin and recorder.stdout
        for number in range(1, PROGRAMS + 1):
            program = shutil.copy(original, folder / f"program{number}")
            print(program, file=recorder.stdin, flush=True)
            recorder.stdout.readline()
            os.unlink(program)
            if number in (PROGRAMS // 10, PROGRAMS):
                time.sleep(1)
                sizes.append((resident_mib(recorder.pid),
                              len(os.listdir(f"/proc/{recorder.pid}/fd"))))
        recorder.stdin.close()
    yield Row("3,000 new programs against 300: memory", sizes[1][0], sizes[0][0], "MiB")
    yield Row("3,000 new programs against 300: descriptors", sizes[1][1], sizes[0][1], at_most=1)


def rows(folder: Path) -> Iterator[Row]:
    yield from huge_map(folder)
    yield from new_programs(folder)
