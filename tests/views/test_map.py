"""The map under a reader's pointer, in Chromium."""

import base64
import io
from fractions import Fraction

import numpy as np
import pytest
from matplotlib.image import imread

import verixrl
from tests.views.test_report import FIELD, MARKUP, fits, picture, readout
from verixrl.views.scenes import slices


def chase():
    """A guard paces down a column of a 3×4 room, and changes column when the agent goes south.

    An agent that waits still slips east once in four. Meeting the guard ends the run.
    """

    def successors(state):
        row, col, guard_row, guard_col = state
        if (row, col) == (guard_row, guard_col) or col == 3:
            return None
        stay, go = ((row, col + step, (guard_row + 1) % 3, guard_col) for step in (0, 1))
        return {
            "east": [(1, go, 0)],
            "wait": [(Fraction(3, 4), stay, 0), (Fraction(1, 4), go, 0)],
            "south": [(1, ((row + 1) % 3, col, guard_row, 3 - guard_col), 0)],
        }

    return verixrl.Mdp.from_successors(
        successors,
        (0, 0, 1, 2),
        variables=["row", "col", "guard_row", "guard_col"],
        labels={"caught": lambda state: state[:2] == state[2:]},
        coordinates=["row", "col"],
        name=f"the chase/{MARKUP}",
    )


@pytest.fixture(scope="module")
def chased(tmp_path_factory):
    chances = {"east": 0.75, "wait": 0.125, "south": 0.125}
    found = verixrl.check(chase(), 'P<=0.01 [F "caught"]', policy=lambda _state: chances)
    found.report(path := tmp_path_factory.mktemp("chase") / "chase.html")
    return path


def middle(page, row, col, rows, cols):
    """A tile's place on the whole map."""
    box = page.locator("#map").bounding_box()
    side = min((box["height"] - 46) / rows, (box["width"] - 54) / cols)
    return {"x": 44 + side * (col + 0.5), "y": 36 + side * (row + 0.5)}


def chosen(page):
    return page.locator("[data-variable]").evaluate_all("all => all.map(each => each.value)")


def test_a_tile_shows_the_chosen_state_and_a_table_row_chooses_one(visit, chased):
    page = visit(chased)
    page.click("#violation tbody tr:last-child")
    title, numbers = readout(page)
    assert (title, chosen(page)) == ("row 0, col 2", ["0", "2"])
    assert numbers["value from here"] == "1" and numbers["step of the path"] == "2"
    assert not page.locator(".elsewhere").count()

    page.select_option("[data-variable=guard_row]", "1")
    assert page.inner_text(".elsewhere") == "the violation is certain"
    assert readout(page)[1].get("value from here") != "1"
    page.click("text=Show step 2")
    assert readout(page)[1]["value from here"] == "1"

    page.click("#violation tbody tr:first-child")
    assert readout(page)[1]["agent's action"] == "east 0.75; wait, south 0.125 each"
    assert chosen(page) == ["1", "2"]


def test_an_open_variable_gives_a_range_and_never_one_state(visit, tmp_path):
    verixrl.check(chase(), 'Pmax=? [X "caught"]').report(tmp_path / "next.html")
    page = visit(tmp_path / "next.html")
    page.select_option("[data-variable=guard_col]", "2")
    page.click("#map", position=middle(page, 0, 1, 3, 4))
    pictures = set()
    for row, value in (("2", "1"), ("0", "0"), ("", "0 to 1")):  # From row 2 it comes to row 0.
        page.select_option("[data-variable=guard_row]", row)
        assert readout(page)[1]["value from here"] == value
        pictures.add(picture(page))
    assert len(pictures) == 3


def test_a_report_that_leaves_slices_out_keeps_the_path_and_says_so(visit, tmp_path, monkeypatch):
    monkeypatch.setattr(slices, "MAX_STATES", 36)
    found = verixrl.check(chase(), 'P<=0.01 [F "caught"]', policy=lambda _state: "east")
    found.report(tmp_path / "part.html")
    page = visit(tmp_path / "part.html")
    assert "3 of the 6 combinations" in page.inner_text(".key")
    assert page.locator("#violation .linked").count() == 3
    page.click("#violation tbody tr:last-child")
    assert readout(page)[1]["value from here"] == "1"


def test_a_path_says_where_the_agent_drew_an_unlikely_action(visit, write, tmp_path):
    model = verixrl.load(write("ledge.txt", "SFG\nFHF\n"), slip=0)
    agent = lambda state: {"east": 0.9, "south": 0.1} if state == (0, 1) else "east"  # noqa: E731
    verixrl.check(model, 'P<=0 [F "hole"]', policy=agent).report(tmp_path / "ledge.html")
    page = visit(tmp_path / "ledge.html")
    assert "at step 1 it does not draw its likeliest" in page.inner_text("#violation p")
    cells = page.locator("#violation tbody tr:nth-child(2) td").all_inner_texts()
    assert cells == ["1", "0", "1", "", "south", "east 0.9; south 0.1", "1"]


def test_zoom_keeps_to_the_pinned_tile_or_the_pointer(visit, write, tmp_path):
    model = verixrl.load(
        write("plain.txt", "S" + ("F" * 59 + "\nF") * 59 + "F" * 58 + "G\n"), slip=0
    )
    verixrl.check(model, 'Pmax=? [F "goal"]').report(tmp_path / "plain.html")
    page = visit(tmp_path / "plain.html")
    spot = middle(page, 22, 31, 60, 60)
    page.click("#map", position=spot)
    page.hover("#map", position=middle(page, 59, 0, 60, 60))
    for _ in range(3):
        page.click("[aria-label='Zoom in']")
    assert readout(page)[0] == "row 22, col 31"
    page.click("text=Unpin")
    box = page.locator("#map").bounding_box()
    page.hover("#map", position={"x": 17 + box["width"] / 2, "y": 13 + box["height"] / 2})
    assert readout(page)[0] == "row 22, col 31"

    page.click("text=Whole map")
    page.hover("#map", position=spot)
    whole = picture(page)
    page.mouse.wheel(0, -200)
    page.wait_for_function("old => document.getElementById('map').toDataURL() !== old", arg=whole)
    page.hover("#map", position={"x": spot["x"] + 5, "y": spot["y"]})  # Over half a tile, before.
    assert readout(page)[0] == "row 22, col 31"


def test_on_a_phone_nothing_overflows_and_a_tapped_tile_shows_its_numbers(visit, chased):
    page = visit(chased, width=360)
    page.set_viewport_size({"width": 360, "height": 560})
    page.click("text=The value from each state")
    page.wait_for_function(
        "() => [...document.querySelectorAll('table')]"
        ".every(table => table.parentElement.scrollWidth <= table.parentElement.clientWidth)"
    )
    assert fits(page)
    page.evaluate("document.getElementById('map').scrollIntoView(false)")
    spot = middle(page, 2, 1, 3, 4)
    page.tap("#map", position=spot)
    page.wait_for_selector("#readout.pinned")
    numbers, whole = (page.locator(name).bounding_box() for name in ("#readout", "#map"))
    assert readout(page)[0] == "row 2, col 1"
    assert 0 < whole["y"] + spot["y"] < numbers["y"] <= 561 - numbers["height"]


def test_the_page_and_its_map_follow_the_colour_scheme(visit, chased):
    page = visit(chased)

    def brightness():
        pixels = imread(io.BytesIO(base64.b64decode(picture(page).partition(",")[2])))
        return np.median(pixels[pixels[..., 3] == 1][:, :3]), imread(io.BytesIO(page.screenshot()))[
            ..., :3
        ].mean()

    assert min(brightness()) > 0.6
    light = picture(page)
    page.emulate_media(color_scheme="dark")
    page.wait_for_function("old => document.getElementById('map').toDataURL() !== old", arg=light)
    assert max(brightness()) < 0.4


def test_tables_sort_by_number_and_the_download_is_named_after_the_model(visit, chased):
    page = visit(chased)
    page.click("text=The value from each state")
    for descending in (True, False):
        page.click("th >> text=value from here")
        values = list(map(float, page.locator("[data-label='value from here']").all_inner_texts()))
        assert values == sorted(values, reverse=descending) and len(set(values)) > 2
    with page.expect_download() as download:
        page.click("#download")
    name = "the-chase-img-src-x-onerror-console-error-1-amp-check.zip"
    assert download.value.suggested_filename == name


def test_a_costly_decision_leads_to_its_tile(visit, write, tmp_path):
    model = verixrl.load(write("field.txt", FIELD))
    found = verixrl.why(model, policy=lambda _state: "east")
    found.report(tmp_path / "why.html")
    page, (row, col) = visit(tmp_path / "why.html"), found.decisions[1].state
    page.click("[data-state]:nth-child(2)")
    title, numbers = readout(page)
    assert title.startswith(f"row {row}, col {col}")
    assert numbers["better action"] == found.decisions[1].better
