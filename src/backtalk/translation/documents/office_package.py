"""The ZIP archive of a Word or Excel file. Parts that are not changed are copied byte for byte."""

import io
import posixpath
import zipfile
import zlib
from collections.abc import Iterator
from urllib.parse import unquote

from lxml import etree

from backtalk.errors import InputError
from backtalk.formats.files.file import File, too_large
from backtalk.formats.files.xml import Element

MAX_UNPACKED_BYTES = 200 * 10**6
MAX_PARTS = 10_000
# A parsed tag takes far more memory than its bytes do.
MAX_TAGS = 5_000_000


class Package:
    """`main` is the name of the document's or the workbook's own part."""

    def __init__(self, file: File, kind: str):
        self._name, self._kind, self._tags = file.name, kind, 0
        self._roots: dict[str, Element] = {}
        if file.start(4) == b"\xd0\xcf\x11\xe0":
            raise InputError(
                f"{file.name} has a password, or is in the format of Office 2003. "
                f"Save it as {file.extension} without a password."
            )
        try:
            with zipfile.ZipFile(file.on_disk()) as archive:
                self._parts = {each.filename.lower(): (each, data) for each, data in self._unpack(archive)}
        except (zipfile.BadZipFile, zlib.error, NotImplementedError, EOFError, OSError, ValueError) as error:
            raise self.damaged(str(error) or "it is cut short") from None
        self.main = next(iter(self.related("", "officeDocument").values()), "")
        if not self.main:
            raise self.damaged("it is a ZIP archive of something else")

    def _unpack(self, archive: zipfile.ZipFile) -> Iterator[tuple[zipfile.ZipInfo, bytes]]:
        parts = archive.infolist()
        if sum(each.file_size for each in parts) > MAX_UNPACKED_BYTES:
            raise too_large(f"{self._name}, unpacked,", MAX_UNPACKED_BYTES)
        if len(parts) > MAX_PARTS:
            raise InputError(f"{self._name} has {len(parts):,} parts; the limit is {MAX_PARTS:,}. Split it.")
        for each in parts:
            if each.flag_bits & 1 or each.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise self.damaged(f"{each.filename} is encrypted, or compressed in an unusual way")
            with archive.open(each) as stream:
                # Without a count, a part that understates its size would be unpacked in full.
                yield each, stream.read(each.file_size + 1)

    def damaged(self, cause: str) -> InputError:
        return InputError(f"{self._name} is not a readable {self._kind}: {cause}. Open it and save it again.")

    def xml(self, name: str) -> Element:
        """Return a part's root element. Changes to it are in the result of `packed`."""
        if name not in self._parts:
            raise self.damaged(f"its part {name} is missing")
        if name not in self._roots:
            self._tags += self._parts[name][1].count(b"<")
            if self._tags > MAX_TAGS:
                raise InputError(f"{self._name} has over {MAX_TAGS:,} XML tags, which is the limit. Split it.")
            try:
                root = etree.fromstring(self._parts[name][1], etree.XMLParser(resolve_entities=False, no_network=True))
            except etree.XMLSyntaxError as error:
                raise self.damaged(f"its part {name} is not valid XML ({error.msg})") from None
            if root.getroottree().docinfo.doctype:
                raise self.damaged(f"its part {name} declares a document type")
            self._roots[name] = root
        return self._roots[name]

    def related(self, name: str, *kinds: str) -> dict[str, str]:
        """Return the parts of these kinds that a part refers to, by the id of the reference."""
        folder, base = posixpath.split(name)
        if (relationships := posixpath.join(folder, "_rels", f"{base}.rels")) not in self._parts:
            return {}
        return {
            each.get("Id"): posixpath.normpath(posixpath.join("/", folder, unquote(each.get("Target", ""))))[1:].lower()
            for each in self.xml(relationships).iterfind("{*}Relationship")
            if each.get("Type", "").rpartition("/")[2] in kinds and each.get("TargetMode") != "External"
        }

    def packed(self) -> bytes:
        with zipfile.ZipFile(result := io.BytesIO(), "w") as archive:
            for name, (info, data) in self._parts.items():
                if name in self._roots and not name.endswith(".rels"):
                    tree = self._roots[name].getroottree()
                    data = etree.tostring(tree, xml_declaration=True, encoding="UTF-8", standalone=True)
                archive.writestr(zipfile.ZipInfo(info.filename, info.date_time), data, info.compress_type)
        return result.getvalue()


def sibling_tag(element: Element, name: str) -> str:
    """Return a name in the element's namespace, which differs between strict and transitional files."""
    return f"{element.tag[: element.tag.find('}') + 1]}{name}"
