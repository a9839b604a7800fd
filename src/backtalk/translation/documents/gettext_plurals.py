"""The plural forms of gettext, which PO files and some XLIFF files number from 0."""

import gettext
import re

from babel import UnknownLocaleError
from babel.messages.plurals import get_plural

from backtalk.text.languages import base_language
from backtalk.text.plurals import WHOLE_NUMBERS

MAX_FORMS = 10


def usual_rule(language: str) -> str:
    """Return the language's `Plural-Forms`."""
    try:
        return str(get_plural("pt_PT" if re.fullmatch("(?i)pt[-_]pt", language) else base_language(language)))
    except (UnknownLocaleError, ValueError):
        return str(get_plural("en"))


def numbers_by_form(rule: str) -> list[list[int]] | None:
    """Return some numbers for each form of a `Plural-Forms`, or None if it is not valid."""
    stated = re.fullmatch(r"\s*nplurals\s*=\s*(\d{1,2})\s*;\s*plural\s*=([^;]*)[;\s]*", rule)
    if not stated or not 0 < int(stated[1]) <= MAX_FORMS:
        return None
    forms: dict[int, list[int]] = {form: [] for form in range(int(stated[1]))}
    try:
        form_of = gettext.c2py(stated[2].strip())
        for number in WHOLE_NUMBERS:
            forms[form_of(number)].append(number)
    except (ValueError, ArithmeticError, SyntaxError, KeyError):
        return None
    return list(forms.values())
