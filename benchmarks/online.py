"""Measure what t5-small gains from online learning, and at what cost. Print those tables of docs/benchmarks.md.

    python benchmarks/online.py --data DIR [--results FILE] [ROW ...]

A row is a name and a seed, as in `er-0`. Rows that the --results file already has are not run again.
"""

import json
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import fmean, stdev

from corpora import Corpora, new_project
from harness import THREADS, Results, backtalk, parse_arguments, translate

from backtalk.evidence.metrics import get_metric

SEEDS = (0, 1, 2)
DISSERTATION_SETTINGS = (
    "fixed_targets=true,rehearsal=0,batch_lines=32,marking_method=markings,end_weight=1,sign_weight=1"
)
BANDITS = {
    "er": ("`er`, average reward", "er"),
    "er-sf": ("`er`, score function", "er:control_variate=score-function"),
    "er-none": ("`er`, no control variate", "er:control_variate=none"),
    "pr-binary": ("`pr`, binary", "pr"),
    "pr-continuous": ("`pr`, continuous", "pr:preference=continuous"),
    "ce": ("`ce`", "ce"),
    "rl": ("`rl`, four samples", "rl"),
}
REGULATORS = {
    "full": ("Corrections only", "regulator=correction"),
    "weak": ("Markings only", "regulator=marking"),
    "self": ("Self-training only", "regulator=self,fixed_targets=true"),
    "thrifty": ("The default regulator", "regulator=thrifty"),
    "random": ("Random lines, at the default's cost", "regulator=random"),
    "uncertainty": ("Uncertainty sampling", "regulator=uncertainty"),
    "greedy": ("ε-greedy, as in the dissertation", f"regulator=epsilon-greedy,actions=reg3,{DISSERTATION_SETTINGS}"),
    **{
        name: (f"{name.title()}, as in the dissertation", f"regulator=lstm,actions={name},{DISSERTATION_SETTINGS}")
        for name in ("reg2", "reg3", "reg4")
    },
}


@dataclass(frozen=True)
class Row:
    """One simulation.

    `needs` names a row that must run first. On chat, that row's cost becomes this row's budget. In another domain,
    this row uses that row's regulator.
    """

    table: str
    label: str
    method: str
    seed: int
    domain: str = "chat"
    needs: str | None = None


def list_rows() -> dict[str, Row]:
    rows = {}
    for seed in SEEDS:
        default = f"thrifty-{seed}"
        for name, (label, method) in BANDITS.items():
            rows[f"{name}-{seed}"] = Row("Bandits", label, method, seed)
        for name, (label, settings) in REGULATORS.items():
            needs = default if name == "random" else None
            rows[f"{name}-{seed}"] = Row("Regulation", label, f"regulated:{settings}", seed, needs=needs)
        other = partial(Row, "Another domain", seed=seed, domain="mlqe-pe")
        rows[f"wiki-full-{seed}"] = other("Corrections only", "regulated:regulator=correction")
        rows[f"wiki-frozen-{seed}"] = other("The default regulator, frozen", "regulated", needs=default)
    return rows


def measure(name: str, row: Row, corpora: Corpora, out: Path, result_of: Callable[[str], dict]) -> dict:
    project, pairs = out / name, corpora.test_set(row.domain)
    shutil.rmtree(project, ignore_errors=True)
    new_project(project)
    # The static model and the oracle are the same for all rows, so only the first row computes their translations.
    fresh = not (cache := out / f"{row.domain}.cache").exists()
    cache.mkdir(exist_ok=True)
    (project / "cache").symlink_to(cache.resolve())
    options = ["--method", row.method, "--seed", str(row.seed), "--dev", corpora.stream_dev(row.domain)]
    options += ["--keep", corpora.news()] if row.table == "Bandits" else []
    options += ["--set=oracle=reference"] if row.domain != "chat" else []
    if row.needs:
        earlier = result_of(row.needs)
        options += (
            [f"--set=budget={earlier['cost']}"]
            if row.domain == "chat"
            else ["--frozen", out / f"{row.needs}.regulator"]
        )
    result, minutes, memory = backtalk("simulate", "-C", project, corpora.stream(row.domain), *options)
    if result["regulator"]:
        shutil.copy(result["regulator"], out / f"{name}.regulator")
    version = ("-m", "backtalk", "translate", "-C", project, "--version")
    if not (static := out / f"{row.domain}.0.json").exists():
        static.write_text(json.dumps(translate(pairs, *version, "0")))
    texts, references = (json.loads(static.read_text()), translate(pairs, *version, "1")), [[text] for _, text in pairs]
    shutil.rmtree(project)
    [run] = result["runs"]
    return {
        **{
            metric.name: [float(metric.score(metric.statistics(each, references).sum(axis=0))) for each in texts]
            for metric in (get_metric("BLEU", "de"), get_metric("TER", "de"))
        },
        **{
            key: [result["static"][key], run[key]]
            for key in ("keep", "cumulative_reward", "early_regret", "late_regret")
        },
        **{key: run[key] for key in ("cost", "actions")},
        "minutes": minutes,
        "with_oracle": fresh,
        "threads": THREADS,
        "memory": memory,
    }


def print_results(rows: dict[str, Row], results: dict[str, dict]) -> None:
    groups: dict[str, dict[str, list[dict]]] = {}
    for name, row in rows.items():
        if name in results:
            groups.setdefault(row.table, {}).setdefault(row.label, []).append(results[name])
    for table, labels in groups.items():
        columns = {"BLEU": "BLEU", "TER": "TER"}
        if table == "Bandits":
            columns |= {"keep": "News BLEU", "cumulative_reward": "Cumulative reward"}
            columns |= {"early_regret": "Regret, first quarter", "late_regret": "Regret, last quarter"}
        print(
            f"\n{table}\n\n| Method | Seeds | {' | '.join(columns.values())} | Cost |\n{'|---' * (len(columns) + 3)}|"
        )
        first = next(iter(labels.values()))[0]
        print(
            f"| The static model | 1 | {' | '.join(mean_and_deviation([first[key][0]], key) for key in columns)} | 0 |"
        )
        for label, runs in labels.items():
            cells = [mean_and_deviation([run[key][1] for run in runs], key) for key in columns]
            print(f"| {label} | {len(runs)} | {' | '.join(cells)} | {fmean(run['cost'] for run in runs):,.0f} |")


def mean_and_deviation(values: list[float], key: str) -> str:
    digits = 3 if "regret" in key else 1
    return f"{fmean(values):.{digits}f}" + (f" ± {stdev(values):.{digits}f}" if len(values) > 1 else "")


def main() -> None:
    arguments = parse_arguments(__doc__, Path("build/online"))
    corpora, rows, results = Corpora(arguments.data, arguments.out), list_rows(), Results(arguments)

    def result_of(name: str) -> dict:
        return results.get(name, lambda: measure(name, rows[name], corpora, arguments.out, result_of))

    for name in results.wanted(rows):
        result_of(name)
    print_results(rows, results.all())


if __name__ == "__main__":
    main()
