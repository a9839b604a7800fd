"""`campaign create`: turning sentences into tasks for each annotator."""

import random
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from backtalk.errors import InputError
from backtalk.feedback.campaign_tasks import CampaignMode, CampaignPlan, LiveSettings, TaskItem
from backtalk.feedback.record import Record, Text, system_name
from backtalk.formats.references import read_sources
from backtalk.results.serving import CampaignInfo
from backtalk.settings import Label, Positive, Section, Share
from backtalk.storage.database import campaigns, parts
from backtalk.storage.database.records import latest_records
from backtalk.storage.database.shown_translations import recent_shown
from backtalk.storage.manifest import LOCAL
from backtalk.text.source_keys import source_key
from backtalk.workflows.campaigns.items import assign, balanced_ratings, find_contexts, sort_by_contrast
from backtalk.workflows.judge.partition import reserve_for_training
from backtalk.workflows.learn.run_plan import LearnOptions
from backtalk.workflows.versions.outside import are_alike_without_feedback
from backtalk.workflows.versions.switching import current_version
from backtalk.workflows.versions.weights import engine_name, load_version, require_weights
from backtalk.workflows.workspace import Workspace

MAX_ITEMS = 5000
_DEFAULT_SIZE = 200
_MAX_RECORDS_READ = 50_000
# Build this many times more pairs than needed, since some pairs turn out equal or too similar.
_OVERSAMPLING = 3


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
    def _check_combination(self) -> Self:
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
        names_regulated = (self.method or "regulated").startswith("regulated")
        if (self.method or self.frozen) and names_regulated != (self.mode == "regulated"):
            raise ValueError("--method er, pr, ce or rl goes with the mode online, and --frozen with regulated")
        return self

    @property
    def live(self) -> bool:
        return self.mode in ("online", "regulated")

    @property
    def paired(self) -> bool:
        return self.mode == "ab" or self.against is not None


def create_campaign(workspace: Workspace, options: CampaignOptions) -> CampaignInfo:
    with workspace.database.reading() as connection:
        campaigns.refuse_taken_name(connection, options.name)
    rng = random.Random(options.seed)
    version = current_version(workspace) if options.version is None else options.version
    versions = [version] if options.against is None else [version, options.against]
    for number in versions:
        workspace.versions.require(number)
    if version == options.against:
        raise InputError(f"Both sides would be version {version}. Name the other with --version.")
    if options.against is not None and are_alike_without_feedback(workspace, version, options.against):
        raise InputError(
            f"Versions {version} and {options.against} differ only in the feedback that their engine gets, and a "
            "campaign shows them without feedback. Decide with `backtalk trial start N`, or with references."
        )
    if options.live:
        require_weights(workspace, version)
    records, size = _source_records(workspace, options), options.size or (MAX_ITEMS if options.file else _DEFAULT_SIZE)
    if options.file and options.size is None and len(records) > MAX_ITEMS:
        raise InputError(
            f"{options.file} has {len(records):,} rows; the limit is {MAX_ITEMS:,}. Take fewer with --size."
        )
    if options.live:
        return _create_live(workspace, options, records, version, size)
    if options.mode == "verify":
        items = balanced_ratings((record for record in records if record.rater not in options.annotators), rng)[:size]
    else:
        items = _build_items(workspace, options, records, versions, size, rng)
    if not items:
        raise InputError(_nothing_to_show(options))
    if options.marker is not None:
        from backtalk.workflows.learn.editing import mark

        marked = mark(workspace, [(item.source, item.translation) for item in items], options.marker)
        proposals = ({"proposed": record.errors, "proposer": record.rater} for record in marked)
        items = [item.model_copy(update=proposal) for item, proposal in zip(items, proposals, strict=True)]
    in_order = options.mode in ("marking", "correction", "choice")
    tasks = assign(items, options.annotators, options.overlap, options.repeat, in_order, rng)
    if not all(tasks.values()):
        raise InputError(f"There are {len(items)} items for {len(tasks)} annotators. Add items, or some --overlap.")
    shown = {system for item in items for system in (item.system, item.other_system)}
    versions = [number for number in versions if system_name(number) in shown]
    plan = CampaignPlan(mode=options.mode, versions=versions, instructions=options.instructions, survey=options.survey)
    with workspace.database.writing() as connection:
        campaigns.add_campaign(connection, options.name, plan, tasks)
        if _is_for_verdict(options):
            parts.add_parts(connection, {source_key(item.source): "judge" for item in items})
        return campaigns.find_campaign(connection, options.name)


def _create_live(
    workspace: Workspace, options: CampaignOptions, records: list[Record], version: int, size: int
) -> CampaignInfo:
    """Create a live campaign, which starts without tasks. Its budget and the budget's unit are fixed now."""
    from backtalk.learning.registry import DEFAULT_ONLINE_METHOD
    from backtalk.learning.regulation.method import Regulated
    from backtalk.workflows.online.online_config import OnlineConfig

    changes = (options.settings or {}) | ({"budget": options.budget} if options.budget else {})
    method = options.method or (DEFAULT_ONLINE_METHOD if options.mode == "online" else Regulated.name)
    frozen = options.frozen and options.frozen.resolve()
    changes |= OnlineConfig.of(workspace, method, changes, frozen).online.model_dump(include={"budget", "effort"})
    live = LiveSettings(method=method, settings=changes, frozen=frozen, seed=LearnOptions.of(seed=options.seed).seed)
    contexts, documents = find_contexts(records), {record.source: record.document for record in records}
    items = []
    for source in reserve_for_training(workspace, list(documents)[:size]):
        before, after = contexts.get((documents[source], source), ((), ()))
        items.append(TaskItem(source=source, translation="", document=documents[source], before=before, after=after))
    if not items:
        raise InputError(_nothing_to_show(options))
    plan = CampaignPlan(mode=options.mode, versions=[version], instructions=options.instructions, live=live)
    with workspace.database.writing() as connection:
        campaigns.add_campaign(connection, options.name, plan, dict.fromkeys(options.annotators, ()))
        campaigns.add_stream(connection, options.name, items)
        return campaigns.find_campaign(connection, options.name)


def _is_for_verdict(options: CampaignOptions) -> bool:
    """Return whether `judge` will use the answers, in which case the sources must never be trained on."""
    return options.mode == "ab" and options.against is not None


def _source_records(workspace: Workspace, options: CampaignOptions) -> list[Record]:
    """Return the file's records. Without a file, return recently served sources, then the feedback's sources."""
    if options.file:
        records, notes = read_sources(options.file, workspace.read_options)
        for note in notes:
            workspace.progress.note(note)
        return records
    with workspace.database.reading() as connection:
        stored = [each.record for each in reversed(latest_records(connection, _MAX_RECORDS_READ))]
        if options.mode == "verify":
            return stored
        sources = [each.source for each in recent_shown(connection, _OVERSAMPLING * MAX_ITEMS) if each.source.strip()]
        sources += [source for source, _ in parts.load_test_set(connection, "dev") if _is_for_verdict(options)]
    return [Record(source=source) for source in dict.fromkeys([*sources, *(each.source for each in reversed(stored))])]


def _build_items(
    workspace: Workspace,
    options: CampaignOptions,
    records: list[Record],
    versions: list[int],
    size: int,
    rng: random.Random,
) -> list[TaskItem]:
    contexts, references = find_contexts(records), {r.source: r.correction for r in records if r.correction}
    if _is_for_verdict(options):
        with workspace.database.reading() as connection:
            known = parts.load_parts(connection, (source_key(record.source) for record in records))
        usable = [record for record in records if known.get(source_key(record.source), "judge") == "judge"]
        if options.file and len(usable) < len(records):
            workspace.progress.note(f"Left out {len(records) - len(usable):,} sources that training has seen.")
        records = usable
    retranslate = options.version is not None or options.against is not None
    kept = {"source", "document", *(() if retranslate else ("translation", "system", "log_prob"))}
    kept |= {"other", "other_system"} if options.mode == "ab" and not retranslate else set()
    rows = list({tuple(row.items()): row for row in (r.model_dump(include=kept) for r in records)}.values())
    rows = rows[: size * (_OVERSAMPLING if options.paired else 1)]
    _fill_translations(workspace, rows, versions, options.paired, rng)
    items = []
    for row in rows:
        before, after = contexts.get((row["document"], row["source"]), ((), ()))
        items.append(TaskItem(**row, before=before, after=after))
    items = [item for item in items if item.translation != item.other]
    if options.contrast and items:
        items = sort_by_contrast(items, references, workspace.settings.target_language)
    if options.paired and options.mode == "stars":
        sides = (side for item in items[:size] for side in (item, item.swapped()))
        return [side.model_copy(update={"other": None, "other_system": None}) for side in sides]
    return items[:size]


def _fill_translations(
    workspace: Workspace, rows: list[dict[str, object]], versions: list[int], paired: bool, rng: random.Random
) -> None:
    """Fill in the rows' missing translations. With only one version, a pair's second translation is sampled."""
    is_sampled = paired and len(versions) == 1 and any(row.get("other") is None for row in rows)
    if is_sampled and engine_name(workspace, versions[0]) != LOCAL:
        raise InputError(
            f"Version {versions[0]} is an outside engine, so a pair's second translation cannot be sampled from it. "
            "Name a second version with --against."
        )
    sides = [("translation", "system", versions[0]), ("other", "other_system", versions[-1])][: 1 + paired]
    for text, system, version in sides:
        if missing := [row for row in rows if row.get(text) is None]:
            sources = [str(row["source"]) for row in missing]
            if text == "other" and len(versions) == 1:
                from backtalk.workflows.online.simulated_feedback import sample_all

                policy, temperature = load_version(workspace, version), workspace.settings.serve.sample_temperature
                all_samples = sample_all(workspace, policy, sources, 1, temperature, rng.getrandbits(63))
                texts, name = [samples[0].text for samples in all_samples], f"{system_name(version)}, sampled"
            else:
                from backtalk.workflows.versions.pipelines import translate_version

                best = translate_version(workspace, version, sources)
                texts, name = [best[source].text for source in sources], system_name(version)
            for row, written in zip(missing, texts, strict=True):
                row |= {text: written, system: name}


def _nothing_to_show(options: CampaignOptions) -> str:
    if options.mode == "verify":
        return "There are no ratings by others for the experts to check. Import some first."
    if options.paired:
        return "No source is left that has two different translations and may be used. Give a file of new sentences."
    return "There are no sentences to show. Give a file of them."
