"""Statistical answers: whether they keep their level, and how fast episodes are played.

python benchmarks/statistical.py level [--cases 1000]
python benchmarks/statistical.py speed
"""

import argparse
import time
from collections import Counter

import gymnasium
import numpy as np
from scipy.stats import binom

import verixrl
from verixrl.core.errors import UndecidedError

RISK = 0.01
VALUE_RUNS, MOST_RUNS = 100, 500


class Draws(gymnasium.Env):
    """Each step shows a uniform number. One below `chance` pays 1 and ends the episode."""

    observation_space = gymnasium.spaces.Box(0, 1, (1,), float)
    action_space = gymnasium.spaces.Discrete(2)

    def __init__(self, chance):
        self.chance = chance

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return np.ones(1), {"hit": False}

    def step(self, action):
        seen = self.np_random.random(1)
        hit = bool(seen[0] < self.chance)
        return seen, float(hit), hit, False, {"hit": hit}


def case(seed):
    """An environment, and an operator with its closed form and the range of one run."""
    rng = np.random.default_rng(seed)
    chance, limit = (
        float(rng.choice([0.01, 0.1, 0.5, 0.9]) * rng.uniform(0.5, 1)),
        rng.integers(2, 5),
    )
    steps = np.arange(1, limit + 1)
    first = chance * (1 - chance) ** (steps - 1)
    letter, path, truth, span = [
        ("P", 'F "hit"', first.sum(), 1),
        ("P", 'G<=2 !"hit"', 1 - first[:2].sum(), 1),
        ("P", 'X (!"hit" & (F "hit"))', first[1:].sum(), 1),
        ("R", "Cdiscount=0.5", first @ 0.5 ** (steps - 1), 1),
        ("T", 'F "hit"', first @ steps / first.sum(), limit),
    ][seed % 5]
    return gymnasium.wrappers.TimeLimit(Draws(chance), int(limit)), letter, path, truth, span


def level(cases):
    """A bound that the truth misses by a hair is the hardest on a verdict: any `true` is wrong."""
    counts = Counter()
    for seed in range(cases):
        env, letter, path, truth, span = case(seed)
        side = 1 if seed // 5 % 2 else -1
        sign, far = (
            ">=" if side > 0 else "<=",
            np.clip(truth - side * span / 5, 0.001, span - 0.001),
        )
        for kind, query, runs, right in (
            ("interval", "=?", VALUE_RUNS, None),
            ("verdict, bound at the truth", f"{sign}{truth + side * 1e-9:.12f}", MOST_RUNS, False),
            ("verdict, bound apart", f"{sign}{far:.12f}", MOST_RUNS, side * (truth - far) > 0),
        ):
            try:
                value = verixrl.check(
                    env,
                    f"{letter}{query} [{path}]",
                    policy=lambda seen: 0,
                    runs=runs,
                    reward_range="0:1" if letter == "R" else None,
                    seed=seed,
                    jobs=1,
                ).value
            except UndecidedError:
                counts[kind, "undecided"] += 1
                continue
            is_right = value.lower <= truth <= value.upper if right is None else value == right
            counts[kind, "right" if is_right else "wrong"] += 1
    print(f"{cases:,} cases at 99% confidence")
    for kind in dict.fromkeys(kind for kind, _ in counts):
        print(f"  {kind}:", *(f"{counts[kind, x]} {x}" for x in ("right", "wrong", "undecided")))
    if any(x == "wrong" and n > binom.ppf(0.99, cases, RISK) for (_, x), n in counts.items()):
        raise SystemExit("The level is not kept.")


def speed():
    """One untrained PPO on one core. Neither task is decided before its episodes end."""
    import torch
    from stable_baselines3 import PPO
    from stable_baselines3.common.evaluation import evaluate_policy
    from stable_baselines3.common.monitor import Monitor

    torch.set_num_threads(1)
    for name, episodes, span in ("CartPole-v1", 128, "0:500"), ("Pendulum-v1", 128, "-3300:0"):
        agent = PPO("MlpPolicy", name, seed=0)
        settings = {"policy": agent, "reward_range": span, "jobs": 1}
        verixrl.check(f"gym:{name}", "R=? [C]", runs=2, **settings)  # Imports are not timed.
        began = time.process_time()
        ours = verixrl.check(f"gym:{name}", "R=? [C]", runs=episodes, **settings).value
        between = time.process_time()
        theirs, _ = evaluate_policy(agent, Monitor(gymnasium.make(name)), episodes)
        rates = episodes / (between - began), episodes / (time.process_time() - between)
        print(
            f"{name}: {rates[0]:.0f} episodes a CPU second, and evaluate_policy {rates[1]:.0f} "
            f"({rates[0] / rates[1]:.1f}×). Mean reward {ours}, and {theirs:.1f}."
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("job", choices=["level", "speed"])
    parser.add_argument("--cases", type=int, default=1000)
    arguments = parser.parse_args()
    level(arguments.cases) if arguments.job == "level" else speed()
