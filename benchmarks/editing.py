"""Score the marker and the corrector, and print those figures of docs/benchmarks.md.

    python benchmarks/editing.py --data DIR [marker] [corrector] [foreign-corrector]

`corrector` edits t5-small's own translations of chat, with the references as post-edits. The other two are trained on
MLQE-PE's 7,000 post-edits of another system, and tested on the 1,000 post-edits of its dev set.
"""

import argparse
import json
import os
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from corpora import Corpora, Pairs, new_project

from backtalk import Project, Record
from backtalk.evidence.metrics import approximate_randomisation, get_metric
from backtalk.evidence.metrics.tagging import measure_tags
from backtalk.text.words import mark_words

CHAT_LINES = 1024


def marker(project: Project, corpora: Corpora) -> str:
    project.import_files(corpora.folder / "mlqe-pe" / "train.pe")
    project.marker.train()
    dev = corpora.post_edits("dev")
    marked = project.marker.mark([(record.source, record.translation) for record in dev])
    truth, predicted = (
        [
            wrong
            for each in records
            for _, wrong in mark_words(each.translation, [(s.start, s.end) for s in each.errors])
        ]
        for records in (dev, marked)
    )
    scores = measure_tags(truth, predicted)
    return (
        f"MCC {scores.mcc:.3f}; F1 of wrong words {scores.f1_error:.3f} (precision {scores.precision:.3f}, "
        f"recall {scores.recall:.3f}); F1 of right words {scores.f1_correct:.3f}; "
        f"{scores.error_share:.1%} of {scores.words:,} are wrong"
    )


def corrector(project: Project, corpora: Corpora) -> str:
    def post_edits(pairs: Pairs) -> list[dict]:
        translations = project.translate([source for source, _ in pairs], version=0)
        return [
            {"source": source, "translation": translation, "correction": reference}
            for (source, reference), translation in zip(pairs, translations, strict=True)
        ]

    log = project.path / "post-edits.jsonl"
    log.write_text("".join(json.dumps(row) + "\n" for row in post_edits(corpora.training()[:CHAT_LINES])))
    project.import_files(log)
    result = project.corrector.train()
    test = [Record(**row) for row in post_edits(corpora.test_set("chat"))]
    return f"{compare(project, test)}; it was trained on {result.fitted} post-edits"


def foreign_corrector(project: Project, corpora: Corpora) -> str:
    project.import_files(corpora.folder / "mlqe-pe" / "train.pe")
    project.corrector.train(minutes=6)
    return compare(project, corpora.post_edits("dev"))


def compare(project: Project, test: list[Record]) -> str:
    before = [record.translation for record in test]
    after = project.corrector.correct([(record.source, record.translation) for record in test])
    figures = []
    for metric in (get_metric("TER", "de"), get_metric("BLEU", "de")):
        old, new = (metric.statistics(texts, [[record.correction] for record in test]) for texts in (before, after))
        figures.append(
            f"{metric.name} {metric.score(new.sum(axis=0)):.2f}, against {metric.score(old.sum(axis=0)):.2f} without "
            f"the corrector (p = {approximate_randomisation(metric, new, old):.2g})"
        )
    changed = sum(first != second for first, second in zip(before, after, strict=True))
    return f"{'; '.join(figures)}; it changed {changed} of {len(test)} lines"


MODELS = {"marker": marker, "corrector": corrector, "foreign-corrector": foreign_corrector}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("models", nargs="*", metavar="MODEL", default=list(MODELS))
    parser.add_argument("--data", type=Path, default=os.environ.get("BACKTALK_DATA"), help="the public data")
    arguments = parser.parse_args()
    if arguments.data is None:
        parser.error("give --data, or set BACKTALK_DATA")
    if unknown := set(arguments.models) - MODELS.keys():
        parser.error(f"there is no model {', '.join(unknown)}")
    for name in arguments.models:
        with TemporaryDirectory() as folder:
            started = time.process_time()
            figures = MODELS[name](new_project(Path(folder)), Corpora(arguments.data, Path(folder)))
        print(f"{name}: {figures}; {(time.process_time() - started) / 60:.1f} minutes of processor time", flush=True)


if __name__ == "__main__":
    main()
