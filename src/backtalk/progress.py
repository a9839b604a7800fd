"""How long operations report their progress to the caller. The library itself prints nothing."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

ProgressCallback = Callable[[float], None]


class Progress:
    """Receives notes and progress, and ignores them. Subclass it to show them."""

    def note(self, message: str) -> None:
        """Receive a message that the user should see now."""

    @contextmanager
    def task(self, description: str) -> Iterator[ProgressCallback]:
        """Wrap a long step. Yield a function that the step calls with the fraction that is done, from 0 to 1."""
        yield lambda share: None
