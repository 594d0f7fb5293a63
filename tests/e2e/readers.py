"""Readers of pmcstat's layouts, and what GNU gprof and callgrind_annotate make of a file."""

import re

from harness import PMCSTAT, run, share_tolerance


def pmcstat(*arguments, **options):
    return run(PMCSTAT, *arguments, **options)


def count_rows(text):
    """The titles, and the rows under them. Each number must end where its title does."""
    header, *rows = [line for line in text.splitlines() if re.match(r"# |[ \d]+$", line)]
    ends = [word.end() for word in re.finditer(r"\S+", header)][1:]
    assert all([word.end() for word in re.finditer(r"\S+", row)] == ends for row in rows), text
    return header.split()[1:], [[int(word) for word in row.split()] for row in rows]


def graph_roots(graph):
    rows = re.findall(r"^([\d.]+)%  \[\d+\] +(\S+)", graph, re.M)
    return {name: float(share) for share, name in rows}


def gprof_flat(program, gmon, prefix=""):
    """By function: (percent, self time)."""
    text = run(prefix + "gprof", "-b", "-p", program, gmon).stdout
    rows = re.findall(r"^ *([\d.]+) +[\d.]+ +([\d.]+) .* (\S+)$", text, re.M)
    return {name: (float(percent), float(time)) for percent, time, name in rows}


def gprof_totals(program, gmon):
    """By function: the percentage with its children, in the call graph."""
    text = run("gprof", "-b", "-q", program, gmon).stdout
    rows = re.findall(r"^\[\d+\] +([\d.]+) .* (\S+) \[\d+\]$", text, re.M)
    return {name: float(percent) for percent, name in rows}


def callgrind_shares(path, inclusive=False):
    """By function: the percentage of the first event."""
    result = run("callgrind_annotate", "--auto=no", "--threshold=100",
                 f"--inclusive={'yes' if inclusive else 'no'}", path)
    assert not result.stderr
    rows = re.findall(r"^ *[\d,]+ \( *([\d.]+)%\)[^:\n]*:(.*?)(?: \[/.*| \[\[.*| \[\?\?\?\])?$",
                      result.stdout, re.M)
    shares = {}
    for percent, name in rows:
        shares[name] = max(shares.get(name, 0), float(percent))
    return shares


def assert_shares_of_workload(shares, least_sum=75, samples=600):
    """Compares them with their own sum, because a busy machine adds time in the kernel."""
    whole = shares["heavy"] + shares["medium"] + shares["light"]
    assert least_sum < whole < 101, shares
    expected = {"heavy": 60, "medium": 30, "light": 10}
    for name, percent in expected.items():
        assert abs(100 * shares[name] / whole - percent) < share_tolerance(percent, samples), shares
