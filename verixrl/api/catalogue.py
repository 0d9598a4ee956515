"""The list of bundled models."""

from rich.console import RenderableType

from verixrl.formats.documents import document
from verixrl.views.tables import table
from verixrl.worlds.bundled import BUNDLED


class Catalogue:
    def to_json(self) -> str:
        return document("models", {"models": BUNDLED})

    def __rich__(self) -> RenderableType:
        return table(["name", "what it is"], BUNDLED.items())
