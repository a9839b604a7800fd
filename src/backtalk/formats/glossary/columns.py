"""Recognising the columns of a glossary by their names."""

import re
from functools import cache

from babel import Locale
from babel.localedata import exists

from backtalk.formats.bilingual.languages import side_of, stated_code
from backtalk.formats.bilingual.tmx import language_distance
from backtalk.formats.rows import ReadOptions
from backtalk.formats.tables.sheet import ESCAPED
from backtalk.text.languages import base_language, language_name

# The names are in lower case, without spaces and punctuation.
_NAMES = {
    "source": "source src sourceterm sourceterms sourcestring sourcetext quelle quelltext ausgangstext",
    "target": "target tgt trg targetterm targetterms targetstring targettext ziel zieltext",
    "keep": "keep donottranslate dnt untranslatable",
    "source language": "sourcelang sourcelanguage sourcelocale srclang",
    "target language": "targetlang targetlanguage targetlocale tgtlang",
    "status": "status termstatus",
    ESCAPED: "backtalkescaped",
}
# These names count only if no column has a name from above, or the name of the language.
_LESS_CERTAIN_NAMES = {
    "source": "term terms word phrase original from name begriff benennung terme término termine",
    "target": "translation translations translated translatedterm preferredtranslation to reference correction "
    "übersetzung traduction traducción traduzione",
}
_BESIDE_LANGUAGE = re.compile(r"(?i)(?<![^\W_])(?:terms?|translation|source|target|text)(?![^\W_])")


def find_columns(cells: list[str], options: ReadOptions) -> dict[str, list[int]]:
    """Return the positions of the columns that fit each role best. More than one position means an ambiguity."""
    ranked: dict[str, dict[tuple[object, ...], list[int]]] = {}
    for position, cell in enumerate(cells):
        rank: tuple[object, ...]
        role = _role(cell, _NAMES)
        if role:
            rank = (0,)
        elif role := _role(cell, _LESS_CERTAIN_NAMES):
            rank = (2,)
        elif role := side_of(code := language_in(cell, options), options):
            rank = 1, language_distance(code, options.source_language if role == "source" else options.target_language)
        else:
            continue
        ranked.setdefault(role, {}).setdefault(rank, []).append(position)
    return {role: by_rank[min(by_rank)] for role, by_rank in ranked.items()}


def language_in(cell: str, options: ReadOptions) -> str | None:
    """Return the code of the language that a cell names, as `de`, `German`, `Englisch` and `Term [de-DE]` do."""
    name = _BESIDE_LANGUAGE.sub("", cell[:100]).strip(" _-:*[]")
    name = name.strip("()") if name.startswith("(") else name
    code = _local_names(options.source_language, options.target_language).get(name.lower())
    code = code or stated_code(name, options)
    return code if language_name(code) else None


def _role(cell: str, names: dict[str, str]) -> str | None:
    name = re.sub(r"[\W_]", "", cell.casefold())
    return next((role for role, known in names.items() if name in known.split()), None)


@cache
def _local_names(*pair: str) -> dict[str, str]:
    """Return the codes of languages by their names in the project's two languages."""
    locales = [Locale.parse(code) for code in map(base_language, pair) if exists(code)]
    return {name.lower(): code for locale in locales for code, name in locale.languages.items() if len(code) == 2}
