"""The values behind an answer, as checks for Storm to run."""

from functools import partial

import numpy as np

from verixrl.corridors.local import LocalProblem
from verixrl.corridors.reference import Reference
from verixrl.solvers import Solution
from verixrl.storm.cross_check import Check
from verixrl.storm.outcomes import Agreement
from verixrl.storm.routes import RouteCheck
from verixrl.storm.values import ValueCheck


def value_checks(reference: Reference, agreement: Agreement) -> list[ValueCheck]:
    check = partial(ValueCheck, agreement=agreement)
    checks = [check(what="the best value", solution=reference.optimum, optimal=True)]
    if reference.policy is not None:
        table = reference.policy.probabilities
        checks.append(check(what="the agent's value", solution=reference.solution, table=table))
    return checks


def arrival_checks(reference: Reference, agreement: Agreement) -> list[ValueCheck]:
    live = np.flatnonzero(~reference.goal)
    if reference.arrival is None or not len(live):
        return []
    values, choices = reference.arrival.values.take(live), reference.solution.choices[live]
    return [
        ValueCheck(
            what="the chance of reaching a goal",
            solution=Solution(live, values, choices),
            agreement=agreement,
            table=reference.policy.probabilities if reference.policy else None,
            discounted=False,
            order=reference.values,
        )
    ]


def option_checks(local: LocalProblem, agreement: Agreement) -> list[Check]:
    """Each is stated on the corridor's own states and the local policy, whatever we solved."""
    reference, corridor = local.reference, local.corridor
    name = f"route {corridor.route[:40]}".strip()

    def check(what: str, found: Solution) -> partial[ValueCheck]:
        solution = Solution(corridor.interior, found.values, local.solution.choices)
        return partial(
            ValueCheck,
            what=f"{what} {name}",
            solution=solution,
            agreement=agreement,
            order=reference.values,
        )

    checks: list[Check] = [
        check("the local value of", local.solution)(
            paying=corridor.terminal,
            payoffs=reference.values,
            otherwise=reference.floor,
            optimal=local.substitute is None,
        ),
        check("the alternative policy's value for", local.alternative)(payoffs=reference.values),
        check("the success probability of", local.success)(
            paying=corridor.terminal, discounted=False
        ),
    ]
    if local.arrival is not None and reference.arrival is not None:
        arrival = check("the chance of reaching a goal by", local.arrival)
        checks.append(arrival(payoffs=reference.arrival.values, discounted=False))
    if corridor.cell_size is not None:
        sets = corridor.interior, corridor.terminal
        checks.insert(0, RouteCheck(corridor.cells, corridor.cell_size, *sets))
    return checks
