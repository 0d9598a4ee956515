"""Train a Stable-Baselines3 DQN on Frozen Lake, and verify it from its checkpoint and from ONNX.

Both must give the same exact chance of reaching the goal within Gymnasium's 100 steps, and runs
in Gymnasium itself must agree with it.
"""

import warnings

import gymnasium
import torch
from harness import arguments, observed, print_table
from scipy.stats import binomtest
from stable_baselines3 import DQN

import verixrl

args = arguments(__doc__, steps=(60_000, 4000), runs=(2000, 200), seed=(0, 0))
torch.set_num_threads(1)
env = gymnasium.make("FrozenLake-v1")
settings = {"learning_rate": 1e-3, "batch_size": 128, "target_update_interval": 250}
model = DQN("MlpPolicy", env, gamma=0.95, exploration_fraction=0.5, seed=args.seed, **settings)
model.learn(args.steps)

checkpoint, onnx = args.output / "dqn.zip", args.output / "dqn.onnx"
model.save(checkpoint)
with warnings.catch_warnings(action="ignore"):
    axes = {"state": {0: "batch"}}
    torch.onnx.export(
        model.q_net, torch.arange(2), onnx, input_names=["state"], dynamic_axes=axes, dynamo=False
    )

in_time = f'P=? [F<={env.spec.max_episode_steps} "goal"]'
first, second = (verixrl.check(env, in_time, policy=path) for path in (checkpoint, onnx))
print(first)


def reaches_goal(seed):
    (state, _), over = env.reset(seed=seed), False
    while not over:
        action = int(model.predict(state, deterministic=True)[0])
        state, reward, terminated, truncated, _ = env.step(action)
        over = terminated or truncated
    return reward > 0


successes = sum(map(reaches_goal, range(args.runs)))
rows = [
    ["checkpoint, exact", first.value],
    ["ONNX, exact", second.value],
    [f"{args.runs} runs in Gymnasium (95%)", observed(successes, args.runs)],
]
print_table(in_time, ["from", "probability"], rows)
if first.value != second.value or binomtest(successes, args.runs, float(first.value)).pvalue < 1e-3:
    raise SystemExit("They disagree.")
