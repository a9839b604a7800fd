"""Tags, variables, case and letters survive translation, and a translation that fails its checks is tried again."""

import re

import pytest

from backtalk.text.missing_letters import MISSING, restore_letters
from backtalk.translation.checks import DEFECTS

GERMAN = {"we": "wir", "have": "haben", "sent": "geschickt", "your": "Ihr", "parcel": "Paket", "today": "heute"}
GERMAN |= {"save": "speichern", "all": "alles", "quit": "Beenden", "window": "Fenster", "close": "schließen"}


def to_german(sentence):
    """Translate word by word, and move the participle to the end."""
    words = [GERMAN.get(word.lower(), word) for word in sentence.rstrip(".").split()]
    text = " ".join(sorted(words, key="geschickt".__eq__)) + "." * sentence.endswith(".")
    return text[:1].upper() + text[1:]


@pytest.fixture
def translate(pipeline_of):
    return lambda text, function=to_german, **options: pipeline_of(function, **options).translate([text])[0]


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("We have <b>sent</b> your parcel.", "Wir haben Ihr Paket <b>geschickt</b>."),
        (
            "We have <i>sent</i> <a>your <b>parcel</b></a> today.",
            "Wir haben <a>Ihr <b>Paket</b></a> heute <i>geschickt</i>.",
        ),
        ("<b>Sent</b> your parcel.", "Ihr Paket <b>geschickt</b>."),
        (
            '<g id="1">We have </g><g id="2">sent your parcel.</g>',
            '<g id="1">Wir haben </g><g id="2">Ihr Paket geschickt.</g>',
        ),
        ("We have sent <b>%(n)s</b> today.", "Wir haben <b>%(n)s</b> heute geschickt."),
        ('We have sent <x id="1"/> today.', 'Wir haben <x id="1"/> heute geschickt.'),
        ('(7)<x id="1"/>We have sent your parcel.', '(7)<x id="1"/>wir haben Ihr Paket geschickt.'),
        ("We have sent 5 m<sup>2</sup> today.", "Wir haben 5 m<sup>2</sup> heute geschickt."),
        ("We have sent H<sub>2</sub>O today.", "Wir haben H<sub>2</sub>O heute geschickt."),
        (
            "We have <b>sent</b> C<g>6</g>H<g>12</g> and <i>your CO<g>2</g></i>.",
            "Wir haben C<g>6</g>H<g>12</g> and <i>Ihr CO<g>2</g></i> <b>geschickt</b>.",
        ),
        ("<span>Parcel</span><span>12 today</span>", "<span>Paket</span><span>12 heute</span>"),
        ("We have <b>sent your parcel. Save</b> all.", "Wir haben <b>Ihr Paket geschickt. Speichern</b> alles."),
        ("- We have **sent** [your parcel](a/b_(c).md).[^1]", "- Wir haben [Ihr Paket](a/b_(c).md) **geschickt**.[^1]"),
        ("&Quit", "&Beenden"),
        ("Sa&ve all", "&Speichern alles"),
        ("Close &all", "Schließen &alles"),
        ("Close _Window", "_Schließen Fenster"),
        ("WE HAVE SENT YOUR PARCEL TO {name}.", "WIR HABEN IHR PAKET TO {name} GESCHICKT."),
    ],
)
def test_markup_follows_its_words(translate, source, expected):
    assert (translate(source).text, translate(source).warnings) == (expected, ())


def test_tags_that_cannot_be_placed_are_kept_and_reported(translate):
    crowded = translate("We have " + "<b>sent</b> " * 40)
    assert (crowded.text.count("<b>"), crowded.text.count("</b>"), "over 60 tags" in crowded.warnings[0]) == (
        40,
        40,
        True,
    )
    assert translate("<b>One</b> <i>two</i>", lambda _: "3").warnings == ("An element that had text is empty.",)


def test_the_branches_of_an_icu_message_are_translated_and_a_broken_message_is_reported(translate):
    message = "{n, plural, one {We have sent # parcel.} other {Save # <b>today</b>.}}"
    assert (
        translate(message).text == "{n, plural, one {Wir haben # Paket geschickt.} other {Speichern # <b>heute</b>.}}"
    )
    assert len(translate("{n, plural, one {Save it.} other}").warnings) == 1


def test_two_elements_share_a_compound(translate):
    assert translate("<b>Price</b> <i>list</i>", lambda _: "Preisliste").text == "<b>Preis</b><i>liste</i>"


@pytest.mark.parametrize(
    "value",
    [
        *"%(total)r %a %d%% 15%% %NAME% :shop @winter #sale $total user_name --force ~/a/b.c notes/May.pdf".split(),  # noqa: SIM905
        "#FIRST_NAME#",
        "$USER$",
        *"%<price>.2f %'d %-*s %5.1Lf %p %<PRIu64> -v".split(),  # noqa: SIM905
        "<%= user.name if a < b %>",
        "[last name]",
        "`make all`",
        r"D:\My Files\Old Photos",
        "YYYY[-MM[-DD]]",
        "&brand.name;",
    ],
)
def test_a_variable_is_never_shown_to_the_engine(translate, value):
    assert translate(f"Save {value} today.", str.upper).text == f"SAVE {value} TODAY."


@pytest.mark.parametrize(
    "text", ["and/or", "R&D", "Q&A at 9:30", "2 * 3 * 4", "a [long aside with five words]", "5$", "a - b"]
)
def test_ordinary_signs_are_shown_to_the_engine(translate, text):
    read = []
    translate(f"Save {text} today.", lambda sentence: read.append(sentence) or sentence)
    assert read[0] == f"Save {text} today."


@pytest.mark.parametrize(
    ("source", "read"),
    [
        ("DO NOT RIDE IN THE RAIN", "Do not ride in the rain"),
        ("A red bike,<br>and a new bell", "A red bike,|and a new bell"),
        (" and a new bell", "and a new bell"),
        ("\n    please ring the bell\n", "Please ring the bell"),
        ("ok. can i help, or i'm off", "Ok.|Can I help, or I'm off"),
        ("HTML or CSS|USB|items|iPhone for you", "HTML or CSS|USB|items|iPhone for you"),
    ],
)
def test_the_engine_reads_ordinary_case(pipeline_of, source, read):
    sentences = []
    pipeline_of(lambda sentence: sentences.append(sentence) or "Ja, so ist es wohl").translate(source.split("|"))
    assert sentences[: read.count("|") + 1] == read.split("|")


def test_a_format_string_stays_valid(translate):
    assert translate("%d percent of %s", lambda _: "X1 % von X2").text % (5, "a") == "5 % von a"
    assert translate("Set {} now", lambda _: "Setze {X1} jetzt").text.format(1) == "Setze (1) jetzt"
    swapped = translate("%s has %d bikes", lambda _: "X2 Räder hat X1")
    assert (swapped.text, swapped.warnings) == ("%s Räder hat %d", (DEFECTS["reordered"][1],))
    assert translate("%(a)s has %(b)d bikes", lambda _: "X2 Räder hat X1").text == "%(b)d Räder hat %(a)s"


@pytest.mark.parametrize(
    ("source", "output", "expected"),
    [
        ("%(n)d bikes", "X1-Räder", "%(n)d Räder"),
        ("Sold <b>{count}</b> bikes", "X1-Räder verkauft", "<b>{count}</b> Räder verkauft"),
        ("{0} bikes", "X1-Räder", "{0} Räder"),
        ("%d-bit mode", "X1-Modus", "%d-Modus"),
        ("%d day trial", "X1-Tage-Test", "%d-Tage-Test"),
        ("The %s team", "Das X1-Team", "Das %s-Team"),
        ("{account} bikes", "X1-Räder", "{account}-Räder"),
    ],
)
def test_a_number_is_not_joined_to_what_it_counts(translate, source, output, expected):
    result = translate(source, lambda _: output)
    assert (result.text, result.repaired) == (expected, False)


def test_a_restored_adjective_starts_with_a_small_letter():
    restored = "Öffentliche Wege, ein örtlicher Weg, ähnliche Änderungen, die Österreichische Post, etwas Ähnliches"
    assert restore_letters(re.sub("[ÖöÄä]", MISSING, restored), "de") == restored


@pytest.mark.parametrize(
    ("word", "times", "defect"), [("sehr", 40, None), ("sehr", 50, "unusable"), ("very", 35, "copied")]
)
def test_a_source_that_repeats_itself_is_checked_too(translate, word, times, defect):
    result = translate("very " * 40, lambda _: " ".join([word] * times))
    assert result.warnings == ((DEFECTS[defect][1],) if defect else ())


def test_a_missing_capital_is_restored_from_the_rest_of_its_word():
    text = "?ffnen, ?pfel, ?lpreis, ?ltere, ?sthetik, ?stlich, Auto-?lwechsel, ?ypern, a?ffnen".replace("?", MISSING)
    restored = "Öffnen, Äpfel, Ölpreis, Ältere, Ästhetik, Östlich, Auto-Ölwechsel, ?ypern, a?ffnen"
    assert restore_letters(text, "de-AT") == restored.replace("?", MISSING)


SOURCE = "Anna gave Ben the 25 bikes of {shop}."
GOOD = "Anna gab Ben die 25 Räder von X1."


@pytest.mark.parametrize(
    ("defect", "output"),
    [
        ("unusable", "Anna gab gab gab gab gab gab"),
        ("unusable", "X1."),
        ("lost placeholder", "Anna gab Ben die 25 Räder."),
        ("lost placeholder", "Anna gab X1 Ben die 25 Räder von X1."),
        ("lost number", "Anna gab Ben die Räder von X1."),
        ("too short", "25 von X1."),
        ("too long", f"{GOOD} Das Europäische Parlament nahm den Bericht mit großer Mehrheit an."),
        ("missing letter", f"Anna gab Ben die 25 {MISSING}ypern von X1."),
        ("copied", "Anna gave Ben the 25 bikes of X1."),
    ],
)
def test_a_defect_is_mended_by_a_second_try_or_else_reported(translate, defect, output):
    failed = translate(SOURCE, lambda _: output)
    assert (failed.warnings, failed.text.count("{shop}"), MISSING in failed.text) == ((DEFECTS[defect][1],), 1, False)
    assert (failed.text == SOURCE) == (defect in ("unusable", "copied"))
    mended = translate(SOURCE, lambda _: output, with_beam=lambda _: GOOD)
    assert (mended.text, mended.warnings) == (GOOD.replace("X1", "{shop}"), ())


def test_a_name_that_takes_the_place_of_another_is_reported_with_its_sentence(translate):
    [warning] = translate(
        "Hi. Choose between Basic and Premium.", lambda s: "Wähle Basic oder Basic." if "Basic" in s else "Hallo."
    ).warnings
    assert warning == f"{DEFECTS['repeated name'][1]} The sentence starts with “Choose between Basic and Premium.”."


def test_lost_clauses_are_recovered_by_translating_the_halves(translate):
    clauses = [f"we have sent your {thing} parcel today" for thing in ("red", "blue", "green", "old")]
    result = translate(
        ", ".join(clauses) + ".", lambda sentence: ",".join(sentence.upper().split(",")[:2]).replace("WE", "WIR")
    )
    assert (re.findall(r"YOUR (\w+)", result.text), result.warnings) == (["RED", "BLUE", "GREEN", "OLD"], ())


def test_a_fragment_is_tried_again_as_a_sentence(translate):
    assert translate("all %s", lambda sentence: "Alle X1." if sentence == "All X1." else "").text == "Alle %s"


@pytest.mark.slow
@pytest.mark.pretrained
def test_t5_keeps_letters_links_and_negations(new_project):
    project = new_project("google-t5/t5-small")
    expected = {
        "Doctors recommend apples.": "Ärzte .* Äpfel",
        "Open the window.": "^Öffnen",
        'You can <a href="/i">download</a> the invoice here.': '<a href="/i">herunterladen</a>',
        "Do <b>not</b> open the door.": "<b>nicht</b>",
        "You can&rsquo;t pay by card.": "nicht",
        "PLEASE CLOSE THE WINDOW": "^BITTE SCHLIESSEN SIE DAS FENSTER",
    }
    for line, pattern in zip(project.translate_lines(list(expected)), expected.values(), strict=True):
        assert re.search(pattern, line.translation), line
        assert line.warnings == []
