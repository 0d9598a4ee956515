import random

import pytest

from tests.worlds.plain import fuzz
from verixrl import InputError, Mdp, check, load
from verixrl.logic.evaluation import states_where
from verixrl.logic.parsing import parse_condition

LAKE = load("two-ways")
STATES = [
    (row, col, bool(hole))
    for (row, col), hole in zip(LAKE.valuations.tolist(), LAKE.labels["hole"], strict=True)
]


@pytest.mark.parametrize(
    ("expression", "meant"),
    [
        ("hole | row = 0 & col = 0", lambda r, c, h: h or r == c == 0),
        ('not "hole" AND row == 3 || false', lambda r, c, h: not h and r == 3),
        ("!row > 3", lambda r, c, h: r <= 3),
        ("row > 2 => col > 2 => hole", lambda r, c, h: r <= 2 or c <= 2 or h),
        ("row - col - 1 = -2 * 2", lambda r, c, h: c - r == 3),
        ("row / 10 + 0.2 = 0.3", lambda r, c, h: r == 1),
        ("row * 10000000000 * 10000000000 > 0", lambda r, c, h: r > 0),
        ("hole = (row = 4)", lambda r, c, h: h == (r == 4)),
        ("max(abs(row - 4), col, 2) = min(2, 7)", lambda r, c, h: abs(r - 4) <= 2 and c <= 2),
        ("mod(row - 5, 3) = floor(col / 4)", lambda r, c, h: (r - 5) % 3 == c // 4),
        ("ceil(row / 4) = pow(2, col - 1) * 2", lambda r, c, h: -(-r // 4) == 2**c),
        ("(hole ? row : col < 2 ? 4 : 0) = 4", lambda r, c, h: r == 4 if h else c < 2),
        ("row = 3 ? hole : false", lambda r, c, h: r == 3 and h),
        ("true", lambda r, c, h: True),
        ("2^row = 1e1 - 2 <=> not hole", lambda r, c, h: (r == 3) == (not h)),
        ("row != 0 & 6 / row = 2 | row = 0 => col > 0", lambda r, c, h: r not in (0, 3) or c > 0),
        ("(row = 0 ? 0 : mod(7, row)) = 1", lambda r, c, h: r in (2, 3, 6)),
        ("round(row / 2) = 2 & round(-2.5) = -2", lambda r, c, h: r in (3, 4)),
        ("pow(row, 1/2) >= 2 & pow(col / 27, 2/3) != 4/9", lambda r, c, h: r >= 4 and c != 8),
        ("floor(log(row + 1, 2)) = 2 & log(1/8, 4) = -1.5", lambda r, c, h: 3 <= r <= 6),
        ("func(max, row, 3) = 3 // three", lambda r, c, h: r <= 3),
        ("9223372036854775807 + row > 9223372036854775807", lambda r, c, h: r > 0),
    ],
)
def test_meaning(expression, meant):
    assert states_where(LAKE, expression).tolist() == [meant(*state) for state in STATES]


def test_random_expressions_agree_with_python():
    rng = random.Random(0)

    def number(depth):
        if not depth:
            return rng.choice(["row", "col", "3", "-col"])
        form = rng.choice(["{} + {}", "{} - {}", "{} * {}", "({} - {})", "min({}, {})"])
        return form.format(number(depth - 1), number(rng.randrange(depth)))

    def condition(depth):
        if not depth:
            return f"{number(2)} {rng.choice(['<', '<=', '==', '!=', '>', '>='])} {number(1)}"
        form = rng.choice(["{} and {}", "{} or not {}", "not ({} or {})", "hole and {} or {}"])
        return form.format(condition(depth - 1), condition(rng.randrange(depth)))

    for text in (condition(2) for _ in range(60)):
        meant = eval(f"lambda row, col, hole: {text}")
        assert states_where(LAKE, text).tolist() == [meant(*state) for state in STATES], text


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("", "ends too early"),
        ("row", "this is a number"),
        ("rwo = 1", r"rwo is not a variable \(row, col\) or a label \(start, goal, hole\)"),
        ("row = 1 col = 2", "unexpected 'col' at column 9"),
        ("1 < row < 3", "needs a number"),
        ("row & hole", "needs a condition"),
        ("(hole", "expected '\\)'"),
        ("1 / row = 1", "divides by zero"),
        ("mod(1, row) = 1", "divides by zero"),
        ("pow(row, -1) = 1", "divides by zero"),
        ("pow(9, 99999999999) = 1", "more than 10,485 bits"),
        ("pow(-4, 0.5) = 2", "root of a negative"),
        ("pow(2, 0.5)^2 = 2", "too close"),
        ("false & rwo = 1", "rwo is not"),
        ("abs(1, 2) = 1", "takes 1 argument, not 2"),
        ("hole ? 1 : goal", "needs a condition"),
        ("!" * 500 + "hole", "nests more than"),
        ("hole|" * 30_000, "longer than"),
        ("__import__('os')", "not a function"),
    ],
    ids=lambda text: text[:20],
)
def test_errors_name_the_cause(expression, message):
    with pytest.raises(InputError, match=message):
        states_where(LAKE, expression)


def test_fuzzed_expressions():
    pieces = [*'()!&|=<>+-*/,.?:" 0٣²\0é', "pow(", "hole", "1e9", "9" * 999, "min(", "=>"]
    text = '!(row/2 >= 1.5 & "hole") | (goal ? mod(col, 3) : pow(row, 2)) = abs(-4)'
    fuzz(lambda damaged: states_where(LAKE, damaged), text, pieces, 1500)


def test_a_variable_may_be_called_like_an_operator():
    names = ["F", "X", "U", "P", "T", "not", "or", "min"]
    values = {name: [0, place + 1] for place, name in enumerate(names)}
    mdp = Mdp.from_arrays([[[0, 1]], [[0, 1]]], variables=values)
    for place, name in enumerate(names):
        assert states_where(mdp, f"{name} = {place + 1}").tolist() == [False, True]
        if name != "F":
            assert check(mdp, f"P=? [X {name} >= {place + 1}]").value.lower == 1


def test_a_printed_term_reads_back_as_itself():
    for text in ("a - (b - c) * -d / 2 < 3 ? !x : y => z", "min(a, -1)^2 = 0.25 <=> (p | q) & r"):
        assert parse_condition(str(term := parse_condition(text))) == term
