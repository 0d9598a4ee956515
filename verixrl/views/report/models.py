"""How a model or a policy shows itself in a notebook."""

import numpy as np

from verixrl.core.mdp import Mdp
from verixrl.core.policy import Policy
from verixrl.views.report.page import Page
from verixrl.views.report.state_table import MAX_ROWS, StateTable
from verixrl.views.scenes.actions import mixtures
from verixrl.views.scenes.models import model_scene


def model_page(mdp: Mdp, policy: Policy | None = None) -> Page:
    states = np.arange(min(mdp.n_states, MAX_ROWS))
    columns = {
        "labels": [", ".join(name for name, mask in mdp.labels.items() if mask[s]) for s in states],
        "actions": mixtures(policy, states)
        if policy
        else [_actions(mdp, s) for s in states.tolist()],
    }
    return Page(
        package=__package__,
        template="model.html",
        name=mdp.name,
        model=mdp,
        scene=model_scene(mdp, policy) if mdp.coordinates else None,
        content={
            "command": "model" if policy is None else "policy",
            "table": StateTable(mdp, states, columns, mdp.n_states),
        },
    )


def _actions(mdp: Mdp, state: int) -> str:
    return ", ".join(map(mdp.action, range(*mdp.choice_start[state : state + 2])))
