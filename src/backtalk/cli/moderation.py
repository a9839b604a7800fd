"""The commands `review`, `approve`, `reject` and `erase`."""

import shlex
import sys
from collections.abc import Iterator
from typing import Annotated

from typer import Argument, Option

from backtalk.cli.options import HERE, Directory, Json, open_project
from backtalk.cli.output import print_note, show, table
from backtalk.errors import InputError
from backtalk.results.serving import Decided, Erased, ReviewItem

RecordIds = Annotated[list[str], Argument(metavar="ID...", help="Record ids, as `review` lists them.")]


def review(
    directory: Directory = HERE,
    top: Annotated[int, Option(metavar="N", help="How many texts to list.")] = 20,
    as_json: Json = False,
) -> None:
    """List the visitors' texts that wait for `approve` or `reject`."""
    result = open_project(directory).review(top=top)
    lines = [line for item in result.items for line in _item_lines(item)]
    show(result, as_json, *lines, f"Records that wait for approval: {result.awaiting_approval:,}.")


def _item_lines(item: ReviewItem) -> Iterator[str]:
    reasons = "; ".join(item.reasons)
    yield reasons[0].upper() + reasons[1:] + (f" ({len(item.ids):,} records)" if len(item.ids) > 1 else "")
    texts = {name: text for name, text in vars(item).items() if isinstance(text, str)}
    # One line for each field, so that a visitor's line break cannot imitate another field.
    rows = [[f"  {name}", " ".join(text.splitlines())] for name, text in (texts | {"id": shlex.join(item.ids)}).items()]
    yield from [*table(rows), ""]


def approve(ids: RecordIds, directory: Directory = HERE, as_json: Json = False) -> None:
    """Approve visitors' texts, so that `learn` can use them."""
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
