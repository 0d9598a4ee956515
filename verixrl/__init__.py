"""Explain reinforcement-learning agents, and prove the explanation.

Names are imported on first use, so that importing verixrl, and `verixrl --help`, stay quick.
"""

import sys
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from verixrl.api.auditing import AuditResult as AuditResult
    from verixrl.api.auditing import audit as audit
    from verixrl.api.auditing import save_certificate as save_certificate
    from verixrl.api.checking import CheckResult as CheckResult
    from verixrl.api.checking import check as check
    from verixrl.api.closed_forms import ClosedFormsResult as ClosedFormsResult
    from verixrl.api.closed_forms import closed_forms as closed_forms
    from verixrl.api.explaining import ExplainResult as ExplainResult
    from verixrl.api.explaining import explain as explain
    from verixrl.api.exporting import ExportResult as ExportResult
    from verixrl.api.exporting import export as export
    from verixrl.api.falsifying import FalsifyResult as FalsifyResult
    from verixrl.api.falsifying import falsify as falsify
    from verixrl.api.models import load as load
    from verixrl.api.options import OptionsResult as OptionsResult
    from verixrl.api.options import VerifyResult as VerifyResult
    from verixrl.api.options import find_options as find_options
    from verixrl.api.options import verify_corridor as verify_corridor
    from verixrl.api.sampling import SampleResult as SampleResult
    from verixrl.api.sampling import sample as sample
    from verixrl.api.training import TrainResult as TrainResult
    from verixrl.api.training import load_policy as load_policy
    from verixrl.api.training import train as train
    from verixrl.core.enclosure import Enclosure as Enclosure
    from verixrl.core.enclosure import Verdict as Verdict
    from verixrl.core.errors import BugError as BugError
    from verixrl.core.errors import DisagreementError as DisagreementError
    from verixrl.core.errors import InputError as InputError
    from verixrl.core.errors import StormError as StormError
    from verixrl.core.errors import VerixrlError as VerixrlError
    from verixrl.core.mdp import Mdp as Mdp
    from verixrl.core.parallel import dask_cluster as dask_cluster
    from verixrl.core.policy import Policy as Policy
    from verixrl.corridors.findings import Situation as Situation
    from verixrl.corridors.options import Option as Option
    from verixrl.ltl.explanations import Explanation as Explanation
    from verixrl.views.progress import show_progress as show_progress

_EXPORTS = {
    "api.auditing": ("AuditResult", "audit", "save_certificate"),
    "api.checking": ("CheckResult", "check"),
    "api.closed_forms": ("ClosedFormsResult", "closed_forms"),
    "api.explaining": ("ExplainResult", "explain"),
    "api.exporting": ("ExportResult", "export"),
    "api.falsifying": ("FalsifyResult", "falsify"),
    "api.models": ("load",),
    "api.options": ("OptionsResult", "VerifyResult", "find_options", "verify_corridor"),
    "api.sampling": ("SampleResult", "sample"),
    "api.training": ("TrainResult", "load_policy", "train"),
    "core.enclosure": ("Enclosure", "Verdict"),
    "core.errors": ("BugError", "DisagreementError", "InputError", "StormError", "VerixrlError"),
    "core.mdp": ("Mdp",),
    "core.parallel": ("dask_cluster",),
    "core.policy": ("Policy",),
    "corridors.findings": ("Situation",),
    "corridors.options": ("Option",),
    "ltl.explanations": ("Explanation",),
    "views.progress": ("show_progress",),
}
_HOMES = {name: module for module, names in _EXPORTS.items() for name in names}

if not TYPE_CHECKING:
    __all__ = sorted(_HOMES)

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module 'verixrl' has no attribute {name!r}")
        return getattr(import_module(f"verixrl.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return __all__


if "IPython" in sys.modules:
    import_module("verixrl.views.notebook").register()
