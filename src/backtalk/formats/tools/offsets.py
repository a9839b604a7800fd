"""Places in a text, as a browser counts them."""

from backtalk.feedback.record import MAX_TEXT_LENGTH


def from_utf16(text: str, start: int, end: int) -> tuple[int, int]:
    """Return in code points the span that is given in UTF-16 units. Half a character counts as all of it."""
    if len(text) > MAX_TEXT_LENGTH:
        raise ValueError(f"has a translation of {len(text):,} characters; the limit is {MAX_TEXT_LENGTH:,}")
    units = text.encode("utf-16-le", "surrogatepass")
    if not 0 <= start <= end <= len(units) // 2:
        raise ValueError(f"has a span, {start} to {end}, that lies outside its translation")
    before, after = (units[part].decode("utf-16-le", "ignore") for part in (slice(2 * start), slice(2 * end, None)))
    return len(before), len(text) - len(after)
