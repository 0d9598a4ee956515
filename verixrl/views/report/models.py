"""How a model or a policy shows itself in a notebook."""

import numpy as np

from verixrl.core.mdp import Mdp
from verixrl.core.policy import Policy
from verixrl.views.report.page import Page
from verixrl.views.report.state_table import MAX_ROWS, StateTable
from verixrl.views.scenes.models import model_scene


def model_page(mdp: Mdp, policy: Policy | None = None) -> Page:
    states = np.arange(min(mdp.n_states, MAX_ROWS))
    columns = {
        "labels": [", ".join(name for name, mask in mdp.labels.items() if mask[s]) for s in states],
        "actions": [_actions(mdp, policy, state) for state in states.tolist()],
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


def _actions(mdp: Mdp, policy: Policy | None, state: int) -> str:
    choices = range(mdp.choice_start[state], mdp.choice_start[state + 1])
    if policy is None:
        return ", ".join(map(mdp.action, choices))
    chances = {mdp.action(choice): policy.probabilities[choice] for choice in choices}
    return ", ".join(
        name if chance == 1 else f"{name} {float(chance):.3g}"
        for name, chance in chances.items()
        if chance
    )
