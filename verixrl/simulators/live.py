"""The live environment that a source and the model flags name, as an agent would meet it."""

import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from copy import deepcopy
from dataclasses import dataclass, replace
from numbers import Integral
from pkgutil import resolve_name
from types import MethodType
from typing import Any, SupportsFloat, TypeVar, cast

import gymnasium
import numpy as np
from gymnasium.utils.seeding import np_random
from gymnasium.wrappers import TimeLimit

from verixrl.core.arrays import Ints
from verixrl.core.errors import InputError
from verixrl.core.interface import Interface, Spaces
from verixrl.core.mdp import Mdp
from verixrl.simulators.gym_making import arguments_of, environment, name_of, settings_of

Env = gymnasium.Env[Any, Any]
Stepped = tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]
Returned = TypeVar("Returned")

_NEVER = sys.maxsize
_RECORDERS = {
    *("OrderEnforcing", "PassiveEnvChecker", "Monitor", "RecordEpisodeStatistics"),
    *("RecordVideo", "RenderCollection", "HumanRendering"),
}


@dataclass(frozen=True)
class Clock:
    """A layer of an environment that counts steps and truncates, with its attributes' names."""

    layer: Any
    count: str
    limit: str


class SeededEpisodes(gymnasium.Wrapper[Any, Any, Any, Any]):
    """The outermost layer. With a `reset_seed` every episode starts alike, and goes on afresh."""

    def __init__(self, env: Env, reset_seed: int | None, limit_was_given: bool) -> None:
        super().__init__(env)
        self.reset_seed, self.limit_was_given = reset_seed, limit_was_given

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        self._forget_falls()
        if self.reset_seed is None:
            return self._checked("reset", self.env.reset(seed=seed, options=options), 2)
        bare = self.unwrapped
        # A stream of its own, or the steps under `seed` = `reset_seed` would repeat reset's draws.
        later = bare.np_random if seed is None else np_random(seed)[0].spawn(1)[0]
        start = self.env.reset(seed=self.reset_seed, options=options)
        bare.np_random = later
        return start

    def step(self, action: Any) -> Stepped:
        self._forget_falls()
        return self._checked("step", self.env.step(action), 5)

    def _checked(self, method: str, returned: Returned, count: int) -> Returned:
        if not isinstance(returned, tuple | list) or len(returned) != count:
            cause = f"its {method} must return {count} values, as Gymnasium's do."
            raise InputError.at(name_of(self), None, cause)
        return cast(Returned, returned)

    def _forget_falls(self) -> None:
        if "fell" in (attributes := vars(self.unwrapped)) and is_a(self, "CliffWalkingEnv"):
            attributes["fell"] = False


class Innermost(gymnasium.Wrapper[Any, Any, Any, Any]):
    """It notes in an attribute what the reward means, before any wrapper can change that."""

    def __getattr__(self, name: str) -> Any:
        if name == "env" or name.startswith("__"):
            raise AttributeError(name)
        return getattr(self.env, name)


class Successes(Innermost):
    """Only its reward shows that a MiniGrid task was fulfilled."""

    def reset(self, **arguments: Any) -> tuple[Any, dict[str, Any]]:
        vars(self.env)["succeeded"] = False
        return self.env.reset(**arguments)

    def step(self, action: Any) -> Stepped:
        stepped = self.env.step(action)
        vars(self.env)["succeeded"] = bool(stepped[2]) and float(stepped[1]) > 0
        return stepped


class Falls(Innermost):
    """Only its reward shows a fall from the cliff."""

    REWARD = -100

    def __init__(self, env: Env) -> None:
        super().__init__(env)
        vars(env)["fell"] = False

    def step(self, action: Any) -> Stepped:
        cliff: Any = self.env
        state = cliff.s
        stepped = cliff.step(action)
        if type(cliff).step.__module__.startswith("gymnasium."):
            cliff.fell |= stepped[1] == self.REWARD
        else:  # A subclass may pay what it likes, but the table says where its steps can lead.
            rewards = {r for _, to, r, _ in cliff.P[state][cliff.lastaction] if to == cliff.s}
            cliff.fell |= rewards == {self.REWARD} or stepped[1] == self.REWARD
        return cast(Stepped, stepped)


@contextmanager
def live_environment(source: Any, flags: Mapping[str, Any]) -> Iterator[Env]:
    """`gym:ID` or an environment, under `const`, `wrapper`, `reset_seed` and `time_limit`.

    The caller's own environment is afterwards as it was, and has recorded nothing.
    """
    seed = whole_number(flags.get("reset_seed"), "`reset_seed` must be a whole number from 0", 0)
    limit = None if (given := flags.get("time_limit")) is None else _steps_in(given)
    with ExitStack() as stack:
        env = stack.enter_context(environment(source, settings_of(flags.get("const"))))
        stack.enter_context(borrowed(env))
        wrappers = flags.get("wrapper") or ()
        for wrapper in [wrappers] if isinstance(wrappers, str) or callable(wrappers) else wrappers:
            env = _wrapped(env, wrapper)
        if limit is not None:
            env = _limited(env, limit)
        env = SeededEpisodes(env, seed, limit is not None)
        if is_a(env, "CliffWalkingEnv"):
            layers_of(env)[-2].env = Falls(env.unwrapped)
        if is_a(env, "MiniGridEnv") and not all(map(is_recorder, layers_of(env)[1:-1])):
            layers_of(env)[-2].env = Successes(env.unwrapped)
        yield env


@contextmanager
def borrowed(env: Env) -> Iterator[None]:
    """Within, each layer works on copies of its attributes, and the recorders are passed by.

    The layers themselves stay the same objects, since a wrapper's function may refer to them.
    """
    layers = layers_of(env)
    originals = [vars(layer) for layer in layers]
    shared: dict[int, Any] = {id(layer): layer for layer in layers}
    if is_stock(layers[-1]) and (table := originals[-1].get("P")) is not None:
        shared[id(table)] = table  # It can be large, and Gymnasium's own code only reads it.
    shared |= {id(each): each for each in originals[-1].values() if isinstance(each, Mdp)}
    try:
        for layer, attributes in zip(layers, originals, strict=True):
            if is_recorder(layer):
                passing = {name: MethodType(way, layer) for name, way in _PASSING.items()}
                layer.__dict__ = attributes | passing
                continue
            layer.__dict__ = {name: _copy(value, shared) for name, value in attributes.items()}
            if attributes.get("render_mode") == "human":
                layer.render_mode = None
        yield
    finally:
        for layer, attributes in zip(layers, originals, strict=True):
            layer.__dict__ = attributes


def layers_of(env: Env) -> list[Any]:
    """From the outermost wrapper to the environment itself."""
    layers: list[Any] = [env]
    while isinstance(layers[-1], gymnasium.Wrapper):
        layers.append(layers[-1].env)
    return layers


def is_a(env: Env, kind: str) -> bool:
    """Whether it is that class of Gymnasium or MiniGrid, or a subclass, without importing it."""
    return any(each.__name__ == kind and is_library(each) for each in type(env.unwrapped).__mro__)


def is_library(kind: type) -> bool:
    return kind.__module__.partition(".")[0] in ("gymnasium", "minigrid", "stable_baselines3")


def is_stock(layer: object) -> bool:
    """Whether all of its code is a library's, which verixrl's shortcuts were written for."""
    patched = any(callable(getattr(type(layer), name, None)) for name in vars(layer))
    return is_recorder(layer) or (is_library(type(layer)) and not patched)


def is_recorder(layer: object) -> bool:
    return type(layer).__name__ in _RECORDERS and is_library(type(layer))


def clocks_of(env: Env) -> list[Clock]:
    limits = (layer for layer in layers_of(env) if type(layer) is TimeLimit)
    clocks = [Clock(layer, "_elapsed_steps", "_max_episode_steps") for layer in limits]
    if is_a(env, "MiniGridEnv"):
        clocks.append(Clock(env.unwrapped, "step_count", "max_steps"))
    return clocks


def time_limit_of(env: Env) -> int | None:
    """The number of steps after which an episode is truncated."""
    limits = (getattr(clock.layer, clock.limit) for clock in clocks_of(env))
    limit = min(filter(None, limits), default=_NEVER)  # BabyAI has 0 until its first reset.
    return None if limit == _NEVER else int(limit)


def interface_of(env: Env, observations: Sequence[object], shown: Ints, masks: Any) -> Interface:
    return Interface(
        spaces=Spaces(env.observation_space, env.action_space),
        observations=observations,
        shown=shown,
        masks=masks,
        time_limit=time_limit_of(env),
        limit_was_given=isinstance(env, SeededEpisodes) and env.limit_was_given,
    )


def with_time_limit(interface: Interface, given: object) -> Interface:
    if interface.has_clock or interface.ends_at_limit:
        raise InputError(
            "this model's states count the steps. Pass `time_limit` when you trace it."
        )
    limit = None if (steps := _steps_in(given)) == _NEVER else steps
    return replace(interface, time_limit=limit, limit_was_given=True)


def mask_of(env: Env, info: Mapping[str, Any]) -> Any:
    """The actions allowed now, by `action_masks()` or else by `info`; None if neither says."""
    layer: Any = env
    while not hasattr(layer, "action_masks") and isinstance(layer, gymnasium.Wrapper):
        layer = layer.env
    mask = layer.action_masks() if hasattr(layer, "action_masks") else info.get("action_mask")
    return None if mask is None else np.asarray(mask, bool).ravel()


def _steps_in(limit: object) -> int:
    cause = "`time_limit` must be a positive number of steps, or none"
    return (str(limit).lower() not in ("none", "inf") and whole_number(limit, cause, 1)) or _NEVER


def _limited(env: Env, limit: int) -> Env:
    for clock in clocks_of(env):
        # MiniGrid's limit also scales its reward, so it changes only where it must.
        own = getattr(clock.layer, clock.limit)
        setattr(
            clock.layer, clock.limit, max(own, limit) if clock.layer is env.unwrapped else _NEVER
        )
    return env if limit == _NEVER else TimeLimit(env, limit)


def whole_number(value: object, cause: str, least: int) -> int | None:
    if value is None:
        return None
    whole = isinstance(value, Integral | str) and str(value).isdecimal() and len(str(value)) < 19
    if not whole or int(str(value)) < least:
        raise InputError(f"{cause}, not {str(value)[:40]!r}.")
    return int(str(value))


def _wrapped(env: Env, wrapper: str | Callable[[Env], Env]) -> Env:
    positional: Sequence[Any] = ()
    make, named = wrapper, dict[str, Any]()
    if isinstance(wrapper, str):
        name, _, text = wrapper.strip().partition("(")
        positional, named = arguments_of(text.removesuffix(")"), "`wrapper`")
        make = _imported(name.strip())
    try:
        wrapped = cast(Callable[..., object], make)(env, *positional, **named)
    except Exception as error:  # A constructor raises what it likes.
        raise InputError(
            f"`wrapper` {getattr(wrapper, '__name__', wrapper)} cannot wrap {name_of(env)}: "
            f"{type(error).__name__}: {str(error)[:300].rstrip('.')}. "
            "Its arguments go in brackets, as in MODULE.CLASS(stack_size=2)."
        ) from None
    if not isinstance(wrapped, gymnasium.Env):
        raise InputError(f"`wrapper` must give an environment, not a {type(wrapped).__name__}.")
    return wrapped


def _imported(name: str) -> Any:
    sys.path.append("")  # The user's own modules, which a console script does not see.
    try:
        return resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(
            f"`wrapper` {name[:80]} cannot be imported ({error}). Write MODULE.CLASS, as in "
            "minigrid.wrappers.ImgObsWrapper."
        ) from None
    finally:
        del sys.path[len(sys.path) - 1 - sys.path[::-1].index("")]


def _copy(value: object, shared: dict[int, Any]) -> object:
    """What cannot be copied, such as a window, is shared. Tracing refuses it if it may change."""
    try:
        return deepcopy(value, shared)
    except Exception:  # Each class refuses in its own way.
        shared.pop(id(value), None)
        return value


def _pass_step(layer: Any, action: Any) -> Any:
    return layer.env.step(action)


def _pass_reset(layer: Any, **arguments: Any) -> Any:
    return layer.env.reset(**arguments)


_PASSING: dict[str, Callable[..., Any]] = {"step": _pass_step, "reset": _pass_reset}
