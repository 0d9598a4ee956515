import json
import re
import subprocess
import sys
from fractions import Fraction

import pytest

import verixrl
from verixrl.storm.isolation import isolated


def test_options_says_the_answer_first_and_draws_without_colour(cli):
    lines = cli("options", "two-ways").stdout.splitlines()
    assert lines[0] == (
        "two-ways: 100 states, gamma 0.95, best value 0.359792. "
        "2 distinct options keep at least 90% of it."
    )
    assert lines[3].split()[:3] == ["S", "→", "→"] and "* * * G" in lines[12]
    rows = [re.split(r"\s\s+", line.strip()) for line in lines]
    assert ["A", "east, then south", "98.7%", "99.9%", "98.7%", "81.6%"] in rows
    assert ["B", "south, then east", "94.3%", "95.2%", "94.3%", "73.9%"] in rows
    assert "B loses 4.9 of its 5.7 points at the hole (8, 1)." in lines


def test_a_big_map_is_scaled_down(cli, write):
    rows = ["S" + "." * 199, *["." * 200] * 6, "." * 199 + "G"]
    lines = cli("options", write("wide.txt", "\n".join(rows)), "--top", 1).stdout.splitlines()
    assert max(map(len, lines)) <= 100 and any("→→→" in line for line in lines)


@pytest.mark.parametrize("arguments", [["options"], ["verify", "--route", "eesss"]])
def test_json_has_the_documented_shape(cli, arguments):
    document = json.loads(cli(*arguments, "two-ways", "--json").stdout)
    option = document["options"][0]
    assert (document["format"], option["route"], option["tau"]) == (1, "EESSS", 16)
    assert option["verified"] is True and [9, 9] in option["terminal"]
    assert [state for state, _ in option["policy"]] == option["interior"]
    for key in ("local_value", "value", "success", "success_bound"):
        assert option[key]["lower"] == option[key]["upper"]
        assert float(Fraction(option[key]["lower"])) == option[key]["approx"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("options missing.txt", "missing.txt: no such file"),
        ("options two-ways --gamma 1", "gamma must be at least 0 and below 1, not 1"),
        ("options two-ways --epsilon 90", "epsilon must be at least 0 and at most 1"),
        ("options two-ways --cell-size 1", "cell size must be at least 2"),
        ("options two-ways --top 0", "--top must be"),
        ("options two-ways --cells 0", "--cells must be"),
        ("options two-ways --jobs 0", "--jobs must be"),
        ("options two-ways --seed 1", "--seed needs --learn"),
        ("options two-ways --start row=0", "routes need a single start"),
        ("options three-doors --all --cells 30 --cell-size 2 --epsilon 0", "more than 2,000"),
        ("verify two-ways --route EEEE", "leaves the map at letter 3 (E)"),
        ("verify two-ways --route EXS", "must be a word over"),
        ("verify two-ways --route N", "ends where it begins"),
        ("verify two-ways --route ES+9:9", "added cell (9, 9) is off the map"),
        ("verify two-ways", "either by --route, or by --interior and --terminal"),
        ("verify two-ways --interior row>0 --terminal goal", "outside the interior"),
        ("export two-ways -o model.xyz", "unknown format"),
        ("export two-ways -o model.prism --chain", "--chain needs --route"),
        ("export two-ways -o nowhere/model.prism", "folder does not exist"),
    ],
)
def test_bad_input_gets_one_line_and_status_2(cli, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    result = cli(*arguments.split())
    assert (result.exit_code, result.stdout, list(tmp_path.iterdir())) == (2, "", [])
    assert message in result.stderr and result.stderr.count("\n") == 1


def storms_answer(model_file):
    import stormpy

    exactly = stormpy.Rational
    if model_file.suffix == ".drn":
        model, context = stormpy.build_model_from_drn[exactly](model_file), None
    else:
        read = (
            stormpy.parse_jani_model
            if model_file.suffix == ".jani"
            else stormpy.parse_prism_program
        )
        context = read(model_file)
        context = context[0] if isinstance(context, tuple) else context
        model = stormpy.build_model[exactly](context)
    (query,) = stormpy.parse_properties(model_file.with_suffix(".props").read_text(), context)
    return str(stormpy.model_checking(model, query).get_value(model.initial_states[0]))


@pytest.mark.parametrize("suffix", ["prism", "jani", "drn"])
def test_exported_properties_give_our_numbers(cli, tmp_path, suffix):
    result = verixrl.verify_corridor("two-ways", "SSEES")
    option = result.option
    for flags, plain, value in (
        ([], verixrl.Enclosure.of(1), result.optimal_value),
        (["--route", "SSEES"], result.success_range.best, option.local_value),
        (["--route", "SSEES", "--chain"], option.success, option.value),
    ):
        assert cli("export", "two-ways", "-o", tmp_path / f"m.{suffix}", *flags).exit_code == 0
        for name, expected in (("m", plain), ("m.discounted", value)):
            path = tmp_path / f"{name}.{suffix}"
            assert Fraction(isolated(lambda path=path: storms_answer(path))) == expected.lower
            assert f"verixrl: {expected.text(12)}" in path.with_suffix(".props").read_text()


def test_an_export_never_overwrites_its_input(cli, write, tmp_path):
    source = write("map.txt", "S.G")
    (tmp_path / "out.props").symlink_to(source)
    result = cli("export", source, "-o", tmp_path / "out.prism")
    assert (result.exit_code, source.read_text()) == (2, "S.G")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["map.txt", "out.props"]


def test_help_imports_nothing_heavy():
    script = "import sys, verixrl.cli; print({'numpy', 'numba', 'stormpy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"
