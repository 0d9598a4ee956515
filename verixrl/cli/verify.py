"""`verixrl verify`."""

from typing import Annotated, Any

import typer

import verixrl
from verixrl.cli.common import CellSize, Exact, Json, Model, show


def verify(
    model: Model,
    route: Annotated[str, typer.Option(help="A word over N, S, E and W, such as EESSS.")],
    cell_size: CellSize = 4,
    exact: Exact = False,
    as_json: Json = False,
    **flags: Any,
) -> None:
    """Check Theorems 14 and 15 on one corridor, beside the true values."""
    with verixrl.show_progress():
        result = verixrl.verify_corridor(model, route, cell_size=cell_size, exact=exact, **flags)
    show(result, as_json, passed=result.verified)
