"""Episodes as CSV: `episode`, the state's columns as in a policy table, `action`, perhaps `step`.

An episode's last row may leave the action empty, to say where it ended.
"""

import re
from functools import partial
from pathlib import Path

import numpy as np

from verixrl.core.errors import InputError
from verixrl.core.mdp import Mdp
from verixrl.core.states import Variable
from verixrl.formats.episodes import Episodes, LogReader
from verixrl.formats.policy_tables import action_numbers, state_keys, whole_number
from verixrl.formats.sheets import Sheet

_STEP = Variable("step", 0, 2**62)
_MISSING = re.compile(r"|nan|n/?a|null|none|#.*[!?]|#n/a", re.IGNORECASE)
"""What pandas, R and spreadsheets write for no value."""


def read_episode_table(mdp: Mdp, path: Path, numbered: bool) -> Episodes:
    """A number may stand for an action on a Gymnasium model, or if the user `numbered` them."""
    sheet = Sheet.of(path, mdp)
    keys, key_columns = state_keys(sheet, mdp)
    free = [column for column in range(len(sheet.header)) if column not in key_columns]
    episode, action, step = (sheet.find(name, free) for name in ("episode", "action", "step"))
    if episode is None or action is None:
        missing = "episode" if episode is None else "action"
        raise sheet.error(None, f"the header has no column for {missing}. Add one.")
    numbered = numbered or mdp.observations is not None or mdp.interface is not None
    actions, count = action_numbers(sheet, action, mdp, numbered)[:, 0], len(sheet.lines)
    names, places = sheet.read(episode, _name)
    episodes, times = np.unique(names, return_inverse=True)[1][places], np.arange(count)
    if step is not None:
        values, places = sheet.read(step, partial(whole_number, sheet, _STEP))
        times = np.array(values)[places]
    order = np.lexsort((times, episodes))
    reader, logged = LogReader(mdp, list(map(tuple, keys[count:].tolist()))), []
    for rows in np.split(order, np.flatnonzero(np.diff(episodes[order])) + 1):
        for row in rows[1:][np.diff(times[rows]) == 0][:1]:
            raise sheet.error(row, f"this episode has step {times[row]} twice. Keep one row.")
        for row in rows[:-1][actions[rows[:-1]] < 0][:1]:
            raise sheet.error(row, "the action is empty, but the episode goes on. Fill it in.")
        seen, taken = list(map(tuple, keys[rows].tolist())), actions[rows]
        lines = [sheet.lines[row] for row in rows]
        logged.append(
            reader.episode(seen, taken[taken >= 0].tolist(), partial(_error, path, lines))
        )
    return Episodes(mdp, path, tuple(logged))


def _name(cell: str) -> str:
    if _MISSING.fullmatch(cell):
        raise InputError("the episode is missing. Give each row its episode's number or name.")
    return cell


def _error(path: Path, lines: list[int], step: int, message: str) -> InputError:
    return InputError.at(path, lines[step], message)
