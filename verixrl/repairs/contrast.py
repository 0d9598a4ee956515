"""One action against another in one state: each is taken once, and then the agent goes on."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from verixrl.checks.outcomes import PathStep, Quantity, weighted_sum
from verixrl.core.arrays import Floats, Ints
from verixrl.core.errors import InputError
from verixrl.core.intervals import as_estimates
from verixrl.core.mdp import Mdp, time_limit_of
from verixrl.core.policy import Policy, deciding
from verixrl.core.states import State
from verixrl.repairs.blame import is_covered
from verixrl.repairs.objectives import Objective
from verixrl.worlds.flags import Place, states_at

_RUNS = 400
"""A typical run is the one of median length among those of these that end in the commonest way."""
_MAX_STEPS, _STEPS_IN_ALL = 2_000, 40_000
_MAX_LABELS = 12


@dataclass(frozen=True)
class Continuation:
    action: str
    value: Quantity
    quantity: Quantity | None
    """The property's, if there is one."""
    labels: Mapping[str, Quantity]
    """The chance of meeting each label after the step."""
    run: tuple[PathStep, ...]
    """A sample."""
    run_ends: bool
    """Whether it comes to a goal or an end. Otherwise it is cut off."""


@dataclass(frozen=True)
class Contrast:
    number: int
    state: State
    own: Continuation
    """The agent's action; of several, its likeliest."""
    instead: Continuation


def contrast(
    agent: Policy, objective: Objective, has_property: bool, place: Place, instead: str | None
) -> Contrast:
    model = agent.model
    state = _one_state(model, place)
    names = {model.action(each): each for each in range(*model.choice_start[state : state + 2])}
    own = max(names.values(), key=agent.probabilities.__getitem__)
    others = [each for each in names.values() if each != own]
    if instead is None:
        worths = _after(objective, None, state, others)
        sign = 1 if objective.more_is_better else -1
        other = others[int(np.argmax([sign * float(each) for each in worths]))]
    elif (other := names.get(str(instead), own)) == own:
        raise InputError(
            f"at {model.describe(state)} the agent takes {model.action(own)}. "
            f"Choose `instead` from {', '.join(map(model.action, others))}."
        )
    pair = [own, other]
    for choice in pair:
        ahead = model.successors[slice(*model.transition_start[choice : choice + 2])].tolist()
        if not is_covered(agent, {state, *ahead}):
            raise InputError(
                f"the agent has no action for some states after {model.action(choice)} at "
                f"{model.describe(state)}. Give one for every state."
            )
    values = _after(Objective.value_of(model, objective.exact), agent, state, pair)
    quantities = _after(objective, agent, state, pair) if has_property else [None, None]
    steps = time_limit_of(model)
    labels = {
        name: _after(
            Objective.reaching(model, mask, steps, objective.exact), agent, state, pair, True
        )
        for name, mask in list(model.labels.items())[:_MAX_LABELS]
        if name != "start" and mask.any()
    }

    def marked(chance: Quantity) -> Quantity:
        return as_estimates(chance) if model.estimate else chance

    first, second = (
        Continuation(
            model.action(choice),
            values[side],
            quantities[side],
            {name: marked(chances[side]) for name, chances in labels.items()},
            *_typical_run(agent, choice),
        )
        for side, choice in enumerate(pair)
    )
    return Contrast(state, model.state(state), first, second)


def _one_state(model: Mdp, place: Place) -> int:
    states = np.flatnonzero(states_at(model, place, "`state`"))
    open_states = states[deciding(model)[states]].tolist()
    if not open_states:
        raise InputError(f"at {model.describe(states[0])} the agent has nothing to decide.")
    if len(open_states) > 1:
        raise InputError(
            f"`state` matches {len(open_states):,} states, such as "
            f"{model.describe(open_states[0])} and {model.describe(open_states[1])}. Name one."
        )
    return int(open_states[0])


def _after(
    objective: Objective, policy: Policy | None, state: int, choices: list[int], later: bool = False
) -> list[Quantity]:
    """The quantity of an episode that begins with each choice. `later` ignores its first state."""
    model, entry = objective.model, objective.product[0][state] if objective.product else state
    if not later and (not objective.live[entry] or objective.steps == 0):
        return [objective.quantity(objective.answers(policy), entry)] * len(choices)
    shorter = replace(objective, steps=objective.steps and objective.steps - 1)
    answers = shorter.answers(policy)
    own = np.arange(*model.choice_start[entry : entry + 2])
    found = []
    for choice in own[np.searchsorted(objective.choices[own], choices)].tolist():
        ahead = weighted_sum(
            (answers[int(model.successors[each])], model.probabilities[each])
            for each in range(*model.transition_start[choice : choice + 2])
        )
        if not isinstance(ahead, float):
            ahead = ahead * objective.discount + model.rewards[choice]
        found.append(-ahead + 1 if objective.complemented else ahead)
    return found


def _typical_run(agent: Policy, first: int) -> tuple[tuple[PathStep, ...], bool]:
    model, rng = agent.model, np.random.default_rng(0)
    shares, chances = agent.probabilities.floats(), model.probabilities.floats()
    ends = model.absorbing | model.labelled("goal")

    def drawn(starts: Ints, weights: Floats, group: int) -> int:
        totals = weights[starts[group] : starts[group + 1]].cumsum()
        return int(starts[group] + totals.searchsorted(rng.random() * totals[-1], "right"))

    def labels(state: int) -> tuple[str, ...]:
        return tuple(name for name, mask in model.labels.items() if mask[state])

    def run() -> tuple[list[int], int]:
        choices = [first]
        while True:
            state = int(model.successors[drawn(model.transition_start, chances, choices[-1])])
            if ends[state] or len(choices) >= min(time_limit_of(model) or _MAX_STEPS, _MAX_STEPS):
                return choices, state
            choices.append(drawn(model.choice_start, shares, state))

    runs = [run()]
    while len(runs) < _RUNS and sum(len(choices) for choices, _ in runs) < _STEPS_IN_ALL:
        runs.append(run())
    runs.sort(key=lambda each: len(each[0]))
    endings = [labels(last) if ends[last] else None for _, last in runs]
    ((commonest, _),) = Counter(endings).most_common(1)
    alike = [each for each, ending in zip(runs, endings, strict=True) if ending == commonest]
    choices, last = alike[len(alike) // 2]
    states = [*model.choice_states[choices].tolist(), last]
    steps = tuple(
        PathStep(number, model.state(number), labels(number), action)
        for number, action in zip(states, [*map(model.action, choices), None], strict=True)
    )
    return steps, commonest is not None
