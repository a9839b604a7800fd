"""`import`: add the feedback in files, all of it or none."""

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

_BATCH = 500
_SHOWN, _PREVIEWED = 10, 5


def import_files(
    workspace: Workspace, paths: Sequence[Path], options: ReadOptions, skip_bad: bool, dry_run: bool
) -> ImportResult:
    if not paths:
        raise InputError("Name at least one file to import.")
    fates: Counter[ImportOutcome] = Counter()
    problems: list[str] = []
    notes: list[str] = []
    first: dict[str, dict[str, Any]] = {}
    privacy = workspace.privacy
    with workspace.database.writing() as connection:
        run = Import(connection, ", ".join(path.name for path in paths))
        for file in formats.read(paths, options):
            run.start_file()
            room = len(first) + _PREVIEWED * dry_run
            while batch := list(islice(file.rows, _BATCH)):
                if privacy.blanking:
                    batch = [
                        Row(row.place, privacy.record(row.record)) if isinstance(row, Row) else row for row in batch
                    ]
                found = iter(run.add([row.record for row in batch if isinstance(row, Row)]))
                for row in batch:
                    if isinstance(row, BadRow):
                        problems.append(f"{row.place}: {row.cause}")
                    elif (fate := next(found)) == "conflict":
                        problems.append(
                            f"{row.place}: the id {row.record.id!r} is known with other content; "
                            "give this record a new id, or first retract the old one with --id"
                        )
                    else:
                        fates[fate] += 1
                        if len(first) < room:
                            first.setdefault(row.place, row.record.to_dict())
            notes += file.notes
        for note in notes:
            workspace.progress.note(note)
        if dry_run:
            connection.rollback()
        elif problems and not skip_bad:
            raise InputError(_refusal(problems))
    if retracted := fates["retracted duplicate"]:
        workspace.progress.note(
            f"{retracted:,} of the duplicates are retracted, and stay so. `backtalk retract --undo` restores them."
        )
    return ImportResult(
        None if dry_run else run.number, fates["new"], fates["duplicate"] + retracted, len(problems), problems, first
    )


def _refusal(problems: Sequence[str]) -> str:
    listed = [f"  {problem}" for problem in problems[:_SHOWN]]
    more = [f"  and {len(problems) - _SHOWN:,} more"] if len(problems) > _SHOWN else []
    count = "1 row is" if len(problems) == 1 else f"{len(problems):,} rows are"
    fix = "Mend the file, or add --skip-bad to import the rest."
    return "\n".join([f"Nothing was imported, because {count} bad:", *listed, *more, fix])
