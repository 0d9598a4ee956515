"""The flags of commands that have independent work to spread."""

from typing import Annotated

import typer

Jobs = Annotated[int | None, typer.Option(help="How many cores to use. Default: all.")]
Dask = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask scheduler's workers.")
]
