"""T5 and its kin, which are told their task by a prefix."""

from typing import Any

from backtalk.errors import InputError
from backtalk.models.families.seq2seq import Seq2SeqPolicy
from backtalk.models.network.architectures import t5_stack
from backtalk.models.network.stack import Stack
from backtalk.models.policy import LoadOptions
from backtalk.text.languages import base_language, language_name


class T5Policy(Seq2SeqPolicy):
    # T5's weights are some ten times as large as other families'.
    learning_rate = 5e-4

    def __init__(self, model: Any, tokenizer: Any, task: LoadOptions):
        super().__init__(model, tokenizer, task)
        tasks = getattr(model.config, "task_specific_params", None) or {}
        name = f"translation_{base_language(task.source_language)}_to_{base_language(task.target_language)}"
        known = [other.removeprefix("translation_") for other in tasks if other.startswith("translation_")]
        if task.prompt is not None:
            prefix = task.prompt
        elif name in tasks:
            prefix = tasks[name]["prefix"]
        elif known:
            raise InputError(
                f"This model translates {', '.join(known).replace('_', ' ')}, not {task.source_language} to "
                f"{task.target_language}. Choose another model, or set its prefix as `prompt` in backtalk.toml."
            )
        else:
            prefix = f"translate {language_name(task.source_language)} to {language_name(task.target_language)}: "
        self.before_source = tokenizer(prefix.strip(), add_special_tokens=False)["input_ids"]
        # A saved version names the prefix that it was trained with.
        model.config.task_specific_params = {**tasks, name: {"prefix": prefix}}

    def encoder(self) -> Stack:
        return t5_stack(self.model.encoder, self.dtype)

    def decoder(self) -> Stack:
        config = self.model.config
        scale = config.d_model**-0.5 if config.model_type == "t5" and config.scale_decoder_outputs else 1.0
        return t5_stack(self.model.decoder, self.dtype, scale)
