"""Strategies in PRISM's format, and those that Storm really exports."""

from fractions import Fraction

import pytest

from verixrl import InputError, check
from verixrl.storm.isolation import isolated

MODEL = """mdp
module m
  s : [0..4]; b : bool; k : [1..1];
  [] s=0 -> 0.5 : (s'=1) + 0.5 : (s'=3);
  [go] s=0 -> 0.7 : (s'=1) + 0.3 : (s'=3);
  [] s=0 -> 0.9 : (s'=min(s+1, 4)) & (b'=!b) + 0.1 : (s'=3);
  [go] s=1 -> 0.3 : (s'=2) + 0.7 : (s'=3);
  [go] s=1 & b -> 0.6 : (s'=2) + 0.4 : (s'=3);
  [] s=1 -> 0.4 : (s'=2) + 0.6 : (s'=3);
  [stop] s=2 | s=3 -> (s'=4);
  [wait] s=2 | s=3 -> true;
endmodule
"""


def storms(path, query, origins=True, valuations=True):
    import stormpy

    program = stormpy.parse_prism_program(path)
    formula = stormpy.parse_property(query, program)
    options = stormpy.BuilderOptions([formula.get_raw_formula()])
    options.set_build_state_valuations(valuations)
    options.set_build_choice_labels()
    options.set_build_choice_origins(origins)
    model = stormpy.build_model[float](program, options=options)
    found = stormpy.model_checking(model, formula, extract_scheduler=True)
    return found.get_scheduler().to_json_str(model)


@pytest.mark.parametrize(("best", "expected"), [("max", "27/50"), ("min", "3/20")])
def test_storms_strategy_attains_the_optimum(write, best, expected):
    path, query = write("m.prism", MODEL), f"P{best}=? [F s=2]"
    strategy = write("m.json", isolated(lambda: storms(path, query)))
    assert check(path, query, policy=strategy).value.lower == Fraction(expected)


def test_storms_strategy_on_synchronised_modules(shared, write):
    path, query = shared / "data/prism/csma.2-2.prism", 'R{"time"}min=? [F "all_delivered"]'
    found = check(path, query, policy=write("s.json", isolated(lambda: storms(path, query))))
    assert found.value.lower == Fraction(53954981353, 805306368)


@pytest.mark.parametrize("lacking", ["origins", "valuations"])
def test_a_strategy_of_storms_that_does_not_say_enough(write, lacking):
    path, query = write("m.prism", MODEL), "Pmax=? [F s=2]"
    strategy = write("m.json", isolated(lambda: storms(path, query, **{lacking: False})))
    with pytest.raises(InputError, match="Export it with --build"):
        check(path, query, policy=strategy)


@pytest.mark.parametrize("name", ["m.strat", "m.txt"])
def test_prisms_strategy_needs_no_action_where_the_property_is_decided(write, name):
    path, strategy = write("m.prism", MODEL), write(name, "(0,false,1)=go\n(1,false,1)=\n")
    assert check(path, "P=? [F s=2]", policy=strategy).value.lower == Fraction(7, 25)
    with pytest.raises(InputError, match="no action for state"):
        check(path, "P=? [F s=4]", policy=strategy)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.strat", "(0,false,1)=", "2 choices"),
        ("a.strat", "(0,false,1)=go\n(1,false,1)=stop", "line 2.*no such choice"),
        ("a.strat", "(0,false,1)=go\n(0,false,1)=go", "twice"),
        ("a.strat", "(0,false)=go", "one value for each"),
        ("a.strat", "(0,false,1),0=go", "memory"),
        ("a.strat", "0:go", "states=true"),
        ("a.strat", "go", "not a strategy"),
        ("a.json", '{"s": 1}', "not a strategy"),
        ("a.json", "[", "not a strategy"),
    ],
)
def test_a_faulty_strategy(write, name, text, message):
    with pytest.raises(InputError, match=message):
        check(write("m.prism", MODEL), "P=? [F s=2]", policy=write(name, text))
