"""Simulated machines with a PMU, for the programs to run on.

    machine = Machine("intel-hybrid", kernel="5.10")
    machine.pmcprof("record", "-o", log, "--", workload("shares.c"), 300)
    assert all(event.precise_ip == 0 for event in machine.opened())

tests/machines/NAME.ini describes a machine, and the C files beside it are a preloaded stand-in
for perf_event_open that follows the rules of its drivers. An event that a driver accepts is
backed by cpu-clock, so it really counts and samples: once a nanosecond, on CPUs 0 and 1. Groups
that do not fit on the counters together take turns. What differs from a real PMU:

- No sample has skid, and a frequency starts at its final period.
- `:u` and `:k` choose the samples, but the count is of both.
- Whole CPUs can be counted, as if always busy, but not sampled (EACCES). A RAPL domain draws 50 W,
  and an uncore unit counts 0.125 a nanosecond, for its whole package on whichever CPU is named.
- Samples have no data addresses. Branch records open only with --unwind none, and are empty.
- Turns last 4 ms, and all groups run until the first one ends.
- A CPU that is taken offline refuses new events, but those that are open go on.
- Times and counts are simulated in read(2), not in the records of a ring.
"""

import configparser
import functools
import json
import os
import platform
import tempfile
import types
from pathlib import Path

import pytest

from harness import CPUS, PMCPROF, PMCSTAT, ROOT, run, running, scratch

FOLDER = ROOT / "tests" / "machines"
MACHINES = ["intel-server", "intel-hybrid", "amd-zen4", "arm-big-little", "guest"]
DEVICES = "sys/bus/event_source/devices"
REAL_CPUS = {0, 1}

needs_x86 = pytest.mark.skipif(platform.machine() != "x86_64",
                               reason="libpfm4 has its x86 tables only there")

DEFAULTS = {
    "paranoid": 2,  # 3 is Debian's
    "capability": "CAP_SYS_ADMIN",  # or "CAP_PERFMON", or "none"
    "kernel": "",  # such as "5.10": refuses what came later. "" is the running one
    "nmi_watchdog": 0,  # 1 holds a counter for cycles
    "max_sample_rate": 100000,
    "per_ns": 1,  # for counting and fixed periods; 3 is a processor of 3 GHz
    "interrupts": "work",  # "none": counts but cannot sample; "lost": accepts, but never fires
    "exclusion": "works",  # "none": refuses every exclude_* bit, as RISC-V without interrupts does
    "registers": "right",  # "wrong": samples carry the wrong user registers
    "counts": {},  # {(type, config): count}: what reading such a counter gives once it has run
}
FILES = {
    "paranoid": "proc/sys/kernel/perf_event_paranoid",
    "nmi_watchdog": "proc/sys/kernel/nmi_watchdog",
    "max_sample_rate": "proc/sys/kernel/perf_event_max_sample_rate",
    "online": "sys/devices/system/cpu/online",  # such as "0"; the target can still run on both
}


@functools.cache
def simulator():
    library = scratch() / "simulator.so"
    run("gcc", "-O1", "-g", "-Wall", "-Werror", "-D_GNU_SOURCE", "-U_FORTIFY_SOURCE", "-shared",
        "-fPIC", "-fvisibility=hidden", "-pthread", *FOLDER.glob("*.c"), "-ldl", "-o", library)
    return library


def cpu_list(cpus):
    return ",".join(map(str, cpus))


class Machine:
    """Settings are those of DEFAULTS and FILES. CPUs after the first two are always idle."""

    def __init__(self, name, cpus=2, packages=1, **settings):
        if not REAL_CPUS <= set(CPUS):
            pytest.skip("simulated machines need CPUs 0 and 1")
        self.name = name
        self.root = Path(tempfile.mkdtemp(dir=scratch(), prefix=name))
        self.root.chmod(0o755)
        description = configparser.ConfigParser(delimiters="=", interpolation=None)
        description.optionxform = str
        description.read_string((FOLDER / f"{name}.ini").read_text().format(
            even=cpu_list(range(0, cpus, 2)), odd=cpu_list(range(1, cpus, 2)),
            packages=cpu_list(range(0, cpus, cpus // packages))))
        self._write_pmus(description)
        self._write_cpus(description, cpus)
        self.write("trace", "", end="")
        (self.root / "trace").chmod(0o666)
        self.set(**{**DEFAULTS, **settings})
        self.environment = {"SIMULATED_MACHINE": self.root, "LD_PRELOAD": simulator(),
                            **description["environment"]}

    def _write_pmus(self, description):
        for pmu, number in {"software": 1, "tracepoint": 2, "breakpoint": 5}.items():
            self.write(f"{DEVICES}/{pmu}/type", number)
        for section in description.sections():
            kind, *pmus = section.split()
            for pmu in pmus if kind == "pmu" else ():
                for path, text in description[section].items():
                    self.write(f"{DEVICES}/{pmu}/{path}", text)
        (self.root / "sys/devices").mkdir()
        for folder in (self.root / DEVICES).iterdir():
            (self.root / "sys/devices" / folder.name).symlink_to(folder)

    def _write_cpus(self, description, count):
        for state in ("online", "possible", "present"):
            self.write(f"sys/devices/system/cpu/{state}", f"0-{count - 1}")
        odd = description["cpuinfo odd"] if description.has_section("cpuinfo odd") else {}
        blocks = [{"processor": cpu, **description["cpuinfo"], **(odd if cpu % 2 else {})}
                  for cpu in range(count)]
        self.write("proc/cpuinfo", "\n".join(
            "".join(f"{key}\t: {value}\n" for key, value in block.items()) for block in blocks))

    def write(self, path, text, end="\n"):
        """Replaces one of the machine's files in one step, as a program may be reading it."""
        target = self.root / path
        target.parent.mkdir(parents=True, exist_ok=True)
        (self.root / "new").write_text(f"{text}{end}")
        (self.root / "new").replace(target)

    def set(self, counts=(), **settings):
        """Takes effect at once, also in programs that are running."""
        for (kind, config), count in dict(counts).items():
            self.write(f"settings/count-{kind}-{config:x}", int(count))
        for name, value in settings.items():
            assert name in DEFAULTS or name in FILES, f"no setting {name}"
            self.write(FILES.get(name, f"settings/{name}"), value)

    def command(self, *command):
        """The words that run a command on this machine, in the process that they start."""
        variables = [f"{key}={value}" for key, value in self.environment.items()]
        cpus = REAL_CPUS & os.sched_getaffinity(0) or REAL_CPUS
        return ["taskset", "-c", cpu_list(cpus), "env", *variables, *command]

    def run(self, *command, **options):
        return run(*self.command(*command), **options)

    def running(self, *command, **options):
        return running(*self.command(*command), **options)

    def pmcprof(self, *arguments, **options):
        return self.run(PMCPROF, *arguments, **options)

    def pmcstat(self, *arguments, **options):
        return self.run(PMCSTAT, *arguments, **options)

    def trace(self):
        """Every perf_event_open so far: fields of the attr, and pmu, pid, cpu, group_fd, fd and
        error, which is "" or a name such as "EINVAL"."""
        return [types.SimpleNamespace(**json.loads(line))
                for line in (self.root / "trace").read_text().splitlines()]

    def opened(self):
        """The calls that opened an event of a simulated PMU."""
        return [call for call in self.trace() if call.pmu and not call.error]

    def forget(self):
        """Empties the trace."""
        os.truncate(self.root / "trace", 0)
