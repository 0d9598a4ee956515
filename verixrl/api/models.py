"""Opening models."""

from typing import Unpack

from verixrl.core.mdp import Mdp
from verixrl.worlds.flags import ModelFlags
from verixrl.worlds.loading import ModelSource, open_model


def load(model: ModelSource, **flags: Unpack[ModelFlags]) -> Mdp:
    """Open a bundled model by name, or a model file, with the model flags applied."""
    return open_model(model, flags)
