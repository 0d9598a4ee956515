"""Options on a sampled model: refine it until they do in the simulator what they do in it."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import TypeVar

import numpy as np

from verixrl.core.arrays import Ints
from verixrl.core.intervals import ConfidenceInterval
from verixrl.core.mdp import Mdp
from verixrl.core.policy import Policy
from verixrl.corridors.options import Option
from verixrl.corridors.result import CorridorResult
from verixrl.simulators.fresh_runs import MARGIN, Prediction, caveat, until
from verixrl.worlds.flags import adjusted

_Found = TypeVar("_Found", bound=CorridorResult)

_TRIED_IN_SIMULATOR = 6
_MAX_ROUNDS = 8
"""Each runs every option twice as often as the final comparison does. Most models need one."""


def refined(
    search: Callable[[Mdp, Policy | None], _Found], model: Mdp, agent: Policy | None
) -> _Found:
    """What the search finds on the model, or on a refinement where the simulator calls for one.

    If no refinement is borne out, that whose first option did best in the simulator is kept.
    """
    found = search(model, agent)
    if model.estimate is None or model.estimate.remedy:
        return tried(found)
    from verixrl.simulators.refining import Refiner  # Slow to import.
    from verixrl.simulators.table_runs import NoStartError

    refiner = Refiner(model)
    runs = max(refiner.sampling.recording.fresh_runs, 1)
    best = -1.0, found
    with suppress(NoStartError):
        for rounds_left in reversed(range(_MAX_ROUNDS)):
            claims = _predictions(found)
            shares = [refiner.practise(found.model, each, runs, explore=False) for each in claims]
            if claims and all(map(_bears_out, shares, claims)):
                return tried(found)
            if shares and shares[0].mean > best[0]:
                best = shares[0].mean, found
            if not (claims and rounds_left):
                break
            for each in claims:
                refiner.practise(found.model, each, runs, explore=True)
            refiner.split()
            found = search(*_like(model, agent, *refiner.model()))
    return tried(best[1])


def tried(found: _Found) -> _Found:
    """With fresh runs of each option, which had no part in choosing it."""
    if (note := caveat(found.model, _predictions(found) if found.model.estimate else ())) is None:
        return found
    runs = zip(found.options, note.comparisons, strict=False)
    options = tuple(replace(option, simulator_success=each.success) for option, each in runs)
    return replace(found, caveat=note, options=options + found.options[len(options) :])


def _bears_out(runs: ConfidenceInterval, claim: Prediction) -> bool:
    claimed = float(claim.probability)
    return abs(claimed - runs.mean) <= MARGIN or runs.lower <= claimed <= runs.upper


def _predictions(found: CorridorResult) -> list[Prediction]:
    return list(map(_prediction, found.options[:_TRIED_IN_SIMULATOR]))


def _prediction(option: Option) -> Prediction:
    local = option.local
    interior, terminal = map(option.model.mask, (local.corridor.interior, local.corridor.terminal))
    name = f"option {option.name} succeeds"
    return Prediction(name, option.success, local.solution.choices, until(interior, terminal))


def _like(base: Mdp, agent: Policy | None, model: Mdp, origins: Ints) -> tuple[Mdp, Policy | None]:
    """The refinement under the model flags of its base, and the agent's table on it."""
    labels, is_new = dict(model.labels), origins == base.n_states - 1
    if "goal" in base.labels:
        labels["goal"] = np.where(is_new, model.labelled("goal"), base.labels["goal"][origins])
    model = replace(model, initial=base.initial, coordinates=base.coordinates, labels=labels)
    model = adjusted(model, {"gamma": base.gamma})
    if agent is None:
        return model, None
    choices = origins[model.choice_states] * len(model.actions) + model.choice_actions
    return model, Policy(model, agent.probabilities.take(choices), reading=agent.reading)
