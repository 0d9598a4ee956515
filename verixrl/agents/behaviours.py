"""From a Q-value for each choice to a way of acting."""

from fractions import Fraction

import numpy as np

from verixrl.core.arrays import Floats
from verixrl.core.mdp import Mdp
from verixrl.core.policy import Policy
from verixrl.core.rationals import Rationals
from verixrl.formats.policy_tables import greedy_choices

_UNIT = 10**6


def greedy(mdp: Mdp, q_values: Floats) -> Policy:
    """Always the best action; the first of them on a tie."""
    return Policy.taking(mdp, greedy_choices(mdp, q_values), q_values)


def noisy(policy: Policy, noise: Fraction) -> Policy:
    """With probability `noise` a uniformly random action, and otherwise the policy's."""
    mdp = policy.model
    counts = Rationals.over(np.diff(mdp.choice_start), 1).take(mdp.choice_states)
    mixed = policy.probabilities.combined(counts, lambda own, n: (1 - noise) * own + noise / n)
    return Policy(mdp, mixed, policy.q_values)


def softmax(mdp: Mdp, q_values: Floats, temperature: float) -> Policy:
    """Probabilities in proportion to exp(Q / temperature), rounded to six decimals."""
    logits, starts = q_values / temperature, mdp.choice_start[:-1]
    weights = np.exp(logits - np.maximum.reduceat(logits, starts)[mdp.choice_states])
    shares = weights / np.add.reduceat(weights, starts)[mdp.choice_states]
    millionths = Rationals.over(np.floor(shares * _UNIT).astype(np.int64), _UNIT)
    return Policy(mdp, millionths.summing_to_one(mdp.choice_states), q_values)
