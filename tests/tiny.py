"""Tiny random models of every family, with the real tokenizer and model classes."""

import io
import json
import string

import sentencepiece
import torch
import toy
import transformers as hf
from tokenizers import ByteLevelBPETokenizer, SentencePieceBPETokenizer
from transformers.models.mbart.tokenization_mbart import FAIRSEQ_LANGUAGE_CODES

from backtalk.models.policy import LoadOptions
from backtalk.models.recurrent.building import new_translator
from backtalk.settings import RecurrentSettings

ALPHABET = " ".join(string.ascii_letters + string.digits + ".,!?'-:/äöüß")
SOURCES = [source for source, _ in toy.pairs("Sie")] + [ALPHABET]
TARGETS = [text for style in ("Sie", "du") for _, text in toy.pairs(style)] + [ALPHABET]
CHAT_TEMPLATE = (
    "{% for m in messages %}<|start|>{{ m.role }}\n{{ m.content }}<|end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|start|>assistant\n{% endif %}"
)
STRUCTURED_TEMPLATE = """
{%- set languages = {"de": "German", "de-CH": "German", "en": "English", "zh": "Chinese", "zh-Hans": "Chinese"} -%}
{{ bos_token }}{% for m in messages %}<start_of_turn>
{%- if m.role == "assistant" %}{{ "model\\n" + m.content | trim }}
{%- elif m.content | length != 1 %}{{ raise_exception("The content must be a list of one item.") }}
{%- else %}{% set item = m.content[0] %}{% set target = item["target_lang_code"] %}
{{- "user\\n" + languages[item["source_lang_code"]] + " to " + languages[target] + " (" + target + "):\\n" }}
{{- item["text"] | trim }}{% endif %}{{ "<end_of_turn>\\n" }}{% endfor %}
{%- if add_generation_prompt %}{{ "<start_of_turn>model\\n" }}{% endif %}"""
LLAMA = {
    "hidden_size": 16,
    "intermediate_size": 32,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
    "initializer_range": 0.3,
}
BART = {
    "d_model": 16,
    "max_position_embeddings": 256,
    "init_std": 0.3,
    **{f"{side}_layers": 1 for side in ("encoder", "decoder")},
    **{f"{side}_attention_heads": 2 for side in ("encoder", "decoder")},
    **{f"{side}_ffn_dim": 32 for side in ("encoder", "decoder")},
}


def _sentencepiece(texts, path=None):
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(texts),
        model_writer=model,
        vocab_size=200,
        hard_vocab_limit=False,
        character_coverage=1.0,
        num_threads=1,
        minloglevel=2,
    )
    if path:
        path.write_bytes(model.getvalue())
    processor = sentencepiece.SentencePieceProcessor(model_proto=model.getvalue())
    return [(processor.id_to_piece(i), processor.get_score(i)) for i in range(3, processor.get_piece_size())]


def _special(*tokens):
    return [(token, 0.0) for token in tokens]


def _vocabulary_file(folder, tokens):
    path = folder / "vocab.json"
    path.write_text(json.dumps({token: index for index, token in enumerate(dict.fromkeys(tokens))}))
    return str(path)


def t5(folder):
    tokenizer = hf.T5Tokenizer(
        vocab=_special("<pad>", "</s>", "<unk>") + _sentencepiece(SOURCES + TARGETS), extra_ids=2
    )
    config = hf.T5Config(
        vocab_size=len(tokenizer),
        d_model=48,
        d_kv=12,
        d_ff=96,
        num_layers=1,
        num_heads=4,
        decoder_start_token_id=0,
        task_specific_params={"translation_en_to_de": {"prefix": "de: "}},
    )
    return hf.T5ForConditionalGeneration(config), tokenizer


MADLAD_TAGS = [
    f"<2{code}>"
    for code in [
        "CA",
        "Hant",
        "ca",
        "de",
        "en",
        "fr",
        "fr_CA",
        "no",
        "sh",
        "sr",
        "translate",
        "zh",
        "zh_Hant",
        "zh_Latn",
    ]
]


def madlad(folder):
    """Its tags are ordinary pieces, its special tokens have other ids than in T5, and its output layer is untied."""
    pieces = _special("<unk>", "<s>", "</s>", *MADLAD_TAGS) + _sentencepiece(SOURCES + TARGETS)
    tokenizer = hf.T5Tokenizer(vocab=pieces, pad_token="<s>", extra_ids=0)
    config = hf.T5Config(
        vocab_size=len(tokenizer),
        **{"d_model": 16, "d_kv": 8, "d_ff": 32, "num_layers": 1, "num_heads": 2},
        **{"decoder_start_token_id": 0, "pad_token_id": 1, "eos_token_id": 2},
        feed_forward_proj="gated-gelu",
        tie_word_embeddings=False,
    )
    model = hf.T5ForConditionalGeneration(config)
    model.lm_head.weight = torch.nn.Parameter(0.3 * torch.randn_like(model.lm_head.weight))
    return model, tokenizer


def marian(folder):
    pieces = _sentencepiece(SOURCES, folder / "source.spm") + _sentencepiece(TARGETS, folder / "target.spm")
    vocabulary = _vocabulary_file(folder, ["</s>", "<unk>", ">>deu<<", ">>nld<<", *dict(pieces), "<pad>"])
    tokenizer = hf.MarianTokenizer(
        str(folder / "source.spm"), str(folder / "target.spm"), vocabulary, source_lang="en", target_lang="gmw"
    )
    pad = tokenizer.pad_token_id
    config = hf.MarianConfig(vocab_size=pad + 1, pad_token_id=pad, decoder_start_token_id=pad, eos_token_id=0, **BART)
    model = hf.MarianMTModel(config)
    model.final_logits_bias.normal_()
    model.get_input_embeddings().weight.data[pad] = 0
    return model, tokenizer


def m2m100(folder):
    pieces = _sentencepiece(SOURCES + TARGETS, folder / "both.spm")
    vocabulary = _vocabulary_file(folder, ["<s>", "<pad>", "</s>", "<unk>", *dict(pieces)])
    tokenizer = hf.M2M100Tokenizer(vocabulary, str(folder / "both.spm"))
    size = max(tokenizer.id_to_lang_token) + 1
    return hf.M2M100ForConditionalGeneration(hf.M2M100Config(vocab_size=size, **BART)), tokenizer


def _merges(trainer, special, size=400):
    trainer.train_from_iterator(SOURCES + TARGETS, size, min_frequency=1, special_tokens=special, show_progress=False)
    learned = json.loads(trainer.to_str())["model"]
    return {"vocab": learned["vocab"], "merges": [tuple(merge) for merge in learned["merges"]]}


def nllb(folder):
    tokenizer = hf.NllbTokenizer(**_merges(SentencePieceBPETokenizer(), ["<s>", "<pad>", "</s>", "<unk>"]))
    return hf.M2M100ForConditionalGeneration(hf.M2M100Config(vocab_size=len(tokenizer), **BART)), tokenizer


def _mbart(tokenizer):
    config = hf.MBartConfig(vocab_size=len(tokenizer), decoder_start_token_id=2, **BART)
    return hf.MBartForConditionalGeneration(config), tokenizer


def mbart(folder):
    pieces = _special("<s>", "<pad>", "</s>", "<unk>") + _sentencepiece(SOURCES + TARGETS)
    return _mbart(hf.MBartTokenizer(vocab=pieces + _special(*FAIRSEQ_LANGUAGE_CODES, "<mask>")))


def mbart50(folder):
    return _mbart(hf.MBart50Tokenizer(vocab=_special("<unk>", "<s>", "</s>") + _sentencepiece(SOURCES + TARGETS)))


def bart(folder):
    """It has no family of its own, so it runs on transformers' forward pass."""
    special = ["<s>", "<pad>", "</s>", "<unk>", "<mask>"]
    tokenizer = hf.BartTokenizer(**_merges(ByteLevelBPETokenizer(), special))
    return hf.BartForConditionalGeneration(hf.BartConfig(vocab_size=len(tokenizer), **BART)), tokenizer


def _chat_tokenizer():
    special = ["<|endoftext|>", "<|start|>", "<|end|>"]
    tokenizer = hf.GPT2Tokenizer(**_merges(ByteLevelBPETokenizer(), special), extra_special_tokens=special[1:])
    tokenizer.chat_template = CHAT_TEMPLATE
    return tokenizer


def llama(folder):
    tokenizer = _chat_tokenizer()
    config = hf.LlamaConfig(vocab_size=len(tokenizer), eos_token_id=0, **LLAMA)
    return hf.LlamaForCausalLM(config), tokenizer


def gpt2(folder):
    """Its positions are absolute, so it shows any mistake in left padding."""
    tokenizer = _chat_tokenizer()
    sizes = {"n_embd": 16, "n_layer": 1, "n_head": 2, "initializer_range": 0.3}
    return hf.GPT2LMHeadModel(
        hf.GPT2Config(vocab_size=len(tokenizer), bos_token_id=0, eos_token_id=0, **sizes)
    ), tokenizer


def _sentencepiece_bpe(special):
    """Return a vocabulary like that of Llama 2 or Gemma, in which bytes encode the characters that it lacks."""
    return _merges(SentencePieceBPETokenizer(), [*special, *(f"<0x{byte:02X}>" for byte in range(256))], 600)


def llama2(folder):
    """Its tokenizer puts a space before a text, but its template has none before an answer."""
    special = ["<unk>", "<s>", "</s>", "<|start|>", "<|end|>"]
    tokenizer = hf.LlamaTokenizer(**_sentencepiece_bpe(special), extra_special_tokens=special[3:])
    tokenizer.chat_template = CHAT_TEMPLATE
    return hf.LlamaForCausalLM(hf.LlamaConfig(vocab_size=len(tokenizer), **LLAMA)), tokenizer


def translategemma(folder):
    """It also has an encoder for images, and its template takes only a structured message."""
    special = ["<pad>", "<eos>", "<bos>", "<unk>", "<mask>", "<start_of_turn>", "<end_of_turn>"]
    tokenizer = hf.GemmaTokenizer(**_sentencepiece_bpe(special), extra_special_tokens=special[5:])
    tokenizer.chat_template = STRUCTURED_TEMPLATE
    text = LLAMA | {"vocab_size": len(tokenizer), "num_hidden_layers": 2, "num_key_value_heads": 1, "head_dim": 8}
    text |= {"query_pre_attn_scalar": 8, "sliding_window": 1024, "layer_types": ["sliding_attention", "full_attention"]}
    vision = LLAMA | {"image_size": 8, "patch_size": 4, "vision_use_head": False}
    config = hf.Gemma3Config(text_config=text, vision_config=vision, mm_tokens_per_image=4, initializer_range=0.3)
    return hf.Gemma3ForConditionalGeneration(config), tokenizer


def _recurrent(**settings):
    settings = RecurrentSettings(embedding_size=16, hidden_size=12, **settings)
    policy = new_translator(list(zip(SOURCES * 3, TARGETS, strict=False)), settings, LoadOptions("en", "de"), 0)
    for weight in policy.model.parameters():
        weight.data *= 4
    return policy.model, policy.vocabulary.tokenizer


def gru(folder):
    return _recurrent()


def lstm(folder):
    return _recurrent(cell="lstm", attention="luong", layers=2)


CONVERTIBLE = [
    build.__name__
    for build in (t5, madlad, marian, m2m100, nllb, mbart, mbart50, bart, llama, llama2, translategemma, gpt2)
]
FAMILIES = {name: globals()[name] for name in (*CONVERTIBLE, "gru", "lstm")}


def save(family, folder):
    torch.manual_seed(0)
    (folder / "parts").mkdir()
    model, tokenizer = FAMILIES[family](folder / "parts")
    # Settings such as checkpoints ship with, none of which may reach our decoding.
    model.generation_config.update(num_beams=4, no_repeat_ngram_size=2, repetition_penalty=1.5)
    model.save_pretrained(folder / "model")
    tokenizer.save_pretrained(folder / "model")
    return folder / "model"


def next_logits(policy, prompts, prefixes):
    """Return [B, V] logits for the token after each prefix of an output, from a pass over the whole of it."""
    ends = torch.tensor([len(prefix) + 1 for prefix in prefixes]).cumsum(dim=0)
    return policy.forced_logits(prompts, [[*prefix, policy.pad_id] for prefix in prefixes])[ends - 1]
