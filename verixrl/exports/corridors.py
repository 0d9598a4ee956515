"""A corridor's local problem, or its alternative policy's chain, ready to be written."""

from pathlib import Path

from verixrl.corridors import programs
from verixrl.corridors.local import LocalProblem
from verixrl.corridors.options import success_range
from verixrl.prism.writing import program_of
from verixrl.prism.writing.properties import Property
from verixrl.storm.exports import Export


def corridor_files(local: LocalProblem, chain: bool, name: Path | str) -> dict[Path, str]:
    model = program_of(local.reference.model)
    if chain:
        program = programs.alternative_chain(model, local)
        meaning, chance = "The success probability", local.at_start(local.success)
        value = "The alternative policy's true value", local.at_start(local.alternative)
    else:
        program = programs.local_problem(model, local)
        meaning, chance = "The best success probability of any policy", success_range(local).best
        value = "The local value, V_L*", local.at_start(local.optimal)
    properties = [Property(meaning, programs.success_query(program), chance)]
    return Export(program, properties, *value).files(Path(name))
