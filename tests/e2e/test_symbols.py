"""Where names come from, and where they must never come from."""

import contextlib
import http.server
import os
import re
import shutil
import threading
from pathlib import Path

import pytest

from harness import WORKLOADS, flat, folded, needs, pmcprof, record, run, shares_a_cpu, workload
from symbol_tools import (RESOLVE, build_id_path, copy, functions_of, inside, nameless_log,
                          offset_of, on_x86, stripped_recording)

pytestmark = shares_a_cpu

NO_BUILD_ID = "-Wl,--build-id=none"


def names_at(program, addresses):
    """The function that holds each address, or "??"."""
    text = run(RESOLVE, program, input=" ".join(map(hex, addresses))).stdout
    return [block.split("\n")[-2] for block in text.strip().split("\n\n")]


def heaviest(rows):
    return max(rows, key=lambda name: rows[name]["self"])


def assert_reads_in_full(log, *flags):
    rows = flat(log, *flags)
    assert rows["host"]["total"] > 80 and rows["hot"]["self"] > rows["cool"]["self"] > 10


def split_off_debug_file(program, target):
    target.parent.mkdir(parents=True, exist_ok=True)
    run("objcopy", "--only-keep-debug", program, target)
    return target


def test_inlined_functions_are_frames_unless_turned_off(tmp_path):
    log = record(tmp_path / "log", workload("inlined.c"), 400)
    assert folded(log).most_common(1)[0][0][-4:] == ("main", "host", "middle", "hot")
    assert folded(log, "--no-inline").most_common(1)[0][0][-2:] == ("main", "host")
    line = (WORKLOADS / "inlined.c").read_text().split("the hot line")[0].count("\n") + 1
    rows = flat(log, "--by", "line")
    assert heaviest(rows).endswith(f"inlined.c:{line}") and 65 < rows[heaviest(rows)]["self"] < 85


@pytest.mark.parametrize("flags", [
    (), ("-no-pie",), ("-static",), (NO_BUILD_ID,),
    pytest.param(("-fuse-ld=lld", NO_BUILD_ID), marks=needs("ld.lld")),
    pytest.param(("-fuse-ld=mold", NO_BUILD_ID), marks=needs("mold")),
], ids=" ".join)
def test_stripped_program_reads_in_full_against_a_sysroot(tmp_path, flags):
    full, stripped, log = stripped_recording(*flags)
    assert re.fullmatch(r"inlined\+0x\w+", heaviest(flat(log)))
    copy(full, inside(tmp_path, stripped))
    assert_reads_in_full(log, "--sysroot", tmp_path)


@needs("llvm-objcopy")
def test_code_hash_survives_the_loss_of_section_headers(tmp_path):
    strip = ("llvm-objcopy", "--strip-sections")
    full, stripped, log = stripped_recording(NO_BUILD_ID, strip=strip)
    copy(full, inside(tmp_path, stripped))
    assert_reads_in_full(log, "--sysroot", tmp_path)


@pytest.mark.parametrize("flags", [(), ("-no-pie",),
                                   pytest.param(("-fuse-ld=lld",), marks=needs("ld.lld"))],
                         ids=" ".join)
def test_debug_file_alone_is_found_by_build_id(tmp_path, flags):
    full, stripped, log = stripped_recording(*flags)
    split_off_debug_file(full, inside(tmp_path, build_id_path(full)))
    assert_reads_in_full(log, "--sysroot", tmp_path)
    # perf.data does not say how offsets and addresses are related.
    log = nameless_log(tmp_path / "log", "file", stripped, full, offset_of(full, "host"))
    assert list(flat(log, "--sysroot", tmp_path, "--no-inline")) == ["host"]


@pytest.mark.parametrize("flags", [(), (NO_BUILD_ID,)], ids=" ".join)
@pytest.mark.parametrize("place", ["{folder}", "{folder}/.debug", "/usr/lib/debug{folder}"])
def test_debug_link_is_followed_and_checked(tmp_path, flags, place):
    full, stripped, log = stripped_recording(*flags)
    debug = inside(tmp_path, place.format(folder=stripped.parent)) / "inlined.dbg"
    split_off_debug_file(full, debug)
    run("objcopy", f"--add-gnu-debuglink={debug}", copy(stripped, inside(tmp_path, stripped)))
    assert_reads_in_full(log, "--sysroot", tmp_path)
    split_off_debug_file(workload("shares.c", *flags), debug)
    result = pmcprof("report", log, "--sysroot", tmp_path)
    assert "heavy" not in result.stdout and "inlined+0x" in result.stdout
    assert result.stderr.count("debug file of another build") == 1


@pytest.mark.parametrize("flags", [(), (NO_BUILD_ID,)], ids=" ".join)
def test_rebuilt_program_keeps_its_recorded_names(tmp_path, flags):
    program = copy(workload("inlined.c", *flags), tmp_path / "program")
    log = record(tmp_path / "log", program, 100)
    copy(workload("shares.c", *flags), program)
    result = pmcprof("report", log)
    assert "host" in result.stdout and not re.search("heavy|medium|light|outer", result.stdout)
    assert result.stderr.count("another build") == 1


@pytest.mark.parametrize("way_out", ["absolute link", "relative link", "dots", "nothing"])
def test_nothing_leads_out_of_a_sysroot(tmp_path, way_out):
    full = workload("inlined.c")
    sysroot = tmp_path / "root"
    sysroot.mkdir()
    dots = f"/{'../' * 20}{full}"
    path = {"dots": dots, "nothing": full}.get(way_out, "/inlined")
    if "link" in way_out:
        (sysroot / "inlined").symlink_to(full if way_out == "absolute link" else dots[1:])
    offset = offset_of(full, "host")
    log = nameless_log(tmp_path / "log", "file", path, full, offset)
    assert list(flat(log, "--sysroot", sysroot)) == [f"inlined+{offset:#x}"]
    copy(full, inside(sysroot, full))
    assert "host" in flat(log, "--sysroot", sysroot)


@pytest.mark.parametrize("make", [os.mkfifo, Path.mkdir, Path.touch,
                                  lambda path: path.write_text("#!/bin/sh\n"),
                                  lambda path: path.write_bytes(b"\x7fELF\2\1\1")],
                         ids=["fifo", "folder", "empty", "script", "cut"])
def test_path_that_holds_no_program_leaves_frames_unresolved(tmp_path, make):
    make(tmp_path / "odd")
    log = nameless_log(tmp_path / "log", "file", tmp_path / "odd", "", 16)
    assert list(flat(log)) == ["odd+0x10"]


@pytest.mark.parametrize("flag", ["--sysroot", "--vmlinux", "--kallsyms", "--modules"])
def test_flag_that_names_the_wrong_thing_is_an_error(tmp_path, flag):
    log = nameless_log(tmp_path / "log", "file", "/program", "", 16)
    for wrong in (tmp_path / "absent", log):
        message = pmcprof("report", log, flag, wrong, status=1).stderr
        assert str(wrong) in message and len(message.splitlines()) == 2


@needs("xz")
def test_mini_debug_info_names_local_functions(tmp_path):
    full, stripped, log = stripped_recording()
    run("strip", "--strip-debug", split_off_debug_file(full, tmp_path / "mini"))
    run("xz", tmp_path / "mini")
    run("objcopy", "--add-section", f".gnu_debugdata={tmp_path}/mini.xz",
        copy(stripped, inside(tmp_path, stripped)))
    assert flat(log, "--sysroot", tmp_path)["host"]["self"] > 80


@pytest.mark.parametrize("compiler, flags", [
    pytest.param("gcc", (), marks=on_x86),
    pytest.param("gcc", ("-fcf-protection", "-Wl,-z,ibtplt"), marks=on_x86),
    pytest.param("gcc", ("-fuse-ld=lld",), marks=[on_x86, needs("ld.lld")]),
    pytest.param("gcc", ("-fuse-ld=mold",), marks=[on_x86, needs("mold")]),
    pytest.param("aarch64-linux-gnu-gcc", (), marks=needs("aarch64-linux-gnu-gcc")),
    *(pytest.param(f"{triplet}-gcc", flags, marks=needs(f"{triplet}-gcc")) for triplet, flags in [
        ("arm-linux-gnueabihf", ()), ("i686-linux-gnu", ()), ("riscv64-linux-gnu", ()),
        ("i686-linux-gnu", ("-fno-pie", "-no-pie"))]),
], ids=str)
def test_plt_stubs_are_named_as_objdump_names_them(compiler, flags):
    program = workload("inlined.c", *flags, compiler=compiler)
    listing = run(compiler.replace("gcc", "objdump"), "-d", program).stdout
    stubs = dict(re.findall(r"^(\w+) <(\w+)[@$]plt(?:got)?>:", listing, re.M))
    assert "clock_gettime" in stubs.values()
    addresses = [int(address, 16) + into for address in stubs for into in (0, 7)]
    assert names_at(program, addresses) == [f"{name}@plt" for name in stubs.values() for _ in "12"]


@needs("aarch64-linux-gnu-gcc")
def test_arm64_mapping_symbols_name_nothing():
    program = workload("inlined.c", compiler="aarch64-linux-gnu-gcc")
    start, size = functions_of(program)["host"]
    names = set(names_at(program, range(start - 600, start + size, 4)))
    assert {"main", "host"} <= names and not any(name.startswith("$") for name in names)


@on_x86
def test_assembly_symbols_cover_only_what_is_theirs(tmp_path):
    (tmp_path / "versions").write_text("VERSION_1 { global: *; };")
    library = tmp_path / "odd.so"
    run("gcc", "-shared", "-nostdlib", WORKLOADS / "odd_symbols.S", "-o", library,
        f"-Wl,--version-script={tmp_path}/versions")
    addresses = range(functions_of(library)["sized"][0] - 16, 1 << 32, 16)[:9]
    assert names_at(library, [address + 4 for address in addresses]) == [
        "sizeless", "sized", "??", "versioned", "__vdso_one", "__vdso_two", "__vdso_three",
        "__vdso_one", "??"]
    assert names_at(library, [addresses[1] + 12, addresses[7] + 12]) == ["sized", "??"]


@needs("g++")
def test_cplusplus_names_are_demangled_and_bare(tmp_path):
    log = record(tmp_path / "log", workload("mangled.cc", compiler="g++"))
    assert folded(log).most_common(1)[0][0][-3:] == (
        "main::{lambda(long)#1}::operator()", "shapes::Grid<int>::relax", "shapes::Grid<int>::step")


@needs("rustc")
@pytest.mark.parametrize("flags, name", [
    ((), r"<?mangled::shapes::Grid>?::relax"),
    (("-Csymbol-mangling-version=v0",), r"<mangled::shapes::Grid>::relax")], ids=["usual", "v0"])
def test_rust_names_are_demangled_and_bare(tmp_path, flags, name):
    run("rustc", "-O", "-g", *flags, WORKLOADS / "mangled.rs", "-o", tmp_path / "mangled")
    rows = flat(record(tmp_path / "log", tmp_path / "mangled"), "--no-inline")
    assert re.fullmatch(name, heaviest(rows)) and rows["mangled::main"]["total"] > 50


def test_vmlinux_names_the_kernel_from_its_anchor(tmp_path):
    image = workload("inlined.c", "-no-pie", "-Wl,--defsym=_stext=main")
    functions = functions_of(image)
    offset = (functions["host"][0] - functions["main"][0]) % 2**64
    log = nameless_log(tmp_path / "log", "kernel", "[kernel.kallsyms]", image, offset)
    assert "host" in flat(log, "--vmlinux", image)
    assert list(flat(log)) == [f"[kernel.kallsyms]+{offset:#x}"]
    result = pmcprof("report", log, "--vmlinux", workload("shares.c"))
    assert "another build" in result.stderr and "[kernel.kallsyms]+0x" in result.stdout


def test_kallsyms_from_another_boot_names_kernel_and_modules(tmp_path):
    (tmp_path / "kallsyms").write_text(
        "ffffffff9a000000 T _stext\nffffffff9a000100 T schedule\nffffffff9a000200 T _etext\n"
        "ffffffffc0005000 t open_disk\t[my_disk]\nffffffffc0005080 t read_disk\t[my_disk]\n")
    logs = [nameless_log(tmp_path / "kernel", "kernel", "[kernel.kallsyms]", "", 0x110, 0x210),
            nameless_log(tmp_path / "module", "module", "/lib/my-disk.ko.xz", "", 0x90)]
    assert set(flat(*logs, "--kallsyms", tmp_path / "kallsyms")) == {
        "schedule", "[kernel.kallsyms]+0x210", "read_disk"}


@pytest.mark.parametrize("packer", ["true", pytest.param("xz", marks=needs("xz")),
                                    pytest.param("zstd --rm", marks=needs("zstd"))])
def test_module_is_found_in_a_tree_by_name(tmp_path, packer):
    module = workload("shares.c", "-r", "-nostdlib", "-Wl,--build-id", "-fno-reorder-functions")
    run(*packer.split(), copy(module, tmp_path / "tree/kernel/drivers/my-disk.ko"))
    log = nameless_log(tmp_path / "log", "module", "[my_disk]", module,
                       functions_of(module)["medium"][0] + 1)
    assert list(flat(log, "--modules", tmp_path / "tree")) == ["medium"]


def test_jit_map_names_a_recording_that_has_no_names(tmp_path):
    (tmp_path / "tmp").mkdir()
    (tmp_path / "tmp/perf-77.map").write_text("7f0000001000 20 JS:*fib app.js:1:13")
    log = nameless_log(tmp_path / "log", "jit", "[jit]", "", 0x7f0000001010)
    assert list(flat(log, "--sysroot", tmp_path)) == ["JS:*fib app.js:1:13"]


@contextlib.contextmanager
def debuginfod_server(folder, files, release=None):
    """Yields the environment that uses it. With `release`, it answers only once that is set."""
    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            if release:
                release.wait()
                return
            content = files.get(self.path, b"")
            self.send_response(200 if content else 404)
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(content)

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        try:
            yield {"DEBUGINFOD_URLS": f"http://127.0.0.1:{server.server_port}",
                   "DEBUGINFOD_CACHE_PATH": str(folder / "cache")}
        finally:
            server.shutdown()


def debuginfod_path(program):
    path = build_id_path(program, "")
    return f"/buildid/{path.parent.name}{path.name}/debuginfo"


def test_debuginfod_is_used_only_when_set_and_is_checked(tmp_path):
    full, _, log = stripped_recording()
    files = {debuginfod_path(full): full.read_bytes()}
    with debuginfod_server(tmp_path, files) as variables:
        assert "middle" in pmcprof("report", log, env=variables).stdout
        unset = {"DEBUGINFOD_CACHE_PATH": variables["DEBUGINFOD_CACHE_PATH"]}
        assert "middle" not in pmcprof("report", log, env=unset).stdout
        shutil.rmtree(tmp_path / "cache")
        files[debuginfod_path(full)] = workload("shares.c").read_bytes()
        assert not re.search("middle|heavy", pmcprof("report", log, env=variables).stdout)


def test_silent_debuginfod_server_is_given_up_once(tmp_path):
    release = threading.Event()
    with debuginfod_server(tmp_path, {}, release) as variables:
        result = pmcprof("report", stripped_recording()[2], "--sysroot", tmp_path,
                         env={**variables, "DEBUGINFOD_MAXTIME": "1"})
        release.set()
    assert result.stderr.count("out of time") == 1 and "inlined+0x" in result.stdout
