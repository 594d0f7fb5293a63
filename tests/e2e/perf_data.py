"""Builds small perf.data files whose contents are known."""

import struct

IP, TID, TIME, READ, CALLCHAIN, CPU, PERIOD, IDENTIFIER = 1, 2, 4, 16, 32, 128, 256, 1 << 16
FIELDS = IP | TID | TIME | CPU | PERIOD | IDENTIFIER
BRANCH_STACK = 1 << 11
USER, KERNEL = 2, 1
IN_KERNEL, IN_USER, USER_DEFERRED = 2**64 - 128, 2**64 - 512, 2**64 - 640
SAMPLE_ID_ALL = 1 << 18
ROUND = struct.pack("<IHH", 68, 0, 8)


def padded(text):
    data = text.encode() + b"\0"
    return data + bytes(-len(data) % 8)


def record(kind, body, misc=0):
    return struct.pack("<IHH", kind, misc, 8 + len(body)) + body


def attr(config=0, fields=FIELDS, read_format=0):
    """A software event, as the first kernels described it."""
    return struct.pack("<IIQQQQQ16x", 1, 64, config, 1000, fields, read_format, SAMPLE_ID_ALL)


def hardware_attr(fields=FIELDS, pmu=0, branch_type=0):
    """cycles. On a hybrid processor, `pmu` is the type of one kind of core."""
    return struct.pack("<IIQQQQQ24xQ", 0, 80, pmu << 32, 1000, fields, 0, SAMPLE_ID_ALL,
                       branch_type)


def chain(*entries):
    return struct.pack(f"<{len(entries) + 1}Q", len(entries), *entries)


def branches(*pairs):
    return struct.pack("<Q", len(pairs)) + b"".join(struct.pack("<QQ8x", *pair) for pair in pairs)


def deferred_chain(pid, time, cookie, *addresses):
    return record(22, struct.pack("<Q", cookie) + chain(*addresses) + trailer(pid, time), USER)


def event_name(event_id, name):
    return record(78, struct.pack("<QQ", 2, event_id) + padded(name))


def trailer(pid, time, event_id=1):
    return struct.pack("<iiQQQ", pid, pid, time, 0, event_id)


def comm(pid, name, time=0):
    return record(3, struct.pack("<ii", pid, pid) + padded(name) + trailer(pid, time))


def mmap(pid, start, path, time=0, offset=0):
    body = struct.pack("<iiQQQ", pid, pid, start, 0x1000, offset) + padded(path)
    return record(1, body + trailer(pid, time), KERNEL if pid == -1 else USER)


def sample(pid, address, time, event_id=1, mode=USER, more=b""):
    body = struct.pack("<QQiiQQQ", event_id, address, pid, pid, time, 0, 1000)
    return record(9, body + more, mode)


def lost(count, time):
    return record(2, struct.pack("<QQ", 1, count) + trailer(0, time))


def final_losses(count):
    return record(13, struct.pack("<Q", count) + trailer(0, 0))


def trace(payload):
    return record(71, struct.pack("<Q32x", len(payload))) + payload


def pipe_layout(records, attrs=(attr(),)):
    """Event N has the id N + 1."""
    return b"PERFILE2" + struct.pack("<Q", 16) + b"".join(
        [record(64, one + struct.pack("<Q", n + 1)) for n, one in enumerate(attrs)] + records)


def file_layout(records, attrs=(attr(),), host="box", is_finished=True):
    ids = b"".join(struct.pack("<Q", n + 1) for n in range(len(attrs)))
    table = b"".join(one + struct.pack("<QQ", 104 + 8 * n, 8) for n, one in enumerate(attrs))
    data, start = b"".join(records), 104 + len(ids) + len(table)
    name = struct.pack("<I", len(padded(host))) + padded(host)
    header = struct.pack("<8sQQQQQQ16xQ24x", b"PERFILE2", 104, 80, 104 + len(ids), len(table),
                         start, len(data) if is_finished else 0, 1 << 3)
    features = struct.pack("<QQ", start + len(data) + 16, len(name)) + name
    return header + ids + table + data + (features if is_finished else b"")
