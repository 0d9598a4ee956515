"""Filters, rewards over formulas, property files, and PRISM's own regression tests."""

import json
import math
from fractions import Fraction

import pytest

from verixrl import Enclosure, InputError, check, check_all, load

DICE = """dtmc
const int N;
module m
  s : [0..N];
  [] s<N -> 1/2 : (s'=s+1) + 1/2 : true;
  [] s=N -> true;
endmodule
label "end" = s=N;
rewards true : s + 1; endrewards
"""
PROPERTIES = """// A comment; with "quotes"
const int K; const double p = 1 / (2 * half)
formula half = K / 2
label "late" = s >= K & !"first"
label "first" = s = 0
"soon": P=? [F<=K "late"] // 1/4
("soon") * 4; R=? [C<=1]
R>0 [C<=1]
"likely": P>=p [F<=K "late"]
"""


@pytest.fixture
def model(write):
    return write("dice.prism", DICE)


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("filter(+, s)", 6),
        ("filter(&, s<3)", False),
        ("filter(|, s=3)", True),
        ('filter(sum, s, filter(argmax, T=? [F "end"], s>0))', 1),
        ('filter(argmin, T=? [F "end"])', False),
        ("T=? [X X true]", 2),
        ("T=? [(X s=0) | (X s!=0)]", 1),
        ("T=? [G<=3 s>=0]", 3),
        ("T=? [!(X false)]", 1),
        ("T=? [s=0 => X X true]", 2),
        ("T=? [X s=1]", math.inf),
        ("R=? [X X true]", Fraction(5, 2)),
    ],
)
def test_values_worked_out_by_hand(model, query, expected):
    plain = isinstance(expected, bool | float)
    assert check(model, query, const="N=3").value == (expected if plain else Enclosure.of(expected))


def test_a_range_and_printed_values(model):
    found = check(model, 'T=? [F "end" {s<3}{min}{max}]', const="N=3")
    assert found.headline().endswith("is from 2 to 6.")
    assert [each["lower"] for each in json.loads(found.to_json())["value"]] == ["2", "6"]
    assert "<html" in found.to_html()
    assert check(model, 'filter(print, T=? [F "end"], s>1)', const="N=3").notes == ("s=2: 2",)
    assert check(model, "filter(printall, s=3, s>1)", const="N=3").notes == (
        "s=2: false",
        "s=3: true",
    )
    with pytest.raises(InputError, match="whole property"):
        check(model, "1 + filter(range, s)", const="N=3")


def test_two_bars_between_path_formulas_are_not_guessed_at(model):
    assert check(model, "P=? [X s=0 || s=1]", const="N=3").value == Enclosure.of(1)
    with pytest.raises(InputError, match="given"):
        check(model, "P=? [(F s=1) || (F s=2)]", const="N=3")


def test_a_property_file(cli, model, write):
    path = write("dice.props", PROPERTIES)
    found = check_all(model, path, const="N=3,K=2")
    expected = [*map(Enclosure.of, (Fraction(1, 4), 1, 1)), True, False]
    assert [each.value for each in found.results] == expected
    result = cli("check", model, path, "--const", "N=3,K=2")
    assert result.exit_code == 1
    assert "dice: 5 checks, 1 false." in result.stdout
    assert '"soon": P=? [F<=K "late"] is 1/4' in result.stdout
    result = cli("check", model, path, "--const", "N=3,K=3", "--json")
    assert json.loads(result.stdout)["results"][0]["value"]["lower"] == "1/8"
    assert cli("check", model, write("true.props", "s=0"), "--const", "N=1").exit_code == 0
    assert "one property" in cli("check", model, path, "--plot", "a.png").stderr


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("// nothing", "no property"),
        ("true\nP=? [F (s=1]", "line 2.*unexpected"),
        ('true\n\nP=? [F "absent"]', "line 3.*absent"),
        ("const int K\ntrue", "line 1.*no value for K"),
        ("const int K = 1/2\ntrue", "type int"),
        ("const int s = 1\ntrue", "already has s"),
        ('"a": "b"\n"b": "a"', "in terms of itself"),
        ('"a": true\n"a": false', "line 2.*twice"),
        (
            "formula f0 = s"
            + "".join(f"\nformula f{n + 1} = f{n} + f{n}" for n in range(40))
            + "\nf40",
            "too long",
        ),
    ],
)
def test_a_faulty_property_file(model, write, text, message):
    with pytest.raises(InputError, match=message):
        check_all(model, write("bad.props", text), const="N=3")


@pytest.mark.parametrize(
    ("name", "query", "expected"),
    [
        ("two-starts", '(P=? [F "done"]) >= 0.5', False),
        ("two-starts", "R=? [X X true]", Enclosure.of(2)),
    ],
)
def test_the_reported_properties(shared, name, query, expected):
    assert check(shared / "reports" / f"{name}.prism", query).value == expected


def test_prisms_regression_tests(shared):
    folder, models = shared / "data/prism-tests", {}
    cases = json.loads((folder / "cases.json").read_text())
    assert len(cases) == 897
    for case in cases:
        if (key := (case["file"], case["constants"])) not in models:
            models[key] = load(folder / key[0], const=key[1])
        if "multi" in case["property"]:
            with pytest.raises(InputError, match="multi"):
                check(models[key], case["property"])
            continue
        value, expected = check(models[key], case["property"]).value, case["expected"]
        if isinstance(expected, bool) or expected == "inf":
            assert value == (expected if isinstance(expected, bool) else math.inf), case
        elif isinstance(expected, str):
            assert value == Enclosure.of(Fraction(expected)), case
        else:
            assert float(value) == pytest.approx(expected, rel=1e-5, abs=0), case
