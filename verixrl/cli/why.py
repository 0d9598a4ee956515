"""`verixrl why`."""

from typing import Annotated, Any

import typer

import verixrl
from verixrl.cli.common import ActionOrder, Agent, Exact, Json, Model, called, show
from verixrl.cli.outputs import Outputs, Plot, Report


def why(
    model: Model,
    policy: Agent,
    property: Annotated[
        str | None,
        typer.Option(help="""What to judge by, such as 'Pmin=? [F "hole"]'. Default: the value."""),
    ] = None,
    state: Annotated[
        str | None,
        typer.Option(metavar="PLACE", help="Set the agent's action here against another."),
    ] = None,
    instead: Annotated[
        str | None, typer.Option(metavar="ACTION", help="That other action. Default: the best.")
    ] = None,
    exact: Exact = False,
    action_order: ActionOrder = None,
    as_json: Json = False,
    report: Report = None,
    plot: Plot = None,
    **flags: Any,
) -> None:
    """Find the decisions that cost an agent most."""
    outputs = Outputs(report, plot)
    result = called(verixrl.why, locals())
    outputs.save(result)
    show(result, as_json)
