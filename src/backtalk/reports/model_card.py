"""A version's model card. The card has counts and scores, but none of the users' text."""

import json
from pathlib import Path

from backtalk.results import Judgement
from backtalk.storage.atomic import replacing
from backtalk.storage.manifest import Manifest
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
        f"\nThe verdict against version {judgement.against} is **{judgement.verdict}**.\n",
        *_scores(judgement),
        "Translate one sentence at a time. A model can repeat its training text, so treat it as equally sensitive.",
    ]
    with replacing(folder / CARD) as file:
        file.write("\n".join([*lines, ""]).encode())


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
