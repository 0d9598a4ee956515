"""Real Stable-Baselines3 models say what our readers must find."""

import io
import random
import zipfile

import gymnasium
import numpy as np
import pytest
import torch
from stable_baselines3 import A2C, DQN, PPO, SAC
from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize

import verixrl
from verixrl import InputError, Policy
from verixrl.agents.loading import open_agent, open_policy
from verixrl.core.interface import Spaces
from verixrl.core.policy import deciding

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")
LAKE = "FrozenLake-v1"


@pytest.fixture(scope="module")
def lake():
    torch.set_num_threads(1)
    return verixrl.load(f"gym:{LAKE}")


@pytest.fixture
def saved(tmp_path):
    def save(model):
        model.save(tmp_path / "agent.zip")
        return tmp_path / "agent.zip"

    return save


def scrambled(algorithm, env=LAKE, **options):
    """Large weights, so that every layer and activation matters."""
    model = algorithm("MlpPolicy", env, seed=0, policy_kwargs=options)
    for parameter in model.policy.parameters():
        torch.nn.init.normal_(parameter, std=0.5)
    return model


def assert_acts(policy, of_observations):
    mdp, asked = policy.model, deciding(policy.model)
    expected = np.asarray(of_observations)[mdp.observations[asked]]
    assert mdp.choice_actions[policy.support][asked].tolist() == expected.tolist()


@pytest.mark.parametrize("activation", ["ReLU", "Tanh", "ELU", "LeakyReLU", "Sigmoid", "SiLU"])
def test_a_dqn_keeps_its_q_values(lake, saved, activation):
    model = scrambled(DQN, activation_fn=getattr(torch.nn, activation), net_arch=[8] * 6)
    expected = model.q_net(torch.arange(16)).detach().numpy()[lake.observations]
    expected[lake.absorbing] = 0
    for source in saved(model), model:
        policy = open_policy(lake, source)
        assert_acts(policy, model.predict(np.arange(16), deterministic=True)[0])
        np.testing.assert_allclose(policy.q_values, expected.ravel(), atol=1e-5)


@pytest.mark.parametrize("algorithm", [PPO, A2C])
def test_an_actor_takes_its_likeliest_action_unless_sampled(lake, saved, algorithm):
    model = scrambled(algorithm)
    path, asked = saved(model), deciding(lake)
    chances = model.policy.get_distribution(torch.arange(16)).distribution.probs.detach().numpy()
    for source in path, model, model.policy:
        assert_acts(open_policy(lake, source), model.predict(np.arange(16), deterministic=True)[0])
        assert open_policy(lake, source).q_values is None
    for policy in open_policy(lake, f"sampled:{path}"), open_policy(lake, model, sampled=True):
        found = policy.probabilities.floats().reshape(-1, 4)
        np.testing.assert_allclose(found[asked], chances[lake.observations[asked]], rtol=1e-4)


def test_a_network_may_take_the_variables(lake, saved):
    env = gymnasium.wrappers.TransformObservation(
        gymnasium.make(LAKE), lambda state: divmod(state, 4), gymnasium.spaces.Box(0, 3, (2,))
    )
    model = scrambled(DQN, env)
    expected = model.predict(np.array([divmod(s, 4) for s in range(16)]), deterministic=True)[0]
    for source in saved(model), model:
        assert_acts(open_policy(lake, source), expected)


def test_normalised_observations_are_applied_or_the_agent_is_refused(lake, saved):
    def make():
        space = gymnasium.spaces.Box(0, 3, (2,))
        return gymnasium.wrappers.TransformObservation(
            gymnasium.make(LAKE), lambda state: divmod(state, 4), space
        )

    wrapper, raw = VecNormalize(DummyVecEnv([make])), np.array([divmod(s, 4) for s in range(16)])
    model = scrambled(A2C, wrapper).learn(50)
    scaled = (raw - wrapper.obs_rms.mean) / np.sqrt(wrapper.obs_rms.var + 1e-8)
    expected = model.predict(scaled.clip(-10, 10), deterministic=True)[0]
    assert expected.tolist() != model.predict(raw, deterministic=True)[0].tolist()
    path = saved(model)
    for source in model, A2C.load(path, env=wrapper):
        assert_acts(open_policy(lake, source), expected)
    for source in path, A2C.load(path):
        with pytest.raises(InputError, match="VecNormalize"):
            open_policy(lake, source)
    assert open_policy(lake, saved(scrambled(A2C, make()).learn(50))).is_deterministic


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_dqn_that_saw_normalised_observations_is_refused_without_their_statistics(saved, dtype):
    def make():
        space = gymnasium.spaces.Box(0, 3, (2,), dtype)
        return gymnasium.wrappers.TransformObservation(
            gymnasium.make(LAKE), lambda state: np.array(divmod(state, 4), dtype), space
        )

    mdp = verixrl.load(make())
    path = saved(DQN("MlpPolicy", VecNormalize(DummyVecEnv([make] * 4)), seed=0).learn(80))
    for source in path, DQN.load(path):
        with pytest.raises(InputError, match="VecNormalize"):
            open_policy(mdp, source)
    path = saved(DQN("MlpPolicy", make(), seed=0).learn(80))
    assert (
        open_policy(mdp, path).support.tolist() == open_policy(mdp, DQN.load(path)).support.tolist()
    )


def test_a_multi_discrete_network_counts_each_variable_from_zero(lake, saved):
    env = gymnasium.make("verixrl.worlds.environments:verixrl/Parking-v0", observation="variables")
    model, parking = scrambled(PPO, env), verixrl.load("parking")
    seen = [env.reset(seed=seed) for seed in range(50)]
    expected = model.predict(np.array([each for each, _ in seen]), deterministic=True)[0]
    for source in saved(model), model:
        actions = parking.choice_actions[open_policy(parking, source).support]
        assert [actions[info["state"]] for _, info in seen] == expected.tolist()
    with pytest.raises(InputError, match="trained on variables"):
        open_policy(lake, saved(model))


@pytest.mark.parametrize("batch", [None, 1, 3])
def test_onnx_with_any_batch_size_and_plain_modules(lake, tmp_path, batch):
    torch.manual_seed(0)
    module, path = torch.nn.Linear(16, 4), tmp_path / "agent.onnx"
    axes = None if batch else {"x": {0: "batch"}}
    example = torch.zeros(batch or 2, 16)
    torch.onnx.export(module, example, path, input_names=["x"], dynamic_axes=axes, dynamo=False)
    for source in path, module:
        assert_acts(open_policy(lake, source), module(torch.eye(16)).argmax(dim=1))
    with pytest.raises(InputError, match=r"shape \(16,\).*one-hot vector of 100"):
        open_policy(verixrl.load("two-ways"), path)


def test_a_gaussian_actor_gives_its_mean_but_is_no_policy_of_a_finite_model(lake, saved):
    model, seen = scrambled(PPO, "Pendulum-v1"), torch.rand(5, 3)
    agent = open_agent(saved(model), Spaces(model.observation_space, model.action_space))
    actions, _ = agent.choose(list(seen.numpy()), None, [None] * 5, np.random.default_rng(0))
    np.testing.assert_allclose(actions, model.predict(seen, deterministic=True)[0], atol=1e-4)
    with pytest.raises(InputError, match="continuous"):
        open_policy(lake, saved(model))


def test_other_checkpoints_are_refused_by_name(lake, saved, write):
    for model, message in (
        (scrambled(DQN, "FrozenLake8x8-v1"), "trained on 64 states"),
        (scrambled(DQN, activation_fn=torch.nn.Mish), "Mish"),
        (SAC("MlpPolicy", "Pendulum-v1", buffer_size=1), "only DQN, PPO, A2C.*py:FILE"),
    ):
        with pytest.raises(InputError, match=message):
            open_policy(lake, saved(model))
    with pytest.raises(InputError, match="no action distribution"):
        open_policy(lake, saved(scrambled(DQN)), sampled=True)
    with pytest.raises(InputError, match="ONNX Runtime cannot run it"):
        open_policy(lake, write("agent.onnx", "not a network"))


def repacked(path, change):
    data = io.BytesIO()
    with zipfile.ZipFile(path) as old, zipfile.ZipFile(data, "w") as new:
        for name in old.namelist():
            new.writestr(name, change(name, old.read(name)))
    return data.getvalue()


def test_code_in_a_checkpoint_is_not_run(lake, saved, write, tmp_path):
    class Touch:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    weights = io.BytesIO()
    torch.save({"q_net.q_net.0.weight": Touch()}, weights)
    content = repacked(
        saved(scrambled(DQN)), lambda name, old: weights.getvalue() if "policy.pth" in name else old
    )
    with pytest.raises(InputError, match="could run code"):
        open_policy(lake, write("other.zip", content))
    assert not (tmp_path / "ran").exists()


@pytest.mark.filterwarnings("ignore")
def test_damaged_checkpoints_give_a_policy_or_a_clear_error(lake, saved, write):
    rng, outcomes, path = random.Random(0), set(), saved(scrambled(DQN, net_arch=[4]))

    def damage(name, old):
        if name == "policy.pth":
            return repacked(io.BytesIO(old), damage)
        at = rng.randrange(len(old) + 1)
        return old[:at] + rng.randbytes(1) + old[at + 1 :] if name.endswith(".pkl") else old

    for _ in range(150):
        try:
            outcomes.add(type(open_policy(lake, write("other.zip", repacked(path, damage)))))
        except InputError:
            outcomes.add(InputError)
    assert outcomes == {Policy, InputError}
