"""--ssh to a device that has only dropbear and busybox."""

import concurrent.futures
import json
import os
import re
import shutil
import signal
import stat
import subprocess

import pytest

import guest
from devices import ARCH, device_program, dropbear, ssh_flags, true_percent
from harness import (PMCPROF, ROOT, free_port, info, needs, not_sanitized, pmcprof, run, running,
                     shares_a_cpu, wait_until)
from links import make_key, watched
from servers import needs_packages

pytestmark = [needs("ssh", "ssh-keygen", "busybox"), needs_packages, shares_a_cpu]
SAMPLING = ["-e", "cpu-clock", "-F", 2000]


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with dropbear(tmp_path_factory.mktemp("dropbear")) as device:
        yield device


@pytest.fixture
def bare(server):
    """The device, with no pmcprof on it."""
    (server.bin / "pmcprof").unlink(missing_ok=True)
    shutil.rmtree(server.tmp)
    server.tmp.mkdir()
    return server


@pytest.fixture
def device(bare):
    (bare.bin / "pmcprof").symlink_to(PMCPROF)
    return bare


def on(device, command, *arguments, **options):
    return pmcprof(command, *device.flags, *arguments, **{"env": device.env, **options})


def script(path, text):
    path.unlink(missing_ok=True)
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return path


@not_sanitized
def test_recorder_is_uploaded_once_and_again_when_it_is_damaged(bare, tmp_path):
    def record():
        result = on(bare, "record", *SAMPLING, "-o", tmp_path / "log", "--", "sh", "-c", "exit 7",
                    status=7)
        assert info(tmp_path / "log")["complete"] and "\x1e" not in result.stderr
        return result.stderr

    assert f"uploading the {ARCH} recorder" in record()
    [folder] = bare.tmp.iterdir()
    assert stat.S_IMODE(folder.stat().st_mode) == 0o700
    assert sorted(path.name for path in folder.iterdir()) == ["pmcprof", "pmcstat"]
    assert "uploading" not in record()
    with open(folder / "pmcprof", "ab") as file:
        file.write(b"!")
    assert "uploading" in record()
    assert (folder / "pmcprof").read_bytes() == PMCPROF.read_bytes()


def test_folder_that_is_a_link_is_not_used(bare, tmp_path):
    (bare.tmp / f".pmcprof-{os.getuid()}").symlink_to(tmp_path)
    result = on(bare, "list", "--remote-dir", bare.tmp, status=1)
    assert "--remote-dir DIR" in result.stderr and not list(tmp_path.iterdir())


def test_missing_or_wrong_recorder_names_its_cure(bare, tmp_path):
    (tmp_path / "bin").mkdir()
    program = shutil.copy(PMCPROF, tmp_path / "bin")
    assert f"scripts/build-static {ARCH}" in run(program, "list", *bare.flags, status=1).stderr
    installed = tmp_path / "lib" / "pmcprof" / "recorders" / ARCH / "pmcprof"
    installed.parent.mkdir(parents=True)
    installed.write_bytes(b"\x7fELF for another machine")
    assert "does not run on" in run(program, "list", *bare.flags, status=1).stderr
    assert not list(bare.tmp.iterdir())


@pytest.mark.parametrize("flag", ["--symbols", "--sysroot"])
def test_rules_of_the_workstation_make_stacks_whole(device, tmp_path, flag):
    full, stripped = device_program()
    copy = tmp_path / "tree" / stripped.relative_to("/")
    copy.parent.mkdir(parents=True)
    shutil.copy(full, copy)
    result = on(device, "record", *SAMPLING, "-o", tmp_path / "log", flag, tmp_path / "tree", "--",
                stripped, 150)
    assert "lacked unwind rules" not in result.stderr and "uploading" not in result.stderr
    assert true_percent(tmp_path / "log", flag, tmp_path / "tree") >= 99


def test_top_profiles_a_running_program_with_one_command(device, tmp_path):
    full, stripped = device_program()
    name = f"app{os.getpid()}"
    with running(shutil.copy(stripped, tmp_path / name), 60000):
        result = on(device, "top", *SAMPLING, "--name", name, "--symbols", full.parent, "-d", 1,
                    "--save", tmp_path / "log")
    assert re.search(r"interpret\b", result.stdout)
    assert true_percent(tmp_path / "log", "--symbols", full.parent) >= 99


def test_older_recorder_is_used_without_rules(bare, tmp_path):
    script(bare.bin / "pmcprof", f'''case "$*" in
        *--help*) echo "usage: pmcprof record";;
        *rules*) exit 2;;
        *) exec {PMCPROF} "$@";;
        esac''')
    result = on(bare, "record", *SAMPLING, "-o", tmp_path / "log", "--symbols", tmp_path, "--",
                "true")
    assert "too old" in result.stderr and info(tmp_path / "log")["complete"]


def test_stat_and_list_print_here_and_take_a_prefix(device, tmp_path):
    prefix = script(tmp_path / "sudo", f'echo "[$1]" >{tmp_path}/ran; shift; exec "$@"')
    result = on(device, "stat", "--remote-prefix", f"{prefix} -n", "--json", "-e", "page-faults",
                "-o", tmp_path / "counts", "--", "sh", "-c", "echo said; exit 3", status=3)
    assert "said" in result.stderr and (tmp_path / "ran").read_text() == "[-n]\n"
    assert json.loads((tmp_path / "counts").read_text())["counters"][0]["value"] > 0
    with_port = ["--ssh", f"{device.flags[1]}:{device.port}", *device.flags[4:]]
    assert (pmcprof("list", "--json", "cpu-cl*", *with_port).stdout
            == pmcprof("list", "--json", "cpu-cl*").stdout)


def test_ctrl_c_makes_stat_print_its_counts(device):
    with watched("stat", *device.flags, "--json", "-e", "page-faults", "--", "sh", "-c",
                 "echo begun; exec sleep 100", start_new_session=True) as local:
        local.await_message("begun")
        os.killpg(local.process.pid, signal.SIGINT)
        local.process.wait(60)
        assert json.loads(local.stdout)["counters"][0]["value"] > 0


def test_flags_of_ssh_need_it():
    assert "goes with --ssh" in pmcprof("stat", "--ssh-port", 22, "true", status=2).stderr


GUEST_MODULES = ["failover", "net_failover", "virtio_net", "rng-core", "virtio-rng"]
GUEST_SERVER = f"""
for module in {' '.join(GUEST_MODULES)}; do insmod /modules/$module.ko || true; done
ip link set eth0 up; ip address add 10.0.2.15/24 dev eth0
mkdir -p /device/dev /device/proc /device/sys /device/tmp /device/run
for name in bin lib etc root; do cp -a /$name /device/; done
rm /device/bin/pmc*; chmod -R go-w /device
mount -o bind /device /device; mount -o remount,bind,ro /device
for name in dev proc sys; do mount -o bind /$name /device/$name; done
mount -t tmpfs -o noexec none /device/tmp
mount -t tmpfs -o size=512k none /device/run
mkdir /dev/shm; mount -t tmpfs none /device/dev/shm
chroot /device dropbearkey -t ed25519 -f /tmp/host
chroot /device app 1000000 &
chroot /device dropbear -s -r /tmp/host -P /tmp/pid
until [ -e /device/tmp/done ]; do sleep 1; done
"""


def guest_files(folder, stripped):
    run(ROOT / "scripts" / "fetch-packages", "arm64", "dropbear-bin", "libtomcrypt1", "libtommath1",
        "libgmp10", "libcrypt1", "zlib1g", "libc6", timeout=900)
    (folder / "passwd").write_text("root:x:0:0::/root:/bin/sh\n")
    make_key(folder / "key")
    drivers = guest.PACKAGES / "lib" / "modules" / guest.kernel().name.removeprefix("vmlinuz-")
    libraries = ["ld-linux-aarch64.so.1", "libc.so.6", "libtomcrypt.so.1", "libtommath.so.1",
                 "libgmp.so.10", "libcrypt.so.1", "libz.so.1"]
    return {"bin/app": stripped, "etc/passwd": folder / "passwd",
            "root/.ssh/authorized_keys": folder / "key.pub",
            "bin/dropbear": guest.PACKAGES / "usr/sbin/dropbear",
            "bin/dropbearkey": guest.PACKAGES / "usr/bin/dropbearkey",
            **{f"lib/{name}": next(guest.PACKAGES.glob(f"**/aarch64-linux-gnu/{name}"))
               for name in libraries},
            **{f"modules/{name}.ko": module for name in GUEST_MODULES
               for module in drivers.rglob(f"{name}.ko")}}


@pytest.mark.extended
@guest.needs_guest
def test_guest_with_a_read_only_root_a_noexec_tmp_and_a_full_run(tmp_path):
    full, stripped = device_program("-static", prefix=guest.CROSS)
    port = free_port()
    flags = ssh_flags(tmp_path, port, "root")
    env = {**os.environ, "PMCPROF_RECORDERS": str(tmp_path)}
    (tmp_path / "arm64").symlink_to(guest.static_recorder().parent)
    network = ["-netdev", f"user,id=net,restrict=on,hostfwd=tcp:127.0.0.1:{port}-:22",
               "-device", "virtio-net-device,netdev=net", "-device", "virtio-rng-device"]

    def list_events():
        assert not booted.done(), booted.result().stderr("server")
        result = pmcprof("list", "cycles", *flags, "--ssh-option", "ConnectTimeout=10", env=env,
                         status=None, stderr=subprocess.STDOUT)
        return "cannot reach" not in result.stdout and result.stdout

    with concurrent.futures.ThreadPoolExecutor() as pool:
        booted = pool.submit(guest.boot, {"server": GUEST_SERVER}, guest_files(tmp_path, stripped),
                             counts_instructions=False, devices=network, seconds=300)
        try:
            first = wait_until(list_events, "the guest's dropbear", 200)
            assert re.findall(r"uploading the arm64 .* to (\S+)/", first) == ["/run", "/dev/shm"]
            result = pmcprof("top", *flags, "--name", "app", "--symbols", full.parent, "-e",
                             "cpu-clock", "-d", 2, "--save", tmp_path / "log", env=env)
        finally:
            pmcprof("stat", *flags, "--", "touch", "/tmp/done", env=env, status=None)
    assert "interpret" in result.stdout and "uploading" not in result.stderr
    assert true_percent(tmp_path / "log", "--symbols", full.parent) >= 99
