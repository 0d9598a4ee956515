"""Programs derived from a model's own: discounted, confined to a region, or under a policy."""

from collections.abc import Mapping
from dataclasses import replace
from fractions import Fraction

import numpy as np

from verixrl.core.arrays import Ints, Mask
from verixrl.prism.writing.program import Branch, Command, Program, Reward
from verixrl.prism.writing.sets import conjunction
from verixrl.prism.writing.syntax import number

_STOPPED = "stopped"


def with_labels(program: Program, labels: Mapping[str, Mask]) -> Program:
    for label, states in labels.items():
        program, name = program.defining("formula", f"is_{label}", program.sets.formula(states))
        program = program.labelling(label, name)
    return program


def discounted(program: Program) -> Program:
    """Stop with probability 1 - gamma at each step: the reward until then is the value."""
    program, gamma = program.defining(
        "const double", "gamma", number(program.model.gamma), "The chance that the run goes on."
    )
    program, stopped = program.with_flag("has_stopped")
    program, rest = program.naming("rest")
    # All stopped runs meet in one state, which keeps the model from doubling.
    resets = zip(program.sets.names, program.model.state(min(program.model.initial)), strict=True)
    stop = Branch(
        f"1-{gamma}",
        (f"({stopped}'=true)", *(f"({name}'={str(value).lower()})" for name, value in resets)),
    )
    commands = [
        Command(
            command.action,
            conjunction(f"!{stopped}", command.guard),
            (*(_scaled(branch, gamma) for branch in command.branches), stop),
        )
        for command in program.commands
    ]
    return replace(
        program.labelling(_STOPPED, stopped),
        about=f"{program.about}\nDiscounted: every step ends the run with probability 1 - {gamma}, "
        "so the reward\ncollected before the end is the discounted value.",
        commands=(*commands, Command(rest, stopped, (Branch("1"),))),
    )


def nonnegative(program: Program) -> tuple[Program, int, Fraction]:
    """A discounted program with no negative reward, a sign, and an offset.

    Its value is offset + sign * the original's. Gains and costs cannot be optimised apart, but
    every policy expects 1 / (1 - gamma) steps, so a constant added to each step changes no choice.
    The smaller of the two constants that would do loses the fewest digits in a float engine.
    """
    values = [Fraction(0), *(each.value for each in program.rewards)]
    sign = 1 if -min(values) <= max(values) else -1
    extra = -min(sign * value for value in values)
    rewards = tuple(replace(each, value=extra + sign * each.value) for each in program.rewards)
    return replace(program, rewards=rewards), sign, extra / (1 - program.model.gamma)


def value_query(program: Program, sign: int = 1) -> str:
    """The discounted value, for a program that `discounted` made."""
    return program.query("R", f'F "{program.label_names[_STOPPED]}"', "max" if sign > 0 else "min")


def stopping_outside(
    program: Program, label: str, payoffs: Mapping[int, Fraction], otherwise: Fraction
) -> Program:
    """States without the label absorb, and are worth their payoff (Definition 12)."""
    inside = _formula(program, label)
    program, stay = program.naming("stay")
    share = 1 - program.model.gamma
    rewards = [replace(each, guard=conjunction(inside, each.guard)) for each in program.rewards]
    paid = {state: payoff for state, payoff in payoffs.items() if payoff != otherwise}
    unpaid = f"!({program.sets.listing(np.array(list(paid), int))})" if paid else "true"
    rewards.append(Reward(None, conjunction(f"!{inside}", unpaid), share * otherwise))
    rewards += [
        Reward(None, program.sets.listing(np.array([state])), share * payoff)
        for state, payoff in paid.items()
    ]
    commands = [replace(each, guard=conjunction(inside, each.guard)) for each in program.commands]
    return replace(
        program,
        commands=(*commands, Command(stay, f"!{inside}", (Branch("1"),))),
        rewards=tuple(rewards),
    )


def following(program: Program, choices: Ints, first: tuple[str, Ints] | None = None) -> Program:
    """The chain in which each state takes its choice among `choices`.

    `first` is a label and other choices, which are taken until the run first lacks that label
    (Definition 13). States with no choice given must never need one.
    """
    program, guards = _policy_formulas(program, choices, "takes")
    memory: tuple[str, ...] = ()
    if first is not None:
        program, early = _policy_formulas(program, first[1], "first_takes")
        program, left = program.with_flag("has_left")
        program, switched = program.defining(
            "formula",
            "switched",
            f"{left} | !{_formula(program, first[0])}",
            "Delta in Definition 13: the run is outside now, or has been.",
        )
        guards = {name: f"({switched} ? {guards[name]} : {early[name]})" for name in guards}
        memory = (f"({left}'={switched})",)
    commands = tuple(
        Command(
            command.action,
            conjunction(guards.get(command.action, "true"), command.guard),
            tuple(Branch(each.probability, (*each.updates, *memory)) for each in command.branches),
        )
        for command in program.commands
    )
    return replace(program, kind="dtmc", commands=commands)


def _policy_formulas(program: Program, choices: Ints, verb: str) -> tuple[Program, dict[str, str]]:
    mdp = program.model
    states, actions = mdp.choice_states[choices], mdp.choice_actions[choices]
    deciding = mdp.mask(states)
    guards = {}
    for action, name in enumerate(program.action_names):
        formula = program.sets.formula(mdp.mask(states[actions == action]), deciding)
        program, guards[name] = program.defining("formula", f"{verb}_{name}", formula)
    return program, guards


def _formula(program: Program, label: str) -> str:
    return dict(program.labels)[program.label_names[label]]


def _scaled(branch: Branch, factor: str) -> Branch:
    probability = branch.probability
    if probability == "1":
        return replace(branch, probability=factor)
    simple = probability.startswith("(") or "-" not in probability
    return replace(branch, probability=f"{factor}*{probability if simple else f'({probability})'}")
