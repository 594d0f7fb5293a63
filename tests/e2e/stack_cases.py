"""The stacks that workloads/stacks.c must give, on any architecture."""

import re

# Once a stack is in the function that does the work, it may go on into the clock and the kernel.
REST = r"(;.*)?"
LIBC = r"(;[^;]+)"
START_OR_END = "_dl_start|_dl_non_dynamic_init|ld-linux|execve|exit"
# The kernel cannot copy a stack whose newest page it is just then providing.
PAGE_FAULT = "exc_page_fault|do_mem_abort"
START = rf"_start{LIBC}{{1,3}};main"

# case: (a pattern for the samples that show it, the one that all of their stacks must then match)
CASES = {
    "in_prologues": ("tiny_saver|tiny_leaf", rf"{START};in_prologues;tiny_saver{REST}"),
    "in_stubs": ("in_stubs|strlen|@plt", rf"{START};in_stubs{REST}"),
    "in_vdso": ("clock_gettime|__vdso|]", rf"{START};in_vdso;.*clock_gettime(@plt)?{REST}"),
    "in_handler": ("burn", rf"{START};in_handler;interrupted{LIBC}{{1,3}};handler;burn{REST}"),
    "in_realigned": (r"\brealigned|tiny_leaf", rf"{START};in_realigned;realigned{REST}"),
    "ends_in_call": ("burn", rf"{START};ends_in_call;never_returns;burn{REST}"),
    "in_callback": ("burn", rf"{START};in_callback{LIBC}{{1,5}};compare;burn{REST}"),
    "in_recursion": ("burn", rf"{START};in_recursion(;recurse){{300}};burn{REST}"),
    "beyond_copy": ("burn", rf"{START};beyond_copy(;descend){{1,200}};burn{REST}"),
    "in_child": ("burn", rf"{START};in_child;never_returns;burn{REST}"),
    "in_thread": ("burn", rf"[^;]+{LIBC}{{1,2}};thread_main;burn{REST}"),
}

# A thread that ends soon after a sample can no longer confirm the frames beyond the copy.
MAY_BE_CUT = {"beyond_copy": (r"(descend;)+burn" + REST, 0.3)}


def check(case, stacks):
    """stacks are the samples by (thread, root, ..., leaf), as harness.folded gives them."""
    marker, shape = CASES[case]
    cut_shape, most_cut = MAY_BE_CUT.get(case, (None, 0))
    right = cut = 0
    for stack, samples in stacks.items():
        line = ";".join(stack[1:])
        # The loader has string functions of its own, and the kernel's frames have any name.
        if not re.search(marker, line) or re.search(START_OR_END, line):
            continue
        if re.fullmatch(shape, line):
            right += samples
        elif ";main;" in line or not re.search(PAGE_FAULT, line):
            assert cut_shape and re.fullmatch(cut_shape, line), f"{case}: wrong stack {line}"
            cut += samples
    total = sum(stacks.values())
    assert right + cut > 0.5 * total > 0, f"{case}: {right + cut} of {total} samples show the case"
    assert cut <= most_cut * total, f"{case}: {cut} of {total} stacks are cut"
