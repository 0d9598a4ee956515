"""Whether a live environment behaves as the model that was traced from another."""

from collections import Counter
from collections.abc import Hashable, Iterable, Mapping
from fractions import Fraction

import numpy as np

from verixrl.core.arrays import Ints, Mask
from verixrl.core.mdp import Mdp
from verixrl.core.policy import Policy
from verixrl.simulators.live import Env
from verixrl.simulators.traced_models import ADDED_VARIABLES
from verixrl.simulators.tracing import environment_model

_Weighted = Iterable[tuple[int, Fraction]]


def first_difference(env: Env, policy: Policy, *, rewards: bool) -> str | None:
    """In words, where the environment's own model departs from the policy's, on the policy's runs.

    The two are walked side by side, since wrappers that change nothing can still renumber states.
    """
    model, ours = policy.model, policy.model.interface
    assert ours is not None
    if env.action_space != ours.spaces.action:
        return f"its actions are {env.action_space}, not {ours.spaces.action}"
    kept = ("reset_seed", "variables", "max_states")
    other = environment_model(env, {name: ours.flags.get(name) for name in kept}, None)
    assert other.interface is not None
    if not ours.limit_was_given and other.interface.time_limit != ours.time_limit:
        return f"its time limit is {other.interface.time_limit}, not {ours.time_limit}"
    own_looks, other_looks = _looks(model, other), _looks(other, model)
    waiting: list[tuple[int, int]] = []
    met: set[tuple[int, int]] = set()

    def agree(own: _Weighted, others: _Weighted) -> bool:
        """Whether both give each look the same chance. States that look alike are paired."""
        balance: dict[Hashable, Fraction] = {}
        alike: dict[Hashable, list[int]] = {}
        for state, chance in others:
            look = other_looks[state]
            balance[look] = balance.get(look, Fraction(0)) + chance
            alike.setdefault(look, []).append(state)
        places = Counter[Hashable]()
        for state, chance in own:
            if (look := own_looks[state]) not in balance:
                return False
            balance[look] -= chance
            places[look] += 1
            if (pair := (state, alike[look][(places[look] - 1) % len(alike[look])])) not in met:
                met.add(pair)
                waiting.append(pair)
        return not any(balance.values())

    starts = other.initial
    if ours.flags.get("start") is not None:  # The user chose these, whatever `reset` gives.
        numbers = {look: state for state, look in enumerate(other_looks)}
        starts = {numbers.get(own_looks[state], 0): p for state, p in model.initial.items()}
    if not agree(model.initial.items(), starts.items()):
        return "its episodes start with other observations, or in other states"
    taken = policy.probabilities.test(bool)
    while waiting:
        state, twin = waiting.pop()
        twins = {other.choice_actions[each]: each for each in _choices(other, twin)}
        for choice in _choices(model, state) if ours.shown[state] >= 0 else ():
            same = twins.get(model.choice_actions[choice])
            if taken[choice] and (
                same is None
                or not agree(_outcomes(model, choice), _outcomes(other, same))
                or (rewards and model.rewards[choice] != other.rewards[same])
            ):
                return f"{model.action(choice)} at {model.describe(state)} has other outcomes"
    return None


def observation_key(observation: object) -> Hashable:
    if isinstance(observation, Mapping):
        return frozenset((name, observation_key(part)) for name, part in observation.items())
    if isinstance(observation, tuple | list):
        return tuple(map(observation_key, observation))
    if isinstance(observation, str):
        return observation
    return np.asarray(observation, float).tobytes()


def _looks(model: Mdp, beside: Mdp) -> list[Hashable]:
    """Each state's observation, with the variables and labels that both models have."""
    assert model.interface is not None and beside.interface is not None
    names = [variable.name for variable in model.variables]
    shared = {variable.name for variable in beside.variables} & {*names} - {*ADDED_VARIABLES}
    chosen = {name for each in (model.interface, beside.interface) for name in _chosen(each.flags)}
    columns: list[Ints | Mask] = [model.valuations[:, names.index(name)] for name in sorted(shared)]
    columns += [
        model.labels[x] for x in sorted(model.labels.keys() & beside.labels.keys() - chosen)
    ]
    seen = [*map(observation_key, model.interface.observations), None]
    rows = np.column_stack([model.interface.shown, *columns]).tolist()
    return [(seen[shown], *rest) for shown, *rest in rows]


def _chosen(flags: Mapping[str, object]) -> list[str]:
    """The labels that the user put in place of the environment's."""
    return [name for name in ("start", "goal") if flags.get(name) is not None]


def _choices(model: Mdp, state: int) -> range:
    return range(*model.choice_start[state : state + 2])


def _outcomes(model: Mdp, choice: int) -> _Weighted:
    transitions = range(*model.transition_start[choice : choice + 2])
    return [(int(model.successors[each]), model.probabilities[each]) for each in transitions]
