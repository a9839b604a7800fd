"""Building an untrained recurrent translator, with its vocabulary and its lexicon.

The lexicon has the likeliest translation of each word, by IBM model 2 as in fast_align (Dyer et al., 2013).
"""

import io
from collections import Counter
from collections.abc import Sequence

import numpy as np
import torch
from sentencepiece import SentencePieceProcessor, SentencePieceTrainer
from tokenizers import Regex, Tokenizer, decoders, models, normalizers, pre_tokenizers, processors
from transformers import PreTrainedTokenizerFast, logging

from backtalk.errors import InputError
from backtalk.models.families.recurrent import SPACE, RecurrentPolicy, pieces_of
from backtalk.models.policy import LoadOptions
from backtalk.models.recurrent.modeling_recurrent import RecurrentConfig, RecurrentTranslator
from backtalk.settings import RecurrentSettings

_EM_ITERATIONS, _TENSION, _UNALIGNED = 5, 4.0, 0.08
# Without this prior, a rare name would be aligned to any rare word near it, and not to the same name.
_SAME_WORD_PRIOR = 50.0
_MIN_PROBABILITY = 0.3


def learn_lexicon(pairs: Sequence[tuple[Sequence[str], Sequence[str]]]) -> dict[str, str]:
    """Map source words to their likeliest translation, if that is likely enough and differs from the word.

    Each pair holds the words of a source and the words of its translation.
    """
    numbers, cells, priors, sizes = {"": 0}, [], [], []
    for source, target in (pair for pair in pairs if all(pair)):
        left, right = (np.array([numbers.setdefault(w, len(numbers)) for w in side]) for side in (source, target))
        places = [(np.arange(len(side)) + 0.5) / len(side) for side in (left, right)]
        near = np.exp(-_TENSION * abs(places[1][:, None] - places[0]))
        near *= np.where(right[:, None] == left, _SAME_WORD_PRIOR, 1) / near.sum(axis=1, keepdims=True)
        priors.append(np.c_[np.full(len(right), _UNALIGNED), near].ravel())
        cells.append((np.r_[0, left] << 32 | right[:, None]).ravel())
        sizes += [len(left) + 1] * len(right)
    if not cells:
        return {}
    links, link = np.unique(np.concatenate(cells), return_inverse=True)
    origin, prior, token = links >> 32, np.concatenate(priors), np.repeat(np.arange(len(sizes)), sizes)
    probability = np.ones(len(links))
    for _ in range(_EM_ITERATIONS):
        joint = prior * probability[link]
        counts = np.bincount(link, joint / np.bincount(token, joint)[token])
        probability = counts / np.bincount(origin, counts)[origin]
    words = list(numbers)
    likely = (links[at] for at in np.argsort(probability) if probability[at] >= _MIN_PROBABILITY)
    best = {words[each >> 32]: words[each & 0xFFFFFFFF] for each in likely}
    return {word: other for word, other in best.items() if word not in ("", other)}


_CONTROL = {"pad_token": "<pad>", "eos_token": "</s>", "unk_token": "<unk>"}
_MANY_PAIRS = 20_000
_MASKS = "X0123456789"
_LEXICON_PAIRS, _LEXICON_WORDS = 50_000, 60


def new_translator(
    pairs: Sequence[tuple[str, str]], settings: RecurrentSettings, options: LoadOptions, seed: int
) -> RecurrentPolicy:
    logging.disable_progress_bar()
    texts, by_words = [text for pair in pairs for text in pair], settings.vocabulary == "word"
    backend = (_word_tokenizer if by_words else _subword_tokenizer)(texts, settings.vocabulary_size)
    backend.post_processor = processors.TemplateProcessing("$A </s>", special_tokens=[("</s>", 1)])
    backend.decoder = decoders.Metaspace()
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=backend, **_CONTROL)
    embedding_size, hidden_size = (128, 192) if len(pairs) < _MANY_PAIRS else (256, 512)
    config = RecurrentConfig(
        embedding_size=settings.embedding_size or embedding_size,
        hidden_size=settings.hidden_size or hidden_size,
        vocab_size=len(tokenizer),
        num_hidden_layers=settings.layers,
        languages=[options.source_language, options.target_language],
        lexicon=_lexicon(backend, pairs) if by_words else None,
        **settings.model_dump(include={"cell", "attention", "dropout"}),
    )
    with torch.random.fork_rng():
        torch.manual_seed(seed)
        model = RecurrentTranslator(config)
    return RecurrentPolicy(model.cuda() if torch.cuda.is_available() else model, tokenizer, options)


def _tokenizer(model: models.Model) -> Tokenizer:
    tokenizer = Tokenizer(model)
    steps = [normalizers.NFC(), normalizers.Replace(Regex(r"\s+"), " "), normalizers.Strip()]
    tokenizer.normalizer, tokenizer.pre_tokenizer = normalizers.Sequence(steps), pre_tokenizers.Metaspace()
    return tokenizer


def _subword_tokenizer(texts: Sequence[str], size: int | None) -> Tokenizer:
    """Train a unigram tokenizer. A small corpus gets few pieces, so that each piece is seen often."""
    characters = len({character for text in texts for character in text}.union(_MASKS)) + len(_CONTROL) + 1
    if size is not None and size < characters:
        raise InputError(f"`vocabulary_size` must be at least {characters}, to hold the text's characters.")
    default_size = min(32_000, max(2 * characters, round(3 * sum(map(len, texts)) ** 0.5)))
    trained = io.BytesIO()
    SentencePieceTrainer.train(
        sentence_iterator=iter([*texts, _MASKS]),
        model_writer=trained,
        vocab_size=size or max(default_size, characters),
        hard_vocab_limit=False,
        character_coverage=1.0,
        normalization_rule_name="identity",
        num_threads=1,
        minloglevel=2,
    )
    found = SentencePieceProcessor(model_proto=trained.getvalue())
    pieces = [(found.id_to_piece(at), found.get_score(at)) for at in range(3, len(found))]
    return _tokenizer(models.Unigram([*((token, 0.0) for token in _CONTROL.values()), *pieces], 2, False))


def _word_tokenizer(texts: Sequence[str], size: int | None) -> Tokenizer:
    """Build a word tokenizer. Words that occur once stay unknown, so that the model learns when to write `<unk>`."""
    tokenizer = _tokenizer(models.WordLevel())
    splitter = pre_tokenizers.Split(Regex(rf"{SPACE}?(?:\w+|[^\w{SPACE}])"), "isolated")
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence([pre_tokenizers.Metaspace(), splitter])
    counts = Counter(piece for text in texts for piece in pieces_of(tokenizer, text))
    known = [*_CONTROL.values(), *(piece for piece, count in counts.most_common(size or 30_000) if count > 1)]
    tokenizer.model = models.WordLevel({piece: at for at, piece in enumerate(known)}, _CONTROL["unk_token"])
    return tokenizer


def _lexicon(tokenizer: Tokenizer, pairs: Sequence[tuple[str, str]]) -> dict[str, str]:
    def words(text: str) -> list[str]:
        return [piece.lstrip(SPACE) for piece in pieces_of(tokenizer, text)]

    split = ((words(source), words(target)) for source, target in pairs[:_LEXICON_PAIRS])
    return learn_lexicon([pair for pair in split if max(map(len, pair)) <= _LEXICON_WORDS])
