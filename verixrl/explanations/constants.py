"""Every tuned constant of the default score, which docs/reference/explanations.md states."""

NUDGE = 0.3
"""The share of random actions while visits are counted, so that states beside a path count too."""
LEAST_NOISE = 0.05
"""Both agents are mixed with this much uniform noise, so that one odd action is not fatal."""
LENIENCE = 0.93
"""The chance that a lenient agent overlooks a violation. A network that is trained on a penalty
often avoids a region only where that costs it no detour."""
BEST_PLAY_WEIGHT = 0.5
"""What the fit under best play counts for beside each of the other two: few agents are optimal."""
LEAST_DIVERGENCE = 0.01
"""As a share of the divergence from random play. Fitting closer than this is no more evidence, nor
is closer than 1 / (1 + N)², since a few decisions can fit by chance."""
LEAST_STEPS = 0.05
"""Added to the steps that runs spend in a place, since far fewer than this are as good as none."""
PRIOR_STATES = 5
"""A predicate costs log(N + this) nats: twice what the BIC asks for a parameter, since a network
errs alike in neighbouring states, and never next to nothing."""
UNMARKED_LENGTH = 3
"""What counts in a formula's length for a predicate that the model does not single out: a goal
where episodes go on, a subgoal that the state does not record, or one of an invariant with no task.
Any agent meets and avoids many such places by chance."""
TIE_SHARE = 0.5
"""Formulas tie if their evidence differs by less than this share of a predicate's price. Random
play wins such a tie."""
LEAST_SUCCESS = 0.25
"""An agent that gets less than this share of a task's best discounted value, or that keeps to
invariants alone with less than this discounted chance, is not trying."""
