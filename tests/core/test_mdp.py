import random
from collections import namedtuple
from dataclasses import replace
from fractions import Fraction

import networkx
import numpy as np
import pytest
from scipy import sparse

from tests import reference
from tests.generate import mdp_of, random_model
from tests.worlds.plain import plain
from verixrl import InputError, Mdp, check, load, load_policy
from verixrl.core.floats import recovered
from verixrl.core.mdp import row_keys
from verixrl.core.rationals import Rationals
from verixrl.core.states import Variable
from verixrl.solvers import optimum

HALF = Fraction(1, 2)
COIN = {0: {"a": (0, {0: HALF, 1: HALF}), "b": (1, {1: 1})}, 1: {"a": (0, {1: 1})}}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"successors": np.array([0, 1, 2, 1])}, "successors must lie between 0 and 1"),
        ({"probabilities": Rationals.of([HALF, 1, 1, 1])}, "'a' in state s=0 sum to 1.5"),
        ({"probabilities": Rationals.of([-1, 2, 1, 1])}, "must be positive"),
        ({"choice_start": np.array([0, 3, 3])}, "every state needs at least one choice"),
        ({"choice_actions": np.array([0, 0, 0])}, "distinct actions"),
        ({"rewards": Rationals.of([0])}, r"shape \(3,\) for rewards"),
        ({"labels": {"goal": np.ones(3, bool)}}, "label 'goal'"),
        ({"observations": np.arange(3)}, "observations"),
        ({"initial": {}}, "initial states"),
        ({"initial": {0: HALF}}, "sum to 1"),
        ({"gamma": 1}, "below 1"),
        ({"coordinates": ("x",)}, "no variable 'x'"),
        ({"variables": (Variable("s", 0, 0),)}, "s must lie between 0 and 0"),
        ({"valuations": np.array([[1], [1]])}, "states 0 and 1 are both s=1"),
    ],
)
def test_a_malformed_model_is_refused(change, message):
    with pytest.raises(InputError, match=message):
        replace(mdp_of(COIN), **change)


def test_a_model_describes_itself_and_cannot_be_changed():
    mdp = mdp_of(COIN)
    assert repr(mdp) == "<Mdp 'random': 2 states, 3 choices, gamma 0.9>"
    assert mdp.absorbing.tolist() == [False, True]
    assert (mdp.describe(1), mdp.action(1)) == ("s=1", "b")
    with pytest.raises(ValueError, match="read-only"):
        mdp.successors[0] = 1


@pytest.mark.parametrize("scale", [1, 2**61])
def test_row_keys_compare_as_rows_do(scale):
    rows = np.random.default_rng(0).integers(-2, 3, (60, 4)) * scale
    keys, tuples = row_keys(rows), list(map(tuple, rows.tolist()))
    assert (keys[:, None] < keys).tolist() == [[a < b for b in tuples] for a in tuples]


@pytest.mark.parametrize(
    ("value", "meant"),
    [
        (1 / 3, "1/3"),
        ((1 - 1 / 3) / 2, "1/3"),
        ((1 - 0.9) / 2, "1/20"),
        (1 - 0.9 - 0.1, "0"),
        (1e-20, "1e-20"),
        (0.3333, "0.3333"),
        (0.7390851332151607, "0.7390851332151607"),
        (np.float32(0.1), "1/10"),
        (np.float32(2 / 3), "2/3"),
        (-100 / 3, "-100/3"),
    ],
)
def test_floats_are_read_as_meant(value, meant):
    assert recovered([value], "it")[0] == Fraction(meant)


def arrays_of(model):
    transitions, rewards = np.zeros((len(model), 3, len(model))), np.zeros((len(model), 3))
    for state, choices in model.items():
        for action, (reward, outcomes) in choices.items():
            rewards[state, "abc".index(action)] = reward
            transitions[state, "abc".index(action), list(outcomes)] = list(outcomes.values())
    return transitions, rewards


@pytest.mark.parametrize("seed", range(10))
def test_arrays_and_functions_give_the_model_exactly(seed):
    model = random_model(random.Random(seed), 7, rewards=(0, -2, Fraction(1, 3)))
    transitions, rewards = arrays_of(model)
    matrices = [sparse.csr_array(transitions[:, action]) for action in range(3)]
    for given in (transitions, matrices):
        assert plain(Mdp.from_arrays(given, rewards, actions="abc"), int) == model

    def successors(state):
        return {
            action: [(float(chance), target, reward) for target, chance in outcomes.items()]
            for action, (reward, outcomes) in model[state].items()
        }

    explored = Mdp.from_successors(successors, 0, gamma=0.9)
    assert plain(explored, int).items() <= model.items()
    assert optimum(explored).values[0].lower == reference.optimal(model, Fraction(9, 10))[0][0]


@pytest.mark.parametrize("kind", [np.float64, np.float32])
def test_rounding_is_repaired_without_moving_a_probability_far(kind):
    transitions = np.random.default_rng(0).dirichlet(np.ones(9), (9, 2)).astype(kind)
    found = Mdp.from_arrays(transitions).probabilities.floats()
    assert found == pytest.approx(transitions.ravel(), abs=4 * float(np.finfo(kind).eps))


def test_arrays_take_labels_variables_and_rewards_on_transitions():
    mdp = Mdp.from_arrays(
        [[[0.25, 0.75]], [[0, 1]]],
        [[[4, 8]], [[9, 0]]],
        initial=[1 / 3, 2 / 3],
        labels={"goal": [1], "wet": [True, False]},
        variables={"x": [5, 5], "done": [False, True]},
    )
    assert (mdp.rewards[0], mdp.rewards[1]) == (7, 0)
    assert mdp.initial == {0: Fraction(1, 3), 1: Fraction(2, 3)}
    assert mdp.describe(1) == "x=5, done=true"
    assert (mdp.labels["goal"] == ~mdp.labels["wet"]).all()


STAY = np.eye(3)[:, None]


@pytest.mark.parametrize(
    ("transitions", "more", "message"),
    [
        (np.ones((2, 3, 3)) / 3, {}, "layout"),
        (STAY * 0.99, {}, "sum to 0.99"),
        (STAY * np.nan, {}, "a probability must be"),
        (STAY * 2 - 1 / 3, {}, "negative"),
        (STAY * [1, 1, 0], {}, "state 2 has no action"),
        (STAY, {"rewards": np.ones(2)}, "for rewards"),
        (STAY, {"rewards": [0, 0, np.inf]}, "a reward must be"),
        (STAY, {"initial": 3}, "initial states"),
        (STAY, {"labels": {"goal": [0, 0, 1]}}, "Boolean mask"),
        (STAY, {"labels": {"goal": [3]}}, "from 0 to 2"),
        (STAY, {"variables": {"x": [0.5, 1, 2]}}, "must be an integer"),
    ],
)
def test_bad_arrays_are_refused(transitions, more, message):
    with pytest.raises(InputError, match=message):
        Mdp.from_arrays(transitions, **more)


def test_gamblers_ruin_from_a_successor_function():
    Purse = namedtuple("Purse", "coins won")

    def bets(purse):
        if 0 < purse.coins < 3:
            up, down = Purse(purse.coins + 1, purse.coins == 2), Purse(purse.coins - 1, False)
            return {"bet": [("1/2", up, int(up.won)), (0.25, down), (0.25, down)]}
        return None

    mdp = Mdp.from_successors(bets, Purse(1, False), labels={"goal": lambda p: p.won}, gamma=0.5)
    assert mdp.describe(np.argmax(mdp.labels["goal"])) == "coins=3, won=true"
    assert optimum(mdp).values[0].lower == Fraction(2, 15)  # v1 = v2 / 4 and v2 = 1/2 + v1 / 4.


@pytest.mark.parametrize(
    ("successors", "message"),
    [
        (lambda s: {"up": [(1, s + 1)]}, "more than 50 states"),
        (lambda s: {"up": [s]}, "Give \\(probability, successor\\)"),
        (lambda s: {"up": [(1, "far")]}, "must be an integer"),
        (lambda s: {"up": [(1, (0, 1))]}, "one value for each"),
        (lambda s: {"up": [(0.5, s)]}, "sum to 0.5"),
    ],
)
def test_a_bad_successor_function_is_refused(successors, message):
    with pytest.raises(InputError, match=message):
        Mdp.from_successors(successors, 0, max_states=50)


@pytest.mark.parametrize("n", [2, 3])
def test_every_layout_of_matrices_gives_the_same_model(n):
    from scipy.sparse import csr_array

    rng = np.random.default_rng(n)
    moves, paid = rng.multinomial(8, [1 / n] * n, (2, n)) / 8, rng.integers(-3, 4, (2, n, n))
    means, said = (moves * paid).sum(axis=2).T, {"layout": "action"} if n == 2 else {}
    for mdp in (
        Mdp.from_arrays(moves.transpose(1, 0, 2), paid.transpose(1, 0, 2)),
        Mdp.from_arrays(moves, paid, layout="action"),
        Mdp.from_arrays(list(moves), list(paid), **said),
        Mdp.from_arrays(list(moves), csr_array(means), **said),
        Mdp.from_arrays([*map(csr_array, moves)], [*map(csr_array, paid)]),
        Mdp.from_arrays([csr_array(moves[0]), moves[1]], paid.transpose(1, 0, 2)),
    ):
        assert mdp.rewards.floats().tolist() == means.ravel().tolist()
        by_state = moves.transpose(1, 0, 2)
        assert mdp.probabilities.floats().tolist() == by_state[by_state > 0].tolist()


def test_a_square_list_of_dense_matrices_needs_its_layout():
    with pytest.raises(InputError, match='Set `layout` to "action" or "state"'):
        Mdp.from_arrays([np.eye(2), np.eye(2)[::-1]])


def test_the_graph_has_the_models_paths_and_probabilities():
    mdp = load("one-passage", slip=0)
    graph, (start,) = mdp.to_networkx(), mdp.states(np.array(list(mdp.initial)))
    (goal,) = (state for state, labels in graph.nodes(data="labels") if "goal" in labels)
    steps = networkx.shortest_path_length(graph, start, goal)
    assert check(mdp, 'Tmin=? [F "goal"]').value.lower == steps
    chain = load_policy(load("one-passage"), lambda state: "east").to_networkx()
    assert {sum(p for *_, p in chain.out_edges(state, "probability")) for state in chain} == {1}
