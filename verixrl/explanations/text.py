"""Explanations in the terminal: the answer first, then the evidence."""

from __future__ import annotations

from typing import TYPE_CHECKING

from rich.console import Group, RenderableType
from rich.padding import Padding
from rich.text import Text

from verixrl.core.mdp import time_limit_of
from verixrl.explanations.assessment import Explanation
from verixrl.explanations.events import CONFIDENCE
from verixrl.views.numbers import counted, percent, state_text
from verixrl.views.tables import paragraphs, table

if TYPE_CHECKING:
    from verixrl.explanations.result import ExplainResult


_TIES_SHOWN = 7


def headline(found: ExplainResult) -> str:
    if found.fits:
        return found.ranked[0].english
    if not found.weights.any():
        return "No formula explains this agent: it shows no preference among its actions."
    if not found.ranked:
        return (
            "No formula explains this agent: each one over these predicates is impossible, or is "
            "decided at once."
        )
    closest = found.ranked[0]
    return (
        f"No {'given ' if found.search == 'given' else ''}formula explains this agent. "
        f"The closest is {closest.formula}, but {closest.objection}."
    )


def view(found: ExplainResult) -> RenderableType:
    opening: list[RenderableType] = [Text(headline(found), "bold")]
    if found.fits:
        best = found.ranked[0]
        forced = ", and then ".join(best.milestones)
        figures = [fulfilment(found), *(part.english for part in found.parts)]
        if not best.automaton.has_task:  # Nearly any agent slips in the end, so that says least.
            figures.append(figures.pop(0))
        lines = [forced and f"The model allows no way there but by {forced}.", best.scope, *figures]
        opening += [_indented(best.formula, "cyan"), *map(_indented, filter(None, lines))]
    elif found.weights.any() and not found.method.discover and found.search != "given":
        opening.append(Text("Define other predicates with `predicates`, or try `discover`."))
    parts: list[RenderableType] = [Group(*opening)]
    if found.discovered:
        rows = ((name, found.predicates[name].expression) for name in found.discovered)
        parts.append(table(["discovered", "true where"], rows))
    if found.ranked and (found.weights.any() or found.search == "given"):
        parts.append(_ranking(found))
    if found.fits and found.ranked[0].ties:
        parts.append(_ties(found.ranked[0]))
    if found.fits and found.ranked[0].departures:
        parts.append(_departures(found))
    if found.starts and found.method.search == "local":
        parts.append(_starts(found))
    parts.append(Text(" ".join([*notes(found), found.policy.reading]), "dim"))
    return paragraphs([*parts, Text(str(found.caveat))] if found.caveat else parts)


def fulfilment(found: ExplainResult) -> str:
    best = found.ranked[0]
    who = "By the model's estimate, the" if found.caveat else "The"
    own = f"{who} agent fulfils it with probability {percent(best.satisfaction)}"
    if best.tally and not best.automaton.has_task:
        kept = f"It is kept throughout {best.tally} ({best.tally.interval.percentages()})"
        return f"{kept}; over an endless run the best possible is {percent(best.best_possible)}."
    if best.tally:
        own = f"It is fulfilled in {best.tally} ({best.tally.interval.percentages()})"
    elif found.episodes:
        own = "No finite episode can show that it is fulfilled"
    elif not best.automaton.has_task:
        own += " over an endless run"
    elif limit := time_limit_of(found.model):
        own += f" if the time limit of {counted(limit, 'step')} is lifted"
    return f"{own}; the best possible is {percent(best.best_possible)}."


def notes(found: ExplainResult) -> list[str]:
    """How the formulas were found, and how far each figure can be trusted."""
    sentences = []
    if found.search == "exhaustive":
        sentences.append(
            f"The search was exhaustive: {counted(found.candidates, 'formula')}, "
            f"{found.classes:,} of them distinct on this model."
        )
    elif found.search == "local":
        sentences.append(
            f"A local search from {counted(len(found.starts), 'start')} scored "
            f"{found.candidates:,} of {found.space_size:,} formulas "
            f"({_share(found.share_searched)}), so a better one may exist; "
            f"{sum(start.leads for start in found.starts)} of the starts found the best."
        )
    if found.fits and found.ranked[0].score <= 0:
        sentences.append("The agent's decisions give only weak evidence for the formula.")
    if found.habitual:
        sentences.append(
            "The agent is far from optimal for this formula, which fits only given how the agent "
            "itself goes on to act. That is weaker evidence."
        )
    if found.richer_candidates:
        sentences.append(
            f"It also tried {found.richer_candidates:,} with ordered goals, until or a patrol."
        )
    if not (found.fits and found.ranked[0].scope):
        sentences += {each.scope: None for each in found.ranked if each.scope}
    if found.constant:
        sentences.append(f"Left out because they never change: {', '.join(found.constant)}.")
    if found.method.discover and not found.discovered:
        sentences.append("No discovered predicate fits clearly better.")
    if found.ranked:
        chances = [each.best_possible for each in found.ranked]
        chances += [each.indifferent for each in found.parts]
        if not found.episodes:
            chances += [x.satisfaction for x in found.ranked] + [x.agent for x in found.parts]
        widest = max(chance.upper - chance.lower for chance in chances)
        proof = "estimates" if found.caveat else "proven enclosures" if widest else "exact"
        storm = f"; Storm {found.agreement.value}" if found.agreement and not found.caveat else ""
        whose = " by the poster's score" if found.method.score == "poster" else ""
        sentences.append(
            f"Scores, in nats, and divergences, in nats for each decision, are estimates{whose}. "
            f"Probabilities are {proof}{storm}. {found.storm_coverage.sentence}"
        )
    if found.ranked and found.episodes:
        sentences.append(
            f"The agent's own figures are counts and {float(CONFIDENCE):.0%} confidence intervals, "
            "from the same episodes that ranked the formulas, as far as those go."
        )
    return sentences


def _ranking(found: ExplainResult) -> RenderableType:
    return table(
        ["formula", ">score", ">divergence", ">fulfilled", ">best possible", ">ties"],
        (
            (
                each.formula,
                f"{each.score:.1f}",
                _nats(each.divergence),
                percent(each.satisfaction),
                percent(each.best_possible),
                f"{len(each.ties):,}",
            )
            for each in found.ranked
        ),
    )


def tie_summary(explanation: Explanation) -> str:
    ties, rivals = len(explanation.ties), explanation.rivals
    sentence = f"{counted(ties, 'other formula')} {'fits' if ties == 1 else 'fit'} as well"
    if rivals == ties:
        return sentence
    if not rivals:
        return f"{sentence}, and {'says' if ties == 1 else 'say'} the same on this model"
    rewordings = counted(ties - rivals, "rewording")
    return f"{sentence}: {counted(rivals, 'rival')}, and {rewordings} of a simpler one"


def _ties(best: Explanation) -> RenderableType:
    """Each rival, after one example of each way to reword the leader."""
    rewordings = {tie.reason: tie for tie in best.ties[::-1] if tie.same_runs_as == best.formula}
    shown = [tie for tie in best.ties if tie.same_runs_as is None or tie in rewordings.values()]
    shown = shown[:_TIES_SHOWN]
    listed = ". `to_json()` lists them all" if len(shown) < len(best.ties) else ""
    return Group(
        Text(f"{tie_summary(best)}{listed}."),
        table(["formula", "ties because"], ((tie.formula, tie.reason) for tie in shown)),
    )


def _departures(found: ExplainResult) -> RenderableType:
    names = ", ".join(variable.name for variable in found.model.variables)
    rows = (
        (state_text(each.state), each.agent_action, each.formula_action, _nats(each.divergence))
        for each in found.ranked[0].departures
    )
    return Group(
        Text("The agent departs from it most in these states:"),
        table([f"({names})", "agent", "formula", ">divergence"], rows),
    )


def _starts(found: ExplainResult) -> RenderableType:
    return table(
        [">start", "ends on", ">divergence", ">searched"],
        (
            (
                number,
                start.formula,
                "unattainable" if start.divergence is None else _nats(start.divergence),
                _share(start.share_searched),
            )
            for number, start in enumerate(found.starts, 1)
        ),
    )


def _indented(text: str, style: str = "") -> RenderableType:
    return Padding.indent(Text(text, style), 2)


def _nats(value: float) -> str:
    return f"{value:.3f}" if value >= 0.001 or value < 1e-12 else f"{value:.1e}"


def _share(value: float) -> str:
    return f"{value:.1%}" if value >= 0.001 else f"{100 * value:.1g}%"
