"""A formula as a sentence."""

from verixrl.core.terms import FALSE, TRUE, Term, negated
from verixrl.logic.formulas import invariant_of, task_of
from verixrl.logic.predicates import Predicates


def english(formula: Term, predicates: Predicates) -> str:
    words, task, invariant = _Words(predicates), task_of(formula), invariant_of(formula)
    if task is None:
        sentence = f"at every step, {words.invariant(invariant)}"
    elif invariant == TRUE:
        sentence = words.task(task)
    else:
        sentence = f"{words.task(task)}; until then, {words.invariant(invariant)}"
    # A name keeps its letter case.
    named_first = sentence.startswith(tuple(f"{name} " for name in predicates))
    return f"{sentence if named_first else sentence[0].upper() + sentence[1:]}."


class _Words:
    def __init__(self, predicates: Predicates) -> None:
        self.predicates = predicates

    def task(self, task: Term) -> str:
        if not task.is_temporal:
            return f"at the start, {self.condition(task)}"
        return self.step(task)

    def step(self, part: Term) -> str:
        if not part.is_temporal:
            places = self.places(part, "|")
            return f"the agent reaches {' or '.join(places)}" if places else self.condition(part)
        match part.symbol:
            case "F":
                return f"eventually {self.step(part.operands[0])}"
            case "X":
                return f"on the next step {self.step(part.operands[0])}"
            case "U":
                meanwhile, goal = part.operands
                kept = (self.step if meanwhile.is_temporal else self.invariant)(meanwhile)
                return f"{self.enclosed(meanwhile, kept)} until {self.enclosed(goal)}"
        first, *rest = part.operands
        if part.symbol == "&" and not first.is_temporal and [x.symbol for x in rest] == ["F"]:
            return f"{self.step(first)}, and after that {self.step(rest[0].operands[0])}"
        joint = ", and " if part.symbol == "&" else ", or "
        return joint.join(map(self.enclosed, part.operands))

    def enclosed(self, part: Term, text: str = "") -> str:
        """In parentheses, if what follows could be read as belonging to it."""
        text = text or self.step(part)
        return f"({text})" if ", " in text and part.is_temporal else text

    def invariant(self, condition: Term) -> str:
        if places := self.places(negated(condition), "|"):
            return f"the agent avoids {_listed(places)}"
        if condition.symbol == "&":
            parts = list(map(self.invariant, condition.operands))
            plain = not any(word in part for part in parts for word in (" and ", " or ", " when "))
            return (" and " if plain else ", and ").join(parts)
        if condition.symbol == "|":
            causes = [each.operands[0] for each in condition.operands if each.symbol == "!"]
            rest = tuple(each for each in condition.operands if each.symbol != "!")
            if len(causes) == 1 and rest:
                allowed = rest[0] if len(rest) == 1 else Term("|", rest)
                return f"{self.condition(causes[0])} only when {self.condition(allowed)}"
        return self.condition(condition)

    def condition(self, condition: Term) -> str:
        if condition in (TRUE, FALSE):
            return "anything goes" if condition == TRUE else "the impossible happens"
        if condition.symbol in ("predicate", "!"):
            name = condition.names[0]
            wording = self.predicates[name].wording or (f"{name} holds", f"{name} does not hold")
            return wording[condition.symbol == "!"]
        parts = [
            f"({self.condition(each)})" if len(each.operands) > 1 else self.condition(each)
            for each in condition.operands
        ]
        return (" and " if condition.symbol == "&" else " or ").join(parts)

    def places(self, condition: Term, operator: str) -> list[str]:
        """The names, if the condition only joins predicates that have no wording of their own."""
        parts = condition.operands if condition.symbol == operator else (condition,)
        plain = all(x.symbol == "predicate" and not self.predicates[x.name].wording for x in parts)
        return [part.name for part in parts] if plain else []


def _listed(names: list[str]) -> str:
    return " and ".join(filter(None, (", ".join(names[:-1]), names[-1])))
