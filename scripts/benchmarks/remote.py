"""The bandwidth of a stream, and a collector with a hundred recorders. Takes about 90 s."""

import re
import socket
import subprocess
import time
from pathlib import Path
from typing import Iterator

from benchlib import PMCPROF, Row, compiler, info

RECORDERS = 100


def stream_kb_per_s(seconds: int) -> float:
    """For each second of samples, so that a busy machine does not flatter the figure."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        command = [PMCPROF, "record", "-e", "cpu-clock", "-F", "1000", "-d", str(seconds),
                   "-o", f"127.0.0.1:{server.getsockname()[1]}", "--", *compiler(1000)]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as recorder:
            with server.accept()[0] as link:
                size_bytes = len(link.makefile("rb").read())
            return size_bytes / samples_in(recorder.communicate()[1])


def samples_in(summary: str) -> int:
    found = re.search(r"([\d,]+) samples", summary)
    assert found, summary
    return int(found.group(1).replace(",", ""))


def collector_rows(folder: Path) -> Iterator[Row]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    with subprocess.Popen([PMCPROF, "collect", address, "-o", folder / "logs"],
                          stderr=(folder / "messages").open("w")) as collector:
        while "listening" not in (folder / "messages").read_text() and collector.poll() is None:
            time.sleep(0.01)
        # Page faults give each recorder hundreds of samples a second without a core of its own.
        command = [PMCPROF, "record", "-e", "page-faults", "-c", "1", "--unwind", "fp", "-d", "10",
                   "-o", address, "--", "sh", "-c", "while sleep 0.5; do :; done"]
        recorders = [subprocess.Popen(command, stderr=subprocess.PIPE, text=True)
                     for _ in range(RECORDERS)]
        sent = sum(samples_in(recorder.communicate()[1]) for recorder in recorders)
        cpu_s = time.clock_gettime((~collector.pid << 3) | 2)
        peak_kib = Path(f"/proc/{collector.pid}/status").read_text().split("VmHWM:")[1].split()[0]
        collector.terminate()
    logs = [info(log) for log in (folder / "logs").iterdir()]
    yield Row(f"collector, {RECORDERS} recorders: complete logs",
              sum(log["complete"] for log in logs), at_least=RECORDERS)
    yield Row("collector: samples sent", sent)
    yield Row("collector: samples missing or lost",
              sent - sum(log["samples"] - log["lost"] for log in logs), at_most=0)
    yield Row("collector: CPU", cpu_s, unit="s")
    yield Row("collector: memory", int(peak_kib) / 1024, unit="MiB")


def rows(folder: Path) -> Iterator[Row]:
    yield Row("stream of the compiler at 1 kHz, first 4 s", stream_kb_per_s(4), unit="KB/s",
              at_most=30)
    yield Row("stream of the compiler at 1 kHz, a minute", stream_kb_per_s(60), unit="KB/s",
              at_most=15)
    yield from collector_rows(folder)
