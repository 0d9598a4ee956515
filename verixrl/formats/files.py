"""Reading input files, and writing outputs whole or not at all."""

import hashlib
import os
import re
import shutil
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path

from verixrl.core.errors import InputError

MAX_FILE_BYTES = 256 * 2**20
SAMPLED = "sampled:"
"""Before a network's path: draw actions from its distribution, instead of taking the likeliest."""
PYTHON = "py:"
"""Before FILE.py:NAME: run the user's file, and take the agent that it names."""

_SIGNATURE = "Written by verixrl, which replaces this file unless it was edited. Checksum "
_COMMENTS = {".jani": ' "comment": "{}",', ".hoa": "/* {} */"}


def read_bytes(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise InputError.at(
            path, None, f"cannot be read ({error.strerror}). Check the path."
        ) from None
    if len(data) > MAX_FILE_BYTES:
        raise InputError.at(path, None, f"is larger than the limit of {MAX_FILE_BYTES >> 20} MiB.")
    return data


def read_text(path: Path) -> str:
    data = read_bytes(path)
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError.at(path, line, "this is not UTF-8 text. Save it as UTF-8.") from None


def policy_path(source: object) -> Path | None:
    """The file that an agent comes from, which no output may overwrite."""
    if isinstance(source, str | os.PathLike):
        text = os.fspath(source).removeprefix(SAMPLED)
        return Path(text[len(PYTHON) :].rsplit(":", 1)[0] if text.startswith(PYTHON) else text)
    return None


def output_path(name: str | os.PathLike[str], suffixes: Sequence[str] = ()) -> Path:
    """Call it before the work begins, so that a bad name costs no waiting."""
    path = Path(name)
    if suffixes and path.suffix.lower() not in suffixes:
        listed = " or ".join(filter(None, (", ".join(suffixes[:-1]), suffixes[-1])))
        raise InputError.at(path, None, f"unknown format. End the name in {listed}.")
    if not os.path.isdir(path.parent):  # noqa: PTH112 (Path.is_dir raises on a very long name)
        raise InputError.at(path, None, "its folder does not exist. Create it first.")
    if not os.access(path.parent, os.W_OK) or os.path.isdir(path):  # noqa: PTH112
        raise InputError.at(path, None, "cannot be written. Name a file in a writable folder.")
    return path


def signed(path: Path, text: str) -> str:
    """The text with a comment by which a later run knows that replacing it loses nothing."""
    suffix = path.suffix.lower()
    line = _COMMENTS.get(suffix, "// {}").format(_SIGNATURE + _checksum(text.encode()))
    # JANI and HOA have a first line that must stay first.
    place = text.index("\n") + 1 if suffix in _COMMENTS else 0
    return f"{text[:place]}{line}\n{text[place:]}"


def is_signed(path: Path) -> bool:
    data = path.read_bytes()
    line = re.search(rf"(?m)^.*{re.escape(_SIGNATURE)}(\w+).*\n".encode(), data[:1000])
    return bool(line and line[1].decode() == _checksum(data[: line.start()] + data[line.end() :]))


def not_ours(path: Path) -> InputError:
    return InputError.at(
        path,
        None,
        "this file would be replaced, and it is not as verixrl wrote it. "
        "Move it, or choose another output name.",
    )


def check_outputs(outputs: Sequence[Path], inputs: Iterable[Path | None] = ()) -> None:
    """No output may replace an input, another output, or a file that is protected."""
    read = [source for source in inputs if source is not None]
    for place, path in enumerate(outputs):
        if any(_same_file(path, source) for source in read):
            raise InputError.at(path, None, "this is an input. Choose another output name.")
        if any(_same_file(path, other) for other in outputs[:place]):
            raise InputError.at(path, None, "two outputs have this name. Give each its own.")
        if os.access(path, os.F_OK) and not (path.is_file() and os.access(path, os.W_OK)):
            raise InputError.at(path, None, "this is not a file to write to. Choose another name.")


def write_files(
    files: Mapping[Path, str | bytes],
    inputs: Iterable[Path | None] = (),
    companions: Mapping[Path, str] | None = None,
) -> None:
    """Write every file beside its destination first, then move them all into place.

    `companions` were not named by the user. They are signed, and replace only signed files.
    """
    unnamed = {path: signed(path, text) for path, text in (companions or {}).items()}
    check_outputs([*files, *unnamed], inputs)
    try:
        with ExitStack() as cleanup:
            drafts = {}
            for path, content in {**files, **unnamed}.items():
                if path in unnamed and path.exists() and not is_signed(path):
                    raise not_ours(path)
                folder = cleanup.enter_context(
                    tempfile.TemporaryDirectory(prefix=".verixrl-", dir=path.resolve().parent)
                )
                drafts[path] = Path(folder, "draft")
                drafts[path].write_bytes(content.encode() if isinstance(content, str) else content)
                if path.exists():
                    shutil.copymode(path, drafts[path])
            for path, draft in drafts.items():
                draft.replace(os.path.realpath(path))
    except OSError as error:
        raise InputError.at(
            path, None, f"cannot be written ({error.strerror}). Check that its folder is writable."
        ) from None


def _same_file(one: Path, other: Path) -> bool:
    try:
        return one.samefile(other)
    except OSError:  # One of them does not exist yet.
        return os.path.realpath(one) == os.path.realpath(other)


def _checksum(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]
