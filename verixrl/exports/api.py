"""`export`: a model, a local problem or a policy's chain, with properties that give our numbers."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

from rich.text import Text

from verixrl.agents.loading import PolicySource, optional_policy
from verixrl.core.errors import InputError
from verixrl.core.mdp import Mdp
from verixrl.core.progress import stage
from verixrl.corridors.api import corridor_of
from verixrl.corridors.local import LocalProblem
from verixrl.corridors.options import Option
from verixrl.corridors.reference import Reference, ending_at_goals
from verixrl.exports.corridors import corridor_files
from verixrl.formats.documents import document
from verixrl.formats.files import output_path, policy_path, write_files
from verixrl.prism.writing import program_of
from verixrl.prism.writing.notes import with_note
from verixrl.prism.writing.properties import Property
from verixrl.simulators.fresh_runs import caveat
from verixrl.solvers import optimum
from verixrl.storm.exports import EXPORT_SUFFIXES, Export, model_export
from verixrl.views.results import Printed
from verixrl.worlds.flags import ModelFlags
from verixrl.worlds.loading import ModelSource, open_model

if TYPE_CHECKING:
    from verixrl.logic.predicates import PredicateSource


@dataclass(frozen=True, repr=False)
class ExportResult(Printed):
    """The files that were written."""

    files: tuple[Path, ...]
    agent_reading: str | None = None

    def headline(self) -> str:
        return f"Wrote {self.files[0]}."

    def to_json(self) -> str:
        return document(
            "export", {"files": [*map(str, self.files)], "agent_reading": self.agent_reading}
        )

    def __rich__(self) -> Text:
        lines = [self.agent_reading, *(f"Wrote {path}" for path in self.files)]
        return Text("\n".join(filter(None, lines)))


def export(
    model: ModelSource,
    output: str | os.PathLike[str],
    *,
    route: str | Option | None = None,
    chain: bool = False,
    policy: PolicySource | None = None,
    action_order: str | Sequence[str] | None = None,
    formula: str | None = None,
    predicates: "PredicateSource" = None,
    cell_size: int = 4,
    exact: bool = False,
    **flags: Unpack[ModelFlags],
) -> ExportResult:
    """Write a model for PRISM or Storm, with properties that give verixrl's numbers.

    Args:
        model: Anything that `load` opens.
        output: A .prism, .jani or .drn file. Its `.props` and a discounted pair go beside it.
        route: Write this corridor's local problem instead.
        chain: With `route`, write the chain that its alternative policy induces.
        policy: Write the chain that this agent induces.
        action_order: The actions of the agent's columns or numbers, if not in the model's order.
        formula: Write the product with this formula's automaton, and the automaton as HOA.
        predicates: Names for the formula to use.
        cell_size: The side of a route's cells.
        exact: Use fractions on a model too large to get them by default.
        **flags: The model flags, as for `load`.

    Returns:
        The files that were written.

    Raises:
        InputError: If an input is wrong, or a file that verixrl did not write would be replaced.

    Examples:
        >>> [path.name for path in verixrl.export("two-ways", "lake.prism").files]
        ['lake.prism', 'lake.props', 'lake.discounted.prism', 'lake.discounted.props']
    """
    path = output_path(output, EXPORT_SUFFIXES)
    if chain and route is None:
        raise InputError("`chain` needs `route`: it is the chain of that route's policy.")
    if sum(each is not None for each in (route, policy, formula)) > 1:
        raise InputError("give only one of `route`, `policy` and `formula`.")
    if predicates and formula is None:
        raise InputError("`predicates` needs `formula`.")
    mdp = open_model(model, flags)
    agent = optional_policy(mdp, policy, action_order)
    with stage("Writing the model"):
        if route is not None:
            mdp = ending_at_goals(mdp)
            corridor = corridor_of(mdp, route, cell_size)
            local = LocalProblem(Reference.of(mdp, None, exact), corridor).sharpened()
            files = corridor_files(local, chain, path)
        elif formula is not None:
            files = _product_files(mdp, formula, predicates, exact, path)
        else:
            files = model_export(agent.model if agent else mdp, agent, exact).files(path)
    if (estimated := caveat(mdp)) is not None:
        files = with_note(files, str(estimated))
    companions = {name: text for name, text in files.items() if name != path}
    write_files({path: files[path]}, [mdp.source, policy_path(policy)], companions)
    return ExportResult(tuple(files), agent.reading if agent else None)


def _product_files(
    mdp: Mdp, formula: str, predicates: "PredicateSource", exact: bool, path: Path
) -> dict[Path, str]:
    from verixrl.exports.formulas import formula_files

    found = formula_files(mdp, formula, predicates, exact=exact)
    program = program_of(found.model)
    chance = Property(found.meaning, program.query("P", found.path), found.value)
    value = optimum(found.model, exact or None).mean(found.model.initial)
    files = Export(program, [chance], "The best discounted value of fulfilling it", value).files(
        path
    )
    return files | {path.with_suffix(".hoa"): found.hoa}
