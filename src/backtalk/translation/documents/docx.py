"""Word documents: the paragraphs of the body, tables, text boxes, headers, footers, notes and comments."""

from collections.abc import Sequence

from backtalk.formats.files.file import File
from backtalk.formats.files.xml import FORBIDDEN, Element, name_of
from backtalk.text.languages import base_language, is_right_to_left
from backtalk.translation.documents.document import Document, DocumentOptions, Segment, language_tag
from backtalk.translation.documents.docx_paragraphs import read_paragraph, write_paragraph
from backtalk.translation.documents.inline import Paragraph, has_letters, text_of
from backtalk.translation.documents.office_package import Package, sibling_tag

_PARTS_WITH_TEXT = ("header", "footer", "footnotes", "endnotes", "comments")
_NOT_TRANSLATED = {"chart": "charts", "diagramData": "SmartArt", "aFChunk": "embedded documents"}


def read(file: File, options: DocumentOptions) -> Document:
    package = Package(file, "Word document")
    if name_of(body := package.xml(package.main)) != "document":
        raise package.damaged(f"it holds a {name_of(body)}")
    roots = {body: ""} | {
        package.xml(name): f"{kind}, "
        for kind in _PARTS_WITH_TEXT
        for name in package.related(package.main, kind).values()
    }
    styles = [package.xml(name) for name in package.related(package.main, "styles").values()]
    paragraphs = []
    for root, part in roots.items():
        for number, element in enumerate(root.iter(sibling_tag(root, "p")), 1):
            usual, nodes = read_paragraph(element)
            if has_letters(text := text_of(nodes)):
                # Nobody can count paragraphs in Word, so the place has words to search for.
                place = f"{part}paragraph {number} (“{' '.join(text.split()[:5])[:40]}”)"
                paragraphs.append((element, usual, Paragraph(nodes, place)))
    pictures = [each for root in roots for each in root.iter("{*}docPr") if has_letters(each.get("descr", ""))]
    segments = [paragraph.segment for *_, paragraph in paragraphs]
    segments += [Segment(each.get("descr"), f"description of {each.get('name', 'a picture')}") for each in pictures]
    warnings: list[str] = []

    def write(translations: Sequence[str]) -> bytes:
        for (element, usual, paragraph), translation in zip(paragraphs, translations, strict=False):
            if (nodes := paragraph.restore(translation, warnings)) is not None:
                write_paragraph(element, usual, nodes)
        for picture, translation in zip(pictures, translations[len(paragraphs) :], strict=True):
            picture.set("descr", FORBIDDEN.sub("", translation))
        for root in (*roots, *styles):
            _set_language(root, options)
        return package.packed()

    return Document(segments, write, _notes(file.name, package, list(roots), options), warnings)


def _set_language(root: Element, options: DocumentOptions) -> None:
    """Change the proofing language, or else Word would underline every word of the translation."""
    for element in root.iter(sibling_tag(root, "lang")):
        if base_language(element.get(value := sibling_tag(root, "val"), "")) == base_language(options.source_language):
            element.set(value, language_tag(options.target_language))


def _notes(name: str, package: Package, roots: Sequence[Element], options: DocumentOptions) -> list[str]:
    notes = [
        f"{name}: the text of {what} is not translated."
        for kind, what in _NOT_TRANSLATED.items()
        if package.related(package.main, kind)
    ]
    if any(next(root.iter("{*}ins", "{*}del", "{*}moveTo"), None) is not None for root in roots):
        notes.append(f"{name} has tracked changes. Inserted text is translated, and deleted text is not.")
    if is_right_to_left(options.source_language) != is_right_to_left(options.target_language):
        notes.append(f"{name}: the direction of the paragraphs is not changed. Set it in Word.")
    return notes
