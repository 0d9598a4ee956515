"""Reading input files, and writing outputs whole or not at all."""

import os
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path

from verixrl.core.errors import InputError

MAX_FILE_BYTES = 256 * 2**20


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


def write_files(files: Mapping[Path, str | bytes], inputs: Iterable[Path | None] = ()) -> None:
    """Write every file beside its destination first, then move them all into place."""
    protected = [source for source in inputs if source is not None and source.exists()]
    try:
        with ExitStack() as cleanup:
            drafts = {}
            for path, content in files.items():
                if path.exists() and any(path.samefile(source) for source in protected):
                    raise InputError.at(path, None, "this is an input. Choose another output name.")
                if path.exists() and not path.is_file():
                    raise InputError.at(path, None, "this is not a file. Choose another name.")
                folder = cleanup.enter_context(
                    tempfile.TemporaryDirectory(prefix=".verixrl-", dir=path.resolve().parent)
                )
                drafts[path] = Path(folder, "draft")
                drafts[path].write_bytes(content.encode() if isinstance(content, str) else content)
            for path, draft in drafts.items():
                draft.replace(os.path.realpath(path))
    except OSError as error:
        raise InputError.at(
            path, None, f"cannot be written ({error.strerror}). Check that its folder is writable."
        ) from None
