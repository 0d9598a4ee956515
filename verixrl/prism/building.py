"""From a PRISM or JANI file to an `Mdp`."""

import gc
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np

from verixrl.core.arrays import Ints, offsets
from verixrl.core.errors import InputError, TooLargeError
from verixrl.core.mdp import Mdp, RewardStructure, narrowest
from verixrl.core.rationals import Rationals
from verixrl.core.states import MAX_STATES, Variable
from verixrl.formats.files import read_text
from verixrl.formats.policy_tables import read_scores
from verixrl.logic.parsing import MAX_NESTING, TermError
from verixrl.prism.exploration import BATCH, Explorer, Written
from verixrl.prism.jani import parse_jani
from verixrl.prism.needs import Needs
from verixrl.prism.packing import Layout
from verixrl.prism.parsing import parse_prism
from verixrl.prism.program import HIGHEST, LOWEST, Constants, Symbols, assignments

ALWAYS_WHOLE = 100_000
"""So many states take a twentieth of a second to build, so stopping early would gain nothing."""


def build(path: Path, constants: Constants, needs: Needs) -> Mdp:
    """Several initial states are equally likely. `rewards` is 0; see `reward_structures`."""
    text, given = read_text(path), assignments(constants)
    with _reading(path):
        program = (parse_jani if path.suffix.lower() == ".jani" else parse_prism)(text)
        explorer = Explorer(program, Symbols(program, given), needs.stop)
        if explorer.stop is not None:
            with suppress(TooLargeError):
                return _model(path, explorer, *explorer.search(explorer.starts, ALWAYS_WHOLE))
            explorer.rules = explorer.rules._replace(stop=explorer.stop)
        try:
            return _model(path, explorer, *explorer.search(explorer.starts, MAX_STATES))
        except TooLargeError:
            if needs.table is None:
                raise
        return _reached(path, explorer, needs.table)


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    """Put errors down to the file. Its syntax tree has no garbage for Python to search for."""
    collecting = gc.isenabled()
    gc.disable()
    try:
        yield
    except TermError as error:
        where = f"{path}, line {error.place[0]}, column {error.place[1]}" if error.place else path
        cause = re.sub(r" at column \d+$", "", " ".join(str(error).splitlines()))
        raise InputError.at(where, None, cause if cause.endswith(".") else f"{cause}.") from None
    except TooLargeError as error:
        raise TooLargeError.at(path, None, f"{error}.") from None
    except RecursionError:
        cause = f"it nests more than {MAX_NESTING} levels deep. Flatten it."
        raise InputError.at(path, None, cause) from None
    finally:
        if collecting:
            gc.enable()


def _reached(path: Path, explorer: Explorer, table: Path) -> Mdp:
    """An agent's states, with all their choices. Where the other choices lead is unexplored."""
    starts = _model(path, explorer, *explorer.search(explorer.starts, MAX_STATES, expanded=0))
    scores = read_scores(replace(starts, variables=explorer.tables.symbols.variables), table)
    agent, actions = explorer.agent(scores)
    reached = explorer.search(explorer.starts, MAX_STATES, agent=agent)[0]
    found = explorer.search(reached, MAX_STATES, expanded=len(reached))
    return _model(path, explorer, *found, actions, [agent.states.rows[: agent.states.size[0]]])


def _model(
    path: Path,
    explorer: Explorer,
    states: Ints,
    written: Written,
    more_actions: Sequence[int] = (),
    more_states: Sequence[Ints] = (),
) -> Mdp:
    """Its actions and ranges also cover any more that an agent's table has."""
    program, numbers = explorer.program, explorer.numbers()

    def columns(name: str) -> list[Any]:
        return list(map(np.ascontiguousarray, written.pop(name).T))

    *masks, deadlocks, unexplored = columns("labels")
    labels = dict(zip(program.labels, masks, strict=True))
    labels |= {"deadlock": deadlocks} if deadlocks.any() else {}
    paid = (
        [explorer.rationals(each, numbers) for each in columns(name)]
        for name in ("state_rewards", "choice_rewards")
    )
    structures = tuple(map(RewardStructure, program.rewards, *paid))
    actions, choice_actions = explorer.actions(written.pop("actions"), more_actions)
    variables = _bounded(explorer.layout, [states, *more_states])
    valuations: Ints = np.empty((len(variables), len(states)), narrowest(variables))
    for start in range(0, len(states), BATCH):
        batch = slice(start, start + BATCH)
        for column, values in enumerate(valuations):
            values[batch] = explorer.layout.unpacked(states[batch], column)
    return Mdp.trusted(
        name=path.stem,
        source=path,
        choice_start=offsets(written.pop("choice_counts")),
        transition_start=offsets(written.pop("transition_counts")),
        successors=written.pop("successors"),
        probabilities=explorer.rationals(written.pop("probabilities"), numbers),
        rewards=Rationals.constant(0, len(choice_actions)),
        reward_structures=structures,
        actions=actions,
        choice_actions=choice_actions,
        variables=variables,
        valuations=valuations.T,
        labels={name: labels[name] for name in sorted(labels)},
        definitions=explorer.tables.symbols.definitions,
        initial=dict.fromkeys(range(len(explorer.starts)), Fraction(1, len(explorer.starts))),
        unexplored=unexplored if unexplored.any() else None,
    )


def _bounded(layout: Layout, states: Sequence[Ints]) -> tuple[Variable, ...]:
    """A variable with no declared end gets the range of its values."""
    variables = list(layout.variables)
    for column, each in enumerate(variables):
        if each.low == LOWEST or each.high == HIGHEST:
            values = np.concatenate([layout.unpacked(some, column) for some in states])
            variables[column] = replace(each, low=int(values.min()), high=int(values.max()))
    return tuple(variables)
