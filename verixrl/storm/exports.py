"""The files of an export: a model and its discounted companion, each with its properties."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from verixrl.core.enclosure import Enclosure
from verixrl.core.errors import InputError
from verixrl.core.mdp import Mdp
from verixrl.core.policy import Policy
from verixrl.core.progress import stage
from verixrl.core.rationals import written
from verixrl.prism.writing import (
    Program,
    discounted,
    following,
    nonnegative,
    program_of,
    value_query,
)
from verixrl.prism.writing.properties import Property, properties_text
from verixrl.solvers import EXACT_LIMIT, optimum, reach_probability
from verixrl.storm.isolation import isolated
from verixrl.storm.text import converted

_LARGEST_INTEGER = 2**31 - 1
_STORM_SUFFIXES = (".jani", ".drn")
EXPORT_SUFFIXES = (".prism", ".nm", ".pm", *_STORM_SUFFIXES)


@dataclass(frozen=True)
class Export:
    """A program, questions about it as it is, and its discounted value."""

    program: Program
    properties: list[Property]
    value_name: str
    value: Enclosure

    def files(self, path: Path) -> dict[Path, str]:
        """The text of each file, in the format that the suffix names."""
        suffix, mdp = path.suffix.lower(), self.program.model
        for each in mdp.variables:
            if max(-each.low, each.high) >= _LARGEST_INTEGER:
                raise InputError.at(
                    mdp.name, None, f"{each.name} exceeds PRISM's 32-bit integers. Renumber it."
                )
        stopping, sign, offset = nonnegative(discounted(self.program))
        meaning = self.value_name
        if sign < 0 or offset:
            terms = ("this answer", written(offset))[::sign]
            note = "PRISM takes no negative reward, so each step's is " + (
                "raised by a constant" if sign > 0 else "written as a cost"
            )
            stopping = replace(stopping, about=f"{stopping.about}\n{note}.")
            meaning += f", {self.value.text(12)}, is {' minus '.join(terms)}.\n{note}"
        value = Property(meaning, value_query(stopping, sign), self.value * sign + offset)
        files = {}
        for target, program, properties in (
            (path, self.program, self.properties),
            (path.with_suffix(f".discounted{path.suffix}"), stopping, [value]),
        ):
            files[target] = program.portable_text()
            if suffix in _STORM_SUFFIXES:
                files[target] = isolated(partial(converted, files[target], suffix))
            files[target.with_suffix(".props")] = properties_text(program, target.name, properties)
        return files


def chain_program(policy: Policy) -> Program:
    """A deterministic policy keeps its actions' names, and on a map the compact commands too."""
    mdp = policy.model
    if not policy.is_deterministic:
        return program_of(policy.chain())
    if mdp.grid is not None:
        return following(program_of(mdp), policy.support)
    # Storm would copy the policy's whole formula into each of many commands.
    taken = mdp.choice_actions[policy.support]
    return program_of(replace(policy.chain(), actions=mdp.actions, choice_actions=taken))


def model_export(mdp: Mdp, policy: Policy | None = None, exact: bool = False) -> Export:
    """A model with its best values, or the chain that an agent induces with the agent's."""
    program = program_of(mdp) if policy is None else chain_program(policy)
    mdp, whose = (mdp, "The best") if policy is None else (policy.chain(), "The agent's")
    properties = []
    if "goal" in mdp.labels:
        goal, chance = mdp.labels["goal"], None
        live = np.flatnonzero(~goal & ~mdp.absorbing)
        # No command needs this number, and without a discount it can take very long.
        if len(live) <= EXACT_LIMIT // 4 and mdp.mask(live)[mdp.is_initial].all():
            chance = reach_probability(mdp, live, goal).mean(mdp.initial)
        query = program.query("P", f'F "{program.label_names["goal"]}"')
        properties.append(Property(f"{whose} chance of reaching a goal", query, chance))
    else:
        properties = [
            Property(f"{whose} chance of reaching {name}", program.query("P", f'F "{name}"'), None)
            for name in program.label_names.values()
        ]
    with stage(f"Solving {mdp.n_states:,} states"):
        value = optimum(mdp, exact or None).mean(mdp.initial)
    return Export(program, properties, f"{whose} discounted value", value)
