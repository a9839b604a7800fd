import pytest
import tiny

from backtalk.models.converted.converting import convert
from backtalk.models.converted.served import ServedTranslator

LINE = "You see the red bike."


@pytest.mark.parametrize("family", tiny.CONVERTIBLE)
def test_the_beam_starts_with_the_best_output_and_equal_weights_are_loaded_once(family, load_tiny, tmp_path):
    policy = load_tiny(family)
    policy.max_target_tokens = 12
    for name in "ab":
        (tmp_path / name).mkdir()
        convert(policy, tmp_path / name, "float32")
    first, second = (ServedTranslator(tmp_path / name, in_bulk=False) for name in "ab")
    assert first._model is second._model
    beam = second.alternatives(LINE, 3, ())
    assert len(beam) == 3
    assert beam[0] == first.decode_sentences([LINE], 3, lambda share: None)[0]
