"""`pretrain`: from parallel text to a recurrent model, which a project can then take as its version 0."""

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
from backtalk.learning.methods.mle import MaximumLikelihood
from backtalk.learning.training.checkpoint import RunState, chrf_on
from backtalk.learning.training.preparation import PreparedData
from backtalk.learning.training.schedule import choose_schedule, order_batches
from backtalk.learning.training.trainer import Trainer
from backtalk.models.families.recurrent import RecurrentPolicy
from backtalk.models.policy import LoadOptions
from backtalk.models.recurrent.building import new_translator
from backtalk.progress import Progress
from backtalk.reports.pretraining import AttentionPlot, write_pretraining_report
from backtalk.results.standalone import Pretrained
from backtalk.settings import LearnSettings, RecurrentSettings
from backtalk.storage.atomic import new_folder
from backtalk.storage.model_directory import REPORT
from backtalk.text.source_keys import source_key
from backtalk.workflows.learn.run_plan import LearnOptions
from backtalk.workflows.learn.saving import curve_of
from backtalk.workflows.workspace import check_languages

FEWEST_PAIRS, MOST_PAIRS = 20, 2_000_000
_HELD_OUT_SHARE, _MOST_HELD_OUT = 0.05, 500
_DRAWN, _LONGEST_DRAWN = 4, 30

Pairs = list[tuple[str, str]]


def pretrain(
    paths: Sequence[Path],
    out: Path,
    options: formats.ReadOptions,
    dev: Path | None,
    request: LearnOptions,
    progress: Progress,
) -> Pretrained:
    settings = RecurrentSettings.parse(request.overrides, "--set")
    check_languages(options.source_language, options.target_language)
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise InputError(f"{out} exists already. Choose a new folder for the model.")
    pairs, held_out = _split(paths, dev, options, request.seed)
    # The folder is begun first, so that a place that cannot be written is known before the training.
    with new_folder(out.resolve()) as folder:
        policy = new_translator(
            pairs, settings, LoadOptions(options.source_language, options.target_language), request.seed
        )
        state, curriculum = _train(policy, pairs, held_out, settings, request, progress)
        texts, learned = [each.text for each in policy.translate(list(held_out))], curriculum.records()
        metrics = [get_metric(name, options.target_language) for name in ("BLEU", "chrF")]
        result = Pretrained(
            path=out.resolve(),
            weights=sum(weight.numel() for weight in policy.model.parameters()),
            vocabulary=policy.model.config.vocab_size,
            learned=len(learned),
            set_aside=dict(Counter(curriculum.reasons(learned).values())),
            steps=state.step,
            held_out=len(held_out),
            scores={metric.name: metric.overall(texts, list(held_out.values())) for metric in metrics},
            report=out.resolve() / REPORT,
        )
        policy.save(folder)
        write_pretraining_report(result, settings, curve_of(state), _attention(policy, held_out), folder / REPORT)
    return result


def _split(
    paths: Sequence[Path], dev: Path | None, options: formats.ReadOptions, seed: int
) -> tuple[Pairs, References]:
    # Either file of a pair brings the other along, so naming both must not count the text twice.
    pairs = list(dict.fromkeys(pair for path in paths for pair in formats.read_references(path, options)))
    random.Random(seed).shuffle(pairs)
    count = min(_MOST_HELD_OUT, max(1, round(_HELD_OUT_SHARE * len(pairs))))
    held_out: References = {}
    for source, reference in formats.read_references(dev, options) if dev else pairs[:count]:
        held_out.setdefault(source, []).append(reference)
    keys = set(map(source_key, held_out))
    pairs = [pair for pair in pairs if source_key(pair[0]) not in keys]
    if not FEWEST_PAIRS <= len(pairs) <= MOST_PAIRS:
        raise InputError(
            f"There are {len(pairs):,} pairs to train on, beside those held out. It takes from {FEWEST_PAIRS} to "
            f"{MOST_PAIRS:,}, and thousands for a useful model."
        )
    return pairs, held_out


def _train(
    policy: RecurrentPolicy,
    pairs: Pairs,
    held_out: Mapping[str, Sequence[str]],
    own: RecurrentSettings,
    request: LearnOptions,
    progress: Progress,
) -> tuple[RunState, PreparedData]:
    fields = own.model_dump(include={"learning_rate", "batch_tokens"})
    epochs = own.epochs or max(3, min(40, round(1000 / len(pairs) ** 0.5)))
    settings = LearnSettings(**fields, epochs=epochs, train_embeddings=True, lora_rank=0)
    feedback = {at: Record(source=source, correction=text) for at, (source, text) in enumerate(pairs)}
    lesson = MaximumLikelihood(settings, policy.target_language).select("correction", feedback)
    curriculum = PreparedData(policy, [lesson], feedback, request.seed)
    with progress.task(f"Preparing {len(pairs):,} pairs") as advance:
        curriculum.prepare(advance)
    if not lesson.items:
        reason = Counter(lesson.set_aside.values()).most_common(1)[0][0]
        raise InputError(f"None of the translations can be learned from: mostly it {reason}. Check --from and --to.")
    rounds = order_batches(settings, [lesson], choose_schedule(settings, [lesson], own.learning_rate), request.seed)

    def evaluate() -> float:
        with _dropout(policy, False):
            return chrf_on(policy, held_out)

    trainer = Trainer(policy, [lambda: rounds], settings, request.seed, evaluate=evaluate)
    with progress.task(f"Training for {epochs} passes") as advance, _dropout(policy, True):
        return trainer.run(request.minutes and 60 * request.minutes, advance), curriculum


@contextmanager
def _dropout(policy: RecurrentPolicy, on: bool) -> Iterator[None]:
    policy.model.train(on)
    try:
        yield
    finally:
        policy.model.train(not on)


def _attention(policy: RecurrentPolicy, held_out: References) -> list[AttentionPlot]:
    prompts = (policy.prompt(sentence) for line in held_out for sentence in policy.split(line).sentences)
    short = [prompt for prompt in prompts if len(prompt) <= _LONGEST_DRAWN][:_DRAWN]
    tokens = policy.vocabulary.tokenizer.convert_ids_to_tokens
    return [
        AttentionPlot(tokens(prompt), tokens(output.ids), policy.attention(prompt, output.ids).tolist())
        for prompt, output in zip(short, policy.best(short), strict=True)
    ]
