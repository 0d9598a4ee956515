import io
import pickle
import random
from fractions import Fraction

import numpy as np
import pytest

import verixrl
from verixrl import InputError, Policy
from verixrl.agents.loading import open_policy
from verixrl.core.policy import deciding


@pytest.fixture
def room(write):
    return verixrl.load(write("room.txt", "S#F\nFFG\n"))


def npy(array):
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


def taken(policy):
    return policy.model.choice_actions[policy.support][deciding(policy.model)].tolist()


def test_a_q_table_is_indexed_by_tile_by_state_or_by_variables(room, write):
    table = np.random.default_rng(0).normal(size=(2, 3, 4))
    of_states = table.reshape(6, 4)[[0, 2, 3, 4, 5]]
    expected = of_states.argmax(axis=1)[:4].tolist()
    for array in table, table.reshape(6, 4), of_states, table.argmax(axis=2):
        assert taken(open_policy(room, write("q.npy", npy(array)))) == expected
    assert np.array_equal(open_policy(room, table).q_values, of_states.ravel())


def test_rows_that_are_distributions_are_probabilities(room):
    policy = open_policy(room, np.tile(np.float32([0.1, 0.2, 0.7, 0]), (6, 1)))
    assert [policy.probabilities[each] * 10 for each in range(4)] == [1, 2, 7, 0]
    assert policy.q_values is None


def test_probabilities_may_mark_an_action_that_a_state_lacks_with_nan():
    moves = {0: {"a": [(1, 1)], "b": [(1, 2)]}, 1: {"a": [(1, 2)], "c": [(1, 0)]}}
    mdp = verixrl.Mdp.from_successors(moves.get, 0)
    table = np.array([[0.25, 0.75, np.nan, np.nan], [0.5, np.nan, 0.5, np.nan], [np.nan] * 4])
    assert (4 * open_policy(mdp, table).probabilities.floats()).tolist() == [1, 3, 2, 2, 4]


def test_a_partial_policy_must_cover_what_the_other_model_can_reach(write):
    path = write("rooms.txt", "SG#FF\n")
    agent = open_policy(verixrl.load(path, slip=0), {(0, 0): "east"})
    assert open_policy(agent.model, agent, everywhere=True) is agent
    with pytest.raises(InputError, match="no action for state row=0, col=3"):
        open_policy(verixrl.load(path, start=(0, 3)), agent, everywhere=True)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (np.zeros((4, 6)), r"shape \(6, 4\) or \(2, 3, 4\), not \(4, 6\)"),
        (np.full(6, 4), "state row=0, col=0 is 4"),
        (np.tile([1, np.nan, 0, 0], (6, 1)), "'south' in state row=0, col=0 is not a number"),
        (np.full((6, 4), np.nan), "no action for state row=0, col=0"),
        (np.full(6, "east"), "expected numbers"),
        (lambda state: "up", "state row=0, col=0: unknown action 'up'"),
        (lambda state: -1, "unknown action '-1'"),
        (lambda state: [1, 2], "state row=0, col=0: expected 4 scores"),
        (lambda state: {"east": 0.5}, "sum to 0.5"),
        ({(0, 0): "south"}, "no action for state row=1, col=0"),
        ("absent.csv", "no such file"),
        (7, "an agent is a path"),
    ],
)
def test_an_agent_that_does_not_fit_is_refused(room, source, message):
    with pytest.raises(InputError, match=message):
        open_policy(room, source)


def test_functions_answer_in_any_of_four_ways(room):
    for answer in "East", np.int64(2), {"east": 1.0}, [0.0, -1, 5, 2]:
        assert taken(open_policy(room, lambda state, answer=answer: answer))[0] == 2
    mixed = open_policy(room, lambda state: {"south": 0.333, 2: 0.667})
    assert mixed.probabilities[1] == Fraction("0.333")


def test_a_function_gets_the_gymnasium_observation():
    lake = verixrl.load("gym:FrozenLake-v1")
    assert taken(open_policy(lake, lambda state: state % 4)) == [0, 1, 2, 3, 0, 2, 0, 1, 2, 1, 2]


def test_a_policy_moves_only_to_a_model_with_the_same_states(room):
    policy = open_policy(verixrl.load("two-ways"), lambda state: "east")
    icy = verixrl.load("two-ways", slip="0.5")
    assert open_policy(icy, policy).model is icy
    with pytest.raises(InputError, match="this policy is for two-ways"):
        open_policy(room, policy)


def test_a_pickled_array_is_not_run(room, write, tmp_path):
    class Touch:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    for content in npy(np.array([Touch()])), pickle.dumps(Touch()):
        with pytest.raises(InputError, match="pickled objects are never loaded"):
            open_policy(room, write("q.npy", content))
    assert not (tmp_path / "ran").exists()


@pytest.mark.filterwarnings("ignore")
def test_damaged_arrays_give_a_policy_or_a_clear_error(room, write):
    rng, outcomes = random.Random(0), set()
    for _ in range(300):
        data = bytearray(npy(np.arange(24.0).reshape(6, 4)))
        data[rng.randrange(len(data))] = rng.choice(b"09,(<fiUbc\xff\x00")
        try:
            outcomes.add(type(open_policy(room, write("q.npy", bytes(data)))))
        except InputError:
            outcomes.add(InputError)
    assert outcomes == {Policy, InputError}
