"""The results of `Project.glossary`."""

from dataclasses import dataclass


@dataclass(frozen=True)
class TermInfo:
    """A term and its translation. With `keep`, it is a name that is not translated, and `target` equals `source`."""

    source: str
    target: str
    keep: bool = False


@dataclass(frozen=True)
class TermsImported:
    """The result of importing a glossary. `notes` say how the file was read, and what was left out."""

    added: int
    replaced: int
    unchanged: int
    notes: list[str]


@dataclass(frozen=True)
class TermSuggestion:
    """A term that reviewers keep correcting.

    Attributes:
        target: what the reviewers write.
        keep: whether the reviewers restore a name that the model translated.
        model_wrote: what the reviewers most often replace. It is None if they replace nothing repeatedly.
        count: the number of different sources in whose translation the reviewers made this correction.
    """

    source: str
    target: str
    keep: bool
    model_wrote: str | None
    count: int
