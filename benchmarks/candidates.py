"""Print t5-small's greedy translation and 15 samples for each line of standard input, as JSON Lines."""

import json
import sys

import torch
from corpora import MODEL

from backtalk.models.loading import load_policy
from backtalk.models.policy import LoadOptions
from backtalk.models.sampling import SampledTranslation
from backtalk.models.word_bias import DecodingBias

BIASES = [DecodingBias(), *[DecodingBias(temperature=0.8)] * 15]

policy, sources = load_policy(MODEL, LoadOptions("en", "de")), sys.stdin.read().splitlines()
lines = list(map(policy.split, sources))
prompts = [[policy.prompt(sentence) for sentence in line.sentences] for line in lines]
flat = [prompt for line_prompts in prompts for prompt in line_prompts]
decoded = iter(policy.decode_with_biases(flat, [BIASES] * len(flat), torch.Generator().manual_seed(0)))
for line, line_prompts in zip(lines, prompts, strict=True):
    outputs = [next(decoded) for _ in line_prompts]
    samples = [
        SampledTranslation.of(policy, line, line_prompts, [each[at] for each in outputs]) for at in range(len(BIASES))
    ]
    candidates = [{"text": sample.text, "score": sample.log_prob} for sample in samples]
    print(json.dumps({"source": line.line, "candidates": candidates}))
