"""Finding e-mail addresses and phone numbers, so that they can be blanked before a text is stored.

Phone numbers are found by their shape, because the country is unknown and people mistype them. Digits in an unusual
shape count as a phone number only after a word such as "phone" or "call".
"""

import unicodedata
from collections.abc import Iterator

import regex

# If two phone numbers are adjacent, the second may be recognised only after the first is removed.
_MAX_PASSES = 8

# Scripts in which no space separates an address or a number from the words around it.
_UNSPACED = r"\p{scx=Han}\p{scx=Hiragana}\p{scx=Katakana}\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_LETTER = rf"[[\p{{L}}\p{{M}}]--[{_UNSPACED}]]"
_ALNUM = rf"[{_LETTER}0-9]"

_AT = regex.compile(r"@|%40")
_LOCAL_PART = regex.compile(rf"(?rV1)[{_ALNUM}_](?:[{_ALNUM}_.+\-]|%2[Bb]|(?<={_ALNUM})['’](?={_ALNUM})){{0,255}}")
_DOMAIN = regex.compile(rf"(?V1)(?:[{_ALNUM}\-]{{1,63}}+\.){{1,8}}(?:xn--[a-z0-9\-]{{2,59}}|{_LETTER}{{2,63}})")

_END = rf"(?!{_ALNUM}|[.:][0-9]|,[0-9]{{1,2}}(?![0-9]))"
_WHOLE = rf"{_END}(?!-[0-9]|/[0-9]{{1,2}}(?![0-9]))"
_WORD_START = rf"(?<!{_LETTER})"
# An opening bracket is part of the number if it encloses an area code, but not the whole number.
_BRACKET = r"(?:\((?=\+?[0-9]{1,6}\)))?"
_DAY, _MONTH, _YEAR = r"(?:[12][0-9]|3[01]|0?[1-9])", r"(?:1[0-2]|0?[1-9])", r"(?:1[5-9]|20)[0-9]{2}"
_DATE = "|".join(
    [
        *(rf"{_DAY}[{gap}]{_DAY}[{gap}](?:{_YEAR}|[0-9]{{2}})" for gap in "./-"),
        rf"{_YEAR}[./\-]{_MONTH}[./\-]{_DAY}",
        rf"{_DAY}\.? {_MONTH}\.? {_YEAR}|{_MONTH}[./]{_YEAR}|{_DAY}\.{_MONTH}\.(?= ?-)",
    ]
)
_TIME = r"(?:[01]?[0-9]|2[0-4])[.:][0-5][0-9](?::[0-5][0-9])?"
_FOUR_DIGIT_TIME = r"(?:[01][0-9]|2[0-4])[0134][05]"
_BYTE = r"(?:25[0-5]|2[0-4][0-9]|1[0-9]{2}|[1-9]?[0-9])"
_UNIT = r"(?:[\p{Sc}%円元원]|(?i:eur|euros?|usd|dollars?|gbp|chf|jpy|cny|rub|kr|zł|km|kg|bytes?)\b)"
_AMOUNT = r"[1-9][0-9]{0,14}(?:[ .,'][0-9]{3}){0,5}(?:[.,][0-9]{1,2})?"
_DATE_OR_TIME = rf"(?:(?:{_DATE}|{_TIME})(?:-(?:{_DATE}|{_TIME}))?{_WHOLE})"
_OTHER_NUMBER = "|".join(
    [
        _DATE_OR_TIME,
        rf"(?:{_YEAR}(?:[ /\-]{_YEAR})++|{_FOUR_DIGIT_TIME} ?- ?{_FOUR_DIGIT_TIME}){_WHOLE}",
        rf"{_BYTE}(?:\.{_BYTE}){{3}}{_END}",
        rf"\+?{_AMOUNT} ?{_UNIT}|(?<=\p{{Sc}} ?|\b(?:EUR|USD|GBP|CHF) ){_AMOUNT}{_WHOLE}",
        # Numbers with grouped thousands, and the digit groups of card numbers, account numbers and lists.
        rf"[1-9][0-9]?(?: [0-9]{{3}}){{2,5}}{_WHOLE}(?! [0-9])",
        rf"\+?[1-9][0-9]{{0,2}}(?:[ .]000| [0-9]{{3}} 000){{1,4}}{_WHOLE}(?! [0-9])",
        rf"(?!0)[0-9]{{4}}(?:[ \-][0-9]{{4}}(?![0-9])){{2,}}+|(?!0)[0-9]{{2}}(?: [0-9]{{2}}{_WHOLE}){{5,}}+",
    ]
)

_GAP = r"(?:\)?(?: ?[/\-] ?|\.| \. )\(?|\)? {0,2}\(?)"
_EXTENSION = rf"(?: ?(?i:x|ext\.?) ?[0-9]{{1,5}}{_END})?"


def _more_digits(least: int, most: int) -> str:
    """Return a pattern for the remaining digits of a phone number. After `least` digits, a date or time ends it."""
    return rf"(?:{_GAP}[0-9]){{{least}}}(?:[0-9]|(?! {_DATE_OR_TIME}){_GAP}[0-9]){{0,{most - least}}}{_END}"


def _groups(*lengths: int | str, gap: str = r"[ .\-]") -> str:
    return gap.join(f"[0-9]{{{length}}}" for length in lengths)


_PHONE_WORD = (
    rf"(?<=(?i:{_WORD_START}"
    r"(?:t[eé]l|t[eé]l[eé](?:f|ph)on\p{L}{0,8}|phone|mobile?|móvil|cell|celular|handy(?:nummer)?|rufnummer"
    r"|fax|call|sms|whatsapp|wa\.me/|тел|телефон\p{L}{0,2}|هاتف)|电话|電話|手机|手機|携帯|전화)"
    r"(?i: (?:number|no|nr|me|us|is|ist|lautet|at|on)|号码|番号|번호|[是は]){0,3}[ .:=]{0,4})"
)
_ORDER_WORD = (
    rf"(?<=(?i:{_WORD_START}(?:order|invoice|tracking|ticket|reference|id|isbn|version|build|commande|pedido"
    r"|(?:bestell|rechnungs|kunden|auftrags|sendungs)(?:nummer|nr)|bestellung)|订单号?|注文番号)"
    r"(?i: (?:number|no|nr|is|ist)){0,2}[ .:#]{1,4})"
)
_NATIONAL_SHAPES = "|".join(
    [
        rf"(?:[178][ .\-]?)?{_groups(3, 3, 4)}",
        rf"(?:[78][ \-])?{_groups('2,3', 3, 2, 2, gap='[ -]')}",
        _groups("2,3", "4,5", 4, gap="[ -]"),
        _groups(3, 3, 3, gap="[ -]"),
        _groups("2,3", 2, 2, 2, gap=" "),
        _groups(3, 7, gap="[ /-]"),
        _groups(5, 5, gap=" "),
        _groups(4, 4, gap=" "),
        # A local number, unless it looks like a range such as 500-1000.
        r"[2-9][0-9]{2}[ \-][0-9]{4}(?<!00)",
        r"[0-9]{10,11}",
    ]
)
_PHONE = "|".join(
    [
        rf"{_BRACKET}(?:\+ ?\(?|%2[Bb])[1-9]{_more_digits(7, 15)}",
        rf"{_PHONE_WORD}{_BRACKET}[0-9]{_more_digits(5, 14)}",
        rf"(?<!{_ALNUM}|[0-9][.:]|(?<![0-9])[0-9],)(?!{_ORDER_WORD})(?:"
        + "|".join(
            [
                rf"{_BRACKET}00 ?[1-9]{_more_digits(8, 15)}",
                rf"(?:[178][ \-]?)?\((?!{_YEAR})[0-9]{{2,5}}\) ?-? ?[0-9]{_more_digits(4, 9)}",
                rf"(?<!{_ALNUM}-|#)0[1-9]{_more_digits(7, 11)}",
                rf"(?<!{_ALNUM}-|{_LETTER}/|[#=_])(?:{_NATIONAL_SHAPES})(?={_EXTENSION}{_WHOLE})",
            ]
        )
        + ")",
    ]
)
# Other numbers are matched too, so that the search does not go on inside them.
_NUMBER = regex.compile(
    rf"(?V1)(?=[0-9(+%])(?:(?<![0-9])(?:{_OTHER_NUMBER})|(?P<phone>(?:{_PHONE}){_EXTENSION})|[0-9]+)"
)
_NOT_ASCII = regex.compile(r"[\p{Nd}\p{Zs}\p{Pd}−！-～--\x00-\x7f]", regex.V1)


def _to_ascii(match: regex.Match[str]) -> str:
    character = match[0]
    if character.isdecimal():
        return str(int(character))
    if character.isspace():
        return " "
    return unicodedata.normalize("NFKC", character) if "！" <= character <= "～" else "-"


def _find_emails(text: str) -> Iterator[tuple[int, int]]:
    position = 0
    for at in _AT.finditer(text):
        domain = _DOMAIN.match(text, at.end())
        if domain and (local_part := _LOCAL_PART.match(text, position, at.start())):
            position = domain.end()
            yield local_part.start(), position


def find_contacts(text: str) -> list[tuple[int, int]]:
    """Return the start and end of each e-mail address and phone number, in order and without overlaps."""
    # Each character is replaced by exactly one character, so positions in the text do not change.
    text = _NOT_ASCII.sub(_to_ascii, text)
    found = list(_find_emails(text))
    for _ in range(_MAX_PASSES):
        gaps = zip([0, *(end for _, end in found)], [*(start for start, _ in found), len(text)], strict=True)
        phones = [
            (start + number.start(), start + number.end())
            for start, end in gaps
            for number in _NUMBER.finditer(text[start:end])
            if number["phone"]
        ]
        if not phones:
            break
        found = sorted(found + phones)
    return found


def blank_contacts(text: str) -> str:
    """Replace each letter of a contact with x and each digit with 0. The length is kept, so error spans stay valid."""
    pieces, position = [], 0
    for start, end in find_contacts(text):
        pieces += [text[position:start], *("0" if c.isdigit() else "x" if c.isalpha() else c for c in text[start:end])]
        position = end
    return "".join(pieces) + text[position:]
