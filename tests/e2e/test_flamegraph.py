"""The flame graph, in a real browser."""

import pytest

from browser import chromium
from export_logs import HOSTILE, HOSTILE_AS_TEXT, hostile_log, known_log
from harness import needs, pmcprof
from synthetic import Log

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


def show(page, folder, log):
    pmcprof("export", log, "--to", "flamegraph", "-o", folder / "graph.html")
    page.open(folder / "graph.html")


def point(page, depth, percent):
    graph = page.rectangle("graph")
    return graph["x"] + graph["width"] * percent / 100, graph["bottom"] - (depth + 0.5) * ROW


def name_at(page, depth, percent):
    page.move(*point(page, depth, percent))
    return page.text("name")


def colour_at(page, depth, percent):
    return page.evaluate(f"""{{
        const graph = document.getElementById('graph');
        const x = graph.width * {percent} / 100, y = graph.height - {depth * ROW + ROW - 2};
        [...graph.getContext('2d').getImageData(x, y, 1, 1).data].slice(0, 3) }}""")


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
    page.press("reset")
    assert name_at(page, 1, 99) == "worker"


def test_search_marks_matches_and_counts_recursion_once(page, tmp_path):
    show(page, tmp_path, known_log())
    before = colour_at(page, 3, 90), colour_at(page, 4, 50)
    page.fill("search", " WALK ")
    assert page.text("matched") == "20.00% matched"
    assert colour_at(page, 3, 90) != before[0] and colour_at(page, 4, 50) == before[1]
    page.fill("search", "/^(heavy|light)$/")
    assert page.text("matched") == "60.00% matched"
    page.fill("search", "/(/")
    assert page.text("matched") == "not a regular expression"


def test_hostile_names_stay_text(page, tmp_path):
    show(page, tmp_path, hostile_log())
    assert {name_at(page, 3, 12.5 * i + 6) for i in range(8)} == set(HOSTILE_AS_TEXT)
    assert page.evaluate("[document.title, document.images.length, document.scripts.length]") == [
        HOSTILE[0], 0, 2]


def test_the_deepest_stack_scrolls_from_its_root(page, tmp_path):
    show(page, tmp_path, Log().add(["root"] + ["a", "b"] * 4000).write(tmp_path / "log"))
    assert name_at(page, 2, 50) == "root"
    assert page.rectangle("extent")["height"] == 8003 * ROW


def test_a_differential_graph_colours_change_and_shows_both_sides(page, tmp_path):
    before = Log().add("main grew", 200).add("main shrank", 600).add("main vanished", 200)
    after = Log().add("main grew", 800).add("main shrank", 200)
    pmcprof("diff", before.write(tmp_path / "before"), after.write(tmp_path / "after"),
            "--flamegraph", tmp_path / "graph.html")
    page.open(tmp_path / "graph.html")
    top = round(page.rectangle("graph")["height"] / ROW) - 1
    grew, shrank = colour_at(page, top, 40), colour_at(page, top, 90)
    assert grew[0] > grew[2] + 50 and shrank[2] > shrank[0] + 50
    assert name_at(page, top, 90) == "shrank" and "-40.00 points" in page.text("figures")
    page.press("side")
    assert name_at(page, top, 90) == "vanished"
