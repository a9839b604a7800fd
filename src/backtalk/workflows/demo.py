"""`demo`: feedback on a real model's translations, simulated from a model-written sample."""

import json
from collections.abc import Callable
from pathlib import Path

from sacrebleu import sentence_chrf

from backtalk import formats
from backtalk.feedback.record import Record, Span
from backtalk.text.edits import word_edits

MODEL = "google-t5/t5-small"
LANGUAGES = ("en", "de")
SAMPLE = Path(__file__).parent / "sample" / "messages.tsv"
_DEV_LINES = 110


def write_demo_files(folder: Path, translate: Callable[[list[str]], list[str]]) -> tuple[Path, Path]:
    """Write a feedback log on what `translate` gives, and a dev file. Return their paths."""
    pairs = formats.read_references(SAMPLE, formats.ReadOptions(*LANGUAGES))
    dev, rest = pairs[:_DEV_LINES], pairs[_DEV_LINES:]
    shown = translate([source for source, _ in rest])
    feedback = [_simulate(turn, source, shown[turn], reference) for turn, (source, reference) in enumerate(rest)]
    feedback_path, dev_path = folder / "feedback.jsonl", folder / "dev.jsonl"
    with feedback_path.open("w", encoding="utf-8", newline="") as file:
        formats.write(feedback, file, "jsonl")
    lines = [json.dumps({"source": source, "reference": reference}, ensure_ascii=False) for source, reference in dev]
    dev_path.write_text("\n".join(lines) + "\n", encoding="utf-8")
    return feedback_path, dev_path


def _simulate(turn: int, source: str, translation: str, reference: str) -> Record:
    """Of five users, three correct the translation, one marks its errors and one gives stars."""
    said = {"source": source, "translation": translation, "origin": "simulated"}
    if turn % 5 == 3:
        errors = [Span(start=start, end=end) for (start, end), _ in word_edits(translation, reference)]
        return Record.model_validate(said | {"errors": errors})
    if turn % 5 == 4:
        stars = 1 + min(4, int(sentence_chrf(translation, [reference]).score / 20))
        return Record.model_validate(said | {"rating": stars})
    return Record.model_validate(said | {"correction": reference})
