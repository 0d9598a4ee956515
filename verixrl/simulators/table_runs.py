"""Fresh runs of a sampled model's policies: the simulator steps, and the bins pick the actions."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from verixrl.core.arrays import Floats, Ints, Mask
from verixrl.core.errors import InputError
from verixrl.core.mdp import Mdp
from verixrl.core.policy import Policy
from verixrl.core.progress import stage
from verixrl.logic.evaluation import Scope, columns_of
from verixrl.simulators.episodes import BATCH, NO_START, SEEDS, Moment, Moments
from verixrl.simulators.estimation import Sampling, sampling_of
from verixrl.simulators.stepping import Purpose, Simulator

MAX_RESETS = 5_000
"""For one run, in search of a start that `start` allows. A tenth, if sampling met none."""


class NoStartError(InputError):
    """The simulator does not start where `start` asks."""


@dataclass(frozen=True, eq=False)
class TableRun:
    """One that meets a state which the model lacks ends in `unvisited`."""

    states: Ints
    seed: int = 0
    actions: Sequence[object] = ()
    rewards: Sequence[float] = ()


def chances_of(model: Mdp, policy: Policy | Ints) -> Floats:
    """For each state and action. A row is zero where the policy has no choice."""
    if isinstance(policy, Policy):
        chances = policy.probabilities.floats().copy()
        if policy.covered is not None:
            chances[~policy.covered[model.choice_states]] = 0
    else:
        chances = np.zeros(model.n_choices)
        chances[policy] = 1
    return chances.reshape(model.n_states, -1)


def is_recorded(model: Mdp, policy: Policy | Ints) -> bool:
    """Whether this is the table of the agent that `sample` recorded."""
    if (agent := sampling_of(model).agent) is None:
        return False
    differences = chances_of(model, policy) - agent.floats().reshape(model.n_states, -1)
    return bool(np.abs(differences[~model.absorbing]).max(initial=0) <= 1e-5)


def stored_runs(model: Mdp) -> list[TableRun]:
    """Those of the recorded agent itself. They have neither seeds nor rewards."""
    sampling = sampling_of(model)
    runs = (TableRun(states) for states in sampling.agent_runs)
    return [run for run in runs if sampling.starts is None or sampling.starts[run.states[0]]]


def fresh_runs(model: Mdp, policy: Policy | Ints) -> list[TableRun]:
    """As many as the sample asks for, or none without the simulator or its starts."""
    sampling = sampling_of(model)
    if is_recorded(model, policy):
        return stored_runs(model)
    recording = sampling.recording
    rng = np.random.default_rng([recording.setup.seed, Purpose.POLICY_RUN])
    seeds = rng.integers(SEEDS, size=recording.fresh_runs).tolist()
    if sampling.connect:
        with suppress(NoStartError), stage("Running the simulator"):
            return TablePlayer(model, chances_of(model, policy)).runs(seeds)
    return []


def begin(sampling: Sampling, simulator: Simulator, seed: int) -> tuple[int, int]:
    """Reset until the start is one of the model's. Gives the seed that did it, and the state."""
    starts, others = sampling.starts, np.random.default_rng([seed, MAX_RESETS])
    was_seen = starts is None or starts[sampling.recording.starts].any()
    for _ in range(MAX_RESETS if was_seen else MAX_RESETS // 10):
        state = sampling.number(simulator.reset(seed))
        if starts is None or starts[state]:
            return seed, state
        seed = int(others.integers(SEEDS))
    raise NoStartError(NO_START)


@dataclass(frozen=True, eq=False)
class TablePlayer:
    model: Mdp
    chances: Floats

    batch = BATCH
    is_parallel = False

    @cached_property
    def time_limit(self) -> int:
        with sampling_of(self.model).simulator_at_hand() as simulator:
            return simulator.longest_episode

    def play(self, seeds: Sequence[int], wanted: Mask) -> Moments:
        sink = self.model.n_states - 1
        undefined = ~self.chances.any(axis=1) & ~self.model.absorbing
        runs = [
            TableRun(np.append(run.states, sink), run.seed, [*run.actions, None], [*run.rewards, 0])
            if undefined[run.states[-1]]
            else run
            for run in self.runs(seeds)
        ]
        return _moments(self.model, runs, wanted)

    def runs(self, seeds: Sequence[int]) -> list[TableRun]:
        """Each goes on until its episode is over, or the policy has no choice."""
        sampling, totals, runs = sampling_of(self.model), self.chances.cumsum(axis=1), []
        totals[-1] = 0
        with sampling.simulator_at_hand() as simulator:
            for first in seeds:
                seed, start = begin(sampling, simulator, first)
                rng, states, actions, rewards = np.random.default_rng([seed, 1]), [start], [], []
                for _ in simulator.steps():
                    if not (total := totals[states[-1], -1]):
                        break
                    action = int(totals[states[-1]].searchsorted(rng.random() * total, "right"))
                    reached, reward = simulator.take(action)
                    states.append(sampling.number(reached))
                    actions.append(simulator.actions[action])
                    rewards.append(reward)
                runs.append(TableRun(np.array(states), seed, actions, rewards))
        return runs


@dataclass(eq=False)
class StoredPlayer:
    """Gives the runs that it has, in turn, whatever the seeds."""

    model: Mdp
    runs: Iterator[TableRun]

    batch = BATCH
    is_parallel = False

    @property
    def time_limit(self) -> int:
        return sampling_of(self.model).recording.setup.episode_steps

    def play(self, seeds: Sequence[int], wanted: Mask) -> Moments:
        return _moments(self.model, [next(self.runs) for _ in seeds], wanted)


def _moments(model: Mdp, runs: Sequence[TableRun], wanted: Mask) -> Moments:
    last_steps = np.array([len(run.states) - 1 for run in runs])
    labels = {"init": model.is_initial, "deadlock": model.labelled("deadlock"), **model.labels}
    for step in range(last_steps.max() + 1):
        if not len(places := np.flatnonzero(wanted & (step <= last_steps))):
            return
        going = [runs[place] for place in places.tolist()]
        states = np.array([run.states[step] for run in going])
        variables = columns_of(model.variables, model.valuations[states])
        yield Moment(
            episodes=places,
            seeds=[run.seed for run in going],
            scope=Scope(len(states), variables, {x: on[states] for x, on in labels.items()}),
            actions=[run.actions[step - 1] if step and run.actions else None for run in going],
            rewards=np.array(
                [run.rewards[step - 1] if step and run.rewards else 0 for run in going]
            ),
            terminated=labels["terminated"][states],
            truncated=last_steps[places] == step,
            lost=labels["unvisited"][states],
        )
