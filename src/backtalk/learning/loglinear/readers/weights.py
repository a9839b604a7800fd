"""Features and weights in files: Backtalk's JSON, and the named numbers that Moses and cdec write."""

import math
from collections import Counter
from pathlib import Path
from typing import Annotated, Self

from pydantic import BaseModel, Field, ValidationError

from backtalk.errors import BacktalkError, InputError, explain
from backtalk.formats.files import textfile
from backtalk.settings import RerankSettings
from backtalk.storage.atomic import replacing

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


FORMAT = 1


class Weights(BaseModel):
    """Learned weights. `dense` names the features that most sentences had, which new candidates must have too."""

    format: int = FORMAT
    method: str | None = None
    simulated: bool = False
    settings: RerankSettings = RerankSettings(sparse=False)
    dense: list[str] = []
    weights: dict[str, Annotated[float, Field(allow_inf_nan=False)]]

    @classmethod
    def read(cls, path: Path) -> Self:
        file = textfile.load(path, None)
        if not file.head.lstrip().startswith("{"):
            return cls(weights=_read_lines(file))
        try:
            read = cls.model_validate_json(file.whole())
        except ValidationError as error:
            raise InputError(f"{path} holds no weights that this Backtalk can read: {explain(error)[:300]}.") from None
        if read.format > FORMAT:
            raise BacktalkError(f"{path} was written by a newer Backtalk. Upgrade to open it.")
        return read

    def write(self, path: Path) -> None:
        with replacing(path) as file:
            file.write(self.model_dump_json(indent=1).encode())


def _read_lines(file: textfile.TextFile) -> dict[str, float]:
    """Read cdec's `name value`, or the `name= value value` of Moses."""
    weights: dict[str, float] = {}
    for at, line in enumerate(file.lines(), 1):
        if (tokens := line.split()) and not tokens[0].startswith("#"):
            label = tokens[0] if "=" in tokens[0] and len(tokens) == 1 else f"{tokens[0].rstrip(':=')}="
            weights |= parse_features(" ".join([label, *tokens[1:]]), f"{file.name}, line {at}", "feature")[0]
    return weights
