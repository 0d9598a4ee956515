"""Stable-Baselines3's PPO, A2C and DQN on the tasks of deep_agents.py."""

import gymnasium
import numpy as np
import torch
from deep_agents import GAMMA, Copies, observations
from stable_baselines3 import A2C, DQN, PPO
from stable_baselines3.common.vec_env import VecEnv

COPIES, STEPS = 16, 120_000
LEARNERS = {
    "PPO": (PPO, {"n_steps": 128, "batch_size": 256, "n_epochs": 8, "ent_coef": 0.01}),
    "A2C": (A2C, {"ent_coef": 0.01}),
    "DQN": (
        DQN,
        {
            "train_freq": 2,
            "batch_size": 128,
            "target_update_interval": 1000,
            "exploration_fraction": 0.4,
        },
    ),
}


class Episodes(VecEnv):
    """`Copies` as Stable-Baselines3 wants them: quicker than one environment for each."""

    def __init__(self, task, random):
        self.copies, self.seen = Copies(task, random, COPIES), observations(task).numpy()
        space = gymnasium.spaces.Box(-2, 2, self.seen.shape[1:])
        super().__init__(COPIES, space, gymnasium.spaces.Discrete(4))

    def reset(self):
        return self.seen[self.copies.states]

    def step_async(self, actions):
        self.actions = actions

    def step_wait(self):
        rewards, after, going = self.copies.step(self.actions)
        cut = ~going & ~self.copies.task.model.absorbing[after]
        infos = [
            {"terminal_observation": self.seen[state], "TimeLimit.truncated": truncated}
            for state, truncated in zip(after, cut, strict=True)
        ]
        return self.reset(), rewards.astype(np.float32), ~going, infos

    def get_attr(self, *_):
        return [None] * COPIES

    close = set_attr = env_method = env_is_wrapped = get_attr


def trained(task, algorithm, random):
    """Each state's action probabilities."""
    torch.set_num_threads(1)
    (learner, settings), env = LEARNERS[algorithm], Episodes(task, random)
    seed = int(random.integers(2**31))
    model = learner("MlpPolicy", env, 1e-3, gamma=GAMMA, seed=seed, **settings).learn(STEPS)
    if algorithm == "DQN":
        return np.eye(4)[model.predict(env.seen, deterministic=True)[0]]
    chances = model.policy.get_distribution(observations(task)).distribution.probs
    return chances.detach().numpy().astype(float)
