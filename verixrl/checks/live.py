"""`check` with no model: the agent runs in the simulator itself."""

from dataclasses import replace
from functools import partial

from verixrl.agents.loading import PolicySource, on_trial, open_agent, open_policy
from verixrl.agents.orders import ActionOrder
from verixrl.checks.judging import Criterion
from verixrl.checks.statistical import RunSettings, statistics
from verixrl.checks.statistical_result import StatisticalResult, concluded
from verixrl.core.errors import InputError, NeedsModelError
from verixrl.core.terms import Term
from verixrl.logic.parsing import parse_condition, within
from verixrl.simulators.gym_making import require_gymnasium
from verixrl.worlds.flags import ModelFlags, gamma_of, position_of, refuse
from verixrl.worlds.loading import ModelSource, open_model

_UNSEEDED = (
    "The environment draws from a generator of its own, so a seed may not replay an episode."
)


def reads_steps(term: Term) -> bool:
    """Whether it asks for what `step` returns, which a model does not keep."""
    return any(name in ("obs", "reward") or not name.isidentifier() for name in term.names)


def check_live(
    query: str,
    term: Term,
    source: ModelSource,
    flags: ModelFlags,
    policy: PolicySource,
    action_order: ActionOrder,
    settings: RunSettings,
    *notes: str,
) -> StatisticalResult:
    require_gymnasium()
    from verixrl.agents.trials import may_read
    from verixrl.simulators.playing import LivePlayer

    def is_read(env: object) -> bool:
        agent = on_trial(policy, env, action_order)
        return agent is not None and may_read(agent, env)

    refuse(flags, "start", "runs, which begin where the environment's reset puts them")
    refuse(flags, "slip reward cost simulator", "an environment", "Its settings go in `const`.")
    criterion = Criterion.of(term, gamma_of(flags))
    playing = partial(LivePlayer, source, flags, goal=_goal(flags), is_read=is_read)
    try:
        player = playing(partial(open_agent, policy, action_order=action_order))
    except NeedsModelError:
        table = open_policy(open_model(source, flags), policy, action_order=action_order)
        player = playing(partial(open_agent, table))
    with player:
        # The agent's first answers can settle how it is read.
        found, reading = settings.timed(
            lambda: (statistics(criterion, player, settings), player.agent.reading)
        )
    result = concluded(query, criterion, found, player.name, reading)
    return replace(result, notes=notes if player.is_seeded else (*notes, _UNSEEDED))


def _goal(flags: ModelFlags) -> Term | None:
    if (goal := flags.get("goal")) is None:
        return None
    if position_of(goal) is not None:
        raise InputError("for runs, `goal` is a condition, such as row=3 & col=3 or obs[0]>=0.5.")
    with within("expression", str(goal)):
        return parse_condition(str(goal))
