"""How likely a path formula is: proven for a policy, or counted in logged episodes."""

from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from verixrl.core.enclosure import Enclosure
from verixrl.core.intervals import ConfidenceInterval
from verixrl.core.mdp import Mdp
from verixrl.core.policy import Policy
from verixrl.core.terms import Term
from verixrl.formats.episodes import Episodes
from verixrl.logic.automata import Automaton
from verixrl.logic.predicates import Predicates, scope_of
from verixrl.logic.product import product
from verixrl.logic.satisfaction import chance
from verixrl.solvers import Values
from verixrl.solvers.statistics import clopper_pearson, mean_interval
from verixrl.solvers.step_bounds import chances_after
from verixrl.storm.properties import PropertyCheck

CONFIDENCE = Fraction(19, 20)


@dataclass(frozen=True)
class Tally:
    """In how many logged episodes something happens, as far as they go."""

    least: int
    most: int
    """Larger only if the log leaves out where episodes ended."""
    episodes: int

    @property
    def interval(self) -> ConfidenceInterval:
        least, most = (
            (np.arange(self.episodes) < x).astype(float) for x in (self.least, self.most)
        )
        return mean_interval(least, most, clopper_pearson, CONFIDENCE)

    def __str__(self) -> str:
        count = f"{self.least:,}" + f" to {self.most:,}" * (self.most > self.least)
        return f"{count} of {self.episodes:,} logged episode{'s' * (self.episodes > 1)}"


@dataclass(frozen=True, eq=False)
class Event:
    """That a run meets an LTL formula. With `steps`, it is F(condition), within so many."""

    path: Term
    predicates: Predicates
    steps: int | None = None

    def chance(self, mdp: Mdp, exact: bool | None) -> Enclosure:
        """The best of any policy. On an agent's chain, it is the agent's."""
        scope = scope_of(self.predicates, mdp.n_states)
        if self.steps is None:
            return chance(product(mdp, Automaton.of_path(self.path), scope), exact).value
        met = scope.where(self.path.operands[0])
        start = Values.indicator(met)
        found = chances_after(mdp, start, ~met & ~mdp.absorbing, self.steps, True, exact)
        return found.mean(mdp.initial).clamped(0, 1)

    def tally(self, episodes: Episodes) -> Tally:
        automaton, end = Automaton.of_path(self.path), self.steps and self.steps + 1
        steps = automaton.steps(scope_of(self.predicates, episodes.model.n_states))
        outcomes = [
            [automaton.accepts(steps, run[:end]) for run in episodes.endings(each)]
            for each in episodes.logged
        ]
        return Tally(sum(map(all, outcomes)), sum(map(any, outcomes)), len(outcomes))

    def prism(self, atoms: dict[str, str]) -> str:
        text = self.path.prism(atoms)
        return text if self.steps is None else f"F<={self.steps}{text.removeprefix('F')}"

    def check(self, what: str, value: Enclosure, policy: Policy | None) -> PropertyCheck:
        """For Storm: the agent's table and the property, not our chain or automaton."""
        labels = {name: f"p{place}" for place, name in enumerate(self.path.names)}
        return PropertyCheck(
            what=what,
            path=self.prism({name: f'"{label}"' for name, label in labels.items()}),
            labels={label: self.predicates[name].states for name, label in labels.items()},
            value=value,
            table=None if policy is None else policy.probabilities,
        )
