"""Measure what each kind of feedback adds over training with no feedback, in three domains and on people's feedback.

    python benchmarks/feedback.py --data DIR [--results FILE] [ROW ...]

A row trains as `learn` does by default, but on all of its lines, and scores the last checkpoint without the memory.
Rows that the --results file already has are not run again. `feedback_tables.py` prints the tables.
"""

import json
import random
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from corpora import MODEL, Corpora, Pairs
from domains import DOMAINS, LINES, NOISE, simulate
from harness import Results, parse_arguments
from sacrebleu import corpus_bleu, corpus_chrf

from backtalk import Progress, Project, Record
from backtalk.feedback.shuffling import shuffle_feedback
from backtalk.learning.auto import MethodPlan
from backtalk.learning.simulation.raters import ShownTranslation
from backtalk.learning.training.preparation import PreparedData
from backtalk.learning.training.schedule import choose_frozen_layers, choose_schedule, order_batches
from backtalk.learning.training.trainer import Trainer
from backtalk.models.policy import Policy
from backtalk.settings import RaterSettings
from backtalk.workflows.online.simulated_feedback import sample_all
from backtalk.workflows.versions.pipelines import translate_version, translate_with
from backtalk.workflows.versions.weights import load_version
from backtalk.workflows.workspace import Workspace

LARGER_MODEL = "google-t5/t5-base"
PEOPLE_RECORDS = 512


@dataclass(frozen=True)
class Row:
    """`training` is `auto`, the name of a control (`none` or `shuffled`), or `static` for no training."""

    training: str
    feedback: Callable[[Workspace], list[Record]]
    test: Callable[[], Pairs]
    model: str = MODEL
    language: str = "de"
    seed: int = 0


def simulated_log(data: Path, domain: str, kind: str, seed: int, workspace: Workspace) -> list[Record]:
    """Return feedback on version 0's translations. A choice is between such a translation and a sample."""
    pairs = DOMAINS[domain].pairs(data, "learn")[:LINES]
    sources = [source for source, _ in pairs]
    best, others = translate_version(workspace, 0, sources), [None] * len(pairs)
    if kind == "preference":
        if not (path := workspace.cache_folder / f"samples-{domain}.json").exists():
            samples = sample_all(workspace, load_version(workspace, 0), sources, 1, RaterSettings().temperature, 0)
            path.write_text(json.dumps([each.text for (each,) in samples]))
        others = json.loads(path.read_text())
    shown = [ShownTranslation(s, best[s].text, r, other) for (s, r), other in zip(pairs, others, strict=True)]
    return simulate(kind, shown, DOMAINS[domain].language, seed)


def list_rows(corpora: Corpora) -> dict[str, Row]:
    rows, data = {}, corpora.folder
    setups = [("chat", "chat", MODEL, 0), ("chat-seed-1", "chat", MODEL, 1), ("support", "support", MODEL, 0)]
    setups += [("medical", "medical", MODEL, 0), ("t5-base", "support", LARGER_MODEL, 0)]
    for setup, domain, model, seed in setups:
        test, language = partial(DOMAINS[domain].pairs, data, "test"), DOMAINS[domain].language
        for name in ("static", "none", *(NOISE if model == MODEL else ("correction", "marking"))):
            kind, training = (name, "auto") if name in NOISE else ("correction", name)
            log = partial(simulated_log, data, domain, kind, seed)
            rows[f"{setup}/{name}"] = Row(training, log, test, model, language, seed)
    for log in ("ratings", "preferences", "queries"):
        rows[f"chat-without-noise/{log}"] = Row(
            "auto", lambda _, log=log: corpora.read(corpora.chat_log(log)), partial(corpora.test_set, "chat")
        )
    for setup, (read, test) in corpora.people().items():

        def sample(_: Workspace, read: Callable[[], list[Record]] = read) -> list[Record]:
            return random.Random(0).sample(read(), PEOPLE_RECORDS)

        trainings = ("static", "none", "auto") + ("shuffled",) * (setup != "wikipedia-post-edits")
        rows |= {f"{setup}/{training}": Row(training, sample, test) for training in trainings}
    return rows


def train(workspace: Workspace, row: Row) -> Policy:
    policy, settings = load_version(workspace, 0), workspace.settings.learn
    records, plan = row.feedback(workspace), MethodPlan("auto", settings, row.language)
    feedback = shuffle_feedback(records, row.seed) if row.training == "shuffled" else dict(enumerate(records))
    data = plan.without_feedback(feedback) if row.training == "none" else plan.select_data(feedback)
    PreparedData(policy, data, feedback, row.seed).prepare(lambda share: None)
    rounds = order_batches(settings, data, choose_schedule(settings, data, policy.learning_rate), row.seed)
    frozen = choose_frozen_layers(settings, data, len(policy.freezable_layers()))
    settings = settings.model_copy(update={"frozen_layers": frozen})
    needs_start = any(each.method.needs_start for each in data)
    Trainer(policy, [lambda: rounds], settings, row.seed, needs_start=needs_start).run(None, lambda share: None)
    return policy


def measure(row: Row, out: Path, after_training: Callable[[Policy], None] = lambda policy: None) -> dict:
    folder = out / f"{Path(row.model).name}-{row.language}"
    if not folder.exists():
        Project.init(folder, model=row.model, source_language="en", target_language=row.language)
    workspace, (sources, references) = Workspace(folder, Progress()), zip(*row.test(), strict=True)
    started = time.process_time()
    if row.training == "static":
        translations, minutes = translate_version(workspace, 0, sources), 0.0
    else:
        policy = train(workspace, row)
        minutes = (time.process_time() - started) / 60
        translations = translate_with(workspace, policy, list(dict.fromkeys(sources)))
        after_training(policy)
    outputs = [translations[source].text for source in sources]
    bleu, chrf = corpus_bleu(outputs, [references]), corpus_chrf(outputs, [references])
    scores = {"BLEU": bleu.score, "chrF": chrf.score, "length": bleu.sys_len / bleu.ref_len, "minutes": minutes}
    return {name: round(value, 2) for name, value in scores.items()}


def main() -> None:
    arguments = parse_arguments(__doc__, Path("build/feedback"))
    rows, results = list_rows(Corpora(arguments.data, arguments.out)), Results(arguments)
    for name in results.wanted(rows):
        print(name, results.get(name, partial(measure, rows[name], arguments.out)), flush=True)


if __name__ == "__main__":
    main()
