"""Hardware counters and system-wide modes, on an emulated PMU and on a real one if there is one."""

import collections
import functools
import json
import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

import cross
import guest
import stack_cases
from device_stacks import check_device_stacks
from harness import PMCPROF, flat, folded, info, not_sanitized, pmcprof, run, scratch, workload

pytestmark = [not_sanitized]

ARMHF_BUILDS = {"thumb": "glibc static thumb tables", "arm": "glibc static arm bare fp"}
HAS_PMU = any(Path("/sys/bus/event_source/devices").glob("*/events/cpu[-_]cycles"))
LOOP = 100_000_000
TWELVE = ",".join(["instructions"] * 12)
SHARES = {"heavy": 60, "medium": 30, "light": 10}
SAMPLE = "pmcprof record -e cycles -e instructions -c 500000"
# Naming kernel functions is most of a short recording's work, and slow under emulation.
SAMPLE_USER = "pmcprof record -e cycles:u -e instructions:u -c 500000"
JOIN = "echo $$ >/sys/fs/cgroup/ours/cgroup.procs"

# These measure only what they start, and so run on a real PMU as they are.
COMMAND_STEPS = {
    "count": f"pmcprof stat --json -e '{{instructions,cycles}}:u' -- loop {LOOP}",
    "multiplex": f"pmcprof stat --json -e {TWELVE} -- loop $((LONGER * {LOOP}))",
    "rotate": f"pmcprof stat --json --rotate 2 --slice 4ms -e {TWELVE} "
              f"-- loop $((LONGER * {LOOP}))",
    "threads": "pmcprof stat --json --per thread -e instructions:u "
               f"-- sh -c 'loop $((LONGER * {LOOP // 2})); true'",
    "overfull": f"pmcprof stat -e '{{{TWELVE},{TWELVE},{TWELVE}}}' -- true",
    "group": "pmcprof record -e '{cycles,instructions}' -c 500000 -o group.pmc -- plain 100",
    "default": "pmcprof record -o default.pmc -- plain 100",
}

SYSTEM_STEPS = {
    "list": "pmcprof list --json",
    "names": "pmcprof stat --json -e r8:u,inst_retired:u,arm_ac57::INST_RETIRED:u,"
             "armv8_pmuv3/event=8/u,cache-misses,sched:sched_process_exec -- loop 10000000",
    "statall": "pmcprof stat --json -a -e instructions:u -- loop 20000000",
    "statthreads": "pmcprof stat --json -a --per thread -e instructions:u -- loop 20000000",
    "statcgroup": "mkdir /sys/fs/cgroup/ours\n"
                  "pmcprof stat --json --cgroup ours -e instructions:u "
                  f"-- sh -c 'loop 30000000; {JOIN}; loop 20000000'",
    "all": f"{SAMPLE} -a -o - -- plain 200 >{guest.STREAM}",
    "cpu": f"{SAMPLE_USER} -C 0 --unwind fp -o cpu.pmc -- framed 200",
    "cgroup": f"{SAMPLE_USER} --cgroup /sys/fs/cgroup/ours -o cgroup.pmc "
              f"-- sh -c 'loop 30000000; {JOIN}; framed 200'",
    "kernel": "pmcprof record -e cycles -c 100000 -o kernel.pmc "
              "-- dd if=/dev/zero of=/dev/null bs=64k count=1000",
    "unprivileged": "echo nobody:x:65534:65534::/:/bin/sh >/etc/passwd\n"
                    "for level in 3 2; do echo $level >/proc/sys/kernel/perf_event_paranoid\n"
                    "su nobody -c 'pmcprof stat -a -- true' || true; done",
    "hostname": "ifconfig lo up; echo '127.0.0.1 desk' >/etc/hosts\n"
                "echo 'hosts: mdns4 [NOTFOUND=return] files' >/etc/nsswitch.conf\n"
                "nc -l -p 9000 -e sh -c 'cat >host.pmc' &\n"
                "until netstat -ltn | grep -q 9000; do sleep 0.01; done\n"
                "pmcprof record -e cycles:u -o desk:9000 -- loop 10000000; wait",
}

OFFLINE = ("sh -c 'taskset 2 plain 100; echo 0 >/sys/devices/system/cpu/cpu1/online; "
           "taskset 1 plain 100'")
ONLINE = "echo 1 >/sys/devices/system/cpu/cpu1/online"
UNPLUG = "echo 0 >/sys/devices/system/cpu/cpu1/online"
ARRIVAL = f"{ONLINE}; taskset 2 faults"
# CPU-wide events can be opened only once the CPU is there, which pmcprof then says.
NOTICED = f'{ONLINE}; until grep -q "came online" $STEP.stderr; do sleep 0.01; done'
COUNT_FAULTS = "pmcprof stat --json -e page-faults"

TWO_CPU_STEPS = {
    "percpu": "pmcprof stat --json -a --per cpu -e page-faults -- taskset 2 faults",
    "onecpu": "pmcprof stat --json -C 0 -e page-faults -- taskset 2 faults",
    "cputhreads": "pmcprof stat --json -C 1 --per thread -e cpu-clock -- taskset 2 plain 100",
    "rotatecpus": "pmcprof stat --json -a --per cpu --rotate 1 --slice 20ms "
                  "-e cpu-clock,cpu-clock -d 0.3",
    "statoffline": f"pmcprof stat --json -a --per cpu -e page-faults -- {OFFLINE}",
    "absent": "pmcprof stat -C 1 -- true",
    "recordoffline": f"{ONLINE}; pmcprof record -a -e cpu-clock:u -o offline.pmc -- {OFFLINE}",
    "arrival": f"{COUNT_FAULTS} -a --per cpu -- sh -c '{NOTICED}; taskset 2 faults'",
    "return": f"{COUNT_FAULTS} -C 1 "
              f"-- sh -c 'taskset 2 faults; {UNPLUG}; {NOTICED}; taskset 2 faults'",
    "commandarrival": f"{UNPLUG}; {COUNT_FAULTS} --per cpu -- sh -c '{ARRIVAL}'",
    "commandreturn": f"{COUNT_FAULTS} --per cpu -- sh -c 'taskset 2 faults; {UNPLUG}; {ARRIVAL}'",
    "threadsarrival": f"{UNPLUG}; {COUNT_FAULTS} --per thread -- sh -c '{ARRIVAL}'",
    "systemthreads": f"{COUNT_FAULTS} -a --per thread "
                     f"-- sh -c '{UNPLUG}; {NOTICED}; taskset 2 faults'",
    "recordreturn": "pmcprof record -a -e cpu-clock:u -o return.pmc "
                    f"-- sh -c '{UNPLUG}; {NOTICED}; taskset 2 plain 100'",
    "recordarrival": f"{UNPLUG}; pmcprof record -e cpu-clock:u -o arrival.pmc "
                     f"-- sh -c '{ONLINE}; sleep 0.1; taskset 2 plain 100'",
    "signed": "pmcprof record -e cpu-clock:u -F 4000 -o signed.pmc -- signed 100",
    "signedfp": "pmcprof record -e cpu-clock:u -F 4000 --unwind fp -o signedfp.pmc "
                "-- signed 100",
}

STACK_BUILDS = {
    "dynamic": (),
    "static": ("-static",),
    "signed": ("-mbranch-protection=pac-ret+leaf",),
    "debug_frame": ("-fno-asynchronous-unwind-tables", "-fno-unwind-tables"),
    "bare": ("-fno-asynchronous-unwind-tables", "-fno-unwind-tables", "-g0"),
    "frame_pointers": ("-fno-omit-frame-pointer",),
}
STACK_RUNS = [(build, case) for build in STACK_BUILDS for case in stack_cases.CASES
              if build == "dynamic" or case in ("in_prologues", "in_stubs", "in_handler")]


def programs(build):
    return {"bin/loop": build("loop.c"),
            "bin/faults": build("faults.c"),
            "bin/plain": build("shares.c"),
            "bin/framed": build("shares.c", "-fno-omit-frame-pointer")}


@functools.cache
def guest_programs():
    return {**programs(guest.cross_workload),
            "bin/signed": guest.cross_workload("shares.c", "-mbranch-protection=pac-ret",
                                               "-fno-omit-frame-pointer")}


@functools.cache
def sysroot():
    return guest.make_tree(scratch() / "guest-sysroot", guest_programs())


def boot(steps, **options):
    return guest.boot(steps, {path: guest.stripped(program)
                              for path, program in guest_programs().items()}, **options)


@pytest.fixture(scope="module")
def emulated():
    results = boot({**{name: f"export LONGER=1; {step}" for name, step in COMMAND_STEPS.items()},
                    **SYSTEM_STEPS})
    results.longer, results.analysis = 1, ("--sysroot", sysroot())
    return results


@pytest.fixture(scope="module")
def real():
    results = guest.Results(Path(tempfile.mkdtemp(dir=scratch())))
    results.longer, results.analysis = 30, ()
    tree = guest.make_tree(results.folder, {**programs(workload), "bin/pmcprof": PMCPROF})
    environment = {**os.environ, "LONGER": "30", "PATH": f"{tree}/bin:{os.environ['PATH']}"}
    for name, step in COMMAND_STEPS.items():
        run("sh", "-c", f"({step}) >{name}.stdout 2>{name}.stderr; echo $? >{name}.status",
            cwd=tree, env=environment)
    return results


@pytest.fixture(params=[
    pytest.param("emulated", marks=guest.needs_guest),
    pytest.param("real", marks=pytest.mark.skipif(not HAS_PMU, reason="this machine has no PMU"))])
def machine(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="module")
def two_cpus():
    return boot(TWO_CPU_STEPS, cpu="max,pauth-impdef=on", cpus=2)


@pytest.fixture(scope="module")
def stacks():
    files = {f"bin/{build}": workload("stacks.c", *flags, compiler=guest.CROSS + "gcc")
             for build, flags in STACK_BUILDS.items()}
    steps = {f"{build}.{case}": f"pmcprof record -e cpu-clock:u -F 10000 -o {build}.{case}.pmc "
                                f"-- {build} {case} 25"
             for build, case in STACK_RUNS}
    if shutil.which(cross.ARMHF.triplet + "-gcc"):
        for name, words in ARMHF_BUILDS.items():
            files[f"bin/{name}"] = cross.build(cross.ARMHF, "device.c", words)
            steps[name] = f"pmcprof record -e cpu-clock:u -F 10000 -o {name}.pmc -- {name} 80"
    results = guest.boot(steps, {**files, **guest.shared_libraries()}, cpu="max,pauth-impdef=on")
    results.analysis = ("--sysroot", guest.make_tree(results.folder / "root", files))
    return results


def counters(results, step):
    return json.loads(results.stdout(step))["counters"]


def values(results, step):
    return [counter["value"] for counter in counters(results, step)]


def near(count):
    return pytest.approx(count, rel=0.01)


def assert_known_profile(thread, *arguments, points=4):
    """The shares of workloads/shares.c come out, each under its whole stack."""
    stacks = {stack: count for stack, count in folded(*arguments).items() if stack[0] == thread}
    shares = collections.Counter()
    for stack, count in stacks.items():
        for name in SHARES.keys() & stack:
            callers = ("main",) if name == "light" else ("main", "outer")
            assert stack[stack.index(name) - len(callers):stack.index(name)] == callers, stack
            assert stack[1] == "_start", stack
            shares[name] += count
    total = sum(shares.values())
    assert total > 100 and total > 0.8 * sum(stacks.values()), stacks
    assert {name: 100 * count / total for name, count in shares.items()} == \
        pytest.approx(SHARES, abs=points)


@guest.needs_guest
@cross.ARMHF.needs_compiler
@pytest.mark.parametrize("name", ARMHF_BUILDS)
def test_32_bit_arm_programs_have_whole_stacks(stacks, name):
    check_device_stacks(stacks.file(name, name + ".pmc"), *stacks.analysis)


def test_a_loop_of_known_length_is_counted(machine):
    instructions, cycles = counters(machine, "count")
    assert instructions["value"] == near(LOOP) and instructions["coverage"] == 100
    assert instructions["instructions_per_cycle"] == near(instructions["value"] / cycles["value"])


def test_multiplexed_counts_are_scaled(machine):
    tolerance = 0.01 if machine.longer == 1 else 0.05
    assert values(machine, "multiplex") == [pytest.approx(machine.longer * LOOP, tolerance)] * 12
    assert any(counter["coverage"] < 90 for counter in counters(machine, "multiplex"))


def test_rotation_goes_through_more_events_than_there_are_counters(machine):
    tolerance = 0.01 if machine.longer == 1 else 0.05
    rotated = counters(machine, "rotate")
    assert values(machine, "rotate") == [pytest.approx(machine.longer * LOOP, tolerance)] * 12
    assert sum(counter["coverage"] for counter in rotated) == pytest.approx(200, abs=5)
    assert {counter["thread"] for counter in rotated} == {"loop"}


def test_a_child_that_has_exited_has_its_own_count(machine):
    threads = {counter["thread"]: counter["value"] for counter in counters(machine, "threads")}
    assert threads["loop"] == near(machine.longer * LOOP // 2)
    assert threads["sh"] < LOOP / 100


def test_a_group_that_cannot_fit_is_explained(machine):
    assert "does not fit in its group" in machine.stderr("overfull", status=1)


def test_a_sampled_group_gives_each_function_both_events(machine):
    log = machine.file("group", "group.pmc")
    for event in ("cycles", "instructions"):
        rows = flat(log, "--event", event, *machine.analysis)
        assert {name: rows[name]["total"] for name in SHARES} == pytest.approx(SHARES, abs=6)
    assert "IPC" in pmcprof("report", log, *machine.analysis).stdout


def test_the_default_event_is_cycles(machine):
    assert info(machine.file("default", "default.pmc"))["events"][0]["name"] == "cycles"


@guest.needs_guest
class TestEmulatedOnly:
    def test_list_shows_only_generic_events_that_exist(self, emulated):
        events = {event["name"] for event in json.loads(emulated.stdout("list"))["events"]}
        assert {"cycles", "INST_RETIRED", "armv8_pmuv3/cpu_cycles/", "sched:sched_switch"} <= events
        assert "cache-misses" not in events

    def test_each_way_of_naming_an_event_counts_the_same(self, emulated):
        assert values(emulated, "names") == [near(10_000_000)] * 4 + [None, 1]

    def test_the_system_and_a_cgroup_are_counted(self, emulated):
        assert values(emulated, "statall") == [near(20_000_000)]
        assert values(emulated, "statcgroup") == [near(20_000_000)]
        threads = {row["thread"]: row["value"] for row in counters(emulated, "statthreads")}
        assert threads["loop"] == near(20_000_000)

    @pytest.mark.parametrize("event", ["cycles", "instructions"])
    @pytest.mark.parametrize("step, thread", [("all", "plain"), ("cpu", "framed"),
                                              ("cgroup", "framed")])
    def test_stripped_programs_give_their_shares_and_whole_stacks(self, emulated, step, thread,
                                                                  event):
        log = emulated.file(step, "stream" if step == "all" else f"{step}.pmc")
        assert info(log)["arch"] == "aarch64" and info(log)["complete"]
        assert info(log)["lost"] == 0
        assert_known_profile(thread, log, "--event", event + ("" if step == "all" else ":u"),
                             *emulated.analysis)

    def test_a_cgroup_leaves_out_the_rest(self, emulated):
        threads = {stack[0] for stack in folded(emulated.file("cgroup", "cgroup.pmc"))}
        assert "framed" in threads and "loop" not in threads

    def test_kernel_frames_are_named_and_sit_on_user_frames(self, emulated):
        stacks = folded(emulated.file("kernel", "kernel.pmc"), *emulated.analysis)
        reading = {stack: count for stack, count in stacks.items() if "read_zero" in stack}
        # The kernel's own walk skips the caller of a function that is in its prologue.
        right = sum(count for stack, count in reading.items()
                    if stack[1].startswith("busybox+") and "vfs_read" in stack)
        assert right > 0.8 * sum(reading.values()) > 0

    def test_refusals_name_the_paranoid_level(self, emulated):
        errors = emulated.stderr("unprivileged")
        assert "perf_event_paranoid is 3" in errors
        assert re.search("whole CPUs: kernel.perf_event_paranoid is 2\n.* -p.*CAP_PERFMON", errors)

    def test_the_static_recorder_finds_a_host_by_name(self, emulated):
        assert info(emulated.file("hostname", "host.pmc"))["complete"]

    def test_counts_lie_on_their_cpu(self, two_cpus):
        first, second = counters(two_cpus, "percpu")
        assert (first["cpu"], second["cpu"]) == (0, 1)
        assert first["value"] < 500 and 6000 < second["value"] < 6500
        assert values(two_cpus, "onecpu")[0] < 500
        threads = {row["thread"]: row["value"] for row in counters(two_cpus, "cputhreads")}
        assert threads["plain"] > 90e6

    def test_rotation_on_cpus_covers_the_whole_time(self, two_cpus):
        length_ns = json.loads(two_cpus.stdout("rotatecpus"))["seconds"] * 1e9
        rows = counters(two_cpus, "rotatecpus")
        assert len(rows) == 4 and all(row["coverage"] < 100 for row in rows)
        assert all(length_ns / 2 < row["value"] < length_ns * 2 for row in rows)

    def test_a_cpu_going_offline_ends_nothing(self, two_cpus):
        assert all(value > 0 for value in values(two_cpus, "statoffline"))
        assert "CPU 1 is offline" in two_cpus.stderr("absent", status=1)
        log = two_cpus.file("recordoffline", "offline.pmc")
        assert info(log)["complete"]
        for cpu in (0, 1):
            assert "heavy" in flat(log, "--cpu", cpu, "--sysroot", sysroot())

    @pytest.mark.parametrize("step, runs", [("arrival", 1), ("return", 2), ("commandarrival", 1),
                                            ("commandreturn", 2)])
    def test_a_cpu_that_arrives_or_returns_is_counted(self, two_cpus, step, runs):
        assert 6000 * runs < values(two_cpus, step)[-1] < 6000 * runs + 1000
        assert ("CPU 1 came online" in two_cpus.stderr(step)) == ("command" not in step)

    @pytest.mark.parametrize("step", ["threadsarrival", "systemthreads"])
    def test_threads_born_on_such_a_cpu_are_followed(self, two_cpus, step):
        assert {"small", "large", "child"} <= {row["thread"] for row in counters(two_cpus, step)}

    @pytest.mark.parametrize("name", ["return", "arrival"])
    def test_such_a_cpu_is_sampled(self, two_cpus, name):
        log = two_cpus.file(f"record{name}", f"{name}.pmc")
        assert "heavy" in flat(log, "--cpu", 1, "--sysroot", sysroot())

    @pytest.mark.parametrize("build, case", STACK_RUNS)
    def test_known_stacks_come_out(self, stacks, build, case):
        log = stacks.file(f"{build}.{case}", f"{build}.{case}.pmc")
        stack_cases.check(case, folded(log, "--no-inline", *stacks.analysis))

    @pytest.mark.parametrize("step", ["signed", "signedfp"])
    def test_signed_return_addresses_are_unwound(self, two_cpus, step):
        code = run(guest.CROSS + "objdump", "-d", guest_programs()["bin/signed"]).stdout
        assert "paciasp" in code
        assert_known_profile("signed", two_cpus.file(step, f"{step}.pmc"), "--sysroot", sysroot(),
                             points=15)


@pytest.mark.parametrize("arch, most_bytes, page_bytes", [
    pytest.param("arm64", 2_000_000, 65536, marks=guest.needs_guest),
    pytest.param("x86_64", 4_000_000, 4096, marks=pytest.mark.extended)])
def test_the_static_recorder_is_small_and_loads_under_any_page_size(arch, most_bytes, page_bytes):
    program = guest.static_recorder(arch)
    headers = run("readelf", "-lW", program, stderr=subprocess.DEVNULL).stdout
    assert program.stat().st_size < most_bytes
    assert "INTERP" not in headers and "DYNAMIC" not in headers
    assert set(re.findall(r"LOAD .* (0x\w+)$", headers, re.M)) == {hex(page_bytes)}
