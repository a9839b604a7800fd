"""`judge`: reaching the verdict on a version, writing its report, and promoting it if it is better."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

from backtalk.errors import InputError
from backtalk.evidence.metrics import METRICS, get_metric
from backtalk.evidence.verdict.choices import blind_pairs, count_choices, vote
from backtalk.evidence.verdict.guards import Outputs, count_guard, keep_guards, output_guards
from backtalk.evidence.verdict.held_out import HeldOutData, References, near_copies
from backtalk.evidence.verdict.indirect import HeldOutOutputs, indirect_evidence
from backtalk.evidence.verdict.rule import decide, decide_with_memory, explain_credit
from backtalk.evidence.verdict.scores import list_changes, score_translations
from backtalk.feedback.record import Record
from backtalk.feedback.visitors import Status
from backtalk.formats.tables import csv
from backtalk.reports.verdict import VerdictReport, write_report
from backtalk.results import Choices, Judgement, Score
from backtalk.storage.atomic import replacing
from backtalk.storage.database import version_history
from backtalk.storage.database.corrections import save_trust
from backtalk.storage.database.parts import MIN_JUDGED
from backtalk.storage.database.records import erased_numbers, retracted_numbers
from backtalk.storage.manifest import FeedbackUse, Manifest, Ranges, count_ranges, in_ranges
from backtalk.storage.model_directory import REPORT
from backtalk.storage.verdict_file import save_judgement
from backtalk.workflows.feedback.moderation import count_learned_by_status
from backtalk.workflows.judge.held_out_outputs import estimate_rewards, version_outputs
from backtalk.workflows.judge.partition import Partition, partition_sources, remember_test_sets, unassigned_choices
from backtalk.workflows.versions.pipelines import translate_version
from backtalk.workflows.versions.weights import learned_from_erased
from backtalk.workflows.workspace import Workspace

_MAX_NEW_CHOICES = 1000


@dataclass(frozen=True)
class BaselineOutputs:
    """The version to beat and its held-out outputs. `original` has version 0's translations of the keep set."""

    version: int
    outputs: HeldOutOutputs
    original: Outputs


def judge(workspace: Workspace, version: int, dev: Path | None, keep: Path | None) -> Judgement:
    if version == 0:
        raise InputError("Version 0 is what the others are judged against. Use `backtalk evaluate` to score it.")
    workspace.versions.require_intact(version, thorough=True)
    manifest = workspace.versions.manifest(version)
    remember_test_sets(workspace, dev, keep)
    partition = partition_sources(workspace, _newly_compared(workspace, version), training=False)
    baseline = baseline_outputs(workspace, partition, version)
    candidate = version_outputs(workspace, version, partition)
    return record_verdict(workspace, assess(workspace, manifest, partition, candidate, baseline))


def _version_to_beat(workspace: Workspace, candidate: int | None) -> int:
    """Return the version to beat: the current version, or its predecessor if the candidate is current already."""
    history = workspace.history()
    earlier = (version for version in reversed(history.versions[:-1]) if workspace.versions.has(version))
    return next(earlier) if candidate == history.current else history.current


def _newly_compared(workspace: Workspace, version: int) -> set[str]:
    """Return the sources without a part on which people chose between this version and the version to beat."""
    choices, versions = unassigned_choices(workspace, _MAX_NEW_CHOICES), (version, _version_to_beat(workspace, version))
    outputs = [
        translate_version(workspace, each, list({record.source: None for record in choices})) for each in versions
    ]
    return {record.source for record in choices if vote(record, versions, *outputs) is not None}


def baseline_outputs(
    workspace: Workspace, partition: Partition, candidate: int | None = None, *, cached: bool = True
) -> BaselineOutputs:
    """Return the outputs of the version to beat. Turn `cached` off to measure how long translating takes."""
    against = _version_to_beat(workspace, candidate)
    outputs = version_outputs(workspace, against, partition, cached=cached)
    return BaselineOutputs(against, outputs, translate_version(workspace, 0, list(partition.held_out_data.keep)))


def assess(
    workspace: Workspace, manifest: Manifest, partition: Partition, candidate: HeldOutOutputs, baseline: BaselineOutputs
) -> VerdictReport:
    """Compare the candidate with the baseline, and return the report with its verdict. Nothing is written."""
    outputs, before = candidate.outputs, baseline.outputs.outputs
    settings, held_out, version = workspace.settings, partition.held_out_data, manifest.version
    language = settings.target_language

    def scores_on(lines: References, names: tuple[str, ...], *both: Outputs) -> dict[str, Score]:
        texts = ([each[source].text for source in lines] for each in both)
        return score_translations([get_metric(name, language) for name in names], list(lines.values()), *texts)

    judged = {source: held_out.judge[source] for source in held_out.judged}
    served = (candidate.served or outputs, baseline.outputs.served or before)
    scores = scores_on(judged, METRICS, *served)
    alone = scores_on(judged, ("BLEU", "chrF"), outputs, before) if candidate.served else {}
    keep = scores_on(held_out.keep, ("BLEU", "chrF"), outputs, baseline.original)
    # The keep set is checked separately, because a large keep set would hide harm to the judged lines.
    guards = output_guards(held_out.judge, outputs, before, language)
    as_served = output_guards(held_out.judge, *served, language) if candidate.served else []
    guards += [replace(each, name=f"{each.name}, with the memory") for each in as_served if each.objects]
    if candidate.lost_terms is not None:
        lost = set(candidate.lost_terms), set(baseline.outputs.lost_terms or ())
        guards.append(count_guard("lost terms", len(held_out.judge), *lost))
    on_keep = output_guards(held_out.keep, outputs, before, language)
    guards += [replace(each, name=f"{each.name}, in the keep set") for each in on_keep if each.objects or not guards]
    guards += keep_guards(keep, settings.judge.keep_limit)
    # A record that is older than this version cannot be about this version, whichever systems it names.
    newest = manifest.feedback.newest
    feedback = (
        each if n > newest else each.model_copy(update={"system": None}) for n, each in partition.judged.items()
    )
    choices = count_choices(feedback, (version, baseline.version), outputs, before)
    with workspace.database.reading() as connection:
        retracted = sum(in_ranges(manifest.feedback.learned, number) for number in retracted_numbers(connection))
        anonymous = count_learned_by_status(connection, manifest.feedback.learned)
        erased = sum(in_ranges(manifest.feedback.learned, number) for number in erased_numbers(connection))
        attempt = version_history.count_attempt(connection, version, _verdict_size(len(judged), choices))
    chrf = scores["chrF"].against if scores else None
    rest = len(judged), guards, settings.judge, baseline.version, attempt, choices
    verdict, reasons = decide(chrf, *rest)
    if chrf and alone:
        without = decide(alone["chrF"].against, *rest)
        verdict, reasons = decide_with_memory((verdict, reasons), chrf, without, settings.judge)
    pairs = blind_pairs(list(held_out.judge), outputs, before) if verdict == "inconclusive" else []
    sheet = workspace.versions.path(version) / f"{len(pairs)}-choices-against-{baseline.version}.csv" if pairs else None
    reasons += [_sheet_instructions(sheet, len(pairs), version)] if sheet else []
    reasons += [explain_credit(manifest.controls)] if manifest.controls else []
    use = manifest.feedback
    copies = near_copies(judged, (record.source for record in _records_in(partition, use.learned)))
    judgement = Judgement(
        version=version,
        method=manifest.method,
        verdict=verdict,
        promoted=False,
        reasons=reasons,
        notes=use.warnings + _training_notes(use, anonymous, retracted, erased) + _caveats(held_out, len(copies)),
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
        indirect=indirect_evidence(
            partition.judged, *estimate_rewards(workspace, partition, candidate, baseline.outputs)
        ),
        controls=manifest.controls,
        sheet=sheet,
        learned=count_ranges(use.learned),
        learned_anonymous=anonymous.total(),
        alone=alone,
    )
    examples = {reason: list(islice(_records_in(partition, ranges), 3)) for reason, ranges in use.set_aside.items()}
    changes = list_changes(held_out.judge or held_out.keep, outputs, before, get_metric("chrF", language))
    chosen = {version: candidate.trust, baseline.version: baseline.outputs.trust}
    trusts = {number: trust for number, trust in chosen.items() if trust is not None}
    return VerdictReport(judgement, manifest, changes, copies, examples, pairs, trusts)


def _records_in(partition: Partition, ranges: Ranges) -> Iterator[Record]:
    return (record for number, record in partition.train.items() if in_ranges(ranges, number))


def _verdict_size(judged: int, choices: Choices | None) -> int:
    """Return the number of sources that a verdict is based on."""
    return max(judged, choices.sources if choices else 0)


def _sheet_instructions(sheet: Path, pairs: int, version: int) -> str:
    more = f" That takes {MIN_JUDGED} sources, so add other sentences." if pairs < MIN_JUDGED else ""
    return (
        f"People can decide it: {sheet.name}, beside the report, has both versions' translations of {pairs:,} held-out "
        "sources in random order. Have someone write translation, other or tie under `preferred`, import the file, "
        f"and run `backtalk judge {version}`.{more}"
    )


def _training_notes(use: FeedbackUse, anonymous: Counter[Status], retracted: int, erased: int) -> list[str]:
    learned, unapproved = count_ranges(use.learned), anonymous["pending"] + anonymous["rejected"]
    notes = {
        f"{anonymous.total():,} of the {learned:,} records that it learned from are anonymous, and "
        f"{anonymous['approved']:,} of those were approved.": anonymous.total(),
        f"It learned from {unapproved:,} texts by visitors that are not approved.": unapproved,
        f"This version learned from {retracted:,} records that have been retracted since.": retracted,
        f"This version learned from {erased:,} records that have been erased since.": erased,
    }
    return [note for note, applies in notes.items() if applies]


def _caveats(held_out: HeldOutData, copies: int) -> list[str]:
    caveats = {
        f"{held_out.post_edited:,} of the judged references are post-edits, which favour the version that was "
        "edited.": held_out.post_edited,
        f"{copies:,} of the judged sources are near copies of ones trained on, which flatters the candidate.": copies,
        f"{held_out.trained:,} test lines were left out: their sentences are in the train part.": held_out.trained,
        "Forgetting was not measured. Give a general test set with --keep FILE.": not held_out.keep,
    }
    return [caveat for caveat, applies in caveats.items() if applies]


def record_verdict(workspace: Workspace, report: VerdictReport, *, may_promote: bool = True) -> Judgement:
    """Record the verdict, promote the version if the verdict is `better`, and write the final report."""
    judgement, erased = report.judgement, learned_from_erased(workspace).versions
    # An existing choice sheet is kept, because it may contain answers.
    if judgement.sheet and not judgement.sheet.exists():
        with replacing(judgement.sheet) as file:
            file.write(csv.annotation_table(report.blind_pairs, "preferred"))
    with workspace.database.writing() as connection:
        history, size = version_history.load_history(connection), _verdict_size(judgement.judged, judgement.choices)
        version_history.add_verdict(connection, judgement.version, judgement.against, judgement.verdict, size)
        for version, trust in report.trusts.items():
            save_trust(connection, version, trust)
        causes = {
            "a rollback paused automatic promotion": history.paused,
            "the current version changed meanwhile": history.current != judgement.against,
            "its run failed": not may_promote,
            "it learned from erased records": judgement.version in erased,
        }
        cause = next((cause for cause, applies in causes.items() if applies), None)
        if judgement.version == history.current:
            judgement = replace(judgement, reasons=[*judgement.reasons, "It is the current version already."])
        elif judgement.verdict == "better" and cause:
            obstacle = f"It was not promoted, because {cause}. Use `backtalk promote {judgement.version}`."
            judgement = replace(judgement, reasons=[*judgement.reasons, obstacle])
        elif judgement.verdict == "better":
            version_history.add_switch(connection, judgement.version, "verdict")
            judgement = replace(judgement, promoted=True)
        # The report is written inside the transaction, so nothing is promoted if writing fails.
        write_report(replace(report, judgement=judgement), judgement.report)
        save_judgement(judgement, judgement.report.parent)
    return judgement
