"""From a recording to a model.

Probabilities are frequencies, rounded to millionths so that exact arithmetic stays quick. A pair
that was never tried leads to one absorbing state, `unvisited`, which carries every unsafe label
and pays the worst reward seen, for ever. Its other variables are those of a start, so that no
goal or terminal set described by them contains it.
"""

import functools
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np

from verixrl.core.arrays import Ints, Mask
from verixrl.core.assembly import assemble, variables_of
from verixrl.core.errors import InputError
from verixrl.core.estimate import Estimate
from verixrl.core.mdp import Mdp
from verixrl.core.rationals import Rationals
from verixrl.core.states import State, Variable
from verixrl.logic.evaluation import Scope
from verixrl.simulators.gym_making import environment, is_registered
from verixrl.simulators.recordings import ActionCounts, Reading, Recording, Setup, read_recording
from verixrl.simulators.stepping import Simulator

UNIT = 10**6
ENOUGH_OWN = 20
"""With this many counts from the agent's own episodes, the explorer's are set aside: it enters a
bin at other points than the agent does, and would bias what the model says about the agent."""
MAX_PAIRS = 50_000_000

Connect = Callable[[], AbstractContextManager[Simulator]]


@dataclass(frozen=True, eq=False, kw_only=True)
class Sampling(Estimate):
    recording: Recording
    connect: Connect | None

    def simulator_at_hand(self) -> AbstractContextManager[Simulator]:
        assert self.connect is not None
        return self.connect()

    def number(self, state: State) -> int:
        """In the model; that of `unvisited` if it lacks the state."""
        return self._numbers.get(state, len(self._numbers))

    @functools.cached_property
    def _numbers(self) -> dict[State, int]:
        return {tuple(state): number for number, state in enumerate(self.recording.states)}


def sampling_of(model: Mdp) -> Sampling:
    assert isinstance(model.estimate, Sampling)
    return model.estimate


def sampled_model(path: Path, simulator: Any) -> Mdp:
    """`simulator`, if given, is the `gym:ID` or the environment for fresh runs."""
    recording = read_recording(path)
    setup = recording.setup
    module, _, plain = setup.simulator.removeprefix("gym:").rpartition(":")
    remedy = ""
    if setup.bins is None or None in setup.measured.values():
        remedy = (
            "Only the recorded agent has fresh runs, since a file cannot hold the functions that "
            "describe the states. For other policies, use the model that sample() returns."
        )
        if simulator is not None:
            raise InputError.at(path, None, f"`simulator` cannot apply. {remedy}")
    elif simulator is None and setup.settings is None:
        remedy = "For fresh runs of other policies, pass the environment as simulator=."
    elif simulator is None and module and module not in sys.modules:
        # Importing a module that a file names would let the file run code.
        remedy = f"For fresh runs of other policies, pass `simulator` gym:{module}:{plain}."
    elif simulator is None and not is_registered(plain):
        remedy = f"{plain} is not installed here, so only the recorded agent has fresh runs."
    source = f"gym:{plain}" if simulator is None else simulator

    @contextmanager
    def connect() -> Iterator[Simulator]:
        with environment(source, (setup.settings or {}) if isinstance(source, str) else {}) as env:
            yield Simulator(env, setup)

    try:
        mdp = estimated_model(recording, path.stem, None if remedy else connect, remedy)
    except InputError as error:
        raise InputError.at(path, None, str(error).removeprefix(f"{path.stem}: ")) from None
    return replace(mdp, source=path)


def estimated_model(recording: Recording, name: str, connect: Connect | None, remedy: str) -> Mdp:
    setup, moves = recording.setup, recording.transitions
    n_actions, sink = len(setup.actions), len(recording.states)
    if (n_pairs := (sink + 1) * n_actions) > MAX_PAIRS:
        raise InputError(f"more than {MAX_PAIRS:,} state-action pairs. Use fewer bins or actions.")
    rows = np.array([*recording.states, recording.states[recording.starts[0]]])
    variables, valuations, labels = described(setup, recording.reading, rows)
    stops = labels["terminated"] | labels["unvisited"]

    pairs = np.array(moves.state) * n_actions + moves.action
    kept = _preferred(moves, pairs) & ~stops[moves.state]
    pairs, counts = pairs[kept], np.array(moves.count)[kept]
    tries = np.bincount(pairs, counts, n_pairs)
    paid = np.bincount(pairs, np.array(moves.reward)[kept], n_pairs) / np.maximum(tries, 1)
    others = np.flatnonzero(tries == 0)
    ended = labels["terminated"][others // n_actions]
    paid[others[~ended]] = min(paid.min(), 0)
    successors = np.append(
        np.array(moves.successor)[kept], np.where(ended, others // n_actions, sink)
    )
    pairs = np.append(pairs, others)
    distinct, index = np.unique(paid, return_inverse=True)
    starts, times = np.unique(recording.starts, return_counts=True)
    mdp = Mdp(
        **assemble(
            pairs // n_actions,
            pairs % n_actions,
            successors,
            _frequencies(pairs, np.append(counts, np.ones(len(others), int))),
            Rationals(tuple(Fraction(f"{mean:.6g}") for mean in distinct), index[pairs]),
            name=name,
            actions=tuple(setup.actions),
            variables=variables,
            valuations=valuations,
            labels=labels,
            initial={
                int(state): Fraction(int(count), len(recording.starts))
                for state, count in zip(starts, times, strict=True)
            },
            gamma=recording.reading.gamma,
            coordinates=tuple(recording.reading.coordinates),
        )
    )
    open_pairs = int((~stops).sum()) * n_actions
    estimate = Sampling(
        simulator=setup.simulator,
        steps=recording.steps,
        pairs=open_pairs,
        unvisited=open_pairs - int(np.count_nonzero(tries)),
        agent=_agent(recording.agent, sink + 1, n_actions) if setup.has_agent else None,
        agent_runs=[np.array(run) for run in recording.runs],
        agent_function=recording.agent_function,
        recording=recording,
        connect=connect,
        remedy=remedy,
    )
    return replace(mdp, estimate=estimate)


def described(
    setup: Setup, reading: Reading, rows: Ints
) -> tuple[tuple[Variable, ...], Ints, dict[str, Mask]]:
    """The variables, valuations and labels of some states, the last of which is `unvisited`."""
    names = [*setup.columns, "unvisited"]
    for name in {name for name in names if [*names, *reading.defined].count(name) > 1}:
        raise InputError(f"{name!r} is already the name of a variable or a label. Choose another.")
    for name in set(reading.unsafe) - {*setup.measured, *reading.defined}:
        raise InputError(f"`unsafe` names {name!r}, which is not among the labels.")
    for name in set(reading.coordinates) - set(setup.variables):
        raise InputError(f"no variable {name!r}; choose from {', '.join(setup.variables)}.")
    is_sink = np.arange(len(rows)) == len(rows) - 1
    valuations = np.column_stack([rows, is_sink])
    count = len(setup.variables)
    valuations[-1, count:-1] = [name in reading.unsafe for name in names[count:-1]]
    ranges = {each.name: each.count - 1 for each in setup.bins or ()}
    variables = (
        *(
            Variable(each.name, 0, ranges[each.name]) if each.name in ranges else each
            for each in variables_of(setup.variables, valuations[:, :count])
        ),
        *(Variable(name, 0, 1, boolean=True) for name in names[count:]),
    )
    labels = dict(zip(names[count:], valuations.T[count:].astype(bool), strict=True))
    for name, expression in reading.defined.items():
        labels[name] = Scope.over(variables, valuations, labels).where_text(expression)
        labels[name][-1] = name in reading.unsafe
    return variables, valuations, labels


def _preferred(tally: ActionCounts, groups: Ints) -> Mask:
    own = np.array(tally.own, bool)
    kept: Mask = own | (np.bincount(groups, own * tally.count)[groups] < ENOUGH_OWN)
    return kept


def _frequencies(groups: Ints, counts: Ints) -> Rationals:
    """Each count's share of its group. None rounds to 0, and the largest takes up the rounding."""
    shares = np.maximum(np.rint(counts / np.bincount(groups, counts)[groups] * UNIT), 1)
    return Rationals.over(shares.astype(np.int64), UNIT).summing_to_one(groups)


def _agent(tally: ActionCounts, n_states: int, n_actions: int) -> Rationals:
    """In a state in which it was never asked, all actions are alike; it takes the first."""
    states = np.array(tally.state, int)
    kept = _preferred(tally, states)
    counts = np.zeros((n_states, n_actions), np.int64)
    np.add.at(
        counts, (states[kept], np.array(tally.action, int)[kept]), np.array(tally.count, int)[kept]
    )
    counts[~counts.any(axis=1), 0] = 1
    chosen = np.flatnonzero(counts)
    shares = _frequencies(chosen // n_actions, counts.ravel()[chosen])
    index = np.full(counts.size, len(shares.table))
    index[chosen] = shares.index
    return Rationals((*shares.table, Fraction(0)), index)
