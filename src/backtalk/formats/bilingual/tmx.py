"""TMX 1.4 translation memories. Each unit that has both of the project's languages is a reference."""

import json
import re
from collections.abc import Iterable, Iterator
from functools import lru_cache, partial
from importlib.metadata import version
from typing import Any, TextIO
from xml.sax.saxutils import escape, quoteattr

from backtalk.feedback.record import Record
from backtalk.formats.bilingual import inline_codes
from backtalk.formats.bilingual.languages import LanguagePairFilter, same_script, usual_region
from backtalk.formats.fields.values import parse_json
from backtalk.formats.files import xml
from backtalk.formats.files.textfile import TextFile
from backtalk.formats.rows import BadRow, Languages, ReadOptions, Row, make_row

# The property in which an export stores the other fields of the record.
_RECORD_PROPERTY = "x-backtalk"
_DATE = re.compile(r"(\d{4})(\d\d)(\d\d)T(\d\d)(\d\d)(\d\d)Z")
_MACHINE = re.compile(r"(?i)MT!?|AT!")


def detect(file: TextFile, options: ReadOptions) -> bool:
    return xml.root_of(file) == "tmx"


def read(file: TextFile, options: ReadOptions) -> Iterator[Row | BadRow]:
    pair_filter = LanguagePairFilter(file.name, file.notes, options)
    return pair_filter.finish(xml.rows(file, "tmx", ["tu"], partial(_rows, pair_filter, options)))


def write(records: Iterable[Record], stream: TextIO, languages: Languages) -> int:
    """Write the records that have a correction, and return how many had none.

    A translation memory is meant to hold only correct translations.
    """
    header = {"creationtool": "Backtalk", "creationtoolversion": version("backtalk"), "segtype": "sentence"}
    header |= {"o-tmf": "Backtalk", "adminlang": "en", "srclang": languages[0], "datatype": "plaintext"}
    attributes = " ".join(f"{name}={quoteattr(value)}" for name, value in header.items())
    stream.write(f'<?xml version="1.0" encoding="UTF-8"?>\n<tmx version="1.4">\n<header {attributes}/>\n<body>\n')
    left_out = 0
    for record in records:
        if not (record.correction or "").strip():
            left_out += 1
            continue
        rest, variants = record.to_dict(), ""
        for name, language in zip(("source", "correction"), languages, strict=True):
            # A text with control characters, which XML cannot hold, stays in the property too.
            text = xml.FORBIDDEN.sub(" ", rest[name]) if xml.FORBIDDEN.search(rest[name]) else rest.pop(name)
            segment = escape(text, {"\r": "&#13;"})
            variants += f"<tuv xml:lang={quoteattr(language.replace('_', '-'))}><seg>{segment}</seg></tuv>"
        # The property is written even if empty: it tells the reader that the unit must not be filtered out.
        stored = f'<prop type="{_RECORD_PROPERTY}">{escape(json.dumps(rest))}</prop>'
        stream.write(f"<tu>{stored}{variants}</tu>\n")
    stream.write("</body>\n</tmx>\n")
    return left_out


def _rows(pair_filter: LanguagePairFilter, options: ReadOptions, place: str, unit: xml.Element) -> list[Row | BadRow]:
    variants = [(each.get(xml.LANGUAGE) or each.get("lang") or "", each) for each in unit.iterchildren("{*}tuv")]
    sides = []
    for side, wanted in (("source", options.source_language), ("target", options.target_language)):
        if not (matching := [each for each in variants if pair_filter.side(each[0]) == side]):
            pair_filter.count_other_languages(", ".join(sorted({code for code, _ in variants})))
            return []
        code, variant = min(matching, key=lambda each: language_distance(pair_filter.code(each[0]), wanted))
        pair_filter.note_unstated_script(code, wanted)
        sides.append(variant)
    source_pieces, target_pieces = (inline_codes.pieces_of(each.find("{*}seg")) for each in sides)
    original = inline_codes.Source(source_pieces)
    source, target = original.text, original.translation(target_pieces)
    stored = next((each.text for each in unit.iterchildren("{*}prop") if each.get("type") == _RECORD_PROPERTY), None)
    rest = parse_json(xml.checked(stored)) if stored else _context(sides[1])
    if not isinstance(rest, dict):
        raise ValueError(f"has a property {_RECORD_PROPERTY} that holds no record")
    if not stored:
        if not (source.strip() and target.strip()):
            pair_filter.leave_out("with an empty side")
            return []
        if not pair_filter.is_text(source, target):
            return []
        if _MACHINE.fullmatch(rest.get("rater") or ""):
            return pair_filter.unapproved(place, source, target)
    return [make_row(place, {"source": source, "correction": target} | rest)]


def _context(variant: xml.Element) -> dict[str, Any]:
    """Return the author and date of a variant as the record's fields."""
    date = _DATE.fullmatch(xml.inherited(variant, "changedate", "creationdate") or "")
    time = date and "{}-{}-{}T{}:{}:{}Z".format(*date.groups())
    return {"rater": xml.inherited(variant, "changeid", "creationid"), "time": time}


@lru_cache(1000)
def language_distance(code: str, wanted: str) -> tuple[bool, bool, bool, str]:
    """Return a sort key for a language's variants: the exact code first, then the script, then the usual region."""
    code, wanted = (each.lower().replace("_", "-") for each in (code, wanted))
    return code != wanted, not same_script(code, wanted), not code.endswith(f"-{usual_region(wanted)}"), code
