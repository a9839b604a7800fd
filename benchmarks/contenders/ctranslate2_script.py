"""Translate standard input with a minimal CTranslate2 script, which uses greedy search and one worker per core."""

import os
import sys

import ctranslate2
from tokenizers import Tokenizer

folder, cores = sys.argv[1], int(os.environ.get("OMP_NUM_THREADS", os.cpu_count()))
tokenizer = Tokenizer.from_file(f"{folder}/tokenizer.json")
translator = ctranslate2.Translator(folder, "auto", inter_threads=cores, intra_threads=1)
lines = [f"translate English to German: {line}" for line in sys.stdin.read().splitlines()]
sources = [each.tokens for each in tokenizer.encode_batch(lines)]
limit = 2 * max(map(len, sources)) + 4
for result in translator.translate_batch(
    sources, beam_size=1, max_batch_size=1024, batch_type="tokens", max_decoding_length=limit
):
    print(tokenizer.decode([tokenizer.token_to_id(token) for token in result.hypotheses[0]]))
