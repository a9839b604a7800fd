import html

import pytest
from documents import WORD, WORDS, accented, copy, docx, opened_in_libreoffice, translated, unzipped, zipped
from hypothesis import given, settings
from hypothesis import strategies as st
from lxml import etree

from backtalk import InputError

BOLD, ITALIC = "<w:b/>", "<w:i/>"


def run(text, properties=""):
    return f'<w:r><w:rPr>{properties}</w:rPr><w:t xml:space="preserve">{html.escape(text)}</w:t></w:r>'


def field(instruction, result):
    begin, separate, end = (f'<w:r><w:fldChar w:fldCharType="{kind}"/></w:r>' for kind in ("begin", "separate", "end"))
    return f"{begin}<w:r><w:instrText>{instruction}</w:instrText></w:r>{separate}{run(result)}{end}"


def paragraph(*parts):
    return f'<w:p><w:pPr><w:jc w:val="center"/></w:pPr>{"".join(parts)}</w:p>'


def content(data, part="document"):
    """Return each stretch of text with its format and the elements around it, and each element that is not text."""
    found = []
    for element in etree.fromstring(unzipped(data)[f"word/{part}.xml"]).iter():
        name = etree.QName(element).localname
        around = [etree.QName(each).localname for each in element.iterancestors()]
        if name == "t":
            looks = [etree.QName(each).localname for each in element.iterfind("../{*}rPr/*")]
            label = " ".join(each for each in (*around, *looks) if each not in ("r", "p", "body", "document", "lang"))
            if found and found[-1][0] == label:
                found[-1] = label, found[-1][1] + element.text
            else:
                found.append((label, element.text))
        elif name not in ("document", "body", "r", "rPr", "proofErr") and "rPr" not in around:
            found.append((f"<{name}>", (element.text or "") + " ".join(element.attrib.values())))
    return found


RUNS = st.builds(run, WORDS.map("{} ".format), st.sampled_from(["", "", BOLD, ITALIC, '<w:lang w:val="fr-FR"/>']))
OTHERS = st.sampled_from(
    [
        '<w:proofErr w:type="spellStart"/>',
        '<w:bookmarkStart w:id="1" w:name="a"/><w:bookmarkEnd w:id="1"/>',
        "<w:r><w:tab/></w:r>",
        "<w:r><w:br/></w:r>",
        '<w:r><w:footnoteReference w:id="2"/></w:r>',
        '<w:del w:id="3"><w:r><w:delText>old words</w:delText></w:r></w:del>',
        field("PAGE", "7"),
        field('HYPERLINK "https://example.com/a"', "a map "),
    ]
)
WRAPPED = st.builds(
    "<w:{0}>{1}</w:{0}>".format,
    st.sampled_from(["hyperlink", "ins"]),
    st.lists(RUNS, min_size=1, max_size=2).map("".join),
)
PARAGRAPHS = st.lists(RUNS | OTHERS | WRAPPED, max_size=6).map(lambda parts: paragraph(*parts))
BODIES = st.lists(PARAGRAPHS | PARAGRAPHS.map("<w:tbl><w:tr><w:tc>{}</w:tc></w:tr></w:tbl>".format), max_size=3).map(
    "".join
)


@settings(max_examples=50)
@given(BODIES)
def test_an_engine_that_copies_returns_an_equivalent_document(body):
    before, after = unzipped(source := docx(body)), unzipped(translated("a.docx", source, copy).data)
    assert list(after) == list(before)
    assert [etree.canonicalize(xml.decode()) for xml in after.values()] == [
        etree.canonicalize(xml.decode()) for xml in before.values()
    ]


@settings(max_examples=50)
@given(BODIES)
def test_only_the_text_changes_and_each_word_keeps_its_format(body):
    def words(data):
        found = content(data)
        return [(label, word) for label, text in found for word in (text.split() if label[:1] != "<" else [text])]

    result = translated(
        "a.docx", source := docx(body), segments=lambda text: text.replace("ap", "åp").replace("cat", "cåt")
    )
    assert [(label, word.replace("å", "a")) for label, word in words(result.data)] == words(source)
    assert not result.warnings


@settings(max_examples=50)
@given(BODIES)
def test_the_pipeline_returns_every_code(body):
    result = translated("a.docx", source := docx(body), lambda text: " ".join(reversed(accented(text).split())))
    assert not [warning for warning in result.warnings if "formatting" in warning]
    before, after = (sorted(each for each in content(data) if each[0][:1] == "<") for data in (source, result.data))
    assert after == before


def test_runs_that_look_alike_are_one_sentence():
    pieces = [run("Plea"), '<w:proofErr w:type="spellStart"/>', run("se pay", '<w:lang w:val="en-GB"/>')]
    pieces += [run(" Tom & ", '<w:rFonts w:hint="eastAsia"/>'), "<w:r><w:lastRenderedPageBreak/><w:t>Ann.</w:t></w:r>"]
    assert translated("a.docx", docx(paragraph(*pieces))).seen == ["Please pay Tom & Ann."]


def test_formats_and_links_follow_their_words():
    body = paragraph(
        run("Please read "),
        f'<w:hyperlink w:anchor="x">{run("the terms", ITALIC)}</w:hyperlink>',
        run(" "),
        run("to", BOLD),
        run("day", BOLD),
    )
    output = 'Bitte <g id="2">heute</g> <g id="1">die AGB &amp; Co.</g> lesen'
    known = {'Please read <g id="1">the terms</g> <g id="2">today</g>': output}
    assert content(translated("a.docx", docx(body), segments=known.get).data)[3:] == [
        ("", "Bitte "),
        ("b", "heute"),
        ("", " "),
        ("<hyperlink>", "x"),
        ("hyperlink i", "die AGB & Co."),
        ("", " lesen"),
    ]


def test_a_field_keeps_its_instruction_and_only_a_link_s_text_is_translated():
    body = paragraph(run("Dear "), field("MERGEFIELD name", "«name»"), run(", read "), field('HYPERLINK "a"', "a map"))
    result = translated("a.docx", docx(body))
    assert result.seen == ['Dear <x id="1"/>, read <g id="2">a map</g>']
    texts = [text for label, text in content(result.data) if label in ("", "<instrText>")]
    assert texts == ["Deår ", "MERGEFIELD name", "«name»", ", reåd ", 'HYPERLINK "a"', "å måp"]


def everything():
    box = f"<v:textbox><w:txbxContent>{paragraph(run('In a frame'))}</w:txbxContent></v:textbox>"
    box = f'<w:r><w:pict><v:rect style="width:99pt;height:99pt">{box}</v:rect></w:pict></w:r>'
    language = '<w:rPrDefault><w:rPr><w:lang w:val="en-US"/></w:rPr></w:rPrDefault>'
    changes = '<w:del w:id="3" w:author="A"><w:r><w:delText>a week</w:delText></w:r></w:del>'
    changes += f'<w:ins w:id="4" w:author="A">{run("a day")}</w:ins>'
    control = f"<w:sdt><w:sdtPr/><w:sdtContent>{run('a name')}</w:sdtContent></w:sdt>"
    return docx(
        paragraph(run("It takes "), changes, run("."), '<w:r><w:footnoteReference w:id="2"/></w:r>')
        + paragraph(run("Above "), box, run("and after, type "), control)
        + f"<w:tbl><w:tr><w:tc>{paragraph(run('A table', BOLD))}</w:tc></w:tr></w:tbl>"
        + '<w:sectPr><w:headerReference w:type="default" r:id="header"/></w:sectPr>',
        header=f"<w:hdr>{paragraph(run('Head of page '), field('PAGE', '1'))}</w:hdr>",
        footnotes=f'<w:footnotes><w:footnote w:id="2">{paragraph(run("A remark"))}</w:footnote></w:footnotes>',
        styles=f"<w:styles><w:docDefaults>{language}</w:docDefaults></w:styles>",
    )


EXPECTED = ["It tåkes ", "a week", "å dåy", "In å fråme", "å nåme", "A tåble", "Heåd of påge", "A remårk"]


def test_every_part_is_translated_but_deleted_text_is_not():
    result = translated("a.docx", everything())
    xml = b"".join(unzipped(result.data).values()).decode()
    assert [text for text in [*EXPECTED, '<w:lang w:val="de"/>'] if text not in xml] == []
    assert result.notes == ["a.docx has tracked changes. Inserted text is translated, and deleted text is not."]


@pytest.mark.slow
def test_libreoffice_opens_the_translation(tmp_path):
    (path := tmp_path / "a.docx").write_bytes(translated("a.docx", everything()).data)
    shown = "".join(etree.parse(opened_in_libreoffice(path, "fodt")).getroot().itertext())
    assert [text for text in EXPECTED if text.strip() not in shown] == []


def test_a_model_s_output_stays_text():
    output = "</w:t><w:br/> & \x01done"
    result = translated("a.docx", docx(paragraph(run("Hello"))), segments=lambda text: output)
    assert content(result.data)[3:] == [("", "</w:t><w:br/> & done")]


@pytest.mark.parametrize(
    "output", ["Hallo Welt", 'Hallo <g id="1">Welt', '<g id="1">a</g><g id="1">b</g>', '</g><g id="1">']
)
def test_a_translation_that_lost_its_codes_is_not_used_and_is_reported(output):
    source = docx(paragraph(run("Hello, dear "), run("world", BOLD)))
    result = translated("a.docx", source, segments=lambda text: output)
    assert content(result.data) == content(source)
    assert result.warnings == [
        "paragraph 1 (“Hello, dear world”): The translation lost its formatting, so the source was kept."
    ]


def with_document(xml):
    return zipped(unzipped(docx("")) | {"word/document.xml": xml})


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: b"", "not a zip file"),
        (lambda: docx("")[:-40], "not a zip file"),
        (lambda: b"\xd0\xcf\x11\xe0" + bytes(600), "has a password"),
        (lambda: zipped({"a.txt": "a"}), "a ZIP archive of something else"),
        (lambda: zipped({"_rels/.rels": unzipped(docx(""))["_rels/.rels"]}), "word/document.xml is missing"),
        (lambda: docx("<w:p>"), "word/document.xml is not valid XML"),
        (lambda: with_document("<workbook/>"), "it holds a workbook"),
        (
            lambda: with_document(f'<!DOCTYPE a [<!ENTITY a "b">]><document xmlns="{WORD}">&a;</document>'),
            "document type",
        ),
        (lambda: with_document(bytes(201 * 10**6)), "unpacked, is over the limit of 200 MB"),
        (lambda: docx("<w:p/>" * 5_000_000), "over 5,000,000 XML tags"),
    ],
)
def test_a_broken_or_oversized_file_is_refused_with_its_cause(make, cause):
    with pytest.raises(InputError, match=f"^a.docx.*{cause}"):
        translated("a.docx", make())


@given(st.integers(0, 10**6), st.integers(0, 255))
def test_a_damaged_byte_never_gives_a_traceback(at, value):
    data = bytearray(everything())
    data[at % len(data)] = value
    try:
        result = translated("a.docx", bytes(data), segments=copy)
    except InputError:
        return
    assert "word/document.xml" in unzipped(result.data)
