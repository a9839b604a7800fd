"""The `run` folder, which stores the options and data of an unfinished `learn` so that the run can be resumed."""

from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from backtalk.errors import InputError, explain
from backtalk.settings import LearnSettings
from backtalk.storage.atomic import replacing
from backtalk.storage.database.pages import Page
from backtalk.storage.manifest import Inheritance, Origin, Ranges, RunContext

_FILE = "plan.json"
CONTROLS = ("shuffled", "none")
CONTROL_SEEDS = 2


class LearnOptions(BaseModel):
    """The options of `learn` that affect the result. `model_fields_set` tells which options the user gave.

    The request is `plain` if the user gave no option for comparing runs. It may then continue from the current version.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    method: str = "auto"
    seed: int = Field(0, ge=0, lt=2**63)
    minutes: float | None = Field(None, gt=0)
    parent: int = 0
    base: str | None = None
    controls: bool = False
    overrides: dict[str, Any] = {}
    plain: bool = Field(False, exclude=True)

    @classmethod
    def of(cls, **options: object) -> Self:
        given = {name: value for name, value in options.items() if value is not None}
        plain = given.keys() <= {"minutes", "overrides"} and not given.get("overrides")
        try:
            return cls.model_validate(given | {"plain": plain})
        except ValidationError as error:
            raise InputError(f"{explain(error)}.") from None

    def settings(self, saved: LearnSettings) -> LearnSettings:
        return LearnSettings.parse(saved.model_dump() | self.overrides, "--set")


class RunPlan(BaseModel):
    """Everything that determines a run's batches, so that a resumed run takes the same steps as an unbroken run.

    Attributes:
        page: the first page of the train part, which had `total` records on all pages.
        records: the records on that page when the run started. Later imports wait for the next run.
        filtered: the page's records that the audit's filters set aside, by reason. They are not among `records`.
        warnings: the audit's warnings about the feedback.
        estimator: the number of the reward estimator, if the method needs an estimator.
        prepared: the number of targets that were tokenised within the time limit.
        seconds: the time allowed for the training steps.
        inherited, afresh: as in `FeedbackUse`.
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
    inherited: Inheritance | None = None
    afresh: str | None = None
    context: RunContext | None = None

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

    def check_unchanged(self, options: LearnOptions, saved: LearnSettings) -> None:
        """Refuse to resume if options or settings have changed, and name the changes."""
        asked = self.request.model_copy(update=options.model_dump(exclude_unset=True))
        before = self.request.model_dump(exclude={"overrides"}) | self.settings.model_dump()
        now = asked.model_dump(exclude={"overrides"}) | asked.settings(saved).model_dump()
        if changes := [f"{name} was {value}, now {now[name]}" for name, value in before.items() if now[name] != value]:
            raise InputError(
                f"Cannot resume with other settings: {'; '.join(changes)}. "
                "Set them back, or run `learn` without --resume to start afresh."
            )


def control_run(name: str, repeat: int) -> str:
    """Return the name of a control's run with one of its seeds, which also names the run's checkpoint."""
    return f"{name}-{repeat + 1}" if repeat else name


def run_files(folder: Path) -> list[Path]:
    """Return the files of a run, with the plan first. Other files in the folder are not Backtalk's."""
    controls = (control_run(name, repeat) for name in CONTROLS for repeat in range(CONTROL_SEEDS))
    names = [_FILE, *(f"{name}.pt" for name in ("checkpoint", *controls))]
    return [path for name in names for path in (folder / name, folder / f".{name}.draft") if path.exists()]


def clear_run(folder: Path) -> None:
    # Delete the plan first, because a checkpoint without a plan is never resumed.
    for path in run_files(folder):
        path.unlink()
    if folder.exists() and not any(folder.iterdir()):
        folder.rmdir()
