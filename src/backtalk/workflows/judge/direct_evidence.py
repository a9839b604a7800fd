"""The tests that can promote a candidate: its chrF on held-out references, and people's blind choices."""

import hashlib
import json
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from backtalk.evidence.metrics import METRICS, get_metric
from backtalk.evidence.verdict.held_out import HeldOutData
from backtalk.evidence.verdict.indirect import HeldOutOutputs
from backtalk.evidence.verdict.rule import Finding, Threshold, by_choices, by_references, decide_with_memory
from backtalk.evidence.verdict.scores import score_outputs
from backtalk.results import Choices, Score
from backtalk.storage.database.attempts import CHOICES, Attempt, number_attempts, references_evidence
from backtalk.storage.database.parts import MIN_JUDGED
from backtalk.workflows.workspace import Workspace


@dataclass(frozen=True)
class DirectEvidence:
    """The findings of the tests, the attempts that they count as, and the scores as `Judgement` describes them.

    `choices_threshold` applies to the choices, or to the first choices if there are none yet.
    """

    findings: list[Finding]
    attempts: list[Attempt]
    choices_threshold: Threshold
    scores: dict[str, Score] = field(default_factory=dict)
    alone: dict[str, Score] = field(default_factory=dict)
    without_near_copies: dict[str, Score] = field(default_factory=dict)


def weigh_evidence(
    workspace: Workspace,
    versions: tuple[int, int],
    held_out: HeldOutData,
    candidate: HeldOutOutputs,
    baseline: HeldOutOutputs,
    copies: Collection[str],
    choices: Choices | None,
) -> DirectEvidence:
    """Test the first of `versions` against the second. `copies` are the near copies of training sources."""
    settings, against, judged = workspace.settings.judge, versions[1], held_out.judged
    new = [source for source in judged if source not in copies]
    deciding = new if len(new) >= MIN_JUDGED else judged
    alone = candidate.outputs, baseline.outputs
    served = candidate.served or candidate.outputs, baseline.served or baseline.outputs
    by_memory = {
        source: texts
        for source in deciding
        if (texts := [each[source].text for each in served]) != [each[source].text for each in alone]
    }
    # Other references, or other translations from the memory, give the candidate another chance.
    lines = sorted((s, sorted(held_out.judge[s]), held_out.documents.get(s), by_memory.get(s)) for s in deciding)
    evidence = references_evidence(len(judged), hashlib.sha256(json.dumps(lines).encode()).hexdigest()[:32])
    attempts = [Attempt(*versions, evidence)] * (len(deciding) >= MIN_JUDGED) + [Attempt(*versions, CHOICES)]
    with workspace.database.reading() as connection:
        numbers = number_attempts(connection, attempts)
    threshold = Threshold(settings.alpha, numbers[0], tests=2 if by_memory else 1)
    choices_threshold = Threshold(settings.alpha, numbers[-1])

    def score(sources: Sequence[str], as_served: bool, names: Sequence[str] = ("BLEU", "chrF")) -> dict[str, Score]:
        metrics = [get_metric(name, workspace.settings.target_language) for name in names]
        return score_outputs(metrics, held_out, sources, *(served if as_served else alone), threshold.p)

    scores = score(judged, True, METRICS)
    scores_alone = score(judged, False) if candidate.served else {}
    scores_new = score(new, True) if copies else {}
    left_out, findings = len(judged) - len(deciding), []
    if judged and (chrf := (scores_new if left_out else scores)["chrF"].against):
        finding = by_references(chrf, len(deciding), against, settings, threshold, left_out)
        if by_memory and (chrf_alone := (score(new, False, ["chrF"]) if left_out else scores_alone)["chrF"].against):
            finding_alone = by_references(chrf_alone, len(deciding), against, settings, threshold)
            finding = decide_with_memory(finding, chrf, finding_alone, settings)
        findings.append(finding)
    if choices:
        findings.append(by_choices(choices, against, choices_threshold))
    made = attempts if choices else attempts[:-1]
    return DirectEvidence(findings, made, choices_threshold, scores, scores_alone, scores_new)
