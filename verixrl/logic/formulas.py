"""What a formula means for episodes that end.

A formula is a co-safe task together with invariants G(g). It succeeds at the first step that
completes the task, if the invariants have held up to and including that step: F(f) & G(g) means
g U (f & g). With no task, the invariants must hold for ever.
"""

from verixrl.core.terms import TRUE, Term, joined


def eventually(formula: Term) -> Term:
    return Term("F", (formula,))


def always(condition: Term) -> Term:
    return Term("G", (condition,))


def until(meanwhile: Term, goal: Term) -> Term:
    return Term("U", (meanwhile, goal))


def keeping(task: Term, invariant: Term) -> Term:
    return task if invariant == TRUE else joined("&", (task, always(invariant)))


def task_of(formula: Term) -> Term | None:
    steps = [part for part in formula.conjuncts if part.symbol != "G"]
    return joined("&", steps) if steps else None


def invariant_of(formula: Term) -> Term:
    return joined("&", (part.operands[0] for part in formula.conjuncts if part.symbol == "G"))


def meaning_of(formula: Term) -> Term:
    """The ordinary LTL formula that holds on exactly the runs that fulfil this one."""
    task, invariant = task_of(formula), invariant_of(formula)
    return always(invariant) if task is None else _guarded(task, invariant)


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
