import csv
import random
from fractions import Fraction

import numpy as np
import pytest

import verixrl
from tests.generate import mdp_of, random_model
from verixrl import InputError, Policy
from verixrl.agents.behaviours import greedy
from verixrl.agents.loading import open_policy
from verixrl.core.policy import deciding
from verixrl.core.rationals import Rationals
from verixrl.formats.policy_tables import policy_csv

ACTIONS = "row,col,action\n0,0,east\n0,1,south\n1,0,north\n"
CHANCES = "row,col,north,south,east,west\n0,0,0,0.25,0.75,0\n0,1,0,1,0,0\n1,0,0,0,1,0\n"
Q = "row,col,q_north,q_south,q_east,q_west\n0,0,-1,0.5,2.5,0\n0,1,0,3,3,1\n1,0,1e-9,0,0,-inf\n"


@pytest.fixture
def read(write):
    mdp = verixrl.load(write("square.txt", "SF\nFG\n"))
    return lambda text, **options: open_policy(mdp, write("agent.csv", text), **options)


def rows(policy):
    return policy.probabilities.floats().reshape(-1, 4)[:3].tolist()


def test_the_three_forms(read):
    assert rows(read(ACTIONS)) == rows(read(Q)) == [[0, 0, 1, 0], [0, 1, 0, 0], [1, 0, 0, 0]]
    assert rows(read(CHANCES)) == [[0, 0.25, 0.75, 0], [0, 1, 0, 0], [0, 0, 1, 0]]
    assert read(Q).q_values[:4].tolist() == [-1, 0.5, 2.5, 0]
    assert read(ACTIONS).q_values is None


def with_index(text):
    return "".join(f"{n - 1 if n else ''},{line}\n" for n, line in enumerate(text.splitlines()))


@pytest.mark.parametrize("clean", [ACTIONS, CHANCES, Q])
@pytest.mark.parametrize(
    "saved",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: text.replace(",", ";").replace(".", ","),
        lambda text: text.replace(",", "\t"),
        lambda text: text.replace(",", " , "),
        lambda text: text.replace("\n0,", "\n0.0,").replace("\n1,", "\n1.0,"),
        lambda text: text.replace("\n", "\n,,,\n\n"),
        lambda text: text.replace("\n", ",,\n"),
        lambda text: '"' + text.replace(",", '","').replace("\n", '"\n"')[:-1],
        lambda text: "My agent, second try\n\n" + text,
        lambda text: text + text.splitlines()[1],
        lambda text: "\n".join(",".join(line.split(",")[::-1]) for line in text.splitlines()),
        lambda text: text.replace("\n", ",remark\n"),
        str.upper,
        with_index,
        lambda text: "Unnamed: 0" + with_index(text),
    ],
)
def test_a_table_as_people_save_it_reads_the_same(read, clean, saved):
    assert rows(read(saved(clean))) == rows(read(clean))


def test_rounded_probabilities_are_normalised_exactly(read):
    policy = read(CHANCES.replace("0,0.25,0.75,0", "0.33,33%,0.33,"))
    assert [policy.probabilities[choice] for choice in range(4)] == [Fraction(1, 3)] * 3 + [0]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (ACTIONS.replace("south", "down"), "line 3: unknown action 'down'"),
        (ACTIONS.replace("south", "1"), "line 3: unknown action '1'"),
        (ACTIONS.replace("0,1,south\n", ""), "no action for state row=0, col=1"),
        (ACTIONS.replace("south", ""), "no action for state row=0, col=1"),
        (ACTIONS + "0,0,west\n", "line 5: line 2 gives this state another"),
        (ACTIONS + "0,7,west\n", "line 5: col must be a whole number from 0 to 1"),
        (ACTIONS + "0,0.5,west\n", "line 5: col must be a whole number"),
        (ACTIONS + "1,1\n", "line 5: expected 3 cells, found 2"),
        (ACTIONS.replace("col", "x"), "line 1: the header has no column for col"),
        (ACTIONS.replace("action", "move"), "line 1: column 'move' is neither"),
        (CHANCES.replace("west", "left"), "line 1: column 'left' is neither"),
        (CHANCES.replace("west", "east"), "two columns 'east'"),
        (CHANCES.replace("0.75", "0.5"), "line 2: the probabilities sum to 0.75"),
        (CHANCES.replace("0.25", "-0.25"), "line 2: a probability must be between"),
        (CHANCES.replace("0.25", "0,25"), "line 2: expected 6 cells, found 7"),
        (Q.replace("2.5", "nan"), "line 2: a Q-value is missing"),
        (Q.replace("2.5", "high"), "line 2: a Q-value must be a number"),
        ("row,col,action\n", "no rows"),
        ("", "no column for row, col"),
    ],
)
def test_a_table_that_does_not_fit_names_the_row_or_state(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def test_only_states_that_the_agent_can_reach_need_a_row(write):
    mdp = verixrl.load(write("square.txt", "SF#\nFGF\n"), slip=0)
    table = write("agent.csv", "row,col,action\n0,0,east\n0,1,south\n0,2,west\n")
    assert [mdp.action(each) for each in open_policy(mdp, table).support[:2]] == ["east", "south"]
    partial = open_policy(mdp, table)
    assert partial.covered.tolist() == [True, True, False, True, False]
    for source in table, partial:
        with pytest.raises(InputError, match="state row=1, col=0"):
            open_policy(mdp, source, everywhere=True)
    with pytest.raises(InputError, match="state row=1, col=0"):
        open_policy(verixrl.load(mdp.source, slip="0.1"), partial)


@pytest.mark.parametrize("text", ["s,action\n0,c\n", "s,a,b,c\n0,0.5,0,0.5\n"])
def test_an_action_of_another_state_is_refused(write, text):
    onward = 0, {1: Fraction(1)}
    mdp = mdp_of({0: {"a": onward, "b": onward}, 1: {"c": onward}})
    with pytest.raises(InputError, match="line 2: action 'c' is not available in state s=0"):
        open_policy(mdp, write("agent.csv", text))


def test_gymnasium_tables_may_use_numbers(write):
    mdp = verixrl.load("gym:FrozenLake-v1")
    text = "state,action\n" + "".join(f"{state},{state % 4}.0\n" for state in range(16))
    policy, asked = open_policy(mdp, write("agent.csv", text)), deciding(mdp)
    assert (mdp.choice_actions[policy.support] == mdp.observations % 4)[asked].all()


@pytest.mark.parametrize("seed", range(10))
def test_what_is_written_reads_back_exactly(write, seed):
    rng = random.Random(seed)
    mdp = mdp_of(random_model(rng, 8))
    best = greedy(mdp, np.array([rng.gauss() for _ in range(mdp.n_choices)]))
    mixed = Policy.weighted(mdp, Rationals.of(rng.randrange(8) for _ in range(mdp.n_choices)))
    for policy in best, mixed, Policy.taking(mdp, best.support):
        again = open_policy(mdp, write("agent.csv", policy_csv(policy)))
        for choice in np.flatnonzero(deciding(mdp)[mdp.choice_states]):
            assert again.probabilities[choice] == policy.probabilities[choice]


def test_damaged_tables_give_a_policy_or_a_clear_error(read):
    rng, outcomes = random.Random(0), set()
    pieces = [*',;\t\n\r"\0.-%/e019 ', "nan", "inf", "1e999", "9" * 30, "action", "q_", "row", "²"]
    for _ in range(1000):
        text = rng.choice([ACTIONS, CHANCES, Q])
        for _ in range(rng.randint(1, 3)):
            at = rng.randrange(len(text))
            text = text[:at] + rng.choice(pieces) + text[at + rng.randint(0, 2) :]
        try:
            outcomes.add(type(read(text)))
        except InputError:
            outcomes.add(InputError)
    assert outcomes == {Policy, InputError}


@pytest.mark.parametrize(
    ("separator", "cell", "witness", "value"),
    [
        (",", '"1,020"', "0.5", 1020),
        (",", '"1,020"', '"0,5"', 1.02),
        (",", '"1,020"', "7", None),
        (",", '"-1,020,300.5"', "7", -1020300.5),
        (",", "1.020", "7", 1.02),
        ("\t", "1.020", "7", 1.02),
        (";", "1.020", "0,5", 1020),
        (";", "1.020", "0.5", 1.02),
        (";", "1.020", "7", None),
        (";", "1,020", "7", None),
        (";", "1 020,5", "7", 1020.5),
        (";", "0,020", "7", 0.02),
    ],
)
def test_a_thousands_separator_is_never_a_decimal_mark(read, separator, cell, witness, value):
    text = "row,col,q_north,q_south,q_east,q_west\n0,0,A,B,0,0\n0,1,0,1,0,0\n1,0,0,0,1,0\n"
    text = text.replace(",", separator).replace("A", cell).replace("B", witness)
    if value is None:
        with pytest.raises(InputError, match=r"line 2: '1.020' could be 1\.?020 or 1\.?020"):
            read(text)
    else:
        assert read(text).q_values[0] == value


@pytest.mark.parametrize("name", ["=1+1", "+A1", "-A1", "@SUM(A1)", "'=1", "a;=1"])
@pytest.mark.parametrize("row", [[0, 1], [0.5, 0.5]])
def test_no_name_reaches_a_spreadsheet_as_a_formula(write, name, row):
    mdp = verixrl.Mdp.from_arrays(
        np.ones((1, 2, 1)), [[0, 1]], actions=["a", name], variables={"=s": [0]}
    )
    text = policy_csv(open_policy(mdp, np.array([row])))
    assert not any(cell[0] in "=+-@" for cells in csv.reader(text.splitlines()) for cell in cells)
    assert open_policy(mdp, write("agent.csv", text)).probabilities.floats().tolist() == row
