"""Progress bars on stderr, when that is a terminal."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from verixrl.core.progress import Advance, listening


@contextmanager
def show_progress() -> Iterator[None]:
    """Let long-running work show what it is doing on stderr, if that is a terminal.

    Returns:
        A context manager.

    Examples:
        >>> with verixrl.show_progress():
        ...     result = verixrl.find_options("two-ways")
    """
    if not sys.stderr.isatty():
        yield
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    bars = Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TimeElapsedColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    )

    @contextmanager
    def bar(description: str, total: int | None) -> Iterator[Advance]:
        task = bars.add_task(description, total=total)
        try:
            yield lambda steps: bars.advance(task, steps)
        finally:
            bars.remove_task(task)

    with bars, listening(bar):
        yield
