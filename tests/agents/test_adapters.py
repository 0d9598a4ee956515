"""Each kind of agent on an environment's own observations. Its own `predict` is the reference."""

import json
import random
import secrets

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium import spaces, wrappers
from sb3_contrib import QRDQN, MaskablePPO, RecurrentPPO
from sb3_contrib.common.wrappers import ActionMasker
from stable_baselines3 import DQN, PPO, SAC

import verixrl
from verixrl import InputError, Mdp
from verixrl.agents.loading import open_agent, open_policy
from verixrl.core.errors import NotFiniteError
from verixrl.core.interface import Spaces

pytestmark = pytest.mark.filterwarnings("ignore")
GOAL = 'P=? [F "goal"]'
BEST = [0, 3, 3, 3, 0, 0, 0, 0, 3, 1, 0, 0, 0, 2, 1, 0]
LAKE = Spaces(spaces.Discrete(16), spaces.Discrete(4))
PRIVATE = np.random.default_rng(0)
PICTURES = PRIVATE.integers(256, size=(16, 4, 5, 3), dtype=np.uint8)
torch.set_num_threads(1)


def lake(show=None, space=None, **settings):
    env = gymnasium.make("FrozenLake-v1", **settings)
    return env if show is None else wrappers.TransformObservation(env, show, space)


def picture(state):
    return PICTURES[state]


def coordinates(state):
    return np.array(divmod(state, 4))


IMAGE = spaces.Box(0, 255, (4, 5, 3), np.uint8)
SHOWN = {
    "image": (picture, IMAGE),
    "scaled": (lambda state: np.float32(coordinates(state) / 3), spaces.Box(0, 1, (2,))),
    "multi-discrete": (coordinates, spaces.MultiDiscrete([4, 4])),
}


def scrambled(algorithm, env, policy="MlpPolicy", **options):
    model = algorithm(policy, env, seed=1, **options)
    for parameter in model.policy.requires_grad_(False).parameters():
        torch.nn.init.normal_(parameter, std=1 if parameter.ndim > 1 else 0.1)
    return model


def exported(path, function, example):
    class Graph(torch.nn.Module):
        def forward(self, x):
            return function(x)

    axes = {"x": {0: "batch"}}
    torch.onnx.export(Graph(), example, path, input_names=["x"], dynamic_axes=axes, dynamo=False)
    return path


def chosen(agent, observations, seed=0):
    rng = np.random.default_rng(seed)
    return agent.choose(observations, None, [None] * len(observations), rng)[0]


def assert_acts(env, source, expected):
    """`expected` has an action for each of the lake's tiles."""
    policy = verixrl.load_policy(env, source)
    model, live = policy.model, ~policy.model.absorbing
    tiles = model.valuations[live, :2] @ [4, 1]
    assert len(set(np.take(expected, tiles))) > 1
    assert model.choice_actions[policy.support][live].tolist() == np.take(expected, tiles).tolist()


@pytest.mark.parametrize("kind", SHOWN)
def test_a_network_is_shown_the_real_observation(kind, tmp_path):
    show, space = SHOWN[kind]
    model = scrambled(PPO, env := lake(show, space))
    model.save(tmp_path / "agent.zip")
    example = torch.zeros(2, *model.observation_space.shape)
    graph = exported(tmp_path / "a.onnx", lambda x: model.policy(x, deterministic=True)[0], example)
    expected = [int(model.predict(show(state), deterministic=True)[0]) for state in range(16)]
    for source in model, tmp_path / "agent.zip", graph:
        assert_acts(env, source, expected)
        agent = open_agent(source, Spaces(space, env.action_space))
        assert chosen(agent, list(map(show, range(16)))) == expected


def test_dictionaries_and_tuples():
    def show(state):
        return {"image": picture(state), "tile": state}

    env = lake(show, spaces.Dict(image=spaces.Box(0, 999, (4, 5, 3)), tile=spaces.Discrete(16)))
    model = scrambled(PPO, env, "MultiInputPolicy")
    assert_acts(env, model, [model.predict(show(s), deterministic=True)[0] for s in range(16)])
    cards = gymnasium.make("Blackjack-v1")
    table = np.random.default_rng(0).normal(size=(32, 11, 2, 2))
    hands = [cards.reset(seed=seed)[0] for seed in range(30)]
    for source in table, lambda hand: table[hand]:
        agent = open_agent(source, Spaces(cards.observation_space, cards.action_space))
        assert chosen(agent, hands) == [table[hand].argmax() for hand in hands]


def test_masks_bind_only_an_agent_that_reads_them(tmp_path):
    env = ActionMasker(lake(), lambda env: np.arange(4) == BEST[env.unwrapped.s])
    (model := scrambled(MaskablePPO, env)).save(path := tmp_path / "agent.zip")
    for source in model, path, f"sampled:{path}", lambda state, mask: mask.argmax():
        assert_acts(env, source, BEST)
    plain = scrambled(PPO, env)
    assert_acts(env, plain, plain.predict(np.arange(16), deterministic=True)[0])
    for source in model, path:
        with pytest.raises(InputError, match="takes action masks"):
            verixrl.load_policy(lake(), source)


def test_each_distinct_observation_is_asked_about_once_in_a_batch():
    batches = []

    class Agent:
        def act(self, observations, masks, memories):
            batches.append(observations.tolist())
            return np.eye(4, dtype=int)[observations], memories

    assert_acts(lake(lambda s: s // 4, spaces.Discrete(4)), Agent(), np.arange(16) // 4)
    assert all(len(set(batch)) == len(batch) for batch in batches)


def test_modules_of_dqn_and_cleanrl():
    class CleanRl(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.critic, self.actor = torch.nn.Linear(16, 1), torch.nn.Linear(16, 4, bias=False)
            self.actor.weight.data = np.log(7) * torch.eye(4)[BEST].T

        def get_action_and_value(self, x, action=None):
            chances = torch.distributions.Categorical(logits=self.actor(x))
            action = chances.sample() if action is None else action
            return action, chances.log_prob(action), chances.entropy(), self.critic(x)

    env = wrappers.FlattenObservation(lake())
    assert_acts(env, CleanRl(), BEST)
    drawn = verixrl.load_policy(env, CleanRl(), sampled=True).probabilities.floats()
    assert drawn[:4] == pytest.approx([0.7, 0.1, 0.1, 0.1])
    dqn, quantiles = (
        scrambled(each, lake(), buffer_size=1, policy_kwargs={"net_arch": []})
        for each in (DQN, QRDQN)
    )
    for model, source in (dqn, dqn.q_net), (dqn, dqn.q_net.q_net), (quantiles, quantiles):
        assert_acts(lake(), source, model.predict(np.arange(16), deterministic=True)[0])


def test_an_overridden_predict_is_what_runs():
    class Shielded(PPO):
        def predict(self, observation, state=None, episode_start=None, deterministic=False):
            return np.take(BEST, observation), None

    assert_acts(lake(), scrambled(Shielded, lake()), BEST)


def test_a_recurrent_model_keeps_its_memory():
    model = scrambled(RecurrentPPO, lake(), "MlpLstmPolicy", policy_kwargs={"lstm_hidden_size": 8})
    histories = np.random.default_rng(0).integers(16, size=(6, 8))
    agent, rng = open_agent(model, LAKE), np.random.default_rng(0)
    states, drawn, exact, differs = [None] * 8, [None] * 8, [None] * 8, False
    for seen in histories.tolist():
        own = [model.predict(*each, deterministic=True) for each in zip(seen, states, strict=True)]
        expected, states = map(list, zip(*own, strict=True))
        actions, drawn = agent.choose(seen, None, drawn, rng)
        rows, exact = agent.act(seen, None, exact)
        assert actions == rows.argmax(axis=1).tolist() == expected
        differs |= chosen(agent, seen) != expected
    assert differs


def test_sac_is_rescaled_and_ppo_clipped_through_onnx(tmp_path):
    env = gymnasium.make("Pendulum-v1")
    seen = [env.reset(seed=seed)[0] for seed in range(20)]
    sac, ppo = (
        scrambled(SAC, env, buffer_size=1, policy_kwargs={"net_arch": []}),
        scrambled(PPO, env),
    )
    for model, function in (
        (sac, lambda x: sac.actor(x, True)),
        (ppo, lambda x: ppo.policy(x, True)),
    ):
        expected = model.predict(np.array(seen), deterministic=True)[0]
        for source in model, exported(tmp_path / "a.onnx", function, torch.zeros(2, 3)):
            agent = open_agent(source, Spaces(env.observation_space, env.action_space))
            np.testing.assert_allclose(chosen(agent, seen), expected, atol=1e-5)


@pytest.mark.parametrize(
    "draw",
    [
        random.random,
        np.random.rand,
        lambda: PRIVATE.random(),
        random.Random(0).random,
        lambda: float(torch.rand(())),
        lambda: np.random.default_rng().random(),
        lambda: secrets.randbelow(10**9) / 10**9,
    ],
)
def test_even_a_very_rare_draw_is_found(draw):
    with pytest.raises(NotFiniteError, match="draws random numbers"):
        verixrl.load_policy("two-ways", lambda state: "north" if draw() < 1e-9 else "east")


def test_agents_that_draw_are_seeded_and_leave_their_generators_alone(tmp_path):
    def coin(x):
        return (torch.rand_like(x) < 0.5).long()

    before = random.getstate(), PRIVATE.bit_generator.state
    for source in (
        lambda state: random.randrange(2),
        lambda state: PRIVATE.integers(2),
        lambda state, rng: rng.integers(2),
        lambda state: coin(torch.zeros(())),
        exported(tmp_path / "coin.onnx", coin, torch.zeros(2)),
    ):
        first, again, other = (chosen(open_agent(source, LAKE), [0] * 400, s) for s in (0, 0, 1))
        assert first == again != other
        assert np.mean(first) == pytest.approx(0.5, abs=0.1)
        with pytest.raises(NotFiniteError):
            open_agent(source, LAKE).act([0], None, [None])
    assert before == (random.getstate(), PRIVATE.bit_generator.state)


def test_check_judges_runs_of_an_agent_that_draws(tmp_path):
    env = lake(desc=["SG", "HF"], is_slippery=False)  # Down is a hole, and right the goal.
    graph = exported(
        tmp_path / "a.onnx", lambda x: 1 + (torch.rand_like(x) < 0.5).long(), torch.zeros(2)
    )
    for source in graph, lambda state: random.choice([1, 2]):
        result = verixrl.check(env, GOAL, policy=source, jobs=1)
        assert result.method == "statistical"
        assert 0.4 < result.value.lower < 0.5 < result.value.upper < 0.6
    assert verixrl.check(env, GOAL, policy=lambda state: {1: 0.5, 2: 0.5}).value.lower == 0.5


def test_a_recurrent_model_is_checked_as_its_episodes_go():
    env = lake(desc=["SFFF", "FFFF", "FFFF", "FFFG"], is_slippery=False, max_episode_steps=4)
    model = scrambled(RecurrentPPO, env, "MlpLstmPolicy", policy_kwargs={"lstm_hidden_size": 8})
    tile, state, tiles = env.reset(seed=0)[0], None, []
    for _ in range(4):
        action, state = model.predict(tile, state, deterministic=True)
        tiles.append(tile := env.step(int(action))[0])
    row, col = divmod(tiles[-1], 4)
    result = verixrl.check(env, f"P=? [X X X X (row={row} & col={col})]", policy=model)
    assert (result.method, result.value.lower) == ("exact", 1) and len(set(tiles)) > 1


def test_sample_shows_images_and_masks():
    env = ActionMasker(lake(picture, IMAGE), lambda env: np.arange(4) != BEST[env.unwrapped.s])
    model = scrambled(MaskablePPO, env)

    def tile(image, info):
        return {"tile": int((image == PICTURES).all(axis=(1, 2, 3)).argmax())}

    recording = verixrl.sample(env, abstraction=tile, policy=model, steps=200, runs=1).recording
    for state, action in zip(recording.agent.state, recording.agent.action, strict=True):
        seen = recording.states[state][0]
        mask = np.arange(4) != BEST[seen]
        assert action == model.predict(picture(seen), deterministic=True, action_masks=mask)[0]


def test_a_hidden_memory_is_refused():
    visited = set()

    def act(state):
        visited.add(state)
        return "east" if len(visited) > 20 else "south"

    with pytest.raises(InputError, match="two answers to one observation"):
        verixrl.load_policy("two-ways", act)


def test_a_near_tie_goes_as_it_does_for_one_observation(tmp_path):
    env = lake(*SHOWN["image"])
    head = (model := scrambled(PPO, env)).policy.action_net
    head.weight[:], head.bias[:] = head.weight[0] * (1 + 1e-7 * torch.randn(4, 64)), 0
    model.save(tmp_path / "agent.zip")
    expected = [model.predict(picture(state), deterministic=True)[0] for state in range(16)]
    for source in model, tmp_path / "agent.zip":
        assert_acts(env, source, expected)


def test_without_observations_a_network_must_fit_in_one_way(tmp_path, write):
    room = verixrl.load(write("room.txt", "SFFF\nFFFF\nFFFF\nFFFG\n"))
    for model in room, verixrl.load("gym:FrozenLake-v1"):
        with pytest.raises(InputError, match=r"from 0 to 1.*py:FILE"):
            open_policy(model, scrambled(PPO, lake(*SHOWN["scaled"])))
    ladder = Mdp.from_successors(lambda s: {"stay": [(1, s)], "up": [(1, min(s + 1, 5))]}, 3)
    graph = exported(tmp_path / "a.onnx", lambda x: (x[:, 0] < 4).long(), torch.zeros(2, 1))
    with pytest.raises(
        InputError, match=r"could be the state's number .* or the variables' values"
    ):
        open_policy(ladder, graph)


def test_an_agent_from_the_users_own_file(cli, write):
    write("lake_table.py", f"BEST = {BEST}")
    source = "from lake_table import BEST\nprint('loading')\ndef act(state): return BEST[state]\n"
    path = write("my_agent.py", source + "def broken(state): return 1 / 0\nclass Kind: pass\n")
    command = "check", "gym:FrozenLake-v1", GOAL, "--time-limit", "none", "--policy"
    assert "14/17" in json.dumps(
        json.loads(cli(*command, f"py:{path}:act", "--json").stdout)["value"]
    )
    for text, message in (
        (f"py:{path}:broken", "my_agent.py, line 4"),
        (f"py:{path}:absent", "defines no absent"),
        (f"py:{path}:Kind", "is a class"),
        (f"py:{path}", "expected py:FILE.py:NAME"),
        (f"py:{write('bad.py', 'def (')}:act", "SyntaxError"),
        (f"py:{write('quits.py', 'raise SystemExit(1)')}:act", "SystemExit"),
        ("py:absent.py:act", "cannot be read"),
    ):
        result = cli(*command, text)
        assert result.exit_code == 2 and message in " ".join(result.stderr.split())
