"""The commands `import`, `retract`, `export` and `fate`."""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from backtalk import formats
from backtalk.cli.options import HERE, Columns, Directory, Encoding, Format, Json, open_project, parse_pairs
from backtalk.cli.output import print_note, show, table
from backtalk.errors import InputError
from backtalk.results import ImportResult


def import_(
    files: Annotated[list[Path], Argument(metavar="FILE...")],
    directory: Directory = HERE,
    format: Format = None,
    scale: Annotated[str | None, Option(metavar="A:B", help="The ratings' scale, if unstated. Default: 1:5.")] = None,
    column: Columns = None,
    encoding: Encoding = None,
    skip_bad: Annotated[bool, Option("--skip-bad", help="Import the good rows, and list the others.")] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Show how the first rows are read, and add nothing.")] = False,
    as_json: Json = False,
) -> None:
    """Import feedback from files. If any row is bad, nothing is imported, unless you give --skip-bad."""
    from backtalk.workflows.feedback.importing import parse_scale

    result = open_project(directory).import_files(
        *files,
        format=format,
        scale=None if scale is None else parse_scale(scale),
        columns=parse_pairs("--column", column),
        encoding=encoding,
        skip_bad=skip_bad,
        dry_run=dry_run,
    )
    for problem in result.problems:
        print_note(f"{'Bad:' if dry_run else 'Skipped'} {problem}")
    if dry_run:
        show(result, as_json, *_preview(result))
        if result.problems and not skip_bad:
            raise InputError("The import would be refused. Fix the bad rows, or add --skip-bad.")
        return
    name = "Nothing new" if result.number is None else f"Import {result.number}"
    counts = f"{result.imported:,} imported, {result.duplicates:,} duplicates, {result.skipped:,} skipped"
    show(result, as_json, f"{name}: {counts}.")


def _preview(result: ImportResult) -> Iterator[str]:
    for place, fields in result.first.items():
        yield place
        yield from table([[f"  {name}", json.dumps(value, ensure_ascii=False)[:200]] for name, value in fields.items()])
    yield f"Nothing was imported: {result.imported:,} new, {result.duplicates:,} duplicates, {result.skipped:,} bad."


def retract(
    directory: Directory = HERE,
    import_number: Annotated[int | None, Option("--import", metavar="N", help="The records of an import.")] = None,
    id: Annotated[str | None, Option("--id", metavar="ID", help="The record with this id.")] = None,
    rater: Annotated[str | None, Option(metavar="NAME", help="The records of this rater.")] = None,
    since: Annotated[str | None, Option(metavar="TIME", help="Records from this ISO date or time on.")] = None,
    undo: Annotated[bool, Option("--undo", help="Restore records that were retracted.")] = False,
    as_json: Json = False,
) -> None:
    """Exclude feedback from use without deleting it. --undo restores it."""
    result = open_project(directory).retract(import_number=import_number, id=id, rater=rater, since=since, undo=undo)
    if not undo:
        detail = " Existing versions are unchanged. Run `backtalk learn` to train a version without these records."
    elif result.still_retracted:
        detail = f" {result.still_retracted:,} remain retracted, because another retraction covers them."
    else:
        detail = ""
    show(result, as_json, f"Records {'restored' if undo else 'retracted'}: {result.changed:,}.{detail}")


def export(
    directory: Directory = HERE,
    format: Annotated[str | None, Option(metavar="F", help=f"One of {', '.join(formats.WRITE_FORMATS)}.")] = None,
    out: Annotated[Path | None, Option(metavar="FILE", help="The output file. Its extension sets the format.")] = None,
    as_json: Annotated[bool, Option("--json", help="The same as --format jsonl.")] = False,
) -> None:
    """Write the feedback in the order of import. The default is JSON Lines on standard output."""
    project = open_project(directory)
    project.export(out or sys.stdout, format="jsonl" if as_json else format)
    if retracted := project.status().retracted:
        print_note(f"Left out {retracted:,} retracted records.")


def fate(id: Annotated[str, Argument(metavar="ID")], directory: Directory = HERE, as_json: Json = False) -> None:
    """Show whether a record is waiting, set aside, held out or learned."""
    result = open_project(directory).fate(id)
    where = "" if result.version is None else f" in version {result.version}"
    in_use = " The current version learned from it." if result.in_use else ""
    show(result, as_json, f"{result.state.capitalize()}{where}: {result.reason}.{in_use}")
