"""`verixrl explain`."""

from typing import Annotated, Any, Literal

import typer

import verixrl
from verixrl.cli.common import ActionOrder, Exact, Json, Model, called, show
from verixrl.cli.outputs import Certificate, Outputs, Plot, Report
from verixrl.cli.parallel import Dask, Jobs


def _searching(text: str) -> Any:
    return typer.Option(help=text, rich_help_panel="Search")


def explain(
    model: Model,
    policy: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="The agent: a table, a network, or py:FILE.py:NAME."),
    ] = None,
    episodes: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="Instead, its log: CSV, or a Minari dataset's folder."),
    ] = None,
    predicates: Annotated[
        list[str] | None,
        typer.Option(metavar="A,B=EXPR", help="Labels and definitions. Default: every label."),
    ] = None,
    formulas: Annotated[
        list[str] | None,
        typer.Option(
            "--formula", metavar="LTL", help="Rank this formula instead of searching. Repeatable."
        ),
    ] = None,
    ends: Annotated[
        str | None,
        typer.Option(metavar="EXPR", help="Where episodes end, besides absorbing states."),
    ] = None,
    discover: Annotated[
        bool, typer.Option("--discover", help="Propose predicates over the state variables.")
    ] = False,
    top: Annotated[int, typer.Option(help="How many explanations to show.")] = 3,
    score: Annotated[
        Literal["default", "poster"], _searching("How to score a formula.")
    ] = "default",
    space: Annotated[
        Literal["default", "poster", "poster-flat"], _searching("Which formulas to try.")
    ] = "default",
    search: Annotated[
        Literal["auto", "exhaustive", "local"], _searching("How to go through them.")
    ] = "auto",
    starts: Annotated[int, _searching("How often the local search starts.")] = 10,
    seed: Annotated[int, _searching("The seed of those starts.")] = 0,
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
    """Say what an agent is trying to do, as an LTL formula."""
    outputs = Outputs(report, plot, certificate)
    result = called(
        verixrl.explain, locals() | {"formulas": formulas or (), "predicates": predicates or None}
    )
    outputs.save(result)
    show(result, as_json)
