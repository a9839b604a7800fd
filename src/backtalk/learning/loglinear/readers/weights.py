"""Weight files: Backtalk's JSON, which includes the feature settings, or the text format of cdec or Moses."""

from pathlib import Path
from typing import Annotated, Self

from pydantic import BaseModel, Field, ValidationError

from backtalk.errors import BacktalkError, InputError, explain
from backtalk.formats.files import textfile
from backtalk.learning.loglinear.readers.features import parse_features
from backtalk.settings import RerankSettings
from backtalk.storage.atomic import replacing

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
