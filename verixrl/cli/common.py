"""What all commands share: the model flags, printing, and turning errors into exit statuses."""

import functools
import inspect
import re
import signal
import sys
import tempfile
import traceback
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import typer

import verixrl
from verixrl.core.errors import BugError, InputError, VerixrlError

if TYPE_CHECKING:
    from verixrl.views.results import Printed

Model = Annotated[
    str,
    typer.Argument(
        metavar="MODEL",
        help="A bundled name, gym:ID, or a file: a map (.txt, .map), a scenario (.toml), "
        "PRISM, JANI, a sampled model (.json) or a traced one (.json.gz).",
    ),
]
Agent = Annotated[
    str, typer.Option(metavar="FILE", help="The agent: a table, a network, or py:FILE.py:NAME.")
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON instead of text.")]
Exact = Annotated[bool, typer.Option("--exact", help="Use fractions, however large the model.")]
CellSize = Annotated[int, typer.Option(help="The side of a cell, in tiles.")]
ActionOrder = Annotated[
    str | None,
    typer.Option(
        metavar="A,B,...",
        help="The agent's actions, in the order of its columns or numbers. Default: the model's.",
    ),
]

received: list[int] = []
"""The signals that have asked this process to end."""

_OUTPUTS = ("as_json", "report", "plot", "certificate", "save_policy", "outputs")
_Found = TypeVar("_Found")
_MODEL_FLAGS = {
    "gamma": ("NUMBER", "The discount, from 0 to below 1. Default: 0.95."),
    "slip": ("NUMBER", "The chance of moving sideways on a map. Default: 0.1."),
    "start": ("PLACE", "ROW,COL or an expression."),
    "goal": ("PLACE", "ROW,COL or an expression. Default: the label goal."),
    "const": ("N=2,K=4", "Constants of a PRISM or JANI file, or keyword arguments of gym:ID."),
    "reward": ("NAME", "The reward structure of a PRISM or JANI file to maximise."),
    "cost": ("NAME", "The same, for a structure to keep low."),
    "coordinates": ("X,Y", "The variables that place a state in space."),
    "simulator": ("gym:ID", "Where a sampled model gets its fresh runs, if it asks for this."),
    "wrapper": ("MODULE.CLASS", "Wrap gym:ID; arguments go in brackets. Repeat it for several."),
    "reset_seed": ("N", "Start as reset(seed=N) does. Default: in every way that reset can."),
    "time_limit": ("N|none", "The steps after which an episode is cut off. Default: gym:ID's own."),
    "labels": ("SPEC", "More labels for gym:ID, as NAME=info.KEY or NAME=reward<0, with commas."),
    "max_states": ("N", "How many states of gym:ID to trace before giving up."),
}


_flags = {"to_json()": "json", "formulas": "formula"}
"""The flag for each argument that the library's messages may name in backticks."""


def with_flags(text: str) -> str:
    return re.sub(r"`([\w()]+)`", lambda m: f"--{_flags[m[1]]}" if m[1] in _flags else m[0], text)


def called(function: Callable[..., _Found], arguments: dict[str, Any]) -> _Found:
    """Pass a command's arguments on to its function, but for those that say where results go."""
    own = {name: value for name, value in arguments.items() if name not in _OUTPUTS}
    with verixrl.show_progress(), verixrl.dask_cluster(own.pop("dask", None)) as executor:
        return function(
            **own.pop("flags", {}), **own, **({"executor": executor} if executor else {})
        )


def show(result: "Printed", as_json: bool, *, passed: bool = True) -> None:
    """Print a result. Exit with status 1 unless it `passed`."""
    from rich.console import Console

    console = Console(highlight=False)
    if as_json or not console.is_terminal:
        print(result.to_json() if as_json else with_flags(str(result)), flush=True)
    else:
        with console.capture() as capture:
            console.print(result)
        print(with_flags(capture.get()), end="", flush=True)
    if not passed:
        raise typer.Exit(1)


def reported(error: Exception) -> int:
    """Say what went wrong in one line, and give the exit status: never 1, which means false."""
    if received:  # Numba and imports turn an interrupt into other errors.
        return 128 + received[0]
    if isinstance(error, BrokenPipeError):
        return 128 + signal.SIGPIPE
    status, message = InputError.status, str(error)
    if isinstance(error, VerixrlError):
        status = error.status
    elif isinstance(error, MemoryError):
        message = "out of memory. Try a smaller model."
    elif not isinstance(error, OSError):
        status = BugError.status
        cause = "".join(message.strip().splitlines()[-1:])[:200]
        message = f"this is a bug in verixrl ({type(error).__name__}: {cause}). Please report it."
    with suppress(OSError):
        if status == BugError.status:
            with tempfile.NamedTemporaryFile(
                "w", prefix="verixrl-bug-", suffix=".txt", delete=False
            ) as log:
                print(sys.argv, sys.version, *traceback.format_exception(error), sep="\n", file=log)
            message = f"{message.splitlines()[0]} The traceback is in {log.name}."
    with suppress(OSError):
        print(f"error: {with_flags(message)}", file=sys.stderr)
    return status


def command(function: Callable[..., None]) -> Callable[..., None]:
    """Add the model flags if the function takes `**flags`, and report errors in one line."""

    @functools.wraps(function)
    def run(**arguments: Any) -> None:
        if hasattr(sys.stdout, "reconfigure"):
            sys.stdout.reconfigure(errors="replace")
        try:
            function(**arguments)
        except typer.Exit:
            raise
        except Exception as error:
            raise typer.Exit(reported(error)) from None

    parameters = dict(inspect.signature(function).parameters)
    if parameters.pop("flags", None):
        for name, (metavar, text) in _MODEL_FLAGS.items():
            flag = f"--{name.replace('_', '-')}"
            kind = list[str] | None if name == "wrapper" else str | None
            option = typer.Option(flag, metavar=metavar, help=text, rich_help_panel="Model")
            parameters[name] = inspect.Parameter(
                name,
                inspect.Parameter.KEYWORD_ONLY,
                default=None,
                annotation=Annotated[kind, option],
            )
    _flags.update({name: name.replace("_", "-") for name in parameters})
    run.__signature__ = inspect.Signature(list(parameters.values()))  # type: ignore[attr-defined]
    run.__annotations__ = {name: each.annotation for name, each in parameters.items()}
    return run
