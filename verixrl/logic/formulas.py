"""What a formula means for episodes that end.

A formula is a co-safe task together with invariants G(g). It succeeds at the first step that
completes the task, if the invariants have held up to and including that step: F(f) & G(g) means
g U (f & g). With no task, the invariants must hold for ever, and a patrol may join them:
conjuncts G(F(p)), each of whose conditions must hold again and again.
"""

from collections.abc import Sequence

from verixrl.core.terms import TRUE, Term, joined

SCOPE = "G ends with the task: it covers each step up to and including the one that completes it."


def eventually(formula: Term) -> Term:
    return Term("F", (formula,))


def always(condition: Term) -> Term:
    return Term("G", (condition,))


def in_order(goals: Sequence[Term]) -> Term:
    """F(a & F(b & ...))."""
    return eventually(joined("&", (goals[0], in_order(goals[1:]))) if goals[1:] else goals[0])


def patrolling(goals: Sequence[Term]) -> Term:
    return joined("&", (always(eventually(goal)) for goal in goals))


def until(meanwhile: Term, goal: Term) -> Term:
    return Term("U", (meanwhile, goal))


def keeping(task: Term, invariant: Term) -> Term:
    return task if invariant == TRUE else joined("&", (task, always(invariant)))


def task_of(formula: Term) -> Term | None:
    steps = [part for part in formula.conjuncts if part.symbol != "G"]
    return joined("&", steps) if steps else None


def invariant_of(formula: Term) -> Term:
    return joined("&", (part for part in _always(formula) if not part.is_temporal))


def scope_note(formula: Term) -> str:
    """What to say beside a task with invariants, which Spot's syntax would keep for ever."""
    return SCOPE if task_of(formula) and invariant_of(formula) != TRUE else ""


def patrol_of(formula: Term) -> list[Term]:
    """The conditions p of its conjuncts G(F(p))."""
    recurring = (part.operands[0] for part in _always(formula) if part.symbol == "F")
    return [goal for goal in recurring if not goal.is_temporal]


def goals_of(task: Term | None) -> list[Term]:
    """The conditions of a task made by `in_order`; none for any other."""
    if task is None or task.symbol != "F":
        return []
    parts = task.operands[0].conjuncts
    now = joined("&", (part for part in parts if not part.is_temporal))
    if not (later := [part for part in parts if part.is_temporal]):
        return [now]
    rest = goals_of(joined("&", later))
    return [now, *rest] if rest else []


def meaning_of(formula: Term) -> Term:
    """The ordinary LTL formula that holds on exactly the runs that fulfil this one."""
    task, invariant = task_of(formula), invariant_of(formula)
    if task is None:
        return keeping(patrolling(patrol_of(formula)), invariant)
    return _guarded(task, invariant)


def _always(formula: Term) -> list[Term]:
    return [part.operands[0] for part in formula.conjuncts if part.symbol == "G"]


def _guarded(task: Term, invariant: Term) -> Term:
    """The task, with the invariant required at every step that it looks at."""
    if invariant == TRUE:
        return task
    if not task.is_temporal:
        return joined("&", (task, invariant))
    operands = tuple(_guarded(operand, invariant) for operand in task.operands)
    match task.symbol:
        case "F":
            return until(invariant, operands[0])
        case "X":
            return joined("&", (invariant, Term("X", operands)))
        case "U":
            return until(*operands)
    return joined(task.symbol, operands)
