"""PRISM and JANI files, read exactly through Storm."""

import operator
import re
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from verixrl.core.errors import InputError, StormError
from verixrl.core.mdp import Mdp
from verixrl.core.origins import FileOrigin
from verixrl.core.progress import stage
from verixrl.core.rationals import Rationals
from verixrl.core.states import MAX_STATES
from verixrl.core.terms import constant
from verixrl.formats.files import read_text
from verixrl.logic.parsing import MAX_LENGTH, parse_condition
from verixrl.prism.writing.program import COSTS, GAINS
from verixrl.storm.building import build
from verixrl.storm.descriptions import Constants, assignments
from verixrl.storm.isolation import ArithmeticFaultError, CalledOffError, isolated
from verixrl.storm.prism_sources import FORMULA
from verixrl.storm.reading import Contents, contents_of, reward_named
from verixrl.storm.sources import open_source

Found = TypeVar("Found")


def prism_model(path: Path, constants: Constants, reward: str | None) -> Mdp:
    """Several initial states are equally likely. The reward is the first, unless one is named."""

    def read() -> tuple[Contents, str | None, list[tuple[str, str]]]:
        source = open_source(path, constants)
        wanted = reward_named(source.rewards, reward, path) if source.rewards or reward else None
        formulas = FORMULA.findall(re.sub("//.*", "", source.text))
        return contents_of(source, build(source), source.rewards), wanted, formulas

    contents, wanted, formulas = reading(path, constants, read)
    paid = Rationals.constant(0, len(contents.fields["choice_actions"]))
    if reward is None and list(contents.rewards) == [GAINS, COSTS]:  # As `export` splits a reward.
        gains, costs = (each.of_choices for each in contents.rewards.values())
        paid = gains.combined(costs, operator.sub)
    elif wanted is not None:
        paid = contents.rewards[wanted].of_choices
    return Mdp(
        name=path.stem,
        source=path,
        rewards=paid,
        reward_structures=tuple(contents.rewards.values()),
        definitions={name: constant(value) for name, value in contents.constants.items()}
        | {name: parse_condition(text) for name, text in formulas if len(text) < MAX_LENGTH},
        **contents.fields,
    )


def file_origin(path: Path, constants: Constants, reward: str | None) -> FileOrigin:
    return FileOrigin(
        read_text(path), path.suffix.lower() == ".jani", assignments(constants), reward
    )


def reading(path: Path, constants: Constants, work: Callable[[], Found]) -> Found:
    """Run work that builds a file's states, and put its faults down to the file."""
    with stage(f"Reading {path.name}"):
        try:
            return isolated(work)
        except CalledOffError:
            raise InputError.at(
                path, None, f"it has over {MAX_STATES:,} states, the limit. Lower its constants."
            ) from None
        except ArithmeticFaultError:
            suspects = _divisions(path, constants)
    where = f" in {' or '.join(suspects[:3])}" if suspects else ""
    raise InputError.at(
        path, None, f"a division by zero{where}. Guard it, or change the constants."
    )


def _divisions(path: Path, constants: Constants) -> list[str]:
    try:
        return isolated(lambda: open_source(path, constants).arithmetic.divisions())
    except StormError:
        return []
