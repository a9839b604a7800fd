from pathlib import Path

import pytest

from backtalk.formats import BadRow, ReadOptions, Row, read


class Outcome:
    """The rows, notes and input names that reading some files gave."""

    def __init__(self, paths, **options):
        self.rows, self.notes, self.names = [], [], []
        for found in read(paths, ReadOptions(**{"source_language": "en", "target_language": "de"} | options)):
            self.rows += found.rows
            self.notes += found.notes
            self.names.append(found.name)
        self.bad = [row for row in self.rows if isinstance(row, BadRow)]
        self.good = [row.record for row in self.rows if isinstance(row, Row)]

    @property
    def records(self):
        assert self.bad == []
        return self.good

    @property
    def pairs(self):
        return [(record.source, record.correction) for record in self.records]

    @property
    def spans(self):
        return [
            None if record.errors is None else [(span.start, span.end) for span in record.errors]
            for record in self.records
        ]


@pytest.fixture
def save(tmp_path, monkeypatch):
    """Write a file under a short relative name, with its line ends as given."""
    monkeypatch.chdir(tmp_path)

    def save(name, content):
        Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
        return Path(name)

    return save


@pytest.fixture(scope="session")
def read_all():
    return lambda *paths, **options: Outcome(paths, **options)


@pytest.fixture
def read_text(save, read_all):
    return lambda name, content, **options: read_all(save(name, content), **options)
