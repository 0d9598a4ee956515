"""Storm's check of an answer. A disagreement is an error, never a warning.

The model is built again from its source and must equal ours, choice for choice. Each chain, local
problem and product is then derived from that model here or by Storm, never by the solvers' side.
"""

import tempfile
from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any, Literal, Protocol, Self

from verixrl.core.errors import DisagreementError
from verixrl.core.mdp import Mdp
from verixrl.core.origins import FileOrigin, MapOrigin
from verixrl.prism.writing import program_of
from verixrl.storm.files import check_file
from verixrl.storm.isolation import Job
from verixrl.storm.maps import check_map, map_text
from verixrl.storm.outcomes import Agreement, Coverage, MismatchError, UnsettledError


class Check(Protocol):
    def run(self, mdp: Mdp) -> Agreement:
        """Raise `MismatchError` or `UnsettledError` unless Storm agrees."""


class CrossCheck:
    """Checks run in the background while the block does, and leaving it waits for them.

    Raises:
        DisagreementError: On leaving, if the model or any submitted check is wrong.
    """

    coverage: Coverage
    agreement: Agreement
    """The weakest that any check gave. Both are known once the block is left."""

    def __init__(self, mdp: Mdp, as_built: Mdp | None = None) -> None:
        """`as_built` is the model that the source must give, if `mdp` is that with other starts."""
        self._mdp, self._as_built = mdp, as_built or mdp
        self._running = ExitStack()
        self._jobs: list[Job[Agreement]] = []

    def __enter__(self) -> Self:
        self._model = self._running.enter_context(Job(partial(_check_model, self._as_built)))
        return self

    def submit(self, checks: Sequence[Check], cores: int = 1) -> None:
        for first in range(min(cores, len(checks))):
            job = Job(partial(_run, self._mdp, checks[first::cores]))
            self._jobs.append(self._running.enter_context(job))

    def __exit__(self, kind: type[BaseException] | None, *_error: Any) -> Literal[False]:
        with self._running:
            if kind is None:
                try:
                    self.coverage = self._model.result()
                    self.agreement = _weakest([job.result() for job in self._jobs])
                except MismatchError as error:
                    raise _disagreement(self._as_built, f"Storm disagrees about {error}") from None
        return False


def _check_model(mdp: Mdp) -> Coverage:
    match mdp.origin:
        case MapOrigin() as origin:
            check_map(mdp, origin)
            return Coverage.MAP
        case FileOrigin() as origin if check_file(mdp, origin):
            return Coverage.FILE
    return Coverage.SOLVING


def _run(mdp: Mdp, checks: Sequence[Check]) -> Agreement:
    found = []
    for check in checks:
        try:
            found.append(check.run(mdp))
        except UnsettledError:
            found.append(Agreement.UNSETTLED)
    return _weakest(found)


def _weakest(agreements: list[Agreement]) -> Agreement:
    return max(agreements, key=list(Agreement).index, default=Agreement.EXACT)


def _disagreement(mdp: Mdp, message: str) -> DisagreementError:
    files = {"disagreement.txt": f"{message}\n", "model.prism": program_of(mdp).text()}
    match mdp.origin:
        case MapOrigin() as origin:
            files["source.prism"] = map_text(mdp, origin)
        case FileOrigin() as origin:
            files["source.jani" if origin.is_jani else "source.prism"] = origin.text
    folder = Path(tempfile.mkdtemp(prefix="verixrl-disagreement-"))
    for name, text in files.items():
        (folder / name).write_text(text, encoding="utf-8")
    return DisagreementError(message, folder)
