"""The states that meet a condition, and the value of an operator in every state."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import numpy as np

from verixrl.checks import bounded, unbounded
from verixrl.checks.answers import Answers
from verixrl.checks.paths import Event
from verixrl.checks.structure import is_chain
from verixrl.core.arrays import Mask
from verixrl.core.errors import InputError
from verixrl.core.expressions import states_where
from verixrl.core.mdp import Mdp
from verixrl.core.policy import Policy
from verixrl.core.rationals import Rationals, proportion
from verixrl.formats.prism.terms import (
    Constant,
    Measure,
    Term,
    as_until,
    is_plain_until,
    number_of,
    steps_of,
    threshold_of,
    undirected,
    unknown_label,
)
from verixrl.solvers import Values, graph, optimum

_NEGLIGIBLE_BESIDE_AN_AGENT = 1e-30
_CONNECTIVES: dict[str, Callable[[list[Mask]], Mask]] = {
    "!": lambda parts: ~parts[0],
    "&": np.logical_and.reduce,
    "|": np.logical_or.reduce,
    "=>": lambda parts: ~parts[0] | parts[1],
    "<=>": lambda parts: parts[0] == parts[1],
}


@dataclass(frozen=True, eq=False)
class Subject:
    """A model, with what its file adds. Rewards go by the way that the property names them."""

    mdp: Mdp
    conditions: Mapping[Term, Mask] = field(default_factory=dict)
    constants: Mapping[str, Constant] = field(default_factory=dict)
    rewards: Mapping[str | int | None, Rationals] = field(default_factory=dict)
    state_rewards: Mapping[str | int | None, Rationals] = field(default_factory=dict)


class Checker:
    """With a policy, every operator is about the agent unless a direction is forced."""

    def __init__(self, subject: Subject, policy: Policy | None, exact: bool | None) -> None:
        self.subject, self.policy, self.exact = subject, policy, exact
        self.mdp = subject.mdp if policy is None else policy.chain()
        self.initial = self.mdp.is_initial
        self._known = dict(subject.conditions)

    @cached_property
    def reachable(self) -> Mask:
        return graph.reachable(self.mdp)

    def states_where(self, term: Term) -> Mask:
        if term not in self._known:
            self._known[term] = self._states_where(term)
        return self._known[term]

    def answers(self, measure: Measure, needed: Mask, forced: bool | None = None) -> Answers:
        """`forced` asks for the greatest or the least value of any policy."""
        mdp = self.mdp if forced is None else self.subject.mdp
        maximize = measure.direction if forced is None else forced
        if is_chain(mdp):
            maximize = True
        elif maximize is None:
            raise undirected(measure, mdp.name)
        if measure.symbol == "probability":
            negligible = 0 if forced is None else _NEGLIGIBLE_BESIDE_AN_AGENT
            return self._probability(mdp, measure.path, maximize, needed, negligible)
        if measure.symbol == "steady":
            time_there = Rationals.where(self.states_where(measure.path)[mdp.choice_states], 1)
            return Answers(_average(mdp, time_there, maximize))
        return self._reward(mdp, measure, maximize)

    def _states_where(self, term: Term) -> Mask:
        if term.symbol == "constant" and isinstance(term.value, bool):
            return np.full(self.mdp.n_states, term.value)
        if term.symbol in _CONNECTIVES and not (term.is_expression and not self.subject.conditions):
            return np.asarray(
                _CONNECTIVES[term.symbol](list(map(self.states_where, term.operands)))
            )
        if term.is_expression:
            return states_where(self.mdp, str(term))
        if term.symbol == "label":
            labels = {"init": self.initial, "deadlock": self.mdp.labelled("deadlock")}
            if term.value not in (labels := {**labels, **self.mdp.labels}):
                raise unknown_label(term.value, self.mdp.labels, self.mdp.name)
            return labels[term.value]
        if isinstance(term, Measure) and term.comparison:
            threshold = threshold_of(term, self.subject.constants)
            found = self.answers(term, self.reachable)
            return found.meeting(term.comparison, threshold, self.reachable)
        raise InputError(
            "a condition is made of labels, comparisons of variables, and operators with a bound "
            "such as P>=0.9 [...], joined by !, &, | and =>. A value, =?, cannot stand there."
        )

    def _probability(
        self, mdp: Mdp, path: Term, maximize: bool, needed: Mask, negligible: float
    ) -> Answers:
        until, negation = as_until(path)
        if not is_plain_until(until):
            from verixrl.checks.temporal import PathFormula

            formula = PathFormula(path, self.states_where, self.subject.constants)
            return formula.probability(mdp, maximize, needed, self.exact)
        maximize = maximize != negation
        hold, goal = map(self.states_where, until.operands)
        first, last = steps_of(until, self.subject.constants)
        if last is None and not first:
            found = unbounded.until(mdp, hold, goal, maximize, needed, self.exact, negligible)
        else:
            after = partial(bounded.chances_after, mdp, maximize=maximize, exact=self.exact)
            everywhere = np.ones(mdp.n_states, bool)
            if last is None:
                values = unbounded.until(mdp, hold, goal, maximize, everywhere, self.exact).values
            else:
                values = after(Values.indicator(goal), hold & ~goal & ~mdp.absorbing, last - first)
            if first:
                values = after(after(values, everywhere, 1).where(hold, 0), hold, first - 1)
            event = Event(mdp, hold, goal, mdp.absorbing & ~goal, None, first, last)
            found = Answers(values, event=event)
        return found.complement() if negation else found

    def _reward(self, mdp: Mdp, measure: Measure, maximize: bool) -> Answers:
        path, constants = measure.path, self.subject.constants
        everywhere, finite = np.ones(mdp.n_states, bool), np.zeros(mdp.n_states, np.int64)
        after = partial(bounded.values_after, mdp, maximize=maximize, exact=self.exact)
        if path.symbol == "instant":
            start, steps = Values.of(self._state_rewards(measure)), steps_of(path, constants)[1]
            return Answers(after(start, everywhere, None, steps or 0), infinite=finite)
        rewards = self._rewards(mdp, measure)
        if path.symbol == "total":
            if (steps := steps_of(path, constants)[1]) is None:
                return unbounded.reward(mdp, rewards, None, maximize, self.exact)
            return Answers(
                after(Values.indicator(~everywhere), everywhere, rewards, steps), None, finite
            )
        if path.symbol == "average":
            return Answers(_average(mdp, rewards, maximize), infinite=finite)
        if path.symbol == "discounted":
            gamma = mdp.gamma if path.value is None else number_of(path.value, constants)
            gamma = proportion(gamma, "a discount", below_one=True)
            signed = rewards if maximize else rewards.map(lambda value: -value)
            best = optimum(replace(mdp, rewards=signed, gamma=gamma), self.exact)
            return Answers(best.values if maximize else -best.values, best.choices, finite)
        if path.symbol == "F" and path.steps == (None, None) and not path.operands[0].is_temporal:
            target = self.states_where(path.operands[0])
            return unbounded.reward(mdp, rewards, target, maximize, self.exact)
        from verixrl.checks.temporal import PathFormula

        formula = PathFormula(path, self.states_where, constants)
        return formula.reward(mdp, rewards, maximize, self.exact)

    def _rewards(self, mdp: Mdp, measure: Measure) -> Rationals:
        """For the choices of the model, or of the agent's chain."""
        if measure.symbol == "time":
            return Rationals.constant(1, mdp.n_choices)
        model = self.subject.mdp
        if measure.reward in self.subject.rewards:
            rewards = self.subject.rewards[measure.reward]
            if self.policy is None or mdp is model:
                return rewards
            return replace(self.policy, mdp=replace(model, rewards=rewards)).chain().rewards
        if measure.reward not in (None, 1, "reward"):
            raise InputError.at(model.name, None, "it has one reward, with no name. Write plain R.")
        return mdp.rewards

    def _state_rewards(self, measure: Measure) -> Rationals:
        if measure.reward in self.subject.state_rewards:
            return self.subject.state_rewards[measure.reward]
        model = self.subject.mdp
        rewards, first = self._rewards(model, measure), model.choice_start[:-1]
        if not np.array_equal(rewards.ranks(), rewards.ranks()[first][model.choice_states]):
            raise InputError.at(
                model.name, None, "I=k needs rewards of states, and these depend on the action."
            )
        return rewards.take(first)


def _average(mdp: Mdp, rewards: Rationals, maximize: bool) -> Values:
    from verixrl.storm.averages import long_run_averages

    return Values.of(long_run_averages(mdp, rewards, maximize))
