"""The commands for the models that assist the translator: `reward`, `marker` and `corrector`."""

import json
import sys
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Option, Typer

from backtalk import formats
from backtalk.cli.options import (
    HERE,
    Columns,
    Dev,
    Directory,
    Encoding,
    Format,
    FromVersion,
    Json,
    JsonLines,
    Minutes,
    Overrides,
    Seed,
    Translations,
    open_project,
    parse_pairs,
)
from backtalk.cli.output import show, show_texts, table
from backtalk.settings import Settings

reward = Typer(help="Train and apply an estimator of how people would rate a translation.", no_args_is_help=True)
marker = Typer(help="Train and apply a model that marks wrong words in translations.", no_args_is_help=True)
corrector = Typer(help="Train and apply a model that post-edits translations.", no_args_is_help=True)

ModelNumber = Annotated[int | None, Option(metavar="N", help="The number of the model. Default: the newest.")]


def _read_pairs(
    directory: Path, files: Translations, format: Format, column: Columns, encoding: Encoding
) -> list[tuple[str, str]]:
    settings = Settings.read(directory)
    options = formats.ReadOptions(settings.source_language, settings.target_language)
    options = replace(options, format=format, columns=parse_pairs("--column", column) or {}, encoding=encoding)
    return [(record.source, record.translation or "") for record in formats.read_translations(files, options)]


@reward.command("train")
def train_reward(
    directory: Directory = HERE,
    aux: Annotated[Path | None, Option(metavar="FILE", help="References to simulate more judgements from.")] = None,
    dev: Dev = None,
    seed: Seed = None,
    settings: Overrides = None,
    encoding: Encoding = None,
    as_json: Json = False,
) -> None:
    """Train a reward estimator on the project's ratings and preferences."""
    result = open_project(directory, encoding).train_reward(
        aux=aux, dev=dev, seed=seed or 0, settings=parse_pairs("--set", settings)
    )
    rows = [[name, f"{value:.3f}"] for name, value in result.measures.items()]
    for probe in result.probes:
        outcome = "passes" if probe.passed else "fails"
        rows.append([f"probe {probe.name}", f"{probe.before:.2f} to {probe.after:.2f}, {outcome}"])
    heading = f"Estimator {result.estimator} was trained on {result.fitted:,} judgements. On {result.tested:,} others:"
    show(result, as_json, heading, *table(rows), "", *result.warnings, f"Report: {result.report}")


@reward.command()
def score(
    files: Translations,
    directory: Directory = HERE,
    estimator: ModelNumber = None,
    format: Format = None,
    column: Columns = None,
    encoding: Encoding = None,
    as_json: Json = False,
) -> None:
    """Print the estimated reward of each record's translation, from 0 to 1."""
    rewards = open_project(directory).score_rewards(
        *files, estimator=estimator, format=format, columns=parse_pairs("--column", column), encoding=encoding
    )
    print(json.dumps(rewards) if as_json else "\n".join(f"{reward:.4f}" for reward in rewards))


@marker.command("train")
def train_marker(
    directory: Directory = HERE, seed: Seed = None, settings: Overrides = None, as_json: Json = False
) -> None:
    """Train a marker on the project's markings and corrections."""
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
        f"Marker {result.marker} was trained on {result.fitted:,} translations. On {result.tested:,} others, "
        f"in which {measures.error_share:.0%} of the words are wrong:"
    )
    show(result, as_json, heading, *table([[name, f"{value:.3f}"] for name, value in rows.items()]))


@marker.command()
def mark(
    files: Translations,
    directory: Directory = HERE,
    marker: ModelNumber = None,
    format: Format = None,
    column: Columns = None,
    encoding: Encoding = None,
    as_json: JsonLines = False,
) -> None:
    """Mark the wrong words in each record's translation, and print the markings as model-labelled records."""
    pairs = _read_pairs(directory, files, format, column, encoding)
    formats.write(open_project(directory).marker.mark(pairs, marker=marker), sys.stdout, "jsonl")


@corrector.command("train")
def train_corrector(
    directory: Directory = HERE,
    seed: Seed = None,
    minutes: Minutes = None,
    from_version: FromVersion = None,
    settings: Overrides = None,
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
    corrector: ModelNumber = None,
    format: Format = None,
    column: Columns = None,
    encoding: Encoding = None,
    as_json: Json = False,
) -> None:
    """Post-edit each record's translation, and print the results, one per line."""
    pairs = _read_pairs(directory, files, format, column, encoding)
    show_texts(open_project(directory).corrector.correct(pairs, corrector=corrector), as_json)
