"""`--report`, `--plot` and `--certificate`."""

import shlex
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import verixrl
from verixrl.formats.files import output_path, write_files

if TYPE_CHECKING:
    from verixrl.api.results import Result

Report = Annotated[
    Path | None, typer.Option("--report", metavar="FILE.html", help="Write an interactive report.")
]
Plot = Annotated[
    Path | None, typer.Option("--plot", metavar="FILE", help="Save a figure as PNG, SVG or PDF.")
]
Certificate = Annotated[
    Path | None,
    typer.Option(metavar="FILE.json", help="Save a certificate, which `verixrl audit` re-checks."),
]


@dataclass(frozen=True)
class Outputs:
    """Make it before the work begins, so that a bad name costs no waiting."""

    report: Path | None
    plot: Path | None
    certificate: Path | None = None

    def __post_init__(self) -> None:
        from verixrl.api.results import REPORT_SUFFIXES

        for path, suffixes in (
            (self.report, REPORT_SUFFIXES),
            (self.plot, (".png", ".svg", ".pdf")),
            (self.certificate, ()),
        ):
            if path:
                output_path(path, suffixes)

    def save(self, result: "Result") -> None:
        files: dict[Path, str | bytes] = {}
        if self.report:
            files[self.report] = result.to_html(shlex.join(["verixrl", *sys.argv[1:]]))
        if self.plot:
            from verixrl.views.figures.sheet import image_bytes

            files[self.plot] = image_bytes(result.plot(), self.plot.suffix[1:].lower())
        if self.certificate:
            verixrl.save_certificate(result, self.certificate)
        write_files(files, result.origin.inputs)
        for path in filter(None, (*files, self.certificate)):
            print(f"Wrote {path}", file=sys.stderr)
