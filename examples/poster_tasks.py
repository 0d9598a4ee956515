"""The poster's three tasks, and how to tell whether an explanation is the true one."""

import re

TRUTHS = {
    "capture-the-flag": "F(ba_rf & !ra_bf) & G(!ba_ra | ba_bt)",
    "parking": "F(goal) & G(!other & !wall)",
    "navigation": "F(goal) & G(!hazard & !vase)",
}
TEMPERATURE = "0.01"


def parts(formula: str) -> list[set[str]]:
    """The same for two formulas of the poster's flat space that differ only in order."""
    return [set(re.findall(r"!?\w+|[&|]", side)) for side in formula.split(" & G")]


def standing(result, truth: str) -> tuple[int | None, set[str]]:
    """The true formula's place among the groups of tied formulas, and its group."""
    for place, explanation in enumerate(result.ranked, 1):
        group = {explanation.formula, *explanation.tied}
        if parts(truth) in map(parts, group):
            return place, group
    return None, set()
