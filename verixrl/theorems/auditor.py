"""Check a verixrl certificate in exact arithmetic:  python auditor.py CERTIFICATE

This file stands alone and solves nothing. A witness gives vectors L and U, and one Bellman backup
T checks each: with a discount below 1, L <= TL implies L <= V, and TU <= U implies V <= U. For
the probability of reaching a set, U must also be at least 0, and L must be 0 wherever the policy
cannot reach the set. Corridors, local problems and products are rebuilt here from the model.

Exit status: 0 if every claim is proved, 1 if one is not, 2 if the file is no certificate.
"""

import decimal
import json
import math
import operator
import re
import sys
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator
from fractions import Fraction
from functools import cache, cached_property, partial, reduce
from itertools import groupby, pairwise
from pathlib import Path
from typing import Any, NamedTuple

FORMAT = 1
MAX_WITNESS_BITS = 2**33
NUMBER = re.compile(r"-?\d{1,4300}(/[1-9]\d{0,4299}|(\.\d{1,4300})?([eE][+-]?\d{1,6})?)")
AXIS_LETTERS = ("NS", "WE", "UD", "IO", "PQ", "XY")
UNARY: dict[str, Callable[[Any], Any]] = {"!": operator.not_, "-": operator.neg}
BINARY: dict[str, Callable[[Any, Any], Any]] = {
    "&": lambda a, b: bool(a and b),
    "|": lambda a, b: bool(a or b),
    "=>": lambda a, b: bool(b or not a),
    "=": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "+": operator.add,
    "*": operator.mul,
    "min": min,
    "max": max,
}

Choice = tuple[int, int, list[tuple[int, int]]]
"""A denominator, and over it the reward and each (successor, probability)."""
Rows = dict[int, list[Choice]]
"""The choices allowed in each live state."""
Interval = tuple[Fraction, Fraction]
Values = Callable[[int], Interval]
Formula = str | tuple[Any, ...]
"""A predicate's name, or an operator followed by its operands."""
Duty = frozenset[frozenset[Formula]]
"""The ways to finish a task: each is a set of formulas that must hold from the next state."""
DONE: Duty = frozenset({frozenset()})
FAILED: Duty = frozenset()
WON, LOST = -1, -2


class UnprovenError(Exception):
    """The certificate does not prove what it claims."""


class UnreadableError(Exception):
    """The file is not a certificate that this checker can read."""


class Fact(NamedTuple):
    name: str
    meaning: str
    lower: Fraction | float
    upper: Fraction | float
    """A float is always infinite."""


def require(condition: object, failure: str) -> None:
    if not condition:
        raise UnprovenError(failure)


def number(text: str | int) -> Fraction:
    if not NUMBER.fullmatch(str(text)):
        raise ValueError(f"{str(text)[:40]!r} is not a number")
    return Fraction(text)


def indices(values: list[int], limit: int) -> list[int]:
    if not all(type(value) is int and 0 <= value < limit for value in values):
        raise ValueError(f"a list needs whole numbers below {limit}")
    return values


def integers(column: dict[str, Any], scale: int = 1) -> tuple[list[int], int]:
    """A column of rationals, over a common denominator that is a multiple of `scale`."""
    table = [number(text) for text in column["table"]]
    scale = math.lcm(scale, *(value.denominator for value in table))
    scaled = [int(value * scale) for value in table]
    return [scaled[place] for place in indices(column["index"], len(table))], scale


def spans(starts: list[int], total: int) -> list[range]:
    found = [range(*ends) for ends in pairwise(indices(starts, total + 1))]
    if not all(found) or (starts[0], starts[-1]) != (0, total):
        raise ValueError("every state needs a choice, and every choice a transition")
    return found


def listed(states: set[int]) -> str:
    """Such as {states 0-3, 7}."""
    runs = [[*run] for _, run in groupby(enumerate(sorted(states)), lambda at: at[1] - at[0])]
    parts = (f"{run[0][1]}" + f"-{run[-1][1]}" * (len(run) > 1) for run in runs)
    return f"{{states {', '.join(parts)}}}"


class Model:
    def __init__(self, data: dict[str, Any]) -> None:
        self.data, self.gamma = data, number(data["gamma"])
        chances, partial_scale = integers(data["probabilities"])
        rewards, scale = integers(data["rewards"], partial_scale)
        self.owned = spans(data["choice_start"], len(rewards))
        self.states = range(len(self.owned))
        successors = indices(data["successors"], len(self.states))
        steps = list(zip(successors, (p * (scale // partial_scale) for p in chances), strict=True))
        self.choices: list[Choice] = [
            (scale, reward, steps[span.start : span.stop])
            for reward, span in zip(
                rewards, spans(data["transition_start"], len(steps)), strict=True
            )
        ]
        self.labels = {name: self.subset(states) for name, states in data["labels"].items()}
        self.goals = self.labels.get("goal", set())
        starts = indices([state for state, _ in data["initial"]], len(self.states))
        self.initial = dict(zip(starts, (number(p) for _, p in data["initial"]), strict=True))
        require(len(self.initial) == len(starts), "a start is listed twice")
        require(0 <= self.gamma < 1, "gamma is not at least 0 and below 1")
        require(len(data["valuations"]) == len(self.states), "each state needs one valuation")
        require(
            min(chances) > 0
            and min(self.initial.values()) > 0
            and sum(self.initial.values()) == 1
            and all(sum(p for _, p in to) == scale for _, _, to in self.choices),
            "the model's probabilities are not positive, or do not sum to 1",
        )
        self.on_average = f", on average over the {len(starts)} starts" * (len(starts) > 1)
        self.floor = Fraction(min(0, min(rewards)), scale) / (1 - self.gamma)

    @cached_property
    def dead(self) -> set[int]:
        """The states from which no goal can be reached."""
        hopeful = steps_to(self.goals, self.rows(self.states)) if self.goals else self.states
        return set(self.states).difference(hopeful)

    def evaluated(self, condition: list[Any]) -> tuple[list[Any], str]:
        """An expression's value in each state, and its text."""
        match condition:
            case ["number", text]:
                value = number(text)
                return [int(value) if value % 1 == 0 else value] * len(self.states), str(value)
            case ["variable", str(name)]:
                at = [each["name"] for each in self.data["variables"]].index(name)
                return [operator.index(row[at]) for row in self.data["valuations"]], name
            case ["label", str(name)]:
                return [state in self.labels[name] for state in self.states], json.dumps(name)
            case ["states", states]:
                members = self.subset(states)
                return [state in members for state in self.states], listed(members)
            case [symbol, operand] if symbol in UNARY:
                values, text = self.evaluated(operand)
                return list(map(UNARY[symbol], values)), symbol + text
            case [symbol, *operands] if symbol in BINARY and len(operands) > 1:
                columns, texts = zip(*map(self.evaluated, operands), strict=True)
                values = reduce(lambda left, right: [*map(BINARY[symbol], left, right)], columns)
                if symbol in ("&", "|"):
                    return values, f"({f' {symbol} '.join(texts)})"
                # Brackets leave one reading: !x = 1 and 0 < x < 2 have another.
                parts = (f"({text})" if text.startswith("!") else text for text in texts)
                return values, reduce(lambda left, right: f"({left} {symbol} {right})", parts)
        raise ValueError(f"{condition!r:.40} is not an expression")

    def where(self, condition: list[Any]) -> tuple[set[int], str]:
        values, text = self.evaluated(condition)
        return {state for state in self.states if values[state]}, text

    def described(self, state: int) -> str:
        values = zip(self.data["variables"], self.data["valuations"][state], strict=True)
        return "(" + ", ".join(f"{each['name']}={value}" for each, value in values) + ")"

    def subset(self, states: list[int]) -> set[int]:
        return set(indices(states, len(self.states)))

    def rows(self, live: Collection[int]) -> Rows:
        return {state: [self.choices[choice] for choice in self.owned[state]] for state in live}


def following(rows: Rows, policy: dict[str, Any]) -> Rows:
    """Each state's choices, mixed into one. A policy lists the probability of every choice."""
    weights, one = integers(policy)
    require(len(weights) == sum(map(len, rows.values())), "a policy is for other states")
    remaining, mixed = iter(weights), {}
    for state, choices in rows.items():
        taken = [(weight, choice) for choice in choices if (weight := next(remaining)) > 0]
        require(sum(weight for weight, _ in taken) == one, "a policy does not sum to 1")
        reward = sum(weight * choice[1] for weight, choice in taken)
        steps = [(to, weight * p) for weight, choice in taken for to, p in choice[2]]
        mixed[state] = [(one * choices[0][0], reward, steps)]
    return mixed


def taking(rows: Rows, policy: dict[str, Any]) -> Rows:
    """The same for a witness's policy, which takes one choice in each state."""
    weights, one = integers(policy)
    require(not any(0 < weight < one for weight in weights), "only an agent may be randomised")
    return following(rows, policy)


def steps_to(wanted: Collection[int], rows: Rows, *, forced: bool = False) -> dict[int, int]:
    """The fewest steps from each state that can reach the set (`forced`: whatever is chosen)."""
    incoming = defaultdict(list)
    for state, choices in rows.items():
        for place, (_, _, steps) in enumerate(choices):
            for successor, _ in steps:
                incoming[successor].append((state, place))
    found, queue, used, count = dict.fromkeys(wanted, 0), list(wanted), set(), Counter[int]()
    for successor in queue:
        for state, place in incoming[successor]:
            if state not in found and (state, place) not in used:
                used.add((state, place))
                count[state] += 1
                if not forced or count[state] == len(rows[state]):
                    found[state] = found[successor] + 1
                    queue.append(state)
    return found


def bound(
    vector: dict[str, Any],
    rows: Rows,
    payoff: Values,
    discount: Fraction,
    side: int,
    what: str,
    *,
    paid: bool,
) -> tuple[dict[int, int], int]:
    """Check L <= TL (`side` 0) or TU <= U (1) for every choice. Gives numerators, denominator."""
    exponents = vector["exponents"]
    require(len(exponents) == len(rows), f"the witness of {what} is for other states")
    least = min([0, *exponents])
    if sum(exponent - least for exponent in exponents) - 64 * least > MAX_WITNESS_BITS:
        raise ValueError(f"a witness is larger than the limit of {MAX_WITNESS_BITS >> 33} GiB")
    exits = {to for choices in rows.values() for c in choices for to, _ in c[2] if to not in rows}
    payoffs = {state: payoff(state)[side] for state in exits}
    own = int(vector["denominator"], 16) << -least
    require(own > 0, f"the witness of {what} needs a positive denominator")
    scale = math.lcm(own, *{value.denominator for value in payoffs.values()})
    values = {state: v.numerator * (scale // v.denominator) for state, v in payoffs.items()}
    factor = scale // own
    for state, text, exponent in zip(rows, vector["numerators"], exponents, strict=True):
        values[state] = int(text, 16) * factor << (exponent - least)
    ahead, now = discount.as_integer_ratio()
    for state, choices in rows.items():
        for one, reward, steps in choices:
            backup = ahead * sum([p * values[to] for to, p in steps])
            gap = backup + now * (reward * scale * paid - one * values[state])
            if gap > 0 if side else gap < 0:
                end = "upper" if side else "lower"
                raise UnprovenError(f"the {end} witness of {what} fails in state number {state}")
    return values, scale


def enclose(
    witness: dict[str, Any],
    low: Rows,
    high: Rows,
    payoff: Values,
    discount: Fraction,
    what: str,
    *,
    until_exit: bool = False,
) -> Values:
    """Enclose every value from the least over the choices `low` to the greatest over `high`.

    With discount 1 it is a probability, or with `until_exit` the sum of the rewards.
    """
    test = partial(bound, payoff=payoff, discount=discount, paid=discount < 1 or until_exit)
    lower, lower_scale = test(witness["lower"], low, side=0, what=what)
    upper, upper_scale = test(witness.get("upper", witness["lower"]), high, side=1, what=what)
    if until_exit:
        left = steps_to(upper.keys() - high.keys(), high, forced=True)
        require(left.keys() >= high.keys(), f"the witness of {what} allows a run that never ends")
    elif discount == 1:  # A run that never leaves collects nothing.
        hopeful = steps_to([s for s in lower if s not in low and lower[s] > 0], low, forced=True)
        require(
            all(upper[s] >= 0 and (lower[s] <= 0 or s in hopeful) for s in low),
            f"the witness of {what} does not enclose the least fixed point",
        )
    return lambda s: (
        (Fraction(lower[s], lower_scale), Fraction(upper[s], upper_scale))
        if s in low
        else payoff(s)
    )


def exactly(value: Fraction | int) -> Interval:
    return Fraction(value), Fraction(value)


def mean(values: Values, start: dict[int, Fraction]) -> Interval:
    terms = [[chance * end for end in values(state)] for state, chance in start.items()]
    lower, upper = map(sum, zip(*terms, strict=True))
    return Fraction(lower), Fraction(upper)


def no_exit(state: int) -> Interval:
    raise UnprovenError(f"a policy goes to state number {state}, which it must avoid")


def route_states(model: Model, route: str, size: int) -> tuple[set[int], set[int]]:
    """The interior and terminal set of a route such as EESSS or EESSS+1:1."""
    variables = {each["name"]: (at, each) for at, each in enumerate(model.data["variables"])}
    axes = [variables[name] for name in model.data["coordinates"]]
    places = [[row[at] - axis["low"] for at, axis in axes] for row in model.data["valuations"]]
    ends, stride = [axis["high"] - axis["low"] for _, axis in axes], size - 1
    letters = "".join(AXIS_LETTERS[1:2] if len(axes) == 1 else AXIS_LETTERS[: len(axes)])
    require(0 < len(axes) <= len(AXIS_LETTERS), "a route has too few coordinates, or too many")
    require(size > 1, "a cell is too small")
    (start,), (word, *added) = model.initial, route.split("+")
    cell = [
        min(x // stride, max(0, (end - 1) // stride))
        for x, end in zip(places[start], ends, strict=True)
    ]
    cells = {tuple(cell), *(tuple(map(int, text.split(":"))) for text in added)}
    for letter in word[:-1]:
        axis, forwards = divmod(letters.index(letter), 2)
        cell[axis] += 1 if forwards else -1
        cells.add(tuple(cell))
    axis, edge = 0, None
    if word[-1] != "G":  # That last letter leaves only the goals terminal.
        axis, forwards = divmod(letters.index(word[-1]), 2)
        edge = min((cell[axis] + forwards) * stride, ends[axis])
    interior, terminal = set[int](), set[int]()
    for state, place in enumerate(places):
        homes: set[tuple[int, ...]] = {()}
        for x in place:  # A state on a shared edge lies in the cells on both sides of it.
            homes = {(*home, i) for home in homes for i in (x // stride, (x - 1) // stride)}
        if homes & cells:
            on_edge = tuple(cell) in homes and place[axis] == edge
            (terminal if on_edge or state in model.goals else interior).add(state)
    return interior, terminal


def corridor_of(model: Model, option: dict[str, Any]) -> tuple[set[int], set[int], str]:
    """The interior, the terminal set, and words that determine both."""
    interior, terminal = model.subset(option["interior"]), model.subset(option["terminal"])
    of = f"option {option['name']}'s"
    require(interior.issuperset(model.initial), f"{of} interior lacks the start")
    require(not interior & terminal, f"{of} interior overlaps its terminal set")
    if route := option["route"]:
        where = f"route {route} (cell size {option['cell_size']})"
        inside, ends = route_states(model, route, option["cell_size"])
        if "reaches goal" in option:  # Without that witness, the whole edge is terminal.
            inside, ends = inside | (ends & model.dead), ends - model.dead
    else:
        given = option.get("conditions", [["states", [*each]] for each in (interior, terminal)])
        (inside, first), (ends, second) = map(model.where, given)
        where = f"the corridor through {first} to {second}"
        if "conditions" in option:
            ends = (ends | (inside & model.goals)) - model.dead
            inside -= ends
        require(not terminal & model.dead, f"{of} terminal set has a state with no way to a goal")
    require((inside, ends) == (interior, terminal), f"{of} corridor is not that of {where}")
    if dead := ", ".join(map(model.described, sorted(terminal & model.dead))):
        where += f", which counts ending in {dead} as success although no goal can follow"
    return interior, terminal, where


def success_bounds(
    model: Model, rows: Rows, terminal: set[int], reference: Values, local: Fraction, tau: int
) -> tuple[Fraction, Fraction]:
    """Theorem 15's bound and the tighter one, from a lower bound on the local value.

    What a step into a goal pays beyond other steps counts towards that goal's value instead.
    """
    goals, gamma, nothing = terminal & model.goals, model.gamma, (Fraction(0), Fraction(0))
    if not tau or not gamma:
        return nothing
    paid = {
        (Fraction(reward, one), Fraction(sum(p for to, p in steps if to in goals), one))
        for choices in rows.values()
        for one, reward, steps in choices
    }
    ordinary = max((reward for reward, arriving in paid if not arriving), default=min(paid)[0])
    on_arrival = max([Fraction(0), *((reward - ordinary) / p for reward, p in paid if p)])
    top = max(reference(state)[1] + (state in goals) * on_arrival / gamma for state in terminal)
    lingering = max(ordinary / (1 - gamma), model.floor)
    if top <= lingering:
        return nothing
    surplus = max(local - lingering, Fraction(0)) / gamma**tau
    return surplus / (top - model.floor), surplus / (top - lingering)


def corridor_facts(model: Model, data: dict[str, Any]) -> Iterator[Fact]:
    everywhere, gamma = model.rows(model.states), model.gamma
    policy = taking(everywhere, data["optimum"]["policy"])
    reference = enclose(data["optimum"], policy, everywhere, no_exit, gamma, "the optimal value")
    yield Fact("optimal value", "the best value of any policy", *mean(reference, model.initial))
    if witness := data.get("agent"):
        policy = following(everywhere, witness["policy"])
        reference = enclose(witness, policy, policy, no_exit, gamma, "the agent's value")
        yield Fact("agent's value", "the listed agent's value", *mean(reference, model.initial))
    arrival: Values = no_exit
    if witness := data.get("reaches goal"):
        chain = {state: row for state, row in policy.items() if state not in model.goals}
        arrival = enclose(witness, chain, chain, lambda _: exactly(1), Fraction(1), "arriving")
    baseline = exactly(model.floor)
    if witness := data.get("baseline"):
        doomed = steps_to(model.goals, everywhere, forced=True)
        safe = {
            state: [c for c in choices if not any(to in doomed for to, _ in c[2])]
            for state, choices in everywhere.items()
            if state not in doomed
        }
        policy = taking(model.rows(safe), witness["policy"])
        wandering = enclose(witness, policy, safe, no_exit, gamma, "the baseline")
        baseline = mean(wandering, model.initial)
        yield Fact("baseline", "the best value of never reaching a goal", *baseline)
    after = "the agent" if data.get("agent") else "the best policy"
    for option in data["options"]:
        for fact in option_facts(model, option, reference, arrival, after, baseline):
            yield fact._replace(name=f"{option['name']}: {fact.name}")


def option_facts(
    model: Model,
    option: dict[str, Any],
    reference: Values,
    arrival: Values,
    after: str,
    baseline: Interval,
) -> Iterator[Fact]:
    interior, terminal, where = corridor_of(model, option)
    of = f"option {option['name']}'s"
    rows, gamma = model.rows(sorted(interior)), model.gamma
    policy = taking(rows, option["policy"])

    def prove(name: str, high: Rows, payoff: Values, discount: Fraction) -> Interval:
        values = enclose(option[name], policy, high, payoff, discount, f"{of} {name}")
        return mean(values, model.initial)

    def local_payoff(state: int) -> Interval:
        return reference(state) if state in terminal else exactly(model.floor)

    if "reaches goal" in option:
        require(arrival is not no_exit, f"{of} chance of a goal needs that of {after}")
        require(not interior & model.goals, f"{of} interior holds a goal")
        chance = prove("reaches goal", policy, arrival, Fraction(1))
        meaning = f"the chance of ever reaching a goal, with {after} after leaving {where}"
        yield Fact("reaches goal", meaning, *chance)
    local = prove("local value", rows if option["optimal"] else policy, local_payoff, gamma)
    yield Fact("local value", f"its policy's value in the local problem of {where}", *local)
    if option["optimal"]:
        yield Fact("optimal local value", f"the best value in the local problem of {where}", *local)
    value = prove("value", policy, reference, gamma)
    yield Fact("value", f"the value of its policy, with {after} after leaving {where}", *value)
    success = prove("success", policy, lambda state: exactly(state in terminal), Fraction(1))
    meaning = f"its policy's chance of reaching, without leaving, the terminal set of {where}"
    yield Fact("success", meaning, *success)
    steps = steps_to(terminal, rows)
    tau = min((steps[state] for state in model.initial if state in steps), default=0)
    plain, tighter = success_bounds(model, rows, terminal, reference, local[0], tau)
    yield Fact("success bound", f"by Theorem 15, {meaning}", plain, Fraction(1))
    yield Fact("tighter bound", f"by the tighter theorem, {meaning}", tighter, Fraction(1))
    meaning = f"the fewest steps (0: no way) to the terminal set inside {where}"
    yield Fact("tau", meaning, *exactly(tau))
    least, most = mean(reference, model.initial)
    if least > baseline[1]:
        name, (low, high) = ("value", value) if model.floor else ("local value", local)
        wholes = least - baseline[1], most - baseline[0]
        shares = [part / w for part in (low - baseline[1], high - baseline[0]) for w in wholes]
        origin = f", both measured from {interval_text(*baseline)}" if any(baseline) else ""
        meaning = f"its {name} over the value of {after}{origin}, for {where}"
        yield Fact("kept", meaning, min(shares), max(shares))


def formula_text(formula: Formula) -> str:
    if isinstance(formula, str):
        return formula if re.fullmatch(r"(?!true$|false$)\w+", formula) else json.dumps(formula)
    symbol, parts = formula[0], [formula_text(operand) for operand in formula[1:]]
    if symbol in ("&", "|", "U"):
        whole = f" {symbol} ".join(parts) or str(symbol == "&").lower()
        return f"({whole})" if len(parts) > 1 else whole
    bare = symbol == "!" or parts[0].startswith("(")
    return f"{symbol}{parts[0]}" if bare else f"{symbol}({parts[0]})"


def invariant_and_task(formula: Formula) -> tuple[Formula, Formula]:
    """The conjunction of each g that has a conjunct G(g), and that of the other conjuncts."""
    parts = formula[1:] if isinstance(formula, tuple) and formula[0] == "&" else (formula,)
    always = [part for part in parts if isinstance(part, tuple) and part[0] == "G"]
    return ("&", *(part[1] for part in always)), ("&", *(p for p in parts if p not in always))


def property_text(formula: Formula) -> str:
    """What is proved. An invariant ends with the task, unlike the G of infinite runs."""
    invariant, task = invariant_and_task(formula)
    if len(task) == 1:
        return f"keeping {formula_text(invariant)} true for ever"
    until = f", with {formula_text(invariant)} true up to and including that step, and no longer"
    return f"completing {formula_text(task)}{until * (len(invariant) > 1)}"


def frozen(formula: Any, names: Collection[str]) -> Formula:
    if isinstance(formula, str):
        require(formula in names, f"the predicate {formula!r} is not defined")
        return formula
    if {"!": 1, "F": 1, "G": 1, "X": 1, "U": 2}.get(formula[0], 0) not in (0, len(formula) - 1):
        raise ValueError(f"{formula[0]!r} has the wrong number of operands")
    return (formula[0], *(frozen(operand, names) for operand in formula[1:]))


@cache
def progress(formula: Formula, true: frozenset[str]) -> Duty:
    """What a co-safe formula still asks after a state in which these predicates are true."""
    match formula:
        case str(name):
            return DONE if name in true else FAILED
        case ("!", str(name)):
            return FAILED if name in true else DONE
        case ("X", later):
            return frozenset({frozenset({later})})
        case ("F", goal):
            return progress(("|", goal, ("X", formula)), true)
        case ("U", meanwhile, goal):
            return progress(("|", goal, ("&", meanwhile, ("X", formula))), true)
        case ("|", *operands):
            ways = {way for operand in operands for way in progress(operand, true)}
        case ("&", *operands):
            ways = set(DONE)
            for operand in operands:
                ways = {way | more for way in ways for more in progress(operand, true)}
        case _:
            raise ValueError(f"{formula_text(formula)} is not co-safe")
    return frozenset(way for way in ways if not any(other < way for other in ways))


def product(
    model: Model, rows: Rows, formula: Formula, predicates: dict[str, set[int]]
) -> tuple[Rows, dict[int, Fraction], set[int]]:
    """The undecided pairs of a state and a duty, the start, and the pairs that count as success.

    A formula is a task and invariants G(g). It succeeds once the task is complete, if the
    invariants have held up to and including that step; with no task, they must hold for ever.
    """
    invariant, task = invariant_and_task(formula)
    numbers: dict[tuple[int, Formula], int] = {}
    pairs: list[tuple[int, Formula]] = []

    @cache
    def arrive(state: int, duty: Formula) -> int:
        true = frozenset(name for name, states in predicates.items() if state in states)
        require(progress(invariant, true) in (DONE, FAILED), "an invariant looks ahead")
        ways = progress(duty, true) if progress(invariant, true) else FAILED
        if ways == FAILED or (ways == DONE and len(task) > 1):
            return WON if ways else LOST
        pair = state, ("|", *sorted((("&", *sorted(way, key=repr)) for way in ways), key=repr))
        if numbers.setdefault(pair, len(pairs)) == len(pairs):
            pairs.append(pair)
        return numbers[pair]

    start: dict[int, Fraction] = defaultdict(Fraction)
    for state, chance in model.initial.items():
        start[arrive(state, task)] += chance
    live = {
        place: [(one, 0, [(arrive(to, duty), p) for to, p in s]) for one, _, s in rows[state]]
        for place, (state, duty) in enumerate(pairs)  # The list grows as pairs are found.
    }
    won = {WON} if len(task) > 1 else live.keys() - steps_to([LOST], live, forced=True).keys()
    return {place: live[place] for place in live if place not in won}, start, won


def formula_facts(model: Model, data: dict[str, Any]) -> Iterator[Fact]:
    everywhere = model.rows(model.states)
    agent = following(everywhere, data["agent"]["policy"])
    for entry in data["formulas"]:
        formula, predicates = frozen(entry["formula"], entry["predicates"]), {}
        text = property_text(formula)
        for name, (expression, states) in entry["predicates"].items():
            predicates[name] = model.subset(states)
            label = model.labels.get(expression, predicates[name])
            require(label == predicates[name], f"the predicate {name} is not the label it names")
            if expression not in model.labels:
                text += f"; {name}: the listed states, said to be those with {expression}"
            elif name != expression:
                text += f"; {name}: {expression}"
        for name, rows in (("satisfaction", agent), ("best possible", everywhere)):
            live, start, won = product(model, rows, formula, predicates)
            payoff = partial(lambda won, place: exactly(place in won), won)
            policy, what = taking(live, entry[name]["policy"]), f"{entry['name']}: {name}"
            values = enclose(entry[name], policy, live, payoff, Fraction(1), what)
            whose = "the listed agent's" if rows is agent else "the best"
            yield Fact(what, f"{whose} chance of {text}{model.on_average}", *mean(values, start))


def finite_rows(
    low: Rows, high: Rows, target: set[int], ranks: dict[int, int]
) -> tuple[Rows, Rows]:
    """Both sets of choices, where the reward until the target is finite: the states of no rank.

    From the others a run may miss the target: each choice of `low` may step to a lower rank, or
    keeps to ranks that are no higher. `high` must have no step to them.
    """

    def strays(state: int, steps: list[tuple[int, int]]) -> bool:
        ahead = [ranks.get(to, math.inf) for to, _ in steps]
        return min(ahead) < ranks[state] or max(ahead) == ranks[state]

    def staying(rows: Rows) -> Rows:
        return {
            state: [c for c in choices if not any(to in ranks for to, _ in c[2])]
            for state, choices in rows.items()
            if state not in target and state not in ranks
        }

    finite = staying(high)
    require(
        all(s not in target and all(strays(s, c[2]) for c in low[s]) for s in ranks)
        and all(len(choices) == len(high[state]) for state, choices in finite.items()),
        "the witness does not show where the reward is infinite",
    )
    return staying(low), finite


def property_facts(model: Model, data: dict[str, Any]) -> Iterator[Fact]:
    """With `opposite`, the witness is for the opposite event, or for the rewards negated."""
    entry, rows = data["property"], model.rows(model.states)
    kind, maximize, opposite = entry["kind"], entry["maximize"], entry["opposite"]
    require({type(maximize), type(opposite)} == {bool}, "the property has no direction")
    if opposite:
        rows = {s: [(one, -reward, steps) for one, reward, steps in rows[s]] for s in rows}
    whose = "the greatest" if maximize != opposite else "the least"
    if agent := data.get("agent"):
        rows, whose = following(rows, agent["policy"]), "the listed agent's"
    elif len(model.choices) == len(rows):
        whose = "the"
    policy, ranks = taking(rows, entry["policy"]), {}
    low, high = (policy, rows) if maximize else (rows, policy)
    if kind == "discounted":
        values = enclose(entry, low, high, no_exit, model.gamma, "the value")
        meaning = f"expected sum of the model's rewards, discounted by {model.gamma}"
    elif kind == "probability":
        (hold, first), (target, second) = model.where(entry["hold"]), model.where(entry["target"])
        low, high = ({s: each[s] for s in sorted(hold - target)} for each in (low, high))
        values = enclose(
            entry, low, high, lambda s: exactly(s in target), Fraction(1), "the chance"
        )
        meaning = f"chance of {'never ' * opposite}reaching {second}"
        meaning += f" through {first}" * (len(hold) < len(rows))
    else:
        require(kind == "reward", "the property is of an unknown kind")
        target, text = model.where(entry["target"])
        ranks = {state: rank for state, rank in dict(entry["infinite"]).items() if rank}
        indices([*ranks], len(rows))
        indices([*ranks.values()], sys.maxsize)
        low, high = finite_rows(low, high, target, ranks)
        values = enclose(
            entry, low, high, lambda _: exactly(0), Fraction(1), "the reward", until_exit=True
        )
        counts = all(reward == one for one, reward, _ in model.choices)
        summed = "number of steps" if counts else "sum of the model's rewards"
        meaning = f"expected {summed} until {text} ({'-' * opposite}inf if that may be missed)"
    if limit := entry.get("time_limit"):
        meaning += f", in a model said to have a time limit of {operator.index(limit)}"
    origin, starts = kind == "probability", {"value": (model.on_average, model.initial)}
    for state in model.initial:
        where = f", from {model.described(state)}"
        starts[f"value from state {state}"] = where, {state: Fraction(1)}
    for name, (where, start) in starts.items():
        lower, upper = (math.inf, math.inf) if start.keys() & ranks else mean(values, start)
        ends = (origin - upper, origin - lower) if opposite else (lower, upper)
        yield Fact(name, f"{whose} {meaning}{where}", *ends)


def claimed(text: str | int) -> Fraction | float:
    return float(text) if text in ("inf", "-inf") else number(text)


def audit(certificate: dict[str, Any]) -> list[Fact]:
    """The claims, each with its meaning. Raises UnprovenError unless all of them are proved."""
    try:
        if certificate["format"] != FORMAT:
            raise ValueError(
                f"its format is {certificate['format']!r:.40}, not the number {FORMAT}"
            )
        model, witnesses = Model(certificate["model"]), certificate["witnesses"]
        claims = [
            (c["name"], claimed(c["lower"]), claimed(c["upper"])) for c in certificate["claims"]
        ]
        kinds = {"property": property_facts, "formulas": formula_facts}
        facts_of = next((kinds[key] for key in kinds if key in witnesses), corridor_facts)
        facts = [*facts_of(model, witnesses)]
        proved = {fact.name: fact for fact in facts}
        require(claims, "nothing is claimed")
        require(len(proved) == len(facts), "two witnesses have the same name")
        require(all((f.name + f.meaning).isprintable() for f in facts), "a name is not printable")
        for name, lower, upper in claims:
            finite = not isinstance(lower, float) and not isinstance(upper, float)
            require(finite or lower == upper, f"the claim {name!r} has one infinite end")
            require(name in proved, f"the claim {name!r} has no witness")
            require(
                lower <= proved[name].lower and proved[name].upper <= upper,
                f"{name} is claimed to be {interval_text(lower, upper, 20)}, but its witness "
                f"gives {interval_text(*proved[name][2:], 20)}",
            )
        return [Fact(name, proved[name].meaning, lower, upper) for name, lower, upper in claims]
    except KeyError as error:
        raise UnreadableError(f"it lacks the entry {error}") from None
    except (ArithmeticError, AttributeError, IndexError, RecursionError, TypeError) as error:
        raise UnreadableError(f"an entry has the wrong form ({error})") from None
    except ValueError as error:
        raise UnreadableError(str(error)) from None


def parse(data: bytes) -> Any:
    try:
        return json.loads(data, parse_float=str, parse_constant=str)
    except (ValueError, RecursionError) as error:
        raise UnreadableError(f"it is not JSON ({error})") from None


def interval_text(lower: Fraction | float, upper: Fraction | float, digits: int = 10) -> str:
    """Both ends, rounded outwards."""
    if isinstance(lower, float):
        return str(lower)
    low, high = (
        decimal.Context(digits, rounding, decimal.MIN_EMIN).divide(*end.as_integer_ratio())
        for end, rounding in ((lower, decimal.ROUND_FLOOR), (upper, decimal.ROUND_CEILING))
    )
    return f"{low:g}" if low == high else f"[{low:g}, {high:g}]"


def main(arguments: list[str]) -> int:
    if len(arguments) != 1:
        print(__doc__, file=sys.stderr)
        return 2
    try:
        facts = audit(certificate := parse(Path(arguments[0]).read_bytes()))
    except UnprovenError as error:
        print(f"REJECTED: {error}.")
        return 1
    except (UnreadableError, OSError) as error:
        print(f"error: {arguments[0]} cannot be read as a certificate: {error}.", file=sys.stderr)
        return 2
    simulator = certificate["model"].get("estimated_from")
    status = "holds in the sampled" if simulator else "is proved for the"
    print(f"Every claim {status} model in the certificate, from its start:")
    for name, meaning, lower, upper in facts:
        print(f"  {name} = {interval_text(lower, upper)}: {meaning}")
    if simulator:
        print(f"That model is only an estimate of {simulator!r}.")
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
