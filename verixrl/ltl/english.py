"""A formula as a sentence."""

from verixrl.ltl.formulas import FALSE, TRUE, Formula, negated
from verixrl.ltl.predicates import Predicates


def english(formula: Formula, predicates: Predicates) -> str:
    words, task, invariant = _Words(predicates), formula.task, formula.invariant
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

    def task(self, task: Formula) -> str:
        if task.is_condition:
            return f"at the start, {self.condition(task)}"
        return self.step(task)

    def step(self, part: Formula) -> str:
        if part.is_condition:
            places = self.places(part, "|")
            return f"the agent reaches {' or '.join(places)}" if places else self.condition(part)
        match part.operator:
            case "F":
                return f"eventually {self.step(part.operands[0])}"
            case "X":
                return f"on the next step {self.step(part.operands[0])}"
            case "U":
                meanwhile, goal = part.operands
                kept = self.invariant(meanwhile) if meanwhile.is_condition else self.step(meanwhile)
                return f"{self.enclosed(meanwhile, kept)} until {self.enclosed(goal)}"
        first, *rest = part.operands
        if part.operator == "&" and first.is_condition and [x.operator for x in rest] == ["F"]:
            return f"{self.step(first)}, and after that {self.step(rest[0].operands[0])}"
        joint = ", and " if part.operator == "&" else ", or "
        return joint.join(map(self.enclosed, part.operands))

    def enclosed(self, part: Formula, text: str = "") -> str:
        """In parentheses, if what follows could be read as belonging to it."""
        text = text or self.step(part)
        return f"({text})" if ", " in text and not part.is_condition else text

    def invariant(self, condition: Formula) -> str:
        if places := self.places(negated(condition), "|"):
            return f"the agent avoids {_listed(places)}"
        if condition.operator == "&":
            parts = list(map(self.invariant, condition.operands))
            plain = not any(word in part for part in parts for word in (" and ", " or ", " when "))
            return (" and " if plain else ", and ").join(parts)
        if condition.operator == "|":
            causes = [each.operands[0] for each in condition.operands if each.operator == "!"]
            rest = tuple(each for each in condition.operands if each.operator != "!")
            if len(causes) == 1 and rest:
                allowed = rest[0] if len(rest) == 1 else Formula("|", rest)
                return f"{self.condition(causes[0])} only when {self.condition(allowed)}"
        return self.condition(condition)

    def condition(self, condition: Formula) -> str:
        if condition in (TRUE, FALSE):
            return "anything goes" if condition == TRUE else "the impossible happens"
        if condition.operator in ("", "!"):
            name = condition.names[0]
            wording = self.predicates[name].wording or (f"{name} holds", f"{name} does not hold")
            return wording[condition.operator == "!"]
        parts = [
            f"({self.condition(each)})" if len(each.operands) > 1 else self.condition(each)
            for each in condition.operands
        ]
        return (" and " if condition.operator == "&" else " or ").join(parts)

    def places(self, condition: Formula, operator: str) -> list[str]:
        """The names, if the condition only joins predicates that have no wording of their own."""
        parts = condition.operands if condition.operator == operator else (condition,)
        plain = all(not x.operator and not self.predicates[x.name].wording for x in parts)
        return [part.name for part in parts] if plain else []


def _listed(names: list[str]) -> str:
    return " and ".join(filter(None, (", ".join(names[:-1]), names[-1])))
