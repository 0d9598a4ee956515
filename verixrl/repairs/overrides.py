"""What a wrapper must read to tell the changed states from the others that the agent can meet."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from verixrl.core.mdp import Mdp
from verixrl.repairs.repairing import Repair
from verixrl.simulators.traced_models import ADDED_VARIABLES
from verixrl.solvers import graph

_Key = TypeVar("_Key", bound=Hashable)


@dataclass(frozen=True, eq=False)
class Overrides:
    model: Mdp
    by_observation: dict[int, int] | None
    """The action for each observation's place in the interface, if observations are enough."""
    variables: dict[str, int]
    """The environment's own, each with its value where a step leaves it out."""
    by_variables: dict[tuple[int, ...], int] | None

    @classmethod
    def of(cls, repair: Repair) -> "Overrides":
        model = repair.policy.model
        assert model.interface is not None
        shown = model.interface.shown
        met = np.flatnonzero(graph.reachable(repair.policy.chain()) & (shown >= 0))
        changed = {each.number: model.actions.index(each.after) for each in repair.changes}
        wanted = [changed.get(state) for state in met.tolist()]
        # An override does no harm where the agent takes that action anyway.
        sure = repair.policy.probabilities.test(lambda chance: chance == 1)
        always = np.full(model.n_states, -1)
        always[model.choice_states[sure]] = model.choice_actions[sure]

        def table(keys: Sequence[_Key]) -> dict[_Key, int] | None:
            found = {key: each for key, each in zip(keys, wanted, strict=True) if each is not None}
            pairs = zip(keys, always[met].tolist(), strict=True)
            return found if all(found.get(key, own) == own for key, own in pairs) else None

        own = [at for at, each in enumerate(model.variables) if each.name not in ADDED_VARIABLES]
        return cls(
            model,
            table(shown[met].tolist()),
            {model.variables[at].name: 0 if model.variables[at].boolean else -1 for at in own},
            table(list(map(tuple, model.valuations[met][:, own].tolist()))),
        )
