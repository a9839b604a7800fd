"""The words that must never pass from one sentence into the translation of another: numbers, names and negations."""

from dataclasses import dataclass

import regex

from backtalk.text.languages import base_language
from backtalk.text.words import CharRange, find_words

_NEGATIONS = {
    "en": r"not|no|never|none|nothing|nobody|nowhere|neither|nor|without|cannot|unable|\w+n['’]t"
    r"|(?:do|does|did|is|are|was|wo|ca|could|would|should|has|have)nt",
    "de": r"nicht|nichts|nein|nie|niemals|niemand\w*|nirgend\w*|kein\w*|weder|ohne",
    "fr": r"ne|n(?=['’])|pas|non|jamais|rien|aucun\w*|ni|sans",
    "es": r"no|nunca|jamás|nada|nadie|ning[uú]n\w*|ni|sin|tampoco",
    "it": r"non|no|mai|niente|nulla|nessun\w*|né|senza",
    "pt": r"não|nunca|jamais|nada|ninguém|nenhum\w*|nem|sem",
    "nl": r"niet|niets|nee|nooit|niemand|nergens|geen|noch|zonder",
    "ro": r"nu|niciodată|nimic|nimeni|nici\w*|fără",
    "sv": r"inte|ej|nej|aldrig|inge[nt]\w*|inga|utan",
    "da": r"ikke|nej|aldrig|ingen\w*|intet|uden",
    "nb": r"ikke|nei|aldri|ingen\w*|uten",
    "fi": r"ei|en|et|emme|ette|eivät|älä|älkää|ilman",
    "pl": r"nie|nigdy|nic|nikt|żad\w+|ani|bez",
    "cs": r"ne\w*|nikdy|nic|nikdo|žádn\w+|ani|bez",
    "hu": r"nem|ne|nincs\w*|soha|sem\w*|senki|nélkül",
    "tr": r"değil\w*|yok\w*|hayır|asla|hiç\w*|\w+m[aeıiuü](?:z|y|d[ıi])\w*",
    "ru": r"не|нет|ни|нельзя|никогда|ничего|никто|без",
    "uk": r"не|ні|немає|ніколи|нічого|ніхто|без",
    "el": r"δεν?|μην?|όχι|ποτέ|τίποτα|χωρίς",
    "ar": r"و?(?:لا|لم|لن|ليس\w*|غير|بدون)",
    "he": r"[וש]?(?:לא|אין|אל|בלי|ללא)",
    "hi": r"नहीं|न|मत|बिना",
    "id": r"tidak|tak|bukan|belum|jangan|tanpa",
    "vi": r"không|chưa|chẳng|đừng",
}
_UNSPACED_NEGATIONS = {
    "zh": "[不没沒无無未别別勿非]",
    "ja": "ない|なかっ|ません|なく|[不無未非]",
    "ko": "않|없|못|아니|안 ",
}
_NUMERALS = {
    "en": "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen "
    "seventeen eighteen nineteen twenty thirty forty fifty sixty seventy eighty ninety hundred thousand million "
    "first second third twice half",
    "de": "null eins zwei drei vier fünf sechs sieben acht neun zehn elf zwölf zwanzig dreißig hundert tausend",
    "fr": "zéro deux trois quatre cinq six sept huit neuf dix onze douze quinze vingt trente cent mille",
    "es": "cero uno dos tres cuatro cinco seis siete ocho nueve diez once doce quince veinte treinta cien mil",
    "it": "zero due tre quattro cinque sei sette otto nove dieci undici dodici quindici venti trenta cento mille",
    "pt": "zero dois duas três quatro cinco seis sete oito nove dez onze doze quinze vinte trinta cem mil",
    "nl": "nul twee drie vier vijf zes zeven acht negen tien elf twaalf vijftien twintig dertig honderd duizend",
}
# These languages capitalise every noun, so a capital letter does not mark a name.
_CAPITALISED_NOUNS = ("de", "lb")
_DIGIT = regex.compile(r"\d")


def _negations(language: str) -> str | None:
    language = {"no": "nb"}.get(base_language(language), base_language(language))
    return rf"(?i)\b(?:{_NEGATIONS[language]})\b" if language in _NEGATIONS else _UNSPACED_NEGATIONS.get(language)


def count_negations(text: str, language: str) -> int:
    return len(regex.findall(pattern, text)) if (pattern := _negations(language)) else 0


def is_negated(text: str, language: str) -> bool | None:
    """Whether a text has a negation. None if the language's negations are not listed."""
    return count_negations(text, language) > 0 if _negations(language) else None


@dataclass(frozen=True)
class Specifics:
    """What a masked sentence and its translation say that may be untrue of another sentence.

    Attributes:
        located: the range of each number, name and placeholder in the translation, with its word in lower case.
        unlocated: the source's numbers and names, in lower case, that the translation writes in another way.
        candidates: the range of each word in the translation that may stand for one of those.
        negations: the range of each negation in the translation; None if they cannot be found.
    """

    negated: bool | None
    located: list[tuple[CharRange, str]]
    unlocated: frozenset[str]
    candidates: list[CharRange]
    negations: list[CharRange] | None

    @classmethod
    def of(cls, source: str, translation: str, source_language: str, target_language: str) -> "Specifics":
        words, written = [word[0] for word in find_words(source)], find_words(translation)
        numerals, target_numerals = (
            _NUMERALS.get(base_language(each), "").split() for each in (source_language, target_language)
        )
        shared = {word.casefold() for word in words}
        specific = {word.casefold() for word in words if _DIGIT.search(word) or word.casefold() in numerals}
        if base_language(source_language) not in _CAPITALISED_NOUNS:
            specific |= {word.casefold() for word in words[1:] if len(word) > 1 and word[0].isupper()}
        located = [
            (word.span(), folded)
            for word in written
            if _DIGIT.search(folded := word[0].casefold())
            or folded in specific
            or (folded in shared and len(folded) > 2 and word[0][0].isupper())
        ]
        # In a script without capitals, every word is a candidate.
        candidates = [word.span() for word in written if not word[0].islower() or word[0] in target_numerals]
        pattern = _negations(target_language)
        negations = [found.span() for found in regex.finditer(pattern, translation)] if pattern else []
        unlocated = frozenset(specific - {word for _, word in located})
        return cls(is_negated(source, source_language), located, unlocated, candidates, negations or None)

    def forbidden(self, words: set[str], negated: bool | None) -> tuple[list[CharRange], bool] | None:
        """Return the parts of the translation that a new sentence must not take, or None if it may take no part.

        `words` are those of the new sentence, in lower case, and `negated` says whether it has a negation. The flag is
        True if the other parts may still hold such a fact, as a month's name in lower case would.
        """
        ranges = [place for place, word in self.located if word not in words]
        other_negation, other_names = bool(self.negated and not negated), not self.unlocated <= words
        if other_negation:
            if self.negations is None:
                return None
            ranges += self.negations
        return sorted({*ranges, *(self.candidates if other_names else ())}), other_negation or other_names
