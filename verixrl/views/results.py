"""What every result can do: print itself, draw itself, and become a web page."""

import functools
import os
import textwrap
from abc import ABC, abstractmethod
from collections.abc import Callable, ValuesView
from dataclasses import dataclass, field, replace
from fractions import Fraction
from pathlib import Path
from typing import TYPE_CHECKING, ParamSpec, TypeVar

from rich.console import RenderableType

from verixrl.core.intervals import as_estimates
from verixrl.core.mdp import Mdp
from verixrl.formats.files import output_path, policy_path, write_files
from verixrl.simulators.fresh_runs import Caveat
from verixrl.views.tables import plain_text

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from verixrl.views.report.page import Page

REPORT_SUFFIXES = (".html", ".htm")


@dataclass(frozen=True)
class Call:
    """The Python call that gave a result, and the files that it read."""

    text: str = ""
    inputs: tuple[Path, ...] = ()


class Printed(ABC):
    """`print` shows what the command line shows."""

    @abstractmethod
    def headline(self) -> str:
        """The answer, in a sentence or two."""

    @abstractmethod
    def to_json(self) -> str:
        """The result as a JSON document."""

    @abstractmethod
    def __rich__(self) -> RenderableType: ...

    def __str__(self) -> str:
        return plain_text(self)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.headline()}>"


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Presented(Printed):
    """One with a figure and a report. Matplotlib and Jinja are imported only for those."""

    model: Mdp | None
    caveat: Caveat | None = None
    """If the model was estimated from a simulator: how fresh runs compare."""
    call: Call = field(default=Call(), compare=False)

    @abstractmethod
    def _figure(self) -> "Figure": ...

    @abstractmethod
    def _page(self) -> "Page": ...

    def plot(self) -> "Figure":
        """Draw the result.

        The figure is 7 inches wide, with 7 to 8.5 point type. PNG is saved at 300 dots an inch, and
        PDF with TrueType fonts. It needs no screen, and leaves Matplotlib's settings as they were.
        A map with more variables shows the values that the report opens with. Up to six options are
        drawn: in a panel each on a map of at most 32 tiles a side, and otherwise together.

        Returns:
            A Matplotlib figure, sized for a paper. Save it with its `savefig`.

        Examples:
            >>> verixrl.find_options("two-ways").plot().savefig("routes.pdf")
        """
        figure = self._figure()
        if self.caveat:
            warning = textwrap.fill(str(self.caveat).splitlines()[0], 120)
            figure.text(0.01, 1.01, warning, size=7, style="italic", va="bottom", parse_math=False)
        return figure

    def to_html(self, command: str | None = None) -> str:
        """The report as text. It gives `command`, or else the Python call, as its recipe."""
        return replace(self._page(), caveat=self.caveat).html(command or self.call.text)

    def report(self, path: str | os.PathLike[str]) -> None:
        """Write an interactive report: one HTML file that works offline.

        On the map, the first coordinate runs down and the second across. An arrow points where an
        action aims, a curved one is a turn, and a dot does neither. A stochastic agent has a line
        for each action of probability 5% or more. Arrows appear once a tile is 9 pixels wide. The
        colours are Okabe and Ito's, and a letter or a shape repeats what each hue says.

        - A grey triangle is a heading: a variable with 4 or 8 values that decides where one action
            moves. A named square is another player: variables named like the coordinates, such as
            `red_row` and `red_col`, or `x2` and `y2`. One alone marks its whole row or column.
        - `check` shades the property's value from each state that can be reached, and numbers the
            steps of the violating path. Its table gives the agent's probabilities and the chance of
            each outcome, so that an unlucky draw can be told from a slip.
        - `options` shades the best value, or the agent's. Colour is the square root of the expected
            visits, and diamonds are the terminal set. The line is the successful run of median
            length among 20, and a fork is where routes part. Rings are where an option acts unlike
            A, or A unlike the best policy or the agent. Crosses are where runs are lost, down to 1%
            of the likeliest place. The chart has six options at most, each with a hollow dot at its
            bound.
        - `explain` colours the mean divergence, which is above zero wherever the agent prefers one
            of several equal actions. Rings mark real departures, with a red pointer for the
            formula's action. Outlines are predicates; "(mostly)" marks one that holds in 90% of a
            tile's states.

        The zip has the model or the agent's chain, a property for each figure, and any automaton as
        HOA. A PRISM or JANI file is enclosed as it is, with the agent as a table.

        Args:
            path: Ends in .html.

        Raises:
            InputError: If the file cannot be written, or is one of the inputs.

        Examples:
            >>> verixrl.find_options("two-ways").report("routes.html")
        """
        write_files({output_path(path, REPORT_SUFFIXES): self.to_html()}, self.call.inputs)

    def _repr_html_(self) -> str:
        return replace(self._page(), caveat=self.caveat).framed(self.call.text)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Result(Presented):
    """One about a model."""

    model: Mdp

    def __repr__(self) -> str:
        kind = " (estimates, from a sampled model)" if self.caveat else ""
        return f"<{type(self).__name__}{kind} {self.headline()}>"


_Arguments = ParamSpec("_Arguments")
_Found = TypeVar("_Found", bound=Presented)


def recorded(function: Callable[_Arguments, _Found]) -> Callable[_Arguments, _Found]:
    """Make an API function's results remember their call, and a sampled model's be estimates."""

    @functools.wraps(function)
    def call(*positional: _Arguments.args, **named: _Arguments.kwargs) -> _Found:
        result = function(*positional, **named)
        arguments = [
            *map(_spelled, positional),
            *(f"{name}={_spelled(value)}" for name, value in named.items()),
        ]
        source = result.model and result.model.source
        sources = source, *map(policy_path, _flattened([*positional, *named.values()]))
        inputs = (each.absolute() for each in sources if each and os.path.isfile(each))  # noqa: PTH113
        text = f"verixrl.{function.__name__}({', '.join(arguments)})"
        return replace(
            as_estimates(result) if result.caveat else result, call=Call(text, tuple(inputs))
        )

    return call


def _flattened(arguments: list[object]) -> list[object]:
    """With the members of lists and dictionaries, which may be agents' files."""
    groups = (each.values() if isinstance(each, dict) else each for each in arguments)
    listed = (group for group in groups if isinstance(group, list | tuple | ValuesView))
    return [*arguments, *(member for group in listed for member in group)]


def _spelled(value: object) -> str:
    """An argument as Python. A live object, such as a network, has no spelling: name its type."""
    if isinstance(value, os.PathLike):
        return repr(os.fspath(value))
    if isinstance(value, str | int | float | None):
        return repr(value)
    if isinstance(value, Fraction):
        return repr(str(value))
    if isinstance(value, list | tuple) and len(value) <= 50:
        return f"[{', '.join(map(_spelled, value))}]"
    if isinstance(value, dict) and len(value) <= 50:
        pairs = (f"{_spelled(key)}: {_spelled(each)}" for key, each in value.items())
        return f"{{{', '.join(pairs)}}}"
    return f"<your {type(value).__name__}>"
