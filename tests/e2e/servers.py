"""Servers from Debian's packages, unpacked under build-ARCH-packages and never installed.

Installing one would start it as a service. The libraries that they need are in scripts/setup.
"""

import functools
import os
from pathlib import Path

from harness import ROOT, needs, run

needs_packages = needs("apt-get", "dpkg-deb")


@functools.cache
def unpacked(*packages):
    """The root of the tree that holds the files of these packages."""
    arch = run("dpkg", "--print-architecture").stdout.strip()
    run(ROOT / "scripts" / "fetch-packages", arch, *packages, timeout=900)
    return ROOT / f"build-{arch}-packages" / "root"


def sshd_command(folder):
    """The start of sshd's command line. It may leave files in folder."""
    root = unpacked("openssh-server", "libnss-wrapper")
    program = root / "usr" / "sbin" / "sshd"
    if os.geteuid() != 0:
        return [program]
    # As root it insists on an empty folder and a user of its own, which only it is told of.
    os.makedirs("/run/sshd", exist_ok=True)
    users = [line for line in Path("/etc/passwd").read_text().splitlines()
             if not line.startswith("sshd:")]
    users.append("sshd:x:65534:65534::/run/sshd:/bin/false\n")
    (folder / "passwd").write_text("\n".join(users))
    return ["env", f"LD_PRELOAD={next(root.glob('usr/lib/*/libnss_wrapper.so'))}",
            f"NSS_WRAPPER_PASSWD={folder}/passwd", "NSS_WRAPPER_GROUP=/etc/group", program]
