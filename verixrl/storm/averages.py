"""Long-run average rewards, from Storm's exact engine."""

from dataclasses import replace
from functools import partial

import numpy as np

from verixrl.core.mdp import Mdp
from verixrl.core.rationals import Rationals
from verixrl.prism.writing import program_of
from verixrl.storm.isolation import isolated
from verixrl.storm.text import exact_values


def long_run_averages(mdp: Mdp, rewards: Rationals, maximize: bool) -> Rationals:
    """The reward per step from each state. A state that cannot be reached gets the least reward."""
    least = rewards.used()[0]  # Storm mishandles negative rewards.
    program = program_of(replace(mdp, rewards=rewards.map(lambda value: value - least), labels={}))
    query = f"R{'' if program.kind == 'dtmc' else 'max' if maximize else 'min'}=? [LRA]"
    found = dict(isolated(partial(exact_values, program.text(), query, program.sets.names)))
    return Rationals.of(
        found.get(state, 0) + least for state in mdp.states(np.arange(mdp.n_states))
    )
