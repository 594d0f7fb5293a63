"""What the tests of the in-kernel walker share between this machine and the guest."""

import collections
import os
import platform
import re
from pathlib import Path

import pytest

from harness import PMCPROF, folded, info
from stack_cases import START

HAS_BPF = PMCPROF.exists() and b"built without BPF" not in PMCPROF.read_bytes()
needs_kernel_walker = pytest.mark.skipif(
    not HAS_BPF or os.geteuid() != 0 or not Path("/sys/kernel/btf/vmlinux").exists()
    or platform.machine() not in ("x86_64", "aarch64"), reason="needs root, BPF and BTF")


def walked_share(log):
    summary = info(log)
    return summary["walked_in_kernel"] / summary["samples"]


def deep_stack_shares(log, depth):
    """Of workloads/deep_stack.c's samples in a leaf: those that are whole, and those cut."""
    counts = collections.Counter()
    for stack, samples in folded(log, "--no-inline").items():
        for name in ("first", "second"):
            if f"{name}_leaf" not in stack:
                continue
            callers = stack[1:stack.index(f"{name}_leaf")]
            if set(callers) <= {"descend"}:
                counts["cut"] += samples
            else:
                assert re.fullmatch(f"{START};{name}_caller", ";".join(callers[:-depth])), callers
                assert set(callers[-depth:]) == {"descend"}
                counts["whole"] += samples
    assert counts.total() > 50
    return counts["whole"] / counts.total(), counts["cut"] / counts.total()
