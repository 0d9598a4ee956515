"""The values behind an answer, as checks for Storm to run."""

from functools import partial

import numpy as np

from verixrl.corridors.benchmark import Reference
from verixrl.corridors.local import LocalProblem
from verixrl.solvers import Solution
from verixrl.storm.cross_check import Check
from verixrl.storm.outcomes import Agreement
from verixrl.storm.routes import RouteCheck
from verixrl.storm.values import ValueCheck


def value_checks(benchmark: Reference, agreement: Agreement) -> list[ValueCheck]:
    check = partial(ValueCheck, agreement=agreement)
    checks = [check(what="the best value", solution=benchmark.optimum, optimal=True)]
    if benchmark.policy is not None:
        table = benchmark.policy.probabilities
        checks.append(check(what="the agent's value", solution=benchmark.solution, table=table))
    return checks


def arrival_checks(benchmark: Reference, agreement: Agreement) -> list[ValueCheck]:
    live = np.flatnonzero(~benchmark.goal)
    if benchmark.arrival is None or not len(live):
        return []
    values, choices = benchmark.arrival.values.take(live), benchmark.solution.choices[live]
    return [
        ValueCheck(
            what="the chance of reaching a goal",
            solution=Solution(live, values, choices),
            agreement=agreement,
            table=benchmark.policy.probabilities if benchmark.policy else None,
            discounted=False,
            order=benchmark.values,
        )
    ]


def option_checks(local: LocalProblem, agreement: Agreement) -> list[Check]:
    """Each is stated on the corridor's own states and the local policy, whatever we solved."""
    benchmark, corridor = local.benchmark, local.corridor
    name = f"route {corridor.route[:40]}".strip()

    def check(what: str, found: Solution) -> partial[ValueCheck]:
        solution = Solution(corridor.interior, found.values, local.solution.choices)
        return partial(
            ValueCheck,
            what=f"{what} {name}",
            solution=solution,
            agreement=agreement,
            order=benchmark.values,
        )

    checks: list[Check] = [
        check("the local value of", local.solution)(
            paying=corridor.terminal,
            payoffs=benchmark.values,
            otherwise=benchmark.floor,
            optimal=local.substitute is None,
        ),
        check("the alternative policy's value for", local.alternative)(payoffs=benchmark.values),
        check("the success probability of", local.success)(
            paying=corridor.terminal, discounted=False
        ),
    ]
    if local.arrival is not None and benchmark.arrival is not None:
        arrival = check("the chance of reaching a goal by", local.arrival)
        checks.append(arrival(payoffs=benchmark.arrival.values, discounted=False))
    if corridor.cell_size is not None:
        sets = corridor.interior, corridor.terminal
        checks.insert(0, RouteCheck(corridor.cells, corridor.cell_size, *sets))
    return checks
