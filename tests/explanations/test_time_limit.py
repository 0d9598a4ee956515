"""What `explain` says of an environment whose episodes are cut off."""

import re

import verixrl

LAKE = "gym:FrozenLake-v1"


def test_the_evidence_keeps_within_the_time_limit():
    agent = verixrl.check(LAKE, 'Pmax=? [F "goal"]', time_limit="none").optimal_policy
    found = verixrl.explain(LAKE, agent, time_limit=20)
    (part,) = found.parts
    assert int(re.search(r"within (\d+) steps", part.english)[1]) <= 20
    in_time = verixrl.check(LAKE, 'P=? [F "goal"]', policy=agent, time_limit=20).value
    assert part.agent.lower <= in_time.upper
    assert "82.4% if the time limit of 20 steps is lifted" in " ".join(str(found).split())
