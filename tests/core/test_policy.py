import random
from fractions import Fraction

import numpy as np
import pytest

from tests.generate import mdp_of, random_model
from verixrl import InputError, Policy
from verixrl.core.policy import deciding
from verixrl.core.rationals import Rationals

STAY = {0: Fraction(1)}
ONE_STATE = mdp_of({0: {"a": (0, STAY), "b": (0, STAY), "c": (1, STAY)}})


def shares(policy):
    return [policy.probabilities[choice] for choice in range(policy.model.n_choices)]


@pytest.mark.parametrize("seed", range(20))
def test_the_chain_is_the_mixture_of_the_actions(seed):
    rng = random.Random(seed)
    model = random_model(rng, 7)
    weights = {(s, a): rng.choice([0, 1, 2, 5]) for s in model for a in model[s]}
    weights |= {(s, next(iter(model[s]))): 3 for s in model}
    chain = Policy.weighted(mdp_of(model), Rationals.of(weights.values())).chain()
    for state, actions in model.items():
        total, reward, expected = sum(weights[state, a] for a in actions), 0, {}
        for action, (paid, outcomes) in actions.items():
            share = Fraction(weights[state, action], total)
            reward += share * paid
            for target, chance in outcomes.items() if share else ():
                expected[target] = expected.get(target, 0) + share * chance
        steps = range(*chain.transition_start[state : state + 2])
        assert {chain.successors[each]: chain.probabilities[each] for each in steps} == expected
        assert chain.rewards[state] == reward


@pytest.mark.parametrize(
    ("values", "message"),
    [([1, 1, 0], "state s=0 sum to 2"), ([2, -1, 0], "none negative"), ([1, 0], "needs 3")],
)
def test_only_a_distribution_is_a_policy(values, message):
    with pytest.raises(InputError, match=message):
        Policy(ONE_STATE, Rationals.of(values))


def test_rounded_thirds_become_thirds():
    policy = Policy.weighted(ONE_STATE, Rationals.constant(Fraction("0.333"), 3))
    assert shares(policy) == [Fraction(1, 3)] * 3
    assert not policy.is_deterministic


def test_a_state_without_weights_takes_its_first_choice():
    assert shares(Policy.weighted(ONE_STATE, Rationals.constant(0, 3))) == [1, 0, 0]


def test_many_different_sums_keep_fractions_short_and_tiny_chances_alive():
    rng, n = random.Random(0), 300
    mdp = mdp_of({s: dict.fromkeys("abc", (0, STAY)) for s in range(n)})
    weights = [Fraction(rng.random() * scale) for _ in range(n) for scale in (1, 1, 1e-30)]
    policy = Policy.weighted(mdp, Rationals.of(weights))
    rows = np.array(weights, float).reshape(n, 3)
    expected = (rows / rows.sum(axis=1, keepdims=True)).ravel()
    np.testing.assert_allclose(policy.probabilities.floats(), expected, rtol=1e-10)
    assert policy.probabilities.denominator < 10**50


def test_a_state_decides_only_if_its_actions_can_differ():
    mdp = mdp_of(
        {
            0: {"a": (0, {1: Fraction(1)}), "b": (0, STAY)},
            1: {"a": (0, {2: Fraction(1)})},
            2: {"a": (1, {2: Fraction(1)}), "b": (1, {2: Fraction(1)})},
            3: {"a": (0, {3: Fraction(1)}), "b": (1, {3: Fraction(1)})},
        }
    )
    assert deciding(mdp).tolist() == [True, False, False, True]
