"""Lines and inlined functions, address by address, against llvm-symbolizer."""

import random
import re
import shutil
from pathlib import Path

import pytest

from harness import ROOT, WORKLOADS, needs, not_sanitized, run
from symbol_tools import RESOLVE, build_id_path, functions_of

pytestmark = needs("llvm-symbolizer")

LIBC = next(Path("/usr/lib").glob("*-linux-gnu/libc.so.6"))
# Several units, which share inlined functions, and of which the linker discards a part.
SOURCES = [WORKLOADS / "inlined.c", ROOT / "lib/base/array.c", ROOT / "lib/base/buffer.c"]


def build(folder, compiler, *flags, sources=SOURCES):
    run(compiler, "-O2", "-g", "-D_GNU_SOURCE", "-I", ROOT / "lib", "-ffunction-sections", *flags,
        "-c", *sources, cwd=folder)
    run(compiler, *flags, *sorted(folder.glob("*.o")), "-Wl,--gc-sections", "-Wl,-u,buffer_sleb",
        "-Wl,-u,array_sort_by_key", "-Wl,--unresolved-symbols=ignore-all", "-o", "program",
        cwd=folder)
    return folder / "program"


def debug_file_of(program):
    separate = build_id_path(program)
    return separate if separate.exists() else program


def addresses_in(program, count):
    """Random addresses, spread evenly over the bytes of the program's functions."""
    spans = list(functions_of(program).values())
    chance = random.Random(1)
    chosen = chance.choices(spans, [size for _, size in spans], k=count)
    return "".join(f"{start + chance.randrange(size):#x}\n" for start, size in chosen)


def parse_levels(text):
    """For each address, (name, file name, line) from the innermost level outwards."""
    answers = []
    for block in text.strip().split("\n\n"):
        lines = block.split("\n")
        places = [place.split(":") for place in lines[1::2]]
        answers.append([(name, Path(place[0]).name if place[1] != "0" else "", int(place[1]))
                        for name, place in zip(lines[::2], places)])
    return answers


def agree(ours, theirs):
    """llvm-symbolizer gives bare names, and takes the outermost one from DWARF, not symbols."""
    return [level[1:] for level in ours] == [level[1:] for level in theirs] and all(
        re.search(r"\w+|$", peer[0])[0] in own[0] or peer[0].startswith("{")
        for own, peer in zip(ours[:-1], theirs))


def assert_agreement(program, reference=None, count=1500, least=1.0):
    reference = reference or program
    addresses = addresses_in(reference, count)
    result = run(RESOLVE, program, input=addresses)
    ours = parse_levels(result.stdout)
    theirs = parse_levels(run("llvm-symbolizer", "--functions=short", "--obj", reference,
                              input=addresses).stdout)
    wrong = [case for case in zip(addresses.split(), ours, theirs) if not agree(*case[1:])]
    assert result.stderr == ""
    assert len(ours) == len(theirs) == count
    assert sum(len(levels) > 1 for levels in theirs) > count / 50
    assert len(wrong) <= count * (1 - least), f"{len(wrong)} differ, as {wrong[:2]}"


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    return build(tmp_path_factory.mktemp("plain"), "gcc")


@not_sanitized
@pytest.mark.parametrize("program", [LIBC, Path("/usr/bin/python3.11d"), Path("/usr/bin/python3")],
                         ids=lambda path: path.name)
def test_real_programs_agree_with_llvm(program):
    if not program.exists() or b".debug_info" not in debug_file_of(program).read_bytes():
        pytest.skip(f"needs the debug information of {program}")
    assert_agreement(program, debug_file_of(program), count=5000, least=0.999)


@pytest.mark.parametrize("compiler, flags", [
    ("gcc", "-gdwarf-4"), ("gcc", "-gdwarf-5"), ("gcc", "-flto"), ("gcc", "-no-pie"),
    ("clang", "-gdwarf-4"), ("clang", "-gdwarf-5 -fuse-ld=lld"),
    ("gcc", "-gdwarf-4 -gsplit-dwarf"), ("gcc", "-gdwarf-5 -gsplit-dwarf"),
    ("clang", "-gdwarf-4 -gsplit-dwarf"), ("clang", "-gdwarf-5 -gsplit-dwarf"),
    ("aarch64-linux-gnu-gcc", "-gdwarf-5"),
])
def test_every_kind_of_dwarf_agrees_with_llvm(tmp_path, compiler, flags):
    if not shutil.which(compiler):
        pytest.skip(f"needs {compiler}")
    assert_agreement(build(tmp_path, compiler, *flags.split()))


@needs("clang")
def test_units_that_the_address_index_leaves_out_are_found(tmp_path):
    run("clang", "-O2", "-g", "-c", SOURCES[0], cwd=tmp_path)
    assert_agreement(build(tmp_path, "gcc", sources=SOURCES[1:]))


@pytest.mark.parametrize("compiler", [pytest.param(name, marks=needs(name))
                                      for name in ("g++", "clang++")])
def test_templates_and_lambdas_agree_with_llvm(tmp_path, compiler):
    assert_agreement(build(tmp_path, compiler, sources=[WORKLOADS / "mangled.cc"]))


@needs("rustc")
@not_sanitized
def test_rust_agrees_with_llvm(tmp_path):
    run("rustc", "-O", "-g", WORKLOADS / "mangled.rs", "-o", tmp_path / "program")
    assert_agreement(tmp_path / "program", count=4000, least=0.999)


@needs("clang", "llvm-dwp")
@pytest.mark.parametrize("version", [4, 5])
def test_packaged_split_units_are_read(tmp_path, version):
    program = build(tmp_path, "clang", f"-gdwarf-{version}", "-gsplit-dwarf")
    addresses = addresses_in(program, 1000)
    expected = run(RESOLVE, program, input=addresses).stdout
    run("llvm-dwp", *tmp_path.glob("*.dwo"), "-o", tmp_path / "program.dwp")
    for part in tmp_path.glob("*.dwo"):
        part.unlink()
    assert "middle" in expected
    assert run(RESOLVE, program, input=addresses).stdout == expected


def test_split_units_of_another_build_are_refused(tmp_path):
    program = build(tmp_path, "gcc", "-gsplit-dwarf")
    run("gcc", "-O2", "-g", "-gsplit-dwarf", "-Dmiddle=other", "-c", SOURCES[0], cwd=tmp_path)
    result = run(RESOLVE, program, input=addresses_in(program, 1000))
    assert "inlined.c:" in result.stdout
    assert "middle" not in result.stdout and "other\n" not in result.stdout
    assert result.stderr.count("inlined.dwo of the same build") == 1


@pytest.mark.parametrize("change", ["--compress-debug-sections=zlib", "-R.debug_aranges",
                                    "--compress-debug-sections=zlib-gnu",
                                    "--compress-debug-sections=zstd"])
def test_storage_of_sections_changes_nothing(tmp_path, plain, change):
    run("objcopy", change, plain, tmp_path / "changed")
    assert (tmp_path / "changed").read_bytes() != plain.read_bytes()
    assert_agreement(tmp_path / "changed", plain)


@needs("dwz")
@pytest.mark.parametrize("link", ["absolute", "relative"])
def test_what_dwz_moved_out_is_found(tmp_path, plain, link):
    first, second = (Path(shutil.copy(plain, tmp_path / name)) for name in "ab")
    run("dwz", "-m", tmp_path / "shared", *["-r"] * (link == "relative"), first, second)
    assert_agreement(first, plain)
    (tmp_path / "shared").unlink()
    assert "dwz file is missing" in run(RESOLVE, first, input=addresses_in(plain, 50)).stderr


def test_damaged_dwarf_leaves_the_function_names(tmp_path, plain):
    sections = re.findall(r"\.debug_\w+ +PROGBITS +\w+ (\w+) (\w+)",
                          run("readelf", "-SW", plain).stdout)
    addresses = addresses_in(plain, 200)
    names = [levels[-1][0] for levels in parse_levels(run(RESOLVE, plain, input=addresses).stdout)]
    chance = random.Random(2)
    for _ in range(60):
        image = bytearray(plain.read_bytes())
        for offset, size in chance.choices(sections, k=6):
            image[int(offset, 16) + chance.randrange(int(size, 16))] = chance.randrange(256)
        (tmp_path / "damaged").write_bytes(image)
        # libdwarf does not free all that it holds when it meets damage.
        text = run(RESOLVE, tmp_path / "damaged", input=addresses,
                   env={"ASAN_OPTIONS": "detect_leaks=0"}).stdout
        assert set(names) <= set(text.split("\n"))
