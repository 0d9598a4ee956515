"""Every tuned constant of the default score. docs/explanations.md states the score itself."""

NUDGE = 0.3
"""The share of random actions while visits are counted, so that states beside a path count too."""
LEAST_NOISE = 0.05
"""Both agents are mixed with this much uniform noise, so that one odd action is not fatal."""
LENIENCE = 0.5
"""The chance that a formula's agent overlooks a violation, as one trained on a penalty does."""
LEAST_DIVERGENCE = 0.005
"""As a share of the divergence from random play. Fitting closer than this is no more evidence."""
RUN_WEIGHT = 0.05
"""What the places that whole runs visit count for, beside the single decisions."""
LEAST_STEPS = 0.1
"""Added to the steps that runs spend in a place, since far fewer than this are as good as none."""
PRICE = 1.1
"""A predicate costs this times log(1 + N) nats: about twice what the BIC asks for a parameter,
since a network errs alike in neighbouring states."""
TIE_SHARE = 0.5
"""Formulas tie if their evidence differs by less than this share of a predicate's price."""
NULL_NATS = 3.0
"""The prior odds of random play, since the best of many formulas always fits a little."""
LEAST_SUCCESS = 0.25
"""An agent that gets less than this share of a task's best discounted value, or that keeps to
invariants alone with less than this discounted chance, is not trying."""
