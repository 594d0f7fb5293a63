"""The known stacks of workloads/device.c."""

from harness import folded, info

# Its functions below main or worker. Any start of one is a stack too.
DEVICE_STACKS = [
    "run_loop receive parse_frame short_call checksum",
    "run_loop receive checksum",
    "run_loop sort_table compare_keys checksum",
    "run_loop notify on_signal checksum",
    "run_loop notify on_signal_with_info checksum",
]
OWN = {"main", "worker", *" ".join(DEVICE_STACKS).split()}


def check_device_stacks(log, *flags, without_vdso=False):
    """No stack has a false caller, 99% are whole, and each known stack is among them."""
    stacks = {stack: samples for stack, samples in folded(log, *flags).items()
              if not (without_vdso and any("[vdso]" in name for name in stack))}
    seen, short = set(), {}
    for stack, samples in stacks.items():
        own = [name for name in stack[1:] if name in OWN]
        assert not own or any(f" {' '.join(own)} " in f" main {known} worker {known} "
                              for known in DEVICE_STACKS), stack
        if own and own[0] in ("main", "worker"):
            seen.add(" ".join(own[1:]))
        elif own:
            short[stack] = samples
    total = sum(stacks.values())
    ends = info(log)["stack_ends"]
    print(log.name, total, ends)
    assert seen >= set(DEVICE_STACKS[:3] if without_vdso else DEVICE_STACKS), short
    assert total > 300 and sum(short.values()) <= 0.01 * total, short
    assert ends["whole"] >= 0.99 * total, (ends, short)
