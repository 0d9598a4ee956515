"""Policies as CSV.

The header has a column for each state variable (for a Gymnasium model, `state` may stand for
them), then `action`, or a probability column for each action, or a `q_ACTION` column for each.
"""

import csv
import io
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from verixrl.core.arrays import Floats, Ints, Mask, first_largest
from verixrl.core.errors import InputError
from verixrl.core.mdp import Mdp
from verixrl.core.policy import Policy, deciding
from verixrl.core.rationals import Rationals, rational, written
from verixrl.core.states import Variable
from verixrl.formats.sheets import Sheet, as_text, index_of, listing

TABLE_SUFFIXES = (".csv", ".tsv", ".txt")
_ROW_NAMES = re.compile(r"|index|state|unnamed: \d+")
_TRUTH = {"true": "1", "false": "0"}


def policy_csv(policy: Policy) -> str:
    """Exactly this policy: as Q-values if it is greedy in them, else as actions or chances."""
    mdp, q_values = policy.model, policy.q_values
    names = [variable.name for variable in mdp.variables]
    if not policy.is_deterministic:
        texts = np.array([written(value) for value in policy.probabilities.table], object)
        headings, cells = list(mdp.actions), _spread(mdp, texts[policy.probabilities.index], "0")
    elif (
        q_values is not None
        and np.isfinite(q_values).all()
        and np.array_equal(policy.support, greedy_choices(mdp, q_values))
    ):
        headings, cells = [f"q_{action}" for action in mdp.actions], _spread(mdp, q_values, "")
    else:
        headings = ["action"]
        cells = np.array([*map(as_text, mdp.actions)], object)[
            mdp.choice_actions[policy.support], None
        ]
    text = io.StringIO()
    # A spreadsheet may split cells at other separators too.
    splits = re.search(r"[;\t\r]", "".join([*names, *mdp.actions]))
    quoting: Any = csv.QUOTE_ALL if splits else csv.QUOTE_MINIMAL
    writer = csv.writer(text, lineterminator="\n", quoting=quoting)
    writer.writerow(map(as_text, names + headings))
    rows = np.hstack([mdp.valuations.astype(object), cells])
    writer.writerows((rows if policy.covered is None else rows[policy.covered]).tolist())
    return text.getvalue()


def read_policy(mdp: Mdp, path: Path, numbered: bool = False) -> tuple[Policy, Mask]:
    """The policy, and the states that the table covers. The others take their first action.

    A number may stand for an action on a Gymnasium model, or if the user `numbered` them.
    """
    sheet = Sheet.of(path, mdp)
    keys, key_columns = state_keys(sheet, mdp)
    free = [column for column in range(len(sheet.header)) if column not in key_columns]
    q_columns = [sheet.find(f"q_{action}", free) for action in mdp.actions]
    action_column = sheet.find("action", free)
    entries: Ints | Floats
    has_q = any(column is not None for column in q_columns)
    if action_column is not None:
        columns = [action_column]
        entries = action_numbers(
            sheet, action_column, mdp, numbered or mdp.observations is not None
        )
    elif has_q:
        columns = _one_for_each_action(sheet, mdp, "q_", free)
        entries = _q_values(sheet, q_columns)
    else:
        columns = _one_for_each_action(sheet, mdp, "", free)
        chances = _chances(sheet, [sheet.find(action, free) for action in mdp.actions])
        entries = chances.index.reshape(-1, len(mdp.actions))
    rows = _row_of_each_state(sheet, keys, entries, columns)
    given = (rows >= 0) & deciding(mdp)
    places = rows[mdp.choice_states], mdp.choice_actions
    listed = places[0] >= 0
    q_values = np.where(listed, _q_values(sheet, q_columns)[places], np.nan) if has_q else None
    if columns == [action_column]:
        weights = Rationals.where(
            given[mdp.choice_states] & (entries[places[0], 0] == places[1]), 1
        )
        wanted = entries == np.arange(len(mdp.actions))
    elif q_values is not None:
        for state in np.flatnonzero(given)[_any_of(mdp, np.isnan(q_values))[given]][:1]:
            raise sheet.error(rows[state], "a Q-value is missing. Give one for each action.")
        choices = greedy_choices(mdp, np.nan_to_num(q_values, nan=0, neginf=-np.inf))
        policy = Policy.taking(mdp, choices, q_values)
        return read_as(policy, "a table of Q-values (it takes the largest)", by_name=True), given
    else:
        _check_sums(sheet, chances, rows[given], len(mdp.actions))
        weights = Rationals(chances.table, np.where(given[mdp.choice_states], entries[places], 0))
        wanted = entries != 0
    for state, action in unavailable(mdp, wanted[rows] & given[:, None]):
        raise sheet.error(rows[state], not_available(mdp, state, action))
    kind, by_name = "a table of probabilities", True
    if action_column is not None:
        cells = set(sheet.columns[action_column])
        kind = "a table of actions"
        by_name = all(index_of(c.strip(), mdp.actions) is not None for c in cells if c.strip())
    return read_as(Policy.weighted(mdp, weights, q_values), kind, by_name), given


class TableScores(NamedTuple):
    """Where a table's agent goes: it takes each action with a positive score, or else the best."""

    states: Ints
    actions: list[str]
    scores: Floats
    is_greedy: bool


def read_scores(mdp: Mdp, path: Path) -> TableScores:
    """A first look at a table, for a model whose states and actions are yet to be built."""
    sheet = Sheet.of(path, mdp)
    keys, key_columns = state_keys(sheet, mdp)
    free = [column for column in range(len(sheet.header)) if column not in key_columns]
    q_columns = [column for column in free if sheet.header[column].lower().startswith("q_")]
    if (column := sheet.find("action", free)) is not None:
        cells, index = sheet.read(column, str)
        names = list(dict.fromkeys(filter(None, cells)))
        scores = np.array([[cell == name for name in names] for cell in cells], float)[index]
    elif q_columns:
        names, scores = [sheet.header[x][2:] for x in q_columns], _q_values(sheet, [*q_columns])
    else:
        free = [x for x in free if not _ROW_NAMES.fullmatch(sheet.header[x].lower())]
        names = [sheet.header[column] for column in free]
        scores = _chances(sheet, [*free]).test(bool).reshape(len(sheet.lines), -1).astype(float)
    is_greedy = column is None and bool(q_columns)
    filled = np.flatnonzero((~np.isnan(scores) if is_greedy else scores > 0).any(axis=1))
    return TableScores(keys[filled], names, scores[filled], is_greedy)


def read_as(policy: Policy, kind: str, by_name: bool = False) -> Policy:
    order = "by name" if by_name else f"in the order {listing(policy.model.actions)}"
    return replace(policy, reading=f"{kind}, with actions {order}")


def greedy_choices(mdp: Mdp, scores: Floats) -> Ints:
    """Each state's best choice. A tie goes to the lowest action number, as in `argmax`."""
    best = np.maximum.reduceat(scores, mdp.choice_start[:-1])[mdp.choice_states]
    ranks = np.where(scores == best, -mdp.choice_actions, -len(mdp.actions))
    return first_largest(ranks, mdp.choice_start)


def unavailable(mdp: Mdp, wanted: Mask) -> list[list[int]]:
    """The first (state, action), if any, that is wanted but that the model does not offer."""
    wanted = wanted.copy()
    wanted[mdp.choice_states, mdp.choice_actions] = False
    return list(np.argwhere(wanted)[:1].tolist())


def not_available(mdp: Mdp, state: int, action: int) -> str:
    offered = ", ".join(map(mdp.action, range(*mdp.choice_start[state : state + 2])))
    return (
        f"action {mdp.actions[action]!r} is not available in state {mdp.describe(state)}. "
        f"Choose from {offered}."
    )


def action_number(actions: Sequence[str], name: str, numbered: bool) -> int:
    """An action by its name in any letter case or, if they are `numbered`, by its number."""
    found = index_of(name, actions)
    number = re.fullmatch(r"(\d{1,9})([.,]0{0,2}|\.0*)?", name)
    if found is None and number:
        found = index_of(number[1], actions)
        if found is None and numbered and int(number[1]) < len(actions):
            found = int(number[1])
    if found is None:
        raise InputError(f"unknown action {name[:40]!r}. Choose from {listing(actions)}.")
    return found


def rounding_tolerance(actions: int) -> float:
    """How far from 1 probabilities may sum: each may have been rounded to two decimals."""
    return 0.005 * max(actions, 4) + 1e-9


def state_keys(sheet: Sheet, mdp: Mdp) -> tuple[Ints, list[int]]:
    """What identifies each row and then each state, and the columns that say so."""
    remaining = list(range(len(sheet.header)))
    variables, of_states = mdp.variables, mdp.valuations
    if mdp.interface is not None:  # No agent sees these, so a table need not have them.
        unseen = [name for name in ("fell", "variant") if sheet.find(name, remaining) is None]
        kept = [place for place, each in enumerate(variables) if each.name not in unseen]
        if kept:
            variables, of_states = tuple(variables[k] for k in kept), of_states[:, kept]
    if mdp.observations is not None and None in (sheet.find(v.name, remaining) for v in variables):
        variables = (Variable("state", 0, mdp.observation_count - 1),)
        of_states = mdp.observations[:, None]
    columns, of_rows = [], []
    for variable in variables:
        column = sheet.find(variable.name, remaining)
        if column is None:
            raise sheet.error(None, f"the header has no column for {variable.name}.")
        remaining.remove(column)
        values, index = sheet.read(column, partial(whole_number, sheet, variable))
        columns.append(column)
        of_rows.append(np.array(values, np.int64)[index])
    names = [sheet.header[column] for column in remaining]
    for name in filter(None, names):
        if names.count(name) > 1:
            raise sheet.error(None, f"there are two columns {name!r}. Remove one.")
    return np.vstack([np.column_stack(of_rows), of_states]), columns


def _row_of_each_state(sheet: Sheet, keys: Ints, entries: Ints | Floats, filled: list[int]) -> Ints:
    """-1 where there is none. A row for a state that the model lacks, such as a wall, is unused."""
    order = np.lexsort(keys.T)
    groups = np.empty(len(keys), np.int64)
    groups[order] = np.cumsum(np.append(False, (keys[order[1:]] != keys[order[:-1]]).any(axis=1)))
    cells = zip(*(sheet.columns[column] for column in filled), strict=True)
    rows = np.flatnonzero([bool("".join(row).strip()) for row in cells])
    first = np.full(len(keys), -1)
    first[groups[rows[::-1]]] = rows[::-1]
    ours, theirs = entries[rows], entries[first[groups[rows]]]
    differs = ((ours != theirs) & ~(np.isnan(ours) & np.isnan(theirs))).any(axis=1)
    for row in rows[differs][:1]:
        raise sheet.error(
            row,
            f"line {sheet.lines[first[groups[row]]]} gives this state another entry. "
            "Keep one row for each state.",
        )
    return first[groups[len(entries) :]]


def _one_for_each_action(sheet: Sheet, mdp: Mdp, prefix: str, free: list[int]) -> list[int]:
    """The actions' columns. If one is absent, any other column might be its misspelling."""
    names = [prefix + action for action in mdp.actions]
    found = [column for name in names if (column := sheet.find(name, free)) is not None]
    for column in free if len(found) < len(names) else ():
        heading = sheet.header[column].lower()
        if column not in found and heading.startswith(prefix) and not _ROW_NAMES.fullmatch(heading):
            raise sheet.error(
                None,
                f"column {sheet.header[column][:40]!r} is neither a variable nor an action. "
                f"Use action, or {listing(names)}.",
            )
    if not found:
        raise sheet.error(None, f"the header needs the column action, or {listing(names)}.")
    return found


def action_numbers(sheet: Sheet, column: int, mdp: Mdp, numbered: bool) -> Ints:
    found, index = sheet.read(
        column, lambda c: action_number(mdp.actions, c, numbered) if c else -1
    )
    return np.array(found)[index, None]


def _q_values(sheet: Sheet, columns: list[int | None]) -> Floats:
    table = np.full((len(sheet.lines), len(columns)), np.nan)
    for action, column in enumerate(columns):
        if column is not None:
            values, index = sheet.read(column, partial(_q_value, sheet))
            table[:, action] = np.array(values)[index]
    return table


def _chances(sheet: Sheet, columns: list[int | None]) -> Rationals:
    """Row after row. Equal values share an index, and 0 is for 0."""
    places = {Fraction(0): 0}
    table = np.zeros((len(sheet.lines), len(columns)), np.int32)
    for action, column in enumerate(columns):
        if column is not None:
            values, index = sheet.read(column, _chance)
            table[:, action] = np.array([places.setdefault(p, len(places)) for p in values])[index]
    return Rationals(tuple(places), table.ravel())


def _check_sums(sheet: Sheet, chances: Rationals, rows: Ints, actions: int) -> None:
    sums = chances.floats().reshape(-1, actions).sum(axis=1)
    for row in np.sort(rows[np.abs(sums[rows] - 1) > rounding_tolerance(actions)])[:1]:
        raise sheet.error(row, f"the probabilities sum to {sums[row]:.6g}; they must sum to 1.")


def whole_number(sheet: Sheet, variable: Variable, cell: str) -> int:
    # Below a thousand, 1,000 can only be 1.
    small = max(-variable.low, variable.high) < 1000
    text = cell.replace(",", ".") if small else sheet.plain_number(cell)
    with suppress(InputError):
        value = rational(_TRUTH.get(text.lower(), text), variable.name)
        if value.denominator == 1 and variable.low <= value <= variable.high:
            return int(value)
    raise InputError(
        f"{variable.name} must be a whole number from {variable.low} to {variable.high}, "
        f"not {cell[:40]!r}."
    )


def _q_value(sheet: Sheet, cell: str) -> float:
    text = sheet.plain_number(cell)
    try:
        return float(text or "nan")
    except ValueError:
        raise InputError(f"a Q-value must be a number, not {cell[:40]!r}.") from None


def _chance(cell: str) -> Fraction:
    value = rational(cell.removesuffix("%").replace(",", ".") or "0", "a probability")
    if cell.endswith("%"):
        value /= 100
    if not 0 <= value.numerator <= value.denominator:
        raise InputError(
            f"a probability must be between 0 and 1, not {cell[:40]}. "
            "For Q-values, name the columns q_ACTION."
        )
    return value


def _any_of(mdp: Mdp, marked: Mask) -> Mask:
    return np.logical_or.reduceat(marked, mdp.choice_start[:-1])


def _spread(mdp: Mdp, of_choices: NDArray[Any], otherwise: str) -> NDArray[np.object_]:
    cells = np.full((mdp.n_states, len(mdp.actions)), otherwise, object)
    cells[mdp.choice_states, mdp.choice_actions] = of_choices
    return cells
