"""A recurrent encoder-decoder with attention and input feeding (Kreutzer, 2020, §2.1.3).

This file is copied into each saved model, so that transformers alone can load it. It must not import Backtalk.
"""

from dataclasses import dataclass, replace
from typing import Any, ClassVar

import torch
from torch import Tensor, nn
from transformers import GenerationMixin, PreTrainedConfig, PreTrainedModel
from transformers.modeling_outputs import BaseModelOutput, Seq2SeqLMOutput


class RecurrentConfig(PreTrainedConfig):
    """`lexicon` is None for subwords. For whole words, it maps source words to replacements for `<unk>`."""

    model_type = "backtalk-recurrent"

    def __init__(
        self,
        vocab_size: int = 4,
        embedding_size: int = 256,
        hidden_size: int = 256,
        num_hidden_layers: int = 1,
        cell: str = "gru",
        attention: str = "bahdanau",
        dropout: float = 0.0,
        languages: list[str] | None = None,
        lexicon: dict[str, str] | None = None,
        **more: Any,
    ):
        self.vocab_size, self.embedding_size, self.hidden_size = vocab_size, embedding_size, hidden_size
        self.num_hidden_layers, self.cell, self.attention, self.dropout = num_hidden_layers, cell, attention, dropout
        self.languages, self.lexicon = languages, lexicon
        fixed = {"pad_token_id": 0, "eos_token_id": 1, "decoder_start_token_id": 0, "use_cache": False}
        more |= fixed | {"is_encoder_decoder": True, "tie_word_embeddings": True}
        super().__init__(**more)


@dataclass(frozen=True)
class State:
    """The decoder's state between two tokens.

    Attributes:
        memory: [B, S, 2H] the encoder's states, with their [B, S, H] `keys` and [B, S] bool `mask`.
        cells: [B, L, 2, H] each layer's state and, for an LSTM, its cell.
        output: [B, E] the attentional state of eq. 11, which is fed to the next step.
        attention: [B, S] the attention weights of eq. 14, from which `output` was computed.
    """

    memory: Tensor
    keys: Tensor
    mask: Tensor
    cells: Tensor
    output: Tensor
    attention: Tensor

    def take(self, rows: Tensor | slice) -> "State":
        return State(**{name: value[rows] for name, value in vars(self).items()})


class Encoder(nn.Module):
    main_input_name = "input_ids"

    def __init__(self, config: RecurrentConfig):
        super().__init__()
        self.embedding = nn.Embedding(config.vocab_size, config.embedding_size)
        self.dropout = nn.Dropout(config.dropout)
        network, layers = nn.LSTM if config.cell == "lstm" else nn.GRU, config.num_hidden_layers
        self.layers = nn.ModuleList(
            network(size, config.hidden_size, batch_first=True, bidirectional=True)
            for size in [config.embedding_size] + [2 * config.hidden_size] * (layers - 1)
        )

    def embed(self, ids: Tensor) -> Tensor:
        embedded: Tensor = self.dropout(self.embedding(ids) * self.embedding.embedding_dim**0.5)
        return embedded

    def forward(self, input_ids: Tensor, attention_mask: Tensor | None = None, **_: Any) -> BaseModelOutput:
        lengths = (torch.ones_like(input_ids) if attention_mask is None else attention_mask).sum(dim=1).cpu()
        packed = nn.utils.rnn.pack_padded_sequence(self.embed(input_ids), lengths, True, enforce_sorted=False)
        # cuDNN has no backward pass outside training mode.
        with torch.backends.cudnn.flags(enabled=self.training or not torch.is_grad_enabled()):
            for depth, layer in enumerate(self.layers):
                packed, _last = layer(packed._replace(data=self.dropout(packed.data)) if depth else packed)
        states: Any = nn.utils.rnn.pad_packed_sequence(packed, True, total_length=input_ids.shape[1])[0]
        return BaseModelOutput(last_hidden_state=states)


class RecurrentTranslator(PreTrainedModel, GenerationMixin):
    """One embedding matrix serves both languages, and is tied to the output layer."""

    config_class = RecurrentConfig
    _tied_weights_keys: ClassVar = {"lm_head.weight": "encoder.embedding.weight"}  # type: ignore[misc]

    def __init__(self, config: RecurrentConfig):
        super().__init__(config)
        size, hidden, layers = config.embedding_size, config.hidden_size, config.num_hidden_layers
        self.encoder, self.dropout = Encoder(config), nn.Dropout(config.dropout)
        self.bridge, self.key = nn.Linear(2 * hidden, layers * 2 * hidden), nn.Linear(2 * hidden, hidden, bias=False)
        cell = nn.LSTMCell if config.cell == "lstm" else nn.GRUCell
        self.cells = nn.ModuleList(cell(hidden if depth else 2 * size, hidden) for depth in range(layers))
        if config.attention == "bahdanau":
            self.query, self.energy = nn.Linear(hidden, hidden), nn.Linear(hidden, 1, bias=False)
        self.combine = nn.Linear(3 * hidden, size)
        self.lm_head: nn.Linear = nn.Linear(size, config.vocab_size)
        self.post_init()  # type: ignore[no-untyped-call]

    def _init_weights(self, module: nn.Module) -> None:
        if isinstance(module, nn.Embedding):
            nn.init.normal_(module.weight, std=0.5 * module.embedding_dim**-0.5)
        elif module is self.lm_head:
            nn.init.zeros_(self.lm_head.bias)
        elif isinstance(module, nn.Linear | nn.RNNBase | nn.RNNCellBase):
            module.reset_parameters()

    def get_encoder(self, modality: str | None = None) -> Encoder:
        return self.encoder

    def get_input_embeddings(self) -> nn.Embedding:
        return self.encoder.embedding

    def get_output_embeddings(self) -> nn.Linear:
        return self.lm_head

    def begin(self, memory: Tensor, mask: Tensor) -> State:
        """Return the decoder's first state, which is computed from the mean of the encoder's states."""
        mean = (memory * mask[:, :, None]).sum(dim=1) / mask.sum(dim=1, keepdim=True)
        cells = self.bridge(mean).tanh().view(len(memory), len(self.cells), 2, -1)
        output = memory.new_zeros(len(memory), self.config.embedding_size)
        return State(self.dropout(memory), self.key(memory), mask, cells, output, memory.new_zeros(mask.shape))

    def step(self, state: State, embedded: Tensor, attention_dropout: float = 0.0) -> State:
        """Return the next state, given the [B, E] embedding of the last token."""
        hidden, cells = torch.cat([embedded, state.output], dim=1), []
        for depth, (cell, before) in enumerate(zip(self.cells, state.cells.unbind(dim=1), strict=True)):
            given, both = self.dropout(hidden) if depth else hidden, before.unbind(dim=1)
            after = cell(given, both) if isinstance(cell, nn.LSTMCell) else (cell(given, both[0]), both[1])
            hidden = after[0]
            cells.append(torch.stack(after, dim=1))
        if self.config.attention == "bahdanau":
            scores = self.energy((state.keys + self.query(hidden)[:, None]).tanh())[:, :, 0]
        else:
            scores = (state.keys * hidden[:, None]).sum(dim=2)
        attention = scores.masked_fill(~state.mask, -torch.inf).softmax(dim=1)
        context = (nn.functional.dropout(attention, attention_dropout)[:, None] @ state.memory)[:, 0]
        output = self.dropout(self.combine(torch.cat([hidden, context], dim=1)).tanh())
        return replace(state, cells=torch.stack(cells, dim=1), output=output, attention=attention)

    def follow(self, state: State, inputs: Tensor, attention_dropout: float = 0.0) -> tuple[Tensor, Tensor]:
        """Return the [B, T, E] outputs and the [B, T, S] attention after each of the [B, T] inputs."""
        outputs, attention = [], []
        for embedded in self.encoder.embed(inputs).unbind(dim=1):
            state = self.step(state, embedded, attention_dropout)
            outputs.append(state.output)
            attention.append(state.attention)
        return torch.stack(outputs, dim=1), torch.stack(attention, dim=1)

    def forward(
        self,
        input_ids: Tensor | None = None,
        attention_mask: Tensor | None = None,
        decoder_input_ids: Tensor | None = None,
        encoder_outputs: BaseModelOutput | None = None,
        labels: Tensor | None = None,
        **_: Any,
    ) -> Seq2SeqLMOutput:
        memory: Any = (encoder_outputs or self.encoder(input_ids, attention_mask)).last_hidden_state
        mask = memory.new_ones(memory.shape[:2]) if attention_mask is None else attention_mask
        if decoder_input_ids is None:
            if labels is None:
                raise ValueError("Give `decoder_input_ids` or `labels`.")
            decoder_input_ids = nn.functional.pad(labels.clamp(min=0), (1, -1))
        logits = self.lm_head(self.follow(self.begin(memory, mask.bool()), decoder_input_ids)[0])
        loss: Any = None if labels is None else nn.functional.cross_entropy(logits.transpose(1, 2), labels)
        return Seq2SeqLMOutput(loss=loss, logits=logits)
