"""A fixed option's success probability and value, as functions of slip.

The corridor and both policies stay as they were found; only the slip changes.
"""

from dataclasses import replace
from fractions import Fraction
from functools import partial
from statistics import mean

import sympy

from verixrl.core.enclosure import Enclosure
from verixrl.core.errors import BugError, InputError, StormError
from verixrl.core.progress import stage
from verixrl.core.rationals import Number, proportion
from verixrl.corridors import programs
from verixrl.corridors.closed_forms.functions import SLIP, ClosedForm, ranges_meeting
from verixrl.corridors.closed_forms.result import ClosedFormsResult
from verixrl.corridors.options import Option
from verixrl.prism.writing import discounted, program_of, value_query
from verixrl.storm.isolation import Job, isolated
from verixrl.storm.parametric import Polynomial, rational_functions, values_at

MAX_CHAIN_STATES = 130
"""Storm's time doubles about every 25 states."""

_MAX_BUILT_STATES = 2_000
_TIMEOUT = 60


def closed_forms(
    option: Option, parameter: str = "slip", *, success: Number | None = None
) -> ClosedFormsResult:
    """Derive an option's success and value as functions of slip, with its policies fixed.

    Storm's parametric engine derives the functions, and verixrl checks them against its own values
    at the model's slip. They hold for 0 < slip < 1. Both ends are solved separately, because
    success can jump there: a policy that waits to slip never arrives at slip 0. Each of the
    `ranges` ends at 0, at 1, or at a root of the polynomial `boundary`, which SymPy isolates
    between rationals 1e-15 apart. Printed ends are rounded inwards.

    Storm's time doubles about every 25 states, so a corridor may have 130 reachable states in and
    beside it. The value also needs the states that are visited after leaving. If those pass 130, or
    the agent that takes over is stochastic, only success is given.

    Args:
        option: One that was found on a map.
        parameter: `"slip"`, the only one there is.
        success: Also find exactly the slips at which success is this likely.

    Returns:
        Rational functions that can be called with a slip.

    Raises:
        InputError: If the model is not a map with one slip, or the corridor is too large.

    Examples:
        >>> option = verixrl.verify_corridor("one-passage", "E").option
        >>> verixrl.closed_forms(option).success("0.1") == option.success.lower
        True
    """
    if parameter.strip().lower() != "slip":
        raise InputError(f"`parametric` takes slip, not {parameter[:40]!r}.")
    required = None if success is None else proportion(success, "`success`")
    with stage("Deriving closed forms"):
        return derive(option, required)


def derive(option: Option, required: Fraction | None) -> ClosedFormsResult:
    local, mdp = option.local, option.local.reference.model
    slips = [] if mdp.grid is None else mdp.grid.slip.take(~mdp.grid.stops).used()
    if len(slips) != 1:
        raise InputError(
            f"closed forms need a map with one slip on every tile, and {mdp.name} has "
            f"{len(slips) or 'no'} slips. Leave out `parametric`."
        )
    too_large = InputError(
        f"closed forms are limited to {MAX_CHAIN_STATES} states in and beside the corridor, and "
        f"this one has {len(local.corridor.interior):,} inside. Shorten the route, or compare "
        "slips one at a time with `slip`."
    )
    if len(local.corridor.interior) > _MAX_BUILT_STATES:
        raise too_large
    program = program_of(mdp)
    inside = replace(programs.chain_until_exit(program, local), rewards=())
    query = programs.success_query(inside)

    def alternative() -> list[tuple[Polynomial, Polynomial]] | str:
        if local.reference.is_stochastic:
            return "the agent that takes over is stochastic"
        found = None
        if mdp.n_states <= _MAX_BUILT_STATES:
            chain = discounted(programs.alternative_chain(program, local))
            found = rational_functions(chain, value_query(chain), "slip", MAX_CHAIN_STATES)
        return found or f"its chain has more than {MAX_CHAIN_STATES} states"

    with Job(alternative) as job:
        try:
            parts = isolated(
                partial(rational_functions, inside, query, "slip", MAX_CHAIN_STATES), _TIMEOUT
            )
        except StormError as error:
            raise StormError(f"{str(error).partition('. ')[0]}. Shorten the route.") from None
        if parts is None:
            raise too_large
        first, last = isolated(
            lambda: [mean(values_at(inside, query, "slip", Fraction(x))) for x in (0, 1)]
        )
        success = replace(_mean(parts), ends=(first, last))
        try:
            outcome = job.result(_TIMEOUT)
        except StormError as error:
            outcome = str(error).partition(". ")[0]
    value = None if isinstance(outcome, str) else _mean(outcome)
    for form, known in ((success, option.success), (value, option.value)):
        if form is not None and form(slips[0]) not in known:
            raise BugError(
                f"Storm's closed form gives {Enclosure.of(form(slips[0])).text(20)} where verixrl "
                f"finds {known.text(20)}. This is a bug; please report it with the model."
            )
    return ClosedFormsResult(
        slip=slips[0],
        success=success,
        value=value,
        value_omitted=outcome if isinstance(outcome, str) else None,
        required=required,
        ranges=() if required is None else ranges_meeting(success, required),
    )


def _mean(parts: list[tuple[Polynomial, Polynomial]]) -> ClosedForm:
    """A map's starts are equally likely."""
    above, below = sympy.Poly(0, SLIP), sympy.Poly(1, SLIP)
    for part in parts:
        top, bottom = (sympy.Poly.from_dict(each, SLIP, domain="QQ") for each in part)
        above, below = (above * bottom * len(parts) + top * below).cancel(
            below * bottom * len(parts), include=True
        )
    if below.nth(0) < 0:
        above, below = -above, -below
    form = ClosedForm(above.to_ring(), below.to_ring(), (Fraction(0), Fraction(0)))
    return replace(form, ends=(form.limit(Fraction(0)), form.limit(Fraction(1))))
