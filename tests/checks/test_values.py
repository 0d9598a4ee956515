"""verixrl's own engine against brute force and against Storm."""

import math
import random
import sys
from fractions import Fraction
from itertools import product

import numpy as np
import pytest

from tests import reference
from tests.generate import mdp_of, random_model, random_rows
from verixrl.checks.api import check
from verixrl.checks.operators import Checker
from verixrl.core.errors import InputError
from verixrl.core.policy import Policy
from verixrl.logic.parsing import parse_property
from verixrl.prism.writing import program_of
from verixrl.solvers import step_bounds
from verixrl.storm.isolation import isolated
from verixrl.storm.text import exact_values


def labelled(seed, states=6, **options):
    rng = random.Random(seed)
    model = random_model(rng, states, **options)
    for trap in rng.sample(range(1, states), rng.randint(0, 2)):
        model[trap] = {"a": (Fraction(0), {trap: Fraction(1)})}
    labels = {
        name: np.array([rng.random() < share for _ in model])
        for name, share in (("a", 0.7), ("b", 0.25), ("c", 0.4))
    }
    return model, mdp_of(model, labels=labels, initial=dict.fromkeys(model, Fraction(1, states)))


def answers(mdp, query, exact=True, policy=None):
    checker = Checker(mdp, policy, exact)
    return checker.answers(parse_property(query), checker.initial)


def plain(found):
    values = [found[state] for state in range(len(found.values))]
    assert all(isinstance(each, float) or each.is_exact for each in values)
    return [each if isinstance(each, float) else each.lower for each in values]


def policies(model):
    return (dict(zip(model, each, strict=True)) for each in product(*model.values()))


@pytest.mark.parametrize("seed", range(25))
@pytest.mark.parametrize("best", [max, min])
def test_until_matches_every_policy_tried(seed, best):
    model, mdp = labelled(seed, 5)
    target = set(np.flatnonzero(mdp.labels["b"]))
    live = [state for state in model if mdp.labels["a"][state] and state not in target]
    expected = reference.extreme_reach(model, live, target, best)
    expected = [expected.get(state, int(state in target)) for state in model]
    found = answers(mdp, query := f'P{best.__name__}=? ["a" U "b"]')
    assert plain(found) == expected
    assert plain(answers(mdp, query, policy=Policy.taking(mdp, found.choices))) == expected
    loose = answers(mdp, query, exact=False)
    for state, value in enumerate(expected):
        assert value in loose[state]
        assert loose[state].is_exact == (value in (0, 1))


@pytest.mark.parametrize("seed", range(25))
@pytest.mark.parametrize("best", [max, min])
def test_reward_until_a_target_matches_every_policy_tried(seed, best):
    model, mdp = labelled(seed, 5)
    target = set(np.flatnonzero(mdp.labels["c"]))
    tried = [reference.reward_until(model, policy, target) for policy in policies(model)]
    found = answers(mdp, query := f'R{best.__name__}=? [F "c"]')
    assert plain(found) == list(map(best, zip(*tried, strict=True)))
    assert plain(answers(mdp, query, policy=Policy.taking(mdp, found.choices))) == plain(found)
    loose = answers(mdp, query, exact=False)
    assert all(
        x == loose[s] if x == math.inf else x in loose[s] for s, x in enumerate(plain(found))
    )


@pytest.mark.parametrize("seed", range(20))
@pytest.mark.parametrize("best", [max, min])
def test_long_run_averages_match_every_policy_tried(seed, best):
    model, mdp = labelled(seed, 5, rewards=(0, 0, 1, Fraction(1, 3), -2 * (seed % 2)), actions=2)
    there = {s: {a: (int(mdp.labels["c"][s]), x[1]) for a, x in model[s].items()} for s in model}
    for query, paying in (("R%s=? [S]", model), ('S%s=? ["c"]', there)):
        tried = [reference.long_run(paying, policy) for policy in policies(model)]
        expected = [best(each[state] for each in tried) for state in model]
        assert plain(answers(mdp, query % best.__name__)) == expected
        loose = answers(mdp, query % best.__name__, exact=False)
        for state, value in enumerate(expected):
            assert value in loose[state]
            assert loose[state].upper - loose[state].lower < 1e-9


def test_a_least_average_whose_enclosure_starts_at_zero():
    stay, leave = {0: Fraction(1)}, {1: Fraction(1)}
    model = {0: {"a": (0, stay), "b": (1, stay), "c": (1, leave)}, 1: {"a": (1, leave)}}
    found = answers(mdp_of(model), "Rmin=? [S]", exact=False)
    assert found[0].lower == 0 <= found[0].upper < 1e-12
    assert 1 in found[1]


@pytest.mark.parametrize("seed", range(10))
def test_e_and_a_match_their_fixed_points(seed):
    model, mdp = labelled(seed)
    a, b = (set(np.flatnonzero(mdp.labels[name])) for name in "ab")
    after = {s: {t for _, to in model[s].values() for t in to} for s in model}
    for letter, some in (("E", any), ("A", all)):
        until, always = set(), set(model)
        for _ in model:
            until = b | {s for s in a if some(t in until for t in after[s])}
            always = {s for s in a if some(t in always for t in after[s])}
        twice = {s for s in model if some(u in b for t in after[s] for u in after[t])}
        paths = {'"a" U "b"': until, 'G "a"': always, 'G G "a"': always, 'X X "b"': twice}
        for path, expected in (paths | {'F=2 "b"': twice}).items():
            found = Checker(mdp, None, None).where(parse_property(f"{letter} [{path}]"))
            assert set(np.flatnonzero(found)) == expected


@pytest.mark.parametrize("best", [max, min])
@pytest.mark.parametrize("path", ['F "c"', "C"])
def test_rewards_of_both_signs_match_every_policy_tried(best, path):
    defined = 0
    for seed in range(40):
        model, mdp = labelled(seed, 4, rewards=(0, 0, 0, -2, 1), actions=2)
        try:
            found = answers(mdp, query := f"R{best.__name__}=? [{path}]")
        except InputError as error:
            assert "undefined" in str(error)
            continue
        target = set(np.flatnonzero(mdp.labels["c"]))
        tried = [
            reference.reward_until(model, policy, target)
            if path != "C"
            else chain_total(model, policy)
            for policy in policies(model)
        ]
        for state, value in enumerate(plain(found)):
            finite = [each[state] for each in tried if each[state] != math.inf]
            if isinstance(value, float):
                favours_infinity = (value > 0) == (best is max)
                assert len(finite) < len(tried) if favours_infinity else not finite
            else:
                assert value == best(finite)
                taken = {s: mdp.action(choice) for s, choice in enumerate(found.choices)}
                own = (
                    chain_total(model, taken)
                    if path == "C"
                    else reference.reward_until(model, taken, target)
                )
                assert own[state] == value, (seed, query)
                defined += 1
    assert defined > 40


def chain_total(model, policy):
    """The total reward, or infinity for a sum that does not end."""
    paying = {state for state in model if model[state][policy[state]][0]}
    others = {state: action for state, action in policy.items() if state not in paying}
    done = {state for state, p in reference.reach(model, others, paying).items() if p == 0}
    return reference.reward_until(model, policy, done)


# Each pair is ours, and the same in the syntax that Storm has.
AGAINST_STORM = [
    ('P{}=? [G "a"]',) * 2,
    ('P{}=? [X "c"]',) * 2,
    ('P{}=? ["a" U<=4 "b"]',) * 2,
    ('P{}=? ["a" U>=2 "b"]', 'P{}=? ["a" & (X ("a" & (X ("a" U "b"))))]'),
    ('P{}=? ["a" U[1,2] "b"]', 'P{}=? ["a" & (X ("b" | ("a" & (X "b"))))]'),
    ('P{}=? [G<2 "a"]', 'P{}=? ["a" & (X "a")]'),
    ('P{}=? ["a" W "b"]', 'P{}=? [("a" U "b") | (G "a")]'),
    ('P{}=? ["b" R "a"]', 'P{}=? [("a" U ("a" & "b")) | (G "a")]'),
    ('P{}=? [G F "b"]',) * 2,
    ('P{}=? [F G "a"]',) * 2,
    ('P{}=? [(G F "b") => (F G "c")]', 'P{}=? [(!(G F "b")) | (F G "c")]'),
    ('P{}=? [(F "b") & (G "a")]',) * 2,
    ('P{}=? [G ("b" => F<=1 "c")]', 'P{}=? [G (!"b" | "c" | (X "c"))]'),
    ('P{}=? [F P>0.4 [X "b"]]',) * 2,
    ("R{}=? [C<=5]",) * 2,
]


@pytest.mark.parametrize("seed", range(4))
def test_other_operators_match_storm(seed):
    _, mdp = labelled(seed + 100, 7)
    text = program_of(mdp).text()
    pairs = [
        [each.format(way) for each in pair] for pair in AGAINST_STORM for way in ("max", "min")
    ]
    storms = isolated(lambda: [dict(exact_values(text, query, ["s"])) for _, query in pairs])
    for (query, _), expected in zip(pairs, storms, strict=True):
        expected = [expected[state,] for state in range(7)]
        assert plain(answers(mdp, query)) == expected, query
        loose = answers(mdp, query, exact=False) if "P>" not in query else answers(mdp, query)
        for state, value in enumerate(expected):
            assert value in loose[state], query
            assert loose[state].upper - loose[state].lower < 1e-8, query
            assert loose[state].is_exact or value not in (0, 1) or query[0] == "R", query


def test_a_cosafe_reward_is_the_reward_until_the_formula_is_settled():
    for seed in range(6):
        _, mdp = labelled(seed)
        for way in ("max", "min"):
            expected = plain(answers(mdp, f'R{way}=? [F "c"]'))
            assert plain(answers(mdp, f'R{way}=? [true U "c"]')) == expected
    with pytest.raises(InputError, match="a finite run can fulfil"):
        check(mdp, 'Rmax=? [G "a"]')


WEATHER = {
    0: {"a": (Fraction(3), {0: Fraction(3, 4), 1: Fraction(1, 4)})},
    1: {"a": (Fraction(-1), {0: Fraction(1, 2), 1: Fraction(1, 2)})},
}


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("S=? [s=0]", Fraction(2, 3)),
        ("R=? [S]", Fraction(5, 3)),
        ("R=? [I=1]", 2),
        ("R=? [C<=2]", 5),
        ("R=? [Cdiscount=0.5]", Fraction(34, 7)),
        ("T=? [F s=1]", 4),
        ("P=? [F=2 s=1]", Fraction(5, 16)),
        ("1 - P=? [X s=1]", Fraction(3, 4)),
        ("P=? [(X s=1) & (X X s=1)] / P=? [X s=1]", Fraction(1, 2)),
        ("filter(max, P=? [X s=1])", Fraction(1, 2)),
        ("filter(min, P=? [X s=1], true)", Fraction(1, 4)),
        ("filter(avg, P=? [X s=1], s>=0)", Fraction(3, 8)),
        ("filter(count, P>0.3 [X s=1])", 1),
        ("filter(forall, P>=0.25 [X s=1])", True),
        ("filter(exists, P>0.5 [X s=1])", False),
        ("P>0.25 [X s=1]", False),
        ('"init" & P>=1 [F s=1] & P=? [X s=1] < 0.3', True),
    ],
)
def test_closed_forms_of_a_two_state_chain(query, expected):
    value = check(mdp_of(WEATHER), query).value
    assert (
        value is expected if isinstance(expected, bool) else value.lower == expected == value.upper
    )


def test_signed_step_bounded_enclosures_hold_the_exact_values():
    for seed, query in product(range(5), ("Rmax=? [C<=30]", "Rmin=? [C<=30]")):
        _, mdp = labelled(seed, rewards=(0, -1, Fraction(1, 3)))
        loose = answers(mdp, query, exact=False)
        assert all(value in loose[state] for state, value in enumerate(plain(answers(mdp, query))))


def test_a_chance_below_float_range_is_not_called_zero(monkeypatch):
    monkeypatch.setattr(step_bounds, "EXACT_WORK", 0)
    half = Fraction(1, 2)
    coin = mdp_of({0: {"a": (0, {0: half, 1: half})}, 1: {"a": (0, {1: Fraction(1)})}})
    assert half**3000 in check(coin, "P=? [G<=3000 s=0]").value
    assert check(coin, "P>0 [G<=3000 s=0]").value is True
    assert check(coin, "P>=1 [F<=3000 s=1]").value is False


def test_a_bound_within_the_enclosure_is_settled_by_fractions(monkeypatch):
    monkeypatch.setattr(step_bounds, "EXACT_WORK", 0)
    assert check(mdp_of(WEATHER), "P>=5/16 [F=2 s=1]").value is True
    assert check(mdp_of(WEATHER), "P>5/16 [F=2 s=1]").value is False


def test_a_long_walk_is_enclosed_around_its_closed_form(monkeypatch):
    n, up = 1500, Fraction(2, 3)
    walk = {s: {"a": (Fraction(1), {s - 1: 1 - up, s + 1: up})} for s in range(1, n)}
    walk = {0: {"a": (0, {0: Fraction(1)})}, **walk, n: {"a": (0, {n: Fraction(1)})}}
    mdp, ruin = mdp_of(walk, initial={1: Fraction(1)}), Fraction(1, 2)
    winning = (1 - ruin) / (1 - ruin**n)
    assert check(mdp, f"P=? [F s={n}]").value.lower == winning
    monkeypatch.setattr(sys.modules["verixrl.solvers.solve"], "SHORT_FRACTIONS_LIMIT", 0)
    found = check(mdp, f"P=? [F s={n}]")
    assert not found.is_exact
    assert winning in found.value
    assert found.value.upper - found.value.lower < 1e-9
    assert (n * winning - 1) * 3 in check(mdp, f"R=? [F s={n} | s=0]").value


def test_a_large_lake_gets_a_narrow_enclosure_above_a_discounted_lower_bound(write):
    path = write("lake.txt", "\n".join(random_rows(random.Random(2), 150, 150, 0.03, 0)))
    value = check(path, 'Pmax=? [F "goal"]').value
    assert value.upper - value.lower < 1e-8
    assert check(path, "Rmax=? [Cdiscount]", gamma="0.9999").value.lower < value.lower <= 1


def test_the_saved_policy_of_a_sure_goal_does_not_rely_on_slipping(write):
    rows = random_rows(random.Random(1), 8, 8, holes=0, walls=0)
    path = write("open.txt", "\n".join(rows))
    best = check(path, 'Pmax=? [F "goal"]').optimal_policy
    assert check(path, 'T=? [F "goal"]', policy=best).value.upper < 20
