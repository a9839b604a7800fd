"""The commands `simulate` and `simulate-feedback`."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from backtalk import formats
from backtalk.cli.options import (
    HERE,
    Dev,
    Directory,
    Encoding,
    FromVersion,
    Frozen,
    Host,
    Json,
    JsonLines,
    Keep,
    Overrides,
    Port,
    Seed,
    Version,
    open_project,
    parse_pairs,
)
from backtalk.cli.output import show, table, verdict_lines
from backtalk.errors import InputError
from backtalk.results.online import Simulation
from backtalk.settings import DEFAULT_PORT

_METHOD_HELP = "er, pr, ce, rl or regulated. Add settings as in er:temperature=0.3. Repeat it to compare methods."


def _simulation_lines(result: Simulation) -> list[str]:
    rows = [["", "seed", "lines", "cumulative reward", "regret", "cost", "BLEU", "old domain"]]
    for run in (result.static, *result.runs):
        totals = [f"{run.lines:,}", f"{run.cumulative_reward:,.1f}", f"{run.regret:.3f}", f"{run.cost:,.0f}"]
        scores = ["" if each is None else f"{each:.1f}" for each in (run.scores.get("BLEU"), run.keep)]
        rows.append([run.method, "" if run is result.static else str(run.seed), *totals, *scores])
    saved = [f"Regulator: {result.regulator}"] if result.regulator else []
    return [*table(rows), "", *verdict_lines(result.judgement), f"Report of the runs: {result.report}", *saved]


def simulate(
    file: Annotated[Path, Argument(metavar="FILE", help="Sources with references. Only the raters see references.")],
    directory: Directory = HERE,
    method: Annotated[list[str] | None, Option(metavar="M", help=_METHOD_HELP)] = None,
    dev: Dev = None,
    keep: Keep = None,
    seed: Annotated[list[int] | None, Option(metavar="N", help="Default: 0. Repeat it for several runs.")] = None,
    from_version: FromVersion = None,
    reward: Annotated[str | None, Option(metavar="R", help="A reward to use instead of simulated raters.")] = None,
    marker: Annotated[int | None, Option(metavar="N", help="A trained marker that gives the markings.")] = None,
    frozen: Frozen = None,
    settings: Overrides = None,
    serve: Annotated[bool, Option("--serve", help="Serve the task to outside learners, over HTTP.")] = False,
    host: Host = "127.0.0.1",
    port: Port = DEFAULT_PORT,
    encoding: Encoding = None,
    as_json: Json = False,
) -> None:
    """Learn online from raters that are simulated from FILE's references."""
    project, overrides, parent = open_project(directory, encoding), parse_pairs("--set", settings), from_version or 0
    if serve:
        if method or seed or keep or frozen or marker is not None:
            raise InputError("--serve runs no learner: leave out --method, --seed, --keep, --marker and --frozen.")
        project.serve_simulation(
            file, dev=dev, from_version=parent, reward=reward, settings=overrides, host=host, port=port
        )
        return
    result = project.simulate(
        file,
        method=method or "er",
        dev=dev,
        keep=keep,
        seed=seed or 0,
        from_version=parent,
        reward=reward,
        marker=marker,
        frozen=frozen,
        settings=overrides,
    )
    show(result, as_json, *_simulation_lines(result))


def simulate_feedback(
    file: Annotated[Path, Argument(metavar="FILE", help="Sources with references.")],
    kind: Annotated[str, Option(metavar="K", help="rating, score, preference, marking, correction or query.")],
    directory: Directory = HERE,
    version: Version = None,
    sample: Annotated[bool, Option("--sample", help="Sample translations, and log their `log_prob`.")] = False,
    seed: Seed = None,
    settings: Overrides = None,
    encoding: Encoding = None,
    as_json: JsonLines = False,
) -> None:
    """Simulate raters' feedback on a version's translations, and print it as JSON Lines."""
    records = open_project(directory, encoding).simulate_feedback(
        file, kind=kind, version=version, sample=sample, seed=seed or 0, settings=parse_pairs("--set", settings)
    )
    formats.write(records, sys.stdout, "jsonl")
