"""`--report`, `--plot` and `--certificate`."""

import shlex
import sys
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from verixrl.formats.files import check_outputs, output_path, write_files

if TYPE_CHECKING:
    from verixrl.views.results import Presented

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
    table: Path | None = None

    def __post_init__(self) -> None:
        from verixrl.views.results import REPORT_SUFFIXES

        for path, suffixes in (
            (self.report, REPORT_SUFFIXES),
            (self.plot, (".png", ".svg", ".pdf")),
            (self.certificate, ()),
            (self.table, (".csv",)),
        ):
            if path:
                output_path(path, suffixes)
        check_outputs([path for path in astuple(self) if path])

    def save(self, result: "Presented", policy_table: str = "") -> None:
        """Write all of the files, or none."""
        files: dict[Path, str | bytes] = {self.table: policy_table} if self.table else {}
        if self.report:
            files[self.report] = result.to_html(shlex.join(["verixrl", *sys.argv[1:]]))
        if self.plot:
            from verixrl.views.figures.sheet import image_bytes

            files[self.plot] = image_bytes(result.plot(), self.plot.suffix[1:].lower())
        if self.certificate:
            from verixrl.theorems.auditing import certificate_text

            files[self.certificate] = certificate_text(result, self.certificate)[0]
        write_files(files, result.call.inputs)
        for path in files:
            print(f"Wrote {path}", file=sys.stderr)
