"""`verixrl falsify`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

import verixrl
from verixrl.cli.common import Json, show


def falsify(
    claim: Annotated[
        str | None,
        typer.Argument(
            metavar="[CLAIM]",
            help="Such as theorem-14, or the paper's false edge-pruning and prefix-pruning. "
            "Default: every claim that verixrl asserts.",
        ),
    ] = None,
    without: Annotated[
        list[str] | None,
        typer.Option(
            metavar="HYPOTHESIS", help="Drop nonnegative-rewards, true-values or valid-tau."
        ),
    ] = None,
    cases: Annotated[
        int | None,
        typer.Option(help="The most cases for each claim. Default: 150, or 3,000 if it is false."),
    ] = None,
    seed: Annotated[int, typer.Option(help="Another seed tries other cases.")] = 0,
    output: Annotated[
        Path,
        typer.Option(
            "--output",
            "-o",
            metavar="FOLDER",
            exists=True,
            file_okay=False,
            help="Where to save counterexamples as PRISM.",
        ),
    ] = Path(),
    as_json: Json = False,
) -> None:
    """Search small random models for a counterexample to a theorem."""
    with verixrl.show_progress():
        result = verixrl.falsify(claim, without=without or (), cases=cases, seed=seed)
    for path in result.save(output):
        print(f"Wrote {path}", file=sys.stderr)
    show(result, as_json, passed=not result.refuted)
