"""Rendering a model's chat template once, to find the text around a sentence and around its translation."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from babel import Locale
from jinja2 import TemplateError

from backtalk.errors import InputError
from backtalk.models.families.language_tags import require_tag
from backtalk.models.policy import LoadOptions
from backtalk.text.languages import base_language, language_name, script_of

INSTRUCTION = "Translate this {source} text to {target}. Answer with the translation only.\n\n"
# Some templates hold today's date. This is the date that Llama 3's templates use if they have no clock.
_DATE = datetime(2024, 7, 26, tzinfo=UTC)
_SENTENCE, _TRANSLATION = "\u2063sentence", "\u2063translation"
# An entry of TranslateGemma's table of languages, such as `"de-CH": "German"`.
_LISTED_CODE = re.compile(r'"([a-z]{2,3}(?:-\w+)*)": *"[A-Z]')


@dataclass(frozen=True)
class RenderedTemplate:
    """A conversation is `before`, the sentence, `after`, `gap`, the translation, and `end`. `gap` is white space."""

    before: str
    after: str
    gap: str
    end: str


def render_template(tokenizer: Any, options: LoadOptions, *, first_release: bool) -> RenderedTemplate:
    if not tokenizer.chat_template:
        raise InputError("This language model has no chat template. Choose its instruction-tuned version.")
    _fix_date(tokenizer)
    turn = {"role": "user", "content": _content(tokenizer.get_chat_template(), options, first_release)}
    prompt = _render(tokenizer, [turn], add_generation_prompt=True)
    if prompt.count(_SENTENCE) != 1:
        raise InputError("This model's chat template does not pass the user's text on unchanged. Choose another model.")
    before, _, after = prompt.partition(_SENTENCE)
    head, _, end = _render(tokenizer, [turn, {"role": "assistant", "content": _TRANSLATION}]).rpartition(_TRANSLATION)
    gap = head.removeprefix(prompt)
    return RenderedTemplate(before, after, gap if gap.isspace() else "", end)


def _fix_date(tokenizer: Any) -> None:
    """Replace the template's clock with a macro. It is saved with a version, so other programs get the same prompt."""
    template, definition = tokenizer.get_chat_template(), "{% macro strftime_now(format) %}"
    if "strftime_now" in template and definition not in template:
        fields = (f"%{letter}" for letter in "aAbBdHIjmMpSyYZ")
        filters = "".join(f" | replace({field!r}, {_DATE.strftime(field)!r})" for field in fields)
        macro = definition + "{{ format | replace('%-', '%')" + filters + " }}{% endmacro %}"
        tokenizer.chat_template = macro + template


def _render(tokenizer: Any, turns: list[dict[str, Any]], **options: bool) -> str:
    try:
        return str(tokenizer.apply_chat_template(turns, tokenize=False, enable_thinking=False, **options))
    except (TemplateError, TypeError) as error:
        raise InputError(f"This model's chat template refuses a request to translate: {error}") from error


def _content(template: str, options: LoadOptions, first_release: bool) -> str | list[dict[str, str]]:
    """Return the user's message: an instruction and the sentence, or the structured message of TranslateGemma."""
    source, target = options.source_language, options.target_language
    if "target_lang_code" not in template:
        name = language_name(target) if first_release else _name_of_variety(target)
        instruction = INSTRUCTION.format(source=language_name(source), target=name)
        return (instruction if options.prompt is None else options.prompt) + _SENTENCE
    if options.prompt:
        raise InputError("This model's chat template has its own instruction. Remove `prompt` from backtalk.toml.")
    if listed := _LISTED_CODE.findall(template):
        source, target = require_tag(source, listed), require_tag(target, listed)
    return [{"type": "text", "source_lang_code": source, "target_lang_code": target, "text": _SENTENCE}]


def _name_of_variety(code: str) -> str | None:
    """Return a name that includes the region or the script: `Brazilian Portuguese`, or `Serbian (Latin)`."""
    english, language, script = Locale("en"), base_language(code), script_of(code)
    subtags = re.split("[-_]", code)[1:]
    for variety in [*map(str.upper, subtags), script] if subtags else []:
        if name := english.languages.get(f"{language}_{variety}"):
            return str(name)
    if script != script_of(language) and script in english.scripts:
        return f"{language_name(code)} ({english.scripts[script]})"
    return language_name(code)
