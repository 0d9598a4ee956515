"""Reading PRISM and JANI exactly, and refusing faulty files with their cause."""

import json
import random
import re
from dataclasses import replace
from fractions import Fraction

import pytest

from verixrl import load
from verixrl.checks.api import check
from verixrl.core.errors import InputError
from verixrl.formats.jani import exact_expression

ROUNDS = 400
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


DOUBLING = "formula f0 = x;" + "".join(f"formula f{n + 1} = f{n} + f{n};" for n in range(60))
CHAIN = "formula f0 = x;" + "".join(f"formula f{n + 1} = f{n};" for n in range(3000))
SECOND = "module n y : bool; {} endmodule"
FAULTS = [
    (program("[toss] x=0 -> 0.7 : (x'=1) + 0.7 : (x'=2);"), r"5, column 1: .*toss.*sum to 1.4"),
    (program("[] x=0 -> 0.333 : (x'=1) + 0.666 : true;"), "sum to 0.999"),
    (program("[] x=0 -> x+1.5 : (x'=1) + x-0.5 : true;"), "negative probability -0.5"),
    (program("[] true -> (x'=x+2);"), r"column 13: in state x=2, .*x to 4.*range \[0\.\.3\]"),
    (program("", variables="x : [0..3] init 5;"), r"line 4.*value of x is outside its range"),
    (program("", variables="x : [3..0];"), "range of x is empty"),
    (program("", variables="x : [0..2^63];"), "more than 64 bits"),
    (program("", variables="x : [0..1]; y : [0..x];"), "cannot depend on a variable"),
    (program("", "init x>3 endinit", variables="x : [0..3];"), "no initial state"),
    (program("", "init x=0 endinit"), "Remove x's init"),
    (program("", "init x>0 endinit", variables="x : int;"), "could be initial"),
    (program("[] true -> 1/x : (x'=1) + 1-1/x : true;"), "x=0, 1 / x divides by zero"),
    (program("[] x>0 -> 1/x : true;\n[] x=0 -> 1/x : true;"), "line 6.*divides by zero"),
    (program("", "const double q = 1/0;"), "line 2.*divides by zero"),
    (program("[] 1/x > 2 -> (x'=1);"), "x=0, 1 / x divides by zero"),
    (program("", after="rewards true : 1/x; endrewards"), "line 7.*divides by zero"),
    (program("", after='label "a" = mod(1, x) = 0;'), "line 7.*divides by zero"),
    (program("[] x=0 -> (x'=(x+3)/2);"), "1.5, which an integer variable cannot hold"),
    (program("[] true -> (x'=x*x+2);", variables="x : int;"), "an integer variable cannot"),
    (program("[] x=0 -> 0.5^0.5 : (x'=1) + 1-0.5^0.5 : true;"), "root .* no exact value"),
    (program("[] 2^0.5 * 2^0.5 = x+2 -> true;"), "too close to tell apart"),
    (program("[] y=0 -> true;"), "line 5, column 4: y is not a declared"),
    (program("[] x -> true;"), "line 5.*expected a condition"),
    (program("[] true -> (x'=true);"), "line 5.*expected a number"),
    (program("[] true -> (x'=1) & (x'=2);"), "x is updated twice"),
    (program("[] true -> true"), "line 6, column 1: unexpected 'endmodule'"),
    (program("", "const int N = 0.5;"), "N must be of type int"),
    (program("", "const a = b; const b = a;"), "defined in terms of itself"),
    (program("", "const x = 1;"), "x is declared twice"),
    (program("", after="rewards [go] true : 1; endrewards"), "no command has the action go"),
    (program("", after='label "deadlock" = true;'), "built in"),
    (program("", after=SECOND.format("[] y -> (x'=1);")), "x is neither global nor"),
    (
        program("[a] true -> (g'=true);", "global g : bool;", SECOND.format("[a] y -> (g'=y);")),
        "two modules update g",
    ),
    (program("", after="module n = m [a=b] endmodule"), "must rename the variable x"),
    (program("", after="module n = k [x=y] endmodule"), "no module k"),
    (program("", after="system m endsystem"), "does not read system"),
    (program(f"[] {'!' * 5000}true -> true;"), "line 5.*more than 200 levels"),
    (program("[] f60 > 0 -> true;", DOUBLING), "line 2.*limit in length"),
    (program("[] f3000 > 0 -> true;", CHAIN), "line 2.*200 levels"),
    (program("", DOUBLING, "module n = m [x=y] endmodule"), "limit in length"),
    (program("").replace("mdp", "ctmc"), "type is ctmc"),
    ("", "no variable"),
]


@pytest.mark.parametrize(("text", "words"), FAULTS, ids=range(len(FAULTS)))
def test_a_faulty_model_is_refused_with_its_cause(write, text, words):
    with pytest.raises(InputError, match=f"m.prism.*({words})"):
        load(write("m.prism", text))


@pytest.mark.parametrize(
    "truth",
    [
        "x*0.1 <= 0.3",
        "x/10 + 0.6 = 0.9",
        "pow(-x, 2) = 9",
        "mod(x-6, 3) = 0",
        "x=0 => x=0 => x=0",
        "!x=2 <=> true",
        "log(x*x*x, 3) = 3 & pow(x+1, 0.5) = 2",
        "x^0.5 > 1.732 & x^0.5 < 1.7321",
        "x * 4000000000 * 4000000000 = 48e18",
        "func(max, x) = round(2.5)",
        "x=3 | 1/(x-3) > 0",
        "(x!=3 ? 1/(x-3) : 7) = 7",
        "later = 2*x",
    ],
)
@pytest.mark.parametrize("bounds", ["[0..3]", "[-9999..9999]", "int"])
def test_conditions_are_exact_whatever_the_size_of_their_tables(write, truth, bounds):
    after = "const later = earlier + 1; const earlier = 5;"
    text = program(f"[] !y & ({truth}) -> (y'=true);", "", after, f"x : {bounds} init 3; y : bool;")
    assert load(write("m.prism", text)).states([0, 1]) == ((3, False), (3, True))


def test_variables_may_need_all_64_bits(write):
    variables = "x : int init -big; one : [5..5]; y : [-big..big] init big; z : [0..2];"
    command = "[] z<2 & x+y+y+y != y -> (x'=-x) & (y'=y-z-x+x) & (one'=5) & (z'=z+1);"
    mdp = load(write("m.prism", program(command, "const big = 2^63-2;", variables=variables)))
    big = 2**63 - 2
    assert mdp.states(range(3)) == ((-big, 5, big, 0), (big, 5, big, 1), (-big, 5, big - 1, 2))


def test_a_renaming_reaches_into_formulas_and_swaps(write):
    text = program(
        "[a] behind -> (x'=x+1);",
        "formula behind = x<=y & x<2;",
        "module n = m [x=y, y=x, a=b] endmodule",
    )
    mdp = load(write("m.prism", text))
    assert choices(mdp, (1, 0)) == {"b": (0, {(1, 1): 1})}
    assert choices(mdp, (0, 1)) == {"a": (0, {(1, 1): 1})}


def test_a_chain_shares_itself_among_enabled_commands(write):
    commands = "[a] x=0 -> (x'=1); [] x=0 -> 0.5 : (x'=1) + 0.5 : (x'=2); [] x=0 -> true;"
    text = program(commands, after="rewards [a] true : 6; x<2 : 1; endrewards")
    mdp = load(write("m.pm", text.replace("mdp", "dtmc")))
    shares = {(0,): Fraction(1, 3), (1,): Fraction(1, 2), (2,): Fraction(1, 6)}
    assert choices(mdp, (0,)) == {"a": (3, shares)}
    assert choices(mdp, (1,)) == {"step": (1, {(1,): 1})}


def test_initial_states_are_found_in_vast_ranges(write):
    starts = "init x=10^12 & y<2 & y>=0 | 5=x & (y=7 | y=-7) | x=5 & y=7 endinit"
    mdp = load(write("m.prism", program("", starts, variables="x : int; y : int;")))
    assert set(mdp.states(list(mdp.initial))) == {(10**12, 0), (10**12, 1), (5, 7), (5, -7)}


def test_a_goal_may_use_constants_and_formulas(write):
    mdp = load(write("rover.prism", ROVER), const="N=2", goal="fuel=N-1 & site=0 | tired")
    assert set(mdp.states(mdp.labels["goal"])) == {(True, 1, 0), (True, 0, 0)}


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
        ({"const": "N=2.5"}, "N must be of type int"),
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


CALL = '{"op": "call", "function": "f", "args": [-2.5]}'


def test_jani_functions_and_derived_operators(write):
    sign, whole = ({"op": op, "exp": "n"} for op in ("sgn", "trc"))
    body = {"op": "/", "left": sign, "right": whole}
    text = jani(CALL, functions=[{"name": "f", "parameters": [{"name": "n"}], "body": body}])
    half = Fraction(1, 2)
    mdp = load(write("door.jani", text), const="K=1")
    assert choices(mdp, (0, 0))["push"][1] == {(0, 1): half, (1, 0): half}


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (jani("1.5"), "negative|>1|sum"),
        (jani('{"op": "sin", "exp": 1}'), "does not read the operator sin"),
        (jani().replace('"type": "int"', '"type": "clock"'), "does not read the type clock"),
        (jani().replace('"ref": "n"', '"ref": "n", "index": 1'), "with an index"),
        (
            jani(
                CALL, functions=[{"name": "f", "parameters": [{"name": "n"}], "body": CALL}]
            ).replace(json.dumps(CALL), CALL),
            "nests more than",
        ),
        (jani("NaN"), "must be a decimal"),
        (jani(type="ctmc"), "type is ctmc"),
        (jani(automata=[{}]), "not valid JANI"),
        (jani()[:-9], "line 1, column .*: this is not JSON"),
        ("[]", "not a JANI model"),
        ("[" * 100_000, "nests more than"),
    ],
    ids=range(11),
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


@pytest.mark.parametrize("name", ["m.prism", "m.jani"])
def test_a_damaged_file_gives_a_model_or_one_clear_error(write, name):
    is_prism = name == "m.prism"
    second = "module other = rover [lamp=a, fuel=b, site=c] endmodule global g : int;"
    words = re.findall(r'"[^"]*"|[\w.]+|\s+|.', ROVER + second if is_prism else jani())
    odd = ["", "-1", "0.5", "1e99", "true", "[]", "{}", "null", '""', "/0", "^", "\0", "é"]
    rng, refused = random.Random(0), 0
    for _ in range(ROUNDS):
        damaged = list(words)
        for _ in range(rng.randint(1, 2)):
            place = rng.randrange(len(words))
            alike = [word for word in words if word[0].isalnum() == words[place][0].isalnum()]
            alike = [word for word in alike if (word[0] == '"') == (words[place][0] == '"')]
            damaged[place] = rng.choice(rng.choice([odd, alike, alike]))
        try:
            replace(
                load(write(name, "".join(damaged)), const="N=2" if is_prism else "K=2"), checked=()
            )
        except InputError as error:
            refused += 1
            assert "\n" not in str(error)
    assert 0 < refused < ROUNDS
