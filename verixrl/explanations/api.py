"""`explain`."""

import os
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Unpack

import numpy as np

from verixrl.agents.loading import PolicySource, open_policy
from verixrl.agents.orders import ActionOrder, in_order
from verixrl.core.errors import InputError
from verixrl.core.mdp import Mdp
from verixrl.core.parallel import Workers
from verixrl.core.terms import negated
from verixrl.explanations.events import Event
from verixrl.explanations.investigation import investigate
from verixrl.explanations.method import Method, Score, Search, SpaceName
from verixrl.explanations.parts import ENDLESS_STEPS
from verixrl.explanations.result import ExplainResult
from verixrl.formats import minari
from verixrl.formats.episode_tables import read_episode_table
from verixrl.formats.episodes import Episodes
from verixrl.logic import spot
from verixrl.logic.evaluation import states_where
from verixrl.logic.formula_reading import read_formula
from verixrl.logic.formulas import eventually, invariant_of, patrol_of
from verixrl.logic.predicates import PredicateSource, read_predicates, scope_of, truth_of
from verixrl.simulators.fresh_runs import Prediction, caveat
from verixrl.views.results import recorded
from verixrl.worlds.flags import ModelFlags
from verixrl.worlds.loading import ModelSource, open_model


@recorded
def explain(
    model: ModelSource,
    policy: PolicySource | None = None,
    *,
    episodes: str | os.PathLike[str] | None = None,
    action_order: str | Sequence[str] | None = None,
    predicates: PredicateSource = None,
    formulas: str | Sequence[str] = (),
    ends: str | None = None,
    discover: bool = False,
    top: int = 3,
    score: Score = "default",
    space: SpaceName = "default",
    search: Search = "auto",
    starts: int = 10,
    seed: int = 0,
    expansion: bool = True,
    extension: bool = True,
    weighting: bool = True,
    exact: bool = False,
    jobs: int | None = None,
    executor: Executor | None = None,
    **flags: Unpack[ModelFlags],
) -> ExplainResult:
    """Find the formulas that best say what an agent is trying to do, or rank the given ones.

    Args:
        model: Anything that `load` opens.
        policy: The agent.
        episodes: Instead of an agent, its log: a CSV file, or a Minari dataset's folder.
        action_order: The actions of the agent's columns or numbers, if not in the model's order.
        predicates: Labels and `NAME=EXPR` definitions; by default, all labels.
        formulas: Rank these instead of searching.
        ends: A condition after which what the agent does is no evidence.
        discover: Also propose predicates over the state's variables.
        top: How many explanations to give.
        score: `"poster"` scores formulas as the paper does.
        space: `"poster"` and `"poster-flat"` try only the paper's formulas.
        search: Whether to try every formula, or to search locally; by default, by their number.
        starts: How often the local search starts.
        seed: The seed of those starts.
        expansion: At a local optimum, also try the neighbours' neighbours.
        extension: If that fails, go on from the runner-up.
        weighting: Without it, every state counts the same.
        exact: Use fractions on a model too large to get them by default.
        jobs: How many local cores to use; by default, all.
        executor: Where to run independent work instead.
        **flags: The model flags, as for `load`.

    Returns:
        The explanations, best first. The ranking is an estimate; the probabilities are proven.

    Raises:
        InputError: If an input is wrong, or Spot is not installed.
        DisagreementError: If Storm finds other probabilities.

    Examples:
        >>> verixrl.explain("two-ways", verixrl.train("two-ways")).explanations[0].formula
        'F(goal)'
    """
    spot.require()
    method = Method(
        score=score,
        space=space,
        search=search,
        starts=starts,
        seed=seed,
        expansion=expansion,
        extension=extension,
        weighting=weighting,
        top=top,
        discover=discover,
        exact=exact,
    )
    texts = [formulas] if isinstance(formulas, str) else list(formulas)
    if texts and (discover or space != "default" or search != "auto"):
        raise InputError(
            "`formula` replaces the search. Leave out `discover`, `space` and `search`."
        )
    workers = Workers(jobs, executor)
    mdp = open_model(model, flags, workers=workers)
    log = None if episodes is None else _read_log(mdp, Path(episodes), action_order)
    if log and policy is None:
        agent = log.policy()
    elif policy is not None and not log:
        agent = open_policy(mdp, policy, action_order=action_order)
    else:
        raise InputError("give one of `policy` and `episodes`: an agent, or its log.")
    mdp = agent.model
    known = read_predicates(mdp, () if texts and predicates is None else predicates)
    trees = []
    for text in texts:
        tree, used = read_formula(mdp, text, known)
        trees.append(tree)
        known |= used
    over = np.zeros(mdp.n_states, bool)
    if ends is not None:
        over = states_where(replace(mdp, labels={**mdp.labels, **truth_of(known)}), ends)
        if over[mdp.is_initial].all():
            raise InputError(f"`ends` {ends!r} is true at the start. Name where episodes end.")
    found = investigate(agent, log, known, trees, over, method, workers)
    return replace(found, caveat=caveat(mdp, _predictions(found)))


def _read_log(mdp: Mdp, path: Path, order: ActionOrder) -> Episodes:
    numbered = in_order(mdp, order)
    if path.is_dir() or path.suffix.lower() in minari.SUFFIXES:
        log = minari.read_minari(numbered, path)
    else:
        log = read_episode_table(numbered, path, order is not None)
    return replace(log, model=mdp).from_own_starts()


def _predictions(found: ExplainResult) -> Iterator[Prediction]:
    """None without an agent to run, or for a patrol, which no run decides."""
    if not found.ranked or found.episodes or patrol_of((best := found.ranked[0]).tree):
        return
    steps = best.automaton.steps(scope_of(found.predicates, found.model.n_states))
    succeeds, claim = partial(best.automaton.accepts, steps), f"the agent fulfils {best.formula}"
    if best.automaton.has_task:
        yield Prediction(claim, best.satisfaction, found.policy, succeeds)
        return
    broken = Event(eventually(negated(invariant_of(best.tree))), found.predicates, ENDLESS_STEPS)
    yield Prediction(
        f"{claim} for {ENDLESS_STEPS} steps",
        -broken.chance(found.policy.chain(), False) + 1,
        found.policy,
        lambda run: succeeds(run[: ENDLESS_STEPS + 1]),
    )
