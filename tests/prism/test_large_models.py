"""Building only what a question needs, and the limit on size."""

from fractions import Fraction

import pytest

from verixrl import check, load
from verixrl.core.errors import InputError, TooLargeError

LADDER = """mdp
const int TOP;
module climber
  rung : [0..TOP];
  fallen : bool;
  [climb] !fallen & rung<TOP -> 0.5 : (rung'=rung+1) + 0.5 : (fallen'=true);
  [climb] !fallen & rung<TOP -> 0.9 : (rung'=rung+1) + 0.1 : (fallen'=true);
  [jump] !fallen & rung<3 -> (fallen'=true);
endmodule
label "high" = rung>=3;
"""
WANDERER = """mdp
module wanderer
  spot : [0..3];
  far : int;
  [walk] spot<2 -> 0.5 : (spot'=spot+1) + 0.5 : true;
  [walk] spot<2 -> 0.25 : (spot'=spot+1) + 0.75 : (spot'=2);
  [roam] spot<2 -> (spot'=3);
  [] spot=3 -> (far'=far+1);
endmodule
"""


@pytest.fixture
def low_limits(monkeypatch):
    monkeypatch.setattr("verixrl.prism.building.ALWAYS_WHOLE", 10)
    monkeypatch.setattr("verixrl.prism.building.MAX_STATES", 1000)


@pytest.mark.parametrize(
    ("query", "value", "stops"),
    [
        ('Pmax=? [F "high"]', "0.729", True),
        ('Pmin=? [G<=3 !"high"]', "0.271", True),
        ("Pmax=? [rung<2 U fallen]", 1, True),
        ('Tmax=? [F "high" | fallen]', "2.71", True),
        ('Pmax=? [F[4,4] "high" & !fallen]', "0.6561", False),
        ('Pmax=? [F "high" & P>0 [X fallen]]', "0.729", False),
        ('Pmax=? [F "high" & "deadlock"]', "0.729", False),
        ('filter(count, "high")', 35, False),
    ],
)
def test_the_search_stops_only_where_the_property_is_decided(
    query, value, stops, write, low_limits
):
    found = check(write("m.prism", LADDER), query, const="TOP=20")
    assert found.value.lower == found.value.upper == Fraction(value)
    assert (found.model.n_states < 41) == stops


def test_an_optimal_policy_covers_the_whole_model(write, low_limits):
    path = write("m.prism", LADDER)
    found = check(path, 'Pmax=? [F "high"]', const="TOP=20")
    with pytest.raises(InputError, match="only the part"):
        check(found.model, "Pmax=? [F rung=9]")
    policy = found.optimal_policy
    assert policy.model.n_states == 41
    assert check(path, 'P=? [F "high"]', const="TOP=20", policy=policy).value.lower == Fraction(
        "0.729"
    )


@pytest.mark.parametrize(
    "table",
    [
        "spot,far,action\n0,0,walk\n1,0,WALK_2\n1,7,roam\n",
        "spot,far,walk,walk_2,roam\n0,0,1,0,0\n1,0,0.5,0.5,0\n",
        "spot,far,q_walk,q_walk_2,q_roam\n0,0,-1,-2,-3\n1,0,-5,-1,-2\n",
    ],
)
def test_an_agent_is_checked_in_a_model_that_is_too_large(table, write, low_limits):
    path = write("m.prism", WANDERER)
    with pytest.raises(TooLargeError, match=r"m\.prism: it has over 1,000 states"):
        load(path)
    found = check(path, "T=? [F spot=2]", policy=write("agent.csv", table))
    assert found.value.lower == (Fraction(10, 3) if "0.5" in table else 3)
    assert found.maximum is None
    assert "over the limit" in found.notes[0]


@pytest.mark.parametrize(
    ("rows", "words"),
    [
        ("0,0,walk", "no action for state spot=1, far=0"),
        ("0,0,wlak", "line 2: unknown action"),
        ("0,0,roam", "over 1,000 states"),
    ],
)
def test_a_faulty_agent_in_a_model_that_is_too_large(rows, words, write, low_limits):
    table = write("agent.csv", f"spot,far,action\n{rows}\n")
    with pytest.raises(InputError, match=words):
        check(write("m.prism", WANDERER), "P=? [F spot=2]", policy=table)


def test_a_state_may_have_more_successors_than_a_batch(write, monkeypatch):
    coin = "module m{0} c{0} : bool; [toss] !done -> 0.5 : (c{0}'=true) + 0.5 : true; endmodule"
    coins = map(coin.format, range(16))
    text = f"dtmc module m done : bool; [toss] true -> (done'=true); endmodule {' '.join(coins)}"
    mdp = load(path := write("m.prism", text))
    assert (mdp.n_states, mdp.probabilities.used()) == (2**16 + 1, [Fraction(1, 2**16), 1])
    monkeypatch.setattr("verixrl.prism.building.MAX_STATES", 1000)
    with pytest.raises(TooLargeError):
        load(path)


def test_sparse_tables_may_be_emptied_on_the_way(write, monkeypatch):
    monkeypatch.setattr("verixrl.prism.tables._MOST_KNOWN", 100)
    text = "dtmc module m x : [1..10006]; [] true -> (x'=mod(5*x, 10007)); endmodule"
    mdp = load(write("m.prism", text))
    assert mdp.valuations[:, 0].tolist() == [pow(5, n, 10007) for n in range(10006)]


def test_a_file_may_have_a_command_for_each_state(write):
    steps = (f"[] s={n} -> (s'={n + 1}); [] s={n} & s=7 -> (s'=0);" for n in range(-9, 5000))
    text = f"mdp module m s : [-2..5000]; {' '.join(steps)} [] s>4998 -> true; endmodule"
    mdp = load(write("m.prism", text))
    assert mdp.valuations[:, 0].tolist() == list(range(-2, 5001))
    assert mdp.n_choices == mdp.n_states + 2
