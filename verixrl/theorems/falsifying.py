"""`falsify`."""

import inspect
import re
from collections.abc import Iterable
from dataclasses import replace

from verixrl.core.errors import InputError
from verixrl.theorems.claims import CLAIMS, HYPOTHESES, Cases, Check, Claim
from verixrl.theorems.falsifier import attack
from verixrl.theorems.falsify_result import FalsifyResult

CASES_FOR_ASSERTED = 150
CASES_FOR_DOUBTFUL = 3_000
MAX_CASES = 10_000_000


def falsify(
    claim: str | Check | None = None,
    *,
    without: str | Iterable[str] = (),
    cases: int | None = None,
    seed: int = 0,
    generator: Cases | None = None,
) -> FalsifyResult:
    """Search small models for a counterexample to a claim.

    Args:
        claim: A name, or a function from a `Case` to a `Comparison`; by default, all true ones.
        without: Hypotheses to drop.
        cases: The most cases for each claim.
        seed: Another seed tries other cases.
        generator: A Hypothesis strategy to draw the cases from.

    Returns:
        One trial for each claim, with its smallest counterexample if there is one.

    Raises:
        InputError: If there is no such claim or hypothesis.

    Examples:
        >>> verixrl.falsify("theorem-14", cases=10).refuted
        ()
    """
    listed = [without] if isinstance(without, str) else without
    dropped = [
        _known(name, HYPOTHESES, "hypothesis") for each in listed for name in each.split(",")
    ]
    claims = _claims(claim, dropped)
    if generator is not None:
        if dropped:
            raise InputError("a generator decides which hypotheses hold. Leave out `without`.")
        claims = [replace(each, cases=lambda _: generator) for each in claims]
    if cases is None:
        doubtful = dropped or not claims[0].asserted
        cases = CASES_FOR_DOUBTFUL if doubtful else CASES_FOR_ASSERTED
    if not 1 <= cases <= MAX_CASES:
        raise InputError(f"`cases` must be between 1 and {MAX_CASES:,}, not {cases}.")
    return FalsifyResult(trials=attack(claims, dropped, cases, seed), seed=seed)


def _claims(claim: str | Check | None, dropped: list[str]) -> list[Claim]:
    if callable(claim):
        statement = (inspect.getdoc(claim) or "left ≤ right").splitlines()[0]
        name = getattr(claim, "__name__", "<lambda>").replace("<lambda>", "conjecture")
        return [Claim(name, statement, claim, HYPOTHESES, asserted=False)]
    if claim is None:
        asserted = [each for each in CLAIMS.values() if each.asserted]
        return [each for each in asserted if not dropped or set(dropped) & set(each.hypotheses)]
    found = CLAIMS[_known(claim, CLAIMS, "claim")]
    for name in dropped:
        if name not in found.hypotheses:
            needed = " and ".join(found.hypotheses) or "none of them"
            raise InputError(f"{found.name} does not need {name}; it needs {needed}.")
    return [found]


def _known(text: str, names: Iterable[str], kind: str) -> str:
    for name in names:
        if re.sub(r"[\s_-]", "", text.lower()) == name.replace("-", ""):
            return name
    raise InputError(f"there is no {kind} {text[:40]!r}. Choose from {', '.join(names)}.")
