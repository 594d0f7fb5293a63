"""The page of view, export and diff, in a real browser."""

import collections
import os
import random
import sys
from pathlib import Path

import pytest

from export_logs import (HOSTILE, HOSTILE_AS_TEXT, KNOWN_SHARES, MS, guessed_log, hostile_log,
                         known_log, waiting_log)
from harness import ROOT, flat, needs, not_sanitized, pmcprof, shares_log, wait_until
from synthetic import Log, large_log

sys.path.append(str(ROOT / "scripts"))
from devtools import CONTROL, SHIFT, chromium  # noqa: E402

ROW = 19

pytestmark = needs("chromium")


@pytest.fixture(scope="module")
def shared_browser(tmp_path_factory):
    with chromium(tmp_path_factory.mktemp("chromium")) as browser:
        yield browser


@pytest.fixture
def page(shared_browser):
    yield shared_browser
    assert not shared_browser.seen("Runtime.exceptionThrown")
    assert len(shared_browser.seen("Network.requestWillBeSent")) == 1, "it loads only itself"


def show(page, folder, *arguments, fragment=""):
    pmcprof("export", *arguments, "--to", "flamegraph", "-o", folder / "graph.html")
    page.open(folder / "graph.html", fragment)


def point(page, depth, percent):
    graph = page.rectangle("#graph")
    return graph["x"] + graph["width"] * percent / 100, graph["bottom"] - (depth + 0.5) * ROW


def name_at(page, depth, percent):
    page.move(*point(page, depth, percent))
    return page.text("name")


def colour_at(page, depth, percent):
    return page.evaluate(f"""{{
        const graph = document.getElementById('graph');
        const x = graph.width * {percent} / 100, y = graph.height - {depth * ROW + ROW - 2};
        [...graph.getContext('2d').getImageData(x, y, 1, 1).data].slice(0, 3) }}""")


def texts(page, selector):
    return page.evaluate(f"[...document.querySelectorAll('{selector}')].map(e => e.textContent)")


def shares(page, table="table"):
    """By function, in the order of the rows: the percentages of self, if shown, and total."""
    rows = page.evaluate(f"""[...document.querySelectorAll('#{table} .row')].map(row => [
        row.querySelector('.name').title,
        ...[...row.querySelectorAll('.total, .self')].map(cell => parseFloat(cell.textContent) || 0)
    ])""")
    return {name: tuple(reversed(figures)) for name, *figures in rows}


def select_time(page, start, end):
    """Drags between two fractions of the timeline's width."""
    axis = page.rectangle("#overview")
    page.drag(axis["x"] + axis["width"] * start, axis["x"] + axis["width"] * end, axis["y"] + 5)


def track_colour(page, track, fraction):
    return page.evaluate(f"""{{
        const plot = document.querySelector('[data-track="{track}"] canvas');
        [...plot.getContext('2d').getImageData(plot.width * {fraction}, 10, 1, 1).data] }}""")


def test_boxes_are_as_wide_as_their_shares(page, tmp_path):
    show(page, tmp_path, known_log())
    assert [name_at(page, 1, x) for x in (1, 79, 81)] == ["demo", "demo", "worker"]
    assert [name_at(page, 2, x) for x in (9, 11, 79)] == ["[stack cut]", "main", "main"]
    assert [name_at(page, 4, x) for x in (11, 29, 31, 79)] == ["copy", "copy", "heavy", "heavy"]
    assert page.text("figures").startswith("total 50.00 ms (50.00%)")


def test_a_click_zooms_and_reset_undoes_it(page, tmp_path):
    show(page, tmp_path, known_log())
    page.click(*point(page, 3, 50))
    assert [name_at(page, 4, x) for x in (1, 27, 30, 99)] == ["copy", "copy", "heavy", "heavy"]
    assert "71.43% of the zoom" in page.text("figures")
    page.press("#reset")
    assert name_at(page, 1, 99) == "worker"


def test_search_marks_matches_and_counts_recursion_once(page, tmp_path):
    show(page, tmp_path, known_log())
    before = colour_at(page, 3, 90), colour_at(page, 4, 50)
    page.fill("#search", " WALK ")
    assert page.text("matched") == "20.00% matched"
    assert colour_at(page, 3, 90) != before[0] and colour_at(page, 4, 50) == before[1]
    page.fill("#search", "/^(heavy|light)$/")
    assert page.text("matched") == "60.00% matched"
    page.fill("#search", "/(/")
    assert page.text("matched") == "not a regular expression"


def test_hostile_names_stay_text(page, tmp_path):
    show(page, tmp_path, hostile_log())
    assert {name_at(page, 3, 12.5 * i + 6) for i in range(8)} == set(HOSTILE_AS_TEXT)
    page.keys("2", "3", "c", "h")
    assert set(shares(page)) == {"main", *HOSTILE_AS_TEXT}
    assert texts(page, ".track .label :first-child") == HOSTILE_AS_TEXT[:len(texts(page, ".track"))]
    assert page.evaluate("[document.title, document.images.length, document.scripts.length]") == [
        HOSTILE[0], 0, 2]


def test_the_deepest_stack_scrolls_from_its_root(page, tmp_path):
    show(page, tmp_path, Log().add(["root"] + ["a", "b"] * 4000).write(tmp_path / "log"))
    assert name_at(page, 2, 50) == "root"
    assert page.rectangle("#extent")["height"] == 8003 * ROW
    page.keys("2", "End")
    assert page.text("name") == "b" and page.text("figures").count("(100.00%)") == 2


def test_a_differential_graph_colours_change_and_shows_both_sides(page, tmp_path):
    before = Log().add("main grew", 200).add("main shrank", 600).add("main vanished", 200)
    after = Log().add("main grew", 800).add("main shrank", 200).lose(lost=3)
    pmcprof("diff", before.write(tmp_path / "before"), after.write(tmp_path / "after"),
            "--flamegraph", tmp_path / "graph.html")
    page.open(tmp_path / "graph.html")
    assert "lost 3 samples" in page.text("notes")
    top = round(page.rectangle("#graph")["height"] / ROW) - 1
    grew, shrank = colour_at(page, top, 40), colour_at(page, top, 90)
    assert grew[0] > grew[2] + 50 and shrank[2] > shrank[0] + 50
    assert name_at(page, top, 90) == "shrank" and "-40.00 points" in page.text("figures")
    page.press("#side")
    assert name_at(page, top, 90) == "vanished"
    page.keys("3")
    page.press("#table .head .change")
    assert texts(page, ".row .change") == ["+60.00", "+0.00", "-20.00", "-40.00"]


def test_the_table_sorts_and_counts_recursion_once(page, tmp_path):
    show(page, tmp_path, known_log())
    page.press("#tab-functions")
    assert shares(page) == {**KNOWN_SHARES, "[stack cut]": (0, 10)}
    assert list(shares(page))[0] == "heavy"
    page.press("#table .head .total")
    assert list(shares(page))[:3] == ["main", "outer", "heavy"]
    page.press("#table .head .name")
    page.press("#table .head .name")
    assert list(shares(page)) == sorted(shares(page), reverse=True)


def test_the_table_of_a_real_program_is_that_of_report(page, tmp_path):
    show(page, tmp_path, shares_log(), fragment="#view=functions&sort=total")
    rows, expected = shares(page), flat(shares_log())
    for name in ("heavy", "medium", "light", "outer"):
        assert rows[name] == pytest.approx((expected[name]["self"], expected[name]["total"]),
                                           abs=0.011)


def test_an_inverted_graph_starts_from_the_sampled_functions(page, tmp_path):
    show(page, tmp_path, known_log(), fragment="#flipped=1")
    page.press("#invert")
    assert [name_at(page, 1, x) for x in (49, 51, 71, 91)] == ["heavy", "copy", "walk", "light"]
    assert [name_at(page, 2, x) for x in (49, 51, 71, 91)] == [
        "outer", "outer", "visit", "[stack cut]"]


def test_a_function_has_its_callers_and_callees(page, tmp_path):
    log = Log().add("main a shared x", 30).add("main b shared y", 10).add("main b shared", 10)
    show(page, tmp_path, log.add("main b", 50).write(tmp_path / "log"))
    page.click(*point(page, 4, 10), button="right")
    assert page.text("function-name") == "shared"
    assert shares(page, "callers") == {"a": (60,), "b": (40,)}
    assert shares(page, "callees") == {"x": (60,), "y": (20,)}
    page.press("#callers-rows-1", clickCount=2)
    assert page.text("function-name") == "b" and shares(page, "callers") == {"main": (100,)}
    page.press("#focus")
    assert page.text("amount").startswith("70 samples")


def test_hiding_libraries_gives_their_time_to_callers(page, tmp_path):
    log = Log().add("main libc.so.6!qsort compare", 1).add("main libc.so.6!qsort", 2)
    show(page, tmp_path, log.add("libc.so.6!exit").write(tmp_path / "log"))
    page.press("#hide")
    page.press("#hide-menu input")
    assert name_at(page, 3, 30) == "compare"
    page.press("#tab-functions")
    assert shares(page) == {"main": (50, 75), "compare": (25, 25), "[hidden]": (25, 25)}
    page.press(".filter")
    assert shares(page)["qsort"] == (50, 75)


def test_events_can_be_chosen(page, tmp_path):
    show(page, tmp_path, known_log(), "-e", "page-faults")
    assert page.text("amount").endswith("21 page-faults")
    page.keys("e")
    assert page.text("amount").endswith("100.00 ms")


def test_the_timeline_colours_running_and_both_kinds_of_waiting(page, tmp_path):
    show(page, tmp_path, waiting_log())
    running, waiting, queued = (track_colour(page, 0, x) for x in (0.1, 0.5, 0.9))
    assert [colour.index(max(colour[:3])) for colour in (running, waiting, queued)] == [1, 2, 0]
    assert track_colour(page, 1, 0.9)[3] == 0
    plot = page.rectangle('[data-track="0"] canvas')
    page.move(plot["x"] + plot["width"] * 0.3, plot["y"] + 5)
    assert "waiting for 600.00 ms" in page.text("tooltip") and "lock_row" in page.text("tooltip")


def test_the_timeline_has_the_cycles_of_both_kinds_of_core(page, tmp_path):
    log = Log(events=("cpu_core/cycles/", "cpu_atom/cycles/"))
    for tick in range(2000):
        log.add("main", event=tick // 1000, seconds=tick / 1e6)
    show(page, tmp_path, log.write(tmp_path / "log"))
    assert page.text("amount").endswith("2,000,000 cycles")
    assert track_colour(page, 0, 0.25) == track_colour(page, 0, 0.75) != [0, 0, 0, 0]


def test_a_selection_of_time_filters_every_view_and_cuts_waits(page, tmp_path):
    show(page, tmp_path, waiting_log(), "-e", "wall", "--thread", "server")
    assert page.text("amount").endswith("1.00 s")
    select_time(page, 0.1, 0.5)
    assert float(page.text("amount").split()[-2]) == pytest.approx(400, abs=2)
    assert [name_at(page, 3, x) for x in (73, 77)] == ["lock_row", "work"]
    page.keys("3")
    assert shares(page)["lock_row"] == pytest.approx((75, 75), abs=0.5)
    assert "preempted" not in shares(page)
    page.press("#zoom-in")
    assert track_colour(page, 0, 0.9) == track_colour(page, 0, 0.3) != track_colour(page, 0, 0.2)


def test_threads_can_be_selected(page, tmp_path):
    show(page, tmp_path, known_log(), fragment="#view=functions")
    page.press('[data-track="1"] .label')
    assert shares(page) == {"walk": (100, 100), "main": (0, 100), "visit": (0, 100)}
    page.press('[data-track="0"] .label', modifiers=CONTROL)
    assert shares(page)["heavy"] == (50, 50)


def test_any_selection_has_the_sums_of_its_samples(page, tmp_path):
    chance, log, samples = random.Random(1), Log(), []
    for millisecond in range(1, 400):
        stack = [chance.choice(["a", "b", "c", "lib.so!d"]) for _ in range(chance.randint(1, 5))]
        name, period = chance.choice("xyz"), chance.randint(1, 900)
        log.add(stack, 1, period, thread=(1, ord(name), name, "p"), seconds=millisecond / 1000)
        samples.append((millisecond * 1000, name, [frame[-1] for frame in stack], period))
    show(page, tmp_path, log.write(tmp_path / "log"), fragment="#flipped=1")
    for _ in range(4):
        start, end = sorted(chance.sample(range(500, 400000, 1000), 2))
        expected = collections.Counter()
        for time, name, stack, period in samples:
            for depth in range(3 if start <= time < end else 0):
                expected[(name, *stack)[:depth + 1]] += period if depth <= len(stack) else 0
        whole = sum(weight for path, weight in expected.items() if len(path) == 1)
        page.evaluate(f"location.hash = 'view=tree&range={start}-{end}'")
        wait_until(lambda: page.text("filters").startswith(f"{start / 1e6:.2f}"[:3])
                   and page.text("amount").startswith(f"{(end - start) // 1000} "), "the range")
        path, rows = [], page.evaluate("""[...document.querySelectorAll('#table .row')].map(row =>
            [+row.ariaLevel, row.querySelector('.name').title, parseFloat(row.textContent)])""")
        assert len(rows) > 3
        for level, name, total in rows:
            path[level - 1:] = [name]
            if level <= 3:
                assert total == pytest.approx(100 * expected[tuple(path)] / whole, abs=0.006)


def test_the_keyboard_reaches_boxes_rows_and_time(page, tmp_path):
    show(page, tmp_path, known_log())
    page.keys("ArrowUp", "ArrowUp", "ArrowUp", "ArrowUp", "ArrowLeft")
    assert page.text("name") == "copy"
    page.keys("c")
    assert shares(page, "callers") == {"outer": (100,), "main": (100,)}
    page.keys("Escape", "2", "m", "ArrowDown", "ArrowDown")
    assert page.text("name") == "heavy"
    page.keys("ArrowLeft", "ArrowLeft")
    assert page.text("name") == "outer" and "heavy" not in shares(page)
    page.keys("t", "ArrowRight")
    assert page.text("amount").startswith("70 samples")
    page.keys("ArrowRight", "ArrowRight", "ArrowRight", modifiers=SHIFT)
    page.keys("ArrowDown", "ArrowDown")
    assert page.text("amount").startswith("20 samples") and "worker" in page.text("filters")


def test_the_url_restores_the_view_and_back_undoes_a_step(page, tmp_path):
    show(page, tmp_path, known_log())
    select_time(page, 0.02, 0.6)
    page.keys("3", "l", "c")
    before, fragment = (shares(page), page.text("function-name")), page.evaluate("location.hash")
    page.evaluate("history.back()")
    wait_until(lambda: page.evaluate("document.getElementById('panel').hidden"), "the step back")
    page.open(tmp_path / "graph.html", fragment)
    assert (shares(page), page.text("function-name")) == before and "copy" not in before[0]
    page.open(tmp_path / "graph.html", "#range=9-x&function=999&zoom=7-7&threads=99&view=?&event=%")
    assert page.text("amount").startswith("100 samples")


def test_the_theme_follows_the_system_until_one_is_chosen(page, tmp_path):
    def is_dark():
        text = page.evaluate("getComputedStyle(document.body).color")
        return int(text[4:].split(",")[0]) > 128, sum(colour_at(page, 0, 50)) < 550

    page.prefer("dark")
    try:
        show(page, tmp_path, known_log())
        assert is_dark() == (True, True)
        page.press("#theme")
        assert is_dark() == (False, False)
    finally:
        page.prefer("light")


def test_what_the_profile_lacks_is_on_the_page(page, tmp_path):
    log = Log(events=("cycles",)).add("main a", 90).add("b", 10, end="cut").lose(lost=7)
    show(page, tmp_path, log.count("cycles", 100000, 100000, 1000 * MS, 500 * MS)
         .write(tmp_path / "log"))
    assert "50% coverage  \u00b7  90% of stacks whole" in page.text("subtitle")
    assert "lost 7 samples" in page.text("notes") and "multiplexing" in page.text("notes")


def test_a_guessed_caller_is_marked_in_every_view(page, tmp_path):
    show(page, tmp_path, guessed_log(), fragment="#view=functions")
    assert set(shares(page)) == {"main [guessed]", "stale [guessed]", "proved", "leaf"}


def test_an_empty_page_says_so(page, tmp_path):
    show(page, tmp_path, Log().write(tmp_path / "log"))
    page.keys("ArrowUp", "Enter", "c", "2", "ArrowDown", "i", "3", "c")
    assert not page.evaluate("document.getElementById('empty').hidden")


def test_logs_of_different_days_lie_side_by_side(page, tmp_path):
    logs = [Log(started=start).add(name, 1, 1000 * MS, seconds=1).write(tmp_path / name)
            for name, start in (("old", 1e9), ("new", 1.1e9))]
    show(page, tmp_path, *logs, fragment="#view=functions")
    select_time(page, 0.4, 0.6)
    assert set(shares(page)) == {"old"}


@not_sanitized
def test_a_long_recording_is_summed_over_slices_and_loses_nothing(page, tmp_path):
    show(page, tmp_path, large_log(tmp_path / "log", 2_200_000, 5))
    assert page.text("amount").startswith("2,200,000 samples")
    assert page.text("amount").endswith("220.00 s") and "resolution" in page.text("notes")
    assert (tmp_path / "graph.html").stat().st_size < 2_000_000


def view(folder, *flags, status=0, **variables):
    plain = {name: value for name, value in os.environ.items()
             if name not in ("BROWSER", "DISPLAY", "WAYLAND_DISPLAY")}
    return pmcprof("view", *flags, status=status, env={**plain, "TMPDIR": folder, **variables})


def test_view_prints_the_path_where_no_browser_opens(tmp_path):
    exported = pmcprof("export", known_log(), "--to", "flamegraph").stdout
    for variables, words in (({}, "no display"), ({"BROWSER": "false"}, "could not open")):
        result = view(tmp_path, known_log(), **variables)
        path = Path(result.stdout.strip())
        assert words in result.stderr and path.parent == tmp_path
        assert path.read_text() == exported and path.stat().st_mode & 0o077 == 0


def test_view_gives_the_page_to_the_browser_as_one_word(tmp_path):
    path = tmp_path / "a b; $(c).html"
    (tmp_path / "opened").mkdir()
    view(tmp_path, known_log(), "-o", path, "--no-open", BROWSER=f"ln -t {tmp_path}/opened")
    assert not list((tmp_path / "opened").iterdir())
    view(tmp_path, known_log(), "-o", path, BROWSER=f"ln -t {tmp_path}/opened")
    wait_until((tmp_path / "opened" / path.name).exists, "the browser")


def test_view_leaves_no_file_when_it_fails(tmp_path):
    view(tmp_path, tmp_path / "missing", status=1)
    assert not list(tmp_path.iterdir())
