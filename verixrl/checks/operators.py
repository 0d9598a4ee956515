"""The states that meet a condition, and the value of an operator in every state."""

import sys
from dataclasses import replace
from fractions import Fraction
from functools import cached_property, partial, reduce
from typing import cast

import numpy as np

from verixrl.checks import temporal, unbounded
from verixrl.checks.answers import Answers
from verixrl.checks.paths import Until
from verixrl.core.arrays import Ints, Mask
from verixrl.core.errors import InputError, NotFiniteError
from verixrl.core.mdp import Mdp, RewardStructure
from verixrl.core.policy import Policy
from verixrl.core.rationals import Rationals, proportion
from verixrl.core.terms import Measure, Term, as_until
from verixrl.logic import arithmetic
from verixrl.logic.evaluation import Column, Scope, column, columns_of
from verixrl.logic.parsing import TermError
from verixrl.solvers import Values, graph, optimum, step_bounds
from verixrl.solvers.averages import long_run_averages, long_run_shares
from verixrl.solvers.structure import as_graph, is_chain

_NEGLIGIBLE_BESIDE_AN_AGENT = 1e-30
_NEGLIGIBLE_BESIDE_ONE = 1e-17
"""Taken from 1, less than this is lost in rounding."""
_LETTERS = {"probability": "P", "reward": "R", "time": "T", "steady": "S"}


class Checker(Scope):
    """With a policy, every operator is about the agent unless a direction is forced."""

    divides_to_infinity = True

    def __init__(self, model: Mdp, policy: Policy | None, exact: bool | None) -> None:
        self.model, self.policy, self.exact = model, policy, exact
        self.followed = model if policy is None else policy.chain()
        self.initial = model.is_initial
        labels = {"init": self.initial, "deadlock": model.labelled("deadlock"), **model.labels}
        variables = columns_of(model.variables, model.valuations)
        super().__init__(model.n_states, variables, labels, model.definitions)

    @cached_property
    def reachable(self) -> Mask:
        return graph.reachable(self.followed)

    @cached_property
    def graph(self) -> Mdp:
        return as_graph(self.followed)

    def leaf(self, term: Term, rows: Ints) -> Column:
        if term.symbol == "filter" and term.name.startswith("print"):
            return self.values(term.operands[0], rows)
        if term.symbol == "filter":
            value = self._filtered(term)
            return (np.array([value]) if isinstance(value, bool) else column([value])).repeat(
                len(rows)
            )
        if term.symbol in ("exists", "forall"):
            exists, nowhere = term.symbol == "exists", np.zeros(self.count, bool)
            found = self._probability(self.graph, term.operands[0], exists, nowhere, 0, False)
            return found.meeting(">", Fraction(0), nowhere)[rows]
        if not isinstance(term, Measure):
            return super().leaf(term, rows)
        needed = self.followed.mask(rows) & self.reachable
        found = self.answers(term, needed)
        if term.comparison:
            return found.meeting(term.comparison, self.threshold(term), needed)[rows]
        return column([arithmetic.plain(found[state]) for state in rows.tolist()])

    def reward_structure(self, measure: Measure) -> RewardStructure | None:
        """The one that a reward operator asks about, if the model comes from a file with any."""
        structures, wanted = self.model.reward_structures, measure.reward
        if measure.symbol == "reward" and (face := self.model.interface) and face.reward_notes:
            raise NotFiniteError.at(
                self.model.name,
                None,
                "its rewards depend on the time, which this model leaves out. Ask about "
                'P [F "goal"], or `check` the reward on gym:ID itself.',
            )
        if measure.symbol != "reward" or (not structures and wanted in (None, 1, "reward")):
            return None
        if wanted is None:
            wanted = self.model.reward_name or 1
        for number, structure in enumerate(structures, 1):
            if wanted in (number, structure.name):
                return structure
        known = ", ".join(f'"{each.name}"' for each in structures)
        remedy = f"Choose from {known}." if known else "Write plain R."
        raise InputError.at(self.model.name, None, f"it has no reward {wanted!r}. {remedy}")

    def answers(self, measure: Measure, needed: Mask, forced: bool | None = None) -> Answers:
        """`forced` asks for the greatest or the least value of any policy."""
        mdp = self.followed if forced is None else self.model
        maximize = measure.direction if forced is None else forced
        if is_chain(mdp):
            maximize = True
        elif maximize is None:
            letter = _LETTERS[measure.symbol]
            raise InputError(
                f"{mdp.name} has choices, so {letter}=? has no one value. Ask for {letter}max=? or "
                f"{letter}min=?, or give an agent with `policy`."
            )
        if measure.symbol == "probability":
            negligible = 0 if forced is None else _NEGLIGIBLE_BESIDE_AN_AGENT
            return self._probability(mdp, measure.path, maximize, needed, negligible, self.exact)
        if measure.symbol == "steady":
            shares = long_run_shares(mdp, self.where(measure.path), maximize, self.exact)
            # As a reward, since an enclosure that touches 0 or 1 may hold just that.
            return Answers(shares, infinite=np.zeros(mdp.n_states, np.int64))
        return self._reward(mdp, measure, maximize)

    def _filtered(self, term: Term) -> arithmetic.Scalar | bool:
        kind, (inner, condition) = term.name, term.operands
        if kind == "range":
            raise TermError("a range is two numbers, so it must be the whole property", term.place)
        among = self.where(condition) & self.reachable
        rows = np.flatnonzero(among)
        if kind in ("count", "forall", "exists"):
            meeting = int(self.truths(inner, rows, f"filter({kind})").sum())
            return {"count": meeting, "exists": meeting > 0, "forall": meeting == len(rows)}[kind]
        if (kind == "state" and len(rows) > 1) or (kind != "sum" and not len(rows)):
            raise TermError(
                f"filter({kind}, ...) has {len(rows):,} reachable states to choose from"
            )
        if kind in ("state", "first"):
            first = rows[np.lexsort(self.model.valuations[rows].T[::-1])[:1]]
            return cast(arithmetic.Scalar, self.values(inner, first).tolist()[0])
        if kind in ("min", "max") and isinstance(inner, Measure) and not inner.comparison:
            return self.answers(inner, among).extreme(among, kind == "max")
        numbers = self.numbers(inner, rows, f"filter({kind})").tolist() or [0]
        total = reduce(
            partial(arithmetic.binary, kind if kind[0] == "m" else "+", sys.maxsize), numbers
        )
        return arithmetic.binary("/", sys.maxsize, total, len(rows) if kind == "avg" else 1)

    def _probability(
        self,
        mdp: Mdp,
        path: Term,
        maximize: bool,
        needed: Mask,
        negligible: float,
        exact: bool | None,
    ) -> Answers:
        until, negation = as_until(path)
        if until.symbol != "U" or any(each.is_temporal for each in until.operands):
            return temporal.probability(mdp, path, self, maximize, needed, exact)
        maximize = maximize != negation
        if negation:
            negligible = _NEGLIGIBLE_BESIDE_ONE
        hold, goal = map(self.where, until.operands)
        first, last = self.steps(until)
        if last is None and not first:
            found = unbounded.until(mdp, hold, goal, maximize, needed, exact, negligible)
        else:
            after = partial(step_bounds.chances_after, mdp, maximize=maximize, exact=exact)
            everywhere = np.ones(mdp.n_states, bool)
            if last is None:
                values = unbounded.until(mdp, hold, goal, maximize, everywhere, exact).values
            else:
                values = after(Values.indicator(goal), hold & ~goal & ~mdp.absorbing, last - first)
            if first:
                values = after(after(values, everywhere, 1).where(hold, 0), hold, first - 1)
            event = Until(mdp, hold, goal, mdp.absorbing & ~goal, None, first, last)
            found = Answers(values, event=event)
        return found.complement() if negation else found

    def _reward(self, mdp: Mdp, measure: Measure, maximize: bool) -> Answers:
        path = measure.path
        everywhere, finite = np.ones(mdp.n_states, bool), np.zeros(mdp.n_states, np.int64)
        after = partial(step_bounds.values_after, mdp, maximize=maximize, exact=self.exact)
        if path.symbol == "instant":
            start, steps = Values.of(self._state_rewards(measure)), self.steps(path)[1]
            return Answers(after(start, everywhere, None, steps or 0), infinite=finite)
        rewards = self._rewards(mdp, measure)
        if path.symbol == "total":
            if (steps := self.steps(path)[1]) is None:
                return unbounded.reward(mdp, rewards, None, maximize, self.exact)
            return Answers(
                after(Values.indicator(~everywhere), everywhere, rewards, steps), None, finite
            )
        if path.symbol == "average":
            return Answers(long_run_averages(mdp, rewards, maximize, self.exact), infinite=finite)
        if path.symbol == "discounted":
            gamma = self.number(path.operands[0]) if path.operands else mdp.gamma
            gamma = proportion(gamma, "a discount", below_one=True)
            signed = rewards if maximize else rewards.map(lambda value: -value)
            best = optimum(replace(mdp, rewards=signed, gamma=gamma), self.exact)
            return Answers(best.values if maximize else -best.values, best.choices, finite)
        if path.symbol == "F" and path.steps == (None, None) and not path.operands[0].is_temporal:
            target = self.where(path.operands[0])
            return unbounded.reward(mdp, rewards, target, maximize, self.exact)
        return temporal.reward(mdp, path, self, rewards, maximize, self.exact)

    def _rewards(self, mdp: Mdp, measure: Measure) -> Rationals:
        """For the choices of the model, or of the agent's chain."""
        if measure.symbol == "time":
            return Rationals.constant(1, mdp.n_choices)
        if (structure := self.reward_structure(measure)) is None:
            return mdp.rewards
        if self.policy is None or mdp is self.model:
            return structure.of_choices
        paying = replace(self.model, rewards=structure.of_choices)
        return replace(self.policy, model=paying).chain().rewards

    def _state_rewards(self, measure: Measure) -> Rationals:
        if structure := self.reward_structure(measure):
            return structure.of_states
        model = self.model
        rewards, first = self._rewards(model, measure), model.choice_start[:-1]
        if not np.array_equal(rewards.ranks(), rewards.ranks()[first][model.choice_states]):
            raise InputError.at(
                model.name, None, "I=k needs rewards of states, and these depend on the action."
            )
        return rewards.take(first)
