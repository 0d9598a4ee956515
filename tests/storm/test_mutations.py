"""A bug in any stage before the solvers must end in a disagreement, at every size."""

import json
from dataclasses import replace
from fractions import Fraction
from importlib import import_module

import numpy as np
import pytest

import verixrl
from verixrl.core.policy import Policy
from verixrl.core.rationals import Rationals
from verixrl.logic.evaluation import Scope
from verixrl.storm.maps import TEXT_LIMIT

SIDES = {"small": (7, "agrees exactly"), "large": (50, "agrees within 1e-6")}
FORMULA = "F(far & F(goal)) & G(!hole)"


def lake(side):
    """The hole (3, 4) is on the terminal edge of the route ES."""
    tiles = np.full((side, side), ".")
    tiles[2, 1::4] = tiles[3, 4] = tiles[5::5, 2::3] = "H"
    tiles[0, 0], tiles[-1, -1], tiles[4, 1] = "S", "G", "#"
    return "\n".join(map("".join, tiles))


@pytest.fixture(params=SIDES)
def size(request):
    return request.param


@pytest.fixture
def path(size, write):
    return write("lake.txt", lake(SIDES[size][0]))


@pytest.fixture
def mutate(monkeypatch):
    """Pass what a function of ours returns through `change`, which also gets its arguments."""

    def mutate(target, change):
        module, _, name = target.partition(":")
        owner, (*classes, name) = import_module(f"verixrl.{module}"), name.split(".")
        for each in classes:
            owner = getattr(owner, each)
        right = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *a, **k: change(right(*a, **k), *a))

    return mutate


def agent(path):
    """South or east, at random."""
    mdp = verixrl.load(path)
    taken = np.isin(np.array(mdp.actions)[mdp.choice_actions], ("south", "east"))
    return Policy(mdp, Rationals.where(taken, Fraction(1, 2)))


def verify(path, **arguments):
    return verixrl.verify_corridor(path, "ES", **arguments)


def verify_with_agent(path):
    policy = agent(path)
    return verify(policy.model, policy=policy)


def explain(path):
    policy = agent(path)
    return verixrl.explain(
        policy.model, policy, formulas=FORMULA, predicates="far=col>=4,goal,hole"
    )


def disagreement(about):
    return pytest.raises(verixrl.DisagreementError, match=about)


@pytest.mark.parametrize("job", [verify, verify_with_agent, explain])
def test_without_a_mutation_storm_agrees(job, path, size):
    found = json.loads(job(path).to_json())
    assert (found["storm"], found["storm_coverage"]) == (SIDES[size][1], "map")


def double_the_slip(mutate):
    mutate(
        "worlds.gridworld:Grid", lambda grid, *_: replace(grid, slip=grid.slip.times(Fraction(2)))
    )


@pytest.mark.parametrize("job", [verixrl.find_options, explain])
def test_map_with_twice_the_slip(job, path, mutate):
    double_the_slip(mutate)
    with disagreement("the transitions or rewards in state row=0, col=0"):
        job(path)


def test_map_too_large_for_prism_text(write, mutate):
    path = write("lake.txt", lake(int(TEXT_LIMIT**0.5) + 1))
    double_the_slip(mutate)
    with disagreement("the transitions or rewards"):
        verify(path)


@pytest.mark.parametrize("text_limit", [TEXT_LIMIT, 0])
@pytest.mark.parametrize(
    ("change", "about"),
    [
        (lambda mdp: {"rewards": mdp.rewards.times(Fraction(2))}, "rewards"),
        (lambda mdp: {"actions": ("north", "south", "west", "east")}, "the action"),
        (lambda mdp: {"labels": {**mdp.labels, "hole": mdp.labels["goal"]}}, "the label hole"),
        (lambda mdp: {"initial": {1: Fraction(1)}}, "being a start"),
        (lambda mdp: {"gamma": Fraction(1, 2)}, "the discount"),
    ],
)
def test_map_with_another_part_wrong(change, about, text_limit, write, mutate, monkeypatch):
    monkeypatch.setattr("verixrl.storm.maps.TEXT_LIMIT", text_limit)
    mutate("worlds.loading:gridworld", lambda mdp, *_: replace(mdp, **change(mdp)))
    with disagreement(about):
        verify(write("lake.txt", lake(7)))


@pytest.mark.parametrize(
    ("change", "about"),
    [
        (lambda old: {"interior": old.interior[:-1]}, "the interior"),
        (lambda old: {"terminal": old.terminal[1:]}, "the terminal set"),
    ],
)
def test_corridor_with_a_state_missing(change, about, path, mutate):
    mutate("corridors.cells:Lattice.parse", lambda old, *_: replace(old, **change(old)))
    with disagreement(f"{about} of route ES"):
        verify(path)


def test_corridor_that_ends_in_a_hole(path, mutate):
    mutate("corridors.cells:split", lambda _, mdp, states, ends: (states[~ends], states[ends]))
    with disagreement("row=3, col=4 is in it"):
        verify(path)


def test_corridor_found_by_the_search_with_a_cell_too_few(path, mutate):
    mutate("corridors.cells:Lattice.states_in", lambda states, *_: states[states != 3])
    with disagreement("of route"):
        verixrl.find_options(path, epsilon="0.1", cell_size=4)


def test_local_problem_that_pays_for_leaving(path, mutate):
    mutate(
        "corridors.local:LocalProblem.payoffs",
        lambda _, own, exits: own.reference.values.take(exits),
    )
    with disagreement("the local value"):
        verify(path)


def test_local_problem_of_arriving_that_stops_at_the_edge(path, monkeypatch):
    monkeypatch.setattr(
        "verixrl.corridors.local.LocalProblem.arrival", property(lambda own: own.success)
    )
    with disagreement("the chance of reaching a goal by route ES"):
        verify(path)


@pytest.mark.parametrize(
    ("job", "about"), [(verify_with_agent, "the agent's value"), (explain, "the agent's chance")]
)
def test_chain_of_the_wrong_mixture(job, about, path, mutate):
    def tilted(_, policy):
        south = np.array(policy.model.actions)[policy.model.choice_actions] == "south"
        weights = policy.probabilities * Rationals.where(south, 2, 1)
        return Policy.weighted(policy.model, weights)._chain

    mutate("core.policy:Policy.chain", tilted)
    with disagreement(about):
        job(path)


@pytest.mark.parametrize("whose", ["agent's", "best"])
def test_product_that_misreads_a_predicate(whose, path, monkeypatch):
    module = import_module("verixrl.explanations.events")
    right = module.product

    def wrong(mdp, automaton, scope):
        if (mdp.n_choices == mdp.n_states) == (whose == "agent's"):
            holes = mdp.labels["hole"] | (mdp.valuations.sum(axis=1) == 1)
            scope = Scope(mdp.n_states, labels={**scope.labels, "hole": holes})
        return right(mdp, automaton, scope)

    monkeypatch.setattr(module, "product", wrong)
    with disagreement(f"the {whose} chance"):
        explain(path)
