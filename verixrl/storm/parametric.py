"""Storm's parametric engine: a chain's value as a rational function of one constant."""

from dataclasses import replace
from fractions import Fraction
from typing import Any

import stormpy

from verixrl.prism.writing import Program
from verixrl.prism.writing.syntax import number
from verixrl.storm.text import build_exactly, parse, to_fraction

Polynomial = dict[int, Fraction]
"""The coefficient of each power."""


def rational_functions(
    program: Program, query: str, constant: str, most_states: int
) -> list[tuple[Polynomial, Polynomial]] | None:
    """A numerator and a denominator for each initial state; None if the chain is too large.

    They hold wherever no transition's probability vanishes.
    """
    parsed = parse(_redefined(program, constant, "").text())
    options = stormpy.BuilderOptions(build_full=True)
    chain = stormpy.build_model[stormpy.RationalFunction](parsed, options=options)
    if chain.nr_states > most_states:
        return None
    found = stormpy.model_checking(chain, stormpy.parse_property(query, parsed))
    functions = (found.get_value(state) for state in chain.initial_states)
    return [(_polynomial(each.numerator), _polynomial(each.denominator)) for each in functions]


def values_at(program: Program, query: str, constant: str, value: Fraction) -> list[Fraction]:
    """The exact value of each initial state, with the constant set."""
    parsed = parse(_redefined(program, constant, f" = {number(value)}").text())
    chain = build_exactly(parsed)
    found = stormpy.model_checking(chain, stormpy.parse_property(query, parsed))
    return [to_fraction(found.get_value(state)) for state in chain.initial_states]


def _redefined(program: Program, constant: str, assignment: str) -> Program:
    declaration = f"const double {constant}"
    definitions = tuple(
        f"{declaration}{assignment};\n" if f"{declaration} =" in text else text
        for text in program.definitions
    )
    return replace(program, definitions=definitions)


def _polynomial(factorised: Any) -> Polynomial:
    if factorised.is_constant():
        return {0: to_fraction(factorised.constant_part())}
    return {term.tdeg: to_fraction(term.coeff) for term in factorised.polynomial()}
