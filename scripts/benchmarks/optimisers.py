"""Lua, optimised with profiles from timer samples, beside the same build without one.

It is trained on one set of programs and timed on another. The builds that are compared run at the
same time on one CPU, so that changes in the machine's speed reach them all alike. clang's own
instrumentation counts every branch of the training, and so shows what a profile can give at best.
"""

import hashlib
import statistics
import subprocess
import tarfile
import urllib.request
from pathlib import Path
from typing import Iterator

from benchlib import PMCPROF, Row, cpu_side_by_side, measure

SOURCE = "pool/main/l/lua5.4/lua5.4_5.4.4.orig.tar.gz"  # on this machine's Debian mirror
SHA256 = "164c7849653b80ae67bec4b7473b884bf5cc8d2dca05653475ec2ed27b9ebf61"
PROGRAMS = Path(__file__).parent / "lua"
TRAINING_ROUNDS, TIMED_ROUNDS, TIMED_RUNS = 25, 2, 31
# BOLT 19 cannot move the labels of a computed goto in a position-independent program.
NO_PIE = ("-fno-pie", "-no-pie")


def fetch(folder: Path) -> list[Path]:
    mirrors = subprocess.check_output(
        ["apt-get", "indextargets", "--format", "$(REPO_URI)", "Label: Debian"], text=True)
    archive, _ = urllib.request.urlretrieve(mirrors.split()[0] + SOURCE, folder / "lua.tgz")
    assert hashlib.sha256(Path(archive).read_bytes()).hexdigest() == SHA256
    with tarfile.open(archive) as tar:
        tar.extractall(folder)
    return sorted(path for path in folder.glob("lua-*/src/*.c") if path.name != "luac.c")


def build(sources: list[Path], program: Path, *flags: str) -> Path:
    measure(["clang", "-O2", "-g", "-fdebug-info-for-profiling", "-DLUA_USE_POSIX", *NO_PIE,
             *flags, *sources, "-Wl,--emit-relocs", "-lm", "-o", program])
    return program


def cpu_seconds(programs: list[Path]) -> list[float]:
    timed = [[program, PROGRAMS / "timed.lua", TIMED_ROUNDS] for program in programs]
    assert len({subprocess.check_output([str(word) for word in words]) for words in timed}) == 1
    runs = [cpu_side_by_side(timed) for _ in range(TIMED_RUNS)]
    # Each is set against the first in its own run, before the median is taken.
    first_s = statistics.median(times[0] for times in runs)
    return [first_s * statistics.median(times[i] / times[0] for times in runs)
            for i in range(len(programs))]


def build_from_exact_counts(sources: list[Path], folder: Path) -> Path:
    counting = build(sources, folder / "counting", f"-fprofile-generate={folder / 'counts'}")
    measure([counting, PROGRAMS / "training.lua", 1])
    measure(["llvm-profdata", "merge", folder / "counts", "-o", folder / "merged"])
    return build(sources, folder / "exact", f"-fprofile-use={folder / 'merged'}")


def rows(folder: Path) -> Iterator[Row]:
    sources, log = fetch(folder), folder / "training.pmc"
    plain = build(sources, folder / "plain")
    measure([PMCPROF, "record", "-e", "cpu-clock", "-F", 10000, "--unwind", "none", "-o", log, "--",
             plain, PROGRAMS / "training.lua", TRAINING_ROUNDS])
    for tool in ("llvm", "bolt"):
        measure([PMCPROF, "export", log, "--to", tool, "-o", folder / tool])
    guided = build(sources, folder / "guided", f"-fprofile-sample-use={folder / 'llvm'}")
    subprocess.run(["llvm-bolt-19", plain, "-data", folder / "bolt", "-o", folder / "bolted",
                    "-reorder-blocks=ext-tsp", "-reorder-functions=cdsort", "-split-functions",
                    "-split-all-cold"], check=True, capture_output=True)
    plain_s, guided_s, bolted_s, exact_s = cpu_seconds(
        [plain, guided, folder / "bolted", build_from_exact_counts(sources, folder)])
    yield Row("Lua with export --to llvm, beside clang -O2: CPU", guided_s, plain_s, "s",
              at_most=0.93)
    yield Row("Lua with export --to bolt, beside clang -O2: CPU", bolted_s, plain_s, "s",
              at_most=0.98)
    yield Row("Lua with clang's instrumentation, beside clang -O2: CPU", exact_s, plain_s, "s")
