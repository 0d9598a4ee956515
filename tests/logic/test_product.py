import itertools
import random

import numpy as np
import pytest
import spot

from tests.explanations.worlds import ROOM, labelled_model, random_formula, world
from tests.generate import mdp_of
from verixrl.exports.formulas import formula_files
from verixrl.logic.automata import Automaton
from verixrl.logic.evaluation import Scope
from verixrl.logic.formula_reading import formula_product, read_formula
from verixrl.logic.formulas import invariant_of, meaning_of, task_of
from verixrl.logic.predicates import read_predicates
from verixrl.logic.satisfaction import chance
from verixrl.prism.writing import program_of
from verixrl.prism.writing.properties import prism_atoms
from verixrl.storm.isolation import isolated
from verixrl.storm.text import exact_values


def test_the_products_probability_is_storms_own_ltl_answer():
    rng, questions, ours = random.Random(1), [], []
    for case in range(150):
        mdp = labelled_model(rng, rng.randint(3, 9))
        patrol = rng.choice(["G(F(a)) & G(F(!c))", "G(F(b | a)) & G(F(!a)) & G(!c)"])
        product = formula_product(mdp, random_formula(rng) if case % 6 else patrol)
        atoms = prism_atoms(mdp, read_predicates(mdp, None).values())
        path = meaning_of(product.automaton.formula).prism(atoms)
        questions.append((program_of(mdp).text(), f"Pmax=? [{path}]", ["s"]))
        ours.append(chance(product).value)
    storms = isolated(lambda: [dict(exact_values(*question))[0,] for question in questions])
    assert [(value.lower, value.upper) for value in ours] == [(value, value) for value in storms]
    assert sum(0 < value < 1 for value in storms) >= 20


def completes(formula, word):
    """Whether a finite word shows the task done, straight from the definition of each operator."""
    if not word:
        return False
    operands = formula.operands
    match formula.symbol:
        case "true":
            return True
        case "predicate":
            return formula.name in word[0]
        case "!":
            return not completes(operands[0], word)
        case "&" | "|":
            return {"&": all, "|": any}[formula.symbol](completes(x, word) for x in operands)
        case "X":
            return completes(operands[0], word[1:])
    waits = formula.symbol == "F" or completes(operands[0], word)
    return completes(operands[-1], word) or (waits and completes(formula, word[1:]))


def test_a_run_succeeds_if_the_invariants_hold_until_the_task_is_done():
    rng, mdp = random.Random(2), labelled_model(random.Random(0), 3)
    letters = [{x for x, on in zip("abc", bits, strict=True) if on} for bits in np.ndindex(2, 2, 2)]
    truth = {name: np.array([name in letter for letter in letters]) for name in "abc"}
    verdicts = []
    for _ in range(80):
        formula, _ = read_formula(mdp, random_formula(rng), {})
        automaton = Automaton.of(formula)
        for run in (rng.choices(range(8), k=rng.randint(1, 5)) for _ in range(15)):
            word = [letters[letter] for letter in run + run[-1:] * 4]
            safe = list(itertools.takewhile(lambda x: completes(invariant_of(formula), [x]), word))  # noqa: B023
            verdicts.append(completes(task_of(formula), safe) if task_of(formula) else safe == word)
            assert (
                automaton.accepts(automaton.steps(Scope(8, labels=truth)), np.array(run))
                == verdicts[-1]
            )
    assert 0.2 < np.mean(verdicts) < 0.8


def test_what_happens_after_the_goal_does_not_count():
    sure = [{"go": (0, {min(state + 1, 2): 1})} for state in range(3)]
    labels = {"goal": np.arange(3) == 1, "hole": np.arange(3) == 2}
    mdp = mdp_of(dict(enumerate(sure)), labels=labels)
    assert chance(formula_product(mdp, "F(goal) & G(!hole)")).value.lower == 1
    assert chance(formula_product(mdp, "F(hole) & G(!hole)")).value.upper == 0
    assert chance(formula_product(mdp, "G(!hole)")).value.upper == 0


def test_only_a_formula_with_memory_adds_states():
    mdp = world(ROOM)
    plain = formula_product(mdp, "F(goal) & G(!hazard)")
    assert not plain.needs_memory
    assert np.array_equal(plain.choices, np.arange(mdp.n_choices))
    assert formula_product(mdp, "F(rug & F(goal))").needs_memory


@pytest.mark.parametrize(
    ("formula", "meaning"),
    [
        ("F(goal) & G(!hazard)", "!hazard U (goal & !hazard)"),
        ("F(rug & F(goal))", "F(rug & F(goal))"),
        ("G(!vase | rug)", "G(vase -> rug)"),
        ("G(F(rug)) & G(F(goal)) & G(!vase)", "GF rug & GF goal & G !vase"),
    ],
)
def test_the_hoa_text_accepts_the_formulas_language(formula, meaning):
    automaton = spot.automaton(formula_files(world(ROOM), formula).hoa)
    assert spot.is_deterministic(automaton)
    assert spot.are_equivalent(automaton, meaning)
