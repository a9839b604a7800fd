"""Parsing feature names and values, as Moses and cdec write them."""

import math
from collections import Counter

from backtalk.errors import InputError

MAX_VALUE = 1e30
_MAX_LABEL_LENGTH = 1000


def number(text: object, name: str, place: str) -> float:
    try:
        value = float(text.replace("−", "-") if isinstance(text, str) else text)  # type: ignore[arg-type]
    except (TypeError, ValueError, OverflowError):
        value = math.nan
    if not abs(value) <= MAX_VALUE:
        raise InputError(f"{place}: {name} must be a number within ±{MAX_VALUE:g}, not {repr(text)[:40]}.")
    return value


def parse_features(text: str, place: str, unnamed: str) -> tuple[dict[str, float], dict[str, int]]:
    """Parse any mixture of `lm: 1 2`, `LM0= 1 2`, `lm=1` and bare numbers, which get the label `unnamed`.

    Returns:
        The values by name, numbered if a label has several; and the number of values after each separate label.
    """
    values: dict[str, float] = {}
    groups: list[tuple[str, list[str]]] = [(unnamed, [])]
    for token in text.split():
        if token[-1] in ":=":
            groups.append((token, []))
        elif "=" in token:
            name, _, value = token.rpartition("=")
            values[name] = values.get(name, 0.0) + number(value, f"the feature `{name}`", place)
        else:
            groups[-1][1].append(token)
    counts: Counter[str] = Counter()
    for label, tokens in groups[0 if groups[0][1] else 1 :]:
        name = label.rstrip(":=")
        if not tokens:
            raise InputError(f"{place}: the feature `{name}` has no value.")
        # The name is copied for each value, so its length must be limited.
        if len(tokens) > 1 and len(name) > _MAX_LABEL_LENGTH:
            raise InputError(f"{place}: the name `{name[:40]}…` is over the limit of {_MAX_LABEL_LENGTH:,} characters.")
        for value in tokens:
            alone = len(tokens) == 1 and not counts[label] and label != unnamed
            values[name if alone else f"{name}_{counts[label]}"] = number(value, f"the feature `{name}`", place)
            counts[label] += 1
    return values, counts
