"""The page of `view` in headless Chromium, without a GPU: its size, opening and selecting."""

import statistics
import time
from pathlib import Path
from typing import Iterator

from benchlib import PMCPROF, Row, measure
from benchmarks.scale import generate
from devtools import PAINTED, Browser, chromium

VIEWS = {"flame graph": "", "inverted flame graph": "#inverted=1", "call tree": "#view=tree",
         "table, with callers": "#view=functions&function=0"}
# From the moment at which the pointer moves until the result is painted.
WATCH = f"""addEventListener("pointermove", event => {{
    const start = event.timeStamp;
    window.redraw = {PAINTED}.then(() => performance.now() - start);
}}, true)"""


def cpu_ms(browser: Browser) -> float:
    """Of the page's main thread so far. Unlike the clock, it does not follow the machine's load."""
    metrics = browser.call("Performance.getMetrics")["metrics"]
    return 1000 * float(next(row["value"] for row in metrics if row["name"] == "ThreadTime"))


def selections_ms(browser: Browser) -> list[float]:
    """Drags across the timeline, until nearly all of the samples are selected."""
    axis = browser.rectangle("#overview")
    left, y, times = axis["x"] + 2, axis["y"] + 5, []
    browser.evaluate(WATCH)
    browser.mouse("mousePressed", left, y, button="left", clickCount=1)
    for tenth in range(1, 11):
        before = browser.text("amount")
        browser.mouse("mouseMoved", left + (axis["width"] - 4) * tenth / 10, y, button="left")
        times.append(float(browser.evaluate("redraw")))
        assert browser.text("amount") != before
    browser.mouse("mouseReleased", left, y, button="left", clickCount=1)
    return times


def rows(folder: Path) -> Iterator[Row]:
    """A million samples, each on any of 200,000 stacks and 64 threads."""
    page = folder / "page.html"
    cost = measure([PMCPROF, "view", generate(folder, 1_000_000), "--no-open", "-o", page])
    yield Row("a million samples: CPU to write the page", cost.cpu_s, unit="s")
    yield Row("a million samples: size of the page", page.stat().st_size / 1e6, unit="MB",
              at_most=10)
    with chromium(folder / "chromium") as browser:
        opening, selecting, opening_cpu, selecting_cpu = [], {}, [], []
        browser.call("Performance.enable")
        for view, fragment in VIEWS.items():
            start = time.perf_counter()
            browser.open(page, fragment)
            opening.append(time.perf_counter() - start)
            assert browser.text("amount").startswith("1,000,000 samples")
            opened_ms = cpu_ms(browser)
            selecting[view] = selections_ms(browser)
            opening_cpu.append(opened_ms / 1000)
            selecting_cpu.append((cpu_ms(browser) - opened_ms) / len(selecting[view]))
    yield Row("a million samples: slowest of four openings", max(opening), unit="s", at_most=2)
    yield Row("main thread's CPU to open, worst view", max(opening_cpu), unit="s")
    yield Row("main thread's CPU for a selection, worst view", max(selecting_cpu), unit="ms")
    for view, times in selecting.items():
        yield Row(f"{view}: a selection is redrawn, median of ten", statistics.median(times),
                  unit="ms", at_most=100)
        yield Row(f"{view}: the slowest of those", max(times), unit="ms", at_most=100)
