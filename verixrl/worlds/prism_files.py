"""PRISM and JANI files, read exactly through Storm."""

from collections.abc import Callable
from fractions import Fraction
from pathlib import Path
from typing import TypeVar

from verixrl.core.errors import InputError, StormError
from verixrl.core.mdp import MAX_STATES, Mdp
from verixrl.core.progress import stage
from verixrl.core.rationals import Rationals
from verixrl.formats.prism.program import COSTS, GAINS
from verixrl.storm.building import build
from verixrl.storm.descriptions import Constants
from verixrl.storm.isolation import ArithmeticFaultError, CalledOffError, isolated
from verixrl.storm.reading import Contents, contents_of, reward_named
from verixrl.storm.sources import open_source

Found = TypeVar("Found")


def prism_model(path: Path, constants: Constants, reward: str | None) -> Mdp:
    """Several initial states are equally likely. The reward is the first, unless one is named."""

    def read() -> Contents:
        source = open_source(path, constants)
        wanted = [reward_named(source.rewards, reward, path)] if source.rewards or reward else []
        if reward is None and source.rewards == [
            GAINS,
            COSTS,
        ]:  # As `export` splits a reward.
            wanted = source.rewards
        return contents_of(source, build(source), wanted)

    return model_of(path, reading(path, constants, read))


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


def model_of(path: Path, contents: Contents) -> Mdp:
    """The model, paying the first reward among the contents."""
    paid = [each.of_choices for each in contents.rewards.values()]
    if list(contents.rewards) == [GAINS, COSTS]:
        paid = [paid[0].combined(paid[1], Fraction.__sub__)]
    unpaid = Rationals.constant(0, len(contents.fields["choice_actions"]))
    return Mdp(name=path.stem, source=path, rewards=paid[0] if paid else unpaid, **contents.fields)


def _divisions(path: Path, constants: Constants) -> list[str]:
    try:
        return isolated(lambda: open_source(path, constants).arithmetic.divisions())
    except StormError:
        return []
