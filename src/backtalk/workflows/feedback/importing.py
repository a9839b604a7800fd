"""`import`: adding the feedback in files to the database, in one transaction."""

import math
from collections import Counter
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import Any

from backtalk import formats
from backtalk.errors import InputError
from backtalk.formats import BadRow, ReadOptions, Row
from backtalk.results import ImportResult
from backtalk.storage.database.importing import Import, ImportOutcome
from backtalk.workflows.workspace import Workspace

_BATCH_SIZE = 500
_MAX_LISTED_PROBLEMS, _PREVIEWED_PER_FILE = 10, 5


def import_files(
    workspace: Workspace, paths: Sequence[Path], options: ReadOptions, skip_bad: bool, dry_run: bool
) -> ImportResult:
    if not paths:
        raise InputError("Name at least one file to import.")
    counts: Counter[ImportOutcome] = Counter()
    problems: list[str] = []
    notes: list[str] = []
    preview: dict[str, dict[str, Any]] = {}
    privacy = workspace.privacy
    with workspace.database.writing() as connection:
        importer = Import(connection, ", ".join(path.name for path in paths))
        for file in formats.read(paths, options):
            importer.start_file()
            preview_limit = len(preview) + _PREVIEWED_PER_FILE * dry_run
            while batch := list(islice(file.rows, _BATCH_SIZE)):
                if privacy.blanking:
                    batch = [
                        Row(row.place, privacy.record(row.record)) if isinstance(row, Row) else row for row in batch
                    ]
                outcomes = iter(importer.add([row.record for row in batch if isinstance(row, Row)]))
                for row in batch:
                    if isinstance(row, BadRow):
                        problems.append(f"{row.place}: {row.cause}")
                    elif (outcome := next(outcomes)) == "conflict":
                        problems.append(
                            f"{row.place}: the id {row.record.id!r} is known with other content; "
                            "give this record a new id, or first retract the old one with --id"
                        )
                    else:
                        counts[outcome] += 1
                        if len(preview) < preview_limit:
                            preview.setdefault(row.place, row.record.to_dict())
            notes += file.notes
        for note in notes:
            workspace.progress.note(note)
        if dry_run:
            connection.rollback()
        elif problems and not skip_bad:
            raise InputError(_describe_problems(problems))
    if retracted := counts["retracted duplicate"]:
        workspace.progress.note(
            f"{retracted:,} of the duplicates are retracted, and stay so. `backtalk retract --undo` restores them."
        )
    return ImportResult(
        None if dry_run else importer.number,
        counts["new"],
        counts["duplicate"] + retracted,
        len(problems),
        problems,
        preview,
    )


def parse_scale(text: str) -> tuple[float, float]:
    try:
        low, high = map(float, text.split(":"))
    except ValueError:
        low = high = 0
    if not -math.inf < low < high < math.inf:
        raise InputError(f"--scale takes LOW:HIGH, such as 0:100, not {text!r}.")
    return low, high


def _describe_problems(problems: Sequence[str]) -> str:
    listed = [f"  {problem}" for problem in problems[:_MAX_LISTED_PROBLEMS]]
    more = [f"  and {len(problems) - _MAX_LISTED_PROBLEMS:,} more"] if len(problems) > _MAX_LISTED_PROBLEMS else []
    count = "1 row is" if len(problems) == 1 else f"{len(problems):,} rows are"
    fix = "Fix the file, or add --skip-bad to import the rest."
    return "\n".join([f"Nothing was imported, because {count} bad:", *listed, *more, fix])
