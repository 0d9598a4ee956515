"""`verixrl audit`."""

from pathlib import Path
from typing import Annotated, Any

import typer

import verixrl
from verixrl.cli.common import ActionOrder, Json, show
from verixrl.cli.options import Avoid, Via


def audit(
    certificate: Annotated[
        Path, typer.Argument(metavar="CERTIFICATE", help="A file saved with --certificate.")
    ],
    model: Annotated[
        str | None,
        typer.Option("--model", metavar="MODEL", help="Confirm that it is about this model."),
    ] = None,
    policy: Annotated[
        str | None, typer.Option(metavar="FILE", help="Confirm that it is about this agent.")
    ] = None,
    lean: Annotated[
        bool, typer.Option("--lean", help="Also run the checker that is proved correct in Lean.")
    ] = False,
    action_order: ActionOrder = None,
    avoid: Avoid = None,
    via: Via = None,
    as_json: Json = False,
    **flags: Any,
) -> None:
    """Re-check a saved result in exact arithmetic, without any solver."""
    with verixrl.show_progress():
        result = verixrl.audit(
            certificate,
            model,
            policy=policy,
            lean=lean,
            action_order=action_order,
            avoid=avoid,
            via=via,
            **flags,
        )
    show(result, as_json, passed=result.passed)
