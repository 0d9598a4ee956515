"""A corridor's problems as PRISM programs: what `export` and a report's download hold."""

from collections.abc import Mapping
from dataclasses import replace
from fractions import Fraction

import numpy as np

from verixrl.core.arrays import Ints
from verixrl.core.enclosure import rounded
from verixrl.corridors.local import LocalProblem
from verixrl.prism.writing import Program, following, stopping_outside, with_labels

# Not the bare words: a model may have labels of its own with those names.
INTERIOR, TERMINAL = "in_corridor", "at_terminal"


def local_problem(program: Program, local: LocalProblem) -> Program:
    """Definition 12."""
    reference = local.reference
    payoffs = _payoffs(local, local.corridor.terminal)
    rounding = "" if reference.is_exact else " (to 15 digits)"
    return stopping_outside(
        _marked(
            program,
            local,
            f"The local problem (Definition 12): a terminal state keeps its value{rounding},\n"
            f"and any other state outside the interior is worth {reference.floor}.",
        ),
        INTERIOR,
        payoffs,
        reference.floor,
    )


def alternative_chain(program: Program, local: LocalProblem) -> Program:
    """Definition 13, on the augmented model; or, if the reference is stochastic, until its turn."""
    if local.reference.is_stochastic:
        return chain_until_exit(program, local)
    about = (
        "The chain of the alternative policy (Definition 13): the local policy until the run\n"
        "first leaves the interior, and the reference policy from then on."
    )
    return following(
        _marked(program, local, about),
        local.reference.solution.choices,
        (INTERIOR, local.solution.choices),
    )


def chain_until_exit(program: Program, local: LocalProblem) -> Program:
    """The alternative chain, cut where it leaves the interior and paid V* there (Lemma 17)."""
    marked = _marked(program, local, "The local policy, paid the reference's value on leaving.")
    payoffs = _payoffs(local, np.sort(local.problem.exits))
    return stopping_outside(
        following(marked, local.solution.choices), INTERIOR, payoffs, Fraction(0)
    )


def success_query(program: Program) -> str:
    interior, terminal = (program.label_names[label] for label in (INTERIOR, TERMINAL))
    return program.query("P", f'"{interior}" U "{terminal}"')


def _marked(program: Program, local: LocalProblem, about: str) -> Program:
    mdp, corridor = program.model, local.corridor
    labels = {INTERIOR: mdp.mask(corridor.interior), TERMINAL: mdp.mask(corridor.terminal)}
    route = f"Route {corridor.route}. " if corridor.route else ""
    return replace(with_labels(program, labels), about=f"{program.about}\n{route}{about}")


def _payoffs(local: LocalProblem, states: Ints) -> Mapping[int, Fraction]:
    values = {state: local.reference.values[state] for state in states.tolist()}
    return {
        state: value.lower if value.is_exact else Fraction(rounded(value.midpoint, 15))
        for state, value in values.items()
    }
