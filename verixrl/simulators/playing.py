"""An agent in its own environment: episodes in step with each other, one question for them all."""

import random
import threading
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from copy import deepcopy
from functools import partial
from typing import Any

import numpy as np
from gymnasium.spaces import Discrete, Space
from gymnasium.utils import EzPickle
from gymnasium.utils.env_checker import data_equivalence

from verixrl.core.agent import Adapter
from verixrl.core.arrays import Mask
from verixrl.core.errors import InputError, VerixrlError
from verixrl.core.interface import Spaces
from verixrl.core.references import reached_from
from verixrl.core.terms import Term
from verixrl.simulators.conditions import StepScope
from verixrl.simulators.draws import Untraceable
from verixrl.simulators.episodes import BATCH, Moment, Moments
from verixrl.simulators.gym_making import name_of
from verixrl.simulators.live import Env, layers_of, live_environment, mask_of, time_limit_of
from verixrl.simulators.meanings import Step, meaning_of
from verixrl.simulators.outside import SourceCode
from verixrl.simulators.snapshots import GENERATORS

OpenAgent = Callable[..., Adapter]
"""From the spaces, and the names of the `actions`."""

_TRIAL_STEPS = 30


class LivePlayer(ExitStack):
    """Leaving it closes the environments that it made. Sent to a worker, it makes its own there.

    Copies of an environment give independent episodes only if the seed decides an episode. If a
    trial shows otherwise, or there can be no faithful copy, the one environment plays them in turn.
    """

    def __init__(
        self,
        source: Any,
        flags: Mapping[str, Any],
        open_agent: OpenAgent,
        goal: Term | None,
        is_read: Callable[[Env], bool] | None = None,
    ) -> None:
        """`is_read` tells whether the agent looks at this very environment."""
        super().__init__()
        self._original = source if isinstance(source, str) else _copied(source)
        self._flags, self._open_agent, self._goal = flags, open_agent, goal
        self._lock = threading.Lock()  # Threads share the environments and the global generators.
        with ExitStack() as opening:
            opening.push(self)
            env = self.enter_context(live_environment(source, flags))
            self.name, self.time_limit = name_of(env), time_limit_of(env)
            self.meaning = meaning_of(env, flags)
            spaces = Spaces(env.observation_space, env.action_space)
            self.agent = open_agent(spaces, actions=self.meaning.actions or None)
            code = SourceCode(layers_of(env))
            self.is_seeded = _plays_alike(env, env) and _draws_from_seed(env, code)
            self._envs = [env]
            is_apart = self.is_seeded and self._original is not None and _keeps_to_itself(env, code)
            if is_apart and not (is_read and is_read(env)):
                other = self._another()
                self._envs += [other] * _plays_alike(other, env)
            self.is_parallel = len(self._envs) > 1
            self.batch = BATCH if self.is_parallel else 1
            opening.pop_all()

    def __reduce__(self) -> tuple[Any, ...]:
        return LivePlayer, (self._original, self._flags, self._open_agent, self._goal)

    def play(self, seeds: Sequence[int], wanted: Mask) -> Moments:
        with self._lock, _global_generators(seeds[0]):
            self._envs += [self._another() for _ in seeds[len(self._envs) :]]
            yield from self._moments(self._envs[: len(seeds)], seeds, wanted)

    def _another(self) -> Env:
        return self.enter_context(live_environment(deepcopy(self._original), self._flags))

    def _moments(self, envs: Sequence[Env], seeds: Sequence[int], wanted: Mask) -> Iterator[Moment]:
        rng, bare = np.random.default_rng([*seeds, 1]), [env.unwrapped for env in envs]
        with _blaming(self.name):
            starts = [env.reset(seed=seed) for env, seed in zip(envs, seeds, strict=True)]
        steps = [
            Step(x, seen, 0, False, info) for x, (seen, info) in zip(bare, starts, strict=True)
        ]
        has_masks = mask_of(envs[0], steps[0].info) is not None
        places, truncated = np.arange(len(envs)), np.zeros(len(envs), bool)
        memories: Sequence[Hashable] = [None] * len(envs)
        actions: Sequence[object] = ()
        number, seen = 0, dict[str, bool]()
        while True:
            yield Moment(
                episodes=places,
                seeds=seeds,
                scope=StepScope(steps, number, truncated, self.meaning, self._goal, seen),
                actions=actions,
                rewards=np.array([step.reward for step in steps]),
                terminated=np.array([step.terminated for step in steps], bool),
                truncated=truncated,
                lost=np.zeros(len(steps), bool),
                seen=seen,
            )
            if not (kept := np.flatnonzero(wanted[places]).tolist()):
                return
            places, steps = places[kept], [steps[each] for each in kept]
            going, masks = places.tolist(), None
            if has_masks:
                pairs = zip(going, steps, strict=True)
                masks = np.array([mask_of(envs[place], step.info) for place, step in pairs])
            observations = [step.observation for step in steps]
            actions, memories = self.agent.choose(
                observations, masks, [memories[each] for each in kept], rng
            )
            number, steps, truncated = number + 1, [], np.zeros(len(going), bool)
            with _blaming(self.name):
                for row, (place, action) in enumerate(zip(going, actions, strict=True)):
                    observation, reward, over, truncated[row], info = envs[place].step(action)
                    steps.append(Step(bare[place], observation, float(reward), over, info))


@contextmanager
def _blaming(name: str) -> Iterator[None]:
    try:
        yield
    except VerixrlError:
        raise
    except Exception as error:  # An environment raises what it likes at an action it dislikes.
        said = " ".join(str(error).split())[:200].rstrip(".")
        raise InputError.at(name, None, f"it raised {type(error).__name__}: {said}.") from error


@contextmanager
def _global_generators(seed: int) -> Iterator[None]:
    """An environment may draw from these, and forked workers would all draw the same."""
    before = random.getstate(), np.random.get_state()
    random.seed(seed)
    np.random.seed(seed % 2**32)
    try:
        yield
    finally:
        random.setstate(before[0])
        np.random.set_state(before[1])


def _copied(env: Env) -> Env | None:
    """A copy of an `EzPickle` is made anew, and lacks whatever was changed afterwards."""
    if not any(isinstance(layer, EzPickle) for layer in layers_of(env)):
        with suppress(Exception):  # Each class refuses in its own way.
            return deepcopy(env)
    return None


def _draws_from_seed(env: Env, code: SourceCode) -> bool:
    """Copies would repeat each other's draws from any generator that `reset` leaves as it is."""
    bare = env.unwrapped
    before = bare.np_random
    with _global_generators(0):
        env.reset(seed=0)
    if bare.np_random is before and code.mentions("np_random", "_np_random"):
        return False
    found = reached_from(*layers_of(env), ends=() if code.mentions("sample") else (Space,))
    return not any(
        issubclass(type(each), GENERATORS) and each is not bare.np_random for each in found
    )


def _keeps_to_itself(env: Env, code: SourceCode) -> bool:
    """Episodes that run side by side must share no global variable or generator."""
    try:
        return bool(_trial(env, partial(code.watched, ())))
    except Untraceable:
        return False


def _plays_alike(one: Env, other: Env) -> bool:
    """In turn, so that a copy which still reads its original is found out."""
    try:
        return bool(data_equivalence(_trial(one), _trial(other), exact=True))
    except Exception:  # It may refuse actions that no agent would take.
        return False


def _trial(
    env: Env, watched: Callable[[], AbstractContextManager[None]] = nullcontext
) -> list[Any]:
    space = deepcopy(env.action_space)
    space.seed(0)
    with _global_generators(0):
        observation, info = env.reset(seed=0)
        trace = [deepcopy(observation)]
        for _ in range(_TRIAL_STEPS):
            mask = mask_of(env, info) if isinstance(space, Discrete) else None
            action = space.sample(None if mask is None else mask.astype(np.int8))
            with watched():
                observation, reward, terminated, truncated, info = env.step(action)
            trace += [deepcopy(observation), float(reward)]
            if terminated or truncated:
                break
    return trace
