"""`demo`: simulating feedback on a real model's translations of a model-written sample."""

import json
from collections.abc import Callable
from itertools import cycle
from pathlib import Path

from backtalk import formats
from backtalk.learning.simulation.raters import ShownTranslation, SimulatedRaters
from backtalk.settings import RaterSettings

MODEL = "google-t5/t5-small"
LANGUAGES = ("en", "de")
SAMPLE = Path(__file__).parent / "sample" / "messages.tsv"
CORRECTED = ("Your 2 bikes are ready for pickup.", "Deine 2 Räder stehen zur Abholung bereit.")
SIMILAR = ("Your 5 bikes are ready for pickup.", "Your new tyres are ready for pickup.")
_DEV_LINES = 110
_KINDS = ("correction", "correction", "correction", "marking", "rating")


def write_correction(folder: Path) -> Path:
    """Write a file with the one correction that shows the memory, and return its path."""
    path, (source, correction) = folder / "correction.jsonl", CORRECTED
    record = {"source": source, "correction": correction, "origin": "simulated"}
    path.write_text(json.dumps(record, ensure_ascii=False) + "\n", encoding="utf-8")
    return path


def write_demo_files(folder: Path, translate: Callable[[list[str]], list[str]]) -> tuple[Path, Path]:
    """Write a file of simulated feedback on the output of `translate`, and a dev file. Return the two paths."""
    pairs = formats.read_references(SAMPLE, formats.ReadOptions(*LANGUAGES))
    dev, rest = pairs[:_DEV_LINES], pairs[_DEV_LINES:]
    translations = translate([source for source, _ in rest])
    raters = cycle(
        SimulatedRaters(kind, RaterSettings(raters=3), LANGUAGES[1], seed) for seed, kind in enumerate(_KINDS)
    )
    feedback = []
    for (source, reference), translation in zip(rest, translations, strict=True):
        feedback += next(raters).ask(ShownTranslation(source, translation, reference))
    feedback_path, dev_path = folder / "feedback.jsonl", folder / "dev.jsonl"
    with feedback_path.open("w", encoding="utf-8", newline="") as file:
        formats.write(feedback, file, "jsonl")
    lines = [json.dumps({"source": source, "reference": reference}, ensure_ascii=False) for source, reference in dev]
    dev_path.write_text("\n".join(lines) + "\n", encoding="utf-8")
    return feedback_path, dev_path
