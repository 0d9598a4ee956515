"""The style that all figures share, and how they are saved."""

import base64
import io
import textwrap
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib
from matplotlib.figure import Figure

from verixrl.views.scenes.scene import INK

TEXT_WIDTH = 7.0
"""Inches across a two-column page."""
MUTED, GREY = "#565f6e", "#aab1bc"

_STYLE: dict[Any, Any] = {
    "font.size": 8,
    "axes.titlesize": 8.5,
    "axes.titlelocation": "left",
    "axes.linewidth": 0.5,
    "axes.edgecolor": GREY,
    "axes.labelcolor": MUTED,
    "axes.axisbelow": True,
    "text.color": INK,
    "xtick.color": MUTED,
    "ytick.color": MUTED,
    "xtick.labelsize": 7,
    "ytick.labelsize": 7,
    "xtick.major.size": 0,
    "ytick.major.size": 0,
    "legend.frameon": False,
    "legend.fontsize": 7.5,
    "savefig.dpi": 300,
    "savefig.bbox": "tight",
    "savefig.pad_inches": 0.04,
    # A name with dollar signs in it is text, not mathematics.
    "text.parse_math": False,
    "text.usetex": False,
    # Publishers refuse the default Type 3 fonts.
    "pdf.fonttype": 42,
    "svg.hashsalt": "verixrl",
}


class PaperFigure(Figure):
    """A figure that needs neither pyplot nor a screen, and shows itself in a notebook."""

    def savefig(self, *arguments: Any, **options: Any) -> None:
        with matplotlib.rc_context(_STYLE):
            super().savefig(*arguments, **options)

    def _repr_png_(self) -> bytes:
        return image_bytes(self, "png", dpi=130)


@contextmanager
def sheet(height: float, width: float = TEXT_WIDTH) -> Iterator[PaperFigure]:
    """Draw inside this block. The user's own Matplotlib settings are left as they were."""
    with matplotlib.rc_context(_STYLE):
        yield PaperFigure(figsize=(width, height), layout="constrained")


def add_headline(figure: Figure, text: str) -> None:
    figure.suptitle(textwrap.fill(text, 112, max_lines=4), size=8.5, x=0.01, ha="left")


def image_bytes(figure: Figure, kind: str, dpi: int = 300) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format=kind, dpi=dpi)
    return buffer.getvalue()


def svg_address(figure: Figure) -> str:
    """For an <img>. It has no date, so the same result gives the same page."""
    buffer = io.BytesIO()
    figure.savefig(buffer, format="svg", metadata={"Date": None})
    return f"data:image/svg+xml;base64,{base64.b64encode(buffer.getvalue()).decode()}"
