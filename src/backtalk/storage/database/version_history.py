"""The pinned base model, the history of promotions and rollbacks, and the verdict on each version."""

from dataclasses import asdict, dataclass
from typing import Literal

from sqlalchemy import Connection, insert, select

from backtalk.results import Verdict
from backtalk.storage.database import now
from backtalk.storage.database.schema import base_model, switches, verdicts

Cause = Literal["verdict", "hand", "rollback"]


@dataclass(frozen=True)
class BaseModelPin:
    """The model and revision of version 0, fixed when the project first loaded it."""

    model: str
    revision: str
    source_language: str
    target_language: str


@dataclass(frozen=True)
class VersionHistory:
    """The versions that repeated rollbacks would return to.

    Attributes:
        versions: from version 0 to the current version.
        paused: after a rollback, automatic promotion is paused until the user runs `promote`.
    """

    versions: list[int]
    paused: bool

    @property
    def current(self) -> int:
        return self.versions[-1]


def load_pin(connection: Connection) -> BaseModelPin | None:
    row = connection.execute(select(base_model)).first()
    return None if row is None else BaseModelPin(*row)


def add_pin(connection: Connection, pin: BaseModelPin) -> None:
    if load_pin(connection) is None:
        connection.execute(insert(base_model).values(asdict(pin)))


def load_history(connection: Connection) -> VersionHistory:
    versions, cause = [0], None
    for version, cause in connection.execute(select(switches.c.version, switches.c.cause).order_by(switches.c.number)):
        if cause == "rollback":
            versions.pop()
        elif version != versions[-1]:
            versions.append(version)
    return VersionHistory(versions, paused=cause == "rollback")


def add_switch(connection: Connection, version: int, cause: Cause) -> None:
    connection.execute(insert(switches).values(version=version, cause=cause, time=now()))


def add_verdict(connection: Connection, version: int, against: int, verdict: Verdict, judged: int) -> None:
    row = {"version": version, "against": against, "verdict": verdict, "judged": judged, "time": now()}
    connection.execute(insert(verdicts).values(row))


def latest_verdicts(connection: Connection) -> dict[int, Verdict]:
    query = select(verdicts.c.version, verdicts.c.verdict).order_by(verdicts.c.number)
    return {version: verdict for version, verdict in connection.execute(query)}  # noqa: C416
