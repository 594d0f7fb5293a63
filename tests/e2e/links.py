"""The far ends of links, all on loopback: listeners, a relay that can be cut, and an sshd."""

import contextlib
import getpass
import os
import shutil
import socket
import struct
import subprocess
import tempfile
import threading
from pathlib import Path

from harness import PMCPROF, free_port, run, running, wait_until
from servers import sshd_command


class Watched:
    """A process whose output can be read while it runs."""

    def __init__(self, process, folder):
        self.process = process
        self.folder = folder

    @property
    def stdout(self):
        return (self.folder / "stdout").read_text(errors="replace")

    @property
    def stderr(self):
        return (self.folder / "stderr").read_text(errors="replace")

    def await_message(self, words, times=1):
        def has_said():
            has_ended = self.process.poll() is not None
            found = self.stderr.count(words) >= times
            assert found or not has_ended, f"ended without '{words}': {self.stderr}"
            return found

        wait_until(has_said, f"'{words}'")

    def finish(self, status=0):
        assert self.process.wait(60) == status, self.stderr
        return self


@contextlib.contextmanager
def watched(*arguments, **options):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        with open(folder / "stdout", "wb") as out, open(folder / "stderr", "wb") as errors:
            with running(PMCPROF, *arguments, **{"stdout": out, "stderr": errors, **options}) as it:
                yield Watched(it, folder)


@contextlib.contextmanager
def listening(*arguments, **options):
    with watched(*arguments, **options) as listener:
        listener.await_message("listening on")
        yield listener


def connect(port, host="127.0.0.1"):
    return socket.create_connection((host, port), timeout=30)


def reset(connection):
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    connection.close()


def is_open(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextlib.contextmanager
def relay(port, passes):
    """Yields a port that leads to `port`.

    Connection N passes passes[N] bytes, takes as many again that never arrive, and is reset.
    Later ones pass everything.
    """
    def carry(near, limit):
        with near, connect(port) as far:
            taken = 0
            while taken < 2 * limit and (data := near.recv(4096)):
                far.sendall(data[:max(0, limit - taken)])
                taken += len(data)
            if taken >= 2 * limit:
                reset(near)

    def serve():
        with contextlib.suppress(OSError):
            for limit in [*passes, 1 << 60]:
                carry(server.accept()[0], limit)

    with socket.create_server(("127.0.0.1", 0)) as server:
        thread = threading.Thread(target=serve, daemon=True)
        thread.start()
        try:
            yield server.getsockname()[1]
        finally:
            server.shutdown(socket.SHUT_RDWR)


def make_key(path, passphrase=""):
    run("ssh-keygen", "-q", "-t", "ed25519", "-N", passphrase, "-f", path)
    return Path(f"{path}.pub").read_text()


@contextlib.contextmanager
def sshd(folder):
    """Yields an environment whose `ssh` knows three hosts, all this machine.

    `plain` runs commands with sh, `busybox` with ash after a greeting on stdout, and the key
    of `locked` has the passphrase "sesame". No file in the user's ~/.ssh is read.
    """
    port = free_port()
    shells = {"plain": "exec sh", "busybox": "echo Welcome; exec busybox ash", "locked": "exec sh"}
    (folder / "known_hosts").write_text(f"[127.0.0.1]:{port} {make_key(folder / 'host')}")
    (folder / "authorized").write_text("".join(
        f'command="{shell} -c \\"$SSH_ORIGINAL_COMMAND\\"" '
        + make_key(folder / name, "sesame" if name == "locked" else "")
        for name, shell in shells.items()))
    (folder / "sshd_config").write_text(
        f"ListenAddress 127.0.0.1:{port}\nHostKey {folder}/host\nPidFile none\nUsePAM no\n"
        f"AuthorizedKeysFile {folder}/authorized\nStrictModes no\nPermitUserRC no\n"
        "PasswordAuthentication no\nKbdInteractiveAuthentication no\n")
    (folder / "ssh_config").write_text(
        f"HostName 127.0.0.1\nPort {port}\nUser {getpass.getuser()}\nIdentityFile {folder}/%n\n"
        f"IdentitiesOnly yes\nIdentityAgent none\nUserKnownHostsFile {folder}/known_hosts\n"
        "KexAlgorithms curve25519-sha256\n")
    wrapper = folder / "bin" / "ssh"
    wrapper.parent.mkdir()
    wrapper.write_text(f'#!/bin/sh\nexec {shutil.which("ssh")} -F {folder}/ssh_config "$@"\n')
    wrapper.chmod(0o755)
    with running(*sshd_command(folder), "-D", "-e", "-f", folder / "sshd_config",
                 stderr=subprocess.DEVNULL):
        wait_until(lambda: is_open(port), "sshd")
        yield {**os.environ, "PATH": f"{wrapper.parent}:{os.environ['PATH']}"}
