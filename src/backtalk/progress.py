"""How long work tells its caller where it is. The library itself prints nothing."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

Advance = Callable[[float], None]


class Progress:
    """Ignores everything. Subclass it to show notes and progress."""

    def note(self, message: str) -> None:
        """Something that the user should hear now."""

    @contextmanager
    def task(self, description: str) -> Iterator[Advance]:
        """A stretch of work, which reports the share of it that is done, from 0 to 1."""
        yield lambda share: None
