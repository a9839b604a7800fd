"""The report and the model card of a version. The card has counts and scores, and none of the users' text."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from backtalk.evidence.verdict.scores import Change
from backtalk.feedback.record import Record
from backtalk.reports.pages import write_page
from backtalk.reports.plots import Axis, line_plot
from backtalk.results import Judgement
from backtalk.storage.atomic import replacing
from backtalk.storage.database.attempts import Attempt
from backtalk.storage.manifest import LOCAL, Manifest, count_ranges
from backtalk.text.edits import word_edits
from backtalk.text.languages import base_language

CARD = "README.md"
_FEEDBACK = {
    "log": "logged feedback",
    "simulation": "simulated feedback, online",
    "campaign": "people's answers, online",
}


def write_card(manifest: Manifest, judgement: Judgement, folder: Path) -> None:
    # A local path may reveal the user's name, and is meaningless on another machine.
    local = manifest.base_revision.startswith("sha256:")
    base = Path(manifest.base_model).name if local else manifest.base_model
    about = {
        "language": [base_language(manifest.source_language), base_language(manifest.target_language)],
        **({} if local else {"base_model": base}),
        "library_name": "transformers",
        "pipeline_tag": "translation",
        "tags": ["backtalk"],
    }
    parent = f", continuing from version {manifest.parent}," if manifest.parent else ""
    lines = [
        "---",
        *(f"{name}: {json.dumps(value)}" for name, value in about.items()),
        f"---\n\n# Version {manifest.version}, {manifest.source_language} to {manifest.target_language}\n",
        f"Backtalk {manifest.libraries['backtalk']} trained this model from `{base}` (`{manifest.base_revision}`)"
        f"{parent} on {manifest.created[:10]}. It learned from {_FEEDBACK[manifest.learned_from]}, using "
        f"`{manifest.method}` with seed {manifest.seed}. The base model's licence applies.\n",
        "| Feedback | Method | Records learned from |\n|---|---|---|",
        *(f"| {each.kind} | `{each.method}` | {each.learned:,} |" for each in manifest.feedback.lessons),
        f"\n{judgement.learned_anonymous:,} of these {judgement.learned:,} records came from anonymous visitors.",
        *_inherited(manifest),
        f"\nThe verdict against version {judgement.against} is **{judgement.verdict}**.\n",
        *_scores(judgement),
        "Translate one sentence at a time. A model can repeat its training text, so treat it as equally sensitive.",
    ]
    with replacing(folder / CARD) as file:
        file.write("\n".join([*lines, ""]).encode())


def _inherited(manifest: Manifest) -> list[str]:
    if not (inherited := manifest.feedback.inherited):
        return []
    simulated = " They also learned from simulated feedback." * inherited.simulated
    return [f"The counts include the {count_ranges(inherited.records):,} records of its ancestors.{simulated}"]


def _scores(judgement: Judgement) -> list[str]:
    sets = {f"{judgement.judged:,} held-out sources": judgement.scores, "Keep set, against version 0": judgement.keep}
    rows = [
        f"| {where} | {name} | {score.value:.1f} | {score.against.value:.1f} | {score.against.p:.2g} | "
        f"`{score.signature.replace('|', ' ')}` |"
        for where, scores in sets.items()
        for name, score in scores.items()
        if score.against
    ]
    header = "| Test set | Metric | This version | Baseline | p | Signature |\n|---|---|---|---|---|---|"
    return [header, *rows, ""] if rows else ["There were no references to score this version on.\n"]


_SHOWN = 6

Pieces = list[tuple[str, bool]]


@dataclass(frozen=True)
class VerdictReport:
    """The contents of a verdict's report. `set_aside` holds a few example records for each reason."""

    judgement: Judgement
    manifest: Manifest
    changes: list[Change]
    near_copies: list[tuple[str, str]]
    set_aside: dict[str, list[Record]]
    blind_pairs: list[Record]
    trusts: dict[int, float]
    """The trust in near matches that was chosen for each of the two versions."""
    steps: list[str]
    """Those of the judgement's reasons that say what to do next."""
    attempts: list[Attempt]


def write_report(report: VerdictReport, path: Path) -> None:
    """Write the HTML report and, for a local model, the model card in the same folder."""
    if report.manifest.engine == LOCAL:
        write_card(report.manifest, report.judgement, path.parent)
    judgement, curve, changes = report.judgement, report.manifest.curve, report.changes
    tables = judgement.scores, judgement.alone, judgement.without_near_copies, judgement.keep
    scores = [score for table in tables for score in table.values()]
    ends = [end for score in scores if score.against for end in score.against.difference_interval]
    write_page(
        "verdict.html",
        path,
        **vars(report),
        difference_axis=Axis.around([0, *ends], 6, 154, 0.1),
        loss_plot=line_plot(curve.losses, curve.steps),
        logged_plots={name: line_plot(points, curve.steps) for name, points in curve.logged.items()},
        score_plot=line_plot(curve.scores, curve.steps),
        improved=[change for change in changes if (change.gain or 0) > 0],
        harmed=[change for change in reversed(changes) if (change.gain or 0) < 0],
        unscored=[change for change in changes if change.gain is None],
        held_out=count_ranges(report.manifest.feedback.held_out),
        shown=_SHOWN,
        diff=_diff,
    )


def _diff(change: Change) -> tuple[Pieces, Pieces]:
    """Split the old and the new text into pieces, each with a flag that says whether it changed."""
    edits = word_edits(change.before, change.after)
    return _pieces(change.before, (old for old, _ in edits)), _pieces(change.after, (new for _, new in edits))


def _pieces(text: str, spans: Iterable[tuple[int, int]]) -> Pieces:
    pieces, done = [], 0
    for start, end in spans:
        pieces += [(text[done:start], False), (text[start:end], True)]
        done = end
    return [piece for piece in [*pieces, (text[done:], False)] if piece[0]]
