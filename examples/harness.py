"""What the experiments share: their arguments, their tables, and sampling error."""

import argparse
import resource
from pathlib import Path

from rich.console import Console
from rich.table import Table
from rich.text import Text
from scipy.stats import binomtest


def arguments(description: str, **sizes: tuple[int, int]) -> argparse.Namespace:
    """Each size is given as (full, quick), and becomes an option of its own."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--quick", action="store_true", help="run at a reduced size")
    parser.add_argument("--output", type=Path, default=Path("results"), help="folder for files")
    for name, (full, quick) in sizes.items():
        parser.add_argument(f"--{name}", type=int, help=f"default: {full}; quick: {quick}")
    given = parser.parse_args()
    for name, defaults in sizes.items():
        if getattr(given, name) is None:
            setattr(given, name, defaults[given.quick])
    given.output.mkdir(parents=True, exist_ok=True)
    return given


def print_table(title: str, headings: list[str], rows: list[list[object]]) -> None:
    table = Table(*headings, box=None, pad_edge=False)
    for row in rows:
        table.add_row(*(Text(str(cell)) for cell in row))
    print(f"\n{title}\n")
    Console(width=160).print(table)


def observed(successes: int, runs: int) -> str:
    """A frequency, with its 95% Clopper-Pearson interval."""
    low, high = binomtest(successes, runs).proportion_ci()
    return f"{successes / runs:.1%} ({low:.1%} to {high:.1%})"


def timed(function, *positional, **named):
    """The function's result, and the CPU seconds that it took, those of Storm's processes too."""

    def spent():
        uses = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
        return sum(use.ru_utime + use.ru_stime for use in uses)

    start = spent()
    return function(*positional, **named), spent() - start
