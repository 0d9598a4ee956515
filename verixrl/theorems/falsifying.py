"""`falsify`."""

import inspect
import re
from collections.abc import Iterable
from dataclasses import replace

from verixrl.core.errors import InputError
from verixrl.theorems.claims import CLAIMS, HYPOTHESES, Cases, Check, Claim
from verixrl.theorems.falsifier import trials_of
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

    Hypothesis generates rational MDPs, gridworlds, corridors and policies, and shrinks a failure to
    a few states. Arithmetic is exact, and Storm's exact engine confirms each vector of values.
    Below, c = max r_in / (1 − γ), and M is the largest payoff on the terminal set.

    | Claim | Statement |
    |---|---|
    | `lemma-16` | Adding a flag for having left the corridor changes no policy's value |
    | `lemma-17` | Nor does absorbing the flagged states at their own value |
    | `lemma-18` | Paying 0 outside the corridor cannot raise it |
    | `theorem-14` | The local value V_L is at most the alternative policy's value |
    | `theorem-15` | (V_L − c) / (γ^τ M) ≤ success |
    | `tighter-bound` | (V_L − c) / (γ^τ (M − c)) ≤ success |
    | `shown-bounds` | The bounds that `verify` prints hold for any sign and timing of rewards |
    | `edge-pruning-corrected` | V_L ≤ M + c |
    | `prefix-pruning-corrected` | A route keeps at most what a prefix does, unless it folds back |
    | `edge-pruning` | V_L ≤ M (Algorithm 1, line 8). False if the interior pays |
    | `prefix-pruning` | No route keeps more than a prefix (line 19). False if it folds back |

    The two false claims run only when named. A route *folds back* if one step can lead from the
    prefix's interior to a later part of the corridor without meeting the prefix's terminal set, or
    if it ends inside that interior. The lemmas are tried on stochastic policies too.

    | Hypothesis | Needed by |
    |---|---|
    | `nonnegative-rewards` | All but `lemma-16`, `lemma-17` and `shown-bounds` |
    | `true-values`: no terminal payoff is an overestimate | `lemma-17`, `lemma-18`, `theorem-14` |
    | `valid-tau`: τ is at most the shortest path | `theorem-15`, `tighter-bound` |

    With no claim named, `without` tries each claim that needs the hypothesis, on up to 5 states.
    The result counts the *non-vacuous* cases, where signs alone do not make a claim true, and those
    with *equal* sides. *Closest* is the largest ratio of left side to right among the rest.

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
    return FalsifyResult(trials=trials_of(claims, dropped, cases, seed), seed=seed)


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
