"""A `.props` file: questions for a model checker, each with verixrl's own answer above it."""

from collections.abc import Iterable
from dataclasses import dataclass

from verixrl.core.enclosure import Enclosure
from verixrl.core.mdp import Mdp
from verixrl.core.names import identifier
from verixrl.logic.predicates import Predicate
from verixrl.prism.writing.program import Program
from verixrl.prism.writing.sets import SetWriter
from verixrl.prism.writing.syntax import comment


@dataclass(frozen=True)
class Property:
    meaning: str
    query: str
    value: Enclosure | None


def properties_text(program: Program, model_file: str, properties: Iterable[Property]) -> str:
    sections = [comment(f"Properties of {model_file}.")]
    for each in properties:
        answer = "" if each.value is None else f"\nverixrl: {each.value.text(12)}"
        query = each.query
        if program.initial is not None and len(set(program.model.initial.values())) == 1:
            query = f'filter(avg, {query}, "init")'
        elif program.initial is not None:
            answer += "\nThat is the mean over initial states that are not equally likely."
        sections.append(f"{comment(f'{each.meaning}.{answer}')}{query};\n")
    return "\n".join(sections)


def prism_atoms(mdp: Mdp, predicates: Iterable[Predicate]) -> dict[str, str]:
    """Each predicate as a PRISM property would spell it."""
    names: list[str] = []
    for variable in mdp.variables:
        names.append(identifier(variable.name, names))
    sets = SetWriter(mdp, tuple(names))
    return {
        each.name: f'"{each.expression}"'
        if each.expression in mdp.labels and identifier(each.expression) == each.expression
        else f"({' '.join(sets.formula(each.states).split())})"
        for each in predicates
    }
