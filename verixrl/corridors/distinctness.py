"""Two options are distinct when each takes a third of its steps outside the other's corridor.

Steps are expected steps in the interior, counted while success is still possible.
"""

from fractions import Fraction

import numpy as np

from verixrl.core.arrays import Mask, locate
from verixrl.core.enclosure import Enclosure, Verdict
from verixrl.core.rationals import Rationals
from verixrl.corridors.local import Local
from verixrl.solvers import Problem, Values, solve

SHARE_OUTSIDE = Fraction(1, 3)


def looks_distinct(one: Local, other: Local) -> bool:
    """A quick estimate, to decide which candidates are worth the proof."""
    return all(
        this.flow.visits[_outside(this, that)].sum() >= 0.33 * this.flow.visits.sum()
        for this, that in ((one, other), (other, one))
    )


def are_distinct(one: Local, other: Local) -> bool:
    return _strays(one, other) and _strays(other, one)


def _outside(this: Local, that: Local) -> Mask:
    return locate(that.corridor.states, this.corridor.interior) < 0


def _strays(this: Local, that: Local, exact: bool = False) -> bool:
    outside = _outside(this, that)
    everywhere = _steps(this, np.ones(len(outside), bool), exact)
    verdict = (everywhere * SHARE_OUTSIDE).at_most(_steps(this, outside, exact))
    if verdict is Verdict.WITHIN_ENCLOSURE and this.exact and not exact:
        return _strays(this, that, exact=True)
    return verdict is Verdict.HOLDS and everywhere.lower > 0


def _steps(local: Local, counted: Mask, exact: bool) -> Enclosure:
    hopeful = local.success.values.upper > 0
    if not hopeful[local.success.at(local.benchmark.start)]:
        return Enclosure.of(0)
    problem = Problem.on(
        local.benchmark.mdp,
        local.corridor.interior[hopeful],
        lambda exits: Values.constant(0, len(exits)),
        choices=local.solution.choices[hopeful],
        rewards=Rationals.where(counted[hopeful], 1),
        discount=1,
    )
    return local.at_start(solve(problem, exact))
