"""`verixrl models`."""

from verixrl.cli.common import Json, show


def models(as_json: Json = False) -> None:
    """List the bundled models."""
    from verixrl.api.catalogue import Catalogue

    show(Catalogue(), as_json)
