"""Opening a MODEL: a bundled name or a file, with the model flags applied."""

import os
from importlib.resources import files
from pathlib import Path
from typing import TypedDict

from verixrl.core.errors import InputError
from verixrl.core.mdp import DEFAULT_GAMMA, Mdp
from verixrl.core.rationals import Number, proportion
from verixrl.formats.files import read_text
from verixrl.worlds.bundled import BUNDLED
from verixrl.worlds.gridworld import DEFAULT_SLIP, Place, Tiles, gridworld
from verixrl.worlds.maps import moving_ai_map, text_map

ModelSource = Mdp | str | os.PathLike[str]


class ModelFlags(TypedDict, total=False):
    """The model flags, which every command takes. None is the same as leaving one out."""

    gamma: Number | None
    slip: Number | None
    start: Place | None
    goal: Place | None


def open_model(model: ModelSource, flags: ModelFlags) -> Mdp:
    given = [name for name, value in flags.items() if value is not None]
    for name in flags.keys() - ModelFlags.__annotations__.keys():
        known = ", ".join(ModelFlags.__annotations__)
        raise TypeError(f"unexpected keyword argument {name!r}; the model flags are {known}")
    if isinstance(model, Mdp):
        if given:
            raise InputError(
                f"{given[0]} cannot apply to a model that is built. Pass it to load()."
            )
        return model
    if isinstance(model, str) and model in BUNDLED:
        text = files("verixrl.models").joinpath(f"{model}.txt").read_text()
        return _from_tiles(text_map(text, model, None), flags)
    path = Path(model)
    if not os.path.exists(path):  # noqa: PTH110 (Path.exists raises on a name that is too long)
        raise InputError.at(
            path, None, f"no such file. Check the path, or name one of {', '.join(BUNDLED)}."
        )
    match path.suffix.lower():
        case ".txt":
            return _from_tiles(text_map(read_text(path), path.stem, path), flags)
        case ".map":
            tiles = moving_ai_map(read_text(path), path.stem, path)
            if flags.get("start") is None or flags.get("goal") is None:
                raise InputError.at(
                    path,
                    None,
                    "this format has no start or goal. Pass --start ROW,COL and --goal ROW,COL.",
                )
            return _from_tiles(tiles, flags)
    raise InputError.at(
        path, None, "unknown kind of model. Use .txt for a text map or .map for a Moving AI map."
    )


def _from_tiles(tiles: Tiles, flags: ModelFlags) -> Mdp:
    gamma, slip = flags.get("gamma"), flags.get("slip")
    return gridworld(
        tiles,
        gamma=DEFAULT_GAMMA if gamma is None else proportion(gamma, "gamma", below_one=True),
        slip=DEFAULT_SLIP if slip is None else proportion(slip, "slip"),
        start=flags.get("start"),
        goal=flags.get("goal"),
    )
