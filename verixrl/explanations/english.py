"""A formula as a sentence. Parentheses keep each sentence to one reading."""

from collections.abc import Sequence

from verixrl.core.terms import FALSE, TRUE, Term, joined, negated
from verixrl.logic.formulas import goals_of, invariant_of, patrol_of, task_of
from verixrl.logic.predicates import Predicates

AGENT = "the agent "


def english(formula: Term, predicates: Predicates, milestones: Sequence[Term] = ()) -> str:
    """`milestones` are the steps that the model forces before the task's goals."""
    words, task, invariant = Words(predicates), task_of(formula), invariant_of(formula)
    if task is None:
        clauses = [f"again and again {words.arrival(goal)}" for goal in patrol_of(formula)]
        kept = [f"at every step, {words.invariant(invariant)}"] * (invariant != TRUE or not clauses)
        sentence = "; ".join(clauses + kept)
    else:
        sentence = words.task(task, "at the start ")
        if milestones:
            sentence = words.steps([*milestones, *goals_of(task)])
        if invariant != TRUE:
            sentence += f"; until that is done, {words.invariant(invariant)}"
    return f"{sentence[0].upper()}{sentence[1:]}."


class Words:
    def __init__(self, predicates: Predicates) -> None:
        self.predicates = predicates

    def steps(self, goals: Sequence[Term]) -> str:
        clauses = [self.arrival(goal) for goal in goals]
        if all(clause.startswith(AGENT) for clause in clauses):
            clauses[1:] = [clause.removeprefix(AGENT) for clause in clauses[1:]]
        return f"in this order, {', '.join(clauses[:-1])}, and {clauses[-1]}"

    def arrival(self, condition: Term) -> str:
        wording = self.predicates[condition.name].wording if condition.name else None
        if wording and len(wording) > 2:
            return wording[2]
        places = self.places(condition)
        return f"{AGENT}reaches {' or '.join(places)}" if places else self.condition(condition)

    def task(self, part: Term, now: str = "") -> str:
        """`now` dates a condition that no temporal operator does."""
        if not part.is_temporal:
            return now + self.condition(part)
        match part.symbol:
            case "F":
                return f"eventually {self.goal(part.operands[0])}"
            case "X":
                when = "one step after the start" if now else "on the next step"
                return f"{when} {self.enclosed(part.operands[0])}"
            case "U":
                meanwhile, goal = part.operands
                kept = (self.enclosed if meanwhile.is_temporal else self.invariant)(meanwhile)
                reached = self.enclosed(goal) if goal.is_temporal else self.arrival(goal)
                return f"eventually {reached}, and at every step before that, {kept}"
        joint = ", and " if part.symbol == "&" else ", or "
        return joint.join(self.enclosed(each, now) for each in part.operands)

    def goal(self, part: Term) -> str:
        if not part.is_temporal:
            return self.arrival(part)
        later = [each for each in part.conjuncts if each.is_temporal]
        if part.symbol != "&" or [each.symbol for each in later] != ["F"]:
            return self.enclosed(part)
        first = joined("&", (each for each in part.operands if not each.is_temporal))
        return f"{self.arrival(first)}, and then or later {self.goal(later[0].operands[0])}"

    def enclosed(self, part: Term, now: str = "") -> str:
        text = self.task(part, now)
        return f"({text})" if ", " in text and part.is_temporal else text

    def invariant(self, condition: Term) -> str:
        if places := self.places(negated(condition)):
            return f"{AGENT}avoids {' and '.join(places)}"
        if condition.symbol == "|":
            causes = [each.operands[0] for each in condition.operands if each.symbol == "!"]
            rest = [each for each in condition.operands if each.symbol != "!"]
            if len(causes) == 1 and rest:
                return f"{self.condition(causes[0])} only when {self.operand(joined('|', rest))}"
        return self.condition(condition)

    def condition(self, condition: Term) -> str:
        if condition in (TRUE, FALSE):
            return "anything goes" if condition == TRUE else "the impossible happens"
        if condition.symbol in ("predicate", "!"):
            name = condition.names[0]
            wording = self.predicates[name].wording or (f"{name} holds", f"{name} does not hold")
            return wording[condition.symbol == "!"]
        joint = " and " if condition.symbol == "&" else " or "
        return joint.join(map(self.operand, condition.operands))

    def operand(self, condition: Term) -> str:
        text = self.condition(condition)
        return f"({text})" if len(condition.operands) > 1 else text

    def places(self, condition: Term) -> list[str]:
        """The names, if it is a choice among predicates that have no wording of their own."""
        parts = condition.operands if condition.symbol == "|" else (condition,)
        plain = all(x.symbol == "predicate" and not self.predicates[x.name].wording for x in parts)
        return [part.name for part in parts] if plain else []
