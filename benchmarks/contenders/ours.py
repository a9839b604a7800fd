"""Backtalk's side of the speed benchmark."""

import torch
from work import CHAT, RL_LINES, RL_STEPS, RL_TOKENS, SAMPLED_LINES, SAMPLES, T5, TRAINED_LINES, clock, run

from backtalk import Record
from backtalk.learning.methods import METHODS
from backtalk.learning.training.preparation import PreparedData
from backtalk.learning.training.schedule import Batch
from backtalk.learning.training.trainer import Trainer, train_plainly
from backtalk.models.loading import load_policy
from backtalk.models.policy import LoadOptions
from backtalk.settings import LearnSettings


def load(model, precision):
    return load_policy(model, LoadOptions("en", "de", precision="auto" if precision == "default" else precision))


def lesson_of(method, pairs, **settings):
    feedback = dict(enumerate(Record(source=source, correction=text) for source, text in pairs))
    return METHODS[method](LearnSettings(**settings), "de").select("correction", feedback), feedback


def sampling(pairs, precision):
    policy, generator = load(T5, precision), torch.Generator().manual_seed(0)
    policy.sample([policy.prompt("Hello.")], generator)
    started = clock()
    outputs = policy.sample([policy.prompt(source) for source, _ in pairs[:SAMPLED_LINES]], generator, copies=SAMPLES)
    return {"seconds": clock() - started, "amount": sum(len(output.ids) for output in outputs)}


def training(pairs, precision):
    policy, (lesson, feedback) = load(T5, precision), lesson_of("mle", pairs[:TRAINED_LINES], epochs=1)
    # The first check of a text's language loads a model, which a run does once.
    PreparedData(policy, [lesson_of("mle", pairs[-8:])[0]], feedback, 0).prepare(lambda share: None)
    started = clock()
    train_plainly(policy, lesson, feedback, 0, lambda share: None)
    seconds = clock() - started
    return {
        "seconds": seconds,
        "amount": TRAINED_LINES,
        "peak": operations(policy, lesson.items) / seconds / peak(policy),
    }


def operations(policy, examples):
    """Six for each weight and token: forward, and back to the input and to the weight. The output layer is frozen."""
    sources, targets = (sum(len(getattr(each, side)) for each in examples) for side in ("prompt", "output"))
    total = 4 * policy.model.lm_head.weight.numel() * targets
    for name, layer in policy.model.named_modules():
        if isinstance(layer, torch.nn.Linear) and name != "lm_head":
            on_source = name.startswith("encoder") or name.endswith(("EncDecAttention.k", "EncDecAttention.v"))
            total += 6 * layer.weight.numel() * (sources if on_source else targets)
    return total


def peak(policy):
    """The operations a second of the fastest of some large products, in the type that the policy multiplies in."""
    size, best = 2048, float("inf")
    matrix = torch.randn(size, size).to(policy.device, policy.dtype)
    for _ in range(5):
        started = clock()
        (matrix @ matrix)[0, 0].item()
        best = min(best, clock() - started)
    return 2 * size**3 / best


def rl(pairs, precision):
    policy = load(CHAT, precision)
    policy.usual_limits = lambda prompts: [RL_TOKENS] * len(prompts)
    lesson, feedback = lesson_of("rl", pairs[: RL_LINES * (RL_STEPS + 1)], samples=SAMPLES, temperature=1.0)
    builder = PreparedData(policy, [lesson], feedback, 0).builder
    lines = [line for target in lesson.targets for line in lesson.method.prepare(builder, target)]
    batches = [Batch(lesson.method, lines[at : at + RL_LINES], 0.02) for at in range(0, len(lines), RL_LINES)]
    times = []
    Trainer(policy, [lambda: [batches]], lesson.method.settings, 0).run(None, lambda share: times.append(clock()))
    return {"seconds": times[-1] - times[0], "amount": len(times) - 1}


run({"sampling": sampling, "training": training, "rl": rl})
