"""A note at the head of each exported file, in the way that its format allows."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import TypeVar

from verixrl.prism.writing.syntax import comment

_Name = TypeVar("_Name", str, Path)


def with_note(files: Mapping[_Name, str], note: str) -> dict[_Name, str]:
    """An automaton and a table say nothing of the model, and stay as they are."""
    noted = dict(files)
    for name, text in files.items():
        if (suffix := Path(name).suffix.lower()) == ".jani":
            noted[name] = json.dumps(json.loads(text) | {"metadata": {"description": note}}) + "\n"
        elif suffix not in (".hoa", ".csv"):
            noted[name] = comment(note) + text
    return noted
