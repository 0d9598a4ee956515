"""Deciding a path formula on episodes as they run. An episode's last state repeats for ever."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from verixrl.checks.temporal import automaton_of, reward_automaton
from verixrl.core.arrays import Ints, Mask
from verixrl.core.terms import Term, as_until
from verixrl.logic.automata import LOST, WON, Automaton
from verixrl.logic.evaluation import Scope


class Monitor(Protocol):
    def after(self, memories: Ints, step: int, scope: Scope, over: Mask) -> Ints:
        """Each episode's next memory, from 0 at first. It is WON or LOST where it is `over`."""


def monitor_of(path: Term, constants: Scope, is_target: bool) -> Monitor:
    """A target is the path of a time or a reward."""
    until, negation = as_until(path)
    if is_target and (path.symbol != "F" or path.operands[0].is_temporal):
        return _AutomatonMonitor(reward_automaton(path, constants))
    if until.symbol != "U" or any(each.is_temporal for each in until.operands):
        return _AutomatonMonitor(automaton_of(path, constants))
    hold, goal = until.operands
    return _UntilMonitor(hold, goal, *constants.steps(until), negation)


@dataclass(frozen=True)
class _UntilMonitor:
    """It counts steps, which an automaton would need a state each for."""

    hold: Term
    goal: Term
    first: int
    last: int | None
    negated: bool

    def after(self, memories: Ints, step: int, scope: Scope, over: Mask) -> Ints:
        hold, goal = scope.where(self.hold), scope.where(self.goal)
        reached = goal if step >= self.first else goal & hold & over
        decided = reached | ~hold | over | (step == self.last)
        return np.where(decided, np.where(reached != self.negated, WON, LOST), 0)


@dataclass(frozen=True)
class _AutomatonMonitor:
    automaton: Automaton

    def after(self, memories: Ints, step: int, scope: Scope, over: Mask) -> Ints:
        table = self.automaton.steps(scope)
        memories = table[memories, np.arange(scope.count)]
        for place in np.flatnonzero(over & (memories >= 0)).tolist():
            memories[place] = self._for_ever(table[:, place], int(memories[place]))
        return memories

    def _for_ever(self, successors: Ints, memory: int) -> int:
        met: dict[int, int] = {}
        while memory >= 0 and memory not in met:
            met[memory] = len(met)
            memory = int(successors[memory])
        if memory < 0:
            return memory
        cycle = list(met)[met[memory] :]
        return WON if self.automaton.shape.priorities[cycle].max() % 2 else LOST
