"""A version's model card. It has counts and scores, and none of the users' text."""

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
    # A local folder's path may name its owner, and means nothing elsewhere.
    local = manifest.base_revision.startswith("sha256:")
    base = Path(manifest.base_model).name if local else manifest.base_model
    about = {
        "language": [base_language(manifest.source_language), base_language(manifest.target_language)],
        **({} if local else {"base_model": base}),
        "library_name": "transformers",
        "pipeline_tag": "translation",
        "tags": ["backtalk"],
    }
    parent = f", by way of version {manifest.parent}," if manifest.parent else ""
    lines = [
        "---",
        *(f"{name}: {json.dumps(value)}" for name, value in about.items()),
        f"---\n\n# Version {manifest.version}, {manifest.source_language} to {manifest.target_language}\n",
        f"Backtalk {manifest.libraries['backtalk']} trained this from `{base}` (`{manifest.base_revision}`){parent} on "
        f"{manifest.created[:10]}. It learned from {_FEEDBACK[manifest.learned_from]}, by `{manifest.method}` with "
        f"seed {manifest.seed}. The base model's licence applies.\n",
        "| Feedback | Method | Records learned from |\n|---|---|---|",
        *(f"| {each.kind} | `{each.method}` | {each.learned:,} |" for each in manifest.feedback.lessons),
        f"\n{judgement.learned_anonymous:,} of these {judgement.learned:,} records came from anonymous visitors.",
        f"\nIts verdict against version {judgement.against} is **{judgement.verdict}**.\n",
        *_scores(judgement),
        "Give it one sentence at a time. A model can repeat its training text, so share it as you would that text.",
    ]
    with replacing(folder / CARD) as file:
        file.write("\n".join([*lines, ""]).encode())


def _scores(judgement: Judgement) -> list[str]:
    sets = {f"{judgement.judged:,} held-out sources": judgement.scores, "The general set, against 0": judgement.keep}
    rows = [
        f"| {where} | {name} | {score.value:.1f} | {score.against.value:.1f} | {score.against.p:.2g} | "
        f"`{score.signature.replace('|', ' ')}` |"
        for where, scores in sets.items()
        for name, score in scores.items()
        if score.against
    ]
    header = "| On | Metric | This version | The other | p | Signature |\n|---|---|---|---|---|---|"
    return [header, *rows, ""] if rows else ["There were no references to score it on.\n"]
