"""Real catalogues with their translations removed. The checks use Babel, gettext and lxml, and none of our readers."""

import io
import re
import shutil
import subprocess
from collections import Counter

import pytest
from babel.messages.pofile import read_po, write_po
from lxml import etree

from backtalk import Project

needs_gettext = pytest.mark.skipif(not shutil.which("msgfmt"), reason="needs GNU gettext")
_CODES = re.compile(r"%(?:\(\w+\))?[-\d.]*[sdfr%]|\{[^{}]*\}|<[^<>]*>|&\w+;")


def catalogue_of(text):
    return read_po(io.BytesIO(text.encode()))


def emptied_catalogue(public_data, count=None):
    catalogue, stream = catalogue_of((public_data / "formats/po-oscar/django.po").read_text()), io.BytesIO()
    for at, message in enumerate([each for each in catalogue if each.id]):
        message.string = ("", "") if message.pluralizable else ""
        if count and at >= count:
            catalogue.delete(message.id, message.context)
    write_po(stream, catalogue)
    return stream.getvalue().decode()


def pairs_of(text):
    forms = (
        zip(m.id, m.string, strict=True) if m.pluralizable else [(m.id, m.string)] for m in catalogue_of(text) if m.id
    )
    return [pair for each in forms for pair in each]


def check_with_msgfmt(text):
    """`--use-fuzzy` makes it check the proposals too."""
    command = ["msgfmt", "--check", "--use-fuzzy", "-o", "-", "-"]
    done = subprocess.run(command, input=text.encode(), capture_output=True, check=False)
    assert done.returncode == 0, done.stderr.decode()


@pytest.mark.slow
@needs_gettext
def test_a_copied_catalogue_is_valid(public_data, translate_file):
    result = translate_file("django.po", emptied_catalogue(public_data), str)
    check_with_msgfmt(result)
    assert len(pairs_of(result)) == 1890
    assert [source for source, target in pairs_of(result) if source != target] == []


@pytest.mark.parametrize(
    ("pattern", "target"),
    [("xliff12-mozilla/*.xliff", "de"), ("xliff-matecat/*.xlf", "fr"), ("xliff-matecat/*.xliff", "es")],
)
def test_a_copied_xliff_file_has_its_sources_as_targets(public_data, translate_file, pattern, target):
    (path,) = (public_data / "formats").glob(pattern)
    root = etree.parse(path).getroot()
    for holder in root.iter("{*}trans-unit", "{*}segment"):
        for old in holder.findall("{*}target"):
            holder.remove(old)
    result = etree.fromstring(translate_file(path.name, etree.tostring(root, encoding="unicode"), str, target).encode())
    holders = list(result.iter("{*}trans-unit", "{*}segment"))
    assert holders
    for holder in holders:
        source, proposal = holder.find("{*}source"), holder.find("{*}target")
        assert source.getnext() is proposal
        assert list(proposal.itertext()) == list(source.itertext())
        assert [each.attrib for each in proposal.iterdescendants()] == [
            each.attrib for each in source.iterdescendants()
        ]


@pytest.mark.slow
@pytest.mark.pretrained
@needs_gettext
def test_t5_breaks_no_placeholder_and_loses_no_letter_in_the_first_1000_messages(public_data, tmp_path):
    (tmp_path / "in.po").write_text(emptied_catalogue(public_data, 1000))
    project = Project.init(tmp_path / "p", model="google-t5/t5-small", source_language="en", target_language="de")
    project.translate_file(tmp_path / "in.po", tmp_path / "out.po")
    result = (tmp_path / "out.po").read_text()
    check_with_msgfmt(result)
    pairs = pairs_of(result)
    assert sum(source != target for source, target in pairs) > 700
    assert [pair for pair in pairs if Counter(_CODES.findall(pair[0])) != Counter(_CODES.findall(pair[1]))] == []
    # T5 has no token for some capital umlauts. A word that lost one is the rest of a word of the people's translation.
    words = set(re.findall(r"\w+", (public_data / "formats/po-oscar/django.po").read_text()))
    stumps = {word[1:] for word in words if word[0] in "ÄÖÜäöü" and len(word) > 3} - words
    assert [
        pair for pair in pairs if stumps & set(re.findall(r"\w+", pair[1])) or re.search("<unk>|⁇|\ufffd", pair[1])
    ] == []
