import json
from fractions import Fraction
from itertools import product

import pytest

import verixrl
from tests import reference

GAMMA, SLIP = Fraction(19, 20), Fraction(1, 10)
ROWS = ("S....", ".....", "..#..", ".....", "....G")


def best_value(model, start=(0, 0)):
    return reference.optimal(model, GAMMA)[0][start]


def test_avoiding_states_costs_what_holes_there_would(write, tmp_path):
    path = write("map.txt", "\n".join(ROWS))
    found = verixrl.find_options(path, avoid="row=1 & col>1")
    holed = reference.grid_model((ROWS[0], "..HHH", *ROWS[2:]), GAMMA, SLIP)
    free = best_value(reference.grid_model(ROWS, GAMMA, SLIP))
    assert found.optimal_value.lower == best_value(holed) < free == found.free_value.lower
    assert found.wishes_cost.lower == free - best_value(holed)
    assert found.options and found.verified
    for option in found.options:
        assert not {(1, 2), (1, 3), (1, 4)} & {*option.interior, *option.terminal, *option.path}
    verixrl.save_certificate(found, certificate := tmp_path / "routes.json")
    assert verixrl.audit(certificate).passed
    assert verixrl.audit(certificate, path, avoid="row=1 & col>1").passed
    assert not verixrl.audit(certificate, path).passed


def test_a_route_via_a_corner_passes_it_before_the_goal(write):
    path, plain = write("map.txt", "\n".join(ROWS)), reference.grid_model(ROWS, GAMMA, SLIP)
    paired = {
        (state, passed): {
            action: (reward * passed, {(t, passed or t == (4, 0)): p for t, p in to.items()})
            for action, (reward, to) in actions.items()
        }
        for (state, actions), passed in product(plain.items(), (False, True))
    }
    found = verixrl.find_options(path, via="4,0", top=1)
    (option,) = found.options
    assert found.optimal_value.lower == best_value(paired, ((0, 0), False))
    assert (4, 0) in option.path and option.path[-1] == (4, 4)
    as_agent = verixrl.check(path, 'P=? [F (row=4 & col=0 & F "goal")]', policy=option)
    assert as_agent.value == option.reaches_goal
    again = verixrl.verify_corridor(path, option.corridor, via="4,0")
    assert again.option.success == option.success


def test_an_environment_pays_nothing_for_a_goal_that_comes_too_early():
    found = verixrl.find_options("gym:FrozenLake-v1", via="0,3", const="is_slippery=False")
    assert found.optimal_value.lower == GAMMA**7 and found.free_value.lower == GAMMA**5


@pytest.mark.parametrize(
    "wishes",
    [
        ("--avoid", "col=2"),
        ("--avoid", "0,0"),
        ("--via", "0,4", "--avoid", "row<2 & col=3 | row=1 & col=4"),
    ],
)
def test_wishes_that_no_route_respects(cli, write, wishes):
    path = write("map.txt", "\n".join(ROWS))
    assert "no route to a goal" in cli("options", path, *wishes).stdout
    assert json.loads(cli("options", path, *wishes, "--json").stdout)["options"] == []


@pytest.mark.parametrize("epsilon", ["0.9", "0.99", "0.999"])
def test_no_policy_that_keeps_epsilon_is_safer_than_the_bound(write, epsilon):
    rows = ("S.G", ".H.")
    found = verixrl.find_options(write("map.txt", "\n".join(rows)), safest=True, epsilon=epsilon)
    model, (option,) = reference.grid_model(rows, GAMMA, SLIP), found.options
    live, least = [(0, 0), (0, 1), (1, 0)], Fraction(epsilon) * best_value(model)
    chances = {True: [], False: []}
    for actions in product(reference.STEPS, repeat=3):
        policy = dict(zip(live, actions, strict=True)) | {(1, 2): "north"}
        value = reference.evaluate(model, policy, GAMMA, lambda state: state == (0, 2))[0, 0]
        chances[value >= least].append(reference.reach(model, policy, {(0, 2)})[0, 0])
    bound = option.safest_success
    assert bound.lower == option.success.lower and max(chances[True]) in bound
    assert bound.upper < max(chances[False]) == 1


def test_the_arrows_lead_to_the_place_to_pass_and_then_to_the_goal(write):
    found = verixrl.find_options(write("map.txt", "S..\n#G#"), via="0,2", slip=0)
    assert "before passing A, after passing S → · S ↓ ←" in " ".join(str(found).split())
