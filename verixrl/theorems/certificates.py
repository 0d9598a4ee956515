"""Writing a certificate: the model, the claimed values, and the vectors that prove them."""

from collections.abc import Mapping
from contextlib import suppress
from fractions import Fraction
from typing import Any

import numpy as np

from verixrl.core.arrays import Floats, Ints, members
from verixrl.core.enclosure import Enclosure
from verixrl.core.errors import InputError
from verixrl.core.mdp import Mdp
from verixrl.core.policy import Policy
from verixrl.core.rationals import Rationals, fraction_text
from verixrl.core.terms import Term
from verixrl.corridors.cells import Corridor, Lattice, corridor_where
from verixrl.corridors.options import Option
from verixrl.corridors.reference import Reference, single_start
from verixrl.formats.documents import document, number
from verixrl.logic.evaluation import Scope
from verixrl.logic.parsing import parse_condition
from verixrl.solvers import Solution, Values
from verixrl.solvers.values import binary
from verixrl.theorems import auditor

Entry = dict[str, Any]
_IMPLICIT_LABELS = ("init", "deadlock")


def certificate(mdp: Mdp, claims: Mapping[str, Enclosure | float], witnesses: Entry) -> str:
    listed = [
        {"name": name}
        | {
            end: number(value)[end] if isinstance(value, Enclosure) else str(value)
            for end in ("lower", "upper")
        }
        for name, value in claims.items()
    ]
    content = {"claims": listed, "model": model_entry(mdp), "witnesses": witnesses}
    return document("certificate", content)


def corridor_certificate(reference: Reference, options: tuple[Option, ...], cell_size: int) -> str:
    """Optimality is claimed only for the policies that were solved for, not given or learned."""
    mdp = reference.model
    claims = {"optimal value": reference.optimum.mean(mdp.initial)}
    witnesses: Entry = {
        "optimum": solved(mdp, reference.optimum),
        "options": [_option_entry(option, cell_size) for option in options],
    }
    if reference.policy is not None:
        claims["agent's value"] = reference.value
        witnesses["agent"] = agent_entry(reference.policy) | witness(reference.values)
    if reference.arrival is not None:
        witnesses["reaches goal"] = witness(reference.arrival.values.take(~reference.goal))
    if reference.wandering is not None:
        claims["baseline"] = reference.baseline
        witnesses["baseline"] = solved(mdp, reference.wandering)
    for option in options:
        claims |= {f"{option.name}: {name}": value for name, value in _claims_of(option).items()}
    return certificate(mdp, claims, witnesses)


def model_entry(mdp: Mdp) -> Entry:
    return {
        "name": mdp.name,
        "estimated_from": None if mdp.estimate is None else str(mdp.estimate.simulator),
        "gamma": fraction_text(mdp.gamma),
        "variables": [
            {"name": each.name, "low": int(each.low), "high": int(each.high)}
            for each in mdp.variables
        ],
        "coordinates": list(mdp.coordinates),
        "actions": list(mdp.actions),
        "initial": [[int(state), fraction_text(p)] for state, p in sorted(mdp.initial.items())],
        "valuations": mdp.valuations.tolist(),
        "labels": {name: np.flatnonzero(mask).tolist() for name, mask in mdp.labels.items()},
        "choice_start": mdp.choice_start.tolist(),
        "choice_actions": mdp.choice_actions.tolist(),
        "rewards": column(mdp.rewards),
        "transition_start": mdp.transition_start.tolist(),
        "successors": mdp.successors.tolist(),
        "probabilities": column(mdp.probabilities),
    }


def agent_entry(policy: Policy) -> Entry:
    return {"policy": column(policy.probabilities)}


def condition_entry(term: Term, scope: Scope) -> list[Any]:
    """A condition that the auditor evaluates. One beyond its operators is given by its states."""

    def tree(part: Term) -> list[Any]:
        symbol, name = part.symbol, part.name
        if symbol in ("number", "true", "false"):
            return ["number", fraction_text(Fraction(part.number + (symbol == "true")))]
        if symbol == "name" and name in scope.variables:
            return ["variable", name]
        if symbol == "name" and name in scope.definitions:
            return tree(scope.definitions[name])
        if symbol in ("name", "label") and name in scope.labels and name not in _IMPLICIT_LABELS:
            return ["label", name]
        if symbol not in auditor.UNARY.keys() | auditor.BINARY.keys():
            raise NotImplementedError(symbol)
        return [symbol, *map(tree, part.operands)]

    try:
        return tree(term)
    except NotImplementedError:
        return ["states", np.flatnonzero(scope.where(term)).tolist()]


def column(values: Rationals) -> Entry:
    """The table is sorted and holds only what occurs, so equal columns are written alike."""
    table = values.used()
    places = {value: place for place, value in enumerate(table)}
    renumbered = np.array([places.get(value, -1) for value in values.table])
    return {"table": list(map(fraction_text, table)), "index": renumbered[values.index].tolist()}


def witness(values: Values) -> Entry:
    """Hexadecimal, because Python reads decimal integers in quadratic time, and only short ones."""
    if values.numerators is not None:
        return {"lower": _vector(values.numerators.tolist(), [0] * len(values), values.denominator)}
    if values.unrounded is not None:
        lower, upper = values.unrounded.transpose(1, 2, 0)
        return {"lower": _summed_vector(*lower), "upper": _summed_vector(*upper)}
    return {
        "lower": _binary_vector(values.lower, values.exponents),
        "upper": _binary_vector(values.upper, values.exponents),
    }


def solved(mdp: Mdp, solution: Solution) -> Entry:
    return {"policy": column(_taken(mdp, solution))} | witness(solution.values)


def _binary_vector(scaled: Floats, exponents: Ints) -> Entry:
    mantissas, powers = binary(scaled, exponents)
    return _vector(mantissas.tolist(), powers.tolist(), 1)


def _summed_vector(high: Floats, low: Floats) -> Entry:
    (one, first), (other, second) = (binary(x, np.zeros(len(x), np.int64)) for x in (high, low))
    least = np.minimum(first, second)
    sums = one.astype(object) << (first - least).astype(object)
    sums += other.astype(object) << (second - least).astype(object)
    return _vector(sums.tolist(), least.tolist(), 1)


def _vector(numerators: list[int], exponents: list[int], denominator: int) -> Entry:
    return {
        "numerators": list(map("{:x}".format, numerators)),
        "exponents": exponents,
        "denominator": f"{denominator:x}",
    }


def _taken(mdp: Mdp, solution: Solution) -> Rationals:
    """1 for each choice that the solution takes, and 0 for the other choices of its states."""
    return Rationals.where(
        np.isin(members(mdp.choice_start, solution.states)[0], solution.choices), 1
    )


def _claims_of(option: Option) -> dict[str, Enclosure]:
    def at_least(bound: Enclosure) -> Enclosure:
        return Enclosure(bound.lower, Fraction(1))

    return {
        **({} if option.reaches_goal is None else {"reaches goal": option.reaches_goal}),
        "local value": option.local_value,
        **({} if option.local.substitute else {"optimal local value": option.local_value}),
        "value": option.value,
        **({} if option.kept is None else {"kept": option.kept}),
        "success": option.success,
        "success bound": at_least(option.success_bound),
        "tighter bound": at_least(option.tighter_bound),
        "tau": Enclosure.of(option.tau),
    }


def _option_entry(option: Option, cell_size: int) -> Entry:
    local = option.local
    return {
        "name": option.name,
        "route": _route_of(local.reference, local.corridor, cell_size),
        "cell_size": cell_size,
        **_conditions_of(local.reference.model, local.corridor),
        "interior": local.corridor.interior.tolist(),
        "terminal": local.corridor.terminal.tolist(),
        "policy": column(_taken(local.reference.model, local.solution)),
        "optimal": local.substitute is None,
        "local value": witness(local.solution.values),
        "value": witness(local.alternative.values),
        "success": witness(local.success.values),
        **({} if local.arrival is None else {"reaches goal": witness(local.arrival.values)}),
    }


def _route_of(reference: Reference, corridor: Corridor, cell_size: int) -> str:
    """Empty unless the route gives this corridor here: it may come from another model's option."""
    if reference.model.excluded is not None:  # The auditor's routes leave no state out.
        return ""
    try:
        start = single_start(reference.model)
        named = Lattice(reference.model, cell_size).parse(corridor.cells, start)
    except InputError:
        return ""
    return corridor.cells if _same(named, corridor) else ""


def _conditions_of(mdp: Mdp, corridor: Corridor) -> Entry:
    """Empty unless the conditions give this corridor here."""
    with suppress(InputError):
        texts = corridor.conditions if mdp.excluded is None else None
        if texts and _same(corridor_where(mdp, *texts), corridor):
            scope = Scope.of(mdp)
            return {"conditions": [condition_entry(parse_condition(each), scope) for each in texts]}
    return {}


def _same(one: Corridor, other: Corridor) -> bool:
    return np.array_equal(one.interior, other.interior) and np.array_equal(
        one.terminal, other.terminal
    )
