"""The runs of the quality benchmark, by name."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from corpora import Corpora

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
    """One run of `learn`. `feedback` creates the log and returns its path."""

    table: str
    label: str
    feedback: Callable[[], Path]
    options: tuple[str | Path, ...] = ()


def list_rows(corpora: Corpora) -> dict[str, Row]:
    dev = "--dev", corpora.chat_dev()

    def chat(log: str, label: str = "") -> Row:
        return Row("Settings", label or f"1,024 {log}", lambda: corpora.chat_log(log), dev)

    rows = {
        "corrections": replace(chat("corrections"), options=(*dev, "--keep", corpora.news())),
        "adapters": replace(chat("corrections", "The same, `lora_rank=16`"), options=(*dev, "--set=lora_rank=16")),
        "mixed": chat("mixed", "The mixed log"),
        "mixed-corrections": chat("mixed-corrections", "Only the mixed log's corrections"),
        "style": Row("Settings", "400 corrections that say “du”, no `--dev`", corpora.informal),
        "crowd": Row("Filtering", "All 2,048 ratings", corpora.crowd_stars, dev),
        "crowd-filtered": Row("Filtering", "`drop_flagged`", corpora.crowd_stars, (*dev, "--set=drop_flagged=true")),
    }
    for log, methods in METHODS.items():
        for method in methods:
            name, *changes = method.split()
            options = (*dev, "--method", name, *(f"--set={change}" for change in changes))
            key = "-".join([log, name, *(change.partition("=")[2] for change in changes)])
            rows[key] = replace(chat(log, f"`{method}` on {log}"), table="Methods", options=options)
    return rows
