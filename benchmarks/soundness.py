"""Random awkward models through the solvers, Storm and the auditor.

    python benchmarks/soundness.py [--models 10000] [--seed 0] [--certificates]
    python benchmarks/soundness.py --only 1234        # print one model, and check it

For each model, every exact value must equal Storm's, and every enclosure must contain it. The
auditor and the Lean checker (`make proofs`) must accept the certificates of both, and those of two
random properties, and the auditor must reject a false claim. Storm's floating-point engine, which
judges large models, must not raise a false alarm. Probabilities, rewards and long-run averages with
no discount must equal those of tests/reference.py over all policies. Exit status 1 on any fault.
"""

import argparse
import json
import math
import mmap
import os
import runpy
import signal
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
from functools import partial
from itertools import chain, islice, product
from pathlib import Path
from random import Random
from typing import TextIO

import numpy as np

from verixrl.checks.operators import Checker
from verixrl.core.enclosure import Enclosure
from verixrl.core.errors import InputError, StormError
from verixrl.core.mdp import Mdp
from verixrl.core.policy import Policy
from verixrl.core.rationals import Rationals
from verixrl.corridors.cells import Corridor, steps_to_goal
from verixrl.corridors.cross_checks import option_checks, value_checks
from verixrl.corridors.local import LocalProblem
from verixrl.corridors.options import option_of
from verixrl.corridors.reference import Reference
from verixrl.formats.documents import number
from verixrl.logic.parsing import parse_property
from verixrl.prism.writing import program_of
from verixrl.solvers import NotProvenError, Solution, optimum
from verixrl.solvers.components import Quotient
from verixrl.solvers.interval_iteration import interval_iteration
from verixrl.solvers.long_runs import narrowed
from verixrl.storm.isolation import isolated
from verixrl.storm.outcomes import Agreement, MismatchError
from verixrl.theorems import auditor
from verixrl.theorems.certificates import corridor_certificate
from verixrl.theorems.lean import lean_checker, lean_verdicts
from verixrl.theorems.property_certificates import posed, property_certificate
from verixrl.theorems.questions import Question
from verixrl.theorems.tables import Choice, mdp_of
from verixrl.worlds.gridworld import gridworld
from verixrl.worlds.maps import text_map

REFERENCE = runpy.run_path(str(Path(__file__).parent.parent / "tests/reference.py"))
MOST_POLICIES = 200
BATCH = 100
CPU_SECONDS_FOR_EACH_STEP = 1

GAMMAS = ["0", "1e-200", "0.1", "0.5", "0.9", "0.9", "0.95", "0.99", "0.999", "0.999999"]
SLIPS = ["0", "1", "0.1", "2/3", "1e-12", "0.999999"]
REWARDS = {
    "sparse": ["0", "0", "0", "0", "1"],
    "tied": ["1"],
    "nearly tied": ["0", "1", "1.00000000000000000001"],
    "far apart": ["0", "0", "1e-330", "1e-9", "1e12"],
    "negative": ["0", "-1", "-1", "-100"],
    "cancelling": ["0", "1", "-1", "1/3"],
}
WEIGHTS = {
    "plain": [1, 1, 2, 7],
    "tiny": [1, 10**6, 10**12],
    "below float range": [1, 1, 10**400],
}
PROPERTIES = [
    'P{}=? [F "goal"]',
    'P{}=? [G !"goal"]',
    'P{}=? [{name}!=1 U "goal"]',
    'R{}=? [F "goal"]',
    'T{}=? [F "goal" | {name}=1]',
    "R{}=? [Cdiscount=0.5]",
]


class FaultError(Exception):
    pass


def draw(seed: int, index: int) -> tuple[Mdp, Corridor, list[str]]:
    """A model, a corridor, and the awkward features that they have."""
    rng = Random(f"{seed}/{index}")
    gamma = rng.choice(GAMMAS)
    mdp, features = (draw_map if rng.random() < 0.25 else draw_table)(rng, Fraction(gamma))
    roles = np.array([0, *rng.choices([0, 1, 2], [4, 1, 1], k=mdp.n_states - 2), 1])
    roles[(roles == 1) & (steps_to_goal(mdp) < 0)] = 2
    corridor = Corridor(np.flatnonzero(roles == 0), np.flatnonzero(roles == 1))
    return mdp, corridor, [f"gamma {gamma}", *features]


def draw_map(rng: Random, gamma: Fraction) -> tuple[Mdp, list[str]]:
    slip = rng.choice(SLIPS)
    # Above 90 states the exact solver changes method. Storm needs short numbers at that size.
    large = rng.random() < 0.1 and max(gamma.denominator, Fraction(slip).denominator) <= 20
    height, width = (4, 32) if large else (rng.randint(1, 4), rng.randint(2, 4))
    tiles = [
        "S",
        *rng.choices(".H#", [16, 1, 1] if large else [6, 1, 1], k=height * width - 2),
        "G",
    ]
    text = "\n".join("".join(tiles[at : at + width]) for at in range(0, len(tiles), width))
    mdp = gridworld(
        text_map(text, "map", None), gamma=gamma, slip=Fraction(slip), start=None, goal=None
    )
    return mdp, [f"slip {slip}", *["over 90 states"] * large]


def draw_table(rng: Random, gamma: Fraction) -> tuple[Mdp, list[str]]:
    count, rewards = rng.choice([2, 3, 3, 4, 5, 6, 8]), rng.choice(list(REWARDS))
    weights = rng.choices(list(WEIGHTS), [6, 3, 1])[0]

    def choice() -> Choice:
        targets = rng.sample(range(count), rng.randint(1, min(3, count)))
        shares = rng.choices(WEIGHTS[weights], k=len(targets))
        outcomes = {to: Fraction(w, sum(shares)) for to, w in zip(targets, shares, strict=True)}
        return Fraction(rng.choice(REWARDS[rewards])), outcomes

    table = [[choice() for _ in range(rng.randint(1, 3))] for _ in range(count)]
    for state, row in enumerate(table):
        if rng.random() < 0.2:
            row.append(row[0] if rng.random() < 0.5 else (Fraction(0), {state: Fraction(1)}))
    mdp = replace(mdp_of(table, gamma), labels={"goal": np.arange(count) == count - 1})
    return mdp, [f"rewards {rewards}", f"probabilities {weights}"]


def property_certificates(mdp: Mdp, rng: Random) -> Iterator[str]:
    """One about the best or the worst policy, and one about a randomised agent."""
    agent = Policy.weighted(mdp, Rationals.of(rng.choices([1, 1, 9], k=mdp.n_choices)))
    for policy, direction in ((None, rng.choice(["min", "max"])), (agent, "")):
        text = rng.choice(PROPERTIES).format(direction, name=mdp.variables[-1].name)
        with suppress(InputError):  # A sum of endless gains and losses is undefined.
            yield property_certificate(posed(text, mdp, policy, None))


def compare(what: str, solution: Solution, truth: list[Fraction], tally: Counter[str]) -> None:
    kind = "exact values" if solution.values.is_exact else "enclosures"
    for place, value in enumerate(truth):
        if value not in solution.values[place]:
            raise FaultError(
                f"{what}: the {kind} miss in state {solution.states[place]}: "
                f"{solution.values[place].text(20)}, where Storm has {Enclosure.of(value).text(20)}"
            )
    tally[f"{kind} compared with Storm"] += len(truth)


def check_undiscounted(mdp: Mdp, tally: Counter[str]) -> Iterator[str]:
    if math.prod(np.diff(mdp.choice_start).tolist()) > MOST_POLICIES:
        return
    model = {state: {} for state in range(mdp.n_states)}
    for choice, state in enumerate(mdp.choice_states.tolist()):
        outcomes = Counter()
        for entry in range(*mdp.transition_start[choice : choice + 2]):
            outcomes[int(mdp.successors[entry])] += mdp.probabilities[entry]
        model[state][choice] = mdp.rewards[choice], outcomes
    goal = set(np.flatnonzero(mdp.labelled("goal")).tolist())

    def chances(policy: dict) -> list[Fraction]:
        found = REFERENCE["reach"](model, {s: a for s, a in policy.items() if s not in goal}, goal)
        return [found.get(state, 1) for state in model]

    def averages(policy: dict) -> list[Fraction]:
        return list(map(REFERENCE["long_run"](model, policy).get, model))

    questions = {'P%s=? [F "goal"]': chances, "R%s=? [S]": averages}
    if mdp.rewards.used()[0] >= 0:
        questions['R%s=? [F "goal"]'] = lambda policy: REFERENCE["reward_until"](
            model, policy, goal
        )
    for query, values_of in questions.items():
        tried = []
        for choices in product(*model.values()):
            yield f"the reference, {query}"
            tried.append(values_of(dict(enumerate(choices))))
        for best, exact in product((max, min), (True, False)):
            yield f"{query % best.__name__}, exact={exact}"
            try:
                found = Checker(mdp, None, exact).answers(
                    parse_property(query % best.__name__), np.ones(mdp.n_states, bool)
                )
            except NotProvenError:
                tally["properties for which floats were too coarse, and verixrl said so"] += 1
                continue
            for state, truth in enumerate(map(best, zip(*tried, strict=True))):
                value = found[state]
                if isinstance(value, float) or isinstance(truth, float):
                    right = value == truth
                else:
                    right = truth in value and (value.is_exact or not exact)
                if not right:
                    raise FaultError(f"state {state} has {value}, not {float(truth)}")
            tally["values with no discount compared with the reference"] += mdp.n_states


def certify(mdp: Mdp, corridor: Corridor, tally: Counter[str], saved: list[str]) -> Iterator[str]:
    """The steps that need no Storm. The Lean checker gets the saved certificates later."""
    yield "certificates of properties"
    for text in property_certificates(mdp, Random(mdp.successors.tobytes())):
        auditor.audit(json.loads(text))
        tally["certificates accepted"] += 1
        saved.append(text)
    for exact in (True, False):
        yield f"certificate of an option, exact={exact}"
        solution = optimum(mdp, exact)
        reference = Reference(mdp, solution, solution)
        with suppress(NotProvenError):  # `check` counts these.
            option = option_of("A", LocalProblem(reference, corridor, exact), None, Agreement.EXACT)
            saved.append(corridor_certificate(reference, (option,), 2))
            audit(json.loads(saved[-1]), reference.value.upper, tally)


def check(mdp: Mdp, corridor: Corridor, tally: Counter[str]) -> Iterator[str]:
    """Yields the name of each step before taking it, so that a hang can be placed."""
    yield from check_undiscounted(mdp, tally)
    yield "Storm's exact engine"
    best = Question(mdp, tuple(range(mdp.n_states))).storms_answer()
    interior, terminal = tuple(corridor.interior.tolist()), corridor.terminal.tolist()
    floor = min(mdp.rewards.used()[0], 0) / (1 - mdp.gamma)
    payoffs = {s: best[s] if s in terminal else floor for s in range(mdp.n_states)}
    local = Question(mdp, interior, payoffs)
    reach = Question(mdp, interior, dict.fromkeys(terminal, Fraction(1)), discounted=False)
    truths = {}
    for name, question in {
        "local value": local,
        "best success": reach,
        "worst success": replace(reach, maximize=False),
    }.items():
        yield f"Storm's exact engine, {name}"
        truths[name] = question.storms_answer()
        for exact in (True, False):
            yield f"{name}, exact={exact}"
            compare(name, found := question.solved(exact), truths[name], tally)
        own = replace(question, policy=found.choices).storms_answer()
        compare(f"{name}, under the policy that was found", found, own, tally)
    for exact in (True, False):
        yield f"optimal value, exact={exact}"
        solution = optimum(mdp, exact)
        compare("optimal value", solution, best, tally)
        yield f"option, exact={exact}"
        reference = Reference(mdp, solution, solution)
        try:
            option = option_of("A", LocalProblem(reference, corridor, exact), None, Agreement.EXACT)
        except NotProvenError:
            tally["options for which floats were too coarse, and verixrl said so"] += 1
            return
        if not option.verified:
            raise FaultError(f"a theorem fails: {option.inequalities}")
        policy = option.local.solution.choices
        compare("local value", option.local.solution, truths["local value"], tally)
        for name, found, question in (
            ("success", option.local.success, reach),
            ("value", option.local.alternative, replace(local, payoffs=dict(enumerate(best)))),
        ):
            compare(name, found, replace(question, policy=policy).storms_answer(), tally)
    close = Agreement.CLOSE
    for check in (*value_checks(reference, close), *option_checks(option.local, close)):
        yield f"Storm's floating-point engine, {check.what}"
        try:
            check.run(mdp)
        except MismatchError as alarm:
            raise FaultError(f"false alarm about {alarm}") from None
        tally["vectors that passed the check for large models"] += 1


def audit(certificate: dict, optimal_value: Fraction, tally: Counter[str]) -> None:
    auditor.audit(certificate)
    tally["certificates accepted"] += 1
    above = Enclosure.of(optimal_value + (abs(optimal_value) or 1) / 10**30)
    claim = {"name": "optimal value", **number(above)}
    try:
        auditor.audit(certificate | {"claims": [claim]})
    except auditor.UnprovenError:
        tally["false claims rejected"] += 1
    else:
        raise FaultError("the auditor accepted a false claim")


def run(seed: int, indices: list[int], storm: bool, log: TextIO, where: mmap.mmap) -> None:
    """Log each model's counts and fault. `where` tells what was under way if the process dies."""
    for index in indices:
        mdp, corridor, features = draw(seed, index)
        tally, fault, step = Counter(f"models with {feature}" for feature in features), None, ""
        label = f"{index} ({mdp.n_states} states, {', '.join(features)})"
        saved: list[str] = []
        try:
            steps = certify(mdp, corridor, tally, saved)
            for step in chain(steps, check(mdp, corridor, tally)) if storm else steps:
                where[:] = f"{label}: {step}".encode().ljust(len(where))
                # The timer's signal ends the process, even inside Storm.
                signal.setitimer(
                    signal.ITIMER_VIRTUAL, CPU_SECONDS_FOR_EACH_STEP * (1 + mdp.n_states // 20)
                )
        except Exception as error:
            fault = f"{label}: {step}: {type(error).__name__}: {error}"
        print(json.dumps([tally, fault, saved]), file=log, flush=True)


def campaign(seed: int, indices: list[int], storm: bool) -> tuple[Counter[str], list[str]]:
    tally, faults, where = Counter[str](), [], mmap.mmap(-1, 500)
    lean = lean_checker()
    load_kernels()
    while indices:
        with tempfile.TemporaryFile("w+") as log:
            death = []
            try:
                isolated(partial(run, seed, indices[:BATCH], storm, log, where))
            except StormError as error:
                cause = "out of time" if "SIGVTALRM" in str(error) else error
                death = [({}, f"{where[:].decode().strip()}: {cause}", [])]
            log.seek(0)
            outcomes = [*map(json.loads, log), *death]
        files = [text.encode() for _, _, saved in outcomes for text in saved]
        verdicts = iter(lean_verdicts(lean, files))
        for index, (counts, fault, saved) in zip(indices, outcomes, strict=False):
            tally.update(counts)
            for verdict in islice(verdicts, len(saved)):
                if verdict.rejection or verdict.unchecked:
                    fault = f"{index}: the Lean checker says {verdict}"
                else:
                    tally["certificates accepted in Lean"] += 1
            if fault:
                faults.append(fault)
                print(f"FAULT in model {fault}", flush=True)
        indices = indices[len(outcomes) :]
    return tally, faults


def load_kernels() -> None:
    """Before forking, so that no model is charged for compiling them."""
    mdp = gridworld(
        text_map("S..\n..G", "map", None),
        gamma=Fraction(1, 2),
        slip=Fraction(1, 10),
        start=None,
        goal=None,
    )
    local = LocalProblem(Reference.of(mdp), Corridor(np.arange(5), np.array([5])))
    option_of("A", local, None, Agreement.EXACT)
    local.success_within(None)
    for index in range(20):
        list(check_undiscounted(draw(-1, index)[0], Counter()))
    merged = Quotient.of(local.problem).problem
    narrowed(merged, next(interval_iteration(merged)))
    for seed in range(20):
        list(property_certificates(draw(0, seed)[0], Random(seed)))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--models", type=int, default=10_000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", type=int, help="print this model, and check only it")
    parser.add_argument("--certificates", action="store_true", help="check only certificates")
    given = parser.parse_args()
    indices = list(range(given.models)) if given.only is None else [given.only]
    if given.only is not None:
        mdp, corridor, _ = draw(given.seed, given.only)
        print(f"// gamma {mdp.gamma}, interior {corridor.interior}, terminal {corridor.terminal}")
        print(program_of(mdp).text())
    tally, faults = campaign(given.seed, indices, not given.certificates)
    for name, count in sorted(tally.items()):
        print(f"{count:>10,}  {name}")
    seconds = sum(os.times()[:4])
    print(f"{len(indices):,} models, seed {given.seed}: {len(faults)} faults, {seconds:.0f} CPU s")
    return int(bool(faults))


if __name__ == "__main__":
    sys.exit(main())
