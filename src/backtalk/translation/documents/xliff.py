"""XLIFF 1.2 and 2. Each empty target is filled and marked for review, and the proposal is recorded beside it."""

import re
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from copy import deepcopy
from typing import NamedTuple

from lxml import etree

from backtalk.errors import InputError
from backtalk.formats.bilingual.languages import LanguagePairFilter
from backtalk.formats.files import xml
from backtalk.formats.files.file import File
from backtalk.formats.files.textfile import TextFile
from backtalk.formats.rows import ReadOptions
from backtalk.text.plurals import plural_samples
from backtalk.translation.documents import xliff_targets
from backtalk.translation.documents.document import Document, DocumentOptions
from backtalk.translation.documents.gettext_plurals import numbers_by_form, usual_rule
from backtalk.translation.documents.messages import Messages, Result, newline_of
from backtalk.translation.documents.xliff_content import Content

_SEGMENT_MARKS = ".//{*}mrk[@mtype='seg']"
_APPLE_PLURAL = re.compile(r"(?:plural\.|:dict/)(zero|one|two|few|many|other)(?::dict/:string)?\Z")
_NUMBERED_FORM = re.compile(r"(.*)\[\d\]", re.DOTALL)
# Angular's plurals and selects do not treat the apostrophe as an escape.
_ANGULAR_CHOICE = re.compile(r"\{VAR_(?:PLURAL|SELECT)")


_Form = tuple[str, str, list[int]]


class _Pending(NamedTuple):
    """A `trans-unit` or `segment` to translate. It has several `parts` if its source is marked as several segments."""

    holder: xml.Element
    source: xml.Element
    parts: list[tuple[Content, Result]]


def read(file: File, options: DocumentOptions) -> Document:
    text_file = TextFile(file, options.encoding)
    text, left = text_file.whole().lstrip(), Counter[str]()
    root, messages, warnings = _parsed(text_file, text), Messages(options), list[str]()
    pending: list[_Pending] = []
    for part in _files_of_pair(file.name, root, options, left):
        forms = _gettext_plurals(part, options.target_language)
        for holder in part.iter("{*}trans-unit", "{*}segment"):
            if xml.inherited(holder, "translate") == "no":
                left["that are not to be translated"] += 1
            elif not xliff_targets.needs_target(holder):
                left["that have a target"] += 1
            elif (source := holder.find("{*}source")) is not None:
                try:
                    pending += _pending(holder, source, forms, messages)
                except ValueError as error:
                    raise InputError(f"{file.name}, line {source.sourceline}: {error}.") from None
    if not (pending or left):
        raise InputError(f"{file.name} has no source text: it needs `trans-unit` or `segment` elements.")

    def write(translations: Sequence[str]) -> bytes:
        matches = xliff_targets.Matches()
        for holder, source, parts in pending:
            if (target := _translated(source, parts, translations)) is None:
                warnings.append(f"line {source.sourceline}: The translation lost an inline code, so it was left out.")
            else:
                xliff_targets.propose(holder, target, options.target_language, options.system, matches)
        return _serialized(root, text).encode()

    counts = ", ".join(f"{count:,} {reason}" for reason, count in left.items())
    notes = [f"{file.name}: left unchanged {counts}."] * bool(left)
    return Document(messages.segments, write, notes, warnings, messages.unused)


def _parsed(file: TextFile, text: str) -> xml.Element:
    # Reading it as a stream first refuses what is not XLIFF, and what declares entities.
    deque(xml.elements(file, "xliff", ["file"]), 0)
    parser = etree.XMLParser(encoding="utf-8", resolve_entities=False, huge_tree=True, strip_cdata=False)
    try:
        return etree.fromstring(text.encode(), parser)
    except etree.XMLSyntaxError as error:
        raise InputError(f"{file.name} is not valid XML: {error.msg}. Export it again.") from None


def _serialized(root: xml.Element, original: str) -> str:
    nodes = [*reversed([*root.itersiblings(preceding=True)]), root, *root.itersiblings()]
    prolog = [
        '<?xml version="1.0" encoding="UTF-8"?>' * original.startswith("<?xml "),
        root.getroottree().docinfo.doctype,
    ]
    lines = [*filter(None, prolog), *(etree.tostring(node, encoding="unicode") for node in nodes)]
    return ("\n".join(lines) + "\n" * original.endswith(("\n", "\r"))).replace("\n", newline_of(original))


def _files_of_pair(name: str, root: xml.Element, options: DocumentOptions, left: Counter[str]) -> list[xml.Element]:
    """Return the `file` elements in the project's languages, and state their target language."""
    source, target = options.source_language, options.target_language
    pair_filter, found, others = LanguagePairFilter(name, [], ReadOptions(source, target)), [], dict[str, None]()
    for part in root.iterchildren("{*}file"):
        units = sum(1 for _ in part.iter("{*}trans-unit", "{*}segment"))
        stated = xml.inherited(part, "source-language", "srcLang")
        first = next((each.get(xml.LANGUAGE) for each in part.iterfind(".//{*}trans-unit/{*}target")), None)
        language = xml.inherited(part, "target-language", "trgLang") or first
        # A template may give its source language as the target language too.
        if language == stated and all(map(xliff_targets.needs_target, part.iter("{*}trans-unit", "{*}segment"))):
            language = None
        if pair_filter.fits(stated, language):
            found += [(part, language)] * bool(units)
        elif units:
            others[pair := f"{stated or source} to {language or target}"[:80]] = None
            left[f"from {pair}"] += units
    if others and not found:
        pairs = "; ".join([*others][:12])
        raise InputError(f"{name} has nothing from {source} to {target}, the project's languages. It has: {pairs}.")
    for part, language in found:
        element, attribute = (root, "trgLang") if root.get("version", "").startswith("2") else (part, "target-language")
        element.set(attribute, language or target.replace("_", "-"))
    return [part for part, _ in found]


def _gettext_plurals(part: xml.Element, language: str) -> dict[xml.Element, _Form]:
    """Give each group of gettext's plurals a unit for every form. Return each unit's singular, plural and numbers."""
    forms, found = numbers_by_form(usual_rule(language)) or [], dict[xml.Element, _Form]()
    for group in part.findall(".//{*}group[@restype='x-gettext-plurals']"):
        units = group.findall("{*}trans-unit")
        sources = [unit.find("{*}source") for unit in units]
        if not units or any(source is None or len(source) for source in sources):
            continue
        while len(units) < len(forms) and (numbered := _NUMBERED_FORM.fullmatch(units[-1].get("id", ""))):
            added = deepcopy(units[-1])
            added.set("id", f"{numbered[1]}[{len(units)}]")
            added[:] = [child for child in added if xml.name_of(child) not in ("target", "alt-trans")]
            xliff_targets.insert_after(units[-1], added)
            units.append(added)
        singular, plural = sources[0].text or "", sources[-1].text or ""
        found |= {unit: (singular, plural, numbers) for unit, numbers in zip(units, forms, strict=False)}
    return found


def _pending(
    holder: xml.Element, source: xml.Element, forms: dict[xml.Element, _Form], messages: Messages
) -> Iterator[_Pending]:
    segmented, place = holder.find("{*}seg-source"), f"line {source.sourceline}"
    marks = [] if segmented is None else segmented.findall(_SEGMENT_MARKS)
    contents = [Content(each) for each in marks or [source]]
    if not any(content.text.strip() for content in contents):
        return
    category = _APPLE_PLURAL.search(holder.get("id", ""))
    numbers = plural_samples(messages.options.target_language).get(category[1]) if category else None
    if holder in forms and not marks:
        results = [messages.add_plural(*forms[holder][:2], place, forms[holder][2])]
    elif numbers and not marks:
        results = [messages.add_form(contents[0].text, place, numbers)]
    else:
        indented = xml.inherited(source, xml.SPACE) != "preserve"
        results = [messages.add(content.text, place, indented=indented) for content in contents]
    yield _Pending(holder, segmented if marks else source, list(zip(contents, results, strict=True)))


def _translated(
    source: xml.Element, parts: Sequence[tuple[Content, Result]], translations: Sequence[str]
) -> xml.Element | None:
    """Return a copy of the source with the translation as its content, or None if an inline code was lost."""
    target = deepcopy(source)
    elements = target.findall(_SEGMENT_MARKS) if xml.name_of(source) == "seg-source" else [target]
    for element, (content, result) in zip(elements, parts, strict=True):
        translation = result(translations)
        if _ANGULAR_CHOICE.search(content.text) and "''" not in content.text:
            translation = translation.replace("''", "'")
        if translation != content.text and not content.fill(element, translation):
            return None
    return target
