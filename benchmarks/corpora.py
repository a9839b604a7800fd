"""The benchmarks' feedback logs and test sets, cut from the public data that docs/benchmarks.md lists."""

import re
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

from backtalk import Record, formats
from backtalk.workflows.demo import SAMPLE

OPTIONS = formats.ReadOptions("en", "de")
TED_TRAIN, TED_DEV, TED_TEST = ("talk.1", "talk.4"), ("talk.3", "talk.5"), ("talk.6",)

Pairs = list[tuple[str, str]]


class Corpora:
    """Reads from `folder`, and writes the files that it derives into `scratch`."""

    def __init__(self, folder: Path, scratch: Path):
        self.folder, self._scratch = folder, scratch

    def test_set(self, name: str) -> Pairs:
        if name == "ted":
            return self._ted_references(TED_TEST)
        return self._pairs({"chat": "chat/test.tsv", "mlqe-pe": "mlqe-pe/dev.pe"}[name])

    def news(self) -> Path:
        """The first 300 lines."""
        files = [self.folder / "news" / f"newstest2019-{name}.txt" for name in ("src.eng", "ref.deu")]
        return self._write("news", self._read(*files)[:300])

    def informal(self) -> Path:
        """The demo's 340 lines, which say "du", and 60 lines of chat that address nobody."""
        sample = formats.read_references(SAMPLE, OPTIONS)
        chat = [pair for pair in self._pairs("chat/train.tsv") if not re.search(r"(?i)\b(sie|ih[rn]\w*)\b", pair[1])]
        return self._write("informal", _references((sample + chat)[:400]))

    def ted_markings(self) -> Path:
        """The systems' outputs only: the human translation, checked and correct, would be a reference."""
        return self._write("ted", (r for r in self._ted if r.document in TED_TRAIN and r.system != "ref"))

    def ted_dev(self) -> Path:
        return self._write("ted-dev", _references(self._ted_references(TED_DEV)))

    @cached_property
    def _ted(self) -> list[Record]:
        return self._read(self.folder / "mqm" / "mqm_ted_ende.tsv")

    def _ted_references(self, talks: Iterable[str]) -> Pairs:
        return [(r.source, r.translation) for r in self._ted if r.document in talks and r.system == "ref"]

    def _pairs(self, name: str) -> Pairs:
        return formats.read_references(self.folder / name, OPTIONS)

    def _read(self, *paths: Path) -> list[Record]:
        return [row.record for file in formats.read(paths, OPTIONS) for row in file.rows]

    def _write(self, name: str, records: Iterable[Record]) -> Path:
        path = self._scratch / f"{name}.jsonl"
        with path.open("w", encoding="utf-8", newline="") as file:
            formats.write(records, file, "jsonl")
        return path


def _references(pairs: Pairs) -> list[Record]:
    return [Record(source=source, correction=reference) for source, reference in pairs]
