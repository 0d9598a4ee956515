"""The exact model of a Gymnasium environment, from its own code."""

import gc
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

from gymnasium.spaces import Discrete

from verixrl.core.errors import InputError, NotFiniteError, VerixrlError
from verixrl.core.mdp import Mdp
from verixrl.core.parallel import Workers
from verixrl.core.progress import stage
from verixrl.simulators.branching import Brancher, NeedsClock, Settings
from verixrl.simulators.draws import Untraceable
from verixrl.simulators.gym_making import name_of
from verixrl.simulators.gym_tables import table_model
from verixrl.simulators.live import Env, borrowed, live_environment, time_limit_of, whole_number
from verixrl.simulators.meanings import meaning_of
from verixrl.simulators.replay import counts_steps, require_replays
from verixrl.simulators.snapshots import Changed
from verixrl.simulators.state_graph import StateGraph
from verixrl.simulators.traced_models import traced_model

Found = TypeVar("Found")

_ALLOCATIONS = 200_000


def environment_model(source: Any, flags: Mapping[str, Any], workers: Workers | None) -> Mdp:
    """`source` is `gym:ID` or an environment."""
    with live_environment(source, flags) as env:
        model = table_model(env, flags) or traced(env, flags, whole_model, workers)
    assert model.interface is not None
    reopen = partial(live_environment, source, flags)
    return replace(model, interface=replace(model.interface, reopen=reopen))


def whole_model(graph: StateGraph) -> Mdp:
    graph.complete()
    return traced_model(graph, graph.states, graph.rows, graph.initial)[0]


def traced(
    env: Env,
    flags: Mapping[str, Any],
    explore: Callable[[StateGraph], Found],
    workers: Workers | None = None,
    timed_rewards: bool = False,
) -> Found:
    """What `explore` makes of a graph that has the starts, once real episodes have borne it out.

    With `timed_rewards`, a reward that is known to depend on the time is paid as it really is.
    """
    name = name_of(env)
    limit = whole_number(flags.get("max_states"), "`max_states` must be a positive number", 1)
    try:
        with warnings.catch_warnings(action="ignore"), _collecting_rarely():
            return _traced(env, flags, explore, workers or Workers(), limit, timed_rewards)
    except Untraceable as cause:
        raise NotFiniteError(
            f"{name} has no exact model: {cause}. `check` can still judge runs of an agent in it, "
            "and `verixrl sample` can estimate a model."
        ) from None
    except (VerixrlError, MemoryError):
        raise
    except Exception as error:
        trace = error.__traceback__
        while trace and trace.tb_next:
            trace = trace.tb_next
        if trace is None or trace.tb_frame.f_globals["__name__"].startswith("verixrl."):
            raise
        place = f"{trace.tb_frame.f_code.co_filename}, line {trace.tb_lineno}"
        cause_text = f"{type(error).__name__}: {str(error)[:300].rstrip('.')}"
        raise InputError.at(name, None, f"its code raised {cause_text} ({place}).") from error


@contextmanager
def _collecting_rarely() -> Iterator[None]:
    """Snapshots are millions of tuples, whose search for cycles took a quarter of the time."""
    usual = gc.get_threshold()
    gc.set_threshold(max(usual[0], _ALLOCATIONS), *usual[1:])
    try:
        yield
    finally:
        gc.set_threshold(*usual)


def _traced(
    env: Env,
    flags: Mapping[str, Any],
    explore: Callable[[StateGraph], Found],
    workers: Workers,
    max_states: int | None,
    timed_rewards: bool,
) -> Found:
    if not isinstance(space := env.action_space, Discrete):
        raise Untraceable(f"its actions are a {type(space).__name__}, not a Discrete")
    meaning, limited = meaning_of(env, flags), time_limit_of(env) is not None
    counting = limited and not meaning.naming and counts_steps(env, int(space.start), int(space.n))
    settings = Settings(clocked=counting)
    while True:
        try:
            with borrowed(env):
                brancher = Brancher(env, meaning, settings)
                if timed_rewards and limited and brancher.deducts:
                    raise NeedsClock
                graph = StateGraph(brancher, workers, max_states)
                with stage("Following reset") as advance:
                    graph.start(brancher.starts(advance))
                with stage("Tracing states") as graph.advance:
                    found = explore(graph)
                graph.require_consistent()
            require_replays(env, graph)
            return found
        except NeedsClock:
            settings = replace(settings, clocked=True)
        except Changed as table:
            settings = replace(settings, changing=settings.changing | set(table.args))
