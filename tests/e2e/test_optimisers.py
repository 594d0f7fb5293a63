"""`export --to llvm` and `--to bolt`, read by the real clang, rustc and llvm-bolt."""

import re
import shutil
import subprocess

import pytest

import stepped
from harness import WORKLOADS, needs, pmcprof, record, run, shares_a_cpu, shares_log, workload

pytestmark = shares_a_cpu

BOLT = "llvm-bolt-19"


def bolt(program, profile, folder):
    text = run(BOLT, program, "-data", profile, "-o", folder / "bolted", "-reorder-blocks=ext-tsp",
               "-print-cfg", "-v=1", stderr=subprocess.STDOUT).stdout
    assert "invalid (possibly stale) profile" not in text and "were ignored" not in text, text
    return text


@needs("clang", "objdump")
@stepped.needs_stepping
class TestBranchRecords:
    def test_llvm_gets_the_true_counts_of_lines_calls_and_inlined_code(self, tmp_path):
        profile, first = tmp_path / "profile", stepped.line_of("void inner")
        pmcprof("export", stepped.recording(), "--to", "llvm", "-o", profile)
        text = profile.read_text()
        calls, trips = stepped.CALLS, stepped.CALLS * stepped.TRIPS
        assert re.search(rf"^ {stepped.line_of('add(i)') - first}: add:\d+\n  2: {trips}$", text,
                         re.M), text
        assert re.search(rf"^ {stepped.line_of('once a call') - first}: {calls} rare:3[01]\d$",
                         text, re.M), text
        assert re.search(r"^inner:\d+:3[01]\d$", text, re.M)
        remarks = run("clang", "-O2", "-g", "-D_GNU_SOURCE", "-fdebug-info-for-profiling", "-c",
                      f"-fprofile-sample-use={profile}", "-Rpass-analysis=sample-profile",
                      stepped.SOURCE, "-o", tmp_path / "out.o").stderr
        assert f"Applied {trips} samples from profile" in remarks

    @needs(BOLT)
    def test_bolt_gets_every_edge_of_the_loop(self, tmp_path):
        pmcprof("export", stepped.recording(), "--to", "bolt", "-o", tmp_path / "profile")
        text = bolt(stepped.program(), tmp_path / "profile", tmp_path)
        inner = text.split('Binary Function "inner"')[1].split("End of Function")[0]
        assert "Profile Acc : 100.0%" in inner
        ways = [sorted(map(int, re.findall(r"count: (\d+)", line)))
                for line in inner.splitlines() if "Successors" in line]
        nine_to_one = pytest.approx([stepped.CALLS, 9 * stepped.CALLS], rel=0.06)
        assert sum(way == nine_to_one for way in ways if len(way) == 2) == 2, ways
        assert re.search(r'"rare/1[^}]*Exec Count +: 3[01]\d\n', text)


@needs("clang", BOLT)
@stepped.needs_stepping
def test_trips_and_calls_are_estimated_from_plain_samples(tmp_path):
    log, first = stepped.plain_recording(tmp_path / "data"), stepped.line_of("void inner")
    text = pmcprof("export", log, "--to", "llvm").stdout
    calls = int(re.search(r"^inner:\d+:(\d+)$", text, re.M)[1])
    trips = re.search(rf"^ {stepped.line_of('add(i)') - first}: add:\d+\n  2: (\d+)$", text, re.M)
    rare = re.search(rf"^ {stepped.line_of('once a call') - first}: \d+ rare:(\d+)$", text, re.M)
    assert int(trips[1]) / calls == pytest.approx(stepped.TRIPS, rel=0.15)
    assert int(rare[1]) / calls == pytest.approx(1, rel=0.15)
    pmcprof("export", log, "--to", "bolt", "-o", tmp_path / "fdata")
    inner = bolt(stepped.program(), tmp_path / "fdata", tmp_path).split('Function "inner"')[1]
    assert "Profile Acc : 100.0%" in inner.split("End of Function")[0]


@needs("clang")
def test_plain_samples_reach_clang_and_bolt(tmp_path):
    flags = ("-fdebug-info-for-profiling", "-Wl,--emit-relocs")
    program = workload("shares.c", *flags, compiler="clang")
    log = record(tmp_path / "log", program, 300)
    notes = pmcprof("export", log, "--to", "llvm", "-o", tmp_path / "prof").stderr
    samples = int(re.search(r"of shares is from ([\d,]+) samples", notes)[1].replace(",", ""))
    totals = dict(re.findall(r"^(\w+):(\d+):\d+$", (tmp_path / "prof").read_text(), re.M))
    assert samples > 100 and int(totals["heavy"]) > int(totals["light"]) > 0
    remarks = run("clang", "-O2", "-g", "-D_GNU_SOURCE", flags[0], "-c", WORKLOADS / "shares.c",
                  f"-fprofile-sample-use={tmp_path / 'prof'}", "-Rpass-analysis=sample-profile",
                  "-o", tmp_path / "out.o").stderr
    assert re.search(r"Applied [1-9]\d+ samples", remarks)
    pmcprof("export", log, "--to", "bolt", "--object", "SHAR*", "-o", tmp_path / "fdata")
    if shutil.which(BOLT):
        text = bolt(program, tmp_path / "fdata", tmp_path)
        assert int(re.search(r"(\d+) out of \d+ functions", text)[1]) >= 3
        run(tmp_path / "bolted", 10)


@needs("rustc")
@pytest.mark.extended
def test_rustc_applies_the_profile(tmp_path):
    source = tmp_path / "spin.rs"
    source.write_text("""
        #[inline(never)]
        fn spin(mut x: u64) -> u64 {
            for _ in 0..100_000_000u64 {
                x = std::hint::black_box(x * 3 + 1);
            }
            x
        }
        fn main() { std::hint::black_box(spin(1)); }""")
    build = ["env", "RUSTC_BOOTSTRAP=1", "rustc", "-O", "-C", "debuginfo=1", source,
             "-o", tmp_path / "spin"]
    run(*build)
    pmcprof("export", record(tmp_path / "log", tmp_path / "spin"), "--to", "llvm",
            "-o", tmp_path / "prof")
    remarks = run(*build, f"-Zprofile-sample-use={tmp_path / 'prof'}", "-C", "remark=all").stderr
    assert re.search(r"Applied [1-9]\d* samples", remarks)


@pytest.mark.parametrize("flag, format_, cure", [
    ("-g0", "llvm", "-g -fdebug-info-for-profiling"), ("-s", "bolt", "--emit-relocs")])
def test_a_program_that_lacks_what_is_needed_gets_the_flags(flag, format_, cure, tmp_path):
    log = record(tmp_path / "log", workload("shares.c", flag), 30)
    assert cure in pmcprof("export", log, "--to", format_, "-o", tmp_path / "out", status=1).stderr
    assert not (tmp_path / "out").exists()


def test_a_wrong_object_gets_the_right_ones():
    result = pmcprof("export", shares_log(), "--to", "llvm", "--object", "nothing", status=1)
    assert "one of: shares" in result.stderr
