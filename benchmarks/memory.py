"""What the memory and the glossary gain on t5-small without training, and what they cost.

python benchmarks/memory.py --data DIR --results benchmarks/memory.json

The rows that end in `-tune` are the only ones on which settings may be chosen. The row `stream` writes stream.svg.
"""

import json
import random
import shutil
import string
import sys
import time
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from statistics import median

import sacrebleu
from corpora import MODEL, Corpora, Pairs
from harness import Results, backtalk, parse_arguments, timed

from backtalk import Project
from backtalk.reports.plots import Axis

STREAM_LINES, STREAM_WINDOW = 1000, 100


class Benchmark:
    def __init__(self, data: Path, out: Path):
        self._data, self._out, self._corpora = data, out, Corpora(data, out)

    def pairs(self, name: str) -> Pairs:
        if name == "news":
            files = (self._data / "news" / f"newstest2019-{each}.txt" for each in ("src.eng", "ref.deu"))
            records = self._corpora.read(*files)
        else:
            records = self._corpora.read(self._data / name)
        return [(record.source, record.correction or record.reference) for record in records]

    def project(self, remembered: Pairs, target: str = "de", name: str = "project") -> Project:
        shutil.rmtree(self._out / name, ignore_errors=True)
        project = Project.init(self._out / name, model=MODEL, source_language="en", target_language=target)
        self.correct(project, remembered)
        return project

    def correct(self, project: Project, pairs: Pairs) -> None:
        if pairs:
            path = project.path / "corrections.jsonl"
            lines = (json.dumps({"source": source, "correction": text}) + "\n" for source, text in pairs)
            path.write_text("".join(lines))
            project.import_files(path)

    def gain(self, remembered: str, tested: str, lines: slice = slice(None), target: str = "de") -> dict:
        """Return BLEU alone and with the memory: on all lines, and on those whose source was not corrected."""
        memory, test = self.pairs(remembered), self.pairs(tested)[lines]
        project, sources = self.project(memory, target), [source for source, _ in test]
        served = project.translate_lines(sources)
        outputs = {"alone": project.translate(sources, memory=False), "memory": [each.translation for each in served]}
        corrected = {source for source, _ in memory}
        new = [at for at, source in enumerate(sources) if source not in corrected]
        kinds = [each.match and each.match.kind for each in served]
        result = {"lines": len(test), "exact": kinds.count("exact"), "near": kinds.count("near"), "new lines": len(new)}
        for name, texts in outputs.items():
            result[name] = bleu(texts, test)
            result[f"{name}, new lines"] = bleu([texts[at] for at in new], [test[at] for at in new])
        return result

    def trained(self) -> dict:
        project, test = self.project([]), self.pairs("chat/test.tsv")
        project.import_files(self._data / "chat/corrections.jsonl")
        sources = [source for source, _ in test]
        before = bleu(project.translate(sources), test)
        judgement, minutes, _ = backtalk("learn", "-C", project.path)
        alone = bleu(project.translate(sources, version=1), test)
        if not judgement["promoted"]:
            project.promote(1)
        both = bleu(project.translate(sources), test)
        return {"memory": before, "trained": alone, "both": both, "verdict": judgement["verdict"], "minutes": minutes}

    def terms(self) -> dict:
        """Translate each line with its own terms as the glossary, and count the terms that occur as substrings."""
        lines = map(json.loads, (self._data / "streams/software-de/terms.jsonl").read_text().splitlines())
        rows, project, texts = [row for row in lines if row.get("terms")], self.project([]), []
        alone = project.translate([row["source"] for row in rows])
        for row in rows:
            for source, target in row["terms"].items():
                project.glossary.add(source, target)
            texts += project.translate([row["source"]])
            for term in project.glossary.list():
                project.glossary.remove(term.source)
        result = {"lines": len(rows), "terms": sum(len(row["terms"]) for row in rows)}
        for name, outputs in ("alone", alone), ("glossary", texts):
            pairs = zip(rows, outputs, strict=True)
            found = sum(term.casefold() in text.casefold() for row, text in pairs for term in row["terms"].values())
            chrf = sacrebleu.corpus_chrf(outputs, [[row["reference"] for row in rows]]).score
            result[name] = {"terms": found, "chrF": round(chrf, 2)}
        return result

    def stream(self) -> dict:
        """Translate the lines in their order, and store each line's reference as a correction afterwards."""
        lines, project, served = self.pairs("streams/support-de/learn.jsonl")[:STREAM_LINES], self.project([]), []
        for source, reference in lines:
            served += project.translate([source])
            self.correct(project, [(source, reference)])
        alone = project.translate([source for source, _ in lines], memory=False)
        windows = [slice(first, first + STREAM_WINDOW) for first in range(0, len(lines), STREAM_WINDOW)]
        outputs = {"Model alone": alone, "With the memory": served}
        curves = {name: [bleu(texts[each], lines[each]) for each in windows] for name, texts in outputs.items()}
        (self._out / "stream.svg").write_text(plot(curves))
        return {"windows": curves} | {name: bleu(texts, lines) for name, texts in outputs.items()}

    def scale(self) -> dict:
        """Time whole `translate` commands and single corrections, with memories of three sizes."""
        real, rng = self._corpora.training() + self.pairs("streams/support-de/learn.jsonl"), random.Random(0)
        # There are too few real lines, so each is used many times, with a different invented word in front.
        words = ("".join(rng.choices(string.ascii_lowercase, k=6)) for _ in range(100_000))
        lines = [tuple(f"{word} {text}" for text in real[at % len(real)]) for at, word in enumerate(words)]
        inputs = {"new": self.pairs("chat/test.tsv"), "remembered": lines[:500]}
        for name, pairs in inputs.items():
            (self._out / f"{name}.txt").write_text("".join(f"{source}\n" for source, _ in pairs))
        result = {}
        for size in 0, 1000, 100_000:
            project = self.project(lines[:size], name=f"scale-{size}")
            run = partial(timed, sys.executable, "-m", "backtalk", "translate", "-C", project.path)
            row = result[size] = {"first command": round(run(given=self._out / "remembered.txt")[1], 1)}
            for name in inputs:
                _, seconds, memory = min((run(given=self._out / f"{name}.txt") for _ in range(2)), key=lambda r: r[1])
                row[name] = {"seconds": round(seconds, 2), "GB": round(memory, 2)}
            row["milliseconds to correct and serve"] = self._correcting_time(project)
        return result

    def _correcting_time(self, project: Project) -> float:
        times = []
        for letter in string.ascii_lowercase:
            started = time.perf_counter()
            self.correct(project, [(f"Press the key {letter}", f"Drück die Taste {letter}")])
            assert project.translate([f"Press the key {letter}"]) == [f"Drück die Taste {letter}"]
            times.append(time.perf_counter() - started)
        return round(1000 * median(times), 1)


def bleu(texts: Sequence[str], pairs: Pairs) -> float:
    return round(sacrebleu.corpus_bleu(texts, [[reference for _, reference in pairs]]).score, 2)


def plot(curves: dict[str, list[float]]) -> str:
    x = Axis.around([0, STREAM_LINES], 50, 610, 1)
    y = Axis.around([score for curve in curves.values() for score in curve], 260, 40, 1)
    parts = ['<rect width="640" height="305" fill="#fff"/>', '<text x="16" y="20">BLEU of the last 100 lines</text>']
    for tick in y.ticks:
        parts.append(f'<path d="M50 {y.pixel(tick)}H610" stroke="#e3e6ec"/>')
        parts.append(f'<text x="42" y="{y.pixel(tick) + 4}" text-anchor="end">{tick:g}</text>')
    parts += [f'<text x="{x.pixel(tick)}" y="278" text-anchor="middle">{tick:g}</text>' for tick in x.ticks]
    parts.append('<text x="330" y="298" text-anchor="middle">Lines translated, each corrected afterwards</text>')
    for (name, curve), colour, left in zip(curves.items(), ("#5a6475", "#2f5fd0"), (400, 500), strict=True):
        points = " ".join(f"{x.pixel(STREAM_WINDOW * at)},{y.pixel(score)}" for at, score in enumerate(curve, 1))
        parts.append(f'<polyline points="{points}" fill="none" stroke="{colour}" stroke-width="2"/>')
        parts.append(f'<text x="{left}" y="20" fill="{colour}">{name}</text>')
    start = '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 640 305" font-family="sans-serif" font-size="12">'
    return "\n".join([start, *parts, "</svg>\n"])


def main() -> None:
    arguments = parse_arguments(__doc__, Path("build/memory"))
    benchmark, results = Benchmark(arguments.data, arguments.out), Results(arguments)
    chat = partial(benchmark.gain, "chat/corrections.jsonl")
    support = partial(benchmark.gain, "streams/support-de/learn.jsonl")
    medical = partial(benchmark.gain, "streams/medical-fr/learn.jsonl", target="fr")
    rows = {
        "chat-tune": partial(chat, "chat/dev.tsv"),
        "support-tune": partial(support, "streams/support-de/tune.jsonl", slice(600)),
        "medical-tune": partial(medical, "streams/medical-fr/tune.jsonl", slice(200)),
        "other-domain-tune": partial(support, "mlqe-pe/train.pe", slice(300)),
        "chat": partial(chat, "chat/test.tsv"),
        "support": partial(support, "streams/support-de/test.jsonl"),
        "medical": partial(medical, "streams/medical-fr/test.jsonl"),
        "news": partial(support, "news"),
        "trained": benchmark.trained,
        "terms": benchmark.terms,
        "stream": benchmark.stream,
        "scale": benchmark.scale,
    }
    for name in results.wanted(rows):
        print(name, json.dumps(results.get(name, rows[name])), flush=True)


if __name__ == "__main__":
    main()
