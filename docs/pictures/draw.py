"""Redraw the manual's pictures: `python docs/pictures/draw.py [FOLDER]`.

The screenshots need Playwright, and Chromium on PATH. corridors.png is the third figure of
examples/corridors.py.
"""

import shutil
import sys
import tempfile
from pathlib import Path

import verixrl

DOTS_PER_INCH = 220


def draw_why(folder: Path) -> None:
    from stable_baselines3 import PPO

    agent = PPO("MlpPolicy", "FrozenLake-v1", seed=0).learn(10_000)
    found = verixrl.why("gym:FrozenLake-v1", agent, 'Pmax=? [F "goal"]')
    found.plot().savefig(folder / "why.png", dpi=DOTS_PER_INCH)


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


def photograph_reports(folder: Path) -> None:
    from playwright.sync_api import sync_playwright

    agent = verixrl.train("capture-the-flag", noise="0.2")
    start = "blue_row=2 & blue_col=7 & red_row=2 & red_col=3 & !blue_out & !red_out"
    checked = verixrl.check("capture-the-flag", "P<=0.001 [F blue_out]", policy=agent, start=start)
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for name, result, row in (
            ("report", verixrl.find_options("two-ways"), "tr[data-option=B]"),
            ("slice", checked, "#violation tbody tr:nth-last-child(2)"),
        ):
            result.report(report := Path(scratch, f"{name}.html"))
            page = browser.new_page(viewport={"width": 1200, "height": 840})
            page.goto(report.as_uri())
            page.wait_for_selector("body[data-ready]")
            page.click(row)
            page.evaluate("scrollTo(0, 0)")
            page.screenshot(path=folder / f"{name}.png")


if __name__ == "__main__":
    for draw in (draw_why, draw_options, draw_rooms, draw_explanation, photograph_reports):
        draw(Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parent)
