"""Which of a file's rewards an option's value is."""

from fractions import Fraction

import pytest

import verixrl

# From x=0, `walk` takes two safe steps to the goal and `jump` takes one that hurts.
MODEL = """mdp
module walker
  x : [0..2];
  [walk] x<2 -> (x'=x+1);
  [jump] x=0 -> (x'=2);
  [wait] x!=1 -> true;
endmodule
rewards "bruises" [jump] true : 8; [wait] x=0 : 5; [walk] true : 1; endrewards
rewards "rest" x=2 : 3; endrewards
"""


@pytest.fixture
def walker(write):
    return write("walker.prism", MODEL)


@pytest.mark.parametrize(
    ("flags", "value", "action", "words"),
    [
        ({}, Fraction(1, 2), "jump", "reaching the goal"),
        ({"reward": "rest"}, 3, "jump", 'the reward "rest"'),
        ({"reward": "bruises"}, 10, "wait", 'the reward "bruises"'),
        ({"cost": "bruises"}, Fraction(-3, 2), "walk", 'the cost "bruises" until a goal, negated'),
    ],
)
def test_the_value_follows_the_flags_and_is_named(walker, flags, value, action, words):
    loaded = verixrl.load(walker, gamma="1/2", **flags)
    for model, given in ((walker, flags), (loaded, {})):
        result = verixrl.verify_corridor(
            model, interior="x<2", terminal="x=2", goal="x=2", gamma="1/2", **given
        )
        assert (result.optimal_value.lower, result.option.policy[0][1]) == (value, action)
        assert result.option.reaches_goal.lower == (action != "wait")
        assert f"The value is that of {words}." in " ".join(str(result).split())


def test_a_cost_is_what_plain_r_means(walker):
    assert verixrl.check(walker, "Rmax=? [C<=2]", cost="rest").value.lower == 3


def test_a_cost_needs_a_file_and_excludes_a_reward(walker):
    for model, flags in (("two-ways", {}), (walker, {"reward": "rest"})):
        with pytest.raises(verixrl.InputError, match=r"cost.* cannot apply"):
            verixrl.load(model, cost="bruises", **flags)


# `near` is a goal after one step, and is left at once. `far` is one after two, and can be held.
LEAVING = """mdp
module walker
  x : [0..4];
  [near] x=0 -> (x'=1);
  [far] x=0 -> (x'=2);
  [on] x=1 -> 0.5 : (x'=4) + 0.5 : (x'=0);
  [on] x=2 -> (x'=3);
  [on] x>2 -> true;
endmodule
"""


@pytest.mark.parametrize("rewards", ["", 'rewards "time" true : 1; endrewards'])
def test_a_goal_that_is_left_is_worth_reaching_it(write, tmp_path, rewards):
    path, proof = write("leaving.prism", LEAVING + rewards), tmp_path / "proof.json"
    flags = {"goal": "x=1 | x=3", "gamma": "0.9", "coordinates": "x"}
    for result in (
        verixrl.find_options(path, **flags),
        verixrl.verify_corridor(verixrl.load(path, **flags), interior="x<3", terminal="goal"),
    ):
        assert result.optimal_value.lower == result.options[0].value.lower == Fraction(9, 10)
        assert (result.options[0].policy[0][1], result.storm_coverage.name) == ("near", "FILE")
        verixrl.save_certificate(result, proof)
        assert verixrl.audit(proof, path, **flags).passed
        assert not verixrl.audit(proof, path, **flags | {"goal": "x=1"}).passed
    leaves = verixrl.check(path, "P=? [F<=2 x=4]", policy=result.options[0], **flags)
    assert leaves.value.lower == Fraction(1, 2)


def test_a_cost_counts_until_a_goal(write, tmp_path):
    path = write("leaving.prism", f'{LEAVING} rewards "time" true : 1; endrewards')
    flags = {"goal": "x=3", "gamma": "0.9", "coordinates": "x", "cost": "time"}
    result = verixrl.find_options(path, **flags)
    assert (result.options[0].value.lower, result.storm_coverage.name) == (Fraction("-1.9"), "FILE")
    verixrl.save_certificate(result, tmp_path / "proof.json")
    assert verixrl.audit(tmp_path / "proof.json", path, **flags).passed


def test_an_agent_is_confirmed_whatever_it_does_in_a_goal(walker, tmp_path):
    flags = {"goal": "x=1", "gamma": "1/2"}
    path = walker.with_name("choosing.prism")
    path.write_text(MODEL.replace("x!=1", "true"))
    flags["policy"] = lambda state: {"walk": 0.5, "wait": 0.5} if state[0] < 2 else "wait"
    result = verixrl.verify_corridor(path, interior="x=0", terminal="goal", **flags)
    assert result.benchmark_value.lower == Fraction(1, 3)
    verixrl.save_certificate(result, tmp_path / "proof.json")
    assert verixrl.audit(tmp_path / "proof.json", path, **flags).agent_confirmed
