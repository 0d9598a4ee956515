"""Each example runs at its reduced size, and its figures agree with independent ones."""

import runpy
import sys

import pytest

from tests.conftest import ROOT


@pytest.fixture
def run(tmp_path, monkeypatch):
    def example(name, *files):
        monkeypatch.syspath_prepend(ROOT / "examples")
        monkeypatch.setattr(sys, "argv", [name, "--quick", "--output", str(tmp_path)])
        names = runpy.run_path(str(ROOT / "examples" / f"{name}.py"))
        assert sorted(path.name for path in tmp_path.iterdir()) == sorted(files)
        return names

    return example


def test_a_dqn_is_the_same_agent_from_both_files_and_in_gymnasium(run):
    names = run("dqn_frozen_lake", "dqn.zip", "dqn.onnx")
    value = names["first"].value
    assert value.is_exact and value == names["second"].value
    assert 0 < value.lower < 14 / 17
    assert names["successes"] / 200 == pytest.approx(float(value), abs=0.11)


def test_corridors(run):
    rows = run("corridors", *(f"corridors-figure-{number}.png" for number in (1, 2, 3)))["rows"]
    assert [row[3] for row in rows if row[1] == "exact"] == ["98.69%", "94.28%"]
    for _, _, runs, success, bound, _ in rows:
        simulated, success, bound = (float(x.partition("%")[0]) for x in (runs, success, bound))
        assert bound <= success == pytest.approx(simulated, abs=8)


def test_quality_diversity(run):
    names = run("quality_diversity", "quality-diversity.png")
    assert [name for name, *_ in names["results"]][2:] == ["CMA-Sep", "LM-MA"]
    for (usual, _), (safest, _) in zip(*(row[3] for row in names["results"][:2]), strict=True):
        assert safest.lower > usual.lower
    for option in names["found"].options:
        # The baseline's simulator, descriptor and judge must give our own policy its due.
        own = dict(option.policy)
        judged = names["check"]("P", option, lambda state, own=own: own.get(state, "south"))
        assert judged.value == option.success
    lake, best = names["lake"], names["verixrl"].train("two-ways").policy
    fitness, routes = names["evaluate"](best.probabilities.floats()[None].repeat(200, 0) * 50, 0)
    assert fitness.mean() == pytest.approx(0.3598, abs=0.005)
    assert "".join(lake.actions[move - 1][0] for move in routes[0]) == "eess"


def test_explanations(run):
    agents = ("q", "ppo")
    names = run("explanations", *(f"explanation-navigation-{agent}.png" for agent in agents))
    assert names["summary"][0][:2] == ["navigation-q", 1]


def test_ablations(run):
    rows = run("ablations", "ablations.png")["rows"]
    assert len(rows) == 7 and rows[0][:3] == ["navigation", "complete", 1]
