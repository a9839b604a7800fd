"""The commands `versions`, `promote` and `rollback`."""

from typing import Annotated

from typer import Argument

from backtalk.cli.options import HERE, Directory, Json, open_project
from backtalk.cli.output import named, show, table


def versions(directory: Directory = HERE, as_json: Json = False) -> None:
    """List the versions."""
    result = open_project(directory).versions()
    rows = [["version", "from", "method", "records", "verdict", "created"]] + [
        [
            f"{each.version}{' (current)' * each.current}",
            named(each.base_model, each.engine) if each.parent is None else f"version {each.parent}",
            f"{each.method}, simulated" if each.simulated else each.method or "",
            f"{each.records:,}" if each.version else "",
            ", ".join(filter(None, [each.verdict, each.trial and f"trial: {each.trial}"])),
            each.created or "",
        ]
        for each in result
    ]
    show(result, as_json, *table(rows))


def promote(version: Annotated[int, Argument(metavar="N")], directory: Directory = HERE, as_json: Json = False) -> None:
    """Make a version current, whatever its verdict."""
    result = open_project(directory).promote(version)
    show(result, as_json, f"Version {result.current} is current.")


def rollback(directory: Directory = HERE, as_json: Json = False) -> None:
    """Return to the previous current version, and pause automatic promotion."""
    result = open_project(directory).rollback()
    paused = "Automatic promotion is paused until you run `promote`."
    show(result, as_json, f"Version {result.current} is current again. {paused}")
