"""The gap between an agent and a reference, split over the agent's decisions."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from fractions import Fraction

import numpy as np

from verixrl.checks.answers import Answers
from verixrl.checks.outcomes import Quantity
from verixrl.core.arrays import Floats, Ints, Mask, first_largest, group_starts
from verixrl.core.enclosure import Enclosure, Verdict
from verixrl.core.errors import BugError
from verixrl.core.mdp import time_limit_of
from verixrl.core.policy import Policy, deciding
from verixrl.core.rationals import Rationals
from verixrl.core.states import State
from verixrl.repairs.objectives import Objective, finished
from verixrl.repairs.properties import UnsplittableError
from verixrl.solvers import EXACT_LIMIT, Values, graph
from verixrl.solvers.enclosures import RELATIVE_WIDTH
from verixrl.solvers.regrets import Regrets, sums
from verixrl.solvers.structure import end_components, head_for

SHOWN = 5
"""The decisions that the terminal shows. Each is also evaluated on its own, on a small model."""
_SMALL = 20_000
_TIE = 1e-10
"""Choices whose estimates differ by less than this share count as equally good."""
_SHOWN_LOOPS = 3


class InfiniteGapError(UnsplittableError):
    def __init__(self) -> None:
        super().__init__(
            "the expected reward is infinite, because a run may never end. Ask first about the "
            """chance that it does, as in 'Pmax=? [F "goal"]', or bound the steps with C<=k."""
        )


@dataclass(frozen=True)
class Decision:
    number: int
    state: State
    action: str
    """The agent's; of several, the one that costs most."""
    better: str | None
    """None if no other action is better at every step: the best one depends on the time left."""
    cost: Enclosure
    """What the decision loses in all its visits, if the reference takes over after each."""
    alone: Quantity | None = None
    """The agent's quantity if it takes the better action here, and nothing else changes."""
    stalls: bool = False
    """For the costliest: whether with that change fewer episodes finish, and fewer at a goal."""


@dataclass(frozen=True)
class Loop:
    """States that the agent, once among them, never leaves."""

    numbers: tuple[int, ...]
    steps: tuple[tuple[State, str], ...]
    """Each state with the agent's likeliest action, in the order of a likely round."""
    probability: Enclosure
    """That an episode enters it."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Blame:
    objective: Objective = field(compare=False)
    quantity: Enclosure
    """The agent's."""
    best: Enclosure
    """The reference's."""
    gap: Enclosure
    decisions: tuple[Decision, ...]
    """Costliest first. Their costs and `rest` add up to the gap."""
    rest: Enclosure
    """What the unlisted decisions cost together: 0, if the figures are exact."""
    loops: tuple[Loop, ...]
    costs: Floats
    """An estimate for each state, for pictures."""
    taken: Ints
    better: Ints
    """For each state: the agent's choice, and the one to take instead."""


def blame(objective: Objective, agent: Policy, other: Policy | None = None) -> Blame:
    """Against another agent or, with none, the best policy."""
    own = objective.answers(agent)
    least = own.values.take(objective.model.is_initial).ends()[0].min()
    reference = objective.answers(other, 0 if other else least * RELATIVE_WIDTH**2)
    quantity, best = objective.quantity(own), objective.quantity(reference)
    chain = objective.chain(agent)
    met = graph.reachable(chain, objective.live)
    if isinstance(quantity, float) or isinstance(best, float) or _infinite(reference)[met].any():
        raise InfiniteGapError
    gap = best - quantity if objective.more_is_better else quantity - best
    found = objective.regrets(agent, other, reference.values)
    losses = losses_of(objective, found, reference)
    better = preferred(objective, losses, reference)
    shares = agent.probabilities.floats()[objective.choices]
    if other is not None:  # Only what the two do differently can make a difference.
        extra = other.probabilities.floats()[objective.choices] - shares
        better, shares = first_largest(extra, objective.model.choice_start), np.maximum(-extra, 0)
    inside, components = end_components(chain, objective.live & met)
    components[~inside] = -1
    components[~_in_loops(objective, components)] = -1
    owner = np.array(objective.states)
    if objective.steps is None and objective.discount == 1:
        for loop in _members(components):
            owner[loop] = owner[_way_out(objective, agent, loop, losses, better, own)]
    order = np.argsort(owner, kind="stable")
    starts = group_starts(owner[order])
    costs, numbers = sums(found.costs.take(order), starts), owner[order[starts[:-1]]]
    model = agent.model
    estimates = np.zeros(model.n_states)
    estimates[numbers] = costs.estimates()
    # With a formula's memory, a state is shown as it is where it costs most.
    foremost = np.lexsort((-found.visits.estimates(), -found.costs.estimates(), objective.states))
    foremost = foremost[group_starts(objective.states[foremost])[:-1]]
    harm = np.where(shares > 0, shares * (np.minimum(losses, 1e300) + 1e-300), -np.inf)
    if other is not None:  # Where they agree, the agent's own action.
        harm = np.where(
            np.isneginf(harm) & (agent.probabilities.floats()[objective.choices] > 0), -1e308, harm
        )
    worst = first_largest(harm, objective.model.choice_start)
    taken, instead = (objective.choices[each[foremost]] for each in (worst, better))
    listed = np.flatnonzero((costs.lower > 0) | (costs.upper < 0))
    keys = costs.estimates() if costs.numerators is None else costs.numerators
    listed = listed[np.argsort(-keys[listed], kind="stable")]
    if not costs.is_exact:
        listed = listed[np.sort(np.argsort(-np.abs(keys[listed]))[:EXACT_LIMIT])]

    def alternative(state: int) -> str | None:
        return None if instead[state] == taken[state] else model.action(instead[state])

    decisions = [
        Decision(number, state, model.action(taken[number]), alternative(number), cost)
        for number, state, cost in zip(
            numbers[listed].tolist(),
            model.states(numbers[listed]),
            map(costs.__getitem__, listed.tolist()),
            strict=True,
        )
    ]
    for place, each in enumerate(decisions[: SHOWN if model.n_states <= _SMALL else 1]):
        mended = overridden(agent, {each.number: int(instead[each.number])})
        if each.better and is_covered(mended, model.initial):
            alone = objective.quantity(objective.answers(mended))
            stalls = (
                not place and not objective.maximize and _stalls(agent, mended, objective.exact)
            )
            decisions[place] = replace(each, alone=alone, stalls=stalls)
    total, rest = _total(costs), _total(costs.take(np.setdiff1d(np.arange(len(costs)), listed)))
    if Verdict.FAILS in (total.at_most(gap), gap.at_most(total)):
        raise BugError(f"the decisions cost {total} in all, and the gap is {gap}.")
    return Blame(
        objective=objective,
        quantity=quantity,
        best=best,
        gap=gap if other else gap.clamped(0, max(gap.upper, Fraction(0))),
        decisions=tuple(decisions),
        rest=rest,
        loops=_loops(objective, agent, components, found.visits.estimates()),
        costs=estimates,
        taken=taken,
        better=instead,
    )


def difference(objective: Objective, first: Policy, second: Policy) -> tuple[int, Blame | None]:
    """Which agent is ahead, from 0, and the other's decisions against it.

    There are none if it does not say what it would do wherever the other comes.
    """
    means = [float(objective.quantity(objective.answers(each))) for each in (first, second)]
    leader = int((means[1] >= means[0]) == objective.more_is_better)
    behind, ahead = (first, second) if leader else (second, first)
    met = np.flatnonzero(graph.reachable(behind.chain()))
    return leader, blame(objective, behind, ahead) if is_covered(ahead, met.tolist()) else None


def overridden(agent: Policy, changes: dict[int, int]) -> Policy:
    """The agent, but with the given choice in each of some states."""
    model, own = agent.model, agent.probabilities
    index, changed = own.index.copy(), model.mask(np.array(list(changes), np.int64))
    index[changed[model.choice_states]] = len(own.table)
    index[list(changes.values())] = len(own.table) + 1
    chances = Rationals((*own.table, Fraction(0), Fraction(1)), index)
    return replace(agent, probabilities=chances, q_values=None)


def is_covered(policy: Policy, starts: Collection[int]) -> bool:
    """Whether the agent's source says what to do wherever the policy can come from these states."""
    if policy.covered is None:
        return True
    chain = replace(policy.chain(), initial=dict.fromkeys(starts, Fraction(1, len(starts))))
    return not (graph.reachable(chain) & deciding(policy.model) & ~policy.covered).any()


def losses_of(objective: Objective, found: Regrets, reference: Answers) -> Floats:
    """A choice that risks an infinite cost loses infinitely much."""
    return np.where(graph.staying(objective.model, ~_infinite(reference)), found.losses, np.inf)


def preferred(objective: Objective, losses: Floats, reference: Answers) -> Ints:
    """A best choice for each state. Of those that tie, one that makes progress."""
    model = objective.model
    choices = first_largest(-losses, model.choice_start)
    if reference.choices is not None:
        if objective.maximize or objective.kind != "probability":
            return reference.choices
        choices = reference.choices.copy()
    margin = _TIE * np.abs(reference.values.estimates())
    tied = losses <= (losses[choices] + margin)[model.choice_states]
    ends = objective.paying if objective.maximize else ~objective.live & ~objective.paying
    goal = model.labelled("goal") & (ends | objective.live)
    head_for(model, objective.live, goal if goal.any() else ends, tied, choices)
    return choices


def _stalls(agent: Policy, mended: Policy, exact: bool | None) -> bool:
    model = agent.model
    for target in (finished(model), model.labelled("goal")):
        ending = Objective.reaching(model, target, time_limit_of(model), exact)
        if target.any() and ending.mean(agent).at_most(ending.mean(mended)) is not Verdict.FAILS:
            return False
    return bool(finished(model).any())


def _infinite(answers: Answers) -> Mask:
    none = np.zeros(len(answers.values), bool)
    return none if answers.infinite is None else answers.infinite != 0


def _total(values: Values) -> Enclosure:
    return sums(values, np.array([0, len(values)]))[0] if len(values) else Enclosure.of(0)


def _in_loops(objective: Objective, components: Ints) -> Mask:
    """Under a discount or a step limit, a loop is only a fault if the episode could end instead."""
    if objective.steps is None and objective.discount == 1:
        return components >= 0
    over = finished(objective.model)
    return (components >= 0) & ~np.isin(components, components[over]) & over.any()


def _members(components: Ints) -> list[Ints]:
    inside = np.flatnonzero(components >= 0)
    inside = inside[np.argsort(components[inside], kind="stable")]
    return np.split(inside, group_starts(components[inside])[1:-1]) if len(inside) else []


def _way_out(
    objective: Objective, agent: Policy, loop: Ints, losses: Floats, better: Ints, own: Answers
) -> int:
    """The state that a loop's cost goes to: where a best choice leaves it for the best prospects.

    No single decision in a closed loop loses anything, since the best policy could still leave.
    """
    model, values = objective.model, objective.sign * own.values.estimates()
    prospects = []
    for state in loop.tolist():
        choice = better[state]
        entries = np.arange(*model.transition_start[choice : choice + 2])
        ahead = model.successors[entries]
        worth = model.probabilities.take(entries).floats() @ values[ahead]
        differs = agent.probabilities[objective.choices[choice]] < 1
        prospects.append((differs, not np.isin(ahead, loop).all(), worth, -losses[choice], state))
    return int(max(prospects)[-1])


def _loops(
    objective: Objective, agent: Policy, components: Ints, visits: Floats
) -> tuple[Loop, ...]:
    chain, model = objective.chain(agent), agent.model
    likeliest = first_largest(agent.probabilities.ranks(), model.choice_start)
    ahead = chain.successors[first_largest(chain.probabilities.ranks(), chain.transition_start)]
    loops, limit = [], time_limit_of(model)
    for loop in sorted(_members(components), key=lambda each: -visits[each].sum())[:_SHOWN_LOOPS]:
        state, walk = int(loop[visits[loop].argmax()]), dict[int, None]()
        while state not in walk:
            walk[state], state = None, int(ahead[state])
        numbers = list(dict.fromkeys(objective.states[[*walk, *loop]].tolist()))
        entering = Objective.reaching(chain, chain.mask(loop), limit, objective.exact)
        entering = replace(entering, live=entering.live & objective.live)
        steps = zip(
            model.states(np.array(numbers)), map(model.action, likeliest[numbers]), strict=True
        )
        loops.append(Loop(tuple(numbers), tuple(steps), entering.mean(None)))
    loops = [each for each in loops if each.probability.upper > 0]
    return tuple(sorted(loops, key=lambda loop: -loop.probability.midpoint))
