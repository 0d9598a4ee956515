"""`check`: a PRISM property of a model, or of an agent acting in it."""

import math
import os
from collections.abc import Sequence
from concurrent.futures import Executor
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

from verixrl.agents.loading import optional_policy
from verixrl.checks.episodes import Horizon, Query
from verixrl.checks.live import check_live, reads_steps
from verixrl.checks.result import CheckResult, require_direction
from verixrl.checks.statistical import RewardRange, RunSettings
from verixrl.checks.statistical_result import StatisticalResult
from verixrl.checks.verdicts import undecided
from verixrl.core.errors import InputError, NotFiniteError
from verixrl.core.parallel import Workers
from verixrl.core.progress import stage
from verixrl.core.rationals import Number
from verixrl.core.terms import Term
from verixrl.formats.files import output_path, policy_path, write_files
from verixrl.formats.policy_tables import TABLE_SUFFIXES, policy_csv
from verixrl.logic.parsing import parse_property, within
from verixrl.prism.needs import Needs, decided_at
from verixrl.storm.isolation import isolated, time_limit
from verixrl.views.results import recorded
from verixrl.worlds.flags import ModelFlags
from verixrl.worlds.loading import is_environment, open_model, require_environment_flags

if TYPE_CHECKING:  # These import Numba, which a file that Storm answers does without.
    from verixrl.agents.loading import PolicySource
    from verixrl.worlds.loading import ModelSource

_INTERRUPTIBLE_STATES = 20_000
"""Compiled loops put off Ctrl-C, so larger models are solved in a child process."""


@recorded
def check(
    model: "ModelSource",
    property: str,
    *,
    policy: "PolicySource | None" = None,
    action_order: str | Sequence[str] | None = None,
    exact: bool = False,
    timeout: float | None = None,
    save_policy: str | os.PathLike[str] | None = None,
    confidence: Number = "0.99",
    runs: int | None = None,
    reward_range: RewardRange | None = None,
    seed: int = 0,
    jobs: int | None = None,
    executor: Executor | None = None,
    **flags: Unpack[ModelFlags],
) -> CheckResult | StatisticalResult:
    """Compute a property of a model, or of an agent in it.

    A violating path ends at the first state from which the violation is certain. Floats pick it,
    and its probability is exact. Without an agent it follows the worst policy or, under a step
    bound, any actions. Best and worst rewards that take far longer than the agent's own are left
    out.

    A statistical answer plays 32 episodes at a time, in copies of the environment, and each stops
    once it is decided. Local processes start once a round would take over a second. Episodes are
    played one at a time, in the one environment, if:

    - the seed does not reach all its generators, or it changes a global or class variable;
    - it cannot be copied faithfully, or a trial episode differs between two resets or copies;
    - the agent reads it through a reference.

    Args:
        model: Anything that `load` opens.
        property: In PRISM's language, such as `Pmax=? [F "goal"]`.
        policy: An agent. The value is then its own, beside the range of all policies.
        action_order: The actions of the agent's columns or numbers, if not in the model's order.
        exact: Use fractions on a model too large to get them by default.
        timeout: The seconds after which to give up.
        save_policy: A .csv file in which to write an optimal policy.
        confidence: That of a statistical answer.
        runs: How many episodes a statistical answer plays; for a requirement, the most. It asks
            for such an answer even where there is an exact one.
        reward_range: The least and the most that one episode can collect in all.
        seed: The seed of the episodes, and of the first of them.
        jobs: How many local cores play episodes; by default, all.
        executor: Where to play them instead.
        **flags: The model flags, as for `load`.

    Returns:
        The value: exact, or in a proven enclosure. Where the environment or the agent is not
        finite, a confidence interval from runs; on a sampled model alone, an estimate.

    Raises:
        InputError: If an input is wrong, or the enclosures or the runs cannot decide a bound.
        StormError: If the time runs out.

    Examples:
        >>> verixrl.check("gym:FrozenLake-v1", 'Pmax=? [F "goal"]').value.lower
        Fraction(14, 17)
    """
    if timeout is not None and not 0 < timeout < math.inf:
        raise InputError(f"`timeout` must be a positive number of seconds, not {timeout}.")
    term = parse_property(property)
    workers = Workers(jobs, executor)
    settings = RunSettings.of(confidence, runs, reward_range, seed, workers, timeout is not None)
    if save_policy is not None:
        require_direction(term)
        output_path(save_policy, (".csv",))
    with time_limit(timeout), within("property", property):
        needs = Needs() if save_policy is not None else _needs(term, policy, action_order)
        live = None
        if is_environment(model):
            require_environment_flags(flags)
        if policy is not None and is_environment(model) and not exact and save_policy is None:
            live = partial(check_live, property, term, model, flags, policy, action_order, settings)
            if runs is not None or reads_steps(term):
                return live()
        try:
            if is_environment(model):
                from verixrl.checks.environments import open_environment

                mdp, agent = open_environment(model, flags, term, policy, action_order, workers)
            else:
                mdp = open_model(model, flags, needs)
                matters = partial(undecided, term)
                agent = optional_policy(mdp, policy, action_order, undecided=matters)
        except NotFiniteError as error:
            if live is None:
                raise
            return live(str(error).partition(" `check` ")[0])  # Without the advice to do just this.
        if runs is not None and not mdp.estimate:
            raise InputError("`runs` needs an environment and a `policy`, and excludes `exact`.")
        episodes = Horizon(Query(term, agent.model if agent else mdp, agent), mdp.interface)
        mdp, agent = episodes.asked.model, episodes.asked.policy
        apart = timeout is not None or exact or mdp.n_states > _INTERRUPTIBLE_STATES
        result: CheckResult | StatisticalResult
        if mdp.estimate:
            from verixrl.checks.sampled import check_sampled

            wants = save_policy is not None
            result = check_sampled(
                property, term, mdp, agent, settings, exact=exact, wants_policy=wants
            )
        else:
            work = partial(episodes.outcome, exact)
            with stage(f"Checking {mdp.n_states:,} states"):
                outcome = isolated(work) if apart else work()
            result = CheckResult(
                **vars(outcome),
                query=property,
                model=mdp,
                policy=agent,
                forced_exact=exact,
                episodes=episodes,
                whole_model=None if mdp.unexplored is None else partial(open_model, model, flags),
            )
    if save_policy is not None:
        best = result.optimal_policy
        inputs = [best.model.source, policy_path(policy)]
        write_files({Path(save_policy): policy_csv(best)}, inputs)
    return result


def _needs(term: Term, policy: "PolicySource | None", action_order: object) -> Needs:
    """An agent is read against the whole model, unless that is too large."""
    if policy is None:
        return Needs(stop=decided_at(term))
    path = policy_path(policy)
    is_table = path is not None and path.suffix.lower() in TABLE_SUFFIXES and action_order is None
    return Needs(table=path if is_table else None)
