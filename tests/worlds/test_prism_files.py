"""Reading PRISM and JANI exactly, and refusing what Storm would get silently wrong."""

import json
import random
from fractions import Fraction

import pytest

from verixrl import load
from verixrl.checks.api import check
from verixrl.core.errors import InputError, VerixrlError
from verixrl.formats.jani import exact_expression

ROVER = """// A rover, café included.
mdp
const int N;
const double p = 0.25;
const int unused;
formula tired = fuel = 0;
module rover
  lamp : bool init true;
  fuel : [0..N] init N;
  site : [-1..2] init 0;
  [go] !tired & site=0 -> p : (site'=1) + 1-p : (fuel'=fuel-1);
  [go] !tired & site=0 -> 1/3 : (site'=1) + 2/3 : (site'=-1);
  []   site=1 -> (site'=2);
  []   site=1 -> true;
endmodule
label "there" = site=2;
rewards "cost" [go] true : 1.5; site=0 : 1; endrewards
rewards "rest" [] true : 7; endrewards
"""


def program(command, before="", after="", variables="x : [0..3] init 0;"):
    return f"mdp\n{before}\nmodule m\n{variables}\n{command}\nendmodule\n{after}"


def choices(mdp, state):
    number = mdp.states(range(mdp.n_states)).index(state)
    return {
        mdp.action(choice): (
            mdp.rewards[choice],
            {
                mdp.state(mdp.successors[entry]): mdp.probabilities[entry]
                for entry in range(*mdp.transition_start[choice : choice + 2])
            },
        )
        for choice in range(*mdp.choice_start[number : number + 2])
    }


def test_a_file_becomes_an_exact_model_with_a_name_for_every_choice(write):
    mdp = load(write("rover.prism", ROVER), const="N=2")
    assert [(each.name, each.low, each.high, each.boolean) for each in mdp.variables] == [
        ("lamp", 0, 1, True),
        ("fuel", 0, 2, False),
        ("site", -1, 2, False),
    ]
    cost = Fraction(5, 2)
    assert choices(mdp, (True, 2, 0)) == {
        "go": (cost, {(True, 2, 1): Fraction(1, 4), (True, 1, 0): Fraction(3, 4)}),
        "go_2": (cost, {(True, 2, 1): Fraction(1, 3), (True, 2, -1): Fraction(2, 3)}),
    }
    assert choices(mdp, (True, 1, 1)) == {
        "rover_3": (0, {(True, 1, 2): 1}),
        "rover_4": (0, {(True, 1, 1): 1}),
    }
    assert choices(mdp, (True, 0, 0)) == {"stay": (1, {(True, 0, 0): 1})}
    assert {name: mask.sum() for name, mask in mdp.labels.items()} == {"there": 2, "deadlock": 5}
    resting = load(mdp.source, const={"N": 2}, reward="rest")
    assert choices(resting, (True, 1, 1))["rover_3"][0] == 7


def test_generated_names_keep_clear_of_the_files_own(write):
    commands = " ".join(f"[{name}] true -> true;" for name in ("a", "a", "a_2", "", "m_4"))
    assert set(load(write("m.prism", program(commands))).actions) == {
        "a",
        "a_2",
        "a_2_",
        "m_4",
        "m_4_",
    }


def test_several_initial_states_are_equally_likely_and_a_bound_holds_in_each(write):
    text = program(
        "[] x<2 -> x/2 : (x'=2) + 1-x/2 : (x'=3);",
        after="init x<2 endinit",
        variables="x : [0..3];",
    )
    path = write("m.pm", text.replace("mdp", "dtmc"))
    assert list(load(path).initial.values()) == [Fraction(1, 2)] * 2
    assert check(path, "P=? [F x=2]").value.lower == Fraction(1, 4)
    found = check(path, "P>=0.25 [F x=2]")
    assert found.value is False
    assert found.model.state(found.start) == (0,)


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: text.replace("\nmdp", "").rstrip() + " // no newline",
    ],
)
def test_other_ways_of_saving_read_the_same(write, saved):
    path = write("ROVER.NM", saved(ROVER))
    assert check(path, 'Pmax=? [F "there"]', const=" N = 2 ").value.lower == Fraction(1, 2)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (program("[toss] x=0 -> 0.7 : (x'=1) + 0.7 : (x'=2);"), r"\[toss\].*sum to 7/5"),
        (program("[] x=0 -> 0.333 : (x'=1) + 0.666 : true;"), "sum to 999/1000"),
        (program("[] x=0 -> x+1.5 : (x'=1) + x-0.5 : true;"), "3/2 >1"),
        (program("[] true -> (x'=x-1);"), r"variable 'x', whose range is \[0\.\.3\]"),
        (program("[] true -> true;", variables="x : [0..3] init 5;"), "no initial state"),
        (program("[] true -> 1/x : (x'=1) + 1-1/x : true;"), r"division by zero in \(1 / x\)"),
        (program("[] true -> q : true;", "const double q = 1/0;"), "division by zero"),
        (program("[] 1/x > 2 -> (x'=1);"), "divides by zero where x=0"),
        (program("[] true -> true;", after="rewards true : 1/x; endrewards"), "division by zero"),
        (
            program("[] true -> q : (x'=1) + 1-q : true;", "const double q = 1/pow(10,20);"),
            "overflows",
        ),
        (
            program("[] true -> 1/n : (x'=1) + 1-1/n : true;", "const int n = pow(3,39);"),
            "overflows",
        ),
        (program("[] x < big -> true;", "formula big = 4000000000*4000000000;"), "overflows"),
        (
            program("[] x<3 -> (x'=x+1);", after='label "a" = x*0.1 <= 0.3;'),
            "true where x=3.*false",
        ),
        (
            program(
                "[] x<3 -> (x'=x+1);",
                "const double q=0.1;",
                "rewards x=3 & x*q<=0.3 : 1; endrewards",
            ),
            "Storm's arithmetic",
        ),
        (program("[] x=0 -> (x'=(x+3)/2);"), "1.5 where x=0, which an integer variable cannot"),
        (program("[] x=0 -> (x'=mod(x-3,3));"), "is 0 where x=0.*makes it 3"),
        (program("[] x=0 -> (x'=mod(-3,3));"), "is 0, but.*makes it 3"),
        (program("[] x=0 -> pow(0.25,0.5) : (x'=1) + 0.5 : true;"), "root"),
        (program("[] y=0 -> true;"), "line 5: .*declared"),
        (program("[] x -> true;"), "line 5: .*guard"),
        (program("[] !x=0 -> true;"), r"line 5: .*write !\(x=1\)"),
        (program(f"[] {'(' * 5000}true{')' * 5000} -> true;"), "line 5: more than 200 nested"),
        (program("[] true -> true;").replace("mdp", "ctmc"), "type is ctmc"),
        ("", "no variable"),
    ],
    ids=range(24),
)
def test_a_faulty_model_is_refused_with_its_cause(write, text, words):
    with pytest.raises(InputError, match=f"m.prism.*({words})"):
        load(write("m.prism", text))


def test_delicate_arithmetic_that_is_right_is_accepted(write):
    commands = """
        [] x>0 & 6/x >= 3 -> (x>0 ? 1/x : 0) : (x'=mod(x-3, 4)) + 1-1/x : (x'=floor(x/2));
        [] x=0 -> rare : (x'=2) + 1-rare : (x'=3);
    """
    path = write("m.prism", program(commands, "const double rare = 1/pow(10.0,20);"))
    assert check(path, "Pmax=? [F x=2]").value.lower == Fraction(1, 10**20)
    assert check(path, "Pmax=? [F x*0.1 <= 0.3 & x>2]").value == check(path, "Pmax=? [F x=3]").value


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ({}, "no value for N. Pass `const` N="),
        ({"const": "N=2,M=1"}, "no constant M open. Its open constants are N, unused"),
        ({"const": "N=2,p=0.5"}, "no constant p open"),
        ({"const": "N=2.5"}, "N must be a 64-bit integer"),
        ({"const": "N=two"}, "N must be a decimal"),
        ({"const": "N"}, "`const` gives each constant once"),
        ({"const": "N=2", "reward": "time"}, 'no reward \'time\'. Choose from "cost", "rest"'),
    ],
)
def test_wrong_flags(write, flags, words):
    with pytest.raises(InputError, match=words):
        load(write("rover.prism", ROVER), **flags)


def test_a_long_generated_sum_is_read(write):
    guard = "+".join(["2*x"] * 380)
    assert load(write("m.prism", program(f"[] {guard} < 800 -> (x'=x+1);"))).n_states == 3


def test_too_many_states_are_refused(write, monkeypatch):
    monkeypatch.setattr("verixrl.storm.building.MAX_STATES", 1000)
    monkeypatch.setattr("verixrl.storm.building._PATIENCE", 0)
    with pytest.raises(InputError, match="states, the limit"):
        load(write("m.prism", program("[] true -> (x'=x+1);", variables="x : int init 0;")))


def jani(chance="0.12345678901234567890123", **changes):
    def to(location, probability, *assignments):
        return {
            "location": location,
            "probability": {"exp": probability},
            "assignments": assignments,
        }

    count = {"ref": "n", "value": {"op": "+", "left": "n", "right": 1}}
    bounded = {"kind": "bounded", "base": "int", "lower-bound": 0, "upper-bound": "K"}
    document = {
        "jani-version": 1,
        "name": "door",
        "type": "mdp",
        "actions": [{"name": "push"}],
        "constants": [
            {"name": "K", "type": "int"},
            {"name": "p", "type": "real", "value": "CHANCE"},
        ],
        "variables": [
            {"name": "n", "type": bounded, "initial-value": 0},
            {"name": "through", "type": "bool", "transient": True, "initial-value": False},
            {"name": "effort", "type": "real", "transient": True, "initial-value": 0},
        ],
        "automata": [
            {
                "name": "door",
                "locations": [
                    {"name": "shut", "transient-values": [{"ref": "effort", "value": 0.1}]},
                    {"name": "open", "transient-values": [{"ref": "through", "value": True}]},
                ],
                "initial-locations": ["shut"],
                "edges": [
                    {
                        "location": "shut",
                        "action": "push",
                        "guard": {"exp": {"op": "<", "left": "n", "right": "K"}},
                        "destinations": [
                            to("open", "p"),
                            to("shut", {"op": "-", "left": 1, "right": "p"}, count),
                        ],
                    },
                    {"location": "shut", "destinations": [{"location": "shut"}]},
                ],
            }
        ],
        "system": {
            "elements": [{"automaton": "door"}],
            "syncs": [{"synchronise": ["push"], "result": "push"}],
        },
    }
    return json.dumps(document | changes).replace('"CHANCE"', chance)


def test_jani_with_locations_and_a_long_decimal(write):
    path, p = write("door.jani", jani()), Fraction("0.12345678901234567890123")
    mdp = load(path, const="K=2")
    assert [each.name for each in mdp.variables] == ["n", "_loc_door"]
    assert choices(mdp, (0, 0)) == {
        "push": (Fraction(1, 10), {(0, 1): p, (1, 0): 1 - p}),
        "door_1": (Fraction(1, 10), {(0, 0): 1}),
    }
    assert check(path, 'Pmax=? [F "through" & n<K]', const="K=2").value.lower == 1 - (1 - p) ** 2
    stuck = json.loads(jani())
    del stuck["automata"][0]["edges"][1]
    waiting = check(write("stuck.jani", json.dumps(stuck)), "Rmax=? [C<=3]", const="K=0")
    assert waiting.value.lower == Fraction(3, 10)
    assert check(path, 'R{"effort"}max=? [C<=K]', const="K=2").value.lower == Fraction(1, 5)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (jani("1.5"), "negative|>1|sum"),
        (
            jani('{"op": "*", "left": 4000000000, "right": 4000000000}'),
            "overflows",
        ),
        (jani("NaN"), "must be a decimal"),
        (jani(type="ctmc"), "type is ctmc"),
        (jani(automata=[{}]), "not valid JANI"),
        (jani()[:-9], "line 1: this is not JSON"),
        ("[]", "not a JANI model"),
        ("[" * 100_000, "nests more than"),
    ],
    ids=range(8),
)
def test_faulty_jani(write, text, words):
    with pytest.raises(InputError, match=words):
        load(write("door.jani", text), const="K=2")


def test_jani_numbers_are_doubles_that_add_up_exactly():
    def value(part):
        if not isinstance(part, dict):
            assert part == int(part)
            assert abs(part) < 2**53
            return Fraction(part)
        left, right = value(part["left"]), value(part["right"])
        if part["op"] == "pow":
            return left**right
        return {"+": left + right, "-": left - right, "*": left * right}.get(
            part["op"]
        ) or left / right

    rng = random.Random(0)
    for digits in (1, 15, 16, 40, 700):
        for denominator in (1, 10**digits, rng.randrange(1, 10**digits)):
            number = Fraction(
                rng.randrange(1, 10**digits) * rng.choice((1, -1, 10**30)), denominator
            )
            assert value(exact_expression(number)) == number


@pytest.mark.parametrize(("name", "text"), [("m.prism", ROVER), ("m.jani", jani())], ids=["p", "j"])
def test_a_damaged_file_gives_a_model_or_a_clear_error(write, name, text):
    rng, refused = random.Random(0), 0
    for _ in range(25):
        place = rng.randrange(len(text))
        damaged = (
            text[:place]
            + rng.choice(["", "0", "-", "/0", "x", ":", "\0"])
            + text[place + rng.randint(0, 3) :]
        )
        try:
            load(write(name, damaged), const="N=2" if name == "m.prism" else "K=2")
        except VerixrlError:
            refused += 1
    assert 0 < refused < 25
