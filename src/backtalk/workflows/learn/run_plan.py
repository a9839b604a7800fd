"""The `run` folder: what an unfinished `learn` was asked to do, so that it can be resumed."""

from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from backtalk.errors import InputError, explain
from backtalk.settings import LearnSettings
from backtalk.storage.atomic import replacing
from backtalk.storage.database.pages import Page
from backtalk.storage.manifest import Origin, Ranges

_FILE = "plan.json"
CONTROLS = ("shuffled", "none")


class LearnOptions(BaseModel):
    """The options of `learn` that shape the run. Those not given are unset."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    method: str = "auto"
    seed: int = Field(0, ge=0, lt=2**63)
    minutes: float | None = Field(None, gt=0)
    parent: int = 0
    base: str | None = None
    controls: bool = False
    overrides: dict[str, Any] = {}

    @classmethod
    def of(cls, **options: object) -> Self:
        try:
            return cls.model_validate({name: value for name, value in options.items() if value is not None})
        except ValidationError as error:
            raise InputError(f"{explain(error)}.") from None

    def settings(self, saved: LearnSettings) -> LearnSettings:
        return LearnSettings.parse(saved.model_dump() | self.overrides, "--set")


class RunPlan(BaseModel):
    """All that the batches follow from, so that a resumed run takes the steps that the first would have.

    Attributes:
        page: the first of the train part, which had `total` records.
        records: that page as it was at the start. Later imports wait for the next run.
        filtered: those of it that the audit's filters set aside, by reason. They are not among `records`.
        warnings: what the audit has against the feedback.
        estimator: the number of the reward estimator, if the method needs one.
        prepared: how many targets there was time to tokenise.
        seconds: the time allowed for training itself.
    """

    model_config = ConfigDict(frozen=True)

    run: str
    request: LearnOptions
    settings: LearnSettings
    origin: Origin
    page: Page
    total: int
    records: Ranges
    held_out: Ranges
    select: dict[str, list[str]]
    filtered: dict[str, Ranges] = {}
    warnings: list[str] = []
    estimator: int | None = None
    prepared: int | None = None
    seconds: float | None = None

    @staticmethod
    def exists(folder: Path) -> bool:
        return (folder / _FILE).exists()

    @classmethod
    def load(cls, folder: Path) -> Self:
        try:
            return cls.model_validate_json((folder / _FILE).read_bytes())
        except ValidationError:
            raise InputError(f"The run in {folder} cannot be read. Run `learn` without --resume.") from None

    def start(self, folder: Path) -> None:
        clear_run(folder)
        folder.mkdir(exist_ok=True)
        with replacing(folder / _FILE) as file:
            file.write(self.model_dump_json().encode())

    def check_unchanged(self, request: LearnOptions, saved: LearnSettings) -> None:
        """Refuse to resume with other options or settings, and name them."""
        asked = self.request.model_copy(update=request.model_dump(exclude_unset=True))
        before = self.request.model_dump(exclude={"overrides"}) | self.settings.model_dump()
        now = asked.model_dump(exclude={"overrides"}) | asked.settings(saved).model_dump()
        if changes := [f"{name} was {value}, now {now[name]}" for name, value in before.items() if now[name] != value]:
            raise InputError(
                f"Cannot resume with other settings: {'; '.join(changes)}. "
                "Set them back, or run `learn` without --resume to start afresh."
            )


def run_files(folder: Path) -> list[Path]:
    """Return the files of a run, with the plan first. Other files in the folder are not Backtalk's."""
    names = [_FILE, *(f"{name}.pt" for name in ("checkpoint", *CONTROLS))]
    return [path for name in names for path in (folder / name, folder / f".{name}.draft") if path.exists()]


def clear_run(folder: Path) -> None:
    # The plan goes first: a checkpoint without one is never resumed.
    for path in run_files(folder):
        path.unlink()
    if folder.exists() and not any(folder.iterdir()):
        folder.rmdir()
