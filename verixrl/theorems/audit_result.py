"""What an audit established, as text and as JSON."""

from dataclasses import dataclass
from pathlib import Path

from rich.console import RenderableType
from rich.text import Text

from verixrl.core.enclosure import Enclosure
from verixrl.formats.documents import document, number
from verixrl.theorems.auditor import interval_text
from verixrl.views.numbers import counted
from verixrl.views.results import Printed
from verixrl.views.tables import paragraphs, table


@dataclass(frozen=True)
class Statement:
    """The quantity that `meaning` describes lies in `value`."""

    name: str
    meaning: str
    value: Enclosure | float
    """A float is always infinite."""
    proved_in_lean: bool | None = None
    """False if the Lean checker left it unchecked; None if that was not run."""

    @property
    def text(self) -> str:
        value = self.value
        return (
            interval_text(value.lower, value.upper) if isinstance(value, Enclosure) else str(value)
        )


@dataclass(frozen=True, repr=False, kw_only=True)
class AuditResult(Printed):
    """The statements that a certificate proves, or why it was rejected."""

    path: Path
    statements: tuple[Statement, ...]
    """What was established; nothing, if the certificate was rejected."""
    rejection: str | None
    compared_with: str | None
    """The name of the model that the certificate's own was compared with."""
    estimated_from: str | None
    """The simulator, if the certificate's model is only an estimate of one."""
    agent_confirmed: bool | None
    """Whether the certificate's agent was compared with the user's; None if it has no agent."""
    agent_reading: str | None

    @property
    def passed(self) -> bool:
        return self.rejection is None

    def headline(self) -> str:
        if not self.passed:
            return f"{self.path}: REJECTED: {self.rejection}."
        status = "proved in exact arithmetic"
        if self.estimated_from:
            status = "confirmed of a sampled model, whose figures are estimates"
        text = f"{self.path}: {counted(len(self.statements), 'claim')} {status}."
        if unchecked := [each.name for each in self.statements if each.proved_in_lean is False]:
            rest = ", and accepts the rest" * (len(unchecked) < len(self.statements))
            return f"{text} The Lean checker leaves {'; '.join(unchecked)} unchecked{rest}."
        return text + " The Lean checker accepts each." * bool(self.statements[0].proved_in_lean)

    def to_json(self) -> str:
        statements = [
            {
                "name": each.name,
                "meaning": each.meaning,
                "value": number(each.value) if isinstance(each.value, Enclosure) else each.text,
                "proved_in_lean": each.proved_in_lean,
            }
            for each in self.statements
        ]
        content = {
            "passed": self.passed,
            "rejection": self.rejection,
            "compared_with": self.compared_with,
            "estimated_from": self.estimated_from,
            "agent_confirmed": self.agent_confirmed,
            "agent_reading": self.agent_reading,
            "statements": statements,
        }
        return document("audit", content)

    def __rich__(self) -> RenderableType:
        if not self.passed:
            return Text("\n".join(filter(None, [self.headline(), self.agent_reading])))
        rows = ((each.name, each.text, each.meaning) for each in self.statements)
        scope = (
            f"The certificate's model is exactly {self.compared_with}."
            if self.compared_with
            else "They are about the certificate's model; pass `model` to confirm that it is yours."
        )
        if self.agent_confirmed is not None:
            scope += (
                " Its agent is yours." if self.agent_confirmed else " `policy` confirms its agent."
            )
        if self.agent_reading:
            scope += f" {self.agent_reading}"
        if self.estimated_from:
            scope += f" That model is only an estimate of {self.estimated_from!r}."
        return paragraphs(
            [
                Text(self.headline()),
                table(["claim", "lies in", "meaning"], rows),
                Text(f"All are values at the start, and nothing else is established. {scope}"),
            ]
        )
