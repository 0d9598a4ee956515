"""State two conjectures about corridors, and let the falsifier attack them."""

from verixrl import falsify
from verixrl.theorems.cases import Case
from verixrl.theorems.claims import Comparison
from verixrl.theorems.generators import routes


def safest(case: Case) -> Comparison:
    """the best success probability ≤ that of the most valuable local policy"""
    return Comparison(case.best_success, case.success)


def value_needs_success(case: Case) -> Comparison:
    """V_L* ≤ success, on a gridworld"""
    return Comparison(case.local_value, case.success)


if __name__ == "__main__":
    print(falsify(safest), end="\n\n")
    print(falsify(value_needs_success, generator=routes(), cases=50))
