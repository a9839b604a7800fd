"""`campaign create`, `list`, `links`, `learn`, `progress` and `close`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from backtalk.cli.options import (
    HERE,
    Changes,
    Dev,
    Directory,
    Encoding,
    Frozen,
    Json,
    Keep,
    Name,
    Version,
    open_project,
    parse_pairs,
)
from backtalk.cli.output import say, show, table, verdict_lines
from backtalk.feedback.campaign_tasks import MODES
from backtalk.results.serving import CampaignInfo

app = Typer(help="Ask people for feedback, on the pages of `serve`.", no_args_is_help=True)


def _lines(campaign: CampaignInfo) -> list[str]:
    state = "closed" if campaign.closed else "open"
    rows = [
        [f"  {each.name}", f"{each.done:,} of {each.tasks:,}", f"{each.seconds / 60:.0f} min"]
        for each in campaign.annotators
    ]
    said = [
        f"  {each.name}, {name}: {text}" for each in campaign.annotators for name, text in (each.survey or {}).items()
    ]
    heading = f"{campaign.name} ({campaign.mode}, {state}): {campaign.done:,} of {campaign.tasks:,} tasks are done."
    if spending := campaign.spending:
        limit = f" of {spending.budget:,.0f}" if spending.budget else ""
        heading += f" They took {spending.spent:,.0f}{limit} {spending.effort}."
    return [heading, *table(rows), *["Survey"] * bool(said), *said]


@app.command()
def create(
    name: Name,
    file: Annotated[Path | None, Argument(metavar="[FILE]", help="The sentences; else the latest seen.")] = None,
    *,
    mode: Annotated[str, Option(metavar="M", help=f"One of {', '.join(MODES)}.")],
    annotator: Annotated[list[str], Option(metavar="NAME", help="Give it once for each person.")],
    version: Version = None,
    against: Annotated[int | None, Option(metavar="N", help="A second version, to compare with.")] = None,
    size: Annotated[int | None, Option(metavar="N", help="The most items to take.")] = None,
    overlap: Annotated[float, Option(metavar="SHARE", help="How much every annotator sees.")] = 0.2,
    repeat: Annotated[float, Option(metavar="SHARE", help="How much each annotator sees twice.")] = 0.1,
    contrast: Annotated[bool, Option("--contrast", help="Take pairs of like length and unlike quality.")] = False,
    instructions: Annotated[str | None, Option(metavar="TEXT", help="Your own guidelines.")] = None,
    survey: Annotated[bool, Option("--survey", help="End with questions about the task.")] = False,
    seed: Annotated[int | None, Option(metavar="N", help="Makes the draw repeatable.")] = None,
    marker: Annotated[int | None, Option(metavar="N", help="This marker proposes marks.")] = None,
    method: Annotated[str | None, Option(metavar="M", help="For the mode online: er, pr, ce or rl.")] = None,
    budget: Annotated[float | None, Option(metavar="N", help="The keystrokes and clicks to spend.")] = None,
    frozen: Frozen = None,
    settings: Changes = None,
    directory: Directory = HERE,
    encoding: Encoding = None,
    as_json: Json = False,
) -> None:
    """Share items out among annotators."""
    campaign = open_project(directory, encoding).campaigns.create(
        name,
        file,
        mode=mode,
        annotators=annotator,
        version=version,
        against=against,
        size=size,
        overlap=overlap,
        repeat=repeat,
        contrast=contrast,
        instructions=instructions,
        survey=survey,
        seed=seed,
        marker=marker,
        method=method,
        budget=budget,
        frozen=frozen,
        settings=parse_pairs("--set", settings),
    )
    running = "`backtalk serve`" + " and `backtalk campaign learn`" * bool(campaign.spending)
    show(campaign, as_json, *_lines(campaign), f"Next: run {running}, and send out `backtalk campaign links`.")


@app.command()
def learn(
    name: Name,
    directory: Directory = HERE,
    dev: Dev = None,
    keep: Keep = None,
    encoding: Encoding = None,
    as_json: Json = False,
) -> None:
    """Hand out a live campaign's tasks, learn from the answers as they come, and judge the result."""
    try:
        result = open_project(directory, encoding).campaigns.learn(name, dev=dev, keep=keep)
    except KeyboardInterrupt:
        say("Interrupted. Answers are kept meanwhile, and the same command goes on.")
        raise
    show(result, as_json, *verdict_lines(result))


@app.command("list")
def list_(directory: Directory = HERE, as_json: Json = False) -> None:
    """List the campaigns."""
    found = open_project(directory).campaigns.list()
    show(found, as_json, *([_lines(campaign)[0] for campaign in found] or ["There are no campaigns."]))


@app.command()
def links(
    name: Name,
    url: Annotated[str | None, Option("--url", metavar="URL", help="The server's address, for annotators.")] = None,
    annotator: Annotated[str | None, Option(metavar="NAME", help="Only this person's.")] = None,
    revoke: Annotated[bool, Option("--revoke", help="Make the earlier links stop working.")] = False,
    directory: Directory = HERE,
    as_json: Json = False,
) -> None:
    """Print a new private link for each annotator."""
    made = open_project(directory).campaigns.links(name, url=url, annotator=annotator, revoke=revoke)
    show(made, as_json, *table([[link.annotator, link.url] for link in made]))


@app.command()
def progress(name: Name, directory: Directory = HERE, as_json: Json = False) -> None:
    """Show how far each annotator is, and what they said in the survey."""
    campaign = open_project(directory).campaigns.progress(name)
    show(campaign, as_json, *_lines(campaign))


@app.command()
def close(name: Name, directory: Directory = HERE, as_json: Json = False) -> None:
    """Take no more answers."""
    campaign = open_project(directory).campaigns.close(name)
    compares = campaign.mode == "ab" and len(campaign.versions) == 2
    step = f"judge {max(campaign.versions)}" if compares else "audit"
    ending = "Its learner now gives its verdict, or will when you start it." if campaign.spending else None
    show(campaign, as_json, *_lines(campaign), ending or f"Next: backtalk {step}")
