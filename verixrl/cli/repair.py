"""`verixrl repair`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import typer

import verixrl
from verixrl.cli.common import ActionOrder, Agent, Exact, Json, Model, called, show
from verixrl.cli.outputs import Certificate, Outputs, Plot, Report


def repair(
    model: Model,
    property: Annotated[
        str, typer.Argument(metavar="PROPERTY", help="""A bound, such as 'P<=0.05 [F "hole"]'.""")
    ],
    policy: Agent,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE.csv", help="Write the repaired policy."),
    ] = None,
    exact: Exact = False,
    action_order: ActionOrder = None,
    as_json: Json = False,
    report: Report = None,
    plot: Plot = None,
    certificate: Certificate = None,
    **flags: Any,
) -> None:
    """Change few of an agent's decisions so that it provably meets a requirement."""
    outputs = Outputs(report, plot, certificate, output)
    result = called(verixrl.repair, locals() | {"output": None})
    if result.holds:
        outputs.save(result, result.to_csv() if output else "")
    else:
        replace(outputs, table=None).save(result)
    show(result, as_json, passed=result.holds)
