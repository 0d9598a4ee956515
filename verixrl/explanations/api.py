"""`explain`."""

from collections.abc import Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import replace
from functools import partial
from typing import Unpack

import numpy as np

from verixrl.agents.loading import PolicySource, open_policy
from verixrl.core.errors import InputError
from verixrl.core.parallel import Workers
from verixrl.explanations.investigation import investigate
from verixrl.explanations.method import Method, Score, Search, SpaceName
from verixrl.explanations.result import ExplainResult
from verixrl.logic import spot
from verixrl.logic.evaluation import states_where
from verixrl.logic.formula_reading import read_formula
from verixrl.logic.predicates import PredicateSource, read_predicates, scope_of, truth_of
from verixrl.simulators.fresh_runs import Trial, caveat
from verixrl.views.results import recorded
from verixrl.worlds.flags import ModelFlags
from verixrl.worlds.loading import ModelSource, open_model


@recorded
def explain(
    model: ModelSource,
    policy: PolicySource,
    *,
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

    `predicates` are labels and NAME=EXPR definitions, by default all labels; `discover` proposes
    more. What the agent does once `ends` is true is no evidence. `starts`, `seed`, `expansion`
    and `extension` steer the local search; without `weighting`, every state counts the same.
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
            "--formula replaces the search. Leave out --discover, --space and --search."
        )
    workers, mdp = Workers(jobs, executor), open_model(model, flags)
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
            raise InputError(f"--ends {ends!r} is true at the start. Name where episodes end.")
    found = investigate(
        open_policy(mdp, policy, action_order=action_order), known, trees, over, method, workers
    )
    return replace(found, caveat=caveat(mdp, _trials(found)))


def _trials(found: ExplainResult) -> Iterator[Trial]:
    for best in found.ranked[:1]:
        steps = best.automaton.steps(scope_of(found.predicates, found.model.n_states))
        succeeds = partial(best.automaton.accepts, steps)
        yield Trial(f"the agent fulfils {best.formula}", best.satisfaction, found.policy, succeeds)
