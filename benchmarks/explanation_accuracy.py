"""How often `explain` finds the formula that an agent was trained for.

    python benchmarks/explanation_accuracy.py [STUDY]... [--cases N] [--seed N]

The studies `deep` and `brief` train networks on the tasks of deep_agents.py. In the others, the
agents come from `train`, which shares no code with the scorer's solver, and are softmax, greedy and
noisy in turn. `explain` sees only action probabilities.
"""

import argparse
import statistics
import tempfile
import time
from collections import Counter
from dataclasses import replace
from fractions import Fraction
from pathlib import Path

import numpy as np

import verixrl
from verixrl.core.origins import Tiles
from verixrl.core.rationals import Rationals
from verixrl.explanations.api import explain
from verixrl.explanations.space import Space
from verixrl.logic.formula_reading import formula_product
from verixrl.solvers import graph, optimum
from verixrl.training.api import train
from verixrl.worlds.gridworld import gridworld

AGENTS = {"softmax": {"temperature": "0.02"}, "greedy": {}, "noisy": {"noise": "0.1"}}
NAVIGATION_PREDICATES = "goal,hazard,vase,rug,coin"
NAVIGATION_FORMULAS = (
    "F(goal) & G(!hazard)",
    "F(goal) & G(!hazard & !vase)",
    "F(goal)",
    "F(coin) & G(!vase)",
)
POSTER_FORMULA = "F(ba_rf & !ra_bf) & G(!ba_ra | ba_bt)"


def grid(walls, labels):
    tiles = Tiles("random", None, walls, {"hole": np.zeros_like(walls), **labels})
    return gridworld(tiles, gamma=Fraction(19, 20), slip=Fraction(1, 10), start=None, goal=None)


def tile(side, place):
    marked = np.zeros((side, side), bool)
    marked[tuple(place)] = True
    return marked


def can_fulfil(model, formula, predicates=None):
    product = formula_product(model, formula, predicates)
    return (graph.reachable(product.model) & product.won).any()


def navigation_map(random, formula):
    """Walls, hazards, vases and rugs at random. Only the goal ends an episode."""
    while True:
        side = int(random.integers(7, 13))
        kinds = random.choice(5, (side, side), p=[0.68, 0.1, 0.08, 0.06, 0.08])
        places = random.permutation(np.argwhere(kinds == 0))[:3]
        if np.abs(places[1:] - places[0]).sum(axis=1).min() < side - 2:
            continue
        labels = {"hazard": kinds == 1, "vase": kinds == 2, "rug": kinds == 3}
        labels |= {
            name: tile(side, x) for name, x in zip(("start", "goal", "coin"), places, strict=True)
        }
        model = grid(kinds == 4, labels)
        reached = graph.reachable(model)
        if all((x & reached).any() for x in model.labels.values() if x.any()) and can_fulfil(
            model, formula
        ):
            return model


def hidden_world(random):
    """An unlabelled grid, with a goal tile and a box between it and the start."""
    while True:
        side = int(random.integers(10, 17))
        (top, left), (height, width) = random.integers(1, side - 4, 2), random.integers(2, 6, 2)
        box = np.zeros((side, side), bool)
        box[top : top + height, left : left + width] = True
        start, goal = random.permutation(np.argwhere(~box))[:2]
        if not box[tuple((start + goal) // 2)] or np.abs(start - goal).sum() < side:
            continue
        labels = {"start": tile(side, start), "goal": tile(side, goal), "box": box}
        model = grid(np.zeros_like(box), labels)
        if can_fulfil(model, "F(goal) & G(!box)"):
            return model


def posters_formulas(model):
    return [str(each.formula(list(model.labels))) for each in Space(4, uses_all=True, nests=False)]


def flag_formulas(model, count, seed):
    """Draws from the poster's 640 that are real tasks: open at most starts, and attainable."""
    formulas, starts, drawn = posters_formulas(model), list(model.initial), []
    for formula in np.random.default_rng(seed).permutation(formulas).tolist():
        task = formula_product(model, formula).model
        if task.absorbing[starts].mean() < 0.5 and float(optimum(task).mean(task.initial)) > 0.05:
            drawn.append(formula)
        if len(drawn) == count:
            break
    return drawn


def agent_for(model, formula, case, seed):
    kind = list(AGENTS)[case % len(AGENTS)]
    policy = train(model, formula=formula, seed=seed + case, sweeps=2000, **AGENTS[kind]).policy
    return kind, replace(policy, q_values=None)


def episodes_csv(policy, count, random, steps=60):
    model, chances = policy.model, policy.probabilities.floats()
    outcomes, names = model.probabilities.floats(), [each.name for each in model.variables]

    def drawn(weights, starts, group):
        first, last = starts[group : group + 2]
        return random.choice(np.arange(first, last), p=weights[first:last])

    rows = [["episode", *names, "action"]]
    for episode in range(count):
        state = random.choice(list(model.initial))
        for _ in range(steps):
            if model.absorbing[state]:
                break
            choice = drawn(chances, model.choice_start, state)
            rows.append([episode, *model.state(state), model.action(choice)])
            state = model.successors[drawn(outcomes, model.transition_start, choice)]
        rows.append([episode, *model.state(state), ""])
    return "".join(",".join(map(str, row)) + "\n" for row in rows)


def deep(cases, seed):
    """Stable-Baselines3's agents. One that only has to stay safe has many starts."""
    from sb3_agents import trained

    networks("deep", cases, seed, trainer=trained, one_start_safety=False)


def brief(cases, seed):
    """Networks from a quicker, rougher trainer, and safety from one start too."""
    networks("brief", cases, seed)


def networks(name, cases, seed, **training):
    """Each network is explained, then 50 of its episodes, then a random agent on its layout."""
    from deep_agents import deep_agent

    def answer(model, *agent, **log):
        result = explain(model, *agent, **log, top=1, jobs=1)
        return result.explanations[0].formula if result.fits else None

    counts, case, included = Counter(), -1, 0
    while included < (cases or 120):
        if (found := deep_agent(seed, case := case + 1, **training)) is None:
            continue
        (task, about, agent), random = found, np.random.default_rng([seed, case, 1])
        model, many, included = task.model, len(task.model.initial) > 1, included + 1
        given = answer(model, agent)
        groups = "all", task.kind, "many starts" if many else "one start", *about.split(", ")
        answers = dict.fromkeys(groups, given)
        if many:
            with tempfile.TemporaryDirectory() as folder:
                (log := Path(folder, "log.csv")).write_text(episodes_csv(agent, 50, random))
                answers["50 episodes"] = answer(model, episodes=log)
        for group, formula in answers.items():
            counts[group, "true" if formula == task.truth else "wrong" if formula else "none"] += 1
        aimless = answer(model, random.integers(4, size=model.n_states))
        counts["random agents", "wrong" if aimless else "none"] += 1
        if given != task.truth:
            print(f"  case {case}, {', '.join(groups[2:])}: {task.truth} gave {given}", flush=True)
    print(f"{name}: {included} of {case + 1} trained agents meet the inclusion rule")
    for group in sorted({group for group, _ in counts}):
        print(
            f"  {group}: " + ", ".join(f"{counts[group, x]} {x}" for x in ("true", "wrong", "none"))
        )


def navigation(cases, seed):
    outcomes = {kind: [] for kind in AGENTS}
    for case in range(cases or 200):
        formula = NAVIGATION_FORMULAS[case % len(NAVIGATION_FORMULAS)]
        model = navigation_map(np.random.default_rng([seed, case]), formula)
        kind, agent = agent_for(model, formula, case, seed)
        result = explain(model, agent, predicates=NAVIGATION_PREDICATES, top=1)
        leads = result.fits and result.explanations[0].formula == formula
        outcomes[kind].append(leads)
        if not leads:
            print(f"  case {case}, {kind}: {formula} gave {result.ranked[0].formula}", flush=True)
    for kind, leads in outcomes.items():
        print(f"navigation, {kind}: the true formula leads in {sum(leads)} of {len(leads)}")


def aimless(cases, seed):
    """Agents that no formula should explain. Rewards are random, and 0 where episodes end."""
    accepted = {"random": 0, "reward-driven": 0}
    for case in range(cases := cases or 100):
        random = np.random.default_rng([seed, case])
        model = navigation_map(random, "F(goal)")
        paid = random.integers(100, size=model.n_states) * ~model.absorbing
        paying = replace(model, rewards=Rationals.over(paid[model.choice_states], 2000))
        agents = random.integers(4, size=model.n_states), agent_for(paying, None, case, seed)[1]
        for kind, agent in zip(accepted, agents, strict=True):
            accepted[kind] += explain(model, agent, top=1).fits
    for kind, count in accepted.items():
        print(f"{kind} agents: a formula is accepted for {count} of {cases}")


def flag(cases, seed):
    model, rows = verixrl.load("capture-the-flag"), []
    formulas = [POSTER_FORMULA] * len(AGENTS) + flag_formulas(model, cases or 16, seed)
    for case, formula in enumerate(formulas):
        kind, agent = agent_for(model, formula, case, seed)
        result = explain(model, agent, top=1)
        best = result.ranked[0]
        found = result.fits and formula in (best.formula, *best.tied)
        simplest = {tie.formula: tie.same_runs_as or tie.formula for tie in best.ties}
        alike = [simplest.get(each, each) for each in (best.formula, *best.tied)]
        rewordings = alike.count(simplest.get(formula, formula)) - 1
        rows.append((found, best.rivals, len(best.tied), rewordings))
        outcome = "leads or ties" if found else "MISSED"
        print(f"  {formula}, {kind}: {outcome}; {best.formula}, ties {rows[-1][1:]}", flush=True)
    found, *ties = zip(*rows[len(AGENTS) :], strict=True)
    rivals, formulas, rewordings = map(statistics.median, ties)
    print(
        f"capture the flag, other formulas: {sum(found)} of {len(found)} lead or tie. Median ties: "
        f"{rivals:g} rivals, or {formulas:g} formulas, of which {rewordings:g} reword the true one"
    )


def discovery(cases, seed):
    gaps, seconds = [], []
    for case in range(cases or 20):
        model = hidden_world(np.random.default_rng([seed, case]))
        kind, agent = agent_for(model, "F(goal) & G(!box)", case, seed)
        truth = explain(model, agent, predicates="goal,box", top=1).ranked[0]
        bare, began = replace(model, labels={}), time.perf_counter()
        result = explain(bare, replace(agent, model=bare), discover=True, top=1)
        seconds.append(time.perf_counter() - began)
        gaps.append(result.ranked[0].divergence - truth.divergence)
        print(
            f"  case {case}, {kind}: {gaps[-1]:+.3f} nats. {result.ranked[0].english}", flush=True
        )
    print(
        f"discovery: within 0.05 nats of the true labels in {sum(gap <= 0.05 for gap in gaps)} of "
        f"{len(gaps)}; the slowest took {max(seconds):.1f} s"
    )


if __name__ == "__main__":
    every = deep, brief, navigation, aimless, flag, discovery
    studies = {study.__name__: study for study in every}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("studies", nargs="*", help=f"any of {', '.join(studies)}; default: all")
    parser.add_argument("--cases", type=int)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    for name in arguments.studies or studies:
        studies[name](arguments.cases, arguments.seed)
