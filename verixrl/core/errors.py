"""The errors that verixrl raises on purpose."""

from pathlib import Path


class VerixrlError(Exception):
    """A failure with a message meant for the user. The command line exits with `status`."""

    status = 2


class InputError(VerixrlError, ValueError):
    """Bad input. The message gives the place, the cause and the remedy."""

    @classmethod
    def at(cls, path: Path | str, line: int | None, message: str) -> "InputError":
        return cls(f"{path}: {message}" if line is None else f"{path}, line {line}: {message}")

    @classmethod
    def within(cls, kind: str, text: str, cause: str) -> "InputError":
        """A mistake in something typed, such as an expression."""
        shown = text if len(text) <= 80 else text[:77] + "..."
        return cls(f"in the {kind} {shown!r}: {cause}.")


class TooLargeError(InputError):
    """A model is over the limit on its size."""


class UndecidedError(InputError):
    """Enclosures are too wide to settle a comparison."""

    def __init__(self, message: str = "") -> None:
        super().__init__(
            message
            or "two numbers are too close for their enclosures to tell which is larger. "
            "Ask for the value with =?, move the bound, or pass `exact`."
        )


class NotFiniteError(InputError):
    """The environment or the agent has no exact finite model. Runs of it can still be judged."""


class NeedsModelError(InputError):
    """The agent cannot act on an environment's observations, but may fit its whole model."""


class StormError(VerixrlError):
    """Storm refused a job, crashed, or ran out of time."""


class BugError(VerixrlError):
    """verixrl caught itself in a mistake."""

    status = 3


class DisagreementError(BugError):
    """Storm and verixrl computed different values. `saved` holds the model for a bug report."""

    def __init__(self, message: str, saved: Path) -> None:
        super().__init__(message, saved)
        self.saved = saved

    def __str__(self) -> str:
        return f"{self.args[0]} This is a bug; please report it with the files in {self.saved}."
