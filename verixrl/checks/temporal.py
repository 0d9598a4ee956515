"""LTL, on the product of a model with the formula's automaton."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import numpy as np

from verixrl.checks import unbounded
from verixrl.checks.answers import Answers
from verixrl.checks.structure import end_components, owning
from verixrl.core.arrays import Ints, Mask
from verixrl.core.errors import InputError
from verixrl.core.mdp import Mdp
from verixrl.core.rationals import Rationals
from verixrl.formats.prism.terms import Constant, Term, as_until, negated, steps_of
from verixrl.ltl.parity import Parity, parity_automaton
from verixrl.ltl.product import Product, product

MAX_NESTED_STEPS = 100
MAX_FORMULA_LENGTH = 20_000

_SPOT = {"&": "&", "|": "|", "=>": "->", "<=>": "<->"}


@dataclass(frozen=True, eq=False)
class PathFormula:
    term: Term
    states_where: Callable[[Term], Mask]
    constants: Mapping[str, Constant]

    def probability(self, mdp: Mdp, maximize: bool, needed: Mask, exact: bool | None) -> Answers:
        if not maximize:
            opposite = replace(self, term=negated(self.term))
            return opposite.probability(mdp, True, needed, exact).complement()
        parity, paired, entries = self._product(mdp)
        whole = paired.mdp
        accepting = _accepting(whole, parity.priorities[whole.valuations[:, -1]])
        everywhere, starts = np.ones(whole.n_states, bool), whole.mask(entries[needed])
        found = unbounded.until(whole, everywhere, accepting, True, starts, exact)
        assert found.event is not None
        event = replace(found.event, product=(entries, paired.states, paired.choices))
        return Answers(found.values.take(entries), event=event)

    def reward(self, mdp: Mdp, rewards: Rationals, maximize: bool, exact: bool | None) -> Answers:
        """The reward until the formula is certain to hold."""
        parity, paired, entries = self._product(mdp)
        if not parity.is_cosafe:
            raise InputError(
                "a reward needs a path formula that a finite run can fulfil, made of F, X and U."
            )
        found = unbounded.reward(
            paired.mdp, rewards.take(paired.choices), paired.won, maximize, exact
        )
        assert found.infinite is not None
        return Answers(found.values.take(entries), infinite=found.infinite[entries])

    def _product(self, mdp: Mdp) -> tuple[Parity, Product, Ints]:
        """With the product's state for a run that begins in each state of the model."""
        conditions: dict[Term, str] = {}
        parity = parity_automaton(self._text(self.term, conditions), len(conditions))
        truth = {name: self.states_where(term) for term, name in conditions.items()}
        automaton = parity.automaton
        paired = product(mdp, automaton, truth)
        first = automaton.number(automaton.steps(truth, mdp.n_states)[0])
        return parity, paired, np.flatnonzero(paired.mdp.valuations[:, -1] == first[paired.states])

    def _text(self, term: Term, conditions: dict[Term, str]) -> str:
        if term.symbol == "constant" and isinstance(term.value, bool):
            return str(int(term.value))
        if term.symbol == "!":
            return f"!{self._text(term.operands[0], conditions)}"
        if not term.is_temporal:
            return conditions.setdefault(term, f"p{len(conditions)}")
        if term.symbol in _SPOT:
            parts = (self._text(each, conditions) for each in term.operands)
            return f"({f' {_SPOT[term.symbol]} '.join(parts)})"
        until, negation = as_until(term)
        hold, goal = (self._text(each, conditions) for each in until.operands)
        first, last = steps_of(until, self.constants)
        steps = max(first, last or 0)
        if steps > MAX_NESTED_STEPS or (steps + 1) * len(hold + goal) > MAX_FORMULA_LENGTH:
            raise InputError(
                f"the path formula is too large. Within a longer formula, a step bound is at "
                f"most {MAX_NESTED_STEPS}, and bounds within bounds multiply."
            )
        text = f"({hold} U {goal})" if last is None else goal
        for _ in range(0 if last is None else last - first):
            text = f"({goal} | ({hold} & X {text}))"
        for _ in range(first):
            text = f"({hold} & X {text})"
        return f"!{text}" if negation else text


def _accepting(mdp: Mdp, priorities: Ints) -> Mask:
    """The end components that a policy can roam for ever with an odd greatest priority."""
    accepting = np.zeros(mdp.n_states, bool)
    for priority in np.unique(priorities[priorities % 2 == 1]):
        inside, components = end_components(mdp, priorities <= priority)
        roaming = owning(mdp, inside)
        accepting |= roaming & np.isin(components, components[roaming & (priorities == priority)])
    return accepting
