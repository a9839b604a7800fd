"""The benchmarks' feedback logs and test sets, made from the public data that docs/benchmarks.md lists."""

import re
import subprocess
import sys
from collections.abc import Callable, Iterable
from functools import cached_property, partial
from pathlib import Path
from tempfile import TemporaryDirectory

from backtalk import Project, Record, formats
from backtalk.learning.simulation.raters import ShownTranslation, SimulatedRaters
from backtalk.settings import RaterSettings
from backtalk.text.source_keys import source_key
from backtalk.workflows.demo import SAMPLE

MODEL = "google-t5/t5-small"
OPTIONS = formats.ReadOptions("en", "de")
TED_TRAIN, TED_TEST = ("talk.1", "talk.4"), ("talk.6",)

Pairs = list[tuple[str, str]]


class Corpora:
    """Reads the public data from `folder`, and writes the derived logs and test sets into `scratch`."""

    def __init__(self, folder: Path, scratch: Path):
        self.folder, self._scratch = folder, scratch

    def test_set(self, name: str) -> Pairs:
        if name == "ted":
            return self._ted_references(TED_TEST)
        if name == "news":
            return formats.read_references(self.news(), OPTIONS)
        return self._pairs({"chat": "chat/test.tsv", "mlqe-pe": "mlqe-pe/dev.pe"}[name])

    def training(self) -> Pairs:
        return self._pairs("chat/train.tsv")

    def training_part(self, start: int, stop: int) -> Path:
        return self._write(f"training-{start}-{stop}", _references(self.training()[start:stop]))

    def corrections_part(self, start: int, stop: int) -> Path:
        return self._write(f"corrections-{start}-{stop}", self.read(self.chat_log("corrections"))[start:stop])

    def chat_log(self, name: str) -> Path:
        chat = self.folder / "chat"
        if name == "sampled-ratings":
            return self._simulate(name, self._pairs("chat/train.tsv")[:1024], sample=True)
        if not name.startswith("mixed"):
            return chat / f"{name}.jsonl"
        corrections = self.read(chat / "corrections.jsonl")[:256]
        corrected = {record.source for record in corrections}
        logs = self.read(*(chat / f"{kind}.jsonl" for kind in ("ratings", "markings", "preferences", "queries")))
        weak = [record for record in logs if record.source not in corrected]
        return self._write(name, corrections + weak if name == "mixed" else corrections)

    def crowd_stars(self) -> Path:
        """Return a log in which 2 of 12 simulated raters rate each chat translation. 4 raters answer at random."""
        raters = SimulatedRaters(
            "rating", RaterSettings(raters=12, repeats=2, bad_raters=1 / 3, noise=0.05), "de", seed=0
        )
        references, shown = dict(self._pairs("chat/train.tsv")), self.read(self.chat_log("ratings"))
        items = (ShownTranslation(each.source, each.translation, references[each.source]) for each in shown)
        return self._write("crowd-stars", (record for item in items for record in raters.ask(item)))

    def chat_stream(self) -> Path:
        """Return a file with the first 1,024 distinct training sources and their references."""
        distinct = {source_key(source): (source, reference) for source, reference in self.training()}
        return self._write("chat-stream", _references(list(distinct.values())[:1024]))

    def chat_dev(self) -> Path:
        return self.folder / "chat" / "dev.tsv"

    def halves(self) -> tuple[Path, Path]:
        pairs = self.training()
        first, second = pairs[: len(pairs) // 2], pairs[len(pairs) // 2 :]
        return self._write("first-half", _references(first)), self._write("second-half", _references(second))

    def post_edits(self, part: str) -> list[Record]:
        return self.read(self.folder / "mlqe-pe" / f"{part}.pe")

    def scores(self, part: str) -> Path:
        return self.folder / "mlqe-pe" / f"{part}.ende.df.short.tsv"

    def scored_dev(self) -> tuple[Path, list[Record]]:
        """Return MLQE-PE's dev set with one record per line. Reading the original file gives one record per score."""
        lines = list({record.extra["index"]: record for record in self.read(self.scores("dev"))}.values())
        return self._write("scored-dev", lines), lines

    def news(self) -> Path:
        """Return a file with the first 300 lines of the news test set."""
        files = [self.folder / "news" / f"newstest2019-{name}.txt" for name in ("src.eng", "ref.deu")]
        return self._write("news", self.read(*files)[:300])

    def informal(self) -> Path:
        """Return a log of the demo's 340 corrections, which say "du", and 60 chat lines that address nobody."""
        sample = formats.read_references(SAMPLE, OPTIONS)
        chat = [pair for pair in self._pairs("chat/train.tsv") if not re.search(r"(?i)\b(sie|ih[rn]\w*)\b", pair[1])]
        return self._write("informal", _references((sample + chat)[:400]))

    def people(self) -> dict[str, tuple[Callable[[], list[Record]], Callable[[], Pairs]]]:
        """Return, for each set of people's feedback, the functions that read its records and its test set."""

        def wikipedia() -> Pairs:
            return self.test_set("mlqe-pe")[:500]

        def one_score_each() -> list[Record]:
            return list({record.extra["index"]: record for record in self.read(self.scores("train"))}.values())

        def support_scores() -> list[Record]:
            return self.read(self.folder / "streams" / "support-de" / "people-scores.jsonl")

        def unscored_support() -> Pairs:
            scored = {source_key(record.source) for record in support_scores()}
            pairs = self._pairs("streams/support-de/test.jsonl")
            return [pair for pair in pairs if source_key(pair[0]) not in scored]

        return {
            "wikipedia-post-edits": (partial(self.post_edits, "train"), wikipedia),
            "wikipedia-scores": (one_score_each, wikipedia),
            "ted-markings": (lambda: self.read(self.ted_markings()), partial(self.test_set, "ted")),
            "support-scores": (support_scores, unscored_support),
        }

    def ted_markings(self) -> Path:
        """Return the markings of the systems' outputs. The human translation is left out, since it is a reference."""
        return self._write("ted", (r for r in self._ted if r.document in TED_TRAIN and r.system != "ref"))

    @cached_property
    def _ted(self) -> list[Record]:
        return self.read(self.folder / "mqm" / "mqm_ted_ende.tsv")

    def _simulate(self, name: str, pairs: Pairs, sample: bool = False) -> Path:
        with TemporaryDirectory() as folder:
            new_project(Path(folder))
            command = ["simulate-feedback", "-C", folder, self._write(name, _references(pairs)), "--kind", "rating"]
            command += ["--sample"] * sample
            log = subprocess.run([sys.executable, "-m", "backtalk", *command], stdout=subprocess.PIPE, check=True)
        path = self._scratch / f"{name}.jsonl"
        path.write_bytes(log.stdout)
        return path

    def _ted_references(self, talks: Iterable[str]) -> Pairs:
        return [(r.source, r.translation) for r in self._ted if r.document in talks and r.system == "ref"]

    def _pairs(self, name: str) -> Pairs:
        return formats.read_references(self.folder / name, OPTIONS)

    def read(self, *paths: Path) -> list[Record]:
        return [row.record for file in formats.read(paths, OPTIONS) for row in file.rows]

    def _write(self, name: str, records: Iterable[Record]) -> Path:
        path = self._scratch / f"{name}.jsonl"
        with path.open("w", encoding="utf-8", newline="") as file:
            formats.write(records, file, "jsonl")
        return path


def new_project(path: Path) -> Project:
    return Project.init(path, model=MODEL, source_language="en", target_language="de")


def _references(pairs: Pairs) -> list[Record]:
    return [Record(source=source, correction=reference) for source, reference in pairs]
