"""Does `check` agree with plain Gymnasium episodes, in which the agent's own `predict` acts?

    python benchmarks/agreement.py [FOLDER [WORD ...]]

Trained agents are kept in FOLDER, and the words choose cases by name. Each agent is a real
Stable-Baselines3 model that first imitates a scripted teacher; the PPOs then learn a little.
"""

import random
import sys
import tempfile
import time
import warnings
from collections import deque
from pathlib import Path

import gymnasium as gym
import numpy as np
import torch
from gymnasium import spaces, wrappers
from minigrid.wrappers import ImgObsWrapper, ReseedWrapper, StochasticActionWrapper
from sb3_contrib import MaskablePPO, RecurrentPPO
from sb3_contrib.common.wrappers import ActionMasker
from scipy.stats import binomtest
from stable_baselines3 import DQN, PPO, SAC

import verixrl

EPISODES, CONFIDENCE = 300, 0.999
LESSONS, UPDATES, PPO_STEPS = 4000, 800, 1024
GOAL = 'P=? [F "goal"]'
BEST_ON_LAKE = [0, 3, 3, 3, 0, 0, 0, 0, 3, 1, 0, 0, 0, 2, 1, 0]
FOLDER = Path(sys.argv[1] if len(sys.argv) > 1 else tempfile.mkdtemp())


def on_lake(env):
    return BEST_ON_LAKE[env.unwrapped.s]


def at_blackjack(env):
    total, dealer, ace = env.unwrapped._get_obs()
    return int(total < (18 if ace else 13 if 2 <= dealer <= 6 else 17))


def in_minigrid(env):
    """The first action of a shortest way to the key, the door or the goal."""
    env = env.unwrapped
    shut = any(each and each.type == "door" and not each.is_open for each in env.grid.grid)
    target = ("door" if env.carrying else "key") if shut else "goal"
    start = (*map(int, env.agent_pos), int(env.agent_dir))
    queue, first = deque([start]), {start: None}
    while queue:
        x, y, facing = here = queue.popleft()
        dx, dy = ((1, 0), (0, 1), (-1, 0), (0, -1))[facing]
        ahead = env.grid.get(x + dx, y + dy)
        if ahead and ahead.type == target:
            return {"goal": 2, "key": 3, "door": 5}[target] if here == start else first[here]
        moves = [(x, y, (facing - 1) % 4), (x, y, (facing + 1) % 4)]
        if ahead is None or (ahead.type == "door" and ahead.is_open):
            moves.append((x + dx, y + dy, facing))
        for action, there in enumerate(moves):
            if there not in first:
                first[there] = action if here == start else first[here]
                queue.append(there)
    return 0


def trained(name, env, teacher, algorithm=PPO, policy="MlpPolicy"):
    if (path := FOLDER / f"{name}.zip").exists():
        return algorithm.load(path)
    learns = algorithm in (PPO, MaskablePPO)
    options = {"n_steps": 512, "learning_rate": 5e-5} if learns else {"buffer_size": 1}
    model, rng = algorithm(policy, env, seed=0, **options), np.random.default_rng(0)
    seen, wanted, observation = [], [], env.reset(seed=0)[0]
    for _ in range(LESSONS):
        seen.append(model.policy.obs_to_tensor(observation)[0])
        wanted.append(teacher(env))
        action = wanted[-1] if rng.random() < 0.8 else rng.integers(min(3, env.action_space.n))
        observation, _, terminated, truncated, _ = env.step(action)
        if terminated or truncated:
            observation = env.reset()[0]
    seen, wanted = torch.cat(seen), torch.tensor(wanted)
    optimiser = torch.optim.Adam(model.policy.parameters(), 0.01)
    for _ in range(UPDATES):
        rows = torch.as_tensor(rng.integers(LESSONS, size=128))
        if learns:
            scores = model.policy.get_distribution(seen[rows]).distribution.logits
        else:
            scores = model.q_net(seen[rows])
        optimiser.zero_grad()
        torch.nn.functional.cross_entropy(scores, wanted[rows]).backward()
        optimiser.step()
    model.learn(PPO_STEPS if learns else 0).save(path)
    return model


def predicting(model, sampled=False):
    """A function that starts an episode, and gives its function from observations to actions."""

    def start(env):
        state = None

        def act(observation):
            nonlocal state
            masks = {"action_masks": env.action_masks()} if isinstance(model, MaskablePPO) else {}
            action, state = model.predict(observation, state, deterministic=not sampled, **masks)
            return action if action.ndim else int(action)

        return act

    return start


def exported(name, function, example):
    class Graph(torch.nn.Module):
        def forward(self, observation):
            return function(observation)

    path, axes = FOLDER / f"{name}.onnx", {"observation": {0: "batch"}}
    torch.onnx.export(
        Graph(), example, path, input_names=["observation"], dynamic_axes=axes, dynamo=False
    )
    return path


def lake(show=None, space=None):
    env = gym.make("FrozenLake-v1")
    return env if show is None else wrappers.TransformObservation(env, show, space)


def minigrid(name, *layers):
    env = gym.make(f"MiniGrid-{name}-v0")
    for layer in layers:
        env = layer(env)
    return ImgObsWrapper(env)


def ppo(name, env, teacher, source=lambda model, path: model, sampled=False):
    model = trained(name, env, teacher)
    return env, source(model, FOLDER / f"{name}.zip"), predicting(model, sampled)


def checkpoint(model, path):
    return path


def masked():
    def mask(env):  # The teacher's favourite, left, is forbidden in the second column.
        return np.array([env.unwrapped.s % 4 != 1, True, True, env.unwrapped.s != 1])

    env = ActionMasker(lake(), mask)
    model = trained("masked", env, on_lake, MaskablePPO)
    return env, model, predicting(model)


def drawing_function():
    def act(state):
        return random.randrange(4) if random.random() < 0.1 else BEST_ON_LAKE[state]

    return lake(), act, lambda env: act


def drawing_graph():
    model = trained("lake", lake(), on_lake)
    model.policy.requires_grad_(False).action_net.weight /= 3
    path = exported("drawing", lambda x: model.policy(x, deterministic=False)[0], torch.zeros(2))
    return lake(), path, predicting(model, sampled=True)


def multi_discrete_graph():
    env = lake(lambda state: np.array(divmod(state, 4)), spaces.MultiDiscrete([4, 4]))
    model = trained("multi-discrete", env, on_lake)
    policy = model.policy.requires_grad_(False)
    path = exported("multi", lambda x: policy(x, deterministic=True)[0], torch.zeros(2, 2))
    return env, path, predicting(model)


def picture(state):
    image = np.zeros((4, 4, 3), np.uint8)
    image[divmod(state, 4)] = 255, 128, 0
    return image


def sac_graph():
    env = gym.make("Pendulum-v1", max_episode_steps=15)
    model = SAC("MlpPolicy", env, buffer_size=1, seed=0, policy_kwargs={"net_arch": []})
    actor = model.actor.requires_grad_(False)
    actor.mu.weight[:] = torch.tensor([0, 0, 1.0])  # Push along the swing.
    path = exported("sac", lambda x: actor(x, deterministic=True), torch.zeros(2, 3))
    return env, path, predicting(model), "P=? [F obs[2] > 7]", lambda seen, _: seen[2] > 7


def recurrent():
    env = gym.make("FrozenLake-v1", max_episode_steps=6)
    model = RecurrentPPO("MlpLstmPolicy", env, seed=0, policy_kwargs={"lstm_hidden_size": 8})
    for parameter in model.policy.parameters():
        torch.nn.init.normal_(parameter)
    return env, model, predicting(model), 'P=? [F "hole"]', lambda seen, _: seen in (5, 7, 11, 12)


def cleanrl():
    class Agent(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.critic, self.actor = torch.nn.Linear(16, 1), torch.nn.Linear(16, 4)
            self.actor.weight.data = 4 * torch.eye(4)[BEST_ON_LAKE].T

        def get_action_and_value(self, x, action=None):
            chances = torch.distributions.Categorical(logits=self.actor(x))
            action = chances.sample() if action is None else action
            return action, chances.log_prob(action), chances.entropy(), self.critic(x)

    agent, env = Agent(), wrappers.FlattenObservation(lake())
    return env, agent, lambda env: lambda x: int(agent.actor(torch.tensor(x).float()).argmax())


def q_net():
    model = trained("dqn", lake(), on_lake, DQN)
    return lake(), model.q_net, predicting(model)


CASES = {
    "MaskablePPO, live": masked,
    "A function that draws": drawing_function,
    "An ONNX graph that draws": drawing_graph,
    "PPO on scaled coordinates": lambda: ppo(
        "scaled", lake(lambda s: np.float32(divmod(s, 4)) / 3, spaces.Box(0, 1, (2,))), on_lake
    ),
    "ONNX with MultiDiscrete input": multi_discrete_graph,
    "PPO on images, checkpoint": lambda: ppo(
        "images", lake(picture, spaces.Box(0, 255, (4, 4, 3), np.uint8)), on_lake, checkpoint
    ),
    "SAC through ONNX": sac_graph,
    "RecurrentPPO": recurrent,
    "A CleanRL module": cleanrl,
    "dqn.q_net": q_net,
    "LavaGapS7": lambda: ppo("gap", minigrid("LavaGapS7"), in_minigrid),
    "LavaCrossingS9N1, StochasticActionWrapper": lambda: ppo(
        "crossing", minigrid("LavaCrossingS9N1", StochasticActionWrapper), in_minigrid
    ),
    "DoorKey-5x5, checkpoint": lambda: ppo("key", minigrid("DoorKey-5x5"), in_minigrid, checkpoint),
    "FourRooms, one layout, sampled": lambda: ppo(
        "room",
        minigrid("FourRooms", lambda env: ReseedWrapper(env, seeds=(1,))),
        in_minigrid,
        lambda model, path: f"sampled:{path}",
        sampled=True,
    ),
    "FourRooms, all layouts": lambda: ppo("rooms", minigrid("FourRooms"), in_minigrid),
    "Dynamic-Obstacles-5x5": lambda: ppo("balls", minigrid("Dynamic-Obstacles-5x5"), in_minigrid),
    "Blackjack": lambda: ppo(
        "cards", wrappers.FlattenObservation(gym.make("Blackjack-v1")), at_blackjack
    ),
    "Frozen Lake, frame stack": lambda: ppo(
        "stack", wrappers.FrameStackObservation(lake(), 3), on_lake
    ),
    "Frozen Lake, StickyAction": lambda: ppo(
        "sticky", wrappers.StickyAction(lake(), 0.25), on_lake
    ),
}


def compared(title, env, agent, start, question=GOAL, holds=lambda _, reward: reward > 0):
    """Print rows, and yield whether each agrees. An agent that never fails also gets a deadline."""
    arrivals = []
    for seed in range(EPISODES):
        observation, act, over, steps = env.reset(seed=seed)[0], start(env), False, 0
        while not over:
            observation, reward, terminated, truncated, _ = env.step(act(observation))
            steps, held = steps + 1, holds(observation, reward)
            arrivals += [steps] * bool(held)
            over = held or terminated or truncated
    asked = [(title, question, len(arrivals))]
    if len(arrivals) == EPISODES:
        bound = int(np.median(arrivals))
        in_time = sum(steps <= bound for steps in arrivals)
        asked.append((f"The same, in {bound} steps", question.replace("F", f"F<={bound}"), in_time))
    for name, text, successes in asked:
        began = time.process_time()
        result = verixrl.check(env, text, policy=agent)
        seconds = time.process_time() - began
        low, high = binomtest(successes, EPISODES).proportion_ci(CONFIDENCE)
        lower, upper = float(result.value.lower), float(result.value.upper)
        found = f"{lower:.4f}" if upper - lower < 1e-6 else f"{lower:.3f} to {upper:.3f}"
        plain = f"{successes / EPISODES:.3f} ({low:.3f} to {high:.3f})"
        agrees = lower <= high and low <= upper
        cells = name, found, result.method, plain, f"{seconds:.1f}", "yes" if agrees else "NO"
        print("|", " | ".join(cells), "|", flush=True)
        yield agrees


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    print(
        "| Agent | `check` | Method | Plain episodes | CPU seconds | Agree |",
        "|---" * 6 + "|",
        sep="\n",
    )
    verdicts = []
    for title, case in CASES.items():
        if not sys.argv[2:] or any(word in title for word in sys.argv[2:]):
            for seed_all in (random.seed, torch.manual_seed):
                seed_all(0)
            verdicts += compared(title, *case())
    sys.exit(not all(verdicts))
