"""From a requirement that an agent fails to a proven repair."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cache
from itertools import tee

import numpy as np

from verixrl.checks.outcomes import Quantity, weighted_sum
from verixrl.core.enclosure import Enclosure
from verixrl.core.errors import UndecidedError
from verixrl.core.mdp import time_limit_of
from verixrl.core.policy import Policy
from verixrl.core.states import State
from verixrl.repairs.blame import overridden
from verixrl.repairs.guides import Guide, optimal_guide, trading_guides
from verixrl.repairs.objectives import Objective, finished
from verixrl.repairs.requirements import Bound
from verixrl.repairs.search import Changes, RepairSearch
from verixrl.solvers import graph

_CONCESSIONS = ((1, 0), (1, "1/4"), (1, "1/2"), ("9/10", "1/2"), ("1/2", "1/2"))
"""In the order tried: the share of its chance of the goal that the agent keeps, and the share of
the risk removed that may become running out of time."""
_PROOF_WORK = 3_000_000
"""Changes times transitions, up to which each change is proven to be needed."""
_SLACK = Fraction(1, 10**8)
"""An enclosure cannot prove that a chance is no less than itself, so it may be this share less."""


@dataclass(frozen=True)
class Change:
    number: int
    state: State
    before: str
    """The agent's action; of several, its likeliest other than `after`."""
    after: str
    overrides: Quantity
    """How often in an episode it replaces an action of the agent's."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Repair:
    holds: bool
    """Whether `policy` meets the requirement. If not, no policy does."""
    policy: Policy
    """The repaired agent."""
    changes: tuple[Change, ...] = ()
    before: Quantity
    after: Quantity
    """The property's quantity, at the worst start or, in an environment, the mean of all."""
    best: Quantity | None = None
    """If no policy meets the requirement, the best quantity of any."""
    goal: tuple[Enclosure, Enclosure] | None
    finishing: tuple[Enclosure, Enclosure] | None
    value: tuple[Enclosure, Enclosure]
    """Before and after: the chance of the goal, that of any end, and the discounted reward."""
    overrides: Quantity
    """How often the changes act in an episode, in all."""
    is_minimal: bool = True
    """Whether it is proven that no change can be dropped."""


def repair_of(agent: Policy, requirement: Bound) -> Repair:
    model, exact = agent.model, requirement.objective.exact
    goal, finishing = (
        Objective.reaching(model, target, time_limit_of(model), exact) if target.any() else None
        for target in (model.labelled("goal"), finished(model))
    )
    value = Objective.value_of(model, exact)
    if goal and goal.is_like(requirement.objective):
        goal = requirement.objective

    def both(objective: Objective, policy: Policy) -> tuple[Enclosure, Enclosure]:
        return objective.mean(agent), objective.mean(policy)

    def result(changes: Changes, *, best: Quantity | None = None, minimal: bool = True) -> Repair:
        policy = _repaired(agent, changes)
        listed = _changes(agent, policy, changes, exact)
        return Repair(
            holds=best is None,
            policy=policy,
            changes=listed,
            before=before,
            after=requirement.decided(policy)[1] if changes else before,
            best=best,
            goal=both(goal, policy) if goal else None,
            finishing=both(finishing, policy) if finishing else None,
            value=both(value, policy),
            overrides=weighted_sum((each.overrides, Fraction(1)) for each in listed),
            is_minimal=minimal,
        )

    holds, before = requirement.decided(agent)
    if holds:
        return result({})
    guides, best = _guides(requirement), None
    for sides in _concessions(requirement, before, goal, finishing, agent):
        bounds = [requirement, *sides]
        guides, these = tee(guides)  # Each is solved once, when it is first wanted.
        for guide in these:
            if (found := _proven(agent, bounds, guide)) is not None:
                return result(found[0], minimal=found[1])
            if best is None:
                possible, best = _best(requirement)
                if not possible:
                    return result({}, best=best)
    raise UndecidedError(_why_not(requirement, agent, guides, sides))


def _why_not(requirement: Bound, agent: Policy, guides: Iterable[Guide], sides: list[Bound]) -> str:
    objective = requirement.objective
    best = objective.text(_best(requirement)[1])
    message = (
        f"no repair was found, though the best policy gets {best}. It may need a "
        "memory or a clock, or be safe only by not finishing or by missing the goal."
    )
    live = np.flatnonzero(objective.live).tolist()
    for guide in reversed([each for each in guides if each.finishes and not objective.product]):
        policy = overridden(agent, {state: int(guide.choices[state]) for state in live})
        with suppress(UndecidedError):
            meets, reached = requirement.decided(policy)
            if not meets and all(each.decided(policy)[0] for each in sides):
                reach = objective.text(reached)
                return f"{message} One that tries to finish gets {reach}, so relax the bound."
    return f"{message} Relax the bound."


def _concessions(
    requirement: Bound,
    before: Quantity,
    goal: Objective | None,
    finishing: Objective | None,
    agent: Policy,
) -> Iterator[list[Bound]]:
    """Ever weaker bounds that keep a repair from buying safety by not finishing."""
    objective, removed = requirement.objective, Fraction(1, 10)  # A reward is no share of runs.
    if objective.kind == "probability" and isinstance(before, Enclosure):
        removed = abs(before.midpoint - requirement.threshold)
    is_task = objective.kind == "probability" and objective.maximize
    is_task = is_task and not objective.pays_for_waiting
    if not is_task or (objective.paying & ~objective.model.labelled("goal")).any():
        for kept, late in dict.fromkeys(
            (
                Fraction(kept if goal else 1),
                Fraction(late) * removed * bool(time_limit_of(agent.model)),
            )
            for kept, late in _CONCESSIONS
        ):
            yield [
                _at_each_start(side, agent, floor)
                if side is finishing and requirement.in_every_start
                else Bound(side, ">=", floor)
                for side, share, less in ((goal, kept, 0), (finishing, 1, late))
                if side and (floor := _floor(side.mean(agent)) * share - less) > 0
            ]
    if is_task or _only_goals_pay(objective):  # Standing still cannot meet it.
        yield []


def _only_goals_pay(objective: Objective) -> bool:
    """Whether it asks for more of a reward that is paid only on the way into a goal, or at one."""
    model = objective.model
    elsewhere = graph.staying(model, ~model.labelled("goal"))
    other = model.rewards.test(lambda reward: reward < 0) | (elsewhere & model.rewards.test(bool))
    return objective.kind != "probability" and objective.maximize and not other.any()


def _at_each_start(finishing: Objective, agent: Policy, floor: Fraction) -> Bound:
    """So that finishing more often from one start cannot make up for standing still at another."""
    answers = finishing.answers(agent)
    chances = {start: answers[start] for start in agent.model.initial}
    floors = {start: _floor(x) for start, x in chances.items() if isinstance(x, Enclosure)}
    return Bound(finishing, ">=", floor, in_every_start=True, of_starts=floors)


def _guides(requirement: Bound) -> Iterator[Guide]:
    objective = requirement.objective
    scale = 1 if objective.kind == "probability" else abs(requirement.threshold) or 1
    yield from trading_guides(objective, Fraction(scale))
    if objective.kind != "reward" or objective.steps is None:
        unlimited = replace(objective, steps=None, paying=objective.paying & ~objective.live)
        yield optimal_guide(unlimited, unlimited.answers(None))


def _best(requirement: Bound) -> tuple[bool, Quantity]:
    """Whether the best policy may meet it. A wide enclosure leaves that open."""
    try:
        return requirement.decided(None)
    except UndecidedError:
        return True, requirement.quantity(requirement.objective.answers(None))


def _floor(chance: Enclosure) -> Fraction:
    return chance.lower if chance.is_exact else chance.lower * (1 - _SLACK)


def _proven(agent: Policy, bounds: list[Bound], guide: Guide) -> tuple[Changes, bool] | None:
    """Changes that provably meet the bounds, and whether each is proven to be needed."""

    @cache
    def verdict(changes: frozenset[tuple[int, int]]) -> bool | None:
        policy = overridden(agent, dict(changes))
        try:
            return all(each.decided(policy)[0] for each in bounds)
        except UndecidedError:
            return None

    def holds(changes: Changes) -> bool | None:
        return verdict(frozenset(changes.items()))

    search = RepairSearch(agent, bounds)
    if (changes := search.smallest(guide)) is not None and not holds(changes):
        search.confirm = lambda each: bool(holds(each))  # It was too close for floats.
        changes = search.smallest(guide)
    if changes is None:
        return None
    while search.is_pruned and len(changes) * len(agent.model.successors) <= _PROOF_WORK:
        fewer = [{s: c for s, c in changes.items() if s != state} for state in changes]
        if (smaller := next(filter(holds, fewer), None)) is None:
            return changes, all(holds(each) is False for each in fewer)
        changes = smaller
    return changes, False


def _repaired(agent: Policy, changes: Changes) -> Policy:
    if not changes:
        return agent
    return replace(overridden(agent, changes), reading="The agent is a repaired policy.")


def _changes(
    agent: Policy, policy: Policy, changes: Changes, exact: bool | None
) -> tuple[Change, ...]:
    """The most used first."""
    if not changes:
        return ()
    model = agent.model
    nowhere = np.zeros(model.n_states, bool)
    episodes = Objective.reaching(model, nowhere, time_limit_of(model), exact)
    visits = replace(episodes, live=episodes.live | model.mask(np.array([*changes]))).visits(policy)
    found = []
    for state, choice in sorted(changes.items()):
        others = (each for each in range(*model.choice_start[state : state + 2]) if each != choice)
        before = max(others, key=agent.probabilities.__getitem__)
        overrides = weighted_sum([(visits[state], 1 - agent.probabilities[choice])])
        actions = model.action(before), model.action(choice)
        found.append(Change(state, model.state(state), *actions, overrides))
    return tuple(sorted(found, key=lambda change: -float(change.overrides)))
