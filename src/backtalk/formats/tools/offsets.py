"""Converting text offsets from the UTF-16 units that browsers count to code points."""

from backtalk.feedback.record import MAX_TEXT_LENGTH


def from_utf16(text: str, start: int, end: int) -> tuple[int, int]:
    """Convert a span from UTF-16 units to code points. A span that covers half a character is widened to all of it."""
    if len(text) > MAX_TEXT_LENGTH:
        raise ValueError(f"has a translation of {len(text):,} characters; the limit is {MAX_TEXT_LENGTH:,}")
    units = text.encode("utf-16-le", "surrogatepass")
    if not 0 <= start <= end <= len(units) // 2:
        raise ValueError(f"has a span, {start} to {end}, that lies outside its translation")
    before, after = (units[part].decode("utf-16-le", "ignore") for part in (slice(2 * start), slice(2 * end, None)))
    return len(before), len(text) - len(after)
