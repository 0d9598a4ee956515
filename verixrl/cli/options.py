"""`verixrl options`."""

from typing import Annotated, Any

import typer

import verixrl
from verixrl.cli.common import ActionOrder, Exact, Json, Model, called, show
from verixrl.cli.outputs import Certificate, Outputs, Plot, Report
from verixrl.cli.parallel import Dask, Jobs

Learn = Annotated[
    bool, typer.Option("--learn", help="Q-learn each corridor's policy from samples.")
]
Avoid = Annotated[str | None, typer.Option(metavar="EXPR", help="States that a route must avoid.")]
Via = Annotated[
    str | None, typer.Option(metavar="EXPR", help="States, one of which a route must pass.")
]
Seed = Annotated[int | None, typer.Option(help="The seed of --learn. Default: 0.")]


def options(
    model: Model,
    epsilon: Annotated[
        str, typer.Option(metavar="NUMBER", help="The share of the best value to keep.")
    ] = "0.9",
    top: Annotated[int, typer.Option(help="The most options to find.")] = 3,
    cell_size: Annotated[
        int | None,
        typer.Option(help="The side of a cell. Default: 4, or less to tell routes apart."),
    ] = None,
    cells: Annotated[
        int | None, typer.Option(help="End routes after this many cells, not at a goal.")
    ] = None,
    all: Annotated[
        bool, typer.Option("--all", help="List every route of up to --cells cells (Algorithm 1).")
    ] = False,
    avoid: Avoid = None,
    via: Via = None,
    policy: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="Judge options against this agent, not the best policy."),
    ] = None,
    learn: Learn = False,
    seed: Seed = None,
    safest: Annotated[
        bool, typer.Option("--safest", help="Give up value, down to epsilon, for more success.")
    ] = False,
    exact: Exact = False,
    jobs: Jobs = None,
    dask: Dask = None,
    action_order: ActionOrder = None,
    as_json: Json = False,
    report: Report = None,
    plot: Plot = None,
    certificate: Certificate = None,
    **flags: Any,
) -> None:
    """Find distinct near-optimal routes, and verify each."""
    outputs = Outputs(report, plot, certificate)
    result = called(verixrl.find_options, locals())
    outputs.save(result)
    show(result, as_json, passed=result.verified)
