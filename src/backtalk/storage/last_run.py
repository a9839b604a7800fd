"""The file that describes the last run that a server started. It holds no text by users."""

from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from backtalk.storage.atomic import replacing

FILE_NAME, LOCK_NAME = ".last-run.json", ".last-run.lock"
ERROR_PREFIX = "Error: "
"""In the run's log, this starts the cause of a failure."""

RunKind = Literal["learn", "judge", "compare"]


class LastRun(BaseModel):
    """A run of `learn` or `judge`, or the creation of a campaign that compares two versions.

    The server writes the file before it starts the run's process. That process holds the lock, and updates the file.

    Attributes:
        version: the version that is judged or compared, or that `learn` has made.
        automatic: whether `--learn-every` started the run.
        step: the step in progress, of which the fraction `share` is done.
        outcome: how the run ended. While it is running, how the run before it ended.
    """

    model_config = ConfigDict(frozen=True)

    kind: RunKind
    started: float
    version: int | None = None
    automatic: bool = False
    state: Literal["running", "finished", "failed", "interrupted"] = "running"
    step: str | None = None
    share: float | None = None
    seconds_left: float | None = None
    ended: float | None = None
    outcome: str | None = None

    @property
    def command(self) -> str:
        return {"learn": "learn", "judge": f"judge {self.version}", "compare": "campaign create"}[self.kind]

    @classmethod
    def load(cls, project: Path) -> Self | None:
        try:
            return cls.model_validate_json((project / FILE_NAME).read_bytes())
        except (OSError, ValidationError):
            return None

    def save(self, project: Path) -> None:
        with replacing(project / FILE_NAME) as file:
            file.write(self.model_dump_json().encode())
