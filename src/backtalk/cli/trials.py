"""The command `trial`."""

from typing import Annotated

from typer import Argument, Option, Typer

from backtalk.cli.options import HERE, Directory, Json, open_project
from backtalk.cli.output import show, table
from backtalk.results.trials import Trial

app = Typer(help="Let visitors' feedback decide between a version and the current one.", no_args_is_help=True)


def _show_trial(trial: Trial, as_json: bool) -> None:
    from backtalk.workflows.trials.running import headline

    rows = [["version", "visitors", "voters", "votes", "stars"]] + [
        [
            str(arm.version),
            *(f"{n:,}" for n in (arm.visitors, arm.voters, arm.votes)),
            f"{arm.mean:.2f}" if arm.mean else "",
        ]
        for arm in trial.arms
    ]
    arms = ["", *table(rows)] if any(arm.visitors for arm in trial.arms) else []
    show(trial, as_json, headline(trial), *(f"  {reason}" for reason in trial.reasons), *arms, "", *trial.notes)


@app.command()
def start(
    version: Annotated[int, Argument(metavar="N")],
    directory: Directory = HERE,
    share: Annotated[float, Option(metavar="S", help="The share of visitors who get version N.")] = 0.5,
    as_json: Json = False,
) -> None:
    """Show version N to a random share of visitors. It is promoted if their feedback finds it better."""
    _show_trial(open_project(directory).trial.start(version, share=share), as_json)


@app.command()
def status(directory: Directory = HERE, as_json: Json = False) -> None:
    """Show the votes of the running trial, or the result of the last one."""
    _show_trial(open_project(directory).trial.status(), as_json)


@app.command()
def stop(directory: Directory = HERE, as_json: Json = False) -> None:
    """End the running trial without a verdict."""
    _show_trial(open_project(directory).trial.stop(), as_json)
