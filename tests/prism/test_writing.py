"""Storm reads what the writer wrote, and finds the reference's values."""

import random
import re
from dataclasses import replace
from fractions import Fraction
from itertools import product

import numpy as np
import pytest

from tests import reference
from tests.generate import mdp_of, random_model, random_rows
from verixrl import export, load
from verixrl.checks.api import check
from verixrl.core.names import RESERVED
from verixrl.core.states import Variable
from verixrl.logic.evaluation import Scope
from verixrl.logic.parsing import parse_property
from verixrl.prism.writing import discounted, program_of, value_query
from verixrl.prism.writing.sets import SetWriter
from verixrl.prism.writing.syntax import number
from verixrl.storm.isolation import isolated
from verixrl.storm.text import converted, exact_values, to_fraction

# The tokens of PRISM's own parser, PrismParser.jj, by longest match.
PRISM_TOKEN = re.compile(
    r"//[ -~]*\n|\s|[A-Za-z_]\w*'?|\d*\.\d+|\d+|<=>|<-|->|=>|[<>!]=|\.\.|[-!&|:;,()\[\]=<>+*/?\"]",
    re.ASCII,
)


def storms_values(mdp):
    program = discounted(program_of(mdp))
    assert_prism_can_read(text := program.text())
    return dict(isolated(lambda: exact_values(text, value_query(program), program.sets.names)))


def assert_prism_can_read(text):
    tokens = PRISM_TOKEN.findall(text)
    assert "".join(tokens) == text
    assert "<-" not in tokens
    assert all(int(token) < 2**31 for token in tokens if token.isdecimal())
    code = re.sub("//.*", "", text)
    declared = re.findall(r'(?:formula |double |label "|^ *\[)(\w+)|^ *(\w+) : [b[]', code, re.M)
    assert RESERVED.isdisjoint(name for pair in declared for name in pair)


def scattered(rng, count):
    """Distinct valuations of a signed integer, a Boolean and another integer."""
    variables = Variable("x", -40, 40), Variable("on", 0, 1, boolean=True), Variable("y", 0, 3)
    rows = rng.sample(list(product(range(-40, 41), (0, 1), range(4))), count)
    return {"variables": variables, "valuations": np.array(rows)}


@pytest.mark.parametrize("seed", range(12))
def test_random_models(seed):
    rng = random.Random(seed)
    model = random_model(rng, 8, rewards=(0, 0, 1, Fraction(1, 3), Fraction(10**40, 7)))
    gamma = rng.choice([Fraction(0), Fraction(9, 10), 1 - Fraction(1, 10**30)])
    starts = range(8) if seed % 2 else [rng.randrange(8)]
    initial = dict.fromkeys(starts, Fraction(1, len(starts)))
    mdp = mdp_of(model, gamma, initial=initial, **scattered(rng, 8))
    expected, found = reference.optimal(model, gamma)[0], storms_values(mdp)
    assert set(map(mdp.state, starts)) <= found.keys()
    assert found.items() <= {(mdp.state(state), value) for state, value in expected.items()}


@pytest.mark.parametrize(
    ("slip", "gamma"), [("0", "0.9"), ("1", "0.9"), ("2/3", "0"), ("0.1", "0.95"), ("1e-25", "1/3")]
)
def test_random_maps(write, slip, gamma):
    rows = random_rows(random.Random(slip), 4, 5)
    mdp = load(write("map.txt", "\n".join(rows)), slip=slip, gamma=gamma, start="row>=0")
    model = reference.grid_model(rows, Fraction(gamma), Fraction(slip))
    assert storms_values(mdp) == reference.optimal(model, Fraction(gamma))[0]


NAMES = [
    ("min", "P", "rate"),
    ("a b", "a_b", "a-b"),
    ('x";\nendmodule //', "λ", "1st"),
    ("gamma", "has_stopped", "stopped"),
    ("agent", "reward", "is_reward"),
    ("deadlock", "init", "ma"),
]


@pytest.mark.parametrize("names", NAMES)
def test_names_stay_names(names, write):
    rng = random.Random(3)
    model = random_model(rng, 6)
    fields = scattered(rng, 6)
    variables = [
        replace(old, name=name) for old, name in zip(fields["variables"], names, strict=True)
    ]
    mdp = mdp_of(
        model,
        name="a\nmodule \r\u2028 b",
        actions=names,
        labels={name: np.arange(6) <= place for place, name in enumerate(names)},
        **fields | {"variables": tuple(variables)},
    )
    expected = reference.optimal(model, mdp.gamma)[0][0]
    assert storms_values(mdp)[mdp.state(0)] == expected
    program = discounted(program_of(mdp))
    path = write("model.jani", isolated(lambda: converted(program.text(), ".jani")))
    assert check(path, value_query(program)).value.lower == expected
    assert load(path).labels.keys() == dict(program.labels).keys()


def test_a_set_is_true_on_its_members_alone():
    rng = random.Random(0)
    model = {state: {"a": (0, {state: Fraction(1)})} for state in range(200)}
    mdp = mdp_of(model, **scattered(rng, 200))
    sets = SetWriter(mdp, names := ["x", "on", "y"])
    states = [dict(zip(names, each, strict=True)) for each in mdp.states(np.arange(200))]
    masks = [np.array([rng.random() < share for _ in model]) for share in (0, 0.02, 0.5, 0.97, 1)]
    for members in [*masks, mdp.valuations[:, 0] % 20 < 10, mdp.valuations[:, 2] == 1]:
        for text, among in (
            (sets.formula(members), masks[-1]),
            (sets.listing(np.flatnonzero(members)), masks[-1]),
            (sets.formula(members, masks[2]), masks[2]),
        ):
            assert_prism_can_read(text)
            term = parse_property(text)
            found = Scope(
                len(states), {name: np.array([x[name] for x in states]) for name in states[0]}
            ).where(term)
            assert np.array_equal(found[among], members[among])


def test_a_regular_model_is_short_whatever_its_size():
    n, third = 5000, Fraction(1, 3)
    ladder = {
        s: {"a": (Fraction(s % 2 == s // n), {min(s + 1, n - 1): 2 * third, 0: third})}
        for s in range(n)
    }
    ladder = {s: {"a": (Fraction(s > 70), each["a"][1])} for s, each in ladder.items()}
    assert len(program_of(mdp_of(ladder)).text()) < 600


@pytest.mark.parametrize("value", [Fraction(2**31), Fraction(-1, 3), Fraction(7, 10**5000 + 1)])
def test_a_number_of_any_length_is_exact(value):
    text = "dtmc module m s : bool; [] true -> true; endmodule "
    text += f"rewards true : {number(abs(value))}; endrewards"
    assert_prism_can_read(number(value))
    assert isolated(lambda: exact_values(text, "R=? [C<=1]", ["s"])) == [((False,), abs(value))]


def test_payoffs_of_hundreds_of_digits_survive_every_format(tmp_path):
    from verixrl import verify_corridor

    expected = verify_corridor("two-ways", "EESSS").options[0].local_value
    assert expected.is_exact
    assert expected.lower.denominator > 10**100
    for suffix in ("prism", "jani", "drn"):
        export("two-ways", tmp_path / f"local.{suffix}", route="EESSS")
        query = (tmp_path / "local.discounted.props").read_text().splitlines()[-1]
        path = tmp_path / f"local.discounted.{suffix}"
        assert isolated(lambda path=path, query=query: storms_answer(path, query)) == expected.lower
        if suffix != "drn":
            assert check(path, query).value == expected


def storms_answer(path, query):
    """By stormpy alone, as a user would."""
    import stormpy

    if path.suffix == ".drn":
        model = stormpy.build_model_from_drn[stormpy.Rational](path)
    elif path.suffix == ".jani":
        model = stormpy.build_model[stormpy.Rational](stormpy.parse_jani_model(path)[0])
    else:
        model = stormpy.build_model[stormpy.Rational](stormpy.parse_prism_program(path))
    found = stormpy.model_checking(model, stormpy.parse_property(query))
    return to_fraction(found.get_value(model.initial_states[0]))
