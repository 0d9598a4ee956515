"""Opening a MODEL: a bundled name, a file or an environment, with the model flags applied."""

import os
from concurrent.futures import Executor
from dataclasses import replace
from importlib import import_module
from importlib.resources import files
from pathlib import Path
from typing import Any, Protocol, Unpack, cast, runtime_checkable

from verixrl.core.errors import InputError
from verixrl.core.mdp import Mdp
from verixrl.core.origins import MapOrigin, Origin, Tiles
from verixrl.core.parallel import Workers
from verixrl.core.rationals import proportion
from verixrl.formats.files import output_path, read_text, write_files
from verixrl.prism.needs import Needs
from verixrl.prism.writing.syntax import MODEL_SUFFIXES
from verixrl.simulators.gym_making import require_gymnasium
from verixrl.worlds.bundled import BUILT_IN_CODE, BUNDLED
from verixrl.worlds.flags import (
    ENVIRONMENT_FLAGS,
    ModelFlags,
    adjusted,
    gamma_of,
    refuse,
    reward_of,
)
from verixrl.worlds.gridworld import DEFAULT_SLIP, gridworld
from verixrl.worlds.maps import moving_ai_map, text_map


@runtime_checkable
class Environment(Protocol):
    """A Gymnasium environment, named without importing Gymnasium."""

    @property
    def unwrapped(self) -> Any: ...


ModelSource = Mdp | str | os.PathLike[str] | Environment
_TRACED = ".json.gz"


def is_environment(model: ModelSource) -> bool:
    return isinstance(model, Environment) or (isinstance(model, str) and model.startswith("gym:"))


def require_environment_flags(flags: ModelFlags) -> None:
    require_gymnasium()
    _require_known(flags)
    refuse(flags, "simulator", "anything but a file from `verixrl sample`")
    refuse(flags, "slip reward cost", "an environment", "Its own settings go in `const`.")


def _require_known(flags: ModelFlags) -> None:
    for name in flags.keys() - ModelFlags.__annotations__.keys():
        known = ", ".join(ModelFlags.__annotations__)
        raise TypeError(f"unexpected keyword argument {name!r}; the model flags are {known}")


def open_model(
    model: ModelSource,
    flags: ModelFlags,
    needs: Needs | None = None,
    workers: Workers | None = None,
) -> Mdp:
    _require_known(flags)
    if not (isinstance(model, str | os.PathLike) and Path(model).suffix.lower() == ".json"):
        refuse(flags, "simulator", "anything but a file from `verixrl sample`")
    if isinstance(model, str | os.PathLike) and os.fspath(model).lower().endswith(_TRACED):
        require_gymnasium()
        from verixrl.simulators.stored_models import stored_model

        model = stored_model(Path(model))
    if isinstance(model, Mdp) and model.interface and flags.get("time_limit") is not None:
        from verixrl.simulators.live import with_time_limit

        model = replace(model, interface=with_time_limit(model.interface, flags["time_limit"]))
        flags = flags | {"time_limit": None}
    if not is_environment(model):
        refuse(flags, ENVIRONMENT_FLAGS, "anything but gym:ID or an environment")
    if isinstance(model, Mdp):
        if model.unexplored is not None:
            cause = "this is only the part that one property needed. Pass the file."
            raise InputError.at(model.name, None, cause)
        if isinstance(origin := model.origin, MapOrigin) and _given(flags):
            return _from_tiles(origin.tiles, cast(ModelFlags, origin.flags) | _given(flags))
        fixed = "slip const reward cost" + (" gamma goal" if model.grid else "")
        refuse(flags, fixed, "a model that is built", "Pass it to load().")
        return _noting(model.origin, adjusted(model, flags), flags)
    if is_environment(model):
        require_environment_flags(flags)
        from verixrl.simulators.tracing import environment_model

        return _noting(None, adjusted(environment_model(model, flags, workers), flags), flags)
    if not isinstance(model, str | os.PathLike):
        raise InputError(
            "a model is a name, a path, an Mdp or a single Gymnasium environment, "
            f"not a {type(model).__name__}."
        )
    if isinstance(model, str) and model in BUNDLED:
        return _bundled(model, flags)
    return _from_file(Path(model), flags, needs or Needs())


def _bundled(name: str, flags: ModelFlags) -> Mdp:
    if name not in BUILT_IN_CODE:
        text = files("verixrl.models").joinpath(f"{name}.txt").read_text()
        return _from_tiles(text_map(text, name, None), flags)
    refuse(flags, "slip const reward cost", name)
    builder = name.replace("-", "_")
    return adjusted(getattr(import_module(f"verixrl.worlds.{builder}"), builder)(), flags)


def _from_file(path: Path, flags: ModelFlags, needs: Needs) -> Mdp:
    if not os.path.exists(path):  # noqa: PTH110 (Path.exists raises on a name that is too long)
        raise InputError.at(
            path,
            None,
            f"no such file. Check the path, write gym:ID, or name one of {', '.join(BUNDLED)}.",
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
                    "this format has no start or goal. Pass `start` ROW,COL and `goal` ROW,COL.",
                )
            return _from_tiles(tiles, flags)
        case ".toml":
            from verixrl.worlds.scenarios import scenario

            read = scenario(read_text(path), path)
            own: ModelFlags = {"gamma": read.gamma, "slip": read.slip}
            return _from_tiles(read.tiles, own | _given(flags))
        case ".json":
            from verixrl.simulators.estimation import sampled_model

            refuse(flags, "slip const reward cost", "a sampled model")
            return adjusted(sampled_model(path, flags.get("simulator")), flags)
        case suffix if suffix in MODEL_SUFFIXES:
            from verixrl.worlds.prism_files import file_origin, prism_model

            refuse(flags, "slip", "a PRISM or JANI file", "Set its constants with `const`.")
            reading = path, flags.get("const"), reward_of(flags)
            if flags.get("start") is not None or flags.get("goal") is not None:
                needs = Needs()  # These pick among all the reachable states.
            mdp = adjusted(prism_model(*reading, needs), flags)
            return _noting(file_origin(*reading) if mdp.unexplored is None else None, mdp, flags)
    raise InputError.at(
        path,
        None,
        "unknown kind of model. Use .txt for a text map, .map for a Moving AI map, .toml for a "
        f"scenario, .json for a sampled model, {_TRACED} for a traced one, "
        f"or one of {', '.join(MODEL_SUFFIXES)}.",
    )


def _from_tiles(tiles: Tiles, flags: ModelFlags) -> Mdp:
    refuse(flags, "const reward cost", "a map")
    given, gamma = flags.get("slip"), gamma_of(flags)
    slip = DEFAULT_SLIP if given is None else proportion(given, "slip")
    mdp = gridworld(tiles, gamma=gamma, slip=slip, start=flags.get("start"), goal=flags.get("goal"))
    if (names := flags.get("coordinates")) is not None:
        mdp = adjusted(mdp, {"coordinates": names})
    return _noting(MapOrigin(tiles, slip, gamma), mdp, flags)


def _noting(origin: Origin | None, mdp: Mdp, flags: ModelFlags) -> Mdp:
    if (interface := mdp.interface) and _given(flags):
        mdp = replace(mdp, interface=replace(interface, flags={**interface.flags, **_given(flags)}))
    if origin is None:
        return mdp
    return mdp.with_origin(replace(origin, flags={**origin.flags, **_given(flags)}))


def _given(flags: ModelFlags) -> ModelFlags:
    return cast(ModelFlags, {name: value for name, value in flags.items() if value is not None})


def load(model: ModelSource, **flags: Unpack[ModelFlags]) -> Mdp:
    """Open a model.

    Args:
        model: A bundled name, a path, `gym:ID`, a Gymnasium environment or an `Mdp`.
        **flags: The model flags. `gamma` is the discount, and `slip` a map's chance of moving
            sideways. `start` and `goal` are coordinates or a condition. `const` sets a file's
            constants or an environment's arguments, and `reward` or `cost` names a file's reward
            structure. `coordinates` are the variables that place a state in space. `simulator`
            gives a sampled model its fresh runs. An environment also takes `wrapper`,
            `reset_seed`, `time_limit`, `labels`, `variables` and `max_states`.

    Returns:
        The model, with exact probabilities.

    Raises:
        InputError: If the model cannot be read, or a flag cannot apply to it.

    Examples:
        >>> verixrl.load("two-ways", gamma="0.9")
        <Mdp 'two-ways': 100 states, 400 choices, gamma 0.9>
    """
    return open_model(model, flags)


def trace(
    model: str | Environment,
    *,
    output: str | os.PathLike[str] | None = None,
    jobs: int | None = None,
    executor: Executor | None = None,
    **flags: Unpack[ModelFlags],
) -> Mdp:
    """Find an environment's exact model from its own code, as `load` does, and save it.

    The state is every attribute of every wrapper and of the environment. Recorders record nothing
    meanwhile. A step is run again for each outcome of these draws from `np_random`:

    - `integers`, `choice`, `shuffle`, `permutation` and `binomial`.
    - `random` and `uniform`, if the number is only scaled, shifted, compared, or cut to an integer.
    - Drawing again until the result fits: in a `while` loop that does not count its tries, and in
        MiniGrid's `place_obj`. A `reset` in which MiniGrid gives up begins no episode, and is left
        out.

    Gymnasium's unchanged Frozen Lake, Cliff Walking and Taxi only draw from their tables, so these
    are read directly, with the states that no episode reaches. So is the table `P` of an
    environment that has no `step`; its starts come from `initial_state_distrib`, or from `start`.

    Args:
        model: `gym:ID` or a Gymnasium environment, which is left as it was.
        output: A .json.gz file to write, which serves as a model in every command.
        jobs: How many local cores trace; by default, all.
        executor: Where to trace instead.
        **flags: The model flags. `wrapper` is one or several: a function of the environment, or
            `MODULE.CLASS(ARGUMENTS)`. `reset_seed` keeps to one start. `time_limit` is a number of
            steps, or `"none"`. `labels` gives by name `info.KEY`, a bound such as `reward<0`, or a
            function of a step. `variables` is a function of the unwrapped environment that gives,
            by name, all the integers that matter in a state. `max_states` is where to give up.

    Returns:
        The model, with each state's real observation.

    Raises:
        InputError: If the environment is not finite, draws from elsewhere than `np_random`, or
            has a real episode that differs from the model.

    Examples:
        >>> verixrl.trace("gym:MiniGrid-LavaGapS5-v0", reset_seed=0)
        <Mdp 'MiniGrid-LavaGapS5-v0': 20 states, 140 choices, gamma 0.95>
    """
    if not is_environment(model):
        raise InputError("only gym:ID or an environment can be traced. Use the model as it is.")
    if output is not None and not output_path(output).name.lower().endswith(_TRACED):
        raise InputError.at(Path(output), None, f"unknown format. End the name in {_TRACED}.")
    mdp = open_model(model, flags, workers=Workers(jobs, executor))
    if output is not None:
        from verixrl.simulators.stored_models import stored

        write_files({Path(output): stored(mdp)})
    return mdp
