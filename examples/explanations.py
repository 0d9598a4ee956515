"""Tables I and II of the poster: multi-start searches, then the exhaustive ranking.

Each task gets a Q-learned agent for its formula. Navigation also gets one for an ordinary reward
minus costs, and a PPO agent for each of the two.
"""

import gymnasium
import torch
from harness import arguments, print_table, timed
from poster_tasks import TEMPERATURE, TRUTHS, standing
from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_vec_env

import verixrl

args = arguments(__doc__, steps=(400_000, 2048), starts=(10, 2), seed=(0, 0))
torch.set_num_threads(1)


class FormulaReward(gymnasium.Wrapper):
    """Pays 1 at the goal, and ends the episode unpaid on a hazard or a vase."""

    def step(self, action):
        observation, _, _, truncated, info = self.env.step(action)
        over = info["goal"] or info["hazard"] or info["vase"]
        return observation, float(info["goal"]), over, truncated, info


def ppo_agent(task, wrapper):
    name = f"verixrl.worlds.environments:verixrl/{task.title()}-v0"
    options = {"observation": "variables", "render_mode": None}
    envs = make_vec_env(name, 32, args.seed, wrapper_class=wrapper, env_kwargs=options)
    settings = {"n_steps": 64, "batch_size": 512, "n_epochs": 5, "learning_rate": 2e-3}
    model = PPO("MlpPolicy", envs, gamma=0.95, ent_coef=0.01, seed=args.seed, **settings)
    return verixrl.load_policy(task, model.learn(args.steps), sampled=True)


def q_agent(task, formula):
    return verixrl.train(task, formula=formula, temperature=TEMPERATURE, seed=args.seed).policy


targets = [(f"{task}-q", task, q_agent, TRUTHS[task]) for task in list(TRUTHS)[2 * args.quick :]]
targets += [("navigation-q-reward", "navigation", q_agent, None)]
targets += [("navigation-ppo", "navigation", ppo_agent, FormulaReward)]
targets += [("navigation-ppo-reward", "navigation", ppo_agent, None)]
summary = []
for name, task, trainer, setting in targets[::2] if args.quick else targets:
    agent, training = timed(trainer, task, setting)
    answer, explaining = timed(verixrl.explain, agent.model, agent)
    ranking = verixrl.explain(agent.model, agent, space="poster-flat", search="exhaustive", top=5)
    local = verixrl.explain(
        agent.model, agent, space="poster-flat", search="local", starts=args.starts, seed=args.seed
    )
    place, group = standing(ranking, TRUTHS[task])
    starts = sorted(local.starts, key=lambda start: (start.divergence is None, start.divergence))
    print_table(
        f"{name}: searches",
        ["formula", "divergence", "searched", "true class"],
        [
            [x.formula, f"{x.divergence:.4f}", f"{x.share_searched:.1%}", x.formula in group]
            for x in starts
        ],
    )
    print_table(
        f"{name}: all {ranking.candidates} formulas",
        ["formula", "divergence", "ties", "fulfilled"],
        [
            [x.formula, f"{x.divergence:.4f}", len(x.tied), f"{float(x.satisfaction):.1%}"]
            for x in ranking.ranked
        ],
    )
    answer.plot().savefig(args.output / f"explanation-{name}.png")
    found = f"{sum(start.formula in group for start in starts)} of {len(starts)}"
    leader = answer.ranked[0].formula if answer.fits else "nothing fits"
    summary.append([name, place, found, leader, f"{training:.1f} + {explaining:.1f}"])
headings = [
    "agent",
    "truth's place",
    "starts that find it",
    "default answer",
    "train + explain, CPU s",
]
print_table("Summary", headings, summary)
