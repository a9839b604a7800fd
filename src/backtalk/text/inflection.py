"""The regular inflections of a word, by a table of endings. The rules also generate forms that do not exist."""

import re
from functools import cache

# "y:ies,ied" replaces the ending y of a dictionary form with ies or ied. ":s" appends s to any word.
_NOUNS_AND_ADJECTIVES = {
    "en": ":s s:ses x:xes z:zes ch:ches sh:shes o:oes y:ies f:ves fe:ves sis:ses man:men child:children",
    "de": ":e,en,er,ern,es,em,s e:en,er,em l:ln er:ern in:innen is:isse,issen,isses a:en o:en um:en us:en",
    "fr": ":s,e,es u:ux al:aux ail:aux eux:euse,euses if:ive,ives el:elle,elles en:enne,ennes er:ère,ères",
    "es": ":s,es o:a,as z:ces ón:ones",
    "pt": ":s,es o:a,as ão:ões,ães l:is m:ns",
    "it": "o:i,a,e a:e,i e:i io:i co:chi ca:che go:ghi ga:ghe",
    "nl": ":s,e,en e:en f:ven s:zen heid:heden",
    "ru": ":а,у,ом,е,ы,и,ов,ам,ами,ах а:,ы,и,е,у,ой,ам,ами,ах я:и,е,ю,ей,й,ям,ями,ях о:,а,у,ом,е,ам,ами,ах "
    "е:я,ю,ем,и,й,ям,ями,ях ь:я,ю,ем,е,и,ью,ей,ям,ями,ях ый:ая,ое,ые,ого,ому,ым,ом,ой,ую,ых,ыми",
}
_VERBS = {
    "en": ":ed,ing e:ed,ing y:ied p:pped,pping t:tted,tting l:lled,lling g:gged,gging n:nned,nning",
    "de": "en:e,st,t,te,ten,et,ete,eten ln:le,lt,lte,lten rn:re,rt,rte,rten",
    "fr": "er:e,es,ons,ez,ent,é,ée,és,ées,ant,ait,aient ir:i,ie,is,ies,it,issons,issez,issent",
    "es": "ar:a,as,an,e,en,amos,ado,ada,ados,adas er:e,es,en,a,emos,ido,ida ir:e,es,en,a,imos,ido,ida",
}
_LAST_STEM_VOWEL = re.compile(r"(?:au|[aou])(?=[^aeiouäöü]+(?:e[lnr])?$)", re.IGNORECASE)
_UMLAUT, _NO_UMLAUT = str.maketrans("aouAOU", "äöüÄÖÜ"), str.maketrans("äöü", "aou")


@cache
def _rules(language: str, verb: bool) -> list[tuple[str, str]]:
    table = f"{_NOUNS_AND_ADJECTIVES.get(language, '')} {_VERBS.get(language, '') if verb else ''}"
    rules = (rule.split(":") for rule in table.split())
    return [(base, ending) for base, endings in rules for ending in endings.split(",")]


def has_rules(language: str) -> bool:
    return language in _NOUNS_AND_ADJECTIVES


def is_infinitive(word: str, language: str) -> bool:
    """Return whether the word ends as an infinitive does. In English, any word may be one."""
    return word.islower() and word.endswith(tuple(rule.split(":")[0] for rule in _VERBS.get(language, "").split()))


def inflected_forms(word: str, language: str) -> list[str]:
    """Return the word, followed by the forms that it may take. A word of one or two letters is not inflected."""
    if len(word) < 3:
        return [word]
    stems = [word]
    if language == "de":
        stems.append(_LAST_STEM_VOWEL.sub(lambda vowel: vowel[0][0].translate(_UMLAUT) + vowel[0][1:], word))
    rules = [("", ""), *_rules(language, is_infinitive(word, language))]
    forms = (stem.removesuffix(base) + ending for stem in stems for base, ending in rules if stem.endswith(base))
    return list(dict.fromkeys(forms))


def base_forms(word: str, language: str, *, verb: bool) -> set[str]:
    """Return the lower-case word, and the dictionary forms that it may come from. `verb` adds the endings of verbs."""
    bases = {word.removesuffix(ending) + base for base, ending in _rules(language, verb) if word.endswith(ending)}
    if language == "de":
        bases |= {re.sub("[äöü](?=[^äöü]*$)", lambda vowel: vowel[0].translate(_NO_UMLAUT), base) for base in bases}
    return {word} | {base for base in bases if len(base) >= 3}


def forms_by_word(words: list[str], language: str) -> list[list[str]]:
    """Return the forms of each word of a term. A word before the last may be an adjective with an ending."""
    bases = [[word, *sorted(base_forms(word, language, verb=False))] if word.islower() else [word] for word in words]
    bases[-1:] = [words[-1:]]
    return [list(dict.fromkeys(form for base in each for form in inflected_forms(base, language))) for each in bases]
