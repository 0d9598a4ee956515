"""`verixrl export`."""

from pathlib import Path
from typing import Annotated, Any

import typer

import verixrl
from verixrl.cli.common import ActionOrder, CellSize, Exact, Json, Model, called, show


def export(
    model: Model,
    output: Annotated[
        Path, typer.Option("--output", "-o", help="A .prism, .jani or .drn file to write.")
    ],
    route: Annotated[str | None, typer.Option(help="Write this route's local problem.")] = None,
    chain: Annotated[
        bool, typer.Option("--chain", help="Write the chain of the route's alternative policy.")
    ] = False,
    policy: Annotated[
        str | None, typer.Option(metavar="FILE", help="Write the chain that this agent induces.")
    ] = None,
    formula: Annotated[
        str | None, typer.Option(help="Write the product with this LTL formula, and its automaton.")
    ] = None,
    predicates: Annotated[
        str | None, typer.Option(help="Names for the formula to use, such as 'near=row<3'.")
    ] = None,
    cell_size: CellSize = 4,
    exact: Exact = False,
    action_order: ActionOrder = None,
    as_json: Json = False,
    **flags: Any,
) -> None:
    """Write a model for PRISM or Storm, with properties that re-derive our numbers."""
    result = called(verixrl.export, locals())
    show(result, as_json)
