"""The paper's statements, and our corrections, as comparisons that one case can break."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from fractions import Fraction

import numpy as np
from hypothesis import strategies as st

from verixrl.core.policy import Policy
from verixrl.corridors.cells import Corridor, Lattice
from verixrl.corridors.guarantees import success_bounds
from verixrl.corridors.local import LocalProblem
from verixrl.corridors.reference import Reference
from verixrl.theorems import generators
from verixrl.theorems.cases import Case

NONNEGATIVE, TRUE_VALUES, VALID_TAU = HYPOTHESES = "nonnegative-rewards", "true-values", "valid-tau"

Cases = st.SearchStrategy[Case]


@dataclass(frozen=True)
class Comparison:
    """The claim that `left` is at most `right`, or with `equal` that they are the same."""

    left: Fraction
    right: Fraction
    equal: bool = False
    notes: Mapping[str, object] = field(default_factory=dict)
    """What a reader needs to follow a counterexample."""

    def __post_init__(self) -> None:
        for side in (self.left, self.right):
            if not isinstance(side, Fraction | int):
                raise TypeError(f"a comparison needs exact fractions, not {side!r}")

    @property
    def holds(self) -> bool:
        return self.left == self.right if self.equal else self.left <= self.right

    @property
    def vacuous(self) -> bool:
        """Whether the signs alone make it true."""
        return self.holds and self.left <= 0 <= self.right


Check = Callable[[Case], Comparison | None]
"""Gives None for a case that the claim says nothing about."""


def usual_cases(without: Collection[str] = ()) -> Cases:
    """With a hypothesis dropped there are no maps, so that a counterexample has few states."""
    models = generators.mdps()
    if NONNEGATIVE in without:
        signed = generators.SIGNED_REWARDS
        models = generators.mdps(rewards=signed) | generators.mdps(rewards=(Fraction(-1), *signed))
    cases = generators.corridors(models)
    faults = {
        "overestimate": st.sampled_from([Fraction(1), Fraction(1, 10)])
        if TRUE_VALUES in without
        else st.just(Fraction(0)),
        "extra_steps": st.integers(1, 3) if VALID_TAU in without else st.just(0),
    }
    return st.builds(replace, cases, **faults) if without else cases | generators.routes()


@dataclass(frozen=True)
class Claim:
    name: str
    statement: str
    check: Check
    hypotheses: tuple[str, ...] = ()
    """Those that it needs."""
    cases: Callable[[Collection[str]], Cases] = usual_cases
    """Given the hypotheses to drop."""
    asserted: bool = True
    """False for a statement of the paper that is wrong."""


def _policies(case: Case) -> tuple[Policy, Policy]:
    assert case.inside is not None and case.afterwards is not None
    return case.inside, case.afterwards


def _flag_changes_nothing(case: Case) -> Comparison:
    policy = _policies(case)[0]
    plain, flagged = case.values(policy.chain()), case.values(case.augmented(policy, policy))
    return Comparison(plain[case.start], flagged[case.start], equal=True)


def _true_and_absorbing(case: Case, paid: Collection[int]) -> tuple[Fraction, Fraction]:
    values, n = case.values(case.augmented(*_policies(case))), case.mdp.n_states
    worth = {state: values[n + state] + case.overestimate for state in paid}
    return values[case.start], case.values(case.augmented(*_policies(case), worth))[case.start]


def _absorbing_changes_nothing(case: Case) -> Comparison:
    return Comparison(*_true_and_absorbing(case, range(case.mdp.n_states)), equal=True)


def _paying_nothing_lowers(case: Case) -> Comparison:
    true, lowered = _true_and_absorbing(case, case.terminal)
    return Comparison(lowered, true)


def _theorem_14(case: Case) -> Comparison:
    return Comparison(case.local_value, case.value, notes={"V*": case.optimal_value})


def _success_bound(case: Case, spent: Fraction) -> Comparison | None:
    c, top = case.lingering_value, case.best_payoff
    if case.tau is None or not case.gamma or top <= spent:
        return None
    bound = (case.local_value - c) / (case.gamma**case.tau * (top - spent))
    notes = {"V_L*": case.local_value, "c": c, "M": top, "τ": case.tau}
    return Comparison(bound, case.success, notes=notes)


def _shown_bounds(case: Case) -> Comparison:
    mdp = replace(case.mdp, labels={"goal": case.mdp.mask(np.array(case.terminal[::2]))})
    corridor = Corridor(np.array(case.interior), np.array(case.terminal))
    local = LocalProblem(Reference.of(mdp), corridor, exact=True)
    bound = max(each.upper for each in success_bounds(local))
    return Comparison(bound, case.success_of(local.solution.choices))


def _edge_pruning(case: Case) -> Comparison:
    return Comparison(case.local_value, case.best_payoff, notes={"V*": case.optimal_value})


def _corrected_edge_pruning(case: Case) -> Comparison:
    return Comparison(case.local_value, case.best_payoff + case.lingering_value)


def _prefix_pruning(case: Case, *, unless_folded: bool = False) -> Comparison | None:
    lattice, values = Lattice(case.mdp, case.cell_size), {}
    spine = lattice.parse(case.route, case.start).spine
    for length in range(1, len(case.route)):
        corridor = lattice.corridor(case.route[:length], spine[:length])
        if case.start in corridor.terminal:
            continue
        prefix = case.with_corridor(corridor.interior.tolist(), corridor.terminal.tolist())
        leaks = prefix.successors(prefix.interior).difference(prefix.interior, prefix.terminal)
        folded = leaks & {*case.interior, *case.terminal} or {*prefix.interior} & {*case.terminal}
        if not (folded and unless_folded):
            values[corridor.route] = prefix.local_value
    if not values:
        return None
    weakest = min(values, key=values.__getitem__)
    notes = {"prefix": weakest, "V*": case.optimal_value}
    return Comparison(case.local_value, values[weakest], notes=notes)


def _with_policies(without: Collection[str]) -> Cases:
    return generators.with_policies(usual_cases(without))


def _longer_routes(_without: Collection[str]) -> Cases:
    return generators.routes(max_side=5, min_letters=2)


CLAIMS = {
    claim.name: claim
    for claim in (
        Claim(
            "lemma-16",
            "a policy's value = its value with the flag added",
            _flag_changes_nothing,
            cases=_with_policies,
        ),
        Claim(
            "lemma-17",
            "the value with the flag = the value when flagged states absorb at their own",
            _absorbing_changes_nothing,
            (TRUE_VALUES,),
            _with_policies,
        ),
        Claim(
            "lemma-18",
            "the value when leaving the corridor pays 0 ≤ the true value",
            _paying_nothing_lowers,
            (NONNEGATIVE, TRUE_VALUES),
            _with_policies,
        ),
        Claim(
            "theorem-14",
            "V_L* ≤ the alternative policy's value",
            _theorem_14,
            (NONNEGATIVE, TRUE_VALUES),
        ),
        Claim(
            "theorem-15",
            "(V_L* − c) / (γ^τ M) ≤ success",
            lambda case: _success_bound(case, Fraction(0)),
            (NONNEGATIVE, VALID_TAU),
        ),
        Claim(
            "tighter-bound",
            "(V_L* − c) / (γ^τ (M − c)) ≤ success",
            lambda case: _success_bound(case, case.lingering_value),
            (NONNEGATIVE, VALID_TAU),
        ),
        Claim(
            "shown-bounds",
            "the bounds that verify shows ≤ success, with rewards of any sign or paid on arrival",
            _shown_bounds,
            cases=lambda _: usual_cases([NONNEGATIVE]),
        ),
        Claim(
            "edge-pruning-corrected",
            "V_L* ≤ M + c",
            _corrected_edge_pruning,
            (NONNEGATIVE,),
        ),
        Claim(
            "prefix-pruning-corrected",
            "a route's V_L* ≤ that of each prefix that it does not fold back beside",
            lambda case: _prefix_pruning(case, unless_folded=True),
            cases=_longer_routes,
        ),
        Claim("edge-pruning", "V_L* ≤ M (Algorithm 1, line 8)", _edge_pruning, asserted=False),
        Claim(
            "prefix-pruning",
            "a route's V_L* ≤ that of each prefix (Algorithm 1, line 19)",
            _prefix_pruning,
            cases=_longer_routes,
            asserted=False,
        ),
    )
}
