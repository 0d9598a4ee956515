"""A PRISM or JANI file's model, paying one of its rewards."""

import operator
from dataclasses import replace
from functools import partial
from pathlib import Path

from verixrl.core.errors import InputError
from verixrl.core.mdp import Mdp
from verixrl.core.origins import FileOrigin
from verixrl.core.progress import stage
from verixrl.formats.files import read_text
from verixrl.prism.building import build
from verixrl.prism.needs import Needs
from verixrl.prism.program import Constants, assignments
from verixrl.prism.writing.program import COSTS, GAINS
from verixrl.storm.isolation import has_time_limit, isolated


def prism_model(path: Path, constants: Constants, reward: str | None, needs: Needs) -> Mdp:
    """The reward is the first, unless one is named."""
    work = partial(build, path, constants, needs)
    with stage(f"Reading {path.name}"):
        mdp = isolated(work) if has_time_limit() else work()
    names = [each.name for each in mdp.reward_structures]
    paid = [each.of_choices for each in mdp.reward_structures]
    if reward is None and names == [GAINS, COSTS]:  # As `export` splits a reward.
        return replace(mdp, rewards=paid[0].combined(paid[1], operator.sub))
    if reward is not None and reward not in names:
        known = ", ".join(f'"{name}"' for name in names)
        remedy = f"Choose from {known}." if names else "Add a reward structure."
        raise InputError.at(path, None, f"it has no reward {reward!r}. {remedy}")
    return replace(mdp, rewards=paid[0 if reward is None else names.index(reward)]) if paid else mdp


def file_origin(path: Path, constants: Constants, reward: str | None) -> FileOrigin:
    return FileOrigin(
        read_text(path), path.suffix.lower() == ".jani", assignments(constants), reward
    )
