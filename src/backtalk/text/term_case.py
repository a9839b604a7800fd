"""When the case of a glossary's term matters. Quick commands import this module, so it must import nothing."""

_MAX_ACRONYM = 4


def is_case_sensitive(term: str, keep: bool) -> bool:
    """Whether a term matches only in its own case, as a kept name and an acronym do."""
    return keep or (term.isupper() and len(term) <= _MAX_ACRONYM)
