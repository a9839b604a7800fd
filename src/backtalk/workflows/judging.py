"""`judge`: the verdict on a version, its report, and its promotion."""

from dataclasses import dataclass, replace
from pathlib import Path

from backtalk.errors import InputError
from backtalk.evaluation.changes import list_changes
from backtalk.evaluation.evidence import Evidence, References, near_copies
from backtalk.evaluation.guards import Outputs, keep_guards, output_guards
from backtalk.evaluation.scores import score_translations
from backtalk.evaluation.verdict import decide
from backtalk.metrics import METRICS, get_metric
from backtalk.reports.verdict import Report, write_report
from backtalk.results import Judgement, Score
from backtalk.store import history
from backtalk.versions.manifest import Manifest, from_ranges
from backtalk.versions.shelf import REPORT
from backtalk.workflows.partition import Partition, partition, remember_test_sets
from backtalk.workflows.policies import load_version, translate_all
from backtalk.workflows.workspace import Workspace


@dataclass(frozen=True)
class Baseline:
    """The version to beat with its translations, and version 0's translations of the keep set."""

    version: int
    outputs: Outputs
    original: Outputs


def judge(workspace: Workspace, version: int, dev: Path | None, keep: Path | None) -> Judgement:
    if version == 0:
        raise InputError("Version 0 is what the others are judged against. Use `backtalk evaluate` to score it.")
    manifest = workspace.shelf.manifest(version)
    remember_test_sets(workspace, dev, keep)
    split = partition(workspace)
    baseline = translate_baseline(workspace, split.evidence, version)
    outputs = translate_all(workspace, load_version(workspace, version), f"version {version}", split.evidence.sources)
    return conclude(workspace, assess(workspace, manifest, split, outputs, baseline))


def translate_baseline(workspace: Workspace, evidence: Evidence, candidate: int | None = None) -> Baseline:
    """A candidate must beat the current version. The current one is held against the one that it replaced."""
    with workspace.database.reading() as connection:
        line = history.load_line(connection)
    against = line.versions[-2] if candidate == line.current else line.current

    def outputs_of(version: int, sources: list[str]) -> Outputs:
        return (
            translate_all(workspace, load_version(workspace, version), f"version {version}", sources) if sources else {}
        )

    outputs = outputs_of(against, evidence.sources)
    return Baseline(against, outputs, outputs_of(0, list(evidence.keep)) if against else outputs)


def assess(workspace: Workspace, manifest: Manifest, split: Partition, outputs: Outputs, baseline: Baseline) -> Report:
    """Weigh the evidence. Nothing is written."""
    settings, evidence, version = workspace.settings, split.evidence, manifest.version
    language = settings.target_language

    def scores_on(lines: References, names: tuple[str, ...], other: Outputs) -> dict[str, Score]:
        texts = ([each[source].text for source in lines] for each in (outputs, other))
        return score_translations([get_metric(name, language) for name in names], list(lines.values()), *texts)

    judged = {source: evidence.judge[source] for source in evidence.judged}
    scores = scores_on(judged, METRICS, baseline.outputs)
    keep = scores_on(evidence.keep, ("BLEU", "chrF"), baseline.original)
    guards = output_guards(evidence.keep | evidence.judge, outputs, baseline.outputs, language)
    guards += keep_guards(keep, settings.judge.keep_limit)
    with workspace.database.reading() as connection:
        attempt = history.count_attempt(connection, version, len(judged))
    chrf = scores["chrF"].against if scores else None
    verdict, reasons = decide(chrf, len(judged), guards, settings.judge, baseline.version, attempt)
    use = manifest.feedback
    learned = from_ranges(use.learned)
    copies = near_copies(judged, (split.train[number].source for number in learned if number in split.train))
    set_aside = {reason: from_ranges(numbers) for reason, numbers in use.set_aside.items()}
    judgement = Judgement(
        version=version,
        method=manifest.method,
        verdict=verdict,
        promoted=False,
        reasons=reasons,
        notes=_caveats(evidence, len(copies), sum(number not in split.train for number in learned)),
        against=baseline.version,
        judged=len(judged),
        scores=scores,
        keep=keep,
        guards=guards,
        lessons=use.lessons,
        set_aside={reason: len(numbers) for reason, numbers in set_aside.items()},
        unwritable=use.unwritable,
        report=workspace.shelf.path(version) / REPORT,
    )
    examples = {
        reason: [split.train[number] for number in numbers[:3] if number in split.train]
        for reason, numbers in set_aside.items()
    }
    changes = list_changes(evidence.judge or evidence.keep, outputs, baseline.outputs, get_metric("chrF", language))
    return Report(judgement, manifest, changes, copies, examples)


def _caveats(evidence: Evidence, copies: int, retracted: int) -> list[str]:
    caveats = {
        f"{evidence.post_edited:,} of the judged references are post-edits, which favour the version that was "
        "edited.": evidence.post_edited,
        f"{copies:,} of the judged sources are near copies of ones trained on, which flatters the candidate.": copies,
        f"{evidence.trained:,} lines of the dev and keep sets were left out: their sources are in the train "
        "part.": evidence.trained,
        f"This version learned from {retracted:,} records that have been retracted since.": retracted,
        "Forgetting was not measured. Give a general test set with --keep FILE.": not evidence.keep,
    }
    return [caveat for caveat, applies in caveats.items() if applies]


def conclude(workspace: Workspace, report: Report) -> Judgement:
    """Record the verdict, promote on `better`, and write the report as things then stand."""
    judgement = report.judgement
    with workspace.database.writing() as connection:
        line = history.load_line(connection)
        history.add_verdict(connection, judgement.version, judgement.against, judgement.verdict, judgement.judged)
        if judgement.version == line.current:
            judgement = replace(judgement, reasons=[*judgement.reasons, "It is the current version already."])
        elif judgement.verdict == "better" and (line.paused or line.current != judgement.against):
            cause = "a rollback paused automatic promotion" if line.paused else "the current version changed meanwhile"
            obstacle = f"It was not promoted, because {cause}. Use `backtalk promote {judgement.version}`."
            judgement = replace(judgement, reasons=[*judgement.reasons, obstacle])
        elif judgement.verdict == "better":
            history.add_switch(connection, judgement.version, "verdict")
            judgement = replace(judgement, promoted=True)
        # Inside the transaction: if the report cannot be written, nothing is promoted.
        write_report(replace(report, judgement=judgement), judgement.report)
    return judgement
