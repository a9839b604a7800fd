"""Measure how well each reward estimator predicts people's scores, and print that table of docs/benchmarks.md.

    python benchmarks/estimators.py --data DIR [NETWORK ...]

Each estimator is fitted to MLQE-PE's training scores. Its estimates are correlated with the dev set's mean z-scores.
"""

import argparse
import os
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from corpora import Corpora, new_project

from backtalk.evidence.metrics.correlation import pearson, spearman

NETWORKS = ("encoder", "cnn", "bilstm-cnn")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("networks", nargs="*", metavar="NETWORK", default=NETWORKS)
    parser.add_argument("--data", type=Path, default=os.environ.get("BACKTALK_DATA"), help="the public data")
    arguments = parser.parse_args()
    if arguments.data is None:
        parser.error("give --data, or set BACKTALK_DATA")
    with TemporaryDirectory() as folder:
        corpora, project = Corpora(arguments.data, Path(folder)), new_project(Path(folder) / "project")
        project.import_files(corpora.scores("train"))
        path, lines = corpora.scored_dev()
        people, confidence = ([float(line.extra[name]) for line in lines] for name in ("z_mean", "model_scores"))

        def row(name: str, estimates: list[float], *cells: str) -> None:
            correlations = (f"{measure(estimates, people):.3f}" for measure in (pearson, spearman))
            print(f"| {' | '.join([name, *correlations, *cells])} |", flush=True)

        print("| Estimator | Pearson | Spearman | Probes failed | Minutes |\n|---|---|---|---|---|")
        row("The translating system's confidence", confidence, "not run", "not trained")
        for network in arguments.networks:
            started = time.monotonic()
            result = project.train_reward(settings={"network": network})
            minutes = f"{(time.monotonic() - started) / 60:.1f}"
            failed = ", ".join(probe.name for probe in result.probes if not probe.passed)
            row(f"`{network}`", project.score_rewards(path), failed or "none", minutes)


if __name__ == "__main__":
    main()
