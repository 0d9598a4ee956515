"""`why` and `repair`: planted mistakes, trained agents against shields, and a large map.

Usage: python benchmarks/repair.py [planted] [shields] [episodes] [large] [--agents FOLDER]
"""

import argparse
import tempfile
import time
from fractions import Fraction
from pathlib import Path

import numpy as np
from measure import lake
from scipy.stats import binomtest

import verixrl
from verixrl.core.arrays import first_largest
from verixrl.core.rationals import Rationals
from verixrl.solvers.proposals import matrix_of


def with_mistakes(best, count, rng):
    """An optimal policy, with another action in some states that have a choice."""
    mdp, choices = best.model, best.support.copy()
    states = rng.choice(np.flatnonzero(~mdp.absorbing), count, replace=False)
    for state in states:
        others = np.setdiff1d(np.arange(*mdp.choice_start[state : state + 2]), choices[state])
        choices[state] = rng.choice(others)
    return verixrl.Policy.taking(mdp, choices), set(states.tolist())


def planted(folder, cases=60):
    """The bound gives up 1% of the gap, so nearly all of the damage must be undone."""
    paths = (("R", "[Cdiscount=0.95]"), ("P", '[F "goal"]'), ("P", '[!"hole" U (row=3 & col=3)]'))
    rng, seed, blamed, small, sizes = np.random.default_rng(0), 0, 0, 0, []
    while len(sizes) < cases:
        seed, (letter, path) = seed + 1, paths[len(sizes) % 3]
        mdp = verixrl.load(lake(folder, 7, 0.15, seed), slip=("0.1", "0.3", "0", "0.2")[seed % 4])
        query = f"{letter}max=? {path}"
        agent, states = with_mistakes(verixrl.check(mdp, query).optimal_policy, 1 + seed % 5, rng)
        found = verixrl.why(mdp, agent, query)
        if found.gap.upper < Fraction(1, 1000):
            continue
        bound = Fraction(int((found.best.lower - found.gap.lower / 100) * 10**9), 10**9)
        try:
            changes = len(verixrl.repair(mdp, f"{letter}>={bound} {path}", agent).changes)
        except verixrl.InputError:
            changes = mdp.n_states
        blamed += {each.number for each in found.decisions} <= states
        small += changes <= len(states)
        sizes.append(changes / len(states))
    print(f"Of {cases} cases, why ranks only planted decisions in {blamed};")
    print(f"repair changes no more in {small}, and a median {np.median(sizes):.0%} as many.")


def outcome(mdp, moves, weights, label, steps, overriding):
    """The chance of the label, that of the goal, and the overrides in an episode, in floats."""
    mass, overrides = np.zeros(mdp.n_states), 0.0
    mass[list(mdp.initial)] = list(map(float, mdp.initial.values()))
    backwards, going = moves.T.tocsr(), ~mdp.absorbing
    for _ in range(steps):
        overrides += mass[going] @ overriding[going]
        mass = backwards @ (mass[mdp.choice_states] * weights)
    return mass[mdp.labels[label]].sum(), mass[mdp.labels["goal"]].sum(), overrides


def shields(agent, liking, label, steps):
    """The outcome of each shield that blocks the actions whose risk is above a threshold.

    An action's risk is the least chance of the label after it, within 1, 3, 10 or all steps, by
    itself or less the state's least. The safest action is never blocked. A blocked agent takes its
    own favourite of the others, or the safest.
    """
    mdp, own = agent.model, agent.probabilities.floats()
    moves, starts = matrix_of(mdp, mdp.probabilities.floats()), mdp.choice_start
    risks, seen = mdp.labels[label] * 1.0, set()
    for horizon in range(1, steps + 1):
        worth = moves @ risks
        risks = np.minimum.reduceat(worth, starts[:-1])
        excess = (worth - risks[mdp.choice_states]).round(12)
        for risk in (worth.round(12), excess) if horizon in (1, 3, 10, steps) else ():
            for threshold in np.unique([0, *risk[own > 0]]):
                allowed = (risk <= threshold) | (excess == 0)
                blocked = np.add.reduceat(own * ~allowed, starts[:-1])
                for among in (allowed, excess == 0):
                    weights = own * allowed
                    weights[first_largest(np.where(among, liking, -np.inf), starts)] += blocked
                    if (key := weights.tobytes()) not in seen:
                        seen.add(key)
                        yield outcome(mdp, moves, weights, label, steps, blocked)


def trained_agents(folder):
    import trained

    for name, make, label, flags in (
        ("dqn", trained.lake, "hole", {}),
        ("ppo", trained.flat_crossing, "lava", {"reset_seed": trained.LAYOUT}),
    ):
        mdp = verixrl.load(make(), **flags)
        for path in trained.checkpoints(folder, name):
            agent = verixrl.load_policy(mdp, path)
            liking = agent.q_values
            if name == "ppo":
                liking = verixrl.load_policy(mdp, f"sampled:{path}").probabilities.floats()
            yield path, agent, liking, label


def tabular_agents(folder):
    for seed in range(4):
        mdp = verixrl.load(lake(folder, 8, 0.12, seed), slip="0.2")
        agent = verixrl.train(mdp, seed=seed, sweeps=60).policy
        yield Path(f"q-learning-{seed}"), agent, agent.q_values, "hole"


def requirement(agent, label, share):
    """One that removes a share of the avoidable risk; None if there is hardly any."""
    found = verixrl.check(agent.model, f'P=? [F "{label}"]', policy=agent)
    risk, least = float(found.value), float(found.minimum)
    if label == "lava":  # Less than this takes standing still.
        least = 1 - float(verixrl.check(agent.model, 'P=? [F "goal"]', policy=agent).maximum)
    return None if risk - least < 0.002 else round(risk - share * (risk - least), 4)


def against_shields(folder, agents):
    print("agent, risk, bound | repair: changes, overrides, goal | shield: overrides, goal | ratio")
    ratios = {"any shield": [], "shields that keep the goal": []}
    for path, agent, liking, label in (*trained_agents(agents), *tabular_agents(folder)):
        mdp, rivals = agent.model, None
        for share in (0.5, 0.8):
            if (bound := requirement(agent, label, share)) is None:
                continue
            try:
                found = verixrl.repair(mdp, f'P<={bound} [F "{label}"]', agent)
            except verixrl.InputError as error:
                print(path.stem, bound, error)
                continue
            rivals = rivals or list(shields(agent, liking, label, found.objective.steps or 500))
            meeting = sorted((acts, goal) for risk, goal, acts in rivals if risk <= bound)
            keeping = [each for each in meeting if each[1] >= float(found.goal[0])]
            cells = []
            for kind, among in zip(ratios, (meeting, keeping), strict=True):
                ratios[kind] += [float(found.overrides) / among[0][0]] if among else []
                cells.append("{:.3f}, {:.1%}".format(*among[0]) if among else "none")
                cells += [f"{ratios[kind][-1]:.2f}"] * bool(among)
            print(
                f"{path.stem}, {float(found.before):.1%}, {bound:.1%} | {len(found.changes)}, "
                f"{float(found.overrides):.3f}, {float(found.goal[1]):.1%} |",
                " | ".join(cells),
            )
    for kind, each in ratios.items():
        print(
            f"Against {kind}: median {np.median(each):.2f}, worst {max(each):.2f}, "
            f"at most 1 in {sum(x <= 1 + 1e-9 for x in each)} of {len(each)}."
        )


def episodes(agents, count=1000):
    """The networks themselves, in Gymnasium, through the wrapper."""
    import trained
    from stable_baselines3 import DQN, PPO

    for kind, name, env, label, flags in (
        (DQN, "dqn", trained.lake(), "hole", {}),
        (PPO, "ppo", trained.flat_crossing(), "lava", {"reset_seed": trained.LAYOUT}),
    ):
        network = kind.load(trained.checkpoints(agents, name)[2])
        agent = verixrl.load_policy(verixrl.load(env, **flags), network)
        query = f'P<={requirement(agent, label, 0.8)} [F "{label}"]'
        found = verixrl.repair(env, query, network, **flags)
        wrapped, failures = found.wrap(env), 0
        np.random.seed(0)  # MiniGrid's slips come from NumPy's global generator.
        for seed in range(count):
            (observation, _), over = wrapped.reset(seed=seed), False
            while not over:
                action = int(network.predict(observation, deterministic=True)[0])
                observation, reward, terminated, truncated, _ = wrapped.step(action)
                over = terminated or truncated
            failures += terminated and reward <= 0
        test = binomtest(failures, count, float(found.after))
        print(f"{found}\nIn {count} episodes: {failures / count:.1%} (p = {test.pvalue:.2f}).\n")


def large(folder, side=317):
    mdp, rng = verixrl.load(lake(folder, side, 0.03, 0), gamma="0.95"), np.random.default_rng(0)
    best = verixrl.check(mdp, "Rmax=? [Cdiscount=0.95]").optimal_policy
    noise = Rationals.constant(Fraction(1, 80), mdp.n_choices)
    for name, agent in (
        ("1,000 mistakes", with_mistakes(best, 1000, rng)[0]),
        ("5% noise", verixrl.Policy(mdp, best.probabilities.times(Fraction(19, 20)) + noise)),
    ):
        began = time.process_time()
        verixrl.why(mdp, agent)
        print(f"{mdp.n_states:,} states, {name}: why {time.process_time() - began:.1f} s", end="")
        began = time.process_time()
        found = verixrl.why(mdp, agent, 'Pmin=? [F "hole"]')
        print(f", of the risk {time.process_time() - began:.1f} s", end="")
        own, least = (
            float(verixrl.check(x.chain(), 'P=? [F "hole"]').value) for x in (agent, best)
        )
        began = time.process_time()
        found = verixrl.repair(mdp, f'P<={(own + least) / 2:.6f} [F "hole"]', agent)
        print(f", repair {time.process_time() - began:.1f} s.", found.headline(), found.is_minimal)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["planted", "shields", "episodes", "large"])
    parser.add_argument("--agents", type=Path, help="Where to keep the trained networks.")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        parts = {
            "planted": lambda: planted(folder),
            "shields": lambda: against_shields(folder, args.agents or folder),
            "episodes": lambda: episodes(args.agents or folder),
            "large": lambda: large(folder),
        }
        for part in args.parts:
            parts[part]()
