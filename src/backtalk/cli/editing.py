"""`marker train`, `marker mark`, `corrector train` and `corrector apply`."""

import sys
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Option, Typer

from backtalk import formats
from backtalk.cli.options import (
    HERE,
    Changes,
    Columns,
    Directory,
    Encoding,
    Format,
    FromVersion,
    Json,
    JsonLines,
    Minutes,
    Seed,
    Translations,
    open_project,
    parse_pairs,
)
from backtalk.cli.output import show, show_texts, table
from backtalk.settings import Settings

marker = Typer(help="Mark the wrong words of any translation.", no_args_is_help=True)
corrector = Typer(help="Post-edit any translation.", no_args_is_help=True)

Number = Annotated[int | None, Option(metavar="N", help="The one to use, in place of the newest.")]


def _read(
    directory: Path, files: Translations, format: Format, column: Columns, encoding: Encoding
) -> list[tuple[str, str]]:
    settings = Settings.read(directory)
    options = formats.ReadOptions(settings.source_language, settings.target_language)
    options = replace(options, format=format, columns=parse_pairs("--column", column) or {}, encoding=encoding)
    return [(record.source, record.translation or "") for record in formats.read_translations(files, options)]


@marker.command("train")
def train_marker(
    directory: Directory = HERE, seed: Seed = None, settings: Changes = None, as_json: Json = False
) -> None:
    """Fit a marker to the project's markings and corrections."""
    result = open_project(directory).marker.train(seed=seed or 0, settings=parse_pairs("--set", settings))
    measures = result.measures
    rows = {
        "Matthews correlation": measures.mcc,
        "F1 of wrong words": measures.f1_error,
        "  precision": measures.precision,
        "  recall": measures.recall,
        "F1 of right words": measures.f1_correct,
    }
    heading = (
        f"Marker {result.marker} was fitted to {result.fitted:,} translations. On {result.tested:,} others, "
        f"in which {measures.error_share:.0%} of the words are wrong:"
    )
    show(result, as_json, heading, *table([[name, f"{value:.3f}"] for name, value in rows.items()]))


@marker.command()
def mark(
    files: Translations,
    directory: Directory = HERE,
    marker: Number = None,
    format: Format = None,
    column: Columns = None,
    encoding: Encoding = None,
    as_json: JsonLines = False,
) -> None:
    """Write a model-labelled marking of each record's translation to standard output."""
    pairs = _read(directory, files, format, column, encoding)
    formats.write(open_project(directory).marker.mark(pairs, marker=marker), sys.stdout, "jsonl")


@corrector.command("train")
def train_corrector(
    directory: Directory = HERE,
    seed: Seed = None,
    minutes: Minutes = None,
    from_version: FromVersion = None,
    settings: Changes = None,
    as_json: Json = False,
) -> None:
    """Train a corrector on the project's corrections."""
    result = open_project(directory).corrector.train(
        seed=seed or 0, minutes=minutes, from_version=from_version or 0, settings=parse_pairs("--set", settings)
    )
    show(
        result,
        as_json,
        f"Corrector {result.corrector} was trained on {result.fitted:,} corrections.",
        f"Of {result.tested:,} other translations it changed {result.changed:,}. Their TER is {result.ter_after:.1f}, "
        f"against {result.ter_before:.1f} if they are left alone (p = {result.p:.2g}).",
    )


@corrector.command()
def apply(
    files: Translations,
    directory: Directory = HERE,
    corrector: Number = None,
    format: Format = None,
    column: Columns = None,
    encoding: Encoding = None,
    as_json: Json = False,
) -> None:
    """Print each record's translation as the corrector leaves it, one to a line."""
    pairs = _read(directory, files, format, column, encoding)
    show_texts(open_project(directory).corrector.correct(pairs, corrector=corrector), as_json)
