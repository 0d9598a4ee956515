from fractions import Fraction
from itertools import permutations

import pytest

import verixrl
from benchmarks import ways
from tests import reference
from tests.conftest import ROOT
from verixrl import Situation, Verdict


def test_two_ways_has_two_options_that_part_at_the_start():
    result = verixrl.find_options("two-ways")
    assert [option.route for option in result.options] == ["EESSS", "SSEES"]
    assert [option.description for option in result.options] == [
        "east, then south",
        "south, then east",
    ]
    assert result.flexible
    assert [(each.state, each.actions) for each in result.partings] == [((0, 0), ("east", "south"))]


def test_two_ways_has_one_option_at_99_percent_and_21_routes_in_all():
    strict = verixrl.find_options("two-ways", epsilon=0.99)
    assert (len(strict.options), strict.situation) == (1, Situation.INFLEXIBLE)
    assert len(verixrl.find_options("two-ways", all=True, cells=5).options) == 21


def test_a_single_passage_gives_one_option():
    assert len(verixrl.find_options("one-passage").options) == 1


def test_three_doors_give_one_option_through_each_and_they_are_distinct():
    options = verixrl.find_options("three-doors").options
    doors = sorted(row for option in options for row, col in option.path if col == 9)
    assert doors == [1, 7, 13]
    rows = (ROOT / "models" / "three-doors.txt").read_text().split()
    model = reference.grid_model(rows, Fraction(19, 20), Fraction(1, 10))

    def steps(option, counted):
        counting = {s: {a: (s in counted, to) for a, (_, to) in model[s].items()} for s in model}
        return reference.evaluate(counting, dict(option.policy), 1)[0, 0]

    for one, other in permutations(options, 2):
        outside = set(one.interior) - {*other.interior, *other.terminal}
        assert 3 * steps(one, outside) >= steps(one, set(one.interior))


@pytest.mark.parametrize("seed", [3, 4, 5, 7])
def test_each_good_way_gets_one_option_and_its_corridor_holds_no_other(tmp_path, seed):
    layout = ways.layout(seed)
    good, taken, result = ways.study(layout, tmp_path)
    assert len(good) > 1 and [taken.count(way) for way in good] == [1] * len(good)
    for option in result.options:
        assert sum(not set(gap).isdisjoint(option.interior) for gap in layout.gaps) == 1


def test_cells_shrink_to_tell_routes_apart_unless_their_size_is_given(write, tmp_path):
    path = write("ring.txt", "S...\n.##.\n.##.\n...G")
    assert len(verixrl.find_options(path, cell_size=4).options) == 1
    result = verixrl.find_options(path)
    assert sorted((0, 3) in option.path for option in result.options) == [False, True]
    assert f"Cells have size {result.cell_size}" in str(result)
    for option in result.options:
        again = verixrl.verify_corridor(path, option.corridor)
        assert (again.option.interior, again.cell_size) == (option.interior, result.cell_size)
    verixrl.save_certificate(result, tmp_path / "proof.json")
    assert f"cell size {result.cell_size}" in str(verixrl.audit(tmp_path / "proof.json").statements)


def test_open_space_beside_a_block_has_a_second_option(write):
    rows = (
        ["." * 13] * 2
        + ["S....####...."]
        + [".....####...."] * 3
        + ["." * 13] * 7
        + ["." * 12 + "G"]
    )
    assert verixrl.find_options(write("block.txt", "\n".join(rows))).flexible


def test_flexibility_is_never_denied():
    one = verixrl.find_options("two-ways", top=1)
    assert one.flexible is None and "flexible" not in str(one) and "second" not in str(one)
    alone = str(verixrl.find_options("one-passage"))
    assert "No second option was found." in alone and "flexible" not in alone


def test_a_hole_on_the_terminal_edge_is_a_failure(write):
    rows, gamma = ["S...", "...H", "...H", "...G"], Fraction(19, 20)
    option = verixrl.verify_corridor(write("edge.txt", "\n".join(rows)), "E").option
    assert option.terminal == ((0, 3), (3, 3))
    model = reference.grid_model(rows, gamma, Fraction(1, 10))
    loss, policy = option.largest_loss, dict(option.policy)
    falls = {
        hole: reference.reach(model, {s: a for s, a in policy.items() if s != hole}, {hole})[0, 0]
        for hole in ((1, 3), (2, 3))
    }
    assert option.success.lower == 1 - sum(falls.values()) >= option.reaches_goal.lower
    assert (loss.kind, loss.state) == ("hole", max(falls, key=falls.get))
    assert falls[loss.state] in loss.chance
    with pytest.raises(verixrl.InputError, match="no goal can be reached from any state"):
        verixrl.verify_corridor(
            write("edge.txt", "\n".join(rows)), interior="row<3", terminal="hole"
        )


def test_short_routes_differ_too():
    result = verixrl.find_options("two-ways", cells=3)
    assert sorted(option.route[:2] for option in result.options) == ["EE", "SS"]


def test_when_every_corridor_leaks_the_advice_works():
    result = verixrl.find_options("two-ways", slip="2/3")
    (option,) = result.options
    assert (result.situation, option.within_epsilon) == (Situation.BELOW_EPSILON, Verdict.FAILS)
    words = str(result).replace(";", " ").split()
    for advice in (
        {"epsilon": words[words.index("`epsilon`") + 1]},
        {"cell_size": int(words[words.index("`cell_size`") + 1])},
    ):
        again = verixrl.find_options("two-ways", slip="2/3", **advice)
        assert again.options[0].within_epsilon is Verdict.HOLDS


@pytest.mark.parametrize(
    ("rows", "flags", "situation"),
    [
        ("S#G", {}, Situation.NO_GOAL_REACHABLE),
        ("S..", {}, Situation.NO_GOAL_REACHABLE),
        ("SHG", {}, Situation.NO_GOAL_REACHABLE),
        ("S.G", {"gamma": 0}, Situation.NO_VALUE),
        ("S.G", {"goal": "0,0"}, Situation.AT_GOAL),
    ],
)
def test_no_route_is_a_plain_answer(write, rows, flags, situation):
    result = verixrl.find_options(write("map.txt", rows), **flags)
    assert (result.situation, result.options) == (situation, ())


def test_a_value_below_float_range_still_gets_its_route(write):
    result = verixrl.find_options(write("line.txt", "S" + "." * 1500 + "G"), gamma="1/2")
    assert result.optimal_value.lower > 0 == float(result.optimal_value)
    assert result.options[0].tau == 1501 and result.options[0].kept.lower > 0.999


@pytest.mark.parametrize(
    ("name", "start", "goal", "value"),
    [
        ("room-64-64-8", (1, 1), (63, 63), "0.86161957"),
        ("Berlin_1_256", (0, 0), (255, 255), "0.57208863"),
    ],
)
def test_public_maps_have_three_whole_routes(shared, name, start, goal, value):
    path = shared / "data" / "maps" / f"{name}.map"
    result = verixrl.find_options(path, start=start, goal=goal, gamma=0.999)
    assert result.optimal_value.text(8) == value
    assert [goal in option.terminal and option.verified for option in result.options] == [True] * 3


def test_an_agent_is_the_benchmark_at_its_true_value(write):
    rows, gamma = ["S...", ".H..", "...G"], Fraction(19, 20)
    table = "row,col,east,south\n" + "".join(
        f"{row},{col},0.75,0.25\n" for row in range(3) for col in range(4)
    )
    model = reference.grid_model(rows, gamma, Fraction(1, 10))
    mixed = {}
    for state, choices in model.items():
        outcomes = {}
        for action, share in (("east", Fraction(3, 4)), ("south", Fraction(1, 4))):
            for target, chance in choices[action][1].items():
                outcomes[target] = outcomes.get(target, 0) + share * chance
        mixed[state] = {"mix": (choices["east"][0], outcomes)}
    truth = reference.evaluate(mixed, dict.fromkeys(mixed, "mix"), gamma)[0, 0]
    result = verixrl.find_options(write("m.txt", "\n".join(rows)), policy=write("agent.csv", table))
    option = result.options[0]
    assert result.benchmark_value.lower == truth < result.optimal_value.lower
    assert option.kept.lower == option.local_value.lower / truth > 1


def test_learned_policies_are_evaluated_exactly():
    rows = (ROOT / "models" / "two-ways.txt").read_text().split()
    model = reference.grid_model(rows, Fraction(19, 20), Fraction(1, 10))
    result = verixrl.find_options("two-ways", learn=True, seed=3)
    assert len(result.options) == 2
    for option in result.options:
        truth = reference.reach(model, dict(option.policy), set(option.terminal))[0, 0]
        assert option.success.lower == truth
        assert option.estimate == pytest.approx(float(option.local_value), rel=0.05)
        assert option.estimate != float(option.local_value)


def test_safest_policies_trade_value_for_success_within_epsilon(tmp_path):
    rows = (ROOT / "models" / "two-ways.txt").read_text().split()
    model = reference.grid_model(rows, Fraction(19, 20), Fraction(1, 10))
    usual, safe = (verixrl.find_options("two-ways", safest=each) for each in (False, True))
    for plain, option in zip(usual.options, safe.options, strict=True):
        truth = reference.reach(model, dict(option.policy), set(option.terminal))[0, 0]
        assert option.success.lower == truth > plain.success.lower
        assert Fraction(9, 10) <= option.kept.lower < plain.kept.lower
    verixrl.save_certificate(safe, tmp_path / "proof.json")
    assert verixrl.audit(tmp_path / "proof.json").passed


def test_a_short_route_never_ends_on_the_starts_edge(write):
    """The key lies one step away, and the goal is the start's tile with the key."""
    path = write(
        "key.prism",
        """mdp module walker x : [0..3] init 3; key : bool;
        [east] x<3 -> (x'=x+1); [west] x>0 -> (x'=x-1); [take] x=2 -> (key'=true); endmodule""",
    )
    (option,) = verixrl.find_options(path, coordinates="x", goal="x=3 & key", gamma="1/2").options
    assert (option.value.lower, option.kept.lower) == (Fraction(1, 8), 1)


def test_a_route_between_levels_is_described_by_compass_and_height(write):
    path = write("tower.toml", 'format = 1\nlevels = ["#\\n#\\nS", "G\\n.\\n."]')
    assert verixrl.find_options(path).options[0].description == "north and to a higher level"


def test_a_terminal_set_of_holes_is_not_exchanged_for_the_goal():
    with pytest.raises(verixrl.InputError, match="no goal can be reached from any state"):
        verixrl.verify_corridor("two-ways", interior="true", terminal="hole")
