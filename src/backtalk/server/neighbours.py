"""The rules for serving several projects at one address."""

import os
from collections.abc import Sequence
from itertools import combinations

from backtalk.errors import InputError
from backtalk.progress import Progress
from backtalk.settings import ServeSettings
from backtalk.text.languages import identity
from backtalk.workflows.workspace import Workspace

_SERVER_WIDE = (
    "allowed_hosts",
    "cors_origins",
    "max_body_bytes",
    "max_document_bytes",
    "anonymous_burst",
    "anonymous_per_minute",
)


def pair_of(workspace: Workspace) -> tuple[str, str]:
    return workspace.settings.source_language, workspace.settings.target_language


def pair_name(workspace: Workspace) -> str:
    return "→".join(pair_of(workspace))


def check_compatible(workspaces: Sequence[Workspace]) -> None:
    """Refuse projects that a request could not tell apart, or whose feedback would mix."""
    for first, second in combinations(workspaces, 2):
        if first.root == second.root:
            raise InputError(f"The project {first.root} is named twice. Name it once.")
        if list(map(identity, pair_of(first))) == list(map(identity, pair_of(second))):
            raise InputError(
                f"{first.root} and {second.root} both translate {pair_name(first)}. Requests choose a project by its "
                "languages, so serve one of the two on another --port."
            )
        if first.database_url and first.database_url == second.database_url:
            unset = ", and unset BACKTALK_DATABASE_URL" * bool(os.environ.get("BACKTALK_DATABASE_URL"))
            raise InputError(
                f"{first.root} and {second.root} use the same database. Give each its own `database_url`{unset}."
            )


def server_settings(workspaces: Sequence[Workspace]) -> ServeSettings:
    """Return the settings of the whole server. One that any project states holds for all, so no two may differ."""
    values, clashes = {}, []
    for name in _SERVER_WIDE:
        stating = (each for each in workspaces if name in each.settings.serve.model_fields_set)
        stated = {each.root: getattr(each.settings.serve, name) for each in stating}
        if len({frozenset(value) if isinstance(value, list) else value for value in stated.values()}) > 1:
            clashes.append(f"`{name}` is " + " and ".join(f"{value} in {root}" for root, value in stated.items()))
        elif stated:
            values[name] = next(iter(stated.values()))
    if clashes:
        raise InputError(
            f"Under [serve], {'; '.join(clashes)}. Such a setting holds for the whole server, so give it the same "
            "value in each backtalk.toml, or state it in only one."
        )
    max_texts = max(each.settings.serve.max_texts for each in workspaces)
    return workspaces[0].settings.serve.model_copy(update=values | {"max_texts": max_texts})


class _LabelledNotes(Progress):
    def __init__(self, progress: Progress, label: str):
        self._progress, self._label = progress, label

    def note(self, message: str) -> None:
        self._progress.note(f"[{self._label}] {message}")


def with_labelled_notes(workspace: Workspace) -> Workspace:
    """Return the workspace with its languages at the start of each note, since the projects share one log."""
    return workspace.reporting_to(_LabelledNotes(workspace.progress, pair_name(workspace)))
