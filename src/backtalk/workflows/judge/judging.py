"""`judge`: reaching the verdict on a version, writing its report, and promoting it if it is better."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

from backtalk.errors import InputError
from backtalk.evidence.metrics import get_metric
from backtalk.evidence.verdict.choices import blind_pairs, could_decide, count_choices, source_votes, vote
from backtalk.evidence.verdict.controls import explain_credit
from backtalk.evidence.verdict.guards import Outputs, count_guard, keep_guards, output_guards
from backtalk.evidence.verdict.held_out import MIN_DOCUMENTS, HeldOutData
from backtalk.evidence.verdict.indirect import HeldOutOutputs, indirect_evidence
from backtalk.evidence.verdict.near_copies import near_copies
from backtalk.evidence.verdict.next_steps import next_steps
from backtalk.evidence.verdict.rule import decide
from backtalk.evidence.verdict.scores import list_changes, score_translations
from backtalk.feedback.record import Record
from backtalk.feedback.visitors import Status
from backtalk.formats.tables import csv
from backtalk.reports.verdict import VerdictReport, write_report
from backtalk.results import Guard, Judgement, Score
from backtalk.storage.atomic import replacing
from backtalk.storage.database import version_history
from backtalk.storage.database.attempts import add_attempts
from backtalk.storage.database.corrections import save_trust
from backtalk.storage.database.parts import MIN_JUDGED
from backtalk.storage.database.records import erased_numbers, retracted_numbers
from backtalk.storage.database.trials import trial_states
from backtalk.storage.manifest import LOCAL, FeedbackUse, Manifest, Ranges, count_ranges, in_ranges
from backtalk.storage.model_directory import REPORT
from backtalk.storage.verdict_file import save_judgement
from backtalk.text.source_keys import source_key
from backtalk.workflows.feedback.moderation import count_learned_by_status
from backtalk.workflows.judge.direct_evidence import weigh_evidence
from backtalk.workflows.judge.held_out_outputs import estimate_rewards, version_outputs
from backtalk.workflows.judge.partition import (
    Partition,
    partition_sources,
    remember_test_sets,
    unassigned_choices,
    unassigned_sources,
)
from backtalk.workflows.versions.outside import are_alike_without_feedback
from backtalk.workflows.versions.pipelines import translate_version
from backtalk.workflows.versions.weights import learned_from_erased
from backtalk.workflows.workspace import Workspace

_MAX_NEW_CHOICES = 1000
# To fill a sheet, this many new sources are translated, and at most this many of them are held out.
_MAX_TRIED_FOR_SHEET, _MAX_ADDED_TO_SHEET = 300, 100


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

    def assess_with(compared: set[str]) -> VerdictReport:
        partition = partition_sources(workspace, compared, training=False)
        baseline = baseline_outputs(workspace, partition, version)
        return assess(workspace, manifest, partition, version_outputs(workspace, version, partition), baseline)

    report = assess_with(_newly_compared(workspace, version))
    found = report.judgement
    undecidable = found.verdict == "inconclusive" and found.judged < MIN_JUDGED and not found.sheet
    can_compare = not are_alike_without_feedback(workspace, version, found.against)
    if undecidable and can_compare and (more := _new_differing_sources(workspace, (version, found.against))):
        report = assess_with(more)
    return record_verdict(workspace, report)


def _new_differing_sources(workspace: Workspace, versions: tuple[int, int]) -> set[str]:
    """Return sources without a part that the two versions translate differently."""
    sources = unassigned_sources(workspace, _MAX_TRIED_FOR_SHEET)
    new, old = (translate_version(workspace, each, sources) for each in versions)
    return set(islice((source for source in sources if new[source].text != old[source].text), _MAX_ADDED_TO_SHEET))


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
    workspace: Workspace,
    partition: Partition,
    candidate: int | None = None,
    *,
    cached: bool = True,
    trust: float | None = None,
) -> BaselineOutputs:
    """Return the outputs of the version to beat. Turn `cached` off to measure how long translating takes."""
    against = _version_to_beat(workspace, candidate)
    outputs = version_outputs(workspace, against, partition, cached=cached, trust=trust)
    return BaselineOutputs(against, outputs, translate_version(workspace, 0, list(partition.held_out_data.keep)))


def assess(
    workspace: Workspace, manifest: Manifest, partition: Partition, candidate: HeldOutOutputs, baseline: BaselineOutputs
) -> VerdictReport:
    """Compare the candidate with the baseline, and return the report with its verdict. Nothing is written."""
    outputs, before = candidate.outputs, baseline.outputs.outputs
    held_out, version, use = partition.held_out_data, manifest.version, manifest.feedback
    language, versions = workspace.settings.target_language, (version, baseline.version)
    new, original = ([each[source].text for source in held_out.keep] for each in (outputs, baseline.original))
    metrics = [get_metric(name, language) for name in ("BLEU", "chrF")]
    keep = score_translations(metrics, list(held_out.keep.values()), new, original)
    guards = _guards(workspace, held_out, candidate, baseline.outputs, keep)
    # A record that is older than this version cannot be about this version, whichever systems it names.
    feedback = (
        each if n > use.newest else each.model_copy(update={"system": None}) for n, each in partition.judged.items()
    )
    votes = source_votes(feedback, versions, outputs, before)
    choices = count_choices(votes)
    with workspace.database.reading() as connection:
        retracted = sum(in_ranges(use.learned, number) for number in retracted_numbers(connection))
        anonymous = count_learned_by_status(connection, use.learned)
        erased = sum(in_ranges(use.learned, number) for number in erased_numbers(connection))
        is_current = version_history.load_history(connection).current == version
    # Near copies are hidden from an outside engine's prompts, so only weights can have seen them.
    trained = use.learned if manifest.service is None or manifest.service.estimator else []
    copies = near_copies(held_out.judged, (record.source for record in _records_in(partition, trained)))
    direct = weigh_evidence(workspace, versions, held_out, candidate, baseline.outputs, dict(copies), choices)
    verdict, reasons = decide(direct.findings, guards)
    pairs = blind_pairs([source for source in held_out.judge if source_key(source) not in votes], outputs, before)
    sheet = None
    if verdict == "inconclusive" and could_decide(choices, len(pairs), direct.choices_threshold.p):
        after = f"-after-{len(votes)}" if votes else ""
        sheet = workspace.versions.path(version) / f"{len(pairs)}-choices-against-{baseline.version}{after}.csv"
    steps = next_steps(
        verdict,
        *versions,
        is_current=is_current,
        judged=len(held_out.judged),
        sheet=sheet,
        rows=len(pairs),
        has_learned=manifest.learned_from != "nothing",
        can_compare=not are_alike_without_feedback(workspace, manifest, baseline.version),
    )
    reasons += [explain_credit(manifest.controls)] if manifest.controls else []
    judgement = Judgement(
        version=version,
        method=manifest.method,
        verdict=verdict,
        promoted=False,
        reasons=[*reasons, *steps],
        notes=[
            *use.warnings,
            *(_training_notes(use, anonymous, retracted, erased) if manifest.engine == LOCAL else ()),
            *_caveats(held_out, len(copies), can_forget=manifest.service is None),
            *filter(None, (candidate.fetched, baseline.outputs.fetched)),
        ],
        against=baseline.version,
        judged=len(held_out.judged),
        scores=direct.scores,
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
        alone=direct.alone,
        without_near_copies=direct.without_near_copies,
    )
    examples = {reason: list(islice(_records_in(partition, ranges), 3)) for reason, ranges in use.set_aside.items()}
    # All that an outside engine has learned is in its prompts, so its changes show only in what is served.
    shown = (candidate.served, baseline.outputs.served or before) if manifest.service and candidate.served else None
    changes = list_changes(held_out.judge or held_out.keep, *(shown or (outputs, before)), get_metric("chrF", language))
    chosen = {version: candidate.trust, baseline.version: baseline.outputs.trust}
    trusts = {number: trust for number, trust in chosen.items() if trust is not None}
    return VerdictReport(judgement, manifest, changes, copies, examples, pairs, trusts, steps, direct.attempts)


def _guards(
    workspace: Workspace,
    held_out: HeldOutData,
    candidate: HeldOutOutputs,
    baseline: HeldOutOutputs,
    keep: dict[str, Score],
) -> list[Guard]:
    outputs, before, language = candidate.outputs, baseline.outputs, workspace.settings.target_language
    guards = output_guards(held_out.judge, outputs, before, language)
    if candidate.served:
        as_served = output_guards(held_out.judge, candidate.served, baseline.served or before, language)
        guards += [replace(each, name=f"{each.name}, with the memory") for each in as_served if each.objects]
    if candidate.lost_terms is not None:
        lost = set(candidate.lost_terms), set(baseline.lost_terms or ())
        guards.append(count_guard("lost terms", len(held_out.judge), *lost))
    # The keep set is checked separately, because a large keep set would hide harm to the judged lines.
    on_keep = output_guards(held_out.keep, outputs, before, language)
    guards += [replace(each, name=f"{each.name}, in the keep set") for each in on_keep if each.objects or not guards]
    return guards + keep_guards(keep, workspace.settings.judge.keep_limit)


def _records_in(partition: Partition, ranges: Ranges) -> Iterator[Record]:
    return (record for number, record in partition.train.items() if in_ranges(ranges, number))


def _training_notes(use: FeedbackUse, anonymous: Counter[Status], retracted: int, erased: int) -> list[str]:
    learned, unapproved = count_ranges(use.learned), anonymous["pending"] + anonymous["rejected"]
    old = count_ranges(use.inherited.records) if use.inherited else 0
    notes = {
        f"It continued from an earlier version, which had learned from {old:,} records. It was trained on "
        f"{learned - old:,} new records, and again on {use.rehearsed:,} of the old.": use.inherited,
        "One of its ancestors learned from simulated feedback.": use.inherited and use.inherited.simulated,
        f"It was trained afresh, because {use.afresh}.": use.afresh,
        f"{anonymous.total():,} of the {learned:,} records that it learned from are anonymous, and "
        f"{anonymous['approved']:,} of those were approved.": anonymous.total(),
        f"It learned from {unapproved:,} texts by visitors that are not approved.": unapproved,
        f"This version learned from {retracted:,} records that have been retracted since.": retracted,
        f"This version learned from {erased:,} records that have been erased since.": erased,
    }
    return [note for note, applies in notes.items() if applies]


def _caveats(held_out: HeldOutData, copies: int, *, can_forget: bool) -> list[str]:
    judged = held_out.judged
    share_documents = len({held_out.documents.get(source, source) for source in judged}) < len(judged)
    caveats = {
        f"The judged sources come from fewer than {MIN_DOCUMENTS} documents, so they are tested as if they were "
        "independent. The verdict may not hold for other documents.": share_documents and not held_out.groups(judged),
        f"{held_out.post_edited:,} of the judged references are post-edits, which favour the version that was "
        "edited.": held_out.post_edited,
        f"{copies:,} of the judged sources are near copies of ones trained on, which flatters the candidate. Too few "
        "others are left to decide the verdict alone.": copies and len(judged) - copies < MIN_JUDGED,
        f"{held_out.trained:,} test lines were left out: their sentences are in the train part.": held_out.trained,
        "Forgetting was not measured. Give a general test set with --keep FILE.": can_forget and not held_out.keep,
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
        history = version_history.load_history(connection)
        size = max(judgement.judged, judgement.choices.sources if judgement.choices else 0)
        add_attempts(connection, report.attempts)
        version_history.add_verdict(connection, judgement.version, judgement.against, judgement.verdict, size)
        for version, trust in report.trusts.items():
            save_trust(connection, version, trust)
        causes = {
            "a rollback paused automatic promotion": history.paused,
            "the current version changed meanwhile": history.current != judgement.against,
            "its run failed": not may_promote,
            "it learned from erased records": judgement.version in erased,
            "a trial found it worse": trial_states(connection).get(judgement.version) == "worse",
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
