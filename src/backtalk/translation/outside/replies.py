"""Finding the translation in a language model's reply, and telling when the model chats, explains or obeys instead."""

import regex

from backtalk.text.defects import is_copy, is_wrong_language
from backtalk.text.languages import base_language, full_name
from backtalk.translation.checks import Checker, comparable_length

_REASONING = regex.compile(r"(?s)\A.*</think>|\A\s*<think>.*")
_QUOTED = regex.compile(r'(?s)["“„«]([^"“”„«»]*)["”“»]')
_QUOTE = regex.compile(r'["“”„«»]')
# A remark on the translation is set off from the translation by one of these signs.
_REMARK_SIGN = regex.compile(r'[:：(（\["“„«]')
_ABOUT_TRANSLATING = regex.compile(
    r"(?i)translat|übersetz|tradu[cçzk]|vertal|översätt|oversæt|tłumacz|překlad|перевод|переклад|翻[译訳譯]|번역"
)
_ENGLISH_CHAT = regex.compile(
    r"(?i)\b(?:here(?: is|'s|’s) (?:the|your|my)|as an AI|I(?:'m|’m| am) sorry|I can(?:not|'t|’t)|note:)"
)
# A reply with less than this share of the source's length, such as "OK", has followed the text.
_SHORTEST, _SPARE_LENGTH = 0.3, 6


def without_reasoning(reply: str) -> str:
    return _REASONING.sub("", reply).strip()


def translation_in(reply: str, sentence: str, checker: Checker) -> str | None:
    """Return the reply without a label and quotation marks around it, or None if it is not just a translation."""
    text = reply.removeprefix(f"{full_name(checker.target_language)}:").strip()
    if not _QUOTE.search(sentence) and (quoted := _QUOTED.fullmatch(text)):
        text = quoted[1].strip()
    has_more_signs = len(_REMARK_SIGN.findall(text)) > len(_REMARK_SIGN.findall(sentence))
    signs_of_chat = (
        len(text.splitlines()) != 1,
        has_more_signs and _ABOUT_TRANSLATING.search(text) and not _ABOUT_TRANSLATING.search(sentence),
        base_language(checker.target_language) != "en" and _ENGLISH_CHAT.search(text) and not is_copy(sentence, text),
        comparable_length(text) + _SPARE_LENGTH < _SHORTEST * comparable_length(sentence),
        "too long" in checker.defects(sentence, (text, True)),
        is_wrong_language(text, checker.target_language) and not is_copy(sentence, text),
    )
    return None if any(signs_of_chat) else text
