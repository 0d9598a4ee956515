"""What an audit established, as text and as JSON."""

from rich.console import RenderableType
from rich.text import Text

from verixrl.formats.documents import document, number
from verixrl.theorems.auditor import interval_text
from verixrl.theorems.audits import Audit
from verixrl.views.numbers import counted
from verixrl.views.tables import paragraphs, table


def audit_headline(audit: Audit) -> str:
    if not audit.passed:
        return f"{audit.path}: REJECTED: {audit.rejection}."
    return f"{audit.path}: {counted(len(audit.statements), 'claim')} proved in exact arithmetic."


def audit_view(audit: Audit) -> RenderableType:
    if not audit.passed:
        return Text("\n".join(filter(None, [audit_headline(audit), audit.agent_reading])))
    rows = (
        (each.name, interval_text(each.value.lower, each.value.upper), each.meaning)
        for each in audit.statements
    )
    scope = (
        f"The certificate's model is exactly {audit.compared_with}."
        if audit.compared_with
        else "They are about the certificate's model; pass --model to confirm that it is yours."
    )
    if audit.agent_confirmed is not None:
        scope += (
            " Its agent is yours." if audit.agent_confirmed else " --policy confirms its agent."
        )
    if audit.agent_reading:
        scope += f" {audit.agent_reading}"
    if audit.estimated_from:
        scope += f" That model is only an estimate of {audit.estimated_from!r}."
    return paragraphs(
        [
            Text(audit_headline(audit)),
            table(["claim", "lies in", "meaning"], rows),
            Text(f"All are values at the start, and nothing else is established. {scope}"),
        ]
    )


def audit_json(audit: Audit) -> str:
    statements = [
        {"name": each.name, "meaning": each.meaning, "value": number(each.value)}
        for each in audit.statements
    ]
    content = {
        "passed": audit.passed,
        "rejection": audit.rejection,
        "compared_with": audit.compared_with,
        "estimated_from": audit.estimated_from,
        "agent_confirmed": audit.agent_confirmed,
        "agent_reading": audit.agent_reading,
        "statements": statements,
    }
    return document("audit", content)
