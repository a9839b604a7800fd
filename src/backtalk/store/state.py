"""Single values that belong to the project as a whole."""

from typing import Literal

from sqlalchemy import Connection, delete, insert, select

from backtalk.store.schema import project_state

Name = Literal["secret", "had keys", "last write check"]


def load_value(connection: Connection, name: Name) -> str | None:
    value: str | None = connection.scalar(select(project_state.c.value).where(project_state.c.name == name))
    return value


def save_value(connection: Connection, name: Name, value: str) -> None:
    connection.execute(delete(project_state).where(project_state.c.name == name))
    connection.execute(insert(project_state).values(name=name, value=value))
