"""`verixrl trace`."""

from pathlib import Path
from typing import Annotated, Any

import typer

import verixrl
from verixrl.cli.common import called
from verixrl.cli.parallel import Dask, Jobs


def trace(
    model: Annotated[str, typer.Argument(metavar="gym:ID", help="A finite environment.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="A .json.gz file to write.")],
    jobs: Jobs = None,
    dask: Dask = None,
    **flags: Any,
) -> None:
    """Save the exact model of a Gymnasium environment, found from its own code."""
    mdp = called(verixrl.trace, locals())
    from verixrl.views.numbers import counted

    sizes = f"{counted(mdp.n_states, 'state')} and {counted(len(mdp.initial), 'start')}"
    print(f"Wrote {output}: {mdp.name}, with {sizes}.")
    print(f"Variables: {', '.join(variable.name for variable in mdp.variables)}.")
    print(f"Labels: {', '.join(mdp.labels)}.")
