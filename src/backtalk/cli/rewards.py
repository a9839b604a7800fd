"""`reward train` and `reward score`."""

import json
from pathlib import Path
from typing import Annotated

from typer import Option, Typer

from backtalk.cli.options import (
    HERE,
    Changes,
    Columns,
    Dev,
    Directory,
    Encoding,
    Format,
    Json,
    Seed,
    Translations,
    open_project,
    parse_pairs,
)
from backtalk.cli.output import show, table

app = Typer(help="Estimate what people would say about any translation.", no_args_is_help=True)


@app.command()
def train(
    directory: Directory = HERE,
    aux: Annotated[Path | None, Option(metavar="FILE", help="References to simulate more judgements from.")] = None,
    dev: Dev = None,
    seed: Seed = None,
    settings: Changes = None,
    encoding: Encoding = None,
    as_json: Json = False,
) -> None:
    """Fit an estimator to the project's ratings and preferences."""
    result = open_project(directory, encoding).train_reward(
        aux=aux, dev=dev, seed=seed or 0, settings=parse_pairs("--set", settings)
    )
    rows = [[name, f"{value:.3f}"] for name, value in result.measures.items()]
    for probe in result.probes:
        rows.append(
            [f"probe {probe.name}", f"{probe.before:.2f} to {probe.after:.2f}, {'passes' if probe.passed else 'fails'}"]
        )
    heading = f"Estimator {result.estimator} was fitted to {result.fitted:,} judgements. On {result.tested:,} others:"
    show(result, as_json, heading, *table(rows), "", *result.warnings, f"Report: {result.report}")


@app.command()
def score(
    files: Translations,
    directory: Directory = HERE,
    estimator: Annotated[int | None, Option(metavar="N", help="The estimator to use, in place of the newest.")] = None,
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
