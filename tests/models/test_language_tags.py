"""The lists of tags are those of the published models, or parts of them."""

import json
import shutil

import pytest
import tiny
import transformers as hf
from transformers.models.m2m_100.tokenization_m2m_100 import FAIRSEQ_LANGUAGE_CODES as M2M_CODES
from transformers.models.mbart50.tokenization_mbart50 import FAIRSEQ_LANGUAGE_CODES as MBART50
from transformers.models.nllb.tokenization_nllb import FAIRSEQ_LANGUAGE_CODES as NLLB

from backtalk import InputError
from backtalk.models.families.language_tags import bare_code, choose_tag, may_include
from backtalk.models.loading import load_policy
from backtalk.models.policy import LoadOptions

M2M100 = [f"__{code}__" for code in M2M_CODES["m2m100"]]


def opus(codes):
    return [f">>{code}<<" for code in codes.split()]


@pytest.mark.parametrize(
    ("tags", "expected"),
    [
        (NLLB, "ko:kor_Hang ko-KR:kor_Hang no:nob_Latn nn:nno_Latn ps:pbt_Arab tw:twi_Latn ak:aka_Latn qu:quy_Latn"),
        (NLLB, "fa:pes_Arab fa-AF:prs_Arab ff:fuv_Latn zh:zho_Hans zh-TW:zho_Hant ar:arb_Arab pt-BR:por_Latn sr-Latn:"),
        (M2M100, "nb:no nso:ns fil:tl pt-BR:pt zh-CN:zh zh-Hant: nn:"),
        (MBART50, "ar:ar_AR ar-EG:ar_AR pt-BR:pt_XX ko:ko_KR zh-Hans:zh_CN zh-TW:"),
        (opus("por pob"), "pt-BR:pob pt_br:pob pt:por pt-PT:por es:"),
        (opus("pt pt_BR pt_PT es es_MX es_AR"), "pt-BR:pt_BR pt:pt es-MX:es_MX es-419:es"),
        (opus("cmn cmn_Hans cmn_Hant yue_Hans yue_Hant zho"), "zh:cmn_Hans zh-TW:cmn_Hant yue:yue_Hant"),
        (opus("hbs hrv srp_Cyrl srp_Latn cnr mol ron"), "sr:srp_Cyrl sr-Latn:srp_Latn hr:hrv ro:ron ro-MD:mol"),
    ],
)
def test_a_code_gets_the_tag_of_its_language_script_and_region_or_none(tags, expected):
    expected = dict(pair.split(":") for pair in expected.split())
    assert {code: bare_code(choose_tag(code, tags) or "") for code in expected} == expected


@pytest.mark.parametrize("tags", [NLLB, M2M100, MBART50])
def test_each_of_a_models_own_codes_gets_its_tag(tags):
    assert [choose_tag(bare_code(tag), tags) for tag in tags] == list(tags)


def test_nllb_has_a_tag_for_nearly_every_language_of_m2m100():
    assert [code for code in M2M_CODES["m2m100"] if not choose_tag(code, NLLB)] == ["br", "fy"]


def test_a_refusal_names_the_scripts_that_the_model_has(load_tiny):
    with pytest.raises(InputError, match=r"no tag for the language sr-Latn\. .*: srp_Cyrl\.$"):
        load_tiny("nllb", "en", "sr-Latn")


@pytest.mark.parametrize(
    ("name", "included", "excluded"),
    [
        ("fra", "fr fr-CA", "en"),
        ("deu+eng+fra", "de en", "nl"),
        ("fr+fr_BE+wa", "fr wa", "en"),
        ("de_nl_fy", "de fy", "en"),
        ("no", "nb nn", "da"),
        ("hbs", "hr bs sr-Latn", "sl"),
        ("zho", "zh-TW yue", "ja"),
        *((group, "de ja", "") for group in ("gmw", "ROMANCE", "mul", "deu+zle", None)),
    ],
)
def test_the_name_of_a_marian_side_may_be_a_language_a_list_or_a_group(name, included, excluded):
    assert [code for code in f"{included} {excluded}".split() if may_include(name, code)] == included.split()


@pytest.fixture
def marian(tiny_folder, tmp_path):
    """Return the folder of a Marian model with other languages. Its two tags are renamed to `tags`."""

    def build(source, target, tags):
        folder = shutil.copytree(tiny_folder("marian"), tmp_path / "marian")
        config, vocabulary = folder / "tokenizer_config.json", folder / "vocab.json"
        config.write_text(json.dumps(json.loads(config.read_text()) | {"source_lang": source, "target_lang": target}))
        vocabulary.write_text(vocabulary.read_text().replace(">>deu<<", tags[0]).replace(">>nld<<", tags[1]))
        return folder

    return build


def first_token(policy):
    return policy.vocabulary.tokenizer.convert_ids_to_tokens(policy.prompt("car")[0])


def test_marian_with_three_letter_names_refuses_other_languages_unless_it_is_an_old_version(marian):
    folder = marian("fra", "eng", ["aa", "bb"])
    assert load_policy(str(folder), LoadOptions("fr", "en")).translate(["car"])
    for languages in ("en", "de"), ("fr", "de"), ("de", "en"):
        with pytest.raises(InputError, match="translates fra to eng, not"):
            load_policy(str(folder), LoadOptions(*languages))
    (folder / "manifest.json").write_text("{}")
    assert load_policy(str(folder), LoadOptions("en", "de")).translate(["car"])


@pytest.mark.parametrize(("first_release", "tag"), [(False, ">>pob<<"), (True, ">>por<<")])
def test_a_version_and_its_descendants_keep_the_tag_that_they_were_trained_with(first_release, tag, marian, tmp_path):
    folder, options = marian("en", "pt", opus("por pob")), LoadOptions("en", "pt-BR")
    if first_release:
        (folder / "manifest.json").write_text("{}")
    policy = load_policy(str(folder), options)
    policy.save(tmp_path / "next")
    (tmp_path / "next" / "manifest.json").write_text("{}")
    assert first_token(policy) == first_token(load_policy(str(tmp_path / "next"), options)) == tag


def test_marian_names_a_prompt_that_is_no_tag(load_tiny):
    with pytest.raises(InputError, match="no tag 'to German:', which is the `prompt`"):
        load_tiny("marian", "en", "de", "to German: ")


def test_an_unlisted_encoder_decoder_with_tags_gets_the_projects_languages(tiny_folder, tmp_path):
    tokenizer = hf.AutoTokenizer.from_pretrained(tiny_folder("nllb"))
    config = hf.NllbMoeConfig(vocab_size=len(tokenizer), num_experts=2, **tiny.BART)
    hf.NllbMoeForConditionalGeneration(config).save_pretrained(tmp_path)
    tokenizer.save_pretrained(tmp_path)
    policy = load_policy(str(tmp_path), LoadOptions("fr", "ko"))
    assert first_token(policy) == "fra_Latn"
    assert tokenizer.convert_ids_to_tokens(policy.decoder_start) == ["</s>", "kor_Hang"]
