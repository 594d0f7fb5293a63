"""Branch records of a real run, made by single-stepping workloads/stepped_loops.c."""

import functools
import platform
import random
import re
import struct

import pytest

import perf_data
from harness import WORKLOADS, run, scratch, workload

CALLS, TRIPS, DEPTH = 300, 10, 32
SOURCE = WORKLOADS / "stepped_loops.c"
FLAGS = ("-fdebug-info-for-profiling", "-fno-unroll-loops", "-mno-red-zone", "-no-pie",
         "-Wl,--emit-relocs")
ANY_BRANCH, MISPREDICTED, PREDICTED = 8, 1, 2

needs_stepping = pytest.mark.skipif(platform.machine() != "x86_64", reason="uses x86's trap flag")


def program():
    return workload(SOURCE.name, *FLAGS, compiler="clang")


@functools.cache
def steps():
    return [int(text, 16) for text in run(program()).stdout.split()]


def start_records():
    return [perf_data.comm(7, "loops"), perf_data.mmap(7, 0x401000, str(program()), 0, 0x1000)]


@functools.cache
def taken_branches():
    """Each (from, to) in the order of the run."""
    listing = run("objdump", "-d", "--no-show-raw-insn", program()).stdout
    starts = [int(text, 16) for text in re.findall(r"^ +([0-9a-f]+):\t", listing, re.M)]
    following = dict(zip(starts, starts[1:]))
    return [(a, b) for a, b in zip(steps(), steps()[1:]) if following[a] != b]


@functools.cache
def recording():
    """Each sample repeats the newest record of the one before, so every run of code is in it once.
    Calls of `rare` count as mispredicted."""
    rare = int(re.search(r"^(\w+) t rare$", run("nm", program()).stdout, re.M)[1], 16)
    taken = taken_branches()
    records = start_records()
    for first in range(0, len(taken) - 1, DEPTH - 1):
        newest_first = taken[first:first + DEPTH][::-1]
        entries = b"".join(struct.pack("<QQQ", a, b, MISPREDICTED if b == rare else PREDICTED)
                           for a, b in newest_first)
        records.append(perf_data.sample(7, newest_first[0][1], first + 1,
                                        more=struct.pack("<Q", len(newest_first)) + entries))
    attr = perf_data.hardware_attr(perf_data.FIELDS | perf_data.BRANCH_STACK,
                                   branch_type=ANY_BRANCH)
    path = scratch() / "stepped.data"
    path.write_bytes(perf_data.pipe_layout(records, [attr]))
    return path


def plain_recording(path):
    """A seeded fifth of the instructions, as samples without branch records."""
    chosen = random.Random(1).sample(steps(), len(steps()) // 5)
    samples = [perf_data.sample(7, address, time) for time, address in enumerate(chosen, 1)]
    path.write_bytes(perf_data.pipe_layout(start_records() + samples, [perf_data.hardware_attr()]))
    return path


def line_of(text):
    return next(number for number, line in enumerate(SOURCE.read_text().splitlines(), 1)
                if text in line)
