"""A project's settings, as `backtalk.toml` holds them. `docs/settings.md` explains each."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from backtalk.errors import InputError, explain

FILE_NAME = "backtalk.toml"

Positive = Annotated[float, Field(gt=0)]
NotNegative = Annotated[float, Field(ge=0)]
Share = Annotated[float, Field(ge=0, le=1)]


class _Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @classmethod
    def parse(cls, values: Mapping[str, Any], place: str) -> Self:
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            raise InputError(f"{place}: {explain(error)}.") from None


class LearnSettings(_Section):
    """None means that the value is chosen from the model and the amount of feedback."""

    epochs: Annotated[int, Field(ge=1)] | None = None
    learning_rate: Positive | None = None
    batch_tokens: Annotated[int, Field(ge=1)] | None = None
    train_embeddings: bool = False
    checkpoint_seconds: NotNegative = 120

    min_rating: Share = 0.7
    min_query_recall: Share = 1.0

    correct_weight: NotNegative = 1.0
    error_weight: Annotated[float, Field(le=0)] = 0.0
    penalty: NotNegative = 0.3
    penalise: Literal["span", "first"] = "first"
    after_error_weight: Share = 1.0
    end_weight: NotNegative = 0.1


class JudgeSettings(_Section):
    margin: NotNegative = 0.5
    alpha: Annotated[float, Field(gt=0, le=0.05)] = 0.05
    keep_limit: NotNegative = 1.0


class Settings(_Section):
    model: Annotated[str, Field(min_length=1)]
    source_language: str
    target_language: str
    prompt: str | None = None
    learn: LearnSettings = LearnSettings()
    judge: JudgeSettings = JudgeSettings()

    @classmethod
    def read(cls, project: Path) -> Self:
        path = project / FILE_NAME
        if not path.is_file():
            raise InputError(
                f"{project.resolve()} is not a project: it has no {FILE_NAME}. "
                "Name one with -C DIR, or make one with `backtalk init`."
            )
        try:
            return cls.parse(tomllib.loads(path.read_text(encoding="utf-8-sig")), str(path))
        except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
            raise InputError(f"{path} is not valid TOML in UTF-8: {error}.") from None
