"""`pretrain`: training a recurrent model on parallel text, which a project can then use as its version 0."""

import random
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from backtalk import formats
from backtalk.errors import InputError
from backtalk.evidence.metrics import get_metric
from backtalk.evidence.verdict.held_out import References
from backtalk.feedback.record import Record
from backtalk.learning.methods.supervised import MaximumLikelihood
from backtalk.learning.training.checkpoint import RunState, chrf_on
from backtalk.learning.training.preparation import PreparedData
from backtalk.learning.training.schedule import choose_schedule, order_batches
from backtalk.learning.training.trainer import Trainer
from backtalk.models.families.recurrent import RecurrentPolicy
from backtalk.models.policy import LoadOptions
from backtalk.models.recurrent.building import new_translator
from backtalk.progress import Progress
from backtalk.reports.models import AttentionPlot, write_pretraining_report
from backtalk.results.standalone import Pretrained
from backtalk.settings import LearnSettings, RecurrentSettings
from backtalk.storage.atomic import new_folder
from backtalk.storage.model_directory import REPORT
from backtalk.text.source_keys import source_key
from backtalk.workflows.learn.run_plan import LearnOptions
from backtalk.workflows.learn.saving import curve_of
from backtalk.workflows.workspace import check_languages

_MIN_PAIRS, _MAX_PAIRS = 20, 2_000_000
_HELD_OUT_SHARE, _MAX_HELD_OUT = 0.05, 500
_MAX_PLOTS, _MAX_PLOT_TOKENS = 4, 30

Pairs = list[tuple[str, str]]


def pretrain(
    paths: Sequence[Path],
    out: Path,
    options: formats.ReadOptions,
    dev: Path | None,
    learn_options: LearnOptions,
    progress: Progress,
) -> Pretrained:
    settings = RecurrentSettings.parse(learn_options.overrides, "--set")
    check_languages(options.source_language, options.target_language)
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise InputError(f"{out} exists already. Choose a new folder for the model.")
    pairs, held_out = _read_and_split(paths, dev, options, learn_options.seed)
    # Create the folder first, so that an unwritable path fails before the training and not after it.
    with new_folder(out.resolve()) as folder:
        load_options = LoadOptions(options.source_language, options.target_language)
        policy = new_translator(pairs, settings, load_options, learn_options.seed)
        state, prepared = _train(policy, pairs, held_out, settings, learn_options, progress)
        texts, learned = [each.text for each in policy.translate(list(held_out))], prepared.records()
        metrics = [get_metric(name, options.target_language) for name in ("BLEU", "chrF")]
        result = Pretrained(
            path=out.resolve(),
            weights=sum(weight.numel() for weight in policy.model.parameters()),
            vocabulary=policy.model.config.vocab_size,
            learned=len(learned),
            set_aside=dict(Counter(prepared.reasons(learned).values())),
            steps=state.step,
            held_out=len(held_out),
            scores={metric.name: metric.overall(texts, list(held_out.values())) for metric in metrics},
            report=out.resolve() / REPORT,
        )
        policy.save(folder)
        write_pretraining_report(result, settings, curve_of(state), _attention_plots(policy, held_out), folder / REPORT)
    return result


def _read_and_split(
    paths: Sequence[Path], dev: Path | None, options: formats.ReadOptions, seed: int
) -> tuple[Pairs, References]:
    # Naming one file of a line-aligned pair reads both files, so naming both must not count the text twice.
    pairs = list(dict.fromkeys(pair for path in paths for pair in formats.read_references(path, options)))
    random.Random(seed).shuffle(pairs)
    count = min(_MAX_HELD_OUT, max(1, round(_HELD_OUT_SHARE * len(pairs))))
    held_out: References = {}
    for source, reference in formats.read_references(dev, options) if dev else pairs[:count]:
        held_out.setdefault(source, []).append(reference)
    keys = set(map(source_key, held_out))
    pairs = [pair for pair in pairs if source_key(pair[0]) not in keys]
    if not _MIN_PAIRS <= len(pairs) <= _MAX_PAIRS:
        raise InputError(
            f"There are {len(pairs):,} pairs to train on, beside those held out. It takes from {_MIN_PAIRS} to "
            f"{_MAX_PAIRS:,}, and thousands for a useful model."
        )
    return pairs, held_out


def _train(
    policy: RecurrentPolicy,
    pairs: Pairs,
    held_out: Mapping[str, Sequence[str]],
    recurrent: RecurrentSettings,
    learn_options: LearnOptions,
    progress: Progress,
) -> tuple[RunState, PreparedData]:
    fields = recurrent.model_dump(include={"learning_rate", "batch_tokens"})
    epochs = recurrent.epochs or max(3, min(40, round(1000 / len(pairs) ** 0.5)))
    settings = LearnSettings(**fields, epochs=epochs, train_embeddings=True, lora_rank=0)
    feedback = {at: Record(source=source, correction=text) for at, (source, text) in enumerate(pairs)}
    data = MaximumLikelihood(settings, policy.target_language).select("correction", feedback)
    prepared = PreparedData(policy, [data], feedback, learn_options.seed)
    with progress.task(f"Preparing {len(pairs):,} pairs") as advance:
        prepared.prepare(advance)
    if not data.items:
        reason = Counter(data.set_aside.values()).most_common(1)[0][0]
        raise InputError(f"None of the translations can be learned from: mostly it {reason}. Check --from and --to.")
    schedule = choose_schedule(settings, [data], recurrent.learning_rate)
    rounds = order_batches(settings, [data], schedule, learn_options.seed)

    def evaluate() -> float:
        with _dropout(policy, False):
            return chrf_on(policy, held_out)

    trainer = Trainer(policy, [lambda: rounds], settings, learn_options.seed, evaluate=evaluate)
    with progress.task(f"Training for {epochs} passes") as advance, _dropout(policy, True):
        return trainer.run(learn_options.minutes and 60 * learn_options.minutes, advance), prepared


@contextmanager
def _dropout(policy: RecurrentPolicy, on: bool) -> Iterator[None]:
    policy.model.train(on)
    try:
        yield
    finally:
        policy.model.train(not on)


def _attention_plots(policy: RecurrentPolicy, held_out: References) -> list[AttentionPlot]:
    prompts = (policy.prompt(sentence) for line in held_out for sentence in policy.split(line).sentences)
    short = [prompt for prompt in prompts if len(prompt) <= _MAX_PLOT_TOKENS][:_MAX_PLOTS]
    tokens = policy.vocabulary.tokenizer.convert_ids_to_tokens
    return [
        AttentionPlot(tokens(prompt), tokens(output.ids), policy.attention(prompt, output.ids).tolist())
        for prompt, output in zip(short, policy.best(short), strict=True)
    ]
