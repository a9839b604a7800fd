"""XLIFF 1.2 and 2.0. An approved target is a reference, or a correction if the unit also has a machine translation."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from backtalk.feedback.record import MAX_TEXT_LENGTH
from backtalk.formats.bilingual import inline_codes
from backtalk.formats.bilingual.languages import LanguagePairFilter
from backtalk.formats.files import xml
from backtalk.formats.files.textfile import TextFile
from backtalk.formats.rows import BadRow, ReadOptions, Row, make_row
from backtalk.text.defects import is_copy
from backtalk.text.languages import UNSPACED, base_language

OWN_SYSTEM = re.compile(r"version \d+")
_FINAL, _UNFINISHED = ("final", "signed-off", "reviewed"), re.compile(r"new|initial|needs-.*|rejected.*")
_BY_MACHINE = re.compile(r"(?i)(?<![a-z])n?mt(?![a-z])|machine")
_FROM_MEMORY = re.compile(r"(?i)(?<![a-z])tm(?![a-z])|memory|fuzzy|exact-match|glossary")
_TRADOS = "{http://sdl.com/FileTypes/SdlXliff/1.0}seg"
_MEMOQ_STATUS = f"{inline_codes.MEMOQ}status"


@dataclass(frozen=True)
class _Text:
    """A source with its target. `proposal` is a machine translation of the source, made by `system`."""

    source: str
    target: str
    approved: bool
    proposal: str | None = None
    system: str | None = None


class _Gaps(NamedTuple):
    """The separator between two sentences in each language: a space, or the empty string."""

    source: str
    target: str


def detect(file: TextFile, options: ReadOptions) -> bool:
    return xml.root_of(file) == "xliff"


def read(file: TextFile, options: ReadOptions) -> Iterator[Row | BadRow]:
    pair_filter = LanguagePairFilter(file.name, file.notes, options)
    languages = options.source_language, options.target_language
    gaps = _Gaps(*(" " * (base_language(language) not in UNSPACED) for language in languages))
    return pair_filter.finish(xml.rows(file, "xliff", ["trans-unit", "unit"], partial(_rows, pair_filter, gaps)))


def _rows(pair_filter: LanguagePairFilter, gaps: _Gaps, place: str, unit: xml.Element) -> Iterator[Row | BadRow]:
    stated = partial(xml.inherited, unit)
    target = unit.find("{*}target")
    language = stated("target-language", "trgLang") or (None if target is None else target.get(xml.LANGUAGE))
    if not pair_filter.fits(stated("source-language", "srcLang"), language):
        return
    if stated("translate") == "no":
        pair_filter.leave_out("that are not to be translated")
        return
    texts = _version_2_texts(unit, gaps) if xml.name_of(unit) == "unit" else [_version_1_text(unit, pair_filter, gaps)]
    id = xml.checked(unit.get("id"))
    context = {"document": stated("original"), "extra": {"unit": id} if id else None}
    for text in texts:
        if not text.source.strip():
            pair_filter.leave_out("without a source")
        elif not pair_filter.is_text(text.source, text.target):
            continue
        elif text.approved and text.target.strip():
            shown = {"translation": text.proposal, "system": text.system} if text.proposal else {}
            yield make_row(place, {"source": text.source, "correction": text.target, **shown, **context})
        else:
            yield from pair_filter.unapproved(place, text.source, text.target or text.proposal or "", **context)


def _without_layout(text: str, element: xml.Element) -> str:
    """Remove the line breaks and indentation of the file's layout, unless `xml:space` says to preserve them."""
    if xml.inherited(element, xml.SPACE) == "preserve":
        return text
    return " ".join(line.strip(" \t") for line in text.split("\n") if line.strip(" \t")) if "\n" in text else text


def _version_1_text(unit: xml.Element, pair_filter: LanguagePairFilter, gaps: _Gaps) -> _Text:
    def source_of(element: xml.Element) -> tuple[inline_codes.Source, str]:
        original = inline_codes.Source(inline_codes.pieces_of(element, gap=gaps.source))
        return original, _without_layout(original.text, element)

    def target_of(parent: xml.Element) -> str:
        element = parent.find("{*}target")
        return _without_layout(original.translation(inline_codes.pieces_of(element, gap=gaps.target)), element)

    original, source = source_of(unit.find("{*}source"))
    if not source:
        original, source = source_of(unit.find("{*}seg-source"))
    proposals: dict[str | None, tuple[str, str | None]] = {}
    for other in sorted(unit.iterchildren("{*}alt-trans"), key=lambda each: bool(_BY_MACHINE.search(_origin(each)))):
        from_memory = _FROM_MEMORY.search(_origin(other)) and not _BY_MACHINE.search(_origin(other))
        same = other.get("mid") or source_of(other.find("{*}source"))[1] in ("", source)
        foreign = any(pair_filter.side(code) != "target" for code in other.xpath("*[local-name()='target']/@xml:lang"))
        offered = other.get("alttranstype", "proposal") in ("proposal", "accepted", "rejected")
        if same and offered and not (from_memory or foreign):
            proposals[other.get("mid")] = target_of(other), xml.checked(other.get("origin")) or None
    marks = [each.get("mid") for each in unit.iterfind("{*}seg-source//{*}mrk[@mtype='seg']")]
    parts = [proposals.get(None)] if None in proposals else list(map(proposals.get, marks))
    target = target_of(unit)
    proposal, system = _joined(parts, gaps.target)
    prefilled = is_copy(source, target) or _is_untouched(target, proposal, system)
    return _Text(source, target, _is_approved(unit, prefilled), proposal, system)


def _is_untouched(target: str, proposal: str | None, system: str | None) -> bool:
    """Whether the target is still what Backtalk proposed. A tool may drop its state without anyone having read it."""
    return bool(OWN_SYSTEM.fullmatch(system or "")) and _unspaced(target) == _unspaced(proposal or "")


def _is_approved(unit: xml.Element, prefilled: bool) -> bool:
    """Whether an XLIFF 1.2 unit's target is approved.

    A target that was `prefilled`, with the source or by Backtalk, is approved only if an explicit state confirms it.
    """
    target = unit.find("{*}target")
    state, qualifier = ("" if target is None else target.get(name, "") for name in ("state", "state-qualifier"))
    if unit.get("approved") == "yes" or state in _FINAL:
        return True
    if prefilled and not (state or unit.get(_MEMOQ_STATUS) or next(unit.iter(_TRADOS), None) is not None):
        return False
    suggested = qualifier == "mt-suggestion" or (not state and re.search("suggestion|leveraged-mt|fuzzy", qualifier))
    in_trados = all(each.get("conf", "").startswith(("Translated", "Approved")) for each in unit.iter(_TRADOS))
    in_memoq = unit.get(_MEMOQ_STATUS, "Confirmed").endswith(("Confirmed", "Proofread"))
    return in_trados and in_memoq and not (unit.get("approved") == "no" or _UNFINISHED.fullmatch(state) or suggested)


def _origin(proposal: xml.Element) -> str:
    qualifiers = (each.get("state-qualifier", "") for each in proposal.iterchildren("{*}target"))
    return " ".join([*(proposal.get(name, "") for name in ("origin", "match-quality", "tool-id")), *qualifiers])


def _version_2_texts(unit: xml.Element, gaps: _Gaps) -> list[_Text]:
    """Return an XLIFF 2 unit as one text if all its segments are approved, and otherwise as a text per segment."""
    data = inline_codes.original_data(unit)

    def pieces(name: str, parts: Sequence[xml.Element], gap: str) -> list[inline_codes.Piece]:
        joined: list[inline_codes.Piece] = []
        after_segment = False
        for part in parts:
            element, ignorable = part.find(f"{{*}}{name}"), xml.name_of(part) == "ignorable"
            if part_pieces := inline_codes.pieces_of(
                part.find("{*}source") if ignorable and element is None else element, data
            ):
                joined += [gap] * (
                    after_segment and not ignorable and inline_codes.touch(joined[-1], part_pieces[0])
                ) + part_pieces
                after_segment = not ignorable
        return joined

    def texts(sources: Sequence[xml.Element], targets: Sequence[xml.Element]) -> tuple[str, str]:
        original = inline_codes.Source(pieces("source", sources, gaps.source))
        target = original.translation(pieces("target", targets, gaps.target))
        return _without_layout(original.text, sources[0].find("{*}source")), _without_layout(
            target, targets[0].find("{*}target")
        )

    proposals = {}
    for match in unit.iterfind("{*}matches/{*}match[@type='mt']"):
        source, target = texts([match], [match])
        proposals[_unspaced(source)] = target, xml.checked(match.get("origin")) or None
    segments = []
    for segment in unit.iterchildren("{*}segment"):
        source, target = texts([segment], [segment])
        # Many tools set no state at all, and some fill a new target with its source.
        proposal, system = proposals.get(_unspaced(source), (None, None))
        prefilled = source.strip() == target.strip() or _is_untouched(target, proposal, system)
        approved = segment.get("state", "initial" if prefilled else "translated") != "initial"
        segments.append(_Text(source, target, approved, proposal, system))
    if len(segments) < 2 or not all(each.approved and each.target.strip() for each in segments):
        return segments
    parts = list(unit.iterchildren("{*}segment", "{*}ignorable"))
    orders = [_order(part, at) for at, part in enumerate(parts, 1)]
    source, target = texts(parts, [parts[at] for at in sorted(range(len(parts)), key=orders.__getitem__)])
    whole = proposals.get(_unspaced(source))
    unit_proposals = [whole] if whole else [proposals.get(_unspaced(each.source)) for each in segments]
    return [_Text(source, target, True, *_joined(unit_proposals, gaps.target))]


def _unspaced(text: str) -> str:
    return "".join(text.split())


def _order(part: xml.Element, default: int) -> int:
    target = part.find("{*}target")
    order = str(default if target is None else target.get("order", default))
    try:
        return int(order)
    except ValueError:
        raise ValueError(f"has a target whose `order` is {order[:40]!r}; it must be a number") from None


def _joined(parts: Sequence[tuple[str, str | None] | None], gap: str) -> tuple[str | None, str | None]:
    """Return the proposal for a whole unit and its system, if every segment has a proposal."""
    found = [part for part in parts if part]
    if not found or len(found) < len(parts):
        return None, None
    if sum(len(text) for text, _ in found) > 2 * MAX_TEXT_LENGTH:
        raise ValueError(f"has a machine's proposal that is over the limit of {MAX_TEXT_LENGTH:,} characters")
    return gap.join(text.strip() if len(found) > 1 else text for text, _ in found), found[0][1]
