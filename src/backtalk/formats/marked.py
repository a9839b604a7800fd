"""Error spans written into the text, as `<v>...</v>`."""

import re

TAG = re.compile(r"(</?v>)", re.IGNORECASE)


def unmark(marked: str, *, close_at_end: bool = False) -> tuple[str, list[tuple[int, int]]]:
    """Return the text without its tags, and each span's start and end in code points.

    Raises ValueError if the tags do not pair up. With `close_at_end`, an open span runs to the end.
    """
    text, *rest = TAG.split(marked)
    spans = []
    opened = []
    for tag, following in zip(rest[::2], rest[1::2], strict=True):
        if tag.lower() == "<v>":
            opened.append(len(text))
        elif opened:
            spans.append((opened.pop(), len(text)))
        else:
            raise ValueError("has a </v> with no <v> before it")
        text += following
    if opened and not close_at_end:
        raise ValueError("has a <v> with no </v> after it")
    return text, sorted(spans + [(start, len(text)) for start in opened])
