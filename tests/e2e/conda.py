"""Programs from conda-forge, for the extended tests. Each is fetched once, into build-conda."""

import re
import shutil

import pytest

from harness import ROOT, run


def fetch(*packages):
    """The prefix of an environment with these packages, as in fetch("nodejs=26")."""
    prefix = ROOT / "build-conda" / re.sub(r"[^\w.]+", "-", " ".join(packages))
    if not (prefix / "fetched").exists():
        if not shutil.which("micromamba"):
            pytest.skip("needs micromamba")
        run("micromamba", "create", "--yes", "--quiet", "--prefix", prefix, "--channel",
            "conda-forge", *packages, timeout=None)
        (prefix / "fetched").touch()
    return prefix
