"""The tutorial notebook runs, and the README's picture is what its script draws."""

import runpy

import nbformat
import numpy as np
from matplotlib.image import imread
from nbclient import NotebookClient

from tests.conftest import ROOT


def test_the_tutorial_runs_and_shows_its_results(tmp_path):
    notebook = nbformat.read(ROOT / "examples/tutorial.ipynb", as_version=4)
    NotebookClient(notebook, resources={"metadata": {"path": tmp_path}}).execute()
    outputs = {cell.source.splitlines()[-1]: cell.get("outputs") for cell in notebook.cells}
    for name in ("model", "agent", "found", "explained"):
        assert "<iframe" in outputs[name][-1].data["text/html"], name
    assert "2 distinct options" in outputs["found"][-1].data["text/plain"]
    assert outputs["found.verified"][-1].data["text/plain"] == "True"
    assert "reaches goal" in outputs["explained"][-1].data["text/plain"]
    assert "image/png" in outputs["figure"][-1].data
    assert {path.name for path in tmp_path.iterdir()} == {"options.html", "options.pdf"}
    streams = [each for cell in outputs.values() for each in cell or [] if "name" in each]
    assert [each.text for each in streams if each.name == "stderr"] == []


def test_the_readme_picture_is_current(tmp_path):
    def coarse(path):
        """Mean colours on a 12×12 grid, which another version of the font renderer keeps."""
        bands = np.array_split(imread(path), 12)
        return [[part.mean(axis=(0, 1)) for part in np.array_split(x, 12, axis=1)] for x in bands]

    runpy.run_path(ROOT / "docs/pictures/draw.py")["draw_options"](tmp_path)
    stored, drawn = (coarse(each / "options.png") for each in (ROOT / "docs/pictures", tmp_path))
    assert np.abs(np.subtract(stored, drawn)).max() < 0.08
