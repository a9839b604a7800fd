"""What TMX, XLIFF and PO files have in common: stated languages, inline codes, and entries without text."""

import pytest

from backtalk import InputError


def tmx(*pairs, languages=("en", "de")):
    def unit(texts):
        return "".join(f'<tuv xml:lang="{c}"><seg>{text}</seg></tuv>' for c, text in zip(languages, texts, strict=True))

    return "<tmx><body>\n" + "".join(f"<tu>{unit(texts)}</tu>\n" for texts in pairs) + "</body></tmx>"


def xliff_1(*pairs, languages=("en", "de")):
    units = "".join(f"<trans-unit><source>{a}</source><target>{b}</target></trans-unit>\n" for a, b in pairs)
    return '<xliff><file source-language="{}" target-language="{}">\n'.format(*languages) + f"{units}</file></xliff>"


def segment(source, target, state=""):
    return f"<segment {state}><source>{source}</source><target>{target}</target></segment>"


def units_2(*units, languages=("en", "de")):
    body = "".join(f"<unit>{unit}</unit>\n" for unit in units)
    return '<xliff srcLang="{}" trgLang="{}"><file>\n'.format(*languages) + f"{body}</file></xliff>"


def xliff_2(*pairs, languages=("en", "de")):
    return units_2(*(segment(*pair) for pair in pairs), languages=languages)


def po(*pairs, languages=("en", "de")):
    return "".join(f'msgid "{a}"\nmsgstr "{b}"\n' for a, b in [("", f"Language: {languages[1]}"), *pairs])


XML, ALL = [tmx, xliff_1, xliff_2], [tmx, xliff_1, xliff_2, po]
YES = ("Yes", "Ja")


@pytest.mark.parametrize(
    ("between", "languages", "pair"),
    [
        ("", ("en", "de"), ("A. B.", "C. D.")),
        ("", ("ja", "de"), ("A.B.", "C. D.")),
        ('<ignorable><source><ec id="1"/></source></ignorable>', ("en", "de"), ("A. B.", "C. D.")),
        ("<ignorable><source> </source></ignorable>", ("en", "de"), ("A. B.", "C. D.")),
        ("<ignorable><source> </source><target/></ignorable>", ("en", "ja"), ("A. B.", "C.D.")),
    ],
)
def test_segments_are_joined_as_their_language_joins_sentences(read_text, between, languages, pair):
    text = units_2(segment("A.", "C.") + between + segment("B.", "D."), languages=languages)
    assert read_text("a", text, source_language=languages[0], target_language=languages[1]).pairs == [pair]


def test_marked_segments_of_a_source_get_a_space_too(read_text):
    marked = '<mrk mtype="seg">{}</mrk><mrk mtype="seg"><g>{}</g></mrk>'.format
    text = xliff_1((marked("A.", "B."), marked("C.", " D."))).replace("source>", "seg-source>")
    assert read_text("a", text).pairs == [("A. B.", "C. D.")]


@pytest.mark.parametrize("make", XML)
@pytest.mark.parametrize(
    ("source", "target", "numbers"),
    [
        ("<ph>^a</ph> pays <ph>^b</ph>", "<ph>^b</ph> von <ph>^a</ph>", "21"),
        ('<ph id="1">^a</ph> pays <ph id="2">^b</ph>', '<ph id="1">^b</ph> von <ph id="2">^a</ph>', "21"),
        ('<ph id="1">^a</ph> pays <ph id="2">^a</ph>', '<ph id="2">^a</ph> von <ph id="1">^a</ph>', "21"),
        ('<ph id="1"/> pays <ph id="2"/>', '<ph id="2"/> von <ph id="1"/>', "21"),
        ("<ph>^a</ph> pays <ph>^b</ph>", "<ph>^changed</ph> von <ph>^a</ph>", "21"),
        ("<ph/> pays <ph/>", "<ph/> zahlt <ph/>", "12"),
    ],
)
def test_codes_are_matched_by_their_content(read_text, make, source, target, numbers):
    [(read_source, read_target)] = read_text("a", make((source, target))).pairs
    assert (read_source, "".join(filter(str.isdigit, read_target))) == ('<x id="1"/> pays <x id="2"/>', numbers)


@pytest.mark.parametrize("make", ALL)
@pytest.mark.parametrize(
    ("stated", "fitting", "other"),
    [
        ("zh_TW", "zh-Hant", "zh-Hans"),
        ("zh-HK", "zh-TW", "zh"),
        ("zh-CN", "zh", "zh-Hant"),
        ("zh-CHT", "zh-Hant", "zh-CN"),
        ("Chinese (Traditional)", "zh-Hant", "zh-Hans"),
        ("sr@latin", "sr-Latn", "sr-Cyrl"),
        ("sr-Cyrl-RS", "sr", "sr-Latn"),
        ("ko-Kore", "kor_Hang", "ko-Latn"),
    ],
)
def test_the_script_decides(read_text, make, stated, fitting, other):
    text = make(YES, languages=("en", stated))
    outcome = read_text("a", text, target_language=fitting)
    assert (outcome.pairs, outcome.notes) == ([YES], [])
    with pytest.raises(InputError, match=f"has nothing from en to {other}"):
        read_text("a", text, target_language=other)


@pytest.mark.parametrize("make", ALL)
def test_a_code_that_leaves_the_script_open_gets_a_note(read_text, make):
    [note] = read_text("a", make(YES, languages=("en", "sr")), target_language="sr-Latn").notes
    assert "`sr` without a script, so it was taken to be sr-Latn" in note


@pytest.mark.parametrize(("languages", "pair"), [("en zh-Hant", ("Door", "門")), ("zh-Hans zh-Hant", ("门", "門"))])
def test_of_several_variants_the_projects_script_is_taken(read_text, languages, pair):
    text = tmx(("Door", "门", "门", "門"), languages=("en", "zh", "zh-CN", "zh-TW"))
    source, target = languages.split()
    assert read_text("a", text, source_language=source, target_language=target).pairs == [pair]


def test_parallel_text_named_for_another_script_is_refused(save, read_all):
    with pytest.raises(InputError, match="named for the language `zh-TW`"):
        read_all(save("a.en", "Door"), save("a.zh-TW", "門"), target_language="zh-Hans")


@pytest.mark.parametrize("make", ALL)
@pytest.mark.parametrize(
    ("entry", "reason"),
    [
        (("menu.file.open", "Datei öffnen"), "source is a key"),
        (("LOGIN_FAILED", "Anmeldung fehlgeschlagen"), "source is a key"),
        (("loginFailed", "Anmeldung fehlgeschlagen"), "source is a key"),
        (("translator-credits", "Anna"), "translators' names"),
        (("%s: {count}", "%s – {count}"), "only tags or variables"),
    ],
)
def test_an_entry_with_nothing_to_translate_is_left_out(read_text, make, entry, reason):
    outcome = read_text("a", make(entry, YES))
    assert outcome.pairs == [YES]
    assert reason in outcome.notes[0]
    with pytest.raises(InputError, match=reason):
        read_text("a", make(entry))


@pytest.mark.parametrize("make", XML)
def test_a_unit_of_nothing_but_a_code_is_left_out(read_text, make):
    assert read_text("a", make(('<ph id="7"/>', '<ph id="7"/>'), YES)).pairs == [YES]


@pytest.mark.parametrize(
    "pair",
    [("example.com", "beispiel.de"), ("e.g.", "z. B."), ("1.5", "1,5"), ("<none>", "<keine>"), ("%d kg", "%d kg")],
)
def test_short_texts_are_not_taken_for_keys_or_codes(read_text, pair):
    assert read_text("a", po(pair)).pairs == [pair]


def test_a_target_that_copies_its_source_needs_a_state(read_text):
    copy = ("Close the lid",) * 2
    assert read_text("a", xliff_2(copy, YES)).pairs == [YES]
    assert read_text("a", units_2(segment(*copy, 'state="translated"'))).pairs == [copy]
    # XLIFF 1.2 has no default state, and a name is often copied rightly.
    assert read_text("a", xliff_1(copy, ("Paris", "Paris"))).pairs == [("Paris", "Paris")]


def test_xliff_without_a_target_language_gets_a_note(read_text):
    assert "does not state its target language" in read_text("a", xliff_1(YES, languages=("en", ""))).notes[0]


@pytest.mark.parametrize("make", XML)
@pytest.mark.parametrize(
    ("written", "cause"),
    [
        ("&#x1F;", "the character &#x1F;"),
        ("&#11;", "the character &#11;"),
        ("\x0c", "the character &#xC;"),
        ("&#xD83D;&#xDE00;", "the character &#xD83D;"),
        ("&nbsp;", "the unknown entity &nbsp;"),
        ("R&D", "a bare `&`"),
    ],
)
def test_what_xml_forbids_makes_one_bad_row(read_text, make, written, cause):
    outcome = read_text("a", make(YES, ("No", f"Ne{written}in"), YES))
    [bad] = outcome.bad
    assert (len(outcome.good), bad.place) == (2, "a, line 3")
    assert cause in bad.cause


def test_references_are_resolved_except_in_cdata_wherever_the_text_is_split(read_text, monkeypatch):
    text = tmx(("A &amp; B&#x21;&#33;", "<![CDATA[A & B&#x1F;&nbsp;]]>")).replace("\n", "")
    for size in range(20, 45):
        monkeypatch.setattr("backtalk.formats.files.textfile._SAMPLE", size)
        assert read_text("a", text).pairs == [("A & B!!", "A & B&#x1F;&nbsp;")]
