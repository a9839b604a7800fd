import pytest

from backtalk import InputError


def catalogue(body, header="Language: de"):
    return f'msgid ""\nmsgstr "{header}\\n"\n\n{body}\n'


SAVE = 'msgid "Save it"\nmsgstr "Speichern"'


@pytest.mark.parametrize(
    "body",
    [
        f"#remark\n#\n#.x\n{SAVE}",
        'msgid "Save" " it"\nmsgstr "Spei""chern"',
        'msgid"Save it"msgstr"Speichern" # a remark',
        'msgid\n"Save it"\n  msgstr\n\n"Speichern"',
        'msgid "Sa\\\nve it"\nmsgstr "Speichern"',
        'msgid "\\123ave\\x20" "it"\nmsgstr "Speichern"',
        f'domain "shop"\n{SAVE}',
        f'#, fuzzy\n#~ msgid "Old"\n#~ msgstr "Alt"\n\n{SAVE}',
        f'#, c-format,fuzzy\n#| msgid "Was"\nmsgid "Is"\nmsgstr "War"\n{SAVE}',
    ],
)
def test_what_gettext_reads_is_read(read_text, body):
    assert read_text("a.po", catalogue(body)).pairs == [("Save it", "Speichern")]


@pytest.mark.parametrize(
    ("charset", "written", "text"),
    [
        ("UTF-8", r"Gr\303\266" + '" "' + r"\xc3" + '" "' + r"\237e ä", "Größe ä"),
        ("ISO-8859-1", r"Gr\366\337e", "Größe"),
        ("UTF-8", r"a\a\b\f\v\t\"", 'a\a\b\f\v\t"'),
        ("UTF-8", r"C:\\303 \d", r"C:\303 \d"),
    ],
)
def test_escapes_are_bytes_in_the_catalogues_charset(read_text, charset, written, text):
    header = f"Content-Type: text/plain; charset={charset}"
    assert read_text("a.po", catalogue(f'msgid "Size"\nmsgstr "{written}"', header)).pairs == [("Size", text)]


def test_escapes_that_are_invalid_in_the_charset_make_one_bad_row(read_text):
    outcome = read_text("a.po", catalogue(f'msgid "Size"\nmsgstr "Gr\\366"\n{SAVE}'))
    assert (len(outcome.good), outcome.bad[0].place) == (1, "a.po, line 4")
    assert "not valid utf-8" in outcome.bad[0].cause


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ('msgid "a"\nmsgid "b"', "line 5: has `msgid` out of place"),
        ('msgid\nmsgstr "b"', "line 5: has `msgstr` out of place"),
        ('msgid "a"\nmsgstr b', "line 5: has 'msgstr b' outside quotes"),
    ],
)
def test_a_mistake_in_the_syntax_is_named_with_its_line(read_text, body, message):
    with pytest.raises(InputError, match=message):
        read_text("a.po", catalogue(body))


@pytest.mark.parametrize(
    "header",
    [
        *(f"Language: {name}" for name in ("German", "deutsch", "German (Austria)", "de_DE.UTF-8", "de_DE@euro")),
        "Language-Team: German <de@example.com>",
        "X-Poedit-Language: German",
    ],
)
def test_the_language_may_be_stated_by_name(read_text, header):
    outcome = read_text("a.po", catalogue(SAVE, header))
    assert (len(outcome.records), outcome.notes) == (1, [])


def test_a_team_of_another_language_refuses_a_catalogue_that_states_none(read_text):
    with pytest.raises(InputError, match="no `Language` in its header, and its `Language-Team` is Italian"):
        read_text("a.po", catalogue(SAVE, "Language-Team: Italian (https://example.com/it/)"))


@pytest.mark.parametrize("team", ["LANGUAGE <LL@li.org>", "English", "none"])
def test_a_catalogue_that_states_no_language_gets_a_note(read_text, team):
    [note] = read_text("a.po", catalogue(SAVE, f"Language-Team: {team}")).notes
    assert "does not state its target language, so it was taken to be de" in note


def test_sources_that_are_taken_to_be_other_than_english_get_a_note(read_text):
    assert "taken to be fr" in read_text("a.po", catalogue(SAVE), source_language="fr").notes[0]


def test_joined_catalogues_follow_their_own_headers(read_text):
    text = catalogue(SAVE) + catalogue('msgid "Save it"\nmsgstr "Salva"', "Language: it")
    assert read_text("a.po", text).pairs == [("Save it", "Speichern")]


def test_kdes_credits_are_left_out(read_text):
    text = catalogue(f'msgctxt "NAME OF TRANSLATORS"\nmsgid "Your names"\nmsgstr "Anna"\n{SAVE}')
    assert read_text("a.po", text).pairs == [("Save it", "Speichern")]
