"""The commands `campaign create`, `list`, `links`, `learn`, `progress` and `close`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from backtalk.cli.options import (
    HERE,
    Dev,
    Directory,
    Encoding,
    Frozen,
    Json,
    Keep,
    Name,
    Overrides,
    Version,
    open_project,
    parse_pairs,
)
from backtalk.cli.output import print_note, show, table, verdict_lines
from backtalk.feedback.campaign_tasks import MODES
from backtalk.results.serving import CampaignInfo

app = Typer(help="Ask annotators for feedback, on the web pages of `serve`.", no_args_is_help=True)


def _campaign_lines(campaign: CampaignInfo) -> list[str]:
    state = "closed" if campaign.closed else "open"
    rows = [
        [f"  {each.name}", f"{each.done:,} of {each.tasks:,}", f"{each.seconds / 60:.0f} min"]
        for each in campaign.annotators
    ]
    survey = [
        f"  {each.name}, {name}: {text}" for each in campaign.annotators for name, text in (each.survey or {}).items()
    ]
    heading = f"{campaign.name} ({campaign.mode}, {state}): {campaign.done:,} of {campaign.tasks:,} tasks are done."
    if spending := campaign.spending:
        limit = f" of {spending.budget:,.0f}" if spending.budget else ""
        heading += f" They took {spending.spent:,.0f}{limit} {spending.effort}."
    return [heading, *table(rows), *["Survey"] * bool(survey), *survey]


@app.command()
def create(
    name: Name,
    file: Annotated[Path | None, Argument(metavar="[FILE]", help="Sentences. Default: the latest seen.")] = None,
    *,
    mode: Annotated[str, Option(metavar="M", help=f"The kind of task: {', '.join(MODES)}.")],
    annotator: Annotated[list[str], Option(metavar="NAME", help="An annotator's name. Repeat it for each person.")],
    version: Version = None,
    against: Annotated[int | None, Option(metavar="N", help="A second version, to compare with.")] = None,
    size: Annotated[int | None, Option(metavar="N", help="The maximum number of items.")] = None,
    overlap: Annotated[float, Option(metavar="SHARE", help="The share of items that all annotators see.")] = 0.2,
    repeat: Annotated[float, Option(metavar="SHARE", help="The share of items an annotator sees twice.")] = 0.1,
    contrast: Annotated[bool, Option("--contrast", help="Pair by similar length, different quality.")] = False,
    instructions: Annotated[str | None, Option(metavar="TEXT", help="Guidelines to show the annotators.")] = None,
    survey: Annotated[bool, Option("--survey", help="End with questions about the task.")] = False,
    seed: Annotated[int | None, Option(metavar="N", help="A random seed, to make the selection repeatable.")] = None,
    marker: Annotated[int | None, Option(metavar="N", help="A trained marker that proposes error marks.")] = None,
    method: Annotated[str | None, Option(metavar="M", help="For --mode online: er, pr, ce or rl.")] = None,
    budget: Annotated[float | None, Option(metavar="N", help="The most keystrokes and clicks to spend.")] = None,
    frozen: Frozen = None,
    settings: Overrides = None,
    directory: Directory = HERE,
    encoding: Encoding = None,
    as_json: Json = False,
) -> None:
    """Create a campaign, and assign its items to annotators."""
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
    commands = "`backtalk serve`" + " and `backtalk campaign learn`" * bool(campaign.spending)
    next_step = f"Next: run {commands}, and send out `backtalk campaign links`."
    show(campaign, as_json, *_campaign_lines(campaign), next_step)


@app.command()
def learn(
    name: Name,
    directory: Directory = HERE,
    dev: Dev = None,
    keep: Keep = None,
    encoding: Encoding = None,
    as_json: Json = False,
) -> None:
    """Assign a live campaign's tasks, learn from the answers as they arrive, and judge the result."""
    try:
        result = open_project(directory, encoding).campaigns.learn(name, dev=dev, keep=keep)
    except KeyboardInterrupt:
        print_note("Interrupted. Answers are still being stored. Run the same command to resume.")
        raise
    show(result, as_json, *verdict_lines(result))


@app.command("list")
def list_(directory: Directory = HERE, as_json: Json = False) -> None:
    """List the campaigns."""
    found = open_project(directory).campaigns.list()
    show(found, as_json, *([_campaign_lines(campaign)[0] for campaign in found] or ["There are no campaigns."]))


@app.command()
def links(
    name: Name,
    url: Annotated[str | None, Option("--url", metavar="URL", help="The server's public address.")] = None,
    annotator: Annotated[str | None, Option(metavar="NAME", help="Make a link for this annotator only.")] = None,
    revoke: Annotated[bool, Option("--revoke", help="Make the earlier links stop working.")] = False,
    directory: Directory = HERE,
    as_json: Json = False,
) -> None:
    """Print a new private link for each annotator."""
    made = open_project(directory).campaigns.links(name, url=url, annotator=annotator, revoke=revoke)
    show(made, as_json, *table([[link.annotator, link.url] for link in made]))


@app.command()
def progress(name: Name, directory: Directory = HERE, as_json: Json = False) -> None:
    """Show each annotator's progress and survey answers."""
    campaign = open_project(directory).campaigns.progress(name)
    show(campaign, as_json, *_campaign_lines(campaign))


@app.command()
def close(name: Name, directory: Directory = HERE, as_json: Json = False) -> None:
    """Close a campaign, so that it accepts no more answers."""
    campaign = open_project(directory).campaigns.close(name)
    compares = campaign.mode == "ab" and len(campaign.versions) == 2
    step = f"judge {max(campaign.versions)}" if compares else "audit"
    ending = "`campaign learn` now gives its verdict, or will when you start it." if campaign.spending else None
    show(campaign, as_json, *_campaign_lines(campaign), ending or f"Next: backtalk {step}")
