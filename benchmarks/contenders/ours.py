"""The tasks of the speed benchmark, done with Backtalk."""

import torch
from work import CHAT, RL_LINES, RL_STEPS, RL_TOKENS, SAMPLED_LINES, SAMPLES, T5, TRAINED_LINES, clock, run

from backtalk import Record
from backtalk.learning.registry import METHODS
from backtalk.learning.training.preparation import PreparedData
from backtalk.learning.training.schedule import Batch
from backtalk.learning.training.trainer import Trainer, train_on_data
from backtalk.models.loading import load_policy
from backtalk.models.policy import LoadOptions
from backtalk.settings import LearnSettings


def load(model, precision):
    return load_policy(model, LoadOptions("en", "de", precision="auto" if precision == "default" else precision))


def select_data(method, pairs, **settings):
    feedback = dict(enumerate(Record(source=source, correction=text) for source, text in pairs))
    return METHODS[method](LearnSettings(**settings), "de").select("correction", feedback), feedback


def sampling(pairs, precision):
    policy, generator = load(T5, precision), torch.Generator().manual_seed(0)
    policy.sample([policy.prompt("Hello.")], generator)
    started = clock()
    outputs = policy.sample([policy.prompt(source) for source, _ in pairs[:SAMPLED_LINES]], generator, copies=SAMPLES)
    return {"seconds": clock() - started, "amount": sum(len(output.ids) for output in outputs)}


def training(pairs, precision):
    policy, (data, feedback) = load(T5, precision), select_data("mle", pairs[:TRAINED_LINES], epochs=1)
    # The first language check loads a model. A real run does that only once, so it is kept out of the timing.
    PreparedData(policy, [select_data("mle", pairs[-8:])[0]], feedback, 0).prepare(lambda share: None)
    started = clock()
    train_on_data(policy, data, feedback, 0, lambda share: None)
    seconds = clock() - started
    return {
        "seconds": seconds,
        "amount": TRAINED_LINES,
        "peak": operations(policy, data.items) / seconds / peak(policy),
    }


def operations(policy, examples):
    """Return the floating-point operations of one training epoch.

    Each weight takes six per token: two forward, two for the input's gradient, and two for the weight's gradient.
    The output layer is frozen, and so takes four.
    """
    sources, targets = (sum(len(getattr(each, side)) for each in examples) for side in ("prompt", "output"))
    total = 4 * policy.model.lm_head.weight.numel() * targets
    for name, layer in policy.model.named_modules():
        if isinstance(layer, torch.nn.Linear) and name != "lm_head":
            on_source = name.startswith("encoder") or name.endswith(("EncDecAttention.k", "EncDecAttention.v"))
            total += 6 * layer.weight.numel() * (sources if on_source else targets)
    return total


def peak(policy):
    """Return the operations per second in the fastest of five large matrix products, in the policy's data type."""
    size, best = 2048, float("inf")
    matrix = torch.randn(size, size).to(policy.device, policy.dtype)
    for _ in range(5):
        started = clock()
        (matrix @ matrix)[0, 0].item()
        best = min(best, clock() - started)
    return 2 * size**3 / best


def rl(pairs, precision):
    policy = load(CHAT, precision)
    policy.default_limits = lambda prompts: [RL_TOKENS] * len(prompts)
    data, feedback = select_data("rl", pairs[: RL_LINES * (RL_STEPS + 1)], samples=SAMPLES, temperature=1.0)
    builder = PreparedData(policy, [data], feedback, 0).builder
    lines = [line for target in data.targets for line in data.method.prepare(builder, target)]
    batches = [Batch(data.method, lines[at : at + RL_LINES], 0.02) for at in range(0, len(lines), RL_LINES)]
    times = []
    Trainer(policy, [lambda: [batches]], data.method.settings, 0).run(None, lambda share: times.append(clock()))
    return {"seconds": times[-1] - times[0], "amount": len(times) - 1}


run({"sampling": sampling, "training": training, "rl": rl})
