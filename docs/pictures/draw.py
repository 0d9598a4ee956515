"""Redraw the manual's pictures: `python docs/pictures/draw.py [FOLDER]`.

The screenshot needs Playwright, and Chromium on PATH.
"""

import shutil
import sys
import tempfile
from pathlib import Path

import verixrl

DOTS_PER_INCH = 220


def draw_options(folder: Path) -> None:
    verixrl.find_options("two-ways").plot().savefig(folder / "options.png", dpi=DOTS_PER_INCH)


def draw_rooms(folder: Path) -> None:
    places = {"agent_pos": (2, 2), "goal_pos": (16, 16)}
    found = verixrl.find_options("gym:MiniGrid-FourRooms-v0", const=places, reset_seed=0)
    found.plot().savefig(folder / "rooms.png", dpi=DOTS_PER_INCH)


def draw_explanation(folder: Path) -> None:
    formula = "F(ba_rf) & G(!ba_ra | ba_bt)"
    agent = verixrl.train("capture-the-flag", formula=formula)
    figure = verixrl.explain("capture-the-flag", agent).plot()
    figure.savefig(folder / "explanation.png", dpi=DOTS_PER_INCH)


def photograph_report(folder: Path) -> None:
    from playwright.sync_api import sync_playwright

    with tempfile.TemporaryDirectory() as scratch:
        report = Path(scratch, "report.html")
        verixrl.find_options("two-ways").report(report)
        with sync_playwright() as playwright:
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
            page = browser.new_page(viewport={"width": 1200, "height": 780})
            page.goto(report.as_uri())
            page.wait_for_selector("body[data-ready]")
            page.click("tr[data-option=B]")
            page.screenshot(path=folder / "report.png")


if __name__ == "__main__":
    for draw in (draw_options, draw_rooms, draw_explanation, photograph_report):
        draw(Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parent)
