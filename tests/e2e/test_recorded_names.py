"""Names that only the recorder can see, and so must put in the log."""

import platform
import re
import subprocess
from pathlib import Path

import pytest

from harness import (flat, needs, needs_root, pmcprof, record, run, running, shares_a_cpu,
                     wait_until, workload)
from symbol_tools import copy, needs_namespaces

pytestmark = shares_a_cpu


def record_running(log, pid):
    pmcprof("record", "-e", "cpu-clock", "-F", 2000, "-o", log, "-p", pid, "-d", "0.5")
    return log


@pytest.mark.parametrize("memory", ["anonymous", "memfd"])
def test_jit_names_outlive_their_map(tmp_path, memory):
    result = pmcprof("record", "-e", "cpu-clock", "-o", tmp_path / "log", "--",
                     workload("jitted.c"), memory)
    Path(result.stdout.strip()).unlink()
    assert flat(tmp_path / "log")["made at run time"]["self"] > 80


@needs("node")
def test_javascript_functions_are_named(tmp_path):
    script = ("function fib(n) { return n < 2 ? n : fib(n - 1) + fib(n - 2); }\n"
              "while (process.cpuUsage().user < 600000) fib(25);\n"
              "console.log(process.pid);")
    result = pmcprof("record", "-e", "cpu-clock", "--unwind", "fp", "-o", tmp_path / "log", "--",
                     "node", "--perf-basic-prof", "-e", script, cwd=tmp_path)
    Path(f"/tmp/perf-{result.stdout.strip()}.map").unlink()
    rows = flat(tmp_path / "log", "--no-inline")
    assert sum(row["self"] for name, row in rows.items() if re.search(r"\Wfib\b", name)) > 30


@pytest.mark.skipif(platform.machine() != "x86_64", reason="its code is for x86-64")
def test_functions_within_and_beside_others_keep_their_own_names(tmp_path):
    """They and two gaps share one unwind entry, and each is met after the code around it."""
    def code(name, inside=""):
        loop = "mov $3000000, %ecx; .rept 40; nop; .endr; 1: dec %ecx; jnz 1b; .fill 99, 1, 0x90\n"
        body = loop + inside + loop
        return f".type {name}, @function; {name}: {body} .size {name}, . - {name}\n" if name \
            else body

    (tmp_path / "parts.s").write_text(
        f'.globl parts; parts: .cfi_startproc; {code("outer", code("inner"))}'
        f'{code("", code("island"))} ret; .cfi_endproc; .section .note.GNU-stack, "", @progbits\n')
    (tmp_path / "main.c").write_text(
        "#include <time.h>\nvoid parts(void);\n"
        "int main(void) { while (clock() < CLOCKS_PER_SEC / 4) parts(); }")
    run("gcc", "main.c", "parts.s", "-o", "parts", cwd=tmp_path)
    log = record(tmp_path / "log", tmp_path / "parts")

    def samples():
        return {name: flat(log)[name]["samples"] for name in ("outer", "inner", "island")}

    from_file = samples()
    (tmp_path / "parts").unlink()
    assert samples() == from_file and min(from_file.values()) > 10


def test_deleted_program_is_named(tmp_path):
    program = copy(workload("shares.c"), tmp_path / "shares")
    with running(program, 100000) as process:
        program.unlink()
        copy(workload("inlined.c"), program)
        log = record_running(tmp_path / "log", process.pid)
    rows = flat(log)
    assert rows["main"]["total"] > 90 and "host" not in rows
    assert {"heavy", "medium", "light"} & set(rows)


@needs_namespaces
def test_program_in_another_mount_namespace_is_named(tmp_path):
    program = copy(workload("inlined.c"), tmp_path / "box/program")
    script = 'mount -t tmpfs none "${1%/*}" && cp "$0" "$1" && exec "$1" 100000'
    with running("unshare", "-m", "sh", "-c", script, workload("shares.c"), program) as process:
        wait_until(lambda: Path(f"/proc/{process.pid}/comm").read_text() == "program\n", "exec")
        rows = flat(record_running(tmp_path / "log", process.pid))
    assert {"heavy", "medium", "light"} & set(rows) and "host" not in rows


@needs_namespaces
def test_jit_map_in_another_pid_and_mount_namespace_is_read(tmp_path):
    script = 'exec 3<"$0" && mount -t tmpfs none /tmp && cat <&3 >/tmp/jitted && ' \
        'chmod +x /tmp/jitted && exec /tmp/jitted'
    log = record(tmp_path / "log", "unshare", "-mpf", "sh", "-c", script, workload("jitted.c"))
    assert flat(log)["made at run time"]["self"] > 60


def test_vdso_is_named_without_its_file(tmp_path):
    script = "import time\nwhile time.process_time() < 0.3:\n for _ in range(9999): time.time()"
    log = record(tmp_path / "log", "/usr/bin/python3", "-c", script)
    rows = flat(log, "--sysroot", tmp_path).values()
    assert any(row["object"] == "[vdso]" and "clock_gettime" in row["name"] for row in rows)


@needs_root
def test_kernel_is_named_without_its_files(tmp_path):
    log = record(tmp_path / "log", "dd", "if=/dev/zero", "of=/dev/null", "bs=1M", "count=3000",
                 stderr=subprocess.DEVNULL)
    rows = flat(log, "--sysroot", tmp_path)
    assert rows["vfs_read"]["total"] > 30 and "kernel" in rows["vfs_read"]["object"]
