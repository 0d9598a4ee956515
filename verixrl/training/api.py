"""`train`."""

import io
import os
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

import numpy as np

from verixrl.agents.arrays import q_table
from verixrl.agents.behaviours import greedy, noisy, softmax
from verixrl.agents.q_learning import default_sweeps, learn, whole
from verixrl.core.arrays import Floats
from verixrl.core.enclosure import Enclosure
from verixrl.core.errors import InputError
from verixrl.core.intervals import as_estimates
from verixrl.core.mdp import Mdp
from verixrl.core.progress import stage
from verixrl.core.rationals import Number, proportion, rational
from verixrl.formats.files import output_path, write_files
from verixrl.formats.policy_tables import policy_csv
from verixrl.logic.formulas import scope_note
from verixrl.prism.writing import program_of
from verixrl.simulators.fresh_runs import arriving, caveat
from verixrl.solvers import optimum
from verixrl.training.result import TrainResult
from verixrl.worlds.flags import ModelFlags
from verixrl.worlds.loading import ModelSource, open_model

if TYPE_CHECKING:
    from verixrl.logic.predicates import PredicateSource
    from verixrl.logic.product import FormulaProduct


def train(
    model: ModelSource,
    output: str | os.PathLike[str] | None = None,
    *,
    formula: str | None = None,
    predicates: "PredicateSource" = None,
    seed: int = 0,
    sweeps: int | None = None,
    temperature: Number = 0,
    noise: Number = 0,
    **flags: Unpack[ModelFlags],
) -> TrainResult:
    """Learn an agent by tabular Q-learning, and prove how good it is.

    The model serves as a simulator that can start anywhere. Each sweep samples every action in
    every state once, and the step size falls geometrically from 1 to 4 / sweeps. By default there
    are 2,000 sweeps, or more for a small model, a high discount or a distant reward. The agent is
    then evaluated on the model, so too little training shows in its value.

    With a temperature T, an action's probability is proportional to exp(Q / T), to six decimals. A
    .npy file holds only a greedy agent without memory. A formula such as `F(key & F(goal))` needs
    memory: the agent is then a policy of the product, which has one more variable, `memory`, and is
    saved as `NAME.product.prism`.

    Args:
        model: Anything that `load` opens.
        output: A table (.csv) or a Q-table (.npy) to write.
        formula: Learn to fulfil this, not to collect the model's rewards.
        predicates: Names for the formula to use.
        seed: The same seed gives the same agent.
        sweeps: The samples of each action in each state; by default, by the model's size.
        temperature: Act by softmax over the Q-values; 0 is greedy.
        noise: The chance of a uniformly random action.
        **flags: The model flags, as for `load`.

    Returns:
        The agent. One that needs memory is a policy of the product, which is saved beside it.

    Raises:
        InputError: If an input is wrong, or there is nothing to learn.

    Examples:
        >>> agent = verixrl.train("two-ways")
        >>> float(agent.value / agent.optimal_value) > 0.99
        True
    """
    path = None if output is None else output_path(output, (".csv", ".npy"))
    warmth, randomness = rational(temperature, "temperature"), proportion(noise, "noise")
    if not (warmth == 0 or 1e-100 <= warmth <= 1e100):
        raise InputError(f"temperature must be 0, or from 1e-100 to 1e100, not {temperature}.")
    if predicates and formula is None:
        raise InputError("`predicates` needs `formula`: they are the names that it uses.")
    mdp, product = open_model(model, flags), None
    if formula is not None:
        from verixrl.logic.formula_reading import formula_product

        product = formula_product(mdp, formula, predicates)
    elif mdp.rewards.used() == [0]:
        raise InputError(
            f"{mdp.name} has no rewards, so there is nothing to learn. Pass `goal` or `formula`."
        )
    remembers = product is not None and product.needs_memory
    if path and path.suffix.lower() == ".npy" and (warmth or randomness or remembers):
        raise InputError.at(
            path, None, "a Q-table holds only a greedy agent without memory. End the name in .csv."
        )
    task = mdp if product is None else product.model
    problem = whole(task)
    sweeps = default_sweeps(problem) if sweeps is None else sweeps
    q_values = learn(problem, seed=seed, sweeps=sweeps)
    agent = softmax(task, q_values, float(warmth)) if warmth else greedy(task, q_values)
    agent = noisy(agent, randomness) if randomness else agent
    policy = agent if remembers else replace(agent, model=mdp)
    files: dict[Path, str | bytes] = {}
    if path:
        files[path] = policy_csv(policy) if path.suffix.lower() == ".csv" else _npy(mdp, q_values)
        beside = path.with_suffix(".product.prism")
        companions = {beside: program_of(task).portable_text()} if remembers else {}
        write_files(files, [mdp.source], companions)
        files |= companions
    estimates = np.maximum.reduceat(q_values, task.choice_start[:-1])
    with stage("Evaluating the agent"):
        chain = agent.chain()
        result = TrainResult(
            model=mdp,
            policy=policy,
            formula=str(product.automaton.formula) if product else None,
            scope=scope_note(product.automaton.formula) if product else "",
            seed=seed,
            sweeps=sweeps,
            samples=sweeps * task.n_choices,
            temperature=warmth,
            noise=randomness,
            estimate=float(sum(estimates[state] * float(p) for state, p in task.initial.items())),
            value=optimum(chain, False).mean(task.initial),
            optimal_value=optimum(task, False).mean(task.initial),
            satisfaction=_satisfaction(replace(product, model=chain)) if product else None,
            files=tuple(files),
            caveat=caveat(mdp, () if remembers else arriving(mdp, "this agent", policy)),
        )
    return as_estimates(result) if result.caveat else result


def _npy(mdp: Mdp, q_values: Floats) -> bytes:
    file = io.BytesIO()
    np.save(file, q_table(mdp, q_values))
    return file.getvalue()


def _satisfaction(followed: "FormulaProduct") -> Enclosure:
    from verixrl.logic.satisfaction import chance

    return chance(followed, False).value
