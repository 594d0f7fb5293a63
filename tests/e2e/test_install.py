"""Each way to get pmcprof installs it outside the checkout, and the result does the main job."""

import json
import os
import re
import shutil

import pytest

from harness import ROOT, needs, not_sanitized, run, workload

pytestmark = [needs("git", "meson"), not_sanitized,
              pytest.mark.skipif(not (ROOT / ".git").exists(), reason="needs a git checkout")]
# No optimisation and no debug information: ccache then makes all builds but the first free.
QUICKLY = ["--buildtype=plain", "-Dtests=disabled"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("install")


def build(folder, *command, **options):
    """The static recorders take minutes, so a package gets them only in an extended test."""
    environment = {**os.environ, "CCACHE_DIR": str(folder / "ccache"), "RECORDERS": ""}
    return run(*command, env=environment, timeout=600, **options)


def fresh_clone(folder, name):
    run("git", "clone", "--quiet", f"file://{ROOT}", folder / name)
    return folder / name


def install(folder, source):
    """Installs a source tree under a prefix of its own, and removes the tree."""
    prefix = folder / f"{source.name}-prefix"
    build(folder, "meson", "setup", "build", f"--prefix={prefix}", *QUICKLY, cwd=source)
    build(folder, "meson", "install", "-C", "build", cwd=source)
    shutil.rmtree(source)
    return prefix


def check_installation(prefix, scratch):
    pmcprof, pmcstat = prefix / "bin" / "pmcprof", prefix / "bin" / "pmcstat"
    run(pmcprof, "record", "--", workload("shares.c"), 300, cwd=scratch)
    rows = json.loads(run(pmcprof, "report", "--json", cwd=scratch).stdout)["rows"]
    assert rows[0]["name"] == "heavy"
    graph = run(pmcprof, "report", "--format", "callgraph", cwd=scratch).stdout
    assert re.search(r"\bmain\b.*\bouter\b.*\bheavy\b", graph, re.DOTALL)
    assert "heavy" in run(pmcstat, "-R", "profile.pmc", "-G", "-", cwd=scratch).stdout

    run(pmcprof, "record", "--heap", "--", workload("heap.c", "-O1"), "stacks", cwd=scratch)
    assert "descend" in run(pmcprof, "report", "--event", "heap-live", cwd=scratch).stdout

    share = prefix / "share"
    pages = {page.name.removesuffix(".gz") for page in share.glob("man/man?/*")}
    committed = run("git", "-C", ROOT, "ls-tree", "--name-only", "HEAD:man").stdout
    assert pages == set(re.findall(r"^.*\.\d$", committed, re.MULTILINE)) >= {"pmcprof.1"}
    for name in ("pmcprof", "pmcstat"):
        assert "complete -F" in (share / "bash-completion" / "completions" / name).read_text()
    assert list(share.glob("zsh/*/_pmcprof"))


def test_clone_installs_and_profiles(folder, tmp_path):
    check_installation(install(folder, fresh_clone(folder, "clone")), tmp_path)


@pytest.mark.extended
def test_release_archive_installs_and_profiles(folder, tmp_path):
    source = fresh_clone(folder, "release")
    build(folder, "meson", "setup", "build", *QUICKLY, cwd=source)
    build(folder, "meson", "dist", "-C", "build", "--no-tests", "--formats=gztar", cwd=source)
    [archive] = (source / "build" / "meson-dist").glob("pmcprof-*.tar.gz")
    run("tar", "-xf", archive, "-C", folder)
    shutil.rmtree(source)
    check_installation(install(folder, folder / archive.name.removesuffix(".tar.gz")), tmp_path)


@needs("dpkg-deb", "dpkg-shlibdeps")
def test_debian_package_unpacks_and_profiles(folder, tmp_path):
    source = fresh_clone(folder, "package")
    package = build(folder, source / "scripts" / "build-deb", tmp_path, *QUICKLY).stdout.strip()
    shutil.rmtree(source)
    run("dpkg-deb", "-x", package, tmp_path / "root")
    check_installation(tmp_path / "root" / "usr", tmp_path)
    depends = run("dpkg-deb", "-f", package, "Depends").stdout
    assert all(name in depends for name in ("libc6", "libncursesw", "libpfm", "libcapstone"))
    assert (tmp_path / "root/usr/share/zsh/vendor-completions/_pmcprof").exists()


@pytest.mark.extended
@pytest.mark.timeout(3600)
@needs("dpkg-deb", "dpkg-shlibdeps")
def test_debian_package_has_a_recorder_for_each_architecture(tmp_path):
    package = run(ROOT / "scripts" / "build-deb", tmp_path, *QUICKLY, timeout=3600).stdout.strip()
    run("dpkg-deb", "-x", package, tmp_path / "root")
    machines = {"x86_64": 62, "arm64": 183, "armhf": 40, "i386": 3, "riscv64": 243}
    for arch, machine in machines.items():
        folder = tmp_path / "root/usr/lib/pmcprof/recorders" / arch
        assert int.from_bytes((folder / "pmcprof").read_bytes()[18:20], "little") == machine
        assert os.readlink(folder / "pmcstat") == "pmcprof"
