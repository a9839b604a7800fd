"""The `backtalk` program, and the one place that turns errors into messages and exit codes."""

import io
import os
import sys
from typing import Annotated

import typer

from backtalk.cli import (
    auditing,
    auxiliary_models,
    campaigns,
    engines,
    feedback,
    glossary,
    learning,
    moderation,
    projects,
    reranking,
    serving,
    simulating,
    translating,
    trials,
    versions,
)
from backtalk.cli.options import StrictCommand
from backtalk.cli.output import print_note
from backtalk.errors import BacktalkError, InputError

app = typer.Typer(
    help="Make a translation model better from its users' feedback, and show whether it worked.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    projects.demo,
    projects.init,
    projects.pretrain,
    feedback.import_,
    feedback.retract,
    moderation.review,
    moderation.approve,
    moderation.reject,
    moderation.erase,
    feedback.export,
    simulating.simulate_feedback,
    projects.status,
    auditing.audit,
    auditing.effects,
    learning.learn,
    learning.judge,
    learning.evaluate,
    simulating.simulate,
    translating.translate,
    versions.versions,
    versions.promote,
    versions.rollback,
    serving.serve,
    feedback.fate,
    projects.backup,
    projects.prune,
):
    app.command(command.__name__.rstrip("_").replace("_", "-"))(command)
app.add_typer(trials.app, name="trial")
app.add_typer(engines.app, name="engine")
app.add_typer(glossary.app, name="glossary")
app.add_typer(auxiliary_models.reward, name="reward")
app.add_typer(reranking.app, name="rerank")
app.add_typer(auxiliary_models.marker, name="marker")
app.add_typer(auxiliary_models.corrector, name="corrector")
app.add_typer(campaigns.app, name="campaign")
app.add_typer(serving.keys, name="key")
for group in (app, *(each.typer_instance for each in app.registered_groups if each.typer_instance)):
    for registered in group.registered_commands:
        registered.cls = StrictCommand


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib import metadata

        print(f"backtalk {metadata.version('backtalk')}")
        raise typer.Exit


@app.callback()
def _program_options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print Backtalk's version.")
    ] = False,
) -> None:
    pass


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", newline="")
    try:
        try:
            app(prog_name="backtalk")
        finally:
            sys.stdout.flush()
    except BacktalkError as error:
        print_note(f"Error: {error}")
        sys.exit(2 if isinstance(error, InputError) else 1)
    except OSError as error:
        if error.errno is None:
            raise
        # Standard output is full or closed. Redirect it, or Python would fail again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if not isinstance(error, BrokenPipeError):
            print_note(f"Error: cannot write the output: {error.strerror}.")
        sys.exit(1)
