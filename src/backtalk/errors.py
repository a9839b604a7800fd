"""The errors that a user can act on. Any other exception is a bug, and keeps its traceback."""

import reprlib
from collections.abc import Sequence
from typing import Any, Protocol

_MISTAKES_SHOWN = 10
_short_repr = reprlib.Repr()
_short_repr.maxstring, _short_repr.maxlevel = 60, 2


class _ValidationFailure(Protocol):
    def errors(self) -> Sequence[Any]:
        """Return the validation errors, in pydantic's format."""


class BacktalkError(Exception):
    """An operation failed. The message says what happened, where, and what to do."""


class InputError(BacktalkError):
    """A file, argument or setting is wrong, or the feedback contains nothing usable."""


class NotFoundError(InputError):
    """The requested record, version or other item does not exist."""


class ConflictError(InputError):
    """The request conflicts with what is stored."""


class DamageError(BacktalkError):
    """A stored file is missing, truncated or modified."""


class LockedError(BacktalkError):
    """Another run holds the project's lock."""


class BusyError(BacktalkError):
    """A queue is full. The same request may succeed later."""


class ServiceError(BacktalkError):
    """An outside engine gave no usable answer. `cause` lacks its address and its own words, so anyone may see it."""

    def __init__(self, message: str, cause: str):
        super().__init__(message)
        self.cause = cause


def is_out_of_memory(error: BaseException) -> bool:
    """Whether an error means that memory ran out. On a CPU, torch raises a plain `RuntimeError` for that."""
    phrases = ("out of memory", "can't allocate memory", "bad_alloc")
    from_torch = isinstance(error, RuntimeError) and any(phrase in str(error) for phrase in phrases)
    return from_torch or isinstance(error, MemoryError)


def cause_of(error: Exception) -> str:
    """Return the message of a `BacktalkError`. For any other error, return its type and its first line."""
    first_line = str(error).partition("\n")[0][:300]
    return str(error) if isinstance(error, BacktalkError) else f"{type(error).__name__}: {first_line}"


def explain(error: _ValidationFailure) -> str:
    """Describe the first few validation errors on one line, without pydantic's jargon."""
    found, mistakes = error.errors(), []
    for mistake in found[:_MISTAKES_SHOWN]:
        place = ".".join(str(step)[:60] for step in mistake["loc"])
        cause = mistake["msg"].removeprefix("Value error, ")
        if mistake["type"] == "missing":
            cause = "is missing"
        elif mistake["type"] == "extra_forbidden":
            cause = "is not a known name"
        elif mistake["type"] != "value_error":
            cause = f"{cause.removeprefix('Input ')}, not {_short_repr.repr(mistake['input'])[:60]}"
        mistakes.append(f"`{place}` {cause}" if place else cause)
    more = [f"and {len(found) - _MISTAKES_SHOWN:,} more"] if len(found) > _MISTAKES_SHOWN else []
    return "; ".join(mistakes + more)
