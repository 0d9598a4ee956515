"""`verixrl check`."""

from pathlib import Path
from typing import Annotated, Any

import typer

import verixrl
from verixrl.cli.common import ActionOrder, Exact, Json, Model, called, show
from verixrl.cli.outputs import Outputs, Plot, Report


def check(
    model: Model,
    property: Annotated[
        str,
        typer.Argument(
            metavar="PROPERTY", help="""In PRISM's language, such as 'Pmax=? [F "goal"]'."""
        ),
    ],
    policy: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="Check this agent: a .csv, .npy, .onnx or .zip file."),
    ] = None,
    save_policy: Annotated[
        Path | None, typer.Option(metavar="FILE.csv", help="Write an optimal policy as a table.")
    ] = None,
    timeout: Annotated[
        float | None, typer.Option(metavar="SECONDS", help="Give up after this long.")
    ] = None,
    exact: Exact = False,
    action_order: ActionOrder = None,
    as_json: Json = False,
    report: Report = None,
    plot: Plot = None,
    **flags: Any,
) -> None:
    """Compute a probability or a reward of a model, or of an agent in it."""
    outputs = Outputs(report, plot, table=save_policy)
    result = called(verixrl.check, locals())
    from verixrl.formats.policy_tables import policy_csv

    outputs.save(result, policy_csv(result.optimal_policy) if save_policy else "")
    show(result, as_json, passed=result.value is not False)
