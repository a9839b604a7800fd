import random

import pytest

from backtalk.text.contacts import blank_contacts, find_contacts
from backtalk.text.defects import find_defect, loses_numbers, loses_placeholders
from backtalk.text.placeholders import PlaceholderFinder

PHONES = [
    "+49 30 1234567", "(030) 123 45-67", "0171/2345678", "555-123-4567", "+1 (555) 123-4567",
    "06 12 34 56 78", "06.12.34.56.78", "+49 (0)30 123456-78", "0049 30 1234567", "(+34) 612 345 678",
    "612 345 678", "+4915112345678", "01712345678", "555.123.4567", "1-800-555-0199", "(555)123-4567",
    "5551234567", "020 7946 0958", "8 (495) 123-45-67", "+7 495 12-03-24", "138 1234 5678", "03-1234-5678",
    "(11) 91234-5678", "98765 43210", "9123 4567", "32 12 34 56", "030 / 123 456 78",
    "555-123-4567 ext. 12", "555-123-4567x12", "٠١٧١ ٢٣٤٥٦٧٨", "+९१ ९८७६५ ४३२१०", "０３－１２３４－５６７８",
    "+33\u00a06\u202f12\u00a034\u00a056\u00a078", "555–123–4567",
    "1317-929-7813", "555-2146",
]  # fmt: skip
EMAILS = ["ann@example.com", "a.b+c_d@mail.example.co.uk", "o'neil@example.ie", "jörg@müller.de", "иван@почта.рф"]
OTHERS = [
    "2024-03-12", "12.03.2024", "03/12/2024", "01.02.2024 10:30", "01.02.2024-05.02.2024", "01. 02. 2024",
    "2024-03-12 08:15:00", "09:00-17:00", "09.00 - 17.30", "0900-1700", "1990-2000", "1990–2000",
    "2019 2020 2021", "(2019) 123-145", "01/2020 - 03/2021", "1.234.567,89 €", "$1,234,567.89",
    "123 456 789 €", "€ 123 456 789", "1 234 567 890", "250 000 000", "+12 345 678 €", "0.123456789",
    "3.14159265358", "v1.2.3", "10.0.19045.3803", "120.0.6099.109", "192.168.100.200", "10.0.0.1:8080",
    "192.168.1.0/24", "#1234567890", "12345678", "123-4567", "AB-1234567890", "order 0123456789",
    "order number is 5551234567", "4111 1111 1111 1111", "DE89 3704 0044 0532 0130 00", "978-3-16-148410-0",
    "https://example.com/item/1234567890", "10 20 30 40 50 60", "@ann", "ann@home", "5@3.50",
    "package@1.2.3", "call at 10.30", "[phone] 123456",
    "500-1000",
]  # fmt: skip


def named(text):
    for start, end in reversed(find_contacts(text)):
        kind = "[email]" if any(at in text[start:end] for at in ("@", "＠", "%40")) else "[phone]"
        text = text[:start] + kind + text[end:]
    return text


@pytest.mark.parametrize("around", ["{}", "Use {}.", "Ann ({}), Bob", "请联系{}谢谢", "<b>{}</b>", "'{}'"])
@pytest.mark.parametrize(("contacts", "replacement"), [(PHONES, "[phone]"), (EMAILS, "[email]")])
def test_contacts_are_blanked_and_what_surrounds_them_stays(contacts, replacement, around):
    blanked = {contact: named(around.format(contact)) for contact in contacts}
    assert blanked == dict.fromkeys(contacts, around.format(replacement))


@pytest.mark.parametrize("around", ["{}", "It says {}.", "这是{}吗"])
def test_other_numbers_stay(around):
    texts = [around.format(other) for other in OTHERS]
    assert [text for text in texts if find_contacts(text)] == []


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('<a href="mailto:ann@example.com?subject=Hi">', '<a href="mailto:[email]?subject=Hi">'),
        ('<a href="tel:+1-555-123-4567">', '<a href="tel:[phone]">'),
        ("https://example.com/?to=ann%40example.com&x=1", "https://example.com/?to=[email]&x=1"),
        ("Tel. 123456, my phone number is 555-1234", "Tel. [phone], my phone number is [phone]"),
        ("メールはann＠example.jpまで", "メールは[email]まで"),
        ("My phone number is 215-884-2048. 2015 Lexus", "My phone number is [phone]. 2015 Lexus"),
        ("5551234567@example.com", "[email]"),
        ("555-123-4567 555-987-6543", "[phone] [phone]"),
        ("0171 2345678/0172 3456789", "[phone]/[phone]"),
        ("555-123-4567,555-987-6543/555-111-2222", "[phone],[phone]/[phone]"),
        ("12.03.2024 0171 2345678 10:30", "12.03.2024 [phone] 10:30"),
        ("+49 30 1234567 12.03.2024", "[phone] 12.03.2024"),
    ],
)
def test_contacts_are_found_in_links_after_a_word_for_phone_and_next_to_other_numbers(text, expected):
    assert named(text) == expected


def test_positions_are_those_of_the_text_and_in_order():
    assert find_contacts("０３－１２３４－５６７８ or a@b.de") == [(0, 12), (16, 22)]


def test_blanking_keeps_the_length_and_leaves_no_letter_or_digit_of_a_contact():
    chance = random.Random(0)
    pieces = [*PHONES, *EMAILS, *OTHERS, *"     .,-/()+@:x€0159" * 6, "tel", "order "]
    for _ in range(1000):
        text = "".join(chance.choices(pieces, k=chance.randint(1, 8)))
        blanked = blank_contacts(text)
        assert len(blanked) == len(text)
        assert {c for start, end in find_contacts(text) for c in blanked[start:end] if c.isalnum()} <= {"x", "0"}


@pytest.mark.parametrize("run", ["a", "a@", "a.", "1", "1.", "1 ", "(", "+", "1111 ", "@a-"])
def test_a_contact_is_found_after_a_very_long_run(run):
    text = run * (50_000 // len(run))
    assert named(f"{text}; ann@example.com, 555-123-4567") == f"{text}; [email], [phone]"


def test_a_blanked_pair_is_fit_to_learn_from():
    source = blank_contacts("Write to a@example.com, or call +49 30 1234567 or +49 30 1234568.")
    correction = blank_contacts("Schreib an a@example.com, oder ruf +49 30 1234567 oder +49 30 1234568 an.")
    assert find_defect(source, correction, "de") is None
    assert not loses_numbers(source, correction)
    assert not loses_placeholders(source, correction)
    assert [found.text for found in PlaceholderFinder()(source)] == ["x@xxxxxxx.xxx"]
