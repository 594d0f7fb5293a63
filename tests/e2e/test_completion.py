"""Tab completion, typed into real shells."""

import os
import re
import shutil

import pytest

from harness import BUILD, ROOT, needs, not_sanitized
from manuals import commands, help_flags
from terminal import terminal

pytestmark = [needs("tmux"), not_sanitized]
COMPLETION = ROOT / "scripts" / "completion"
SHELLS = {
    "bash": (["bash", "--norc", "--noprofile"],
             f"PS1='> '; source '{COMPLETION}/pmcprof.bash'; bind 'set show-all-if-ambiguous on'"),
    "zsh": (["zsh", "-f"],
            f"PS1='> '; fpath=('{COMPLETION}' $fpath); autoload compinit; compinit -uD; "
            "bindkey -e; unsetopt list_ambiguous; LISTMAX=1000"),
}


@pytest.fixture(scope="module", params=SHELLS)
def shell(request, tmp_path_factory):
    if not shutil.which(request.param):
        pytest.skip(f"needs {request.param}")
    command, setup = SHELLS[request.param]
    folder = tmp_path_factory.mktemp("completion")
    (folder / "sample log.pmc").touch()
    (folder / "symbols").mkdir()
    with terminal("env", f"PATH={BUILD}:{os.environ['PATH']}", "HISTFILE=/dev/null", *command,
                  width=160, height=90, cwd=folder) as window:
        window.type(setup + "; echo $((6 * 7))\n")
        window.sees("42$")
        yield window


def complete(shell, line):
    shell.press("C-u", "C-l")
    shell.sees(r"\A>\s*\Z")
    shell.type(line + "\t")


@pytest.mark.parametrize("typed, completed", [
    ("pmcprof rep", "pmcprof report"),
    ("pmcprof help ann", "pmcprof help annotate"),
    ("pmcprof top --remote-pro", "pmcprof top --remote-program"),
    ("pmcprof top --speed m", "pmcprof top --speed max"),
    ("pmcprof report --format call", "pmcprof report --format callgraph"),
    ("pmcprof report --by=thr", "pmcprof report --by=thread"),
    ("pmcprof report --weight s", "pmcprof report --weight samples"),
    ("pmcprof export --to fir", "pmcprof export --to firefox"),
    ("pmcprof report --json sa", r"pmcprof report --json sample\ log.pmc"),
    ("pmcprof top --sysroot s", "pmcprof top --sysroot symbols/"),
    ("pmcprof record --unwind f", "pmcprof record --unwind fp"),
    ("pmcprof record -e cpu-cl", "pmcprof record -e cpu-clock"),
    ("pmcprof record -F 99 -- sha256s", "pmcprof record -F 99 -- sha256sum"),
    ("pmcprof record -o :9000 sha256s", "pmcprof record -o :9000 sha256sum"),
    ("pmcprof stat cat sa", r"pmcprof stat cat sample\ log.pmc"),
    ("pmcstat -T -R sa", r"pmcstat -T -R sample\ log.pmc"),
    ("pmcstat -P task-cl", "pmcstat -P task-clock"),
])
def test_tab_completes(shell, typed, completed):
    complete(shell, typed)
    shell.sees(f"^> {re.escape(completed)}=?$")


def offers(shell, line, words):
    complete(shell, line)
    shell.await_screen(lambda text: set(words) <= set(re.findall(r"[\w-]+", text)), words)


def test_every_command_is_offered(shell):
    offers(shell, "pmcprof ", commands())


def test_every_flag_is_offered(shell):
    for name in [*commands(), "pmcstat"]:
        offers(shell, "pmcstat -" if name == "pmcstat" else f"pmcprof {name} -",
               [spelling for flag in help_flags(name) for spelling in flag])
