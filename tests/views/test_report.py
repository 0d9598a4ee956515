"""Reports, as headless Chromium shows them."""

import html
import json
import re
import zipfile
from dataclasses import replace
from decimal import Decimal
from fractions import Fraction
from functools import partial

import gymnasium
import pytest

import verixrl
from verixrl.storm.isolation import isolated
from verixrl.storm.text import exact_values
from verixrl.views.notebook import model_html, policy_html

MARKUP = "<img src=x onerror=console.error(1)>&amp;\"'"


@pytest.fixture
def reported(cli, tmp_path, monkeypatch):
    """Run a command. Gives its report and its JSON."""

    def run(*arguments):
        path = tmp_path / "report.html"
        arguments = [*map(str, arguments), "--json", "--report", str(path)]
        monkeypatch.setattr("sys.argv", ["verixrl", *arguments])
        ran = cli(*arguments)
        assert ran.exit_code in (0, 1), ran.output
        return path, json.loads(ran.stdout)

    return run


def agrees(page, scope, expected):
    """Compare the visible figures within `scope` with JSON numbers. Gives their keys."""
    found = page.locator(f"{scope} data:visible").evaluate_all(
        "all => all.map(each => [each.dataset.key, each.value, each.textContent])"
    )
    for key, value, text in found:
        assert float(value) == expected[key]["approx"]
        digits = Decimal(re.findall(r"-?[\d.]+(?:e-?\d+)?", text.replace("vacuous", "0"))[-1])
        scale = 100 if text.endswith("%") else 1
        error = abs(Fraction(digits) - scale * Fraction(expected[key]["lower"]))
        assert error <= Fraction(10) ** digits.as_tuple().exponent, (key, text)
    return {key for key, *_ in found}


def readout(page):
    names, texts = (page.locator(f"#readout {tag}").all_inner_texts() for tag in ("dt", "dd"))
    return page.inner_text("#readout p"), dict(zip(names, texts, strict=True))


def picture(page):
    return page.evaluate("document.getElementById('map').toDataURL()")


def fits(page):
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_each_option_shows_the_numbers_of_the_json(visit, reported):
    path, document = reported("options", "two-ways")
    page, pictures = visit(path), set()
    assert len(document["options"]) == 2
    for option in document["options"]:
        page.click(f"tr[data-option={option['name']}]")
        row = agrees(page, f"tr[data-option={option['name']}]", option)
        assert row == {"reaches_goal", "kept", "success", "success_bound"}
        assert agrees(page, ".facts", document | option) == {
            "optimal_value",
            "local_value",
            "value",
        }
        for place, inequality in enumerate(option["inequalities"]):
            assert agrees(page, f"[data-inequality='{place}']", inequality) == {"left", "right"}
        numbers = readout(page)[1]
        assert numbers["local action"] == option["policy"][0][1]
        assert float(numbers["completes corridor from here"]) == round(
            option["success"]["approx"], 6
        )
        pictures.add(picture(page))
    assert len(pictures) == 2
    assert page.inner_text("#recipe").startswith("verixrl options two-ways --json --report ")


def test_the_keyboard_does_everything(visit, reported):
    path, _ = reported("options", "two-ways")
    page = visit(path, width=360)
    assert fits(page)
    for key in ("Tab", "ArrowDown"):
        page.keyboard.press(key)
    assert page.get_by_text("What is proved about B").is_visible()
    for key in ("Tab", "ArrowDown", "ArrowDown", *["ArrowRight"] * 4):
        page.keyboard.press(key)
    assert readout(page)[0] == "row 2, col 4, hole"
    pictures = [picture(page)]
    for keys in (["+"], ["Tab"] * 4 + ["Enter"], ["Tab", "Space"]):  # Zoom, play, hide a layer.
        for key in keys:
            page.keyboard.press(key)
        page.locator("#play", has_not_text="Stop").wait_for()
        pictures.append(picture(page))
    assert len(set(pictures)) == 4
    tally = re.fullmatch(r"(\d+) succeeded, (\d+) fell out", page.inner_text("#tally"))
    assert int(tally[1]) + int(tally[2]) == 20


def test_pointing_at_a_tile_gives_its_value(visit, reported, write):
    path, document = reported(
        "verify", write("lane.txt", "SFFFFFG\n"), "--route", "EE", "--slip", 0, "--gamma", 0.5
    )
    page = visit(path)
    expected = document | document["options"][0] | document["success_range"]
    assert {"worst_optimal", "best"} < agrees(page, ".facts", expected)
    for column in (1, 4):
        page.hover("#map", position={"x": 44 + 72 * column + 36, "y": 36 + 36})
        title, numbers = readout(page)
        assert title == f"row 0, col {column}"
        assert float(numbers["best value V*"]) == 0.5 ** (6 - column)


def test_storm_gets_our_numbers_from_the_download(visit, reported):
    path, document = reported("verify", "two-ways", "--route", "SSEES")
    page = visit(path)
    with page.expect_download() as download:
        page.click("#download")
    option = document["options"][0]
    with zipfile.ZipFile(download.value.path()) as archive:
        for stem, key in (("A-local-value", "local_value"), ("A-success", "success")):
            text = archive.read(f"{stem}.prism").decode()
            query = archive.read(f"{stem}.props").decode().splitlines()[-1].rstrip(";")
            values = isolated(lambda t=text, q=query: exact_values(t, q, ["row", "col"]))
            assert dict(values)[0, 0] == Fraction(option[key]["lower"])


def test_berlin_is_small(visit, reported, shared):
    flags = ["--start", "0,0", "--goal", "255,255", "--gamma", "0.999"]
    path, document = reported("options", shared / "data/maps/Berlin_1_256.map", *flags)
    assert path.stat().st_size < 3_000_000
    page = visit(path, width=360)
    page.click("tr[data-option=C]")
    assert agrees(page, ".facts", document | document["options"][2])
    # Without holes the graph alone shows that a goal is reached.
    assert page.locator(".status.enclosure").count() > page.locator(".status.exact").count() == 1
    assert fits(page)


def walk(coordinates):
    def successors(state):
        steps = [(Fraction(3, 4), (state[0] + 1, not state[1]), -1), (Fraction(1, 4), state, -1)]
        return {f"</script>{MARKUP}": steps} if state[0] < 9 else None

    return verixrl.Mdp.from_successors(
        successors,
        (3, False),
        variables=["x", "odd"],
        labels={"goal": lambda state: state[0] == 9, MARKUP: lambda state: state[0] == 5},
        coordinates=coordinates,
        name=f"</title>{MARKUP}",
    )


@pytest.mark.parametrize("coordinates", [[], ["x"], ["x", "odd"]])
def test_any_model_gets_its_states_in_its_own_names(visit, tmp_path, coordinates):
    model, path = walk(coordinates), tmp_path / "walk.html"
    verixrl.verify_corridor(model, interior="x<9", terminal="x=9").report(path)
    page = visit(path)
    assert page.locator("#map").count() == bool(coordinates)
    assert page.locator(".states th").all_text_contents()[:3] == ["x", "odd", "local action"]
    assert page.locator(".states td").all_text_contents()[2] == model.actions[0]
    assert page.inner_text("h1") == model.name and not page.locator("img").count()
    assert "verify_corridor(<your Mdp>, interior='x<9'" in page.inner_text("#recipe")
    if coordinates:
        assert readout(page)[0].startswith("x 3")
        assert readout(page)[1]["local action"] == model.actions[0]


def test_a_file_name_stays_text(visit, reported, write):
    path, _ = reported("options", write(f"{MARKUP}.txt", "S#G\n"))
    page = visit(path)
    assert page.inner_text("h1") == MARKUP and not page.locator("img").count()
    assert "No goal can be reached" in page.inner_text(".lead")


def test_notebook_views_work_inside_their_frames(visit, write):
    result = verixrl.find_options("two-ways")
    policy = verixrl.Policy.taking(result.model, result.reference.solution.choices)
    for view, expected in (
        (result._repr_html_(), "best value V*"),
        (policy_html(policy), "agent's action"),
        (model_html(walk(["x"])), MARKUP),
    ):
        frame = visit(write("cell.html", f'<meta charset="utf-8">{view}')).frames[-1]
        assert expected in frame.inner_text(".inspector")


def test_the_recipe_gives_the_same_page():
    text = verixrl.find_options("three-doors", epsilon=Fraction(4, 5), top=2).to_html()
    recipe = html.unescape(re.search(r'id="recipe"[^>]*>(.*?)</pre>', text)[1])
    assert eval(recipe).to_html() == text


FIELD = "SFFFF\nFHFFF\nFFFHF\nFFFFG\n"


def test_each_explanation_shows_the_numbers_of_the_json(visit, reported, write, tmp_path):
    model, agent = write("field.txt", FIELD), tmp_path / "agent.csv"
    verixrl.train(model, agent)
    path, document = reported(
        "explain", model, "--policy", agent, "--predicates", "goal,hole,top=row<1"
    )
    page = visit(path, width=360)
    assert page.inner_text(".lead") == document["explanations"][0]["english"]
    assert len(document["explanations"]) > 1
    for rank, each in enumerate(document["explanations"], 1):
        page.click(f"tr[data-rank='{rank}']")
        floats = {
            key: {"approx": each[key], "lower": each[key]} for key in ("divergence", "margin")
        }
        assert agrees(page, ".facts", each | floats) >= {"satisfaction", "divergence"}
        assert ("margin" in agrees(page, f"tr[data-rank='{rank}']", each | floats)) == (rank > 1)
        assert page.inner_text(".english:visible") == each["english"]
        assert each["english"] in page.inner_text(f"tr[data-rank='{rank}']")
        kinds, ties = (
            page.locator(f".ties:visible {x}").all_inner_texts() for x in (".status", ".note")
        )
        assert dict(zip(ties, kinds, strict=True)) == {
            tie["formula"]: "rewording" if tie["same_runs_as"] else "rival" for tie in each["ties"]
        }
        assert kinds == sorted(kinds, reverse=True)
        blame = list(map(float, page.locator("[data-label$='× share']:visible").all_inner_texts()))
        assert blame == sorted(blame, reverse=True)
        assert page.locator(".states:visible tbody tr").count() == len(each["departures"])
        end = "violated" if each["formula"].startswith("G") else "fulfilled"
        assert end in page.get_attribute(".automaton:visible", "alt")
        assert fits(page)
    with page.expect_download() as download:
        page.click("#download")
    with zipfile.ZipFile(download.value.path()) as archive:
        text, lines = (archive.read(f"agent.{end}").decode() for end in ("prism", "props"))
    # Storm knows only the labels of a model that it built without the property.
    text, lines = f'{text}label "top" = row=0;\n', lines.replace("(row=0)", '"top"')
    queries = re.findall(r"^(P.*);$", lines, re.MULTILINE)
    for query, each in zip(queries, document["explanations"], strict=True):
        values = isolated(lambda q=query: exact_values(text, q, ["row", "col"]))
        assert dict(values)[0, 0] == Fraction(each["satisfaction"]["lower"])


def test_a_large_automaton_lists_its_edges(visit, write, tmp_path):
    model, path = verixrl.load(write("field.txt", FIELD)), tmp_path / "ordered.html"
    model = replace(model, coordinates=())
    formula, places = "F(a & F(b & F(goal))) & G(!hole)", "a=col=2,b=row=2"
    result = verixrl.explain(model, verixrl.train(model), formulas=formula, predicates=places)
    result.report(path)
    page, automaton = visit(path), result.ranked[0].automaton
    assert page.locator(".automaton").evaluate("image => image.naturalWidth") > 300
    guards = page.locator("[aria-label*=edges] code").all_inner_texts()
    assert sorted(guards) == sorted(
        str(edge.guard) for edge in automaton.edges() if edge.source != edge.target
    )
    assert not page.locator("#map").count()


def test_no_formula_is_given_for_a_random_agent(visit, write, tmp_path):
    model, path = verixrl.load(write("field.txt", FIELD)), tmp_path / "random.html"
    result = verixrl.explain(model, verixrl.train(model, noise=1))
    result.report(path)
    page = visit(path)
    assert page.inner_text(".lead").startswith("No formula explains")
    assert not page.locator(".formula, .automaton").count()
    assert result.plot().get_suptitle().startswith("No formula explains")


RETRY = """dtmc
const double p = 0.25;
module link
  tries : [0..3] init 0;
  sent : bool init false;
  [] !sent & tries<3 -> p : (tries'=tries+1) + 1-p : (sent'=true);
  [] sent | tries=3 -> true;
endmodule
"""


def test_a_failed_check_shows_the_json_and_the_path(visit, reported, write, tmp_path):
    model, agent = write("field.txt", FIELD), tmp_path / "agent.csv"
    verixrl.train(model, agent, noise="0.2")
    path, document = reported("check", model, 'P>=0.99 [G !"hole"]', "--policy", agent)
    page, violation = visit(path, width=360), document["violation"]
    assert page.inner_text("#answer") == "false" and document["value"] is False
    assert agrees(page, ".facts", document) == {"minimum", "quantity", "maximum"}
    assert agrees(page, "#violation", violation) == {"probability"}
    shown = page.locator("#violation td.variable").all_inner_texts()
    assert shown == [str(value) for step in violation["steps"] for value in step["state"]]
    assert float(readout(page)[1]["value from here"]) == round(document["quantity"]["approx"], 6)
    assert fits(page)


def test_a_prism_file_gets_a_table_and_is_enclosed_as_it_is(visit, reported, write):
    path, document = reported("check", write("retry.prism", RETRY), "P=? [F sent] // <b>")
    page = visit(path)
    assert page.inner_text("#answer").startswith("63/64") and agrees(page, ".lead", document)
    assert page.inner_text(".lead code").endswith("// <b>")
    names = page.locator(".states th").all_inner_texts()
    for row in page.locator(".states tbody tr").all_inner_texts():
        state = dict(zip(names, row.split("\t"), strict=True))
        expected = 1 if state["sent"] == "true" else 1 - 0.25 ** (3 - int(state["tries"]))
        assert float(state["value from here"]) == expected
    with page.expect_download() as download:
        page.click("#download")
    assert zipfile.ZipFile(download.value.path()).read("model.prism").decode() == RETRY


def test_an_estimated_model_says_so_first(visit, tmp_path):
    env, model = gymnasium.make("FrozenLake-v1", is_slippery=False), tmp_path / "lake.json"
    verixrl.sample(
        env,
        model,
        abstraction=lambda tile, info: {"row": int(tile) // 4, "col": int(tile) % 4},
        labels={"goal": "row=3 & col=3"},
        steps=3000,
        runs=20,
    )
    result = verixrl.find_options(model, cell_size=2)
    result.report(tmp_path / "lake.html")
    assert "not about the simulator" in visit(tmp_path / "lake.html").inner_text("header .caveat")
    assert "model estimated from" in result.plot().texts[0].get_text()


@pytest.mark.parametrize(
    ("prize", "agent", "signs"), [(0, None, [-1]), (10, None, [1, -1]), (10, "go", [1, -1])]
)
def test_a_signed_reward_is_asked_about_without_its_sign(prize, agent, signs):
    """Going costs 3 for each of two tries, on average, and running costs 1. Then comes a prize."""
    model = verixrl.Mdp.from_arrays(
        [[[0.5, 0.5, 0], [0, 1, 0]], [[0, 0, 1]] * 2, [[0, 0, 1]] * 2],
        [[-3, -1], [prize] * 2, [0, 0]],
        actions=["go", "run"],
        labels={"goal": [2]},
    )
    query = 'R=? [F "goal"]' if agent else 'Rmax=? [F "goal"]'
    found = verixrl.check(model, query, policy=agent and (lambda _state: agent))
    files = found._page().files()
    questions = [line for line in files["model.props"].splitlines() if line.startswith("R")]
    assert not re.search(r": \(?-", files["model.prism"])
    names = [each.name for each in model.variables]
    answers = [isolated(partial(exact_values, files["model.prism"], q, names)) for q in questions]
    total = sum(sign * dict(each)[0,] for sign, each in zip(signs, answers, strict=True))
    assert total == found.value.lower == prize - (6 if agent else 1)
    assert ("The agent was read as" in found._repr_html_()) == bool(agent)
