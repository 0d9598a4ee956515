"""`verixrl verify`."""

from typing import Annotated, Any

import typer

import verixrl
from verixrl.cli.common import ActionOrder, CellSize, Exact, Json, Model, called, show
from verixrl.cli.options import Avoid, Learn, Seed, Via
from verixrl.cli.outputs import Certificate, Outputs, Plot, Report


def verify(
    model: Model,
    route: Annotated[
        str | None, typer.Option(help="A word over N, S, E and W, such as EESSS.")
    ] = None,
    interior: Annotated[
        str | None, typer.Option(metavar="EXPR", help="The states to stay in, instead of a route.")
    ] = None,
    terminal: Annotated[
        str | None, typer.Option(metavar="EXPR", help="The states to reach, with --interior.")
    ] = None,
    cell_size: CellSize = 4,
    avoid: Avoid = None,
    via: Via = None,
    policy: Annotated[
        str | None,
        typer.Option(
            metavar="FILE", help="Follow this agent after the corridor, not the best policy."
        ),
    ] = None,
    learn: Learn = False,
    seed: Seed = None,
    parametric: Annotated[
        str | None, typer.Option(metavar="slip", help="Give the values as functions of slip.")
    ] = None,
    success: Annotated[
        str | None,
        typer.Option(metavar="NUMBER", help="Find the slips at which success is this likely."),
    ] = None,
    exact: Exact = False,
    action_order: ActionOrder = None,
    as_json: Json = False,
    report: Report = None,
    plot: Plot = None,
    certificate: Certificate = None,
    **flags: Any,
) -> None:
    """Check Theorems 14 and 15 on one corridor, beside the true values."""
    outputs = Outputs(report, plot, certificate)
    result = called(verixrl.verify_corridor, locals())
    outputs.save(result)
    show(result, as_json, passed=result.passed)
