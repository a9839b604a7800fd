"""The check of a file that a command is about to write."""

import os
import re
from pathlib import Path

from backtalk import settings
from backtalk.errors import InputError
from backtalk.storage import database
from backtalk.workflows.workspace import MANAGED_NAMES, Workspace

# SQLite's journal and the copies from before a migration are named for the database.
_BESIDE_DATABASE = re.compile(rf"{re.escape(database.FILE_NAME)}(?:-|\..*\.backup)")


def check_output(workspace: Workspace, out: Path) -> None:
    """Raise InputError if `out` cannot be written, or if a project keeps its data there."""
    target = Path(os.path.realpath(out))
    if out.is_dir():
        cause = "is a folder"
    elif not target.parent.is_dir():
        cause = "is in a folder that does not exist"
    elif os.path.lexists(target) and not target.is_file():
        cause = "is not an ordinary file"
    elif not os.access(target.parent, os.W_OK):
        cause = "is in a folder that you cannot write to"
    elif _belongs_to_project(workspace, target):
        cause = "belongs to a project, which keeps its own data there"
    else:
        return
    raise output_error(out, cause)


def output_error(out: Path, cause: str) -> InputError:
    return InputError(f"{out} {cause}. Give --out another file.")


def _belongs_to_project(workspace: Workspace, target: Path) -> bool:
    """Whether this project or another keeps its data at the path. A project's folder may also hold users' files."""
    projects = (folder for folder in target.parents if (folder / settings.FILE_NAME).exists())
    first_names = (target.relative_to(folder).parts[0].lower() for folder in projects)
    own_names = (*MANAGED_NAMES, settings.FILE_NAME, ".lock")
    if any(name in own_names or _BESIDE_DATABASE.match(name) for name in first_names):
        return True
    # One of these may be a link to another disk.
    folders = [*(workspace.root / name for name in MANAGED_NAMES), Path(workspace.settings.model)]
    return any(folder.resolve() in target.parents for folder in folders)
