"""`py:FILE.py:NAME`: an agent from the user's own file, which is run because they asked for it."""

import sys
from contextlib import redirect_stdout
from functools import cache
from pathlib import Path
from types import ModuleType

from verixrl.agents.adapter import running
from verixrl.core.errors import InputError
from verixrl.formats.files import PYTHON, read_bytes


def named_object(text: str) -> object:
    file, _, name = text.removeprefix(PYTHON).rpartition(":")
    if not file.endswith(".py") or not all(part.isidentifier() for part in name.split(".")):
        raise InputError(f"expected py:FILE.py:NAME, such as py:agent.py:model, not {text[:80]!r}.")
    source = read_bytes(Path(file))
    with running(file):
        found: object = _module(Path(file).resolve(), source)
        for part in name.split("."):
            if not hasattr(found, part):
                raise InputError.at(file, None, f"it defines no {name}. Name the agent in it.")
            found = getattr(found, part)
    if isinstance(found, type):
        raise InputError.at(file, None, f"{name} is a class. Make one in the file, and name that.")
    return found


@cache
def _module(path: Path, source: bytes) -> ModuleType:
    """As an import would, it finds its neighbours and skips its `__main__` block."""
    name = path.stem if path.stem not in sys.modules else f"{path.stem}_{len(sys.modules)}"
    sys.modules[name] = module = ModuleType(name)
    module.__file__ = str(path)
    if str(path.parent) not in sys.path:
        sys.path.insert(0, str(path.parent))
    with redirect_stdout(sys.stderr):  # Standard output may be JSON.
        exec(compile(source, path, "exec"), vars(module))
    return module
