import pytest

from backtalk import Record, Span
from backtalk.learning.training.examples import ExampleBuilder, Target, Unusable


@pytest.fixture(params=["t5", "marian", "m2m100"])
def policy(request, load_tiny):
    return load_tiny(request.param)


def build(policy, source, text, errors=None):
    target = Target((1,), source, text, by_model=errors is not None, errors=errors)
    builder = ExampleBuilder(policy, [Record(source="same", correction="same")])
    return builder(target), builder


def words(policy, example, keep):
    return policy.vocabulary.decode([token for token, kept in zip(example.output, keep, strict=True) if kept])


def span(text, part, **fields):
    return Span(start=text.index(part), end=text.index(part) + len(part), **fields)


def test_training_sees_the_sentences_and_masks_that_translation_sees(policy, monkeypatch):
    source = "<p>Send {a} to <b>{b}</b> now. You see the car 😊</p>"
    examples, _ = build(policy, source, "<p>An <b>{b}</b> geht {a} nun. Sie sehen das Auto 😊</p>")
    shown = []
    monkeypatch.setattr(policy, "decode_sentences", lambda texts, *_: shown.extend(texts) or [("", True)] * len(texts))
    policy.translate([source])
    assert [example.prompt for example in examples] == [policy.prompt(text) for text in shown]
    assert [policy.vocabulary.decode(e.output) for e in examples] == ["An X2 geht X1 nun.", "Sie sehen das Auto"]


def test_errors_follow_their_words_through_splitting_and_masking(policy):
    text = "💩 Hallo {{person.name}} und Haus. Sie kaufen das rote Zelt."
    errors = (span(text, "rote Zelt", severity="Minor"), span(text, "Haus"), span(text, "Sie", severity="neutral"))
    examples, _ = build(policy, "💩 Hello {{person.name}} and home. You buy the red tent.", text, errors)
    assert [words(policy, example, example.span) for example in examples] == ["Haus", "rote Zelt"]
    assert [max(example.severity) for example in examples] == [1.0, 0.5]


def test_an_omission_marks_the_token_written_in_its_place(policy):
    (middle,), _ = build(policy, "the red car", "das Auto", (Span(start=4, end=4),))
    (end,), _ = build(policy, "the car here", "das Auto", (Span(start=8, end=8),))
    assert "Auto".startswith(words(policy, middle, middle.span))
    assert middle.span.index(1) == len(policy.vocabulary.encode_target("das").ids)
    assert end.span == [0] * (len(end.output) - 1) + [1]


def test_characters_that_the_model_lacks_carry_no_loss_and_are_counted(policy):
    (example,), builder = build(policy, "the oil car", "das Ö Auto")
    assert policy.vocabulary.tokenizer.unk_token_id in example.output
    assert all(token != policy.vocabulary.tokenizer.unk_token_id for token in _taught(example))
    assert words(policy, example, example.learnable) == "das Auto"
    assert builder.unwritable == {"Ö": 1}
    assert builder.unlearnable_tokens == example.learnable.count(False)


def _taught(example):
    return [token for token, learnable in zip(example.output, example.learnable, strict=True) if learnable]


def test_a_models_output_that_stops_short_is_trained_without_the_end_token(policy):
    (short,), _ = build(policy, "You see the red car and the old boat", "Sie sehen", ())
    (whole,), _ = build(policy, "You see the red car", "Sie sehen das rote Auto", ())
    assert (short.learnable[-1], whole.learnable[-1]) == (False, True)


@pytest.mark.parametrize(
    ("source", "text", "reason"),
    [
        ("car " * 400, "Auto " * 400, "too long"),
        ("Hello %s there", "Hallo da", "placeholder"),
        ("42", "42", "no words"),
    ],
)
def test_what_cannot_be_trained_on_whole_is_refused_with_its_reason(policy, source, text, reason):
    with pytest.raises(Unusable, match=reason):
        build(policy, source, text)


@pytest.mark.parametrize(
    ("text", "fields", "read"),
    [
        ("sie sehen das Auto.", {"by_model": True}, "you"),
        ("Sie sehen das Auto.", {"by_model": True}, "You"),
        ("sie sehen das Auto.", {"by_model": False}, "You"),
        ("Sie sehen das Auto.", {"by_model": True, "compared_with": "sie sehen das Rad."}, "you"),
    ],
)
def test_a_systems_translation_in_lower_case_is_learned_under_the_source_as_typed(policy, text, fields, read):
    [example] = ExampleBuilder(policy, [])(Target((1,), "you see the car.", text, **fields))
    assert policy.prompt("you see the car.") != policy.prompt("You see the car.")
    assert example.prompt == policy.prompt(f"{read} see the car.")
