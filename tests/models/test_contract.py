"""What every family must do. The real models join in under the `pretrained` mark."""

import pytest
import tiny
import torch
import transformers as hf

from backtalk.models.families.chat_template import INSTRUCTION
from backtalk.models.loading import load_policy
from backtalk.models.policy import LoadOptions
from backtalk.models.revisions import find_revision

REAL = ["google-t5/t5-small", "HuggingFaceTB/SmolLM2-135M-Instruct"]
SENTENCES = ["You see the red bike.", "Hello", "You need the small tent, the old car and the new book."]


@pytest.fixture(scope="module", params=[*tiny.FAMILIES, *(pytest.param(m, marks=pytest.mark.pretrained) for m in REAL)])
def policy(request, tiny_folder):
    name = request.param if request.param in REAL else str(tiny_folder(request.param))
    policy = load_policy(name, LoadOptions("en", "de", precision="float32"), find_revision(name))
    policy.max_target_tokens = 24
    return policy


@pytest.fixture
def prompts(policy):
    return [policy.prompt(sentence) for sentence in SENTENCES]


def assert_rescored_alike(policy, prompts, outputs, temperature=1.0):
    with torch.no_grad():
        logp, mask = policy.score(prompts, [output.ids for output in outputs], temperature=temperature)
    for row, output in enumerate(outputs):
        assert logp[row][mask[row]].tolist() == pytest.approx(output.log_probs, abs=5e-4)
    assert not logp[~mask].any()


@pytest.mark.parametrize("temperature", [1.0, 0.7])
def test_a_sample_has_the_log_probability_that_scoring_gives_alone_or_padded(policy, prompts, temperature):
    outputs = policy.sample(prompts, torch.Generator().manual_seed(1), temperature=temperature)
    assert_rescored_alike(policy, prompts, outputs, temperature)
    for prompt, output in zip(prompts, outputs, strict=True):
        assert_rescored_alike(policy, [prompt], [output], temperature)


def test_copies_that_share_a_beginning_have_their_own_log_probabilities(policy, prompts):
    outputs = policy.sample(prompts, torch.Generator().manual_seed(1), temperature=0.2, copies=3)
    logp, mask = policy.score([p for p in prompts for _ in range(3)], [o.ids for o in outputs], temperature=0.2)
    assert logp[mask].tolist() == pytest.approx([each for output in outputs for each in output.log_probs], abs=2e-3)


def test_attention_dropout_is_on_within_its_block_only(policy, prompts):
    outputs = [output.ids for output in policy.best(prompts)]
    before = policy.score(prompts, outputs)[0]
    with policy.attention_dropout(0.5):
        assert not torch.equal(policy.score(prompts, outputs)[0], before)
    assert torch.equal(policy.score(prompts, outputs)[0], before)


def test_recomputing_leaves_the_gradient_under_attention_dropout_alone(policy, prompts, monkeypatch):
    outputs = [output.ids for output in policy.best(prompts)]
    weights = [weight for weight in policy.model.parameters() if weight.requires_grad]

    def gradient(recompute):
        monkeypatch.setattr(policy, "recompute", recompute)
        torch.manual_seed(0)
        with policy.attention_dropout(0.5):
            logp, _ = policy.score(prompts, outputs)
        return torch.autograd.grad(logp.sum(), weights, materialize_grads=True)

    torch.testing.assert_close(gradient(True), gradient(False))


def test_a_sample_does_not_depend_on_its_batch(policy, prompts, monkeypatch):
    def ids():
        return [each.ids for each in policy.sample(prompts, torch.Generator().manual_seed(1), copies=2)]

    together = ids()
    monkeypatch.setattr("backtalk.models.generation._BATCH_TOKENS", 1)
    assert ids() == together


def test_the_seed_decides_the_sample(policy, prompts):
    first, again, other = (policy.sample(prompts, torch.Generator().manual_seed(s), temperature=2) for s in (1, 1, 2))
    assert first == again != other


@pytest.mark.parametrize("beam", [1, 3])
def test_search_is_the_same_alone_and_in_a_batch(policy, prompts, beam):
    outputs = policy.best(prompts, beam=beam)
    assert [output.ids for output in outputs] == [policy.best([prompt], beam=beam)[0].ids for prompt in prompts]
    assert_rescored_alike(policy, prompts, outputs)


def test_next_logits_continue_the_greedy_output(policy, prompts):
    outputs = [output.ids for output in policy.best(prompts)]
    cuts = [min(row, len(ids) - 1) for row, ids in enumerate(outputs)]
    logits = tiny.next_logits(policy, prompts, [ids[:cut] for ids, cut in zip(outputs, cuts, strict=True)])
    assert logits.argmax(dim=1).tolist() == [ids[cut] for ids, cut in zip(outputs, cuts, strict=True)]


def test_scores_equal_the_loss_of_plain_transformers(policy):
    tokenizer, source, text = policy.vocabulary.tokenizer, "You see the red bike.", "Sie sehen das rote Rad."
    prompt, output = policy.prompt(source), [*policy.vocabulary.encode_target(text).ids, policy.end_ids[0]]
    if policy.model.config.is_encoder_decoder:
        labels = tokenizer(text_target=text)["input_ids"]
        logits = policy.model(input_ids=torch.tensor([prompt]), labels=torch.tensor([labels])).logits[0]
        first = labels.index(output[0])
        assert labels[first : first + len(output)] == output
    else:
        logits, first = policy.model(torch.tensor([prompt + output])).logits[0], len(prompt) - 1
    if policy.model.config.model_type == "marian":
        logits = logits[:, :-1]
    expected = logits[first : first + len(output)].log_softmax(dim=1)[range(len(output)), output]
    torch.testing.assert_close(policy.score([prompt], [output])[0][0], expected, atol=1e-4, rtol=1e-4)


def test_a_span_lands_on_the_tokens_of_its_words(policy):
    text = "Sie  kaufen das grüne Zelt , das grüne Boot"
    tokens = policy.vocabulary.encode_target(text)
    for words, start in [("Sie", 0), ("kaufen", 5), ("grüne Boot", 33), ("Zelt", 22)]:
        covered = tokens.covering(start, start + len(words))
        assert policy.vocabulary.decode([tokens.ids[index] for index in covered]) == words
    assert tokens.covering(len(text), len(text)) == [len(tokens.ids)]
    assert tokens.covering(22, 22) == tokens.covering(22, 26)[:1]


def test_control_tokens_in_text_are_text(policy):
    tokenizer = policy.vocabulary.tokenizer
    control = {*tokenizer.all_special_ids, *policy.end_ids} - {tokenizer.unk_token_id}
    frame = [token for token in policy.prompt("a") if token in control]
    for token in {tokenizer.eos_token, *policy.vocabulary.control_tokens[-3:]}:
        text = f"the {token} car"
        assert [token for token in policy.prompt(text) if token in control] == frame
        assert not control.intersection(policy.vocabulary.encode_target(text).ids)
        assert policy.translate([text])[0].text.count(token) == 1


def test_lines_without_words_come_back_as_they_are(policy):
    lines = ["", " ", "-", "42", "%s", "<br/>", "3.5 / 7 😊"]
    assert [translation.text for translation in policy.translate(lines)] == lines


def test_every_placeholder_is_in_the_translation_once(policy):
    placeholders = ["%1$s", "{{person.name}}", "<b>", "</b>", "😊", "https://example.com/a?b=1", "me@example.com"]
    line = "Hello %1$s, {{person.name}} <b>5 × 3</b> 😊 at https://example.com/a?b=1 or me@example.com"
    text = policy.translate([line])[0].text
    assert [text.count(placeholder) for placeholder in placeholders] == [1] * len(placeholders)
    assert text.index("<b>") < text.index("</b>")


def test_a_saved_policy_translates_alike_in_plain_transformers(policy, prompts, tmp_path):
    policy.save(tmp_path)
    tokenizer, config = hf.AutoTokenizer.from_pretrained(tmp_path), hf.AutoConfig.from_pretrained(tmp_path)
    loader = hf.AutoModelForSeq2SeqLM if config.is_encoder_decoder else hf.AutoModelForCausalLM
    model = loader.from_pretrained(tmp_path)
    for sentence, output in zip(SENTENCES, policy.best(prompts), strict=True):
        if config.model_type == "t5":
            inputs = tokenizer(config.task_specific_params["translation_en_to_de"]["prefix"] + sentence)
        elif config.is_encoder_decoder:
            inputs = tokenizer(">>deu<< " * (config.model_type == "marian") + sentence)
        else:
            turn = {"role": "user", "content": INSTRUCTION.format(source="English", target="German") + sentence}
            if config.model_type == "gemma3":
                turn["content"] = [
                    {"type": "text", "source_lang_code": "en", "target_lang_code": "de", "text": sentence}
                ]
            inputs = tokenizer.apply_chat_template([turn], add_generation_prompt=True)
        generated = model.generate(torch.tensor([inputs["input_ids"]]))[0].tolist()
        given = len(policy.decoder_start) if config.is_encoder_decoder else len(inputs["input_ids"])
        assert generated[given:][: len(output.ids) - 1] == output.ids[:-1]
    assert load_policy(str(tmp_path), LoadOptions("en", "de")).prompt(SENTENCES[0]) == prompts[0]
