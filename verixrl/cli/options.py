"""`verixrl options`."""

from typing import Annotated, Any

import typer

import verixrl
from verixrl.cli.common import CellSize, Exact, Json, Model, show


def options(
    model: Model,
    epsilon: Annotated[
        str, typer.Option(metavar="NUMBER", help="The share of the best value to keep.")
    ] = "0.9",
    top: Annotated[int, typer.Option(help="The most options to find.")] = 3,
    cell_size: CellSize = 4,
    cells: Annotated[
        int | None, typer.Option(help="End routes after this many cells, not at a goal.")
    ] = None,
    every: Annotated[
        bool, typer.Option("--all", help="List every route of up to --cells cells (Algorithm 1).")
    ] = False,
    exact: Exact = False,
    as_json: Json = False,
    **flags: Any,
) -> None:
    """Find distinct near-optimal routes, and verify each."""
    with verixrl.show_progress():
        result = verixrl.find_options(
            model,
            epsilon=epsilon,
            top=top,
            cell_size=cell_size,
            cells=cells,
            all=every,
            exact=exact,
            **flags,
        )
    show(result, as_json, passed=result.verified)
