"""`save_certificate` and `audit`."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

from verixrl.core.errors import InputError
from verixrl.core.mdp import Mdp
from verixrl.core.policy import Policy
from verixrl.core.progress import stage
from verixrl.corridors.reference import ending_at_goals
from verixrl.corridors.result import CorridorResult
from verixrl.corridors.wishes import Wishes
from verixrl.formats.files import MAX_FILE_BYTES, write_files
from verixrl.theorems.audit_result import AuditResult
from verixrl.theorems.audits import audit_file
from verixrl.theorems.certificates import corridor_certificate
from verixrl.theorems.lean import lean_checker
from verixrl.views.results import Result
from verixrl.worlds.flags import ModelFlags
from verixrl.worlds.loading import ModelSource, open_model

if TYPE_CHECKING:
    from verixrl.agents.loading import PolicySource


def save_certificate(
    result: object, path: str | os.PathLike[str], inputs: Iterable[Path | None] = ()
) -> None:
    """Save the model, a result's values and their witnesses, for `audit` to check.

    Args:
        result: From `find_options`, `verify_corridor`, `explain`, `check` or `repair`.
        path: The file to write.
        inputs: Further files that must not be replaced.

    Returns:
        Nothing.

    Raises:
        InputError: If the file cannot be written or would be too large, or if no certificate covers
            the property.
        TypeError: For another kind of result.

    Examples:
        >>> verixrl.save_certificate(verixrl.find_options("two-ways"), "routes.json")
    """
    text, source = certificate_text(result, Path(path))
    read = result.call.inputs if isinstance(result, Result) else ()
    write_files({Path(path): text}, [source, *read, *inputs])


def certificate_text(result: object, path: Path) -> tuple[str, Path | None]:
    """What `save_certificate` writes, and the file of the model that it is about."""
    with stage("Writing the certificate"):
        mdp, text = _certificate(result)
    if len(text) > MAX_FILE_BYTES:
        raise InputError.at(
            path,
            None,
            f"this certificate would take {len(text) >> 20} MiB, and the limit is "
            f"{MAX_FILE_BYTES >> 20} MiB. Use a smaller model, fewer options, or no `exact`.",
        )
    return text, mdp.source


def audit(
    certificate: str | os.PathLike[str],
    model: ModelSource | None = None,
    *,
    policy: "PolicySource | None" = None,
    lean: bool = False,
    action_order: str | Sequence[str] | None = None,
    avoid: str | None = None,
    via: str | None = None,
    **flags: Unpack[ModelFlags],
) -> AuditResult:
    """Check a certificate in exact arithmetic, with no solver.

    Each claim says that a quantity lies between two rationals, at the start or as the mean over
    several. Each statement names its corridor: by its route, by its two conditions, or by its
    states. A formula's statement says when its invariants end.

    | Claim | Quantity |
    |---|---|
    | `optimal value`, `agent's value` | The best value, and that of the given agent |
    | `baseline` | With negative rewards: the best value of never reaching a goal |
    | `A: reaches goal`, `A: value`, `A: kept`, `A: success`, `A: tau` | Those of option A |
    | `A: local value` | The value of its policy in its local problem |
    | `A: optimal local value` | The best value there. Not claimed for a learned policy |
    | `A: success bound`, `A: tighter bound` | Its success, between the theorem's bound and 1 |
    | `formula 1: satisfaction` | The agent's chance of fulfilling the first formula |
    | `formula 1: best possible` | The best chance of any policy |
    | `value` | The property's number: for the repaired agent or, with no repair, the best policy |
    | `value from state 3` | For a bound that must hold in several starts, the number in each |

    The auditor rebuilds each corridor, its local problem, τ, both bounds and each formula's
    product. Products come from formula progression, which shares nothing with Spot. Only a route
    may end in a state from which no goal can be reached, and the statement then names that state.
    An option with a `reaches goal` witness has no such terminal state.

    Args:
        certificate: A file from `save_certificate`.
        model: Confirm that it is about this model.
        policy: Confirm that it is about this agent.
        lean: Also run the checker that is proved correct in Lean.
        action_order: The actions of the agent's columns or numbers, if not in the model's order.
        avoid: What the routes were asked to avoid.
        via: What they were asked to pass.
        **flags: The model flags, as for `load`.

    Returns:
        The statements that it proves, or why it is rejected.

    Raises:
        InputError: If the file is not a certificate, or the Lean checker has not been built.

    Examples:
        >>> verixrl.save_certificate(verixrl.find_options("two-ways"), "routes.json")
        >>> verixrl.audit("routes.json", "two-ways").passed
        True
    """
    given = {"policy": policy, "action_order": action_order, "avoid": avoid, "via": via}
    for name, value in {**given, **flags}.items():
        if model is None and value is not None:
            raise InputError(f"`{name}` applies only to a model. Pass `model` too.")
    program = lean_checker() if lean else None
    mdp = None if model is None else open_model(model, flags)
    wishes = mdp and Wishes.of(ending_at_goals(mdp), avoid, via)

    def agent_in(model: Mdp) -> Policy | None:
        from verixrl.agents.loading import optional_policy

        agent = optional_policy(wishes.original if wishes else model, policy, action_order)
        return wishes.lifted(agent) if wishes and agent else agent

    if wishes:
        mdp = replace(
            wishes.model, name=f"{wishes.model.name}, where a run is lost unless it {wishes}"
        )
    with stage("Checking the witnesses"):
        return audit_file(Path(certificate), mdp, agent_in, program)


def _certificate(result: object) -> tuple[Mdp, str]:
    if isinstance(result, CorridorResult):
        text = corridor_certificate(result.reference, result.options, result.cell_size)
        return result.model, text
    from verixrl.checks.result import CheckResult
    from verixrl.checks.statistical_result import StatisticalResult
    from verixrl.repairs.result import RepairResult
    from verixrl.theorems.property_certificates import check_certificate, repair_certificate

    if isinstance(result, CheckResult):
        return result.model, check_certificate(result)
    if isinstance(result, RepairResult):
        return result.model, repair_certificate(result)
    if isinstance(result, StatisticalResult):
        raise InputError("an answer from runs has no certificate. Leave out `certificate`.")
    from verixrl.explanations.result import ExplainResult
    from verixrl.theorems.formula_certificates import formula_certificate

    if not isinstance(result, ExplainResult):
        raise TypeError(
            "expected a result of find_options, verify_corridor, explain, check or repair, "
            f"not {type(result).__name__}"
        )
    if not result.ranked:
        raise InputError("no formula was ranked, so there is nothing to certify.")
    if result.episodes:
        raise InputError(
            "a certificate is about an agent, and `episodes` gives none. Pass `policy`."
        )
    formulas = [(each.tree, each.satisfaction, each.best_possible) for each in result.ranked]
    return result.model, formula_certificate(result.policy, result.predicates, formulas)
