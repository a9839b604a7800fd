"""The three domains of the feedback benchmark, and the simulated feedback on a model's translations in each."""

import json
from dataclasses import dataclass
from pathlib import Path

from corpora import Pairs

from backtalk import Record, formats
from backtalk.learning.simulation.raters import ShownTranslation, SimulatedRaters
from backtalk.settings import RaterSettings

LINES = 1024
# For stars and choices, the noise is a deviation of 0.7 stars. For the other kinds it is the share of mistaken words.
NOISE = {"correction": 0.05, "marking": 0.05, "rating": 0.14, "preference": 0.14, "query": 0.05}


@dataclass(frozen=True)
class Domain:
    """The target language, and the paths within the data's folder of the files to learn from, tune on and test on."""

    language: str
    learn: str
    tune: str
    test: str

    def pairs(self, data: Path, part: str) -> Pairs:
        """Return the sources and references of a part, in their order and with their repeats."""
        path = data / getattr(self, part)
        if path.suffix == ".tsv":
            return formats.read_references(path, formats.ReadOptions("en", self.language))
        return [(line["source"], line["reference"]) for line in map(json.loads, path.read_text("utf-8").splitlines())]


def _stream(name: str, language: str) -> Domain:
    return Domain(language, *(f"streams/{name}/{part}.jsonl" for part in ("learn", "tune", "test")))


DOMAINS = {
    "chat": Domain("de", "chat/train.tsv", "chat/dev.tsv", "chat/test.tsv"),
    "support": _stream("support-de", "de"),
    "medical": _stream("medical-fr", "fr"),
}


def simulate(kind: str, shown: list[ShownTranslation], language: str, seed: int) -> list[Record]:
    """Return the feedback of eight simulated raters, one of whom sees each translation."""
    raters = SimulatedRaters(kind, RaterSettings(noise=NOISE[kind], raters=8, bias=0.05), language, seed)
    return [record for each in shown for record in raters.ask(each)]
