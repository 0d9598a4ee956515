"""`verixrl sample`."""

import signal
from pathlib import Path
from typing import Annotated, Any

import typer

import verixrl
from verixrl.cli.common import ActionOrder, Json, called, show


def _text(metavar: str, text: str) -> Any:
    return typer.Option(metavar=metavar, help=text)


def sample(
    simulator: Annotated[str, typer.Argument(metavar="gym:ID", help="Or gym:MODULE:ID.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The model to write (.json).")],
    bins: Annotated[
        str | None,
        _text(
            "SPEC", "A count for each entry of the observation, or NAME=INDEX:LOW:HIGH:COUNT,..."
        ),
    ] = None,
    actions: Annotated[
        str | None, _text("SPEC", "Values for each dimension of a Box, or NAME=VALUE,...")
    ] = None,
    labels: Annotated[str | None, _text("SPEC", "NAME=info.KEY or NAME=EXPR, with commas.")] = None,
    unsafe: Annotated[
        str | None, _text("A,B", "The labels assumed where unvisited. Default: all but goal.")
    ] = None,
    policy: Annotated[
        str | None, _text("FILE", "A network to record (.onnx, .zip); sampled:FILE draws actions.")
    ] = None,
    steps: Annotated[int, typer.Option(help="How many transitions to count.")] = 100_000,
    runs: Annotated[int, typer.Option(help="Fresh runs to set beside each result.")] = 500,
    hold: Annotated[int, typer.Option(help="Simulator steps in one transition.")] = 1,
    episode_steps: Annotated[int, typer.Option(help="The most transitions in one episode.")] = 1000,
    seed: Annotated[int, typer.Option(help="The same seed gives the same model.")] = 0,
    resume: Annotated[bool, typer.Option("--resume", help="Add to the output's counts.")] = False,
    gamma: Annotated[str, _text("NUMBER", "The model's discount.")] = "0.95",
    const: Annotated[str | None, _text("A=1,B=2", "The environment's keyword arguments.")] = None,
    coordinates: Annotated[
        str | None, _text("X,Y", "The variables that place a state. Default: the first two.")
    ] = None,
    action_order: ActionOrder = None,
    as_json: Json = False,
) -> None:
    """Estimate a finite model from a simulator."""
    result = called(verixrl.sample, locals())
    show(result, as_json)
    if result.interrupted:
        raise typer.Exit(128 + signal.SIGINT)
