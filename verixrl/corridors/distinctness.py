"""Two options are distinct when each takes a third of its steps outside the other's corridor.

Steps are expected steps in the interior, counted while success is still possible.
"""

from fractions import Fraction

from verixrl.core.arrays import Mask, locate
from verixrl.core.enclosure import Verdict
from verixrl.core.rationals import Rationals
from verixrl.corridors.local import LocalProblem

SHARE_OUTSIDE = Fraction(1, 3)


def looks_distinct(one: LocalProblem, other: LocalProblem) -> bool:
    """A quick estimate, to decide which candidates are worth the proof."""
    share = float(SHARE_OUTSIDE) - 1e-6  # An exact third must not fail by rounding.
    return all(
        this.flow.visits[_outside(this, that)].sum() >= share * this.flow.visits.sum()
        for this, that in ((one, other), (other, one))
    )


def are_distinct(one: LocalProblem, other: LocalProblem) -> bool:
    one, other = one.sharpened(), other.sharpened()  # Rounding may break ties differently.
    return _strays(one, other) and _strays(other, one)


def _outside(this: LocalProblem, that: LocalProblem) -> Mask:
    return locate(that.corridor.states, this.corridor.interior) < 0


def _strays(this: LocalProblem, that: LocalProblem, exact: bool = False) -> bool:
    outside = _outside(this, that)
    everywhere = (
        this.expected_total(Rationals.constant(1, len(outside)), exact) if exact else this.steps
    )
    # Counting the steps outside twice keeps every total large, which floats settle far sooner.
    twice = Rationals((Fraction(1), Fraction(2)), outside.astype(int))
    verdict = (everywhere * (1 + SHARE_OUTSIDE)).at_most(this.expected_total(twice, exact))
    if verdict is Verdict.WITHIN_ENCLOSURE and this.reference.is_exact and not exact:
        return _strays(this, that, exact=True)
    return verdict is Verdict.HOLDS and everywhere.lower > 0
