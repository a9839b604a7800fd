"""Score the marker and the corrector on MLQE-PE, and print those figures of docs/benchmarks.md.

    python benchmarks/editing.py --data DIR [marker] [corrector]

Both models are trained on the 7,000 training post-edits, and tested on the 1,000 post-edits of the dev set.
"""

import argparse
import os
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from corpora import Corpora, new_project

from backtalk import Project, Record
from backtalk.evidence.metrics import approximate_randomisation, get_metric
from backtalk.evidence.metrics.tagging import measure_tags
from backtalk.text.words import mark_words


def marker(project: Project, dev: list[Record]) -> str:
    project.marker.train()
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


def corrector(project: Project, dev: list[Record]) -> str:
    project.corrector.train(minutes=6)
    before = [record.translation for record in dev]
    after, ter = (
        project.corrector.correct([(record.source, record.translation) for record in dev]),
        get_metric("TER", "de"),
    )
    old, new = (ter.statistics(texts, [[record.correction] for record in dev]) for texts in (before, after))
    changed = sum(first != second for first, second in zip(before, after, strict=True))
    return (
        f"TER {ter.score(new.sum(axis=0)):.2f}, against {ter.score(old.sum(axis=0)):.2f} without the corrector "
        f"(p = {approximate_randomisation(ter, new, old):.2g}); it changed {changed} lines"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("models", nargs="*", metavar="MODEL", default=["marker", "corrector"])
    parser.add_argument("--data", type=Path, default=os.environ.get("BACKTALK_DATA"), help="the public data")
    arguments = parser.parse_args()
    if arguments.data is None:
        parser.error("give --data, or set BACKTALK_DATA")
    with TemporaryDirectory() as folder:
        project, dev = new_project(Path(folder)), Corpora(arguments.data, Path(folder)).post_edits("dev")
        project.import_files(arguments.data / "mlqe-pe" / "train.pe")
        for name in arguments.models:
            started, figures = time.process_time(), {"marker": marker, "corrector": corrector}[name](project, dev)
            print(
                f"{name}: {figures}; {(time.process_time() - started) / 60:.1f} minutes of processor time", flush=True
            )


if __name__ == "__main__":
    main()
