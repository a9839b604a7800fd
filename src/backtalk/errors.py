"""The one family of errors that a user can act on. Anything else is a bug and keeps its traceback."""

import reprlib
from collections.abc import Sequence
from typing import Any, Protocol

_MISTAKES_SHOWN = 10
_short = reprlib.Repr()
_short.maxstring, _short.maxlevel = 60, 2


class Invalid(Protocol):
    def errors(self) -> Sequence[Any]:
        """Return the mistakes, as pydantic lists them."""


class BacktalkError(Exception):
    """The work failed. The message gives the cause, the place and the fix."""


class InputError(BacktalkError):
    """A file, argument or setting is wrong, or the feedback holds nothing to work with."""


class NotFoundError(InputError):
    """What was asked for does not exist."""


class ConflictError(InputError):
    """What was asked for contradicts what is stored."""


class DamageError(BacktalkError):
    """A stored file is missing, cut short or changed."""


class LockedError(BacktalkError):
    """Another run holds the project's lock."""


class BusyError(BacktalkError):
    """Too much is waiting. The same request may work later."""


def is_out_of_memory(error: BaseException) -> bool:
    """On a CPU torch has no error of its own for that."""
    signs = ("out of memory", "can't allocate memory", "bad_alloc")
    return isinstance(error, MemoryError) or (isinstance(error, RuntimeError) and any(s in str(error) for s in signs))


def cause_of(error: Exception) -> str:
    """Return our own message, or for any other error its type and its first line."""
    first_line = str(error).partition("\n")[0][:300]
    return str(error) if isinstance(error, BacktalkError) else f"{type(error).__name__}: {first_line}"


def explain(error: Invalid) -> str:
    """Return the first few mistakes that pydantic found, on one short line, without its jargon."""
    found, mistakes = error.errors(), []
    for mistake in found[:_MISTAKES_SHOWN]:
        place = ".".join(str(step)[:60] for step in mistake["loc"])
        cause = mistake["msg"].removeprefix("Value error, ")
        if mistake["type"] == "missing":
            cause = "is missing"
        elif mistake["type"] == "extra_forbidden":
            cause = "is not a known name"
        elif mistake["type"] != "value_error":
            cause = f"{cause.removeprefix('Input ')}, not {_short.repr(mistake['input'])[:60]}"
        mistakes.append(f"`{place}` {cause}" if place else cause)
    more = [f"and {len(found) - _MISTAKES_SHOWN:,} more"] if len(found) > _MISTAKES_SHOWN else []
    return "; ".join(mistakes + more)
