"""TBX 2 and TBX 3 termbases. Each source term of a concept is paired with the concept's preferred target term."""

from backtalk.errors import InputError
from backtalk.formats.bilingual.languages import LanguagePairFilter
from backtalk.formats.bilingual.tmx import language_distance
from backtalk.formats.files import xml
from backtalk.formats.files.textfile import TextFile
from backtalk.formats.glossary.entries import DEPRECATED, Entries
from backtalk.formats.rows import ReadOptions
from backtalk.results.glossary import TermInfo

ROOTS = ("martif", "tbx")
_STATUS_NAMES = ("administrativestatus", "normativeauthorization", "usagestatus", "status")


def read(file: TextFile, root: str, options: ReadOptions, entries: Entries) -> None:
    languages = LanguagePairFilter(file.name, file.notes, options)
    for concept in xml.elements(file, root, ["termEntry", "conceptEntry"]):
        place = f"{file.name}, line {concept.sourceline}"
        sections = [
            (each.get(xml.LANGUAGE) or each.get("lang") or "", each)
            for each in concept.iter("{*}langSet", "{*}langSec")
        ]
        sides = []
        for side, wanted in (("source", options.source_language), ("target", options.target_language)):
            matching = [each for each in sections if languages.side(each[0]) == side]
            if matching:
                closest, _ = min(matching, key=lambda each: language_distance(languages.code(each[0]), wanted))
                sides.append([section for code, section in matching if code == closest])
        if len(sides) < 2:
            entries.left_out[f"in other languages ({', '.join(sorted({code for code, _ in sections}))[:80]})"] += 1
            continue
        try:
            sources, targets = map(_usable_terms, sides)
        except ValueError as error:
            raise InputError(f"{place}: {error}.") from None
        if not (sources and targets):
            entries.left_out["whose terms are deprecated or empty"] += 1
            continue
        for source in sources:
            entries.add(place, TermInfo(source, targets[0]))


def _usable_terms(sections: list[xml.Element]) -> list[str]:
    """Return the terms that are not deprecated: the preferred terms first, and the merely admitted terms last."""
    statuses = {}
    for group in (group for section in sections for group in section.iter("{*}tig", "{*}ntig", "{*}termSec")):
        term = group.find(".//{*}term")
        text = "" if term is None else xml.checked("".join(term.itertext())).strip()
        # The name of a data category is in the attribute `type`, or in TBX 3 may be the name of the element.
        notes = (each for each in group.iter() if (each.get("type") or xml.name_of(each)).lower() in _STATUS_NAMES)
        status = " ".join(each.text or "" for each in notes).lower()
        if text and not DEPRECATED.search(status):
            statuses[text] = status
    return sorted(statuses, key=lambda text: ("preferred" not in statuses[text], "admitted" in statuses[text]))
