"""What translating a line gives."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Translation:
    """The translation of one line.

    Attributes:
        repaired: the model dropped or repeated a placeholder, which was put right.
        split: a sentence was too long for the model, and was translated in pieces.
        cut: the model did not end a sentence, and was stopped.
    """

    text: str
    repaired: bool = False
    split: bool = False
    cut: bool = False
