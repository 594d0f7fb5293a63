"""CPython's frames, on a program whose stacks and shares are known.

Debian's Python, static and as a library, is tested always; conda-forge's versions on request.
"""

import collections
import functools
import gzip
import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest

import conda
from harness import (AS_NOBODY, ROOT, WORKLOADS, flat, folded, info, needs_root, not_sanitized,
                     pmcprof, record, run, running, scratch, share_tolerance, shares_a_cpu,
                     wait_until, workload)

pytestmark = needs_root

DEBIAN = "/usr/bin/python3"
SCRIPT = WORKLOADS / "python_stacks.py"
OTHERS = [f"python=3.{minor}" for minor in range(9, 16)] + ["python-freethreading=3.14"]
ALL = [DEBIAN, *(pytest.param(name, marks=pytest.mark.extended) for name in OTHERS)]
every_python = pytest.mark.parametrize("python", ALL, indirect=True)

# The callers of spin, by the name under which it counts their time.
MIXED = {
    "plain": ("plain",),
    "generator": ("delegate", "generator"),
    "key": ("key",),
    "coroutine": ("coroutine",),
    "callback": ("callback",),
    "größe_λ": ("größe_λ",),
    "__init__": ("__init__",),
}


@pytest.fixture
def python(request):
    name = request.param
    return name if name == DEBIAN else conda.fetch(name) / "bin" / "python3"


def library():
    return workload("python_library.c", "-shared", "-fPIC")


@functools.cache
def scene(python, *arguments, flags=()):
    """A log of the workload, and the CPU time that it says each caller of spin took."""
    log = scratch() / f"python-{scene.cache_info().misses}.pmc"
    result = pmcprof("record", "-e", "cpu-clock", "-F", 2000, *flags, "-o", log, "--", python,
                     SCRIPT, *arguments)
    assert "Python" not in result.stderr
    return log, json.loads(result.stdout)


def mixed(python=DEBIAN, *flags):
    return scene(python, "mixed", 0.6, library(), flags=flags)


def python_frames(stack):
    """The workload's own functions. Names include their class only from 3.11."""
    own = set(re.findall(r"def (\w+)\(", SCRIPT.read_text()))
    return tuple(name for name in (frame.rpartition(".")[2] for frame in stack[1:])
                 if name in own)


def spinning(log, *flags):
    return {stack: count for stack, count in folded(log, *flags).items() if "spin" in stack}


def check_mixed(log, spent, without=None):
    """`without` is a function that is left out, of both the stacks and the truth."""
    stacks = collections.Counter()
    for stack, count in spinning(log).items():
        stacks[tuple(frame for frame in stack if frame != f"Box.{without}")] += count
    total = sum(stacks.values())
    true = {("mixed", *(caller for caller in callers if caller != without), "spin"): name
            for name, callers in MIXED.items()}
    assert total > 0.7 * 2000 * sum(spent.values())
    assert [stack for stack in stacks if python_frames(stack) not in true] == []
    for frames, name in true.items():
        share = 100 * spent[name] / sum(spent.values())
        found = sum(count for stack, count in stacks.items() if python_frames(stack) == frames)
        assert abs(100 * found / total - share) < share_tolerance(share, total), name
    assert sum(count for stack, count in stacks.items() if stack[1] == "_start") > 0.99 * total
    assert all("<module>" in stack for stack in stacks)


@pytest.mark.parametrize("walker", ["auto", "copy"])
@every_python
def test_every_kind_of_call_has_its_true_callers_and_share(python, walker):
    log, spent = mixed(python) if walker == "auto" else mixed(python, "--walker", walker)
    check_mixed(log, spent)
    assert info(log)["walker"] == ("kernel" if walker == "auto" else "copy")


@every_python
def test_native_and_kernel_frames_are_in_their_true_order(python):
    stacks = spinning(mixed(python)[0])
    order = ["mixed", "call_back", "pass_on", "callback", "spin"]
    called_back = [stack for stack in stacks if "callback" in stack]
    assert called_back
    assert all([frame for frame in stack if frame in order] == order for stack in called_back)
    in_kernel = [stack for stack in stacks if any("clock_gettime" in frame for frame in stack)]
    assert in_kernel and all(stack[-1] != "spin" for stack in in_kernel)


@every_python
def test_interpreter_is_folded_away_unless_asked_for(python):
    log, _ = mixed(python)
    for stack in spinning(log):
        assert "_PyEval_EvalFrameDefault" not in stack[stack.index("<module>"):]
        assert "key" not in stack or stack[stack.index("key") - 1] == "mixed"
    shown = [stack for stack in spinning(log, "--runtime-frames") if "key" in stack]
    assert shown
    for stack in shown:
        assert any("EvalFrame" in frame for frame in stack[stack.index("mixed"):stack.index("key")])


def line_of(mark):
    lines = SCRIPT.read_text().splitlines()
    return next(number for number, text in enumerate(lines, 1) if text.endswith(f"# {mark}"))


@every_python
def test_lines_are_those_of_the_source(python):
    rows = flat(mixed(python)[0], "--by", "line", "--focus", "plain")
    loop, body, call = (rows[f"{SCRIPT.name}:{line_of(mark)}"]
                        for mark in ("spin-loop", "spin-body", "plain-call"))
    assert loop["self"] + body["self"] > 0.6 * call["total"]
    assert call["total"] > 0.98 * max(row["total"] for row in rows.values())


@every_python
@shares_a_cpu
def test_threads_forks_and_asyncio(python):
    stacks = spinning(scene(python, "family", 0.4)[0])
    assert {python_frames(stack) for stack in stacks} == {
        ("first_thread", "spin"), ("second_thread", "spin"), ("family", "forked", "spin"),
        ("family", "task", "coroutine", "spin")}
    assert sum(count for stack, count in stacks.items() if "forked" in stack) > 150
    assert all(any("run_forever" in frame for frame in stack)
               for stack in stacks if "task" in stack)


@every_python
def test_bursts_between_sleeps_get_their_share(python):
    log, spent = scene(python, "bursts", 0.3, flags=("-F", 10000))
    stacks = spinning(log)
    total = sum(stacks.values())
    share = 100 * spent["burst"] / sum(spent.values())
    found = sum(count for stack, count in stacks.items() if "burst" in stack)
    assert abs(100 * found / total - share) < share_tolerance(share, total)
    assert total > 0.7 * 10000 * sum(spent.values())


@every_python
def test_code_that_is_freed_at_once_keeps_its_own_name(python):
    stacks = spinning(scene(python, "short_lived", 0.3)[0])
    names = set()
    for stack in stacks:
        name, callee = stack[stack.index("short_lived") + 1:][:2]
        assert re.fullmatch(r"even_\d+" if callee == "spin" else r"odd_\d+", name), stack
        names.add(name)
    assert len(names) > 120


@every_python
def test_calls_that_last_nanoseconds_are_never_false(python):
    true = {("tiny", "left"), ("tiny", "right"), ("tiny", "ticks"), ("tiny", "__init__"),
            ("left", "left_leaf"), ("right", "right_leaf"), ("ticks", "tick"),
            ("__init__", "built")}
    log, _ = scene(python, "tiny", 0.6, flags=("-F", 10000))
    stacks = [(python_frames(stack), count) for stack, count in folded(log).items()
              if "tiny" in stack]
    total = sum(count for _, count in stacks)
    false = sum(count for frames, count in stacks if not true.issuperset(zip(frames, frames[1:])))
    assert total > 0.8 * 6000 and false <= 0.001 * total
    assert true <= {call for frames, _ in stacks for call in zip(frames, frames[1:])}


def test_subinterpreter_continues_the_stack_that_runs_it():
    stacks = spinning(scene(DEBIAN, "subinterpreter", 0.2)[0])
    assert {python_frames(stack) for stack in stacks} == {("subinterpreter", "plain", "spin")}


@pytest.mark.parametrize("depth, is_whole", [(900, True), (2500, False)])
@every_python
def test_deep_stack_is_whole_or_says_that_it_is_cut(python, depth, is_whole):
    log, _ = scene(python, "deep", 0.3, depth)
    stacks = spinning(log)
    # The first samples go by the copy, which may end before the root.
    stack = max(stacks, key=stacks.get)
    if is_whole:
        assert stack[1] == "_start" and stack.count("descend") == depth + 1
    else:
        assert stack[1] == "descend" and stack.count("descend") > 1000
        assert info(log)["stack_ends"]["cut"] >= stacks[stack]


@every_python
def test_running_process_with_its_waits(python, tmp_path):
    with running(python, SCRIPT, "serve", 600, stdin=subprocess.PIPE,
                 stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        wait_until(lambda: any("pipe" in path.read_text()
                               for path in Path(f"/proc/{process.pid}/task").glob("*/wchan")),
                   "the thread to block")
        pmcprof("record", "-e", "cpu-clock", "--off-cpu", "-p", process.pid, "-d", "0.7s", "-o",
                tmp_path / "log")
    waits = {python_frames(stack) for stack in folded(tmp_path / "log", "-e", "off-cpu")}
    assert {("blocked",), ("serve", "bursts", "nap")} <= waits
    assert ("serve", "bursts", "plain", "spin") in map(python_frames, spinning(tmp_path / "log"))


def config(python, name):
    return run(python, "-c", f"import sysconfig; print(sysconfig.get_config_var('{name}'))"
               ).stdout.strip()


@every_python
def test_shared_library(python, tmp_path):
    shared = sorted(Path(config(python, "LIBDIR")).glob("libpython3.*.so.1.0"), key=str)
    shared = [path for path in shared if "d.so" not in path.name]
    if not shared:
        pytest.skip("this Python comes without a shared library")
    host = workload("python_host.c", shared[0], f"-Wl,-rpath,{shared[0].parent}")
    home = config(python, "prefix")
    result = pmcprof("record", "-e", "cpu-clock", "-F", 2000, "-o", tmp_path / "log", "--", "env",
                     f"PYTHONHOME={home}", host, SCRIPT, "mixed", 0.5, library())
    check_mixed(tmp_path / "log", json.loads(result.stdout))


@not_sanitized
@every_python
def test_offsets_are_those_of_the_headers(python):
    include = Path(config(python, "INCLUDEPY"))
    if not (include / "Python.h").exists():
        pytest.skip("needs Python's headers")
    theirs = run(workload("python/their_layout.c", f"-I{include}", f"-I{include}/internal", "-w"))
    start = run(python, "-c", "import ctypes, sys; sys.stdout.buffer.write("
                "(ctypes.c_char * 1024).in_dll(ctypes.pythonapi, '_PyRuntime').raw "
                "if sys.version_info >= (3, 13) else b'')", text=False).stdout
    version = run(python, "-c", "import sys; print(sys.hexversion)").stdout.strip()
    program = workload("python/own_layout.c", f"-I{ROOT}/lib",
                       ROOT / "lib/runtime/python/layouts.c")
    ours = run(program, version, input=start, text=False).stdout.decode()
    expected = set(theirs.stdout.splitlines())
    assert len(expected) >= 20 and expected <= set(ours.splitlines())
    assert {line for line in ours.splitlines() if not line.endswith(" 0")} <= expected


def test_log_reads_without_the_program_in_every_output(tmp_path):
    log, _ = mixed()
    elsewhere = ("--sysroot", tmp_path)
    row = flat(log, *elsewhere)["spin"]
    assert row["object"].endswith(SCRIPT.name)
    # Debian's Python is stripped, and has no name for most of its own frames.
    assert not [frame for stack in spinning(log, *elsewhere) for frame in stack[1:]
                if re.match(r"python3.*\+0x", frame)]
    assert "größe_λ" in pmcprof("diff", log, mixed(DEBIAN, "--walker", "copy")[0], "--function",
                                "spin").stdout
    for kind in "callgrind", "flamegraph", "jsonl", "pprof", "firefox":
        pmcprof("export", log, "--to", kind, "-o", tmp_path / kind, *elsewhere)
        data = (tmp_path / kind).read_bytes()
        data = gzip.decompress(data) if data.startswith(b"\x1f\x8b") else data
        assert b"delegate" in data, kind


def test_annotate_shows_the_source_alone():
    text = pmcprof("annotate", mixed()[0], "--function", "spin").stdout
    assert re.search(rf"\d%? +{line_of('spin-body')} \| +number \*= number", text), text
    # Now and then a sample falls on the function's entry.
    assert re.search(r"^ +(0\.\d+% +)?\d+ \| def spin", text, re.MULTILINE), text
    assert not re.search(r"[0-9a-f]{4}:$|note:", text, re.MULTILINE), text


def test_version_that_is_not_known_gets_native_stacks(tmp_path):
    program = workload("python_future.c", "-rdynamic")
    result = pmcprof("record", "-e", "cpu-clock", "-o", tmp_path / "log", "--", program)
    assert "CPython 3.99 is not a version that pmcprof knows" in result.stderr
    assert flat(tmp_path / "log")["PyEval_EvalFrameEx"]["total"]


def unprivileged(python, *arguments):
    """Records as a user who can read neither the tests' folder nor, maybe, conda's."""
    folder = scratch() / "python-nobody"
    folder.mkdir(exist_ok=True)
    folder.chmod(0o777)
    shutil.copy(SCRIPT, folder)
    program = shutil.copy(pmcprof("--version").args[0], folder)
    if run(*AS_NOBODY, program, "record", "-e", "cpu-clock", "-o", folder / "log", "--", python,
           "-V", status=None).returncode:
        pytest.skip("an unprivileged user cannot sample this Python")
    result = run(*AS_NOBODY, program, "record", "-e", "cpu-clock", "-F", 2000, "-o", folder / "log",
                 "--", python, *arguments, cwd=folder)
    return folder / "log", result


def test_unprivileged_user_is_told_what_gives_frames():
    log, result = unprivileged(DEBIAN, SCRIPT.name, "plain", 0.1)
    assert re.search(r"Python's frames are missing: .*root.*-X perf", result.stderr)
    assert "spin" not in flat(log)


@pytest.mark.extended
@pytest.mark.parametrize("python", OTHERS[3:], indirect=True)
def test_unprivileged_stacks_are_whole_with_x_perf(python):
    log, result = unprivileged(python, "-X", "perf", SCRIPT.name, "mixed", 0.6, library())
    assert "Python's frames" not in result.stderr
    # 3.13 enters the __init__ of a class that is called often without its trampoline.
    is_3_13 = config(python, "VERSION") == "3.13"
    check_mixed(log, json.loads(result.stdout), without="__init__" if is_3_13 else None)


@pytest.mark.extended
@pytest.mark.parametrize("python", OTHERS[3:], indirect=True)
def test_x_perf_does_not_double_the_frames_that_bpf_reads(python, tmp_path):
    log = record(tmp_path / "log", python, "-X", "perf", SCRIPT, "plain", 0.3)
    assert {python_frames(stack) for stack in spinning(log)} == {("plain", "spin")}
    assert not [name for name in flat(log) if name.startswith("py::")]
