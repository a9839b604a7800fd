"""Measure what t5-small gains from online learning, and at what cost. Print those tables of docs/benchmarks.md.

    python benchmarks/online.py --data DIR [--results FILE] [ROW ...]

A row is a name and a seed, as in `pr-0`. Rows that the --results file already has are not run again.
"""

import json
import shutil
import time
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean, stdev

from corpora import OPTIONS, Corpora, Pairs, new_project
from harness import Results, parse_arguments

from backtalk import formats
from backtalk.evidence.metrics import approximate_randomisation, get_metric
from backtalk.storage.memory_index import FILE_NAME as MEMORY_INDEX

SEEDS = (0, 1, 2)
SHORT_STREAM = 512
SUPPORT = "budget=3000,batch_lines=32"
AS_PRINTED = "fixed_targets=true,rehearsal=0,batch_lines=32,marking_method=markings,end_weight=1,sign_weight=1"
# For each table and row: the row's label, and its method.
TABLES = {
    "pairs": {"pr": ("`pr`", "pr"), "short-er": ("`er`", "er")},
    "support": {
        "thrifty": ("The default regulator", f"regulated:{SUPPORT}"),
        "random": ("Random lines", f"regulated:regulator=random,{SUPPORT}"),
    },
    "bandits": {
        "er": ("`er`, average reward", "er"),
        "er-sf": ("`er`, score function", "er:control_variate=score-function"),
        "er-none": ("`er`, no control variate", "er:control_variate=none"),
        "perturbed": ("`pr`, perturbed pairs, binary", "pr:pairs=perturbed"),
        "perturbed-continuous": ("`pr`, perturbed pairs, continuous", "pr:pairs=perturbed,preference=continuous"),
        "ce": ("`ce`", "ce"),
        "rl": ("`rl`, four samples", "rl"),
    },
    "regulators": {
        "full": ("Corrections only", "regulated:regulator=correction"),
        "weak": ("Markings only", "regulated:regulator=marking"),
        "self": ("Self-training only", "regulated:regulator=self,fixed_targets=true"),
        "uncertainty": ("Uncertainty sampling", "regulated:regulator=uncertainty"),
        "greedy": ("ε-greedy", f"regulated:regulator=epsilon-greedy,actions=reg3,{AS_PRINTED}"),
        **{
            name: (name.title(), f"regulated:regulator=lstm,actions={name},{AS_PRINTED}")
            for name in ("reg2", "reg3", "reg4")
        },
    },
}
COLUMNS = {"served": "BLEU as served", "BLEU": "BLEU", "TER": "TER", "keep": "News BLEU"}


@dataclass(frozen=True)
class Row:
    table: str
    label: str
    method: str
    seed: int


ROWS = {
    f"{name}-{seed}": Row(table, label, method, seed)
    for table, rows in TABLES.items()
    for name, (label, method) in rows.items()
    for seed in SEEDS
}


def write_references(path: Path, pairs: Pairs) -> Path:
    path.write_text("".join(json.dumps({"source": source, "correction": text}) + "\n" for source, text in pairs))
    return path


def data_of(table: str, corpora: Corpora) -> tuple[Pairs, Pairs]:
    """Return the stream and the test set."""
    if table == "support":
        folder = corpora.folder / "streams" / "support-de"
        return tuple(formats.read_references(folder / f"{part}.jsonl", OPTIONS) for part in ("learn", "test"))
    stream = formats.read_references(corpora.chat_stream(), OPTIONS)
    return stream[:SHORT_STREAM] if table == "pairs" else stream, corpora.test_set("chat")


def simulation_options(table: str, corpora: Corpora, out: Path) -> dict:
    if table in ("bandits", "regulators"):
        keep = corpora.news() if table == "bandits" else None
        return {"dev": corpora.chat_dev(), "keep": keep, "settings": {"oracle": "reference"}}
    # A dev set this small chooses no checkpoint. It only stops the simulation from holding out lines of the stream.
    dev = write_references(out / "dev.jsonl", formats.read_references(corpora.news(), OPTIONS)[:4])
    return {"dev": dev, "settings": {"oracle": "reference", "evaluations": 1}}


def measure(name: str, row: Row, corpora: Corpora, out: Path) -> dict:
    """Return the row's results. A score is a pair: that of the static model, and that of the run."""
    started, (stream, test) = time.process_time(), data_of(row.table, corpora)
    shutil.rmtree(out / name, ignore_errors=True)
    project, sources = new_project(out / name), [source for source, _ in test]
    # The static model's translations are the same for all rows, so only the first row computes them.
    (cache := out / "cache").mkdir(exist_ok=True)
    (cache / MEMORY_INDEX).unlink(missing_ok=True)
    (project.path / "cache").symlink_to(cache.resolve())
    options = simulation_options(row.table, corpora, out)
    path = write_references(out / "stream.jsonl", stream)
    simulation = project.simulate(path, method=row.method, seed=row.seed, **options)
    [run] = simulation.runs
    if not (static := out / f"{row.table}.static.json").exists():
        static.write_text(json.dumps(project.translate(sources, version=0)))
    texts, references = (json.loads(static.read_text()), project.translate(sources, version=1)), [[t] for _, t in test]
    bleu, ter = get_metric("BLEU", "de"), get_metric("TER", "de")
    result = {
        "BLEU": [bleu.overall(each, references) for each in texts],
        "TER": [ter.overall(each, references) for each in texts],
        "p": approximate_randomisation(bleu, *(bleu.statistics(each, references) for each in texts)),
        "keep": [simulation.static.keep, run.keep],
        "cost": run.cost,
        "actions": run.actions,
    }
    if row.table == "support":
        # A simulation stores no feedback, so the corrections that it paid for are imported now.
        first_references = dict(reversed(stream))
        corrections = [(source, first_references[source]) for source in run.corrected]
        project.import_files(write_references(out / "corrections.jsonl", corrections))
        if not simulation.promoted:
            project.promote(1)
        served = project.translate_lines(sources)
        result["served"] = [result["BLEU"][0], bleu.overall([each.translation for each in served], references)]
        result["exact"] = sum(each.match is not None and each.match.kind == "exact" for each in served)
    shutil.rmtree(project.path)
    return result | {"minutes": (time.process_time() - started) / 60}


def print_results(results: dict[str, dict]) -> None:
    groups: dict[str, dict[str, list[dict]]] = {}
    for name, row in ROWS.items():
        if name in results:
            groups.setdefault(row.table, {}).setdefault(row.label, []).append(results[name])
    for table, labels in groups.items():
        first = next(iter(labels.values()))[0]
        keys = [key for key in COLUMNS if first.get(key, [None])[0] is not None]
        print(f"\n{table}\n\n| Method | Seeds | {' | '.join(map(COLUMNS.get, keys))} | Cost |")
        print("|---" * (len(keys) + 3) + "|")
        print(f"| The static model | | {' | '.join(f'{first[key][0]:.1f}' for key in keys)} | 0 |")
        for label, runs in labels.items():
            cells = [mean_and_deviation([run[key][1] for run in runs]) for key in keys]
            print(f"| {label} | {len(runs)} | {' | '.join(cells)} | {fmean(run['cost'] for run in runs):,.0f} |")


def mean_and_deviation(values: list[float]) -> str:
    return f"{fmean(values):.1f}" + (f" ± {stdev(values):.1f}" if len(values) > 1 else "")


def main() -> None:
    arguments = parse_arguments(__doc__, Path("build/online"))
    corpora, results = Corpora(arguments.data, arguments.out), Results(arguments)
    for name in results.wanted(ROWS):
        results.get(name, lambda name=name: measure(name, ROWS[name], corpora, arguments.out))
    print_results(results.all())


if __name__ == "__main__":
    main()
