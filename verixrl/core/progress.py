"""How long-running work tells a display what it is doing. Nothing is shown unless one listens."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar

Advance = Callable[[int], None]
Listener = Callable[[str, int | None], AbstractContextManager[Advance]]

_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


def stage(description: str, total: int | None = None) -> AbstractContextManager[Advance]:
    """Announce a stage of `total` steps. The context's value counts steps as done."""
    listener = _listener.get()
    return listener(description, total) if listener else nullcontext(lambda _steps: None)


@contextmanager
def listening(listener: Listener | None) -> Iterator[None]:
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)
