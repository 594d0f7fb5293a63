"""Code that is not simply a mapped ELF file with a symbol table, and the files that it takes."""

import functools
import os
import re
import resource
import subprocess
from pathlib import Path

import pytest

import guest
from harness import (PMCPROF, WORKLOADS, flat, flat_rows, needs, needs_root, not_sanitized, pmcprof,
                     record, run, running, scratch, shares_a_cpu, wait_until, workload)
from symbol_tools import copy, functions_of, offset_of, stripped_recording


def plugin(*flags):
    return workload("loader.c", "-DPLUGIN", "-shared", "-fPIC", *flags)


def hottest(*arguments):
    return flat_rows(*arguments, "--no-inline")[0]


@pytest.mark.parametrize("source", ["log", pytest.param("perf.data", marks=needs("perf"))])
def test_stripped_function_is_one_row_at_its_start(tmp_path, source):
    full, stripped, log = stripped_recording()
    flags = ["--sysroot", tmp_path]
    if source == "perf.data":
        log, flags = tmp_path / source, []
        run("perf", "record", "-N", "-q", "-e", "cpu-clock", "-o", log, "--", stripped, 200)
    starts = {f"inlined+{offset_of(full, name):#x}" for name in functions_of(full)}
    rows = [row for row in flat_rows(log, *flags) if row["object"] == "inlined" and row["self"] > 5]
    assert rows[0]["name"] == f"inlined+{offset_of(full, 'host'):#x}"
    assert {row["name"] for row in rows} <= starts


def test_moved_text_of_a_program_keeps_its_names(tmp_path):
    row = hottest(record(tmp_path / "log", workload("loader.c"), "self"))
    assert (row["name"], row["object"]) == ("moved_function", "loader")


@pytest.mark.parametrize("when", ["before", "during"])
def test_moved_text_of_a_library_keeps_its_names(tmp_path, when):
    command = [workload("loader.c"), "moved", plugin("-Wl,-z,separate-code"), "wait"]
    log = tmp_path / "log"
    if when == "during":
        record(log, *command, flags=["-d", "0.5"])
    else:
        with running(*command, stdout=subprocess.PIPE) as process:
            process.stdout.readline()
            pmcprof("record", "-e", "cpu-clock", "-o", log, "-p", process.pid, "-d", "0.3")
    assert hottest(log)["name"] == "plugin_main"


def test_generated_code_where_a_library_was_does_not_take_its_names(tmp_path):
    log = record(tmp_path / "log", workload("loader.c"), "reused", plugin())
    assert hottest(log)["object"].startswith("[jit") and "plugin_main" not in flat(log)


@pytest.mark.parametrize("outer", ["archive", "program"])
def test_image_inside_another_file_has_names_and_lines(tmp_path, outer):
    first = b"PK\3\4" if outer == "archive" else workload("shares.c").read_bytes()
    bundle = tmp_path / "bundle"
    bundle.write_bytes(first.ljust(0x30000, b"\0") + plugin().read_bytes() + b"the rest")
    log = record(tmp_path / "log", workload("loader.c"), "inside", bundle, 0x30000,
                 offset_of(plugin(), "plugin_main"))
    assert (hottest(log)["name"], hottest(log)["object"]) == ("plugin_main", "bundle@0x30000")
    pmcprof("sysroot", log, "-o", tmp_path / "root")
    assert flat_rows(log)[0]["name"] == "spin"
    bundle.unlink()
    assert flat_rows(log, "--sysroot", tmp_path / "root")[0]["name"] == "spin"


@needs("llvm-objcopy")
@pytest.mark.parametrize("style", ["gnu", "sysv"])
def test_library_without_section_headers_has_its_exported_names(tmp_path, style):
    library = tmp_path / "bare.so"
    run("llvm-objcopy", "--strip-sections", plugin(f"-Wl,--hash-style={style}"), library)
    log = record(tmp_path / "log", workload("loader.c"), "each", *[library] * 40)
    assert hottest(log, "--sysroot", tmp_path)["name"] == "plugin_main"


@not_sanitized
@needs("go")
@pytest.mark.parametrize("flags", [["-ldflags=-s -w"],
                                   ["-buildmode=pie", "-ldflags=-s -w -linkmode=external"]])
def test_stripped_go_has_names_and_lines(tmp_path, flags):
    (tmp_path / "hot.go").write_text(
        "package main\n\n//go:noinline\nfunc hot(x int) int {\n"
        "\tfor i := 0; i < 200000000; i++ { x = x*31 + 7 }\n\treturn x\n}\n\n"
        "func main() { println(hot(1)) }\n")
    run("go", "build", *flags, "-o", "hot", "hot.go", cwd=tmp_path)
    log = record(tmp_path / "log", tmp_path / "hot")
    assert hottest(log, "--sysroot", tmp_path)["name"] == "main.hot"
    assert hottest(log, "--by", "line")["name"].endswith("hot.go:5")


@pytest.mark.parametrize("linker", [pytest.param(name, marks=needs(f"ld.{name}"))
                                    for name in ("lld", "gold", "mold")])
def test_folded_function_is_shown_with_its_own_inlines(tmp_path, linker):
    (tmp_path / "folded.c").write_text('#include "burn.h"\n' + "".join(
        f"static inline void in_{name}(void) {{ spin(100000000); }}\n"
        f"KEEP void {name}(void) {{ in_{name}(); }}\n" for name in ("zebra", "apple"))
        + "int main(void) { zebra(); apple(); }\n")
    program = workload(tmp_path / "folded.c", f"-I{WORKLOADS}", "-ffunction-sections",
                       f"-fuse-ld={linker}", "-Wl,--icf=all")
    assert len({address for name, (address, _) in functions_of(program).items()
                if name in ("zebra", "apple")}) == 1
    rows = flat(record(tmp_path / "log", program))
    names = {name for name in rows if re.search("zebra|apple", name)}
    assert names in ({"zebra", "in_zebra"}, {"apple", "in_apple"})


@not_sanitized
@needs("gnatmake")
def test_ada_names_are_demangled_but_not_those_of_c(tmp_path):
    (tmp_path / "work.adb").write_text(
        "procedure Work is\n  X : Integer := 0 with Volatile;\n"
        "  procedure Count_Up is begin for I in 1 .. 100_000_000 loop X := I; end loop; end;\n"
        "begin Count_Up; end;\n")
    run("gnatmake", "-q", "work.adb", cwd=tmp_path)
    assert hottest(record(tmp_path / "ada", tmp_path / "work"))["name"] == "work.count_up"
    program = workload("shares.c", "-Dheavy=bpf_object__open")
    assert hottest(record(tmp_path / "c", program, 100))["name"] == "bpf_object__open"


@functools.cache
def many_plugins():
    return [copy(plugin(), scratch() / "plugins" / f"{number}.so") for number in range(150)]


def limited_to(descriptors):
    return lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (descriptors, descriptors))


@pytest.mark.parametrize("descriptors", [64, 128])
@shares_a_cpu
def test_no_name_is_lost_under_a_low_descriptor_limit(tmp_path, descriptors):
    log = record(tmp_path / "log", workload("loader.c"), "each", *many_plugins(),
                 preexec_fn=limited_to(descriptors))
    in_plugins = [row for row in flat_rows(log, "--sysroot", tmp_path)
                  if re.fullmatch(r"\d+\.so", row["object"]) and row["samples"] > 1]
    assert len(in_plugins) > 140 and {row["name"] for row in in_plugins} == {"plugin_main"}
    limited = pmcprof("report", log, "--json", preexec_fn=limited_to(descriptors))
    assert limited.stdout == pmcprof("report", log, "--json").stdout and '"spin"' in limited.stdout


def open_files(pid):
    paths = []
    for link in Path(f"/proc/{pid}/fd").iterdir():
        try:
            paths.append(os.readlink(link))
        except FileNotFoundError:
            pass
    return paths


def test_files_are_let_go_when_their_process_ends_and_opened_for_the_next(tmp_path):
    program = copy(workload("jit_runtime.c", "-fno-omit-frame-pointer"), tmp_path / "disk/program")
    script = f'cd {program.parent}; while read word; do ./program dump; echo done; done'
    log = tmp_path / "log"
    with running(PMCPROF, "record", "-e", "cpu-clock", "-o", log, "--", "sh", "-c", script,
                 stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as recorder:
        for _ in range(2):
            print("run", file=recorder.stdin, flush=True)
            while recorder.stdout.readline() != "done\n":
                pass
            wait_until(lambda: not any("/disk/" in path for path in open_files(recorder.pid)),
                       "the recorder to close the files")
        recorder.stdin.close()
        assert recorder.wait() == 0
    rows = flat_rows(log, "--sysroot", tmp_path)
    assert [row["name"] for row in rows].count("First") == 2
    assert [row["total"] > 40 for row in rows if row["name"] == "with_First"] == [True]


@needs_root
@needs("setpriv")
def test_kernel_frames_without_names_are_explained(tmp_path):
    without = ["setpriv", "--bounding-set=-syslog"]
    if int(run(*without, "grep", "-m1", " _stext", "/proc/kallsyms").stdout.split()[0], 16):
        pytest.skip("this machine shows kernel addresses to everyone")
    log = tmp_path / "log"
    result = run(*without, PMCPROF, "record", "-e", "cpu-clock", "-o", log, "--", "dd",
                 "if=/dev/zero", "of=/dev/null", "bs=1M", "count=2000", "status=none")
    assert "CAP_SYSLOG" in result.stderr and "CAP_SYSLOG" in pmcprof("report", log).stderr


SAMPLE = "pmcprof record -e cycles:k -c 200000 --unwind fp"
WARM_UP = "dd if=/dev/zero of=/dev/null bs=64k count=200; late_bpf warm; sleep 2"


@functools.cache
def guest_results():
    """Each step has the recorder read all of kallsyms before the code in question is loaded."""
    image = guest.kernel()
    module = next((image.parents[1] / "lib/modules" / image.name.removeprefix("vmlinuz-"))
                  .rglob("brd.ko"))
    return guest.boot({
        "module": f"{SAMPLE} -o module.pmc -- sh -c '{WARM_UP}; insmod /brd.ko rd_size=65536; "
                  "dd if=/dev/zero of=/dev/ram0 bs=4k count=4000 oflag=direct; sleep 2'",
        "bpf": f"{SAMPLE} -o bpf.pmc -- sh -c '{WARM_UP}; late_bpf early; sleep 1; late_bpf later'",
        "umount": "mkdir /disk; mount -t tmpfs none /disk; cp /bin/late_bpf /disk\n"
                  "pmcprof record -a -e cycles:u -c 200000 -o all.pmc "
                  "-- sh -c '/disk/late_bpf x; sleep 1; umount /disk && echo free'",
    }, {"brd.ko": module, "bin/late_bpf": guest.cross_workload("late_bpf.c")})


@not_sanitized
@guest.needs_guest
def test_module_that_is_loaded_later_is_named():
    rows = flat(guest_results().file("module", "module.pmc"))
    assert rows["brd_submit_bio"]["object"] == "[brd]"


@not_sanitized
@guest.needs_guest
def test_bpf_programs_that_come_and_go_keep_their_own_names():
    rows = flat(guest_results().file("bpf", "bpf.pmc"))
    samples = [row["samples"] for ending in ("_warm", "_early", "_later")
               for name, row in rows.items() if re.fullmatch(r"bpf_prog_\w+" + ending, name)]
    assert len(samples) == 3 and min(samples) > 0.8 * max(samples)


@not_sanitized
@guest.needs_guest
def test_file_system_can_be_unmounted_a_second_after_its_program_ends():
    assert guest_results().stdout("umount") == "free\n"
