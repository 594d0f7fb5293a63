"""The man pages say what --help says, and are well formed."""

import re

import pytest

from harness import ROOT, needs, pmcprof, run
from manuals import commands, help_flags

MAN = ROOT / "man"
PAGES = sorted(MAN.glob("*.[1-8]"))


def page_of(name):
    return MAN / ("pmcstat.1" if name == "pmcstat" else f"pmcprof-{name}.1")


def page_flags(text, line_start=""):
    lines = re.findall(rf"^\.{line_start}.*", text, re.MULTILINE)
    return {"-" + flag.replace("\\-", "-")
            for line in lines for flag in re.findall(r"\bFl (\S+)", line)}


def test_flags_are_found_in_a_page():
    page = ".It Fl o , Fl -output Ar dir\nFl y\n.Fl x\n"
    assert page_flags(page) == {"-o", "--output", "-x"}
    assert page_flags(page, "It Fl") == {"-o", "--output"}


@pytest.mark.parametrize("name", [*commands(), "pmcstat"])
def test_page_has_the_flags_of_help_and_lists_no_other(name):
    flags = {spelling for flag in help_flags(name) for spelling in flag}
    page = page_of(name).read_text()
    assert "--help" in flags
    assert sorted(flags - page_flags(page)) == []
    # Its prose may speak of the flags of other commands.
    assert sorted(page_flags(page, "It Fl") - flags) == []


def test_main_page_names_every_command():
    text = (MAN / "pmcprof.1").read_text()
    assert [name for name in commands() if f"Xr pmcprof-{name} 1" not in text] == []


def test_references_lead_to_pages():
    references = {f"{name}.{section}" for page in PAGES
                  for name, section in re.findall(r"\bXr (pmc\S+) (\d)", page.read_text())}
    assert references and references - {page.name for page in PAGES} == set()


@needs("mandoc")
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page_passes_lint(page):
    # Which pages this machine has installed says nothing about ours.
    remarks = run("mandoc", "-T", "lint", page, status=None).stdout.splitlines()
    assert [remark for remark in remarks if "referenced manual not found" not in remark] == []


def test_worked_example_of_the_log_format_reads_as_the_page_says(tmp_path):
    examples = (MAN / "pmcprof-log.5").read_text().split(".Sh EXAMPLES")[1]
    dump, folded = re.findall(r"\.Bd -literal\n(.*?)\.Ed", examples, re.DOTALL)
    (tmp_path / "log").write_bytes(bytes.fromhex(" ".join(row[:24] for row in dump.splitlines())))
    assert pmcprof("report", tmp_path / "log", "--format", "folded").stdout == folded


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page_has_each_section_once(page):
    headings = re.findall(r"^\.Sh .*", page.read_text(), re.MULTILINE)
    assert sorted(headings) == sorted(set(headings))
