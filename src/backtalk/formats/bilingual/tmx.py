"""TMX 1.4: a translation memory. Each unit with both of the project's languages is a reference."""

import json
import re
from collections.abc import Iterable, Iterator
from functools import lru_cache, partial
from importlib.metadata import version
from typing import Any, TextIO
from xml.sax.saxutils import escape, quoteattr

from backtalk.feedback.record import Record
from backtalk.formats.bilingual import inline_codes
from backtalk.formats.bilingual.language_pairs import LanguagePairFilter
from backtalk.formats.bilingual.languages import same_script, usual_region
from backtalk.formats.fields.values import parse_json
from backtalk.formats.files import xml
from backtalk.formats.files.textfile import TextFile
from backtalk.formats.rows import BadRow, ReadOptions, Row, make_row

# The property in which an export keeps the rest of its record.
_REST = "x-backtalk"
_DATE = re.compile(r"(\d{4})(\d\d)(\d\d)T(\d\d)(\d\d)(\d\d)Z")
_MACHINE = re.compile(r"(?i)MT!?|AT!")


def read(file: TextFile, options: ReadOptions) -> Iterator[Row | BadRow]:
    pair_filter = LanguagePairFilter(file.name, file.notes, options)
    return pair_filter.finish(xml.rows(file, "tmx", ["tu"], partial(_rows, pair_filter, options)))


def write(records: Iterable[Record], stream: TextIO, source_language: str, target_language: str) -> int:
    """Write the records that have a correction, since a memory is for right translations. Return how many had none."""
    header = {"creationtool": "Backtalk", "creationtoolversion": version("backtalk"), "segtype": "sentence"}
    header |= {"o-tmf": "Backtalk", "adminlang": "en", "srclang": source_language, "datatype": "plaintext"}
    attributes = " ".join(f"{name}={quoteattr(value)}" for name, value in header.items())
    stream.write(f'<?xml version="1.0" encoding="UTF-8"?>\n<tmx version="1.4">\n<header {attributes}/>\n<body>\n')
    left_out = 0
    for record in records:
        if not (record.correction or "").strip():
            left_out += 1
            continue
        rest, variants = record.to_dict(), ""
        for name, language in (("source", source_language), ("correction", target_language)):
            # A text with control characters, which XML cannot hold, stays in the property too.
            text = xml.FORBIDDEN.sub(" ", rest[name]) if xml.FORBIDDEN.search(rest[name]) else rest.pop(name)
            segment = escape(text, {"\r": "&#13;"})
            variants += f"<tuv xml:lang={quoteattr(language.replace('_', '-'))}><seg>{segment}</seg></tuv>"
        # Even an empty property tells the reader that this unit is a record, and is not to be left out.
        kept = f'<prop type="{_REST}">{escape(json.dumps(rest))}</prop>'
        stream.write(f"<tu>{kept}{variants}</tu>\n")
    stream.write("</body>\n</tmx>\n")
    return left_out


def _rows(pair_filter: LanguagePairFilter, options: ReadOptions, place: str, unit: xml.Element) -> list[Row | BadRow]:
    variants = [(each.get(xml.LANGUAGE) or each.get("lang") or "", each) for each in unit.iterchildren("{*}tuv")]
    sides = []
    for side, wanted in (("source", options.source_language), ("target", options.target_language)):
        if not (own := [each for each in variants if pair_filter.side(each[0]) == side]):
            pair_filter.other(", ".join(sorted({code for code, _ in variants})))
            return []
        code, variant = min(own, key=lambda each: _distance(pair_filter.code(each[0]), wanted))
        pair_filter.note_open_script(code, wanted)
        sides.append(variant)
    source_pieces, target_pieces = (inline_codes.pieces_of(each.find("{*}seg")) for each in sides)
    original = inline_codes.Source(source_pieces)
    source, target = original.text, original.translation(target_pieces)
    kept = next((each.text for each in unit.iterchildren("{*}prop") if each.get("type") == _REST), None)
    rest = parse_json(xml.checked(kept)) if kept else _context(sides[1])
    if not isinstance(rest, dict):
        raise ValueError(f"has a property {_REST} that holds no record")
    if not kept:
        if not (source.strip() and target.strip()):
            pair_filter.leave_out("with an empty side")
            return []
        if not pair_filter.is_text(source, target):
            return []
        if _MACHINE.fullmatch(rest.get("rater") or ""):
            return pair_filter.unapproved(place, source, target)
    return [make_row(place, {"source": source, "correction": target} | rest)]


def _context(variant: xml.Element) -> dict[str, Any]:
    date = _DATE.fullmatch(xml.inherited(variant, "changedate", "creationdate") or "")
    time = date and "{}-{}-{}T{}:{}:{}Z".format(*date.groups())
    return {"rater": xml.inherited(variant, "changeid", "creationid"), "time": time}


@lru_cache(1000)
def _distance(code: str, wanted: str) -> tuple[bool, bool, bool, str]:
    """Of several variants of a language, the project's comes first, then its script, and then the usual region."""
    code, wanted = (each.lower().replace("_", "-") for each in (code, wanted))
    return code != wanted, not same_script(code, wanted), not code.endswith(f"-{usual_region(wanted)}"), code
