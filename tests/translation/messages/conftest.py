import re

import pytest

from backtalk.formats import ReadOptions, Row, read
from backtalk.translation.documents.document import DocumentOptions
from backtalk.workflows.documents.translating import translate_document


def _capitals(sentence):
    return sentence.upper()


@pytest.fixture(scope="session")
def translate_file(pipeline_of, tmp_path_factory):
    """Return the translated text of a file, with its `notes`, `warnings` and number of `texts`.

    By default, words get capitals. `engine` is a function of each sentence, or a table of replacements.
    """
    folder = tmp_path_factory.mktemp("messages")

    class Translated(str):
        pass

    def translate(name, content, engine=_capitals, target="de", encoding="utf-8"):
        def replace(sentence):
            return re.sub("|".join(map(re.escape, engine)), lambda found: engine[found[0]], sentence)

        pipeline = pipeline_of(engine if callable(engine) else replace, target=target)
        (folder / name).write_bytes(content.encode(encoding))
        written, result = translate_document(
            folder / name,
            DocumentOptions("en", target, system="version 3"),
            lambda texts, html: pipeline.translate(texts, html=html),
            name=name,
        )
        translated = Translated(written.decode())
        translated.notes, translated.warnings, translated.texts = result.notes, result.warnings, result.translated
        return translated

    return translate


@pytest.fixture(scope="session")
def imported(tmp_path_factory):
    """Return the source, translation, system and correction of each record that a file gives."""
    path = tmp_path_factory.mktemp("edited") / "edited"

    def records(content, target="de"):
        path.write_bytes(content.encode())
        rows = [row for found in read([path], ReadOptions("en", target)) for row in found.rows]
        assert all(isinstance(row, Row) for row in rows)
        return [(r.source, r.translation, r.system, r.correction) for r in (row.record for row in rows)]

    return records
