"""A device on loopback, which has Debian's dropbear and busybox, and a program built for one."""

import contextlib
import functools
import getpass
import os
import platform
import shutil
import subprocess
import tempfile
from pathlib import Path
from types import SimpleNamespace

from harness import PMCPROF, folded, free_port, run, running, scratch, wait_until, workload
from links import is_open, make_key
from servers import unpacked

NO_TABLES = ["-fno-asynchronous-unwind-tables", "-fno-unwind-tables"]
ARCH = {"aarch64": "arm64"}.get(platform.machine(), platform.machine())


@functools.cache
def device_program(*flags, prefix=""):
    """workloads/interpreter.c without unwind tables: its build, and a stripped copy named app."""
    full = workload("interpreter.c", *NO_TABLES, *flags, compiler=prefix + "gcc")
    stripped = Path(tempfile.mkdtemp(dir=scratch())) / "app"
    run(prefix + "strip", "-o", stripped, full)
    return full, stripped


def true_percent(log, *flags):
    """Of the samples in interpret, those whose stack is the true one, with nothing guessed."""
    stacks = {stack: count for stack, count in folded(log, *flags).items()
              if stack[-1] == "interpret"}
    assert sum(stacks.values()) >= 50
    return 100 * sum(count for stack, count in stacks.items()
                     if stack[-3:] == ("main", "run_program", "interpret")
                     and "[guessed]" not in "".join(stack)) / sum(stacks.values())


def ssh_flags(folder, port, user):
    """They read no file of the user's, and take folder/key as the identity."""
    return ["--ssh", f"{user}@127.0.0.1", "--ssh-port", port, "--ssh-identity", folder / "key",
            "--ssh-option", "-F /dev/null -o IdentityAgent=none -o LogLevel=error",
            "--ssh-option", f"UserKnownHostsFile={folder}/known_hosts",
            "--ssh-option", "StrictHostKeyChecking=accept-new",
            "--ssh-option", "KexAlgorithms=curve25519-sha256"]


@contextlib.contextmanager
def dropbear(folder):
    """Yields flags that lead to it, and folders: its PATH, its TMPDIR and our recorders."""
    root = unpacked("dropbear-bin", "libtomcrypt1", "libtommath1", "libnss-wrapper")
    libraries = next(root.glob("usr/lib/*/libnss_wrapper.so")).parent
    port, user = free_port(), getpass.getuser()
    device = SimpleNamespace(flags=ssh_flags(folder, port, user), port=port, bin=folder / "bin",
                             tmp=folder / "tmp", recorders=folder / "recorders")
    for path in (device.bin, device.tmp, device.recorders / ARCH, folder / "home" / ".ssh"):
        path.mkdir(0o700, parents=True)
    (folder / "home").chmod(0o700)
    (device.recorders / ARCH / "pmcprof").symlink_to(PMCPROF)
    for name in run("busybox", "--list").stdout.split():
        (device.bin / name).symlink_to(shutil.which("busybox"))
    (folder / "login").write_text(
        f"echo Welcome; exec env -i PATH={device.bin} TMPDIR={device.tmp} PMCPROF_PER_THREAD=1 "
        'sh -c "$SSH_ORIGINAL_COMMAND"\n')
    keys = folder / "home" / ".ssh" / "authorized_keys"
    keys.write_text(f'command="exec sh {folder}/login" {make_key(folder / "key")}')
    keys.chmod(0o600)
    (folder / "passwd").write_text(f"{user}:x:{os.getuid()}:{os.getgid()}::{folder}/home:/bin/sh\n")
    env = {"LD_LIBRARY_PATH": str(libraries), "LD_PRELOAD": str(libraries / "libnss_wrapper.so"),
           "NSS_WRAPPER_PASSWD": str(folder / "passwd"), "NSS_WRAPPER_GROUP": "/etc/group"}
    run(root / "usr/bin/dropbearkey", "-t", "ed25519", "-f", folder / "host", env=env)
    with running(root / "usr/sbin/dropbear", "-F", "-E", "-s", "-r", folder / "host", "-P",
                 folder / "pid", "-p", f"127.0.0.1:{port}", env=env, stderr=subprocess.DEVNULL):
        wait_until(lambda: is_open(port), "dropbear")
        device.env = {**os.environ, "PMCPROF_RECORDERS": str(device.recorders)}
        yield device
