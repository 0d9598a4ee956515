"""`verixrl train`."""

from pathlib import Path
from typing import Annotated, Any

import typer

import verixrl
from verixrl.cli.common import Json, Model, called, show


def train(
    model: Model,
    output: Annotated[
        Path, typer.Option("--output", "-o", help="A table (.csv) or a Q-table (.npy) to write.")
    ],
    formula: Annotated[
        str | None, typer.Option(help="Learn to fulfil this LTL formula, not to collect rewards.")
    ] = None,
    predicates: Annotated[
        str | None, typer.Option(help="Names for the formula, such as 'near=row<3'.")
    ] = None,
    temperature: Annotated[
        str, typer.Option(metavar="NUMBER", help="Act by softmax over Q-values; 0 is greedy.")
    ] = "0",
    noise: Annotated[
        str, typer.Option(metavar="NUMBER", help="The chance of a uniformly random action.")
    ] = "0",
    seed: Annotated[int, typer.Option(help="The same seed gives the same agent.")] = 0,
    sweeps: Annotated[
        int | None, typer.Option(help="Samples of each action in each state. Default: by size.")
    ] = None,
    as_json: Json = False,
    **flags: Any,
) -> None:
    """Learn an agent by tabular Q-learning, and prove how good it is."""
    result = called(verixrl.train, locals())
    show(result, as_json)
