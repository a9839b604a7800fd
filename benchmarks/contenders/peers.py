"""The tasks of the speed benchmark, done with transformers and TRL as their documentation advises."""

from tempfile import TemporaryDirectory

import torch
import transformers as hf
from work import CHAT, RL_LINES, RL_STEPS, RL_TOKENS, SAMPLED_LINES, SAMPLES, T5, TRAINED_LINES, clock, run

PREFIX = "translate English to German: "
INSTRUCTION = "Translate this English text to German. Answer with the translation only.\n\n"
BATCH = 16
QUIET = {"report_to": "none", "save_strategy": "no", "logging_strategy": "no", "disable_tqdm": True}
QUIET["use_cpu"] = not torch.cuda.is_available()


def sampling(pairs, precision):
    model = hf.AutoModelForSeq2SeqLM.from_pretrained(T5).to("cpu" if QUIET["use_cpu"] else "cuda")
    tokenizer = hf.AutoTokenizer.from_pretrained(T5)
    prefix_length = len(tokenizer(PREFIX.strip())["input_ids"])

    def sample(sources):
        inputs = tokenizer([PREFIX + source for source in sources], padding=True, return_tensors="pt").to(model.device)
        limit = 2 * (inputs["input_ids"].shape[1] - prefix_length) + 16
        ids = model.generate(**inputs, do_sample=True, top_k=0, num_return_sequences=SAMPLES, max_new_tokens=limit)
        return int((ids != tokenizer.pad_token_id).sum())

    torch.manual_seed(0)
    sample(["Hello."])
    started = clock()
    sources = sorted((source for source, _ in pairs[:SAMPLED_LINES]), key=lambda text: len(tokenizer.encode(text)))
    amount = sum(sample(sources[at : at + BATCH]) for at in range(0, len(sources), BATCH))
    return {"seconds": clock() - started, "amount": amount}


def training(pairs, precision):
    model, tokenizer = hf.AutoModelForSeq2SeqLM.from_pretrained(T5), hf.AutoTokenizer.from_pretrained(T5)
    with TemporaryDirectory() as folder:
        arguments = hf.Seq2SeqTrainingArguments(
            folder,
            num_train_epochs=1,
            per_device_train_batch_size=BATCH,
            train_sampling_strategy="group_by_length",
            **QUIET,
        )
        started = clock()
        examples = [dict(tokenizer(PREFIX + source, text_target=text)) for source, text in pairs[:TRAINED_LINES]]
        hf.Seq2SeqTrainer(model, arguments, hf.DataCollatorForSeq2Seq(tokenizer, model), examples).train()
        return {"seconds": clock() - started, "amount": TRAINED_LINES}


def rl(pairs, precision):
    from datasets import Dataset
    from pyarrow import Table
    from sacrebleu import sentence_chrf
    from trl import RLOOConfig, RLOOTrainer

    times = []

    class Timer(hf.TrainerCallback):
        def on_step_end(self, *_, **__):
            times.append(clock())

    def chrf(completions, reference, **_):
        return [
            sentence_chrf(completion[0]["content"], [text]).score / 100
            for completion, text in zip(completions, reference, strict=True)
        ]

    rows = [
        {"prompt": [{"role": "user", "content": INSTRUCTION + source}], "reference": text}
        for source, text in pairs[: RL_LINES * (RL_STEPS + 1)]
    ]
    with TemporaryDirectory() as folder:
        config = RLOOConfig(
            folder,
            per_device_train_batch_size=RL_LINES * SAMPLES,
            num_generations=SAMPLES,
            max_completion_length=RL_TOKENS,
            max_steps=RL_STEPS + 1,
            shuffle_dataset=False,
            # As in Backtalk's run, there is no KL penalty and no recomputation of activations.
            beta=0.0,
            gradient_checkpointing=False,
            **({"bf16": False} if precision == "float32" else {}),
            **QUIET,
        )
        # Computing a fingerprint pickles the table, which fails with some releases of pyarrow.
        dataset = Dataset(Table.from_pylist(rows), fingerprint="benchmark")
        RLOOTrainer(CHAT, chrf, config, dataset, callbacks=[Timer()]).train()
    return {"seconds": times[-1] - times[0], "amount": len(times) - 1}


run({"sampling": sampling, "training": training, "rl": rl})
