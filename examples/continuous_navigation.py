"""Train Stable-Baselines3 PPO briefly in a continuous room, then explain it and list its routes."""

import gymnasium
import numpy as np
import torch
from harness import arguments
from poster_tasks import TRUTHS
from sampled_agents import explain_sampled
from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_vec_env

import verixrl

args = arguments(
    __doc__, training=(120_000, 512), steps=(50_000, 2000), runs=(500, 10), seed=(0, 0)
)
CIRCLES = {  # x, y and radius, in a room from -1 to 1.
    "goal": np.array([(0.75, 0, 0.17)]),
    "hazard": np.array([(0.2, 0, 0.25), (0.7, 0.75, 0.2)]),
    "vase": np.array([(-0.45, 0.5, 0.2), (-0.45, -0.5, 0.2)]),
}
STRIDE, COST, MARGIN = 0.1, 0.25, 0.07


class Room(gymnasium.Env):
    """The action is a direction. The goal pays 1 and ends the episode; hazards and vases cost."""

    observation_space = gymnasium.spaces.Box(-1, 1, (2,))
    action_space = gymnasium.spaces.Box(-10, 10, (2,))

    def __init__(self, guided=False):
        """The room for training pays for progress, may start anywhere, and wants a margin kept."""
        self.guided = guided

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        anywhere = self.guided and self.np_random.random() < 0.5
        self.position = self.np_random.uniform([-0.9, -0.7], [0.9 if anywhere else -0.8, 0.7])
        return self.position.astype(np.float32), {}

    def step(self, action):
        before = self.position
        move = STRIDE * action / max(np.hypot(*action), 1e-9) + self.np_random.normal(0, 0.01, 2)
        self.position = np.clip(before + move, -1, 1)
        gaps = {
            name: np.min(np.hypot(*(circles[:, :2] - self.position).T) - circles[:, 2])
            for name, circles in CIRCLES.items()
        }
        info = {name: bool(gap < 0) for name, gap in gaps.items()}
        reward = info["goal"] - COST * (min(gaps["hazard"], gaps["vase"]) < MARGIN * self.guided)
        if self.guided:
            goal = CIRCLES["goal"][0, :2]
            reward += np.hypot(*before - goal) - np.hypot(*self.position - goal)
        return self.position.astype(np.float32), float(reward), info["goal"], False, info


def room(guided=False):
    return gymnasium.wrappers.TimeLimit(Room(guided), 40 if guided else 100)


torch.set_num_threads(1)
rooms = make_vec_env(room, n_envs=16, env_kwargs={"guided": True}, seed=args.seed)
agent = PPO(
    "MlpPolicy",
    rooms,
    n_steps=32 if args.quick else 128,
    batch_size=256,
    learning_rate=2e-3,
    gamma=0.95,
    policy_kwargs={"log_std_init": -0.5},
    seed=args.seed,
).learn(args.training)
agent.save(args.output / "room.zip")

COMPASS = ["east", "northeast", "north", "northwest", "west", "southwest", "south", "southeast"]
angles = np.arange(8) * np.pi / 4
sampled = verixrl.sample(
    room(),
    args.output / "room.json",
    bins={"y": (1, 20), "x": (0, 20)},
    actions={
        name: np.round([np.cos(a), np.sin(-a)], 3) + 0
        for name, a in zip(COMPASS, angles, strict=True)
    },
    labels="goal,hazard,vase",
    policy=args.output / "room.zip",
    sampled=True,
    steps=args.steps,
    runs=args.runs,
    seed=args.seed,
)
place, truth = explain_sampled(sampled, TRUTHS["navigation"])
options = verixrl.find_options(sampled.model, start=(9, 1), epsilon="0.8")
print(options)
