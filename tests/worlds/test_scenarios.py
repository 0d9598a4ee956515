from fractions import Fraction
from pathlib import Path

import pytest

import verixrl
from tests import reference
from tests.worlds.plain import fuzz, plain
from verixrl import InputError, load
from verixrl.solvers import optimum

STORED = Path(__file__).parent / "stored" / "scenario-1.toml"
TEXT = STORED.read_text()
TOWER = 'format = 1\nslip = 0.2\nlevels = ["S.\\n..", ".#\\n..", "..\\n.G"]\n'


def test_the_stored_scenario_means_what_it_says():
    gamma, rows = Fraction(9, 10), ["S..G", "..#H", "H..G"]
    model = reference.grid_model(rows, gamma, Fraction(0))
    model[0, 1] = reference.grid_model(rows, gamma, Fraction(1, 3))[0, 1]
    paid = {(1, 1): "-0.25", (0, 3): "0.05", (1, 3): "-0.1", (2, 0): "0", (2, 3): "0.1"}
    mdp = load(STORED)
    assert plain(mdp) == {
        state: {
            action: (Fraction(paid.get(state, "-0.01")), to) for action, (_, to) in choices.items()
        }
        for state, choices in model.items()
    }
    assert mdp.states(mdp.labels["risky"].nonzero()[0]) == ((0, 1), (1, 3))
    assert mdp.labels["goal"].sum() == 2


def test_flags_win_over_the_file_and_see_its_predicates():
    mdp = load(STORED, gamma="1/2", slip="1/5", goal="goal & top", start="mud")
    model = plain(mdp)
    assert model[0, 3]["north"] == (Fraction(1, 4), {(0, 3): 1})
    assert model[2, 3]["west"][0] == Fraction(-1, 100)
    assert model[2, 3]["west"][1][2, 2] == Fraction(4, 5)
    assert model[0, 1]["east"][1][0, 2] == Fraction(2, 3)
    assert mdp.state(min(mdp.initial)) == (1, 1)


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + TEXT.replace("\n", "\r\n"),
        TEXT.replace("S~.c\n.m#H\nx..G", "  s~.C\n\n  fM#h\n  x..g  "),
        TEXT.replace('"""\nS~.c\n.m#H\nx..G\n"""', '["S~.c", ".m#H", "x..G"]'),
    ],
)
def test_a_scenario_as_people_save_it(text, write):
    assert plain(load(write("a.toml", text))) == plain(load(STORED))


def test_three_dimensions(write):
    tower = load(write("tower.toml", TOWER))
    assert tower.coordinates == ("row", "col", "level")
    share = Fraction(1, 20)
    assert plain(tower)[0, 0, 1]["up"][1] == {
        (0, 0, 2): 16 * share,
        (1, 0, 1): share,
        (0, 0, 1): 3 * share,
    }
    assert verixrl.find_options(tower).verified
    steady = load(tower.source, slip=0, start="1,1,0")
    assert optimum(steady).values.mean(steady.initial).lower == steady.gamma**2


def test_four_dimensions(write):
    text = (
        'format = 1\nslip = 0\naxes = ["y", "x", "z", "t"]\nlevels = [["S.", ".."], ["..", ".G"]]'
    )
    mdp = load(write("a.toml", text))
    assert mdp.actions[4:] == ("up", "down", "t_up", "t_down")
    assert optimum(mdp).values[0].lower == mdp.gamma**3


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("format = 1", "", "states no format"),
        ("format = 1", "format = 2", "has format 2"),
        ("gamma = 0.9", "gamma = 0,9", "not valid TOML.*line 2"),
        ("gamma = 0.9", "gamma = 1", "gamma must be below 1"),
        ("slip = 0\n", "slip = nan\n", "slip: it must be a decimal"),
        ("slip = 0\n", "slip = " + "[" * 5000, "nests too deeply"),
        ("reward = -0.25", "rewards = 1", "legend.m.rewards: unknown key"),
        ('["mud"]', '["deep mud"]', "no name"),
        ('["mud"]', '["row"]', "'row' names two"),
        (".m#H", ".q#H", "line 7: unknown tile 'q' in column 2"),
        ("x..G", "x.G", "line 8: this row has 3 tiles, but line 6 has 4"),
        ("value = -1", "reward = -1", "give it a value"),
        ("reward = -0.25", "value = 1", "only a tile that absorbs"),
        ("absorbing = true", "wall = true, slip = 0", "nobody stands on a wall"),
        ("m = {", "mud = {", "one character"),
        ("row = 0", "risky", "predicates.top: in the expression"),
        ("slip = 0\n", "levels = []\n", "either map or levels"),
        ("slip = 0\n", 'axes = ["x"]\n', "2 dimensions, not 1"),
        (TEXT, TOWER.replace(".#\\n", ""), "one size; found 1×2 and 2×2"),
        (TEXT, 'format = 1\nlevels = [[[[["S"]]]]]', "at most 6 dimensions"),
    ],
    ids=lambda text: text[:20],
)
def test_errors_name_the_cause(old, new, message, write):
    with pytest.raises(InputError, match=f"a.toml.*{message}"):
        load(write("a.toml", TEXT.replace(old, new)))


@pytest.mark.parametrize("text", [TEXT, TOWER], ids=["legend", "levels"])
def test_fuzzed_scenarios(text, write):
    pieces = [*'SG#.\n"[]{},= -ß\\', "e999", "9" * 5000, "true", "1979-05-27", "[]", '"",']
    fuzz(lambda damaged: load(write("a.toml", damaged)), text, pieces, 600)
