"""Teaches IPython to show models and policies, which know nothing of views."""

import sys
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from verixrl.core.mdp import Mdp
    from verixrl.core.policy import Policy

_HEIGHT = 600


def register() -> None:
    shell = sys.modules["IPython"].get_ipython()
    if shell is not None:
        formatter = shell.display_formatter.formatters["text/html"]
        formatter.for_type_by_name("verixrl.core.mdp", "Mdp", model_html)
        formatter.for_type_by_name("verixrl.core.policy", "Policy", policy_html)


def model_html(mdp: "Mdp", policy: "Policy | None" = None) -> str:
    from verixrl.views.report.models import model_page

    return model_page(mdp, policy).framed(height=_HEIGHT)


def policy_html(policy: "Policy") -> str:
    return model_html(policy.model, policy)
