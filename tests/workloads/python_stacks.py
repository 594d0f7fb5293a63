"""Python with known stacks and shares: python_stacks.py SCENE SECONDS [LIBRARY].

In most scenes only `spin` uses CPU time. At the end it prints, as JSON, the CPU time that
each of its callers really took.
"""

import asyncio
import collections
import ctypes
import json
import os
import random
import sys
import threading
import time

# A longer step was stalled by a hypervisor, and no samples are due for that time.
LONGEST_STEP = 0.01

spent = collections.Counter()


def spin(name, seconds):
    total, last = 0, time.thread_time()
    while total < seconds:
        for number in range(300):  # spin-loop
            number *= number  # spin-body
        before, last = last, time.thread_time()
        total += min(last - before, LONGEST_STEP)
    spent[name] += total


def plain(seconds):
    spin("plain", seconds)  # plain-call


def generator(seconds):
    yield spin("generator", seconds)


def delegate(seconds):
    yield from generator(seconds)


def key(seconds):
    spin("key", seconds)


async def coroutine(seconds):
    spin("coroutine", seconds)


def callback(microseconds):
    spin("callback", microseconds / 1e6)


def größe_λ(seconds):
    spin("größe_λ", seconds)


class Box:
    def __init__(self, seconds):
        spin("__init__", seconds)


def mixed(seconds, library):
    """Every way of being called, in turns of a few milliseconds."""
    call_back = ctypes.CDLL(library).call_back
    wrapped = ctypes.CFUNCTYPE(None, ctypes.c_int)(callback)
    turn = 0.0013
    for _ in range(int(seconds / turn / 9)):
        plain(3 * turn)
        list(delegate(turn))
        sorted([turn], key=key)
        next(coroutine(turn).__await__(), None)
        call_back(wrapped, int(turn * 1e6))
        größe_λ(turn)
        Box(turn)


def burst(seconds):
    spin("burst", seconds)


def nap():
    time.sleep(0.001)


def bursts(seconds):
    """Short work between sleeps, which a profiler that reads late charges to the sleep."""
    # Turns of one length would beat with the sampling period.
    vary = random.Random(1).uniform
    for _ in range(int(seconds / 0.0004)):
        burst(vary(0, 0.0002))
        nap()
        plain(vary(0, 0.0006))


def first_thread(seconds):
    spin("first_thread", seconds)


def second_thread(seconds):
    spin("second_thread", seconds)


def forked(seconds):
    spin("forked", seconds)


async def task(seconds):
    await coroutine(seconds)


def family(seconds):
    """Threads, a child that is forked after its parent's code has been seen, and asyncio."""
    threads = [threading.Thread(target=target, args=(seconds / 4,))
               for target in (first_thread, second_thread)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    asyncio.run(task(seconds / 4))
    if os.fork() == 0:
        forked(seconds / 4)
        os._exit(0)
    os.wait()


def short_lived(seconds):
    """Code that is freed at once, so that the next takes its address."""
    for index in range(int(seconds / 0.002)):
        name = ("even", "odd")[index % 2]
        scope = {"spin": spin, "plain": plain}
        body = "spin('even', 0.002)" if name == "even" else "plain(0.002)"
        exec(compile(f"def {name}_{index}(): {body}", f"{name}.py", "exec"), scope)
        scope.pop(f"{name}_{index}")()


def left_leaf():
    pass


def left(item):
    left_leaf()


def right_leaf():
    pass


def right(item):
    right_leaf()


def tick():
    pass


def ticks():
    for _ in range(4):
        yield tick()


def built():
    pass


class Small:
    def __init__(self):
        built()


def tiny(seconds):
    """Calls so short that many samples find a frame being linked or unlinked."""
    while seconds > 0:
        start = time.thread_time()
        for _ in range(200):
            left(0)
            right(0)
            list(map(left, "a"))
            list(map(right, "a"))
            list(ticks())
            for _ in ticks():
                Small()
        seconds -= min(time.thread_time() - start, LONGEST_STEP)


def subinterpreter(seconds):
    import _xxsubinterpreters as interpreters
    with open(__file__, encoding="utf-8") as source:
        text = f"__name__ = 'inner'\n{source.read()}\nplain({seconds})"
    interpreters.run_string(interpreters.create(), text)


def descend(depth, seconds):
    if depth:
        descend(depth - 1, seconds)
    else:
        spin("descend", seconds)


def deep(seconds, depth):
    sys.setrecursionlimit(int(depth) + 100)
    descend(int(depth), seconds)


def blocked():
    print(flush=True)
    sys.stdin.read()


def serve(seconds):
    """For attaching: one thread is blocked throughout, and the other works and sleeps."""
    threading.Thread(target=blocked, daemon=True).start()
    bursts(seconds)


if __name__ == "__main__":
    globals()[sys.argv[1]](float(sys.argv[2]), *sys.argv[3:])
    print(json.dumps(spent))
