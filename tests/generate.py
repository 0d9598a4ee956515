"""Seeded random maps and models, as text or as the reference's dictionaries."""

from fractions import Fraction

import numpy as np

from verixrl.core.arrays import offsets
from verixrl.core.mdp import Mdp
from verixrl.core.rationals import Rationals
from verixrl.core.states import Variable


def random_rows(rng, height, width, holes=0.1, walls=0.1):
    """S at the top left and G at the bottom right; there may be no way between them."""
    tiles = [rng.choices("H#.", [holes, walls, 1 - holes - walls], k=width) for _ in range(height)]
    tiles[0][0], tiles[-1][-1] = "S", "G"
    return ["".join(row) for row in tiles]


def random_model(rng, states, rewards=(0, 0, 0, 1, Fraction(1, 3)), actions=3):
    """Sparse, with self-loops, end components and ties aplenty."""
    model = {}
    for state in range(states):
        model[state] = {}
        for action in sorted(rng.sample("abcd"[:actions], rng.randint(1, actions))):
            targets = rng.sample(range(states), rng.randint(1, min(3, states)))
            weights = [rng.choice([1, 1, 2, 7]) for _ in targets]
            outcomes = {t: Fraction(w, sum(weights)) for t, w in zip(targets, weights, strict=True)}
            model[state][action] = Fraction(rng.choice(rewards)), outcomes
    return model


def mdp_of(model, gamma=Fraction(9, 10), **fields):
    """An `Mdp` for a model whose states are 0, 1, 2 and so on."""
    choices = [(action, *entry) for state in model.values() for action, entry in state.items()]
    actions = tuple(sorted({choice[0] for choice in choices}))
    defaults = {
        "name": "random",
        "choice_start": offsets(np.array([len(state) for state in model.values()])),
        "transition_start": offsets(np.array([len(to) for _, _, to in choices])),
        "successors": np.array([target for _, _, to in choices for target in to]),
        "probabilities": Rationals.of(p for _, _, to in choices for p in to.values()),
        "rewards": Rationals.of(reward for _, reward, _ in choices),
        "actions": actions,
        "choice_actions": np.array([actions.index(choice[0]) for choice in choices]),
        "variables": (Variable("s", 0, len(model) - 1),),
        "valuations": np.arange(len(model))[:, None],
        "initial": {0: Fraction(1)},
        "gamma": gamma,
    }
    return Mdp(**defaults | fields)
