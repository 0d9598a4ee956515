"""Only the part of an environment that one agent reaches, with the agent's memory in each state."""

from collections.abc import Hashable
from dataclasses import dataclass, replace

import numpy as np

from verixrl.core.agent import Adapter
from verixrl.core.errors import InputError, NotFiniteError
from verixrl.core.floats import recovered
from verixrl.core.mdp import Mdp
from verixrl.core.rationals import Rationals
from verixrl.simulators.live import time_limit_of
from verixrl.simulators.state_graph import DEFAULT_MAX_STATES, Row, StateGraph
from verixrl.simulators.traced_models import traced_model

_MAX_MEMORIES, _MORE_FOR_EACH_START = 20_000, 50
"""A recurrent network has a new memory after every history, so chance soon makes too many."""


@dataclass(frozen=True, eq=False)
class Reached:
    model: Mdp
    """A state has only the actions that the agent takes there."""
    weights: Rationals
    """The agent's probability for each choice."""


def reached_by(agent: Adapter, graph: StateGraph) -> Reached:
    """Follow the agent step by step, up to the time limit if it has memory."""
    brancher, answers = graph.brancher, _Answers(agent, graph)
    limit = time_limit_of(brancher.env) if agent.has_memory and not brancher.clocked else None
    numbers = {(state, 0): place for place, state in enumerate(graph.initial)}
    rows: dict[tuple[int, int], Row] = {}
    weights: dict[tuple[int, int], object] = {}
    frontier, steps = [pair for pair in numbers if not graph.states[pair[0]].sight.over], 0
    while frontier and steps != limit:
        decided = list(zip(frontier, answers.about(frontier), strict=True))
        graph.expand(list({(s, a): 0 for (s, _), (taken, _) in decided for a in taken}))
        frontier, steps = [], steps + 1
        for pair, (taken, memory) in decided:
            for action, weight in taken.items():
                if not (outcomes := graph.rows[pair[0], action]):
                    cause = f"it takes action {brancher.meaning.actions[action]}, which is masked."
                    raise InputError.at(agent.name, None, cause)
                weights[numbers[pair], action] = weight
                row = rows[numbers[pair], action] = {}
                for (successor, reward), chance in outcomes.items():
                    over = graph.states[successor].sight.over
                    if (after := (successor, 0 if over else memory)) not in numbers:
                        numbers[after] = len(numbers)
                        frontier += [] if over else [after]
                    row[numbers[after], reward] = chance
        if len(numbers) > (graph.max_states or DEFAULT_MAX_STATES):
            raise NotFiniteError.at(agent.name, None, "with its memory it has too many states.")
    states = [graph.states[state] for state, _ in numbers]
    model, renumbered = traced_model(graph, states, rows, dict(enumerate(graph.initial.values())))
    sources = np.argsort(renumbered)[model.choice_states].tolist()
    pairs = zip(sources, model.choice_actions.tolist(), strict=True)
    chances = np.array([weights.get(pair, 1) for pair in pairs], object)
    assert model.interface is not None
    interface = replace(model.interface, ends_at_limit=bool(frontier))
    model = replace(model, interface=interface, unexplored=np.zeros(model.n_states, bool))
    return Reached(model, recovered(chances, "a probability"))


class _Answers:
    """Asks the agent once about each observation, mask and memory. Memories get numbers."""

    def __init__(self, agent: Adapter, graph: StateGraph) -> None:
        self.agent, self.graph = agent, graph
        self._memories: dict[Hashable, int] = {None: 0}
        self._known: dict[Hashable, tuple[dict[int, object], int]] = {}

    def about(self, pairs: list[tuple[int, int]]) -> list[tuple[dict[int, object], int]]:
        """For each state and memory: the chance of each action taken, and the next memory."""
        sights = [(self.graph.states[state].sight, memory) for state, memory in pairs]
        keys = [(sight.observation, sight.mask, memory) for sight, memory in sights]
        if new := [key for key in dict.fromkeys(keys) if key not in self._known]:
            self._ask(new)
        return [self._known[key] for key in keys]

    def _ask(self, keys: list[tuple[Hashable, bytes | None, int]]) -> None:
        graph, known = self.graph, list(self._memories)
        seen, allowed, numbers = zip(*keys, strict=True)
        masks, free = None, bytes([1] * graph.n_actions)
        if any(allowed):
            masks = np.array([list(mask or free) for mask in allowed], bool)
        observations = list(map(graph.brancher.snapshots.thawed, seen))
        rows, memories = self.agent.act(observations, masks, [known[number] for number in numbers])
        for key, row, memory in zip(keys, np.asarray(rows), memories, strict=True):
            if not (taken := {action: row[action] for action in np.flatnonzero(row).tolist()}):
                raise InputError.at(
                    self.agent.name, None, "it has no action for a state it reaches."
                )
            self._known[key] = taken, self._memories.setdefault(memory, len(self._memories))
        if len(self._memories) > (
            most := _MAX_MEMORIES + _MORE_FOR_EACH_START * len(graph.initial)
        ):
            raise NotFiniteError.at(self.agent.name, None, f"it has over {most:,} memories.")
