"""Explain an agent in highway-env's parking-v0, which has no model: sample one, then explain.

The agent is a hand-written stochastic controller, not a trained network. It only steers: the car
keeps a constant speed, and the bay and the parked car are the same in every episode.
"""

import gymnasium
import highway_env  # noqa: F401 (importing it registers parking-v0)
import numpy as np
from harness import arguments
from poster_tasks import TRUTHS
from sampled_agents import explain_sampled

import verixrl

args = arguments(__doc__, steps=(20_000, 300), runs=(300, 5), seed=(0, 0))
BAY, PARKED = np.array([10.0, 14.0]), np.array([-2.0, 14.0])
WALLS = np.array([35.0, 21.0])
SPEED, NEAR_CAR, NEAR_WALL = 6.0, 6.0, 3.0


class OneLayout(gymnasium.Wrapper):
    """Starts west of the parked car, facing anywhere but into the wall behind the bays."""

    def reset(self, *, seed=None, options=None):
        self.env.reset(seed=seed, options=options)
        lot = self.unwrapped
        car, parked = lot.road.vehicles
        car.position = lot.np_random.uniform([-24, -9], [-18, 12])
        car.heading, car.speed = lot.np_random.uniform(-2, 0.6), SPEED
        car.goal.position, parked.position, parked.heading = BAY, PARKED.copy(), np.pi / 2
        lot.observation_type.observe = lot.observation_type_parking.observe = self.goal_features
        return self.pose(), {}

    def step(self, action):
        _, _, terminated, truncated, info = self.env.step(action)
        return self.pose(), float(info["is_success"]), terminated, truncated, info

    def goal_features(self):
        """What highway-env itself observes, without the data frames that take most of its time."""
        car, kind = self.unwrapped.vehicle, self.unwrapped.observation_type
        achieved, desired = (
            np.array([*each.position, *each.velocity, *each.direction]) / kind.scales
            for each in (car, car.goal)
        )
        return {"observation": achieved, "achieved_goal": achieved, "desired_goal": desired}

    def pose(self):
        car = self.unwrapped.vehicle
        return np.array([*car.position, (car.heading + np.pi / 12) % (2 * np.pi)])


def controller(pose, rng):
    """Head for the bay, or for the tangent of a circle round the parked car; shy from walls."""
    position, heading = pose[:2], pose[2] - np.pi / 12
    to_bay, to_car = complex(*BAY - position), complex(*PARKED - position)
    wanted = np.angle(to_bay)
    if position[0] < PARKED[0] + 3:
        tangent = np.angle(to_car) - np.arcsin(min(1, (NEAR_CAR + 2) / abs(to_car)))
        wanted = min(wanted, tangent)
    push = -np.sign(position) * np.maximum(0, 1 - (WALLS - abs(position)) / (NEAR_WALL + 5))
    error = np.angle((np.exp(1j * wanted) + 2 * complex(*push)) / np.exp(1j * heading))
    return np.clip([2 * error + rng.normal(0, 0.25)], -1, 1).astype(np.float32)


config = {
    "vehicles_count": 1,
    "add_walls": True,
    "action": {"type": "ContinuousAction", "longitudinal": False},
    "simulation_frequency": 4,
    "policy_frequency": 2,
    "duration": 20,
    "reward_weights": [1, 1, 0, 0, 0, 0],
    "success_goal_reward": 0.2,  # With these weights: within 4 m of the bay's centre.
}
env = OneLayout(gymnasium.make("parking-v0", config=config))
env.observation_space = gymnasium.spaces.Box(-np.inf, np.inf, (3,), float)

sampled = verixrl.sample(
    env,
    args.output / "parking.json",
    bins={"x": (0, -36, 36, 24), "y": (1, -21, 21, 14), "heading": (2, 0, 2 * np.pi, 12)},
    actions={"left": [-1], "straight": [0], "right": [1]},
    labels={
        "goal": "info.is_success",
        "other": lambda pose, info: np.linalg.norm(pose[:2] - PARKED) < NEAR_CAR,
        "wall": lambda pose, info: np.min(WALLS - abs(pose[:2])) < NEAR_WALL,
    },
    policy=controller,
    steps=args.steps,
    runs=args.runs,
    seed=args.seed,
)
place, truth = explain_sampled(sampled, TRUTHS["parking"])
