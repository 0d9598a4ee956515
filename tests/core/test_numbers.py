import json
from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from verixrl import Enclosure, InputError, Verdict
from verixrl.core.rationals import rational, written
from verixrl.formats.documents import number
from verixrl.views.numbers import percent

fractions = st.fractions(-50, 50, max_denominator=1000)
enclosed = st.lists(fractions, min_size=3, max_size=3).map(sorted)


@pytest.mark.parametrize("given", [0.95, "0.95", " 19/20 ", "95e-2", ".950", Fraction(19, 20)])
def test_numbers_are_read_as_written(given):
    assert rational(given, "gamma") == Fraction(19, 20)


@pytest.mark.parametrize("given", ["0,95", "1/0", "nan", float("inf"), "1e999999999", "", "95%"])
def test_other_text_is_refused(given):
    with pytest.raises(InputError, match="gamma must be"):
        rational(given, "gamma")


@given(fractions)
def test_written_numbers_read_back(value):
    assert rational(written(value), "x") == value


@given(enclosed, enclosed)
def test_arithmetic_encloses_the_true_result(first, second):
    (one, x), (other, y) = ((Enclosure(low, high), mid) for low, mid, high in (first, second))
    assert x + y in one + other and x - y in one - other and x * y in one * other
    assert 0 in other or x / y in one / other
    assert one.at_most(other) is not (Verdict.FAILS if x <= y else Verdict.HOLDS)


def test_text_shows_only_proven_digits():
    assert Enclosure(Fraction("0.123449"), Fraction("0.123451")).text(6) == "0.12345"
    assert Enclosure(Fraction("0.11"), Fraction("0.19")).text(6) == "[0.11, 0.19]"


@pytest.mark.parametrize(
    ("value", "bound", "text"),
    [
        ("0.99999", False, ">99.9%"),
        ("1", False, "100%"),
        ("0.73999", True, "73.9%"),
        ("0.73999", False, "74.0%"),
        ("0.0000012", False, "0.00012%"),
        ("0", False, "0%"),
    ],
)
def test_percentages_never_overstate(value, bound, text):
    assert percent(Enclosure.of(Fraction(value)), bound=bound) == text


def test_a_wide_percentage_is_rounded_outwards():
    assert percent(Enclosure(Fraction("0.88599"), Fraction("0.93301"))) == "88.5% to 93.4%"


@pytest.mark.parametrize(
    "value", [Fraction(2, 3) ** 20_000, Fraction(3**9500 + 1, 7**5400)], ids="ab"
)
def test_json_numbers_of_any_length_can_be_read(value):
    entry = json.loads(json.dumps(number(Enclosure.of(value))))
    assert (
        Fraction(entry["lower"]) <= value <= Fraction(entry["upper"]) < value * Fraction("1.0001")
    )
    in_full = number(Enclosure.of(value), in_full=True)
    assert in_full["lower"] == in_full["upper"] == entry["exact"]
