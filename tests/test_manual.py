"""The manual's commands and snippets run, page by page, in an empty folder."""

import re
import shlex

import pytest

from tests.conftest import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)
COMMAND = re.compile(r"^\$ verixrl (.*)\n((?:(?!\$ ).*\n)*)", re.MULTILINE)
FILE = re.compile(r"(?:#|//) file: (\S+)\n")


def runs(page):
    return re.search(r"^```python|^\$ verixrl", page.read_text(), re.MULTILINE)


@pytest.mark.parametrize("page", list(filter(runs, PAGES)), ids=lambda page: page.name)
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
                assert is_shown(shown, result.stdout), f"{line}\n{result.stdout}"


def is_shown(shown, printed):
    """A page shows nothing, or all of the output, with ... for what it leaves out."""
    pieces = (re.escape(" ".join(piece.split())) for piece in shown.split("..."))
    return not shown.strip() or re.fullmatch(".*".join(pieces), " ".join(printed.split()))


def test_a_stale_figure_is_noticed():
    assert is_shown("is 0.5.\n  ...\n", "is 0.5.\nExact.")
    assert not is_shown("is 0.6.\n  ...\n", "is 0.5.\nExact.")
    assert not is_shown("is 0.5.\n", "is 0.5.\nExact.")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = BLOCK.sub("", page.read_text())
    targets = re.findall(r"\]\((?!https?:|#)([\w./-]+)(?:#[^)]*)?\)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []
