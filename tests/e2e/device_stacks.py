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


def check_device_stacks(log, *flags, least_whole=0.99):
    """No stack has a false caller, nearly all are whole, and each known stack is among them."""
    true, seen, faults = 0, set(), []
    stacks = folded(log, *flags)
    for stack, samples in stacks.items():
        own = [name for name in stack[1:] if name in OWN]
        path = " ".join(own[1:])
        if own and own[0] in ("main", "worker") and any(
                (known + " ").startswith(path + " " * bool(path)) for known in DEVICE_STACKS):
            true += samples
            seen.add(path)
        elif own:
            faults.append((samples, stack))
            assert any(f" {' '.join(own)} " in f" main {known} worker {known} "
                       for known in DEVICE_STACKS), stack
    ends = info(log)["stack_ends"]
    total = sum(stacks.values())
    print(log.name, total, ends)
    assert seen >= set(DEVICE_STACKS), faults
    assert true > 0.9 * total > 300, faults
    assert sum(samples for samples, _ in faults) <= 0.01 * total, faults
    assert ends["whole"] >= least_whole * total, (ends, faults)
