"""Programs for other architectures, with glibc or musl, and the guests that are not arm64."""

import base64
import dataclasses
import functools
import io
import re
import shutil
import tarfile
import tempfile
from pathlib import Path

import guest
from harness import ROOT, needs, run, scratch, workload


@dataclasses.dataclass(frozen=True)
class Machine:
    name: str  # for scripts/build-static, and Debian's
    triplet: str
    loader: str
    release: str = ""
    kernel: str = ""
    qemu: str = ""
    console: str = ""

    @property
    def needs_compiler(self):
        return needs(self.triplet + "-gcc", "apt-get")

    def fetch(self, *packages):
        """The folder in which these Debian packages are unpacked."""
        run(ROOT / "scripts" / "fetch-packages", *(self.release and ["--release", self.release]),
            self.name, *packages, timeout=900)
        return (ROOT / f"build-{self.name}-packages" / self.release / "root").resolve()


I386 = Machine("i386", "i686-linux-gnu", "ld-linux.so.2")
ARM64 = Machine("arm64", "aarch64-linux-gnu", "ld-linux-aarch64.so.1")
ARMHF = Machine("armhf", "arm-linux-gnueabihf", "ld-linux-armhf.so.3", "", "linux-image-armmp",
                "qemu-system-arm -M virt -cpu cortex-a15", "ttyAMA0")
# With the Sstc timer, QEMU 7.2 hangs under -icount.
RISCV64 = Machine("riscv64", "riscv64-linux-gnu", "ld-linux-riscv64-lp64d.so.1", "trixie",
                  "linux-image-riscv64", "qemu-system-riscv64 -M virt -cpu rv64,sstc=off", "ttyS0")
# Debian 12's kernel for it follows no frame pointers in programs.
S390X = Machine("s390x", "s390x-linux-gnu", "ld64.so.1", "trixie", "linux-image-s390x",
                "qemu-system-s390x", "ttysclp0")

NO_TABLES = ["-fno-asynchronous-unwind-tables", "-fno-unwind-tables"]
WORDS = {
    "glibc": [], "musl": [], "dynamic": [], "static": ["-static"],
    "thumb": ["-mthumb"], "arm": ["-marm"], "fp": ["-fno-omit-frame-pointer"],
    "tables": ["-g0", "-funwind-tables", "-fasynchronous-unwind-tables"],
    "debug_frame": NO_TABLES, "bare": ["-g0", *NO_TABLES],
}


@functools.cache
def musl(machine):
    """gcc's flags for it, and its loader, which is its shared library too."""
    root = machine.fetch("musl", "musl-dev")
    folder = Path(tempfile.mkdtemp(dir=scratch()))
    libraries = shutil.copytree(next(root.glob("usr/lib/*-linux-musl*")), folder / "lib",
                                ignore=shutil.ignore_patterns("libc.so"))
    loader = next(root.glob("**/ld-musl-*.so.1"))
    shutil.copy(loader, libraries / "libc.so")
    if machine.release:  # as in scripts/build-static
        for file in [*libraries.glob("*.o"), libraries / "libc.a", libraries / "libc.so"]:
            run(machine.triplet + "-objcopy", "-g", "-R", ".riscv.attributes", file)
    specs = re.sub(r"/usr/lib/[\w-]+", str(libraries), (libraries / "musl-gcc.specs").read_text())
    (folder / "specs").write_text(specs.replace("/usr/include", f"{root}/usr/include"))
    return [f"-specs={folder}/specs"], loader


def shared_libraries(machine):
    """The files that its dynamically linked programs need in a guest."""
    loader = musl(machine)[1]
    files = {f"lib/{loader.name}": loader}
    for name in (machine.loader, "libc.so.6", "libgcc_s.so.1"):
        found = run(machine.triplet + "-gcc", f"-print-file-name={name}").stdout.strip()
        files[f"lib/{name}"] = Path(found)
    return files


@functools.cache
def build(machine, source, words):
    """Compiles a workload as the words say: keys of WORDS, or gcc's own flags."""
    flags = [flag for word in words.split() for flag in WORDS.get(word, [word])]
    if "musl" in words:
        flags += musl(machine)[0]
    if machine is I386 and "dynamic" in words:  # it runs on this machine
        libraries = shared_libraries(machine)
        loader = musl(machine)[1] if "musl" in words else libraries["lib/" + machine.loader]
        flags += [f"-Wl,--dynamic-linker={loader},-rpath={loader.parent}"]
    return workload(source, *flags, compiler=machine.triplet + "-gcc")


# These kernels need modules for any other way out than the console.
INIT = """#!/bin/busybox sh
/bin/busybox --install -s /bin
export PATH=/bin
mount -t proc none /proc
mount -t sysfs none /sys
mount -t devtmpfs none /dev
dmesg -n 1
cd /out
for step in /steps/*; do
    name=${step#*-}
    STEP=$name sh -e $step >$name.stdout 2>$name.stderr </dev/null
    echo $? >$name.status
done
echo BEGIN; tar cz . | base64; echo END
sleep 1
reboot -f
"""


def boot(machine, steps, files):
    """As guest.boot, on the machine's own kernel and with its own recorder."""
    root = machine.fetch("busybox-static", machine.kernel)
    folder = Path(tempfile.mkdtemp(dir=scratch()))
    recorder = guest.static_recorder(machine.name)
    tree = guest.make_tree(folder / "tree", {"bin/busybox": next(root.glob("**/bin/busybox")),
                                             "bin/pmcprof": recorder, **files})
    for name in ("proc", "sys", "dev", "tmp", "out", "steps"):
        (tree / name).mkdir(exist_ok=True)
    for number, (name, script) in enumerate(steps.items()):
        (tree / "steps" / f"{number:03}-{name}").write_text(script + "\n")
    (tree / "init").write_text(INIT)
    (tree / "init").chmod(0o755)
    run("sh", "-c", "find . | cpio --quiet -o -H newc -R 0:0 >../initrd.cpio", cwd=tree)
    run(*machine.qemu.split(), "-m", 512, "-nic", "none", "-display", "none", "-monitor", "none",
        "-serial", f"file:{folder}/console", "-no-reboot", "-icount", "shift=1,sleep=off",
        "-kernel", max(root.glob("boot/vmlinu*")), "-initrd", folder / "initrd.cpio",
        "-append", f"console={machine.console} quiet panic=-1", timeout=900)
    console = (folder / "console").read_text(errors="replace")
    packed = re.search(r"BEGIN\n(.*)\nEND", console, re.DOTALL)
    assert packed, f"the guest did not finish:\n{console}"
    with tarfile.open(fileobj=io.BytesIO(base64.b64decode(packed[1]))) as archive:
        archive.extractall(folder / "out")
    return guest.Results(folder / "out")
