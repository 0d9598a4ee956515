"""From action values to a way of acting, and how far an agent is from it. All are estimates."""

import math
from typing import NamedTuple

import numpy as np

from verixrl.core.arrays import Floats, Ints, kernel
from verixrl.solvers.estimates import LANES

_BLUNTEST, _SHARPEST = math.log(0.05), math.log(2000)
"""The limits of the logit that one lost step costs, as logarithms."""


class Rows(NamedTuple):
    """Decisions: a state with a memory, and its choices."""

    noise: float
    greedy: bool
    states: Ints
    memories: Ints
    weights: Floats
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
            if rows.greedy:
                chances[place] = 1 / (1 - logit)
            else:
                chances[place] = math.exp(logit) if logit > -20 else 0.0
            total += chances[place]
        scale, floor = (1 - noise) / total, noise / (start[row + 1] - start[row])
        for place in range(start[row], start[row + 1]):
            chances[place] = chances[place] * scale + floor
    return chances


@kernel
def divergences_of(
    worth: Floats, rows: Rows, relative: bool, sharpness: float, reverse: bool
) -> tuple[Floats, Floats]:
    """In each row, the divergence from the formula's agent and from a random one."""
    start = rows.start
    chances = _predicted(_advantages(worth, start, relative), rows, sharpness)
    divergence, random_play = np.zeros(len(start) - 1), np.zeros(len(start) - 1)
    for row in range(len(start) - 1):
        count = start[row + 1] - start[row]
        log_count = math.log(count)
        for place in range(start[row], start[row + 1]):
            theirs, ours = rows.target[place], chances[place]
            log_theirs, log_ours = math.log(theirs), math.log(ours)
            if reverse:
                divergence[row] += ours * (log_ours - log_theirs)
                random_play[row] -= (log_count + log_theirs) / count
            else:
                divergence[row] += theirs * (log_theirs - log_ours)
                random_play[row] += theirs * (log_theirs + log_count)
    return divergence, random_play


@kernel
def _cross_entropy(advantages: Floats, rows: Rows, sharpness: float) -> float:
    chances, total = _predicted(advantages, rows, sharpness), 0.0
    for row, weight in enumerate(rows.weights):
        for place in range(rows.start[row], rows.start[row + 1]):
            total -= weight * rows.target[place] * math.log(chances[place])
    return total


@kernel
def _narrowed(
    advantages: Floats, rows: Rows, low: float, high: float, rounds: int
) -> tuple[float, float, float]:
    """Golden-section search over the logarithm of the sharpness: the loss, and what is left."""
    left, right = high - 0.618034 * (high - low), low + 0.618034 * (high - low)
    at_left = _cross_entropy(advantages, rows, math.exp(left))
    at_right = _cross_entropy(advantages, rows, math.exp(right))
    for _ in range(rounds):
        if at_left < at_right:
            high, right, at_right = right, left, at_left
            left = high - 0.618034 * (high - low)
            at_left = _cross_entropy(advantages, rows, math.exp(left))
        else:
            low, left, at_left = left, right, at_right
            right = low + 0.618034 * (high - low)
            at_right = _cross_entropy(advantages, rows, math.exp(right))
    return min(at_left, at_right), low, high


@kernel
def tune(worth: Floats, rows: Rows, gammas: Floats) -> tuple[int, bool, float]:
    """The discount, the kind of comparison and the sharpness that fit the rows best."""
    least, chosen = np.inf, (0, True, 0.0, 0.0)
    for lane in range(LANES):
        typical = 1e-100
        for row, weight in enumerate(rows.weights):
            typical += weight * abs(worth[lane, rows.start[row]])
        for relative in (True, False):
            advantages = _advantages(worth[lane], rows.start, relative)
            step = math.log((1 - gammas[lane]) * (1.0 if relative else typical))
            loss, low, high = _narrowed(advantages, rows, _BLUNTEST - step, _SHARPEST - step, 4)
            if loss < least:
                least, chosen = loss, (lane, relative, low, high)
    lane, relative, low, high = chosen
    advantages = _advantages(worth[lane], rows.start, relative)
    _, low, high = _narrowed(advantages, rows, low, high, 5)
    return lane, relative, math.exp((low + high) / 2)
