"""Step bounds with probabilities that floats cannot hold, as MiniGrid's retries give."""

from fractions import Fraction

import pytest

from verixrl import Mdp, check


@pytest.mark.parametrize("digits", [62, 400])
def test_a_tiny_probability_is_enclosed_over_many_steps(digits):
    tiny, small, steps = Fraction(1, 10**digits), Fraction(1, 10**5), 200_000
    moves = {0: {"wait": [(tiny, 1), (small, 2), (1 - tiny - small, 0)]}}
    model = Mdp.from_successors(moves.get, 0)
    ended = 1 - (1 - 1e-5) ** steps
    usual, rare = (check(model, f"P=? [F<={steps} s={end}]").value for end in (2, 1))
    assert float(usual.lower) == pytest.approx(ended) == float(usual.upper)
    assert rare.lower <= tiny / small * Fraction(ended) <= rare.upper < 1e-56
