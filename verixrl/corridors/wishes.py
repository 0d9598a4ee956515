"""A user's wishes for a route, as a model in which a run that breaks them is lost."""

from dataclasses import dataclass, replace

import numpy as np

from verixrl.core.arrays import Ints, Mask
from verixrl.core.errors import InputError
from verixrl.core.mdp import Mdp
from verixrl.core.names import identifier
from verixrl.core.policy import Policy
from verixrl.core.rationals import Rationals
from verixrl.core.states import Variable
from verixrl.corridors.reference import floor_of, stopping_at
from verixrl.logic.product import with_memory
from verixrl.solvers.graph import staying
from verixrl.worlds.flags import states_at


@dataclass(frozen=True, eq=False)
class Wishes:
    avoid: str | None
    via: str | None
    original: Mdp
    model: Mdp
    """With `via`, its last variable says whether the run has passed such a state."""
    states: Ints
    choices: Ints
    """The original's number for each of the model's."""
    passing: Mask
    """The original's states that meet `via`."""

    @classmethod
    def of(cls, mdp: Mdp, avoid: str | None, via: str | None) -> "Wishes | None":
        if avoid is None and via is None:
            return None
        if mdp.estimate:
            raise InputError("`avoid` and `via` cannot be proven on a sampled model.")
        avoided, passing = _where(mdp, avoid, "`avoid`"), _where(mdp, via, "`via`")
        states: Ints = np.arange(mdp.n_states)
        choices: Ints = np.arange(mdp.n_choices)
        model, broken = mdp, avoided
        if via is not None:
            if not mdp.labelled("goal").any():
                raise InputError("`via` needs a goal to lead to. Give one with `goal`.")
            paired = with_memory(
                mdp, states, passing.astype(int), lambda _, passed, ahead: passed | passing[ahead]
            )
            name = identifier("passed", [*(each.name for each in mdp.variables), *mdp.labels])
            model = replace(paired.model, variables=(*mdp.variables, Variable(name, 0, 1, True)))
            states, choices = paired.states, paired.choices
            broken = avoided[states] | (model.labels["goal"] & (paired.memories == 0))
        model = replace(_losing(model, broken), rewards_goal_only=mdp.rewards_goal_only)
        return cls(avoid, via, mdp, model, states, choices, passing)

    def __str__(self) -> str:
        wishes = (("avoids", self.avoid), ("passes", self.via))
        return " and ".join(f"{verb} {' '.join(each.split())}" for verb, each in wishes if each)

    def lifted(self, agent: Policy) -> Policy:
        q_values = None if agent.q_values is None else agent.q_values[self.choices]
        return Policy(
            self.model, agent.probabilities.take(self.choices), q_values, None, agent.reading
        )

    def places(self, states: Ints, passed: Mask) -> Ints:
        """The model's state for each of the original's."""
        first, last = (np.searchsorted(self.states, states, side) for side in ("left", "right"))
        return np.where(passed, last - 1, first)


def _where(mdp: Mdp, condition: str | None, argument: str) -> Mask:
    if condition is None:
        return np.zeros(mdp.n_states, bool)
    return states_at(mdp, condition, argument)


def _losing(mdp: Mdp, broken: Mask) -> Mdp:
    """A run stays in a broken state and gets the least possible value. It is no goal."""
    goal, least = mdp.labelled("goal"), floor_of(mdp) * (1 - mdp.gamma)
    # An environment pays for a goal on the step into it.
    unearned = ~staying(mdp, ~(broken & goal)) & mdp.rewards.test(lambda reward: reward > 0)
    lost = broken[mdp.choice_states]
    rewards = mdp.rewards.only(~lost & ~unearned) + Rationals.where(lost, least)
    labels = {**mdp.labels, "hole": mdp.labelled("hole") | (broken & ~goal)}
    labels |= {"goal": goal & ~broken} if "goal" in labels else {}
    return replace(
        stopping_at(mdp, broken),
        rewards=rewards,
        labels=labels,
        excluded=broken,
        reward_structures=(),
        grid=None,
        interface=None,
    )
