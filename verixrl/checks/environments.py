"""Opening an environment for `check`: all of it or, if that is too much, what the agent reaches."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache

from verixrl.agents.loading import PolicySource, open_agent, optional_policy, require_tabular
from verixrl.core.agent import Adapter
from verixrl.core.errors import NeedsModelError, NotFiniteError
from verixrl.core.interface import Spaces
from verixrl.core.mdp import Mdp
from verixrl.core.parallel import Workers
from verixrl.core.policy import Policy
from verixrl.core.terms import Term
from verixrl.simulators.agent_tracing import Reached, reached_by
from verixrl.simulators.gym_tables import table_model
from verixrl.simulators.live import borrowed, live_environment
from verixrl.simulators.meanings import meaning_of
from verixrl.simulators.state_graph import StateGraph
from verixrl.simulators.tracing import traced, whole_model
from verixrl.worlds.flags import ModelFlags, adjusted

_WHOLE_STEPS = 80_000
"""The best and the worst value beside an agent's are worth about five seconds of tracing."""


def open_environment(
    source: object,
    flags: ModelFlags,
    term: Term,
    policy: PolicySource | None,
    action_order: str | Sequence[str] | None,
    workers: Workers,
) -> tuple[Mdp, Policy | None]:
    """The model, and the agent's policy on it or on their product."""
    timed = any(part.symbol == "reward" for part in term.walk())
    with live_environment(source, flags) as env:
        if policy is not None:
            with borrowed(env):
                require_tabular(policy, env, action_order)

        @cache
        def acting() -> Adapter | None:
            """None if only a whole model will do."""
            if policy is not None and flags.get("start") is None:
                spaces = Spaces(env.observation_space, env.action_space)
                names = meaning_of(env, flags).actions
                with suppress(NeedsModelError):
                    return open_agent(policy, spaces, action_order=action_order, actions=names)
            return None

        def explore(graph: StateGraph) -> Mdp | Reached:
            agent = None if graph.complete(_WHOLE_STEPS) else acting()
            return reached_by(agent, graph) if agent else whole_model(graph)

        found = table_model(env, flags) or traced(env, flags, explore, workers, timed)
        if isinstance(found, Mdp):
            mdp = adjusted(found, flags)
            try:
                return mdp, optional_policy(mdp, policy, action_order)
            except NotFiniteError:  # Its memory may be endless only after actions it never takes.
                if (agent := acting()) is None or not agent.has_memory:
                    raise
            found = traced(env, flags, lambda graph: reached_by(agent, graph), workers, timed)
        mdp, adapter = adjusted(found.model, flags), acting()
        assert adapter is not None
        return mdp, replace(Policy.weighted(mdp, found.weights), reading=adapter.reading)
