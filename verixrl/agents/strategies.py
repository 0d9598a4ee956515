"""The memoryless strategies that PRISM and Storm export.

PRISM writes `(0,false)=go` for each state. Storm writes JSON, where a choice has its action's
name and, if the model was built with origins, its commands.
"""

import json
import math
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from verixrl.core.arrays import Mask
from verixrl.core.errors import InputError
from verixrl.core.mdp import Mdp
from verixrl.core.origins import FileOrigin
from verixrl.core.policy import Policy, deciding
from verixrl.core.rationals import Rationals, proportion
from verixrl.core.states import State
from verixrl.formats.files import read_text
from verixrl.formats.policy_tables import read_as
from verixrl.logic.evaluation import Scope
from verixrl.logic.parsing import parse_condition
from verixrl.prism.jani import parse_jani
from verixrl.prism.parsing import parse_prism

STRATEGY_SUFFIXES = (".json", ".strat")
_PRISM_LINE = re.compile(r"(?:\((?P<state>[-\w, ]*)\)|\d+)(?P<memory>,\d+)?[=:](?P<action>.*)")
_MEMORY = "this strategy has memory, and the file does not say how that changes."
_TRUTH = {"true": 1, "false": 0}


def is_strategy(path: Path) -> bool:
    if (suffix := path.suffix.lower()) in STRATEGY_SUFFIXES:
        return True
    return suffix == ".txt" and bool(_PRISM_LINE.match(read_text(path).lstrip()))


def read_strategy(mdp: Mdp, path: Path) -> tuple[Policy, Mask]:
    """The policy, and the states that the file covers."""
    is_storms, reader = path.suffix.lower() == ".json", _Reader(mdp)
    text = read_text(path)
    try:
        chances = dict(reader.storm(text) if is_storms else reader.prism(text))
    except InputError as error:
        raise InputError.at(path, reader.line, str(error)) from None
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        cause = f"this is not a strategy as {'Storm' if is_storms else 'PRISM'} exports it."
        raise InputError.at(path, reader.line, cause) from None
    weights = Rationals.of(chances.get(choice, 0) for choice in range(mdp.n_choices))
    given = mdp.mask(mdp.choice_states[weights.test(bool)])
    kind = f"a strategy of {'Storm' if is_storms else 'PRISM'}'s"
    return read_as(Policy.weighted(mdp, weights), kind, by_name=True), given


class _Reader:
    def __init__(self, mdp: Mdp) -> None:
        self.mdp, self.deciding = mdp, deciding(mdp)
        self.names = [variable.name for variable in mdp.variables]
        self.numbers = {tuple(row): number for number, row in enumerate(mdp.valuations.tolist())}
        self.written, self.seen = _written_actions(mdp), set[int]()
        self.line: int | None = None
        self.scope = Scope.of(mdp)

    def prism(self, text: str) -> Iterator[tuple[int, Fraction]]:
        for self.line, line in enumerate(map(str.strip, text.splitlines()), 1):
            if not line:
                continue
            if not (found := _PRISM_LINE.fullmatch(line)):
                raise ValueError
            if found["memory"]:
                raise InputError(_MEMORY)
            if found["state"] is None:
                raise InputError("its states are numbers. Export it with type=actions,states=true.")
            values = [int(_TRUTH.get(x.strip(), x)) for x in found["state"].split(",")]
            if len(values) != len(self.names):
                raise InputError(f"a state needs one value for each of {', '.join(self.names)}.")
            if (state := self._state(values)) is not None:
                action = "" if found["action"] == "null" else found["action"].strip()
                remedy = "Give those commands actions of their own."
                yield self._only(state, action, self._offered(state, action), remedy), Fraction(1)

    def storm(self, text: str) -> Iterator[tuple[int, Fraction]]:
        mdp = self.mdp
        # Storm leaves out the variables that never change.
        fixed = (mdp.valuations == mdp.valuations[0]).all(axis=0)
        constants = {x: int(mdp.valuations[0, n]) for n, x in enumerate(self.names) if fixed[n]}
        has_origins = '"origin"' in text
        for entry in json.loads(text):
            if "m" in entry:
                raise InputError(_MEMORY)
            if isinstance(entry["s"], int):
                raise InputError("its states are numbers. Export it with --buildstateval.")
            values = constants | entry["s"]
            for name in (name for name in self.names if name not in values):
                raise InputError(f"its states lack the variable {name}.")
            state = self._state([values[name] for name in self.names])
            for choice in () if state is None or entry["c"] == "undefined" else entry["c"]:
                assert state is not None
                if "labels" not in choice and "origin" not in choice:
                    raise InputError("its choices are numbers. Export it with --buildchoiceorig.")
                origin = choice.get("origin", {})
                action = origin.get("action-label", "".join(choice.get("labels") or ()))
                offered = self._offered(state, action)
                if not origin and not action and (has_origins or not offered):
                    continue  # Storm stopped building here, and added a loop.
                if len(offered) > 1 and origin:
                    wanted = self._outcomes(state, origin["transitions"])
                    offered = [x for x in offered if self._distribution(x) == wanted][:1]
                remedy = "Export it with --buildchoiceorig."
                chance = proportion(choice["prob"], "a probability")
                yield self._only(state, action, offered, remedy), chance

    def _state(self, values: Sequence[int]) -> int | None:
        """None if the model lacks it, or has no choice there."""
        if (state := self.numbers.get(tuple(values))) is None or not self.deciding[state]:
            return None
        if state in self.seen:
            raise InputError(f"it has the state {self.mdp.describe(state)} twice. Keep one.")
        self.seen.add(state)
        return state

    def _offered(self, state: int, action: str) -> list[int]:
        choices = range(*self.mdp.choice_start[state : state + 2])
        return [choice for choice in choices if action in self.written[self.mdp.action(choice)]]

    def _only(self, state: int, action: str, offered: Sequence[int], remedy: str) -> int:
        if len(offered) == 1:
            return offered[0]
        count = (
            f"{len(offered)} choices [{action}]" if offered else f"no such choice [{action[:40]}]"
        )
        remedy = remedy if offered else "Check that the strategy is this model's."
        raise InputError(f"the state {self.mdp.describe(state)} has {count}. {remedy}")

    def _distribution(self, choice: int) -> Counter[State]:
        mdp, found = self.mdp, Counter[Any]()
        for entry in range(*mdp.transition_start[choice : choice + 2]):
            found[mdp.state(mdp.successors[entry])] += mdp.probabilities[entry]  # type: ignore[assignment]
        return found

    def _outcomes(self, state: int, commands: Sequence[Mapping[str, Any]]) -> Counter[State]:
        """Where some synchronised commands lead."""
        found = Counter[Any]()
        for updates in product(*(command["updates"] for command in commands)):
            if chance := math.prod(self._value(each["prob"], state) for each in updates):
                after = dict(zip(self.names, self.mdp.state(state), strict=True))
                for each in updates:
                    parts = re.split(r"(?:^| & )\((\w+)' = ", each["result"])
                    for name, value in zip(parts[1::2], parts[2::2], strict=True):
                        after[name] = self._value(value[:-1], state)
                found[tuple(after.values())] += chance
        return found

    def _value(self, expression: str, state: int) -> Any:
        return self.scope.values(parse_condition(expression), np.array([state])).tolist()[0]


def _written_actions(mdp: Mdp) -> dict[str, set[str]]:
    """What each action may be called in the model's file, where an unnamed command has ""."""
    if not isinstance(origin := mdp.origin, FileOrigin):
        return {action: {action} for action in mdp.actions}
    program = (parse_jani if origin.is_jani else parse_prism)(origin.text)
    named = {each.action for each in program.synchronisations}
    modules = {each.name for each in program.modules}
    written = {}
    for action in mdp.actions:
        stem = action.rstrip("_").rpartition("_")[0]
        repeats = {stem} & named | ({""} if stem in modules else set())
        written[action] = {action} if action in named else repeats or {""}
    return written
