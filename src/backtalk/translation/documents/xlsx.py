"""Excel workbooks. A translated cell gets a new string, since other cells may share its old one."""

import re
from collections.abc import Iterator, Sequence
from copy import deepcopy
from dataclasses import replace
from functools import cache
from itertools import islice

from lxml import etree

from backtalk.formats.files.file import File
from backtalk.formats.files.xml import FORBIDDEN, SPACE, Element, name_of
from backtalk.formats.tables.spreadsheet import column_number
from backtalk.formats.tables.table import HEADER_LINES
from backtalk.translation.documents.columns import cell_segment, count_named, require_columns
from backtalk.translation.documents.document import Document, DocumentOptions, Segment
from backtalk.translation.documents.inline import Code, Node, Paragraph, Run, group_runs, has_letters, text_of
from backtalk.translation.documents.office_package import Package, sibling_tag

_MAX_CELL_UNITS = 32_767
_ESCAPE = re.compile(r"_x([0-9A-Fa-f]{4})_")
_NEEDS_ESCAPE = re.compile(rf"_(?=x[0-9A-Fa-f]{{4}})|\r|{FORBIDDEN.pattern}")


class _String:
    """The content of a shared or an inline string. If it has several formats, its line breaks are codes."""

    def __init__(self, element: Element):
        runs = [Run(_text(each), _look(each), each.find("{*}rPr")) for each in (element, *element.iterfind("{*}r"))]
        runs = [run for run in runs if run.text]
        self.text = "".join(run.text for run in runs)
        self.usual, self.nodes = group_runs(list(_with_breaks(runs)) if len({run.key for run in runs}) > 1 else runs)
        self.has_letters = has_letters(self.text)


def _text(element: Element) -> str:
    text = _ESCAPE.sub(lambda escape: chr(int(escape[1], 16)), element.findtext("{*}t") or "")
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _look(run: Element) -> bytes:
    return b"".join(map(etree.tostring, run.iterfind("{*}rPr")))


def _with_breaks(runs: Sequence[Run]) -> Iterator[Run | Code]:
    for run in runs:
        for piece in filter(None, re.split(r"(\r?\n)", run.text)):
            yield Code("br", piece) if piece.endswith("\n") else replace(run, text=piece)


class _Workbook:
    def __init__(self, file: File):
        self.package = package = Package(file, "Excel workbook")
        self.root = package.xml(package.main)
        if name_of(self.root) != "workbook":
            raise package.damaged(f"it holds a {name_of(self.root)}")
        self.table = next(map(package.xml, package.related(package.main, "sharedStrings").values()), None)
        strings = [] if self.table is None else self.table.findall("{*}si")
        self._shared, self._read = {str(at): each for at, each in enumerate(strings)}, cache(_String)
        self._added: dict[tuple[_String, str], int] = {}
        parts = package.related(package.main, "worksheet")
        self.sheets = {
            package.xml(parts[value]): sheet.get("name", "")
            for sheet in self.root.iterfind("{*}sheets/{*}sheet")
            for key, value in sheet.items()
            if key.endswith("}id") and value in parts
        }

    def rows(self, sheet: Element) -> Iterator[tuple[int, dict[int, tuple[Element, _String]]]]:
        """Yield each row's number, and its cells of text by their column. Rows and cells need not state their place."""
        number = 0
        for row in sheet.iterfind("{*}sheetData/{*}row"):
            number, column, cells = (
                int(row.get("r")) if re.fullmatch("[0-9]{1,9}", row.get("r", "")) else number + 1,
                0,
                {},
            )
            for cell in row.iterfind("{*}c"):
                letters = re.match("[A-Z]{1,3}", cell.get("r", ""))
                column = column_number(letters[0]) if letters else column + 1
                if (string := self._string(cell)) is not None:
                    cells[column] = cell, string
            if cells:
                yield number, cells

    def _string(self, cell: Element) -> _String | None:
        kind, value = cell.get("t"), (cell.findtext("{*}v") or "").strip()
        if kind not in ("s", "inlineStr", "str") or cell.find("{*}f") is not None:
            return None
        if kind == "s" and value and value not in self._shared:
            raise self.package.damaged(f"the cell {cell.get('r')} refers to a string that is missing")
        if kind == "str":
            etree.SubElement(element := etree.Element("is"), "t").text = cell.findtext("{*}v")
        else:
            element = self._shared.get(value) if kind == "s" else cell.find("{*}is")
        return None if element is None else self._read(element)

    def set_text(self, cell: Element, string: _String, translation: str, nodes: Sequence[Node]) -> None:
        """Give a cell a text. It is typed as text, so it is never run as a formula."""
        if cell.get("t") != "s" or self.table is None:
            cell[:] = [each for each in cell if name_of(each) not in ("is", "v")]
            cell.set("t", "inlineStr")
            cell.insert(0, element := cell.makeelement(sibling_tag(cell, "is")))
            return _write_string(element, string.usual, nodes)
        if (string, translation) not in self._added:
            self._added[string, translation] = len(self._shared) + len(self._added)
            last = self.table.find("{*}extLst") if name_of(self.table[-1]) == "extLst" else None
            _write_string(element := etree.SubElement(self.table, sibling_tag(cell, "si")), string.usual, nodes)
            if last is not None:
                last.addprevious(element)
            if self.table.get("uniqueCount"):
                self.table.set("uniqueCount", str(len(self._shared) + len(self._added)))
        cell.find("{*}v").text = str(self._added[string, translation])
        return None


def _pieces(usual: Run | None, nodes: Sequence[Node]) -> Iterator[tuple[Element | None, str]]:
    for node in nodes:
        if isinstance(node, Code) and node.tag == "g":
            yield from _pieces(node.value, node.children)
        else:
            yield usual and usual.format, node if isinstance(node, str) else node.value


def _write_string(element: Element, usual: Run | None, nodes: Sequence[Node]) -> None:
    pieces = list(_pieces(usual, nodes))
    for properties, text in pieces:
        is_plain = len(pieces) == 1 and properties is None
        run = element if is_plain else etree.SubElement(element, sibling_tag(element, "r"))
        run.extend([] if properties is None else [deepcopy(properties)])
        escaped = _NEEDS_ESCAPE.sub(lambda found: f"_x{ord(found[0]):04X}_", text)
        etree.SubElement(run, sibling_tag(element, "t"), {SPACE: "preserve"}).text = escaped


def read(file: File, options: DocumentOptions) -> Document:
    workbook, notes, warnings = _Workbook(file), list[str](), list[str]()
    cells: list[tuple[Element, _String, Paragraph]] = []
    segments: list[Segment] = []
    names: list[str] = []
    for sheet, sheet_name in workbook.sheets.items():
        first_rows = (
            (number, {column: string.text for column, (_, string) in row.items()})
            for number, row in islice(workbook.rows(sheet), HEADER_LINES)
        )
        header_number, header = max(
            first_rows,
            key=lambda row: (count_named(row[1].values(), options.columns), len(row[1]) > 1),
            default=(0, {}),
        )
        names += header.values()
        wanted = {column: name for column, name in header.items() if count_named([name], options.columns)}
        if header and not wanted:
            notes.append(f"{file.name}: the sheet {sheet_name!r} has none of the columns, and stays as it is.")
        for number, row in workbook.rows(sheet) if wanted else ():
            for column, (cell, string) in row.items():
                if number > header_number and column in wanted and string.has_letters:
                    place = f"sheet {sheet_name!r}, row {number}, column {wanted[column]}"
                    cells.append((cell, string, paragraph := Paragraph(string.nodes, place)))
                    segment = paragraph.segment
                    segments.append(segment if segment.html else cell_segment(segment.text, place))
    require_columns(file.name, options.columns, names)

    def write(translations: Sequence[str]) -> bytes:
        for (cell, string, paragraph), translation in zip(cells, translations, strict=True):
            if (nodes := paragraph.restore(translation, warnings)) is None:
                continue
            if len(text_of(nodes).encode("utf-16-le", "replace")) > 2 * _MAX_CELL_UNITS:
                warnings.append(
                    f"{paragraph.segment.place}: The translation does not fit a cell, so the source was kept."
                )
                continue
            workbook.set_text(cell, string, translation, nodes)
        # Formulas may use the translated cells, and their stored results would be those of the source.
        if any(sheet.find(".//{*}f") is not None for sheet in workbook.sheets):
            for settings in workbook.root.iterfind("{*}calcPr"):
                settings.set("fullCalcOnLoad", "1")
        return workbook.package.packed()

    return Document(segments, write, notes, warnings)
