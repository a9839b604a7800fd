"""`judge`: the verdict on a version, its report, and its promotion."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

from backtalk.errors import InputError
from backtalk.evidence.metrics import METRICS, get_metric
from backtalk.evidence.verdict.choices import blind_pairs, count_choices, vote
from backtalk.evidence.verdict.controls import explain_credit
from backtalk.evidence.verdict.guards import Outputs, keep_guards, output_guards
from backtalk.evidence.verdict.held_out import HeldOutData, References, near_copies
from backtalk.evidence.verdict.indirect import HeldOutOutputs, indications
from backtalk.evidence.verdict.rule import decide
from backtalk.evidence.verdict.scores import list_changes, score_translations
from backtalk.feedback.record import Record
from backtalk.feedback.visitors import Status
from backtalk.formats.tables import csv
from backtalk.reports.verdict import Report, write_report
from backtalk.results import Choices, Judgement, Score
from backtalk.storage.atomic import replacing
from backtalk.storage.database import version_history
from backtalk.storage.database.parts import MIN_JUDGED
from backtalk.storage.database.records import erased_numbers, retracted_numbers
from backtalk.storage.manifest import FeedbackUse, Manifest, Ranges, count_ranges, holds
from backtalk.storage.model_directory import REPORT
from backtalk.workflows.feedback.moderation import count_learned
from backtalk.workflows.judge.held_out_outputs import estimate_rewards, version_outputs
from backtalk.workflows.judge.partition import Partition, new_choices, partition, remember_test_sets
from backtalk.workflows.versions.pipelines import translate_version
from backtalk.workflows.versions.weights import learned_from_erased
from backtalk.workflows.workspace import Workspace

_MAX_NEW_CHOICES = 1000


@dataclass(frozen=True)
class BaselineOutputs:
    """The version to beat with what it says, and version 0's translations of the keep set."""

    version: int
    witness: HeldOutOutputs
    original: Outputs


def judge(workspace: Workspace, version: int, dev: Path | None, keep: Path | None) -> Judgement:
    if version == 0:
        raise InputError("Version 0 is what the others are judged against. Use `backtalk evaluate` to score it.")
    workspace.versions.require_intact(version, thorough=True)
    manifest = workspace.versions.manifest(version)
    remember_test_sets(workspace, dev, keep)
    split = partition(workspace, _newly_compared(workspace, version), training=False)
    baseline = baseline_outputs(workspace, split, version)
    witness = version_outputs(workspace, version, split)
    return conclude(workspace, assess(workspace, manifest, split, witness, baseline))


def _opponent(workspace: Workspace, candidate: int | None) -> int:
    """A candidate must beat the current version. The current one is held against the one that it replaced."""
    with workspace.database.reading() as connection:
        line = version_history.load_history(connection)
    earlier = (version for version in reversed(line.versions[:-1]) if workspace.versions.has(version))
    return next(earlier) if candidate == line.current else line.current


def _newly_compared(workspace: Workspace, version: int) -> set[str]:
    """Return the sources without a part on which people chose between these two versions' translations."""
    choices, versions = new_choices(workspace, _MAX_NEW_CHOICES), (version, _opponent(workspace, version))
    outputs = [
        translate_version(workspace, each, list({record.source: None for record in choices})) for each in versions
    ]
    return {record.source for record in choices if vote(record, versions, *outputs) is not None}


def baseline_outputs(
    workspace: Workspace, split: Partition, candidate: int | None = None, *, cached: bool = True
) -> BaselineOutputs:
    """Return the outputs of the version to beat. Turn `cached` off to measure how long translating them takes."""
    against = _opponent(workspace, candidate)
    witness = version_outputs(workspace, against, split, cached=cached)
    return BaselineOutputs(against, witness, translate_version(workspace, 0, list(split.evidence.keep)))


def assess(
    workspace: Workspace, manifest: Manifest, split: Partition, witness: HeldOutOutputs, baseline: BaselineOutputs
) -> Report:
    """Weigh the evidence. Nothing is written."""
    outputs, before = witness.outputs, baseline.witness.outputs
    settings, evidence, version = workspace.settings, split.evidence, manifest.version
    language = settings.target_language

    def scores_on(lines: References, names: tuple[str, ...], other: Outputs) -> dict[str, Score]:
        texts = ([each[source].text for source in lines] for each in (outputs, other))
        return score_translations([get_metric(name, language) for name in names], list(lines.values()), *texts)

    judged = {source: evidence.judge[source] for source in evidence.judged}
    scores = scores_on(judged, METRICS, before)
    keep = scores_on(evidence.keep, ("BLEU", "chrF"), baseline.original)
    # Apart, or a large keep set would hide the harm to the judged lines.
    guards = output_guards(evidence.judge, outputs, before, language)
    general = output_guards(evidence.keep, outputs, before, language)
    guards += [replace(each, name=f"{each.name}, in the keep set") for each in general if each.objects or not guards]
    guards += keep_guards(keep, settings.judge.keep_limit)
    # A record from before this version was trained cannot be about it, whichever systems it names.
    newest = manifest.feedback.newest
    asked = (each if n > newest else each.model_copy(update={"system": None}) for n, each in split.judged.items())
    choices = count_choices(asked, (version, baseline.version), outputs, before)
    with workspace.database.reading() as connection:
        retracted = sum(holds(manifest.feedback.learned, number) for number in retracted_numbers(connection))
        anonymous = count_learned(connection, manifest.feedback.learned)
        erased = sum(holds(manifest.feedback.learned, number) for number in erased_numbers(connection))
        attempt = version_history.count_attempt(connection, version, _weight(len(judged), choices))
    chrf = scores["chrF"].against if scores else None
    verdict, reasons = decide(chrf, len(judged), guards, settings.judge, baseline.version, attempt, choices)
    pairs = blind_pairs(list(evidence.judge), outputs, before) if verdict == "inconclusive" else []
    sheet = workspace.versions.path(version) / f"{len(pairs)}-choices-against-{baseline.version}.csv" if pairs else None
    reasons += [_how_to_choose(sheet, len(pairs), version)] if sheet else []
    reasons += [explain_credit(manifest.controls)] if manifest.controls else []
    use = manifest.feedback
    copies = near_copies(judged, (record.source for record in _among(split, use.learned)))
    judgement = Judgement(
        version=version,
        method=manifest.method,
        verdict=verdict,
        promoted=False,
        reasons=reasons,
        notes=use.warnings + _on_learned(use, anonymous, retracted, erased) + _caveats(evidence, len(copies)),
        against=baseline.version,
        judged=len(judged),
        scores=scores,
        keep=keep,
        guards=guards,
        lessons=use.lessons,
        set_aside={reason: count_ranges(ranges) for reason, ranges in use.set_aside.items()},
        unwritable=use.unwritable,
        report=workspace.versions.path(version) / REPORT,
        choices=choices,
        indirect=indications(split.judged, *estimate_rewards(workspace, split, witness, baseline.witness)),
        controls=manifest.controls,
        sheet=sheet,
        learned=count_ranges(use.learned),
        learned_anonymous=anonymous.total(),
    )
    examples = {reason: list(islice(_among(split, ranges), 3)) for reason, ranges in use.set_aside.items()}
    changes = list_changes(evidence.judge or evidence.keep, outputs, before, get_metric("chrF", language))
    return Report(judgement, manifest, changes, copies, examples, pairs)


def _among(split: Partition, ranges: Ranges) -> Iterator[Record]:
    return (record for number, record in split.train.items() if holds(ranges, number))


def _weight(judged: int, choices: Choices | None) -> int:
    """Return how many sources a verdict rests on."""
    return max(judged, choices.sources if choices else 0)


def _how_to_choose(sheet: Path, pairs: int, version: int) -> str:
    more = f" That takes {MIN_JUDGED} sources, so add other sentences." if pairs < MIN_JUDGED else ""
    return (
        f"People can decide it: {sheet.name}, beside the report, has both versions' translations of {pairs:,} held-out "
        "sources in random order. Have someone write translation, other or tie under `preferred`, import the file, "
        f"and run `backtalk judge {version}`.{more}"
    )


def _on_learned(use: FeedbackUse, anonymous: Counter[Status], retracted: int, erased: int) -> list[str]:
    learned, unapproved = count_ranges(use.learned), anonymous["pending"] + anonymous["rejected"]
    notes = {
        f"{anonymous.total():,} of the {learned:,} records that it learned from are anonymous, and "
        f"{anonymous['approved']:,} of those were approved.": anonymous.total(),
        f"It learned from {unapproved:,} texts by visitors that are not approved.": unapproved,
        f"This version learned from {retracted:,} records that have been retracted since.": retracted,
        f"This version learned from {erased:,} records that have been erased since.": erased,
    }
    return [note for note, applies in notes.items() if applies]


def _caveats(evidence: HeldOutData, copies: int) -> list[str]:
    caveats = {
        f"{evidence.post_edited:,} of the judged references are post-edits, which favour the version that was "
        "edited.": evidence.post_edited,
        f"{copies:,} of the judged sources are near copies of ones trained on, which flatters the candidate.": copies,
        f"{evidence.trained:,} test lines were left out: their sentences are in the train part.": evidence.trained,
        "Forgetting was not measured. Give a general test set with --keep FILE.": not evidence.keep,
    }
    return [caveat for caveat, applies in caveats.items() if applies]


def conclude(workspace: Workspace, report: Report, *, may_promote: bool = True) -> Judgement:
    """Record the verdict, promote on `better`, and write the report as things then stand."""
    judgement, erased = report.judgement, learned_from_erased(workspace).versions
    # An existing sheet may have answers in it.
    if judgement.sheet and not judgement.sheet.exists():
        with replacing(judgement.sheet) as file:
            file.write(csv.form(report.blind_pairs, "preferred"))
    with workspace.database.writing() as connection:
        line, weight = version_history.load_history(connection), _weight(judgement.judged, judgement.choices)
        version_history.add_verdict(connection, judgement.version, judgement.against, judgement.verdict, weight)
        causes = {
            "a rollback paused automatic promotion": line.paused,
            "the current version changed meanwhile": line.current != judgement.against,
            "its run failed": not may_promote,
            "it learned from erased records": judgement.version in erased,
        }
        cause = next((cause for cause, applies in causes.items() if applies), None)
        if judgement.version == line.current:
            judgement = replace(judgement, reasons=[*judgement.reasons, "It is the current version already."])
        elif judgement.verdict == "better" and cause:
            obstacle = f"It was not promoted, because {cause}. Use `backtalk promote {judgement.version}`."
            judgement = replace(judgement, reasons=[*judgement.reasons, obstacle])
        elif judgement.verdict == "better":
            version_history.add_switch(connection, judgement.version, "verdict")
            judgement = replace(judgement, promoted=True)
        # Inside the transaction: if the report cannot be written, nothing is promoted.
        write_report(replace(report, judgement=judgement), judgement.report)
    return judgement
