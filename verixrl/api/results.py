"""What every result can do: print itself, draw itself, and become a web page."""

import functools
import os
import textwrap
from collections.abc import Callable
from dataclasses import dataclass, replace
from fractions import Fraction
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, ParamSpec, TypeVar

from rich.console import RenderableType

from verixrl.core.mdp import Mdp
from verixrl.formats.files import output_path, policy_path, write_files
from verixrl.views.tables import plain_text

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from verixrl.views.report.page import Page

REPORT_SUFFIXES = (".html", ".htm")

# The module that shows each kind of findings. By name, so that nothing is imported before its use.
_SUBJECTS = {
    "verixrl.corridors.findings.Findings": "options",
    "verixrl.ltl.findings.Findings": "explanations",
    "verixrl.checks.findings.CheckFindings": "checks",
}


@dataclass(frozen=True)
class Origin:
    """The Python call that gave a result, and the files that it read."""

    call: str = ""
    inputs: tuple[Path, ...] = ()


class Printed:
    """`print` shows what the command line shows."""

    def to_json(self) -> str:
        raise NotImplementedError

    def __rich__(self) -> RenderableType:
        raise NotImplementedError

    def __str__(self) -> str:
        return plain_text(self)


class Result(Printed):
    """Matplotlib and Jinja are imported only when a figure or a page is asked for."""

    origin = Origin()

    def plot(self) -> "Figure":
        """A Matplotlib figure, sized for a paper. Save it with its `savefig`."""
        figure: Figure = self._view("figures").figure(self)
        if caveat := getattr(self, "caveat", None):
            warning = textwrap.fill(str(caveat).splitlines()[0], 120)
            figure.text(0.01, 1.01, warning, size=7, style="italic", va="bottom", parse_math=False)
        return figure

    def _page(self) -> "Page":
        page: Page = self._view("report").page(self)
        return replace(page, caveat=getattr(self, "caveat", None))

    def _view(self, package: str) -> ModuleType:
        for kind in type(self).__mro__:
            if subject := _SUBJECTS.get(f"{kind.__module__}.{kind.__name__}"):
                return import_module(f"verixrl.views.{package}.{subject}")
        raise TypeError(f"a {type(self).__name__} has no figure or report; print it instead.")

    def to_html(self, command: str | None = None) -> str:
        """The report as text. It gives `command`, or else the Python call, as its recipe."""
        return self._page().html(command or self.origin.call)

    def report(self, path: str | os.PathLike[str]) -> None:
        """Write an interactive report: one HTML file that works offline."""
        write_files({output_path(path, REPORT_SUFFIXES): self.to_html()}, self.origin.inputs)

    def _repr_html_(self) -> str:
        return self._page().framed(self.origin.call)


_Arguments = ParamSpec("_Arguments")
_Found = TypeVar("_Found", bound=Result)


def recorded(function: Callable[_Arguments, _Found]) -> Callable[_Arguments, _Found]:
    """Make an API function's results remember their origin."""

    @functools.wraps(function)
    def call(*positional: _Arguments.args, **named: _Arguments.kwargs) -> _Found:
        result = function(*positional, **named)
        arguments = [
            *map(_spelled, positional),
            *(f"{name}={_spelled(value)}" for name, value in named.items()),
        ]
        sources = (
            each.source if isinstance(each, Mdp) else policy_path(each)
            for each in (*positional, *named.values())
        )
        origin = Origin(
            f"verixrl.{function.__name__}({', '.join(arguments)})",
            tuple(
                Path(each).absolute()
                for each in sources
                if each is not None and os.path.isfile(each)  # noqa: PTH113
            ),
        )
        object.__setattr__(result, "origin", origin)
        return result

    return call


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
