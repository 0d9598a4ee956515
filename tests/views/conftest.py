import shutil

import pytest

_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if chromium is None:
        pytest.skip("Chromium is not on PATH")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=_FLAGS)


@pytest.fixture
def visit(browser):
    """Open a local file. The test fails if the page complains, or asks for anything else."""
    faults = []
    context = browser.new_context(offline=True, reduced_motion="reduce", has_touch=True)

    def visit(path, width=1366):
        page, address = context.new_page(), path.as_uri()
        page.set_viewport_size({"width": width, "height": 800})
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("console", lambda message: faults.append(message.text))
        page.on("request", lambda asked: asked.url == address or faults.append(asked.url))
        page.goto(address)
        page.frames[-1].wait_for_selector("body[data-ready]", timeout=30_000)
        return page

    yield visit
    context.close()
    assert faults == []
