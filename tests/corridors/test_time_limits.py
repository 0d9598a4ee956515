import json

import gymnasium
import pytest

import verixrl

LAKE = "gym:FrozenLake8x8-v1"


@pytest.fixture(scope="module")
def patient():
    return verixrl.find_options(LAKE, gamma="0.999", epsilon="0.5", top=1)


def test_the_chance_in_time_is_that_of_real_episodes(patient):
    option, env, wins = patient.options[0], gymnasium.make("FrozenLake8x8-v1"), 0
    for seed in range(1500):
        (seen, _), memory, over = env.reset(seed=seed), None, False
        while not over:
            action, memory = option.predict(seen, memory)
            seen, reward, *ends, _ = env.step(action)
            over = any(ends)
        wins += reward
    assert float(option.reaches_goal_in_time) == pytest.approx(wins / 1500, abs=0.03)
    assert float(option.reaches_goal) > wins / 1500 + 0.06


def test_every_view_gives_the_chance_in_time(patient, tmp_path):
    share = f"{float(patient.options[0].reaches_goal_in_time):.1%}"
    patient.report(tmp_path / "page.html")
    route = verixrl.verify_corridor(LAKE, patient.options[0], gamma="0.999")
    for text in (str(patient), (tmp_path / "page.html").read_text(), route.headline()):
        assert "in 200 steps" in text
        assert share in text
    assert json.loads(patient.to_json())["time_limit"] == 200


def test_a_limit_shorter_than_any_route_leaves_no_chance():
    plain = {"const": "is_slippery=False", "top": 1}
    for steps, chance in ((13, 0), (14, 1)):  # The goal is 14 steps away.
        for wishes in ({}, {"via": "row=0 & col=7"}):
            found = verixrl.find_options(LAKE, time_limit=steps, **plain, **wishes)
            assert found.options[0].reaches_goal_in_time.midpoint == chance
    lifted = verixrl.find_options(LAKE, time_limit="none", **plain)
    assert lifted.options[0].reaches_goal_in_time is None
