"""The simulator examples, at a size too small to find the true formula reliably."""

import numpy as np

from tests.examples.test_experiments import run as run


def test_highway_parking(run):
    names = run("highway_parking", "parking.json", "parking.policy.csv")
    assert names["truth"].successes == names["truth"].runs == 5
    env = names["env"]
    env.reset(seed=0)
    env.step(np.array([0.5]))
    observer = env.unwrapped.observation_type
    for key, theirs in type(observer).observe(observer).items():
        assert np.allclose(env.goal_features()[key], theirs)


def test_continuous_navigation(run):
    names = run("continuous_navigation", "room.json", "room.policy.csv", "room.zip")
    assert names["truth"].runs == 10
    assert names["options"].verified
    assert all(each.simulator_success.runs == 10 for each in names["options"].options)
    assert "about a model estimated from" in " ".join(str(names["options"]).split())
