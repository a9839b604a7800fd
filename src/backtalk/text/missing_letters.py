"""Restoring capital letters that a model's vocabulary lacks. T5 writes its unknown token for both Ä and Ö."""

import regex

from backtalk.text.languages import base_language

MISSING = "\ufffd"
"""Stands for the unknown token in a model's output."""

# For each language: a letter, and what follows it in the words that start with it.
_WORD_STARTS = {
    "de": {
        "Ö": r"ff|k[ou]|l(?!t|pl)|rt|s(?:t(?!h)|e|op)|de|fen|hr|z",
        "Ä": r"nder|h[nm]|gy|gä|gid|r[azgm]|u[sß]|th|lt|lp|sth|qu|mt|pf|ng|cht|ck|on|tz|st\b|ff?chen",
        "Ü": r"b|pp",
    },
    "fr": {
        "À": r" \w",
        "Ê": r"t[er]",
        "Ç": r"a\b",
        "Î": r"l[eo]",
        "Â": r"g[eé]|me|ne",
        "Œ": r"u[fv]|il",
        "É": r"\p{Ll}",
    },
    "ro": {"Î": r"[nmlțţiş]"},
}
# T5 also writes its unknown token for a German adjective before a noun. One from the name of a place may be in a name.
_ADJECTIVE = regex.compile(
    rf"(?<=[\p{{L}},] ){MISSING}(?=(?!sterr|gyp|thiop|gä)\p{{Ll}}{{1,30}}(?:lich|isch|ig)e[mnrs]? [\p{{Lu}}{MISSING}])"
)


def restore_letters(text: str, language: str) -> str:
    """Replace each `MISSING` at the start of a word by the letter that the rest of the word calls for, if one does."""
    if MISSING not in text:
        return text
    small = {each.start() for each in _ADJECTIVE.finditer(text)}
    for letter, rest in _WORD_STARTS.get(base_language(language), {}).items():
        text = regex.sub(rf"(?<![\w{MISSING}]){MISSING}(?={rest})", letter, text)
    return "".join(letter.lower() if at in small else letter for at, letter in enumerate(text))
