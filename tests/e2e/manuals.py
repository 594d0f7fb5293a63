"""The commands and flags that the programs' --help gives."""

import functools
import re

from harness import PMCPROF, PMCSTAT, run


@functools.cache
def commands():
    listing = run(PMCPROF, "--help").stdout.split("commands:\n")[1].split("\n\n")[0]
    return [line.split()[0] for line in listing.splitlines()]


def help_flags(name):
    """Of a command of pmcprof, or of pmcstat: a tuple of spellings for each flag."""
    text = run(*([PMCSTAT] if name == "pmcstat" else [PMCPROF, name]), "--help").stdout
    rows = re.findall(r"^ {2,6}(-\w\b|--[\w-]+)(?:, (--[\w-]+))?", text, re.MULTILINE)
    return {tuple(filter(None, row)) for row in rows}
