"""`--plot`, `--report` and `plot()`."""

import subprocess
import sys
from xml.etree import ElementTree

import matplotlib
import pytest
from matplotlib.text import Text

import verixrl
from verixrl.views.figures.sheet import image_bytes


def words(figure):
    image_bytes(figure, "png", dpi=30)
    return "\n".join(text.get_text() for text in figure.findobj(Text))


def test_each_format_is_saved(cli, tmp_path):
    for name in ("a.png", "a.SVG", "a.pdf"):
        assert cli("options", "one-passage", "--plot", tmp_path / name).exit_code == 0
    assert (tmp_path / "a.png").read_bytes().startswith(b"\x89PNG")
    assert ElementTree.parse(tmp_path / "a.SVG").getroot().tag.endswith("svg")
    pdf = (tmp_path / "a.pdf").read_bytes()
    assert pdf.startswith(b"%PDF") and b"/Type3" not in pdf


def test_the_figure_has_the_numbers_of_the_table():
    result, settings = verixrl.find_options("two-ways"), dict(matplotlib.rcParams.items())
    shown = words(result.plot())
    for option in result.options:
        arrives, kept = (f"{100 * float(x):.1f}%" for x in (option.reaches_goal, option.kept))
        assert f"{option.name} reaches goal {arrives}, value {kept}" in shown
        assert f"completes {100 * float(option.success):.1f}%" in shown
    assert dict(matplotlib.rcParams.items()) == settings


@pytest.mark.parametrize(
    ("query", "with_agent", "expected"),
    [
        ('Pmax=? [F "goal"]', False, "optimal action"),
        ('P>=1 [F "goal"]', True, "the least of any policy: 0"),
        ('Tmax=? [F "goal"]', False, "is infinite"),
        ('filter(count, "hole")', False, "is 1."),
    ],
)
def test_a_check_of_any_kind_is_drawn(write, query, with_agent, expected):
    model = verixrl.load(write("pond.txt", "SFF\nFHF\nFFG\n"))
    result = verixrl.check(model, query, policy=verixrl.train(model) if with_agent else None)
    assert expected in words(result.plot())
    assert 'id="answer"' in result.to_html()


def test_a_name_is_not_read_as_mathematics(write):
    result = verixrl.find_options(write("$\\x{$.txt", "S#G\n"))
    assert "$\\x{$" in words(result.plot())


@pytest.mark.parametrize(
    ("flag", "name", "cause"),
    [
        ("--plot", "a.gif", ".png, .svg or .pdf"),
        ("--report", "a.txt", ".html"),
        ("--report", "missing/a.html", "folder does not exist"),
    ],
)
def test_a_bad_name_is_refused_before_the_work(cli, tmp_path, flag, name, cause):
    ran = cli("options", "no-such-model", flag, tmp_path / name)
    assert ran.exit_code == 2 and cause in ran.stderr


def test_a_report_never_replaces_its_input(write):
    path = write("map.txt", "SFFG\n")
    (link := path.with_suffix(".html")).symlink_to(path)
    for source in (path, verixrl.load(path)):
        with pytest.raises(verixrl.InputError, match="this is an input"):
            verixrl.find_options(source).report(link)
    assert path.read_text() == "SFFG\n"


def test_a_plain_command_imports_no_drawing_library():
    script = (
        "import sys; from verixrl.cli import app;"
        "app(['options', 'two-ways'], standalone_mode=False);"
        "print('loaded', sorted({'matplotlib', 'jinja2'} & sys.modules.keys()))"
    )
    ran = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert "distinct options" in ran.stdout and ran.stdout.endswith("loaded []\n")
