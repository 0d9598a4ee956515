"""The layout that all terminal views share. Text from a user's model is never read as markup."""

from collections.abc import Iterable, Sequence

from rich.console import Console, Group, RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text


def table(headings: Sequence[str], rows: Iterable[Sequence[str | Text | object]]) -> RenderableType:
    """A heading that starts with > is for a right-aligned column."""
    grid = Table(box=None, pad_edge=False, header_style="dim")
    for heading in headings:
        right = heading.startswith(">")
        grid.add_column(
            Text(heading[right:]), justify="right" if right else "left", overflow="fold"
        )
    for row in rows:
        grid.add_row(*(cell if isinstance(cell, Text) else Text(str(cell)) for cell in row))
    return Padding.indent(grid, 2)


def paragraphs(parts: Sequence[RenderableType]) -> RenderableType:
    """The parts, with a blank line between them."""
    return Group(*[piece for part in parts for piece in (Text(), part)][1:])


def plain_text(view: RenderableType, width: int = 100) -> str:
    console = Console(width=width, color_system=None, force_jupyter=False)
    with console.capture() as capture:
        console.print(view)
    return "\n".join(line.rstrip() for line in capture.get().splitlines())
