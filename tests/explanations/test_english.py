"""Each sentence is read back with no knowledge of its formula, and judged on random runs."""

import random
import re

import numpy as np

from tests.explanations.worlds import labelled_model, random_formula
from verixrl.explanations.english import english
from verixrl.logic.automata import Automaton
from verixrl.logic.evaluation import Scope
from verixrl.logic.formula_reading import read_formula

LETTERS = [{x for x, on in zip("abc", bits, strict=True) if on} for bits in np.ndindex(2, 2, 2)]


def split(text, joint):
    """At the joints outside parentheses."""
    cuts = [m.start() for m in re.finditer(joint, text) if _depth(text[: m.start()]) == 0]
    starts = [0, *(cut + len(joint) for cut in cuts)]
    return [text[first:last] for first, last in zip(starts, [*cuts, None], strict=True)]


def _depth(text):
    return text.count("(") - text.count(")")


def says(text, word, now=None):
    """Whether the word shows the clause true at a step. A bare condition needs that step."""
    here = now or 0
    if here >= len(word):
        return False
    later = range(here, len(word))
    if all(_depth(text[:end]) for end in range(1, len(text))):
        return says(text[1:-1], word, now)
    if len(parts := split(text, ", and at every step before that, ")) == 2:
        goal, kept = parts[0].removeprefix("eventually "), parts[1]
        return any(
            says(goal, word, t) and all(says(kept, word, u) for u in range(here, t)) for t in later
        )
    if len(parts := split(text, ", and then or later ")) > 1:
        first, rest = parts[0].removeprefix("eventually "), ", and then or later ".join(parts[1:])
        return any(says(first, word, t) and says(f"eventually {rest}", word, t) for t in later)
    for joint, combine in ((", and ", all), (", or ", any)):
        if len(parts := split(text, joint)) > 1:
            return combine([says(part, word, now) for part in parts])
    for opening, steps in (
        ("eventually ", later),
        ("on the next step ", [here + 1]),
        ("one step after the start ", [1]),
        ("at the start ", [0]),
    ):
        if text.startswith(opening):
            return any(says(text.removeprefix(opening), word, t) for t in steps)
    if places := re.fullmatch(r"the agent (reaches|avoids) (\w(?: (?:or|and) \w)*)", text):
        return bool(word[now] & set(places[2].split())) == (places[1] == "reaches")
    if len(parts := split(text, " only when ")) == 2:
        return not says(parts[0], word, now) or says(parts[1], word, now)
    for joint, combine in ((" and ", all), (" or ", any)):
        if len(parts := split(text, joint)) > 1:
            return combine([says(part, word, now) for part in parts])
    name, verb = re.fullmatch(r"(\w) (holds|does not hold)", text).groups()
    return (name in word[now]) == (verb == "holds")


def is_true(sentence, word):
    """The word's last letter repeats for ever."""
    text = sentence[0].lower() + sentence[1:-1]
    task, *kept = text.split("; until that is done, ")
    if text.startswith(("at every step, ", "again and again ")):
        return all(
            says(clause.removeprefix("again and again "), word, len(word) - 1)
            if clause.startswith("again")
            else all(says(clause.split(", ", 1)[1], word, t) for t in range(len(word)))
            for clause in text.split("; ")
        )
    done = next((end for end in range(1, len(word) + 1) if says(task, word[:end])), None)
    return done is not None and all(says(each, word, t) for each in kept for t in range(done))


def test_a_sentence_is_true_of_exactly_the_runs_that_fulfil_its_formula():
    rng, mdp, verdicts = random.Random(5), labelled_model(random.Random(0), 3), []
    scope = Scope(8, labels={x: np.array([x in letter for letter in LETTERS]) for x in "abc"})
    special = ["a & F(b)", "a | X(b)", "a", "G(F(a)) & G(F(b | c))", "G(F(a)) & G(!b & !c)"]
    for text in [*special, *(random_formula(rng) for _ in range(150))]:
        formula, predicates = read_formula(mdp, text, {})
        sentence, automaton = english(formula, predicates), Automaton.of(formula)
        steps = automaton.steps(scope)
        for run in (rng.choices(range(8), k=rng.randint(1, 4)) for _ in range(10)):
            verdicts.append(automaton.accepts(steps, np.array(run)))
            word = [LETTERS[letter] for letter in run + run[-1:] * 3]
            assert is_true(sentence, word) == verdicts[-1], (text, sentence, word)
    assert 0.2 < np.mean(verdicts) < 0.8
