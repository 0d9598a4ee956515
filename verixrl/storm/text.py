"""Storm's exact engine on PRISM text: values to compare with ours, and other file formats."""

import tempfile
from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction
from pathlib import Path
from typing import Any

import stormpy

from verixrl.core.mdp import State
from verixrl.formats.jani import with_numbers
from verixrl.formats.prism.syntax import without_numbers

stormpy.developer.set_log_level(stormpy.developer.LogLevel.OFF)


def to_fraction(value: Any) -> Fraction:
    """Storm's rationals only come out as text, which can be too long for `int`."""
    if len(text := str(value)) < 4000:
        return Fraction(text)
    import flint

    numerator, _, denominator = text.partition("/")
    return Fraction(int(flint.fmpz(numerator)), int(flint.fmpz(denominator or 1)))


def parse(text: str) -> Any:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.prism")
        path.write_text(text, encoding="utf-8")
        # Simplifying would drop the variables that are never written.
        return stormpy.parse_prism_program(path, simplify=False)


def build_exactly(program: Any) -> Any:
    options = stormpy.BuilderOptions()
    options.set_build_all_labels()
    options.set_build_all_reward_models()
    options.set_build_state_valuations()
    options.set_build_choice_labels()
    options.set_exploration_checks()  # Otherwise bad rows and out-of-range updates pass silently.
    return stormpy.build_model[stormpy.Rational](program, options=options)


def valuations_of(model: Any) -> dict[str, list[int]]:
    """Each variable's value in each state."""
    valuations = model.state_valuations
    # Not `program.variables`: that includes constants, and asking for one of those crashes.
    return {
        each.name: valuations.get_values_states(each) for each in valuations.get_all_variables()
    }


def exact_values(
    text: str, query: str, variables: Sequence[str], policy: Mapping[State, str] | None = None
) -> list[tuple[State, Fraction]]:
    """The query's value in each reachable state, by the values of `variables`.

    Other variables are flags that a rewrite added; only states with all of them false are given.

    Storm's exact optimisation is slow. Given an action for each state, it evaluates that policy
    for a maximal reward instead, and each choice that would do better adds a second, larger value
    for its state. So each state has one value exactly when the policy is optimal.
    """
    program = parse(text)
    model = build_exactly(program)
    columns = valuations_of(model)
    states = list(zip(*(columns.pop(name) for name in variables), strict=True))
    checked = model
    if policy is not None and model.is_nondeterministic_model:
        checked = _chain(model, [policy.get(state) for state in states])
    values = stormpy.model_checking(
        checked, stormpy.parse_property(query, program)
    ).get_value_vector()
    found = [*enumerate(values), *(_improvements(model, values) if checked is not model else ())]
    return [
        (states[number], to_fraction(value))
        for number, value in found
        if not any(flags[number] for flags in columns.values())
    ]


def converted(text: str, suffix: str) -> str:
    """A program that verixrl wrote, as `.jani` or `.drn` text with exact numbers."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, f"model{suffix}")
        if suffix == ".drn":
            stormpy.io.export_to_drn(build_exactly(parse(text)), path)
            return path.read_text(encoding="utf-8")
        # Storm's JANI writer rounds to doubles, so it gets open constants in place of numbers.
        opened, numbers = without_numbers(text)
        stormpy.io.export_jani_to_file(path, parse(opened).to_jani())
        return with_numbers(path.read_text(encoding="utf-8"), numbers)


def _chain(model: Any, actions: list[str | None]) -> Any:
    """The model with one choice in each state: the named one, or else the first."""
    builder = stormpy.datastructures.SparseMatrixBuilder[stormpy.Rational](columns=model.nr_states)
    matrix, starts = model.transition_matrix, model.nondeterministic_choice_indices
    labelling, paid, rewards = model.choice_labeling, _rewards(model), []
    for state, action in enumerate(actions):
        rows = range(starts[state], starts[state + 1])
        row = next((row for row in rows if action in labelling.get_labels_of_choice(row)), rows[0])
        rewards.append(paid[row])
        for entry in matrix.get_row(row):
            builder.add_next_value(state, entry.column, entry.value)
    named = {"reward": stormpy.models.SparseRewardModel[stormpy.Rational](rewards)}
    parts = stormpy.models.SparseModelComponents[stormpy.Rational]
    return stormpy.models.SparseDtmc[stormpy.Rational](
        parts(builder.build(), model.labeling, named)
    )


def _improvements(model: Any, values: list[Any]) -> Iterator[tuple[int, Any]]:
    matrix, starts = model.transition_matrix, model.nondeterministic_choice_indices
    paid = _rewards(model)
    for state, value in enumerate(values):
        for row in range(starts[state], starts[state + 1]):
            ahead = (entry.value * values[entry.column] for entry in matrix.get_row(row))
            if (worth := sum(ahead, paid[row])) > value:
                yield state, worth


def _rewards(model: Any) -> list[Any]:
    """What each choice pays."""
    (rewards,), starts = model.reward_models.values(), model.nondeterministic_choice_indices
    paid = [stormpy.Rational(0)] * model.nr_choices
    if rewards.has_state_action_rewards:
        paid = list(rewards.state_action_rewards)
    if rewards.has_state_rewards:
        for state, reward in enumerate(rewards.state_rewards):
            for row in range(starts[state], starts[state + 1]):
                paid[row] = paid[row] + reward
    return paid
