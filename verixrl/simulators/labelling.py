"""The labels of a sampled model: how each is decided, and which are unsafe."""

from collections.abc import Mapping, Sequence

from verixrl.core.errors import InputError
from verixrl.core.lists import names_in, top_level_parts
from verixrl.simulators.stepping import Detector

Labels = str | Mapping[str, str | Detector]
"""By name: `info.KEY`, an EXPR over the variables, or a function of the observation and info."""


def sorted_labels(
    labels: Labels | None,
) -> tuple[dict[str, str | None], dict[str, Detector], dict[str, str]]:
    """Those measured in the simulator, the functions among them, and the expressions."""
    pairs: list[tuple[str, str | Detector]]
    if isinstance(labels, str):
        parts = (part.partition("=") for part in top_level_parts(labels))
        pairs = [(name.strip(), text.strip() or f"info.{name.strip()}") for name, _, text in parts]
    else:
        pairs = list((labels or {}).items())
    if pairs:
        names_in([name for name, _ in pairs], "`labels`")
    measured: dict[str, str | None] = {}
    detectors, defined = {}, {}
    for name, meaning in pairs:
        if not isinstance(meaning, str):
            measured[name], detectors[name] = None, meaning
        elif meaning.startswith("info."):
            measured[name] = meaning.removeprefix("info.")
        else:
            defined[name] = meaning
    return measured, detectors, defined


def unsafe_labels(unsafe: str | Sequence[str] | None, labels: list[str]) -> list[str]:
    if unsafe is not None:
        return names_in(unsafe, "`unsafe`") if unsafe else []
    if labels and "goal" not in labels:
        raise InputError(
            "which labels are unsafe? Name the wanted one goal, and the rest are; or list them "
            "with `unsafe`, which may be empty."
        )
    return [label for label in labels if label != "goal"]
