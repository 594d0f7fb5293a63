"""The stacks that workloads/stacks.c must give, on any architecture."""

import re

from harness import WORKLOADS

# Once a stack is in the function that does the work, it may go on into the clock and the kernel.
REST = r"(;.*)?"
LIBC = r"(;[^;]+)"
START = rf"_start{LIBC}{{1,3}};main"

# case: (a pattern for the samples that show it, the one that all of their stacks must then match)
CASES = {
    "in_prologues": ("tiny_saver|tiny_leaf", rf"{START};in_prologues;tiny_saver{REST}"),
    "in_stubs": ("in_stubs", rf"{START};in_stubs{REST}"),
    "in_vdso": ("clock_gettime", rf"{START};in_vdso;.*clock_gettime(@plt)?{REST}"),
    "in_handler": ("burn", rf"{START};in_handler;interrupted{LIBC}{{1,3}};handler;burn{REST}"),
    "in_realigned": (r"\brealigned|tiny_leaf", rf"{START};in_realigned;realigned{REST}"),
    "ends_in_call": ("burn", rf"{START};ends_in_call;never_returns;burn{REST}"),
    "in_callback": ("burn", rf"{START};in_callback{LIBC}{{1,5}};compare;burn{REST}"),
    "in_recursion": ("burn", rf"{START};in_recursion(;recurse){{300}};burn{REST}"),
    "in_child": ("burn", rf"{START};in_child;never_returns;burn{REST}"),
    "in_thread": ("burn", rf"[^;]+{LIBC}{{1,2}};thread_main(;burn{REST})?"),
    "in_coroutine": ("burn", rf"[^;]+;coroutine_main(;burn{REST})?"),
}

# A stack is in the case if it has one of the workload's functions other than main.
OWN = re.compile(r"(^|;)({})(;|$)".format("|".join(re.findall(
    r"^KEEP .*?(\w+)\([^(]*$", (WORKLOADS / "stacks.c").read_text(), re.MULTILINE))))
# The others are the start and the end of a process, a thread or a coroutine.
OUTSIDE = re.compile(rf"({START}|(__libc_start\w+;)*main|(?!.*\bmain\b).*){REST}")
# The kernel cannot copy a stack whose newest page it is just then providing, or that it has freed.
UNREADABLE = re.compile(
    r"([^;]+;){1,2}(asm_exc_page_fault|el0t_64_sync;.*(do_mem_abort|do_exit))(;|$)")
# The exec frees the recorder's forked memory, which takes long if that has a sanitizer's shadow.
FREEING = re.compile(r"(entry_SYSCALL_64\w*|el0t_64_sync);.*;bprm_execve;.*;exit_mmap(;|$)")
# Starting and ending a process takes about 2 ms, however long it runs.
FIXED_SAMPLES = 8


def check(case, stacks):
    """stacks are the samples by (thread, root, ..., leaf), as harness.folded gives them."""
    marker, shape = CASES[case]
    right = 0
    exempt = {}
    for stack, samples in stacks.items():
        line = ";".join(stack[1:])
        if re.fullmatch(shape, line):
            right += samples
        elif re.search(marker, line) and not UNREADABLE.match(line):
            raise AssertionError(f"{case}: wrong stack {line}")
        elif not re.fullmatch(rf"{START};{case}{REST}", line) and not FREEING.match(line):
            is_outside = OUTSIDE.fullmatch(line) and not OWN.search(line)
            assert is_outside or UNREADABLE.match(line), f"{case}: wrong stack {line}"
            exempt[line] = samples
    total = sum(stacks.values())
    assert right > 0.5 * total > 0, f"{case}: {right} of {total} samples show the case"
    assert sum(exempt.values()) <= 0.01 * total + FIXED_SAMPLES, f"{case}, of {total}: {exempt}"
