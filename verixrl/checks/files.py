"""A property on a PRISM or JANI file: Storm's answer if it has a quick one, or else the model."""

from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from pathlib import Path

from verixrl.checks.findings import CheckFindings, Quantity, weighted_sum
from verixrl.core.enclosure import Enclosure
from verixrl.formats.prism.queries import conditions_in
from verixrl.formats.prism.terms import OPERATIONS, Measure, Term, threshold_of
from verixrl.storm.building import build
from verixrl.storm.checking import initial_values
from verixrl.storm.descriptions import Constants
from verixrl.storm.reading import Contents, contents_of, reward_named
from verixrl.storm.sources import open_source
from verixrl.worlds.prism_files import reading


@dataclass(frozen=True, eq=False)
class Read:
    contents: Contents
    conditions: list[Term]
    """The conditions whose states the contents give."""
    rewards: dict[str | int | None, str]
    """The name of each reward structure, by the way that the property names it."""


def answer_or_read(
    path: Path, constants: Constants, reward: str | None, term: Term, text: str, *, quick: bool
) -> CheckFindings | Read:
    """`quick` lets Storm answer: only the number is wanted, of the file as it is."""
    return reading(path, constants, partial(_work, path, constants, reward, term, text, quick))


def _work(
    path: Path, constants: Constants, reward: str | None, term: Term, text: str, quick: bool
) -> CheckFindings | Read:
    conditions = list(dict.fromkeys(conditions_in(term)))
    source = open_source(path, constants, list(map(str, conditions)))
    measures = [each for each in term.walk() if isinstance(each, Measure)]
    asked = [each.reward for each in measures if each.symbol == "reward"]
    names: dict[str | int | None, str] = {}
    for each in [*asked, *([None] if (source.rewards and not quick) or reward else [])]:
        # With no rewards in the file, a discounted value is that of reaching the goal.
        if source.rewards or reward or any(m.path.symbol != "discounted" for m in measures):
            names[each] = reward_named(source.rewards, reward if each is None else each, path)
    model = build(source)
    if quick and isinstance(term, Measure):
        formulas = dict(zip(conditions, source.conditions, strict=True))
        name = names.get(term.reward) if term.symbol == "reward" else None
        if values := initial_values(source, model, term, formulas, name):
            quantities = [
                each if isinstance(each, float) else Enclosure.of(each) for each in values
            ]
            quantity = weighted_sum((each, Fraction(1, len(values))) for each in quantities)
            value: Quantity | bool = quantity
            if term.comparison:
                threshold = threshold_of(term, source.arithmetic.constants)
                value = OPERATIONS[term.comparison](values[0], threshold)
            # A violating path, and the worst of several starts, need the model.
            if not term.comparison or (value and len(values) == 1):
                return CheckFindings(
                    value=value,
                    quantity=quantity,
                    reward=name,
                    name=path.stem,
                    n_states=model.nr_states,
                    n_initial=len(values),
                    deadlocks=model.labeling.get_states("deadlock").get_number_of_set_bits(),
                    has_choices=model.nr_choices > model.nr_states,
                    query=text,
                    mdp=None,
                    policy=None,
                )
    wanted = dict.fromkeys([*([names[None]] if None in names else []), *names.values()])
    return Read(contents_of(source, model, wanted), conditions, names)
