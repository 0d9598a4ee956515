"""From action values to a way of acting, and how far an agent is from it. All are estimates."""

import math
from typing import NamedTuple

import numpy as np

from verixrl.core.arrays import Floats, Ints, Mask, kernel

_BLUNTEST, _SHARPEST = math.log(0.005), math.log(2000)
"""The range searched for the logit that one lost step costs, as logarithms."""


class Rows(NamedTuple):
    """Decisions: a state with a memory, and its choices."""

    noise: float
    states: Ints
    memories: Ints
    weights: Floats
    won: Mask
    lost: Mask
    start: Ints
    choices: Ints
    target: Floats


@kernel
def _advantages(worth: Floats, start: Ints, relative: bool) -> Floats:
    """How much worse each choice is than the best of its row."""
    advantages = np.zeros(len(worth))
    for row in range(len(start) - 1):
        best, size = -np.inf, 1e-300
        for place in range(start[row], start[row + 1]):
            best, size = max(best, worth[place]), max(size, abs(worth[place]))
        for place in range(start[row], start[row + 1]):
            advantages[place] = (worth[place] - best) / (size if relative else 1.0)
    return advantages


@kernel
def _predicted(advantages: Floats, rows: Rows, sharpness: float) -> Floats:
    start, noise, chances = rows.start, rows.noise, np.empty(len(advantages))
    for row in range(len(start) - 1):
        total = 0.0
        for place in range(start[row], start[row + 1]):
            logit = sharpness * advantages[place]
            chances[place] = 1.0 if logit == 0 else math.exp(logit) if logit > -20 else 0.0
            total += chances[place]
        scale, floor = (1 - noise) / total, noise / (start[row + 1] - start[row])
        for place in range(start[row], start[row + 1]):
            chances[place] = chances[place] * scale + floor
    return chances


@kernel
def posters_divergences(worth: Floats, rows: Rows, sharpness: float) -> Floats:
    """In each row, KL(formula's agent || agent)."""
    chances = _predicted(_advantages(worth, rows.start, False), rows, sharpness)
    divergences = np.zeros(len(rows.states))
    for row in range(len(divergences)):
        for place in range(rows.start[row], rows.start[row + 1]):
            divergences[row] += chances[place] * math.log(chances[place] / rows.target[place])
    return divergences


@kernel
def _losses(advantages: Floats, rows: Rows, sharpness: float) -> Floats:
    """The cross entropy in each row. A formula is silent where it is won, or all choices tie.

    An agent that learned nothing where the formula is silent, or where it is lost, takes its first
    action there. That is predicted instead if it fits better.
    """
    chances, start = _predicted(advantages, rows, sharpness), rows.start
    losses, idle = np.zeros(len(rows.states)), np.zeros(len(rows.states))
    silent, silent_gain, lost_gain = rows.won.copy(), 0.0, 0.0
    for row, weight in enumerate(rows.weights):
        count, first, spread = start[row + 1] - start[row], rows.target[start[row]], 0.0
        for place in range(start[row], start[row + 1]):
            losses[row] -= rows.target[place] * math.log(chances[place])
            spread -= advantages[place]
        silent[row] |= spread == 0 and not rows.lost[row]
        if silent[row] or rows.lost[row]:
            floor = rows.noise / count
            losses[row] = math.log(count) if silent[row] else losses[row]
            idle[row] = -first * math.log(1 - rows.noise + floor) - (1 - first) * math.log(floor)
            silent_gain += weight * silent[row] * (losses[row] - idle[row])
            lost_gain += weight * rows.lost[row] * (losses[row] - idle[row])
    for row in range(len(losses)):
        if (silent[row] and silent_gain > 0) or (rows.lost[row] and lost_gain > 0):
            losses[row] = idle[row]
    return losses


@kernel
def cross_entropies(worth: Floats, rows: Rows, relative: bool, sharpness: float) -> Floats:
    return _losses(_advantages(worth, rows.start, relative), rows, sharpness)


@kernel
def _narrowed(
    advantages: Floats, rows: Rows, low: float, high: float, rounds: int
) -> tuple[float, float, float]:
    """Golden-section search over the logarithm of the sharpness: the loss, and what is left."""

    def loss(logarithm: float) -> float:
        return float((rows.weights * _losses(advantages, rows, math.exp(logarithm))).sum())

    left, right = high - 0.618034 * (high - low), low + 0.618034 * (high - low)
    at_left, at_right = loss(left), loss(right)
    for _ in range(rounds):
        if at_left < at_right:
            high, right, at_right = right, left, at_left
            left = high - 0.618034 * (high - low)
            at_left = loss(left)
        else:
            low, left, at_left = left, right, at_right
            right = low + 0.618034 * (high - low)
            at_right = loss(right)
    return min(at_left, at_right), low, high


@kernel
def tune(worth: Floats, rows: Rows, discount: float) -> tuple[bool, float]:
    """The kind of comparison and the sharpness that fit the rows best."""
    least, chosen = np.inf, (True, 0.0, 0.0)
    typical = 1e-100 + (rows.weights * np.abs(worth[rows.start[:-1]])).sum()
    for relative in (True, False):
        step = math.log((1 - discount) * (1.0 if relative else typical))
        advantages = _advantages(worth, rows.start, relative)
        loss, low, high = _narrowed(advantages, rows, _BLUNTEST - step, _SHARPEST - step, 6)
        if loss < least:
            least, chosen = loss, (relative, low, high)
    relative, low, high = chosen
    _, low, high = _narrowed(_advantages(worth, rows.start, relative), rows, low, high, 4)
    return relative, math.exp((low + high) / 2)
