"""A `.props` file: questions for a model checker, each with verixrl's own answer above it."""

from collections.abc import Iterable
from dataclasses import dataclass

from verixrl.core.enclosure import Enclosure
from verixrl.formats.prism.program import Program
from verixrl.formats.prism.syntax import comment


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
        if program.initial is not None and len(set(program.mdp.initial.values())) == 1:
            query = f'filter(avg, {query}, "init")'
        elif program.initial is not None:
            answer += "\nThat is the mean over initial states that are not equally likely."
        sections.append(f"{comment(f'{each.meaning}.{answer}')}{query};\n")
    return "\n".join(sections)
