"""Lists as people type them on a command line."""

import re
from collections.abc import Sequence

from verixrl.core.errors import InputError


def top_level_parts(text: str, separators: str = ",") -> list[str]:
    """Split at the separators that are outside brackets and quotes. Blank parts are dropped."""
    parts, depth, quote, begin = [], 0, "", 0
    for place, character in enumerate(text):
        if quote or character in "\"'":
            quote = "" if character == quote else quote or character
        elif character in separators and not depth:
            parts.append(text[begin:place])
            begin = place + 1
        else:
            depth += (character in "([{") - (character in ")]}")
    return [part.strip() for part in (*parts, text[begin:]) if part.strip()]


def names_in(names: str | Sequence[str], user: str) -> list[str]:
    listed = re.findall(r"[^\s,]+", names) if isinstance(names, str) else list(names)
    if not 0 < len(set(listed)) == len(listed) or not all(str(x).isidentifier() for x in listed):
        raise InputError(f"{user} needs distinct names, such as x,y, not {str(names)[:60]!r}.")
    return listed
