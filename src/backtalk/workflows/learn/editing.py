"""`marker` and `corrector`: training them on the project's feedback, and loading them."""

import time
from collections.abc import Callable, Sequence
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load, save

from backtalk.errors import BacktalkError, InputError
from backtalk.evidence.metrics import approximate_randomisation, get_metric
from backtalk.feedback.record import Record, marked_errors
from backtalk.learning.editing.corrector import Corrector, PostEditing, apply_edits
from backtalk.learning.editing.marker import Marker, TaggedWords, Tagger, WordReader
from backtalk.learning.estimators.data import split_source_keys
from backtalk.learning.estimators.network import TranslationPair
from backtalk.learning.training.trainer import train_on_data
from backtalk.models.loading import load_encoder, load_policy
from backtalk.models.policy import LoadOptions
from backtalk.models.revisions import find_revision
from backtalk.results.online import CorrectorResult, MarkerResult
from backtalk.settings import MarkerSettings
from backtalk.storage.database import now
from backtalk.storage.manifest import CorrectorManifest, MarkerManifest, to_ranges
from backtalk.text.edits import word_edits
from backtalk.text.source_keys import source_key
from backtalk.text.words import mark_words
from backtalk.workflows.feedback.auditing import filter_feedback
from backtalk.workflows.judge.partition import partition_sources
from backtalk.workflows.learn.run_plan import LearnOptions
from backtalk.workflows.versions.weights import load_origin, load_version, require_local_base, starting_origin
from backtalk.workflows.workspace import Workspace

_WEIGHTS_FILE = "weights.safetensors"
_MIN_SOURCES = 30
_MARGINS = (None, 16.0, 8.0, 4.0, 2.0, 1.0, 0.0)
_MAX_EVALUATED = 300

Records = dict[int, Record]


def train_marker(workspace: Workspace, seed: int, changes: dict[str, Any]) -> MarkerResult:
    require_local_base(workspace, "A marker")
    settings = MarkerSettings.parse(workspace.settings.marker.model_dump() | changes, "--set")

    def usable(record: Record) -> bool:
        return "labelled_by" not in (record.extra or {}) and bool(_wrong_words(record))

    wanted = "markings, or corrections of a translation,"
    train, validation, test = _split_records(workspace, usable, wanted, settings.max_items)
    if len({wrong for record in train.values() for wrong in _wrong_words(record)}) < 2:
        raise InputError("A marker needs both right and wrong words to learn from, and the feedback has one sort only.")
    revision = find_revision(settings.encoder)
    reader = _reader(workspace, settings, revision)
    pairs = list(dict.fromkeys(pair for part in (train, validation, test) for pair in _pairs(part)))
    with workspace.progress.task(f"Reading {len(pairs):,} translations") as advance:
        features = dict(zip(pairs, reader(pairs, advance), strict=True))
    train_examples, validation_examples, test_examples = (
        [
            TaggedWords(features[pair], _wrong_words(each))
            for pair, each in zip(_pairs(part), part.values(), strict=True)
        ]
        for part in (train, validation, test)
    )
    with torch.random.fork_rng(), workspace.progress.task("Fitting the marker") as advance:
        torch.manual_seed(seed)
        tagger = Tagger(reader.size)
        tagger.fit(train_examples, validation_examples, settings.epochs, seed, advance)
    result = MarkerResult(workspace.markers.next_number(), len(train), len(test), tagger.measure(test_examples))
    manifest = MarkerManifest(
        created=now(), seed=seed, settings=settings, encoder_revision=revision, records=to_ranges(train), result=result
    )
    with workspace.markers.adding(result.marker, manifest) as folder:
        (folder / _WEIGHTS_FILE).write_bytes(save({name: each.clone() for name, each in tagger.state_dict().items()}))
    return result


def load_marker(workspace: Workspace, number: int | None) -> Marker:
    number = workspace.markers.newest(number)
    workspace.markers.require_intact(number)
    manifest, path = workspace.markers.manifest(number), workspace.markers.path(number) / _WEIGHTS_FILE
    reader = _reader(workspace, manifest.settings, manifest.encoder_revision)
    tagger = Tagger(reader.size)
    try:
        tagger.load_state_dict(load(path.read_bytes()))
    except (OSError, SafetensorError, RuntimeError) as error:
        raise BacktalkError(f"{path} is missing or damaged. Run `backtalk marker train`.") from error
    return Marker(f"marker {number}", reader, tagger)


def mark(workspace: Workspace, pairs: Sequence[TranslationPair], number: int | None) -> list[Record]:
    marker = load_marker(workspace, number)
    with workspace.progress.task(f"Marking {len(pairs):,} translations") as advance:
        return marker.mark(pairs, advance)


def train_corrector(workspace: Workspace, options: LearnOptions) -> CorrectorResult:
    started, settings = time.monotonic(), options.settings(workspace.settings.learn)
    origin = starting_origin(workspace, options.parent)

    def usable(record: Record) -> bool:
        return bool(record.translation and record.correction)

    train, validation, test = _split_records(workspace, usable, "corrections of a translation", None)
    policy = load_origin(workspace, origin)
    if len(policy.model.get_input_embeddings().weight) < len(policy.model.get_output_embeddings().weight):
        raise InputError("A corrector must read its own output, and this model has a vocabulary for each language.")
    method_data = PostEditing(settings, policy.target_language).select("correction", train)
    # Training gets three quarters of --minutes. Choosing the margin and testing take the rest.
    seconds = options.minutes and max(1.0, 45 * options.minutes - (time.monotonic() - started))
    with workspace.progress.task(f"Training the corrector on {len(train):,} corrections") as advance:
        learned = train_on_data(policy, method_data, train, options.seed, advance, seconds)
    ter, corrector = get_metric("TER", policy.target_language), Corrector(policy, None)

    def edits(part: Records, texts: Sequence[str]) -> Any:
        return ter.statistics(texts, [[record.correction or ""] for record in part.values()])

    validation, test = (dict(list(part.items())[:_MAX_EVALUATED]) for part in (validation, test))
    with workspace.progress.task("Choosing the corrector's confidence margin") as advance:
        proposed = corrector.propose(_pairs(validation), advance)
    margin = min(
        _MARGINS,
        key=lambda each: ter.score(edits(validation, apply_edits(_pairs(validation), proposed, each)).sum(axis=0)),
    )
    with workspace.progress.task("Testing the corrector") as advance:
        before, after = [text for _, text in _pairs(test)], Corrector(policy, margin).correct(_pairs(test), advance)
    old, new = edits(test, before), edits(test, after)
    result = CorrectorResult(
        corrector=workspace.correctors.next_number(),
        fitted=len(learned),
        tested=len(test),
        ter_before=float(ter.score(old.sum(axis=0))),
        ter_after=float(ter.score(new.sum(axis=0))),
        p=approximate_randomisation(ter, new, old),
        changed=sum(first != second for first, second in zip(before, after, strict=True)),
    )
    manifest = CorrectorManifest(
        **origin.model_dump(),
        created=now(),
        seed=options.seed,
        margin=margin,
        records=to_ranges(learned),
        result=result,
    )
    with workspace.correctors.adding(result.corrector, manifest) as folder:
        policy.save(folder)
    return result


def load_corrector(workspace: Workspace, number: int) -> Corrector:
    workspace.correctors.require_intact(number)
    manifest, project = workspace.correctors.manifest(number), workspace.settings
    if manifest.margin is None:
        workspace.progress.note(f"Corrector {number} did not improve held-out translations, so it changes nothing.")
    load_options = LoadOptions(project.source_language, project.target_language, manifest.prompt, project.precision)
    return Corrector(load_policy(str(workspace.correctors.path(number)), load_options), manifest.margin)


def _split_records(
    workspace: Workspace, usable: Callable[[Record], bool], wanted: str, limit: int | None
) -> list[Records]:
    """Split the train part's usable records by source: 80% for training, 10% for validation and 10% for testing."""
    partition = partition_sources(workspace)
    kept, _, _ = filter_feedback(workspace, workspace.settings.learn, partition.page, partition.train)
    keys = {number: source_key(record.source) for number, record in kept.items() if usable(record)}
    if (sources := len(set(keys.values()))) < _MIN_SOURCES:
        raise InputError(f"This needs {wanted} for {_MIN_SOURCES} sources in the train part, and there are {sources}.")
    parts = split_source_keys(list(keys.values()), limit or len(keys))
    return [{number: kept[number] for number, key in keys.items() if key in part_keys} for part_keys in parts]


def _pairs(part: Records) -> list[TranslationPair]:
    return [(record.source, record.translation or "") for record in part.values()]


def _wrong_words(record: Record) -> list[bool]:
    """Return for each word whether it was marked as wrong, or else corrected. Without such feedback, return []."""
    if record.translation is None or (record.errors is None and record.correction is None):
        return []
    if record.errors is None:
        spans = [old for old, _ in word_edits(record.translation, record.correction or "")]
    else:
        spans = marked_errors(record)
    return [wrong for _, wrong in mark_words(record.translation, spans)]


def _reader(workspace: Workspace, settings: MarkerSettings, revision: str) -> WordReader:
    policy = load_version(workspace, 0)
    return WordReader(policy, load_encoder(settings.encoder, revision, policy.dtype))
