"""The result of `Project.translate_file`."""

from dataclasses import dataclass


@dataclass(frozen=True)
class TranslatedFile:
    """A document that has been translated.

    Attributes:
        translated: the number of texts, such as paragraphs, cells or messages.
        warnings: what may be wrong with the translation. Each starts with its place, such as "line 12".
        notes: how the file was read, and what was left out.
    """

    translated: int
    warnings: list[str]
    notes: list[str]
