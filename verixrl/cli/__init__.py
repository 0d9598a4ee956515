"""The command line. It only parses, calls the API and prints."""

import atexit
import gc
import os
import signal
import sys
from contextlib import suppress
from importlib import import_module
from typing import Annotated

import typer

from verixrl.cli.common import command, received, reported

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
_COMMANDS = "options verify explain check why repair export train trace sample falsify audit models"
for name in _COMMANDS.split():
    app.command()(command(getattr(import_module(f"{__name__}.{name}"), name)))


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"verixrl {version('verixrl')}")
        raise typer.Exit


@app.callback()
def _verixrl(
    version: Annotated[
        bool, typer.Option("--version", help="Show the version.", callback=_print_version)
    ] = False,
) -> None:
    """Explain reinforcement-learning agents, and prove the explanation."""


def main() -> None:
    # Start-up makes a million long-lived objects; tracing them all costs a fifth of a short run.
    gc.set_threshold(1_000_000, 10, 1000)
    status: list[int] = []
    broken_pipes: list[int] = []

    def leave_quickly() -> None:
        if status:
            with suppress(OSError):  # Each command has flushed, and reported any failure.
                sys.stdout.flush()
            os._exit(status[0])

    def unwind(number: int, _frame: object) -> None:
        """Being terminated clears drafts and Storm's process away, as Ctrl-C does."""
        received.append(number)
        sys.exit(128 + number)

    for number in (signal.SIGINT, signal.SIGTERM):
        if signal.getsignal(number) is not signal.SIG_IGN:
            signal.signal(number, unwind)
    signal.signal(signal.SIGPIPE, lambda number, _frame: broken_pipes.append(number))
    # Unloading Numba takes a tenth of a second. Registered first, this runs after all other hooks.
    atexit.register(leave_quickly)
    try:
        app(prog_name="verixrl")
    except SystemExit as ending:
        code = int(ending.code or 0)
        # Typer and Rich end with 1 on a closed pipe.
        status.append(128 + signal.SIGPIPE if code == 1 and broken_pipes else code)
    except Exception as error:
        status.append(reported(error))
    finally:
        gc.freeze()
    sys.exit(status[0])
