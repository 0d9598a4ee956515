"""Each kind of export keeps PRISM's rules, and has its stated value in Storm's default engine."""

import random
import re
from fractions import Fraction

import numpy as np
import pytest
import spot

from tests import reference
from tests.generate import mdp_of, random_model
from tests.prism.test_writing import assert_prism_can_read
from verixrl import InputError, Mdp, export, load
from verixrl.storm.isolation import isolated


def default_answers(path):
    """By stormpy alone, in floats, as a user would."""
    import stormpy

    program = stormpy.parse_prism_program(path)
    model = stormpy.build_model(program, options=stormpy.BuilderOptions(build_full=True))
    queries = re.findall(
        r"^(?:filter.avg, )?([PR].*\])", path.with_suffix(".props").read_text(), re.M
    )
    found = (stormpy.model_checking(model, stormpy.parse_property(q, program)) for q in queries)
    return [np.mean([each.get_value(start) for start in model.initial_states]) for each in found]


def build_every_valuation(path):
    """PRISM's default engine checks each command wherever its guard holds, reachable or not."""
    from verixrl.storm.text import build_exactly, parse

    text = re.sub(r"^init .* endinit$| init -?\w+(?=;)", "", path.read_text(), flags=re.M)
    build_exactly(parse(text.replace("\ndtmc\n", "\nmdp\n") + "init true endinit\n"))


def checked(result):
    """The discounted value, by the rule that the `.props` file gives."""
    for path in (each for each in result.files if each.suffix == ".prism"):
        text, props = path.read_text(), path.with_suffix(".props").read_text()
        assert_prism_can_read(text)
        assert all(int(a) < int(b) for a, b in re.findall(r"\[(-?\d+)\.\.(-?\d+)\]", text))
        assert not re.search(r"\) : \(?-[^?:]*;", text[text.index('\nrewards "') :])
        isolated(lambda path=path: build_every_valuation(path))
        answers = isolated(lambda path=path: default_answers(path))
        stated = [float(each) for each in re.findall(r"// verixrl: (\S+)", props)]
        assert answers[: len(stated)] == pytest.approx(stated, rel=1e-4, abs=1e-5)
    if rule := re.search(r"is (this answer|\S+) minus (this answer|\S+)\.\n", props):
        left, right = (stated[0] if "this" in each else Fraction(each) for each in rule.groups())
        return left - right
    return stated[0]


@pytest.mark.parametrize("rewards", [(-1, -3), (-1, 0, 20), (-20, 0, 1), (0, 1)])
@pytest.mark.parametrize("seed", range(2))
def test_rewards_of_any_sign(tmp_path, rewards, seed):
    model = random_model(random.Random(seed), 7, rewards=rewards)
    mdp = mdp_of(model)
    expected = float(reference.optimal(model, mdp.gamma)[0][0])
    assert checked(export(mdp, tmp_path / "m.prism")) == pytest.approx(expected, abs=1e-8)
    export(mdp, tmp_path / "j.jani")
    for name in ("m.prism", "j.jani"):
        again = export(tmp_path / name, tmp_path / "again.prism", gamma=mdp.gamma)
        assert checked(again) == pytest.approx(expected, abs=1e-8)


@pytest.mark.parametrize(
    "kind",
    [
        {},
        {"route": "EEE"},
        {"route": "EEE", "chain": True},
        {"policy": np.ones(48, int)},
        {"policy": np.full((48, 4), 0.25)},
        {"formula": "F goal"},
    ],
)
def test_every_kind_with_negative_rewards(tmp_path, kind):
    value = checked(export("gym:CliffWalking-v1", tmp_path / "cliff.prism", **kind))
    if not kind:  # Thirteen steps at -1 each.
        assert value == pytest.approx(-(1 - 0.95**13) / 0.05)


@pytest.mark.parametrize("kind", [{}, {"route": "E", "cell_size": 2}, {"formula": "F goal"}])
@pytest.mark.parametrize("tiles", ["S.....\n##..#G\n", "S....G\n"])
def test_maps_with_walls_or_one_row(write, tmp_path, tiles, kind):
    checked(export(write("map.txt", tiles), tmp_path / "map.prism", **kind))


def test_taxi_has_its_published_value(tmp_path):
    assert checked(export("gym:Taxi-v4", tmp_path / "taxi.prism")) == pytest.approx(1.7299300168)


def test_a_variable_with_one_value_resets_no_other(write, tmp_path):
    export(write("lane.txt", "S...G\n"), tmp_path / "lane.prism")
    write("lane.props", 'Pmax=? [F<=5 "goal"];\n')
    (found,) = isolated(lambda: default_answers(tmp_path / "lane.prism"))
    assert found == pytest.approx(0.9**4 * (1 + 4 * 0.1))


def test_names_that_only_prism_reserves(tmp_path):
    mdp = Mdp.from_arrays(np.ones((1, 2, 1)), actions=["maxmin", "minmax"])
    export(mdp, tmp_path / "m.prism")
    assert set(load(tmp_path / "m.prism").actions) == {"maxmin_", "minmax_"}


def test_integers_beyond_prisms_are_refused(tmp_path):
    with pytest.raises(InputError, match="32-bit"):
        export(Mdp.from_arrays([[[1]]], variables={"x": [2**40]}), tmp_path / "m.prism")


@pytest.mark.parametrize("suffix", ["prism", "jani", "drn"])
def test_only_files_that_verixrl_wrote_are_replaced_unasked(write, tmp_path, suffix):
    lane, output = write("lane.txt", "S.G\n"), tmp_path / f"robot.{suffix}"
    files = export(lane, output, formula="F goal").files
    assert [*map(str, spot.automaton(str(files[-1])).ap())] == ["goal"]
    output.chmod(0o600)
    export(lane, output, formula="F goal", slip="0.2")
    assert output.stat().st_mode & 0o777 == 0o600
    for companion in files[1:]:
        ours = companion.read_text()
        for theirs in ('Pmin=? [F "goal"]\n', ours + 'Pmin=? [F "goal"]\n'):
            companion.write_text(theirs)
            before = {path: path.read_text() for path in tmp_path.iterdir()}
            with pytest.raises(InputError, match=f"{companion.name}: this file would be replaced"):
                export(lane, output, formula="F goal")
            assert {path: path.read_text() for path in tmp_path.iterdir()} == before
        companion.write_text(ours)
