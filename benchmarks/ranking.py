"""Ranking the poster's 1,408 formulas on capture the flag, beside Storm's queries for them.

Storm is timed on a seeded sample of the formulas, on a model that is already built. Its LTL query
only checks a formula; `explain` also scores each against the agent and proves the best three.
"""

import random
from functools import partial

import numpy as np
import stormpy
from measure import line, timed
from scipy.sparse import block_array, csr_array

import verixrl
from verixrl.explanations.constants import LENIENCE
from verixrl.explanations.scoring import FINE
from verixrl.explanations.space import Space
from verixrl.logic.automata import Automaton
from verixrl.logic.evaluation import Scope
from verixrl.logic.formulas import invariant_of, task_of
from verixrl.solvers.estimates import BEST, LANES, FloatModel
from verixrl.storm.isolation import isolated

SAMPLE = 88
PATIENCE = 0.25
GAMMA = 0.95


def storm_model(mdp, gamma):
    """Discounting is a step to a last state, the only one that is not labelled `alive`."""
    moves = gamma * mdp.probabilities.floats(), mdp.successors, mdp.transition_start
    stops = csr_array(np.full((mdp.n_choices, 1), 1 - gamma))
    blocks = [[csr_array(moves, (mdp.n_choices, mdp.n_states)), stops], [None, csr_array([[1.0]])]]
    matrix = block_array(blocks, format="csr").tocoo()
    builder = stormpy.datastructures.SparseMatrixBuilder[float](has_custom_row_grouping=True)
    builder.add_next_values(*(x.tolist() for x in (*matrix.coords, matrix.data, mdp.choice_start)))
    labels = stormpy.models.StateLabeling(mdp.n_states + 1)
    others = {"init": mdp.mask(list(mdp.initial)), "alive": np.ones(mdp.n_states, bool)}
    for name, states in (mdp.labels | others).items():
        labels.add_label(name)
        for state in np.flatnonzero(states).tolist():
            labels.add_label_to_state(name, state)
    parts = stormpy.models.SparseModelComponents[float](builder.build(), labels)
    return stormpy.models.SparseMdp[float](parts)


def storm_time(model, path):
    return timed(partial(stormpy.model_checking, model, stormpy.parse_property(f"Pmax=? [{path}]")))


def ltl_time(model, path):
    """A formula that waits for a rare event can take Storm minutes; it counts as `PATIENCE`."""
    try:
        return min(isolated(lambda: storm_time(model, path)[0], 2 * PATIENCE), PATIENCE)
    except verixrl.StormError:
        return PATIENCE


def row(folder, seed):
    stormpy.developer.set_log_level(stormpy.developer.LogLevel.OFF)
    mdp, space = verixrl.load("capture-the-flag"), Space(4, uses_all=True)
    truth = "F(ba_rf & !ra_bf) & G(!ba_ra | ba_bt)"
    agent = verixrl.train(mdp, formula=truth, seed=seed).policy
    ours, result = timed(partial(verixrl.explain, mdp, agent, space="poster"), 2)
    assert result.candidates == space.size
    assert truth in (result.explanations[0].formula, *result.explanations[0].tied)

    plain, discounted = storm_model(mdp, 1.0), storm_model(mdp, GAMMA)
    floats, atoms = FloatModel.of(mdp), {name: f'"{name}"' for name in mdp.labels}
    chances = agent.probabilities.floats()
    best = np.where(np.arange(LANES) == BEST, FINE, np.inf)
    queries = untils = solves = 0
    for candidate in random.Random(seed).sample(list(space), SAMPLE):
        formula = candidate.formula(list(mdp.labels))
        goal, safe = task_of(formula).operands[0].prism(atoms), invariant_of(formula).prism(atoms)
        queries += ltl_time(plain, formula.prism(atoms))
        seconds, theirs = storm_time(discounted, f'({safe}) U (({goal}) & ({safe}) & "alive")')
        untils += seconds
        steps = Automaton.of(formula).steps(Scope.of(mdp))
        seconds, values = timed(partial(floats.values, steps, 0.0, chances, GAMMA, LENIENCE, best))
        solves += seconds
        assert np.allclose(values[:, BEST], theirs.get_value_vector()[:-1], rtol=1e-3, atol=1e-6)
    line("Ranking 1,408 formulas on capture the flag", ours, queries * space.size / SAMPLE, "10×")
    line("One product solve on capture the flag", solves / SAMPLE, untils / SAMPLE, "2×")
