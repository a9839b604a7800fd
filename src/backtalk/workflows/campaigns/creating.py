"""`campaign create`: from sentences to each annotator's tasks."""

import random
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from backtalk.errors import InputError
from backtalk.feedback.campaign_tasks import CampaignMode, CampaignPlan, LiveSettings, TaskItem
from backtalk.feedback.record import Record, Text, system_name
from backtalk.formats.sources import read_sources
from backtalk.results.serving import CampaignInfo
from backtalk.settings import Label, Positive, Section, Share
from backtalk.storage.database import campaigns, parts
from backtalk.storage.database.records import latest_records
from backtalk.storage.database.shown_translations import recent_shown
from backtalk.text.source_keys import source_key
from backtalk.workflows.campaigns.items import assign, balanced_ratings, by_contrast, find_contexts
from backtalk.workflows.judge.partition import claim_for_training
from backtalk.workflows.learn.run_plan import LearnOptions
from backtalk.workflows.versions.switching import current_version
from backtalk.workflows.workspace import Workspace

MAX_ITEMS = 5000
_USUAL_SIZE = 200
_LATEST = 50_000
# Pairs are drawn from this many times as many sources, since some come out equal or without contrast.
_SPARE = 3


class CampaignOptions(Section):
    """The options of `campaign create`."""

    name: Label
    mode: CampaignMode
    annotators: Annotated[list[Label], Field(min_length=1, max_length=200)]
    file: Path | None = None
    version: int | None = None
    against: int | None = None
    size: Annotated[int, Field(ge=1, le=MAX_ITEMS)] | None = None
    overlap: Share = 0.2
    repeat: Share = 0.1
    contrast: bool = False
    instructions: Text | None = None
    survey: bool = False
    seed: int | None = None
    marker: int | None = None
    method: str | None = None
    budget: Positive | None = None
    frozen: Path | None = None
    settings: dict[str, Any] | None = None

    @model_validator(mode="after")
    def _fitting(self) -> Self:
        if len(set(self.annotators)) < len(self.annotators):
            raise ValueError("an annotator is named twice")
        if self.against is not None and self.mode not in ("ab", "stars"):
            raise ValueError("--against compares two versions, which takes the mode ab or stars")
        if self.contrast and not self.paired:
            raise ValueError("--contrast chooses among pairs, which takes the mode ab, or --against")
        if self.mode == "verify" and self.version is not None:
            raise ValueError("the mode verify shows the translations that were rated, so it takes no --version")
        if self.marker is not None and self.mode not in ("marking", "choice"):
            raise ValueError("--marker proposes marks, which takes the mode marking or choice")
        if not self.live and (self.method or self.budget or self.frozen or self.settings):
            raise ValueError("--method, --budget, --frozen and --set are for the modes online and regulated")
        if self.live and self.survey:
            raise ValueError("a live campaign ends when its learner does, so it takes no --survey")
        if (self.method or self.frozen) and (self.method or "regulated").startswith("regulated") != (
            self.mode == "regulated"
        ):
            raise ValueError("--method er, pr, ce or rl goes with the mode online, and --frozen with regulated")
        return self

    @property
    def live(self) -> bool:
        return self.mode in ("online", "regulated")

    @property
    def paired(self) -> bool:
        return self.mode == "ab" or self.against is not None


def create_campaign(workspace: Workspace, brief: CampaignOptions) -> CampaignInfo:
    with workspace.database.reading() as connection:
        campaigns.refuse_taken_name(connection, brief.name)
    rng = random.Random(brief.seed)
    version = current_version(workspace) if brief.version is None else brief.version
    versions = [version] if brief.against is None else [version, brief.against]
    for number in versions:
        workspace.versions.require(number)
    if version == brief.against:
        raise InputError(f"Both sides would be version {version}. Name the other with --version.")
    records, size = _records(workspace, brief), brief.size or (MAX_ITEMS if brief.file else _USUAL_SIZE)
    if brief.file and brief.size is None and len(records) > MAX_ITEMS:
        raise InputError(f"{brief.file} has {len(records):,} rows; the limit is {MAX_ITEMS:,}. Take fewer with --size.")
    if brief.live:
        return _create_live(workspace, brief, records, version, size)
    if brief.mode == "verify":
        items = balanced_ratings((record for record in records if record.rater not in brief.annotators), rng)[:size]
    else:
        items = _items(workspace, brief, records, versions, size, rng)
    if not items:
        raise InputError(_nothing_to_show(brief))
    if brief.marker is not None:
        from backtalk.workflows.learn.editing import mark

        marked = mark(workspace, [(item.source, item.translation) for item in items], brief.marker)
        proposals = ({"proposed": record.errors, "proposer": record.rater} for record in marked)
        items = [item.model_copy(update=proposal) for item, proposal in zip(items, proposals, strict=True)]
    work = assign(
        items, brief.annotators, brief.overlap, brief.repeat, brief.mode in ("marking", "correction", "choice"), rng
    )
    if not all(work.values()):
        raise InputError(f"There are {len(items)} items for {len(work)} annotators. Add items, or some --overlap.")
    shown = {system for item in items for system in (item.system, item.other_system)}
    versions = [number for number in versions if system_name(number) in shown]
    plan = CampaignPlan(mode=brief.mode, versions=versions, instructions=brief.instructions, survey=brief.survey)
    with workspace.database.writing() as connection:
        campaigns.add_campaign(connection, brief.name, plan, work)
        if _decides(brief):
            parts.add_parts(connection, {source_key(item.source): "judge" for item in items})
        return campaigns.find_campaign(connection, brief.name)


def _create_live(
    workspace: Workspace, brief: CampaignOptions, records: list[Record], version: int, size: int
) -> CampaignInfo:
    """It starts without tasks. The settings that say what its budget means are fixed now."""
    from backtalk.workflows.online.online_config import OnlineConfig

    changes = (brief.settings or {}) | ({"budget": brief.budget} if brief.budget else {})
    method, frozen = (
        brief.method or ("er" if brief.mode == "online" else "regulated"),
        brief.frozen and brief.frozen.resolve(),
    )
    changes |= OnlineConfig.of(workspace, method, changes, frozen).online.model_dump(include={"budget", "effort"})
    live = LiveSettings(method=method, settings=changes, frozen=frozen, seed=LearnOptions.of(seed=brief.seed).seed)
    contexts, documents = find_contexts(records), {record.source: record.document for record in records}
    items = []
    for source in claim_for_training(workspace, list(documents)[:size]):
        before, after = contexts.get((documents[source], source), ((), ()))
        items.append(TaskItem(source=source, translation="", document=documents[source], before=before, after=after))
    if not items:
        raise InputError(_nothing_to_show(brief))
    plan = CampaignPlan(mode=brief.mode, versions=[version], instructions=brief.instructions, live=live)
    with workspace.database.writing() as connection:
        campaigns.add_campaign(connection, brief.name, plan, dict.fromkeys(brief.annotators, ()))
        campaigns.add_stream(connection, brief.name, items)
        return campaigns.find_campaign(connection, brief.name)


def _decides(brief: CampaignOptions) -> bool:
    """Whether its answers are evidence for `judge`, which needs sources that nothing is trained on."""
    return brief.mode == "ab" and brief.against is not None


def _records(workspace: Workspace, brief: CampaignOptions) -> list[Record]:
    """Return what the file holds; or else what the server showed lately, and then the feedback's sources."""
    if brief.file:
        records, notes = read_sources(brief.file, workspace.read_options)
        for note in notes:
            workspace.progress.note(note)
        return records
    with workspace.database.reading() as connection:
        stored = [each.record for each in reversed(latest_records(connection, _LATEST))]
        if brief.mode == "verify":
            return stored
        sources = [each.source for each in recent_shown(connection, _SPARE * MAX_ITEMS) if each.source.strip()]
        sources += [source for source, _ in parts.load_test_set(connection, "dev") if _decides(brief)]
    return [Record(source=source) for source in dict.fromkeys([*sources, *(each.source for each in reversed(stored))])]


def _items(
    workspace: Workspace,
    brief: CampaignOptions,
    records: list[Record],
    versions: list[int],
    size: int,
    rng: random.Random,
) -> list[TaskItem]:
    contexts, references = find_contexts(records), {r.source: r.correction for r in records if r.correction}
    if _decides(brief):
        with workspace.database.reading() as connection:
            known = parts.load_parts(connection, (source_key(record.source) for record in records))
        usable = [record for record in records if known.get(source_key(record.source), "judge") == "judge"]
        if brief.file and len(usable) < len(records):
            workspace.progress.note(f"Left out {len(records) - len(usable):,} sources that training has seen.")
        records = usable
    anew = brief.version is not None or brief.against is not None
    kept = {"source", "document", *(() if anew else ("translation", "system", "log_prob"))}
    kept |= {"other", "other_system"} if brief.mode == "ab" and not anew else set()
    rows = list({tuple(row.items()): row for row in (r.model_dump(include=kept) for r in records)}.values())
    rows = rows[: size * (_SPARE if brief.paired else 1)]
    _translate(workspace, rows, versions, brief.paired, rng)
    items = []
    for row in rows:
        before, after = contexts.get((row["document"], row["source"]), ((), ()))
        items.append(TaskItem(**row, before=before, after=after))
    items = [item for item in items if item.translation != item.other]
    if brief.contrast and items:
        items = by_contrast(items, references, workspace.settings.target_language)
    if brief.paired and brief.mode == "stars":
        sides = (side for item in items[:size] for side in (item, item.turned()))
        return [side.model_copy(update={"other": None, "other_system": None}) for side in sides]
    return items[:size]


def _translate(
    workspace: Workspace, rows: list[dict[str, object]], versions: list[int], paired: bool, rng: random.Random
) -> None:
    """Fill in the texts that rows lack. With one version, the other side of a pair is a sample."""
    sides = [("translation", "system", versions[0]), ("other", "other_system", versions[-1])][: 1 + paired]
    for text, system, version in sides:
        if lacking := [row for row in rows if row.get(text) is None]:
            sources = [str(row["source"]) for row in lacking]
            if text == "other" and len(versions) == 1:
                from backtalk.workflows.online.simulated_feedback import sample_all
                from backtalk.workflows.versions.weights import load_version

                policy, temperature = load_version(workspace, version), workspace.settings.serve.sample_temperature
                drafts = sample_all(workspace, policy, sources, 1, temperature, rng.getrandbits(63))
                texts, name = [own[0].text for own in drafts], f"{system_name(version)}, sampled"
            else:
                from backtalk.workflows.versions.pipelines import translate_version

                best = translate_version(workspace, version, sources)
                texts, name = [best[source].text for source in sources], system_name(version)
            for row, written in zip(lacking, texts, strict=True):
                row |= {text: written, system: name}


def _nothing_to_show(brief: CampaignOptions) -> str:
    if brief.mode == "verify":
        return "There are no ratings by others for the experts to check. Import some first."
    if brief.paired:
        return "No source is left that has two different translations and may be used. Give a file of new sentences."
    return "There are no sentences to show. Give a file of them."
