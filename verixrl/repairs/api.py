"""`why`, `repair` and `compare`: where an agent goes wrong, and what to do about it."""

import os
from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, Unpack

from verixrl.agents.loading import PolicySource, open_policy
from verixrl.checks.api import check
from verixrl.checks.live import reads_steps
from verixrl.checks.operators import Checker
from verixrl.checks.result import CheckResult
from verixrl.checks.statistical import RewardRange
from verixrl.checks.statistical_result import StatisticalResult
from verixrl.core.errors import InputError, NotFiniteError, TooLargeError
from verixrl.core.parallel import Workers
from verixrl.core.progress import stage
from verixrl.core.rationals import Number
from verixrl.core.terms import Measure
from verixrl.formats.files import output_path, policy_path, write_files
from verixrl.logic.parsing import parse_property, within
from verixrl.repairs.blame import blame, difference
from verixrl.repairs.contrast import contrast
from verixrl.repairs.objectives import Objective
from verixrl.repairs.properties import UnsplittableError, more_is_better, objective_of
from verixrl.repairs.repairing import repair_of
from verixrl.repairs.requirements import Bound
from verixrl.repairs.result import CompareResult, RepairResult, WhyResult
from verixrl.simulators.fresh_runs import arriving, caveat
from verixrl.views.results import recorded
from verixrl.worlds.flags import ModelFlags, Place
from verixrl.worlds.loading import ModelSource, open_model


@recorded
def why(
    model: ModelSource,
    policy: PolicySource,
    property: str | None = None,
    *,
    state: Place | None = None,
    instead: str | None = None,
    action_order: str | Sequence[str] | None = None,
    exact: bool = False,
    **flags: Unpack[ModelFlags],
) -> WhyResult:
    """Split the gap between an agent and the best policy over the agent's decisions.

    A stochastic agent's cost covers all its actions in a state, and `action` is the one that costs
    most. With several starts, each figure is their mean. On a large model the costs are enclosed,
    the 1,024 largest are listed, and `rest` holds the others. `alone` is evaluated for the first
    five decisions, or for one above 20,000 states. With no discount and no time limit, the whole
    cost of a loop that the agent never leaves goes to a state in it from which a best action leads
    out.

    With `state`, the two runs shown are samples: of up to 400, the one of median length among those
    with the commonest ending.

    Args:
        model: Anything that `load` opens.
        policy: The agent.
        property: What to judge it by, such as `Pmin=? [F "hole"]`. By default, its value.
        state: Also set the agent's action in this state against another.
        instead: That other action. By default, the best one.
        action_order: The actions of the agent's columns or numbers, if not in the model's order.
        exact: Use fractions on a model too large to get them by default.
        **flags: The model flags, as for `load`.

    Returns:
        The gap, and the decisions whose costs add up to it.

    Raises:
        InputError: If an input is wrong, or the property is no sum over decisions.

    Examples:
        >>> found = verixrl.why("gym:FrozenLake-v1", lambda state: "down", 'Pmax=? [F "goal"]')
        >>> found.decisions[0].action, found.decisions[0].better
        ('down', 'left')
    """
    if instead is not None and state is None:
        raise InputError("`instead` needs a `state`.")
    term = None if property is None else parse_property(property)
    agent = open_policy(open_model(model, flags), policy, action_order=action_order)
    mdp = agent.model
    with within("property", property or ""):
        if term is None:
            objective = Objective.value_of(mdp, exact or None)
        else:
            objective = objective_of(term, mdp, more_is_better(term), exact or None)
    with stage(f"Weighing the decisions in {mdp.n_states:,} states"):
        pair = None if state is None else contrast(agent, objective, bool(term), state, instead)
        found = blame(objective, agent)
    return WhyResult(
        **vars(found),
        model=mdp,
        policy=agent,
        query=property,
        contrast=pair,
        caveat=caveat(mdp, arriving(mdp, "the agent", agent)),
    )


@recorded
def repair(
    model: ModelSource,
    property: str,
    policy: PolicySource,
    *,
    output: str | os.PathLike[str] | None = None,
    action_order: str | Sequence[str] | None = None,
    exact: bool = False,
    **flags: Unpack[ModelFlags],
) -> RepairResult:
    """Change few of an agent's decisions so that it provably meets a requirement.

    The search works in floats. It changes the costliest decisions first, undoes each change that is
    not needed, and then tries exchanges. Of equally few changes, it prefers those that override the
    agent least often. The result is then proven. So is the claim that no change can be dropped,
    unless changes times transitions exceed three million; `is_minimal` is then false.

    The safest policy often never finishes, so a repair has to meet two more bounds. If none is
    found under them they are lowered, and the answer says so.

    - The agent reaches a goal as often as before. Failing that, 90% as often, and then half.
    - It finishes as often as before (outside an environment, from each start): at a goal, or where
        none can be reached. Under a time limit, a quarter of the risk that is removed may become
        running out of time, and then half.

    Standing still cannot meet a lower bound on reaching some states, or on a reward that only goals
    pay. Such a requirement does without the two bounds as a last resort, or at once if those states
    are goals.

    Args:
        model: Anything that `load` opens, but for a sampled model.
        property: A bound, such as `P<=0.05 [F "hole"]`.
        policy: The agent. It must say what it does in every state, and have no memory.
        output: A .csv file in which to write the repaired policy, if there is one.
        action_order: The actions of the agent's columns or numbers, if not in the model's order.
        exact: Use fractions on a model too large to get them by default.
        **flags: The model flags, as for `load`.

    Returns:
        The changes and the repaired `policy`; or, if `holds` is false, the best that is possible.

    Raises:
        InputError: If an input is wrong, or no repair is found though some policy meets the bound.

    Examples:
        >>> lake, requirement = "gym:FrozenLake-v1", 'P>=0.5 [F "goal"]'
        >>> found = verixrl.repair(lake, requirement, lambda state: "down")
        >>> verixrl.check(lake, requirement, policy=found.policy).value
        True
    """
    term = parse_property(property)
    if not isinstance(term, Measure) or not term.comparison:
        raise InputError("""a requirement is one bound, such as 'P<=0.05 [F "hole"]'.""")
    if output is not None:
        output_path(output, (".csv",))
    mdp = open_model(model, flags)
    if mdp.estimate:
        raise InputError.at(mdp.name, None, "a sampled model cannot prove a repair. Ask `why`.")
    agent = open_policy(mdp, policy, action_order=action_order)
    if len(agent.model.variables) > len(mdp.variables):
        raise InputError("a repair is a table of states, so it cannot hold an agent with memory.")
    open_policy(mdp, agent, everywhere=True)  # A repair may lead anywhere.
    with within("property", property):
        objective = objective_of(term, agent.model, more_is_better(term), exact or None)
        threshold = Checker(mdp, None, None).threshold(term)
    with stage(f"Repairing the decisions in {mdp.n_states:,} states"):
        # As for `check`: in an environment, chance draws the start.
        bound = Bound(objective, term.comparison, threshold, in_every_start=mdp.interface is None)
        found = repair_of(agent, bound)
    result = RepairResult(
        **vars(found), model=mdp, agent=agent, query=property, objective=objective
    )
    if output is not None and result.holds:
        write_files({Path(output): result.to_csv()}, [mdp.source, policy_path(policy)])
    return result


@recorded
def compare(
    model: ModelSource,
    property: str,
    policies: Sequence[PolicySource] | Mapping[str, PolicySource],
    *,
    action_order: str | Sequence[str] | None = None,
    exact: bool = False,
    timeout: float | None = None,
    confidence: Number = "0.99",
    runs: int | None = None,
    reward_range: RewardRange | None = None,
    seed: int = 0,
    jobs: int | None = None,
    executor: Executor | None = None,
    **flags: Unpack[ModelFlags],
) -> CompareResult:
    """Check one property of several agents, such as a training run's checkpoints.

    Of two agents without memory, on a property that `why` takes, the difference is split over the
    decisions of the one behind. A negative cost marks a state in which that one does better. Where
    `check` has only statistical answers, so has the comparison.

    Args:
        model: Anything that `load` opens. It is built once.
        property: As for `check`.
        policies: The agents in order, or by name.
        action_order: The actions of the agents' columns or numbers, if not in the model's order.
        exact: Use fractions on a model too large to get them by default.
        timeout: As for `check`, for each agent.
        confidence: That of each statistical answer.
        runs: As for `check`, for each agent.
        reward_range: As for `check`.
        seed: The seed of the episodes, which is the same for each agent.
        jobs: How many local cores play episodes; by default, all.
        executor: Where to play them instead.
        **flags: The model flags, as for `load`.

    Returns:
        Each agent's answer. For two agents, also the decisions that make the difference.

    Raises:
        InputError: If an input is wrong, or a bound cannot be decided.

    Examples:
        >>> agents = {"down": lambda state: "down", "up": lambda state: "up"}
        >>> verixrl.compare("gym:FrozenLake-v1", 'P>0 [F "goal"]', agents).values
        (True, False)
    """
    if not isinstance(policies, Mapping | list | tuple) or not policies:
        raise InputError("`policies` must be a list of agents, or a dictionary of them by name.")
    sources = list(policies.values() if isinstance(policies, Mapping) else policies)
    names = [
        str(each) if policy_path(each) else f"agent {number}"
        for number, each in enumerate(sources, 1)
    ]
    term = parse_property(property)
    settings: dict[str, Any] = {"action_order": action_order, "exact": exact, "timeout": timeout}
    settings |= {"confidence": confidence, "runs": runs, "reward_range": reward_range}
    settings |= {"seed": seed, "jobs": jobs, "executor": executor}
    mdp = None
    if runs is None and not reads_steps(term):
        with suppress(NotFiniteError, TooLargeError):
            mdp = open_model(model, flags, workers=Workers(jobs, executor))

    def checked(source: PolicySource) -> CheckResult | StatisticalResult:
        if mdp is not None:
            with suppress(NotFiniteError):
                return check(mdp, property, policy=source, **settings)
        return check(model, property, policy=source, **settings, **flags)

    results = tuple(map(checked, sources))
    upwards, split, leader = more_is_better(term), None, 0
    if mdp and len(results) == 2 and all(isinstance(each, CheckResult) for each in results):
        agents = [open_policy(mdp, each, action_order=action_order) for each in sources]
        with suppress(UnsplittableError):
            objective = objective_of(term, mdp, upwards is not False, exact or None)
            if all(len(each.model.variables) == len(mdp.variables) for each in agents):
                leader, split = difference(objective, *agents)
    return CompareResult(
        model=mdp,
        query=property,
        names=tuple(map(str, policies) if isinstance(policies, Mapping) else names),
        results=results,
        more_is_better=upwards,
        difference=split,
        leader=leader,
        caveat=results[0].caveat and replace(results[0].caveat, comparisons=()),
    )
