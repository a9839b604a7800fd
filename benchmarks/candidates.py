"""Write t5-small's 16 candidates for each line of standard input, as JSON Lines: its best, and 15 samples."""

import json
import sys

import torch
from corpora import MODEL

from backtalk.models.loading import load_policy
from backtalk.models.policy import LoadOptions
from backtalk.models.sampling import SampledTranslation
from backtalk.models.word_bias import DecodingBias

STEERS = [DecodingBias(), *[DecodingBias(temperature=0.8)] * 15]

policy, sources = load_policy(MODEL, LoadOptions("en", "de")), sys.stdin.read().splitlines()
lines = list(map(policy.split, sources))
prompts = [[policy.prompt(sentence) for sentence in line.sentences] for line in lines]
flat = [prompt for own in prompts for prompt in own]
written = iter(policy.steer(flat, [STEERS] * len(flat), torch.Generator().manual_seed(0)))
for line, own in zip(lines, prompts, strict=True):
    outputs = [next(written) for _ in own]
    drafts = [SampledTranslation.of(policy, line, own, [each[at] for each in outputs]) for at in range(len(STEERS))]
    print(json.dumps({"source": line.line, "candidates": [{"text": d.text, "score": d.log_prob} for d in drafts]}))
