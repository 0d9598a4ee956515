"""Small deep agents with a known goal, on random layouts. No agent sees a formula.

Each is a network with two hidden layers that maps its position to actions, trained on a reward by
PPO, A2C or DQN: 1 at the dock (after the key, where there is one), 0.3 for the key, -0.3 for each
step on an avoided region, and -0.005 a step. An agent that only has to stay safe gets only the
region's penalty.
"""

from dataclasses import dataclass
from fractions import Fraction

import numpy as np
import torch
from torch import nn

import verixrl
from verixrl.core.rationals import Rationals
from verixrl.core.states import Variable

REGIONS = ("lava", "rug", "vase")
KINDS = ("reach", "avoid one", "avoid one", "avoid two", "safety", "key")
MOVES = {"north": (-1, 0), "south": (1, 0), "east": (0, 1), "west": (0, -1)}
GAMMA, EPISODE_STEPS, COPIES, STEPS = 0.97, 60, 128, 160_000


@dataclass(frozen=True)
class Task:
    model: verixrl.Mdp
    kind: str
    avoided: tuple[str, ...]
    successors: np.ndarray
    """By state and move."""
    slip: float

    @property
    def truth(self):
        goal = {"safety": [], "key": ["F(key & F(dock))"]}.get(self.kind, ["F(dock)"])
        kept = [f"G({' & '.join(f'!{x}' for x in self.avoided)})"] * bool(self.avoided)
        return " & ".join(goal + kept)

    def outcomes(self):
        """By state and action, the distribution of the next state."""
        n = len(self.successors)
        table = np.zeros((n, 4, n))
        for action, move, chance in slips(self.slip):
            np.add.at(table, (np.arange(n), action, self.successors[:, move]), chance)
        return table

    def rewards(self, avoided):
        """By state and next state."""
        labels, held = self.model.labels, self.model.valuations[:, -1] * (self.kind == "key")
        paid = np.zeros((len(held),) * 2) - 0.3 * sum(labels[name] for name in avoided)
        if self.kind != "safety":
            paid += labels["dock"] * (held if self.kind == "key" else 1) - 0.005
        return (paid + 0.3 * (held > held[:, None])) * ~self.model.absorbing[:, None]


def slips(slip):
    for action in range(4):
        yield action, action, 1 - slip
        yield from ((action, side, slip / 2) for side in ((2, 3) if action < 2 else (0, 1)))


def layout(random, kind, many_starts):
    """Each region is two rectangles. The dock ends an episode, except in a safety task."""
    side, keyed = int(random.integers(8, 12)), kind == "key"
    tiles = np.full((side, side), "", "U4")
    for name in random.permutation(REGIONS * 2):
        (top, left), (height, width) = random.integers(side - 1, size=2), random.integers(1, 5, 2)
        tiles[top : top + height, left : left + min(width, 9 // height)] = name
    start, dock, key = map(tuple, random.permutation(np.argwhere(tiles == ""))[:3])
    tiles[dock], tiles[key] = "dock", "key" * keyed
    if set(REGIONS) - set(tiles.flat) or np.abs(np.subtract(start, dock)).sum() < side // 2 + 2:
        return layout(random, kind, many_starts)
    shape = (side, side, 2)[: 2 + keyed]
    states = np.array(list(np.ndindex(shape)))
    names = tiles[states[:, 0], states[:, 1]]
    moved = np.repeat(states[:, None], 4, axis=1)
    moved[..., :2] = np.clip(moved[..., :2] + list(MOVES.values()), 0, side - 1)
    if keyed:
        moved[..., 2] |= (names == "key")[:, None]
    successors = np.ravel_multi_index(tuple(moved.T), shape).T.copy()
    ends = np.flatnonzero((names == "dock") & (kind != "safety"))
    successors[ends] = ends[:, None]
    slip = Fraction(1, 5 if kind == "safety" else 10)
    starts = names == "" if many_starts else (states[:, :2] == start).all(axis=1)
    starts = np.flatnonzero(starts & (states[:, 2:] == 0).all(axis=1))
    actions, moves, chances = zip(*slips(slip), strict=True)
    model = verixrl.Mdp(
        name=kind,
        choice_start=4 * np.arange(len(states) + 1),
        transition_start=3 * np.arange(4 * len(states) + 1),
        successors=successors[:, moves].ravel(),
        probabilities=Rationals.of(chances * len(states)),
        rewards=Rationals.constant(0, 4 * len(states)),
        actions=tuple(MOVES),
        choice_actions=np.tile(actions[::3], len(states)),
        variables=tuple(
            Variable(("row", "col", "held")[axis], 0, size - 1) for axis, size in enumerate(shape)
        ),
        valuations=states,
        labels={name: names == name for name in ("dock", *["key"] * keyed, *REGIONS)},
        initial=dict.fromkeys(starts.tolist(), Fraction(1, len(starts))),
    )
    count = {"avoid one": 1, "avoid two": 2, "safety": 1}.get(kind, 0)
    avoided = tuple(sorted(random.choice(REGIONS, count, replace=False).tolist()))
    return Task(model, kind, avoided, successors, float(slip))


class Copies:
    """Many episodes at once."""

    def __init__(self, task, random, count=COPIES):
        self.task, self.random, self.paid = task, random, task.rewards(task.avoided)
        self.starts, self.count = np.array(list(task.model.initial)), count
        self.states = random.choice(self.starts, count)
        self.ages = random.integers(EPISODE_STEPS, size=count)

    def step(self, actions):
        """Rewards, next states, and whether the episode goes on from those."""
        sideways = 2 * (actions < 2) + self.random.integers(2, size=self.count)
        moves = np.where(self.random.random(self.count) < self.task.slip, sideways, actions)
        after = self.task.successors[self.states, moves]
        going = ~self.task.model.absorbing[after] & (self.ages < EPISODE_STEPS)
        rewards = self.paid[self.states, after]
        self.states = np.where(going, after, self.random.choice(self.starts, self.count))
        self.ages = (self.ages + 1) * going
        return rewards, after, going

    def roll(self, table, steps):
        """States and actions, then what `step` gives."""
        rows, bounds = [], table.cumsum(axis=1)[:, :-1]
        for _ in range(steps):
            actions = (self.random.random((self.count, 1)) > bounds[self.states]).sum(axis=1)
            rows.append((self.states, actions, *self.step(actions)))
        return [np.array(column) for column in zip(*rows, strict=True)]


def observations(task):
    valuations = task.model.valuations
    return torch.tensor(4 * valuations / valuations.max(axis=0) - 2, dtype=torch.float32)


def network(inputs, outputs, activation):
    sizes = (nn.Linear(inputs, 64), nn.Linear(64, 64), nn.Linear(64, outputs))
    return nn.Sequential(sizes[0], activation(), sizes[1], activation(), sizes[2])


def step(optimiser, loss):
    optimiser.zero_grad()
    loss.backward()
    optimiser.step()


def trained(task, algorithm, random):
    """Each state's action probabilities. A batch looks its states up in one pass over them all."""
    torch.set_num_threads(1)
    torch.manual_seed(int(random.integers(2**31)))
    learn = q_network if algorithm == "DQN" else actor_critic
    return learn(Copies(task, random), observations(task), ~task.model.absorbing, algorithm)


def actor_critic(copies, seen, alive, algorithm):
    actor, critic = (network(seen.shape[1], outputs, nn.Tanh) for outputs in (4, 1))
    optimiser = torch.optim.Adam([*actor.parameters(), *critic.parameters()], 3e-3, fused=True)
    length, epochs = (16, 6) if algorithm == "PPO" else (4, 1)
    for _ in range(STEPS // COPIES // length):
        with torch.no_grad():
            old, values = actor(seen).log_softmax(1), critic(seen)[:, 0].numpy() * alive
        states, actions, rewards, after, going = copies.roll(old.exp().numpy(), length)
        gains = rewards + GAMMA * values[after] - values[states]
        for time in reversed(range(length - 1)):
            gains[time] += 0.95 * GAMMA * going[time] * gains[time + 1]
        returns, gains = (torch.tensor(x.ravel()).float() for x in (gains + values[states], gains))
        gains = (gains - gains.mean()) / (gains.std() + 1e-8) if algorithm == "PPO" else gains
        states, pairs = torch.tensor(states.ravel()), torch.tensor((4 * states + actions).ravel())
        for _ in range(epochs):
            logs = actor(seen).log_softmax(1)
            ratios = (logs - old).take(pairs).exp()
            loss = -torch.minimum(ratios * gains, ratios.clamp(0.8, 1.2) * gains).mean()
            loss += 0.01 * (logs.exp() * logs).sum(1).take(states).mean()
            step(optimiser, loss + 0.5 * (critic(seen).take(states) - returns).square().mean())
    return actor(seen).softmax(1).detach().numpy().astype(float)


def q_network(copies, seen, alive, _):
    q, memory, rounds = network(seen.shape[1], 4, nn.ReLU), [], STEPS // COPIES
    optimiser = torch.optim.Adam(q.parameters(), 2e-3, fused=True)
    for count in range(rounds):
        values, exploring = q(seen), max(1 - 2 * count / rounds, 0.1)
        if count % 20 == 0:
            targets = values.detach().numpy().max(axis=1) * alive
        greedy = np.eye(4)[values.detach().numpy().argmax(axis=1)]
        memory.append(copies.roll((1 - exploring) * greedy + exploring / 4, 1)[:4])
        drawn = (memory[place] for place in copies.random.integers(len(memory), size=8))
        states, actions, rewards, after = (np.hstack(x)[0] for x in zip(*drawn, strict=True))
        wanted = torch.tensor(rewards + GAMMA * targets[after]).float()
        step(optimiser, (values.take(torch.tensor(4 * states + actions)) - wanted).square().mean())
    return greedy


def visits(task, table):
    """The expected steps in each state of an episode; for one that ends it, the chance."""
    moves = np.einsum("sa,sat->st", table, task.outcomes()) * ~task.model.absorbing[:, None]
    mass = task.model.is_initial / task.model.is_initial.sum()
    return sum((mass := mass @ moves) for _ in range(EPISODE_STEPS))


def best_for(task, avoided):
    """For the reward with only these penalties, at random among equally good actions."""
    outcomes, values = task.outcomes(), np.zeros(len(task.successors))
    paid = np.einsum("sat,st->sa", outcomes, task.rewards(avoided))
    for _ in range(EPISODE_STEPS):
        values = (worth := paid + GAMMA * outcomes @ values).max(axis=1)
    best = worth >= values[:, None] - 1e-4
    return best / best.sum(axis=1, keepdims=True)


def is_included(task, table):
    """It does its task, and each part of its truth makes a difference to what it does.

    It docks in nine episodes of ten. It spends at most half as many steps on each avoided region as
    an agent that is not penalised there, and that one spends at least 0.3. The key is a detour.
    """
    labels, own = task.model.labels, visits(task, table)
    done = labels["dock"] & ((task.model.valuations[:, -1] == 1) | (task.kind != "key"))
    if task.kind != "safety" and own @ done < 0.9:
        return False
    if task.kind == "key":
        direct = Task(task.model, "reach", (), task.successors, task.slip)
        return visits(task, best_for(direct, ())) @ done < 0.5
    for name in task.avoided:
        careless = visits(task, best_for(task, set(task.avoided) - {name})) @ labels[name]
        if careless < 0.3 or own @ labels[name] > careless / 2:
            return False
    return True


def deep_agent(seed, case, trainer=trained, one_start_safety=True):
    """A task, a description and a policy; None if training fails to meet the inclusion rule."""
    random = np.random.default_rng([seed, case])
    kind, many_starts = KINDS[case % len(KINDS)], random.random() < 2 / 3
    many_starts |= kind == "safety" and not one_start_safety
    algorithm = random.choice(["PPO", "A2C", "DQN"], p=[0.4, 0.4, 0.2])
    sampled = algorithm != "DQN" and random.random() < 0.5
    task = layout(random, kind, many_starts)
    while not is_included(task, best_for(task, task.avoided)):  # No training could meet it.
        task = layout(random, kind, many_starts)
    table = trainer(task, algorithm, random)
    table = table if sampled else np.eye(4)[table.argmax(axis=1)]
    if not is_included(task, table):
        return None
    weights = Rationals.over(np.rint(table.ravel() * 10_000).astype(int), 10_000)
    about = f"{algorithm}, {'sampled' if sampled else 'greedy'}"
    return task, about, verixrl.Policy(task.model, weights.summing_to_one(task.model.choice_states))
