"""Our forward pass against plain transformers, and against itself in other forms."""

import copy

import pytest
import tiny
import torch
import transformers as hf
from hypothesis import given
from hypothesis import strategies as st

from backtalk.models.families.stacked import StackedPolicy
from backtalk.models.loading import load_policy
from backtalk.models.network.linear import choose_dtype, speed_up
from backtalk.models.network.passes import Packing
from backtalk.models.policy import LoadOptions

SOURCES = ["You see the red bike.", "You see the red bike.", "Hello", "You see the red bike."]
OUTPUTS = [[7, 8, 9, 10], [7, 8, 11], [7, 8, 9, 12, 13, 14], [7, 8, 9, 10]]
CHAT = ["llama", "mistral", "qwen2", "qwen3"]
CPU = torch.device("cpu")


@pytest.fixture
def gated_t5(tiny_folder, tmp_path):
    torch.manual_seed(0)
    tokenizer = hf.AutoTokenizer.from_pretrained(tiny_folder("t5"))
    sizes = {"d_model": 16, "d_kv": 6, "d_ff": 24, "num_layers": 2, "num_heads": 2, "initializer_factor": 0.5}
    hf.MT5ForConditionalGeneration(hf.MT5Config(vocab_size=len(tokenizer), **sizes)).save_pretrained(tmp_path)
    tokenizer.save_pretrained(tmp_path)
    return tmp_path


@pytest.fixture
def chat_model(tiny_folder, tmp_path):
    def save(kind):
        torch.manual_seed(0)
        tokenizer = hf.AutoTokenizer.from_pretrained(tiny_folder("llama"))
        sizes = {"hidden_size": 24, "intermediate_size": 32, "num_hidden_layers": 2, "initializer_range": 0.3}
        heads = {"num_attention_heads": 4, "num_key_value_heads": 2, "head_dim": 6}
        config = hf.AutoConfig.for_model(kind, vocab_size=len(tokenizer), eos_token_id=0, **sizes, **heads)
        hf.AutoModelForCausalLM.from_config(config).save_pretrained(tmp_path)
        tokenizer.save_pretrained(tmp_path)
        return tmp_path

    return save


def gradients(policy, log_probs):
    policy.model.zero_grad()
    (log_probs * torch.arange(len(log_probs)).cos()).sum().backward()
    return {name: weight.grad for name, weight in policy.model.named_parameters() if weight.grad is not None}


def scored(policy, temperature=0.7):
    logp, mask = policy.score(list(map(policy.prompt, SOURCES)), OUTPUTS, temperature=temperature)
    return logp[mask]


def plainly_scored(policy):
    rows = []
    for source, output in zip(SOURCES, OUTPUTS, strict=True):
        if policy.model.config.is_encoder_decoder:
            inputs = torch.tensor([policy.prompt(source)]), torch.tensor([policy.decoder_start + output[:-1]])
            logits = policy.model(inputs[0], decoder_input_ids=inputs[1]).logits[0, -len(output) :]
        else:
            logits = policy.model(torch.tensor([policy.prompt(source) + output[:-1]])).logits[0, -len(output) :]
        if policy.model.config.model_type == "marian":
            logits = logits[:, :-1]
        rows.append((logits / 0.7).log_softmax(dim=1)[range(len(output)), output])
    return torch.cat(rows)


@pytest.mark.parametrize("frozen", [True, False])
@pytest.mark.parametrize("family", ["t5", "gated_t5", "marian", "nllb", "mbart", *CHAT])
def test_scores_and_gradients_are_those_of_transformers(family, frozen, tiny_folder, chat_model, request, monkeypatch):
    monkeypatch.setattr("backtalk.models.network.head._FEWEST_ROWS", 3)
    monkeypatch.setattr("backtalk.models.network.head._CHUNK_LOGITS", 1)
    folder = request.getfixturevalue(family) if family == "gated_t5" else None
    policy = load_policy(
        str(folder or (chat_model if family in CHAT else tiny_folder)(family)), LoadOptions("en", "de")
    )
    assert isinstance(policy, StackedPolicy)
    if frozen:
        policy.freeze_embeddings()
    ours, theirs = scored(policy), plainly_scored(policy)
    torch.testing.assert_close(ours, theirs, atol=1e-4, rtol=1e-4)
    torch.testing.assert_close(gradients(policy, ours), gradients(policy, theirs), atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize("family", ["t5", "marian", "llama"])
def test_bfloat16_gives_nearly_the_same_gradient_to_float32_weights(family, load_tiny):
    found = []
    for precision in "float32", "bfloat16":
        policy = load_tiny(family, "en", "de", None, precision)
        policy.freeze_embeddings()
        found.append(torch.cat([each.flatten() for each in gradients(policy, scored(policy)).values()]))
    assert found[1].dtype == torch.float32
    assert 0 < (found[0] - found[1]).norm() < 0.1 * found[0].norm()


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_a_layer_follows_its_weight_and_its_copy_does_not(dtype):
    torch.manual_seed(0)
    layer, x = torch.nn.Linear(256, 8), torch.randn(3, 256)
    speed_up(layer, dtype)
    with torch.inference_mode():
        before = layer(x)
    twin = copy.deepcopy(layer)
    with torch.no_grad():
        layer.weight.neg_()
        torch.testing.assert_close(layer(x), x @ layer.weight.T + layer.bias, atol=0.02, rtol=0)
        assert torch.equal(twin(x), before)


def test_auto_takes_bfloat16_only_where_it_is_faster(load_tiny, monkeypatch):
    model = load_tiny("t5").model
    for native, width, expected in (1, 512, torch.bfloat16), (0, 512, torch.float32), (1, 48, torch.float32):
        monkeypatch.setattr(torch.cpu, "get_capabilities", lambda native=native: {"avx512_bf16": native})
        model.get_input_embeddings().embedding_dim = width
        assert choose_dtype("auto", model.cpu()) == expected


@given(st.lists(st.tuples(st.integers(0, 1), st.lists(st.integers(0, 2), min_size=1, max_size=5)), min_size=1))
def test_a_packing_has_one_node_for_each_distinct_beginning(pairs):
    contexts, rows = zip(*pairs, strict=True)
    packing = Packing(rows, CPU, contexts)
    assert len(packing.tokens) == len({(c, *row[: at + 1]) for c, row in pairs for at in range(len(row))})
    assert packing.tokens[packing.nodes][packing.mask].tolist() == [token for row in rows for token in row]
    values = torch.arange(len(packing.tokens))[:, None, None]
    assert torch.equal(packing.gather(packing.spread(values)), values)


@pytest.mark.parametrize("family", ["t5", "nllb", "llama"])
def test_rows_keep_their_past_as_they_fork_move_and_outgrow_the_cache(family, load_tiny):
    policy, generator = load_tiny(family), torch.Generator().manual_seed(0)
    prompts = list(map(policy.prompt, SOURCES))
    written = [[] for _ in prompts]
    with torch.inference_mode():
        cursor = policy.start(prompts)
        for step in range(55):
            rows = torch.randint(len(prompts), (2 + step * 7 % 11,), generator=generator)
            tokens = torch.randint(5, 20, rows.shape, generator=generator)
            cursor.advance(tokens, rows)
            prompts = [prompts[row] for row in rows]
            written = [[*written[row], token] for row, token in zip(rows, tokens.tolist(), strict=True)]
            torch.testing.assert_close(cursor.logits, tiny.next_logits(policy, prompts, written), atol=1e-3, rtol=1e-3)
