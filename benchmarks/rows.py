"""The runs of the quality benchmark, by name."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from corpora import Corpora

LOGS = ("corrections", "ratings", "markings", "preferences", "queries")
SEEDS = (0, 1, 2)
METHODS = {
    "corrections": ["dpo", "cpo", "mrt", "mix", "rl", "markings marks=sentence"],
    "ratings": ["filtered", "self", "dpm", "dc", "mrt", "mix", "rl"],
    "markings": ["markings", "markings marks=sentence", "markings marks=random", "unlikelihood"],
    "preferences": ["filtered", "dpo", "cpo", "rl"],
    "queries": ["filtered", "mrt", "mix", "token-mrt", "token-mix", "rl"],
    "sampled-ratings": ["ips"],
}


@dataclass(frozen=True)
class Row:
    """One run of `learn`.

    `feedback` creates the log and returns its path. If `control` names a control, that control is trained instead of
    the candidate.
    """

    table: str
    label: str
    feedback: Callable[[], Path]
    test: str
    options: tuple[str | Path, ...] = ()
    control: str | None = None


def list_rows(corpora: Corpora) -> dict[str, Row]:
    dev, timed = ("--dev", corpora.folder / "chat" / "dev.tsv"), ("--minutes", "7")

    def chat(log: str, label: str = "") -> Row:
        return Row("Defaults", label or f"1,024 {log}", lambda: corpora.chat_log(log), "chat", dev)

    rows = {log: chat(log) for log in LOGS}
    rows["corrections"] = replace(rows["corrections"], options=(*dev, "--keep", corpora.news()))
    rows |= {
        "mixed": chat("mixed", "The mixed log"),
        "mixed-corrections": chat("mixed-corrections", "Only the mixed log's corrections"),
        "mixed-weak": chat("mixed-weak", "The mixed log without its corrections"),
        "adapters": replace(
            chat("corrections", "1,024 corrections, `lora_rank=16`"), options=(*dev, "--set=lora_rank=16")
        ),
        "style": Row("Defaults", "400 corrections that say “du”, no `--dev`", corpora.informal, "chat"),
        "wiki-stars": Row("Defaults", "1,024 ratings on Wikipedia, no `--dev`", corpora.wiki_stars, "mlqe-pe"),
        "ted": Row("People", "MQM TED markings", corpora.ted_markings, "ted", ("--dev", corpora.ted_dev(), *timed)),
        "mlqe-pe": Row(
            "People", "MLQE-PE post-edits", lambda: corpora.folder / "mlqe-pe" / "train.pe", "mlqe-pe", timed
        ),
        "mlqe-scores": Row("People", "MLQE-PE scores", lambda: corpora.scores("train"), "mlqe-pe", timed),
    }
    rows["crowd"] = Row("Filtering", "All 2,048 ratings", corpora.crowd_stars, "chat", dev)
    rows["crowd-filtered"] = replace(rows["crowd"], label="`drop_flagged`", options=(*dev, "--set=drop_flagged=true"))
    for log in (*LOGS, "mixed"):
        row = rows[log]
        for seed in SEEDS[1:]:
            label = f"{row.label}, seed {seed}"
            rows[f"{log}-seed-{seed}"] = replace(row, table="Seeds", label=label, options=(*dev, "--seed", str(seed)))
        if log != "corrections":
            rows[f"{log}-shuffled"] = replace(row, table="Controls", label=f"{row.label}, shuffled", control="shuffled")
    rows["none"] = replace(rows["ratings"], table="Controls", label="No feedback", control="none")
    rows["random-stars"] = Row("Controls", "1,024 random ratings", corpora.random_stars, "chat", (*dev, "--controls"))
    for log, methods in METHODS.items():
        for method in methods:
            name, *changes = method.split()
            options = (*dev, "--method", name, *(f"--set={change}" for change in changes))
            key = "-".join([log, name, *(change.partition("=")[2] for change in changes)])
            rows[key] = replace(chat(log, f"`{method}` on {log}"), table="Methods", options=options)
    return rows
