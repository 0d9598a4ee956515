"""Noticing that running code has gone round a `while` loop, and is about to draw again.

What it does from there depends only on its frames' local variables and on the environment,
provided that no half-finished expression or `for` loop holds more than those show.
"""

import dis
import inspect
from collections.abc import Hashable
from dataclasses import dataclass
from functools import cache
from types import CodeType, FrameType

_RESUMABLE = inspect.CO_GENERATOR | inspect.CO_COROUTINE


@dataclass
class _Visit:
    entry: Hashable
    """The outcomes that led to the loop's first draw."""
    site: tuple[tuple[CodeType, int], ...]
    callee: FrameType | None


class Loops:
    """For one run, whose frames end at the function with the code `outermost`."""

    def __init__(self, outermost: CodeType) -> None:
        self.outermost = outermost
        self._visits: dict[tuple[FrameType, int], _Visit] = {}

    def again(self, caller: FrameType, path: Hashable) -> tuple[Hashable, list[FrameType]] | None:
        """If this draw begins another round: which loop it is, and the frames from it inwards."""
        frames: list[FrameType] = []
        frame: FrameType | None = caller
        found = None
        while frame is not None and frame.f_code is not self.outermost:
            frames.append(frame)
            if (loop := _while_loop(frame.f_code, frame.f_lasti)) is not None:
                site = tuple((each.f_code, each.f_lasti) for each in frames)
                callee = frames[-2] if len(frames) > 1 else None
                if (visit := self._visits.get((frame, loop))) is None:
                    self._visits[frame, loop] = _Visit(path, site, callee)
                else:
                    if site == visit.site and (callee is None or callee is not visit.callee):
                        found = found or ((visit.entry, site), frames.copy())
                    visit.callee = callee
            frame = frame.f_back
        return found


@cache
def _while_loop(code: CodeType, offset: int) -> int | None:
    """Where the innermost loop round an instruction begins, if it is such a `while` loop."""
    steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
    starts = sorted(
        {s.argval for s in steps if "BACKWARD" in s.opname and s.argval <= offset <= s.offset}
    )
    if not starts or code.co_flags & _RESUMABLE:
        return None
    for place, step in enumerate(steps):
        if step.opname == "FOR_ITER" and step.offset <= offset < step.argval:
            inside = next(s.offset for s in steps if s.offset >= starts[-1]) > step.offset
            if not inside or not _counts(steps[:place]):
                return None
    return int(starts[-1])


def _counts(before: list[dis.Instruction]) -> bool:
    """Whether these end in range(...) or enumerate(...), so a variable shows the loop's place."""
    where = before[-1].positions
    first = (step for step in before if step.opname == "LOAD_GLOBAL" and step.positions and where)
    return where is not None and any(
        step.argval in ("range", "enumerate")
        and step.positions is not None
        and step.positions.lineno == where.lineno
        for step in first
    )
