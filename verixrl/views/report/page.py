"""A report before it becomes text. Jinja escapes everything that a template is given."""

import base64
import html
import io
import re
import zipfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from operator import attrgetter
from typing import Any

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined

from verixrl.core.enclosure import Enclosure
from verixrl.core.mdp import Mdp
from verixrl.core.policy import Policy
from verixrl.core.rationals import fraction_text, written
from verixrl.formats.documents import number
from verixrl.prism.writing.notes import with_note
from verixrl.views.numbers import counted, percent
from verixrl.views.report.map_data import map_data
from verixrl.views.scenes import scene as palette
from verixrl.views.scenes.scene import Scene

MAX_STATES_WITH_FILES = 100_000
_SHORT_FRACTION_BITS = 200
_LONGEST_STEM = 60


@dataclass(frozen=True, kw_only=True)
class Page:
    package: str
    """Whose `templates` folder has the template."""
    template: str
    name: str
    model: Mdp | None
    content: Mapping[str, Any]
    scene: Scene | None
    files: Callable[[], Mapping[str, str]] | None = None
    """Gives the PRISM files, by name."""
    caveat: object = None
    """What to say first, if the model is only an estimate of a simulator."""
    agent: Policy | None = None
    """The user's, if any. The page says how it was read."""

    def html(self, recipe: str) -> str:
        return self._rendered(recipe, framed=False)

    def framed(self, recipe: str = "", height: int = 760) -> str:
        """For a notebook. The frame keeps styles and scripts apart from the notebook's own."""
        return (
            f'<iframe title="verixrl: {html.escape(self.name)}" sandbox="allow-scripts" '
            f'style="width: 100%; height: {height}px; border: 0" '
            f'srcdoc="{html.escape(self._rendered(recipe, framed=True))}"></iframe>'
        )

    def _rendered(self, recipe: str, framed: bool) -> str:
        wanted = not framed and self.model and self.model.n_states <= MAX_STATES_WITH_FILES
        files = self.files() if self.files and wanted else {}
        if self.caveat:
            files = with_note(files, str(self.caveat))
        template = _environment(self.package).get_template(self.template)
        text = template.render(
            **self.content,
            name=self.name,
            model=self.model,
            scene=self.scene,
            caveat=self.caveat,
            agent=self.agent,
            map_data=self.scene and map_data(self.scene),
            recipe=recipe,
            framed=framed,
            files=list(files),
            stem=re.sub(r"[^\w-]+", "-", self.name).strip("-")[:_LONGEST_STEM] or "model",
            archive=_archive(files),
            version=version("verixrl"),
        )
        return text.encode(errors="replace").decode()  # A file's name need not be valid UTF-8.


def _detail(value: Enclosure) -> str:
    short = value.is_exact and value.lower.denominator.bit_length() <= _SHORT_FRACTION_BITS
    return f"{value.status}: {fraction_text(value.lower) if short else value.text(15)}"


def _archive(files: Mapping[str, str]) -> str:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, text in files.items():
            # ZipInfo has a fixed date, so the same result gives the same bytes.
            entry = zipfile.ZipInfo(name)
            entry.external_attr = 0o644 << 16
            archive.writestr(entry, text.encode(errors="replace"), zipfile.ZIP_DEFLATED)
    return base64.b64encode(buffer.getvalue()).decode()


@cache
def _environment(package: str) -> Environment:
    environment = Environment(
        loader=ChoiceLoader([PackageLoader(package), PackageLoader(__package__)]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals["palette"] = palette
    environment.filters.update(
        approx=lambda value: number(value)["approx"],
        counted=counted,
        detail=_detail,
        percent=percent,
        status=attrgetter("status"),
        written=written,
    )
    return environment
