import shutil

import pytest
import tiny
import torch
import transformers as hf

from backtalk import BacktalkError, InputError
from backtalk.models.loading import describe_model, empty_policy, load_policy
from backtalk.models.policy import LoadOptions
from backtalk.models.revisions import find_revision

EN_DE = LoadOptions("en", "de")


def tokens(policy, ids):
    return policy.vocabulary.tokenizer.convert_ids_to_tokens(ids)


@pytest.mark.parametrize(
    ("family", "before", "after", "start"),
    [
        ("nllb", ["fra_Latn"], ["</s>"], ["</s>", "deu_Latn"]),
        ("m2m100", ["__fr__"], ["</s>"], ["</s>", "__de__"]),
        ("mbart50", ["fr_XX"], ["</s>"], ["</s>", "de_DE"]),
        ("mbart", [], ["</s>", "fr_XX"], ["de_DE"]),
    ],
)
def test_plain_codes_become_tags_that_survive_saving(load_tiny, tmp_path, family, before, after, start):
    policy = load_tiny(family, "fr", "de")
    assert tokens(policy, policy.prompt("")) == before + after
    assert tokens(policy, policy.decoder_start) == start
    policy.save(tmp_path)
    assert hf.AutoTokenizer.from_pretrained(tmp_path)("")["input_ids"] == policy.prompt("")
    assert len(policy.score([policy.prompt("car")], [policy.end_ids])[0][0]) == 1


def test_the_tokenizers_own_language_state_does_not_matter(load_tiny):
    policy = load_tiny("nllb")
    before = policy.prompt("car")
    policy.vocabulary.tokenizer.src_lang = "fra_Latn"
    assert policy.prompt("car") == before


@pytest.mark.parametrize(("family", "language"), [("mbart50", "is"), ("nllb", "haw"), ("marian", "ja"), ("t5", "fr")])
def test_a_language_that_the_model_lacks_is_refused(load_tiny, family, language):
    with pytest.raises(InputError, match=rf"\b{language}\b"):
        load_tiny(family, "en", language)


def test_marian_refuses_another_source_language(load_tiny):
    with pytest.raises(InputError, match="translates en to"):
        load_tiny("marian", "fr", "de")


def test_mbart_scores_a_cut_output_as_the_start_of_the_whole(load_tiny):
    policy = load_tiny("mbart")
    prompt, whole = policy.prompt("the car"), [*policy.vocabulary.encode_target("das rote Auto").ids, *policy.end_ids]
    logp, _ = policy.score([prompt, prompt], [whole, whole[:2]])
    torch.testing.assert_close(logp[1, :2], logp[0, :2])


def test_marian_segments_targets_with_the_target_model(load_tiny):
    vocabulary = load_tiny("marian").vocabulary
    assert len(vocabulary.encode_target("Zelt").ids) < len(vocabulary.encode_source("Zelt"))


def test_marians_start_embedding_stays_zero_and_is_never_written(load_tiny):
    policy = load_tiny("marian")
    weight = policy.model.get_input_embeddings().weight
    before, optimizer = weight.detach().clone(), torch.optim.AdamW(policy.model.parameters())
    policy.score([policy.prompt("the car")], [[5, 6, 0]])[0].sum().backward()
    optimizer.step()
    assert not weight[policy.pad_id].any()
    assert not torch.equal(weight, before)
    assert tiny.next_logits(policy, [policy.prompt("car")], [[]])[0, policy.pad_id] == -torch.inf


def test_t5_takes_its_prefix_from_the_config_or_the_settings(load_tiny):
    for task, prefix in [(("en", "de"), "de:"), (("en", "fr", "to French: "), "to French:")]:
        policy = load_tiny("t5", *task)
        assert policy.vocabulary.decode(policy.prompt("car")) == f"{prefix} car"


def test_half_precision_checkpoints_load_in_float32(load_tiny, tmp_path):
    policy = load_tiny("t5")
    policy.model.half()
    policy.save(tmp_path)
    assert {weight.dtype for weight in load_policy(str(tmp_path), EN_DE).model.parameters()} == {torch.float32}


def test_a_chat_model_is_taught_its_templates_end_token_and_stops_at_any(load_tiny):
    policy = load_tiny("llama")
    assert tokens(policy, policy.end_ids) == ["<|end|>", "<|endoftext|>"]
    bias = torch.zeros(policy.model.config.vocab_size).index_fill(0, torch.tensor(policy.end_ids[1]), 100)
    policy.model.lm_head.register_forward_hook(lambda *call: call[2] + bias)
    assert policy.best([policy.prompt("car")])[0].ids == [policy.end_ids[1]]


def test_pickled_weights_load(tiny_folder, load_tiny, tmp_path):
    policy = load_tiny("marian")
    folder = shutil.copytree(tiny_folder("marian"), tmp_path / "old", ignore=shutil.ignore_patterns("*.safetensors"))
    torch.save(policy.model.state_dict(), folder / "pytorch_model.bin")
    assert load_policy(str(folder), EN_DE).translate(["the car"]) == policy.translate(["the car"])


def test_a_folder_that_is_no_model_or_is_damaged_gets_a_message(tiny_folder, tmp_path):
    with pytest.raises(BacktalkError, match="Cannot load the model"):
        load_policy(str(tmp_path), EN_DE)
    folder = shutil.copytree(tiny_folder("t5"), tmp_path / "cut")
    (folder / "model.safetensors").write_bytes(b"cut short")
    with pytest.raises(BacktalkError, match="Cannot load the model"):
        load_policy(str(folder), EN_DE)


@pytest.mark.pretrained
def test_t5_small_is_never_taught_a_stand_in_for_what_it_cannot_write():
    policy = load_policy("google-t5/t5-small", EN_DE, find_revision("google-t5/t5-small"))
    tokens = policy.vocabulary.encode_target("Öl kostet ½ Euro × 2")
    assert tokens.unwritable == ["Ö", "½", "×"]
    taught = [token for token, learnable in zip(tokens.ids, tokens.learnable, strict=True) if learnable]
    assert policy.vocabulary.decode(taught) == "l kostet Euro 2"
    assert policy.translate(["Mr Muñoz wants ½ of it."])[0].text.count("Muñoz") == 1
    assert "½" in policy.translate(["Mr Muñoz wants ½ of it."])[0].text


def test_an_unlisted_encoder_decoder_takes_its_special_tokens_from_its_tokenizer(load_tiny):
    policy = load_tiny("bart", "en", "de", "You")
    assert tokens(policy, policy.prompt("")) == ["<s>", "You", "</s>"]
    assert tokens(policy, policy.decoder_start) == ["</s>", "<s>"]


@pytest.mark.parametrize("model_type", ["pegasus", "umt5"])
def test_other_unlisted_encoder_decoders_score_their_samples_alike(model_type, tiny_folder, tmp_path):
    tokenizer = hf.AutoTokenizer.from_pretrained(tiny_folder("t5"))
    sizes = tiny.BART if model_type == "pegasus" else {"d_model": 16, "d_kv": 8, "d_ff": 16, "num_layers": 1}
    config = hf.AutoConfig.for_model(model_type, vocab_size=len(tokenizer), decoder_start_token_id=0, **sizes)
    torch.manual_seed(0)
    hf.AutoModelForSeq2SeqLM.from_config(config).save_pretrained(tmp_path)
    tokenizer.save_pretrained(tmp_path)
    policy = load_policy(str(tmp_path), EN_DE)
    prompts = [policy.prompt("You see the red bike."), policy.prompt("car")]
    outputs = policy.sample(prompts, torch.Generator().manual_seed(0))
    logp, mask = policy.score(prompts, [output.ids for output in outputs])
    assert logp[mask].tolist() == pytest.approx([each for output in outputs for each in output.log_probs], abs=1e-3)


@pytest.mark.parametrize("family", ["t5", "marian", "m2m100", "mbart50", "bart", "llama", "gru"])
def test_a_description_and_the_weights_rebuild_a_policy(family, load_tiny):
    policy = load_tiny(family)
    rebuilt = empty_policy(describe_model(policy))
    with torch.no_grad():
        for tensors in (torch.nn.Module.parameters, torch.nn.Module.buffers):
            for empty, loaded in zip(tensors(rebuilt.model), tensors(policy.model), strict=True):
                assert empty.requires_grad == loaded.requires_grad
                empty.copy_(loaded)
    assert type(rebuilt) is type(policy)
    assert rebuilt.end_ids == policy.end_ids
    [output], [expected] = (each.best([each.prompt("the car")]) for each in (rebuilt, policy))
    assert output.ids == expected.ids
    assert output.log_probs == pytest.approx(expected.log_probs, abs=1e-4)
