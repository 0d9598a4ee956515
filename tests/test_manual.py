"""The manual's commands and snippets run, page by page, in an empty folder."""

import re
import shlex
import tomllib

import pytest

import verixrl
from tests.conftest import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)
COMMAND = re.compile(r"^\$ verixrl (.*)\n((?:(?!\$ ).*\n)*)", re.MULTILINE)
FILE = re.compile(r"(?:#|//) file: (\S+)\n")
# The README's network may learn something else on another machine.
LEARNED = re.compile(r"\d[\d.]*|\b(?:left|down|right|up)\b")


def name_of(page):
    return page.relative_to(ROOT).as_posix()


def runs(page):
    return re.search(r"^```python|^\$ verixrl", page.read_text(), re.MULTILINE)


@pytest.mark.parametrize("page", list(filter(runs, PAGES)), ids=name_of)
def test_page_runs(page, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "__main__"}
    for language, body in BLOCK.findall(page.read_text()):
        if saved := FILE.match(body):
            (tmp_path / saved[1]).write_text(body[saved.end() :])
        elif language == "python":
            exec(compile(body, str(page), "exec"), names)
        elif language == "console":
            for line, shown in COMMAND.findall(body.replace("\\\n", "")):
                result = cli(*shlex.split(line, comments=True))
                assert result.exit_code == ("# exit status 1" in line), f"{line}\n{result.stderr}"
                if "--policy agent.zip" in line:
                    shown = "...".join(LEARNED.sub("...", each) for each in shown.split("..."))
                assert is_shown(shown, result.stdout), f"{line}\n{result.stdout}"


def is_shown(shown, printed):
    """A page shows nothing, or all of the output, with ... for what it leaves out."""
    pieces = (re.escape(" ".join(piece.split())) for piece in shown.split("..."))
    return not shown.strip() or re.fullmatch(".*".join(pieces), " ".join(printed.split()))


def test_a_stale_figure_is_noticed():
    assert is_shown("is 0.5.\n  ...\n", "is 0.5.\nExact.")
    assert not is_shown("is 0.6.\n  ...\n", "is 0.5.\nExact.")
    assert not is_shown("is 0.5.\n", "is 0.5.\nExact.")


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_lead_somewhere(page):
    prose = BLOCK.sub("", page.read_text())
    targets = re.findall(r"\]\((?!https?:|#)([\w./-]+)(?:#[^)]*)?\)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_python_reference_lists_every_public_name():
    pages = "".join(page.read_text() for page in PAGES)
    lists = re.findall(r"^::: verixrl\n.*?members: \[(.*?)\]", pages, re.DOTALL | re.MULTILINE)
    assert sorted(re.findall(r"\w+", " ".join(lists))) == sorted(verixrl.__all__)


def test_nothing_installs_verixrl_by_its_name_alone():
    """It is on no package index, so that would fetch whatever has the name there."""
    files = [
        *PAGES,
        ROOT / "CHANGELOG.md",
        *ROOT.glob("examples/*.*"),
        *ROOT.glob("verixrl/**/*.py"),
    ]
    by_name = re.compile(r"install ['\"]?verixrl(?!\S* @ )")
    assert [name_of(file) for file in files if by_name.search(file.read_text())] == []


def test_the_version_is_the_same_everywhere():
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    assert f"\nversion: {version}\n" in (ROOT / "CITATION.cff").read_text()
    assert f"\n## {version}\n" in (ROOT / "CHANGELOG.md").read_text()
    assert f"verixrl-{version}-" in (ROOT / "docs/reference/commands.md").read_text()
