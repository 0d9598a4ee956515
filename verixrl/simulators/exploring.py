"""Counting transitions in a simulator, with the agent and away from it.

Half the steps are in episodes that the agent plays alone, with its own actions, each counted as the
nearest of the model's. In the others an explorer takes some or all of the steps. It learns, as
Q-learning would, where the pairs are that were tried least.
"""

import time
from collections import Counter, defaultdict
from collections.abc import Callable
from copy import copy
from functools import partial
from typing import Any

import numpy as np

from verixrl.core.agent import Adapter
from verixrl.core.progress import stage
from verixrl.core.states import State
from verixrl.simulators.recordings import ActionCounts, Reading, Recording, Transitions
from verixrl.simulators.stepping import Purpose, Simulator

INTERRUPTED = 130
SECONDS_BETWEEN_SAVES = 30
_EXPLORER_SHARES = (0.2, 0.5, 1.0, 1.0)
_CURIOSITY_DISCOUNT = 0.95
_UNTRIED = 1 / (1 - _CURIOSITY_DISCOUNT)
_LEARNING_RATE = 0.5


class Sampler:
    """Only whole episodes are counted, so it can be stopped at any moment."""

    def __init__(
        self, simulator: Simulator, agent: Adapter | None, earlier: Recording | None
    ) -> None:
        self.simulator, self.agent = simulator, agent
        n_actions = len(simulator.actions)
        self.numbers: dict[State, int] = {}
        self.starts: list[int] = []
        self.runs: list[list[int]] = []
        self.moves: dict[tuple[int, int, bool, int], tuple[int, float]] = {}
        self.wishes: Counter[tuple[int, int, bool]] = Counter()
        self.steps = self.own_steps = 0
        self.tries: Counter[tuple[int, int]] = Counter()
        self.novelty: dict[int, list[float]] = defaultdict(lambda: [_UNTRIED] * n_actions)
        if earlier:
            self._resume(earlier)

    def count_episode(self) -> None:
        simulator, agent = self.simulator, self.agent
        first, rng, steps = simulator.episode(Purpose.COUNTING, len(self.starts))
        own = agent is not None and 2 * self.own_steps <= self.steps
        share = 0.0 if own else rng.choice(_EXPLORER_SHARES)
        start = state = self._number(first)
        path, wishes = [], []
        for _ in steps:
            if agent:
                raw = simulator.ask(agent, rng)
                action = simulator.nearest(raw)
                wishes.append((state, action, own))
            # What the agent chooses is always tried once, or the model could not follow it.
            if not agent or (self.tries[state, action] and rng.random() < share):
                action = self._most_novel(state, rng)
            reached, reward = simulator.step(partial(copy, raw)) if own else simulator.take(action)
            successor = self._number(reached)
            onward = start if reached[-1] else successor
            self.tries[state, action] += 1
            self._learn(state, action, onward)
            path.append((state, action, successor, onward, reward))
            state = successor
        self.starts.append(start)
        self.wishes.update(wishes)
        for state, action, successor, onward, reward in reversed(path):
            self._learn(state, action, onward)
            self._count((state, action, own, successor), 1, reward)

    def run_agent(self, agent: Adapter) -> None:
        """An episode of the agent as it is: its own actions, chosen anew at every step."""
        simulator = self.simulator
        first, rng, steps = simulator.episode(Purpose.AGENT_RUN, len(self.runs))
        later = [simulator.step(lambda: simulator.ask(agent, rng))[0] for _ in steps]
        self.runs.append([self._number(state) for state in (first, *later)])

    def recording(self, reading: Reading, fresh_runs: int) -> Recording:
        moves = [(*key, *tally) for key, tally in self.moves.items()]
        wishes = [(*key, count) for key, count in self.wishes.items()]
        return Recording(
            setup=self.simulator.setup,
            reading=reading,
            states=[list(map(int, state)) for state in self.numbers],
            starts=self.starts,
            transitions=Transitions(**columns("state action own successor count reward", moves)),
            agent=ActionCounts(**columns("state action own count", wishes)),
            fresh_runs=fresh_runs,
            runs=self.runs,
        )

    def _number(self, state: State) -> int:
        return self.numbers.setdefault(state, len(self.numbers))

    def _count(self, move: tuple[int, int, bool, int], count: int, reward: float) -> None:
        before, paid = self.moves.get(move, (0, 0.0))
        self.moves[move] = before + count, paid + reward
        self.steps += count
        self.own_steps += count * move[2]

    def _most_novel(self, state: int, rng: np.random.Generator) -> int:
        novelty = self.novelty[state]
        most = max(novelty)
        best = [action for action, value in enumerate(novelty) if value == most]
        return best[int(rng.random() * len(best))]

    def _learn(self, state: int, action: int, onward: int) -> None:
        target = 1 / (1 + self.tries[state, action]) + _CURIOSITY_DISCOUNT * max(
            self.novelty[onward]
        )
        self.novelty[state][action] += _LEARNING_RATE * (target - self.novelty[state][action])

    def _resume(self, earlier: Recording) -> None:
        self.numbers = {tuple(state): number for number, state in enumerate(earlier.states)}
        self.starts, self.runs = list(earlier.starts), list(earlier.runs)
        agent, moves = earlier.agent, earlier.transitions
        chosen = zip(agent.state, agent.action, agent.own, strict=True)
        self.wishes.update(dict(zip(chosen, agent.count, strict=True)))
        made = zip(moves.state, moves.action, moves.own, moves.successor, strict=True)
        for move, count, reward in zip(made, moves.count, moves.reward, strict=True):
            self._count(move, count, reward)
            self.tries[move[:2]] += count
        for (state, action), count in self.tries.items():
            self.novelty[state][action] = _UNTRIED / (1 + count)


def columns(names: str, rows: list[Any]) -> dict[str, Any]:
    return {name: [row[place] for row in rows] for place, name in enumerate(names.split())}


def gather(sampler: Sampler, steps: int, runs: int, save: Callable[[], None]) -> bool:
    """Whether it was interrupted. Fresh runs keep pace, so that a part is of use by itself."""
    saved, agent = time.monotonic(), sampler.agent
    try:
        with stage("Sampling", steps) as advance:
            advance(sampler.steps)
            while (before := sampler.steps) < steps:
                sampler.count_episode()
                advance(sampler.steps - before)
                while agent and len(sampler.runs) < runs * min(sampler.steps / steps, 1):
                    sampler.run_agent(agent)
                if time.monotonic() > saved + SECONDS_BETWEEN_SAVES:
                    save()
                    saved = time.monotonic()
            while agent and len(sampler.runs) < runs:
                sampler.run_agent(agent)
    except (KeyboardInterrupt, SystemExit) as stop:
        # The command line turns Ctrl-C into an exit with this status.
        if not sampler.moves or getattr(stop, "code", INTERRUPTED) != INTERRUPTED:
            raise
        return True
    finally:
        save()
    return False
