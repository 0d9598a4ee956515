"""The marks on the map, against what the proven numbers and the model say."""

from fractions import Fraction

import numpy as np
import pytest

import verixrl
from verixrl.corridors import scene as scenes
from verixrl.solvers import Values
from verixrl.views.scenes.plane import ANTICLOCKWISE, CLOCKWISE, MAX_SIDE, Ground, Plane
from verixrl.views.scenes.scene import value_figures


@pytest.fixture(scope="module")
def found():
    return verixrl.find_options("two-ways")


def marks(overlay, kind):
    layer = next(layer for layer in overlay.layers if layer.kind == kind)
    return [divmod(tile, 10) for tile in layer.tiles.tolist()], layer.amounts


def test_arrows_and_rings_follow_the_policies(found):
    overlay, holes = scenes.options_scene(found).overlays[1], found.model.labels["hole"]
    first, second = (
        {state: action for state, action in option.policy if not holes[10 * state[0] + state[1]]}
        for option in found.options
    )
    compass = {0: "east", 2: "south", 4: "west", 6: "north"}
    tiles, headings = marks(overlay, "arrows")
    assert dict(zip(tiles, map(compass.get, headings), strict=True)) == second
    different = {state for state in first.keys() & second.keys() if first[state] != second[state]}
    assert set(marks(overlay, "rings")[0]) == different != set()


def test_an_equally_good_action_is_not_marked_as_different(write):
    model = verixrl.load(write("open.txt", "SFF\nFFF\nFFG\n"), slip=0)
    flipped = verixrl.verify_corridor(model, interior="row=0 | col=2 & row<2", terminal="goal")
    assert marks(scenes.options_scene(flipped).overlays[0], "rings")[0] == []


def test_falls_make_up_the_chance_of_failure(found):
    for option, overlay in zip(found.options, scenes.options_scene(found).overlays, strict=True):
        falls = sum(
            float(text or 0) for text in overlay.readout.columns["chance of falling out here"]
        )
        assert falls == pytest.approx(1 - float(option.success), rel=0.01)
        assert marks(overlay, "crosses")[0]


def test_sampled_runs_succeed_as_often_as_is_proved(found, monkeypatch):
    monkeypatch.setattr(scenes, "RUNS", 4000)
    option, runs = found.options[1], scenes.options_scene(found).overlays[1].runs
    for run in runs:
        assert run.tiles[0] == 0 and set(np.abs(np.diff(run.tiles))) <= {0, 1, 10}
        assert (run.ending == "succeeded") == (divmod(run.tiles[-1], 10) in option.terminal)
    share = np.mean([run.ending == "succeeded" for run in runs])
    assert share == pytest.approx(float(option.success), abs=0.012)
    assert {run.ending for run in runs} == {"succeeded", "fell out"}


def test_a_long_map_is_drawn_in_blocks(write):
    plane = Plane(verixrl.load(write("long.txt", "SF##HH" + "F" * MAX_SIDE + "FG\n")))
    assert (plane.block, plane.height, plane.width) == (2, 1, MAX_SIDE // 2 + 4)
    assert plane.ground[:4].tolist() == [Ground.FREE, Ground.WALL, Ground.HOLE, Ground.FREE]
    assert plane.is_shared and plane.goals.tolist() == [plane.width - 1]


def test_a_value_below_all_floats_keeps_its_digits():
    values = Values.constant(Fraction(125, 10**2002), 1).then(Values.constant(0, 1))
    assert value_figures(values) == ["1.25e-2000", "0"]


@pytest.mark.parametrize(
    ("name", "compass"),
    [
        ("gym:FrozenLake-v1", [4, 2, 0, 6]),  # Gymnasium's order: left, down, right, up.
        ("gym:FrozenLake8x8-v1", [4, 2, 0, 6]),
        ("gym:CliffWalking-v1", [6, 0, 2, 4]),
        ("gym:CliffWalkingSlippery-v1", [6, 0, 2, 4]),
        ("capture-the-flag", [6, 2, 0, 4, -1]),
    ],
)
def test_an_arrow_points_where_the_action_aims_even_at_a_wall(name, compass):
    model = verixrl.load(name)
    headings = Plane(model).headings(np.arange(model.n_choices))
    assert np.array_equal(headings, np.array(compass)[model.choice_actions])


def test_an_action_with_no_fixed_direction_points_where_it_leads():
    model = verixrl.load("navigation")
    forward = np.flatnonzero(model.choice_actions == model.actions.index("forward"))
    assert {0, 2, 4, 6} <= set(Plane(model).headings(forward))


def test_headings_and_turns_are_read_from_the_dynamics():
    """Both tasks count headings clockwise from north, which is 6 eighths from east."""
    assert Plane(verixrl.load("parking")).facing.directions.tolist() == [6, 0, 2, 4]
    model = verixrl.load("navigation")
    going = np.flatnonzero(~model.absorbing[model.choice_states])
    ahead = (model.valuations[model.choice_states[going], 2] + 6) % 8
    expected = np.choose(model.choice_actions[going], [ahead, ANTICLOCKWISE, CLOCKWISE])
    assert np.array_equal(Plane(model).headings(going), expected)
    assert Plane(verixrl.load("gym:Taxi-v4")).facing is None


def test_the_other_player_is_found_and_is_absent_once_either_is_out():
    slices = Plane(verixrl.load("capture-the-flag")).slices
    assert [each.name for each in slices.variables] == ["red_row", "red_col", "blue_out", "red_out"]
    assert [vars(each) for each in slices.pieces] == [
        {"name": "red", "columns": (0, 1), "absent": [2, 3]}
    ]


def test_a_velocity_is_not_drawn_as_another_player():
    def successors(state):
        return {
            str(place): [(1, tuple(each ^ (at == place) for at, each in enumerate(state)), 0)]
            for place in range(6)
        }

    names = ["x", "y", "vx", "vy", "x2", "y2"]
    model = verixrl.Mdp.from_successors(
        successors, (0,) * 6, variables=names, coordinates=names[:2]
    )
    assert [each.columns for each in Plane(model).slices.pieces] == [(2, 3)]


def test_routes_part_where_the_text_says(found):
    for overlay in scenes.options_scene(found).overlays:
        assert marks(overlay, "forks")[0] == [each.state for each in found.partings] == [(0, 0)]


def test_the_drawn_run_is_as_long_as_real_ones():
    """Along the slippery cliff, only one step in three goes the way that it aims."""
    overlay = scenes.options_scene(verixrl.find_options("gym:CliffWalkingSlippery-v1")).overlays[0]
    steps = len(marks(overlay, "line")[0]) - 1
    lengths = np.array([len(run.tiles) - 1 for run in overlay.runs])
    assert steps > 30 and min((lengths <= steps).mean(), (lengths >= steps).mean()) >= 0.5
