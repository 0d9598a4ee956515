"""What Storm starts from, and what a result says about that."""

import json
from dataclasses import replace
from fractions import Fraction

import pytest

import verixrl
from tests.worlds.test_scenarios import TEXT as SCENARIO
from tests.worlds.test_scenarios import TOWER
from verixrl.core.rationals import Rationals
from verixrl.storm.cross_check import CrossCheck
from verixrl.storm.maps import TEXT_LIMIT
from verixrl.storm.outcomes import Coverage

WALK = """// An mdp, which PRISM need not be told.
const int N;
const double p;
module walker
  x : [0..N] init 0;
  tired : bool;
  lane : [0..1];
  [step] x<N -> p : (x'=x+1) + 1-p : (tired'=true);
  [step] x<N & tired -> 0.25 : (x'=x+1) + 0.75 : true;
  [] x=N | tired -> (tired'=false);
  [turn] x=1 -> (lane'=1-lane);
endmodule
label "goal" = x=N;
rewards "home" x=N : 0.5; endrewards
rewards "steps" [step] true : 1/3; endrewards
"""
CONSTANTS = "N=6,p=0.9"


def coverage_of(mdp):
    with CrossCheck(mdp) as storm:
        pass
    return storm.coverage


def misread(mdp, **changes):
    return replace(mdp, **changes).with_origin(mdp.origin)


@pytest.mark.parametrize("text_limit", [TEXT_LIMIT, 0])
@pytest.mark.parametrize(
    ("tiles", "flags"),
    [
        ("S", {}),
        ("S..G", {"slip": 0}),
        ("S#.\n##G\nS.H", {"slip": 1}),
        ("S.H\n.#G", {"start": "1,0", "goal": "row=0 & col>0", "slip": "1/3", "gamma": 0}),
        ("S.H\n..G", {"slip": "1e-30", "coordinates": "col"}),
    ],
)
def test_odd_maps_are_rebuilt_alike(tiles, flags, text_limit, write, monkeypatch):
    monkeypatch.setattr("verixrl.storm.maps.TEXT_LIMIT", text_limit)
    assert coverage_of(verixrl.load(write("map.txt", tiles), **flags)) is Coverage.MAP


@pytest.mark.parametrize("text_limit", [TEXT_LIMIT, 0])
@pytest.mark.parametrize("text", [SCENARIO, TOWER])
def test_scenarios_are_rebuilt_alike(text, text_limit, write, monkeypatch):
    monkeypatch.setattr("verixrl.storm.maps.TEXT_LIMIT", text_limit)
    assert coverage_of(verixrl.load(write("world.toml", text))) is Coverage.MAP


@pytest.mark.parametrize(
    "flags",
    [{}, {"reward": "steps"}, {"cost": "steps"}, {"start": "x=2", "goal": "x>4", "gamma": "0.5"}],
)
def test_a_file_is_rebuilt_with_its_flags(flags, write):
    mdp = verixrl.load(write("walk.prism", WALK), const=CONSTANTS, **flags)
    assert coverage_of(mdp) is Coverage.FILE
    assert coverage_of(verixrl.load(mdp, start="x=1")) is Coverage.FILE


@pytest.mark.parametrize("suffix", [".prism", ".jani"])
def test_an_export_with_gains_and_costs_is_rebuilt(suffix, tmp_path):
    verixrl.export("gym:Taxi-v4", tmp_path / f"taxi{suffix}")
    assert coverage_of(verixrl.load(tmp_path / f"taxi{suffix}")) is Coverage.FILE


@pytest.mark.parametrize("size", [6, 1500])
def test_a_file_that_we_misread_is_a_disagreement(size, write):
    mdp = verixrl.load(write("walk.prism", WALK), const=f"N={size},p=0.9")
    swapped = mdp.probabilities.map(lambda p: 1 - p if p.denominator == 4 else p)
    with pytest.raises(verixrl.DisagreementError, match="x=0, tired=true") as caught:
        coverage_of(misread(mdp, probabilities=swapped))
    assert (caught.value.saved / "source.prism").read_text() == WALK


def test_a_jani_file_that_we_misread_is_a_disagreement(write, tmp_path):
    verixrl.export(write("walk.prism", WALK), tmp_path / "out.jani", const=CONSTANTS)
    mdp = verixrl.load(tmp_path / "out.jani")
    with pytest.raises(verixrl.DisagreementError, match="rewards"):
        coverage_of(misread(mdp, rewards=mdp.rewards.times(Fraction(2))))


@pytest.mark.parametrize(
    "guard",
    [
        "x<N & (x>=0 => x>9 => false) & (false => false => false)",  # Storm groups to the left.
        "x<N & (x+1)*0.1+0.2=(x+3)/10",  # Not in doubles.
        "x<N & !x=99",  # Storm cannot parse it.
    ],
)
def test_a_file_that_storm_misreads_is_no_disagreement(guard, write):
    """Each guard means x<N."""
    mdp = verixrl.load(write("walk.prism", WALK), const=CONSTANTS)
    origin = replace(mdp.origin, text=WALK.replace("x<N ->", f"{guard} ->"))
    assert coverage_of(mdp.with_origin(origin)) is Coverage.SOLVING


def test_a_changed_copy_is_not_compared_with_the_map():
    mdp = verixrl.load("two-ways")
    changed = replace(mdp, rewards=Rationals.constant(Fraction(1, 2), mdp.n_choices))
    assert coverage_of(changed) is Coverage.SOLVING


@pytest.mark.parametrize(("model", "alone"), [("gym:FrozenLake-v1", True), ("two-ways", False)])
def test_each_view_says_whether_only_the_solving_was_checked(model, alone, tmp_path):
    mdp = verixrl.load(model)
    explained = verixrl.explain(mdp, verixrl.train(mdp), formulas="F(goal)")
    for result in (verixrl.find_options(mdp), explained):
        result.report(tmp_path / "report.html")
        for text in (str(result), (tmp_path / "report.html").read_text()):
            assert ("Only the solving was checked" in " ".join(text.split())) == alone
        assert json.loads(result.to_json())["storm_coverage"] == ("solving" if alone else "map")
