"""HotSpot's frames, against the calls and the CPU times of workloads/KnownCalls.java."""

import collections
import contextlib
import functools
import gzip
import os
import re
import shutil
import signal
import struct
import subprocess
import time
from pathlib import Path

import pytest

import conda
from harness import (AS_NOBODY, PMCPROF, WORKLOADS, flat_rows, folded, info, needs, needs_root,
                     not_sanitized, pmcprof, record, recording, run, running, scratch,
                     share_tolerance, shares_a_cpu, workload)

pytestmark = needs("java", "javac")

# What each method of the workload can call, among its own.
CALLS = {
    "main": "shares small jni reuse deoptimise", "shares": "light heavy nap", "light": "spin",
    "heavy": "spin", "small": "measure Square.<init> Circle.<init> Sheet.<init>",
    "measure": "Square.area Circle.area Sheet.area", "Square.area": "square",
    "Circle.area": "circle", "Sheet.area": "sheet", "jni": "down", "down": "up", "up": "spin",
    "deoptimise": "doomed", "doomed": "beneath Base.step Derived.step",
    "beneath": "spin Derived.<init>", "Derived.<init>": "Base.<init>",
}
NOT_INLINED = ["-XX:CompileCommand=quiet", "-XX:CompileCommand=dontinline,KnownCalls*::*"]
EAGER_FREEING = ["-Xbatch", "-Xmx32m", "-XX:SweeperThreshold=0.01"]
MODES = {
    "as usual": [],
    "interpreted": ["-Xint"],
    "C1": ["-XX:TieredStopAtLevel=1", *NOT_INLINED],
    "C2": ["-XX:-TieredCompilation", *NOT_INLINED],
}


@pytest.fixture(scope="module", params=["installed", pytest.param(25, marks=pytest.mark.extended)])
def jdk(request):
    return installed_jdk() if request.param == "installed" else \
        conda.fetch(f"openjdk={request.param}") / "lib" / "jvm"


def installed_jdk():
    return Path(shutil.which("javac")).resolve().parents[1]


@functools.cache
def classes():
    folder = scratch() / "classes"
    run("javac", "-J-XX:TieredStopAtLevel=1", "--release", 17, "-d", folder,
        WORKLOADS / "KnownCalls.java", WORKLOADS / "Methods.java")
    return folder


def known_calls(jdk, length_ms, *cases, flags=(), ending=("linger",)):
    """It lingers, since a recorder that is stalled until the VM has gone can read no names."""
    include = installed_jdk() / "include"
    library = workload("known_calls_jni.c", "-shared", "-fPIC", f"-I{include}",
                       f"-I{include}/linux")
    return [jdk / "bin" / "java", "-cp", classes(), f"-Dlibrary={library}", "-XX:+UseG1GC",
            "-XX:+PerfDisableSharedMem", *flags, "KnownCalls", length_ms, *cases, *ending]


@functools.cache
def mode_log(jdk, mode):
    log = scratch() / f"java-{jdk.parent.name}-{mode}.pmc"
    return record(log, *known_calls(jdk, 300, "shares", "small", "jni", flags=MODES[mode]))


def own_methods(stack):
    return [frame[len("KnownCalls."):] for frame in stack if re.match(r"KnownCalls[.$]", frame)]


def under(stacks, *methods):
    """The samples that have these calls in a row."""
    wanted = f";{';'.join(methods)};"
    return sum(count for stack, count in stacks.items()
               if wanted in f";{';'.join(own_methods(stack))};")


def check_calls(log):
    stacks = folded(log)
    total = sum(count for stack, count in stacks.items() if own_methods(stack))
    false, short = collections.Counter(), collections.Counter()
    for stack, count in stacks.items():
        methods = own_methods(stack)
        if any(callee not in CALLS.get(caller, "").split()
               for caller, callee in zip(methods, methods[1:])):
            false[stack] = count
        if methods and ("JavaMain" not in stack or methods[0] not in ("main", "<clinit>")):
            short[stack] = count
    assert sum(false.values()) <= 1 + total / 1000, false
    assert sum(short.values()) <= 2 + total / 100, short
    # The VM's own start is left aside: its native stacks are cut at pages that it has not touched.
    ends = info(log)["stack_ends"]
    assert ends["no_rule"] + ends["guessed"] <= 2 + total / 100
    return stacks


@pytest.mark.parametrize("mode", [
    "as usual", *(pytest.param(mode, marks=not_sanitized) for mode in ("interpreted", "C1", "C2"))])
def test_every_call_is_true(jdk, mode):
    stacks = check_calls(mode_log(jdk, mode))
    assert under(stacks, "main", "shares", "heavy", "spin")
    assert under(stacks, "main", "small", "measure", "Sheet.area")


@pytest.mark.parametrize("mode", ["as usual", pytest.param("interpreted", marks=not_sanitized)])
def test_native_frames_lie_between_the_java_frames(jdk, mode):
    lines = [";".join(stack) for stack in folded(mode_log(jdk, mode))]
    down = r"JavaMain;.*KnownCalls\.jni;KnownCalls\.down;Java_KnownCalls_down;"
    assert any(re.search(f"{down}native_work$", line) for line in lines)
    up = [line for line in lines if "KnownCalls.up" in line and "JavaMain" in line]
    assert up and all(re.search(rf"{down}.*KnownCalls\.up", line) for line in up)


@pytest.mark.parametrize("mode", ["as usual", pytest.param("interpreted", marks=not_sanitized)])
def test_hottest_line_is_named_with_its_file(jdk, mode):
    source = (WORKLOADS / "KnownCalls.java").read_text().splitlines()
    line = next(number for number, text in enumerate(source, 1) if "the hot line" in text)
    rows = flat_rows(mode_log(jdk, mode), "--by", "line", "--focus", "KnownCalls.shares")
    assert rows[0]["name"].endswith(f"KnownCalls.java:{line}")


def test_methods_reach_every_output(jdk):
    log = mode_log(jdk, "as usual")
    assert "the hot line" in pmcprof("annotate", log, "--function", "KnownCalls.spin",
                                     cwd=WORKLOADS).stdout
    assert "KnownCalls.spin" in pmcprof("top", log, "--batch", "--speed", "max").stdout
    for kind in ("pprof", "firefox", "callgrind", "jsonl"):
        path = scratch() / f"java.{kind}"
        pmcprof("export", log, "--to", kind, "-o", path)
        data = path.read_bytes()
        assert b"KnownCalls.spin" in (gzip.decompress(data) if data[:1] == b"\x1f" else data)


@not_sanitized
def test_short_bursts_between_sleeps_have_their_shares(tmp_path, jdk):
    log = tmp_path / "log"
    output = pmcprof("record", "-e", "cpu-clock", "-F", 4999, "-o", log, "--",
                     *known_calls(jdk, 1500, "bursts")).stdout
    true = {name: int(time_ns) for name, time_ns in map(str.split, output.splitlines())}
    stacks = check_calls(log)
    light, heavy = (under(stacks, "shares", name) for name in ("light", "heavy"))
    share = 100 * true["light"] / sum(true.values())
    assert 100 * light / (light + heavy) == \
        pytest.approx(share, abs=2 + share_tolerance(share, light + heavy))


@not_sanitized
@shares_a_cpu
def test_last_samples_before_the_exit_have_their_callers(tmp_path, jdk):
    check_calls(record(tmp_path / "log", *known_calls(jdk, 300, "shares", ending=())))


@not_sanitized
def test_frame_that_awaits_deoptimisation_keeps_its_callers(tmp_path, jdk):
    flags = ["-Xbatch", "-XX:CompileCommand=quiet", "-XX:+PrintCompilation",
             "-XX:CompileCommand=dontinline,KnownCalls::beneath"]
    log = tmp_path / "log"
    output = pmcprof("record", "-e", "cpu-clock", "-F", 2000, "-o", log, "--",
                     *known_calls(jdk, 2000, "deoptimise", flags=flags)).stdout
    assert re.search(r" 4 +KnownCalls::doomed .*made not entrant", output)
    assert under(check_calls(log), "main", "deoptimise", "doomed", "beneath", "spin")


def check_rounds(log):
    """A thread runs only the class with its number, and the next class takes that one's place."""
    named = [(stack[0], number) for stack in folded(log) if stack[0].startswith("Round")
             for number in re.findall(r"\$(Round\d+)\.", ";".join(stack))]
    assert [pair for pair in named if pair[0] != pair[1]] == []
    return named


@not_sanitized
@pytest.mark.parametrize("mode", ["interpreted", "C1"])
@pytest.mark.parametrize("is_late", [pytest.param(False, marks=pytest.mark.extended), True])
def test_freed_code_does_not_get_the_name_of_its_successor(tmp_path, jdk, mode, is_late):
    flags = [*MODES[mode], *EAGER_FREEING]
    log = tmp_path / "log"
    with running(PMCPROF, "record", "-e", "cpu-clock", "-F", 1000, "-o", log, "--",
                 *known_calls(jdk, 1500, "reuse", flags=flags)) as recorder:
        while is_late and recorder.poll() is None:
            recorder.send_signal(signal.SIGSTOP)
            time.sleep(0.15)
            recorder.send_signal(signal.SIGCONT)
            time.sleep(0.05)
        assert recorder.wait(120) == 0
    assert check_rounds(log) or is_late


@not_sanitized
def test_code_that_is_freed_before_the_first_walk_gets_no_successors_name(tmp_path, jdk):
    # The recorder starts late, and the VM then stands still while it catches up.
    script = ('kill -STOP $PPID; (sleep 0.4; kill -STOP $$; kill -CONT $PPID; sleep 0.3; '
              'kill -CONT $$) & exec "$@"')
    command = known_calls(jdk, 1200, "reuse", flags=[*MODES["C1"], *EAGER_FREEING])
    assert check_rounds(record(tmp_path / "log", "sh", "-c", script, "sh", *command,
                               flags=("-F", 1000, "--ring-size", "32M")))


@contextlib.contextmanager
def running_java(jdk, case):
    """Its classes are loaded, since it has printed the shares of a first run of the case."""
    with running(*known_calls(jdk, 300, *[case] * 400), stdout=subprocess.PIPE) as java:
        java.stdout.readline()
        yield java


@not_sanitized
def test_running_process_has_frames_while_it_waits(tmp_path, jdk):
    log = tmp_path / "log"
    with running_java(jdk, "bursts") as java:
        with recording(log, "--off-cpu", "-p", java.pid) as recorder:
            assert "TracerPid:\t0\n" in Path(f"/proc/{java.pid}/status").read_text()
            java.stdout.readline()
            java.stdout.readline()
            recorder.send_signal(signal.SIGINT)
            recorder.wait(60)
    assert under(folded(log, "-e", "off-cpu"), "main", "shares", "nap")


@needs_root
@not_sanitized
def test_unprivileged_user_gets_the_frames(jdk):
    folder = scratch() / f"nobody-{jdk.parent.name}"
    folder.mkdir()
    folder.chmod(0o777)
    if run(*AS_NOBODY, "test", "-x", jdk / "bin" / "java", status=None).returncode:
        pytest.skip("other users cannot run this JDK")
    run(*AS_NOBODY, shutil.copy(PMCPROF, folder), "record", "-e", "cpu-clock", "-F", 2000, "-o",
        folder / "log", "--", *known_calls(jdk, 300, "shares"), cwd=folder)
    assert under(check_calls(folder / "log"), "main", "shares", "heavy", "spin")


@functools.cache
def vm_of_another_version():
    """The folder of a libjvm.so that calls itself version 99."""
    home, copy = installed_jdk(), scratch() / "jdk-99"
    run("cp", "--recursive", "--symbolic-link", home, copy)
    library = copy / "lib" / "server" / "libjvm.so"
    data = bytearray(library.read_bytes())
    address = int(re.search(r"(\w+) . _ZN19Abstract_VM_Version17_vm_major_versionE",
                            run("nm", library).stdout)[1], 16)
    start, offset = re.search(r" \.data +PROGBITS +(\w+) (\w+)",
                              run("readelf", "-SW", library).stdout).groups()
    struct.pack_into("=i", data, address - int(start, 16) + int(offset, 16), 99)
    library.unlink()
    library.write_bytes(data)
    return library.parent


@not_sanitized
@pytest.mark.parametrize("frame_pointers", "+-")
def test_unknown_version_is_said_and_gets_native_stacks(tmp_path, frame_pointers):
    log = tmp_path / "log"
    try:
        result = pmcprof(
            "record", "-e", "cpu-clock", "-F", 2000, "-o", log, "--", "sh", "-c",
            'echo $$ >pid; exec "$@"', "sh", "java", f"-XXaltjvm={vm_of_another_version()}", "-cp",
            classes(), "-XX:+UnlockDiagnosticVMOptions", "-XX:+DumpPerfMapAtExit",
            f"-XX:{frame_pointers}PreserveFramePointer", "-XX:CompileCommand=quiet",
            "-XX:CompileCommand=dontinline,Methods::*", "Methods", cwd=tmp_path)
        stacks = {";".join(stack[1:]): count for stack, count in folded(log, "--no-inline").items()}
    finally:
        os.unlink(f"/tmp/perf-{(tmp_path / 'pid').read_text().strip()}.map")
    assert re.search("HotSpot .* is not a version that pmcprof knows", result.stderr)
    assert not [line for line in stacks if re.search("clock_gettime.*Methods", line)]
    tiny = {line: count for line, count in stacks.items() if "Methods.tiny" in line}
    shape = r"[^;]+;.*;JavaMain;.*;(Interpreter|[^;]*Methods\.middle[^;]*);[^;]*Methods\.tiny"
    right = sum(count for line, count in tiny.items() if re.match(shape, line))
    assert right > 0.9 * sum(tiny.values()) > 50, tiny
