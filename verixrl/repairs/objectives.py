"""What an agent is judged by, in the one form that blame and repair work on.

A run collects discounted rewards while it is in live states, for at most some steps, and then gets
its last state's payoff.
"""

from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from typing import Literal

import numpy as np

from verixrl.checks import unbounded
from verixrl.checks.answers import Answers
from verixrl.checks.outcomes import Quantity, weighted_sum
from verixrl.checks.text import quantity_text
from verixrl.core.arrays import Ints, Mask
from verixrl.core.enclosure import Enclosure
from verixrl.core.mdp import Mdp, time_limit_of
from verixrl.core.policy import Policy
from verixrl.core.rationals import Rationals
from verixrl.solvers import Values, graph, optimum
from verixrl.solvers import regrets as unlimited
from verixrl.solvers.proposals import FloatProblem
from verixrl.solvers.regrets import Regrets
from verixrl.solvers.stages import Stages
from verixrl.solvers.structure import owning
from verixrl.views.numbers import percent


@dataclass(frozen=True, eq=False, kw_only=True)
class Objective:
    kind: Literal["probability", "reward", "value"]
    model: Mdp
    """The agent's model, or its product with a formula. Its rewards are the objective's."""
    live: Mask
    paying: Mask
    """The states whose payoff is 1. The others' is 0."""
    maximize: bool
    discount: Fraction = Fraction(1)
    steps: int | None = None
    must_end: bool = False
    """Whether a run that stays among the live states has an infinite reward."""
    complemented: bool = False
    """Whether the user's quantity is 1 minus the value."""
    pays_for_waiting: bool = False
    """Whether standing still can earn the payoff, or keep it from being lost."""
    product: tuple[Ints, Ints, Ints] | None = None
    """As `Event.product`."""
    exact: bool | None = None

    @classmethod
    def reaching(cls, mdp: Mdp, target: Mask, steps: int | None, exact: bool | None) -> "Objective":
        return cls(
            kind="probability",
            model=replace(mdp, rewards=Rationals.constant(0, mdp.n_choices)),
            live=~target & ~mdp.absorbing,
            paying=target,
            maximize=True,
            steps=steps,
            exact=exact,
        )

    @classmethod
    def value_of(cls, mdp: Mdp, exact: bool | None) -> "Objective":
        """The model's own discounted reward."""
        paid, steps = owning(mdp, mdp.rewards.test(bool)), time_limit_of(mdp)
        # A goal that ends an episode goes on paying after the time limit, which is worth 1.
        won = paid & mdp.labelled("terminated") & (mdp.rewards_goal_only and steps is not None)
        return cls(
            kind="value",
            model=mdp,
            live=(~mdp.absorbing | paid) & ~won,
            paying=won,
            maximize=True,
            discount=mdp.gamma,
            steps=steps,
            exact=exact,
        )

    @cached_property
    def states(self) -> Ints:
        """For each of its states, the agent's."""
        return self.product[1] if self.product else np.arange(self.model.n_states)

    @cached_property
    def choices(self) -> Ints:
        return self.product[2] if self.product else np.arange(self.model.n_choices)

    @property
    def sign(self) -> int:
        return 1 if self.maximize else -1

    @property
    def more_is_better(self) -> bool:
        """Of the user's quantity."""
        return self.maximize != self.complemented

    def is_like(self, other: "Objective") -> bool:
        """For the chance of reaching some states: whether the other is that very chance."""
        plain = other.kind == "probability" and not other.product and not other.complemented
        same = np.array_equal((self.live, self.paying), (other.live, other.paying))
        return plain and other.maximize and other.steps == self.steps and same

    def chain(self, policy: Policy) -> Mdp:
        if self.product is None and self.model.rewards is policy.model.rewards:
            return policy.chain()
        if self.product is None and self.kind == "probability":
            return replace(policy.chain(), rewards=Rationals.constant(0, self.model.n_states))
        return Policy(self.model, policy.probabilities.take(self.choices)).chain()

    def answers(self, policy: Policy | None, negligible: float = 0) -> Answers:
        """A policy's value in each state or, with none, the best.

        A probability below `negligible` may get a wide enclosure.
        """
        key = policy and (policy.probabilities.table, policy.probabilities.index.tobytes())
        if key not in self._known:
            self._known[key] = self._solved(policy, negligible)
        return self._known[key]

    @cached_property
    def _known(self) -> dict[object, Answers]:
        return {}

    def _solved(self, policy: Policy | None, negligible: float) -> Answers:
        mdp = self.model if policy is None else self.chain(policy)
        finite = None if self.kind == "probability" else np.zeros(mdp.n_states, np.int64)
        if self.steps is not None:
            return Answers(self._stages([mdp]).values(0, self.maximize), infinite=finite)
        maximize = self.maximize or policy is not None
        if self.kind == "probability":
            return unbounded.until(
                mdp, self.live, self.paying, maximize, mdp.is_initial, self.exact, negligible
            )
        if self.kind == "reward":
            target = ~self.live if self.must_end else None
            return unbounded.reward(mdp, mdp.rewards, target, maximize, self.exact)
        signed = mdp.rewards if maximize else mdp.rewards.times(Fraction(-1))
        best = optimum(replace(mdp, rewards=signed, gamma=self.discount), self.exact)
        return Answers(best.values if maximize else -best.values, best.choices, finite)

    def quantity(self, answers: Answers, start: int | None = None) -> Quantity:
        """The user's number, from one start or as the mean of all."""
        starts = self.model.initial if start is None else {start: Fraction(1)}
        mean = weighted_sum((answers[state], chance) for state, chance in starts.items())
        return -mean + 1 if self.complemented else mean

    def mean(self, policy: Policy | None) -> Enclosure:
        """Of a probability or a discounted reward, which are finite."""
        found = self.quantity(self.answers(policy))
        assert isinstance(found, Enclosure)
        return found

    def text(self, quantity: Quantity) -> str:
        if not isinstance(quantity, Enclosure):
            return quantity_text(quantity)
        return percent(quantity) if self.kind == "probability" else quantity.text(4)

    def regrets(self, agent: Policy, other: Policy | None, reference: Values) -> Regrets:
        """Against another policy or the best, whose values are `reference`. A loss is positive."""
        chain = self.chain(agent)
        if self.steps is None:
            found = unlimited.regrets(
                self.model, chain, self.live, self.discount, reference, self.exact
            )
        else:
            models = [self.model, chain, *([self.chain(other)] if other else [])]
            found = self._stages(models).regrets(1, 2 if other else 0, self.maximize)
        return found if self.maximize else Regrets(found.visits, -found.costs, -found.losses)

    def visits(self, policy: Policy) -> Answers:
        """How often an episode is in each live state."""
        chain = self.chain(policy)
        if self.steps is not None:
            return Answers(self._stages([chain]).visits(0), infinite=np.zeros(chain.n_states, int))
        endless = unlimited.looping(chain, self.live)
        counts = unlimited.visits(chain, self.live, self.live & ~endless, Fraction(1), self.exact)
        return Answers(counts, infinite=(endless & graph.reachable(chain, self.live)).astype(int))

    def floats(self) -> FloatProblem:
        payoffs = self.paying.astype(float)
        return FloatProblem(self.model, self.live, payoffs, float(self.discount), self.steps)

    def _stages(self, models: list[Mdp]) -> Stages:
        assert self.steps is not None
        payoffs = Rationals.where(self.paying, 1)
        return Stages(models, self.live, payoffs, self.discount, self.steps, self.exact)


def finished(mdp: Mdp) -> Mask:
    """The states where an episode is over: at a goal, with no way to one, or at an end."""
    goal = mdp.labelled("goal")
    return goal | (graph.steps_to(mdp, goal) < 0) if goal.any() else np.array(mdp.absorbing)
