"""`verixrl models`."""

from verixrl.cli.common import Json
from verixrl.worlds.bundled import BUNDLED


def models(as_json: Json = False) -> None:
    """List the bundled models."""
    from verixrl.formats.documents import document
    from verixrl.views.tables import plain_text, table

    listed = plain_text(table(["name", "what it is"], BUNDLED.items()))
    print(document("models", {"models": BUNDLED}) if as_json else listed, flush=True)
