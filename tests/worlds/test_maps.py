import random
from fractions import Fraction

import pytest

from tests import reference
from tests.generate import mdp_of, random_model, random_rows
from tests.worlds.plain import fuzz, plain
from verixrl import InputError, load
from verixrl.solvers import optimum

MAP = "S.#\n.H.\n..G\n"
MOVING_AI = "type octile\nheight 2\nwidth 3\nmap\n.@G\nS.T\n"
ENDS = {"start": "0,0", "goal": "1,1"}


def where(mdp, label):
    return mdp.states(mdp.labels[label].nonzero()[0])


@pytest.mark.parametrize("seed", range(20))
def test_dynamics_are_the_references(seed, write):
    rng = random.Random(seed)
    rows = random_rows(rng, rng.randint(1, 6), rng.randint(2, 6), holes=0.2, walls=0.2)
    gamma, slip = rng.choice(["0", "0.95", "2/3"]), rng.choice(["0", "0.1", "2/3", "1"])
    mdp = load(write("map.txt", "\n".join(rows)), gamma=gamma, slip=slip)
    assert plain(mdp) == reference.grid_model(rows, Fraction(gamma), Fraction(slip))


def test_two_ways_has_its_reference_value():
    assert float(optimum(load("two-ways")).values[0]) == pytest.approx(0.35979186575148964, 1e-14)


@pytest.mark.parametrize(
    "text",
    [
        MAP.lower().replace(".", "f"),
        "\ufeff" + MAP.replace("\n", "\r\n"),
        "\n  S.#  \n\n  .H.\n  ..G",
        "S,.,#\n.,H,.\n.,.,G\n,,\n",
        " S , . , # \n.,H,.\n.,.,G",
        "S . #\n. H .\n. . G",
        "S\t.\t#\n.\tH\t.\n.\t.\tG",
    ],
)
def test_a_map_as_people_save_it(text, write):
    assert plain(load(write("a.TXT", text))) == plain(load(write("b.txt", MAP)))


def test_start_and_goal_replace_the_maps_own(write):
    mdp = load(write("map.txt", MAP), start="row = 2 & !goal", goal=(0, 1))
    assert plain(mdp) == reference.grid_model([".G#", ".H.", "..."], mdp.gamma, Fraction(1, 10))
    assert where(mdp, "start") == ((2, 0), (2, 1))
    assert list(mdp.initial.values()) == [Fraction(1, 2)] * 2


def test_moving_ai_map(write):
    mdp = load(write("a.map", MOVING_AI), **ENDS)
    assert plain(mdp) == reference.grid_model(["S#.", ".G#"], mdp.gamma, Fraction(1, 10))


def test_a_published_map(shared):
    mdp = load(shared / "data/maps/room-64-64-8.map", start="1,1", goal="63,63", gamma="0.999")
    assert float(optimum(mdp).values.mean(mdp.initial)) == pytest.approx(0.86161957, abs=1e-8)


@pytest.mark.parametrize(
    ("name", "text", "flags", "message"),
    [
        ("a.txt", "S..\n.G", "", "line 2: this row has 2 tiles, but line 1 has 3"),
        ("a.txt", "S,.\n,\n.,G", "", "line 2: this row's cells are empty"),
        ("a.txt", '"S";"."\n"";""\n".";"G"', "", "line 2: this row's cells are empty"),
        ("a.txt", "S\t.\n\t\n.\tG", "", "line 2: this row's cells are empty"),
        ("a.txt", "S..\n   \n..G", "", "line 2: this row's cells are empty"),
        ("a.txt", "S.\n\nxG", "", "line 3: unknown tile 'x' in column 1"),
        ("a.txt", "My map\nSG", "", "title or a comment"),
        ("a.txt", "..G", "", "no start"),
        ("a.txt", "", "", "no rows"),
        ("a.txt", "##", "", "free tiles"),
        ("a.txt", b"S\xff", "", "not UTF-8"),
        ("a.txt", MAP, "--start 0,2", "is a wall. The nearest free tile is 0,1"),
        ("a.txt", MAP, "--start 3,0", "off the map"),
        ("a.txt", MAP, "--goal 1,1", "is a hole"),
        ("a.txt", MAP, "--goal row=7", "true on no free tile"),
        ("a.txt", MAP, "--gamma 1", "below 1"),
        ("a.txt", MAP, "--gamma -0.1", "at least 0"),
        ("a.txt", MAP, "--slip 0,1", "must be a decimal"),
        ("a.txt", MAP, "--const N=2", "--const cannot apply to a map"),
        ("a.txt", MAP, "--reward time", "--reward cannot apply to a map"),
        ("a.txt", MAP, "--simulator gym:Taxi-v4", "--simulator cannot apply"),
        ("a.txt", MAP, "--coordinates x,y", "no variable 'x'"),
        ("a.txt", MAP, "--coordinates row,row", "distinct names"),
        ("a.map", MOVING_AI, "", "no start or goal"),
        ("a.map", MOVING_AI.replace("3", "4"), "", "line 3: the width is given as '4', but is 3"),
        ("a.map", MAP, "", "needs the suffix .txt"),
        ("a.png", MAP, "", "unknown kind of model"),
    ],
)
def test_bad_input_gets_one_error(name, text, flags, message, write, cli):
    result = cli("options", write(name, text), *flags.split())
    assert (result.exit_code, result.stdout, result.stderr.count("\n")) == (2, "", 1)
    assert message in result.stderr


def test_what_is_not_a_model_is_refused():
    with pytest.raises(InputError, match=r"no such file.*two-ways"):
        load("two-way")
    with pytest.raises(InputError, match="not a list"):
        load(["SG"])
    with pytest.raises(TypeError, match="'discount'"):
        load("two-ways", discount=0.9)


def test_flags_on_a_built_model():
    model = random_model(random.Random(0), 5, rewards=(1, 2))
    mdp = load(mdp_of(model), start="s >= 3", goal="2", gamma="1/2", coordinates="s")
    assert plain(mdp, int) == model
    assert (list(mdp.initial), where(mdp, "goal")) == ([3, 4], ((2,),))
    assert (mdp.gamma, mdp.coordinates) == (Fraction(1, 2), ("s",))
    assert load(mdp) is mdp
    for flags, message in (({"start": "9"}, "matches no state"), ({"goal": "1,2"}, "must give s")):
        with pytest.raises(InputError, match=message):
            load(mdp, **flags)
    with pytest.raises(InputError, match="Pass it to load"):
        load(mdp, slip=0.5)


def test_without_rewards_the_goal_pays_and_the_pay_follows_the_flags():
    chain = mdp_of({0: {"a": (0, {1: 1})}, 1: {"a": (0, {2: 1})}, 2: {"a": (0, {2: 1})}})
    first = load(chain, goal="s = 1")
    moved = load(load(first, goal="s = 2"), gamma="1/2")
    assert optimum(moved).values[0].lower == Fraction(1, 4)


@pytest.mark.parametrize(("name", "text"), [("a.txt", MAP), ("a.map", MOVING_AI)])
def test_fuzzed_maps(name, text, write):
    pieces = [*'SGH.#@ ,;\t\n\r"\0ß\x85', "9" * 5000, "height", "map\n"]
    fuzz(lambda damaged: load(write(name, damaged), **ENDS), text, pieces)
