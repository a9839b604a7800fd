"""The commands `review`, `approve`, `reject` and `erase`."""

import shlex
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from backtalk.cli.options import HERE, Columns, Directory, Encoding, Format, Json, open_project, parse_pairs
from backtalk.cli.output import print_note, show, table
from backtalk.errors import InputError
from backtalk.results.serving import Decided, Erased, ReviewItem

RecordIds = Annotated[list[str], Argument(metavar="ID...", help="Record ids, as `review` lists them.")]


def review(
    file: Annotated[Path | None, Argument(metavar="[FILE]", help="Sources. Default: the recent traffic.")] = None,
    directory: Directory = HERE,
    top: Annotated[int, Option(metavar="N", help="How many lines to list.")] = 20,
    format: Format = None,
    column: Columns = None,
    encoding: Encoding = None,
    as_json: Json = False,
) -> None:
    """List the lines that a reviewer should look at first, each with its reasons."""
    columns = parse_pairs("--column", column)
    result = open_project(directory, encoding).review(file, top=top, format=format, columns=columns)
    lines = [line for number, item in enumerate(result.items, 1) for line in _item_lines(number, item)]
    if lines:
        lines.append("Decide at /dashboard/review under `backtalk serve`, or use `approve`, `reject` and `import`.")
    else:
        lines.append("There is nothing to review." + " To rank the lines of a file, give its name." * (file is None))
    show(result, as_json, *lines, f"Records that wait for approval: {result.awaiting_approval:,}.")


def _item_lines(number: int, item: ReviewItem) -> Iterator[str]:
    reasons = " ".join("; ".join(reason.removesuffix(".") for reason in item.reasons).splitlines())
    yield f"{number}. {reasons[0].upper()}{reasons[1:]}"
    fields = [("source", item.source), ("translation", item.translation)]
    for at, each in enumerate(item.suggestions):
        fields.append(("also", "; ".join(each.reasons) if at else None))
        fields.append(("for the source", None if each.source == item.source else each.source))
        fields.append(("visitor saw", None if each.translation == item.translation else each.translation))
        fields += [(name, getattr(each, name)) for name in ("correction", "other", "query", "query_translation")]
        fields.append(("id", shlex.join(each.ids)))
    # One line for each field, so that a visitor's line break cannot imitate another field.
    yield from table([[f"  {name}", " ".join(text.splitlines())] for name, text in fields if text is not None])
    yield ""


def approve(ids: RecordIds, directory: Directory = HERE, as_json: Json = False) -> None:
    """Approve visitors' texts, so that they are served and `learn` can use them."""
    result = open_project(directory).approve(*ids)
    show(result, as_json, f"Records approved: {result.changed:,}. The next `backtalk learn` can use them.")


def reject(ids: RecordIds, directory: Directory = HERE, as_json: Json = False) -> None:
    """Exclude visitors' records from training, without deleting them."""
    result = open_project(directory).reject(*ids)
    show(result, as_json, f"Records rejected: {result.changed:,}.{_learned_already(result)}")


def _learned_already(result: Decided) -> str:
    listed = ", ".join(map(str, result.versions))
    return f" These versions learned from them: {listed}. Run `backtalk learn` to retrain." if listed else ""


def erase(
    directory: Directory = HERE,
    id: Annotated[str | None, Option("--id", metavar="ID", help="The record with this id.")] = None,
    rater: Annotated[str | None, Option(metavar="NAME", help="All data of this rater or annotator.")] = None,
    containing: Annotated[str | None, Option(metavar="TEXT", help="All data with TEXT, ignoring case.")] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Only count what would be deleted.")] = False,
    yes: Annotated[bool, Option("--yes", help="Do not ask for confirmation.")] = False,
    as_json: Json = False,
) -> None:
    """Permanently delete data from the database, the caches, the comparison sheets and the reports."""
    project = open_project(directory)
    if not (yes or dry_run):
        planned = project.erase(id=id, rater=rater, containing=containing, dry_run=True)
        if planned.erased or planned.other_rows:
            print_note(f"{_counts(planned)} This cannot be undone. Continue? [y/N]")
            if sys.stdin.readline().strip().lower() not in ("y", "yes"):
                raise InputError("Nothing was erased. Answer y, or give --yes.")
    result = project.erase(id=id, rater=rater, containing=containing, dry_run=dry_run)
    for warning in result.warnings:
        print_note(warning)
    show(result, as_json, _counts(result))


def _counts(result: Erased) -> str:
    if not (result.erased or result.other_rows):
        return "Nothing in the database matches."
    verb = "This would erase" if result.dry_run else "Erased"
    versions = ", ".join(map(str, result.versions)) or "none"
    return (
        f"{verb} {result.erased:,} records, and {result.other_rows:,} other rows with their data. "
        f"Versions that learned from them: {versions}."
    )
