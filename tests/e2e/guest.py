"""An arm64 machine in QEMU: Debian's kernel, an emulated PMU, busybox and the static recorder.

    results = boot({"name": "pmcprof stat -a -- true"}, files={"bin/work": cross_workload("w.c")})
    assert "cycles" in results.stdout("name")
"""

import functools
import shutil
import subprocess
import tarfile
import tempfile
from pathlib import Path

from harness import ROOT, needs, run, scratch, workload

PACKAGES = ROOT / "build-arm64-packages" / "root"
CROSS = "aarch64-linux-gnu-"
# The Debian release that has each kernel; None is this machine's own.
RELEASES = {None: None, "5.10": "bullseye"}
MODULES = ["virtio_ring", "virtio", "virtio_mmio", "virtio_console"]
STREAM = "/dev/vport0p2"  # what a step writes here reaches the host at once, as Results.stream

# For boot: 64 MB are left beside the kernel, and an instruction takes 4 ns.
SMALL_DEVICE = {"memory_mib": 88, "instruction_shift": 2}

needs_guest = needs("qemu-system-aarch64", CROSS + "gcc", "cpio", "apt-get")

INIT = """#!/bin/busybox sh
/bin/busybox --install -s /bin
export PATH=/bin
mount -t proc none /proc
mount -t sysfs none /sys
mount -t devtmpfs none /dev
mount -t cgroup2 none /sys/fs/cgroup
mount -t tracefs none /sys/kernel/tracing
echo +pids >/sys/fs/cgroup/cgroup.subtree_control
for module in {modules}; do insmod /modules/$module.ko; done
cd /out
for step in /steps/*; do
    name=${{step#*-}}
    echo "step $name"
    STEP=$name sh -e $step >$name.stdout 2>$name.stderr </dev/null
    echo $? >$name.status
done
tar c . >/dev/vport0p1
poweroff -f
"""


class Results:
    """What the steps left in their working folder, with the output and status of each."""

    def __init__(self, folder):
        self.folder = folder
        self.stream = folder / "stream"

    def text(self, name):
        return (self.folder / name).read_text(errors="backslashreplace")

    def stderr(self, step, status=0):
        """Checks the step's status."""
        assert int(self.text(f"{step}.status")) == status, self.text(f"{step}.stderr")
        return self.text(f"{step}.stderr")

    def stdout(self, step, status=0):
        self.stderr(step, status)
        return self.text(f"{step}.stdout")

    def file(self, step, name):
        """A file that the step made, if it succeeded."""
        self.stderr(step)
        return self.folder / name


@functools.cache
def static_recorder(arch="arm64"):
    """The stripped static pmcprof, freshly built."""
    return Path(run(ROOT / "scripts" / "build-static", arch, timeout=900).stdout.strip())


@functools.cache
def kernel(linux=None):
    fetch = ROOT / "scripts" / "fetch-packages"
    release = RELEASES[linux]
    run(fetch, "arm64", "busybox-static", timeout=900)
    run(fetch, *(["--release", release] if release else []), "arm64", "linux-image-cloud-arm64",
        timeout=900)
    return max((PACKAGES.parent / release / "root" if release else PACKAGES).glob("boot/vmlinuz-*"))


def cross_workload(source, *flags):
    """Like harness.workload, but static and for arm64."""
    return workload(source, "-static", *flags, compiler=CROSS + "gcc")


def stripped(program, prefix=CROSS):
    copy = program.with_name(program.name + ".stripped")
    run(prefix + "strip", "-o", copy, program)
    return copy


def shared_libraries():
    """The files that dynamically linked programs need in the guest."""
    names = ["ld-linux-aarch64.so.1", "libc.so.6", "libm.so.6", "libgcc_s.so.1"]
    return {f"lib/{name}": Path(run(CROSS + "gcc", f"-print-file-name={name}").stdout.strip())
            for name in names}


def make_tree(folder, files):
    """Copies {path in the tree: file} into folder, which then serves as a sysroot too."""
    for path, source in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(source, folder / path)
    return folder


def make_initrd(folder, steps, files, image):
    drivers = image.parents[1] / "lib" / "modules" / image.name.removeprefix("vmlinuz-")
    tree = make_tree(folder / "tree", {
        "bin/busybox": PACKAGES / "bin" / "busybox",
        **{f"bin/{program.name}": program for program in static_recorder().parent.iterdir()},
        **{f"modules/{name}.ko": module for name in MODULES  # some are built in
           for module in drivers.rglob(f"{name}.ko")},
        **files})
    for name in ("proc", "sys", "dev", "tmp", "out", "steps", "etc"):
        (tree / name).mkdir(exist_ok=True)
    for number, (name, script) in enumerate(steps.items()):
        (tree / "steps" / f"{number:03}-{name}").write_text(script + "\n")
    (tree / "init").write_text(INIT.format(modules=" ".join(MODULES)))
    (tree / "init").chmod(0o755)
    run("sh", "-c", "find . | cpio --quiet -o -H newc -R 0:0 >../initrd.cpio", cwd=tree)
    return folder / "initrd.cpio"


def boot(steps, files=None, cpu="cortex-a57", cpus=1, counts_instructions=True, seconds=600,
         linux=None, memory_mib=512, instruction_shift=0, devices=()):
    """Runs each of {name: shell script} in turn, as root, in one boot. $STEP is its name.

    With counts_instructions, a nanosecond passes for each instruction, however busy the host is.
    Counts are exact with one CPU only. linux="5.10" boots that kernel instead of Debian's current.
    """
    folder = Path(tempfile.mkdtemp(dir=scratch()))
    results = Results(folder / "out")
    results.folder.mkdir()
    command = [
        "qemu-system-aarch64", "-M", "virt", "-cpu", cpu, "-smp", cpus, "-m", memory_mib,
        "-nic", "none", *devices,
        "-display", "none", "-monitor", "none", "-serial", f"file:{folder}/console", "-no-reboot",
        *(["-icount", f"shift={instruction_shift},sleep=off"]
          if counts_instructions else []),
        "-kernel", kernel(linux), "-initrd", make_initrd(folder, steps, files or {}, kernel(linux)),
        "-append", "console=ttyAMA0 quiet panic=-1", "-device", "virtio-serial-device"]
    for name, path in (("results", folder / "results.tar"), ("stream", results.stream)):
        command += ["-chardev", f"file,id={name},path={path}",
                    "-device", f"virtserialport,chardev={name},name={name}"]
    try:
        run(*command, timeout=seconds)
        with tarfile.open(folder / "results.tar") as archive:
            archive.extractall(results.folder)
    except (subprocess.TimeoutExpired, tarfile.TarError) as failure:
        console = (folder / "console").read_text(errors="replace")
        raise AssertionError(f"the guest did not finish:\n{console}") from failure
    return results
