"""Programs in chosen states, and logs without names, for the tests of symbols."""

import functools
import os
import platform
import re
import shutil
from pathlib import Path

import pytest

from harness import BUILD, record, run, scratch, workload

RESOLVE = BUILD / "tests" / "symbol" / "resolve"
on_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="needs x86-64")


def needs_namespaces(test):
    allowed = os.geteuid() == 0 and run("unshare", "-mpf", "true", status=None).returncode == 0
    return pytest.mark.skipif(not allowed, reason="needs the privilege to make namespaces")(test)


def copy(source, target):
    target.parent.mkdir(parents=True, exist_ok=True)
    return Path(shutil.copy(source, target))


def inside(sysroot, path):
    return sysroot / Path(path).relative_to("/")


def build_id_path(program, suffix=".debug"):
    digits = re.search(r"Build ID: (\w\w)(\w+)", run("readelf", "-n", program).stdout)
    return Path(f"/usr/lib/debug/.build-id/{digits[1]}/{digits[2]}{suffix}")


def functions_of(program):
    """The address and size of each function, by name."""
    rows = [line.split() for line in run("nm", "-S", program).stdout.splitlines()]
    return {row[3]: (int(row[0], 16), int(row[1], 16)) for row in rows
            if len(row) == 4 and row[2] in "tTW"}


def offset_of(program, name):
    listing = run("readelf", "-lW", program).stdout
    offset, address = re.search(r"LOAD +(\w+) (\w+) .* R E ", listing).groups()
    return functions_of(program)[name][0] - int(address, 16) + int(offset, 16)


def nameless_log(log, kind, path, id_file, *offsets):
    with open(log, "wb") as output:
        run(BUILD / "tests" / "symbol" / "nameless_log", kind, path, id_file, *offsets,
            stdout=output)
    return log


@functools.cache
def stripped_recording(*flags, strip=("strip",)):
    """inlined.c as it was built, its stripped copy, and a log of that. Tests change none."""
    full = workload("inlined.c", *flags)
    folder = scratch() / f"{full.parent.name}-{strip[0]}"
    stripped = copy(full, folder / "inlined")
    run(*strip, stripped)
    return full, stripped, record(folder / "log.pmc", stripped, 200)
