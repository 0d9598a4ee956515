"""Storm's exact engine on PRISM text: its values, and other file formats."""

import tempfile
from collections.abc import Sequence
from fractions import Fraction
from pathlib import Path
from typing import Any

import stormpy

from verixrl.core.states import State
from verixrl.formats.jani import with_numbers
from verixrl.prism.writing.syntax import without_numbers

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


def exact_values(text: str, query: str, variables: Sequence[str]) -> list[tuple[State, Fraction]]:
    """The query's value in each reachable state, by the values of `variables`.

    Other variables are flags that a rewrite added; only states with all of them false are given.
    """
    program = parse(text)
    model = build_exactly(program)
    columns = valuations_of(model)
    states = list(zip(*(columns.pop(name) for name in variables), strict=True))
    result = stormpy.model_checking(model, stormpy.parse_property(query, program))
    return [
        (states[number], to_fraction(value))
        for number, value in enumerate(result.get_value_vector())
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
