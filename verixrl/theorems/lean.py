"""Running the checker that is written and proved in Lean."""

import json
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from verixrl.core.errors import InputError

_PROGRAM = "verixrl-check"
_BUILT_IN = Path(__file__).parents[2] / "proofs/.lake/build/bin"


class LeanVerdict(NamedTuple):
    rejection: str | None
    unchecked: list[str]
    """The claims that are of no kind that its theorem covers."""


def lean_checker() -> Path:
    if found := shutil.which(_PROGRAM, path=_BUILT_IN) or shutil.which(_PROGRAM):
        return Path(found)
    raise InputError(
        f"`lean` needs the program {_PROGRAM}. Run `make proofs` in verixrl's source, and put its "
        "proofs/.lake/build/bin on PATH if verixrl is installed elsewhere."
    )


def lean_verdicts(program: Path, certificates: Sequence[bytes]) -> list[LeanVerdict]:
    """It gets copies, so it reads the very bytes that the caller did."""
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, str(place)) for place in range(len(certificates))]
        for path, data in zip(paths, certificates, strict=True):
            path.write_bytes(data)
        run = subprocess.run([program, *paths], capture_output=True, check=False)
    lines = run.stdout.splitlines()
    if len(lines) != len(paths):
        cause = run.stderr.decode(errors="replace").strip()[:200] or f"status {run.returncode}"
        raise InputError(f"{program} gave no verdict ({cause}). Audit it without `lean`.")
    return [LeanVerdict(**json.loads(line)) for line in lines]
