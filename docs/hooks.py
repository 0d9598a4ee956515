"""Put the files that the manual links to outside docs/ into the site. The README is its home."""

import posixpath
import re
from pathlib import Path

from mkdocs.structure.files import File

ROOT = Path(__file__).parent.parent
LINK = re.compile(r"(?<=\]\()(?!https?:)[\w./-]+(?=[#)])")


def source_of(page):
    """A page's path in the repository."""
    return {"index.md": "README.md", "CHANGELOG.md": "CHANGELOG.md"}.get(page, f"docs/{page}")


def on_files(files, config):
    for page in ("index.md", "CHANGELOG.md"):
        files.append(File.generated(config, page, abs_src_path=str(ROOT / source_of(page))))
    for path in (ROOT / "environment.yml", *ROOT.glob("examples/*.*")):
        name = path.relative_to(ROOT).as_posix()
        files.append(File.generated(config, name, abs_src_path=str(path)))


def on_page_markdown(markdown, page, **_):
    """Links are written for the repository, so that they also work where it is browsed."""
    here = page.file.src_uri

    def in_site(link):
        target = posixpath.normpath(posixpath.join(posixpath.dirname(source_of(here)), link[0]))
        target = "index.md" if target == "README.md" else target.removeprefix("docs/")
        return posixpath.relpath(target, posixpath.dirname(here) or ".")

    return LINK.sub(in_site, markdown)
