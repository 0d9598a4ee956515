"""A small model with a corridor, and the paper's quantities on it as exact fractions."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import cached_property

from verixrl.core.arrays import Ints
from verixrl.core.mdp import Mdp
from verixrl.core.policy import Policy
from verixrl.solvers import Solution
from verixrl.theorems.questions import Question
from verixrl.theorems.tables import Choice, choice_of, mdp_of


@dataclass(frozen=True, eq=False, kw_only=True)
class Case:
    """Quantities are those of the start. They follow the paper's definitions to the letter, so
    leaving the corridor pays 0 even where rewards are negative."""

    mdp: Mdp
    interior: tuple[int, ...]
    terminal: tuple[int, ...]
    rows: tuple[str, ...] = ()
    """The map, if the model is a gridworld."""
    route: str = ""
    cell_size: int = 0
    inside: Policy | None = None
    """An arbitrary policy for the interior."""
    afterwards: Policy | None = None
    """An arbitrary policy for after the interior is left."""
    overestimate: Fraction = Fraction(0)
    """How much more than its true value a terminal state pays. The theorems assume 0."""
    extra_steps: int = 0
    """How far tau exceeds the shortest path. The theorems assume 0."""
    answers: list[tuple[Question, Solution]] = field(default_factory=list, repr=False)
    """Everything that has been solved, for Storm to confirm."""

    @property
    def start(self) -> int:
        return min(self.mdp.initial)

    @property
    def gamma(self) -> Fraction:
        return self.mdp.gamma

    @property
    def optimal_value(self) -> Fraction:
        """V*."""
        return self.optimum.values[self.start].lower

    @property
    def local_value(self) -> Fraction:
        """V_L* (Definition 12)."""
        return self._at_start(self.local)

    @cached_property
    def value(self) -> Fraction:
        """The alternative policy's value (Definition 13), on the augmented model."""
        choices = self.optimum.choices.copy()
        choices[list(self.interior)] = self.local.choices
        inside, best = (Policy.taking(self.mdp, each) for each in (choices, self.optimum.choices))
        return self.values(self.augmented(inside, best))[self.start]

    @cached_property
    def success(self) -> Fraction:
        """The chance that the local policy reaches the terminal set without leaving."""
        return self.success_of(self.local.choices)

    @cached_property
    def best_success(self) -> Fraction:
        """The same chance, for the policy that makes it largest."""
        return self.success_of(None)

    @cached_property
    def tau(self) -> int | None:
        """The fewest steps inside to the terminal set; None if there is no way."""
        reached = {self.start}
        for steps in range(1, len(self.interior) + 1):
            reached = self.successors(reached.intersection(self.interior))
            if reached.intersection(self.terminal):
                return steps + self.extra_steps
        return None

    @cached_property
    def payoffs(self) -> dict[int, Fraction]:
        """What each terminal state pays in the local problem."""
        return {s: self.optimum.values[s].lower + self.overestimate for s in self.terminal}

    @property
    def best_payoff(self) -> Fraction:
        """M, the most that a terminal state pays."""
        return max(self.payoffs.values(), default=Fraction(0))

    @property
    def lingering_value(self) -> Fraction:
        """c = max r_in / (1 - gamma)."""
        return max(reward for reward, _ in self._choices(self.interior)) / (1 - self.gamma)

    @cached_property
    def optimum(self) -> Solution:
        return self.answer(Question(self.mdp, tuple(range(self.mdp.n_states))))

    @cached_property
    def local(self) -> Solution:
        return self.answer(Question(self.mdp, self.interior, self.payoffs))

    def answer(self, question: Question) -> Solution:
        self.answers.append((question, question.solved(exact=True)))
        return self.answers[-1][1]

    def values(self, mdp: Mdp) -> list[Fraction]:
        """The best discounted value of each state of any model, such as a policy's `chain()`."""
        found = self.answer(Question(mdp, tuple(range(mdp.n_states)))).values
        return [found[state].lower for state in range(mdp.n_states)]

    def augmented(
        self, inside: Policy, afterwards: Policy, worth: Mapping[int, Fraction] | None = None
    ) -> Mdp:
        """The chain on states with a flag: s is (s, 0), and n + s is (s, 1).

        Given `worth`, each (s, 1) absorbs instead, and is paid so as to be worth that, or 0.
        """
        n, first, second = self.mdp.n_states, inside.chain(), afterwards.chain()

        def step(chain: Mdp, state: int, flagged: bool) -> Choice:
            reward, outcomes = choice_of(chain, state)
            return reward, {
                to + n * (flagged or to not in self.interior): p for to, p in outcomes.items()
            }

        rows = [step(first, state, False) for state in range(n)]
        rows += [
            step(second, state, True)
            if worth is None
            else ((1 - self.gamma) * worth.get(state, 0), {n + state: Fraction(1)})
            for state in range(n)
        ]
        return mdp_of([[row] for row in rows], self.gamma)

    def with_corridor(self, interior: Iterable[int], terminal: Iterable[int]) -> "Case":
        return replace(self, interior=tuple(sorted(interior)), terminal=tuple(sorted(terminal)))

    def successors(self, states: Iterable[int]) -> set[int]:
        return {to for _, outcomes in self._choices(states) for to in outcomes}

    def _choices(self, states: Iterable[int]) -> list[Choice]:
        starts = self.mdp.choice_start
        return [choice_of(self.mdp, c) for s in states for c in range(*starts[s : s + 2])]

    def success_of(self, policy: Ints | None) -> Fraction:
        wanted = dict.fromkeys(self.terminal, Fraction(1))
        question = Question(self.mdp, self.interior, wanted, policy, discounted=False)
        return self._at_start(self.answer(question))

    def _at_start(self, solution: Solution) -> Fraction:
        return solution.mean(self.mdp.initial).lower
