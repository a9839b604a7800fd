"""`learn`, `judge` and `evaluate`."""

from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from backtalk.cli.options import (
    HERE,
    Beam,
    Dev,
    Directory,
    Encoding,
    Json,
    Keep,
    Minutes,
    Overrides,
    Seed,
    Version,
    open_project,
    parse_pairs,
)
from backtalk.cli.output import print_note, score_lines, show, verdict_lines
from backtalk.models.launch import is_first_process, process_count
from backtalk.results import Judgement


def learn(
    directory: Directory = HERE,
    method: Annotated[str | None, Option(metavar="M", help="How to learn; `auto` uses all kinds of feedback.")] = None,
    dev: Dev = None,
    keep: Keep = None,
    controls: Annotated[bool, Option("--controls", help="Also train on shuffled feedback, and on none.")] = False,
    reward: Annotated[str | None, Option(metavar="R", help="The reward's name, or module:function.")] = None,
    seed: Seed = None,
    minutes: Minutes = None,
    from_version: Annotated[
        int | None, Option("--from", metavar="N", help="Train on all feedback, starting from this version.")
    ] = None,
    base: Annotated[str | None, Option(metavar="M", help="Start from another model.")] = None,
    settings: Overrides = None,
    resume: Annotated[bool, Option("--resume", help="Go on with the unfinished run.")] = False,
    encoding: Encoding = None,
    as_json: Json = False,
) -> None:
    """Train a candidate on the new feedback, judge it, and promote it if it is better."""
    with ExitStack() as stack:
        if process_count() > 1:
            from backtalk.learning.training.distributed import connected, join_jobs

            # The processes connect before anything can be refused, so that the others notice when the first exits.
            stack.enter_context(connected())
            if not is_first_process():
                join_jobs()
                return
        try:
            result = open_project(directory, encoding).learn(
                method=method,
                dev=dev,
                keep=keep,
                controls=controls,
                reward=reward,
                seed=seed,
                minutes=minutes,
                from_version=from_version,
                base=base,
                settings=parse_pairs("--set", settings),
                resume=resume,
            )
        except KeyboardInterrupt:
            print_note(
                "Interrupted. If training had begun, go on with `backtalk learn --resume`; if not, run this again."
            )
            raise
        show(result, as_json, *(_nothing_new_lines(result) if result.nothing_new else verdict_lines(result)))


def _nothing_new_lines(result: Judgement) -> list[str]:
    outcome = f"Version {result.version} is {result.verdict}{', and is now the current version' * result.promoted}."
    advice = "To train on all of the feedback again, run `backtalk learn --from 0`."
    return [
        result.reasons[0],
        outcome,
        *(f"  {line}" for line in result.reasons[1:]),
        advice,
        f"Report: {result.report}",
    ]


def judge(
    version: Annotated[int, Argument(metavar="N")],
    directory: Directory = HERE,
    dev: Dev = None,
    keep: Keep = None,
    encoding: Encoding = None,
    as_json: Json = False,
) -> None:
    """Give the verdict on a version again, on today's evidence."""
    result = open_project(directory, encoding).judge(version, dev=dev, keep=keep)
    show(result, as_json, *verdict_lines(result))


def evaluate(
    file: Annotated[Path, Argument(metavar="FILE", help="Sources with references.")],
    directory: Directory = HERE,
    version: Version = None,
    against: Annotated[int | None, Option(metavar="N", help="Compare with this version.")] = None,
    metric: Annotated[list[str] | None, Option(metavar="NAME", help="A metric, or module:function; else all.")] = None,
    beam: Beam = 1,
    encoding: Encoding = None,
    as_json: Json = False,
) -> None:
    """Score a version, with 95% intervals and paired tests."""
    result = open_project(directory, encoding).evaluate(
        file, version=version, against=against, metrics=metric or (), beam=beam
    )
    heading = f"With the memory and the glossary, against the model alone ({result.exact_matches:,} exact matches):"
    served = ["", heading, *score_lines(result.with_memory, "with memory", "alone")] if result.with_memory else []
    show(
        result,
        as_json,
        *score_lines(result.scores, result.version, result.against),
        *served,
        "",
        f"{result.sources:,} sources; length ratio {result.length_ratio:.2f}.",
        *(f"{name}: {score.signature}" for name, score in result.scores.items()),
    )
