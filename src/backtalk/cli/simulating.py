"""`simulate`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from backtalk.cli.options import (
    HERE,
    Changes,
    Dev,
    Directory,
    Encoding,
    FromVersion,
    Frozen,
    Host,
    Json,
    Keep,
    Port,
    open_project,
    parse_pairs,
)
from backtalk.cli.output import show, table, verdict_lines
from backtalk.errors import InputError
from backtalk.results.online import Simulation
from backtalk.settings import DEFAULT_PORT

_METHOD = "er, pr, ce, rl or regulated; with settings of its own as in er:temperature=0.3. Repeat it to compare."


def _lines(result: Simulation) -> list[str]:
    rows = [["", "seed", "lines", "cumulative reward", "regret", "cost", "BLEU", "old domain"]]
    for run in (result.static, *result.runs):
        totals = [f"{run.lines:,}", f"{run.cumulative_reward:,.1f}", f"{run.regret:.3f}", f"{run.cost:,.0f}"]
        scores = ["" if each is None else f"{each:.1f}" for each in (run.scores.get("BLEU"), run.keep)]
        rows.append([run.method, "" if run is result.static else str(run.seed), *totals, *scores])
    saved = [f"Regulator: {result.regulator}"] if result.regulator else []
    return [*table(rows), "", *verdict_lines(result.judgement), f"The runs: {result.report}", *saved]


def simulate(
    file: Annotated[Path, Argument(metavar="FILE", help="Sources with references, which the learner never sees.")],
    directory: Directory = HERE,
    method: Annotated[list[str] | None, Option(metavar="M", help=_METHOD)] = None,
    dev: Dev = None,
    keep: Keep = None,
    seed: Annotated[list[int] | None, Option(metavar="N", help="0 unless given. Repeat it for several runs.")] = None,
    from_version: FromVersion = None,
    reward: Annotated[str | None, Option(metavar="R", help="Answers in place of the simulated raters.")] = None,
    marker: Annotated[int | None, Option(metavar="N", help="This marker answers the markings.")] = None,
    frozen: Frozen = None,
    settings: Changes = None,
    serve: Annotated[bool, Option("--serve", help="Let outside learners take part, over HTTP.")] = False,
    host: Host = "127.0.0.1",
    port: Port = DEFAULT_PORT,
    encoding: Encoding = None,
    as_json: Json = False,
) -> None:
    """Learn online from raters that are simulated from FILE's references."""
    project, changes, parent = open_project(directory, encoding), parse_pairs("--set", settings), from_version or 0
    if serve:
        if method or seed or keep or frozen or marker is not None:
            raise InputError(
                "With --serve the learners are outside: leave out --method, --seed, --keep, --marker and --frozen."
            )
        project.serve_simulation(
            file, dev=dev, from_version=parent, reward=reward, settings=changes, host=host, port=port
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
        settings=changes,
    )
    show(result, as_json, *_lines(result))
