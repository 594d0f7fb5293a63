"""A real terminal for the tests: tmux, with a server of its own."""

import contextlib
import os
import re
import shlex
import tempfile
from pathlib import Path

from harness import run, wait_until


class Terminal:
    def __init__(self, folder):
        self.folder = folder

    def tmux(self, *arguments, **options):
        environment = {**os.environ, "LC_ALL": "C.UTF-8", "SHELL": "/bin/sh"}
        for name in ("TMUX", "NO_COLOR", "LINES", "COLUMNS"):
            environment.pop(name, None)
        return run("tmux", "-S", self.folder / "socket", "-f", os.devnull, *arguments,
                   env=environment, **options).stdout

    def screen(self, *flags):
        return self.tmux("capture-pane", "-p", *flags)

    def state(self, name):
        return self.tmux("display-message", "-p", f"#{{{name}}}").strip()

    def press(self, *keys):
        self.tmux("send-keys", *keys)

    def type(self, text):
        self.tmux("send-keys", "-l", "--", text)

    def resize(self, width, height):
        self.tmux("resize-window", "-x", width, "-y", height)

    def await_screen(self, condition, what):
        """Returns what condition makes of the screen, once that is true."""
        try:
            return wait_until(lambda: condition(self.screen()), what)
        except AssertionError as failure:
            raise AssertionError(f"{failure}, on this screen:\n{self.screen()}") from None

    def sees(self, pattern):
        return self.await_screen(lambda text: re.search(pattern, text, re.MULTILINE), pattern)

    def sees_no(self, pattern):
        self.await_screen(lambda text: not re.search(pattern, text, re.MULTILINE), f"no {pattern}")

    def pid(self):
        return int((self.folder / "pid").read_text())

    def status(self):
        """Waits for the command to end, and checks that it gave the terminal back as it was."""
        status = int(self.sees(r"^\[status (\d+)\]")[1])
        assert (self.folder / "after").read_text() == (self.folder / "before").read_text()
        assert (self.state("alternate_on"), self.state("cursor_flag")) == ("0", "1")
        return status


@contextlib.contextmanager
def terminal(*command, width=120, height=30, feed=None, cwd="/"):
    """Runs a command in a new terminal. `feed` is a command whose output is its stdin."""
    with tempfile.TemporaryDirectory(prefix="pmcprof-tmux-") as name:
        line = shlex.join(["sh", "-c", 'echo $$ > "$0"; exec "$@"', f"{name}/pid",
                           *map(str, command)])
        if feed:
            line = f"{shlex.join(map(str, feed))} | {line}"
        script = (f"ulimit -c 0; trap : INT QUIT; stty -g > {name}/before; {line}; status=$?; "
                  f"stty -g > {name}/after; printf '\\n[status %s]\\n' $status; exec cat")
        window = Terminal(Path(name))
        window.tmux("set", "-g", "default-terminal", "tmux-256color", ";",
                    "set", "-g", "status", "off", ";", "set", "-s", "escape-time", 0, ";",
                    "new-session", "-d", "-x", width, "-y", height, "-c", cwd, script)
        try:
            yield window
        finally:
            window.tmux("kill-server", status=None)
