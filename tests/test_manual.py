"""The manual's commands and snippets run, page by page, in an empty folder."""

import re
import shlex

import pytest

from tests.conftest import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)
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
            for line in re.findall(r"^\$ verixrl (.*)", body.replace("\\\n", ""), re.MULTILINE):
                result = cli(*shlex.split(line, comments=True))
                assert result.exit_code in (0, 1), f"{line}\n{result.stderr}"
                assert "error:" not in result.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = BLOCK.sub("", page.read_text())
    targets = re.findall(r"\]\((?!https?:|#)([\w./-]+)(?:#[^)]*)?\)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []
