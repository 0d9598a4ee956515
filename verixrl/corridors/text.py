"""What `options` and `verify` say: the answer first, in plain words, then the evidence."""

from __future__ import annotations

import decimal
from fractions import Fraction
from typing import TYPE_CHECKING

from rich.console import RenderableType
from rich.padding import Padding
from rich.text import Text

from verixrl.core.enclosure import Enclosure, Verdict, rounded
from verixrl.core.mdp import Mdp
from verixrl.core.rationals import written
from verixrl.corridors.map_picture import MapPicture
from verixrl.corridors.options import Option, Parting
from verixrl.corridors.situation import Situation
from verixrl.prism.writing.program import COSTS, GAINS
from verixrl.storm.outcomes import Agreement
from verixrl.views.numbers import counted, percent, state_text
from verixrl.views.scenes.scene import colour
from verixrl.views.tables import paragraphs, table

if TYPE_CHECKING:
    from verixrl.corridors.result import CorridorResult, OptionsResult, VerifyResult


_MAX_PICTURED = 6
_LEAST_LOSS_NAMED = Fraction(1, 2000)  # Less does not show in a percentage with one decimal.


def options_headline(found: OptionsResult) -> str:
    share = f"{written(found.epsilon * 100)}%"
    count = sum(option.within_epsilon is not Verdict.FAILS for option in found.options)
    keep = f"{'keeps' if count == 1 else 'keep'} at least {share} of it."
    within = "" if found.cells is None else f" of at most {counted(found.cells, 'cell')}"
    match found.situation:
        case Situation.AT_GOAL:
            answer = "The start is a goal, so there is no route to choose."
        case Situation.NO_GOAL_REACHABLE if found.wishes:
            return f"{found.model.name}: no route to a goal {found.wishes}."
        case Situation.NO_GOAL_REACHABLE:
            answer = "No goal can be reached from the start."
        case Situation.NO_VALUE:
            who = "any policy" if found.reference.policy is None else "the agent"
            answer = f"There is nothing to keep: {who} does no better than the worst possible."
        case Situation.NO_CORRIDOR:
            answer = "No corridor fits these coordinates: the start is on every cell's edge."
        case Situation.BELOW_EPSILON:
            answer = f"No corridor{within} that was found keeps {share} of it."
        case _ if found.lists_all:
            answer = f"{counted(count, 'route')}{within} {keep}"
        case _:
            answer = f"{counted(count, 'distinct option')}{within} {keep}"
    return f"{_model_line(found)} {answer}"


def in_simulator(option: Option) -> str:
    """Its share of success in fresh runs, with the confidence interval."""
    runs = option.simulator_success
    return f"{runs.mean:.1%} ({runs.percentages()})" if runs else "not run"


def in_time(found: CorridorResult) -> str:
    return f"in {counted(found.time_limit or 0, 'step')}"


def options_view(found: OptionsResult) -> RenderableType:
    names = {name for parting in found.partings for name in parting.options}
    shown = [
        (place, option)
        for place, option in enumerate(found.options)
        if option.name in names or (not names and place == 0)
    ][:_MAX_PICTURED]
    parts: list[RenderableType] = [
        Text(options_headline(found)),
        *_picture(found, shown),
    ]
    if found.options:
        lines = [*situation_lines(found), *loss_lines(found), *notes(found)]
        parts += [*_tables(found), Text("\n".join(lines))]
    return paragraphs([*parts, *_caveat(found)])


def situation_lines(found: OptionsResult) -> list[str]:
    if found.situation is Situation.FLEXIBLE:
        return ["The situation is flexible.", *_parting_lines(found.partings)]
    if found.situation is Situation.INFLEXIBLE:
        several = found.lists_all and len(found.options) > 1
        return [f"No second {'distinct ' * several}option was found."]
    if found.situation is not Situation.BELOW_EPSILON:
        return []
    if found.options[0].estimate is not None:
        return ["No learned policy keeps epsilon. Try another `seed`, or leave out `learn`."]
    kept = found.options[0].kept
    assert kept is not None
    remedies = [f"`epsilon` {rounded(kept.lower, 3, decimal.ROUND_FLOOR):g}"] * (kept.lower > 0)
    if found.admitting_cell_size:
        remedies.append(f"`cell_size` {found.admitting_cell_size}")
    remedy = " or ".join(remedies) + " would admit one" if remedies else "try a larger `cell_size`"
    return [f"A is the best corridor found, and it is below epsilon; {remedy}."]


def loss_lines(found: CorridorResult) -> list[str]:
    """Where each option's chance of completing its corridor is lost, in percentage points."""
    lines = []
    for option in found.options[:_MAX_PICTURED]:
        total = -option.success + 1
        if total.lower >= _LEAST_LOSS_NAMED and (loss := option.largest_loss):
            part, whole = (percent(each).replace("%", "") for each in (loss.chance, total))
            where = "by leaving its corridor at" if loss.kind == "exit" else f"at the {loss.kind}"
            place = state_text(loss.state)
            arrives_alike = option.reaches_goal and percent(option.reaches_goal) == percent(
                option.success
            )
            clear = arrives_alike or loss.kind == "exit"
            who = option.name if clear else f"Before its corridor ends, {option.name}"
            lines.append(f"{who} loses {part} of its {whole} points {where} {place}.")
    return lines


def verify_headline(found: VerifyResult) -> str:
    option = found.option
    subject = f"Route {_shortened(option.route)}" if option.route else "The corridor"
    shares = {
        "reaches a goal with probability {}": option.reaches_goal,
        f"does so {in_time(found)} with {{}}": option.reaches_goal_in_time,
        "keeps {} of the value": option.kept,
    }
    first = ", ".join(words.format(percent(share)) for words, share in shares.items() if share)
    theorems = "Theorems 14 and 15 hold" if option.verified else "A theorem FAILS"
    theorems += " in the model" * bool(found.caveat)
    return (
        f"{_model_line(found)} {subject} {first and f'{first}, and '}is completed with "
        f"probability {percent(option.success)}. {theorems}."
    )


def verify_view(found: VerifyResult) -> RenderableType:
    option, spread = found.option, found.success_range
    rows = [
        [
            each.name,
            each.statement,
            *map(str, (each.left, each.right, each.slack)),
            each.verdict.value,
        ]
        for each in option.inequalities
    ]
    lines = [
        f"τ = {option.tau}, the fewest steps to the terminal set."
        if option.tau
        else "The terminal set cannot be reached inside the corridor.",
        f"Success, the chance of completing the corridor, is {option.success} under this policy, "
        f"at worst {spread.worst_optimal} under optimal actions, and at best {spread.best} under "
        "any policy.",
        *loss_lines(found),
        *(
            []
            if option.estimate is None
            else [f"The learner's own estimate: {option.estimate:.6g}."]
        ),
        *notes(found),
        *["The bound of Theorem 15 is vacuous here."] * (option.success_bound.upper == 0),
    ]
    return paragraphs(
        [
            Text(verify_headline(found)),
            *_picture(found, [(0, option)]),
            table(["", "claim", ">left", ">right", ">slack", "verdict"], rows),
            Text("\n".join(lines)),
            *_caveat(found),
            *filter(None, [found.closed_forms]),
        ]
    )


def reward_text(model: Mdp) -> str | None:
    """What the model pays, if it has rewards that need not be those of its goal."""
    names = [each.name for each in model.reward_structures]
    if not names:
        is_environment = model.observations is not None and not model.rewards_goal_only
        return "the environment's reward" if is_environment else None
    if model.rewards_goal_only:
        return "reaching the goal"
    if model.reward_name is None and names == [GAINS, COSTS]:
        return f'the reward "{GAINS}" less "{COSTS}"'
    name = model.reward_name or names[0]
    if model.reward_is_cost:
        until = " until a goal" if model.labelled("goal").any() else ""
        return f'the cost "{name}"{until}, negated'
    return f'the reward "{name}"' if name else "the file's first reward"


def _model_line(found: CorridorResult) -> str:
    model = found.wishes.original if found.wishes else found.model
    opening = f"{model.name}:"
    if tried := [(x, x.simulator_success) for x in found.options if x.simulator_success]:
        shares = ", ".join(f"{x.name} succeeds in {in_simulator(x)}" for x, _ in tried)
        runs = tried[0][1]
        opening += (
            f" in the simulator, {shares} of {runs.runs:,} fresh runs, at {runs.level} confidence."
        )
    if found.caveat:
        opening += (
            " The sampled model's estimates:" if tried else " only a sampled model's estimates:"
        )
    line = (
        f"{opening} {counted(model.n_states, 'state')}, gamma {written(model.gamma)}, "
        f"best value {found.free_value or found.optimal_value}."
    )
    if reward := reward_text(model):
        line += f" The value is that of {reward}."
    if found.wishes and found.free_value and (cost := found.wishes_cost):
        positive = found.free_value.lower > 0 and not found.reference.floor
        share = f" ({percent(cost / found.free_value)})" if positive else ""
        line += f" A route that {found.wishes} gets at best {found.optimal_value}, "
        line += f"which costs {cost.text(3)}{share}."
    if found.reference.policy is None:
        return line
    estimate = found.agent_estimate
    belief = "" if estimate is None else f" (its own estimate: {estimate:.6g})"
    return f"{line} The agent's {whole_value(found)} is {found.benchmark_value}{belief}."


def whole_value(found: CorridorResult) -> str:
    """What to call a value on the whole model, as against a local or a learned one."""
    return "estimated value" if found.caveat else "true value"


def _caveat(found: CorridorResult) -> list[RenderableType]:
    agent = found.reference.policy
    return [Text(str(note)) for note in (agent and agent.reading, found.caveat) if note]


def _picture(found: CorridorResult, shown: list[tuple[int, Option]]) -> list[RenderableType]:
    model, via = found.model, bool(found.wishes and found.wishes.via)
    return [Padding.indent(MapPicture(model, shown, via), 2)] if model.coordinates else []


def _tables(found: OptionsResult) -> list[RenderableType]:
    summary, detail = [], []
    tried = found.options[0].simulator_success is not None
    tighter = any(option.tighter_bound != option.success_bound for option in found.options)
    extra = [">tighter bound"] * tighter
    extra += [">learner's estimate"] * (found.options[0].estimate is not None)
    for place, option in enumerate(found.options):
        assert option.kept is not None
        name = Text(option.name, f"bold {colour(place)}")
        below = " (below ε)" if option.within_epsilon is Verdict.FAILS else ""
        summary.append(
            [
                name,
                option.route if found.lists_all else option.description,
                *[in_simulator(option).partition(" (")[0]] * tried,
                *map(percent, filter(None, (option.reaches_goal, option.reaches_goal_in_time))),
                percent(option.kept) + below,
                percent(option.success),
                bound_text(option.success_bound),
            ]
        )
        detail.append(
            [name, _cells(option), option.local_value, option.value, option.tau]
            + [bound_text(option.tighter_bound)] * tighter
            + ([] if option.estimate is None else [f"{option.estimate:.6g}"])
            + [option.storm.value]
        )
    arrival = [">reaches goal"] if found.options[0].reaches_goal else []
    arrival += [f">{in_time(found)}"] if found.time_limit else []
    shares = [*arrival, ">value kept", ">completes corridor", ">Theorem 15 bound"]
    return [
        table(["option", "route", *[">in the simulator"] * tried, *shares], summary),
        table(
            ["option", "cells", ">local value", f">{whole_value(found)}", ">τ", *extra, "Storm"],
            detail,
        ),
    ]


def _cells(option: Option) -> str:
    added = len(option.local.corridor.added)
    corridor = option.local.corridor
    size = f"@{corridor.named_size}" if corridor.named_size else ""
    return _shortened(option.route) + size + (f" and {added} beside" if added else "")


def _shortened(route: str) -> str:
    return route if len(route) <= 24 else f"{route[:12]}… ({len(route)} cells)"


def bound_text(bound: Enclosure) -> str:
    return percent(bound, bound=True) if bound.upper > 0 else "vacuous"


def _parting_lines(partings: tuple[Parting, ...]) -> list[str]:
    lines = []
    for parting in partings:
        (one, other), (its, theirs) = parting.options, parting.actions
        moves = f": {one} takes {its}, {other} {theirs}" if its != theirs else ""
        lines.append(f"{one} and {other} part ways at {state_text(parting.state)}{moves}.")
    return lines[: _MAX_PICTURED * 2]


def notes(found: CorridorResult) -> list[str]:
    """How far the figures can be trusted."""
    reference = found.reference
    source = "are exact values, rounded" if reference.is_exact else "come from proven enclosures"
    storm = (
        "exact engine confirms them"
        if found.storm is Agreement.EXACT
        else "floating-point engine agrees within 1e-6"
    )
    lines = [f"Figures {source}; Storm's {storm}. {found.storm_coverage.sentence}"]
    if found.caveat:
        lines = ["Figures are the sampled model's estimates, and the theorems speak only of it."]
    if found.time_limit:
        lines.append(
            f"Only the chance of a goal {in_time(found)} heeds the time limit. It is a proven "
            "enclosure, which Storm does not check."
        )
    if len(found.options) > 1 and any(x.local.corridor.named_size for x in found.options):
        lines.append(f"Cells have size {found.cell_size}, since larger ones mix routes up.")
    if reference.floor and reference.has_value:
        base = "the worst possible" if reference.wandering is None else "never reaching a goal"
        lines.append(
            f"Rewards are negative, so the value kept is the {whole_value(found)} measured from "
            f"{reference.baseline}, that of {base}, and leaving the corridor counts as "
            f"{Enclosure.of(reference.floor)} in the local value."
        )
    falls = [
        f"{option.name} {option.falls.text(3)}"
        for option in found.options[:_MAX_PICTURED]
        if option.falls is not None
    ]
    if falls:
        lines.append(f"Expected falls back to the start, which are no failure: {', '.join(falls)}.")
    if found.wishes:
        lines.append("A run that breaks a wish, even by a slip, is lost there, as in a hole.")
    for option in found.options[:_MAX_PICTURED]:
        if safest := option.safest_success:
            gap = max((safest.upper - safest.lower) * 100, Fraction(1, 1000))
            points = rounded(gap, 2, decimal.ROUND_CEILING)
            lines.append(
                f"{option.name} completes its corridor within {points:g} points of the safest "
                "policy that keeps epsilon."
            )
    for option in found.options:
        if option.within_epsilon is Verdict.WITHIN_ENCLOSURE:
            lines.append(f"What {option.name} keeps is equal to epsilon within the enclosure.")
        lines += [
            f"{each.name} FAILS for {option.name}: {each.left} > {each.right}. Please report this."
            for each in option.inequalities
            if each.verdict is Verdict.FAILS
        ]
    return lines
