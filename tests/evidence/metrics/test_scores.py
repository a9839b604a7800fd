import subprocess
import sys
from itertools import zip_longest
from types import SimpleNamespace

import numpy as np
import pytest
import sacrebleu
from hypothesis import example, given, settings
from hypothesis import strategies as st
from nltk.stem.snowball import SnowballStemmer
from nltk.translate.gleu_score import corpus_gleu
from nltk.translate.meteor_score import meteor_score

from backtalk.errors import InputError
from backtalk.evidence.metrics import METRICS, get_metric, length_ratio

WORDS = ["das", "Rad", "Räder", "rad", "ist", "neu", "neue", "a", "3,5", "da.", "!", "💩"]
texts = st.lists(st.sampled_from(WORDS), max_size=8).map(" ".join)
corpora = st.lists(st.tuples(texts, st.lists(texts, min_size=1, max_size=3)), min_size=1, max_size=5)


def score(name, translations, references, language="de"):
    metric = get_metric(name, language)
    return float(metric.score(metric.statistics(translations, references).sum(axis=0)))


def tokens(text):
    return sacrebleu.BLEU().tokenizer(text).split()


def streams(references):
    return list(zip_longest(*references))


def library_score(name, translations, references):
    split = [[tokens(reference) for reference in each] for each in references]
    if name == "GLEU":
        return 100 * corpus_gleu(split, [tokens(translation) for translation in translations])
    if name == "METEOR":
        stages = {"stemmer": SnowballStemmer("german"), "wordnet": SimpleNamespace(synsets=lambda _: [])}
        pairs = zip(split, map(tokens, translations), strict=True)
        return 100 * np.mean([meteor_score(*pair, **stages) for pair in pairs])
    return getattr(sacrebleu, name.upper())().corpus_score(translations, streams(references)).score


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("name", METRICS)
@settings(derandomize=True, deadline=None, max_examples=60)
@given(corpus=corpora)
@example(corpus=[("", [""])])
@example(corpus=[("", ["das Rad", ""])])
@example(corpus=[("das Rad", [""])])
@example(corpus=[("neue Räder", ["neue Räder"]), ("Rad", ["das Rad"])])
@example(corpus=[("das ist neu a", ["das Rad ist da. neu"])])
def test_score_of_summed_statistics_is_the_librarys_corpus_score(name, corpus):
    translations, references = zip(*corpus, strict=True)
    expected = library_score(name, translations, references)
    assert score(name, translations, references) == pytest.approx(expected, abs=1e-9)


@settings(derandomize=True, deadline=None, max_examples=30)
@given(corpus=corpora)
def test_length_ratio_is_sacrebleus(corpus):
    translations, references = zip(*corpus, strict=True)
    expected = sacrebleu.BLEU().corpus_score(translations, streams(references)).ratio
    assert length_ratio(translations, references, "de") == expected


@pytest.mark.parametrize("name", METRICS)
def test_many_totals_score_as_each_does_alone(name):
    metric = get_metric(name, "de")
    rows = metric.statistics(["das Rad ist neu !", "", "Rad", "neu ist das Rad"], [["das Rad ist neu"]] * 4)
    alone = np.reshape([metric.score(row) for row in rows], (2, 2))
    np.testing.assert_allclose(metric.score(rows.reshape(2, 2, -1)), alone, rtol=1e-12)
    assert metric.statistics([], []).shape == (0, rows.shape[1])
    assert (alone[0, 0] > alone[0, 1]) == metric.higher_is_better


def test_perfect_short_titles_get_no_bleu_but_full_chrf():
    titles = ["Rotes Rad", "Helm für Kinder"]
    assert score("BLEU", titles, [[title] for title in titles]) == 0
    assert score("chrF", titles, [[title] for title in titles]) == 100


@pytest.mark.parametrize("name", ["BLEU", "chrF", "TER"])
@pytest.mark.parametrize("references", [[["a"], ["b"]], [["a", "c"], ["b", "c"]], [["a"], ["b", "c"]]])
def test_signature_is_sacrebleus(name, references):
    metric, original = get_metric(name.lower(), "de"), getattr(sacrebleu, name.upper())()
    metric.statistics(["a", "b"], references)
    original.corpus_score(["a", "b"], streams(references))
    assert (metric.name, metric.signature) == (name, original.get_signature().format())


@pytest.mark.parametrize(
    ("language", "expected"),
    [("de-AT", "13a"), ("ZH", "zh"), ("zho_Hans", "zh"), ("ja_XX", "char"), ("kor_Hang", "char")],
)
def test_tokeniser_follows_the_language_however_it_is_written(language, expected):
    assert f"|tok:{expected}|" in get_metric("BLEU", language).signature


@pytest.mark.parametrize(
    ("language", "reference"), [("zh", "我们今天寄出自行车"), ("ja", "ありがとうございます"), ("th", "ขอบคุณมาก")]
)
def test_one_wrong_character_is_one_error_in_scripts_without_spaces(language, reference):
    translations, references = [reference[:-1] + reference[0]], [[reference]]
    assert score("TER", translations, references, language) == pytest.approx(100 / len(reference))
    for name in ("BLEU", "GLEU", "METEOR"):
        assert 50 < score(name, translations, references, language) < 100


def test_meteor_matches_stems_where_the_language_has_a_stemmer():
    assert score("METEOR", ["Bestellungen"], [["Bestellung"]], "deu_Latn") == 50
    assert score("METEOR", ["Bestellungen"], [["Bestellung"]], "cs") == 0
    assert "stem:snowball-german|wordnet:no" in get_metric("METEOR", "de").signature
    assert "stem:no|wordnet:no" in get_metric("METEOR", "cs").signature


def test_meteor_says_when_wordnet_is_missing(monkeypatch):
    def missing():
        raise LookupError("Resource wordnet not found.")

    monkeypatch.setitem(vars(sys.modules["nltk.corpus"]), "wordnet", SimpleNamespace(get_version=missing))
    assert "wordnet:no" in get_metric("METEOR", "en").signature
    assert score("METEOR", ["car"], [["auto"]], "en") == 0


def test_meteor_uses_wordnet_for_english_only(monkeypatch):
    synset = SimpleNamespace(lemmas=lambda: [SimpleNamespace(name=lambda: "auto")])
    wordnet = SimpleNamespace(get_version=lambda: "3.0", synsets=lambda _: [synset])
    monkeypatch.setitem(vars(sys.modules["nltk.corpus"]), "wordnet", wordnet)
    assert "wordnet:3.0" in get_metric("METEOR", "en").signature
    assert score("METEOR", ["car"], [["auto"]], "en") == 50
    assert score("METEOR", ["car"], [["auto"]], "de") == 0


@pytest.mark.parametrize("references", [["a bare string"], [[]], [["one"], ["too many"]]])
def test_misshapen_references_are_refused(references):
    with pytest.raises(ValueError, match="references"):
        get_metric("chrF", "de").statistics(["a"], references)


def test_unknown_metric_lists_the_known_ones():
    with pytest.raises(InputError, match="BLEU, chrF, TER, GLEU, METEOR"):
        get_metric("rouge", "de")


def test_import_loads_no_heavy_library():
    code = "import sys, backtalk.evidence.metrics; assert not {'nltk', 'scipy', 'torch'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_ter_counts_a_very_long_segment_without_shifts_and_says_so():
    metric = get_metric("TER", "de")

    def count(length):
        words = [f"w{number}" for number in range(length)]
        moved = " ".join([*words[1:4], words[0], *words[4:]]).upper()
        return metric.statistics([moved], [[" ".join(words), " ".join(["x"] * (length - 2))]]).tolist()

    assert count(256) == [[1, 255]]
    assert "noshifts" not in metric.signature
    assert count(257) == [[2, 256]]
    assert count(8000) == [[2, 7999]]
    assert metric.signature.count("|long:noshifts") == 1
