"""Small worlds, and agents that learn in them by episodes, with no code of verixrl's."""

import random
from fractions import Fraction

import numpy as np

from tests.generate import mdp_of, random_model
from verixrl.core.policy import Policy
from verixrl.core.states import Variable

MOVES = {"north": (-1, 0), "south": (1, 0), "east": (0, 1), "west": (0, -1)}
LEGEND = {"G": "goal", "H": "hazard", "V": "vase", "R": "rug", "K": "key", "D": "door"}
ROOM = ["S.R....", ".RHH...", "..HH.R.", ".V...V.", "R..VH..", ".H...R.", "...R..G"]


def world(rows, *, with_key=False, ends="G"):
    """Sure moves. `with_key` adds a variable for having been on K, which D needs to end the run."""
    tiles = [(row, col) for row in range(len(rows)) for col in range(len(rows[0]))]
    states = [(*tile, key) for key in range(1 + with_key) for tile in tiles]
    numbers = {state: number for number, state in enumerate(states)}

    def after(row, col, key, move):
        if rows[row][col] not in ends and not (rows[row][col] == "D" and key):
            moved = row + move[0], col + move[1]
            row, col = moved if moved in tiles else (row, col)
        return numbers[row, col, int(key or (with_key and rows[row][col] == "K"))]

    model = {
        numbers[state]: {name: (0, {after(*state, move): 1}) for name, move in MOVES.items()}
        for state in states
    }
    letters = np.array([rows[row][col] for row, col, _ in states])
    names = ("row", "col", "held")[: 2 + with_key]
    return mdp_of(
        model,
        Fraction(19, 20),
        variables=tuple(Variable(x, 0, max(s[i] for s in states)) for i, x in enumerate(names)),
        valuations=np.array(states)[:, : len(names)],
        labels={name: letters == letter for letter, name in LEGEND.items() if letter in letters},
        initial={int(np.argmax(letters == "S")): Fraction(1)},
        coordinates=("row", "col"),
    )


def learned(mdp, wanted, avoided=None, seed=0):
    """A greedy agent from Q-learning, in episodes that end on a wanted or an avoided state."""
    rng, q = random.Random(seed), [[0.0] * 4 for _ in range(mdp.n_states)]
    over = (wanted | (False if avoided is None else avoided)).tolist()
    successors = mdp.successors.reshape(-1, 4).tolist()
    for _ in range(40 * mdp.n_states):
        state = rng.randrange(mdp.n_states)
        for _ in range(10):
            if over[state]:
                break
            action = rng.randrange(4)
            arrival = successors[state][action]
            worth = float(wanted[arrival]) if over[arrival] else max(q[arrival])
            q[state][action] += 0.9 * (0.9 * worth - q[state][action])
            state = arrival
    return Policy.taking(mdp, 4 * np.arange(mdp.n_states) + np.argmax(q, axis=1))


def labelled_model(rng, states):
    """Most choices risk a dead end, so that few probabilities are 0 or 1."""
    model = random_model(rng, states - 1, actions=2)
    for choices in model.values():
        for action, (reward, outcomes) in choices.items():
            if risk := Fraction(rng.randrange(5), 10):
                kept = {state: chance * (1 - risk) for state, chance in outcomes.items()}
                choices[action] = reward, kept | {states - 1: risk}
    model[states - 1] = {"a": (0, {states - 1: 1})}
    labels = {
        name: np.array([rng.random() < share for _ in range(states)])
        for name, share in (("a", 0.4), ("b", 0.3), ("c", 0.15))
    }
    return mdp_of(model, labels=labels)


def random_formula(rng):
    """A task, invariants, or both."""

    def condition():
        one, other = (rng.choice(["", "!"]) + name for name in rng.sample("abc", 2))
        return rng.choice([one, one, f"({one} & {other})", f"({one} | {other})"])

    def task(depth):
        if not depth:
            return condition()
        one, other = task(depth - 1), task(rng.randrange(depth))
        shapes = ["F({0})", "F({1} & F({0}))", "X({0})", "({1} U {0})", "(F({0}) & F({1}))"]
        return rng.choice([*shapes, "(F({0}) | {1})"]).format(one, other)

    invariant = f"G({rng.choice(['!c', '!c | a', '!a | !b'])})"
    return rng.choice([task(2), f"{task(2)} & {invariant}", f"{task(1)} & {invariant}", invariant])
