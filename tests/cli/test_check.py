import json
import random
from fractions import Fraction

import pytest

from tests.generate import mdp_of, random_model
from verixrl.checks.api import check
from verixrl.core.errors import InputError
from verixrl.logic.parsing import parse_property
from verixrl.prism.writing import program_of

BRIDGE = """mdp
const int LIMIT = 2;
module walker
  place : [0..4] init 0;
  [dash]  place=0 -> 0.6 : (place'=3) + 0.1 : (place'=4) + 0.3 : (place'=1);
  [creep] place=0 -> 0.5 : (place'=1) + 0.5 : true;
  [on]    place=1 -> 0.9 : (place'=2) + 0.1 : (place'=3);
  [dash]  place=2 -> 0.5 : (place'=3) + 0.5 : (place'=4);
  [creep] place=2 -> 0.9 : (place'=3) + 0.1 : (place'=4);
  [rest]  place>2 -> true;
endmodule
label "across" = place=3;
label "fallen" = place=4;
rewards "penalty" place<3 : -1; endrewards
rewards "dashes" [dash] true : 1; endrewards
"""


@pytest.fixture
def bridge(write):
    return write("bridge.prism", BRIDGE)


@pytest.fixture
def hasty(write):
    return write("hasty.csv", "place,action\n0,dash\n2,dash\n")


def exact(number):
    assert number["lower"] == number["upper"]
    return Fraction(number["lower"])


def test_the_published_results(shared):
    published = json.loads((shared / "data/results.json").read_text())
    assert len(published) == 42
    for each in published:
        value = check(
            shared / "data" / each["file"], each["property"], const=each["constants"]
        ).value
        if isinstance(expected := each["published_value"], bool):
            assert value is expected, each
        else:
            assert value.lower == Fraction(expected) == value.upper, each


@pytest.mark.parametrize(
    ("name", "outcome"),
    [
        ("sums-to-two", "[toss]"),
        ("out-of-range", "level to 5, outside its range [0..2]"),
        ("divide-by-zero", "divides by zero"),
        ("step-penalty", Fraction(-50)),
        ("fixed-variable", Fraction(3, 4)),
    ],
)
def test_the_reported_inputs(cli, shared, name, outcome):
    path = shared / "reports" / f"{name}.prism"
    policy = ["--policy", path.with_suffix(".csv")] if name == "fixed-variable" else []
    query = 'R=? [F "done"]' if name == "step-penalty" else 'Pmax=? [F "done"]'
    result = cli("check", path, query, "--json", *policy)
    if isinstance(outcome, str):
        assert result.exit_code == 2
        assert outcome in result.stderr
    else:
        assert exact(json.loads(result.stdout)["value"]) == outcome


def test_frozen_lake_and_the_cliff(cli):
    assert "is 14/17" in cli("check", "gym:FrozenLake-v1", 'Pmax=? [F "goal"]').stdout
    assert check("gym:CliffWalking-v1", 'Rmax=? [F "goal"]').value.lower == -13
    assert check("gym:CliffWalking-v1", 'Rmin=? [F "goal"]').value == float("-inf")
    assert check("gym:Taxi-v4", "Rmax=? [Cdiscount=0.95]").value.text(11) == "1.7299300168"


def test_an_agent_stands_beside_the_best_and_the_worst(cli, bridge, hasty):
    result = cli("check", bridge, 'P<=0.1 [F "fallen"]', "--policy", hasty, "--json")
    found = json.loads(result.stdout)
    assert (result.exit_code, found["value"]) == (1, False)
    numbers = [exact(found[key]) for key in ("minimum", "quantity", "maximum")]
    assert numbers == [Fraction("0.09"), Fraction("0.235"), Fraction("0.45")]
    # The long way down, 0.3 * 0.9 * 0.5, is likelier than the short one, 0.1.
    assert exact(found["violation"]["probability"]) == Fraction("0.135")
    assert [(*step["state"], step["action"]) for step in found["violation"]["steps"]] == [
        (0, "dash"),
        (1, "on"),
        (2, "dash"),
        (4, None),
    ]
    text = " ".join(cli("check", bridge, 'P<=0.1 [F "fallen"]', "--policy", hasty).stdout.split())
    assert "best possible 9/100 = 0.09 this agent 47/200 = 0.235 worst possible 9/20" in text
    assert "2 place=2 dash 3 place=4 fallen" in text


@pytest.mark.parametrize(
    ("query", "places", "chance"),
    [
        ('P>=0.9 [F "across"]', [0, 1, 2, 4], "0.135"),
        ('P>=0.9 [G !"fallen"]', [0, 1, 2, 4], "0.135"),
        ('P<0.05 [F<=LIMIT "fallen"]', [0, 4], "0.1"),
        ('P>0.9 [F<=LIMIT "across"]', [0, 1, 2], "0.27"),
        ('P<0.01 [F[2,2] "across"]', [0, 3, 3], "0.6"),
        ('P<=0.01 [(F place=2) & (F "across")]', [0, 1, 2, 3], "0.135"),
        ('P>=0.9 [G (place=1 => X "across")]', [0, 1, 2], "0.27"),
    ],
)
def test_the_likeliest_violation(bridge, hasty, query, places, chance):
    violation = check(bridge, query, policy=hasty).violation
    assert [step.state[0] for step in violation.steps] == places
    assert violation.probability == Fraction(chance)


def test_without_an_agent_a_bound_is_about_every_policy(cli, bridge):
    assert cli("check", bridge, 'P<=0.45 [F "fallen"]').exit_code == 0
    result = cli("check", bridge, 'P<0.45 [F "fallen"]')
    assert result.exit_code == 1
    assert "The greatest probability is 9/20" in result.stdout
    assert "place=0 creep" in " ".join(result.stdout.split())


def test_named_and_negative_rewards(cli, bridge, hasty):
    def value(query, **options):
        return check(bridge, query, **options).value.lower

    assert value("Rmax=? [F place>2]") == -Fraction("1.57")
    assert value("Rmin=? [F place>2]") == -Fraction("3.9")
    assert value('R{"dashes"}max=? [C]') == value("R{2}max=? [C]") == Fraction("1.27")
    assert value("R=? [C]", reward="dashes", policy=hasty) == Fraction("1.27")
    assert value('R{"penalty"}=? [I=1] + R{"dashes"}=? [C<=1]', policy=hasty) == Fraction("0.7")
    infinite = cli("check", bridge, 'R{"dashes"}min=? [F "across"]', "--json")
    assert json.loads(infinite.stdout)["value"] == "inf"


def test_the_saved_policy_attains_the_optimum(cli, bridge, tmp_path):
    table = tmp_path / "best.csv"
    assert cli("check", bridge, 'Pmax=? [G !"fallen"]', "--save-policy", table).exit_code == 0
    assert check(bridge, 'P=? [F "across"]', policy=table).value.lower == Fraction("0.91")
    best = check(bridge, 'Pmax=? [F "across"]').optimal_policy
    assert {best.model.action(choice) for choice in best.support} == {"creep", "on", "rest"}
    before = table.read_text()
    refused = cli("check", bridge, 'Pmin=? [F "across"]', "--policy", table, "--save-policy", table)
    assert (refused.exit_code, table.read_text()) == (2, before)


@pytest.mark.parametrize("seed", range(3))
def test_the_answer_on_an_exported_file_is_that_of_the_model(write, seed):
    mdp = mdp_of(random_model(random.Random(seed), 6))
    path = write("random.prism", program_of(mdp).text())
    for query in (
        "Pmin=? [s!=3 W s=2]",
        "Pmax=? [G<=3 s!=1]",
        "Pmin=? [(G F s=1) => (s=2 R s!=4)]",
        "Rmin=? [F s=1 | s=5]",
        "Rmax=? [C<=4]",
        "Tmax=? [F !s=0]",
    ):
        assert check(path, query).value == check(mdp, query).value, query


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (['P=? [F "across"]'], "Ask for Pmax=? or Pmin=?"),
        (['Pmax=? [F "acros"]'], '"acros" is not a label (init, deadlock, across, fallen)'),
        (["Pmax=? [F place]"], "this is a number"),
        (["Pmax=? [F<=K place=1]"], "K is not a constant"),
        (["Pmax=? [F<=1.5 place=1]"], "whole number"),
        (["P>=90 [F place=1]"], "between 0 and 1"),
        (['R{"time"}max=? [C]'], "no reward 'time'"),
        (['Pmax=? [F "across" & G !"fallen"]'], "add parentheses"),
        (['F "across"'], "inside an operator"),
        (['Pmax=? [F "across"'], "expected ']'"),
        (['Pmax=? [F Pmax=? [X "across"]]'], "this is a number"),
        (['multi(Pmax=? [F "across"])'], "multi is not a function or an operator"),
        ([f"Pmax=? [F {'!' * 500}true]"], "nests more than"),
        (["Pmax=? [F place=1]", "--timeout", "0"], "positive"),
        (["Pmax=? [F place=1]", "--timeout", "0.0001"], "did not finish"),
        (["Pmax=? [F place=1]", "--slip", "0.1"], "--slip cannot apply"),
        (["P>0 [F place=1]", "--save-policy", "best.csv"], "says max or min"),
        (["Pmax=? [F<=2 place=1]", "--save-policy", "best.csv"], "a table cannot hold"),
    ],
    ids=range(18),
)
def test_bad_input(cli, bridge, arguments, words):
    result = cli("check", bridge, *arguments)
    assert (result.exit_code, result.stdout) == (2, "")
    assert words in result.stderr


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ('"name": P=?[F"a"&x=1]; // why', 'P=? [F ("a" & (x=1))]'),
        ('P=? [!x=1 | "a" & "b" U "c"]', 'P=? [((!(x=1)) | ("a" & "b")) U "c"]'),
        ('P=? [F "a" U X "b"]', 'P=? [(F "a") U (X "b")]'),
        ("P=? [F<=T (x==-2^2*3)]", "P=? [F<=(T) x=(pow(-2, 2)*3)]"),
        ('Rmin{"r"}>=T [C]', 'R{"r"}min>=(T) [C]'),
    ],
)
def test_precedence_is_prisms(typed, meant):
    assert parse_property(typed) == parse_property(meant)


def test_any_property_gives_an_answer_or_a_clear_error():
    rng, mdp, answered = random.Random(0), mdp_of(random_model(random.Random(0), 4)), 0
    seeds = [
        'Pmax =? [ s = 1 U <= 3 "init" ]',
        "P >= 0.5 [ ( F s > 1 ) & ( G ! s = 2 ) ]",
        "filter ( max , Rmin =? [ F s = 1 ] , s < 2 )",
        "1 - Rmax =? [ C <= 2 ] / min ( 2 , Tmax =? [ F true ] )",
        "Rmax =? [ Cdiscount = 0.5 ]",
        "P < 1 [ X P > 0 [ G [ 1 , 2 ] mod ( s , 2 ) = 0 ] ]",
    ]
    pool = [*" ".join(seeds).split(), "", "?", ":", "I", "W", "=>", "<=>", "1e999", "^", '"', "é"]
    for _ in range(1500):
        words = rng.choice(seeds).split()
        for _ in range(rng.randint(1, 2)):
            words[rng.randrange(len(words))] = rng.choice(pool)
        try:
            result = check(mdp, " ".join(words))
        except InputError:
            continue
        answered += bool(str(result) and json.loads(result.to_json()))
    assert answered > 50
