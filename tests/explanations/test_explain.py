import json
import math
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest

import verixrl
from tests.explanations.worlds import ROOM, learned, world
from tests.generate import mdp_of
from verixrl.agents.behaviours import noisy
from verixrl.core.rationals import Rationals
from verixrl.formats.policy_tables import policy_csv
from verixrl.logic.evaluation import Scope
from verixrl.logic.formula_reading import read_formula
from verixrl.logic.formulas import invariant_of, task_of
from verixrl.logic.predicates import read_predicates, truth_of
from verixrl.solvers import Problem, Values, solve

TRUTH = "F(goal) & G(!hazard & !vase)"
KEY_ROOM = ["K......", ".......", "...R...", "..S....", ".......", ".R.....", "......D"]


@pytest.fixture(scope="module")
def careful():
    mdp = world(ROOM)
    return learned(mdp, mdp.labels["goal"], mdp.labels["hazard"] | mdp.labels["vase"])


@pytest.mark.parametrize("noise", [Fraction(0), Fraction(1, 10)])
def test_the_true_formula_leads_and_check_gives_its_probability(careful, noise):
    agent = noisy(careful, noise)
    result = verixrl.explain(agent.model, agent)
    assert (result.search, result.candidates, result.share_searched) == ("exhaustive", 3360, 1)
    assert result.explanations[0].formula == TRUTH
    assert result.explanations[0].best_possible.lower == 1
    assert [each.margin > 0 for each in result.explanations] == [False, True, True]
    for each in result.explanations:
        assert verixrl.check(agent.model, each.property, policy=agent).value == each.satisfaction


def test_a_noisy_table_needs_no_row_for_the_goal(careful, write):
    rows = policy_csv(noisy(careful, Fraction(1, 5))).splitlines()
    table = write("noisy.csv", "\n".join(row for row in rows if not row.startswith("6,6,")))
    assert verixrl.explain(careful.model, table, top=1).explanations[0].formula == TRUTH


def test_a_defined_predicate_gets_a_property_that_check_reads(careful):
    agent = noisy(careful, Fraction(1, 5))
    best = verixrl.explain(
        agent.model, agent, predicates="Corner=abs(row - 6) + abs(col - 6) = 0,hazard"
    ).explanations[0]
    assert best.formula == 'F("Corner") & G(!hazard)'
    assert 0 < best.satisfaction.lower < 1
    assert verixrl.check(agent.model, best.property, policy=agent).value == best.satisfaction


def test_where_holes_absorb_avoiding_them_is_a_tie():
    mdp = world(ROOM, ends="GH")
    agent = learned(mdp, mdp.labels["goal"], mdp.labels["hazard"])
    best = verixrl.explain(mdp, agent, predicates="goal,hazard").explanations[0]
    assert best.formula == "F(goal)"
    reasons = {tie.formula: tie.reason for tie in best.ties}
    assert reasons["F(goal) & G(!hazard)"] == "hazard ends the episode anyway"


def test_rivals_are_the_ties_that_other_runs_fulfil():
    mdp = world(["S.G.", "....", "V..."], ends="GV")
    agent = learned(mdp, mdp.labels["goal"])
    best = verixrl.explain(mdp, agent, predicates="goal,vase,far=row=2&col=3").explanations[0]

    def successes(text):
        """The walks of up to nine states that complete the task; with none, the safe states."""
        given = read_predicates(mdp, "goal,vase,far=row=2&col=3")
        formula, truth = read_formula(mdp, text, given)[0], truth_of(given)
        if task_of(formula) is None:
            return Scope(12, labels=truth).where(invariant_of(formula)).tobytes()
        wanted, safe = (
            Scope(12, labels=truth).where(x)
            for x in (task_of(formula).operands[0], invariant_of(formula))
        )
        walks, found = {(0,)}, set()
        for _ in range(9):
            found |= {walk for walk in walks if wanted[walk[-1]] and safe[walk[-1]]}
            going = (walk for walk in walks - found if safe[walk[-1]])
            walks = {(*x, y) for x in going for y in set(mdp.successors.reshape(-1, 4)[x[-1]])}
        return frozenset(found)

    runs = {text: successes(text) for text in (best.formula, *best.tied)}
    assert 0 < best.rivals == len(set(runs.values())) - 1 < len(best.ties)
    assert all(runs[x.formula] == runs[x.same_runs_as] for x in best.ties if x.same_runs_as)


def test_formulas_that_differ_only_after_they_are_decided_are_no_rivals():
    mdp = world(["S..R.G", "...R..", "...R.."])  # The goal lies behind the rugs.
    best = verixrl.explain(mdp, learned(mdp, mdp.labels["rug"]), ends="rug").explanations[0]
    assert (best.formula, best.rivals) == ("F(rug)", 0)
    assert "F(rug) & G(!goal)" in best.tied


def test_an_agent_that_only_turns_right_is_explained():
    mdp = verixrl.load("navigation")
    usable = np.flatnonzero(mdp.choice_actions != mdp.actions.index("left"))
    hobbled = Problem.on(mdp, np.arange(mdp.n_states), Values.zeros_for, choices=usable)
    paid = Rationals.where(mdp.labels["goal"][mdp.choice_states[usable]], 1)
    agent = verixrl.Policy.taking(mdp, solve(replace(hobbled, rewards=paid)).choices)
    result = verixrl.explain(mdp, agent, top=1)
    assert result.explanations[0].formula == "F(goal)"
    # The same agent does not explain itself as heading for something that it merely passes.
    passing = verixrl.explain(mdp, agent, predicates="hazard,vase,row>4", top=1)
    assert not passing.fits


def test_a_formula_that_is_over_at_once_explains_nothing(write):
    lake = write("lake.txt", "SHFFF\nFFFHF\nHFFFF\nFFHFH\nFFFFG\n")
    mdp = verixrl.load(lake)
    # It shuns the holes and the goal alike: in each tile, the action least likely to end the run.
    risks = np.add.reduceat(
        mdp.probabilities.floats() * mdp.absorbing[mdp.successors], mdp.transition_start[:-1]
    )
    agent = verixrl.Policy.taking(mdp, 4 * np.arange(25) + risks.reshape(-1, 4).argmin(axis=1))
    assert verixrl.explain(mdp, agent).explanations[0].formula == "G(!hole)"
    for formula in ("hole U start", "F(!start) & G(!hole)"):
        assert not verixrl.explain(mdp, agent, formulas=formula).fits


def test_a_planted_mistake_is_the_first_departure(careful):
    mdp, choices = careful.model, careful.support.copy()
    state = 6 * 7 + 1
    choices[state] = 4 * state + 0  # North, into a hazard.
    best = verixrl.explain(mdp, verixrl.Policy.taking(mdp, choices), formulas=TRUTH).ranked[0]
    first = best.departures[0]
    assert (first.state, first.agent_action, first.formula_action) == ((6, 1), "north", "east")


def test_states_that_a_table_leaves_out_are_no_evidence(careful, write):
    mdp, rows, state = careful.model, ["row,col,action"], 0
    while not mdp.absorbing[state]:
        choice = careful.support[state]
        rows.append(f"{state // 7},{state % 7},{mdp.action(choice)}")
        state = mdp.successors[choice]
    result = verixrl.explain(mdp, write("path.csv", "\n".join(rows)), formulas=TRUTH)
    assert np.count_nonzero(result.weights) == len(rows) - 1
    assert result.fits


def test_what_the_agent_does_after_the_end_is_no_evidence():
    mdp = world(ROOM, ends="")
    agent = learned(mdp, mdp.labels["rug"])
    result = verixrl.explain(mdp, agent, ends="rug", formulas="F(rug)")
    assert not result.weights[mdp.labels["rug"]].any()
    assert verixrl.explain(mdp, agent, formulas="F(goal)").weights[mdp.labels["rug"]].all()


def test_nothing_fits_an_agent_without_a_labelled_aim(careful):
    mdp, rng = careful.model, np.random.default_rng(0)
    agents = [
        verixrl.Policy(mdp, Rationals.constant(Fraction(1, 4), mdp.n_choices)),
        verixrl.Policy.taking(mdp, 4 * np.arange(49) + rng.integers(4, size=49)),
        learned(mdp, np.arange(49) == 6),
    ]
    for agent in agents:
        result = verixrl.explain(mdp, agent, predicates="goal,hazard,vase")
        assert not result.fits
        assert json.loads(result.to_json())["explanations"] == []
        assert str(result).startswith("No formula explains this agent")


def test_the_posters_score_matches_its_closed_form():
    chances = {"sure": Fraction(1), "risky": Fraction(99, 100)}
    model = {0: {x: (0, {1: p} | ({2: 1 - p} if p < 1 else {})) for x, p in chances.items()}}
    model |= {state: {"sure": (0, {state: 1})} for state in (1, 2)}
    mdp = mdp_of(model, Fraction(1, 2), labels={"goal": np.arange(3) == 1})
    agent = verixrl.Policy(mdp, Rationals.of([Fraction(99, 100), Fraction(1, 100), 1, 1]))
    found = verixrl.explain(mdp, agent, formulas="F(goal)", score="poster").ranked[0].divergence
    # Q is 0.5 and 0.495, at temperature 0.01. Both sides are raised to 5% uniform noise.
    candidate = 0.95 / (1 + math.exp(-0.5)) + 0.025
    pairs = (candidate, 0.975), (1 - candidate, 0.025)
    assert found == pytest.approx(sum(p * math.log(p / q) for p, q in pairs))


def test_local_search_finds_what_the_exhaustive_one_does(careful):
    settings = {"predicates": "goal,hazard,vase", "space": "poster", "top": 1}
    result = verixrl.explain(careful.model, careful, search="local", **settings)
    assert result.explanations[0].formula == TRUTH
    assert [start.formula for start in result.starts] == [TRUTH] * 10
    assert all(start.leads and 0 < start.share_searched < 1 for start in result.starts)
    bare = verixrl.explain(
        careful.model, careful, search="local", expansion=False, extension=False, **settings
    )
    assert bare.starts[0].share_searched < result.starts[0].share_searched


def test_many_predicates_are_searched_locally(careful):
    predicates = "goal,hazard,vase,rug,row<2,col>4,row=col"
    result = verixrl.explain(careful.model, careful, predicates=predicates, starts=1, top=1)
    assert result.search == "local"
    assert result.share_searched < 0.01
    assert result.explanations[0].divergence <= (
        verixrl.explain(careful.model, careful, formulas=TRUTH).ranked[0].divergence + 1e-9
    )


def test_results_do_not_depend_on_how_the_work_is_split(careful):
    alone = verixrl.explain(careful.model, careful, jobs=1).to_json()
    with ThreadPoolExecutor(3) as executor:
        assert verixrl.explain(careful.model, careful, executor=executor).to_json() == alone


def test_a_key_then_door_agent_gets_the_ordered_formula_and_a_door_seeker_does_not():
    mdp = world(KEY_ROOM, with_key=True)
    door, held = mdp.labels["door"], mdp.valuations[:, 2] == 1
    assert verixrl.explain(mdp, learned(mdp, door & held)).ranked[0].formula == "F(key & F(door))"
    assert verixrl.explain(mdp, learned(mdp, door)).ranked[0].formula == "F(door)"


def test_discovery_finds_a_hidden_goal_and_box():
    rows = ["S.......", "........", "..HHH...", "..HHH...", "..HHH...", "........", "......G."]
    mdp = world(rows)
    bare = replace(mdp, labels={})
    agent = learned(bare, mdp.labels["goal"], mdp.labels["hazard"])
    result = verixrl.explain(bare, agent, discover=True, top=1)
    assert result.explanations[0].formula == "F(target) & G(!avoided)"
    assert json.loads(result.to_json())["predicates"] == {
        "target": "row = 6 & col = 6",
        "avoided": "row >= 2 & row <= 4 & col >= 2 & col <= 4",
    }
    assert "where row is 2 to 4 and col is 2 to 4" in result.explanations[0].english
    agent = replace(agent, model=mdp)
    assert verixrl.explain(mdp, agent, predicates="goal", discover=True).discovered == ("avoided",)
    assert verixrl.explain(mdp, agent, discover=True).discovered == ()


@pytest.fixture
def table(write):
    return write("agent.csv", policy_csv(verixrl.train("two-ways", sweeps=2000).policy))


def test_the_command_ranks_given_formulas(cli, table):
    formulas = "--formula", "F(hole)", "--formula", "F(goal) & G(!hole)"
    found = json.loads(cli("explain", "two-ways", "--policy", table, *formulas, "--json").stdout)
    best, worst = found["explanations"]
    assert (best["formula"], found["candidates"]) == ("F(goal) & G(!hole)", 2)
    assert best["property"] == 'P=? [(!"hole") U ("goal" & (!"hole"))]'
    assert sum(Fraction(each["satisfaction"]["lower"]) for each in (best, worst)) == 1


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--predicates", "gaol"], "gaol is not"),
        (["--predicates", "row > 99"], "no predicate tells"),
        (["--formula", "F(goal)", "--discover"], "replaces the search"),
        (["--ends", "start"], "true at the start"),
        (["--top", "0"], "between 1 and"),
        (["--predicates", "goal", "--space", "poster"], "two predicates"),
        (
            ["--predicates", ",".join(f"row={i}" for i in range(9)), "--search", "exhaustive"],
            "most",
        ),
    ],
)
def test_bad_input_gets_one_line(cli, table, flags, cause):
    result = cli("explain", "two-ways", "--policy", table, *flags)
    assert (result.exit_code, result.stderr.count("\n")) == (2, 1)
    assert cause in result.stderr
