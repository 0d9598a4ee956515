"""Tamper with certificates, and require the same verdict from the auditor and the Lean checker.

    python benchmarks/mutations.py [--count 10000] [--seed 0]

Each mutation changes one number, set, policy or formula. Exit status 1 if the two ever differ.
"""

import argparse
import json
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from fractions import Fraction
from random import Random

import numpy as np
from soundness import draw, property_certificates

import verixrl
from verixrl.core.enclosure import Enclosure
from verixrl.core.policy import Policy
from verixrl.core.rationals import Rationals
from verixrl.corridors.cells import Lattice, corridor_where
from verixrl.corridors.local import LocalProblem
from verixrl.corridors.options import option_of
from verixrl.corridors.reference import Reference
from verixrl.logic.parsing import parse_formula
from verixrl.logic.predicates import Predicate
from verixrl.storm.outcomes import Agreement
from verixrl.theorems import auditor
from verixrl.theorems.certificates import corridor_certificate
from verixrl.theorems.formula_certificates import formula_certificate
from verixrl.theorems.lean import lean_checker, lean_verdicts

FOR_EACH_CERTIFICATE = 12
FORMULAS = [
    "F(goal) & G(!odd)",
    "F(goal | odd)",
    "G(!goal)",
    "!odd U goal",
    "G(!odd | goal) & F(odd)",
]
KINDS = {
    "set": {"interior", "terminal", "labels", "predicates", "infinite", "successors"},
    "policy": {"policy"},
    "formula": {"formula", "conditions", "hold", "target", "route", "maximize", "opposite"},
    "number": {"lower", "upper", "gamma", "rewards", "probabilities", "cell_size", "optimal"},
}
SYMBOLS = [["F", "G"], ["&", "|"], ["goal", "odd"], ["<", "<=", "=", "!=", ">"], [*"NSEWG"]]


def certificates(seed: int, index: int) -> Iterator[str]:
    """Of an option, of a formula and of some properties, on one of the campaign's small models."""
    rng, (mdp, corridor, _) = Random(f"mutations/{seed}/{index}"), draw(seed, index)
    if mdp.n_states > 16 or max(p.denominator for p in mdp.probabilities.used()) > 10**20:
        return
    agent = Policy.weighted(mdp, Rationals.of(rng.choices([1, 1, 9], k=mdp.n_choices)))
    name, odd = mdp.variables[-1].name, mdp.valuations[:, -1] == 1
    with suppress(verixrl.InputError):
        if mdp.grid is not None:
            corridor = Lattice(mdp, 2).parse(rng.choice(["E", "EE", "ES", "SE", "EG"]), 0)
        elif rng.random() < 0.5:
            corridor = corridor_where(mdp, f"{name}<3", f"{name}>=3")
    with suppress(verixrl.InputError):
        benchmark = Reference.of(mdp, rng.choice([None, agent]))
        local = LocalProblem(benchmark, corridor, rng.random() < 0.5)
        yield corridor_certificate(benchmark, (option_of("A", local, None, Agreement.EXACT),), 2)
    predicates = {
        "goal": Predicate("goal", "goal", mdp.labelled("goal")),
        "odd": Predicate("odd", f"{name}=1", np.asarray(odd)),
    }
    anything = Enclosure(Fraction(0), Fraction(1))
    formula = parse_formula(rng.choice(FORMULAS))
    with suppress(verixrl.InputError):
        yield formula_certificate(agent, predicates, [(formula, anything, anything)])
    yield from property_certificates(mdp, rng)


def places(node: object, keys: set[str], inside: bool = False) -> Iterator[tuple]:
    """Each container and key at or below one of these keys, but for the objects themselves."""
    items = node.items() if isinstance(node, dict) else enumerate(node)
    for key, value in items:
        below = inside or key in keys
        if below and not isinstance(value, dict):
            yield node, key
        if isinstance(value, dict | list):
            yield from places(value, keys, below)


def changed(value: object, key: object, parent: object, rng: Random) -> object:
    if isinstance(value, bool):
        return not value
    if isinstance(value, int):
        return value + rng.choice([-1, 1, 1, 2])
    if isinstance(value, list):
        value = list(value)
        if not all(type(each) is int for each in value) or len(value) < 2:
            return value[:-1] if rng.random() < 0.3 else value
        at = rng.randrange(len(value) - 1)
        moves = [value[at + 1], value[at]], [value[at]], [*value[at : at + 2], rng.randrange(4)]
        return value[:at] + rng.choice(moves) + value[at + 2 :]
    for symbols in SYMBOLS:
        if value in symbols:
            return rng.choice(symbols)
    if key == "route":
        return rng.choice(["", value[1:], value + rng.choice("NSEWG"), value + "+0:1"])
    if key == "denominator" or parent == "numerators":
        whole = int(value, 16)
        return f"{whole + rng.choice([-1, 1]) * rng.choice([1, abs(whole) >> 20, whole]):x}"
    with suppress(ValueError):
        nudge = rng.choice([-1, 1]) * Fraction(1, rng.choice([1, 10, 10**30]))
        return str(Fraction(value) + nudge * (abs(Fraction(value)) or 1))
    return value


def mutated(text: str, rng: Random) -> tuple[str, dict]:
    original = json.loads(text)
    while True:
        certificate, kind = json.loads(text), rng.choice(list(KINDS))
        part = certificate[rng.choice(["witnesses", "witnesses", "model", "claims"])]
        if not (found := [*places(part, KINDS[kind])]):
            continue
        node, key = rng.choice(found)
        parent = next((name for holder, name in found if holder[name] is node), None)
        node[key] = changed(node[key], key, parent, rng)
        if certificate != original:
            return kind, certificate


def auditors_rejection(certificate: dict) -> str | None:
    try:
        auditor.audit(certificate)
    except (auditor.UnprovenError, auditor.UnreadableError) as error:
        return str(error)
    return None


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--count", type=int, default=10_000)
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    rng, tally, index, compared, differing = Random(given.seed), Counter(), 0, 0, 0
    while compared < given.count:
        texts = [text for at in range(index, index + 5) for text in certificates(given.seed, at)]
        batch = [mutated(text, rng) for text in texts for _ in range(FOR_EACH_CERTIFICATE)]
        files = [json.dumps(certificate).encode() for _, certificate in batch]
        for (kind, certificate), lean in zip(
            batch, lean_verdicts(lean_checker(), files), strict=True
        ):
            if compared == given.count:
                break
            if lean.unchecked:
                tally["left unchecked in Lean, and not counted"] += 1
                continue
            compared += 1
            rejection = auditors_rejection(certificate)
            tally[f"{kind} changed: {'rejected' if rejection else 'still proved'}"] += 1
            if (rejection is None) != (lean.rejection is None):
                differing += 1
                print(f"DIFFER: {rejection} / {lean.rejection}\n{json.dumps(certificate)}")
        index += 5
    for name, count in sorted(tally.items()):
        print(f"{count:>10,}  {name}")
    print(f"{compared:,} mutations, seed {given.seed}: the checkers differ on {differing}")
    return int(bool(differing))


if __name__ == "__main__":
    sys.exit(main())
