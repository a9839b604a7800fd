"""Translating a file with an engine that is a function, and making Word and Excel files for the tests."""

import io
import subprocess
import zipfile
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace

from hypothesis import strategies as st
from services import find_program

from backtalk.translation.documents.document import DocumentOptions
from backtalk.translation.engine import Engine, EngineContext, EngineSettings
from backtalk.translation.pipeline import MatchedTranslation, Pipeline
from backtalk.workflows.documents.translating import translate_document

WORDS = st.lists(
    st.sampled_from(["cat", "Bad", "map", "é", "日本", "3", "A&B", "a<b", '"a"', "it's", "ran."]),
    min_size=1,
    max_size=4,
).map(" ".join)
OFFICE = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
WORD = "http://schemas.openxmlformats.org/wordprocessingml/2006/main"


def copy(text):
    return text


def accented(text):
    """Changes most words, so that the reader has to write them again, and can be undone for a comparison."""
    return text.replace("a", "å")


def translated(name, content, engine=accented, *, segments=None, target="de", **options):
    """`engine` translates the pipeline's sentences. `segments` translates whole segments, in place of the pipeline."""
    seen = []

    class FunctionEngine(Engine):
        def translate(self, sentences):
            return list(map(engine, sentences))

    settings = EngineSettings("", "", None, None, "en", "de", "auto", "auto")
    pipeline = Pipeline(FunctionEngine(settings, EngineContext("", None, print, None)))

    def translate(texts, html):
        seen.extend(texts)
        return (
            [MatchedTranslation(segments(text)) for text in texts] if segments else pipeline.translate(texts, html=html)
        )

    with TemporaryDirectory() as folder:
        (path := Path(folder, "upload")).write_bytes(content.encode() if isinstance(content, str) else content)
        data, result = translate_document(path, DocumentOptions("en", target, **options), translate, name=name)
    return SimpleNamespace(data=data, text=data.decode(errors="replace"), seen=seen, **vars(result))


def zipped(parts):
    with zipfile.ZipFile(result := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
    return result.getvalue()


def unzipped(data):
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def relationships(**targets):
    listed = (f'<Relationship Id="{kind}" Type="{OFFICE}/{kind}" Target="{name}"/>' for kind, name in targets.items())
    return f'<Relationships xmlns="{OFFICE.replace("officeDocument", "package")}">{"".join(listed)}</Relationships>'


def docx(body, **parts):
    """Each of the `parts`, such as `header`, is XML whose root element gets the namespaces."""
    parts = {"document": f"<w:document><w:body>{body}</w:body></w:document>", **parts}
    namespaces = f' xmlns:w="{WORD}" xmlns:r="{OFFICE}" xmlns:v="urn:schemas-microsoft-com:vml">'
    types = "".join(
        f'<Override PartName="/word/{kind}.xml" ContentType="application/vnd.openxmlformats-officedocument.'
        f'wordprocessingml.{kind}{".main" * (kind == "document")}+xml"/>'
        for kind in parts
    )
    return zipped(
        {
            "[Content_Types].xml": '<Types xmlns="http://schemas.openxmlformats.org/package/2006/content-types">'
            '<Default Extension="rels" ContentType="application/vnd.openxmlformats-package.relationships+xml"/>'
            f"{types}</Types>",
            "_rels/.rels": relationships(officeDocument="word/document.xml"),
            "word/_rels/document.xml.rels": relationships(**{kind: f"{kind}.xml" for kind in list(parts)[1:]}),
            **{f"word/{kind}.xml": xml.replace(">", namespaces, 1) for kind, xml in parts.items()},
        }
    )


def opened_in_libreoffice(path, format):
    """Return the path of the file as LibreOffice saves it in another format."""
    folder = path.parent / "libreoffice"
    profile = f"-env:UserInstallation={(folder / 'profile').as_uri()}"
    command = [find_program("soffice"), profile, "--headless", "--convert-to", format, "--outdir", folder, path]
    subprocess.run(command, check=True, capture_output=True, timeout=300)
    return folder / f"{path.stem}.{format.partition(':')[0]}"
