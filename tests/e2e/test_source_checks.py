"""The rules that the compiler and the scripts enforce on the source can really be broken."""

import runpy

import pytest

from harness import ROOT, run

TABLE_USE = """
#include "base/table.h"
struct key { %s };
struct row { struct key key; };
struct other { struct key key; int more; };
TABLE(struct row) rows;
struct error *use(struct key key) { struct %s *row; return TABLE_INTERN(&rows, key, &row, NULL); }
"""


@pytest.mark.parametrize("members, row, complaint", [
    ("WITHOUT_PADDING(uint64_t a; uint32_t b; uint32_t c;)", "row", None),
    ("WITHOUT_PADDING(uint64_t a; uint32_t b;)", "row", "has padding"),
    ("uint64_t a; uint32_t b;", "row", "declared_without_padding"),
    ("WITHOUT_PADDING(uint64_t a;)", "other", "incompatible"),
])
def test_compiler_checks_a_tables_keys_and_rows(members, row, complaint):
    result = run("gcc", "-fsyntax-only", "-Werror", "-D_GNU_SOURCE", "-I", ROOT / "lib", "-xc", "-",
                 input=TABLE_USE % (members, row), status=1 if complaint else 0)
    assert (complaint or "") in result.stderr


def test_repeated_tags_and_circles_of_files_are_found(tmp_path):
    check = runpy.run_path(str(ROOT / "scripts" / "check-structure"))
    for name, other in ("ab", "ba", "ca"):
        (tmp_path / f"{name}.c").write_text(
            f"struct {other} {{ int x; }}; void {other}(void); void {name}(void) {{ {other}(); }}")
        run("gcc", "-c", f"{name}.c", cwd=tmp_path)
    assert list(check["repeated_tags"](sorted(tmp_path.glob("*.c")))) == [
        "the tag a is defined in b.c and c.c"]
    (circle,) = check["circles"](sorted(tmp_path.glob("*.o")))
    assert sorted(circle.split(": ")[1].split(", ")) == ["a", "b"]
