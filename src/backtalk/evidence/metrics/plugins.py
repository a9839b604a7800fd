"""Loading a user's function by its name `module:function`, and using such a function as a metric."""

import importlib
import math
import sys
from collections.abc import Callable, Sequence
from operator import attrgetter
from pathlib import Path
from typing import Any

from backtalk.errors import InputError
from backtalk.evidence.metrics.metric import Floats, Metric, ratio


def load_callable(name: str) -> Callable[..., Any]:
    """Return the callable named `module:function`, from an installed module or the working directory."""
    module_name, _, attribute = name.partition(":")
    parts = [*module_name.split("."), *attribute.split(".")]
    if not all(part.isidentifier() for part in parts) or module_name.endswith(".py"):
        raise InputError(f"`{name}` is not of the form module:function. For mine.py, write mine:function.")
    # The directory goes last, so that a stray file cannot shadow a library, and stays for the plug-in's later imports.
    directory = str(Path.cwd())
    if directory not in sys.path:
        sys.path.append(directory)
    importlib.invalidate_caches()
    try:
        module = importlib.import_module(module_name)
    except Exception as error:
        if isinstance(error, ModuleNotFoundError) and f"{module_name}.".startswith(f"{error.name}."):
            raise InputError(
                f"There is no module `{module_name}` for `{name}`. Install it, or put it in {directory}."
            ) from error
        raise InputError(f"Importing `{module_name}` raised {type(error).__name__}: {error}") from error
    try:
        function: Callable[..., Any] = attrgetter(attribute)(module)
    except AttributeError as error:
        place = getattr(module, "__file__", None) or module_name
        raise InputError(f"Cannot load `{name}`: {place} defines no `{attribute}`.") from error
    if not callable(function):
        raise InputError(f"`{name}` is of type {type(function).__name__}; name a function.")
    return function


def name_of(function: Callable[..., Any]) -> str:
    """Return the name `module:function`. A callable object is named after its class."""
    named = function if hasattr(function, "__qualname__") else type(function)
    return f"{named.__module__}:{named.__qualname__}"


def call_for_number(name: str, function: Callable[..., Any], *texts: str) -> float:
    """Return `function(*texts)`, which must be a finite number."""

    def failure(cause: str) -> InputError:
        return InputError(f"`{name}`, given {' and '.join(repr(text[:60]) for text in texts)}, {cause}")

    try:
        value = function(*texts)
    except Exception as error:
        raise failure(f"raised {type(error).__name__}: {error}") from error
    try:
        finite = math.isfinite(value)
    except (TypeError, ValueError, OverflowError):
        finite = False
    if not finite:
        raise failure(f"returned {repr(value)[:60]}. It must return a finite number.")
    return float(value)


class CustomMetric(Metric):
    """The mean of `function(translation, reference)`, on the function's own scale.

    Higher is better, unless the function has the attribute `higher_is_better = False`.
    Statistics: the value for the best reference, and 1.
    """

    width = 2

    def __init__(self, name: str, function: Callable[[str, str], float]) -> None:
        super().__init__(f"function:{name}")
        self.name = name
        self.higher_is_better = bool(getattr(function, "higher_is_better", True))
        self._function = function

    def _count(self, translation: str, references: Sequence[str]) -> Sequence[float]:
        best = max if self.higher_is_better else min
        return best(call_for_number(self.name, self._function, translation, each) for each in references), 1

    def score(self, totals: Floats) -> Floats:
        return ratio(totals[..., 0], totals[..., 1])
