"""Small Stable-Baselines3 agents for the benchmark of repair, trained once and kept in a folder."""

import gymnasium
import minigrid.wrappers
import numpy as np
import torch
from stable_baselines3 import DQN, PPO

LAYOUT = 1
"""The seed of LavaCrossing's one layout."""
torch.set_num_threads(1)


class OneLayout(gymnasium.Wrapper):
    """Every episode has the same map, and its own slips."""

    def reset(self, *, seed=None, options=None):
        later = self.unwrapped.np_random if seed is None else np.random.default_rng([seed, 1])
        start = self.env.reset(seed=LAYOUT, options=options)
        self.unwrapped.np_random = later
        return start


class Shaped(gymnasium.Wrapper):
    """For training only: it also pays for coming nearer to the goal, and charges for each step."""

    def step(self, action):
        before = sum(self.unwrapped.agent_pos)
        observation, reward, terminated, *rest = self.env.step(action)
        nearer = sum(self.unwrapped.agent_pos) - before
        reward += 0.1 * nearer - 0.005 - 0.5 * (terminated and not reward)
        return observation, reward, terminated, *rest


def crossing(slip):
    """With chance `slip`, a step takes a random action. The agent sees 7 by 7 tiles."""
    env = gymnasium.make("MiniGrid-LavaCrossingS9N1-v0")
    env = minigrid.wrappers.StochasticActionWrapper(env, prob=1 - slip)
    return minigrid.wrappers.ImgObsWrapper(env)


def flat_crossing(slip=0.5):
    env = gymnasium.wrappers.FlattenObservation(crossing(slip))
    space = gymnasium.spaces.Box(0, 64, env.observation_space.shape)
    return gymnasium.wrappers.TransformObservation(env, lambda x: x.astype("float32") / 4, space)


def lake():
    return gymnasium.make("FrozenLake8x8-v1")


def checkpoints(folder, name, count=4):
    """The files of one training run, earliest first."""
    paths = [folder / f"{name}-{number}.zip" for number in range(1, count + 1)]
    if not paths[-1].exists():
        if name == "ppo":
            env = Shaped(OneLayout(flat_crossing(slip=0.1)))
            settings = {"n_steps": 512, "batch_size": 128, "learning_rate": 1e-3, "gamma": 0.95}
            model, steps = PPO("MlpPolicy", env, seed=0, **settings), 8_000
        else:
            env = lake()
            frozen = env.unwrapped.desc.ravel() == b"F"  # The goal is too rare from the one start.
            env.unwrapped.initial_state_distrib = frozen / frozen.sum()
            settings = {"train_freq": 8, "batch_size": 256, "target_update_interval": 400}
            model = DQN("MlpPolicy", env, 1e-3, seed=0, exploration_final_eps=0.2, **settings)
            steps = 20_000
        for path in paths:
            model.learn(steps, reset_num_timesteps=False).save(path)
    return paths
