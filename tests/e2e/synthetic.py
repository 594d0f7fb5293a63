"""Logs with known answers, written by tests/profile/write_log.c."""

import itertools

from harness import BUILD, run

WRITE_LOG = BUILD / "tests" / "profile" / "write_log"
LARGE_LOG = BUILD / "tests" / "profile" / "large_log"
STACK_ENDS = ["whole", "guessed", "cut", "no rule", "frame pointer", "not walked"]
FUNCTION_BYTES = 0x100
FRAME_GUESS = 2


class Log:
    """
    `events` are names, or tuples of them for groups. A stack runs from root to leaf, as a list or
    a string of words. A frame is `[OBJECT!]NAME[+OFFSET]`; `?NAME` is a guess, and an integer an
    offset that has no name. In a list, a frame may also be a pair of object and name, taken as is.
    """

    def __init__(self, events=("cpu-clock",), host="host", command="demo", program="demo",
                 started=0, kernel_denied=False):
        groups = [(event,) if isinstance(event, str) else event for event in events]
        self.events = [name for group in groups for name in group]
        self.program = program
        self.words = [host, command, round(started * 1e9), len(self.events)]
        for leader, group in zip(itertools.accumulate(map(len, groups), initial=0), groups):
            for name in group:
                is_time = "clock" in name or name in ("off-cpu", "run-queue")
                self.words += [name, int(is_time), leader, int(kernel_denied)]
        self.objects, self.threads, self.symbols = {}, {}, set()
        self.functions = {}
        self.block_ends = []

    def define(self, known, key, *words):
        if key not in known:
            known[key] = len(known)
            self.words += words
        return known[key]

    def frame(self, frame):
        path, name, within, flags = self.program, frame, "", 0
        if isinstance(frame, tuple):
            path, name = frame
        elif isinstance(frame, str):
            flags = FRAME_GUESS if frame.startswith("?") else 0
            path, _, name = frame.lstrip("?").rpartition("!")
            name, _, within = name.partition("+")
        path = f"/nonexistent/{path or self.program}"
        number = self.define(self.objects, path, "object", path)
        if isinstance(name, int):
            return [number, name, flags]
        start = 0x10000 + FUNCTION_BYTES * self.functions.setdefault(name, len(self.functions))
        if (path, name) not in self.symbols:
            self.symbols.add((path, name))
            self.words += ["symbol", number, start, FUNCTION_BYTES, name]
        return [number, start + int(within or 0), flags]

    def add(self, stack, count=1, period=1000, event=0, thread=(10, 10, "demo", "demo"), cpu=0,
            seconds=0, end="whole"):
        """`thread` is (pid, tid, name, process name), and may end with a command line."""
        frames = list(map(self.frame, stack.split() if isinstance(stack, str) else stack))
        number = self.define(self.threads, thread, "thread", *(*thread, "")[:5])
        event = self.events.index(event) if isinstance(event, str) else event
        self.words += ["sample", count, round(seconds * 1e9), period, event, number, cpu,
                       STACK_ENDS.index(end), len(frames), *itertools.chain(*frames)]
        return self

    def lose(self, lost=0, dropped=0, throttled=0, joined=0):
        self.words += ["totals", lost, dropped, throttled, joined]
        return self

    def count(self, event, count, sampled, enabled_ns, running_ns):
        self.words += ["count", self.events.index(event), count, sampled, enabled_ns, running_ns]
        return self

    def reach(self, seconds):
        """Sets the time that the open block ends at."""
        self.words += ["time", round(seconds * 1e9)]
        return self

    def end_segment(self):
        self.words += ["flush", 1]
        self.objects, self.threads, self.symbols = {}, {}, set()
        return self

    def write(self, path):
        script = b"".join(str(word).encode(errors="surrogateescape") + b"\0"
                          for word in [*self.words, "flush", 2])
        result = run(WRITE_LOG, input=script, text=False)
        self.block_ends = list(itertools.accumulate(map(int, result.stderr.split())))
        path.write_bytes(result.stdout)
        return path


def large_log(path, samples, stacks):
    with open(path, "wb") as log:
        run(LARGE_LOG, samples, stacks, stdout=log)
    return path
