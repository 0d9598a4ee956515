"""Shared by the tests of model sources."""

import contextlib
import random

from verixrl import InputError


def plain(mdp, key=lambda *values: values):
    """A model as the reference's dictionaries; `key` names a state, given its variables."""
    states = [key(*mdp.state(number)) for number in range(mdp.n_states)]
    model = {state: {} for state in states}
    for choice, owner in enumerate(mdp.choice_states):
        transitions = range(*mdp.transition_start[choice : choice + 2])
        outcomes = {states[mdp.successors[each]]: mdp.probabilities[each] for each in transitions}
        model[states[owner]][mdp.action(choice)] = mdp.rewards[choice], outcomes
    return model


def fuzz(read, text, pieces, rounds=300):
    """Damage a text at random. Reading it may only succeed or raise InputError; both must occur."""
    rng, accepted = random.Random(0), 0
    for _ in range(rounds):
        damaged = text
        for _ in range(rng.randint(1, 3)):
            place = rng.randrange(len(damaged) + 1)
            rest = damaged[place + rng.choice([0, 0, 1, 1, 5]) :]
            damaged = damaged[:place] + rng.choice(["", *pieces]) + rest
        with contextlib.suppress(InputError):
            read(damaged)
            accepted += 1
    assert 0 < accepted < rounds
