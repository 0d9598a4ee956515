"""Improving a sampled model where some policies go: more counts there, and finer states.

A state is split by thresholds on the raw observation, and a new variable numbers its parts. The
state itself stays, as part 0: the earlier counts cannot say which part they were in.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

import numpy as np

from verixrl.core.arrays import Floats, Ints
from verixrl.core.intervals import ConfidenceInterval
from verixrl.core.mdp import Mdp
from verixrl.core.names import identifier
from verixrl.core.progress import stage
from verixrl.core.states import State
from verixrl.simulators.abstractions import flat
from verixrl.simulators.episodes import SEEDS
from verixrl.simulators.estimation import ENOUGH_OWN, estimated_model, sampling_of
from verixrl.simulators.exploring import columns
from verixrl.simulators.fresh_runs import Prediction, share_of
from verixrl.simulators.recordings import Transitions
from verixrl.simulators.stepping import Purpose, Simulator, Split, part_of
from verixrl.simulators.table_runs import begin, chances_of

_EXPLORING_SHARE = 0.3
"""Of the steps in the runs that also try the other actions along the way."""
_MAX_SPLITS = 3
"""For one state, which then has up to 8 parts."""
_LEAST_SIDE = 10
_LEAST_EVIDENCE = 16.0
"""Chi-squared for a split. Chance alone gives that to one threshold in 15,000."""

Point = tuple[State, Floats]
"""An unsplit state, and the observation's numbers."""
Move = tuple[State, int, State]
_LOST: State = ()
"""Stands for the model's state `unvisited`."""


@dataclass(frozen=True)
class _Step:
    source: Point
    action: int
    target: Point
    reward: float
    ends_in_failure: bool = False


class Refiner:
    """It keeps every step that it takes, to count them again under new splits."""

    def __init__(self, model: Mdp) -> None:
        self.base, self.sampling = model, sampling_of(model)
        self.steps: list[_Step] = []
        self.taken = 0
        self.splits: dict[State, tuple[Split, ...]] = {}
        self._rng = np.random.default_rng([self.sampling.recording.setup.seed, Purpose.REFINING])

    def practise(
        self, model: Mdp, prediction: Prediction, runs: int, *, explore: bool
    ) -> ConfidenceInterval:
        """Run a policy of `model`, the base or a refinement. Gives its share of success."""
        sampling, chances = sampling_of(model), chances_of(model, prediction.policy)
        taken, acts, wins = chances.argmax(axis=1), chances.sum(axis=1) > 0, []
        with (
            sampling.simulator_at_hand() as simulator,
            stage("Refining the model", runs) as advance,
        ):
            for seed in self._rng.integers(SEEDS, size=runs).tolist():
                states, steps = [begin(sampling, simulator, seed)[1]], []
                here = _point(simulator)
                for _ in simulator.steps():
                    if not acts[states[-1]]:
                        break
                    action = int(taken[states[-1]])
                    if explore and self._rng.random() < _EXPLORING_SHARE:
                        action = int(self._rng.integers(len(model.actions)))
                    reached, reward = simulator.take(action)
                    steps.append(_Step(here, action, here := _point(simulator), reward))
                    states.append(sampling.number(reached))
                wins.append(prediction.succeeds(np.array(states)))
                self.taken += len(steps)
                if steps and not wins[-1]:
                    is_cut_off = acts[states[-1]] and not model.absorbing[states[-1]]
                    steps = _until_loop(steps) if is_cut_off else steps
                    steps[-1] = replace(steps[-1], ends_in_failure=True)
                self.steps += steps
                advance(1)
        return share_of(np.array(wins, float))

    def split(self) -> None:
        """Where an entry of the observation tells the steps that fail from those that do not."""
        by_pair: dict[tuple[State, int], list[_Step]] = defaultdict(list)
        for step in self.steps:
            by_pair[self._fine(step.source), step.action].append(step)
        best: dict[State, tuple[float, Split]] = {}
        for steps in by_pair.values():
            state = steps[0].source[0]
            is_start = self.base.is_initial[self.sampling.number(state)]  # Routes need one start.
            if not is_start and len(self.splits.get(state, ())) < _MAX_SPLITS:
                found = _best_split(steps)
                best[state] = max(found, best.get(state, found))
        for state, (evidence, split) in best.items():
            if evidence >= _LEAST_EVIDENCE:
                self.splits[state] = (*self.splits.get(state, ()), split)

    def model(self) -> tuple[Mdp, Ints]:
        """The model with all counts, and for each state its number in the base."""
        earlier, splits = self.sampling.recording, dict(self.splits)
        moves = self._moves()
        wholes = [(0, *state) for state in earlier.states]
        met = dict.fromkeys([*wholes, *(state for move in moves for state in move[::2])])
        met.pop((0, *_LOST), None)
        numbers = {state: number for number, state in enumerate([*met, (0, *_LOST)])}
        rows = [
            (numbers[source], action, True, numbers[target], *tally)
            for (source, action, target), tally in moves.items()
        ]
        # The part goes last among the variables, and is left out if nothing was split.
        setup, count = earlier.setup, len(earlier.setup.variables)
        name = [identifier("part", [*setup.columns, *earlier.reading.defined])] * bool(splits)
        recording = earlier.model_copy(
            update={
                "setup": setup.model_copy(update={"variables": [*setup.variables, *name]}),
                "states": [[*x[1:][:count], *x[: len(name)], *x[1:][count:]] for x in met],
                "transitions": Transitions(
                    **columns("state action own successor count reward", rows)
                ),
            }
        )

        @contextmanager
        def connect() -> Iterator[Simulator]:
            with self.sampling.simulator_at_hand() as simulator:
                simulator.splits = splits
                yield simulator

        model = estimated_model(recording, self.base.name, connect, "")
        origins = np.array([*(self.sampling.number(x[1:]) for x in met), self.base.n_states - 1])
        starts = self.sampling.starts
        sampling = replace(
            sampling_of(model),
            steps=self.sampling.steps + self.taken,
            agent=None,
            starts=None if starts is None else starts[origins],
            added_steps=self.taken,
            split_states=len(splits),
        )
        return replace(model, estimate=sampling, source=self.base.source), origins

    def _fine(self, point: Point) -> State:
        """With the part first."""
        state, numbers = point
        return (part_of(self.splits.get(state, ()), numbers), *state)

    def _moves(self) -> Mapping[Move, tuple[int, float]]:
        """A pair with few counts of its own also gets those of its whole state, and the earlier."""
        tallies: dict[tuple[State, int], dict[State, Floats]] = defaultdict(dict)

        def add(pair: tuple[State, int], target: State, tally: Floats) -> None:
            tallies[pair][target] = tallies[pair].get(target, 0) + tally

        def is_scarce(pair: tuple[State, int]) -> bool:
            return sum(tally[0] for tally in tallies[pair].values()) < ENOUGH_OWN

        parts: dict[State, None] = {}
        for step in self.steps:
            source, target = self._fine(step.source), self._fine(step.target)
            parts |= {state: None for state in (source, target) if state[0]}
            for state in dict.fromkeys([source, (0, *source[1:])]):
                add((state, step.action), target, np.array([1, step.reward]))
        states, old = self.sampling.recording.states, self.sampling.recording.transitions
        pairs = [((0, *states[x]), action) for x, action in zip(old.state, old.action, strict=True)]
        scarce = set(filter(is_scarce, pairs))
        # The recorded agent sees more than the state, so its counts flatter any other policy.
        explored = {pair for pair, own in zip(pairs, old.own, strict=True) if not own}
        rows = zip(pairs, old.own, old.successor, old.count, old.reward, strict=True)
        for pair, own, after, *tally in rows:
            if pair in scarce and not (own and pair in explored):
                add(pair, (0, *states[after]), np.array(tally))
        for pair in ((part, x) for part in parts for x in range(len(self.base.actions))):
            if is_scarce(pair):
                tallies[pair] = dict(tallies[(0, *pair[0][1:]), pair[1]])
        return {
            (source, action, target): (int(count), float(paid))
            for (source, action), outcomes in tallies.items()
            for target, (count, paid) in outcomes.items()
        }


def _point(simulator: Simulator) -> Point:
    return simulator.whole_state, np.array(flat(simulator.observation), np.float32)


def _until_loop(steps: list[_Step]) -> list[_Step]:
    """A run that met the time limit is lost where it first went round in a circle.

    Otherwise the model would take each lap for a new chance, which the simulator does not give.
    """
    taken = set()
    for number, step in enumerate(steps):
        if (move := (step.source[0], step.source[1].tobytes(), step.action)) in taken:
            return [*steps[:number], replace(step, target=(_LOST, step.target[1]))]
        taken.add(move)
    return steps


def _best_split(steps: Sequence[_Step]) -> tuple[float, Split]:
    """The threshold with the greatest chi-squared between its sides and failure."""
    failed, total = np.array([step.ends_in_failure for step in steps]), len(steps)
    share = failed.mean()
    if total < 2 * _LEAST_SIDE or share in (0, 1):
        return 0, (0, 0)
    points = np.array([step.source[1] for step in steps])
    order = points.argsort(axis=0, kind="stable")
    ordered, below = np.take_along_axis(points, order, 0), np.arange(1, total)[:, None]
    surplus = failed[order].cumsum(axis=0)[:-1] - below * share
    evidence = surplus**2 * total / (below * (total - below) * share * (1 - share))
    evidence *= (ordered[:-1] < ordered[1:]) & (np.minimum(below, total - below) >= _LEAST_SIDE)
    place, entry = np.unravel_index(evidence.argmax(), evidence.shape)
    threshold = ordered[place : place + 2, entry].mean(dtype=float)
    return float(evidence[place, entry]), (int(entry), float(threshold))
